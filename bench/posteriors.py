"""Benchmarks of the `context` template, which is built on the primitives of posteriors."""

import fastevo

from .baseline import format_speedup, time_baseline
from .cases import make_case
from .measure import Rows, time_call

CONDITIONS = "A,B,C,D,E,F,G"


def benchmark_context_template() -> Rows:
    """Time the template, with bounds checks, in turns with `evolve` and the baseline."""
    from fastevo.templates.context import context

    yield ["world", "condition", "rationality", "time", "over `evolve`", "yardstick", "ratio"]
    for world, condition, rationality, runs in (
        ("2x2", CONDITIONS, 1, 100),
        ("2x2", CONDITIONS, 3, 100),
        ("3x3", "D", 1, 10),
        ("3x3", "D", 3, 10),
        ("3x3", "B", 3, 10),
        ("3x3", "G", 3, 10),
    ):
        options = {"condition": condition, "rationality": rationality, "runs": runs, "seed": 1}
        jobs = [(context, {"world": world}), (fastevo.evolve, {"features": world})]
        for model, selection in jobs:
            model(**options | selection, generations=1)
        timings = [
            [time_call(model, **options | selection) for model, selection in jobs] for _ in range(2)
        ]
        seconds, built_in_seconds = map(min, zip(*timings, strict=True))
        case = make_case("evolve", (10, 1) if world == "2x2" else None, **options)
        yield [
            world,
            condition,
            str(rationality),
            f"{seconds:.2f} s",
            f"{seconds / built_in_seconds:.1f}×",
            *format_speedup(time_baseline(case), seconds),
        ]

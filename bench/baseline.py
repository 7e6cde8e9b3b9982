"""Time a case with the baseline implementations in bench/yardstick/."""

import time
from typing import Any

import numpy as np

from fastevo.jobs.job import Job
from fastevo.models.context.conditions import CONTEXT_TYPES, parse_condition
from fastevo.registry import get_spec

from .cases import Case
from .yardstick import lexicon, pragmatics


def _run_lexicon_cell(cell: dict[str, Any], runs: int, seed: int) -> None:
    start = cell["start"] if cell["learning"] == "staged" else cell["meanings"]
    lexicon.replicate(
        runs,
        cell["meanings"],
        cell["noise"],
        start,
        cell["agents"],
        cell["eta"],
        cell["step"],
        cell["theta"],
        cell["target"],
        cell["max_games"],
        cell["inhibit"] == "whole",
        100,
        seed,
    )


def _run_context_cell(cell: dict[str, Any], runs: int, seed: int) -> None:
    partners, shared = parse_condition(cell["condition"])
    settings = {
        name: cell[name] for name in ("generations", "rounds", "bottleneck", "error", "rationality")
    }
    pragmatics.replicate(
        runs, [CONTEXT_TYPES.index(partner) for partner in partners], shared, **settings, seed=seed
    )


def time_baseline(
    case: Case, full: bool = False, shard_index: int = 0, shard_count: int = 1
) -> float | None:
    """Return the baseline's seconds for one shard of the cells of `case`, or None if it has none.

    Unless `full`, only `case.baseline_sample` is run, and its time is scaled to the entire job.
    """
    if case.baseline_sample is None:
        return None
    job = Job.from_options(get_spec(case.simulation), case.options)
    runs, stride = (job.runs, 1) if full else case.baseline_sample
    cell_indices = np.arange(0, job.size // job.runs, stride)
    values = job.get_cell_values(cell_indices[shard_index::shard_count])
    cells = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    run_cell = _run_context_cell if case.simulation == "evolve" else _run_lexicon_cell
    run_cell(cells[0] | {"max_games": 1, "generations": 1}, 2, 0)  # This call compiles it.
    start_time = time.perf_counter()
    for index, cell in enumerate(cells):
        run_cell(cell, runs, (index * shard_count + shard_index) * runs)
    return (time.perf_counter() - start_time) * job.size / (runs * len(cell_indices))


def format_speedup(baseline_seconds: float | None, seconds: float) -> list[str]:
    """Return the columns for the baseline's time and its ratio, which are empty without one."""
    if baseline_seconds is None:
        return ["", ""]
    return [f"{baseline_seconds:.1f} s", f"{baseline_seconds / seconds:.1f}×"]

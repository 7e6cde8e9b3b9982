"""Benchmarks of the overhead of user models, and of the templates against the baseline."""

import copy
import inspect
import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

import fastevo

from .baseline import format_speedup, time_baseline
from .cases import make_case
from .measure import Rows, measure_command, time_call
from .yardstick.lexicon import play as play_baseline

RAGGED_MODEL = """
from typing import NamedTuple
import numpy as np
import fastevo

class Outcome(NamedTuple):
    steps: int
    path: np.ndarray

@fastevo.simulation(path="step")
def walk(rng, longest: int = 100_000) -> Outcome:
    steps = int(15 * (1 + rng.pareto(0.9)))  # the median is 32
    steps = steps if steps < 100_000 else longest
    return Outcome(steps, np.cumsum(rng.integers(-1, 2, steps)))
"""


class Outcome(NamedTuple):
    total: float
    sums: np.ndarray


def sum_random_draws(rng: np.random.Generator, draws: int = 0, cell: int = 0) -> Outcome:
    total = 0.0
    for _ in range(draws):
        total += rng.random()
    return Outcome(total, np.zeros(20))


def benchmark_runner() -> Rows:
    """Time entire calls. With draws=0, all the time is the runner's overhead."""
    yield ["a function", "to start", "added to a run", "a longer run", "2 threads over 1"]
    for label, function, runs in (
        ("Numba", numba.njit(sum_random_draws), 40_000),
        ("Python", sum_random_draws, 120_000),
    ):
        model = fastevo.simulation(sums="index")(function)
        model(runs=2, threads=1)
        startup_seconds = statistics.median(time_call(model, runs=2, threads=2) for _ in range(5))
        for shape, grid in (
            ("one cell", {"runs": runs}),
            ("cells of 10 runs", {"runs": 10, "cell": range(runs // 10)}),
        ):
            overhead = (
                statistics.median(time_call(model, **grid, threads=1) for _ in range(5)) / runs
            )
            draws = int(1e-4 / _time_draw(function))
            timings = [
                [time_call(model, **grid, draws=draws, threads=n) for n in (1, 2)] for _ in range(5)
            ]
            serial_seconds, parallel_seconds = map(min, zip(*timings, strict=True))
            yield [
                f"{label}, {shape}",
                f"{startup_seconds:.2f} s",
                f"{overhead * 1e6:.1f} µs",
                f"{serial_seconds / runs * 1e6:.0f} µs",
                f"{serial_seconds / parallel_seconds:.2f}×",
            ]


def _measure_cpu_seconds(command_line: str, directory: str) -> float:
    start = os.times()
    measure_command(command_line, directory)
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system


def benchmark_ragged_arrays() -> Rows:
    """Measure the CPU time of whole commands for arrays of heavy-tailed lengths.

    The first row is the cost of starting. The third pads far more than the second, and the fourth
    has more data.
    """
    commands = ("show a.h5", "plot a.h5", "export a.h5")
    yield ["runs", "values", "padded", "file", "run, with the figure", "show", "plot", "export"]
    for runs, longest in ((10, 10**5), (10_000, 10**5), (10_000, 10**6), (40_000, 10**5)):
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "walk.py").write_text(RAGGED_MODEL)
            job = f"run walk.py --runs {runs} --longest {longest} --seed 1 --out a.h5"
            timings = [_measure_cpu_seconds(command, directory) for command in (job, *commands)]
            with fastevo.load(path := Path(directory, "a.h5")) as result:
                counts = (runs, result["steps"].values.sum(), result["path"].size)
            yield [
                *(f"{count:,}" for count in counts),
                f"{path.stat().st_size / 1e6:.1f} MB",
                *(f"{seconds:.1f} s" for seconds in timings),
            ]


def _time_draw(function: Any) -> float:
    rng = np.random.Generator(np.random.SFC64())
    function(rng, draws=1)
    return time_call(function, rng=rng, draws=10**6) / 10**6


def _time_game(play_runs: Callable[[], list[float]], budget: int, min_seconds: float) -> float:
    """Return the seconds per game. `play_runs` returns each run's games, NaN or -1 if it failed."""
    start_time, game_count = time.perf_counter(), 0.0
    while time.perf_counter() - start_time < min_seconds:
        game_count += sum(games if games >= 0 else budget for games in play_runs())
    return (time.perf_counter() - start_time) / game_count


def benchmark_lexicon_games() -> Rows:
    """Time one game of the `lexicon` template, with bounds checks, and one of the baseline.

    Both play whole runs at 30 meanings on one thread, in turns, so a game's time includes the setup
    of its run. The template tests for convergence in every game, and the baseline in every 100th.
    """
    from fastevo.primitives import create_network
    from fastevo.templates.lexicon import lexicon

    function, budget = lexicon.function.py_func, 100_000
    compiled, seeds = numba.njit(function, boundscheck=True), itertools.count()

    @numba.njit
    def play_template(arguments: Any) -> list[float]:  # as in a job, whose loop is compiled too
        return [compiled(*arguments).games for _ in range(20)]

    rng, network = np.random.Generator(np.random.SFC64(1)), create_network("complete", 10)
    yield ["learning", "noise", "a game", "the yardstick's", "ratio"]
    for learning, noise in itertools.product(("unstaged", "staged"), (2.0, 4.0, 6.0)):
        bound = inspect.signature(function).bind(
            rng, meanings=30, noise=noise, network=network, learning=learning, max_games=budget
        )
        bound.apply_defaults()
        start = 10 if learning == "staged" else 30
        settings = (10, 30, noise, 0.9, start, 1, 0.9, 0.9, budget, True, 100)
        run_functions = (
            lambda arguments=bound.args: play_template(arguments),
            lambda settings=settings: [play_baseline(next(seeds), *settings)],
        )
        for play_runs in run_functions:
            play_runs()  # This call compiles it.
        timings = [[_time_game(f, budget, 0.3) for f in run_functions] for _ in range(5)]
        seconds, baseline_seconds = map(statistics.median, zip(*timings, strict=True))
        yield [
            learning,
            f"{noise:g}",
            f"{seconds * 1e9:.1f} ns",
            f"{baseline_seconds * 1e9:.0f} ns",
            f"{baseline_seconds / seconds:.1f}×",
        ]


def benchmark_templates() -> Rows:
    from fastevo.templates import context, lexicon, naming, population

    yield ["template", "first call", "time", "without bounds checks", "yardstick", "ratio"]
    grid = {"meanings": "2:30", "noise": "1:6:0.25", "learning": "unstaged,staged", "runs": 2}
    frontier_case = make_case("frontier", (2, 1), **grid)
    evolve_case = make_case("evolve", (20, 1), condition="A,B,C,D,E,F,G", runs=20)
    for model, warm_up_options, options, baseline_case in (
        (lexicon.lexicon, {"max_games": 1}, frontier_case.options, frontier_case),
        (context.context, {"generations": 1}, evolve_case.options, evolve_case),
        (population.population, {"generations": 1}, {"runs": 2000}, None),
        (naming.naming, {"agents": 2}, {"agents": 1000, "runs": 400}, None),
    ):
        unchecked_model = copy.copy(model)
        unchecked_model.bounds_checks = False
        variants = (model, unchecked_model)
        compile_seconds, _ = (time_call(variant, **warm_up_options, runs=1) for variant in variants)
        timings = [
            [time_call(variant, **options | {"seed": 1}) for variant in variants] for _ in range(3)
        ]
        checked, unchecked = map(min, zip(*timings, strict=True))
        row = [
            f"`{model.__name__}`",
            f"{compile_seconds:.1f} s",
            f"{checked:.2f} s",
            f"{unchecked:.2f} s",
        ]
        baseline_seconds = baseline_case and time_baseline(baseline_case)
        yield row + format_speedup(baseline_seconds, checked)

"""Benchmarks of the built-in models, startup, storage and execution."""

import math
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

import fastevo

from .baseline import format_speedup, time_baseline
from .cases import CASES, make_case
from .measure import (
    Measurement,
    Rows,
    measure_cli_case,
    measure_command,
    measure_process,
    measure_python_case,
    measure_statement,
)

REPEAT_COUNT = 5
BASELINE_SHARD_COUNT = 7


def _measure_median(measure: Callable[[], Measurement]) -> Measurement:
    measurements = [measure() for _ in range(REPEAT_COUNT)]
    return Measurement(*map(statistics.median, zip(*measurements, strict=True)))


def benchmark_paper_jobs(full: bool) -> Rows:
    """Interleave each job with shards of the baseline, so that drift in speed affects both."""
    yield ["job", "time", "memory", "yardstick", "ratio"]
    total_baseline_seconds = 0.0
    for label, name, measure in (
        ("`frontier --max-meanings 30 --staged`, whole process", "frontier", measure_cli_case),
        ("`fastevo.evolve()`", "evolve", measure_python_case),
    ):
        measure(CASES[name], runs=1)
        measurements, baseline_seconds = [], 0.0
        for index in range(BASELINE_SHARD_COUNT):
            measurements.append(measure(CASES[name]))
            baseline_seconds += time_baseline(CASES[name], full, index, BASELINE_SHARD_COUNT) or 0
        mean = Measurement(*map(statistics.mean, zip(*measurements, strict=True)))
        total_baseline_seconds += baseline_seconds
        yield [label, *mean.format_columns(), *format_speedup(baseline_seconds, mean.seconds)]
    measurement = measure_command("reproduce --seed 1")
    yield [
        "`reproduce`, against both yardsticks' defaults alone",
        *measurement.format_columns(),
        *format_speedup(total_baseline_seconds, measurement.seconds),
    ]


def benchmark_cases(names: list[str], full: bool) -> Rows:
    """Report the minimum of two interleaved measurements, because noise only adds time."""
    yield ["case", "CLI", "memory", "Python", "yardstick", "ratio", "2 threads over 1"]
    measures = (measure_cli_case, measure_python_case, partial(measure_python_case, threads=1))
    for name in names:
        repeats = [[measure(CASES[name]) for measure in measures] for _ in range(2)]
        cli, python, serial = map(min, zip(*repeats, strict=True))
        yield [
            name,
            *cli.format_columns(),
            f"{python.seconds:.2f} s",
            *format_speedup(time_baseline(CASES[name], full), python.seconds),
            f"{serial.seconds / python.seconds:.2f}×",
        ]


def benchmark_game_counts() -> Rows:
    """Factor the speedup into the number of games and the time of one game."""
    yield [
        "the default grid",
        "games",
        "the yardstick's",
        "ratio",
        "a game",
        "the yardstick's",
        "ratio",
    ]
    fastevo.frontier(runs=1)
    for learning in ("unstaged", "staged"):
        case = make_case("frontier", (100, 5), learning=learning)
        start_time = time.perf_counter()
        result = fastevo.frontier(**case.options)
        seconds = time.perf_counter() - start_time
        # The baseline shares no games between runs, and continues a failed run to max_games.
        baseline_games = float(result.games.fillna(result.max_games).sum())
        run_games = result.stopped_at
        if learning == "staged":  # Runs that share a prefix take at least the longest one's games.
            run_games = xr.concat(
                [run_games[:, :9].sum("meanings"), run_games[:, 9:].max("meanings")], "group"
            )
        games = float(run_games.sum())
        game_seconds = seconds / games
        baseline_game_seconds = (time_baseline(case) or 0) / baseline_games
        yield [
            learning,
            f"{games / 1e6:,.0f} million",
            f"{baseline_games / 1e6:,.0f} million",
            f"{baseline_games / games:.1f}×",
            f"{game_seconds * 1e9:.1f} ns",
            f"{baseline_game_seconds * 1e9:.0f} ns",
            f"{baseline_game_seconds / game_seconds:.1f}×",
        ]


def measure_template_startup(name: str, options: str) -> Rows:
    """Measure the start of a template with an empty cache, unchanged, and after an edit."""
    job = f"run {name}.py {options}"
    with tempfile.TemporaryDirectory() as directory:
        measure_command(f"new {name}", directory)
        command_line = f"{job} --runs 2 --no-plot"
        measure = partial(measure_command, command_line, directory, NUMBA_CACHE_DIR=directory)

        def measure_after_edit() -> Measurement:
            """Add a statement after the docstring of the model's function."""
            path = Path(directory, f"{name}.py")
            source = path.read_text("utf-8")
            index = source.index('"""\n', source.index(f"def {name}(")) + len('"""\n')
            path.write_text(f"{source[:index]}    rng.random()\n{source[index:]}", "utf-8")
            return measure()

        yield [f"`{job}`, first time", *measure().format_columns()]
        yield [f"`{job}`, unchanged", *_measure_median(measure).format_columns()]
        yield [f"`{job}`, after an edit", *_measure_median(measure_after_edit).format_columns()]


def benchmark_startup() -> Rows:
    yield ["start", "time", "memory"]
    yield ["`--help`", *_measure_median(lambda: measure_command("--help")).format_columns()]
    imports = _measure_median(
        lambda: measure_process(sys.executable, "-c", "import numba, xarray, h5netcdf")[0]
    )
    yield ["importing numba, xarray and h5netcdf", *imports.format_columns()]
    for job in (
        "frontier --meanings 3 --noise 2",
        "evolve --generations 3",
        "evolve --generations 3 --features 3x3 --condition D",
    ):
        with tempfile.TemporaryDirectory() as cache:
            measure = partial(measure_command, f"{job} --runs 2 --no-plot", NUMBA_CACHE_DIR=cache)
            yield [f"`{job}`, first time", *measure().format_columns()]
            yield [f"`{job}`, warm", *_measure_median(measure).format_columns()]
    yield from measure_template_startup("lexicon", "--meanings 3 --noise 2")
    yield from measure_template_startup("context", "--generations 3")


def benchmark_storage() -> Rows:
    """Measure commands on results with the paper's conditions and generations, but few rounds."""
    yield ["on a result of", "0.1 GB", "memory", "1 GB", "memory"]
    rows: dict[str, list[str]] = defaultdict(list)
    for runs in (1600, 16_000):
        with tempfile.TemporaryDirectory() as directory:
            for command_line in (
                f"evolve --rounds 6 --runs {runs} --no-plot --out a.h5",
                "show a.h5",
                "plot a.h5",
                "export a.h5",
                "replay a.h5 --condition G",
                f"resume a.h5 --runs {runs + 10} --no-plot",
            ):
                measurement = measure_command(command_line, directory)
                rows[f"`{command_line.split()[0]}`"] += measurement.format_columns()
            for label, code, setup in (
                ("`load(file).load()`", "fastevo.load('a.h5').load()", "fastevo.load"),
                ("`save`", "fastevo.save(result, 'b.h5')", "result = fastevo.load('a.h5').load()"),
            ):
                rows[label] += measure_statement(code, setup, directory).format_columns()
    yield from ([label, *columns] for label, columns in rows.items())


def benchmark_checkpoints() -> Rows:
    """Time the checkpoint functions directly, because their cost is below a job's noise."""
    yield ["the default `frontier --staged`", "time"]
    setup = """
from fastevo.storage import checkpoints
durations = []
def time_calls(owner, name):
    function = getattr(owner, name)
    def wrapper(*arguments, **options):
        call_time = time.perf_counter()
        result = function(*arguments, **options)
        durations.append(time.perf_counter() - call_time)
        return result
    setattr(owner, name, wrapper)
time_calls(checkpoints.CheckpointStore, "write_checkpoint")
time_calls(checkpoints, "read_checkpoint")
fastevo.frontier(runs=1)
"""
    job = "fastevo.frontier(staged=True, out='a.h5')"
    yield ["playing and writing the file", f"{measure_statement(job, setup).seconds:.2f} s"]
    # measure_statement reports the time since start_time.
    io = measure_statement(f"{job}\nstart_time = time.perf_counter() - sum(durations)", setup)
    yield ["of which writing checkpoints and reading them back", f"{io.seconds:.3f} s"]


def benchmark_cluster() -> Rows:
    yield ["`frontier --staged --runs 500`", "time"]
    case = make_case("frontier", staged=True, runs=500)
    yield ["2 threads", f"{measure_python_case(case, threads=2).seconds:.2f} s"]
    setup = """
from distributed import Client
addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
client = Client(n_workers=2, threads_per_worker=1, **addresses)
"""
    measurement = measure_statement(f"fastevo.frontier(client=client, **{case.options})", setup)
    yield ["2 Dask workers, from their first task", f"{measurement.seconds:.2f} s"]


def benchmark_kernels() -> Rows:
    yield ["one thread", "cost"]
    grids: dict[str, dict[str, Any]] = {"default grid, unstaged": {"runs": 20}}
    for agents in (10, 100, 1000, 3000):
        # The number of games per agent is constant, so that only the population size differs.
        size = {"agents": agents, "max_games": 3000 * agents, "runs": max(5000 // agents, 1)}
        grids[f"{agents:,} agents × 100 meanings, small-world"] = size | {
            "meanings": 100,
            "noise": 4,
            "network": "small-world",
        }
    for label, options in grids.items():
        fastevo.frontier(**options | {"runs": 1, "max_games": 1})
        start_time = time.perf_counter()
        games = fastevo.frontier(threads=1, seed=1, **options).stopped_at.sum().item()
        yield [f"a game, {label}", f"{(time.perf_counter() - start_time) / games * 1e9:.0f} ns"]
    for condition, description in {"A": "shared", "D": "unshared", "G": "three partners"}.items():
        case = make_case("evolve", condition=condition, runs=400, generations=200, rounds=90)
        round_count = math.prod(case.options[name] for name in ("runs", "generations", "rounds"))
        seconds = measure_python_case(case, threads=1).seconds
        yield [f"a round, {condition} ({description})", f"{seconds / round_count * 1e9:,.0f} ns"]

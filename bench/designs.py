"""Benchmarks of designs: the cost of a point beside that of a run, and memory."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from .measure import Rows, measure_command, measure_process

ROOT = Path(__file__).parents[1]
POINT_COUNT = 2000
MODEL_SOURCE = """
from typing import NamedTuple
import fastevo, numba

class Outcome(NamedTuple):
    share: float

@fastevo.simulation
@numba.njit
def drift(rng, bias: float = 0.5, steps: int = 50_000) -> Outcome:
    count = 0
    for _ in range(steps):
        count += rng.random() < bias
    return Outcome(count / steps)
"""
# By label: the function, its fixed options, and each column's range. A run is short in all.
JOBS = {
    "`evolve`, G, 10 generations": (
        "fastevo.evolve",
        {"condition": "G", "generations": 10},
        {"error": (0.05, 0.07), "rationality": (0.9, 1.1)},
    ),
    "`evolve`, A, 10 generations": (
        "fastevo.evolve",
        {"condition": "A", "generations": 10},
        {"error": (0.05, 0.07), "rationality": (0.9, 1.1)},
    ),
    "`evolve`, G, over `concentration`": (
        "fastevo.evolve",
        {"condition": "G", "generations": 10},
        {"concentration": (0.9, 1.1)},
    ),
    "`evolve`, D, 2x3": (
        "fastevo.evolve",
        {"condition": "D", "generations": 10, "features": "2x3"},
        {"error": (0.05, 0.07)},
    ),
    "`frontier`, 10 meanings": (
        "fastevo.frontier",
        {"meanings": 10},
        {"noise": (2.9, 3.1), "eta": (0.89, 0.91)},
    ),
    "a Numba model of 50,000 draws": ("drift", {}, {"bias": (0.4, 0.6)}),
}


def create_design(ranges: dict[str, tuple[float, float]], point_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.uniform(*ranges[name], point_count) for name in ranges})


def benchmark_points() -> Rows:
    """Report the minimum of interleaved measurements, because noise only adds time."""
    yield ["job", f"{POINT_COUNT:,} runs of one cell", "as many points of one run", "ratio"]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "drift.py").write_text(MODEL_SOURCE)
        for label, (function, options, ranges) in JOBS.items():
            create_design(ranges, POINT_COUNT).to_pickle(Path(directory, "design.pickle"))
            cell = {name: sum(bounds) / 2 for name, bounds in ranges.items()}
            calls = f"dict(runs={POINT_COUNT}, **{cell}), dict(runs=1, design=design)"
            script = f"""
import fastevo, pandas
from bench.measure import time_call
{"from drift import drift" if function == "drift" else ""}
design = pandas.read_pickle("design.pickle")
for _ in range(4):
    print(*(time_call({function}, seed=1, **{options}, **call) for call in ({calls})))
"""
            _, output = measure_process(
                sys.executable, "-c", script, cwd=directory, PYTHONPATH=str(ROOT)
            )
            run_seconds, point_seconds = np.loadtxt(output.splitlines()[-4:]).min(0)
            ratio = point_seconds / run_seconds
            yield [label, f"{run_seconds:.3f} s", f"{point_seconds:.3f} s", f"{ratio:.2f}×"]


def benchmark_design_memory() -> Rows:
    """Measure whole commands, on two columns in which every value is distinct."""
    yield ["`evolve`, G, 10 generations", "runs of one cell", "memory", "points", "memory"]
    command = "evolve --condition G --generations 10 --seed 1 --quiet --no-plot"
    design_options = "--runs 1 --design design.csv"
    ranges = JOBS["`evolve`, G, 10 generations"][2]
    with tempfile.TemporaryDirectory() as directory:
        measure_command(command, directory)  # so that no measurement includes compilation
        for count in (10_000, 100_000):
            create_design(ranges, count).to_csv(Path(directory, "design.csv"), index=False)
            yield [
                f"{count:,}",
                *measure_command(f"{command} --runs {count}", directory).format_columns(),
                *measure_command(f"{command} {design_options}", directory).format_columns(),
            ]

"""Benchmarks of the context model's large worlds, and of `score`."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import fastevo

from .baseline import format_speedup
from .measure import Rows, measure_command, time_call
from .yardstick import worlds

DEFAULT_JOB_GENERATIONS = 100 * 200  # Times are scaled to the default runs × generations.
REPEAT_COUNT = 4


def benchmark_large_worlds() -> Rows:
    """Interleave fastevo and the baseline on one sample of each job, since CPU speed drifts."""
    yield ["world", "condition", "rationality", "time", "yardstick", "ratio"]
    worlds.replicate(2, (2, 2), [2], False, 2)
    jobs = [("D", 1, False, 1), ("D", 1, False, 3), ("B", 1, True, 3), ("F", 3, False, 3)]
    for (features, runs), (condition, partners, shared, rationality) in product(
        {"2x3": 100, "2x2x2": 24, "3x3": 12}.items(), jobs
    ):
        values, generations = tuple(map(int, features.split("x"))), 200 // partners
        job = partial(
            fastevo.evolve, features=features, condition=condition, rationality=rationality
        )
        job(runs=1, generations=1)
        baseline_job = partial(
            worlds.replicate, runs, values, [len(values)] * partners, shared, generations
        )
        timings = [
            (
                time_call(job, runs=runs, generations=generations, seed=seed),
                time_call(baseline_job, rationality=rationality),
            )
            for seed in range(REPEAT_COUNT)
        ]
        scale = DEFAULT_JOB_GENERATIONS / (runs * generations)
        seconds, baseline_seconds = np.mean(timings, 0) * scale
        speedup = format_speedup(baseline_seconds, seconds)
        yield [features, condition, str(rationality), f"{seconds:.2f} s", *speedup]


def benchmark_largest_worlds() -> Rows:
    yield ["`evolve --condition D`, whole process", "time", "memory"]
    measure_command("evolve --features 2x3 --runs 1 --generations 1")
    for options in (
        "--features 2x2x2 --rationality 3",
        "--features 3x3 --rationality 3",
        "--features 3x4 --rationality 4 --generations 50",
    ):
        measurement = measure_command(f"evolve --condition D --seed 1 {options}")
        yield [f"`{options}`", f"{measurement.seconds:.1f} s", f"{measurement.megabytes:.0f} MB"]


def benchmark_scoring() -> Rows:
    yield ["`score`", "time"]
    table = pd.DataFrame(product(range(100), range(10), *[range(3)] * 3))
    table.columns = ["chain", "generation", "shape", "colour", "motion"]
    syllables = np.random.default_rng(1).choice(["ki", "mo", "lu", "ne", ""], (len(table), 4))
    table["word"] = ["wa" + "".join(row) for row in syllables]
    features = ["shape", "colour", "motion"]
    score_table = partial(fastevo.score, table, features=features, by=["chain", "generation"])
    seconds = np.median([time_call(score_table) for _ in range(3)])
    yield ["1,000 languages of 27 words", f"{seconds:.2f} s"]
    seconds = time_call(score_table, permutations=9999)
    yield ["the same, with 9,999 `permutations`", f"{seconds:.2f} s"]
    score_with_distance = partial(score_table, distance=lambda a, b: abs(a["shape"] - b["shape"]))
    yield ["the same, with a `distance` of your own", f"{time_call(score_with_distance):.2f} s"]

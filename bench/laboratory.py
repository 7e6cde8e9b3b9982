"""Benchmarks of `fit_learner` and of the `chain` template."""

from itertools import permutations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize_scalar

import fastevo
import fastevo.primitives as fp

from .baseline import format_speedup
from .measure import Rows, measure_command, time_call

COLUMNS = ["first", "second"], ["onset", "vowel"]
MEANINGS = np.arange(9)


def simulate_trials(participant_count: int) -> pd.DataFrame:
    """Train samplers in 3x3 on three exposures of six meanings, and test them on all nine."""
    rng, world, error = np.random.default_rng(1), fp.create_world("3x3", literal=True), 0.1
    rows = []
    for participant in range(participant_count):
        posterior = fp.create_posterior(world)
        for phase, meanings in ("train", np.tile(rng.permutation(9)[:6], 3)), ("test", MEANINGS):
            language = fp.sample_language(rng, posterior)
            for meaning in meanings:
                signal = fp.sample_categorical(rng, fp.compute_s0(world, language, meaning, error))
                fp.observe_literal_speaker(posterior, meaning, signal, error)
                rows.append((participant, phase, *divmod(meaning, 3), *divmod(signal, 3)))
    return pd.DataFrame(rows, columns=["participant", "phase", *COLUMNS[0], *COLUMNS[1]])


def fit_with_numpy(trials: pd.DataFrame, is_batched: bool) -> list[float]:
    """Return the error and its interval under the prior classes, in plain NumPy.

    The evidence is computed for one participant at a time or, if `is_batched`, for all at once.
    """
    first, second = divmod(MEANINGS, 3)
    one_feature = np.vstack(
        [np.array(list(permutations(range(9), 3)))[:, v] for v in (first, second)]
    )
    codes = list(product(np.array(list(permutations(range(3)))), repeat=2))
    orders = (first, second), (second, first)
    compositional = np.array([3 * a[x] + b[y] for a, b in codes for x, y in orders])
    subsets = np.array(list(product((0.0, 1.0), repeat=9))).T
    signs = (-1) ** (9 - subsets.sum(0))
    weights = 2.0 ** -np.array(fp.create_world("3x3").get_class_bits().split(","), float)
    counts = np.zeros((2, trials.participant.nunique(), 9, 9))
    meanings, signals = (trials[names].to_numpy() @ [3, 1] for names in COLUMNS)
    np.add.at(
        counts, ((trials.phase == "test").astype(int), trials.participant, meanings, signals), 1
    )
    counts = counts.cumsum(0)

    def compute_log_evidence(pairs: Any, error: float) -> Any:
        factors = (1 - error) ** pairs * (error / 8) ** (pairs.sum(-1, keepdims=True) - pairs)
        sums = [
            factors.prod(-2).sum(-1),
            factors[..., MEANINGS, one_feature].prod(-1).sum(-1),
            factors[..., MEANINGS, compositional].prod(-1).sum(-1),
        ]
        distinct = (factors @ subsets).prod(-2) @ signs  # Ryser's formula for the permanent
        hybrid = factors.sum(-1).prod(-1) - sums[0] - sums[1] - distinct
        return np.log(weights @ np.array([*sums, hybrid, distinct - sums[2]]))

    def compute_loss(error: float) -> float:
        batches = [counts] if is_batched else counts.swapaxes(0, 1)
        return sum(
            np.sum(compute_log_evidence(before, error) - compute_log_evidence(after, error))
            for before, after in batches
        )

    bounds = 1e-3, 8 / 9
    best = minimize_scalar(compute_loss, bounds=bounds, options={"xatol": 1e-6})
    ends = (
        brentq(lambda e: compute_loss(e) - best.fun - 1.92073, b, best.x, xtol=1e-6) for b in bounds
    )
    return [best.x, *ends]


def benchmark_fitting(participant_count: int = 100) -> Rows:
    """Time the estimate of the error and its interval, from a DataFrame of trials in 3x3."""
    yield ["plain NumPy", "`fit_learner`", "NumPy's time", "ratio"]
    trials = simulate_trials(participant_count)
    fit = fastevo.fit_learner(trials, *COLUMNS).iloc[0, :3].tolist()
    for label, is_batched in ("by participant", False), ("all participants at once", True):
        np.testing.assert_allclose(fit_with_numpy(trials, is_batched), fit, atol=1e-5)
        timings = [
            (
                time_call(fastevo.fit_learner, trials, *COLUMNS),
                time_call(fit_with_numpy, trials, is_batched),
            )
            for _ in range(3)
        ]
        seconds, numpy_seconds = map(min, zip(*timings, strict=True))
        yield [label, f"{seconds:.3f} s", *format_speedup(numpy_seconds, seconds)]


def benchmark_chains(runs: int = 1000) -> Rows:
    """Time the whole command for chains of 10 generations, once it is compiled."""
    from fastevo.templates import chain

    yield ["world", "learner", "time", "memory"]
    command = f"run {chain.__file__} --seed 1 --no-plot --out chain.h5"
    measure_command(f"{command} --runs 2")
    for world, learner in ("3x3x3", "sample"), ("3x3x3", "map"), ("4x4", "sample"):
        options = f"--runs {runs} --world {world} --learner {learner}"
        yield [world, learner, *measure_command(f"{command} {options}").format_columns()]

"""Sobol indices of a stochastic model's mean over runs, with 95% intervals.

Each index is a ratio of two variances, and the estimate of each variance is a quadratic form in the
model's output. Averaging that form over products of *different* runs removes the variance between
runs from it, even though run r has the same random stream at every point.
"""

from collections.abc import Mapping
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import qmc, sobol_indices

from ..jobs.specification import Array
from .comparison import ROUNDING_ERROR
from .intervals import compute_t_critical_value

RESAMPLE_COUNT = 200
VALUES_PER_BATCH = 2**19  # of resamples
INDEX_NAMES = ("first_order", "total_order")


class Range(NamedTuple):
    low: float
    high: float
    is_integer: bool


def sample_design(ranges: Mapping[str, Range], sample_count: int, seed: int) -> dict[str, Array]:
    """Return the columns of Saltelli's design: A, B, then A with each column in turn from B."""
    count = len(ranges)
    a, b = np.hsplit(qmc.Sobol(2 * count, rng=seed).random(sample_count), 2)
    quantiles = np.vstack([a, b, *(np.where(np.arange(count) == i, b, a) for i in range(count))])
    return {
        name: int(low) + np.floor(column * (high - low + 1)).astype(int)
        if is_integer
        else low + column * (high - low)
        for (name, (low, high, is_integer)), column in zip(ranges.items(), quantiles.T, strict=True)
    }


def _compute_variances(outputs: Array) -> Array:
    """Return the variance of `outputs[matrix, ..., sample]`, then its part for each index.

    The result is over [1 + 2 × parameter, ...].
    """
    rows = outputs.reshape(len(outputs), -1, outputs.shape[-1])
    indices = sobol_indices(
        func={"f_A": rows[0], "f_B": rows[1], "f_AB": rows[2:]}, n=rows.shape[-1]
    )
    fractions = [getattr(indices, name).reshape(rows.shape[1], -1).T for name in INDEX_NAMES]
    variances = np.vstack([np.ones(rows.shape[1]), *fractions]) * rows[:2].var((0, 2))
    return variances.reshape(-1, *outputs.shape[1:-1])


def _remove_noise(of_mean: Array, sum_over_runs: Array, run_count: int) -> Array:
    """Return a quadratic form's mean over pairs of different runs."""
    if run_count == 1:
        return of_mean
    return (run_count**2 * of_mean - sum_over_runs) / (run_count * (run_count - 1))


def _estimate_variances(values: Array) -> Array:
    """Return `_compute_variances` of the expectation of `values[matrix, run, ..., sample]`."""
    variances = _compute_variances(np.hstack([values.mean(1, keepdims=True), values]))
    return _remove_noise(variances[:, 0], variances[:, 1:].sum(1), values.shape[1])


def _estimate_without_each_run(values: Array) -> Array:
    """Return `_estimate_variances` without each run in turn, along the last axis."""
    run_count, of_runs = values.shape[1], _compute_variances(values)
    of_means = _compute_variances((values.sum(1, keepdims=True) - values) / (run_count - 1))
    return _remove_noise(of_means, of_runs.sum(1, keepdims=True) - of_runs, run_count - 1)


def _compute_margin(of_resamples: Array, of_omissions: Array | None, sample_count: int) -> Array:
    """Combine the bootstrap's margin over base samples with the jackknife's over runs."""
    critical_value = compute_t_critical_value(min(sample_count, RESAMPLE_COUNT) - 1)
    margin = critical_value * of_resamples.std(-1, ddof=1)
    if of_omissions is None:
        return margin
    degrees_of_freedom = of_omissions.shape[-1] - 1
    error = of_omissions.std(-1) * degrees_of_freedom**0.5
    return np.hypot(margin, compute_t_critical_value(degrees_of_freedom) * error)


def create_missing_indices(parameter_count: int, reason: str) -> dict[str, Any]:
    """Return the variables of `estimate_indices` as NaN."""
    names = [f"{name}{end}" for name in INDEX_NAMES for end in ("", "_low", "_high")]
    indices = {name: np.full(parameter_count, np.nan) for name in names}
    return indices | {"noise_fraction": np.nan, "reason": reason}


def estimate_indices(values: Array, sample_count: int) -> dict[str, Any]:
    """Estimate the indices from `values[point, run]`, at the points of `sample_design`."""
    run_count = values.shape[1]
    values = values.reshape(-1, sample_count, run_count).transpose(0, 2, 1)
    parameter_count = len(values) - 2
    if missing_count := np.count_nonzero(~np.isfinite(values)):
        reason = f"{missing_count:,} of the {values.size:,} runs have no finite value"
        return create_missing_indices(parameter_count, reason)
    if not np.ptp(values):
        return create_missing_indices(parameter_count, "every run has the same value")

    variances, rng = _estimate_variances(values), np.random.default_rng(0)
    samples = rng.integers(sample_count, size=(RESAMPLE_COUNT, sample_count))
    batches = batched(samples, max(VALUES_PER_BATCH // values.size, 1), strict=False)
    resamples = np.hstack([_estimate_variances(values.take(batch, -1)) for batch in batches])
    omissions = _estimate_without_each_run(values) if run_count > 2 else None
    noise = values[:2].var(1, ddof=1).mean() if run_count > 1 else np.nan
    rounding_variance = (ROUNDING_ERROR * abs(values).max()) ** 2
    noise, variance = 0 if noise <= rounding_variance else noise, max(variances[0], 0)
    output = create_missing_indices(parameter_count, "")
    output["noise_fraction"] = noise / (noise + variance) if noise else 0.0
    margin = _compute_margin(
        resamples[0], None if omissions is None else omissions[0], sample_count
    )
    if variance <= margin + rounding_variance:
        reason = "no effect of the parameters is detectable: raise `runs` or `sample_count`"
        return output | {"reason": reason}

    indices = variances[1:] / variance

    def compute_residuals(replicates: Array) -> Array:
        return (replicates[1:] - indices[:, None] * replicates[0]) / variance

    margins = _compute_margin(
        compute_residuals(resamples),
        None if omissions is None else compute_residuals(omissions),
        sample_count,
    )
    if run_count == 1:
        output["reason"] = "with 1 run, the indices are valid only for a deterministic model"
    elif run_count == 2 and noise > 0:
        output["reason"] = "an interval requires at least 3 runs"
        margins *= np.nan
    for end, estimates in (
        ("", indices),
        ("_low", indices - margins),
        ("_high", indices + margins),
    ):
        for name, row in zip(INDEX_NAMES, estimates.clip(0, 1).reshape(2, -1), strict=True):
            output[name + end] = row
    return output

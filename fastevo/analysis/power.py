"""The power of an unpaired test, by drawing experiments from the simulated runs."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from ..jobs.specification import Array
from .intervals import TAIL_PROBABILITY, compute_t_critical_value
from .run_values import UNSETTLED_REASON, Series, is_binary

EXPERIMENT_COUNT = 4000  # The standard error of a power is then at most 0.008.
DRAWS_PER_BATCH = 100
MIN_SIMULATED_RUNS = 10
SIGNIFICANCE_LEVEL = 2 * TAIL_PROBABILITY


def _iter_sample_moments(
    rng: np.random.Generator, pool: Array, run_counts: Sequence[int]
) -> Iterator[tuple[Array, Array]]:
    """Yield each experiment's mean and variance, as it grows to each of `run_counts` draws."""
    center, sums, drawn_count = pool.mean(), np.zeros((2, EXPERIMENT_COUNT)), 0
    deviations = pool - center
    for run_count in run_counts:
        while drawn_count < run_count:
            batch_size = min(run_count - drawn_count, DRAWS_PER_BATCH)
            draws = deviations[rng.integers(len(pool), size=(batch_size, EXPERIMENT_COUNT))]
            sums += draws.sum(0), np.einsum("de,de->e", draws, draws)
            drawn_count += batch_size
        mean = sums[0] / run_count
        yield center + mean, np.maximum(sums[1] - sums[0] * mean, 0) / (run_count - 1)


def _simulate_welch_tests(first: Array, second: Array, run_counts: Sequence[int]) -> Array:
    """Return Welch's p-values over [run count, experiment], for draws from two pools of runs."""
    rngs = np.random.default_rng(0).spawn(2)
    samples = map(_iter_sample_moments, rngs, (first, second), [run_counts] * 2, strict=True)
    # This keeps rounding errors from deciding an experiment whose draws are all equal.
    min_variance = 1e-12 * np.concatenate([first, second]).var() + 1e-150
    p_values = []
    for run_count, (mean, variance), (other_mean, other_variance) in zip(
        run_counts, *samples, strict=True
    ):
        variances = np.maximum([variance, other_variance], min_variance)
        total = variances.sum(0)
        degrees_of_freedom = (run_count - 1) / ((variances / total) ** 2).sum(0)
        statistic = abs(mean - other_mean) / np.sqrt(total / run_count)
        p_values.append(2 * stdtr(degrees_of_freedom, -statistic))
    return np.array(p_values)


def _estimate_welch_power(first: Array, second: Array, run_counts: Sequence[int]) -> Array:
    # With few runs of a bimodal measure, Welch's test rejects too often. That is not power.
    pooled = np.concatenate([first, second])
    null_p_values = _simulate_welch_tests(pooled, pooled, run_counts)
    level = np.quantile(null_p_values, SIGNIFICANCE_LEVEL, 1, method="lower", keepdims=True)
    p_values = _simulate_welch_tests(first, second, run_counts)
    return (p_values < np.minimum(level * (1 - 1e-6), SIGNIFICANCE_LEVEL)).mean(1)


def _simulate_fisher_tests(rates: Sequence[float], run_counts: Sequence[int]) -> Array:
    """Return the power of Fisher's exact test between two conditions with these success `rates`."""
    from scipy.stats import hypergeom

    rng, powers = np.random.default_rng(0), []
    for run_count in run_counts:
        counts = rng.binomial(run_count, rates, (EXPERIMENT_COUNT, 2))
        tables, frequencies = np.unique(np.sort(counts) @ [run_count + 1, 1], return_counts=True)
        smaller, larger = np.divmod(tables, run_count + 1)
        # With equal groups the distribution is symmetric, so each tail has half the p-value.
        tails = hypergeom.cdf(smaller, 2 * run_count, run_count, smaller + larger)
        powers.append(frequencies[tails < TAIL_PROBABILITY].sum() / EXPERIMENT_COUNT)
    return np.array(powers)


def _estimate_fisher_power(first: Array, second: Array, run_counts: Sequence[int]) -> Array:
    """Return [power, low, high]. The ends use the ends of each rate's Clopper-Pearson interval."""
    from scipy.stats import binomtest

    lower, upper = sorted((first, second), key=np.mean)
    a, b = (binomtest(int(runs.sum()), len(runs)).proportion_ci() for runs in (lower, upper))
    power, inward, outward = (
        _simulate_fisher_tests(rates, run_counts)
        for rates in ((lower.mean(), upper.mean()), (a.high, b.low), (a.low, b.high))
    )
    low = np.minimum(inward, power) if a.high < b.low else np.zeros_like(power)
    return np.array([power, low, np.max([power, inward, outward], 0)])


def _compute_welch_interval(power: Array, values: Array, run_counts: Array) -> Array:
    """Return [low, high] for `power`, from the error of the effect size in `values[2, run]`.

    The probit of a power changes by about the change in effect size × √run_count. The effect size's
    standard error is the delta method's, with two more pairs of runs at opposite extremes.
    """
    extremes = np.array([np.nanmin(values), np.nanmax(values)])
    values = np.hstack([values, [extremes, extremes[::-1]]])
    counts, means = (~np.isnan(values)).sum(1), np.nanmean(values, 1)
    deviations = values - means[:, None]
    variances = np.nanmean(deviations**2, 1)
    scale = np.sqrt(variances.sum()) or 1
    effect = (means[0] - means[1]) / scale
    influence = deviations * [[1], [-1]] / scale
    influence -= effect / 2 * (deviations**2 - variances[:, None]) / scale**2
    effect_error = np.linalg.norm(np.nansum(influence / counts[:, None], 0))
    probit = ndtri(np.clip(power, 0.5 / EXPERIMENT_COUNT, 1 - 0.5 / EXPERIMENT_COUNT))
    approximate_probit = abs(effect) * run_counts**0.5 - compute_t_critical_value(run_counts - 1)
    probit = np.where(power == 1, np.maximum(probit, approximate_probit), probit)
    margin = compute_t_critical_value(counts.min() - 3) * effect_error * run_counts**0.5
    low, high = ndtr([probit - margin, probit + margin])
    simulation_margin = 2 * np.sqrt(power * (1 - power) / EXPERIMENT_COUNT)
    return np.clip(
        [np.minimum(low, power - simulation_margin), np.maximum(high, power + simulation_margin)],
        0,
        1,
    )


def _estimate_pair(
    values: Array, is_unsettled: bool, run_counts: Sequence[int]
) -> tuple[Array | float, str, str]:
    """Return [power, low, high] over `run_counts`, the test's name and the reason for any NaN."""
    first, second = (row[~np.isnan(row)] for row in values)
    if is_unsettled:
        return np.nan, "", UNSETTLED_REASON
    if min(len(first), len(second)) < MIN_SIMULATED_RUNS:
        return np.nan, "", f"a condition has fewer than {MIN_SIMULATED_RUNS} runs with a value"
    if np.isinf(values).any():
        return np.nan, "", "a run's value is infinite"
    if is_binary(values, (0, 1)):
        return _estimate_fisher_power(first, second, run_counts), "Fisher's exact", ""
    if not (np.ptp(first) or np.ptp(second)):
        return np.nan, "", "the runs of each condition are identical, so a t test is undefined"
    power = _estimate_welch_power(first, second, run_counts)
    interval = _compute_welch_interval(power, values, np.array(run_counts))
    return np.array([power, *interval]), "Welch's t", ""


def estimate_series_power(
    series: Series, baseline_index: int, run_counts: Sequence[int]
) -> dict[str, Array]:
    """Return arrays over [series, each other cell, run count]. `run_counts` must be increasing."""
    indices = np.delete(np.arange(series.values.shape[1]), baseline_index)
    shape = (len(series.values), len(indices), len(run_counts))
    estimates, (method, reason) = np.empty((3, *shape)), np.empty((2, *shape), object)
    for row, column in np.ndindex(shape[:2]):
        cells = [int(indices[column]), baseline_index]
        estimates[:, row, column], method[row, column], reason[row, column] = _estimate_pair(
            series.values[row][cells], any(series.is_unsettled[row][cells]), run_counts
        )
    power, low, high = estimates
    return {"power": power, "low": low, "high": high, "method": method, "reason": reason}

"""Where a mean over runs crosses a level, with a 95% interval from resampling whole runs."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from ..jobs.specification import Array
from .comparison import MIN_UNBOUNDED_RUNS
from .intervals import TAIL_PROBABILITY, compute_t_critical_value
from .run_values import Series

RESAMPLE_COUNT = 2000
MAX_GROUP_COUNT = 500  # Further runs share a weight with an earlier one, which bounds the cost.


@lru_cache(1)
def _draw_weights(group_count: int) -> Array:
    """Return the Bayesian bootstrap's weights over [resample, group], and one more column."""
    return np.random.default_rng(0).standard_exponential((group_count + 1, RESAMPLE_COUNT)).T


def _resample_means(values: Array, extremes: Array) -> Array:
    """Return means of `values[cell, run]` over [extreme, resample, cell].

    A run has one weight in all cells. Each resample has one more run, with the values
    `extremes[extreme, cell]`, for outcomes too rare to have been observed.
    """
    group_count = min(values.shape[1], MAX_GROUP_COUNT)
    weights, groups = _draw_weights(group_count), np.arange(values.shape[1]) % group_count
    sums, counts = (
        weights[:, 1:] @ np.array([np.bincount(groups, row) for row in array]).T
        for array in (np.nan_to_num(values), ~np.isnan(values))
    )
    return (sums + weights[:, :1] * extremes[:, None]) / (counts + weights[:, :1])


def _find_earliest_crossings(positions: Array, curves: Array) -> Array:
    """Return the earliest position at which each of `curves[resample, cell]` can rise to 0.

    Between two cells, an S-shaped curve rises no earlier than both their chord and the next chord,
    extended backwards. The result is infinite for a crossing outside `positions`.
    """
    rows, after = np.arange(len(curves)), (curves >= 0).argmax(1)
    slopes = np.pad(np.diff(curves) / np.diff(positions), ((0, 0), (1, 1)))
    slope = np.minimum(slopes[rows, after], slopes[rows, after + 1])
    distance = curves[rows, after] / np.maximum(slope, 1e-100)
    crossings = np.maximum(positions[after] - distance, positions[after - 1])
    return np.select([curves[:, 0] >= 0, curves[rows, after] < 0], [-np.inf, np.inf], crossings)


def _estimate_interval(positions: Array, values: Array, bounds: Array, uses_bounds: Array) -> Array:
    """Return the interval of the position where the mean of `values[cell, run]` rises through 0.

    The additional run lies at the `bounds` of the cells in `uses_bounds`, and otherwise at the
    extremes observed.
    """
    means, run_counts = np.nanmean(values, 1), (~np.isnan(values)).sum(1)
    extremes = np.where(uses_bounds, bounds, [np.nanmin(values, 1), np.nanmax(values, 1)])
    # Resampling few runs underestimates the error, as a normal quantile does Student's.
    inflation = compute_t_critical_value(run_counts - 1) / -ndtri(TAIL_PROBABILITY)
    curves = means + (_resample_means(values, extremes) - means) * np.where(
        uses_bounds, 1, inflation
    )
    earliest = _find_earliest_crossings(positions, curves[1])
    reflected_latest = _find_earliest_crossings(-positions[::-1], -curves[0, :, ::-1])
    ends = np.quantile([earliest, reflected_latest], TAIL_PROBABILITY, 1, method="lower")
    return ends * [1, -1]


def _find_crossing(
    positions: Array, values: Array, bounds: Array, is_bimodal: Array, level: float
) -> tuple[float, float, float, str]:
    """Return the threshold of `values[cell, run]`, its interval, and the reason for any NaN."""
    run_counts = (~np.isnan(values)).sum(1)
    has_runs = run_counts > 0
    positions, values, bounds = positions[has_runs], values[has_runs], bounds[:, has_runs]
    if len(positions) < 2:
        return np.nan, np.nan, np.nan, "fewer than 2 cells have runs with a value"
    if np.isinf(values).any():
        return np.nan, np.nan, np.nan, "a run's value is infinite"
    means = np.nanmean(values, 1) - level
    means[abs(means) <= 1e-12 * abs(level)] = 0
    nonzero = np.flatnonzero(means)
    sign_changes = np.flatnonzero(np.diff(np.sign(means[nonzero])))
    if len(sign_changes) > 1:
        return np.nan, np.nan, np.nan, f"the mean crosses {level:g} {len(sign_changes)} times"
    if not len(sign_changes):
        side = "above" if means.max() <= 0 else "below"
        return np.nan, np.nan, np.nan, f"the mean is never {side} {level:g}"
    before, after = nonzero[sign_changes[0] : sign_changes[0] + 2]
    fraction = means[before] / (means[before] - means[after])
    threshold = positions[before] + fraction * (positions[after] - positions[before])
    if after > before + 1:  # The mean equals the level in the cells between.
        threshold = (positions[before + 1] + positions[after - 1]) / 2

    is_too_few = run_counts[has_runs] < MIN_UNBOUNDED_RUNS
    if np.isinf(bounds[:, is_too_few]).any():
        reason = (
            f"a cell has fewer than {MIN_UNBOUNDED_RUNS} runs, and the measure has no known bounds"
        )
        return threshold, np.nan, np.nan, reason
    sign = np.sign(means[after])
    rising_bounds, uses_bounds = (
        np.sort(sign * (bounds - level), 0),
        is_bimodal[has_runs] | is_too_few,
    )
    low, high = _estimate_interval(positions, sign * (values - level), rising_bounds, uses_bounds)
    reason = (
        "" if np.isfinite([low, high]).all() else "the interval extends beyond the values swept"
    )
    low = min(low, threshold) if np.isfinite(low) else np.nan
    high = max(high, threshold) if np.isfinite(high) else np.nan
    return threshold, low, high, reason


def find_series_thresholds(series: Series, positions: Array, level: float) -> dict[str, Array]:
    """Return arrays over [series]. `positions` are the cells' distinct values, in any order."""
    order = np.argsort(positions)
    bounds = np.stack([series.minimum, series.maximum], 1)[..., order]
    rows = np.empty((len(series.values), 4), object)
    for row, values in enumerate(series.values):
        if (unsettled := positions[series.is_unsettled[row]]).size:
            reason = (
                f"the chains have not settled at {', '.join(f'{x:g}' for x in unsettled[:5])}: "
                "simulate more generations, select other cells, or give `generation`"
            )
            rows[row] = np.nan, np.nan, np.nan, reason
        else:
            rows[row] = _find_crossing(
                positions[order], values[order], bounds[row], series.is_bimodal[row, order], level
            )
    threshold, low, high = rows[:, :3].astype(float).T
    return {"threshold": threshold, "low": low, "high": high, "reason": rows[:, 3]}

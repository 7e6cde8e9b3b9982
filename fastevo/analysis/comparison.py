"""Differences between conditions, paired by run, with 95% intervals and p-values."""

import numpy as np
from scipy.special import bdtr, betainc, betaincinv, stdtr

from ..jobs.specification import Array
from .intervals import TAIL_PROBABILITY, compute_t_critical_value, fit_gaffke_beta
from .run_values import UNSETTLED_REASON, Series, is_binary

# With fewer, even equal signs have a probability above 5%, so a test would rest on normality alone.
MIN_UNBOUNDED_RUNS = 6
MAX_MEAN_SKEWNESS = 0.2  # Up to this skewness of the mean, Student's interval needs no correction.
ROUNDING_ERROR = 1e-12  # relative to the values


def _test_student(mean: Array, error: Array, skewness: Array, pair_count: Array) -> Array:
    """Return Student's [low, high, p-value], with the side of the longer tail extended.

    `skewness` is that of the mean. The extension is the Cornish-Fisher term of a t statistic,
    skewness × (2t² + 1) / 6, doubled because a sample underestimates skewness. The p-value is the
    level at which the interval reaches 0.
    """
    critical_value = compute_t_critical_value(pair_count - 1)
    low, high = (
        mean + sign * error * (critical_value + extension * (2 * critical_value**2 + 1))
        for sign in (-1, 1)
        for extension in [np.maximum(sign * skewness, 0) / 3]
    )
    extension = np.maximum(-np.sign(mean) * skewness, 0) / 3
    excess = np.maximum(abs(mean) / error - extension, 0)
    statistic = 2 * excess / (1 + np.sqrt(1 + 8 * extension * excess))
    return np.array([low, high, 2 * stdtr(pair_count - 1, -statistic)])


def _test_bounded(mean: Array, squares: Array, pair_count: Array, width: Array) -> Array:
    """Return Gaffke's [low, high, p-value] for a mean of differences from -`width` to `width`.

    Each end is a quantile of the randomly weighted mean of the pairs and one more at that bound.
    The beta distribution with the same mean and variance approximates it.
    """
    ends, tails = [], []
    for sign in (-1, 1):
        a, b = fit_gaffke_beta(
            (1 + sign * mean / width) / 2, squares / (2 * width) ** 2, pair_count
        )
        ends.append(sign * width * (2 * betaincinv(a, b, 1 - TAIL_PROBABILITY) - 1))
        tails.append(betainc(b, a, 0.5))
    return np.array([*ends, np.minimum(2 * np.minimum(*tails), 1)])


def _test_signs(positive_count: Array, negative_count: Array) -> Array:
    """Return the p-value of the exact sign test, which is McNemar's for binary outcomes."""
    smaller_count = np.minimum(positive_count, negative_count)
    return np.minimum(2 * bdtr(smaller_count, positive_count + negative_count, 0.5), 1)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _compare_cells(series: Series, index: int, baseline_index: int) -> dict[str, Array]:
    cells = [index, baseline_index]
    values = series.values[:, cells]
    is_paired = ~np.isnan(values).any(1)
    pair_count = is_paired.sum(-1)
    differences = np.where(is_paired, values[:, 0] - values[:, 1], 0)
    tolerance = ROUNDING_ERROR * np.fmax.reduce(abs(values), (1, 2), initial=0)
    sign_counts = [(sign * differences > tolerance[:, None]).sum(-1) for sign in (1, -1)]
    unequal_count = sign_counts[0] + sign_counts[1]
    mean = differences.sum(-1) / pair_count
    deviations = np.where(is_paired, differences - mean[:, None], 0)
    squares = np.einsum("sr,sr->s", deviations, deviations)
    skewness = np.einsum("sr,sr,sr->s", deviations, deviations, deviations) / squares**1.5
    is_skewed = abs(skewness) > MAX_MEAN_SKEWNESS
    is_constant = np.sqrt(squares / pair_count) <= tolerance
    is_too_few = unequal_count < MIN_UNBOUNDED_RUNS

    width = series.maximum[:, cells].max(1) - series.minimum[:, cells].min(1)
    is_bimodal = series.is_bimodal[:, cells].any(1)
    is_bounded = np.isfinite(width) & (is_bimodal | is_too_few | is_constant)
    is_exact = is_binary(values, (1, 2)) & (width == 1)

    error = np.sqrt(squares / (pair_count * (pair_count - 1)))
    student = _test_student(mean, error, np.where(is_skewed, skewness, 0), pair_count)
    student[2] = np.maximum(student[2], 0.5 ** (unequal_count - 1))  # a permutation test's minimum
    low, high, p_value = np.where(
        is_bounded, _test_bounded(mean, squares, pair_count, width), student
    )
    is_sign_test = is_exact | (is_constant & ~is_bounded)
    p_value = np.where(is_sign_test, _test_signs(*sign_counts), p_value)
    # Where an exact p-value and the approximate interval disagree about 0, the p-value decides.
    is_significant = p_value < 2 * TAIL_PROBABILITY
    low = np.where(is_significant & (mean > 0), np.maximum(low, 0), np.minimum(low, 0))
    high = np.where(is_significant & (mean < 0), np.minimum(high, 0), np.maximum(high, 0))

    is_unsettled = series.is_unsettled[:, cells].any(1)
    invalid_cases = {
        UNSETTLED_REASON: is_unsettled,
        "no run has a value in both conditions": pair_count == 0,
        "a run's value is infinite": np.isinf(values).any((1, 2)),
        f"fewer than {MIN_UNBOUNDED_RUNS} pairs of runs differ, and the measure has no known "
        "bounds": is_too_few & ~is_bounded,
    }
    is_invalid = np.any(list(invalid_cases.values()), 0)
    reasons = invalid_cases | {
        "every pair of runs has the same difference, so there is no interval": is_constant
        & ~is_bounded
    }
    reason = select_text(reasons)
    methods = {
        "": is_invalid,
        "exact McNemar": is_exact,
        "sign test": is_sign_test,
        "Gaffke": is_bounded,
        "paired t": ~is_skewed,
        "skew-corrected t": is_skewed,
    }
    return {
        "difference": np.where(is_unsettled, np.nan, mean),
        "low": np.where(reason == "", low, np.nan),
        "high": np.where(reason == "", high, np.nan),
        "p_value": np.where(is_invalid, np.nan, p_value),
        "runs": pair_count,
        "method": select_text(methods),
        "reason": reason,
    }


def select_text(masks: dict[str, Array]) -> Array:
    """Return, for each element, the first key of `masks` whose mask is true, or else ""."""
    texts = np.array([*masks, ""], object)
    return texts[np.select(list(masks.values()), list(range(len(masks))), -1)]


def compare_series(series: Series, baseline_index: int) -> dict[str, Array]:
    """Compare each other cell with the one at `baseline_index`, as arrays over [series, cell]."""
    indices = [index for index in range(series.values.shape[1]) if index != baseline_index]
    columns = [_compare_cells(series, index, baseline_index) for index in indices]
    return {name: np.stack([column[name] for column in columns], 1) for name in columns[0]}

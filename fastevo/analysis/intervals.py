"""95% confidence intervals of means over runs.

The `means` parameters are datasets with `mean`, `standard_error` and `runs`, as returned by
`average_over_runs`. An estimate is such a dataset with the interval's `low` and `high` added.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import scipy  # it imports `scipy.special` on first use, which the main job then avoids
import xarray as xr

from ..jobs.specification import Array

TAIL_PROBABILITY = 0.025
MIN_RUNS = 5  # for an interval that depends on the runs' spread
# These three were chosen by coverage; see "How the intervals are made" in docs/analysis.md.
SKEWNESS_FACTOR = 4
MAX_SKEWNESS_FRACTION = 0.3
EXCURSION_LENGTH = 1 / 30


def compute_t_critical_value(degrees_of_freedom: Array | int) -> Array:
    """Return the half-width of the interval in standard errors; NaN for 0 degrees of freedom."""
    valid_degrees = np.where(degrees_of_freedom > 0, degrees_of_freedom, np.nan)
    return scipy.special.stdtrit(valid_degrees, 1 - TAIL_PROBABILITY)


def add_t_interval(means: xr.Dataset) -> xr.Dataset:
    """Add Student's t interval to the `means` of a quantity without known bounds."""
    margin = means["standard_error"] * compute_t_critical_value(means["runs"].values - 1)
    return means.assign(low=means["mean"] - margin, high=means["mean"] + margin)


def add_skewed_interval(means: xr.Dataset, minimum: Any = None, maximum: Any = None) -> xr.Dataset:
    """Add a t interval to `means`, extended toward the longer tail and clipped to any bounds.

    It is NaN for too few runs, and where so few runs dominate that the tail is unknown.
    """
    runs, skewness = means["runs"], means["skewness"]
    is_valid = (runs >= MIN_RUNS) & (skewness**2 <= MAX_SKEWNESS_FRACTION * (runs - 2.5))
    extension = SKEWNESS_FACTOR * skewness * means["standard_error"] / runs.where(is_valid) ** 0.5
    estimate = add_t_interval(means)
    return estimate.assign(
        low=(estimate["low"] + extension.clip(max=0)).clip(minimum, np.inf),
        high=(estimate["high"] + extension.clip(min=0)).clip(-np.inf, maximum),
    )


@np.errstate(divide="ignore", invalid="ignore")
def fit_gaffke_beta(mean: Array, sum_of_squares: Array, runs: Array) -> tuple[Array, Array]:
    """Return the beta distribution for Gaffke's upper limit of the `mean` of values in [0, 1].

    It has the mean and variance of the randomly weighted mean of the runs and one more value of 1.
    """
    center = np.minimum((runs * mean + 1) / (runs + 1), 1 - 1e-12)
    variance = (sum_of_squares + (1 - mean) ** 2 * runs / (runs + 1)) / ((runs + 1) * (runs + 2))
    precision = center * (1 - center) / np.maximum(variance, 1e-20) - 1
    return center * precision, (1 - center) * precision


def _compute_upper_limit(mean: Array, sum_of_squares: Array, runs: Array) -> Array:
    shapes = fit_gaffke_beta(mean, sum_of_squares, runs)
    limit = scipy.special.betaincinv(*shapes, 1 - TAIL_PROBABILITY)
    return np.where(mean > 1 - 1e-9, 1, limit)


def add_bounded_interval(
    means: xr.Dataset, minimum: float | xr.DataArray = 0, maximum: float | xr.DataArray = 1
) -> xr.Dataset:
    """Add an interval to the `means` of a quantity between `minimum` and `maximum`.

    For a proportion of runs it equals the Clopper-Pearson interval. Unlike the t interval, it
    allows for outcomes too rare to have been observed, so identical runs give a nonzero width.
    """
    start, end = (xr.Variable(getattr(x, "dims", ()), np.asarray(x)) for x in (minimum, maximum))
    width, runs = end - start, means.variables["runs"].values
    mean = ((means.variables["mean"] - start) / width).clip(0, 1)
    squares = (means.variables["standard_error"].fillna(0) / width).values ** 2 * runs * (runs - 1)
    low = 1 - _compute_upper_limit(1 - mean.values, squares, runs)
    high = _compute_upper_limit(mean.values, squares, runs)
    return means.assign(
        low=mean.copy(data=low) * width + start, high=mean.copy(data=high) * width + start
    )


def is_concentrated(means: xr.Dataset, minimum: Any, maximum: Any) -> xr.DataArray:
    """Return where runs vary, but by less than their mean's distance from the nearer bound."""
    deviation = means["standard_error"] * means["runs"] ** 0.5
    distance = np.minimum(means["mean"] - minimum, maximum - means["mean"])
    return (deviation > 1e-9 * (maximum - minimum)) & (deviation < distance)


def add_narrow_interval(
    means: xr.Dataset, is_unimodal: xr.DataArray, minimum: float = 0, maximum: float = 1
) -> xr.Dataset:
    """Like `add_bounded_interval`, but narrower in the cells where `is_unimodal` is true.

    That interval allows for unobserved runs at a bound. This one adds to the t interval an
    allowance for runs that go EXCURSION_LENGTH of the way there, as a chain does that spends
    that fraction of its generations in a rare class.
    """
    bounded, student = add_bounded_interval(means, minimum, maximum), add_t_interval(means)
    runs = means["runs"].where(is_unimodal & (means["runs"] >= MIN_RUNS))
    allowance = -np.log(TAIL_PROBABILITY) * EXCURSION_LENGTH / runs
    return bounded.assign(
        low=np.fmax(bounded["low"], student["low"] - allowance * (means["mean"] - minimum)),
        high=np.fmin(bounded["high"], student["high"] + allowance * (maximum - means["mean"])),
    )


def combine_estimates(estimates: dict[str, xr.Dataset]) -> xr.Dataset:
    """Combine `estimates` into one dataset with the variables NAME, NAME_low and NAME_high."""
    variables = {name: estimate.variables["mean"] for name, estimate in estimates.items()}
    coordinates = dict[Hashable, xr.Variable[Any, Any, Any]]()
    for name, estimate in estimates.items():
        variables |= {f"{name}_{end}": estimate.variables[end] for end in ("low", "high")}
        coordinates |= dict(estimate.coords.variables)
    return xr.Dataset(variables, coordinates)


def extract_estimate(combined: xr.Dataset, name: str) -> xr.Dataset:
    """Return the estimate `name` from a dataset of `combine_estimates`, with any interval."""
    keys = {"mean": name, "low": f"{name}_low", "high": f"{name}_high"}
    return xr.Dataset({end: combined[key] for end, key in keys.items() if key in combined})

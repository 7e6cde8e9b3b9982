"""The maximum-likelihood estimate of one bounded parameter, with its profile interval."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from scipy.optimize import brentq, minimize_scalar

INTERVAL_DROP = 1.920729410347062  # half the 95% quantile of chi-squared with 1 degree of freedom
TIE_TOLERANCE = 1e-6  # in log-likelihood
RELATIVE_TOLERANCE = 1e-5  # of the parameter


class Profile(NamedTuple):
    estimate: float  # NaN if the likelihood is constant
    low: float
    high: float
    log_likelihood: float


def maximize_profile(function: Callable[[float], float], grid: Sequence[float]) -> Profile:
    """Maximize the log-likelihood `function` between the ends of the positive, ascending `grid`.

    The search starts at the best point of `grid`. A bound that ties with the maximum is returned
    exactly, as is one that the 95% interval reaches.
    """
    values = {math.log(point): function(point) for point in grid}  # by the parameter's log
    points = dict(zip(values, grid, strict=True))
    logs = list(values)

    def evaluate_log(log: float) -> float:
        if log not in values:
            values[log] = function(math.exp(log))
        return values[log]

    def convert_log(log: float) -> float:
        return points.get(log, math.exp(log))

    if max(values.values()) - min(values.values()) < TIE_TOLERANCE:
        return Profile(math.nan, grid[0], grid[-1], max(values.values()))
    index = logs.index(max(logs, key=evaluate_log))
    bracket = logs[max(index - 1, 0)], logs[index], logs[min(index + 1, len(logs) - 1)]
    # A strict bracket lets Brent's method start from the values that are already known.
    search = (
        {"bracket": bracket, "tol": RELATIVE_TOLERANCE}
        if values[bracket[1]] > max(values[bracket[0]], values[bracket[2]])
        else {"bounds": bracket[::2], "options": {"xatol": RELATIVE_TOLERANCE}}
    )
    minimize_scalar(lambda log: -evaluate_log(log), **search)
    best = max(values, key=evaluate_log)
    best = next((b for b in (logs[0], logs[-1]) if values[b] > values[best] - TIE_TOLERANCE), best)

    def compute_distance(log: float) -> float:
        """Return a value that is 0 at an end of the interval, and nearly linear in `log`."""
        return math.sqrt(max(values[best] - evaluate_log(log), 0)) - math.sqrt(INTERVAL_DROP)

    def find_interval_end(ordered_logs: list[float]) -> float:
        """Return the first end, so that the interval spans every local maximum."""
        first = next(i for i, log in enumerate(ordered_logs) if compute_distance(log) <= 0)
        if not first:
            return ordered_logs[0]
        return brentq(
            compute_distance, *ordered_logs[first - 1 : first + 1], xtol=RELATIVE_TOLERANCE
        )

    low, high = (find_interval_end(sorted(values, reverse=flag)) for flag in (False, True))
    return Profile(convert_log(best), convert_log(low), convert_log(high), values[best])

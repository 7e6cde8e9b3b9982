"""Convergence statistics, the tractability frontier and the effect of staged learning."""

from typing import Any

import numpy as np
import xarray as xr

from ...analysis.facets import sort_coordinates
from ...analysis.intervals import (
    TAIL_PROBABILITY,
    add_bounded_interval,
    add_skewed_interval,
    combine_estimates,
)
from ...analysis.streaming_statistics import average_over_runs
from ...analysis.validation import ensure_dims, require_variables
from ...errors import InputError
from ...jobs.specification import Array
from ...options.declarations import Ints, Parameter
from ...options.parsers import make_integer_parser

type RunValues = dict[str, xr.Variable[Any, Any, Any]]

REQUIRED_VARIABLES = ("games", "converged", "max_games")
FAILURE_OUTCOMES = {"share_deadlocked": "deadlocked", "share_out_of_budget": "out of budget"}


def select_outcomes(result: xr.Dataset) -> xr.Dataset:
    require_variables(result, "frontier or trace", *REQUIRED_VARIABLES)
    return result[[name for name in ("games", "converged", "outcome") if name in result]]


def _mask_absent_runs(chunk: xr.Dataset, values: RunValues) -> RunValues:
    """Set `values` to NaN for runs that `where` removed, which would otherwise count as failed."""
    is_present = chunk.variables["converged"].notnull()
    if is_present.all():
        return values
    return {name: variable.where(is_present) for name, variable in values.items()}


def compute_run_values(chunk: xr.Dataset) -> RunValues:
    games, budget = chunk.variables["games"], chunk.variables["max_games"]
    values = {
        "share_converged": games.notnull(),
        "mean_games": games,
        "effort": games.fillna(budget),
    }
    if "outcome" in chunk:
        outcomes = chunk.variables["outcome"]
        values |= {name: outcomes == outcome for name, outcome in FAILURE_OUTCOMES.items()}
    return _mask_absent_runs(chunk, values)


def get_budget(result: xr.Dataset, *reduced_dims: str) -> xr.DataArray:
    """Return `max_games`, maximized over runs and over `reduced_dims`."""
    budget = result["max_games"].reset_coords(drop=True)
    return budget.max([dim for dim in ("run", *reduced_dims) if dim in budget.dims])


def average_outcomes(result: xr.Dataset) -> xr.Dataset:
    """Return the means of `convergence` alone, in half its time."""
    means = average_over_runs(select_outcomes(result), compute_run_values)
    variables = {name: mean.variables["mean"] for name, mean in means.items()}
    return xr.Dataset(variables, means["effort"].coords)


def convergence(result: xr.Dataset) -> xr.Dataset:
    """Compute how often and how quickly the runs of each cell converge.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `frontier` or `trace`, or any result with `games`, `converged` and `max_games`.

    Returns
    -------
    xarray.Dataset
        For each cell: `share_converged`; `mean_games`, over the converged runs; `effort`, the mean
        over all runs with a failed run counted as `max_games`; and the number of `runs`. A result
        with `outcome` also gives `share_deadlocked` and `share_out_of_budget`. Each mean has a 95%
        interval, such as `effort_low` and `effort_high`.

    Notes
    -----
    `mean_games` alone is biased: where most runs deadlock, those that converge are the fast ones.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.frontier(meanings=4, noise=2, runs=10, seed=1)
    >>> means = fastevo.convergence(result)
    >>> means.share_converged.item(), round(means.share_converged_low.item(), 2)
    (1.0, 0.69)
    """
    means, budget = (
        average_over_runs(select_outcomes(result), compute_run_values),
        get_budget(result),
    )
    estimates = {n: add_bounded_interval(m) for n, m in means.items() if n.startswith("share")}
    estimates["mean_games"] = add_skewed_interval(means["mean_games"], 0, budget)
    estimates["effort"] = add_bounded_interval(means["effort"], 0, budget)
    combined = combine_estimates({name: estimates[name] for name in means})
    return combined.assign(runs=means["effort"]["runs"])


def _compute_paired_differences(chunk: xr.Dataset) -> RunValues:
    staged = compute_run_values(chunk.sel(learning="staged", drop=True))
    unstaged = compute_run_values(chunk.sel(learning="unstaged", drop=True))
    return {name: staged[name].astype(float) - unstaged[name] for name in staged}


def staging_gain(result: xr.Dataset) -> xr.Dataset:
    """Compute staged minus unstaged learning, paired by run, for each measure of `convergence`.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `frontier` or `trace` with both values of `learning`, as from `staged=True`.

    Returns
    -------
    xarray.Dataset
        The mean differences, each with a 95% interval such as `effort_low` and `effort_high`.
        `runs` counts the pairs. `mean_games` uses only the pairs in which both runs converged.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.frontier(meanings=20, noise=6, staged=True, runs=40, seed=1)
    >>> fastevo.staging_gain(result).share_converged_low.item() > 0
    True
    """
    outcomes = select_outcomes(result)
    variants = list(result["learning"].values) if "learning" in result.dims else []
    if sorted(variants) != ["staged", "unstaged"]:
        raise InputError(
            "this analysis requires a `learning` dimension with the values staged and unstaged, "
            f"got {', '.join(map(str, variants)) or 'none'}; add `staged`"
        )
    means = average_over_runs(outcomes, _compute_paired_differences, ["learning"])
    budget = get_budget(result, "learning")
    estimates = {
        n: add_bounded_interval(m, -1, 1) for n, m in means.items() if n.startswith("share")
    }
    estimates["mean_games"] = add_skewed_interval(means["mean_games"], -budget, budget)
    estimates["effort"] = add_bounded_interval(means["effort"], -budget, budget)
    return combine_estimates(estimates).assign(runs=means["effort"]["runs"])


def _find_largest(sizes: Array, mask: Array) -> Array:
    """Return the largest of `sizes` where `mask` is true along the last axis, or else NaN."""
    return np.fmax.reduce(np.where(mask, sizes, np.nan), -1)


def _locate_frontier(sizes: Array, successes: Array, runs: Array) -> dict[str, Array]:
    """Locate the frontier, given that `successes[..., size]` of `runs[..., size]` converged."""
    has_runs = runs > 0
    qualifies = has_runs & (2 * successes >= runs)
    frontier = _find_largest(sizes, qualifies)
    return {
        "frontier": frontier,
        "unbroken": _find_largest(sizes, qualifies & (np.cumsum(has_runs & ~qualifies, -1) == 0)),
        "lower_bound": frontier == _find_largest(sizes, has_runs),
    }


def _compute_binomial_cdf(successes: Array, runs: Array) -> Array:
    """Return the probability of at most `successes` in `runs` trials with probability 1/2.

    Importing SciPy's function would add 3% to the main job.
    """
    probabilities = np.empty(runs.shape)
    for run_count in np.unique(runs):
        counts, is_selected = np.arange(run_count), runs == run_count
        log_binomials = np.r_[0, np.log((run_count - counts) / (counts + 1))].cumsum()
        cdf = np.exp(log_binomials - run_count * np.log(2)).cumsum()
        probabilities[is_selected] = cdf[successes[is_selected]]
    return probabilities


def _compute_frontier_interval(sizes: Array, successes: Array, runs: Array) -> dict[str, Array]:
    """Return the smallest and largest size that exact binomial tests accept as the frontier.

    A size is rejected if too few of its own runs converge, or too many at a larger size. The j-th
    larger size is tested at 1/(j(j + 1)) of the significance level. Those fractions sum to less
    than 1, so the interval is valid under any correlation between sizes that share a run index.
    """
    has_runs = runs > 0
    rank = np.cumsum(has_runs, -1)  # Rank 0 is a frontier below every size.
    p_value = np.maximum(_compute_binomial_cdf(runs - successes, runs), 1e-300)
    max_offset = np.floor(
        np.sqrt(TAIL_PROBABILITY / p_value + 0.25) - 0.5
    )  # The largest j rejected.
    first_rejected = np.where(has_runs & (max_offset > 0), rank - max_offset, np.inf)
    suffix_min = np.minimum.accumulate(first_rejected[..., ::-1], -1)[..., ::-1]
    min_above = np.concatenate([suffix_min[..., 1:], np.full_like(suffix_min[..., :1], np.inf)], -1)
    is_plausible = _compute_binomial_cdf(successes, runs) > TAIL_PROBABILITY
    is_accepted = has_runs & is_plausible & (min_above > rank)
    low = np.where(suffix_min[..., 0] > 0, np.nan, -_find_largest(-sizes, is_accepted))
    return {"low": low, "high": _find_largest(sizes, is_accepted)}


def _parse_effort(effort: Ints, budget: int) -> xr.DataArray:
    levels = list(Parameter("", make_integer_parser(0, 10**12)).validate("effort", effort))
    if levels[-1] > budget:
        raise InputError(
            f"`effort` is {levels[-1]:,}, but it cannot exceed the budget of {budget:,} games"
        )
    limits = xr.DataArray(levels, {"effort": levels})
    return limits.isel(effort=0) if np.isscalar(effort) and len(levels) == 1 else limits


def estimate_frontiers(result: xr.Dataset, effort: Ints | None = None) -> tuple[xr.Dataset, Array]:
    """Return the output of `tractability`, and the number of runs in each cell of `result`."""
    require_variables(result, "frontier", *REQUIRED_VARIABLES, "meanings")
    outcomes = ensure_dims(select_outcomes(result), "meanings")
    limits = None if effort is None else _parse_effort(effort, int(result["max_games"].min()))

    def compute_successes(chunk: xr.Dataset) -> RunValues:
        budget = chunk.variables["max_games"]
        limit = budget if limits is None else limits.variable
        successes = {"observed": chunk.variables["games"] <= limit}
        if "outcome" in chunk:
            is_censored = (chunk.variables["outcome"] == "out of budget") & (limit >= budget)
            successes["possible"] = successes["observed"] | is_censored
        return _mask_absent_runs(chunk, successes)

    means = {
        name: sort_coordinates(mean, "meanings").transpose(..., "meanings")
        for name, mean in average_over_runs(outcomes, compute_successes).items()
    }
    sizes = means["observed"]["meanings"].values.astype(float)
    runs = means["observed"]["runs"].values
    counts = {
        name: np.rint(np.nan_to_num(mean["mean"].values) * runs).astype(int)
        for name, mean in means.items()
    }
    arrays = {
        **_locate_frontier(sizes, counts["observed"], runs),
        **_compute_frontier_interval(sizes, counts["observed"], runs),
        "smallest": -_find_largest(-sizes, runs > 0),
        "largest": _find_largest(sizes, runs > 0),
    }
    if "possible" in counts:
        possible_frontier = _locate_frontier(sizes, counts["possible"], runs)["frontier"]
        arrays["budget_limited"] = possible_frontier > np.nan_to_num(arrays["frontier"])
    cells = means["observed"]["runs"].max("meanings")
    frontiers = xr.Dataset({name: (cells.dims, arrays[name]) for name in arrays}, cells.coords)
    if limits is not None:
        frontiers = frontiers.assign_coords(effort=limits["effort"])
    return frontiers, runs


def tractability(result: xr.Dataset, effort: Ints | None = None) -> xr.Dataset:
    """Find the frontier: the most meanings at which half the runs converge within E games.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `frontier`, or any result with `games`, `converged`, `max_games` and `meanings`.
    effort : int, sequence of int or str, optional
        One or several values of E, at most `max_games`. The default is `max_games`.

    Returns
    -------
    xarray.Dataset
        `frontier`, with its 95% interval from `low` to `high`, and `unbroken`, the most meanings up
        to which every size qualifies. In each, NaN means below the `smallest` size simulated.
        `lower_bound` is true where the `largest` size qualifies, and `budget_limited` where runs
        that reached `max_games` could still make a larger size qualify.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.frontier(meanings="2:6", noise=2, runs=10, seed=1)
    >>> frontier = fastevo.tractability(result, effort=5000)
    >>> frontier.frontier.item(), frontier.lower_bound.item()
    (6.0, True)
    """
    return estimate_frontiers(result, effort)[0]

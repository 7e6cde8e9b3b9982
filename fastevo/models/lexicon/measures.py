"""The measures of the lexicon game that figures and statistics take by name."""

import xarray as xr

from ...analysis.estimates import Measure
from ...analysis.facets import LabelStyle
from ...analysis.intervals import extract_estimate
from ...analysis.run_values import RunMeasure, select_generation
from ...errors import InputError
from ...options.declarations import Ints
from .analysis import (
    FAILURE_OUTCOMES,
    REQUIRED_VARIABLES,
    compute_run_values,
    convergence,
    get_budget,
    select_outcomes,
    tractability,
)

LABEL_STYLE = LabelStyle(variant_dims=("learning",))
LABELS = {
    "share_converged": "share of runs converged",
    "share_deadlocked": "share of runs deadlocked",
    "share_out_of_budget": "share of runs out of budget",
    "mean_games": "mean games, of converged runs",
    "effort": "effort: mean games, with a failed run counted as the budget",
}
FLAG_THRESHOLD = 0.1  # A cell is flagged if at least this fraction of its runs reach `max_games`.


def format_budget(result: xr.Dataset) -> str:
    budgets = result["max_games"]
    if budgets.min() < budgets.max():
        return "max_games"
    return f"{int(budgets.max()):,} games"


def list_measures(result: xr.Dataset) -> list[str]:
    """Return the names that `compute_measure` accepts for `result`."""
    if not all(name in result.variables for name in REQUIRED_VARIABLES):
        return []
    names = [name for name in LABELS if name not in FAILURE_OUTCOMES or "outcome" in result]
    return [*names, "frontier"] if "meanings" in result.dims else names


def extract_measure(means: xr.Dataset, name: str) -> Measure:
    """Return the measure `name` from the output of `convergence` or `average_outcomes`."""
    estimate = extract_estimate(means, name)
    if "share_out_of_budget" in means and name != "share_out_of_budget":
        estimate["flagged"] = means["share_out_of_budget"] >= FLAG_THRESHOLD
    return Measure(
        LABELS[name],
        estimate,
        flag_label=f"{FLAG_THRESHOLD:.0%} or more of the runs out of budget",
        is_proportion=name.startswith("share"),
        missing_label="no run converged" if name == "mean_games" else "no runs",
        style=LABEL_STYLE,
    )


def measure_frontier(result: xr.Dataset, effort: Ints | None = None) -> Measure:
    frontiers = tractability(result, effort)
    estimate = xr.Dataset(
        {
            "mean": frontiers["frontier"],
            "low": frontiers["low"].fillna(0),
            "high": frontiers["high"],
            "flagged": frontiers["lower_bound"] | frontiers.get("budget_limited", False),
        }
    )
    label = "frontier (meanings)"
    if "effort" not in frontiers.dims:
        games = format_budget(result) if effort is None else f"{int(frontiers['effort']):,} games"
        label = f"frontier at {games} (meanings)"
    return Measure(
        label,
        estimate,
        flag_label="limited by the largest simulated size, or by the budget",
        missing_label="below the smallest simulated size",
        style=LABEL_STYLE,
    )


def compute_measure(result: xr.Dataset, name: str) -> tuple[Measure, str]:
    """Return the measure `name`, and a note for its figure."""
    note = f"The budget E is {format_budget(result)}."
    if name == "frontier":
        return measure_frontier(result), note
    return extract_measure(convergence(result), name), note


def define_run_measure(result: xr.Dataset, name: str, generation: int | None) -> RunMeasure:
    """Return the measure `name` of each run, which `convergence` averages."""
    if name == "frontier":
        raise InputError(
            "`measure` is frontier, which has no value for each run; use share_converged, or "
            "fastevo.tractability for the frontier and its interval"
        )
    inputs = select_generation(select_outcomes(result), name, generation)
    return RunMeasure(
        LABELS[name],
        inputs,
        lambda chunk: compute_run_values(chunk)[name],
        bounds=(0, 1 if name.startswith("share") else get_budget(inputs)),
        is_bimodal=name != "mean_games",
    )

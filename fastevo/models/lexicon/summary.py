"""The lexicon game's summary table."""

from typing import Any

import numpy as np
import xarray as xr

from ...analysis.facets import format_list, get_swept_dims
from ...analysis.formatting import (
    format_number,
    format_percent,
    select_rows,
    to_dataframe,
)
from ...analysis.summary_table import Table
from ...analysis.validation import ensure_dims
from .analysis import average_outcomes, convergence, estimate_frontiers
from .measures import LABEL_STYLE, format_budget

HEADINGS = {
    "share_converged": "converged",
    "share_deadlocked": "deadlocked",
    "share_out_of_budget": "out of\nbudget",
    "mean_games": "mean\ngames",
    "effort": "effort",
}
MEAN_GAMES_NOTE = "Mean games: over the converged runs."


def _summarize_replay(result: xr.Dataset) -> Table:
    data = to_dataframe(result[["stage_began_at", "stage_games", "stage_homonyms"]], ["stage"])
    note = "Did not converge."
    if result["converged"]:
        note = f"Converged at game {result['games']:,.0f}."
    elif "outcome" in result:
        note = f"Did not converge: {result['outcome'].item()}."
    rows = [[f"{value:,.10g}" for value in row] for row in data.itertuples()]
    header = ["active meanings", "began at", "games", "homonyms"]
    return Table(f"Run {int(result['run'])}", header, rows, note, data)


def _format_measure(name: str, value: float) -> str:
    return format_percent(value) if name.startswith("share") else format_number(value)


def _format_size(row: Any, name: str) -> str:
    if np.isnan(row[name]):
        return f"<{int(row['smallest'])}"
    return f"≥{int(row[name])}" if row[name] == row["largest"] else str(int(row[name]))


def format_frontier(row: Any) -> list[str]:
    """Format the frontier, its interval and `unbroken`, from one `row` of `tractability`."""
    if np.isnan(row["smallest"]):
        return ["no runs", "", ""]
    frontier, low, high, unbroken = (
        _format_size(row, name) for name in ("frontier", "low", "high", "unbroken")
    )
    interval = low if low == high else f"{low} to {high}"
    return [f"{frontier}*" if row.get("budget_limited") else frontier, interval, unbroken]


def _format_run_count(runs: Any) -> str:
    min_runs, max_runs = int(runs.min()), int(runs.max())
    if min_runs < max_runs:
        return f"{min_runs:,} to {max_runs:,} runs"
    return "1 run" if max_runs == 1 else f"{max_runs:,} runs"


def _summarize_convergence(result: xr.Dataset) -> Table:
    means = ensure_dims(convergence(result), "learning")
    dims = get_swept_dims(means, last=["learning"])
    data, selected_rows, truncation_note = select_rows(means, dims, LABEL_STYLE)
    names = [name for name in HEADINGS if name in means]
    rows = []
    for labels, row in selected_rows:
        low, high = (format_percent(row[f"share_converged_{end}"]) for end in ("low", "high"))
        converged, *others = (_format_measure(name, row[name]) for name in names)
        rows.append([*labels, converged, f"{low} to {high}" if row["runs"] else "–", *others])
    size = f"{result['meanings'].item()} meanings, " if result["meanings"].size == 1 else ""
    return Table(
        f"Lexicon game: {size}{_format_run_count(means['runs'])} per cell, "
        f"with a budget of {format_budget(result)}",
        [*dims, "converged", "95% interval", *(HEADINGS[name] for name in names[1:])],
        rows,
        f"{MEAN_GAMES_NOTE} Effort: over all runs, with a failed run counted as the budget. "
        f"{truncation_note}",
        data,
    )


def _summarize_frontiers(result: xr.Dataset) -> Table:
    """Tabulate the frontiers, and convergence at the largest number of meanings.

    The table's data also have the share converged at the median number of meanings.
    """
    frontiers, runs = estimate_frontiers(result)
    order = result["meanings"].values.argsort(kind="stable")
    means = average_outcomes(result.isel(meanings=order[[(len(order) - 1) // 2, -1]]))
    median, largest = means["meanings"].values
    names = [name for name in HEADINGS if name in means and name != "effort"]
    for name, size in [("share_converged", median), *((name, largest) for name in names)]:
        frontiers[f"{name}_at_{size}"] = means[name].isel(meanings=int(size == largest), drop=True)
    dims = get_swept_dims(frontiers, last=["noise", "learning"])
    data, selected_rows, truncation_note = select_rows(frontiers, dims, LABEL_STYLE)
    rows = [
        [
            *labels,
            *format_frontier(row),
            *(_format_measure(name, row[f"{name}_at_{largest}"]) for name in names),
        ]
        for labels, row in selected_rows
    ]
    notes = [
        "Frontier: the most meanings at which half the runs converge within the budget.",
        "No gap up to: the most meanings up to which that holds for every number.",
        f"< and ≥: outside the simulated meanings. {MEAN_GAMES_NOTE}",
    ]
    if "budget_limited" in frontiers and frontiers["budget_limited"].any():
        notes.append("*: runs were out of budget, so more games may raise this frontier.")
    sizes = format_list(list(map(str, result["meanings"].values[order])), 6)
    return Table(
        f"Lexicon game: meanings {sizes}\n"
        f"{_format_run_count(runs)} per cell, with a budget of {format_budget(result)}",
        [*dims, "frontier", "95%\ninterval", "no gap\nup to"]
        + [f"{HEADINGS[name]}\nat {largest}\nmeanings" for name in names],
        rows,
        "\n".join([*notes, truncation_note]),
        data,
    )


def summarize_result(result: xr.Dataset) -> Table:
    """Return the summary table of a result of `frontier`, `trace` or `replay`."""
    if "stage" in result.dims and "run" not in result.dims:
        return _summarize_replay(result)
    if result.sizes.get("meanings", 1) == 1 or "game" in result.dims:
        return _summarize_convergence(result)
    return _summarize_frontiers(ensure_dims(result, "learning"))

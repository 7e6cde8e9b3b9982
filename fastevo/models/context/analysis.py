"""Equilibrium class shares, transition rates between classes, and the equilibrium table."""

import numpy as np
import xarray as xr

from ...analysis.facets import LabelStyle, get_swept_dims
from ...analysis.formatting import format_number, select_rows, to_dataframe
from ...analysis.intervals import add_bounded_interval, add_narrow_interval, combine_estimates
from ...analysis.summary_table import Table
from ...errors import InputError
from ...jobs.specification import Array
from .burn_in import ChainGroup, average_generations, average_over_chains, select_series
from .persistence import measure_persistence
from .stationarity import LANGUAGE, assess_stationarity, compute_lag_moments

LABEL_STYLE = LabelStyle(("condition", "language_class"), nan_labels={"concentration": "grid"})
STATUS_VARIABLES = ("settled", "runs", "generations_needed")  # The arguments of `format_status`.
UNSETTLED_NOTE = (
    "Chains that have not settled still depend on their initial language, so they give no "
    "equilibrium"
)


def _compute_window_statistics(chains: ChainGroup) -> dict[str, Array]:
    window = chains.generations[chains.generations > chains.burn_in]
    names = [name for name in ("class_share", "success") if name in chains.values]
    chain_count = len(chains.values["class_share"])
    return {
        **{name: average_generations(chains.get_window(name)) for name in names},
        "window_start": np.full(chain_count, window[0]),
        "window_end": np.full(chain_count, window[-1]),
        **compute_lag_moments(chains),
    }


def equilibrium(result: xr.Dataset, burn_in: int | None = None) -> xr.Dataset:
    """Estimate the equilibrium class shares and success of each cell whose chains have settled.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `evolve`, or any result with `class_share` by `generation` and `language_class`.
    burn_in : int, optional
        The number of initial generations to discard. The default is a quarter of each chain.

    Returns
    -------
    xarray.Dataset
        `class_share` and `success` are means after the burn-in where the cell has `settled`, and
        NaN elsewhere. `window_share` and `window_success` are the same means, settled or not, over
        the generations from `window_start` to `window_end`. Each has a 95% interval, such as
        `success_low` and `success_high`; `class_share_error` and `success_error` are standard
        errors. `memory` is the autocorrelation that the stationarity test limits. For an unsettled
        cell, `generations_needed` and `burn_in_needed` estimate the values that would suffice.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.evolve(condition="A", generations=100, runs=20, seed=1)
    >>> means = fastevo.equilibrium(result)
    >>> means.settled.item(), means.window_start.item(), round(means.class_share.sum().item(), 3)
    (True, 26.0, 1.0)
    """
    series = select_series(result, "success", LANGUAGE)
    means = average_over_chains(series, burn_in, _compute_window_statistics)
    kept, language_memory = measure_persistence(result, burn_in, means["kept"]["mean"])
    assessment = assess_stationarity(means, kept, language_memory)
    variables = dict[str, xr.DataArray]()
    for name, window_name in (("class_share", "window_share"), ("success", "window_success")):
        if name in means:
            estimate = add_narrow_interval(means[name], assessment["settled"])
            settled_estimate = estimate.where(assessment["settled"])
            combined = combine_estimates({name: settled_estimate, window_name: estimate})
            variables |= {str(key): values for key, values in combined.items()}
            variables[f"{name}_error"] = settled_estimate["standard_error"]
    variables |= {name: means[name]["mean"] for name in ("window_start", "window_end")}
    return xr.Dataset(variables | assessment | {"runs": means["window_end"]["runs"]})


def _count_transitions(chains: ChainGroup) -> dict[str, Array]:
    earlier, later = chains.find_pairs(1, chains.burn_in)
    share = chains.values["class_share"].astype(float)
    moves = share[:, earlier].transpose(0, 2, 1) @ share[:, later]
    visits = np.broadcast_to(share[:, earlier].sum(1)[..., None], moves.shape)
    return {"moves": moves, "visits": visits, "sum": moves + visits}


def transitions(result: xr.Dataset, burn_in: int | None = None) -> xr.Dataset:
    """Estimate the transition rates between language classes, from one generation to the next.

    Parameters
    ----------
    result : xarray.Dataset
        An unthinned result of `evolve`, or any result with `class_share` in consecutive
        generations.
    burn_in : int, optional
        The number of initial generations to discard. The default is a quarter of each chain.

    Returns
    -------
    xarray.Dataset
        `rate` is the probability that a language drawn from the next generation is of `to_class`,
        given that one drawn from this generation is of `from_class`. `low` and `high` are its 95%
        interval. `visits` counts the generations spent in `from_class`, weighted by its share.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.evolve(condition="A", generations=40, runs=5, seed=1)
    >>> rates = fastevo.transitions(result, burn_in=10).rate
    >>> round(rates.sel(from_class="degenerate").sum().item(), 3)
    1.0
    """
    means = average_over_chains(select_series(result), burn_in, _count_transitions)
    runs = means["visits"]["runs"]
    visits = means["visits"]["mean"] * runs
    if not (visits > 0).any():
        raise InputError(
            "this analysis requires consecutive generations after the burn-in; use `thin` 1"
        )
    divisor = visits.where(visits > 0)
    rate = (means["moves"]["mean"] * runs / divisor).clip(0, 1)
    # A chain's steps are correlated, so the rate is treated as a ratio estimator over chains.
    moves_var, visits_var, sum_var = (
        means[name]["standard_error"] ** 2 for name in ("moves", "visits", "sum")
    )
    variance = moves_var - rate * (sum_var - moves_var - visits_var) + rate**2 * visits_var
    error = variance.clip(min=0) ** 0.5 * runs / divisor
    # This is Kish's effective sample size, with each chain weighted by its visits.
    effective_runs = runs / (1 + visits_var.fillna(0) * (runs - 1) * (runs / divisor) ** 2)
    estimate = add_bounded_interval(
        xr.Dataset({"mean": rate, "standard_error": error, "runs": effective_runs})
    )
    estimate["visits"] = visits.isel(to_class=0, drop=True)
    return estimate[["mean", "low", "high", "visits"]].rename(mean="rate")


def find_unsettled_cells(means: xr.Dataset) -> xr.DataArray:
    """Return the mask of the cells of `equilibrium` that have runs and have not settled."""
    return ~means["settled"] & (means["runs"] > 0)


def expand_condition(data: xr.Dataset) -> xr.Dataset:
    """Make a scalar `condition` coordinate a dimension, so that rows and panels are labeled."""
    is_scalar = "condition" in data.coords and not data["condition"].ndim
    return data.expand_dims("condition") if is_scalar else data


def _list_windows(means: xr.Dataset) -> list[tuple[float, float]]:
    start, end = (means[name].values.ravel() for name in ("window_start", "window_end"))
    return list(set(zip(start[~np.isnan(start)], end[~np.isnan(end)], strict=True)))


def format_window(means: xr.Dataset) -> str:
    """Describe the generations over which the `means` of `equilibrium` were taken."""
    match _list_windows(means):
        case [(start, end)]:
            return f"generations {start:,.0f} to {end:,.0f}"
    return "the generations after burn-in"


def format_status(settled: bool, run_count: int, generations_needed: float) -> str:
    """Format the column "settled" for one cell of `equilibrium`."""
    if settled or not run_count:
        return "yes" if settled else "no runs"
    if np.isnan(generations_needed):
        return "no: try far more"
    return f"no: try {generations_needed:,.0f}"


def compute_margin(means: xr.Dataset, names: list[str]) -> xr.DataArray:
    """Return each cell's largest distance from a mean in `names` to an end of its interval."""
    margins = [
        abs(means[f"{name}_{end}"] - means[name]).reset_coords(drop=True)
        for name in names
        for end in ("low", "high")
    ]
    margins = [m.max("language_class") if "language_class" in m.dims else m for m in margins]
    return xr.concat(margins, "_margin").max("_margin")


def build_chain_table(means: xr.Dataset, run: int, columns: xr.Dataset, header: list[str]) -> Table:
    """Tabulate one chain's window means, `columns`, which are not an equilibrium."""
    data = to_dataframe(columns, [])
    rows = [[format_number(value, 3) for value in data.iloc[0]]]
    return Table(f"Run {run}: means over {format_window(means)}", header, rows, data=data)


def build_equilibrium_table(
    means: xr.Dataset, columns: xr.Dataset, headings: dict[str, str], decimals: int, note: str
) -> Table:
    """Tabulate `columns` with the window and status of each cell of the equilibrium `means`.

    Only the variables in `headings` are printed. The table's `data` has all of `columns`.
    """
    dims = get_swept_dims(means, "language_class", last=["condition"])
    extra_names = ["window_start", "window_end", "settled", "generations_needed", "runs"]
    columns = columns.assign(means[extra_names].data_vars)
    has_window_column = len(_list_windows(means)) != 1
    data, selected_rows, truncation_note = select_rows(columns, dims, LABEL_STYLE)
    rows = []
    for labels, row in selected_rows:
        values = [format_number(float(row[name]), decimals) for name in headings]
        if has_window_column:
            values.append(f"{format_number(row.window_start)}–{format_number(row.window_end)}")
        rows.append([*labels, *values, format_status(*(row[name] for name in STATUS_VARIABLES))])
    if find_unsettled_cells(means).any():
        note += f" {UNSETTLED_NOTE}. The column settled suggests a value of --generations; add"
        note += " --thin to keep the file small."
        note += " In 2x2, fastevo stationary estimates the shares from unsettled chains."
    return Table(
        f"Context model: equilibrium over {format_window(means)}",
        [*dims, *headings.values(), *(["window"] if has_window_column else []), "settled"],
        rows,
        f"{note} {truncation_note}",
        data,
    )


def summarize_result(result: xr.Dataset) -> Table:
    """Tabulate the equilibrium class shares and success, or the window means of a single chain."""
    means = equilibrium(result)
    if "success" in result and result["success"].dims == ("generation",) and "run" in result.coords:
        columns = means["window_share"].to_dataset("language_class")
        columns["success"] = means["window_success"]
        return build_chain_table(means, int(result["run"]), columns, list(map(str, columns)))
    means = expand_condition(means)
    names = [name for name in ("class_share", "success") if name in means]
    columns = means["class_share"].to_dataset("language_class").assign(means[names[1:]].data_vars)
    headings = {str(name): str(name).replace("-", "-\n") for name in columns} | {"margin": "±"}
    columns["margin"] = compute_margin(means, names)
    note = (
        "A class's value is its share of the posterior. Every 95% interval in a row lies within ± "
        "of its mean."
    )
    return build_equilibrium_table(means, columns, headings, 3, note)

"""The default summary table, for a result of any model."""

import re
from collections.abc import Collection, Mapping

import pandas as pd
import xarray as xr

from .estimates import (
    Measure,
    escape_reserved_dims,
    get_numeric_dims,
    measure_variable,
    require_numeric_variables,
    split_measure,
)
from .facets import DEFAULT_STYLE, get_swept_dims, list_facets, select_facet, unescape_dim
from .formatting import MAX_ROWS, choose_decimals, format_heading, format_number, to_dataframe
from .summary_table import Table

MAX_LABELS_PER_ARRAY = 12
NO_INTERVAL_NOTE = (
    "A mean has no interval if its runs are too few or too skewed; add runs, or declare its bounds."
)
STATUS_VARIABLE = "_settled"  # The variable of an estimate with the text of the column "settled".


def _format_estimate(cell: xr.Dataset, total_runs: int) -> list[str]:
    """Format the columns "mean", "95% interval" and "runs" of one `cell`."""
    mean, low, high, runs = (cell[name].item() for name in ("mean", "low", "high", "runs"))
    decimals = choose_decimals(mean, (high - low) / 2)
    if high - low > 1e-12 * abs(mean):
        interval = f"{format_number(low, decimals)} to {format_number(high, decimals)}"
    else:
        interval = "all runs equal" if high - low >= 0 else "–"
    run_text = f"{runs:,} of {total_runs:,}" if runs < total_runs else f"{runs:,}"
    return [format_number(mean, decimals), interval, run_text]


def _build_dataframe(measure: Measure, dims: list[str]) -> pd.DataFrame:
    data = to_dataframe(measure.estimate[["mean", "low", "high", "runs"]], dims)
    if STATUS_VARIABLE in measure.estimate:
        status = to_dataframe(measure.estimate[[STATUS_VARIABLE]], dims)
        data["settled"] = status[STATUS_VARIABLE] == "yes"
    return data


def summarize_variables(
    result: xr.Dataset,
    output_dims: Collection[str],
    equilibria: Mapping[str, Measure] = {},
    averaging_notes: Mapping[str, str] = {},
) -> Table:
    """Tabulate each variable's mean over runs, averaging arrays over their numeric `output_dims`.

    `equilibria` replaces the means of some variables; its estimates also have `STATUS_VARIABLE`.
    `averaging_notes` maps a dimension to a note that is added if a mean is taken over it.
    """
    result, output_dims = escape_reserved_dims(result, output_dims)
    measures, notes = list[Measure](), list[str]()
    for name in require_numeric_variables(result):
        measure = equilibria.get(name)
        if measure is None:
            averaged_dims = get_numeric_dims(result, name, output_dims)
            measure = measure_variable(result, name, output_dims, averaged_dims)
            notes += [averaging_notes.get(dim, "") for dim in averaged_dims]
        components, note = split_measure(measure, output_dims, MAX_LABELS_PER_ARRAY)
        measures += components
        notes.append(note)
    dims, total_runs = get_swept_dims(result, *output_dims), result.sizes.get("run", 1)
    facets, note = list_facets(result, dims, max(MAX_ROWS // len(measures), 12), DEFAULT_STYLE)
    rows = []
    for measure in measures:
        name, *suffix = re.split(", (?=mean over|equilibrium over)", measure.label, maxsplit=1)
        # A long label continues in the measure's second row, if it has one.
        lines = [name, f"  {suffix[0]}"] if suffix and len(facets) > 1 else [measure.label]
        for line, facet in zip(lines + [""] * len(facets), facets, strict=False):
            cell = select_facet(measure.estimate, facet)
            rows.append([line, *facet.value_labels.values(), *_format_estimate(cell, total_runs)])
            if equilibria:
                rows[-1].append(cell[STATUS_VARIABLE].item() if STATUS_VARIABLE in cell else "")
    if any(row[len(dims) + 2] == "–" != row[len(dims) + 1] for row in rows):
        notes.append(NO_INTERVAL_NOTE)
    if any((measure.estimate["runs"] < total_runs).any() for measure in measures):
        notes.insert(0, "A mean omits the runs whose value is NaN.")
    frames = [_build_dataframe(measure, dims) for measure in measures]
    data = pd.concat(frames, keys=[measure.label for measure in measures], names=["measure"])
    header = [
        "",
        *(format_heading(unescape_dim(dim)) for dim in dims),
        "mean",
        "95% interval",
        "runs",
    ]
    return Table(
        f"{result.attrs.get('simulation', 'Result')}: means over runs",
        [*header, "settled"] if equilibria else header,
        rows,
        " ".join(dict.fromkeys(filter(None, [*notes, note]))),
        data.rename_axis(index=unescape_dim) if dims else data.droplevel(-1),
    )

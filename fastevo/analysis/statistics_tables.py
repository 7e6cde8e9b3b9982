"""The tables that the commands `compare`, `threshold` and `sensitivity` print."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from .facets import DEFAULT_STYLE
from .formatting import choose_decimals, format_heading, format_number, format_percent
from .summary_table import Table


def _format_estimate(
    value: float, low: float, high: float, decimals: int | None = None
) -> list[str]:
    """Format an estimate and its interval, by default to the precision of that interval."""
    if decimals is None:
        decimals = choose_decimals(value, (high - low) / 2)
    ends = [format_number(end, decimals) for end in (low, high)]
    return [format_number(value, decimals), "–" if ends == ["–", "–"] else " to ".join(ends)]


def _build_table(
    data: xr.Dataset,
    title: str,
    header: list[str],
    format_cell: Callable[[dict[Any, Any]], list[str]],
    note: str,
) -> Table:
    """Tabulate each cell of `data`. Each distinct `reason` becomes a numbered note."""
    sizes = dict(max(data.data_vars.values(), key=np.ndim).sizes)
    always_labeled = (data.attrs.get("along"), "parameter", "run_count")
    names = [dim for dim, size in sizes.items() if size > 1 and dim not in always_labeled]
    names += [name for name in always_labeled if name in data.coords and data[name].ndim]
    columns = {
        name: data[name].variable.set_dims(sizes).values.ravel().tolist()
        for name in (*names, *data.data_vars)
    }
    reasons = list(dict.fromkeys(filter(None, columns["reason"])))
    rows = []
    for values in zip(*columns.values(), strict=True):
        cell = dict(zip(columns, values, strict=True))
        rows.append([DEFAULT_STYLE.format_value(str(name), cell[name]) for name in names])
        rows[-1] += format_cell(cell)
        if reasons:
            rows[-1].append(f"({reasons.index(cell['reason']) + 1})" if cell["reason"] else "")
    notes = [f"({number}) {reason}" for number, reason in enumerate(reasons, 1)]
    header = [
        *(format_heading(str(name)) for name in names),
        *header,
        *(["note"] if reasons else []),
    ]
    return Table(title, header, rows, "\n".join([note, *notes]))


def build_comparison_table(comparison: xr.Dataset) -> Table:
    def format_cell(cell: dict[Any, Any]) -> list[str]:
        p_value = "–" if math.isnan(cell["p_value"]) else f"{max(cell['p_value'], 1e-300):.2g}"
        estimate = _format_estimate(cell["difference"], cell["low"], cell["high"])
        return [*estimate, p_value, f"{cell['runs']:,}", cell["method"]]

    attrs = comparison.attrs
    return _build_table(
        comparison,
        f"Differences from {attrs['along']} {attrs['baseline']}",
        ["difference", "95% interval", "p", "pairs", "method"],
        format_cell,
        f"The measure is {attrs['measure']}. Runs are paired by index, and p is not adjusted "
        "for multiple comparisons.",
    )


def build_power_table(power: xr.Dataset) -> Table:
    return _build_table(
        power,
        f"Power against {power.attrs['along']} {power.attrs['baseline']}",
        ["power", "95% interval", "method"],
        lambda cell: [
            *_format_estimate(cell["power"], cell["low"], cell["high"], 2),
            cell["method"],
        ],
        "Power is the probability that an unpaired test at the 5% level detects the difference, "
        "with run_count runs in each condition.",
    )


def build_threshold_table(thresholds: xr.Dataset) -> Table:
    attrs = thresholds.attrs
    return _build_table(
        thresholds,
        f"Threshold of {attrs['along']}",
        ["threshold", "95% interval"],
        lambda cell: _format_estimate(cell["threshold"], cell["low"], cell["high"]),
        f"The measure is {attrs['measure']}. The threshold is where its mean crosses "
        f"{attrs['level']:g}.",
    )


def build_sensitivity_table(indices: xr.Dataset) -> Table:
    def format_cell(cell: dict[Any, Any]) -> list[str]:
        first_order, total_order = (
            _format_estimate(cell[name], cell[f"{name}_low"], cell[f"{name}_high"], 2)
            for name in ("first_order", "total_order")
        )
        return [*first_order, *total_order, format_percent(cell["noise_fraction"])]

    attrs = indices.attrs
    return _build_table(
        indices,
        f"Sobol indices (seed {attrs['seed']})",
        ["first order", "95% interval", "total", "95% interval", "noise fraction"],
        format_cell,
        f"The measure is {attrs['measure']}. An index is the fraction of the variance of its mean "
        "that a parameter causes alone (first order), or with its interactions (total). The noise "
        "fraction is the part of a single run's variance that no parameter explains.",
    )

"""Number formatting and DataFrame conversion for summary tables."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from .facets import LabelStyle, list_design_columns, list_facets

MAX_ROWS = 60
MAX_HEADING_WIDTH = 10


def choose_decimals(value: float, margin: float) -> int:
    """Return the decimals that show two significant digits of `margin`, or else four of `value`."""
    if margin > 1e-9 * abs(value) and math.isfinite(margin):
        return max(1 - math.floor(math.log10(margin)), 0)
    return max(3 - math.floor(math.log10(abs(value))), 0) if value and math.isfinite(value) else 0


def format_number(value: float, decimals: int = 0) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:.4g}" if decimals > 8 or abs(value) >= 1e15 else f"{value:z,.{decimals}f}"


def format_heading(name: str) -> str:
    """Break a long parameter `name` after its middle underscore, to keep its column narrow."""
    words = name.split("_")
    if len(name) <= MAX_HEADING_WIDTH or len(words) == 1:
        return name
    middle = len(words) // 2
    return f"{'_'.join(words[:middle])}_\n{'_'.join(words[middle:])}"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, without rounding to 0% or 100%."""
    if math.isnan(fraction):
        return "–"
    if 0 < fraction < 0.01:
        return "<1%"
    return ">99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def to_dataframe(data: xr.Dataset, dims: list[str]) -> pd.DataFrame:
    """Return one row per combination of `dims`. All other dimensions must have size 1."""
    data = data.squeeze([dim for dim in data.dims if dim not in dims])
    columns = list_design_columns(data)
    data = data.reset_coords(columns).reset_coords(drop=True)
    if not dims:
        return pd.DataFrame({name: [values.item()] for name, values in data.data_vars.items()})
    return data.to_dataframe(dims)


def select_rows(
    values: xr.Dataset, dims: list[str], style: LabelStyle
) -> tuple[pd.DataFrame, list[tuple[list[str], pd.Series]], str]:
    """Return all rows, the labels and values of the rows to print, and a note on the others."""
    data = to_dataframe(values, dims)
    facets, note = list_facets(values, dims, MAX_ROWS, style)
    row_indices = np.arange(len(data)).reshape([values.sizes[dim] for dim in dims])
    rows = [
        (list(labels.values()), data.iloc[row_indices[*indices.values()]])
        for labels, indices, _ in facets
    ]
    return data, rows, f"{note} fastevo.summary gives every row." if note else ""

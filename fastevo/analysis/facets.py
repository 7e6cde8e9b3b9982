"""Selection and labeling of the parameter combinations that a table or figure shows."""

import math
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..jobs.design import POINT_DIM
from ..storage.streaming import get_run_dims

type LabeledData = xr.Dataset | xr.DataArray

ESCAPE_PREFIX = "dim:"  # See `escape_reserved_dims`. No identifier contains a colon.
NO_EFFECT_LABEL = "has no effect"  # It replaces the value, as in "start has no effect".


class LabelStyle(NamedTuple):
    """A model's conventions for labeling its dimensions."""

    # Dimensions whose values name variants of the model. Their labels omit the dimension's name.
    variant_dims: Collection[str] = ()
    nan_labels: Mapping[str, str] = {}  # By dimension. The label of NaN is otherwise "default".

    def format_value(self, dim: str, value: Any, digits: int = 12) -> str:
        if not isinstance(value, float | np.floating):
            return str(value)
        return self.nan_labels.get(dim, "default") if np.isnan(value) else f"{value:.{digits}g}"


DEFAULT_STYLE = LabelStyle()


class Facet(NamedTuple):
    """One combination of parameter values: a row of a table, a line or a panel."""

    value_labels: dict[str, str]
    indices: dict[str, int]
    style: LabelStyle

    def _format_dim(self, dim: str) -> str:
        value = self.value_labels[dim]
        return value if dim in self.style.variant_dims else f"{unescape_dim(dim)} {value}"

    @property
    def dim_labels(self) -> list[str]:
        return [self._format_dim(dim) for dim in self.value_labels]

    @property
    def label(self) -> str:
        return ", ".join(self.dim_labels)


def unescape_dim(dim: str) -> str:
    return dim.removeprefix(ESCAPE_PREFIX)


def get_swept_dims(result: xr.Dataset, *excluded: str, last: Collection[str] = ()) -> list[str]:
    """Return the dimensions with several values, except `run` and `excluded`.

    The dimensions `last` come at the end, even if they have only one value.
    """
    dims = get_run_dims(result, {"run", *excluded, *last})
    return [d for d in dims if result.sizes[d] > 1] + [d for d in last if d in result.dims]


def is_numeric(coordinate: xr.DataArray) -> bool:
    """Return whether all values of `coordinate` are finite numbers."""
    return coordinate.dtype.kind in "iuf" and bool(np.isfinite(coordinate.values).all())


def sort_coordinates(data: Any, *dims: str) -> Any:
    """Sort `data` along `dims`, without the slow alignment of `sortby`."""
    return data.isel({dim: data[dim].values.argsort(kind="stable") for dim in dims})


def rank_axis_dims(result: xr.Dataset, dims: Iterable[str]) -> list[str]:
    """Sort `dims` by suitability as a plot axis: numeric first, then by decreasing size."""
    return sorted(dims, key=lambda dim: (not is_numeric(result[dim]), -result.sizes[dim]))


def format_list(items: list[str], max_count: int = 12) -> str:
    """Join `items` with commas, and abbreviate a list of more than `max_count`."""
    if len(items) > max_count:
        return f"{', '.join(items[:3])}, … {items[-1]} ({len(items):,} values)"
    return ", ".join(items)


def subsample_coordinates(
    data: LabeledData, dims: Iterable[str], max_count: int, style: LabelStyle
) -> tuple[dict[str, list[int]], str]:
    """Choose evenly spaced indices along `dims`, with at most `max_count` combinations.

    Return the indices of each dimension, and a note that names the omitted values.
    """
    counts = {dim: min(data.sizes[dim], max_count) for dim in dims}
    numeric_dims = {dim for dim in counts if is_numeric(data[dim])}
    while math.prod(counts.values()) > max_count:
        # Subsampling loses less of a numeric range than of a list of categories.
        counts[max(counts, key=lambda d: (counts[d] > 2 and d in numeric_dims, counts[d]))] -= 1
    indices, omissions = {}, []
    for dim, count in counts.items():
        values, name = data[dim].values, unescape_dim(dim)
        indices[dim] = np.linspace(0, len(values) - 1, count).round().astype(int).tolist()
        if len(values) - count > 12:
            included = [style.format_value(dim, value) for value in values[indices[dim]]]
            omissions.append(f"every {name} but {format_list(included, 24)}")
        elif len(values) > count:
            omitted = [style.format_value(dim, value) for value in np.delete(values, indices[dim])]
            omissions.append(f"{name} {format_list(omitted)}")
    return indices, f"Left out: {'; '.join(omissions)}." if omissions else ""


def list_design_columns(data: LabeledData) -> list[str]:
    """Return the parameters that vary between the points of a design."""
    return [str(n) for n, c in data.coords.items() if c.dims == (POINT_DIM,) and n != POINT_DIM]


def _format_index(data: LabeledData, dim: str, index: int, style: LabelStyle) -> str:
    """Format the value at `index` along `dim`. A design's point also has its parameters."""
    label = style.format_value(dim, data[dim].values[index])
    if dim != POINT_DIM or not (names := list_design_columns(data)):
        return label
    digits = 4  # A sampled design has many, and the index already identifies the point.
    texts = [f"{n} {style.format_value(n, data[n].values[index], digits)}" for n in names]
    return f"{label} ({', '.join(texts)})"


def list_facets(
    data: LabeledData, dims: Iterable[str], max_count: int, style: LabelStyle
) -> tuple[list[Facet], str]:
    """Return at most `max_count` facets over `dims`, and a note that names omitted values."""
    subsample, note = subsample_coordinates(data, dims, max_count, style)
    values = {
        dim: {index: _format_index(data, dim, index, style) for index in indices}
        for dim, indices in subsample.items()
    }
    facets = []
    for combination in product(*subsample.values()):
        indices = dict(zip(subsample, combination, strict=True))
        labels = {dim: values[dim][index] for dim, index in indices.items()}
        facets.append(Facet(labels, indices, style))
    return facets, note


def _is_constant_along(values: xr.DataArray, variant: dict[str, int], dim: str) -> bool:
    rows = values.variable.isel(variant).transpose(dim, ...).values
    return len(rows) > 1 and np.array_equal(rows[1:], rows[:-1], equal_nan=True)


def _merge_equal_facets(facets: list[Facet], values: xr.DataArray) -> list[Facet]:
    merged: dict[tuple[int, ...], Facet] = {}
    for labels, indices, style in facets:
        # Requiring constancy over a whole variant excludes ties that are due to chance.
        variant = {dim: i for dim, i in indices.items() if dim in style.variant_dims}
        candidates = [dim for dim in indices if dim not in variant] if variant else []
        constant_dims = [dim for dim in candidates if _is_constant_along(values, variant, dim)]
        indices = indices | dict.fromkeys(constant_dims, 0)
        facet = Facet(labels | dict.fromkeys(constant_dims, NO_EFFECT_LABEL), indices, style)
        merged.setdefault(tuple(indices.values()), facet)
    return list(merged.values())


def list_distinct_facets(
    values: xr.DataArray, dims: list[str], max_count: int, style: LabelStyle
) -> tuple[list[Facet], str]:
    """Like `list_facets`, but merge facets that differ only in a parameter without effect."""
    for unmerged_count in (2 * max_count, max_count):
        facets, note = list_facets(values, dims, unmerged_count, style)
        facets = _merge_equal_facets(facets, values)
        if len(facets) <= max_count:
            break
    return facets, note


def select_facet(data: Any, facet: Facet, *kept_dims: str) -> Any:
    """Select `facet` from an array or dataset, leaving only the dimensions `kept_dims`."""
    return data.isel({dim: facet.indices.get(dim, 0) for dim in data.dims if dim not in kept_dims})

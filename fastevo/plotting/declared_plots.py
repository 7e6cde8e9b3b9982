"""The figure that a user's model declares as its `default_plot`."""

from collections.abc import Collection, Mapping

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..analysis.estimates import escape_reserved_dims, get_numeric_dims, measure_variable
from ..analysis.facets import get_swept_dims, unescape_dim
from .line_plots import plot_lines
from .sizing import FigureSize

MAX_HISTOGRAM_VALUES = 101
MAX_SAMPLES_PER_RUN = 200  # of a histogram, along each dimension; this bounds its memory


def _count_values(values: xr.DataArray, dims: list[str]) -> xr.Dataset | None:
    """Return the `frequency` of each distinct value along `dims`, or None if there are too many."""
    steps = {dim: slice(0, None, -(-values.sizes[dim] // MAX_SAMPLES_PER_RUN)) for dim in dims}
    values = values.isel(steps).astype(float).load()
    levels = np.unique(values.values[np.isfinite(values.values)])
    if not 1 < len(levels) <= MAX_HISTOGRAM_VALUES:
        return None
    counts = values.count(dims)
    frequencies = [(values == level).sum(dims) / counts.where(counts > 0) for level in levels]
    frequency = xr.concat(frequencies, xr.DataArray(levels, dims="_value"))
    frequency.attrs = {"minimum": 0, "maximum": 1}
    return xr.Dataset({"_frequency": frequency.rename(_value=values.name).transpose(..., "run")})


def draw_plot(
    result: xr.Dataset, output_dims: Collection[str], plot: Mapping[str, str], size: FigureSize
) -> Figure | None:
    """Draw `plot`, or return None if it does not apply to `result`, as when x is not swept."""
    result, output_dims = escape_reserved_dims(result, output_dims)
    name = plot.get("y") or plot["histogram"]
    if name not in result or "run" not in result.dims:
        return None
    dims = get_numeric_dims(result, name, output_dims)
    result = result.isel({dim: slice(result.sizes[dim] // 2, None) for dim in dims})
    note = " ".join(f"Over {d} {result[d][0].item()} to {result[d][-1].item()}." for d in dims)
    if "x" in plot:
        swept_dims = {unescape_dim(dim): dim for dim in get_swept_dims(result, *output_dims)}
        if plot["x"] not in swept_dims:
            return None
        measure = measure_variable(result, name, output_dims, dims)
        measure = measure._replace(label=measure.label.partition(",")[0])
        return plot_lines([measure], swept_dims[plot["x"]], note, size=size)
    if (frequencies := _count_values(result[name], dims)) is None:
        return None
    frequencies, (x,) = escape_reserved_dims(frequencies, [name])
    measure = measure_variable(frequencies, "_frequency", {*output_dims, x})
    measure = measure._replace(label="relative frequency", is_proportion=False)
    return plot_lines([measure], x, note, size=size)

"""Heatmaps of a measure over two parameters."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ..analysis.estimates import Measure
from ..analysis.facets import (
    Facet,
    LabelStyle,
    get_swept_dims,
    is_numeric,
    list_distinct_facets,
    select_facet,
    sort_coordinates,
    unescape_dim,
)
from ..jobs.specification import Array
from .layout import (
    MAX_PANELS,
    add_legend_and_notes,
    create_panels,
    escape_mathtext,
    set_category_ticks,
    set_title,
    wrap_text,
)
from .line_plots import is_geometric, should_use_log_scale
from .sizing import FigureSize

MISSING_COLOR = "#d9d9d9"
FLAG_STYLE: dict[str, Any] = {
    "facecolor": "none",
    "edgecolor": "#ff5a4f",
    "hatch": "////",
    "linewidth": 0,
}


def _configure_axis(axis: Any, coordinate: xr.DataArray, style: LabelStyle) -> Array:
    """Label `axis` and return the cell edges along it. A numeric `coordinate` must be sorted."""
    values, dim = coordinate.values, str(coordinate.name)
    axis.set_label_text(escape_mathtext(unescape_dim(dim)))
    if is_numeric(coordinate) and len(values) > 1 and not is_geometric(values):
        if len(values) <= 6:
            axis.set_ticks(values, [style.format_value(dim, value) for value in values])
        else:
            is_integer = coordinate.dtype.kind in "iu"
            axis.set_major_locator(MaxNLocator("auto", integer=is_integer, steps=[1, 2, 5, 10]))
        midpoints = (values[1:] + values[:-1]) / 2
        return np.r_[2 * values[0] - midpoints[0], midpoints, 2 * values[-1] - midpoints[-1]]
    ticks = np.arange(len(values))[:: len(values) // 13 + 1]
    set_category_ticks(axis, ticks, [style.format_value(dim, value) for value in values[ticks]], 24)
    return np.arange(len(values) + 1) - 0.5


def _choose_norm(measure: Measure) -> Normalize:
    means = measure.estimate["mean"].values
    means = means[np.isfinite(means)]
    if measure.is_proportion or not means.size:
        return Normalize(0, 1)
    norm_type = LogNorm if should_use_log_scale(means) else Normalize
    return norm_type(means.min(), means.max())


def count_heatmap_columns(panel_count: int) -> int:
    return 3 if panel_count in (5, 6, 9) else min(panel_count, 4)


def draw_heatmap(
    ax: Any, measure: Measure, facet: Facet, x: str, y: str, norm: Normalize
) -> tuple[Any, list[Patch]]:
    """Draw one `facet` of `measure`. Return the mesh, and handles for missing and flagged cells."""
    estimate = select_facet(measure.estimate, facet, x, y).transpose(y, x)
    estimate = sort_coordinates(estimate, *(dim for dim in (x, y) if is_numeric(estimate[dim])))
    x_edges = _configure_axis(ax.xaxis, estimate[x], measure.style)
    y_edges = _configure_axis(ax.yaxis, estimate[y], measure.style)
    colormap = colormaps["cividis" if measure.is_proportion else "viridis"]
    colormap = colormap.with_extremes(bad=MISSING_COLOR)
    means = np.ma.masked_invalid(estimate["mean"].values)
    mesh = ax.pcolormesh(x_edges, y_edges, means, cmap=colormap, norm=norm, rasterized=True)
    ax.set(xlim=x_edges[[0, -1]], ylim=y_edges[[0, -1]])
    set_title(ax, facet.dim_labels)
    handles = [Patch(color=MISSING_COLOR, label=measure.missing_label)] if means.mask.any() else []
    if "flagged" in estimate and estimate["flagged"].any():
        rectangles = [
            [(x_edges[j + dx], y_edges[i + dy]) for dx, dy in ((0, 0), (1, 0), (1, 1), (0, 1))]
            for i, j in np.argwhere(estimate["flagged"].values)
        ]
        ax.add_collection(PolyCollection(rectangles, **FLAG_STYLE))
        handles.append(Patch(label=measure.flag_label, **FLAG_STYLE))
    return mesh, handles


def plot_heatmaps(
    measure: Measure, x: str, y: str, note: str, ax: Axes | None, size: FigureSize
) -> Figure:
    """Plot `measure` over `x` and `y`, with one panel per combination of the other parameters."""
    dims = get_swept_dims(measure.estimate, x, y)
    facets, omissions = list_distinct_facets(
        measure.estimate["mean"], dims, MAX_PANELS, measure.style
    )
    figure, axes = create_panels(
        len(facets), count_heatmap_columns(len(facets)), (3.5, 2.9), ax, size
    )
    norm, handles = _choose_norm(measure), []
    for panel, facet in zip(axes, facets, strict=True):
        mesh, panel_handles = draw_heatmap(panel, measure, facet, x, y, norm)
        handles += panel_handles
        if ax is None:
            panel.yaxis.label.set_visible(panel.get_subplotspec().is_first_col())
    # With a list of axes, the colorbar would be incompatible with a user's tight layout.
    figure.colorbar(mesh, ax=axes if ax is None else ax, label=wrap_text(measure.label, 40))
    return add_legend_and_notes(
        figure, axes, note, omissions, handles=handles, owns_figure=ax is None
    )

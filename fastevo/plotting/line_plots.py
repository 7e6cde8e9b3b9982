"""Line plots of measures against one parameter, with 95% intervals."""

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..analysis.estimates import Measure
from ..analysis.facets import (
    NO_EFFECT_LABEL,
    Facet,
    LabelStyle,
    format_list,
    get_swept_dims,
    is_numeric,
    list_distinct_facets,
    list_facets,
    select_facet,
    unescape_dim,
)
from ..jobs.design import POINT_DIM
from ..jobs.specification import Array
from .layout import (
    COLORS,
    MAX_PANELS,
    add_legend_and_notes,
    create_panels,
    escape_mathtext,
    set_category_ticks,
    set_title,
    wrap_text,
)
from .sizing import FigureSize, limit_columns

MAX_LINES = len(COLORS)
MAX_COLORMAP_LINES = 12  # The values of a single parameter can take their colors from a colormap.
MAX_TWO_PARAMETER_LINES = 6  # More bands than this hide one another.
MAX_MARKERS = 30
# The line style and marker for each value of a second parameter. They differ enough that a line
# stays visible beneath an identical one.
LINE_PATTERNS = (("-", "o"), ("--", "x"), ("-.", "+"), ((0, (1, 1)), "1"))


def is_geometric(values: Array) -> bool:
    """Return whether `values` are more evenly spaced on a logarithmic axis than on a linear one."""
    if len(values) < 3 or values.min() <= 0 or values.max() < 20 * values.min():
        return False
    steps, log_steps = np.diff(np.sort(values)), np.diff(np.log(np.sort(values)))
    return bool(log_steps.max() / log_steps.sum() < steps.max() / steps.sum())


def should_use_log_scale(means: Array, min_ratio: float = 100) -> bool:
    """Return whether `means` span a factor above `min_ratio`, and are not proportions."""
    return bool(means.max() > 1.001 and min_ratio * means.min() < means.max() < 1e9 * means.min())


def _configure_x_axis(ax: Any, coordinate: xr.DataArray, style: LabelStyle) -> Array:
    """Set the label, scale and ticks of the x axis, and return the positions of `coordinate`."""
    values, dim = coordinate.values, str(coordinate.name)
    ax.set_xlabel(escape_mathtext(unescape_dim(dim)))
    if is_numeric(coordinate):
        if is_geometric(values):
            ax.set_xscale("log")
        if values.size <= 4:
            ax.set_xticks(values, [f"{value:g}" for value in values])
            ax.set_xticks([], minor=True)
        elif values.dtype.kind in "iu" and ax.get_xscale() == "linear":
            ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        return values
    positions = np.arange(values.size)
    ticks = positions[:: values.size // 25 + 1]
    set_category_ticks(ax.xaxis, ticks, [style.format_value(dim, v) for v in values[ticks]], 28)
    ax.set_xlim(-0.5, values.size - 0.5)
    return positions


def draw_band(
    ax: Any, x: Array, estimate: xr.Dataset, color: str, label: str, **style: Any
) -> None:
    """Draw the finite means of `estimate` against `x`, with a band for their interval."""
    is_finite = np.isfinite(estimate["mean"].values)
    x = x[is_finite]
    mean, low, high = (estimate[name].values[is_finite] for name in ("mean", "low", "high"))
    marker = "o" if len(x) == 1 else ""
    ax.plot(x, mean, color=color, label=escape_mathtext(label), marker=marker, **style)
    if len(x) == 1:
        ax.vlines(x, low, high, color=color)
    else:
        ax.fill_between(x, low, high, color=color, alpha=0.2, linewidth=0)


def _choose_line_styles(lines: list[Facet], colors: Any) -> list[tuple[Any, Any, str]]:
    """Return the color, line style and marker of each of `lines`.

    Over two parameters, the one with fewer values sets the pattern, and the other the color.
    """
    labels = {
        dim: list(dict.fromkeys(line.value_labels[dim] for line in lines))
        for dim in lines[0].value_labels
    }
    dims = sorted((dim for dim in labels if len(labels[dim]) > 1), key=lambda d: len(labels[d]))
    if len(dims) != 2 or len(labels[dims[0]]) > len(LINE_PATTERNS):
        return [(color, *LINE_PATTERNS[0]) for color in colors[: len(lines)]]
    indices = [[labels[dim].index(line.value_labels[dim]) for dim in dims] for line in lines]
    return [(colors[color], *LINE_PATTERNS[pattern]) for pattern, color in indices]


def draw_lines(ax: Any, measure: Measure, x: str, lines: list[Facet], colors: Any = COLORS) -> bool:
    """Draw `measure` against `x` for each of `lines`, and return whether any point is flagged.

    A flagged point has an unfilled marker and is joined only by a thin dotted line.
    """
    positions = _configure_x_axis(ax, measure.estimate[x], measure.style)
    is_continuous = is_numeric(measure.estimate[x])
    # Neighboring points of a design differ in other parameters too, so no line joins them.
    is_design = POINT_DIM in measure.estimate[x].coords and x in measure.estimate[POINT_DIM].dims
    order, has_flagged = np.argsort(positions), False
    line_styles = _choose_line_styles(lines, colors)
    for i, (line, (color, line_style, marker)) in enumerate(zip(lines, line_styles, strict=False)):
        series = select_facet(measure.estimate, line, x).isel({x: order})
        xs, mean, low, high = positions[order], *(series[n].values for n in ("mean", "low", "high"))
        is_flagged = np.broadcast_to(series.get("flagged", False), xs.shape)
        style = {"color": color, "markersize": 4 if len(xs) <= MAX_MARKERS else 2}
        has_interval, marker_step = np.isfinite(mean) & np.isfinite(low + high), 1
        if is_continuous and len(xs) > 1 and not is_design:
            if is_flagged.any():
                ax.plot(xs, mean, color=color, linewidth=0.8, linestyle=":")
            ax.fill_between(xs, low, high, has_interval, color=color, alpha=0.2, linewidth=0)
            # A band requires two adjacent intervals, so an isolated one is drawn as a bar.
            has_bar = (
                has_interval & ~np.r_[False, has_interval[:-1]] & ~np.r_[has_interval[1:], False]
            )
            if len(xs) > MAX_MARKERS and not has_bar.any():
                marker, marker_step = "" if marker == "o" else marker, len(xs) // 8
        else:
            xs = xs if is_continuous else xs + 0.6 * ((i + 0.5) / len(lines) - 0.5)
            has_bar, line_style = has_interval, "none"
        ax.vlines(xs[has_bar], low[has_bar], high[has_bar], color=color, linewidth=1.2)
        unflagged = np.where(is_flagged, np.nan, mean)
        pattern = {"linestyle": line_style, "marker": marker, "markevery": marker_step}
        if marker not in ("o", ""):  # An open marker must extend beyond a circle that it overlaps.
            pattern["markersize"] = 2 * style["markersize"]
        ax.plot(xs, unflagged, label=escape_mathtext(line.label), **style | pattern)
        ax.plot(xs[is_flagged], mean[is_flagged], "o", markerfacecolor="white", **style)
        has_flagged |= bool(np.isfinite(mean[is_flagged]).any())
    ax.update_datalim(np.c_[positions, positions], updatey=False)  # Include x values without data.
    return has_flagged


def configure_y_axes(axes: list[Any], measure: Measure) -> None:
    """Give `axes` a common y scale. Call this after drawing `measure` on them."""
    means = measure.estimate["mean"].values
    means = means[np.isfinite(means)]
    limits = [y for ax in axes if ax.dataLim.y0 <= ax.dataLim.y1 for y in ax.get_ylim()] or [0, 1]
    for ax in axes:
        ax.set(ylabel=wrap_text(measure.label), ylim=(min(limits), max(limits)))
        if measure.is_proportion:
            ax.set_ylim(-0.03, 1.03)
        elif not means.size:
            ax.text(0.5, 0.5, measure.missing_label, ha="center", transform=ax.transAxes)
        elif should_use_log_scale(means, 10 if ax.get_xscale() == "log" else 100):
            ax.set(ylim=(means.min() / 2, means.max() * 2))
            ax.set_yscale("log")
        elif (means == means.round()).all():
            ax.locator_params("y", integer=True)


def make_flag_handle(label: str) -> Line2D:
    """Return the legend handle for flagged points."""
    return Line2D(
        [], [], color="black", marker="o", markerfacecolor="white", linestyle="", label=label
    )


def _choose_line_dims(
    values: xr.DataArray, dims: list[str], max_panels: int, style: LabelStyle
) -> list[str]:
    """Return which of `dims` become lines. The others become panels.

    `dims` are ordered with variants first, then the parameters that a variant ignores, then by
    size. Lines are the first two if that gives few lines, or else the first. If the others would
    then need more than `max_panels`, lines are the longest dimension instead.
    """
    dims = sorted(dims, key=lambda dim: (dim not in style.variant_dims, values.sizes[dim]))
    dims[1:] = sorted(dims[1:], key=lambda dim: not _is_ignored(values, dims[0], dim, style))
    _, omissions = list_distinct_facets(values, dims[:2], MAX_TWO_PARAMETER_LINES, style)
    count = 1 if omissions else 2
    if math.prod(values.sizes[dim] for dim in dims[count:]) > max_panels:
        return [max(dims, key=lambda dim: values.sizes[dim])]
    return dims[:count]


def _is_ignored(values: xr.DataArray, variant_dim: str, dim: str, style: LabelStyle) -> bool:
    facets, _ = list_distinct_facets(values, [variant_dim, dim], 50, style)
    return any(facet.value_labels[dim] == NO_EFFECT_LABEL for facet in facets)


def _describe_design(estimate: xr.Dataset, x: str) -> str:
    """Return a note on the columns of a design that vary together with the column `x`."""
    if POINT_DIM not in estimate.coords or estimate[POINT_DIM].dims != (x,) or x == POINT_DIM:
        return ""
    names = [str(n) for n, c in estimate.coords.items() if c.dims == (x,) and n != POINT_DIM]
    names = [n for n in names if n != x and len(set(estimate[n].values.tolist())) > 1]
    return f"The points also differ in {format_list(names)}." if names else ""


def plot_lines(
    measures: list[Measure], x: str, note: str = "", ax: Axes | None = None, size: FigureSize = None
) -> Figure:
    """Plot each of `measures` against `x` in a row. Other parameters become lines and columns."""
    arrays = [
        m.estimate[name].reset_coords(drop=True) for m in measures for name in ("mean", "low")
    ]
    values, style = xr.concat(arrays, "_measure"), measures[0].style
    dims = get_swept_dims(measures[0].estimate, x)
    max_panels = 4 if len(measures) > 1 else MAX_PANELS
    line_dims = _choose_line_dims(values, dims, max_panels, style) if ax is None else dims
    max_lines = MAX_COLORMAP_LINES if len(line_dims) == 1 else MAX_LINES
    lines, omitted_lines = list_distinct_facets(values, line_dims, max_lines, style)
    panel_dims = [dim for dim in dims if dim not in line_dims]
    facets, omitted_panels = list_facets(values, panel_dims, max_panels, style)
    gradient = colormaps["viridis"](np.linspace(0, 0.9, len(lines)))
    colors = COLORS if len(lines) <= MAX_LINES else list(map(tuple, gradient))
    panel_count = len(measures) * len(facets)
    column_count = 2 if panel_count == 4 else 4
    if len(measures) > 1 and len(facets) > 1:
        column_count = len(facets)
    column_count = limit_columns(column_count, size)
    figure, axes = create_panels(panel_count, column_count, (3.5, 2.9), ax, size)
    handles = []
    for i, measure in enumerate(measures):
        row = axes[i * len(facets) : (i + 1) * len(facets)]
        for j, (panel, facet) in enumerate(zip(row, facets, strict=True)):
            selection = measure._replace(estimate=measure.estimate.isel(facet.indices))
            if draw_lines(panel, selection, x, lines, colors):
                handles.append(make_flag_handle(measure.flag_label))
            if facet.label and (i == 0 or column_count < len(facets)):
                set_title(panel, facet.dim_labels)
            panel.yaxis.label.set_visible(j == 0 or (i * len(facets) + j) % column_count == 0)
        configure_y_axes(row, measure)
    interval_note = "Bands and bars are 95% intervals." if ax is None else ""
    notes = (
        note,
        interval_note,
        _describe_design(measures[0].estimate, x),
        omitted_lines,
        omitted_panels,
    )
    return add_legend_and_notes(figure, axes, *notes, handles=handles, owns_figure=ax is None)

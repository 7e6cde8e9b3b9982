"""The default figure, for a result of any model."""

from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..analysis.estimates import (
    Measure,
    escape_reserved_dims,
    get_numeric_dims,
    measure_variable,
    require_numeric_variables,
    split_measure,
)
from ..analysis.facets import (
    DEFAULT_STYLE,
    format_list,
    get_swept_dims,
    list_facets,
    rank_axis_dims,
    subsample_coordinates,
)
from .layout import (
    COLORS,
    MAX_PANELS,
    add_legend_and_notes,
    create_panels,
    escape_mathtext,
    set_title,
)
from .line_plots import MAX_LINES, configure_y_axes, draw_lines, make_flag_handle
from .sizing import FigureSize


def _draw_histogram(ax: Any, run_values: xr.DataArray) -> None:
    values = run_values.values.ravel()
    finite = values[np.isfinite(values)].astype(float)
    if values.dtype.kind == "b":
        ax.bar(["False", "True"], [(finite == 0).sum(), finite.sum()], color=COLORS[0])
    elif finite.size and np.ptp(finite) < 30 and (finite == finite.round()).all():
        ax.bar(*np.unique(finite, return_counts=True), color=COLORS[0])
        ax.locator_params("x", integer=True, min_n_ticks=1)
    elif finite.size:
        ax.hist(finite, 20 if np.ptp(finite) > 1e-9 * abs(finite[0]) else 1, color=COLORS[0])
    ax.locator_params("y", integer=True)
    ax.set(xlabel=escape_mathtext(str(run_values.name)), ylabel="runs")
    if finite.size < values.size:
        set_title(ax, [f"{values.size - finite.size:,} of {values.size:,} runs have no value"])


def _list_plots(
    result: xr.Dataset, output_dims: Collection[str]
) -> tuple[list[tuple[Measure, str] | xr.DataArray], list[str]]:
    """Return each panel's content, and notes on omitted values.

    The content is a measure with its x dimension, or the values for a histogram.
    """
    dims = rank_axis_dims(result, get_swept_dims(result, *output_dims))
    plots: list[tuple[Measure, str] | xr.DataArray] = []
    notes = []
    for name in require_numeric_variables(result):
        array_dims = [str(dim) for dim in result[name].dims if dim in output_dims]
        if array_dims:
            x, *averaged_dims = get_numeric_dims(result, name, output_dims) or array_dims[:1]
            indices, cell_note = subsample_coordinates(result, dims, MAX_LINES, DEFAULT_STYLE)
            measure = measure_variable(result.isel(indices), name, output_dims, averaged_dims)
            components, label_note = split_measure(
                measure, set(array_dims) - {x} if dims else (), 6
            )
            plots += [(component, x) for component in components]
            notes += [cell_note, label_note]
        elif dims:
            plots.append((measure_variable(result, name, output_dims), dims[0]))
        else:
            plots.append(result[name])
    notes = [note.replace("Left out", "Left out of the arrays") for note in notes]
    if omitted := plots[MAX_PANELS:]:
        names = [str(p.name) if isinstance(p, xr.DataArray) else p[0].label for p in omitted]
        notes.append(f"Not drawn: {format_list(names)}.")
    return plots[:MAX_PANELS], notes


def plot_variables(
    result: xr.Dataset, output_dims: Collection[str], size: FigureSize = None
) -> Figure:
    """Plot each numeric variable of `result`.

    An array is drawn along one of its `output_dims`. A scalar is drawn against the longest swept
    parameter, or as a histogram if no parameter is swept.
    """
    result, output_dims = escape_reserved_dims(result, output_dims)
    plots, notes = _list_plots(result, output_dims)
    max_columns = 2 if len(plots) == 4 else 3 if len(plots) < 10 else 4
    root_figure, axes = create_panels(len(plots), max_columns, (3.9, 3.1), size=size)
    handles, line_labels = [], {}
    for ax, plot in zip(axes, plots, strict=True):
        if isinstance(plot, xr.DataArray):
            _draw_histogram(ax, plot)
            continue
        measure, x = plot
        line_dims = [str(d) for d, n in measure.estimate["mean"].sizes.items() if d != x and n > 1]
        lines, note = list_facets(measure.estimate, line_dims, MAX_LINES, measure.style)
        if draw_lines(ax, measure, x, lines):
            handles.append(make_flag_handle(measure.flag_label))
        configure_y_axes([ax], measure)
        notes = ["Curves are means over runs, with 95% intervals.", note, *notes]
        if line_dims:
            line_labels[ax] = tuple(line.label for line in lines)
    if len(set(line_labels.values())) == 1:  # All panels can share one legend.
        return add_legend_and_notes(root_figure, axes, *dict.fromkeys(notes), handles=handles)
    for ax, labels in line_labels.items():
        ax.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            fontsize="x-small",
            frameon=False,
            ncols=2 if max(map(len, labels)) < 20 and size is None else 1,
        )
    return add_legend_and_notes(root_figure, [], *dict.fromkeys(notes), handles=handles)

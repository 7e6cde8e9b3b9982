"""Figures of the context model. Bands and bars are 95% intervals over runs."""

import math
from collections.abc import Callable
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ...analysis.facets import (
    Facet,
    get_swept_dims,
    is_numeric,
    list_facets,
    rank_axis_dims,
    select_facet,
    subsample_coordinates,
)
from ...analysis.intervals import add_bounded_interval, extract_estimate
from ...analysis.streaming_statistics import average_variable
from ...analysis.validation import ensure_dims, require_variables
from ...plotting.layout import (
    COLORS,
    MAX_PANELS,
    NotebookFigure,
    add_axes_grid,
    add_legend_and_notes,
    create_panels,
    escape_mathtext,
    set_category_ticks,
    set_title,
)
from ...plotting.line_plots import draw_band, draw_lines, make_flag_handle
from ...plotting.sizing import FigureSize, limit_columns
from .analysis import LABEL_STYLE, equilibrium, expand_condition, format_window
from .burn_in import SERIES_DIMS
from .chain_plot import CLASS_COLORS, draw_chain
from .conditions import PAPER_CONDITIONS, parse_condition
from .measures import UNSETTLED_LABEL, make_window_measure

type PanelSeries = list[tuple[Facet, xr.Dataset]]

MAX_POINTS_PER_BAND = 1000
MAX_BELIEF_PANELS = 4  # In the default figure.
BAND_NOTE = "Lines are means over runs, and bands are 95% intervals."
INTERVAL_NOTE = "Bands and error bars are 95% intervals."
BELIEF_DIMS = ("turn", "context_type")
CONTEXT_TYPE_COLORS = {
    "first": COLORS[4],
    "second": COLORS[5],
    "third": COLORS[2],
    "mixed": COLORS[6],
}


def _choose_colors(categories: xr.DataArray) -> list[str]:
    """Return a color for each category, including those that only a user model has."""
    colors, fallbacks = (
        CLASS_COLORS | CONTEXT_TYPE_COLORS,
        cycle(COLORS[i] for i in (1, 0, 4, 5, 6)),
    )
    return [colors.get(str(category)) or next(fallbacks) for category in categories.values]


def get_panel_dims(data: xr.Dataset, *excluded: str) -> list[str]:
    return get_swept_dims(data, *excluded, last=["condition"])


def set_condition_title(ax: Any, facet: Facet) -> None:
    """Title `ax` with `facet`, adding the definition of a condition that has a letter."""
    if (letter := facet.value_labels.get("condition")) in PAPER_CONDITIONS:
        condition = parse_condition(letter)
        label = f"{letter}: {condition.community}, {'shared' if condition.shared else 'unshared'}"
        facet = facet._replace(value_labels=facet.value_labels | {"condition": label})
    set_title(ax, facet.dim_labels)


def prepare_series(means: xr.Dataset, time_dim: str, minimum: float = 0) -> xr.Dataset:
    """Subsample the points of `time_dim` that have runs, and add an interval in [`minimum`, 1].

    The interval of a single chain has zero width.
    """
    indices = np.flatnonzero(means["runs"].sum([dim for dim in means.dims if dim != time_dim]))
    step = max(math.ceil(len(indices) / MAX_POINTS_PER_BAND), 1)
    means = means.isel({time_dim: indices[::step]})
    if (means["runs"] > 1).any():
        return add_bounded_interval(means, minimum, 1)
    return means.assign(low=means["mean"], high=means["mean"])


def _compute_mean_series(
    result: xr.Dataset, name: str, series_dims: tuple[str, str]
) -> tuple[PanelSeries, str]:
    """Return each panel's mean of the variable `name`, and a note on omitted cells.

    `series_dims` are the variable's time and category dimensions.
    """
    require_variables(result, "evolve", name, *series_dims)
    values = expand_condition(ensure_dims(result[[name]], *series_dims))
    dims = get_panel_dims(values, *series_dims)
    indices, note = subsample_coordinates(values, dims, MAX_PANELS, LABEL_STYLE)
    means = average_variable(values.isel(indices), name, series_dims)
    facets, _ = list_facets(means, dims, MAX_PANELS, LABEL_STYLE)
    return [
        (facet, prepare_series(select_facet(means, facet, *series_dims), series_dims[0]))
        for facet in facets
    ], note


def _draw_series(
    ax: Any, facet: Facet, means: xr.Dataset, time_dim: str, category_dim: str
) -> None:
    """Draw one band over `time_dim` for each class or context type in `category_dim`."""
    for i, color in enumerate(_choose_colors(means[category_dim])):
        series, name = means.isel({category_dim: i}), means[category_dim].values[i]
        if series["runs"].any():
            label = f"type {name}" if category_dim == "context_type" else str(name)
            style = {"linewidth": 1.2, "linestyle": "--" if name in ("second", "third") else "-"}
            draw_band(ax, means[time_dim].values, series, color, label, **style)
    set_condition_title(ax, facet)
    ax.locator_params("x", integer=True, nbins=5, min_n_ticks=1)
    ax.set(xlabel=time_dim, ylim=(0, 1.01))


def _draw_shares(axes: list[Any], panels: PanelSeries) -> None:
    for ax, (facet, means) in zip(axes, panels, strict=False):
        _draw_series(ax, facet, means, *SERIES_DIMS)
    axes[0].set_ylabel("posterior share")


def _draw_beliefs(axes: list[Any], panels: PanelSeries) -> None:
    for ax, (facet, means) in zip(axes, panels, strict=True):
        _draw_series(ax, facet, means, *BELIEF_DIMS)
        partner_count = 1
        if "condition" in facet.value_labels and "rounds" in means.coords:
            partner_count = len(parse_condition(facet.value_labels["condition"]).partners)
        for partner_index in range(1, partner_count):
            turn = partner_index * int(means["rounds"]) / partner_count + 0.5
            ax.axvline(turn, color="#999999", linewidth=0.7, linestyle=":")
        ax.set_xlabel("round (dotted: a new partner)" if partner_count > 1 else "round")
    axes[0].set_ylabel("speaker's belief")


def _draw_bars(ax: Any, means: xr.Dataset, facets: list[Facet]) -> list[Patch]:
    """Draw class shares as bars, unfilled in unsettled cells, and return the legend handles."""
    cells = [select_facet(means, facet, "language_class") for facet in facets]
    settled = np.array([bool(cell["settled"]) for cell in cells])
    mean, low, high = (
        np.array([cell[f"window_share{suffix}"].values for cell in cells]).T
        for suffix in ("", "_low", "_high")
    )
    classes, width = means["language_class"], 0.85 / means.sizes["language_class"]
    handles = []
    for i, (name, color) in enumerate(zip(classes.values, _choose_colors(classes), strict=True)):
        x = np.arange(len(facets)) + (i - (classes.size - 1) / 2) * width
        face_colors = [color if is_settled else "white" for is_settled in settled]
        ax.bar(x, mean[i], width, color=face_colors, edgecolor=color, linewidth=0.7)
        ax.vlines(x[settled], low[i, settled], high[i, settled], color="black", linewidth=0.8)
        handles.append(Patch(color=color, label=escape_mathtext(str(name))))
    set_category_ticks(ax.xaxis, range(len(facets)), [facet.label for facet in facets], 30)
    ax.set_ylim(0, 1)
    set_title(ax, [format_window(means)])
    if np.isfinite(mean[:, ~settled]).any():
        handles.append(Patch(facecolor="white", edgecolor="black", label=UNSETTLED_LABEL))
    return handles


def _plot_series(
    panels: PanelSeries,
    note: str,
    draw: Callable[[list[Any], PanelSeries], None],
    ax: Axes | None,
    size: FigureSize,
) -> Figure:
    figure, axes = create_panels(len(panels), 4, (3.0, 2.6), ax, size, sharey=True)
    draw(axes, panels)
    has_bands = ax is None and any((means["runs"] > 1).any() for _, means in panels)
    band_note = BAND_NOTE if has_bands else ""
    return add_legend_and_notes(figure, axes, band_note, note, owns_figure=ax is None)


def plot_shares(result: xr.Dataset, ax: Axes | None = None, *, size: FigureSize = None) -> Figure:
    """Plot the class shares over generations, as at the bottom of the paper's figures 3 and 4.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `evolve`, or any result with `class_share`. Each cell has a panel.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, which requires a single cell. By default a new figure is created.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.evolve(condition="C,D", generations=10, runs=3, seed=1)
    >>> fastevo.plot_shares(result).savefig("shares.png")
    """
    panels, note = _compute_mean_series(result, "class_share", SERIES_DIMS)
    return _plot_series(panels, note, _draw_shares, ax, size)


def plot_beliefs(result: xr.Dataset, ax: Axes | None = None, *, size: FigureSize = None) -> Figure:
    """Plot the speaker's belief in each context type over rounds, as in the paper's figure 4.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `evolve`, or any result with `context_belief`. Each cell has a panel.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, which requires a single cell. By default a new figure is created.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.evolve(condition="G", generations=2, runs=3, seed=1)
    >>> fastevo.plot_beliefs(result).axes[0].get_xlabel()
    'round (dotted: a new partner)'
    """
    panels, note = _compute_mean_series(result, "context_belief", BELIEF_DIMS)
    return _plot_series(panels, note, _draw_beliefs, ax, size)


def _find_numeric_sweep_dim(data: xr.Dataset) -> str | None:
    dims = rank_axis_dims(data, get_swept_dims(data, *SERIES_DIMS))
    return dims[0] if dims and is_numeric(data[dims[0]]) else None


def plot_equilibrium(
    result: xr.Dataset,
    burn_in: int | None = None,
    ax: Axes | None = None,
    *,
    size: FigureSize = None,
) -> Figure:
    """Plot the class shares after the burn-in, and mark the cells that have not settled.

    They are drawn against the longest numeric swept parameter. Without one, they are bars for each
    condition, as in the paper's figure 4H.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `evolve`, or any result with `class_share`.
    burn_in : int, optional
        The number of initial generations to discard. The default is a quarter of each chain.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, if the figure has one panel. By default a new figure is created.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.evolve(condition="C,D", generations=20, runs=3, seed=1)
    >>> fastevo.plot_equilibrium(result, burn_in=10).axes[0].get_title()
    'generations 11 to 20'
    """
    means = expand_condition(equilibrium(result, burn_in))
    x = _find_numeric_sweep_dim(means)
    if x is None:
        dims = get_panel_dims(means, *SERIES_DIMS)
        facets, note = list_facets(means, dims, 2 * MAX_PANELS, LABEL_STYLE)
        figure, axes = create_panels(1, 1, (max(7, 0.6 * len(facets)), 3.6), ax, size)
        handles: list[Any] = _draw_bars(axes[0], means, facets)
    else:
        dims = get_panel_dims(means, *SERIES_DIMS, x)
        facets, omissions = list_facets(means, dims, MAX_PANELS, LABEL_STYLE)
        note = f"Means over {format_window(means)}. {omissions}".strip()
        figure, axes = create_panels(len(facets), 4, (3.0, 2.8), ax, size, sharey=True)
        lines, _ = list_facets(means, ["language_class"], MAX_PANELS, LABEL_STYLE)
        handles = []
        for panel, facet in zip(axes, facets, strict=True):
            selection = means.isel(facet.indices)
            measure = make_window_measure(
                extract_estimate(selection, "window_share"), selection, ""
            )
            if draw_lines(panel, measure, x, lines, _choose_colors(means["language_class"])):
                handles = [make_flag_handle(UNSETTLED_LABEL)]
            set_condition_title(panel, facet)
            panel.set_ylim(-0.03, 1.03)
    axes[0].set_ylabel("posterior share")
    notes = (note, INTERVAL_NOTE if ax is None else "")
    return add_legend_and_notes(figure, axes, *notes, handles=handles, owns_figure=ax is None)


def _plot_single_chain(result: xr.Dataset, size: FigureSize) -> Figure:
    figure = NotebookFigure(10, 6.4, size)
    shares_ax, chain_ax = add_axes_grid(figure, 2, 1, sharex=True)
    _draw_shares([shares_ax], _compute_mean_series(result, "class_share", SERIES_DIMS)[0])
    shares_ax.set_xlabel("")
    return add_legend_and_notes(figure, [], handles=draw_chain(chain_ax, result))


def _select_belief_panels(result: xr.Dataset) -> PanelSeries:
    """Return the beliefs of the unshared conditions, preferring those with several partners."""
    if "context_belief" not in result or "condition" not in result.coords:
        return []
    panels, _ = _compute_mean_series(result, "context_belief", BELIEF_DIMS)
    conditions = [parse_condition(str(means["condition"].item())) for _, means in panels]
    unshared = [(c, panel) for c, panel in zip(conditions, panels, strict=True) if not c.shared]
    return [panel for c, panel in unshared if len(c.partners) > 1] or [p for _, p in unshared]


def plot_evolve(result: xr.Dataset, size: FigureSize = None) -> Figure:
    """Plot the shares, the equilibrium and the beliefs of `result` in one figure.

    A numeric sweep gives `plot_equilibrium`, and a replay gives its shares above its languages.
    """
    require_variables(result, "evolve", "class_share")
    if set(result["class_share"].dims) == set(SERIES_DIMS) and "most_probable_language" in result:
        return _plot_single_chain(result, size)
    if "generation" not in result.dims:
        return plot_shares(result, size=size)
    if _find_numeric_sweep_dim(result[["class_share"]]):
        return plot_equilibrium(result, size=size)
    shares, note = _compute_mean_series(result, "class_share", SERIES_DIMS)
    beliefs = _select_belief_panels(result)
    if len(beliefs) > MAX_BELIEF_PANELS:
        beliefs = beliefs[:MAX_BELIEF_PANELS]
        note += " plot_beliefs draws the other beliefs."
    panel_count = len(shares) + 1  # The last panel has the equilibrium.
    column_count = limit_columns(min(panel_count, 4), size)
    belief_columns = limit_columns(len(beliefs) or 1, size)
    row_count = math.ceil(panel_count / column_count)
    belief_rows = math.ceil(len(beliefs) / belief_columns)
    figure = NotebookFigure(max(3.0 * column_count, 7.5), 2.7 * (row_count + belief_rows) + 1, size)
    ratios = [row_count, 1.1 * belief_rows]  # The beliefs have longer labels.
    subfigures: Any = figure.subfigures(2, height_ratios=ratios) if beliefs else [figure]
    axes = add_axes_grid(subfigures[0], panel_count, column_count, sharey=True)
    _draw_shares(axes, shares)
    means = expand_condition(equilibrium(result))
    facets, _ = list_facets(means, get_panel_dims(means, *SERIES_DIMS), MAX_PANELS, LABEL_STYLE)
    handles = _draw_bars(axes[-1], means, facets)
    add_legend_and_notes(subfigures[0], [], INTERVAL_NOTE, note, handles=handles)
    if beliefs:
        axes = add_axes_grid(subfigures[1], len(beliefs), belief_columns, sharey=True)
        _draw_beliefs(axes, beliefs)
        add_legend_and_notes(subfigures[1], axes)
    return figure

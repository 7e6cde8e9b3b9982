"""Figures of the lexicon game."""

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import LogFormatter, LogLocator

from ...analysis.estimates import Measure
from ...analysis.facets import (
    Facet,
    get_swept_dims,
    list_distinct_facets,
    rank_axis_dims,
    select_facet,
    sort_coordinates,
    subsample_coordinates,
)
from ...analysis.intervals import (
    add_bounded_interval,
    add_narrow_interval,
    add_skewed_interval,
    is_concentrated,
)
from ...analysis.streaming_statistics import average_variable
from ...analysis.validation import ensure_dims, require_variables
from ...errors import InputError
from ...jobs.specification import Array
from ...options.declarations import Ints
from ...plotting.heatmaps import count_heatmap_columns, draw_heatmap
from ...plotting.layout import (
    COLORS,
    MAX_PANELS,
    NotebookFigure,
    add_axes_grid,
    add_legend_and_notes,
    create_panels,
)
from ...plotting.line_plots import MAX_LINES, draw_band, is_geometric, plot_lines
from ...plotting.sizing import FigureSize, limit_columns
from .analysis import REQUIRED_VARIABLES, average_outcomes, convergence, tractability
from .measures import LABEL_STYLE, extract_measure, format_budget, measure_frontier

DEFAULT_EFFORTS = (2_000, 5_000)
LINE_STYLES: Any = ((0, (4, 1.5)), (0, (1, 1.2)), "solid", (0, (4, 1.5, 1, 1.5)))
OUTLINE = [withStroke(linewidth=2.6, foreground="white")]
DIVERSITY_LABELS = {
    "greenberg_a": "Greenberg A",
    "greenberg_b": "Greenberg B",
    "jensen_shannon": "Jensen–Shannon (bits)",
}
TRACE_LABELS = {
    "population_communicability": "communicability",
    "active_meanings": "active meanings",
} | DIVERSITY_LABELS


def plot_frontier(
    result: xr.Dataset, effort: Ints | None = None, *, size: FigureSize = None
) -> Figure:
    """Plot the share converged and the games to converge over meanings and noise, with frontiers.

    A sweep with too many heatmaps shows only its frontiers. A result with a single value of
    `meanings` or `noise` is drawn as line plots.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `frontier`.
    effort : int, sequence of int or str, optional
        The numbers of games E for which to draw a frontier. The default is `max_games`, and those
        of 2,000 and 5,000 that are below it.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.frontier(meanings="2:6", noise=[2, 4], runs=5, seed=1)
    >>> fastevo.plot_frontier(result, effort=[200, 1000]).savefig("frontier.png")
    """
    require_variables(result, "frontier", *REQUIRED_VARIABLES, "meanings")
    if min(result.sizes.get("meanings", 1), result.sizes.get("noise", 1)) == 1:
        return _plot_convergence_lines(result, convergence(result), effort, size)
    means = average_outcomes(result)  # A heatmap shows no interval.
    dims = get_swept_dims(means, "meanings", "noise", last=["learning"])
    facets, omissions = list_distinct_facets(means["effort"], dims, MAX_PANELS, LABEL_STYLE)
    if omissions:
        return _plot_frontier_lines(result, convergence(result), effort, size)
    return _plot_frontier_heatmaps(result, means, facets, effort, size)


def _plot_frontier_lines(
    result: xr.Dataset, means: xr.Dataset, effort: Ints | None, size: FigureSize
) -> Figure:
    """Plot the frontier above the share converged at the largest number of meanings."""
    measures = [measure_frontier(result, effort)]
    if effort is None:
        largest = means.isel(meanings=int(means["meanings"].values.argmax()))
        label = f"share converged at {largest['meanings'].item()} meanings"
        measures.append(extract_measure(largest, "share_converged")._replace(label=label))
    x = rank_axis_dims(means, reversed(get_swept_dims(means, "meanings")))[0]
    return plot_lines(measures, x, "A frontier below every simulated size is not drawn.", size=size)


def _plot_convergence_lines(
    result: xr.Dataset, means: xr.Dataset, effort: Ints | None, size: FigureSize
) -> Figure:
    """Plot a result that is not a grid of meanings and noise against its longest dimension."""
    dims = rank_axis_dims(means, reversed(get_swept_dims(means, "learning")))  # Noise wins a tie.
    if effort is not None:
        x = next((dim for dim in dims if dim != "meanings"), "noise")
        return plot_lines([measure_frontier(ensure_dims(result, x), effort)], x, size=size)
    x = dims[0] if dims else "meanings"
    names = ["share_converged", "mean_games"]
    if "share_out_of_budget" in means and (means["share_out_of_budget"] > 0).any():
        names += ["share_deadlocked", "share_out_of_budget"]
    measures = [extract_measure(ensure_dims(means, x), name) for name in names]
    return plot_lines(measures, x, f"The budget E is {format_budget(result)}.", size=size)


def _compute_frontiers(result: xr.Dataset, effort: Ints | None) -> dict[str, xr.Dataset]:
    """Return the frontier for each E in increasing order, keyed by the label of E."""
    budget_frontier = {}
    if effort is None:
        min_budget = int(result["max_games"].min())
        effort = [games for games in DEFAULT_EFFORTS if games < min_budget]
        if min_budget == result["max_games"].max():  # One pass over the runs gives all frontiers.
            effort = [*effort, min_budget]
        else:
            budget_frontier = {format_budget(result): tractability(result)}
            if not effort:
                return budget_frontier
    frontiers = ensure_dims(tractability(result, effort), "effort")
    labeled = {f"{e:,} games": frontiers.sel(effort=e) for e in frontiers["effort"].values}
    return labeled | budget_frontier


def _plot_frontier_heatmaps(
    result: xr.Dataset,
    means: xr.Dataset,
    facets: list[Facet],
    effort: Ints | None,
    size: FigureSize,
) -> Figure:
    """Draw the frontier of the largest E over the shares, and the others over the games."""
    *other_frontiers, main_frontier = _compute_frontiers(result, effort).items()
    column_count = limit_columns(count_heatmap_columns(len(facets)), size)
    row_count = math.ceil(len(facets) / column_count)  # For each of the two measures.
    width, height = (4.4, 3.2) if len(facets) <= 2 else (3.3, 2.8)
    figure = NotebookFigure(
        max(column_count * width + 0.8, 7),
        2 * row_count * height + 1.4,
        size,
        "none" if size is None else "constrained",
    )
    block_size = row_count * column_count
    all_axes = add_axes_grid(figure, 2 * block_size, column_count)
    shares, games = (extract_measure(means, name) for name in ("share_converged", "mean_games"))
    games.estimate["mean"] = games.estimate["mean"].clip(min=1)
    max_games = max(float(games.estimate["mean"].fillna(0).max()), 10)
    min_games = min(float(games.estimate["mean"].fillna(max_games).min()), max_games / 10)
    games_norm = LogNorm(max(min(max_games / 1000, 10), min_games), max_games)
    handles: list[Any] = []
    colorbars = []
    for measure, norm, frontiers, axes in (
        (shares, Normalize(0, 1), [main_frontier], all_axes[:block_size]),
        (games, games_norm, other_frontiers, all_axes[block_size:]),
    ):
        is_main = measure is shares
        for ax in axes[len(facets) :]:
            ax.remove()
        for ax, facet in zip(axes, facets, strict=False):
            mesh, heatmap_handles = draw_heatmap(ax, measure, facet, "noise", "meanings", norm)
            ax.yaxis.label.set_visible(ax.get_subplotspec().is_first_col())
            for i, (label, frontier) in enumerate(frontiers):
                line = sort_coordinates(select_facet(frontier, facet, "noise"), "noise")
                style = "solid" if is_main else LINE_STYLES[i % len(LINE_STYLES)]
                handles += _draw_frontier(ax, line, means, f"frontier at {label}", style, is_main)
            handles += heatmap_handles
        colorbars.append(_add_colorbar(figure, mesh, axes[: len(facets)], measure.label))
    handles.sort(key=lambda h: (not h.get_label().startswith("frontier at"), type(h).__name__))
    note = f"The budget is {format_budget(result)}. Bars are 95% intervals of the frontier."
    add_legend_and_notes(figure, [], note, handles=handles)
    if size is None:
        _set_margins(figure, 2 * row_count, column_count, dict(colorbars))
    return figure


def _set_margins(
    figure: Any, row_count: int, column_count: int, colorbars: dict[Axes, list[Axes]]
) -> None:
    """Set fixed margins in inches, because constrained layout takes longer than the drawing."""
    width, height = figure.get_size_inches()
    title_height = 0.15 + 0.17 * max(ax.get_title().count("\n") + 1 for ax in figure.axes)
    legend_height = sum(legend.get_window_extent().height / figure.dpi for legend in figure.legends)
    left, right, column_gap = 0.75, 1.3, 0.55
    top, bottom, row_gap = 0.35 + title_height, 0.65 + legend_height, 0.5 + title_height
    figure.subplots_adjust(
        left / width,
        bottom / height,
        1 - right / width,
        1 - top / height,
        wspace=column_gap * column_count / (width - left - right - column_gap * (column_count - 1)),
        hspace=row_gap * row_count / (height - top - bottom - row_gap * (row_count - 1)),
    )
    for ax, panels in colorbars.items():
        y0, y1 = panels[-1].get_position().y0, panels[0].get_position().y1
        ax.set_position((1 - 1.1 / width, y0, 0.16 / width, y1 - y0))


def _add_colorbar(
    figure: Any, mesh: Any, panels: list[Axes], label: str
) -> tuple[Axes, list[Axes]]:
    """Add a colorbar for `panels`, and return its axes with them."""
    is_log = isinstance(mesh.norm, LogNorm)
    # Without a layout engine, `_set_margins` positions these axes.
    fixed_ax = None if figure.get_layout_engine() else figure.add_axes((0, 0, 1, 1))
    extend = "min" if is_log else "neither"
    ax = figure.colorbar(mesh, fixed_ax, panels, label=label, extend=extend).ax
    if is_log:  # The default labels use mathtext, whose initialization is slow.
        multiples = (1,) if mesh.norm.vmax > 100 * mesh.norm.vmin else (1, 2, 5)
        ax.yaxis.set_major_locator(LogLocator(subs=multiples))
        ax.yaxis.set_major_formatter(LogFormatter(minor_thresholds=(np.inf, np.inf)))
        ax.minorticks_off()
    return ax, panels


def _to_axis_positions(values: Array, coordinate: xr.DataArray) -> Array:
    """Map `values` to a heatmap's axis, on which a geometric `coordinate` is evenly spaced."""
    ticks = np.sort(coordinate.values)
    return np.interp(values, ticks, np.arange(len(ticks))) if is_geometric(ticks) else values


def _draw_frontier(
    ax: Any, line: xr.Dataset, means: xr.Dataset, label: str, line_style: Any, is_main: bool
) -> list[Line2D]:
    """Draw the frontier `line` over a heatmap of `means`, and return the legend handles."""
    x, bottom = _to_axis_positions(line["noise"].values, means["noise"]), ax.get_ylim()[0]
    frontier, low, high, unbroken = (
        _to_axis_positions(line[name].values, means["meanings"])
        for name in ("frontier", "low", "high", "unbroken")
    )
    handles = []

    def draw_steps(y: Array, label: str, **style: Any) -> None:
        if np.isfinite(y).any():  # Each step spans its cell, so that an isolated value is visible.
            edges = np.r_[ax.get_xlim()[0], (x[1:] + x[:-1]) / 2, ax.get_xlim()[1]]
            vertices = np.repeat(edges, 2)[1:-1], np.repeat(y, 2)
            ax.plot(*vertices, linewidth=1.4, path_effects=OUTLINE, **style)
            handles.append(Line2D([], [], label=label, **style))

    def draw_markers(y: Array, label: str, marker: str) -> None:
        if np.isfinite(y).any():
            style: dict[str, Any] = {"color": "black", "marker": marker, "linestyle": ""}
            ax.plot(x, y, markeredgecolor="white", clip_on=False, zorder=4, **style)
            handles.append(Line2D([], [], label=label, **style))

    if is_main and not np.array_equal(unbroken, frontier, equal_nan=True):
        draw_steps(unbroken, "unbroken: every size up to here", color=COLORS[5], linestyle="solid")
    draw_steps(frontier, label, color="black", linestyle=line_style)
    low = np.where(np.isnan(low), bottom, low)
    has_bar = np.isfinite(frontier) & (high > low)
    ax.vlines(x[has_bar], low[has_bar], high[has_bar], color="black", linewidth=0.8, zorder=3).set(
        path_effects=[withStroke(linewidth=1.8, foreground="white")]
    )
    draw_markers(np.where(line["lower_bound"], frontier, np.nan), "frontier here or beyond", "^")
    if is_main:
        is_below_range = np.isnan(frontier) & line["smallest"].notnull()
        draw_markers(np.where(is_below_range, bottom, np.nan), f"{label}: below every size", "v")
    return handles


def _estimate_variable(result: xr.Dataset, name: str) -> xr.Dataset:
    """Return the mean of the variable `name` over runs, with the interval that suits its bounds."""
    means = average_variable(result, name, ["game"])
    if name == "active_meanings":
        return add_bounded_interval(means, 0, means["meanings"].reset_coords(drop=True))
    if name == "jensen_shannon":
        return add_skewed_interval(means, 0)
    return add_narrow_interval(means, is_concentrated(means, 0, 1))


def plot_trace(result: xr.Dataset, *, size: FigureSize = None) -> Figure:
    """Plot communicability, active meanings and diversity over games, with 95% intervals.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `trace`, or a replay of a run of the lexicon game.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.trace(meanings=4, max_games=200, runs=3, seed=1)
    >>> fastevo.plot_trace(result).axes[0].get_ylabel()
    'communicability'
    """
    require_variables(result, "trace", "game", *TRACE_LABELS)
    result = ensure_dims(result[list(TRACE_LABELS)], "game")
    dims = get_swept_dims(result, "game", last=["learning"])
    # Merging equal lines can make twice as many cells fit. Otherwise, subsample only once.
    for cell_count in (2 * MAX_LINES, MAX_LINES):
        indices, cell_note = subsample_coordinates(result, dims, cell_count, LABEL_STYLE)
        estimates = {name: _estimate_variable(result.isel(indices), name) for name in TRACE_LABELS}
        divergence = estimates["jensen_shannon"]["mean"]
        lines, line_note = list_distinct_facets(divergence, dims, MAX_LINES, LABEL_STYLE)
        if not (cell_note and line_note):
            break
    figure, axes = create_panels(len(TRACE_LABELS), 3, (3.4, 2.7), size=size)
    for ax, (name, label) in zip(axes, TRACE_LABELS.items(), strict=True):
        for color, line in zip(COLORS, lines, strict=False):
            series = select_facet(estimates[name], line, "game")
            draw_band(ax, result["game"].values, series, color, line.label)
        ax.set_xscale("symlog", linthresh=10)
        ax.set(xlabel="games", ylabel=label, xlim=(0, max(int(result["game"].max()), 1)))
    return add_legend_and_notes(figure, axes, "Bands are 95% intervals.", line_note, cell_note)


def plot_diversity(
    result: xr.Dataset,
    measure: str | None = None,
    ax: Axes | None = None,
    *,
    size: FigureSize = None,
) -> Figure:
    """Plot the initial diversity against noise, at the largest number of meanings.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `frontier`, or one `game` of a result of `trace`.
    measure : {"greenberg_a", "greenberg_b", "jensen_shannon"}, optional
        The diversity measure to draw. By default each has a panel.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, which requires `measure`. By default a new figure is created.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.frontier(meanings=4, noise=[2, 4], runs=3, seed=1)
    >>> fastevo.plot_diversity(result, "greenberg_b").axes[0].get_ylabel()
    'Greenberg B'
    """
    if measure not in (None, *DIVERSITY_LABELS):
        raise InputError(
            f"`measure` is {measure}, but it must be one of {', '.join(DIVERSITY_LABELS)}"
        )
    names = [measure] if measure else list(DIVERSITY_LABELS)
    require_variables(result, "frontier", *names, "noise")
    result = ensure_dims(result[names], "noise")
    if "game" in result.dims:
        raise InputError(
            "this figure requires a single value of the dimension 'game'; select one, as in "
            "sel(game=0)"
        )
    if "meanings" in result.dims:
        result = result.isel(meanings=int(result["meanings"].values.argmax()))
    meanings = result.coords.get("meanings", np.empty(0))
    note = f"With {meanings.item()} meanings." if meanings.size == 1 else ""
    if "learning" in result.coords and (result["learning"] == "staged").any():
        note += " Staged learning has only its first stage active."
    measures = [
        Measure(DIVERSITY_LABELS[name], _estimate_variable(result, name), style=LABEL_STYLE)
        for name in names
    ]
    return plot_lines(measures, "noise", note, ax, size)

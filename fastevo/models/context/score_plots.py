"""Figures of the scores of observed and simulated languages."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...analysis.dataframe_scoring import find_generation_column, parse_generations
from ...analysis.language_metrics import DEFAULT_OPTIONS, DESCRIPTIONS, MetricOptions
from ...errors import InputError, suggest_name
from ...options.declarations import get_option_specs, parse_value
from ...plotting.layout import (
    COLORS,
    MAX_PANELS,
    add_legend_and_notes,
    create_panels,
    escape_mathtext,
    set_title,
)
from ...plotting.sizing import FigureSize
from .options import Evolve
from .scores import iter_scored_worlds, score_languages, score_result
from .world import MAX_ENUMERATED_LANGUAGES, World, get_world

BAND_QUANTILES = (0.025, 0.975)
AXIS_LABELS = {"cost": "cost (bits)", "complexity": "complexity (bits)"}
MEASURES_BY_OPTION = {
    "normalize": ("structure", "structure_z", "structure_p", "change"),
    "correlation": ("structure", "structure_z", "structure_p"),
}
COORDINATE_DECIMALS = 3  # Points that agree this far coincide; results store float32.


def _is_measure(name: Any) -> bool:
    return name in DESCRIPTIONS or str(name).startswith("distinguished_")


def _flatten_scores(scores: pd.DataFrame, measures: list[str]) -> tuple[pd.DataFrame, Any]:
    """Return `scores` with its index as columns, and the name of its integer generation or None."""
    if not isinstance(scores, pd.DataFrame) or scores.empty:
        raise InputError(
            f"`scores` must be a non-empty DataFrame of scores, got {type(scores).__name__}"
        )
    for name in measures:
        if name not in scores or not pd.api.types.is_numeric_dtype(scores[name]):
            hint = suggest_name(str(name), [*filter(_is_measure, scores.columns)] or ["score"])
            raise InputError(f"`scores` has no numeric column {name!r}; {hint}")
    table = scores.reset_index([name for name in scores.index.names if name is not None])
    generation = scores.attrs.get("generation")
    if generation not in table:
        generation = find_generation_column(table.columns)
    if generation is not None:
        table[generation] = parse_generations(table[generation])
    return table, generation


def _score_one_cell(model: xr.Dataset, options: MetricOptions, parameter: str) -> xr.Dataset:
    """Return the scores of `model`, which is a result or its scores, without swept dimensions."""
    if not isinstance(model, xr.Dataset):
        raise InputError(
            f"`{parameter}` must be a result or its scores, got {type(model).__name__}"
        )
    if "cost" not in model or "language" in model.data_vars:
        model = score_result(model, None, options, with_complexity=True)
    cell_dims = [dim for dim in model["cost"].dims if dim not in ("run", "generation")]
    for dim in cell_dims:
        if model.sizes[dim] > 1:
            raise InputError(
                f"`{parameter}` has {model.sizes[dim]} values of {dim}; select one, as with "
                f".sel({dim}={model[dim].values.tolist()[0]!r})"
            )
    return model.squeeze(cell_dims)


def _get_simulated_values(scores: pd.DataFrame, measure: str, model: xr.Dataset) -> pd.DataFrame:
    """Return `measure` as [run, generation] in `model`, computed with the options of `scores`."""
    stored_options = {k: v for k, v in scores.attrs.items() if k in MetricOptions._fields}
    model = _score_one_cell(model, MetricOptions(**stored_options), "model")
    for name, measures in MEASURES_BY_OPTION.items():
        if (
            measure in measures
            and len({a[name] for a in (scores.attrs, model.attrs) if name in a}) > 1
        ):
            raise InputError(f"`scores` and `model` were scored with different values of `{name}`")
    columns = [name for name in scores if str(name).startswith("distinguished_")]
    if measure in columns and len(columns) == model.sizes.get("feature"):
        model = model.assign({measure: model["distinguished"].isel(feature=columns.index(measure))})
    if measure not in model or set(model[measure].dims) != {"run", "generation"}:
        raise InputError(f"`model` has no {measure} over the dimensions run and generation")
    values = model[measure].transpose("run", "generation")
    return pd.DataFrame(values.values, columns=values["generation"].values).sort_index(axis=1)


def _draw_simulation(ax: Any, values: pd.DataFrame) -> None:
    low, high = values.quantile(list(BAND_QUANTILES)).to_numpy()
    label = f"central 95% of {len(values):,} simulated chains"
    ax.fill_between(values.columns, low, high, color=COLORS[1], alpha=0.25, lw=0, label=label)
    ax.plot(values.mean(), color=COLORS[4], linestyle="--", zorder=3, label="simulated mean")


def plot_scores(
    scores: pd.DataFrame,
    measure: str,
    model: xr.Dataset | None = None,
    ax: Axes | None = None,
    *,
    size: FigureSize = None,
) -> Figure:
    """Plot a measure of participants' chains over generations, on a simulation's band.

    Parameters
    ----------
    scores : pandas.DataFrame
        The result of `score` for a table with generations. The column of `by` named "chain", or
        else its last other column, identifies a line. Any further columns identify a panel.
    measure : str
        A column of `scores`, such as "structure" or "cost".
    model : xarray.Dataset, optional
        One cell of a result, or its scores. The band holds the central 95% of its chains in each
        generation; it is not a confidence interval of their mean. Features correspond by position.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, which requires a single panel. By default a new figure is created.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pandas as pd
    >>> import fastevo
    >>> table = pd.DataFrame({"generation": [1, 1, 2, 2], "shape": [0, 1, 0, 1]})
    >>> table["word"] = ["ka", "mi", "ka", "ka"]
    >>> scores = fastevo.score(table, features="shape", by="generation")
    >>> fastevo.plot_scores(scores, "cost").axes[0].lines[0].get_ydata().tolist()
    [0.0, 1.0]
    """
    table, generation = _flatten_scores(scores, [measure])
    if generation is None:
        raise InputError("`scores` has no generations; include their column in `by` of score")
    # With an index, further columns are the user's own measures; a table from a file has none.
    candidates = scores.index.names if generation in scores.index.names else table.columns
    keys = [n for n in candidates if n not in (generation, measure, None) and not _is_measure(n)]
    chain = sorted(keys, key=lambda name: str(name).lower() == "chain")[-1:]
    panel_keys = [name for name in keys if name not in chain]
    if table.duplicated([*keys, generation]).any():
        raise InputError("`scores` has several rows for one generation of one chain")
    panels = list(table.groupby(panel_keys, observed=True)) if panel_keys else [((), table)]
    if len(panels) > MAX_PANELS:
        raise InputError(
            f"`scores` has {len(panels)} combinations of {panel_keys}, and the limit is "
            f"{MAX_PANELS} panels; select some first"
        )
    simulated = None if model is None else _get_simulated_values(scores, measure, model)
    figure, axes = create_panels(len(panels), 3, (3.0, 2.6), ax, size, sharey=True)
    for panel, (labels, rows) in zip(axes, panels, strict=True):
        series = rows.assign(_chain=rows[chain[0]] if chain else 0).pivot(
            index=generation, columns="_chain", values=measure
        )
        lines = panel.plot(series, color=COLORS[0], alpha=0.55, lw=0.9, marker=".", markersize=3)
        lines[0].set_label("observed chain")
        if simulated is not None:
            _draw_simulation(panel, simulated)
        set_title(panel, [f"{n} {label}" for n, label in zip(panel_keys, labels, strict=True)])
        panel.locator_params("x", integer=True, nbins=5, min_n_ticks=1)
        spec = panel.get_subplotspec()
        if ax is not None or spec.num1 + spec.get_gridspec().ncols >= len(axes):
            panel.set_xlabel(escape_mathtext(str(generation)))
    y_label = escape_mathtext(AXIS_LABELS.get(measure, measure))
    if len(axes) == 1:
        axes[0].set_ylabel(y_label)
    else:
        figure.supylabel(y_label, fontsize="medium")
    return add_legend_and_notes(figure, axes, owns_figure=ax is None)


def _compute_world_points(world: World) -> pd.DataFrame:
    """Return the distinct (complexity, cost) of the languages of `world`, in ascending order."""
    metrics = score_languages(world, np.arange(world.size), with_complexity=True)
    points = pd.DataFrame({name: metrics[name] for name in ("complexity", "cost")})
    return points.round(9).drop_duplicates().sort_values(["complexity", "cost"])


def _draw_world(ax: Any, world: World) -> None:
    points = _compute_world_points(world)
    frontier = points[points["cost"] < points["cost"].cummin().shift(fill_value=np.inf)]
    label = f"possible in {'x'.join(map(str, world.values))}"
    ax.plot(*points.to_numpy().T, "+", color=COLORS[7], markersize=5, zorder=0, label=label)
    # Steps, since no language lies on a straight line between two optima.
    ax.step(*frontier.to_numpy().T, where="post", color="k", lw=1, label="Pareto frontier")


def _draw_languages(ax: Any, table: pd.DataFrame, generation: Any) -> None:
    """Draw one marker for each distinct point, colored by the mean generation of its languages."""
    points = table.groupby(
        [table[n].astype(float).round(COORDINATE_DECIMALS) for n in ("complexity", "cost")]
    )
    counts = points.size()
    style: dict[str, Any] = {"color": COLORS[0]}
    if generation is not None:
        limits = {"vmin": table[generation].min(), "vmax": table[generation].max()}
        style = {"c": points[generation].mean(), "cmap": "viridis", **limits}
    areas = np.maximum(counts * min(16, 300 / counts.max()), 14)
    markers = ax.scatter(*counts.index.to_frame().to_numpy().T, areas, alpha=0.8, lw=0, **style)
    if generation is not None:
        label = escape_mathtext(f"mean {generation}")
        ax.figure.colorbar(markers, ax=ax, label=label, ticks=MaxNLocator(5, integer=True))


def plot_tradeoff(
    scores: pd.DataFrame | xr.Dataset,
    features: str | None = None,
    alphabet: int | None = None,
    ax: Axes | None = None,
    *,
    size: FigureSize = None,
) -> Figure:
    """Plot the communicative cost of languages against their complexity.

    Parameters
    ----------
    scores : pandas.DataFrame or xarray.Dataset
        The scores of a table, or one cell of a result or of its scores. If a result's world has
        at most 300,000 languages, all of them and their Pareto frontier are drawn too.
    features : str, optional
        For a table, the world whose frontier to draw, such as "2x3". It bounds only languages
        whose words are that world's signals, with one segment per feature.
    alphabet : int, optional
        The number of characters at each position of that world's signals, as in `evolve`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.evolve(condition="D", generations=10, runs=3, seed=1)
    >>> frontier = fastevo.plot_tradeoff(result).axes[0].lines[-1]
    >>> frontier.get_xydata().round(2).tolist()
    [[38.55, 2.0], [52.73, 1.0], [55.2, 0.0]]
    """
    world = None
    if isinstance(scores, xr.Dataset):
        if features is not None or alphabet is not None:
            raise InputError(
                "`features` and `alphabet` apply only to a table; a result has a world"
            )
        cell = _score_one_cell(scores, DEFAULT_OPTIONS, "scores")
        world, _ = next(iter_scored_worlds(cell))
        measures = cell[["complexity", "cost"]].reset_coords(drop=True)
        scores = (
            (measures if measures.dims else measures.expand_dims("run")).to_dataframe().dropna()
        )
    elif features is not None or alphabet is not None:
        specs = get_option_specs(Evolve)
        world = get_world(
            parse_value("features", features, specs["features"].parse),
            None
            if alphabet is None
            else parse_value("alphabet", alphabet, specs["alphabet"].parse),
        )
        if not world.is_enumerable:
            raise InputError(
                f"{world} has {world.size:,} languages, and a frontier is limited to "
                f"{MAX_ENUMERATED_LANGUAGES:,}; omit `features`"
            )
    table, generation = _flatten_scores(scores, ["complexity", "cost"])
    figure, axes = create_panels(1, 1, (3.0, 2.6), ax, size)
    if world and world.is_enumerable:
        _draw_world(axes[0], world)
    _draw_languages(axes[0], table, generation)
    axes[0].set(xlabel=AXIS_LABELS["complexity"], ylabel=AXIS_LABELS["cost"])
    axes[0].margins(0.08)
    label = "languages, sized by count"
    handle = Line2D([], [], color=COLORS[0], marker="o", linestyle="", label=label)
    return add_legend_and_notes(figure, axes, handles=[handle], owns_figure=ax is None)

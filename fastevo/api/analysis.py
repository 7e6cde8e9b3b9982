"""Summaries and figures of a result of any model."""

from __future__ import annotations  # so that inspect.signature needs no lazily imported type

from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from ..analysis.estimates import Measure
from ..analysis.facets import (
    ESCAPE_PREFIX,
    get_swept_dims,
    list_design_columns,
    rank_axis_dims,
    unescape_dim,
)
from ..analysis.validation import ensure_dims, require_variables
from ..errors import InputError
from ..jobs.design import POINT_DIM
from ..registry import get_reporter
from .measures import compute_measure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..plotting.sizing import FigureSize


def summary(result: xr.Dataset) -> pd.DataFrame:
    """Return the table that the command prints for a result, unformatted and with every row.

    Parameters
    ----------
    result : xarray.Dataset
        A result of any model, or a selection of one.

    Returns
    -------
    pandas.DataFrame
        The table, indexed by the swept parameters. Its `attrs` hold the `title` and the `note`.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.frontier(meanings="2:6", noise=[2, 3], runs=10, seed=1)
    >>> fastevo.summary(result)["frontier"].tolist()
    [6.0, 6.0]
    """
    require_variables(result, "fastevo")
    table = get_reporter(result.attrs).summarize_result(result)
    data = pd.DataFrame(table.rows, columns=table.header) if table.data is None else table.data
    data.attrs = {"title": table.title, "note": table.note.strip()}
    return data


def plot(result: xr.Dataset, *, size: FigureSize = None) -> Figure:
    """Return the figure that the command draws for a result.

    Parameters
    ----------
    result : xarray.Dataset
        A result of any model, or a selection of one.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.frontier(meanings="2:6", noise=[2, 3], runs=5, seed=1)
    >>> fastevo.plot(result).savefig("frontier.png")
    """
    require_variables(result, "fastevo")
    return get_reporter(result.attrs).plot_result(result, size)


def _assign_axes(measure: Measure, **requested: str | None) -> tuple[Measure, list[str]]:
    """Return each axis's dimension: the `requested` one, or else the longest unassigned one."""
    estimate = measure.estimate
    swept = [unescape_dim(dim) for dim in rank_axis_dims(estimate, get_swept_dims(estimate))]
    unassigned, dims = [name for name in swept if name not in requested.values()], list[str]()
    for axis, name in requested.items():
        if name is None and not unassigned:
            count = "two swept parameters" if len(requested) > 1 else "a swept parameter"
            raise InputError(
                f"this figure requires {count}; the result has: {', '.join(swept) or 'none'}"
            )
        name = unassigned.pop(0) if name is None else name.replace("-", "_")
        dim = ESCAPE_PREFIX + name if ESCAPE_PREFIX + name in estimate.dims else name
        if dim in dims or dim not in {*estimate.dims, *estimate.coords}:
            available = [other for other in swept if other not in map(unescape_dim, dims)]
            raise InputError(
                f"`{axis}` is {name}, but the available swept parameters are: "
                f"{', '.join(available) or 'none'}"
            )
        if len(requested) == 1 and dim in list_design_columns(estimate):
            estimate = estimate.swap_dims({POINT_DIM: dim})
        dims.append(dim)
    return measure._replace(estimate=ensure_dims(estimate, *dims)), dims


def plot_sweep(
    result: xr.Dataset,
    measure: str | None = None,
    x: str | None = None,
    ax: Axes | None = None,
    *,
    size: FigureSize = None,
) -> Figure:
    """Plot a measure against one swept parameter, with 95% intervals.

    The other swept parameters become lines and panels.

    Parameters
    ----------
    result : xarray.Dataset
        A result of any model, with at least one swept parameter.
    measure : str, optional
        A built-in measure, such as "effort", "frontier", "one-feature" or "structure", or a numeric
        variable. The default is "share_converged" for the lexicon game, "expressive" for the
        context model, and otherwise the first numeric variable.
    x : str, optional
        The parameter on the x axis. The default is the one with the most values, numeric if any is.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, with a line for each combination of the other parameters. By default a
        new figure is created.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.frontier(meanings=5, noise=[2, 3, 4], staged=True, runs=5, seed=1)
    >>> fastevo.plot_sweep(result, "effort").axes[0].get_xlabel()
    'noise'
    """
    from ..plotting.line_plots import plot_lines

    computed_measure, note = compute_measure(result, measure)
    computed_measure, (x,) = _assign_axes(computed_measure, x=x)
    return plot_lines([computed_measure], x, note, ax, size)


def plot_phase(
    result: xr.Dataset,
    measure: str | None = None,
    x: str | None = None,
    y: str | None = None,
    ax: Axes | None = None,
    *,
    size: FigureSize = None,
) -> Figure:
    """Plot a measure as a heatmap over two swept parameters.

    The other swept parameters become panels. Cells that have not settled, or in which many runs
    reached `max_games`, are hatched.

    Parameters
    ----------
    result : xarray.Dataset
        A result of any model, with at least two swept parameters.
    measure : str, optional
        A built-in measure or a numeric variable, as for `plot_sweep`.
    x, y : str, optional
        The parameters on the axes. The defaults are those with the most values, numeric ones first.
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
    >>> result = fastevo.frontier(meanings="2:6", noise=[2, 3], runs=5, seed=1)
    >>> fastevo.plot_phase(result, "effort", x="noise").axes[0].get_ylabel()
    'meanings'
    """
    from ..plotting.heatmaps import plot_heatmaps

    computed_measure, note = compute_measure(result, measure)
    computed_measure, (x, y) = _assign_axes(computed_measure, x=x, y=y)
    return plot_heatmaps(computed_measure, x, y, note, ax, size)

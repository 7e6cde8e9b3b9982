"""The figure of one chain: its most probable language in each generation."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ...analysis.validation import ensure_dims, require_variables
from ...errors import InputError
from ...plotting.layout import COLORS, add_legend_and_notes, create_panels
from ...plotting.sizing import FigureSize
from .conditions import CLASSES
from .world import get_world, iter_worlds

CLASS_COLORS = {
    "degenerate": COLORS[7],
    "one-feature": COLORS[0],
    "compositional": COLORS[2],
    "hybrid": COLORS[1],
    "holistic": COLORS[3],
}
# These are lighter than `CLASS_COLORS`, so that black text on them is legible.
SIGNAL_COLORS = [colormaps["Set3"](i) for i in (1, 2, 0, 3, 6, 7, 4, 5, 8, 9, 10, 11)]


def draw_chain(ax: Any, result: xr.Dataset) -> list[Patch]:
    """Draw a row for the class and one for each meaning's signal, and return the legend handles."""
    require_variables(result, "evolve", "most_probable_language", "generation")
    chain = ensure_dims(result[["most_probable_language"]], "generation")
    if extra_dims := [str(d) for d, size in chain.sizes.items() if d != "generation" and size > 1]:
        raise InputError(
            "this figure requires a single chain; replay one, or select one value of "
            f"{', '.join(extra_dims)}"
        )
    chain = chain.squeeze([dim for dim in chain.dims if dim != "generation"]).sortby("generation")
    world = next(iter_worlds(chain))[0] if "alphabet" in chain.coords else get_world("2x2", None)
    indices = chain["most_probable_language"].values
    generations, indices = chain["generation"].values[indices >= 0], indices[indices >= 0]
    if not len(indices):
        raise InputError("this selection has no most_probable_language in any generation")
    signals = world.decode_languages(indices)
    signal_count = len(world.signals)
    palette = to_rgba_array(SIGNAL_COLORS)[:signal_count]
    if signal_count > len(palette):
        palette = (1 + colormaps["turbo"](np.linspace(0, 1, signal_count))) / 2
    class_row = to_rgba_array([CLASS_COLORS[name] for name in CLASSES])[
        world.classify_languages(signals)
    ]
    gaps = np.diff(generations) if len(generations) > 1 else np.ones(1)
    x_edges = np.r_[
        generations[0] - gaps[0] / 2, generations + np.r_[gaps[: len(indices) - 1], gaps[-1]] / 2
    ]
    y_edges = np.arange(len(world.meanings) + 2) - 0.5
    ax.pcolorfast(x_edges, y_edges, np.concatenate([class_row[None], palette[signals.T]]))
    ax.hlines(y_edges[1:-1], x_edges[0], x_edges[-1], color="white", linewidth=1.5)
    # A character needs about 0.1 inch, and the axes have four fifths of the figure's width.
    min_fraction = 0.125 * len(world.signals[0]) / ax.figure.figure.get_figwidth()
    for row, row_signals in enumerate(signals.T, 1):
        # Label each segment of equal signals that is wide enough for its text.
        starts = np.flatnonzero(np.r_[True, row_signals[1:] != row_signals[:-1], True])
        left, right = x_edges[starts[:-1]], x_edges[starts[1:]]
        for i in np.flatnonzero(right - left > min_fraction * (x_edges[-1] - x_edges[0])):
            word = world.signals[row_signals[starts[i]]]
            ax.text((left[i] + right[i]) / 2, row, word, ha="center", va="center", fontsize="small")
    ax.set_yticks(y_edges[:-1] + 0.5, ["class", *world.meanings])
    ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.set(xlim=x_edges[[0, -1]], ylim=y_edges[[-1, 0]], xlabel="generation", ylabel="meaning")
    ax.set_title("the most probable language", fontsize="medium")
    colors = CLASS_COLORS | {world.signals[i]: palette[i] for i in np.unique(signals)[:24]}
    return [Patch(color=color, label=label) for label, color in colors.items()]


def plot_chain(result: xr.Dataset, ax: Axes | None = None, *, size: FigureSize = None) -> Figure:
    """Plot the class and the signals of one chain's most probable language in each generation.

    Parameters
    ----------
    result : xarray.Dataset
        A replay of a run of `evolve`, or a selection of one cell and one run.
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
    >>> result = fastevo.evolve(condition="D", generations=10, runs=2, seed=1)
    >>> fastevo.plot_chain(result.sel(run=0)).savefig("chain.png")
    """
    figure, axes = create_panels(1, 1, (10, 3.3), ax, size)
    handles = draw_chain(axes[0], result)
    return add_legend_and_notes(figure, axes, handles=handles, owns_figure=ax is None)

"""The figure of a large world: structure and feature distinctions over generations."""

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...analysis.facets import list_facets, select_facet, subsample_coordinates
from ...analysis.streaming_statistics import average_over_runs
from ...analysis.validation import ensure_dims, require_variables
from ...plotting.layout import COLORS, MAX_PANELS, add_legend_and_notes, create_panels
from ...plotting.line_plots import draw_band
from ...plotting.sizing import FigureSize
from .analysis import LABEL_STYLE, expand_condition
from .plots import CONTEXT_TYPE_COLORS, get_panel_dims, prepare_series, set_condition_title
from .scores import LANGUAGE
from .structure import compute_metric_series


def plot_structure(
    result: xr.Dataset, ax: Axes | None = None, *, size: FigureSize = None
) -> Figure:
    """Plot the most probable language's `structure` and `distinguished` over generations.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `evolve`. Each cell has a panel.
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
    >>> len(fastevo.plot_structure(result).axes)
    2
    """
    require_variables(result, "evolve", LANGUAGE, "generation", "features", "alphabet")
    languages = expand_condition(ensure_dims(result[[LANGUAGE]], "generation"))
    dims = get_panel_dims(languages, "generation")
    indices, note = subsample_coordinates(languages, dims, MAX_PANELS, LABEL_STYLE)
    means = average_over_runs(languages.isel(indices), compute_metric_series, ("generation",))
    facets, _ = list_facets(means["words"], dims, MAX_PANELS, LABEL_STYLE)
    names = [name for name in means if name not in ("words", "cost")]
    figure, axes = create_panels(len(facets), 4, (3.0, 2.6), ax, size, sharey=True)
    for panel, facet in zip(axes, facets, strict=True):
        for name in names:
            series = select_facet(means[name], facet, "generation")
            if series["runs"].any():
                series = prepare_series(series, "generation", -1 if name == "structure" else 0)
                feature = name.removeprefix("distinguished_")
                label = name if name == "structure" else f"{feature} feature distinguished"
                color = CONTEXT_TYPE_COLORS.get(feature, COLORS[6])
                draw_band(panel, series["generation"].values, series, color, label, linewidth=1.2)
        set_condition_title(panel, facet)
        panel.axhline(0, color="#999999", linewidth=0.6)
        panel.locator_params("x", integer=True, nbins=5, min_n_ticks=1)
        panel.set_xlabel("generation")
    axes[0].set_ylim(min(-0.25, *(panel.dataLim.y0 for panel in axes)), 1.02)
    axes[0].set_ylabel("correlation, or share of pairs")
    caption = (
        "Measures of the most probable language. Bands are 95% intervals." if ax is None else ""
    )
    return add_legend_and_notes(figure, axes, caption, note, owns_figure=ax is None)

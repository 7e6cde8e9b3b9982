"""The bar chart of Sobol indices."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..analysis.facets import LabelStyle, list_facets, select_facet
from ..analysis.formatting import format_percent
from ..analysis.validation import ensure_dims
from .layout import (
    COLORS,
    MAX_PANELS,
    add_legend_and_notes,
    create_panels,
    set_category_ticks,
    set_title,
    wrap_text,
)
from .sizing import FigureSize, limit_columns

INDEX_LABELS = {"first_order": "first order", "total_order": "total"}
BAR_HEIGHT = 0.38
CHARACTERS_PER_INCH = 9


def _draw_panel(ax: Any, indices: xr.Dataset, width_chars: int) -> None:
    positions = np.arange(indices.sizes["parameter"])
    for number, (name, label) in enumerate(INDEX_LABELS.items()):
        values, low, high = (indices[name + end].values for end in ("", "_low", "_high"))
        centers = positions + (number - 0.5) * BAR_HEIGHT
        ax.barh(centers, values, BAR_HEIGHT, color=COLORS[number], label=label)
        ax.hlines(centers, low, high, color="black", linewidth=1)
    set_category_ticks(ax.yaxis, positions, list(map(str, indices["parameter"].values)), 16)
    ax.set(xlim=(0, 1), ylim=(len(positions) - 0.4, -0.6), xticks=[0, 0.5, 1], xlabel="Sobol index")
    if indices["total_order"].isnull().all():
        reason = wrap_text(indices["reason"].item().replace("`", ""), width_chars)
        ax.text(0.5, 0.5, reason, ha="center", va="center", size="small", transform=ax.transAxes)


def plot_indices(indices: xr.Dataset, ax: Axes | None, size: FigureSize) -> Figure:
    """Draw the output of `estimate_sensitivity`, with a panel for each cell of other parameters."""
    indices = ensure_dims(indices, "parameter")
    dims = [str(dim) for dim, length in indices.sizes.items() if dim != "parameter" and length > 1]
    facets, note = list_facets(indices, dims, MAX_PANELS, LabelStyle())
    panel_size = (3.2, 1 + 0.4 * indices.sizes["parameter"])
    max_columns = limit_columns(3, size, min_width=3)
    figure, axes = create_panels(len(facets), max_columns, panel_size, ax, size)
    panel_width = figure.get_figwidth() / (axes[0].get_gridspec().ncols if ax is None else 2)
    width_chars = int(panel_width * CHARACTERS_PER_INCH)
    for panel, facet in zip(axes, facets, strict=True):
        cell = select_facet(indices, facet, "parameter")
        _draw_panel(panel, cell, width_chars)
        noise = format_percent(cell["noise_fraction"].item())
        set_title(panel, [*facet.dim_labels, f"noise fraction {noise}"], width_chars)
    reasons = indices["reason"].values[indices["total_order"].notnull().any("parameter").values]
    notes = [
        f"{text[0].upper()}{text[1:]}."
        for text in [indices.attrs.get("measure"), *set(reasons)]
        if text
    ]
    return add_legend_and_notes(figure, axes, *notes, note, owns_figure=ax is None)

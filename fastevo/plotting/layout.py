"""Figures, panel grids, titles, legends and notes."""

import io
import math
import os
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from ..errors import InputError
from .sizing import FigureSize, fit_figure, limit_columns, parse_size, scale_text

# Okabe & Ito's palette, which stays distinct under color blindness.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999999")
MAX_PANELS = 12


class NotebookFigure(Figure):
    """A figure that requires no display, and that a notebook renders without pyplot."""

    def __init__(
        self, width: float, height: float, size: FigureSize = None, layout: Any = "constrained"
    ) -> None:
        """`width` and `height` are the default size in inches, which a user's `size` replaces."""
        self.requested_size = parse_size(size)
        if self.requested_size:  # `fit_figure` removes any spare height
            width, height = self.requested_size.width, self.requested_size.height or 2 * height
        super().__init__((width, height), layout=layout)

    def savefig(self, fname: Any, **options: Any) -> None:
        """Embed TrueType fonts, since publishers refuse matplotlib's default, Type 3."""
        # PdfPages embeds its fonts later, and would then read another font type.
        is_file = isinstance(fname, str | os.PathLike) or hasattr(fname, "write")
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42} if is_file else {}):
            super().savefig(fname, **options)

    def set_layout_engine(self, layout: Any = None, **options: Any) -> None:
        """Make `layout=None` remove the engine, where matplotlib would choose one by rcParams.

        Both `save_figure` and matplotlib's `savefig` pass None for a figure already laid out.
        """
        with rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
            super().set_layout_engine(layout, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def add_axes_grid(figure: Any, count: int, column_count: int, **options: Any) -> list[Any]:
    """Add `count` axes to `figure` in `column_count` columns. `options` go to `subplots`."""
    row_count = math.ceil(count / column_count)
    axes = figure.subplots(row_count, column_count, squeeze=False, **options).ravel()
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    for ax in axes[count:]:
        ax.remove()
    return list(axes[:count])


def create_panels(
    count: int,
    max_columns: int,
    panel_size: tuple[float, float],
    ax: Axes | None = None,
    size: FigureSize = None,
    **options: Any,
) -> tuple[Figure, list[Any]]:
    """Return a new figure with `count` panels, or `ax` as the only panel.

    Each panel has `panel_size` inches, unless the user gives the figure's `size`.
    """
    if ax is not None:
        if size is not None:
            raise InputError(
                f"`size` is {size}, but `ax` belongs to a figure that has its own size"
            )
        if not isinstance(ax, Axes):
            raise InputError(f"`ax` must be one matplotlib Axes, got {type(ax).__name__}")
        if count > 1:
            raise InputError(
                f"`ax` is one panel, but this figure has {count}; select a part of the result first"
            )
        return ax.figure.figure, [ax]
    column_count = limit_columns(min(count, max_columns), size)
    row_count = math.ceil(count / column_count)
    width, height = max(column_count * panel_size[0], 6.5), max(row_count * panel_size[1], 3.3)
    figure = NotebookFigure(width, height + 0.9, size)
    return figure, add_axes_grid(figure, count, column_count, **options)


def escape_mathtext(text: str) -> str:
    """Escape the dollar signs in `text`, which matplotlib would parse as mathtext."""
    return text.replace("$", r"\$")


def wrap_text(text: str, width: int = 32) -> str:
    """Wrap each line of `text` to `width` characters, and escape mathtext."""
    return escape_mathtext("\n".join(textwrap.fill(line, width) for line in text.splitlines()))


def set_category_ticks(axis: Any, positions: Iterable[int], labels: list[str], width: int) -> None:
    """Label `positions` with `labels` wrapped to `width`. Long labels on an x axis are rotated."""
    labels = [wrap_text(label, width) for label in labels]
    is_rotated = axis.axis_name == "x" and sum(map(len, labels)) > 24
    axis.set_ticks(positions, labels, **({"rotation": 35, "ha": "right"} if is_rotated else {}))


def set_title(ax: Any, phrases: list[str], width: int = 32) -> None:
    """Join `phrases` into a title, with lines of `width` characters that break between them."""
    lines = [""]
    for phrase in phrases:
        if lines[-1] and len(lines[-1]) + len(phrase) + 2 > width:
            lines.append("")
        lines[-1] += f", {phrase}" if lines[-1] else phrase
    # Without `y`, matplotlib measures every tick label again to position the title.
    ax.set_title(wrap_text("\n".join(lines), width), fontsize="medium", y=1)


def _count_legend_columns(labels: list[str], width_chars: int) -> int:
    """Return the fewest columns that give the fewest rows within `width_chars` characters."""
    widths = [len(label) + 8 for label in labels]
    for row_count in range(1, len(labels)):
        columns = np.array_split(widths, math.ceil(len(labels) / row_count))
        if sum(column.max() for column in columns) <= width_chars:
            return len(columns)
    return 1


def add_legend_and_notes(
    figure: Any, axes: list[Any], *notes: str, handles: Iterable[Any] = (), owns_figure: bool = True
) -> Figure:
    """Add `notes`, and a legend of the artists of `axes` and of `handles`, to `figure`.

    If `owns_figure` is false, the figure is the caller's, and both are added to `axes[0]` instead.
    """
    artists = [artist for ax in axes for artist in ax.get_legend_handles_labels()[0]]
    entries = {artist.get_label(): artist for artist in (*artists, *handles)}
    note = " ".join(filter(None, notes))
    if not owns_figure:
        if entries:
            axes[0].legend(entries.values(), entries, edgecolor="none", fontsize="small")
        if note:
            width_chars = max(int(axes[0].bbox.width / figure.dpi * 15), 20)
            lines = [axes[0].get_title(), wrap_text(note, width_chars)]
            axes[0].set_title("\n".join(filter(None, lines)), fontsize="small")
        return figure
    root, size = figure.figure, figure.figure.requested_size
    scale = size.font_scale if size else 1
    if size:
        scale_text(figure, scale)
    width_chars = int(root.get_figwidth() * 12 / scale)
    if entries:
        labels = [textwrap.fill(label, width_chars - 10) for label in entries]
        figure.legend(
            entries.values(),
            labels,
            loc="outside lower center",
            ncols=_count_legend_columns(labels, width_chars),
            frameon=False,
            fontsize=scale * FontProperties(size=rcParams["legend.fontsize"]).get_size(),
        )
    if note:
        position = {} if root.get_constrained_layout() else {"y": 0.995}
        font_size = scale * FontProperties(size="small").get_size()
        figure.suptitle(wrap_text(note, width_chars * 7 // 6), fontsize=font_size, **position)
    if size and figure in (root, *root.subfigs[-1:]):  # the whole figure is now complete
        fit_figure(root, size)
    return figure

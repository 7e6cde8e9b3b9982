"""Fitting a figure to a requested size, such as one column of a journal."""

import re
import textwrap
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.text import Text

from ..errors import InputError

type FigureSize = float | tuple[float, float] | str | None  # inches, as a user gives them

MIN_INCHES, MAX_INCHES = 1.5, 50
MIN_PANEL_WIDTH = 1.55  # inches; a column of 3.3 holds two panels
FULL_FONT_WIDTH = 8.0  # inches; a narrower figure has smaller text
MIN_FONT_SCALE = 0.7  # which gives labels of 7 points
MIN_FONT_SIZE = 6
CHARACTER_WIDTH = 0.56 / 72  # inches for each point of font size


class Size(NamedTuple):
    width: float
    height: float | None  # None makes the figure as tall as its panels need

    @property
    def font_scale(self) -> float:
        return float(np.clip(self.width / FULL_FONT_WIDTH, MIN_FONT_SCALE, 1))


def parse_size(size: FigureSize) -> Size | None:
    if size is None:
        return None
    try:
        inches = np.array(re.split("[x,]", size) if isinstance(size, str) else size, float, ndmin=1)
    except TypeError, ValueError:
        inches = np.empty(0)
    if inches.shape not in ((1,), (2,)) or not all(MIN_INCHES <= x <= MAX_INCHES for x in inches):
        raise InputError(
            f"`size` is {size}, but it must be a width, or a width and a height, each from "
            f"{MIN_INCHES} to {MAX_INCHES} inches, as in 3.3 or 3.3,2.5"
        )
    return Size(inches[0], inches[1] if len(inches) == 2 else None)


def limit_columns(column_count: int, size: FigureSize, min_width: float = MIN_PANEL_WIDTH) -> int:
    """Return how many of `column_count` panels of `min_width` inches fit side by side in `size`."""
    requested = parse_size(size)
    if requested is None:
        return column_count
    return int(np.clip(requested.width // min_width, 1, column_count))


def scale_text(figure: Any, scale: float) -> None:
    """Multiply the size of all text in `figure` by `scale`, also for ticks not yet created."""
    font_sizes = {text: text.get_fontsize() for text in figure.findobj(Text)}
    for ax in figure.axes:
        ax.tick_params(which="both", labelsize=scale * ax.xaxis.label.get_fontsize(), pad=2)
    for text, font_size in font_sizes.items():
        text.set_fontsize(max(scale * font_size, MIN_FONT_SIZE))


def _wrap_to_length(text: Text, lines: list[str], inches: float) -> None:
    width = max(int(inches / (CHARACTER_WIDTH * float(text.get_fontsize()))), 8)
    text.set_text("\n".join(textwrap.fill(line, width, break_long_words=False) for line in lines))


def _has_overlap(labels: list[Text], padding: float) -> bool:
    boxes = [label.get_window_extent().padded(padding) for label in labels if label.get_text()]
    return any(first.overlaps(second) for first, second in pairwise(boxes))


def _fit_labels(ax: Any) -> None:
    """Wrap the title and the axis labels of `ax` to its size, and separate its tick labels."""
    width, height = ax.bbox.size / ax.figure.dpi
    _wrap_to_length(ax.title, ax.get_title().splitlines(), width + 0.15)
    _wrap_to_length(ax.xaxis.label, [ax.get_xlabel().replace("\n", " ")], width + 0.15)
    _wrap_to_length(ax.yaxis.label, [ax.get_ylabel().replace("\n", " ")], height + 0.15)
    if _has_overlap(ax.get_xticklabels(), 1):
        for label in ax.get_xticklabels():
            label.set(rotation=90, horizontalalignment="center")
    for axis in (ax.xaxis, ax.yaxis):
        labels = axis.get_ticklabels()
        step = next(n for n in range(1, len(labels) + 2) if not _has_overlap(labels[::n], 0))
        for index, label in enumerate(labels):
            label.set_visible(index % step == 0)


def _fit_height(figure: Any) -> None:
    """Make `figure` as tall as gives its lowest panel a landscape shape."""
    figure.draw_without_rendering()
    panels = [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]
    width, height = min((ax.bbox.size / figure.dpi for ax in panels), key=lambda size: size[1])
    row_count = len({round(ax.bbox.y0) for ax in panels})
    target = np.clip(0.65 * width, 0.9, 2.2)
    figure.set_figheight(figure.get_figheight() + row_count * (target - height))


def fit_figure(figure: Any, size: Size) -> None:
    """Adjust the finished `figure`, which has the width of `size`, so that no text overlaps."""
    if size.height is None:
        _fit_height(figure)
    figure.draw_without_rendering()
    for ax in figure.axes:
        _fit_labels(ax)
    if size.height is None:  # the labels may have gained lines
        _fit_height(figure)

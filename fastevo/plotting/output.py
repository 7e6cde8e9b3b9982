"""Saving figures to files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..storage.atomic import FIGURE_FORMATS, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI = 170


def require_figure_format(path: Path) -> None:
    if path.suffix.lower() not in FIGURE_FORMATS:
        raise InputError(
            f"`out` is {path}, but a figure's name must end in {', '.join(FIGURE_FORMATS)}"
        )


def save_figure(figure: Figure, path: Path, metadata: dict[str, str] | None = None) -> None:
    """Write `figure` atomically to `path`. A PNG stores `metadata` as text chunks."""
    require_figure_format(path)
    file_format = path.suffix[1:].lower()
    png_options: dict[str, Any] = {"pil_kwargs": {"compress_level": 3}, "metadata": metadata}
    if file_format == "png" and (layout := figure.get_layout_engine()):
        # Executing the layout here keeps savefig from drawing the figure twice.
        figure.set_dpi(DPI)
        layout.execute(figure)
        figure.set_layout_engine(None)
    with write_atomically(path) as temporary_path:
        figure.savefig(
            temporary_path,
            format=file_format,
            dpi=DPI,
            **(png_options if file_format == "png" else {}),
        )

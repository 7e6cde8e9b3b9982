"""The `plot` command, which draws a stored result."""

from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer

import fastevo

from ..errors import InputError
from ..options.declarations import Option
from ..registry import get_stored_spec
from ..storage.atomic import find_unique_name, require_writable
from .options import CELL_OPTIONS, File, Overwrite, add_options, drop_unset

TABLE_PLOTS = ("plot_scores", "plot_sensitivity")  # These take no stored result.
PLOT_KINDS = [
    name.removeprefix("plot_")
    for name in dir(fastevo)
    if name.startswith("plot_") and name not in TABLE_PLOTS
]


@add_options(CELL_OPTIONS)
def plot(
    file: File,
    *,
    out: Annotated[
        Path | None,
        typer.Option(help="The .png, .svg or .pdf file to write; by default a new PNG."),
    ] = None,
    overwrite: Overwrite = False,
    kind: Annotated[
        str | None,
        typer.Option(help=f"The figure to draw instead of the default: {', '.join(PLOT_KINDS)}."),
    ] = None,
    effort: Annotated[
        str | None,
        typer.Option(
            metavar="VALUES",
            help="Draw a frontier for each of these limits on the number of games (E).",
        ),
    ] = None,
    measure: Annotated[
        str | None,
        typer.Option(help="What a sweep or phase figure shows, such as effort or one-feature."),
    ] = None,
    x: Annotated[
        str | None, typer.Option(metavar="PARAMETER", help="The swept parameter to draw against.")
    ] = None,
    y: Annotated[
        str | None,
        typer.Option(
            metavar="PARAMETER", help="A second swept parameter, for a heatmap (kind phase)."
        ),
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(
            metavar="INCHES", help="The figure's width (3.3), or its width and height (3.3,2.5)."
        ),
    ] = None,
    **cell_options: Any,
) -> None:
    """Draw a result. Give parameter values to draw only part of a sweep."""
    from ..options.parsers import make_choice_parser
    from ..plotting.output import require_figure_format, save_figure
    from ..storage.selection import select_cells

    stem = str(file.with_suffix("")) + (f"-{kind}" if kind else "")
    if kind is not None:
        kind = Option("", make_choice_parser(*PLOT_KINDS)).validate("kind", kind)
    plot_options = drop_unset({"effort": effort, "measure": measure, "x": x, "y": y})
    if kind is None and plot_options:
        kind = "frontier" if effort else "phase" if y else "sweep"
    plot_function = getattr(fastevo, f"plot_{kind}" if kind else "plot")
    for name in plot_options:
        if name not in signature(plot_function).parameters:
            raise InputError(f"`{name}` does not apply to a figure of `kind` {kind}")
    with fastevo.load(file) as result:
        out = out or Path(
            find_unique_name(stem, lambda name: not overwrite and Path(f"{name}.png").exists())
            + ".png"
        )
        require_figure_format(out)
        require_writable(out, overwrite)
        selection = select_cells(result, get_stored_spec(result.attrs), drop_unset(cell_options))
        save_figure(plot_function(selection, size=size, **plot_options), out)
    print(f"Wrote {out}")

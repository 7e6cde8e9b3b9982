"""The commands `compare`, `threshold` and `sensitivity`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

import fastevo

from ..errors import InputError
from ..registry import get_stored_spec
from ..storage.atomic import find_unique_name, require_writable
from .options import (
    CELL_OPTIONS,
    COMMON_OPTIONS,
    MODEL_OPTIONS,
    File,
    Quiet,
    add_options,
    convert_names_to_flags,
    drop_unset,
)
from .tables import print_table

MeasureName = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="The measure or variable to analyse, such as effort or expressive.",
    ),
]
Along = Annotated[str, typer.Option(metavar="PARAMETER", help="The swept parameter to analyse.")]
Generation = Annotated[
    str | None,
    typer.Option(
        metavar="VALUE", help="Use this generation instead of the mean after the burn-in."
    ),
]
SENSITIVITY_OPTIONS = {
    name: option
    for name, option in (MODEL_OPTIONS | COMMON_OPTIONS).items()
    if name not in ("design", "shard")
}


def _print_statistics(table: Any) -> None:
    print_table(table._replace(note=convert_names_to_flags(table.note)))


def _select_cells(result: Any, cell: dict[str, Any]) -> Any:
    from ..storage.selection import select_cells

    return select_cells(result, get_stored_spec(result.attrs), drop_unset(cell))


@add_options(CELL_OPTIONS)
def compare(
    file: File,
    *,
    measure: MeasureName,
    along: Along,
    baseline: Annotated[
        str, typer.Option(metavar="VALUE", help="The value of --along to compare the others with.")
    ],
    generation: Generation = None,
    run_counts: Annotated[
        str | None,
        typer.Option(
            metavar="VALUES",
            help="Also print the statistical power at these numbers of runs per condition.",
        ),
    ] = None,
    **cell: Any,
) -> None:
    """Compare conditions, paired by run. Give parameter values to use only part of a sweep."""
    from ..analysis.statistics_tables import build_comparison_table, build_power_table

    with fastevo.load(file) as result:
        arguments: dict[str, Any] = {
            "result": _select_cells(result, cell),
            "measure": measure,
            "along": along,
            "baseline": baseline,
            "generation": generation,
        }
        power = (
            None
            if run_counts is None
            else fastevo.estimate_power(**arguments, run_counts=run_counts)
        )
        _print_statistics(build_comparison_table(fastevo.compare_conditions(**arguments)))
        if power is not None:
            print()
            _print_statistics(build_power_table(power))


@add_options(CELL_OPTIONS)
def threshold(
    file: File,
    *,
    measure: MeasureName,
    along: Along,
    level: Annotated[
        str, typer.Option(metavar="VALUE", help="The level that the measure's mean must cross.")
    ] = "0.5",
    generation: Generation = None,
    **cell: Any,
) -> None:
    """Find where a measure's mean crosses a level.

    Give parameter values to use only part of a sweep.
    """
    from ..analysis.statistics_tables import build_threshold_table

    options: dict[str, Any] = {"level": level, "generation": generation}
    with fastevo.load(file) as result:
        thresholds = fastevo.find_threshold(_select_cells(result, cell), measure, along, **options)
        _print_statistics(build_threshold_table(thresholds))


def _split_ranges(texts: list[str]) -> dict[str, Any]:
    ranges = {}
    for text in re.split(r",(?=[^,]*=)", ",".join(texts)):  # A comma may separate two ranges.
        name, _, ends = text.partition("=")
        name = name.strip().replace("-", "_")
        if ends.count(":") != 1:
            raise InputError(f"`range` is {text}, but it must be PARAMETER=LOW:HIGH")
        if name in ranges:
            raise InputError(f"`range` is given twice for {name}")
        ranges[name] = ends.split(":")
    return ranges


@add_options(SENSITIVITY_OPTIONS)
def sensitivity(
    model: Annotated[
        str,
        typer.Argument(
            metavar="SIMULATION", help="frontier, trace, evolve, or your model's .py file."
        ),
    ],
    *,
    ranges: Annotated[
        list[str],
        typer.Option(
            "--range",
            metavar="PARAMETER=LOW:HIGH",
            help="A parameter to vary, and its range. Repeat this option for each parameter.",
        ),
    ],
    measure: MeasureName,
    sample_count: Annotated[
        str,
        typer.Option(
            metavar="VALUE",
            help="A power of 2, from 64. The design has this × (parameters + 2) points.",
        ),
    ] = "256",
    generation: Generation = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Reuse the runs in --out, given the same --seed.")
    ] = False,
    figure: Annotated[
        Path | None,
        typer.Option(help="The .png, .svg or .pdf file to write; by default a new PNG."),
    ] = None,
    figure_size: Annotated[
        str | None,
        typer.Option(metavar="INCHES", help="The figure's width, or its width and height."),
    ] = None,
    plot: Annotated[bool, typer.Option(help="Draw the indices.")] = True,
    quiet: Quiet = False,
    simulation: Annotated[str | None, typer.Option(hidden=True)] = None,  # a model once loaded
    **options: Any,
) -> None:
    """Estimate how much each parameter affects a measure.

    The estimates are Sobol indices. The runs are stored only with --out. With a model's file,
    --help lists that model's options.
    """
    from ..analysis.statistics_tables import build_sensitivity_table
    from ..plotting.output import require_figure_format, save_figure
    from ..plotting.sizing import parse_size

    stem = find_unique_name("sensitivity", lambda name: Path(f"{name}.png").exists())
    figure = figure or Path(f"{stem}.png")
    if plot:
        parse_size(figure_size)
        require_figure_format(figure)
        require_writable(figure, bool(options["overwrite"]))
    options |= {"sample_count": sample_count, "generation": generation, "quiet": quiet}
    indices = fastevo.estimate_sensitivity(
        simulation or model, _split_ranges(ranges), measure, resume=resume, **options
    )
    if not quiet:
        _print_statistics(build_sensitivity_table(indices))
    if options["out"]:
        print(f"Wrote {options['out']} (seed {indices.attrs['seed']})")
    if plot:
        save_figure(fastevo.plot_sensitivity(indices, size=figure_size), figure)
        print(f"Wrote {figure}")

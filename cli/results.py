"""The commands that read stored results."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

import fastevo

from ..errors import InputError
from ..registry import get_reporter, get_stored_spec
from ..storage.atomic import (
    find_unique_name,
    get_checkpoint_directory,
    is_empty_directory,
    require_writable,
)
from .options import (
    CELL_OPTIONS,
    COMMON_OPTIONS,
    File,
    ModelFile,
    Overwrite,
    Plot,
    Quiet,
    add_options,
    drop_unset,
)
from .printing import log_message, print_job
from .reporting import choose_result_path, report_result
from .tables import print_table

OUTPUT_OPTIONS = {name: COMMON_OPTIONS[name] for name in ("out", "overwrite")}
UNPRINTED_ATTRS = ("parameters", "simulation", "fingerprint", "model", "source")


@add_options(CELL_OPTIONS)
def show(file: File, **cell: Any) -> None:
    """Print a result's summary and provenance.

    Give parameter values to see only part of a sweep.
    """
    from ..storage.provenance import drop_invalid_provenance, find_source_job
    from ..storage.selection import select_cells

    with fastevo.load(file) as result:
        spec = get_stored_spec(result.attrs)
        print_table(
            get_reporter(result.attrs).summarize_result(
                select_cells(result, spec, drop_unset(cell))
            )
        )
        print()
        if job := find_source_job(result, spec):
            run_count = math.prod(result.sizes.get(dim, 1) for dim in job.dims)
            if run_count < job.size:
                print(f"This is a selection, with {run_count:,} of the runs of this job:")
            print_job(job)
        else:
            print("This result does not say how its runs were made.")
        for name, value in drop_invalid_provenance(result, spec).attrs.items():
            if name not in UNPRINTED_ATTRS:
                print(f"{name}: {value}")
    if (directory := get_checkpoint_directory(file)).is_dir():
        log_message(f"A job that extends or replaces this result is unfinished: {directory}")


def export(
    file: File,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIRECTORY", help="The directory to write; by default FILE-csv."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a result as CSV. Each set of dimensions gets a table, in long format."""

    def is_in_use(name: str) -> bool:
        return not overwrite and Path(name).exists() and not is_empty_directory(Path(name))

    out = out or Path(find_unique_name(f"{file.with_suffix('')}-csv", is_in_use))
    for path in fastevo.export(file, out, overwrite=overwrite):
        print(f"Wrote {path}")


@add_options(CELL_OPTIONS | OUTPUT_OPTIONS)
def replay(
    file: File,
    *,
    run: Annotated[int, typer.Option(help="The run's index, from 0.")] = 0,
    simulation: ModelFile = None,
    plot: Plot = True,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Repeat one stored run in full detail. Give its value of each swept parameter."""
    from ..execution.progress import report_compilation

    out = choose_result_path(f"{file.stem}-replay", drop_unset(options), plot)
    overwrite = bool(options["overwrite"])
    require_writable(out, overwrite)
    if out.exists() and file.exists() and out.samefile(file):
        raise InputError(f"`out` is {out}, which is the result that is being replayed")
    cell = {name: v for name, v in drop_unset(options).items() if name not in OUTPUT_OPTIONS}
    with report_compilation(quiet):
        details = fastevo.replay(file, run, simulation=simulation, **cell)
    fastevo.save(details, out, overwrite=overwrite)
    report_result(details, out, plot, quiet, overwrite)


@add_options(OUTPUT_OPTIONS)
def merge(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILES", help="The results to join.", show_default=False)
    ],
    *,
    plot: Plot = True,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Join the shards of a job.

    This also joins complete results that have the same seed and together fill a grid.
    """
    out, overwrite = (
        choose_result_path("merged", drop_unset(options), plot),
        bool(options["overwrite"]),
    )
    report_result(fastevo.merge(files, out, overwrite=overwrite), out, plot, quiet, overwrite)

"""The commands that execute runs."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import ModelError, format_size
from ..options.declarations import get_option_specs
from ..registry import BUILT_IN, get_spec
from ..storage.atomic import find_unique_name, get_checkpoint_directory
from .options import (
    COMMON_OPTIONS,
    EXECUTION_OPTIONS,
    MODEL_OPTIONS,
    File,
    ModelFile,
    Overwrite,
    Plot,
    Quiet,
    add_options,
    drop_unset,
)
from .printing import log_inputs, print_job
from .reporting import choose_result_path, report_result
from .tables import print_table

if TYPE_CHECKING:
    from ..api.simulations import JobSelector
    from ..jobs.job import Job

VALUES_HELP = (
    "VALUES is one value, a list 0.5,0.8,0.9 or an inclusive range 1:6:0.25. Several values make "
    "a dimension of the result."
)


def _format_resume_hint(out: Path, is_user_model: bool) -> str:
    hint = f"Finished runs are kept. Continue with: fastevo resume {shlex.quote(str(out))}"
    if is_user_model:
        hint += " --simulation FILE.py (once that is edited, they cannot be used)"
    if is_user_model and out.exists():
        hint += f"\nAdd --discard-unfinished to drop them and keep {out} as it is."
    return hint


def _execute_and_report(
    select_job: JobSelector,
    options: dict[str, Any],
    plot: bool,
    simulation: Any = None,
    **mode: bool,
) -> None:
    """Execute a job into `options["out"]`, print its summary, and draw it if `plot` is true."""
    from ..api.simulations import execute_job

    def select_and_log_job(stored_job: Job | None) -> Job:
        job = select_job(stored_job)
        log_inputs(job)
        return job

    out = options["out"]
    try:
        result = execute_job(select_and_log_job, options, simulation, **mode)
    except (KeyboardInterrupt, OSError, MemoryError, ModelError) as error:
        if get_checkpoint_directory(out).is_dir():
            error.add_note(_format_resume_hint(out, simulation is not None))
        raise
    overwrite = bool(options.get("overwrite")) and not mode.get("resume")
    report_result(result, out, plot, options["quiet"], overwrite)


def create_simulation_command(name: str) -> Callable[..., None]:
    @add_options(get_option_specs(BUILT_IN[name].options))
    def run_simulation(*, plot: Plot = True, quiet: Quiet = False, **options: Any) -> None:
        from ..api.experiment import add_shard_suffix
        from ..jobs.job import Job

        job, options = Job.from_options(get_spec(name), options), drop_unset(options)
        out = choose_result_path(add_shard_suffix(name, job), options, plot and not job.shard, True)
        _execute_and_report(lambda _: job, options | {"out": out, "quiet": quiet}, plot)

    run_simulation.__doc__ = f"{BUILT_IN[name].options.__doc__}\n\n{VALUES_HELP}"
    return run_simulation


@add_options(MODEL_OPTIONS | COMMON_OPTIONS)
def run(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A TOML file, your model's .py, or a stored result."),
    ],
    *,
    resume: Annotated[
        bool, typer.Option("--resume", help="Start the job, or continue it if its file exists.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the job's size without running it.")
    ] = False,
    simulation: ModelFile = None,
    plot: Plot = True,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Run an experiment file or your own model, or repeat a stored job.

    Options override the file's. With a model's file, --help lists that model's options.
    """
    from ..api.experiment import add_shard_suffix, read_experiment

    experiment = read_experiment(file, simulation, **options)
    job, options = experiment.job, experiment.options
    if dry_run:
        log_inputs(job)
        print_job(job)
        print(f"The result takes {format_size(job.size * job.row_bytes)} before compression.")
        return
    stem, plot = add_shard_suffix(file.stem, job), plot and experiment.plot and not job.shard
    options = ({"out": f"{stem}.h5"} if resume else {}) | options
    options["out"] = choose_result_path(stem, options, plot, reserve=True)
    options["quiet"] = quiet or options.get("quiet", False)
    _execute_and_report(experiment.select_job, options, plot, experiment.simulation, resume=resume)


@add_options(
    {name: replace(COMMON_OPTIONS[name], default=None) for name in ("runs", "design")}
    | MODEL_OPTIONS
    | EXECUTION_OPTIONS
)
def resume(
    file: File,
    *,
    simulation: ModelFile = None,
    discard_unfinished: Annotated[
        bool,
        typer.Option(
            "--discard-unfinished",
            help="Drop an unfinished extension first, and keep the finished result.",
        ),
    ] = False,
    plot: Plot = True,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Finish an interrupted job, or extend one with more runs, values or points.

    These are added to those that the job has, and only what is missing is computed.
    """
    from ..api.simulations import extend_stored_job

    out = file.with_suffix("") if file.suffix == ".partial" else file
    _execute_and_report(
        partial(extend_stored_job, out, drop_unset(options)),
        options | {"out": out, "quiet": quiet},
        plot,
        simulation,
        resume=True,
        discard_unfinished=discard_unfinished,
    )


@add_options({name: COMMON_OPTIONS[name] for name in ("runs", "seed")} | EXECUTION_OPTIONS)
def reproduce(
    *,
    paper: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="2008 or 2022, by default both; or catalog, to verify the templates.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIRECTORY", help="The directory to write; by default reproduction."),
    ] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Run both papers' experiments, and give a verdict on each of their claims."""
    from ..reproduction.claim import build_claims_table
    from ..reproduction.report import reproduce

    out = out or Path(find_unique_name("reproduction", lambda name: Path(name).exists()))
    claims = reproduce(out, paper=paper, overwrite=overwrite, quiet=quiet, **drop_unset(options))
    if not quiet:
        print_table(build_claims_table(claims), text_columns=9)
    print(f"Wrote {out / 'report.html'}")

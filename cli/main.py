"""The `fastevo` command."""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from ..kernels.support.threads import is_cli_process
from ..registry import BUILT_IN
from . import (
    fitting,
    languages,
    plotting,
    results,
    scoring,
    simulations,
    stationary,
    statistics,
    user_models,
)
from .error_handling import Command
from .signals import install_signal_handlers

app = typer.Typer(
    cls=user_models.Group,
    help="Simulate cultural language evolution. Start with: fastevo frontier --staged",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # importing rich would double the time of --help
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"fastevo {version('fastevo')}")
        raise typer.Exit


@app.callback()
def _add_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


for _name in BUILT_IN:
    app.command(_name, cls=Command)(simulations.create_simulation_command(_name))
for _command in (
    languages.languages, simulations.reproduce, user_models.new, simulations.run,
    simulations.resume, results.merge, results.show, plotting.plot, results.export, results.replay,
    scoring.score, stationary.stationary, statistics.compare, statistics.threshold,
    statistics.sensitivity, fitting.fit, user_models.models,
):  # fmt: skip
    app.command(cls=Command)(_command)


def main() -> None:
    gc.set_threshold(500_000)  # collections slow the large imports, which create no garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin
    os.environ.pop("MPLBACKEND", None)  # figures need none, and a notebook's may not be installed
    is_cli_process.set()
    # TBB is last, since it can hang at exit.
    os.environ.setdefault("NUMBA_THREADING_LAYER_PRIORITY", "omp workqueue tbb")
    install_signal_handlers()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="fastevo")
    except SystemExit as exit_request:
        with suppress(OSError):
            sys.stdout.flush()
        if exit_request.code and exit_request.code not in (1, 2):
            os._exit(int(exit_request.code))  # an interrupted compilation would delay a normal exit
        gc.freeze()  # skips the final garbage collection
        raise

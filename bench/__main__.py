"""Time fastevo against the baseline in bench/yardstick/, or profile it. Prints Markdown."""

import shutil
import tempfile
from collections.abc import Collection
from typing import Annotated

import typer

from . import (
    catalog,
    designs,
    laboratory,
    lexicon,
    posteriors,
    profiler,
    statistics,
    suites,
    user_models,
    worlds,
)
from .cases import CASES
from .measure import Rows, format_command_line

app = typer.Typer(help=__doc__, add_completion=False, no_args_is_help=True, rich_markup_mode=None)
Full = Annotated[bool, typer.Option("--full", help="Time all the baseline's runs, not a sample.")]
Names = Annotated[list[str] | None, typer.Argument()]
SUITES = {  # docs/speed.md shows these names.
    "games": suites.benchmark_game_counts,
    "start": suites.benchmark_startup,
    "kernels": suites.benchmark_kernels,
    "storage": suites.benchmark_storage,
    "statistics": statistics.benchmark_statistics,
    "checkpoints": suites.benchmark_checkpoints,
    "cluster": suites.benchmark_cluster,
    "points": designs.benchmark_points,
    "design_memory": designs.benchmark_design_memory,
    "runner": user_models.benchmark_runner,
    "ragged": user_models.benchmark_ragged_arrays,
    "template_games": user_models.benchmark_lexicon_games,
    "template_rounds": posteriors.benchmark_context_template,
    "templates": user_models.benchmark_templates,
    "catalog": catalog.benchmark_catalog,
    "committed_games": catalog.benchmark_committed_games,
    "columns": lexicon.benchmark_shared_prefixes,
    "networks": lexicon.benchmark_networks,
    "worlds_beside_yardstick": worlds.benchmark_large_worlds,
    "largest_worlds": worlds.benchmark_largest_worlds,
    "scoring": worlds.benchmark_scoring,
    "fitting": laboratory.benchmark_fitting,
    "chains": laboratory.benchmark_chains,
}


def print_table(rows: Rows) -> None:
    for index, row in enumerate(rows):
        print("| " + " | ".join(row) + " |", flush=True)
        if index == 0:
            print("|---" * len(row) + "|")


def select_names(names: list[str] | None, choices: Collection[str]) -> list[str]:
    """Return `names`, which must be among `choices`, or by default all the choices."""
    for name in names or ():
        if name not in choices:
            raise typer.BadParameter(f"{name!r} is not one of {', '.join(choices)}")
    return names or list(choices)


@app.command("headline")
def run_headline(full: Full = False) -> None:
    """Time the two papers' jobs and reproduce against the baseline."""
    print_table(suites.benchmark_paper_jobs(full))


@app.command("wide")
def run_cases(cases: Names = None, full: Full = False) -> None:
    """Time the named cases of bench/cases.py, or all of them."""
    print_table(suites.benchmark_cases(select_names(cases, CASES), full))


@app.command("parts")
def run_suites(names: Names = None) -> None:
    """Print the named smaller tables of docs/speed.md, or all of them."""
    for name in select_names(names, SUITES):
        print_table(SUITES[name]())
        print()


@app.command("profile", context_settings={"ignore_unknown_options": True})
def run_profiler(arguments: list[str]) -> None:
    """Profile a fastevo command line, or a case of bench/cases.py."""
    for tool in ("perf", "nm", "objdump", "addr2line"):
        if not shutil.which(tool):
            raise typer.BadParameter(f"the profiler needs {tool}: install perf and binutils")
    with tempfile.TemporaryDirectory() as directory:
        if len(arguments) == 1 and arguments[0] in CASES:
            command_line = format_command_line(CASES[arguments[0]])
            arguments = [*command_line.split(), "--out", f"{directory}/a.h5"]
        for table in profiler.profile_command(arguments):
            print()
            print_table(table)


app()

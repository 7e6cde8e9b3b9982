"""The `fit` command, which fits a learner to the trials in a CSV file."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import fastevo

from ..analysis.summary_table import Table
from ..options.csv_table import read_csv_table
from .csv_files import (
    check_numeric_labels,
    check_output_path,
    match_column,
    split_names,
    write_table,
)
from .options import Overwrite
from .tables import print_table

if TYPE_CHECKING:
    import pandas as pd

HEADER = ["prior", "error", "95% interval", "log-\nlikelihood", "parameters", "AIC", "delta\nAIC"]
BITS_NOTE = (
    "They are relative to the degenerate class, and fewer bits mean a higher prior. If a class's "
    "weight lies on its lower boundary, the trials fit best without that class, and its bits are "
    "the search's limit rather than an estimate."
)


def _print_inputs(result: pd.DataFrame) -> None:
    """Print the labels, since a mistyped one would enlarge the world."""
    attrs, counts = result.attrs, result.attrs["trial_counts"]
    print(
        f"{attrs['participant_count']:,} participants, {counts['train']:,} training trials, "
        f"{counts['test']:,} test trials"
    )
    for name, labels in (attrs["features"] | attrs["signal"]).items():
        print(f"  {name}: {', '.join(sorted(labels))}")


def _print_fit(result: pd.DataFrame) -> None:
    from ..analysis.formatting import format_number

    rows = [
        [
            prior,
            format_number(row.error, 4),
            "–"
            if math.isnan(row.error_low)
            else f"{format_number(row.error_low, 4)} to {format_number(row.error_high, 4)}",
            format_number(row.log_likelihood, 2),
            format_number(row.parameter_count),
            format_number(row.aic, 2),
            format_number(row.delta_aic, 2),
        ]
        for prior, row in result.iterrows()
    ]
    notes = ["The error is the probability of a wrong signal. A lower AIC is better."]
    if "fitted" in result.index:
        bits = result.filter(like="bits_").loc["fitted"].dropna()
        terms = (f"{name.removeprefix('bits_')} {value:z.2f}" for name, value in bits.items())
        notes.append(f"Fitted bits: {', '.join(terms).replace('_', '-')}. {BITS_NOTE}")
    notes += [f"{prior}: {note}." for prior, note in result["note"].items() if note]
    print_table(Table("", HEADER, rows, "\n".join(notes)))


def fit(
    file: Annotated[
        Path, typer.Argument(metavar="FILE.csv", help="A table with a row for each trial.")
    ],
    features: Annotated[
        str, typer.Option(metavar="COLUMNS", help="The columns that define a meaning.")
    ],
    signal: Annotated[
        str, typer.Option(metavar="COLUMNS", help="A column for each position of a signal.")
    ],
    by: Annotated[
        str, typer.Option(metavar="COLUMNS", help="The columns that identify a participant.")
    ] = "participant",
    phase: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column that holds train or test.")
    ] = "phase",
    prior: Annotated[
        str,
        typer.Option(help="The prior: classes, uniform or fitted. Several are compared by AIC."),
    ] = "classes",
    error: Annotated[
        float | None,
        typer.Option(
            help="Fix the probability of a wrong signal at this value instead of fitting it."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write the fit to this file instead of printing it."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a Bayesian learner to the training and test trials in a CSV file."""
    table = read_csv_table(file)
    if out:
        check_output_path(out, overwrite, file)
    feature_names, by_names = split_names(features, table), split_names(by, table)
    for name in table.columns.intersection([*feature_names, *by_names]):
        check_numeric_labels(table[name])
    result = fastevo.fit_learner(
        table.rename_axis(None),  # `fit_learner` would turn a named index into a column
        feature_names,
        split_names(signal, table),
        by_names,
        prior,
        error,
        phase=match_column(phase, table),
    )
    _print_inputs(result)
    if out:
        write_table(out, result.reset_index())
    else:
        _print_fit(result)

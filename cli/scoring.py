"""The `score` command, which scores the languages in a CSV file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import fastevo

from ..analysis.summary_table import Table
from ..errors import InputError
from ..options.csv_table import parse_numbers, read_csv_table
from .csv_files import (
    check_numeric_labels,
    check_output_path,
    match_column,
    parse_label,
    split_names,
    write_table,
)
from .options import Overwrite
from .tables import print_table

if TYPE_CHECKING:
    import pandas as pd


def _read_distances(path: Path) -> pd.DataFrame:
    import pandas as pd

    table = read_csv_table(path)
    label_name, *names = table.columns
    try:
        matrix = pd.DataFrame({name: parse_numbers(table, name) for name in names}, table.index)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return matrix.set_axis(pd.Index(table[label_name]))


def _get_sort_key(labels: pd.Index) -> pd.Index:
    """Return numeric `labels` as numbers, so that generation 10 follows generation 9."""
    numbers = labels.map(parse_label)
    return labels if numbers.hasnans else numbers


def _print_scores(scores: pd.DataFrame, label_count: int) -> None:
    from ..analysis.formatting import format_number

    def format_cell(name: str, value: float) -> str:
        if name == "structure_p" and value > 0:
            return f"{value:.3g}"
        return format_number(value, {"words": 0, "complexity": 1}.get(name, 3))

    header = list(scores.columns)
    rows = [
        [
            *row[:label_count],
            *map(format_cell, header[label_count:], row[label_count:], strict=True),
        ]
        for row in scores.itertuples(index=False)
    ]
    header[label_count:] = [
        name.replace("distinguished_", "distinguished\n") for name in header[label_count:]
    ]
    print_table(Table("", header, rows), label_count)


def score(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE.csv", help="A row for each meaning of each language."),
    ],
    features: Annotated[
        str, typer.Option(metavar="COLUMNS", help="The columns that define a meaning.")
    ],
    by: Annotated[
        str,
        typer.Option(
            metavar="COLUMNS",
            help="The columns that identify a language, such as chain,generation.",
            show_default=False,
        ),
    ] = "",
    word: Annotated[str, typer.Option(metavar="COLUMN", help="The column of words.")] = "word",
    generation: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of --by that numbers the generations."),
    ] = None,
    distance: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="A labelled matrix of distances between meanings."),
    ] = None,
    repeats: Annotated[
        str, typer.Option(help="For a meaning with several rows: error, last or modal.")
    ] = "error",
    ignore_case: Annotated[
        bool, typer.Option("--ignore-case", help="Convert words to lowercase.")
    ] = False,
    normalize: Annotated[
        bool, typer.Option(help="Divide an edit distance by the longer word's length.")
    ] = True,
    correlation: Annotated[str, typer.Option(help="pearson or spearman.")] = "pearson",
    permutations: Annotated[
        int, typer.Option(help="If positive, add a Mantel p-value from this many permutations.")
    ] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the scores instead of printing.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score the structure, cost, complexity and change of the languages in a CSV file."""
    table = read_csv_table(file)
    matrix = _read_distances(distance) if distance else None
    if out:
        check_output_path(out, overwrite, file, distance)
    feature_names, by_names = split_names(features, table), split_names(by, table)
    if not feature_names:
        raise InputError("`features` is empty, but it must name the columns that define a meaning")
    for name in table.columns.intersection([*feature_names, *by_names]):
        check_numeric_labels(table[name])
    scores = fastevo.score(
        table.rename_axis(None),  # `score` would turn a named index into a column
        match_column(word, table),
        feature_names,
        by_names,
        matrix,
        generation=generation and match_column(generation, table),
        repeats=repeats,
        ignore_case=ignore_case,
        normalize=normalize,
        correlation=correlation,
        permutations=permutations,
    )
    if by_names:
        scores = scores.sort_index(key=_get_sort_key).reset_index(allow_duplicates=True)
    if out is None:
        _print_scores(scores, len(by_names))
        return
    write_table(out, scores)

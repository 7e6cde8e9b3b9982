"""The column names, labels and output files of the commands that read a user's CSV table."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..options.csv_table import NUMBER
from ..storage.atomic import require_writable, write_atomically

if TYPE_CHECKING:
    import pandas as pd

MISSING_VALUE_MARKERS = {"NA", "N/A", "#N/A", "NaN", "nan", "NULL"}


def match_column(name: str, table: pd.DataFrame) -> str:
    """Return the only column of `table` that is `name` in any case, or else `name`."""
    matches = [column for column in table.columns if column.lower() == name.strip().lower()]
    return matches[0] if len(matches) == 1 else name.strip()


def split_names(text: str, table: pd.DataFrame) -> list[str]:
    """Split `text` at commas, unless it is the name of one column."""
    names = [text] if text in table else text.split(",")
    return [match_column(name, table) for name in names if name.strip()]


def parse_label(label: str) -> float | None:
    text = label.replace(",", ".")
    return float(text) if NUMBER.fullmatch(text) and len(text) < 16 else None


def check_numeric_labels(column: pd.Series) -> None:
    """In a column of numbers, reject labels that would silently become further categories."""
    labels = column[column != ""].drop_duplicates()
    is_marker = labels.isin(MISSING_VALUE_MARKERS)
    numbers = labels[~is_marker].map(parse_label)
    if numbers.empty or numbers.hasnans:
        return
    if is_marker.any():
        row = is_marker.idxmax()
        raise InputError(
            f"column {column.name!r} holds numbers, but {labels[row]!r} in row {row}. Fill or drop "
            "that row"
        )
    if numbers.duplicated().any():
        first, second = numbers.index[numbers == numbers[numbers.duplicated()].iloc[0]][:2]
        raise InputError(
            f"column {column.name!r} holds {labels[first]!r} in row {first} and {labels[second]!r} "
            f"in row {second}, which are the same number. Use one spelling"
        )


def check_output_path(out: Path, overwrite: bool, *input_paths: Path | None) -> None:
    if out.suffix.lower() != ".csv":
        raise InputError(f"`out` is {out}, but its name must end in .csv")
    if out.exists() and any(out.samefile(path) for path in input_paths if path):
        raise InputError(f"`out` is {out}, which is an input file")
    require_writable(out, overwrite)


def write_table(out: Path, table: pd.DataFrame) -> None:
    from ..storage.csv_writer import format_csv_table

    with write_atomically(out) as temporary_path:
        temporary_path.write_bytes(format_csv_table(table))
    print(f"Wrote {out}")

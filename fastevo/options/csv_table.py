"""The reader of the CSV tables that users save: words, trials and designs."""

import csv
import io
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    import pandas as pd

DELIMITERS = ",;\t"
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _parse_rows(text: str, delimiter: str) -> dict[int, list[str]]:
    """Return the non-empty rows of `text` by row number, all as wide as the first."""
    lines = io.StringIO(text, newline="")
    rows: list[list[str]] = []
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            rows.append([cell.strip() for cell in row])
    except csv.Error as error:
        raise InputError(f"row {len(rows) + 1} has a misplaced quotation mark ({error})") from None
    numbered_rows = {number: row for number, row in enumerate(rows, 1) if any(row)}
    header_number, header = next(iter(numbered_rows.items()), (0, []))
    for number, row in numbered_rows.items():
        if len(row) < len(header) or any(row[len(header) :]):
            raise InputError(
                f"row {number} has {len(row)} cell(s), but the header in row {header_number} has "
                f"{len(header)}. The header must come first, and a cell that contains "
                f"{delimiter!r} must be quoted"
            )
        del row[len(header) :]
    return numbered_rows


def _parse_table(text: str) -> pd.DataFrame:
    import pandas as pd

    header_line = re.search(r"[^\r\n]*[^\s,;][^\r\n]*", re.sub(r'"[^"]*"', "x", text))
    header_text = header_line[0] if header_line else ""
    # A name may contain another delimiter, as in `shape;size (cm, rounded)`.
    candidates = sorted(filter(header_text.count, DELIMITERS), key=header_text.count, reverse=True)
    delimiter = candidates[0] if candidates else ","
    if len(candidates) > 1 and header_text.count(delimiter) == header_text.count(candidates[1]):
        raise InputError(
            f"the delimiter is ambiguous, since the header row has {delimiter!r} as often as "
            f"{candidates[1]!r}; quote the column names"
        )
    rows = _parse_rows(text, delimiter)
    if len(rows) < 2:
        raise InputError("the table needs a header row and at least one row below it")
    cells = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="row"), dtype=str)
    cells = cells.loc[:, (cells != "").any()]
    names = pd.Index([name or f"column {index + 1}" for index, name in cells.iloc[0].items()])
    if names.has_duplicates:
        raise InputError(
            f"the header in row {cells.index[0]} names {names[names.duplicated()][0]!r} twice"
        )
    table = cells.iloc[1:].set_axis(names, axis=1)
    table.attrs.update(delimiter=delimiter, header_row=int(cells.index[0]))
    return table


def read_csv_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a UTF-8 table whose delimiter is a comma, a semicolon or a tab.

    Every cell is stripped text, and an empty one is "". Wholly empty rows and columns are
    skipped, and a column without a name is called "column N". The index holds the row numbers
    that a spreadsheet shows, and `attrs` holds `delimiter` and `header_row`.
    """
    try:
        text = Path(path).read_bytes().decode("utf-8-sig")
        if "\0" in text:  # UTF-16 without a byte order mark
            raise UnicodeError
        return _parse_table(text)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_numbers(table: pd.DataFrame, name: str) -> pd.Series:
    """Return the column `name` of a result of `read_csv_table` as integers, or else as floats.

    Unless the delimiter is a comma, the decimal mark may be a comma. Then 1.200 and 1,200 are
    rejected as ambiguous, unless another cell shows that the mark is the decimal one.
    """
    import pandas as pd

    cells = table[name]

    def reject_cells(is_invalid: pd.Series, problem: str) -> None:
        if is_invalid.any():
            row = is_invalid.idxmax()
            content = f"holds {cells[row]!r} in row {row}, {problem}"
            raise InputError(
                f"column {name!r} {content if cells[row] else f'is empty in row {row}'}"
            )

    allows_comma = table.attrs["delimiter"] != ","
    texts = cells.str.replace(",", ".") if allows_comma else cells
    reject_cells(~texts.str.fullmatch(NUMBER), "which is not a number")
    if allows_comma:
        is_ambiguous = cells.str.fullmatch(GROUPED_THOUSANDS)
        has_comma, has_point = (cells.str.contains(mark, regex=False) for mark in ",.")
        reject_cells(has_point & has_comma.any(), "but other rows have a decimal comma")
        if not ((has_comma | has_point) & ~is_ambiguous).any():
            reject_cells(
                is_ambiguous,
                "which is ambiguous; remove a thousands separator, or append 0 to a decimal",
            )
    is_integer = not texts.str.contains("[.eE]").any()
    return pd.Series(list(map(int if is_integer else float, texts)), cells.index, name=name)

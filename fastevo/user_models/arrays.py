"""Array parameters: reading one from Python or a file, as the JSON data that a job stores."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..jobs.specification import Array
from ..options.parsers import LabeledValue, ValidationError, split_values

MAX_ELEMENT_COUNT = 10**6
MAX_CSV_BYTES = 40 * 10**6  # enough for that many numbers at full precision
DTYPES = {"b": "bool", "i": "int64", "u": "int64", "f": "float64"}  # by NumPy's kind


def _check_element_count(count: int) -> None:
    if count > MAX_ELEMENT_COUNT:
        raise ValidationError(f"it exceeds the limit of {MAX_ELEMENT_COUNT:,} elements")


def _read_npy(path: Path) -> Array:
    try:  # This reads only the header, and refuses pickled objects.
        return np.lib.format.open_memmap(path, "r")
    except Exception as error:  # a damaged header raises one of several types
        raise ValidationError(f"it is not a .npy file of numbers: {error!s:.200}") from None


def _check_csv_size(text: str) -> None:
    """Refuse a table that is clearly past the limit, which would be slow to parse."""
    rows = re.finditer(r"^[^\s#%,;]", text, re.MULTILINE)
    tokens = re.finditer(r"[^\s,;|]*[,;|]|[^\s,;|]+", text)
    # A header adds a row; a decimal comma and a row name each add a token to an element.
    for matches, max_count in [(rows, MAX_ELEMENT_COUNT + 1), (tokens, 3 * MAX_ELEMENT_COUNT + 2)]:
        if next(islice(matches, max_count, None), None):
            _check_element_count(max_count)


def _parse_csv(text: str) -> Array:
    """Return the numbers in `text`, without any header and row names."""
    from ..networks.delimited_text import MISSING_VALUES, parse_table  # which imports pandas

    _check_csv_size(text)
    if match := re.search(r"^[#%][^\s#%].*", text, re.MULTILINE):  # such as #DIV/0!
        raise ValidationError(
            f"its line {match[0]:.60} is neither numbers nor a comment, which starts with '# '"
        )
    (_, fields, numbers), line_numbers, _ = parse_table(text, missing_values=())
    has_row_names = not fields[0, 0] and fields.shape[1] > 1
    titles = list(fields[0, int(has_row_names) :])
    is_numbered = titles == [str(index) for index in range(len(titles))]
    are_words = np.isnan(numbers[0]).all() and all(
        title[:1].isalpha() and title not in MISSING_VALUES for title in titles
    )
    if is_numbered and not has_row_names and len(fields) > 1:
        raise ValidationError(
            f"its first line, {','.join(titles):.60}, may be data or the default header of pandas. "
            "If it is data, write its 0 as 0.0; otherwise delete it"
        )
    if (are_words or is_numbered) and len(fields) > 1:
        body = np.s_[1:, int(has_row_names) :]
        fields, numbers, line_numbers = fields[body], numbers[body], line_numbers[1:]
    for row, column in np.argwhere(np.isnan(numbers)):
        if (field := fields[row, column]).lower() != "nan":
            problem = f"{field:.60}, not a number such as 2.5" if field else "a missing value"
            raise ValidationError(f"line {line_numbers[row]} has {problem}")
    return numbers.ravel() if 1 in numbers.shape else numbers


def _read_csv(path: Path) -> Array:
    if path.stat().st_size > MAX_CSV_BYTES:
        raise ValidationError(f"it is larger than {MAX_CSV_BYTES // 10**6} MB, which is the limit")
    try:
        return _parse_csv(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise ValidationError(
            "that file is not UTF-8 text; save it as UTF-8, or as CSV UTF-8"
        ) from None


READERS = {".npy": _read_npy, ".csv": _read_csv}


def _convert_array(value: Any, dtype: str | None) -> Array:
    """Return `value` as an array of `dtype`, or by default of the 64-bit type of its kind."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValidationError("its rows must have equal lengths") from None
    _check_element_count(array.size)
    if array.dtype.kind not in DTYPES or not array.ndim or np.ma.is_masked(value):
        raise ValidationError("it must be an array of numbers, with no masked elements")
    with np.errstate(invalid="ignore"):
        converted = array.astype(dtype or DTYPES[array.dtype.kind])
    if converted.dtype.kind != "f" and (is_changed := converted != array).any():
        raise ValidationError(f"its element {array[is_changed][0]} is no {converted.dtype}")
    return converted


def parse_array(value: Any, dtype: str | None = None) -> LabeledValue:
    """Parse an array, a nested list of numbers, or the path of a file."""
    if isinstance(value, LabeledValue):
        return value
    label = None
    if isinstance(value, str | os.PathLike):
        path = Path(value).expanduser()
        if path.suffix.lower() not in READERS or not path.is_file():
            raise ValidationError("it must be an array, or a .npy or .csv file that exists")
        value, label = READERS[path.suffix.lower()](path), path.name
    array = _convert_array(value, dtype)
    data = {"dtype": array.dtype.name, "shape": [*array.shape], "values": array.ravel().tolist()}
    return LabeledValue.from_data(data, label)


def split_arrays(value: Any) -> Iterator[Any]:
    """Split a list of arrays or files. A nested list of numbers is one array."""

    def is_array_or_file(entry: Any) -> bool:
        return isinstance(entry, str | os.PathLike) or bool(getattr(entry, "ndim", 0))

    if isinstance(value, str):
        yield from split_values(value)
    elif isinstance(value, list | tuple) and any(map(is_array_or_file, value)):
        for entry in value:
            yield from split_arrays(entry)
    else:
        yield value


def resolve_array_paths(value: Any, directory: Path) -> Any:
    entries = [
        directory / Path(entry).expanduser() if isinstance(entry, str) else entry
        for entry in split_arrays(value)
    ]
    return entries[0] if len(entries) == 1 else entries


def describe_array(array: LabeledValue) -> str:
    """Return the line that tells the user what was read."""
    return f"Read {array}: shape {tuple(array.data['shape'])}, {array.data['dtype']}."


def build_array(array: LabeledValue) -> Array:
    return np.array(array.data["values"], array.data["dtype"]).reshape(array.data["shape"])

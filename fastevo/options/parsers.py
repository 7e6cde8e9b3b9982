"""Parsers for the values of options: numbers, names, lists and ranges.

A parser takes one value, as typed or as passed from Python, and returns its canonical form. It
raises `ValidationError` with the allowed values.
"""

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal, DecimalException
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

MAX_VALUE_COUNT = 1_000_000
MAX_RANGE_EXPONENT = 999  # of a number in a range, so that decimal arithmetic cannot overflow

type Parser = Callable[[Any], Any]


class ValidationError(Exception):
    """A value is invalid. The message completes the sentence "eta is 2, but ..."."""


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]


@dataclass(frozen=True)
class LabeledValue:
    """A user's graph, prior or frequencies. An edited file is another value with the same label."""

    label: str
    digest: str
    data: Any = field(compare=False, repr=False)
    report: str = field(default="as stored with the job", compare=False)  # on how it was read

    @classmethod
    def from_data(cls, data: Any, label: str | None = None, **fields: str) -> Self:
        digest = hashlib.sha256(json.dumps(data).encode()).hexdigest()
        return cls(label or f"custom-{digest[:6]}", digest, data, **fields)

    def __str__(self) -> str:
        return self.label


type Label = str | LabeledValue


def _parse_decimal(value: Any) -> Decimal:
    """Return `value` as a decimal, or NaN if it is not a number."""
    try:
        return Decimal(str(value))
    except DecimalException:
        return Decimal("NaN")


@dataclass(frozen=True)
class NumberParser:
    low: float
    high: float
    is_integer: bool = False
    excludes_high: bool = False

    def __call__(self, value: Any) -> float:
        is_float = type(value) is float and math.isfinite(value) and not self.is_integer
        exact: Any = value if is_float else _parse_decimal(value)  # which is slow for a design
        if is_float or exact.is_finite():
            # Rounded to 12 digits, since a threshold of 0.9000000000000001 differs from 0.9.
            number = float(exact) if self.is_integer else float(f"{float(exact):.12g}") + 0.0
            if self.low <= number < self.high or (number == self.high and not self.excludes_high):
                if not self.is_integer:
                    return number
                if exact == int(exact):
                    return int(exact)
        noun = "a whole number" if self.is_integer else "a number"
        relation = "up to but not including" if self.excludes_high else "to"
        raise ValidationError(f"it must be {noun} from {self.low:,} {relation} {self.high:,}")


def make_integer_parser(low: int, high: int) -> NumberParser:
    return NumberParser(low, high, is_integer=True)


def make_choice_parser(*choices: str) -> Parser:
    def parse_choice(value: Any) -> str:
        if not isinstance(value, str) or value.strip().lower() not in choices:
            raise ValidationError(f"it must be one of {', '.join(choices)}")
        return value.strip().lower()

    return parse_choice


def parse_flag(value: Any) -> bool:
    if value not in (True, False):
        raise ValidationError("it must be true or false")
    return bool(value)


def parse_shard(value: Any) -> tuple[int, int]:
    """Parse the text I/N, or the pair (I, N)."""
    numbers = value.split("/") if isinstance(value, str) else list(split_values(value))
    with suppress(ValidationError, ValueError):
        number, count = (int(make_integer_parser(1, 10**6)(text)) for text in numbers)
        if number <= count:
            return number, count
    raise ValidationError("it must be I/N, the I-th of N shards, with I from 1 to N")


def parse_path(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or not Path(value).name:
        raise ValidationError("it must name a file")
    return Path(value).expanduser()


def parse_table_source(value: Any) -> Any:
    """Return a pandas DataFrame as it is, or the path of a file."""
    if hasattr(value, "columns") and hasattr(value, "iloc"):
        return value
    if not isinstance(value, str | os.PathLike):
        raise ValidationError("it must be a pandas DataFrame or a CSV file")
    return parse_path(value)


def get_labeled_entries(value: Any) -> dict[Any, Any] | None:
    """Return the entries of a dict, a Series or a DataArray, or None if it has no labels."""
    if hasattr(value, "to_series") and getattr(value, "indexes", None):
        value = value.to_series()
    if not hasattr(value, "items"):
        return None
    entries = dict(value.items())
    if len(entries) < len(value):
        raise ValidationError("some of its labels are repeated")
    has_default_index = hasattr(value, "index") and list(entries) == list(range(len(entries)))
    return None if has_default_index else entries


def split_values(value: Any) -> Iterator[Any]:
    """Yield the entries of a list, or of text with commas. Anything else is one entry."""
    if isinstance(value, str):
        yield from (text.strip() for text in value.strip().removesuffix(",").split(","))
    elif hasattr(value, "ndim") and value.ndim == 0:  # a NumPy or xarray scalar
        yield getattr(value, "values", value)[()]
    elif isinstance(value, Iterable) and not isinstance(value, Mapping):
        for entry in value:
            yield from split_values(entry)
    else:
        yield value


def expand_ranges(value: Any) -> Iterator[Any]:
    """Yield `split_values(value)`, with each inclusive range first:last:step as its decimals."""
    for entry in split_values(value):
        if not (isinstance(entry, str) and ":" in entry):
            yield entry
            continue
        numbers = [_parse_decimal(text) for text in entry.split(":")]
        if len(numbers) > 3 or not all(
            number.is_finite() and abs(number.adjusted()) < MAX_RANGE_EXPONENT for number in numbers
        ):
            raise ValidationError("a range must be first:last or first:last:step, in numbers")
        first, last, step = [*numbers, Decimal(1)][:3]
        if step <= 0 or last < first:
            raise ValidationError("that range is empty: it must increase, by a step above 0")
        if (last - first) / step >= MAX_VALUE_COUNT:
            raise ValidationError(f"it may have at most {MAX_VALUE_COUNT:,} values")
        yield from (first + i * step for i in range(int((last - first) / step) + 1))


def format_integers(values: Sequence[int]) -> str:
    """Return the text that `expand_ranges` expands to `values`: a range if they form a long one."""
    steps = {later - earlier for earlier, later in pairwise(values)}
    if len(values) > 4 and len(steps) == 1 and min(steps) > 0:
        return f"{values[0]}:{values[-1]}:{steps.pop()}".removesuffix(":1")
    return ",".join(map(str, values))


def sort_distinct(values: Iterable[Any]) -> tuple[Any, ...]:
    """Remove duplicates. Numbers are sorted with None last; names keep their order."""
    distinct_values = list(dict.fromkeys(values))
    if any(issubclass(kind, str | LabeledValue) for kind in set(map(type, distinct_values))):
        return tuple(distinct_values)
    numbers = sorted(value for value in distinct_values if value is not None)
    return (*numbers, None) if len(numbers) < len(distinct_values) else tuple(numbers)

"""Option declarations. Each option is one field of a dataclass.

That field defines the Python signature, the command line, experiment files and the provenance of
results. This module does not import NumPy, so that --help is fast.
"""

import reprlib
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from ..errors import InputError, suggest_name
from .parsers import (
    MAX_VALUE_COUNT,
    LabeledValue,
    Parser,
    ValidationError,
    expand_ranges,
    make_integer_parser,
    parse_flag,
    parse_path,
    parse_shard,
    parse_table_source,
    sort_distinct,
)

# One value, several, or text as on the command line: "0.5,0.8" or "1:6:0.25".
Ints = int | Iterable[int] | str
Floats = float | Iterable[float] | str
Names = str | Iterable[str]
File = str | PathLike[str]


@dataclass(frozen=True)
class Option:
    help: str
    parse: Parser
    default: Any = None  # copied from the field
    python_only: bool = False
    is_multivalued: bool = False  # it expands to several values, so it cannot select one cell
    alias_of: str | None = None  # the parameter that it is a shorthand for
    # For a value that names files: takes its value in an experiment file, and that directory.
    resolve_path: Callable[[Any, Path], Any] | None = None

    def validate(self, name: str, value: Any) -> Any:
        return parse_value(name, value, self.parse)


@dataclass(frozen=True)
class Parameter(Option):
    """A parameter of a model. Several values make it a dimension of the result."""

    split: Callable[[Any], Iterable[Any]] = expand_ranges
    # If its value is None, it takes derive(*the values of the parameters in depends_on).
    depends_on: tuple[str, ...] = ()
    derive: Callable[..., Any] | None = None
    unset: str = "default"  # how messages spell the value None

    def validate(self, name: str, value: Any) -> tuple[Any, ...]:
        if value is None and self.default is None:
            return (None,)
        entries = parse_value(name, value, lambda v: [*islice(self.split(v), MAX_VALUE_COUNT + 1)])
        if not 0 < len(entries) <= MAX_VALUE_COUNT:
            raise InputError(
                f"`{name}` is {_format_value(value)}, but it must have from 1 to "
                f"{MAX_VALUE_COUNT:,} values"
            )
        return merge_values(name, (parse_value(name, entry, self.parse) for entry in entries))


def is_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def merge_values(name: str, values: Iterable[Any]) -> tuple[Any, ...]:
    """Return the distinct `values` of the parameter `name`, whose labels must be distinct too."""
    distinct_values, labels = sort_distinct(values), set()
    for label in (str(value) for value in distinct_values if isinstance(value, LabeledValue)):
        if label in labels:
            raise InputError(f"`{name}` has two different values called {label}; rename one")
        labels.add(label)
    return distinct_values


def _format_value(value: Any) -> str:
    is_container = isinstance(value, Iterable) and not isinstance(value, str)
    return (reprlib.repr(value) if is_container else str(value))[:200] or "empty"


def parse_value(name: str, value: Any, parse: Parser) -> Any:
    """Return `parse(value)`, or raise an InputError that names the option and its value."""
    try:
        return parse(value)
    except ValidationError as error:
        raise InputError(f"`{name}` is {_format_value(value)}, but {error}") from None


def get_option_specs(options_class: type) -> dict[str, Option]:
    """Return a dataclass's options: the model's first, then those common to all models."""
    options = {
        field.name: replace(get_args(field.type)[1], default=field.default)
        for field in fields(options_class)
    }
    common_names = {field.name for field in fields(CommonOptions)}
    return dict(sorted(options.items(), key=lambda item: item[0] in common_names))


def validate_options(options: Mapping[str, Option], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` in canonical form, without those that are None."""
    for name in values:
        if name not in options:
            suggestion = suggest_name(name, (f"`{option}`" for option in options))
            raise InputError(f"there is no option `{name}` here; {suggestion}")
    return {name: options[name].validate(name, v) for name, v in values.items() if v is not None}


@dataclass(frozen=True, kw_only=True)
class ExecutionOptions:
    """Where runs are executed. No result depends on these options."""

    threads: Annotated[
        int | None,
        Option(
            "The number of threads. The default and maximum is the number of available cores.",
            make_integer_parser(1, 100_000),
        ),
    ] = None
    scheduler: Annotated[str | None, Option("Run on the Dask scheduler at this address.", str)] = (
        None
    )
    client: Annotated[
        Any, Option("Run on this Dask client's workers.", lambda client: client, python_only=True)
    ] = None
    quiet: Annotated[
        bool | None,
        Option(
            "Show no progress; by default it shows only in a notebook.",
            parse_flag,
            python_only=True,
        ),
    ] = None

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Validate this class's options in `values`, and ignore any others."""
        options = get_option_specs(cls)
        return cls(**validate_options(options, {name: values.get(name) for name in options}))

    @property
    def is_quiet(self) -> bool:
        return not is_notebook() if self.quiet is None else self.quiet


@dataclass(frozen=True, kw_only=True)
class CommonOptions(ExecutionOptions):
    """The options of every simulation."""

    design: Annotated[
        Any,
        Option(
            "A CSV file of parameter combinations to run instead of a full grid, with a column for "
            "each parameter and a row for each combination. From Python, also a DataFrame.",
            parse_table_source,
            resolve_path=lambda value, directory: (
                directory / parse_value("design", value, parse_path)
            ),
        ),
    ] = None
    runs: Annotated[
        int,
        Option(
            "The number of runs for each combination of parameter values.",
            make_integer_parser(1, 10**8),
        ),
    ] = 100
    seed: Annotated[
        int | None,
        Option(
            "The random seed. By default a new one is drawn, printed and stored.",
            make_integer_parser(0, 2**53 - 1),
        ),
    ] = None
    shard: Annotated[
        str | tuple[int, int] | None,
        Option(
            "I/N: run only the I-th of N parts of the job, for merge to join. Requires a seed.",
            parse_shard,
        ),
    ] = None
    out: Annotated[
        File | None,
        Option(
            "The HDF5 file to write.",
            parse_path,
            resolve_path=lambda value, directory: directory / parse_value("out", value, parse_path),
        ),
    ] = None
    overwrite: Annotated[bool, Option("Replace the output file if it exists.", parse_flag)] = False

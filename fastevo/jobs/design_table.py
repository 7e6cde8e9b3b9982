"""Parsing the option `design`, which is a DataFrame or a CSV file, for a model's parameters."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InputError, suggest_name
from ..options.csv_table import parse_numbers, read_csv_table
from ..options.declarations import Parameter, parse_value
from ..options.parsers import expand_ranges
from .design import MAX_POINT_COUNT, POINT_DIM, Design, check_point_count, format_point
from .specification import ModelSpec

if TYPE_CHECKING:
    from pandas import DataFrame, Series


class DesignTable(NamedTuple):
    """A design before its values are parsed."""

    columns: dict[str, list[Any]]  # by parameter; an empty field is None
    format_row: Callable[[int], str]  # names a row in a message
    directory: Path | None = None  # that paths in a file are relative to


def _match_parameter(title: Any, spec: ModelSpec, source: str) -> str:
    """Return the parameter that a column's title names. It is spelled as a key in TOML is."""
    name = str(title).strip().lstrip("-").replace("-", "_").replace(" ", "_")
    matches = [known_name for known_name in spec.options if known_name.lower() == name.lower()]
    name = matches[0] if len(matches) == 1 else name
    if name in spec.parameters:
        return name
    if name in spec.options:
        alias_of = spec.options[name].alias_of
        hint = f"use the column {alias_of}" if alias_of else f"give `{name}` for the whole job"
    else:
        hint = suggest_name(name, spec.parameters) if spec.parameters else "it has none"
    raise InputError(
        f"{source} has the column {title!r:.60}, which is not a parameter of {spec.name}; {hint}"
    )


def _read_file(path: Path) -> DataFrame:
    """Read a CSV file as text, without the row numbers that pandas and R write by default."""
    if not path.is_file():
        raise InputError(f"`design` is {path}, but there is no such file")
    with path.open(encoding="latin-1") as file:  # any bytes; parsing would take much longer
        lines = (line for line in file if line.strip(",;\t \n"))
        check_point_count(sum(1 for _ in islice(lines, MAX_POINT_COUNT + 2)) - 1)
    frame = read_csv_table(path)
    numbers = list(map(str, range(len(frame) + 1)))
    has_row_numbers = "column 1" in frame and frame["column 1"].tolist() in (
        numbers[:-1],
        numbers[1:],
    )
    return frame.drop(columns="column 1") if has_row_numbers else frame


def _convert_fields(frame: DataFrame, title: str, parameter: Parameter, path: Path) -> Series:
    """Return a file's column, with NaN for an empty field and with decimal commas converted."""
    column = frame[title].astype(object).where(frame[title] != "")
    if parameter.split is expand_ranges and frame.attrs["delimiter"] != ",":
        is_number = frame[title].str.fullmatch(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
        try:
            column[is_number] = parse_numbers(frame[is_number], title)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return column


def read_design_table(value: Any, spec: ModelSpec) -> DesignTable:
    if POINT_DIM in {*spec.parameters, *spec.output_dims, *spec.get_variables(spec.defaults)}:
        raise InputError(
            f"`design` adds the dimension {POINT_DIM}, but {spec.name} has its own use for that "
            "name; rename it in the model"
        )
    path = value if isinstance(value, Path) else None
    frame, source = (_read_file(path), str(path)) if path else (value, "`design`")
    check_point_count(len(frame))
    columns: dict[str, list[Any]] = {}
    for title, column in frame.items():
        name = _match_parameter(title, spec, source)
        if name in columns:
            raise InputError(f"{source} has two columns for {name}")
        if path:
            column = _convert_fields(frame, title, spec.parameters[name], path)
        elif column.dtype.kind == "f" and column.dtype.itemsize < 8:
            column = column.astype(str).astype(float)  # a float32 0.1 is 0.1, as in a grid
        columns[name] = column.astype(object).where(column.notna(), None).tolist()
    if frame.empty:
        raise InputError(f"{source} has no {'rows' if columns else 'columns'}")
    if path:
        row_numbers = frame.index
        return DesignTable(columns, lambda i: f"row {row_numbers[i]} of {path}", path.parent)
    return DesignTable(columns, format_point)


def _get_single_entry(name: str, parameter: Parameter, directory: Path | None, field: Any) -> Any:
    """Return the one value in `field`, as `parameter.parse` takes it."""
    if field is None:
        if parameter.default is not None or parameter.derive:
            raise InputError(f"the column {name} has no value")
        return None
    if directory and parameter.resolve_path:
        field = parameter.resolve_path(field, directory)
    entries = parse_value(name, field, lambda value: [*islice(parameter.split(value), 2)])
    if len(entries) != 1:
        raise InputError(f"`{name}` is {field!s:.200}, but a point has exactly one value")
    return entries[0]


def _parse_entry(name: str, parameter: Parameter, entry: Any) -> Any:
    return None if entry is None else parse_value(name, entry, parameter.parse)


def _index_fields(fields: list[Any]) -> tuple[list[Any], list[int]]:
    """Return the distinct `fields`, so that a file is read once, and each field's index there."""
    keys: list[Any] = fields
    if set(map(type, fields)) not in ({float}, {int}, {str}):  # 1 == True, and a list has no hash
        keys = [field if isinstance(field, str) else id(field) for field in fields]
    field_by_key = dict(zip(keys, fields, strict=True))
    index_by_key = {key: index for index, key in enumerate(field_by_key)}
    return list(field_by_key.values()), list(map(index_by_key.__getitem__, keys))


def parse_design(
    table: DesignTable, spec: ModelSpec, options: Mapping[str, Any]
) -> tuple[Design, dict[str, Any]]:
    """Return the design and the prepared `options`, which may say how to read a field's file."""
    entries: dict[str, list[Any]] = {}
    indices: dict[str, list[int]] = {}

    def map_column(name: str, function: Callable[[Any], Any], values: list[Any]) -> list[Any]:
        """Apply `function` to a column's distinct `values`, and name the row of any error."""
        results: list[Any] = []
        try:
            for value in values:
                results.append(function(value))
        except InputError as error:
            row = indices[name].index(len(results))
            raise InputError(f"{table.format_row(row)}: {error}") from None
        return results

    for name, parameter in spec.parameters.items():
        if name in table.columns:
            entries[name], indices[name] = _index_fields(table.columns[name])
            are_numbers = set(map(type, entries[name])) <= {int, float}
            if not (are_numbers and parameter.split is expand_ranges):
                get_entry = partial(_get_single_entry, name, parameter, table.directory)
                entries[name] = map_column(name, get_entry, entries[name])
    prepared, columns = dict(spec.prepare_options({**options, **entries})), {}
    for name in entries:
        parse = partial(_parse_entry, name, spec.parameters[name])
        values = map_column(name, parse, prepared.pop(name))
        columns[name] = tuple(map(values.__getitem__, indices[name]))
    return Design(columns), prepared

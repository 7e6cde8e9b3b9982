"""Creating the option that parses each declared parameter of a user's model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ..networks.options import NETWORK_PARAMETER, NETWORK_VALUES
from ..options.declarations import Parameter
from ..options.parsers import (
    LabeledValue,
    NumberParser,
    ValidationError,
    make_integer_parser,
    split_values,
)
from .arrays import parse_array, resolve_array_paths, split_arrays
from .tuples import parse_tuple, split_tuples
from .worlds import parse_world


def _parse_int(value: Any) -> int:
    try:
        return int(make_integer_parser(-(10**18), 10**18)(value))
    except ValidationError:
        raise ValidationError("it must be a whole number, of at most 18 digits") from None


def _parse_float(value: Any) -> float:
    if str(value).lower() in ("inf", "-inf"):
        return float(value)
    try:
        return NumberParser(-math.inf, math.inf)(value)
    except ValidationError:
        raise ValidationError("it must be a number") from None


def _parse_bool(value: Any) -> bool:
    if str(value).lower() not in ("true", "false", "1", "0"):
        raise ValidationError("it must be true or false")
    return str(value).lower() in ("true", "1")


def _split_text(value: Any) -> Iterator[Any]:
    """Split at commas. Whitespace is part of a value, unless it pads a value in such a list."""
    if isinstance(value, str):
        fields = value.removesuffix(",").split(",")
        yield from ((field.strip() or field) if "," in value else field for field in fields)
    elif isinstance(value, list | tuple) or getattr(value, "ndim", None):
        for entry in value:
            yield from _split_text(entry)
    else:
        yield from split_values(value)


def _parse_text(value: Any, choices: list[str] | None = None) -> str:
    if choices and isinstance(value, str) and value not in choices:
        value = value.strip()
    if not isinstance(value, str) or (choices and value not in choices):
        allowed = f"one of {', '.join(choices)}" if choices else "text"
        raise ValidationError(f"it must be {allowed}")
    return str(value)


# By a declaration's type. Each `help` follows the user's description of the parameter.
PARAMETER_TYPES = {
    "int": Parameter("", _parse_int),
    "float": Parameter("", _parse_float),
    "bool": Parameter("true or false.", _parse_bool, split=split_values),
    "str": Parameter("", _parse_text, split=_split_text),
    "tuple[int, ...]": Parameter(
        "Whole numbers, as in 5,10,20. Give it again for each further value of a sweep.",
        partial(parse_tuple, parse_element=_parse_int),
        split=split_tuples,
    ),
    "tuple[float, ...]": Parameter(
        "Numbers, as in 0.5,1,2. Give it again for each further value of a sweep.",
        partial(parse_tuple, parse_element=_parse_float),
        split=split_tuples,
    ),
    "array": Parameter(
        "An array, or a .npy or .csv file.",
        parse_array,
        split=split_arrays,
        resolve_path=resolve_array_paths,
    ),
    "network": replace(NETWORK_PARAMETER, help=f"One of {NETWORK_VALUES}"),
    "world": Parameter(
        "The number of values of each feature, as in 2x2 or 3x3.", parse_world, split=split_values
    ),
}


def create_parameter(name: str, declaration: dict[str, Any]) -> Parameter:
    parameter, default = PARAMETER_TYPES[declaration["type"]], declaration.get("default")
    if choices := declaration.get("choices"):
        parse_choice = partial(_parse_text, choices=choices)
        parameter = replace(parameter, help=f"One of {', '.join(choices)}.", parse=parse_choice)
    if dtype := declaration.get("dtype"):
        parameter = replace(parameter, parse=partial(parse_array, dtype=dtype))
    if isinstance(default, dict):
        default = LabeledValue.from_data(default["data"], default["name"])
    help_text = " ".join(filter(None, [declaration["help"], parameter.help]))
    return replace(parameter, help=help_text or f"The model's {name}.", default=default)

"""Tuple parameters, which a job stores as text such as 5,10,20."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ..options.parsers import Parser, ValidationError, expand_ranges, format_integers

MAX_TUPLE_LENGTH = 100  # Numba compiles code for each element
EMPTY_LABEL = "()"


def split_tuples(value: Any) -> Iterator[Any]:
    """Split a list of tuples or of their labels. A flat list of numbers is one tuple."""
    if hasattr(value, "ndim"):  # each entry of a DataArray would have a length
        value = np.asarray(value)[()]
    is_list = isinstance(value, list | tuple | np.ndarray)
    are_tuples = {hasattr(entry, "__len__") for entry in value} if is_list else set()
    if len(are_tuples) > 1:
        raise ValidationError("a list must hold either numbers or tuples")
    yield from value if True in are_tuples else [value]


def parse_tuple(value: Any, parse_element: Parser) -> str:
    """Return the canonical label of one tuple."""
    if isinstance(value, str):  # brackets are optional
        value = re.sub(r"^\((.*)\)$|^\[(.*)\]$", r"\1\2", value.strip()).strip() or ()
    elif isinstance(value, set | frozenset):
        raise ValidationError("a set has no order; give a tuple")
    elif getattr(value, "ndim", 0) > 1 or (
        isinstance(value, list | tuple) and any(isinstance(e, list | tuple) for e in value)
    ):
        raise ValidationError("a tuple must be flat; declare an np.ndarray for more dimensions")
    elements = []
    for element in islice(expand_ranges(value), MAX_TUPLE_LENGTH + 1):
        try:
            elements.append(parse_element(element))
        except ValidationError as error:
            requirement = str(error).removeprefix("it ")
            raise ValidationError(f"each element {requirement}, unlike '{element}'") from None
    if len(elements) > MAX_TUPLE_LENGTH:
        raise ValidationError(
            f"a tuple may have at most {MAX_TUPLE_LENGTH} elements; declare an np.ndarray for more"
        )
    if all(isinstance(element, int) for element in elements):
        return format_integers(elements) or EMPTY_LABEL
    return ",".join(str(element).removesuffix(".0") for element in elements)

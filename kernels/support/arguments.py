"""The argument types of primitives, and their conversion from Python's and Numba's types."""

import numbers
from typing import Annotated, Any, get_args, get_origin

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from ...errors import InputError

FloatVector = Annotated[ArrayLike, types.Array(types.float64, 1, "A", readonly=True)]
FloatMatrix = Annotated[ArrayLike, types.Array(types.float64, 2, "A", readonly=True)]
IntVector = Annotated[Any, types.Array(types.int64, 1, "A", readonly=True)]
# A primitive receives None as an empty array.
OptionalFloatVector = Annotated[Any, types.Array(types.float64, 1, "A", readonly=True), "optional"]

_GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
# By annotation: the Numba type, its description, and the Python and Numba types that convert to it.
_SCALARS: dict[Any, tuple[Any, str, Any, Any]] = {
    int: (types.int64, "an integer", numbers.Integral, types.Integer),
    float: (types.float64, "a number", numbers.Real, (types.Integer, types.Float)),
    bool: (types.boolean, "True or False", (bool, np.bool), types.Boolean),
    str: (types.unicode_type, "a string", str, types.UnicodeType),
    np.random.Generator: (_GENERATOR, "a NumPy Generator", np.random.Generator, type(_GENERATOR)),
}


class ArgumentError(InputError):
    """Takes a format string and its values, since formatting is slow to compile in Numba."""

    def __init__(self, message: str, *values: Any) -> None:
        super().__init__(message.format(*values) if values else message)


class ArgumentIndexError(ArgumentError, IndexError):
    """An index is out of range."""


class Parameter:
    """A parameter of a primitive.

    Its annotation is a key of `_SCALARS`, an array alias above, or a class with a `_numba_type_`.
    """

    numba_types: Any

    def __init__(self, name: str, annotation: Any) -> None:
        self.name, self.is_optional = name, annotation == OptionalFloatVector
        if get_origin(annotation) is Annotated:
            self.numba_type = get_args(annotation)[1]
            self.is_integer = self.numba_type.dtype == types.int64
            elements = "integers" if self.is_integer else "numbers"
            self.description = f"a {self.numba_type.ndim}-dimensional array of {elements}"
        else:
            self.numba_type, self.description, self.python_types, self.numba_types = _SCALARS.get(
                annotation
            ) or (annotation._numba_type_, f"a {annotation.__name__} object", annotation, ())

    def convert_value(self, value: Any) -> Any:
        """Return the Python `value` in a form that Numba can unbox, or raise ArgumentError."""
        if isinstance(self.numba_type, types.Array):
            try:
                array = np.asarray([] if value is None and self.is_optional else value)
            except ValueError:  # a ragged list
                text = f"{value!r:.60}"
            else:
                kinds = "iu" if self.is_integer and array.size else "biuf"
                if array.dtype.kind in kinds and array.ndim == self.numba_type.ndim:
                    return np.require(array, self.numba_type.dtype.name, "A")
                text = f"an array of {array.dtype} with the shape {array.shape}"
        elif not isinstance(value, self.python_types):
            text = f"{value!r:.60}"
        elif self.numba_type is types.int64 and not -(2**63) <= value < 2**63:
            raise ArgumentError("`{}` is {}, which exceeds 64 bits", self.name, value)
        else:
            return value
        raise ArgumentError("`{}` is {}, but it must be {}", self.name, text, self.description)

    def resolve_type(self, actual_type: Any) -> Any:
        """Return the type in which a compiled caller passes `actual_type`, or None if it cannot.

        The result is `numba_type`, unless the argument is None or must be copied into an array.
        """
        actual_type = types.unliteral(actual_type)
        if not isinstance(self.numba_type, types.Array):
            is_valid = actual_type == self.numba_type or isinstance(actual_type, self.numba_types)
            return self.numba_type if is_valid else None
        if self.is_optional and isinstance(actual_type, types.NoneType | types.Omitted):
            return types.none
        if self.is_optional and isinstance(actual_type, types.Optional):
            return actual_type if self.resolve_type(actual_type.type) else None
        if isinstance(actual_type, types.BaseTuple):  # such as one of literals
            actual_type = types.Tuple([types.unliteral(t) for t in actual_type])
        is_array = isinstance(actual_type, types.Array)
        if not (is_array or isinstance(actual_type, types.UniTuple | types.List)):
            return None
        kinds = types.Integer if self.is_integer else (types.Integer, types.Float, types.Boolean)
        ndim = actual_type.ndim if is_array else 1
        if not isinstance(actual_type.dtype, kinds) or ndim != self.numba_type.ndim:
            return None
        is_exact = is_array and actual_type.dtype == self.numba_type.dtype
        return self.numba_type if is_exact else actual_type

    def get_converter(self, actual_type: Any) -> Any:
        """Return the function with which a compiled caller copies `actual_type` into an array."""
        if isinstance(actual_type, types.Optional):
            return _copy_optional_floats
        return _copy_to_integers if self.is_integer else _copy_to_floats


def _copy_to_floats(values: Any) -> Any:
    return np.asarray(values).astype(np.float64)


def _copy_to_integers(values: Any) -> Any:
    return np.asarray(values).astype(np.int64)


def _copy_optional_floats(values: Any) -> Any:
    return np.empty(0) if values is None else np.array([float(value) for value in values])

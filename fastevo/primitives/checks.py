"""Argument checks for primitives. Raising is out of line, so a check costs one comparison."""

from typing import NoReturn

import numpy as np

from ..kernels.support.arguments import ArgumentError, ArgumentIndexError
from ..kernels.support.jit import jit_inline
from ..kernels.support.primitive import jit_primitive


@jit_primitive
def raise_index_error(name: str, index: int, count: int) -> NoReturn:
    raise ArgumentIndexError("`{}` is {}, but it must be from 0 to {}", name, index, count - 1)


@jit_primitive
def raise_count_error(name: str, count: int, minimum: int, maximum: int) -> NoReturn:
    raise ArgumentError(
        "`{}` is {}, but it must be from {:,} to {:,}", name, count, minimum, maximum
    )


@jit_primitive
def raise_number_error(name: str, value: float, minimum: float, maximum: float) -> NoReturn:
    raise ArgumentError(
        "`{}` is {}, but it must be from {:g} to {:g}", name, value, minimum, maximum
    )


@jit_inline
def check_index(name: str, index: int, count: int) -> None:
    if np.uint64(index) >= np.uint64(count):
        raise_index_error(name, index, count)


@jit_inline
def check_count(name: str, count: int, minimum: int, maximum: int) -> None:
    if not minimum <= count <= maximum:
        raise_count_error(name, count, minimum, maximum)


@jit_inline
def check_number(name: str, value: float, minimum: float, maximum: float) -> None:
    if not minimum <= value <= maximum:
        raise_number_error(name, value, minimum, maximum)

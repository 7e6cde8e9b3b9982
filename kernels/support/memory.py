"""Allocation of arrays, including aligned ones for SIMD access."""

from typing import Any

import numpy as np

from .jit import Array, jit_alloc
from .simd import WIDTH
from .vector_math import fill_array

CACHE_LINE_BYTES = 64


@jit_alloc
def allocate_aligned(size: int, dtype: Any) -> Array:
    """Return an uninitialized array of `size` elements that starts on a cache line.

    It is followed by zeros, which a vector load may read.
    """
    buffer = np.empty(size + 3 * WIDTH, dtype)
    start = (-np.int64(buffer.ctypes.data) % CACHE_LINE_BYTES) // buffer.itemsize
    fill_array(buffer[start + size :], 0)
    return buffer[start : start + size]


@jit_alloc
def allocate_aligned_zeros(size: int, dtype: Any) -> Array:
    """Like `allocate_aligned`, but fill the array with zeros."""
    zeros = allocate_aligned(size, dtype)
    fill_array(zeros, 0)
    return zeros


@jit_alloc
def allocate_floats(length: int) -> Array:
    """Return an uninitialized array, for a caller that cannot allocate."""
    return np.empty(length, np.float64)


@jit_alloc
def allocate_integers(length: int) -> Array:
    return np.empty(length, np.int64)

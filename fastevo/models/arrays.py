"""Cache-aligned arrays for the kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jobs.specification import Array


def allocate_aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """Return zeros that start on a cache line, so that no SIMD vector spans two lines."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def stack_padded(arrays: Sequence[Array]) -> Array:
    """Stack `arrays` along a new first axis, padding the smaller ones with zeros."""
    shapes = {array.shape for array in arrays}
    stack = allocate_aligned((len(arrays), *np.max(list(shapes), axis=0)), arrays[0].dtype)
    if len(shapes) == 1:
        stack[:] = np.array(arrays)
        return stack
    for index, array in enumerate(arrays):
        stack[index, ...][tuple(map(slice, array.shape))] = array
    return stack

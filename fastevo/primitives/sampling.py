"""Random draws from a NumPy Generator, without the overhead of its methods."""

from typing import Any

import numpy as np

from ..kernels.support.arguments import ArgumentError, FloatVector
from ..kernels.support.generators import draw_generator_bits
from ..kernels.support.intrinsics import multiply_wide
from ..kernels.support.primitive import jit_primitive, jit_primitive_inline, jit_primitive_no_alloc
from ..kernels.support.rng import to_uniform
from .checks import check_count

MAX_COUNT = 2**63 - 1


@jit_primitive_no_alloc
def _remove_bias(rng: np.random.Generator, count: int, index: int, remainder: int) -> int:
    """Finish Lemire's (2019) rejection method, in the rare case that `remainder` < `count`."""
    high, low = np.uint64(index), np.uint64(remainder)
    while low < np.uint64(-count) % np.uint64(count):
        high, low = multiply_wide(draw_generator_bits(rng), np.uint64(count))
    return np.int64(high)  # type: ignore[return-value]


@jit_primitive_inline
def sample_index(rng: np.random.Generator, count: int) -> int:
    """Draw an integer from 0 to `count` - 1, uniformly.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    count : int
        The number of possible values, at least 1.

    Returns
    -------
    int
        The index.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> rng = np.random.default_rng(1)
    >>> [fp.sample_index(rng, 10) for _ in range(4)]
    [5, 9, 1, 9]
    """
    check_count("count", count, 1, MAX_COUNT)
    index, remainder = multiply_wide(draw_generator_bits(rng), np.uint64(count))
    if remainder < np.uint64(count):
        return _remove_bias(rng, count, np.int64(index), np.int64(remainder))  # type: ignore[arg-type]
    return np.int64(index)  # type: ignore[return-value]


@jit_primitive
def sample_categorical(rng: np.random.Generator, weights: FloatVector) -> int:
    """Draw an index with a probability in proportion to its weight.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    weights : array_like
        One finite, non-negative number for each index. They need not sum to 1.

    Returns
    -------
    int
        An index into `weights`, whose weight is positive.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> rng = np.random.default_rng(1)
    >>> [fp.sample_categorical(rng, [3, 0, 1]) for _ in range(4)]
    [0, 2, 0, 2]
    """
    values: Any = weights
    total, last_positive = 0.0, 0
    for i in range(len(values)):
        if not 0 <= values[i] < np.inf:
            raise ArgumentError(
                "`weights[{}]` is {}, but it must be finite and not negative", i, values[i]
            )
        total += values[i]
        last_positive = i if values[i] > 0 else last_positive
    if not 0 < total < np.inf:
        raise ArgumentError("the sum of `weights` is {}, but it must be positive and finite", total)
    threshold, cumulative, index = to_uniform(draw_generator_bits(rng)) * total, 0.0, 0
    for i in range(last_positive):  # Counting avoids an unpredictable branch.
        cumulative += values[i]
        index += cumulative <= threshold
    return index

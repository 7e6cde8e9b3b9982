"""Weighted sampling in constant time, by Walker's alias method (Vose 1991).

An alias table has one equally probable bucket for each outcome. A bucket yields its `outcome` with
probability `threshold`, and otherwise its `alias`.
"""

import numpy as np

from ..support.jit import Array, jit_alloc, jit_entry_point, jit_inline
from ..support.rng import Bits, to_bounded_int, to_uniform

ALIAS_BUCKET = np.dtype([("outcome", "u4"), ("alias", "u4"), ("threshold", "f8")])


@jit_inline
def sample_alias_table(table: Array, size: int, bits: Bits) -> int:
    """Return an outcome from the first `size` buckets of `table`, using the random `bits`."""
    index, bits = to_bounded_int(bits, size)
    bucket = table[index]
    outcome, alias = bucket.outcome, bucket.alias
    return np.int64(outcome if to_uniform(bits) < bucket.threshold else alias)  # type: ignore[return-value]


@jit_alloc
def build_alias_table(table: Array, weights: Array) -> None:
    """Fill in the first `len(weights)` buckets of `table`, whose outcomes are already set."""
    size, total = len(weights), 0.0
    for weight in weights:
        total += weight
    # Buckets with a threshold below 1 are stacked at the front, and the others at the back.
    worklist = np.empty(size, np.int64)
    small_count, large_start = 0, size
    for i in range(size):
        table[i].threshold, table[i].alias = weights[i] / total * size, table[i].outcome
        if table[i].threshold < 1:
            worklist[small_count] = i
            small_count += 1
        else:
            large_start -= 1
            worklist[large_start] = i
    while small_count and large_start < size:
        small, large = table[worklist[small_count - 1]], table[worklist[large_start]]
        small.alias = large.outcome
        large.threshold = (large.threshold + small.threshold) - 1
        if large.threshold < 1:
            worklist[small_count - 1] = worklist[large_start]
            large_start += 1
        else:
            small_count -= 1


@jit_entry_point
def build_edge_alias_table(table: Array, weights: Array) -> None:
    """Call `build_alias_table` from Python."""
    build_alias_table(table, weights)

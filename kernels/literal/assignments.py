"""Dynamic programming over the assignments of distinct signals to blocks of meanings.

Entry `skipped << block_count | subset` of a table covers the assignments of the blocks in `subset`
to the first `len(subset) + skipped` signals. The last entry of a table of sums is the permanent.
Unlike Ryser's formula, this adds only positive terms.
"""

import numpy as np

from ..context.posteriors.ties import RELATIVE_TIE_BITS, TIE_BITS
from ..support.intrinsics import count_bits, count_trailing_zeros
from ..support.jit import Array, jit_inline, jit_noinline
from ..support.loops import short_range
from ..support.rng import Bits, draw_bits, to_uniform
from ..support.vector_math import mask_uint16


@jit_inline
def is_at_peak(value: float, peak: float) -> bool:
    """Return whether the log weight `value` exceeds `peak` or ties with it."""
    return value >= peak - (TIE_BITS + RELATIVE_TIE_BITS * abs(peak))


@jit_inline
def merge_peak(peak: float, count: float, value: float, value_count: float) -> tuple[float, float]:
    """Return the maximum of two log weights, and the number of languages that reach it."""
    if not is_at_peak(peak, value):
        return value, value_count
    return peak, count + value_count if is_at_peak(value, peak) else count


@jit_noinline
def sample_weighted(weights: Array, bits: Bits) -> int:
    """Return an index in proportion to `weights`, and never one whose weight is 0."""
    total, selected = 0.0, 0
    for i in short_range(len(weights)):
        total += weights[i]
    remainder = to_uniform(bits) * total
    for i in short_range(len(weights)):
        if weights[i] > 0:
            selected, remainder = i, remainder - weights[i]
            if remainder < 0:
                break
    return selected


@jit_inline
def _find_next_subset(subset: int) -> int:
    """Return the next larger integer with as many set bits (Gosper's method)."""
    filled = subset | (subset - 1)
    return (filled + 1) | ((~filled & (filled + 1)) - 1) >> (count_trailing_zeros(subset) + 1)


@jit_noinline
def sum_assignments(factors: Array, sums: Array) -> float:
    """Fill the table `sums`, and return the sum of all products of factors[block, signal]."""
    block_count, signal_count = factors.shape
    total = 0.0
    for skipped in short_range(signal_count - block_count + 1):
        row = sums[skipped << block_count :]
        previous_row = sums[max(skipped - 1, 0) << block_count :]
        total = (previous_row[1] if skipped else 0.0) + factors[0, skipped]
        row[0], row[1] = 1.0, total
        # Each step fills a subset without block 0, and the same with it. In the order of their
        # sizes, the branch of the inner loop is predictable.
        for size in short_range(1, block_count):
            others, signal = (1 << size) - 1, np.uint32(size + skipped - 1)
            next_signal = np.uint32(size + skipped)
            while others < 1 << (block_count - 1):
                subset = remaining = mask_uint16(others << 1)
                partial = previous_row[subset] if skipped else 0.0
                total = previous_row[subset + 1] if skipped else 0.0
                while remaining:
                    block = count_trailing_zeros(remaining)
                    source = mask_uint16(subset ^ 1 << block)
                    partial += row[source] * factors[np.uint32(block), signal]
                    total += row[source + 1] * factors[np.uint32(block), next_signal]
                    remaining &= remaining - 1
                total += partial * factors[0, next_signal]
                row[subset], row[subset + 1] = partial, total
                others = _find_next_subset(others)
    return total


@jit_noinline
def maximize_assignments(logs: Array, counts: Array, peaks: Array) -> tuple[float, float]:
    """Fill `counts` and `peaks`. Return the maximum sum of logs[block, signal], and its count."""
    block_count, signal_count = logs.shape
    peak, count = -np.inf, 0.0
    for skipped in short_range(signal_count - block_count + 1):
        start = skipped << block_count
        peaks[start], counts[start] = 0.0, 1.0
        for subset in short_range(1, 1 << block_count):
            signal, entry = count_bits(subset) + skipped - 1, start + subset
            peak, count, remaining = -np.inf, 0.0, subset
            if skipped:
                peak, count = peaks[entry - (1 << block_count)], counts[entry - (1 << block_count)]
            while remaining:
                block = count_trailing_zeros(remaining)
                source = np.uint32(entry ^ 1 << block)
                value = peaks[source] + logs[np.uint32(block), np.uint32(signal)]
                peak, count = merge_peak(peak, count, value, counts[source])
                remaining &= remaining - 1
            peaks[entry], counts[entry] = peak, count
    return peak, count


@jit_noinline
def sample_assignment(
    values: Array, table: Array, peaks: Array, weights: Array, stream: Bits, signals: Array
) -> None:
    """Draw each block's signal into `signals`, by backtracking through a filled `table`.

    If `peaks` is empty, `values` and `table` are the arguments of `sum_assignments`. Otherwise
    they are those of `maximize_assignments`, and the draw is uniform over the maxima.
    """
    block_count, signal = values.shape[0], values.shape[1]
    all_blocks = (1 << block_count) - 1
    entry = (signal - block_count) << block_count | all_blocks
    while entry & all_blocks:
        signal -= 1
        for block in short_range(block_count + 1):  # the last option skips the signal
            is_skip, source = block == block_count, entry - (1 << block)
            if source < 0 or not (is_skip or entry >> block & 1):
                weights[block] = 0.0
            elif len(peaks):
                value = peaks[source] + (0.0 if is_skip else values[block, signal])
                weights[block] = table[source] * is_at_peak(value, peaks[entry])
            else:
                weights[block] = table[source] * (1.0 if is_skip else values[block, signal])
        block = sample_weighted(weights[: block_count + 1], draw_bits(stream, signal))
        entry -= 1 << block
        if block < block_count:
            signals[block] = signal

"""Subset convolution: result[U] is the sum, over subsets T of U, of a[U minus T] * b[T].

Tables are [set * lanes + lane]. A vector holds eight sets of one lane, or two sets of four.
"""

from typing import Any

import numpy as np

from ...support.jit import Array, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.simd import (
    HALF,
    WIDTH,
    broadcast,
    broadcast_half,
    concat_high_halves,
    concat_low_halves,
    get_high_half,
    get_low_half,
    load_half_twice,
    load_vector,
    make_shuffle,
    multiply_add,
    reduce_sum,
    store_vector,
)
from ...support.vector_math import compute_exp2, compute_log2, mask_uint16
from .records import LANES, LOGS

NEGLIGIBLE_BITS = 64.0  # a term that is so far below a sum does not change it


@jit_inline
def multiply_weights(a: Any, b: Any, encoding: int) -> Any:
    return a + b if encoding == LOGS else a * b


@jit_inline
def divide_weights(a: float, b: float, encoding: int) -> float:
    """Return the linear ratio of `a` to `b`, which are in `encoding`."""
    return compute_exp2(a - b) if encoding == LOGS else a / b


@jit_noinline
def add_logs(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return (
        high if low <= high - NEGLIGIBLE_BITS else high + compute_log2(1 + compute_exp2(low - high))
    )


# One lane. Of the 27 terms within a vector, four products hold all: those in which one set is
# empty (two products), those that make up all three meanings, and those of two single meanings.
_reverse_lanes = make_shuffle(7, 6, 5, 4, 3, 2, 1, 0)
_select_singles, _select_other_singles = (
    make_shuffle(0, 4, 4, 1, 2, 1, 2, 0),
    make_shuffle(0, 2, 1, 2, 1, 4, 4, 0),
)
_select_doubles = make_shuffle(8, 8, 8, 3, 8, 5, 6, 8)
_replace_first, _replace_last = (
    make_shuffle(8, 1, 2, 3, 4, 5, 6, 7),
    make_shuffle(0, 1, 2, 3, 4, 5, 6, 15),
)


@jit_inline
def _add_terms(sums: Any, a: Array, a_start: int, b: Array, b_start: int) -> Any:
    x, y = load_vector(a, a_start), load_vector(b, b_start)
    return (
        multiply_add(x, broadcast(b[np.uint32(b_start)]), sums[0]),
        multiply_add(broadcast(a[np.uint32(a_start)]), y, sums[1]),
        multiply_add(x, _reverse_lanes(y, y), sums[2]),
        multiply_add(_select_singles(x, x), _select_other_singles(y, y), sums[3]),
    )


@jit_inline
def _combine_terms(b_empty: Any, a_empty: Any, all_three: Any, singles: Any) -> Any:
    doubles = _select_doubles(singles + _reverse_lanes(singles, singles), broadcast(0.0))
    return _replace_last(
        _replace_first(b_empty + a_empty, b_empty) + doubles, broadcast(reduce_sum(all_three))
    )


@jit_inline
def _convolve_one_lane(a: Array, b: Array, result: Array, start: int) -> None:
    """Convolve two vectors: the sets without and with the fourth meaning.

    The loop enumerates the subsets of the higher meanings.
    """
    zero = broadcast(0.0)
    without_fourth = in_a = in_b = (zero, zero, zero, zero)
    subset = start
    while True:
        complement = start ^ subset
        without_fourth = _add_terms(without_fourth, a, complement, b, subset)
        in_a = _add_terms(in_a, a, complement + WIDTH, b, subset)
        in_b = _add_terms(in_b, a, complement, b, subset + WIDTH)
        if not subset:
            break
        subset = (subset - 1) & start
    store_vector(result, start, _combine_terms(*without_fourth))
    with_fourth = in_a[0] + in_b[0], in_a[1] + in_b[1], in_a[2] + in_b[2], in_a[3] + in_b[3]
    store_vector(result, start + WIDTH, _combine_terms(*with_fourth))


# Four lanes. A vector's two halves are two sets.
_swap_halves = make_shuffle(4, 5, 6, 7, 0, 1, 2, 3)


@jit_inline
def _convolve_four_lanes(a: Array, b: Array, result: Array, start: int) -> None:
    """Convolve eight sets, numbered 0 to 7 by the lowest three meanings.

    The loop enumerates the subsets of the higher meanings. `a_02` holds sets 0 and 2 of `a`, `b_1`
    holds set 1 of `b` twice, and `to_13` accumulates sets 1 and 3.
    """
    zero = to_01 = to_23 = to_45 = to_67 = more_67 = to_13 = to_37 = to_57 = to_7 = broadcast(0.0)
    subset = start
    while True:
        offset = start ^ subset
        a_01, a_23 = load_vector(a, offset), load_vector(a, offset + WIDTH)
        a_45, a_67 = load_vector(a, offset + 2 * WIDTH), load_vector(a, offset + 3 * WIDTH)
        a_02, a_46, a_04 = (
            concat_low_halves(a_01, a_23),
            concat_low_halves(a_45, a_67),
            concat_low_halves(a_01, a_45),
        )
        b_0, b_1 = load_half_twice(b, subset), load_half_twice(b, subset + HALF)
        b_2, b_3 = load_half_twice(b, subset + 2 * HALF), load_half_twice(b, subset + 3 * HALF)
        b_4, b_5 = load_half_twice(b, subset + 4 * HALF), load_half_twice(b, subset + 5 * HALF)
        b_6, b_7 = load_half_twice(b, subset + 6 * HALF), load_half_twice(b, subset + 7 * HALF)
        to_01 = multiply_add(a_01, b_0, to_01)
        to_23 = multiply_add(a_23, b_0, multiply_add(a_01, b_2, to_23))
        to_45 = multiply_add(a_45, b_0, multiply_add(a_01, b_4, to_45))
        to_67 = multiply_add(a_67, b_0, multiply_add(a_45, b_2, to_67))
        more_67 = multiply_add(a_23, b_4, multiply_add(a_01, b_6, more_67))
        to_13, to_37 = multiply_add(a_02, b_1, to_13), multiply_add(a_04, b_3, to_37)
        to_57 = multiply_add(a_46, b_1, multiply_add(a_02, b_5, to_57))
        to_7 = multiply_add(a_01, b_7, to_7)  # only its low half
        if not subset:
            break
        subset = (subset - 1) & start
    store_vector(result, start, to_01 + concat_low_halves(zero, to_13))
    store_vector(
        result,
        start + WIDTH,
        to_23 + concat_high_halves(zero, to_13) + concat_low_halves(zero, to_37),
    )
    store_vector(result, start + 2 * WIDTH, to_45 + concat_low_halves(zero, to_57))
    to_67 = (
        to_67 + more_67 + concat_high_halves(zero, to_57 + to_37) + concat_low_halves(zero, to_7)
    )
    store_vector(result, start + 3 * WIDTH, to_67)


@jit_noinline
def convolve_logs(a: Array, b: Array, result: Array, lanes: int, first: int) -> None:
    """Convolve in logs into result[first:]. This is much slower, but cannot underflow."""
    for offset in range(first, len(result)):
        lane = offset & (lanes - 1)
        subset = full_set = offset - lane
        log_sum = a[offset] + b[lane]
        while subset:
            term = a[np.uint32(offset ^ subset)] + b[np.uint32(subset + lane)]
            if term > log_sum - NEGLIGIBLE_BITS:
                log_sum = add_logs(log_sum, term)
            subset = (subset - 1) & full_set
        result[offset] = log_sum


@jit_inline
def get_block_size(lanes: int) -> int:
    return 2 * WIDTH if lanes == 1 else 4 * WIDTH


@jit_noinline
def convolve_blocks(tables: Array, node: int, starts: Array, flip: int, lanes: int) -> None:
    """Compute the blocks of `node` at offsets `starts` ^ `flip` from its children."""
    a, b, result = (
        tables[mask_uint16(2 * node)],
        tables[mask_uint16(2 * node + 1)],
        tables[mask_uint16(node)],
    )
    if lanes == 1:
        for i in short_range(len(starts)):
            _convolve_one_lane(a, b, result, starts[i] ^ flip)
    else:
        for i in short_range(len(starts)):
            _convolve_four_lanes(a, b, result, starts[i] ^ flip)


@jit_inline
def _multiply_complements(a: Array, b: Array, start: int, lanes: int) -> Any:
    other = load_vector(b, len(b) - WIDTH - start)
    return load_vector(a, start) * (
        _reverse_lanes(other, other) if lanes == 1 else _swap_halves(other, other)
    )


@jit_inline
def sum_complement_products(a: Array, b: Array, starts: Array, lanes: int) -> Any:
    """Return, for each lane, the sum of a[T] * b[complement of T] over the blocks at `starts`."""
    even = odd = broadcast(0.0)
    if lanes == 1:
        for i in short_range(len(starts)):
            even = even + _multiply_complements(a, b, starts[i], 1)
            odd = odd + _multiply_complements(a, b, starts[i] + WIDTH, 1)
        return broadcast_half(reduce_sum(even + odd))
    for i in short_range(len(starts)):
        offset = starts[i]
        even = even + (
            _multiply_complements(a, b, offset, LANES)
            + _multiply_complements(a, b, offset + 2 * WIDTH, LANES)
        )
        odd = odd + (
            _multiply_complements(a, b, offset + WIDTH, LANES)
            + _multiply_complements(a, b, offset + 3 * WIDTH, LANES)
        )
    return get_low_half(even + odd) + get_high_half(even + odd)

"""Closed-form sums over two types of family, which are much faster than a trellis.

Each function returns a sum for every lane. `leaves` is the first signal's table, and is indexed
past its end to reach the tables of the other signals.
"""

from typing import Any

from ...support.intrinsics import count_trailing_zeros
from ...support.jit import Array, jit_inline
from ...support.loops import short_range
from ...support.simd import (
    WIDTH,
    broadcast,
    clamp_min,
    concat_low_halves,
    get_high_half,
    get_low_half,
    load_half_twice,
    load_vector,
    multiply_add,
    store_vector,
)

# The signs of meaning 1 lie in a vector's halves, and those of 2 and 3 in four vectors.
FIRST_LOOP_MEANING = 4  # the signs of this and later meanings are enumerated by a loop
# of `rows`: a signal's sum without meanings 2 and 3, their sum, their difference
ROW_SIZE = 3 * WIDTH


@jit_inline
def sum_block_assignments(leaves: Array, lanes: int, signal_count: int, blocks: Array) -> Any:
    """Sum over the languages that give each of up to three `blocks` of meanings a distinct signal.

    `by_23` holds the weights with which the signals so far name subsets 2 and 3 of the blocks.
    """
    zero = by_23 = by_45 = by_67 = broadcast(0.0)
    by_01 = concat_low_halves(broadcast(1.0), zero)
    for offset in short_range(0, signal_count * len(leaves), len(leaves)):
        empty, first = (
            load_half_twice(leaves, offset),
            load_half_twice(leaves, offset + lanes * blocks[0]),
        )
        second = load_half_twice(leaves, offset + lanes * blocks[1])
        third = load_half_twice(leaves, offset + lanes * blocks[2])
        by_67 = (
            by_67 * empty
            + concat_low_halves(zero, by_67) * first
            + (by_45 * second + by_23 * third)
        )
        by_45 = by_45 * empty + concat_low_halves(zero, by_45) * first + by_01 * third
        by_23 = by_23 * empty + concat_low_halves(zero, by_23) * first + by_01 * second
        by_01 = by_01 * empty + concat_low_halves(zero, by_01) * first
    return get_high_half(by_67 if blocks[2] else by_23 if blocks[1] else by_01)


@jit_inline
def compute_permanents(leaves: Array, lanes: int, size: int, rows: Array) -> tuple[Any, Any]:
    """Sum over the languages in which each of `size` signals names one meaning.

    Return the sums and bounds on their errors. A sum is the permanent of a[u, m] = f_u({m}). By
    Glynn's formula (2010), that is the mean, over signs d[m] with d[0] = 1, of

    (the product over m of d[m]) * (the product over u of the sum over m of d[m] a[u, m])

    These terms cancel. Each rounding error is at most 2**-53 of the largest term, and fewer than
    2**(size + 1) of them accumulate.
    """
    table_size, one = lanes << size, broadcast(1.0)
    largest = one
    for signal in short_range(size):
        offset = signal * table_size
        a_0, a_1 = (
            load_half_twice(leaves, offset + lanes),
            load_half_twice(leaves, offset + 2 * lanes),
        )
        sums = a_0 + concat_low_halves(a_1, broadcast(0.0) - a_1)
        for meaning in short_range(FIRST_LOOP_MEANING, size):
            sums = sums + load_half_twice(leaves, offset + (lanes << meaning))
        a_2, a_3 = (
            load_half_twice(leaves, offset + 4 * lanes),
            load_half_twice(leaves, offset + 8 * lanes),
        )
        store_vector(rows, ROW_SIZE * signal, sums)
        store_vector(rows, ROW_SIZE * signal + WIDTH, a_2 + a_3)
        store_vector(rows, ROW_SIZE * signal + 2 * WIDTH, a_2 - a_3)
        largest = largest * (sums + (a_2 + a_3))

    # The other signs follow a Gray code, in which one changes at each step.
    result, steps = broadcast(0.0), 1 << size - FIRST_LOOP_MEANING
    for step in short_range(1, steps + 1):
        flipped = min(count_trailing_zeros(step), size - FIRST_LOOP_MEANING - 1)
        change, offset = (
            broadcast(4.0 * (step >> flipped + 1 & 1) - 2.0),
            lanes << FIRST_LOOP_MEANING + flipped,
        )
        both = neither = only_2 = only_3 = one
        for row in short_range(0, ROW_SIZE * size, ROW_SIZE):
            sums = load_vector(rows, row)
            pair_sum, pair_difference = (
                load_vector(rows, row + WIDTH),
                load_vector(rows, row + 2 * WIDTH),
            )
            neither, both = neither * (sums + pair_sum), both * (sums - pair_sum)
            only_3, only_2 = only_3 * (sums + pair_difference), only_2 * (sums - pair_difference)
            store_vector(rows, row, multiply_add(change, load_half_twice(leaves, offset), sums))
            offset += table_size
        result = (neither + both) - (only_2 + only_3) - result  # the product of signs alternates
    result = result * broadcast((1.0 if steps == 1 else -1.0) / (8 * steps))
    bound = largest * broadcast(steps * 2.0 ** (FIRST_LOOP_MEANING - 52))
    return clamp_min(get_low_half(result) - get_high_half(result), 0.0), get_low_half(bound)

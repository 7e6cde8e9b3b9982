"""Array operations for kernels. The SIMD ones need lengths that are multiples of WIDTH."""

import math
from typing import Any

import numpy as np

from .jit import Array, jit_inline
from .loops import short_range
from .simd import (
    WIDTH,
    broadcast,
    get_lane_indices,
    load_pair,
    load_quadruple,
    load_triple,
    load_vector,
    maximum,
    reduce_argmax,
    reduce_max,
    reduce_sum,
    select_if_greater,
    store_vector,
    to_float64,
)

LN2 = math.log(2)
EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))


@jit_inline
def pad_length(length: int) -> int:
    """Round `length` up to a multiple of WIDTH."""
    return (length + WIDTH - 1) // WIDTH * WIDTH


@jit_inline
def sum_row(row: Array) -> Any:
    sums = load_vector(row, 0)
    for start in short_range(WIDTH, len(row), WIDTH):
        sums = sums + load_vector(row, start)
    return reduce_sum(sums)


@jit_inline
def find_row_max(row: Array) -> Any:
    maxima = load_vector(row, 0)
    for start in short_range(WIDTH, len(row), WIDTH):
        maxima = maximum(maxima, load_vector(row, start))
    return reduce_max(maxima)


@jit_inline
def compute_dot(a: Array, b: Array) -> Any:
    sums = load_vector(a, 0) * load_vector(b, 0)
    for start in short_range(WIDTH, len(a), WIDTH):
        sums = sums + load_vector(a, start) * load_vector(b, start)
    return reduce_sum(sums)


@jit_inline
def copy_scaled(target: Array, factor: float, source: Array) -> None:
    """Compute `target[:] = factor * source`."""
    for start in short_range(0, len(target), WIDTH):
        store_vector(target, start, broadcast(factor) * to_float64(load_vector(source, start)))


@jit_inline
def add_scaled(target: Array, factor: float, source: Array) -> None:
    """Compute `target += factor * source`."""
    for start in short_range(0, len(target), WIDTH):
        store_vector(
            target,
            start,
            load_vector(target, start) + broadcast(factor) * to_float64(load_vector(source, start)),
        )


@jit_inline
def find_product_argmax(a: Array, a_start: int, b: Array, b_start: int, length: int) -> int:
    """Return the argmax of `a[a_start + i] * b[b_start + i]` for i in range(`length`).

    No branch depends on the values. Ties go to the lowest index.
    """
    if length <= 2 * WIDTH:
        if length <= WIDTH:
            return reduce_argmax(load_vector(a, a_start) * load_vector(b, b_start))
        return reduce_argmax(load_pair(a, a_start) * load_pair(b, b_start))
    if length <= 3 * WIDTH:
        return reduce_argmax(load_triple(a, a_start) * load_triple(b, b_start))
    if length <= 4 * WIDTH:
        return reduce_argmax(load_quadruple(a, a_start) * load_quadruple(b, b_start))
    maxima = load_vector(a, a_start) * load_vector(b, b_start)
    # The indices are negated, so that the maximum selects the lowest.
    best_indices = indices = broadcast(0.0) - get_lane_indices()
    for start in short_range(WIDTH, length, WIDTH):
        product = load_vector(a, a_start + start) * load_vector(b, b_start + start)
        indices = indices - broadcast(float(WIDTH))
        best_indices = select_if_greater(product, maxima, indices, best_indices)
        maxima = maximum(product, maxima)
    return int(
        -reduce_max(
            select_if_greater(broadcast(reduce_max(maxima)), maxima, broadcast(-1e9), best_indices)
        )
    )


@jit_inline
def mask_uint16(value: int) -> int:
    """Return the low 16 bits of `value`.

    The compiler then knows that an index is not negative, and omits its wraparound check.
    """
    return value & 0xFFFF


@jit_inline
def fill_array(row: Array, value: float) -> None:
    """Assign `value` to a `row` of any length. Slice assignment would be slow to compile."""
    for i in range(len(row)):
        row[i] = value


@jit_inline
def clear_rows(rows: Array) -> None:
    """Fill the two-dimensional array `rows` with zeros."""
    for i in range(len(rows)):
        fill_array(rows[i], 0)


@jit_inline
def copy_array(target: Array, source: Array) -> None:
    """Copy `source`, of any length, to the start of `target`."""
    for i in range(len(source)):
        target[i] = source[i]


@jit_inline
def compute_log2(x: float) -> Any:
    """Return log2(`x`) for a positive `x`, to rounding error. Unlike libm's, it vectorizes."""
    bits = np.float64(x).view(np.int64)
    # This biased exponent leaves a mantissa between √½ and √2. AVX2 shifts only unsigned vectors.
    exponent = np.int64(np.uint64(bits - 0x3FE6A09E667F3BCD + (1023 << 52)) >> np.uint64(52))
    mantissa = np.int64(bits - (exponent - 1023 << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    zz = z * z
    even = 1 + zz * (1 / 5 + zz * (1 / 9 + zz * (1 / 13 + zz * (1 / 17))))
    odd = 1 / 3 + zz * (1 / 7 + zz * (1 / 11 + zz * (1 / 15 + zz * (1 / 19))))
    integer_part = np.int64(exponent | 1075 << 52).view(np.float64) - (2.0**52 + 1023)
    return integer_part + 2 / LN2 * s * (even + z * odd)  # 2 artanh(s)


@jit_inline
def compute_exp2(x: float) -> Any:
    """Return 2**`x` to rounding error, but at least 2**-1000. Unlike libm's, it vectorizes."""
    clamped = x if x > -1000.0 else -1000.0
    shifted = clamped + 1.5 * 2.0**52  # rounds to an integer, stored in the lowest bits
    y = (clamped - (shifted - 1.5 * 2.0**52)) * LN2
    series = 0.0
    for term in EXP_SERIES:
        series = series * y + term
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return series * power


@jit_inline
def compute_exp2_float32(x: float) -> Any:
    """Return 2**`x` to float32 precision, for `x` in [-126, 127], at a third of the cost."""
    shifted = x + 1.5 * 2.0**52
    y = np.float32((x - (shifted - 1.5 * 2.0**52)) * LN2)
    z, one = y * y, np.float32(1)
    even = (one + np.float32(1 / 2) * z) + z * z * (np.float32(1 / 24) + np.float32(1 / 720) * z)
    odd = (one + np.float32(1 / 6) * z) + z * z * (np.float32(1 / 120) + np.float32(1 / 5040) * z)
    power = np.int32((np.int32(np.float64(shifted).view(np.int64)) + 127) << 23).view(np.float32)
    return (even + y * odd) * power

"""The kernels' vectorizable arithmetic, against NumPy."""

import numba
import numpy as np
import pytest

from fastevo.kernels.support import simd
from fastevo.kernels.support.rng import to_uniform
from fastevo.kernels.support.vector_math import compute_log2


def apply_elementwise(function, values):
    return numba.njit(lambda array: np.array([function(value) for value in array]))(values)


def test_a_uniform_variate_is_exactly_the_top_53_bits():
    bits = np.random.default_rng(1).integers(0, 2**64, 1000, np.uint64)
    bits[:5] = [0, 2**11 - 1, 2**11, 2**12, 2**64 - 1]
    assert apply_elementwise(to_uniform, bits).tolist() == [
        (b >> 11) / 2**53 for b in bits.tolist()
    ]


def test_log2_is_accurate_over_all_normal_floats():
    values = 2 ** np.random.default_rng(1).uniform(-1022, 1023, 1000)
    values[:4] = [1, 2**0.5, 2**-0.5, 0.5]
    np.testing.assert_allclose(apply_elementwise(compute_log2, values), np.log2(values), 1e-15)


@pytest.mark.parametrize("register_width", [simd.HALF, simd.WIDTH])
def test_argmax_takes_the_lowest_tied_index_at_any_register_width(register_width, monkeypatch):
    monkeypatch.setattr(simd, "REGISTER_WIDTH", register_width)

    @numba.njit
    def find_argmaxes(row):
        return (
            simd.reduce_argmax(simd.load_vector(row, 0)),
            simd.reduce_argmax(simd.load_pair(row, 0)),
            simd.reduce_argmax(simd.load_triple(row, 0)),
            simd.reduce_argmax(simd.load_quadruple(row, 0)),
        )

    for row in np.random.default_rng(1).integers(0, 20, (500, 32)).astype(float):
        assert find_argmaxes(row) == tuple(row[:length].argmax() for length in (8, 16, 24, 32))

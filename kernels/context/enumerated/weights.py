"""Posteriors as unnormalised float32 weights, which makes a round fast.

Every update multiplies by factors of at most 1, so weights only decrease. They are clamped at FLOOR
so that none underflows, which adds at most FLOOR per hypothesis and partner. Once the total is
within a factor of 2**30 of all that clamping could have added, the agent recomputes its exact
posterior from counts, in float64 logs. So no hypothesis is ever lost, and clamping never changes a
posterior by more than 2**-30 (1e-9) in total.
"""

from typing import Any

import numpy as np

from ...support.jit import Array, jit_inline, jit_no_alloc
from ...support.loops import short_range
from ...support.simd import (
    WIDTH,
    add_pair,
    broadcast,
    clamp_min,
    extract_lane,
    load_pair,
    load_vector,
    store_vector,
)
from ...support.vector_math import add_scaled, compute_exp2_float32, find_row_max

FLOOR_BITS = -100.0
FLOOR = 2.0**FLOOR_BITS
TOLERANCE = 2.0**-30
# log2 of the largest weight after rescaling. The reduced value is so low that a factor that
# underflows float32 would have clamped any weight to FLOOR anyway.
MAX_BITS, REDUCED_MAX_BITS = 100.0, 26.0

BLOCK_SIZE = 8 * WIDTH  # rows are padded to a multiple of this


@jit_inline
def _update_two_vectors(weights: Array, factors: Array, start: int) -> Any:
    updated = clamp_min(load_pair(weights, start) * load_pair(factors, start), np.float32(FLOOR))
    store_vector(weights, start, updated)
    return add_pair(updated)


@jit_inline
def _update_four_vectors(weights: Array, factors: Array, start: int) -> Any:
    return _update_two_vectors(weights, factors, start) + _update_two_vectors(
        weights, factors, start + 2 * WIDTH
    )


@jit_inline
def update_weights(weights: Array, factors: Array, start: int) -> Any:
    """Multiply BLOCK_SIZE `weights` from `start` by `factors`, and return the sum in each lane.

    The sums form a tree, which keeps the dependency chains short.
    """
    return _update_four_vectors(weights, factors, start) + _update_four_vectors(
        weights, factors, start + BLOCK_SIZE // 2
    )


@jit_inline
def sample_language(weights: Array, variate: Any, mode: int) -> int:
    """Draw a language, given a `variate` that is uniform between 0 and the total weight.

    The cached `mode` is tested first. It usually has the majority of the mass, which avoids a
    search.
    """
    mode_weight = weights[np.uint32(mode)]
    return (
        mode
        if variate <= mode_weight
        else sample_excluding_mode(weights, variate - mode_weight, mode)
    )


@jit_no_alloc
def sample_excluding_mode(weights: Array, variate: Any, mode: int) -> int:
    """Draw a language other than `mode`: first a SIMD lane, then a language in that lane."""
    mode_weight, weights[mode] = weights[mode], 0
    sums = broadcast(weights.dtype.type(0))
    for i in short_range(0, len(weights), 2 * WIDTH):
        sums = sums + (load_vector(weights, i) + load_vector(weights, i + WIDTH))
    language, remaining = 0, np.float64(variate)
    while language < WIDTH and remaining > extract_lane(sums, language):
        remaining -= extract_lane(sums, language)
        language += 1
    language = language if language < WIDTH else len(weights)
    while language < len(weights) and remaining > weights[np.uint32(language)]:
        remaining -= weights[np.uint32(language)]
        language += WIDTH
    weights[mode] = mode_weight
    return language if language < len(weights) else mode  # only rounding passes the end


@jit_inline
def select_mode(weights: Array, language: int, mode: int) -> int:
    return language if weights[np.uint32(language)] > weights[np.uint32(mode)] else mode


@jit_no_alloc
def add_evidence(logs: Array, counts: Array, log_table: Array) -> None:
    """Add the log-likelihood of counts[observation, signal] to logs[language]."""
    for observation in range(len(counts)):
        for signal in range(counts.shape[1]):
            if counts[observation, signal]:
                add_scaled(logs, float(counts[observation, signal]), log_table[observation, signal])


@jit_no_alloc
def convert_from_logs(weights: Array, logs: Array, max_bits: float) -> None:
    """Set `weights` to 2 ** `logs`, scaled to a maximum of 2 ** `max_bits` and clamped at FLOOR."""
    peak = find_row_max(logs)
    for i in range(len(weights)):
        bits = logs[i] - peak + max_bits
        weights[i] = compute_exp2_float32(bits if bits > FLOOR_BITS else FLOOR_BITS)

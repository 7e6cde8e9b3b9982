"""A world's cache of computed probabilities: an insert-only hash table that threads share.

An entry of `cache_values` is a header, which holds the key, and then the values. It is written
before its offset is published in `cache_slots`, and never changes, so readers need no lock. No
result depends on what is cached.
"""

from typing import Any

import numpy as np

from ...support.intrinsics import fetch_add, load_atomic
from ...support.jit import Array, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.objects import load_acquire, publish_if_zero
from ...support.vector_math import copy_array, pad_length
from .records import Observation

SLOT_BITS = 17
SLOT_COUNT = 1 << SLOT_BITS
MAX_ENTRIES = SLOT_COUNT // 2  # so that probing terminates
VALUE_COUNT = 2**23
USED_VALUES, USED_ENTRIES, IS_FULL = range(3)  # the indices of `cache_counters`
# The subject of an entry: a backend's likelihood, or a distribution in one language.
ENUMERATED_KEY, FACTORED_KEY, FIRST_LANGUAGE_KEY = range(3)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@jit_inline
def encode_key(observation: Observation, cost: Array, subject: int) -> float:
    """Pack the integers of a key, which are exact in a float64."""
    code = (subject * 8 + observation.level) * 2 + (len(cost) > 0)
    code = ((code << 12 | observation.context) << 4 | observation.meaning) << 6 | observation.signal
    return float(code)


@jit_inline
def _mix_hash(state: Any, value: float) -> Any:
    return (state ^ state >> np.uint64(32) ^ np.float64(value).view(np.uint64)) * _HASH_MULTIPLIER


@jit_inline
def _compute_slot(code: float, observation: Observation, cost: Array) -> int:
    state = _mix_hash(_mix_hash(np.uint64(0), observation.error), observation.rationality)
    for signal in short_range(len(cost)):
        state = _mix_hash(state, cost[signal])
    state = (state + np.uint64(np.int64(code))) * _HASH_MULTIPLIER
    return int(np.int64(state >> np.uint64(64 - SLOT_BITS)))


@jit_inline
def find_entry(world: Any, code: float, observation: Observation, cost: Array) -> int:
    """Return the offset of the values for a key in `cache_values`, or 0 if there are none."""
    slot, values = _compute_slot(code, observation, cost), world.cache_values
    while True:
        offset = np.int64(load_acquire(world.cache_slots, slot))
        if not offset:
            return 0
        is_equal = (
            (values[np.uint32(offset - 1)] == code)
            & (values[np.uint32(offset - 2)] == observation.error)
            & (values[np.uint32(offset - 3)] == observation.rationality)
        )
        for signal in short_range(len(cost) if is_equal else 0):
            is_equal &= values[offset - 4 - signal] == cost[signal]
        if is_equal:
            return offset  # type: ignore[return-value]
        slot = (slot + 1) & (SLOT_COUNT - 1)


@jit_noinline
def insert_entry(
    world: Any, code: float, observation: Observation, cost: Array, entry: Array
) -> int:
    """Cache the values `entry` for a key, and return their offset, or 0 if the cache is full."""
    counters, values = world.cache_counters, world.cache_values
    if load_atomic(counters, IS_FULL):
        return 0
    header_size = pad_length(3 + len(cost))
    offset = fetch_add(counters, USED_VALUES, header_size + pad_length(len(entry))) + header_size
    if offset + len(entry) > len(values) or fetch_add(counters, USED_ENTRIES, 1) >= MAX_ENTRIES:
        fetch_add(counters, IS_FULL, 1)
        return 0
    values[offset - 1], values[offset - 2] = code, observation.error
    values[offset - 3] = observation.rationality
    for signal in short_range(len(cost)):
        values[offset - 4 - signal] = cost[signal]
    copy_array(values[offset:], entry)
    slot = _compute_slot(code, observation, cost)
    while not publish_if_zero(world.cache_slots, slot, offset):
        slot = (slot + 1) & (SLOT_COUNT - 1)
    return offset

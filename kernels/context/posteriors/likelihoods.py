"""L0, S1 and L1 of an `Observation`, from the sets of meanings that signals name."""

from typing import Any

import numpy as np

from ...support.intrinsics import count_bits, count_trailing_zeros
from ...support.jit import Array, jit_alloc, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.vector_math import compute_exp2, compute_log2, fill_array, pad_length
from ..enumerated.pragmatics import compute_l0, compute_l1_odds, compute_s0, fill_s1_table
from .cache import FIRST_LANGUAGE_KEY, encode_key, find_entry, insert_entry
from .records import L0_BY_TYPE, L1, S1_BY_TYPE, Observation

LOG_ZERO = -1e300  # finite, so that a rationality of 0 gives 0 ** 0 = 1
MIN_PROBABILITY = 2.0**-999  # `compute_exp2` clamps smaller values
MAX_CACHED_COMBINATIONS = 1296  # of signals; with more, the same one rarely recurs


@jit_inline
def compute_log_probability(probability: float) -> float:
    """Return log2(`probability`), also for a subnormal number, or LOG_ZERO for 0."""
    if probability < MIN_PROBABILITY:
        return compute_log2(probability * 2.0**100) - 100 if probability else LOG_ZERO
    return compute_log2(probability)


@jit_inline
def compute_log_s0(is_named: bool, error: float, signal_count: int) -> float:
    return compute_log2(compute_s0(is_named, error, signal_count))


@jit_inline
def compute_context_l0(named_set: int, context: int, meaning: int, error: float) -> float:
    """Return L0 of `meaning` in the set `context`, for a signal that names `named_set`."""
    is_named = (named_set >> meaning) & 1 == 1
    return compute_l0(is_named, count_bits(named_set & context), count_bits(context), error)


@jit_inline
def count_contexts(world: Any, context_type: int) -> int:
    return count_bits(world.neighbors[context_type, 0]) * world.meaning_count // 2


@jit_noinline
def compute_log_l0(
    world: Any, observation: Observation, context_type: int, meaning: int, named_set: int
) -> float:
    """Return log2 of L0 in the observation's context or, by type, for `context_type`."""
    if observation.level != L0_BY_TYPE and observation.level != S1_BY_TYPE:
        l0 = compute_context_l0(named_set, observation.context, meaning, observation.error)
        return compute_log_probability(l0)
    neighbors, total = world.neighbors[context_type, meaning], 0.0
    while neighbors:  # L0 is 0 in the type's other contexts
        context = 1 << meaning | 1 << count_trailing_zeros(neighbors)
        total += compute_context_l0(named_set, context, meaning, observation.error)
        neighbors &= neighbors - 1
    return compute_log_probability(total / count_contexts(world, context_type))


@jit_alloc
def tabulate_log_l0(world: Any, observation: Observation, context_type: int) -> Array:
    """Return log2 of L0 for each set that the signal can name."""
    meaning = observation.meaning
    logs = np.empty(1 << world.meaning_count, np.float64)
    relevant = observation.context
    if observation.level == L0_BY_TYPE:
        relevant = world.neighbors[context_type, meaning] | 1 << meaning
    for subset in short_range(len(logs)):
        logs[subset] = (
            logs[subset & relevant]
            if subset & ~relevant
            else compute_log_l0(world, observation, context_type, meaning, subset)
        )
    return logs


@jit_alloc
def compute_log_s1(log_l0: Array, rationality: float, cost: Array) -> tuple[Array, Array, Array]:
    """Return the arrays `log_s1`, `peak` and `mass` of `fill_s1_table`."""
    signal_count, column_count = log_l0.shape
    buffer = np.empty((signal_count + 2, column_count), np.float64)
    log_s1, peak, mass = buffer[:signal_count], buffer[signal_count], buffer[signal_count + 1]
    fill_s1_table(log_l0, rationality, cost, log_s1, peak, mass)
    return log_s1, peak, mass


@jit_inline
def find_named_set(language: Array, signal: int) -> int:
    named_set = 0
    for meaning in short_range(len(language)):
        named_set |= (language[meaning] == signal) << meaning
    return named_set


@jit_inline
def _flush_to_zero(probability: float) -> float:
    return probability if probability >= MIN_PROBABILITY else 0.0


@jit_alloc
def _compute_distribution(
    world: Any, observation: Observation, cost: Array, language: Array, result: Array
) -> None:
    """Write S1 to result[signal], or L1 to result[rank of a meaning in the context]."""
    targets = observation.context if observation.level == L1 else 1 << observation.meaning
    target_count = count_bits(targets)
    log_l0 = np.empty((world.signal_count, pad_length(target_count)), np.float64)
    for signal in short_range(world.signal_count):
        fill_array(log_l0[signal], 0.0)
        named_set, remaining = find_named_set(language, signal), targets
        for column in short_range(target_count):
            meaning = count_trailing_zeros(remaining)
            remaining &= remaining - 1
            log_l0[signal, column] = compute_log_l0(
                world, observation, observation.context, meaning, named_set
            )
    log_s1 = compute_log_s1(log_l0, observation.rationality, cost)[0]
    for i in short_range(len(result)):
        if observation.level == L1:
            logs, odds = log_s1[observation.signal], 0.0
            for other in short_range(target_count):
                odds += compute_l1_odds(logs[other], logs[i])
            result[i] = _flush_to_zero(1 / odds)
        else:
            result[i] = _flush_to_zero(compute_exp2(log_s1[i, 0]))


@jit_inline
def write_distribution(
    world: Any, observation: Observation, cost: Array, language: Array, result: Array
) -> None:
    """Like `_compute_distribution`, from the cache where possible."""
    # The result depends only on the signals of these meanings.
    relevant, index, combination_count = observation.context, 0, 1
    if observation.level == S1_BY_TYPE:
        relevant = world.neighbors[relevant, observation.meaning] | 1 << observation.meaning
    while relevant:
        index = index * world.signal_count + language[count_trailing_zeros(relevant)]
        combination_count *= world.signal_count
        relevant &= relevant - 1
    is_cached, code = combination_count <= MAX_CACHED_COMBINATIONS, 0.0
    if is_cached:
        code = encode_key(observation, cost, FIRST_LANGUAGE_KEY + index)
        offset = find_entry(world, code, observation, cost)
        if offset:
            for i in short_range(len(result)):
                result[i] = world.cache_values[np.uint32(offset + i)]
            return
    _compute_distribution(world, observation, cost, language, result)
    if is_cached:
        insert_entry(world, code, observation, cost, result)

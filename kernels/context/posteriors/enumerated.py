"""The enumerated backend of the primitives: a float64 weight for every language.

Weights only decrease, and are clamped at FLOOR. They are recomputed from exact logs long before
that can matter. The logs are rarely needed, so an observation only appends its likelihood's offset
in the world's cache to a list.
"""

from typing import Any, NamedTuple

import numpy as np

from ...support.jit import Array, jit_alloc, jit_entry_point, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.memory import allocate_aligned
from ...support.objects import allocate_object, store_borrowed
from ...support.rng import Bits, mix_bits, to_uniform
from ...support.simd import WIDTH, broadcast, load_vector, reduce_sum, store_vector
from ...support.vector_math import (
    add_scaled,
    compute_exp2,
    compute_log2,
    copy_scaled,
    fill_array,
    find_row_max,
    sum_row,
)
from ..enumerated.backend import compute_log_posterior
from ..enumerated.community import Community, compute_block_prior, update_community
from ..enumerated.pragmatics import TYPE_COUNT
from ..enumerated.speaker import convert_block_likelihood
from ..enumerated.weights import BLOCK_SIZE, FLOOR, select_mode, update_weights
from ..enumerated.weights import sample_language as sample_from_weights
from . import protocol
from .cache import ENUMERATED_KEY, encode_key, find_entry, insert_entry
from .likelihoods import compute_log_probability, compute_log_s0, compute_log_s1, tabulate_log_l0
from .records import L0_BY_TYPE, S1, Observation
from .ties import CANDIDATE, clear_candidates, merge_candidate, write_language

MAX_BITS = 800.0  # log2 of the largest weight after a recomputation
MIN_TOTAL = 2.0**100  # 2**200 times the FLOOR
MAX_PENDING = 128


class Tables(NamedTuple):
    methods: int
    log_prior: Array  # [language], normalised; the languages are padded to BLOCK_SIZE with -inf
    prior: Array  # 2 ** log_prior
    classes: Array  # [language]
    signals: Array  # [language, meaning]
    community: Community  # whose states are the values of theta


class State(NamedTuple):
    """P(type, language, data) is `block_prior * 2 ** (logs + log_offset)`.

    Without a partner there is one type, and no `block_prior`.
    """

    methods: int
    tables: Any
    world: Any
    logs: Array  # [type, language], without the pending observations
    weights: Array  # [type, language], with them
    masses: Array  # [type]: the total weight
    block_prior: Array  # [type, language]: what `joint` predicts for the current partner
    joint: (
        Array  # [theta, language]: the earlier partners' evidence, up to a factor for each language
    )
    pending: Array  # the offset of a likelihood in the cache, plus its number of rows
    pending_count: int
    log_offset: float
    log_scale: float  # the value of `logs` that has the weight 2 ** MAX_BITS
    mode: int  # see `sample_language` in enumerated/weights.py


@jit_alloc
def _allocate_state(tables: Any, world: Any, type_count: int) -> Any:
    size, is_hierarchical = len(tables.log_prior), type_count > 1
    row_count = 3 * type_count + len(world.thetas) if is_hierarchical else 2
    rows = allocate_aligned(row_count * size, np.float64).reshape((row_count, size))
    return allocate_object(
        State(
            tables.methods,
            tables,
            world,
            rows[:type_count],
            rows[type_count : 2 * type_count],
            np.empty(type_count, np.float64),
            rows[2 * type_count : 3 * type_count],
            rows[3 * type_count :],
            np.empty(MAX_PENDING, np.int64),
            0,
            0.0,
            0.0,
            0,
        )
    )


@jit_inline
def _add_logs(state: Any, entry: Array, row_count: int) -> None:
    logs = state.logs
    for t in short_range(len(logs)):
        row = row_count + min(t, row_count - 1)
        add_scaled(logs[t], 1.0, entry[WIDTH + row * logs.shape[1] :])


@jit_noinline
def _apply_pending(state: Any) -> None:
    for i in short_range(state.pending_count):
        row_count = state.pending[i] % WIDTH
        _add_logs(state, state.world.cache_values[state.pending[i] - row_count :], row_count)
    state.pending_count = 0


@jit_noinline
def _convert_logs(state: Any, row_count: int) -> None:
    """Recompute the weights. If `row_count` is 1, every type has the same logs."""
    _apply_pending(state)
    peak = -np.inf
    for t in short_range(row_count):
        peak = max(peak, find_row_max(state.logs[t]))
    state.log_scale = peak
    for t in short_range(row_count):
        weights, logs = state.weights[t], state.logs[t]
        for i in range(len(weights)):
            weights[i] = compute_exp2(logs[i] - peak + MAX_BITS)
    for t in range(len(state.logs) - 1, -1, -1):
        weights, source = state.weights[t], state.weights[min(t, row_count - 1)]
        for i in short_range(0, len(weights) if len(state.block_prior) else 0, WIDTH):
            store_vector(weights, i, load_vector(source, i) * load_vector(state.block_prior[t], i))
        state.masses[t] = sum_row(weights)


@jit_inline
def _recompute_weights(state: Any) -> None:
    _convert_logs(state, len(state.logs))


@jit_alloc
def create_state(tables: Any, world: Any) -> Any:
    state = _allocate_state(tables, world, 1)
    copy_scaled(state.logs[0], 1.0, tables.log_prior)
    copy_scaled(state.weights[0], 2.0**MAX_BITS, tables.prior)
    state.masses[0] = sum_row(state.weights[0])
    return state


@jit_noinline
def _copy_rows(target: Array, factor: float, source: Array) -> None:
    """Compute `target[:] = factor * source`, where `source` may have a single row."""
    for row in short_range(len(target)):
        copy_scaled(target[row], factor, source[min(row, len(source) - 1)])


@jit_alloc
def import_state(tables: Any, world: Any, logs: Array, joint: Array) -> Any:
    state = _allocate_state(tables, world, len(logs))
    _copy_rows(state.logs, 1.0, logs)
    for t in short_range(len(logs)):
        add_scaled(state.logs[t], 1.0, tables.log_prior)
    _copy_rows(state.joint, 1.0, joint)
    compute_block_prior(tables.community, 0, state.joint, state.block_prior)
    _recompute_weights(state)
    return state


@jit_noinline
def _copy_posterior(copy: Any, state: Any) -> None:
    """Copy the logs and weights of `state`, dividing them among any further types of `copy`."""
    _apply_pending(state)
    fraction = len(state.logs) / len(copy.logs)
    _copy_rows(copy.logs, 1.0, state.logs)
    _copy_rows(copy.weights, fraction, state.weights)
    for t in short_range(len(copy.logs)):
        copy.masses[t] = fraction * state.masses[min(t, len(state.logs) - 1)]
    copy.log_offset, copy.log_scale, copy.mode = state.log_offset, state.log_scale, state.mode


@jit_alloc
def copy_state(state: Any) -> Any:
    copy = _allocate_state(state.tables, state.world, len(state.logs))
    _copy_posterior(copy, state)
    _copy_rows(copy.block_prior, 1.0, state.block_prior)
    _copy_rows(copy.joint, 1.0, state.joint)
    return copy


@jit_noinline
def _end_block(state: Any) -> None:
    """Move the current partner's evidence from `logs` to `joint` (eqs. 8 to 12)."""
    _apply_pending(state)
    logs, joint, likelihood, peak = state.logs, state.joint, state.weights, state.block_prior[0]
    convert_block_likelihood(logs, peak, likelihood)
    _copy_rows(logs, 1.0, state.block_prior[:1])
    update_community(state.tables.community, 0, joint, likelihood, joint, state.block_prior)
    _convert_logs(state, 1)


@jit_alloc
def add_partner(state: Any) -> Any:
    if len(state.logs) > 1:
        _end_block(state)
        return state
    speaker = _allocate_state(state.tables, state.world, TYPE_COUNT)
    _copy_posterior(speaker, state)
    fill_array(speaker.joint.reshape(-1), 1 / len(speaker.joint))
    fill_array(speaker.block_prior.reshape(-1), 1 / TYPE_COUNT)
    return speaker


@jit_noinline
def observe_counts(state: Any, counts: Array, error: float) -> None:
    _apply_pending(state)
    for t in short_range(len(state.logs)):
        compute_log_posterior(state.logs[t], counts, error, state.weights[t])
    _copy_rows(state.logs, 1.0, state.weights)
    log_mismatch = compute_log_s0(False, error, counts.shape[1])
    for meaning in short_range(len(counts)):
        for signal in short_range(counts.shape[1]):
            state.log_offset += counts[meaning, signal] * log_mismatch
    _recompute_weights(state)


@jit_alloc
def _build_likelihood(world: Any, observation: Observation, cost: Array, row_count: int) -> Array:
    """Return a cache entry: a header with the log2 scale, the linear rows, and their logs."""
    named_sets, size = world.named_sets, world.named_sets.shape[1]
    entry = allocate_aligned(WIDTH + 2 * row_count * size, np.float64)
    linear, logs = entry[WIDTH : WIDTH + row_count * size], entry[WIDTH + row_count * size :]
    if observation.level == S1:
        table = tabulate_log_l0(world, observation, 0)
        log_l0 = np.empty(named_sets.shape, np.float64)
        for signal in short_range(len(named_sets)):
            for i in short_range(size):
                log_l0[signal, i] = table[named_sets[signal, i]]
        log_s1 = compute_log_s1(log_l0, observation.rationality, cost)[0]
        copy_scaled(logs, 1.0, log_s1[observation.signal])
    else:
        for t in short_range(row_count):
            table = tabulate_log_l0(world, observation, t)
            for i in short_range(size):
                logs[t * size + i] = table[named_sets[observation.signal, i]]
    entry[0] = peak = find_row_max(logs)
    for i in range(len(logs)):
        logs[i] -= peak
        linear[i] = compute_exp2(logs[i])
    return entry


@jit_inline
def _multiply_weights(state: Any, entry: Array, row_count: int) -> None:
    size, total = state.weights.shape[1], 0.0
    for t in short_range(len(state.weights)):
        weights, factors = state.weights[t], entry[WIDTH + min(t, row_count - 1) * size :]
        sums = broadcast(0.0)
        for start in short_range(0, size, BLOCK_SIZE):
            sums = sums + update_weights(weights, factors, start)
        state.masses[t] = mass = reduce_sum(sums)
        total += mass
    state.log_offset += entry[0]
    if total < MIN_TOTAL:
        _recompute_weights(state)


@jit_alloc
def _observe_uncached(
    state: Any, code: float, observation: Observation, cost: Array, row_count: int
) -> None:
    entry = _build_likelihood(state.world, observation, cost, row_count)
    insert_entry(state.world, code, observation, cost, entry)
    _apply_pending(state)  # so that the order of the sums does not depend on the cache
    _add_logs(state, entry, row_count)
    _multiply_weights(state, entry, row_count)


@jit_noinline
def observe_event(state: Any, observation: Observation, cost: Array) -> None:
    row_count = TYPE_COUNT if observation.level == L0_BY_TYPE else 1
    code = encode_key(observation, cost, ENUMERATED_KEY)
    offset = find_entry(state.world, code, observation, cost)
    if not offset:
        _observe_uncached(state, code, observation, cost, row_count)
        return
    if state.pending_count == MAX_PENDING:
        _apply_pending(state)
    state.pending[np.uint32(state.pending_count)] = offset + row_count
    state.pending_count += 1
    _multiply_weights(state, state.world.cache_values[offset:], row_count)


@jit_noinline
def observe_values(state: Any, likelihood: Array) -> bool:
    logs, is_possible = state.logs, False
    for i in short_range(len(likelihood)):
        is_possible |= likelihood[i] > 0 and logs[0, i] > -np.inf
    if is_possible:
        _apply_pending(state)
        for i in short_range(len(likelihood)):
            bits = compute_log_probability(likelihood[i]) if likelihood[i] else -np.inf
            for t in short_range(len(logs)):
                logs[t, i] += bits
        _recompute_weights(state)
    return is_possible


@jit_inline
def _sum_masses(state: Any) -> float:
    masses = state.masses
    return masses[0] + masses[1] + masses[2] if len(masses) > 1 else masses[0]


@jit_noinline
def sample_language(state: Any, bits: Bits, language: Array) -> int:
    masses, t = state.masses, 0
    variate = (1 - to_uniform(bits)) * _sum_masses(state)
    if len(masses) > 1:
        is_past_first, is_past_second = variate > masses[0], variate > masses[0] + masses[1]
        t = is_past_first + is_past_second
        variate -= is_past_first * masses[0] + is_past_second * masses[1]
    weights = state.weights[np.uint32(t)]
    index = sample_from_weights(weights, variate, state.mode)
    state.mode = select_mode(weights, index, state.mode)
    signals = state.tables.signals[min(np.uint32(index), len(state.tables.signals) - 1)]
    for meaning in short_range(len(language)):
        language[meaning] = signals[meaning]
    return t


@jit_alloc
def find_mode(state: Any, bits: Bits, language: Array) -> None:
    _apply_pending(state)
    logs, block_prior, stream = state.logs, state.block_prior, mix_bits(bits, 0)
    best = np.empty(1, CANDIDATE)
    clear_candidates(best)
    for i in range(logs.shape[1]):
        weight = logs[0, i]
        if weight == -np.inf:
            continue
        if len(logs) > 1:
            peak, mass = max(weight, logs[1, i], logs[2, i]), 0.0
            for t in short_range(TYPE_COUNT):
                mass += block_prior[t, i] * compute_exp2(logs[t, i] - peak)
            weight = peak + compute_log2(mass)
        merge_candidate(best[0], weight, 1.0, i, stream, i)
    write_language(best[0].language, state.world.signal_count, language)


@jit_noinline
def summarize_state(state: Any, by_type: bool, shares: Array) -> float:
    total = _sum_masses(state)
    if by_type:
        for t in range(TYPE_COUNT):
            shares[t] = state.masses[t] / total
        return 0.0
    fill_array(shares, 0.0)
    classes, weights = state.tables.classes, state.weights
    previous_class, mass = classes[0], 0.0
    for i in short_range(len(classes)):
        if classes[i] != previous_class:  # most languages follow one of the same class
            shares[previous_class] += mass
            previous_class, mass = classes[i], 0.0
        weight = (
            weights[0, i] + weights[1, i] + weights[2, i] if len(weights) > 1 else weights[0, i]
        )
        mass += weight if weight > TYPE_COUNT * FLOOR else 0.0
    shares[previous_class] += mass
    for i in short_range(len(shares)):
        shares[i] /= total
    return compute_log2(total * 2.0**-MAX_BITS) + state.log_scale + state.log_offset


@jit_noinline
def classify_language(tables: Any, language: Array) -> int:
    index, signal_count = 0, np.int64(tables.signals[-1, 0]) + 1
    for meaning in short_range(len(language)):
        index = index * signal_count + language[meaning]
    return np.int64(tables.classes[index])  # type: ignore[return-value]


_write_methods = protocol.BACKEND.implement_methods(
    {
        protocol.create_state: create_state,
        protocol.import_state: import_state,
        protocol.classify_language: classify_language,
    },
    {
        protocol.copy_state: copy_state,
        protocol.add_partner: add_partner,
        protocol.observe_counts: observe_counts,
        protocol.observe_event: observe_event,
        protocol.observe_values: observe_values,
        protocol.sample_language: sample_language,
        protocol.find_mode: find_mode,
        protocol.summarize_state: summarize_state,
    },
)


@jit_entry_point
def load_backend(buffer: Array, method_table: Array, tables: Tables) -> None:
    """Fill `method_table`, and write `tables` to `buffer` as an `OBJECT`."""
    _write_methods(method_table, tables)
    store_borrowed(buffer, tables)

"""The methods of context/posteriors/protocol.py for a posterior of literal observations."""

from typing import Any, NamedTuple

import numpy as np

from ..context.posteriors import protocol
from ..context.posteriors.likelihoods import compute_log_s0
from ..support.jit import Array, jit_alloc, jit_entry_point, jit_noinline
from ..support.loops import short_range
from ..support.objects import allocate_object, store_borrowed
from ..support.rng import Bits, mix_bits
from ..support.vector_math import compute_exp2, compute_log2, copy_array, fill_array
from .assignments import sample_weighted
from .families import Tables, allocate_workspace, classify_language, sample_family, sum_family
from .mode import find_mode

# Smaller factors are flushed to 0. The limit on the range of the class bits makes them negligible.
MIN_FACTOR_BITS = -950.0


class State(NamedTuple):
    methods: int
    tables: Any
    logs: Array  # [meaning, signal]: log2 of the likelihood, with a maximum of 0 in each row
    factors: Array  # 2 ** logs
    sums: Array  # [family]: of the products of `factors`
    is_stale: int  # whether `logs` has changed since `factors` and `sums` were computed
    log_offset: float  # log2 of the likelihood's factor that `logs` omits


@jit_alloc
def _allocate_state(tables: Any, shape: tuple[int, int]) -> Any:
    size = shape[0] * shape[1]
    buffer = np.empty(2 * size + len(tables.classes), np.float64)
    fill_array(buffer, 0.0)
    logs, factors = buffer[:size].reshape(shape), buffer[size : 2 * size].reshape(shape)
    return allocate_object(State(tables.methods, tables, logs, factors, buffer[2 * size :], 1, 0.0))


@jit_alloc
def create_state(tables: Any, world: Any) -> Any:
    return _allocate_state(tables, (world.meaning_count, world.signal_count))


@jit_alloc
def copy_state(state: Any) -> Any:
    copy = _allocate_state(state.tables, state.logs.shape)
    for meaning in short_range(len(state.logs)):
        copy_array(copy.logs[meaning], state.logs[meaning])
    copy.log_offset = state.log_offset
    return copy


@jit_noinline
def observe_counts(state: Any, counts: Array, error: float) -> None:
    logs, (meaning_count, signal_count) = state.logs, counts.shape
    log_match = compute_log_s0(True, error, signal_count)
    log_mismatch = compute_log_s0(False, error, signal_count)
    for meaning in short_range(meaning_count):
        total, peak = 0.0, -np.inf
        for signal in short_range(signal_count):
            total += counts[meaning, signal]
        for signal in short_range(signal_count):
            count = counts[meaning, signal]
            logs[meaning, signal] += count * log_match + (total - count) * log_mismatch
            peak = max(peak, logs[meaning, signal])
        for signal in short_range(signal_count):
            logs[meaning, signal] -= peak
        state.log_offset += peak
    state.is_stale = 1


@jit_alloc
def _update_sums(state: Any) -> None:
    logs, factors = state.logs.reshape(-1), state.factors.reshape(-1)
    for i in range(len(logs)):
        factors[i] = compute_exp2(logs[i]) * (logs[i] > MIN_FACTOR_BITS)
    work = allocate_workspace(state, False)
    for family in short_range(len(state.sums)):
        state.sums[family] = sum_family(state, family, work)
    state.is_stale = 0


@jit_alloc
def sample_language(state: Any, bits: Bits, language: Array) -> int:
    """Draw a family and then its member, until that member is of the family's own class."""
    if state.is_stale:
        _update_sums(state)
    tables, work = state.tables, allocate_workspace(state, False)
    masses, prepared_family = np.empty(len(state.sums), np.float64), -1
    for family in short_range(len(masses)):
        masses[family] = tables.priors[family] * state.sums[family]
    while True:
        bits = mix_bits(bits, 0)
        family = sample_weighted(masses, mix_bits(bits, 1))
        if family != prepared_family:
            sum_family(state, family, work)
            prepared_family = family
        sample_family(tables, family, work, bits, language)
        if classify_language(tables, language) == tables.classes[family]:
            return np.int64(0)  # type: ignore[return-value]


@jit_noinline
def _write_shares(state: Any, shares: Array) -> float:
    tables, sums, total = state.tables, state.sums, 0.0
    fill_array(shares, 0.0)
    for family in short_range(len(sums)):
        remainder = sums[family]
        for child in short_range(len(sums)):
            remainder -= sums[child] * (tables.parents[child] == family)
        mass = tables.priors[family] * max(remainder, 0.0)
        shares[tables.classes[family]] += mass
        total += mass
    for i in short_range(len(shares)):
        shares[i] /= total
    return compute_log2(total) + state.log_offset


@jit_alloc
def summarize_state(state: Any, by_type: bool, shares: Array) -> float:
    if state.is_stale:
        _update_sums(state)
    return _write_shares(state, shares)


_write_methods = protocol.BACKEND.implement_methods(
    {protocol.create_state: create_state, protocol.classify_language: classify_language},
    {
        protocol.copy_state: copy_state,
        protocol.observe_counts: observe_counts,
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

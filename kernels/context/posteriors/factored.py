"""The factored backend of the primitives: an `Agent` of factored/, fed with any observation.

The agent's `observed_logs` hold every likelihood, and take the role of its counts. Its tables of
factors are a buffer that holds only the pending observations.
"""

from typing import Any, NamedTuple

import numpy as np

from ...support.intrinsics import count_trailing_zeros
from ...support.jit import Array, jit_alloc, jit_entry_point, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.memory import allocate_aligned, allocate_aligned_zeros
from ...support.objects import allocate_object, get_target_pointer, store_borrowed
from ...support.rng import Bits
from ...support.vector_math import add_scaled, compute_exp2, compute_log2, copy_scaled, fill_array
from ..factored.agent import (
    append_pending_round,
    apply_pending_updates,
    broadcast_lane,
    draw_language,
    expand_components,
    initialize_agent,
    mark_dirty,
    multiply_pending_rounds,
    update_mode_likelihood,
)
from ..factored.backend import compute_log_odds, seed_agent
from ..factored.posterior import classify_language as classify_sets
from ..factored.posterior import compute_group_share
from ..factored.recompute import fill_literal_logs, invalidate_sums
from ..factored.records import GROUP_COUNT, LANES, LINEAR, LOGS, Agent, SetTables
from ..factored.run import allocate_agent
from . import protocol
from .cache import FACTORED_KEY, encode_key, find_entry, insert_entry
from .factored_likelihoods import LOG_SCALE, MIN_COMMON_BITS, build_likelihood, get_table_slice
from .factored_mode import find_mode_index
from .likelihoods import compute_log_s0, find_named_set
from .records import CLASS_COUNT, L0_BY_TYPE, S1, Observation
from .ties import write_language

MAX_PENDING = 16
MAX_COMMON_BITS = 1000 / MAX_PENDING  # the pending common factors must stay in float64's range


class Tables(NamedTuple):
    methods: int
    sets: SetTables
    prior: Array  # PRIOR[1]
    log_prior_total: float  # log2 of the sum of all languages' weights in `prior`
    next_type: Array  # [sequence, type]


class State(NamedTuple):
    methods: int
    tables: Any
    world: Any
    agent: Agent  # without common factors, which change every signal's table
    pragmatic_agent: Agent  # the same memory, with common factors
    is_pragmatic: int  # whether `pragmatic_agent` is in use
    is_stale: int  # whether the tables have changed since the last summation
    log_offset: float  # log2 of the likelihood's factor that `observed_logs` omits


@jit_inline
def _get_agent(state: Any) -> Any:
    pointer = get_target_pointer(state)
    return pointer.pragmatic_agent if state.is_pragmatic else pointer.agent


@jit_noinline
def _initialize_state(state: Any) -> None:
    agent = _get_agent(state)
    for meaning in short_range(len(agent.odds)):
        fill_array(agent.odds[meaning], 1.0)
        fill_array(agent.log_odds[meaning], 0.0)
    initialize_agent(agent)


@jit_alloc
def _allocate_state(tables: Any, world: Any, lanes: int, pack_count: int) -> Any:
    """Return a state that holds the prior, with memory for `pack_count` packs."""
    signal_count, size = world.signal_count, lanes << world.meaning_count
    slot_count = MAX_PENDING if lanes == 1 else 1
    factors = allocate_aligned(4 * slot_count * size, np.float64).reshape((4, slot_count, size))
    logs = allocate_aligned_zeros(pack_count * signal_count * size, np.float64)
    agent = allocate_agent(
        tables.sets,
        tables.prior,
        tables.next_type,
        np.empty((2, world.meaning_count, signal_count), np.float64),
        factors[:2],
        factors[:0],
        np.empty((world.max_partners, 0, signal_count), np.float64),
        logs.reshape((pack_count, signal_count, size)),
        pack_count,
        slot_count,
    )
    pragmatic_agent = Agent(
        agent.posterior,
        agent.log_odds,
        agent.odds,
        agent.next_type,
        agent.used_factors,
        factors[2:],
        agent.round_counts,
        agent.observed_logs,
        agent.work,
        agent.max_pending,
        agent.max_rejections,
    )
    state = allocate_object(State(tables.methods, tables, world, agent, pragmatic_agent, 0, 1, 0.0))
    _initialize_state(state)
    return state


@jit_alloc
def create_state(tables: Any, world: Any) -> Any:
    return _allocate_state(tables, world, 1, 1)


@jit_noinline
def _multiply_pending(state: Any) -> None:
    agent = _get_agent(state)
    if agent.posterior.state[0].pending_count:
        multiply_pending_rounds(agent)
        state.is_stale = 1


@jit_noinline
def _multiply_by_logs(state: Any, logs: Array) -> None:
    """Multiply every component by 2 ** logs[signal, set], which must not exceed 1."""
    agent = _get_agent(state)
    posterior, (signal_count, set_count) = agent.posterior, logs.shape
    lanes, is_linear = posterior.state[0].lanes, posterior.state[0].encoding == LINEAR
    factors = posterior.tables[0, 0]  # no node has this index
    for signal in short_range(signal_count):
        row = logs[signal]
        for subset in range(set_count):
            factors[subset] = compute_exp2(row[subset])
        for pack in short_range(posterior.state[0].pack_count):
            observed = agent.observed_logs[pack, signal]
            table = posterior.tables[pack, signal_count + signal]
            for i in short_range(len(table)):
                subset = i if lanes == 1 else i // LANES
                observed[i] += row[subset]
                table[i] = table[i] * factors[subset] if is_linear else table[i] + row[subset]
        mark_dirty(posterior, signal)
    state.is_stale = 1


@jit_noinline
def _copy_tables(copy: Any, state: Any) -> None:
    """Copy the posterior of `state` to `copy`, which has as many lanes."""
    _multiply_pending(state)
    target, source = _get_agent(copy), _get_agent(state)
    record, signal_count = source.posterior.state[0], state.world.signal_count
    target.posterior.state[0] = record
    for pack in short_range(record.pack_count):
        for signal in short_range(signal_count):
            node = signal_count + signal
            copy_scaled(
                target.posterior.tables[pack, node], 1.0, source.posterior.tables[pack, node]
            )
            copy_scaled(target.observed_logs[pack, signal], 1.0, source.observed_logs[pack, signal])
    for component in short_range(LANES * record.pack_count):
        target.posterior.mixture_weights[component] = source.posterior.mixture_weights[component]
    invalidate_sums(target.posterior)
    copy.log_offset = state.log_offset


@jit_alloc
def copy_state(state: Any) -> Any:
    record = state.agent.posterior.state[0]
    copy = _allocate_state(state.tables, state.world, record.lanes, record.pack_count)
    _copy_tables(copy, state)
    return copy


@jit_noinline
def _expand_state(expanded: Any, state: Any) -> None:
    _copy_tables(expanded, state)
    agent, logs = _get_agent(expanded), _get_agent(state).observed_logs
    expand_components(agent)
    for pack in short_range(len(agent.observed_logs)):
        parent_pack, lane = divmod(pack, state.world.type_count)
        for signal in short_range(state.world.signal_count):
            broadcast_lane(agent.observed_logs[pack, signal], logs[parent_pack, signal, lane:])


@jit_alloc
def add_partner(state: Any) -> Any:
    record = state.agent.posterior.state[0]
    pack_count = 1 if record.lanes == 1 else record.pack_count * state.world.type_count
    expanded = _allocate_state(state.tables, state.world, LANES, pack_count)
    if record.lanes == 1:
        _multiply_by_logs(expanded, state.agent.observed_logs[0])
        expanded.log_offset = state.log_offset
    else:
        _expand_state(expanded, state)
    return expanded


@jit_alloc
def observe_counts(state: Any, counts: Array, error: float) -> None:
    signal_count, log_odds = counts.shape[1], np.empty(counts.shape, np.float64)
    log_mismatch = compute_log_s0(False, error, signal_count)
    evidence = compute_log_s0(True, error, signal_count) - log_mismatch
    state.log_offset += compute_log_odds(evidence, counts, log_odds)
    for meaning in short_range(len(counts)):
        for signal in short_range(signal_count):
            state.log_offset += counts[meaning, signal] * log_mismatch
    fill_literal_logs(log_odds, state.agent.work)
    _multiply_by_logs(state, state.agent.work)


@jit_noinline
def _observe_entry(state: Any, entry: Array, level: int, used_signal: int) -> None:
    """Multiply by the likelihood `entry`, a result of `build_likelihood`."""
    agent, set_count = _get_agent(state), 1 << state.world.meaning_count
    record, size = agent.posterior.state[0], set_count * (LANES if level == L0_BY_TYPE else 1)
    used_logs, common_logs = (
        entry[get_table_slice(LOGS, size)],
        entry[get_table_slice(2 + LOGS, size)],
    )
    state.log_offset += entry[LOG_SCALE]
    if size != set_count * record.lanes or entry[MIN_COMMON_BITS] < -MAX_COMMON_BITS:
        for signal in short_range(len(agent.work)):
            copy_scaled(agent.work[signal], 1.0, common_logs)
        add_scaled(agent.work[used_signal], 1.0, used_logs)
        _multiply_by_logs(state, agent.work)
        return
    if record.pending_count == agent.max_pending or (level == S1 and not state.is_pragmatic):
        _multiply_pending(state)
        state.is_pragmatic |= level == S1
        agent = _get_agent(state)
    slot = record.pending_count
    for encoding in short_range(LINEAR + 1 + (record.encoding == LOGS)):
        copy_scaled(agent.used_factors[encoding, slot], 1.0, entry[get_table_slice(encoding, size)])
        if state.is_pragmatic:
            common = entry[get_table_slice(2 + encoding, size)]
            copy_scaled(agent.common_factors[encoding, slot], 1.0, common)
    for pack in short_range(record.pack_count):
        add_scaled(agent.observed_logs[pack, used_signal], 1.0, used_logs)
    for signal in short_range(len(agent.work) if level == S1 else 0):
        add_scaled(agent.observed_logs[0, signal], 1.0, common_logs)
    append_pending_round(record, slot, used_signal)
    if record.lanes == 1:
        update_mode_likelihood(agent, slot, used_signal)
    else:
        state.is_stale = 1  # only an agent with one lane can draw with pending rounds


@jit_alloc
def observe_event(state: Any, observation: Observation, cost: Array) -> None:
    # The factors do not depend on the signal, or on a cost that is equal for all signals.
    level, context, meaning, signal, error, rationality = observation
    key, world = Observation(level, context, meaning, 0, error, rationality), state.world
    no_cost = cost[:0]
    code = encode_key(key, no_cost, FACTORED_KEY)
    offset = find_entry(world, code, key, no_cost)
    if offset:
        entry = world.cache_values[offset:]
    else:
        entry = build_likelihood(world, key, no_cost)
        insert_entry(world, code, key, no_cost, entry)
    _observe_entry(state, entry, level, signal)


@jit_noinline
def sample_language(state: Any, bits: Bits, language: Array) -> int:
    agent, signal_count = _get_agent(state), state.world.signal_count
    if state.is_stale:
        apply_pending_updates(agent, False)
        state.is_stale = 0
    seed_agent(agent, bits)
    lane = draw_language(agent)
    for signal in short_range(signal_count):
        named_set = np.int64(agent.posterior.state[0].masks[signal_count + signal])
        while named_set:
            language[count_trailing_zeros(named_set)] = signal
            named_set &= named_set - 1
    return lane


@jit_alloc
def find_mode(state: Any, bits: Bits, language: Array) -> None:
    tables, logs = state.tables, state.agent.observed_logs[0]
    write_language(find_mode_index(tables.sets, tables.prior, logs, bits), len(logs), language)


@jit_noinline
def summarize_state(state: Any, by_type: bool, shares: Array) -> float:
    agent = _get_agent(state)
    record = agent.posterior.state[0]
    if state.is_stale or not by_type:
        apply_pending_updates(agent, not by_type)
        state.is_stale = 0
    if by_type:
        for t in short_range(len(shares)):
            shares[t] = max(record.by_lane[t], 0.0) / record.total
        return 0.0
    fill_array(shares, 0.0)
    for group in short_range(GROUP_COUNT):
        shares[_get_class(group)] += compute_group_share(agent.posterior, group)
    log_total = compute_log2(record.total) + record.scale + record.log_offset
    return log_total - state.tables.log_prior_total + state.log_offset


@jit_inline
def _get_class(group: int) -> int:
    return group if group < CLASS_COUNT else 1  # the later groups are one-feature


@jit_inline
def _sum_logs(logs: Array, named_sets: Array, language: int, lanes: int, lane: int) -> float:
    total = 0.0
    for signal in short_range(len(logs)):
        total += logs[signal, lanes * named_sets[signal, language] + lane]
    return total


@jit_alloc
def export_state(state: Any, logs: Array, joint: Array) -> None:
    observed, named_sets = state.agent.observed_logs, state.world.named_sets
    thetas, lanes = state.world.thetas, state.agent.posterior.state[0].lanes
    pack_count, earlier_count = len(observed), state.agent.posterior.state[0].block
    sequence_priors = np.empty((pack_count, len(joint)), np.float64)  # P(theta, earlier types)
    for pack in short_range(pack_count):
        for theta in short_range(len(joint)):
            sequence_priors[pack, theta], sequence = 1 / len(joint), pack
            for _ in short_range(earlier_count):
                sequence, t = divmod(sequence, thetas.shape[1])
                sequence_priors[pack, theta] *= thetas[theta, t]
    by_pack = np.empty(pack_count, np.float64)
    for i in short_range(logs.shape[1]):
        peak = -np.inf
        for pack in short_range(pack_count):
            by_pack[pack] = _sum_logs(observed[pack], named_sets, i, lanes, 0)
            peak = max(peak, by_pack[pack])
        # The current partner's evidence is the same in every pack.
        for t in short_range(len(logs)):
            current = _sum_logs(observed[0], named_sets, i, lanes, t) - by_pack[0]
            logs[t, i] = current + peak + state.log_offset
        for theta in short_range(len(joint)):
            joint[theta, i] = 0.0
        for pack in short_range(pack_count):
            weight = compute_exp2(by_pack[pack] - peak)
            for theta in short_range(len(joint)):
                joint[theta, i] += sequence_priors[pack, theta] * weight


@jit_alloc
def classify_language(tables: Any, language: Array) -> int:
    named_sets = np.empty(len(tables.sets.ancestor_masks), np.int64)
    for signal in short_range(len(named_sets)):
        named_sets[signal] = find_named_set(language, signal)
    return _get_class(classify_sets(tables.sets, named_sets))


_write_methods = protocol.BACKEND.implement_methods(
    {protocol.create_state: create_state, protocol.classify_language: classify_language},
    {
        protocol.copy_state: copy_state,
        protocol.add_partner: add_partner,
        protocol.observe_counts: observe_counts,
        protocol.observe_event: observe_event,
        protocol.sample_language: sample_language,
        protocol.find_mode: find_mode,
        protocol.summarize_state: summarize_state,
        protocol.export_state: export_state,
    },
)


@jit_entry_point
def load_backend(buffer: Array, method_table: Array, tables: Tables) -> None:
    """Fill `method_table`, and write `tables` to `buffer` as an `OBJECT`."""
    _write_methods(method_table, tables)
    store_borrowed(buffer, tables)

"""Recomputation of an agent's tables from its counts, rescaled to avoid underflow."""

import numpy as np

from ...support.jit import Array, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.vector_math import compute_exp2, compute_log2, fill_array
from .posterior import count_signals
from .records import GROUP_COUNT, LANES, LOGS, Agent, Posterior
from .tree import activate_all_blocks

BALANCE_ITERATIONS = 8


@jit_inline
def get_sequence_index(agent: Agent, pack: int) -> int:
    """Return the index of the sequence of earlier partners' types that `pack` represents.

    The empty sequence is 0, and appending type t to sequence s gives s * type_count + t + 1.
    """
    return (agent.posterior.state[0].pack_count - 1) // (agent.next_type.shape[1] - 1) + pack


@jit_inline
def invalidate_sums(posterior: Posterior) -> None:
    """Discard the pending rounds and all cached sums, after the tables have been replaced."""
    state = posterior.state[0]
    state.pending_count = 0
    state.dirty_nodes = (1 << count_signals(posterior) - 2) - 1
    state.first_changed = 0
    fill_array(state.valid_signal_count, 0)
    for pack in range(state.pack_count):
        activate_all_blocks(posterior.splits, pack)
        fill_array(posterior.mass_bounds[pack], -1.0)
        for family in short_range(GROUP_COUNT):
            if posterior.sets.nodes[family, 0]:
                posterior.mass_bounds[pack, family] = np.inf


@jit_noinline
def _rescale_logs(logs: Array) -> float:
    """Subtract from logs[signal, set] a term common to all languages, and return that term.

    Every language names each meaning once, so an offset for a meaning affects all languages
    equally. With an offset between the two largest gains, only one signal gains from the meaning,
    and the largest weight of a language approaches 1.
    """
    (signal_count, size), offset = logs.shape, 0.0
    for _ in range(BALANCE_ITERATIONS):
        meaning_bit = 1
        while meaning_bit < size:
            best = second = -np.inf
            for signal in range(signal_count):
                max_with = max_without = -np.inf
                for subset in short_range(size):
                    if subset & meaning_bit:
                        max_with = max(max_with, logs[signal, subset])
                        max_without = max(max_without, logs[signal, subset ^ meaning_bit])
                best, second = (
                    max(best, max_with - max_without),
                    max(second, min(best, max_with - max_without)),
                )
            offset += (best + second) / 2
            for signal in range(signal_count):
                for subset in short_range(size):
                    if subset & meaning_bit:
                        logs[signal, subset] -= (best + second) / 2
            meaning_bit *= 2
    for signal in range(signal_count):
        peak = -np.inf
        for subset in short_range(size):
            peak = max(peak, logs[signal, subset])
        for subset in short_range(size):
            logs[signal, subset] -= peak
        offset += peak
    return offset


@jit_inline
def _add_evidence(logs: Array, count: float, factors: Array, lanes: int) -> None:
    for subset in short_range(len(logs) if count else 0):
        logs[subset] += count * factors[subset * lanes]


@jit_inline
def fill_literal_logs(log_odds: Array, logs: Array) -> None:
    """Set logs[signal, set] to the sum of log_odds[meaning, signal] over the set (eq. 1)."""
    for signal in range(len(logs)):
        logs[signal, 0] = 0
        for meaning in range(len(log_odds)):
            for subset in short_range(1 << meaning):
                previous = logs[signal, subset]
                logs[signal, subset + (1 << meaning)] = previous + log_odds[meaning, signal]


@jit_inline
def _recompute_component(agent: Agent, pack: int, lane: int) -> float:
    """Write one component's log tables to `agent.work`, and return its log mixture weight.

    This evaluates eqs. 1 and 6 to 8 from counts.
    """
    state, logs, type_count = agent.posterior.state[0], agent.work, agent.next_type.shape[1]
    fill_literal_logs(agent.log_odds, logs)
    for signal in short_range(len(logs) if len(agent.observed_logs) else 0):
        _add_evidence(logs[signal], 1.0, agent.observed_logs[pack, signal, lane:], state.lanes)
    log_weight, sequence, t = 0.0, get_sequence_index(agent, pack), lane
    for block in range(state.block, -1, -1):
        for observation in range(agent.round_counts.shape[1]):
            counts, round_count = agent.round_counts[block, observation], 0.0
            for signal in short_range(len(logs)):
                round_count += counts[signal]
            for signal in range(len(logs)):
                _add_evidence(
                    logs[signal],
                    counts[signal],
                    agent.used_factors[LOGS, observation, t:],
                    state.lanes,
                )
                if len(agent.common_factors):
                    _add_evidence(
                        logs[signal], round_count, agent.common_factors[LOGS, observation], 1
                    )
        if state.lanes > 1:
            log_weight += compute_log2(agent.next_type[sequence, t]) if t < type_count else -np.inf
            sequence, t = (sequence - 1) // type_count, (sequence - 1) % type_count
    return log_weight


@jit_noinline
def recompute_posterior(agent: Agent, encoding: int) -> None:
    """Recompute all tables of `agent` from its counts, in `encoding`."""
    posterior, signal_count = agent.posterior, count_signals(agent.posterior)
    state, peak = posterior.state[0], -np.inf
    state.encoding = encoding
    for pack in range(state.pack_count):
        for lane in range(state.lanes):
            log_weight = _recompute_component(agent, pack, lane) + _rescale_logs(agent.work)
            posterior.mixture_weights[pack * LANES + lane], peak = log_weight, max(peak, log_weight)
            for signal in range(signal_count):
                table = posterior.tables[pack, signal_count + signal, lane:]
                for subset in short_range(agent.work.shape[1]):
                    bits = agent.work[signal, subset]
                    table[subset * state.lanes] = bits if encoding == LOGS else compute_exp2(bits)
    state.log_offset = peak
    for component in short_range(LANES * state.pack_count):
        bits = (
            posterior.mixture_weights[component] - peak
            if component % LANES < state.lanes
            else -np.inf
        )
        posterior.mixture_weights[component] = (
            bits if encoding == LOGS else compute_exp2(bits) * (bits > -np.inf)
        )
    invalidate_sums(posterior)

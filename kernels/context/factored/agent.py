"""One agent's updates, and exact draws that rarely need a new summation.

Every round's likelihood is scaled to at most 1. An agent with one component defers its updates, and
draws in one of two ways. It can propose from the last summation, and accept with the likelihood of
the pending rounds. Or it can return its cached mode with a lower bound on the mode's probability,
since the mode's weight is known exactly and all other weights can only have decreased. If either
method fails, it sums again, so every draw terminates.

Before weights could underflow, the agent recomputes its tables from counts. If they cannot be
scaled into range, it continues in logs. Underflow and the pruning in `compute_partition_function`
lose less than 2**-30 of the posterior.
"""

from typing import Any

import numpy as np

from ...support.jit import Array, Record, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.simd import WIDTH, broadcast_half, load_pair, store_vector
from ...support.vector_math import compute_log2, copy_array, copy_scaled, fill_array, mask_uint16
from .posterior import compute_language_probability, compute_partition_function, count_signals
from .recompute import get_sequence_index, invalidate_sums, recompute_posterior
from .records import LANES, LINEAR, LOGS, Agent, Posterior
from .sampling import can_exclude_language, draw_next_uniform, propose_language
from .subset_convolution import multiply_weights

MIN_TOTAL = 2.0**-800  # far above the total that can have underflowed
MIN_RESCALED_TOTAL = 2.0**-500
MAX_MODE_BOUND = 1 - 2.0**-10  # bounds the cost of a draw from the remaining mass
DOMINANT_MODE_BOUND = 0.9


@jit_inline
def _multiply_tables(product: Array, table: Array, factors: Array, encoding: int) -> None:
    for start in short_range(0, len(table), 2 * WIDTH):
        store_vector(
            product,
            start,
            multiply_weights(load_pair(table, start), load_pair(factors, start), encoding),
        )


@jit_inline
def mark_dirty(posterior: Posterior, signal: Any) -> None:
    state = posterior.state[0]
    state.dirty_nodes |= posterior.sets.ancestor_masks[signal]
    state.first_changed = min(state.first_changed, signal)


@jit_inline
def multiply_pending_rounds(agent: Agent) -> None:
    """Multiply the pending rounds into the tables. The last summation is then invalid."""
    posterior, signal_count = agent.posterior, count_signals(agent.posterior)
    state = posterior.state[0]
    encoding = mask_uint16(state.encoding)
    for i in short_range(state.pending_count):
        observation, used_signal = state.pending[i, 0], state.pending[i, 1]
        for pack in short_range(state.pack_count):
            table = posterior.tables[pack, np.uint32(signal_count + used_signal)]
            _multiply_tables(table, table, agent.used_factors[encoding, observation], encoding)
        mark_dirty(posterior, used_signal)
    if len(agent.common_factors) and state.pending_count:
        common = agent.common_factors[encoding, state.pending[0, 0]]
        for i in short_range(1, state.pending_count):
            _multiply_tables(
                agent.work[0], common, agent.common_factors[encoding, state.pending[i, 0]], encoding
            )
            common = agent.work[0]
        for signal in short_range(signal_count):
            table = posterior.tables[0, np.uint32(signal_count + signal)]
            _multiply_tables(table, table, common, encoding)
            mark_dirty(posterior, signal)
    state.pending_count = 0


@jit_noinline
def apply_pending_updates(agent: Agent, exact: bool) -> None:
    """Multiply the pending rounds into the tables, and recompute the partition function."""
    posterior, signal_count = agent.posterior, count_signals(agent.posterior)
    state, min_total = posterior.state[0], MIN_TOTAL
    multiply_pending_rounds(agent)
    while True:
        compute_partition_function(posterior, exact)
        if state.encoding == LOGS or state.total >= min_total:
            break
        recompute_posterior(agent, LINEAR if min_total == MIN_TOTAL else LOGS)
        min_total = MIN_RESCALED_TOTAL
    state.mode_likelihood = 1.0
    if state.mode_mass:
        state.mode_mass = compute_language_probability(posterior, state.cached_mode[:signal_count])


@jit_noinline
def initialize_agent(agent: Agent) -> None:
    """Set the tables to the posterior given the learning data (eq. 1)."""
    posterior, signal_count = agent.posterior, count_signals(agent.posterior)
    state = posterior.state[0]
    state.pack_count, state.block, state.encoding, state.mode_mass = 1, 0, LINEAR, 0.0
    state.log_offset = 0.0
    fill_array(state.masks, 0)
    state.masks[signal_count] = len(posterior.sets.digit_weights) - 1  # a valid initial language
    for signal in range(signal_count):
        table, filled_count = posterior.tables[0, signal_count + signal], state.lanes
        store_vector(table, 0, broadcast_half(1.0))
        for meaning in short_range(len(agent.odds)):
            odds, with_meaning = agent.odds[meaning, signal], table[filled_count:]
            for i in short_range(filled_count if filled_count < WIDTH else 0):
                with_meaning[i] = table[i] * odds
            copy_scaled(with_meaning[: filled_count // WIDTH * WIDTH], odds, table)
            filled_count *= 2
    fill_array(posterior.mixture_weights[:LANES], 0.0)
    posterior.mixture_weights[0] = 1
    if state.lanes > 1:
        copy_array(posterior.mixture_weights, agent.next_type[0])
    for observation in range(agent.round_counts.shape[1]):
        fill_array(agent.round_counts[0, observation], 0.0)
    invalidate_sums(posterior)


@jit_inline
def broadcast_lane(table: Array, source: Array) -> None:
    """Copy the first lane of `source` to every lane of `table`."""
    for i in short_range(0, len(table), LANES):
        table[i] = table[i + 1] = table[i + 2] = table[i + 3] = source[i]


@jit_noinline
def expand_components(agent: Agent) -> None:
    """Expand each component into a pack, with a lane for each type of the new partner.

    This implements eqs. 8 and 9.
    """
    posterior, signal_count = agent.posterior, count_signals(agent.posterior)
    state, type_count = posterior.state[0], agent.next_type.shape[1]
    state.pack_count *= type_count
    state.block += 1
    for pack in range(state.pack_count - 1, -1, -1):  # backwards, to overwrite safely
        parent_pack, lane = pack // type_count, pack % type_count
        for node in range(signal_count, 2 * signal_count):
            broadcast_lane(posterior.tables[pack, node], posterior.tables[parent_pack, node, lane:])
        parent_weight = posterior.mixture_weights[parent_pack * LANES + lane]
        for t in short_range(LANES):
            probability = (
                agent.next_type[get_sequence_index(agent, pack), t] if t < type_count else 0.0
            )
            if state.encoding != LINEAR:
                probability = compute_log2(probability) if probability else -np.inf
            posterior.mixture_weights[pack * LANES + t] = multiply_weights(
                parent_weight, probability, state.encoding
            )
    for observation in range(agent.round_counts.shape[1]):
        fill_array(agent.round_counts[state.block, observation], 0.0)
    invalidate_sums(posterior)


@jit_inline
def _compute_round_likelihood(
    agent: Agent, masks: Array, observation: Any, used_signal: Any
) -> float:
    likelihood = agent.used_factors[LINEAR, observation, masks[used_signal]]
    for signal in short_range(len(masks) if len(agent.common_factors) else 0):
        likelihood *= agent.common_factors[LINEAR, observation, masks[signal]]
    return likelihood


@jit_inline
def append_pending_round(state: Record, observation: Any, signal: Any) -> None:
    state.pending[state.pending_count, 0] = observation
    state.pending[state.pending_count, 1] = signal
    state.pending_count += 1


@jit_inline
def update_mode_likelihood(agent: Agent, observation: Any, signal: Any) -> None:
    """Include a pending round in the cached mode's likelihood."""
    state = agent.posterior.state[0]
    if state.mode_mass:
        mode = state.cached_mode[: count_signals(agent.posterior)]
        state.mode_likelihood *= _compute_round_likelihood(agent, mode, observation, signal)


@jit_inline
def observe_round(agent: Agent, observation: Any, signal: Any) -> None:
    """Record a round's `observation` and `signal` (eq. 6 or 7).

    A speaker with several lanes is updated at once, because its belief is recorded in every round.
    """
    state = agent.posterior.state[0]
    agent.round_counts[np.uint32(state.block), observation, signal] += 1
    append_pending_round(state, observation, signal)
    if state.lanes > 1 or state.pending_count == agent.max_pending:
        apply_pending_updates(agent, False)
    else:
        update_mode_likelihood(agent, observation, signal)


@jit_noinline
def _sample_by_rejection(agent: Agent, mode_bound: float, attempts: int) -> None:
    """Draw from the posterior, minus the mass `mode_bound` of the cached mode.

    The pending updates are applied after `attempts` rejections.
    """
    posterior, signal_count = agent.posterior, count_signals(agent.posterior)
    state = posterior.state[0]
    masks, mode = state.masks[signal_count : 2 * signal_count], state.cached_mode[:signal_count]
    while True:
        if attempts == 0 and state.pending_count:
            apply_pending_updates(agent, False)
        attempts -= 1
        excluded_mass = mode_bound if mode_bound and can_exclude_language(posterior, mode) else 0.0
        propose_language(posterior, excluded_mass)
        threshold, likelihood = draw_next_uniform(state), 1.0
        for i in range(state.pending_count):
            likelihood *= _compute_round_likelihood(
                agent, masks, state.pending[i, 0], state.pending[i, 1]
            )
            if likelihood <= threshold:
                break
        if likelihood <= threshold:
            continue
        differs = 0
        for signal in short_range(signal_count):
            differs |= masks[signal] ^ mode[signal]
        if differs or not state.mode_mass:
            mass = compute_language_probability(posterior, masks)
            if mass * likelihood > state.mode_mass * state.mode_likelihood:
                copy_array(mode, masks)
                state.mode_mass, state.mode_likelihood = mass, likelihood
            return
        # The caller has already returned the mode with probability `mode_bound`.
        if draw_next_uniform(state) * state.mode_mass >= mode_bound - excluded_mass:
            return


@jit_inline
def draw_language(agent: Agent) -> int:
    """Draw a language from the posterior into `state.masks`, and return its component's lane."""
    posterior, signal_count = agent.posterior, count_signals(agent.posterior)
    state = posterior.state[0]
    if state.lanes > 1:
        return propose_language(posterior, 0.0)
    mode_weight = state.mode_mass * state.mode_likelihood
    other_weight = max(1 - state.mode_mass, 0) + posterior.prior[0].error_bound
    mode_bound = min(mode_weight / (mode_weight + other_weight), MAX_MODE_BOUND)
    if mode_bound < DOMINANT_MODE_BOUND and state.mode_likelihood * agent.max_rejections > 1:
        _sample_by_rejection(agent, 0.0, agent.max_rejections)
    elif draw_next_uniform(state) < mode_bound:
        copy_array(state.masks[signal_count : 2 * signal_count], state.cached_mode[:signal_count])
    else:
        _sample_by_rejection(agent, mode_bound, 0)
    return 0

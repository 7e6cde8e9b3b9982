"""Sampling of a language by a backward pass through a posterior's last summation.

Most draws repeat the previous language. That language is therefore ordered first in every
inverse-CDF choice, and a variate below its probability needs no backward pass.
"""

from typing import Any

import numpy as np

from ...support.intrinsics import count_bits
from ...support.jit import Array, Record, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.rng import draw_bits, to_uniform
from ...support.simd import broadcast_half, load_half, reduce_sum, store_vector
from ...support.vector_math import compute_exp2, copy_array, mask_uint16
from .posterior import (
    classify_language,
    count_signals,
    find_group_in_families,
    get_family_mask,
    run_forward_pass,
)
from .records import COMPOSITIONAL, GROUP_COUNT, HOLISTIC, HYBRID, LANES, LINEAR, LOGS, Posterior
from .subset_convolution import divide_weights, multiply_weights


@jit_inline
def draw_next_uniform(state: Record) -> float:
    """Return the next uniform variate of the agent's random stream."""
    state.draw_count += 1
    return to_uniform(draw_bits(state.stream, state.draw_count))


@jit_inline
def _compute_split_weight(
    state: Record, tables: Array, node: Any, lane: int, full_set: int, subset: int
) -> float:
    """Return the term for `subset` in a node's sum for `full_set`; with LOGS, as a fraction."""
    a = tables[2 * node, np.uint32((full_set ^ subset) * state.lanes + lane)]
    b = tables[2 * node + 1, np.uint32(subset * state.lanes + lane)]
    return (
        compute_exp2(a + b - tables[node, full_set * state.lanes + lane])
        if state.encoding == LOGS
        else a * b
    )


@jit_inline
def _sample_split(
    state: Record, tables: Array, node: Any, lane: int, full_set: int, variate: float
) -> Any:
    """Draw the subset of `full_set` for the second child of `node`; return it and a new variate.

    The last draw's split is tried first, then those that differ from it in one meaning.
    """
    last_subset = state.masks[2 * node + 1] & full_set
    node_sum = (
        1.0 if state.encoding == LOGS else tables[node, np.uint32(full_set * state.lanes + lane)]
    )
    last_weight = _compute_split_weight(state, tables, node, lane, full_set, last_subset)
    while True:  # more than once only by rounding
        remaining = variate * node_sum - last_weight
        if remaining < 0:
            return last_subset, variate * node_sum / last_weight
        moved, untried, variate = 0, full_set, draw_next_uniform(state)
        while remaining >= 0 and untried:
            moved = untried & -untried
            untried ^= moved
            remaining -= _compute_split_weight(
                state, tables, node, lane, full_set, last_subset ^ moved
            )
        untried = full_set
        while remaining >= 0 and untried:
            moved, untried = untried, (untried - 1) & full_set
            term = _compute_split_weight(state, tables, node, lane, full_set, last_subset ^ moved)
            remaining -= term if count_bits(moved) > 1 else 0.0
        if remaining < 0:
            return last_subset ^ moved, variate


@jit_inline
def _sample_from_tree(state: Record, tables: Array, lane: int, variate: float) -> None:
    """Draw a language top-down: each node splits its set of meanings between its children."""
    masks, signal_count = state.masks, len(tables) >> 1
    for i in short_range(1, signal_count):
        node = np.uint32(signal_count - i)
        masks[node] = masks[2 * node] | masks[2 * node + 1]
    for i in short_range(1, signal_count):
        node, subset = np.uint32(i), 0
        full_set = mask_uint16(masks[node])
        if full_set:
            subset, variate = _sample_split(state, tables, node, lane, full_set, variate)
        masks[2 * node], masks[2 * node + 1] = full_set ^ subset, subset


@jit_inline
def _sample_from_trellis(
    posterior: Posterior, family: int, pack: int, lane: int, variate: float
) -> None:
    """Draw a path backwards from the last node, trying the last draw's edge first at each node."""
    state, sets, paths = posterior.state[0], posterior.sets, posterior.paths
    signal_count, lanes, encoding, set_count = (
        count_signals(posterior),
        state.lanes,
        state.encoding,
        len(sets.digit_weights),
    )
    leaves, edges = posterior.tables[pack, signal_count], sets.edges
    run_forward_pass(posterior, family, pack)
    node = sets.nodes[family, signal_count] - 1
    for signal in range(signal_count - 1, -1, -1):
        first, end = np.int64(sets.first_edge[node]), np.int64(sets.first_edge[node + 1])
        edge = first
        while (
            edge < end - 1
            and edges[edge].factor & (set_count - 1) != state.masks[signal_count + signal]
        ):
            edge += 1
        for untried in range(end - first - 1, -1, -1):
            path_weight = paths[edges[edge].predecessor + lane]
            term = multiply_weights(
                path_weight, leaves[lanes * edges[edge].factor + lane], encoding
            )
            probability = divide_weights(term, paths[LANES * node + lane], encoding)
            if variate < probability or not untried:
                variate = (
                    variate / probability
                    if variate < probability and untried == end - first - 1
                    else draw_next_uniform(state)
                )
                break
            variate, edge = variate - probability, edge + 1 if edge + 1 < end else first
        node = edges[edge].predecessor // LANES
        state.masks[signal_count + signal] = edges[edge].factor & (set_count - 1)


@jit_inline
def can_exclude_language(posterior: Posterior, masks: Array) -> bool:
    """Return whether the mass of `masks`, as the last draw, is one interval at the CDF's start."""
    return (
        posterior.state[0].encoding == LINEAR
        and classify_language(posterior.sets, masks) != COMPOSITIONAL
    )


@jit_inline
def _compute_last_weights(posterior: Posterior, masks: Array) -> float:
    """Store the weight of `masks` in each component, without its prior, and return their sum."""
    state, signal_count, weight_sum = posterior.state[0], len(masks), 0.0
    for pack in short_range(state.pack_count):
        leaves, offset = posterior.tables[pack, np.uint32(signal_count)], 0
        weights = load_half(posterior.mixture_weights, LANES * pack)
        for signal in short_range(signal_count):
            weights = weights * load_half(leaves, offset + state.lanes * masks[signal])
            offset += len(leaves)
        weights = broadcast_half(0.0) if state.encoding == LOGS else weights
        store_vector(posterior.last_weights, LANES * pack, weights)
        weight_sum += reduce_sum(weights)
    return weight_sum


@jit_noinline
def _sample_excluding_last(
    posterior: Posterior, families: int, last_weight: float, remaining: float
) -> int:
    """Draw from the envelope, excluding the last language, which is in `families`.

    Return the component, or -1 if rounding leaves none.
    """
    state, prior = posterior.state[0], posterior.prior[0]
    for family in short_range(GROUP_COUNT):
        fraction, max_weight = (
            prior.envelope_fraction[family],
            prior.max_weight[LINEAR, family] * (families >> family & 1),
        )
        other_mass = fraction * (state.by_family[family] - max_weight * last_weight)
        if remaining >= other_mass:
            remaining -= other_mass
            continue
        for component in short_range(LANES * (state.pack_count - 1) + state.lanes):
            mass, last_mass = (
                posterior.mass[family, component],
                max_weight * posterior.last_weights[component],
            )
            remaining -= fraction * (mass - last_mass)
            if remaining < 0:
                variate, pack, lane = (
                    1 - draw_next_uniform(state) * (1 - last_mass / mass),
                    component // LANES,
                    component % LANES,
                )
                if family == HYBRID:
                    _sample_from_tree(state, posterior.tables[pack], lane, variate)
                else:
                    _sample_from_trellis(posterior, family, pack, lane, variate)
                return component
        break
    return -1  # only by rounding


@jit_noinline
def propose_language(posterior: Posterior, excluded_mass: float) -> int:
    """Draw from the last summation into `state.masks`, and return the component's lane.

    `excluded_mass` is subtracted from the cached mode, for which `can_exclude_language` must be
    true.
    """
    state, prior, signal_count = posterior.state[0], posterior.prior[0], count_signals(posterior)
    masks = state.masks[signal_count : 2 * signal_count]
    while True:
        if excluded_mass:
            copy_array(masks, state.cached_mode[:signal_count])
        families, last_weight = (
            get_family_mask(posterior.sets, masks),
            _compute_last_weights(posterior, masks),
        )
        group = np.uint32(find_group_in_families(posterior.sets, masks, families))
        max_weight = prior.max_weight[LINEAR, HOLISTIC if group == COMPOSITIONAL else group]
        start = excluded_mass * state.total / prior.acceptance[group] if excluded_mass else 0.0
        remaining, component = start + draw_next_uniform(state) * (state.envelope - start), 0
        if remaining < max_weight * last_weight:
            cumulative = 0.0
            for i in short_range(LANES * (state.pack_count - 1) + state.lanes - 1):
                cumulative += max_weight * posterior.last_weights[i]
                component += remaining >= cumulative
        else:
            component = _sample_excluding_last(
                posterior, families, last_weight, remaining - max_weight * last_weight
            )
            group = np.uint32(classify_language(posterior.sets, masks))
        # Reject in proportion to the weight by which an enclosing family overcounts the language.
        if component >= 0 and (
            prior.acceptance[group] == 1 or draw_next_uniform(state) < prior.acceptance[group]
        ):
            return component % LANES

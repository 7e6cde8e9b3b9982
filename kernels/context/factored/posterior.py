"""The partition function: a posterior's sum over all languages.

The prior does not factor over signals, but it has only a few values. So all languages are summed
with the weight of hybrids. Each family with another prior weight is then summed separately, along
its trellis or in closed form, to correct the difference.
"""

from typing import Any

import numpy as np

from ...support.intrinsics import count_trailing_zeros
from ...support.jit import Array, Record, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.simd import (
    broadcast,
    broadcast_half,
    compare_mask,
    load_half,
    load_vector,
    multiply_add,
    reduce_sum,
    store_vector,
)
from ...support.vector_math import compute_exp2, compute_log2, mask_uint16
from .closed_forms import compute_permanents, sum_block_assignments
from .records import (
    COMPOSITIONAL,
    GROUP_COUNT,
    HOLISTIC,
    HYBRID,
    LANES,
    LINEAR,
    LOGS,
    Posterior,
    SetTables,
)
from .subset_convolution import add_logs, multiply_weights
from .tree import sum_in_logs, sum_tree


@jit_inline
def count_signals(posterior: Posterior) -> int:
    return posterior.tables.shape[1] >> 1


@jit_inline
def encode_language(sets: SetTables, masks: Array) -> int:
    """Return the index of the language in which signal u names the set masks[u]."""
    language = 0
    for signal in short_range(len(masks)):
        language += signal * sets.digit_weights[masks[signal]]
    return language


@jit_inline
def get_family_mask(sets: SetTables, masks: Array) -> int:
    """Return a bit for each family that contains the language `masks`, except the compositional."""
    families = -1
    for signal in short_range(len(masks)):
        families &= sets.families[masks[signal]]
    return families


@jit_inline
def find_group_in_families(sets: SetTables, masks: Array, families: int) -> int:
    if not families & 1 << HOLISTIC:
        families &= ~(1 << HYBRID)
        return count_trailing_zeros(families) if families else HYBRID
    language, low, high = encode_language(sets, masks), 0, len(sets.compositional)
    while low < high:
        middle = (low + high) >> 1
        if sets.compositional[middle] == language:
            return COMPOSITIONAL
        low, high = (middle + 1, high) if sets.compositional[middle] < language else (low, middle)
    return HOLISTIC


@jit_inline
def classify_language(sets: SetTables, masks: Array) -> int:
    return find_group_in_families(sets, masks, get_family_mask(sets, masks))


@jit_noinline
def run_forward_pass(posterior: Posterior, family: int, pack: int) -> None:
    """Sum along the trellis of `family`, from the first signal whose table has changed."""
    state, sets, paths = posterior.state[0], posterior.sets, posterior.paths
    signal_count, lanes, encoding, edges = (
        count_signals(posterior),
        state.lanes,
        state.encoding,
        sets.edges,
    )
    leaves = posterior.tables[pack, signal_count]  # also indexes the later signals' tables
    for other in range(GROUP_COUNT):
        state.valid_signal_count[other] = min(state.valid_signal_count[other], state.first_changed)
    state.first_changed = signal_count
    valid_count = state.valid_signal_count[family] if state.trellis_pack[family] == pack else 0
    state.trellis_pack[family], state.valid_signal_count[family] = pack, signal_count
    store_vector(paths, 0, broadcast_half(0.0 if encoding == LOGS else 1.0))
    first = np.int64(sets.first_edge[np.uint32(sets.nodes[family, valid_count])])
    for node in short_range(sets.nodes[family, valid_count], sets.nodes[family, signal_count]):
        end = np.int64(sets.first_edge[np.uint32(node + 1)])
        if encoding == LOGS:
            for lane in short_range(lanes):
                log_sum = -np.inf
                for edge in short_range(first, end):
                    factor = leaves[lanes * edges[edge].factor + lane]
                    log_sum = add_logs(log_sum, paths[edges[edge].predecessor + lane] + factor)
                paths[LANES * node + lane] = log_sum
        else:  # with one lane, the other three hold unused values
            sums = broadcast_half(0.0)
            for edge in short_range(first, end):
                factors = load_half(leaves, lanes * edges[edge].factor)
                sums = multiply_add(load_half(paths, edges[edge].predecessor), factors, sums)
            store_vector(paths, LANES * node, sums)
        first = end


@jit_inline
def _clear_totals(state: Record) -> None:
    store_vector(state.by_lane[:], 0, broadcast_half(0.0))
    for family in range(GROUP_COUNT):
        state.by_family[family] = 0.0
    state.total = state.envelope = 0.0


@jit_inline
def _add_to_totals(posterior: Posterior, family: int, mass: Any) -> float:
    """Add `mass`, a family's mass in each lane of a pack, to the totals, and return its sum."""
    state, prior, mass_sum = posterior.state[0], posterior.prior[0], reduce_sum(mass)
    by_lane = state.by_lane[:]
    store_vector(
        by_lane,
        0,
        multiply_add(broadcast_half(prior.net_weight[family]), mass, load_half(by_lane, 0)),
    )
    state.by_family[family] += mass_sum
    state.total += prior.net_weight[family] * mass_sum
    state.envelope += prior.envelope_fraction[family] * mass_sum
    return mass_sum


@jit_inline
def _record_family_mass(posterior: Posterior, family: int, pack: int, sums: Any) -> float:
    """Store the mass of `family` in each component of `pack`, and add it to the totals.

    An unused lane has a mixture weight of 0.
    """
    encoding = posterior.state[0].encoding
    max_weight = broadcast_half(posterior.prior[0].max_weight[np.uint32(encoding), family])
    mass = multiply_weights(
        multiply_weights(sums, max_weight, encoding),
        load_half(posterior.mixture_weights, LANES * pack),
        encoding,
    )
    store_vector(posterior.mass[family], LANES * pack, mass)
    return _add_to_totals(posterior, family, mass)


@jit_noinline
def _convert_masses_from_logs(posterior: Posterior) -> None:
    """Rescale the log masses to linear values, and recompute the totals."""
    state, mass = posterior.state[0], posterior.mass
    state.scale = -np.inf
    for family in short_range(GROUP_COUNT):
        for component in short_range(LANES * state.pack_count):
            state.scale = max(state.scale, mass[family, component])
    _clear_totals(state)
    for family in short_range(GROUP_COUNT):
        for component in short_range(LANES * state.pack_count):
            mass[family, component] = compute_exp2(mass[family, component] - state.scale)
        for pack in short_range(state.pack_count):
            _add_to_totals(posterior, family, load_half(mass[family], LANES * pack))


@jit_inline
def _sum_family(posterior: Posterior, family: int, pack: int, max_error: float) -> Any:
    """Return the sum over `family` for each lane, and an error bound of at most `max_error`."""
    sets, signal_count = posterior.sets, count_signals(posterior)
    leaves, lanes = posterior.tables[pack, np.uint32(signal_count)], posterior.state[0].lanes
    if sets.blocks[family, 0] and posterior.state[0].encoding == LINEAR:
        return sum_block_assignments(leaves, lanes, signal_count, sets.blocks[family]), 0.0
    if family == HOLISTIC and max_error > 0 and len(sets.digit_weights) == 1 << signal_count:
        sums, errors = compute_permanents(leaves, lanes, signal_count, posterior.rows)
        error = reduce_sum(errors * load_half(posterior.mixture_weights, LANES * pack))
        error *= posterior.prior[0].max_weight[LINEAR, HOLISTIC]
        if error <= max_error:
            return sums, error
    run_forward_pass(posterior, family, pack)
    return load_half(
        posterior.paths, LANES * (sets.nodes[family, np.uint32(signal_count)] - 1)
    ), 0.0


@jit_inline
def compute_partition_function(posterior: Posterior, exact: bool) -> None:
    """Update the tree, the masses and their totals from the signals' tables.

    Unless `exact` is true, omit any family whose last computed mass is now negligible.
    """
    state, mass = posterior.state[0], posterior.mass
    is_log = state.encoding == LOGS
    prune_fraction = 0.0 if exact or is_log else posterior.prior[0].prune_fraction
    _clear_totals(state)
    for pack in short_range(state.pack_count):
        for family in range(GROUP_COUNT):
            store_vector(mass[family], LANES * pack, broadcast_half(-np.inf if is_log else 0.0))
        if is_log:
            sum_in_logs(posterior, pack)
            sums = load_half(posterior.tables[pack, 1], posterior.tables.shape[2] - state.lanes)
        else:
            sums = sum_tree(posterior, pack, prune_fraction)
        _record_family_mass(posterior, HYBRID, pack, sums)
        mass_bounds, pack_fraction = posterior.mass_bounds[pack], prune_fraction / state.pack_count
        threshold = pack_fraction * state.envelope if pack_fraction else -1.0
        families = compare_mask(load_vector(mass_bounds, 0), broadcast(threshold))
        while families:
            family = mask_uint16(count_trailing_zeros(families))
            families &= families - 1
            if mass_bounds[family] > threshold:
                sums, error = _sum_family(posterior, family, pack, threshold)
                mass_bounds[family] = (
                    max(_record_family_mass(posterior, family, pack, sums), 0.0) + error
                )
                threshold = pack_fraction * state.envelope if pack_fraction else -1.0
    state.dirty_nodes, state.scale = 0, 0.0
    if is_log:
        _convert_masses_from_logs(posterior)


@jit_inline
def compute_group_share(posterior: Posterior, group: int) -> float:
    """Return the probability of `group` in the last summation, which must be exact."""
    state, mass = posterior.state[0], 0.0
    for family in short_range(GROUP_COUNT):
        mass += posterior.prior[0].shares[group, family] * state.by_family[family]
    return max(mass, 0) / state.total


@jit_noinline
def compute_language_probability(posterior: Posterior, masks: Array) -> float:
    """Return the probability of language `masks` in a one-component agent's last summation."""
    state, signal_count = posterior.state[0], count_signals(posterior)
    weight = posterior.mixture_weights[0]
    for signal in range(signal_count):
        weight = multiply_weights(
            weight, posterior.tables[0, signal_count + signal, masks[signal]], state.encoding
        )
    prior, group = posterior.prior[0], classify_language(posterior.sets, masks)
    weight = multiply_weights(weight, prior.max_weight[state.encoding, group], state.encoding)
    weight = compute_exp2(weight - state.scale) if state.encoding == LOGS else weight
    return weight * prior.acceptance[group] / state.total


@jit_inline
def to_log2(value: float, encoding: int) -> float:
    return value if encoding == LOGS else compute_log2(value)

"""The sum over all languages, by a tree of subset convolutions.

The root splits the meanings between its two children, and most splits have negligible weight.
Weights only decrease, so a block of negligible splits can be pruned until the total has decreased
by the factor RESELECT_RATIO. Then the blocks are selected again.
"""

from typing import Any

import numpy as np

from ...support.intrinsics import count_trailing_zeros
from ...support.jit import jit_alloc, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.simd import WIDTH, broadcast, extract_lane, load_half, reduce_sum, store_vector
from .records import LANES, SELECTION, Posterior, Splits
from .subset_convolution import (
    convolve_blocks,
    convolve_logs,
    get_block_size,
    sum_complement_products,
)

RESELECT_RATIO = 2.0**-5
LEFT_CHILD, RIGHT_CHILD = 2, 3  # the root's children


@jit_alloc
def allocate_splits(pack_count: int, length: int, lanes: int) -> Splits:
    starts = np.empty(length // get_block_size(lanes), np.int64)
    for block in short_range(len(starts)):
        starts[block] = block * get_block_size(lanes)
    shape = pack_count, len(starts)
    active, pruned_mass = np.empty(shape, np.int64), np.empty(shape, np.float64)
    return Splits(starts, active, pruned_mass, np.empty(pack_count, SELECTION))


@jit_inline
def activate_all_blocks(splits: Splits, pack: int) -> None:
    """Include every block of `pack` in the next summation."""
    splits.selection[pack].min_total = np.inf
    splits.selection[pack].active_count = len(splits.starts)
    for block in short_range(len(splits.starts)):
        splits.active[pack, block], splits.pruned_mass[pack, block] = splits.starts[block], -1


@jit_noinline
def _prune_blocks(posterior: Posterior, pack: int, budget: float) -> None:
    """Prune blocks with a total mass of at most `budget`, each under a quarter of what remains."""
    tables, splits, lanes = posterior.tables[pack], posterior.splits, posterior.state[0].lanes
    weights = load_half(posterior.mixture_weights, LANES * pack)
    starts, active_count = splits.starts, 0
    for block in short_range(len(starts)):
        start, selected, mass = starts[block], starts[block:][:1], splits.pruned_mass[pack, block]
        if 4 * mass >= budget:
            convolve_blocks(tables, LEFT_CHILD, selected, 0, lanes)
            convolve_blocks(tables, RIGHT_CHILD, selected, starts[-1], lanes)
            mass = -1.0
        if mass < 0:
            mass = reduce_sum(
                weights
                * sum_complement_products(tables[LEFT_CHILD], tables[RIGHT_CHILD], selected, lanes)
            )
        if 4 * mass >= budget:
            splits.active[pack, active_count], splits.pruned_mass[pack, block] = start, -1
            active_count += 1
        else:
            splits.pruned_mass[pack, block] = mass
            budget -= mass
            for offset in short_range(start, start + get_block_size(lanes), WIDTH):
                store_vector(
                    tables[LEFT_CHILD], offset, broadcast(0.0)
                )  # excludes the block from sampling
    splits.selection[pack].active_count = active_count


@jit_inline
def sum_tree(posterior: Posterior, pack: int, prune_fraction: float) -> Any:
    """Return the sum for each lane of `pack`, omitting at most `prune_fraction` of it."""
    state, tables, splits = posterior.state[0], posterior.tables[pack], posterior.splits
    lanes, dirty_nodes, selection = state.lanes, state.dirty_nodes, splits.selection[pack]
    active = splits.active[pack]
    while dirty_nodes:
        node = (len(tables) >> 1) - 1 - count_trailing_zeros(dirty_nodes)
        dirty_nodes &= dirty_nodes - 1
        starts = active[: selection.active_count] if node <= RIGHT_CHILD else splits.starts
        convolve_blocks(
            tables,
            node,
            starts,
            (tables.shape[1] - get_block_size(lanes)) * (node == RIGHT_CHILD),
            lanes,
        )
    is_reselected = False
    while True:
        sums = sum_complement_products(
            tables[LEFT_CHILD], tables[RIGHT_CHILD], active[: selection.active_count], lanes
        )
        mass = reduce_sum(sums * load_half(posterior.mixture_weights, LANES * pack))
        if is_reselected or (mass >= selection.min_total and prune_fraction):
            break
        selection.min_total, is_reselected = RESELECT_RATIO * mass, True
        _prune_blocks(posterior, pack, prune_fraction * selection.min_total)
    if lanes == 1:
        tables[1, -1] = extract_lane(sums, 0)
    else:
        store_vector(tables[1], tables.shape[1] - LANES, sums)
    return sums


@jit_noinline
def sum_in_logs(posterior: Posterior, pack: int) -> None:
    """Update the tree of `pack` in logs, without pruning. The root needs only the full set."""
    tables, state = posterior.tables[pack], posterior.state[0]
    lanes, dirty_nodes = state.lanes, state.dirty_nodes
    signal_count, last = len(tables) >> 1, tables.shape[1] - lanes
    for bit in short_range(signal_count - 1):
        node = signal_count - 1 - bit
        if node == 1 or dirty_nodes >> bit & 1:
            first = last if node == 1 else 0
            convolve_logs(tables[2 * node], tables[2 * node + 1], tables[node], lanes, first)

"""The mode of a factored posterior with one component, with ties broken uniformly.

A dynamic program assigns a set to each signal in turn. Its state is the set of assigned meanings,
and the group that the language can still be in. Each state keeps one uniformly chosen best prefix
and the number that tie with it, so the cost is S·3^M however many languages tie.
"""

import numpy as np

from ...support.intrinsics import count_trailing_zeros
from ...support.jit import Array, jit_alloc, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.rng import Bits, mix_bits
from ..factored.records import COMPOSITIONAL, GROUP_COUNT, HOLISTIC, HYBRID, LANES, SetTables
from .ties import CANDIDATE, clear_candidates, merge_candidate

# A prefix in the row HOLISTIC has distinct signals so far, and may be compositional. It only leads
# to hybrids. The row of the holistic class holds the prefixes that no compositional language has.
NOT_COMPOSITIONAL = GROUP_COUNT
ROW_COUNT = GROUP_COUNT + 1

# A node of the trellis of compositional languages, which is a tree until its last node.
PREFIX = np.dtype([("bits", "f8"), ("language", "i8"), ("assigned", "i8"), ("next_sets", "i8")])


@jit_inline
def _get_next_row(row: int, assigned: int, subset: int, families: int) -> int:
    """Return the row after a signal names `subset`, or -1 if another row covers the language."""
    if row == NOT_COMPOSITIONAL:
        return row if not subset & (subset - 1) else -1
    if not subset:
        return row
    if assigned:
        return row if families >> row & 1 else HYBRID
    families &= ~(1 << HYBRID)
    return count_trailing_zeros(families) if families else HYBRID


@jit_noinline
def _extend_prefixes(
    sets: SetTables, logs: Array, signal: int, previous: Array, current: Array, stream: Bits
) -> None:
    full_set, position = len(logs) - 1, 0
    for row in short_range(ROW_COUNT):
        for assigned in short_range(full_set + 1):
            prefix = previous[row, assigned]
            subset = unassigned = full_set ^ assigned
            while prefix.count:
                next_row = _get_next_row(row, assigned, subset, int(sets.families[subset]))
                if next_row >= 0:
                    position += 1
                    merge_candidate(
                        current[next_row, assigned | subset],
                        prefix.bits + logs[subset],
                        prefix.count,
                        prefix.language + signal * sets.digit_weights[subset],
                        stream,
                        position,
                    )
                if not subset:
                    break
                subset = (subset - 1) & unassigned


@jit_noinline
def _extend_compositional(
    sets: SetTables, logs: Array, signal: int, prefixes: Array, current: Array, stream: Bits
) -> None:
    """Follow the compositional trellis, and every branch by one or no meaning that leaves it."""
    nodes, set_count, position = sets.nodes[COMPOSITIONAL], len(logs), 0
    for node in short_range(nodes[signal], nodes[signal + 1]):
        for edge in short_range(sets.first_edge[node], sets.first_edge[node + 1]):
            parent = prefixes[sets.edges[edge].predecessor // LANES]
            subset, child = np.int64(sets.edges[edge].factor) & (set_count - 1), prefixes[node]
            parent.next_sets |= subset if subset else set_count
            child.bits, child.assigned = parent.bits + logs[subset], parent.assigned | subset
            child.language = parent.language + signal * sets.digit_weights[subset]
            child.next_sets, position = 0, position + 1
            if signal == len(nodes) - 2:
                best = current[COMPOSITIONAL, set_count - 1]
                merge_candidate(best, child.bits, 1.0, child.language, stream, position)
    for node in short_range(nodes[signal - 1] if signal else 0, nodes[signal] if signal else 1):
        parent = prefixes[node]
        branches = (2 * set_count - 1) & ~(parent.assigned | parent.next_sets)
        while branches:
            subset, position = branches & -branches & (set_count - 1), position + 1
            branches &= branches - 1
            merge_candidate(
                current[NOT_COMPOSITIONAL, parent.assigned | subset],
                parent.bits + logs[subset],
                1.0,
                parent.language + signal * sets.digit_weights[subset],
                stream,
                position,
            )


@jit_alloc
def find_mode_index(sets: SetTables, prior: Array, logs: Array, bits: Bits) -> int:
    """Return the index of a most probable language, given the likelihood logs[signal, set]."""
    signal_count, set_count = logs.shape
    layers = np.empty((2, ROW_COUNT * set_count), CANDIDATE)
    rows = layers.reshape((2, ROW_COUNT, set_count))
    clear_candidates(layers[0])
    rows[0, HYBRID, 0].bits, rows[0, HYBRID, 0].count = 0.0, 1.0
    prefixes = np.empty(len(sets.first_edge), PREFIX)
    root = prefixes[0]
    root.bits, root.language, root.assigned, root.next_sets = 0.0, 0, 0, 0
    for signal in short_range(signal_count):
        previous, current = rows[signal % 2], rows[1 - signal % 2]
        clear_candidates(layers[1 - signal % 2])
        _extend_prefixes(sets, logs[signal], signal, previous, current, mix_bits(bits, 2 * signal))
        stream = mix_bits(bits, 2 * signal + 1)
        _extend_compositional(sets, logs[signal], signal, prefixes, current, stream)
    final, stream = rows[signal_count % 2], mix_bits(bits, 2 * signal_count)
    best = final[0, 0]  # no complete language has this state
    clear_candidates(final[0, :1])
    for row in short_range(ROW_COUNT):
        candidate = final[row, set_count - 1]
        if row != HOLISTIC and candidate.count:
            weight = candidate.bits + prior[0].bits[HOLISTIC if row == NOT_COMPOSITIONAL else row]
            merge_candidate(best, weight, candidate.count, candidate.language, stream, row)
    return best.language

"""The language classes and their prior, for the factored backend.

kernels/context/factored/records.py defines groups and their families.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...jobs.specification import Array
from ...kernels.context.factored.records import (
    COMPOSITIONAL,
    EDGE,
    GROUP_COUNT,
    HOLISTIC,
    HYBRID,
    LANES,
    PRIOR,
    SetTables,
)
from .world import FEATURE_GROUPS, World

# The family that contains each family. The family of hybrids is the set of all languages.
ENCLOSING_FAMILY = dict.fromkeys((0, *FEATURE_GROUPS, HOLISTIC), HYBRID) | {COMPOSITIONAL: HOLISTIC}


def _get_family_blocks(world: World) -> dict[int, list[int]]:
    """Return the blocks of meanings for each family in which every block has a distinct signal."""
    meaning_bits = 1 << np.arange(len(world.meanings))
    blocks_by_family = {0: [int(meaning_bits.sum())], HOLISTIC: meaning_bits.tolist()}
    for group, values in zip(FEATURE_GROUPS, world.grid.T, strict=False):
        blocks_by_family[group] = [
            int(meaning_bits[values == value].sum()) for value in np.unique(values)
        ]
    return {
        family: blocks
        for family, blocks in blocks_by_family.items()
        if len(blocks) <= len(world.signals)
    }


def _iter_block_transitions(
    blocks: list[int], signal_count: int, assigned: int, signal: int
) -> Iterator[tuple[int, int]]:
    remaining = [block for block in blocks if not block & assigned]
    if len(remaining) < signal_count - signal:
        yield 0, assigned
    yield from ((block, assigned | block) for block in remaining)


def _iter_listed_transitions(
    sets: list[list[int]], state: Any, signal: int
) -> Iterator[tuple[int, Any]]:
    """Return the transitions from `state`: the languages that agree on all earlier signals."""
    by_set: dict[int, list[int]] = {}
    for language in state or range(len(sets)):
        by_set.setdefault(sets[language][signal], []).append(language)
    is_last = signal == len(sets[0]) - 1
    return ((subset, None if is_last else tuple(languages)) for subset, languages in by_set.items())


def _compute_ancestor_mask(leaf: int, signal_count: int) -> int:
    return sum(
        1 << signal_count - 1 - (leaf >> height) for height in range(1, leaf.bit_length() - 1)
    )


@lru_cache(maxsize=2)
def build_set_tables(world: World) -> SetTables:
    """Return the lookup tables and the trellises for the families of `world`."""
    meaning_count, signal_count, blocks = (
        len(world.meanings),
        len(world.signals),
        _get_family_blocks(world),
    )
    families = np.full(1 << meaning_count, 1 << HYBRID, np.uint8)
    # For each family, a function from (state, signal) to pairs of (set, next state).
    transitions: dict[int, Callable[[Any, int], Iterable[tuple[int, Hashable]]]] = {}
    small_blocks = np.zeros((GROUP_COUNT, 3), np.int64)
    for family, family_blocks in blocks.items():
        if len(family_blocks) <= 3:
            small_blocks[family, : len(family_blocks)] = family_blocks
        families[[0, *family_blocks]] |= 1 << family
        transitions[family] = partial(_iter_block_transitions, family_blocks, signal_count)
    if len(world.compositional):
        sets = [
            (world.compositional == u) @ (1 << np.arange(meaning_count))
            for u in range(signal_count)
        ]
        transitions[COMPOSITIONAL] = partial(_iter_listed_transitions, np.transpose(sets).tolist())

    nodes = np.zeros((GROUP_COUNT, signal_count + 1), np.int64)
    incoming_edges: list[list[tuple[int, int]]] = [[]]
    for family, iter_transitions in transitions.items():
        layer: dict[Hashable, int] = {0: 0}
        for signal in range(signal_count):
            nodes[family, signal] = len(incoming_edges)
            edges_by_state: dict[Hashable, list[tuple[int, int]]] = {}
            for state, node in layer.items():
                for subset, next_state in iter_transitions(state, signal):
                    edges_by_state.setdefault(next_state, []).append(
                        (LANES * node, signal << meaning_count | subset)
                    )
            layer = {state: len(incoming_edges) + i for i, state in enumerate(edges_by_state)}
            incoming_edges += edges_by_state.values()
        nodes[family, signal_count] = len(incoming_edges)
    members = np.arange(1 << meaning_count)[:, None] >> np.arange(meaning_count) & 1
    return SetTables(
        families=families,
        digit_weights=members @ world.digit_weights,
        ancestor_masks=np.array(
            [
                _compute_ancestor_mask(signal_count + signal, signal_count)
                for signal in range(signal_count)
            ]
        ),
        compositional=np.sort(world.compositional @ world.digit_weights),
        blocks=small_blocks,
        nodes=nodes,
        first_edge=np.cumsum([0, *map(len, incoming_edges)], dtype=np.uint32),
        edges=np.array([edge for edges in incoming_edges for edge in edges], EDGE),
    )


def _compute_log_weights(world: World, class_bits: str) -> tuple[Array, Array]:
    """Return, for each group, log2 of one language's weight and of its family's `max_weight`."""
    classes = [0, 1, 2, 3, 4, 1, 1]
    bits = -np.array(class_bits.split(","), float)[classes]
    max_bits = bits.copy()
    for family, enclosing in ENCLOSING_FAMILY.items():
        if not world.class_counts[classes[family]]:
            bits[family] = max_bits[enclosing]
        max_bits[family] = max(bits[family], max_bits[enclosing])
    return bits - max_bits.max(), max_bits - max_bits.max()


def compute_excess_bits(world: World, class_bits: str) -> float:
    """Return the maximum number of bits by which an enclosing family overcounts a language.

    Sums lose that many bits to cancellation, and a draw can be rejected 2 ** that many times.
    """
    bits, max_bits = _compute_log_weights(world, class_bits)
    return float((max_bits - bits).max())


def build_class_prior(world: World, class_bits: str) -> Array:
    (bits, max_bits), prior = _compute_log_weights(world, class_bits), np.zeros((), PRIOR)
    prior["bits"], prior["max_weight"] = bits, [[2.0**b for b in max_bits.tolist()], max_bits]
    prior["acceptance"] = [2.0**b for b in (bits - max_bits).tolist()]
    prior["envelope_fraction"], prior["shares"] = 1, np.diag(prior["acceptance"])
    for family, enclosing in ENCLOSING_FAMILY.items():
        prior["envelope_fraction"][family] -= 2.0 ** float(max_bits[enclosing] - max_bits[family])
        prior["shares"][enclosing, family] = -(2.0 ** float(bits[enclosing] - max_bits[family]))
    prior["net_weight"] = prior["shares"].sum(0)
    excess = compute_excess_bits(world, class_bits)
    # A sum can omit seven terms: the tree's pruned blocks, and six families.
    prior["prune_fraction"], prior["error_bound"] = 2 ** (-33 - excess), 2**-29 + 2 ** (excess - 46)
    return prior

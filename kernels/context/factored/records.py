"""The factored backend's inputs, and the state of an agent."""

from typing import NamedTuple

import numpy as np

from ...support.jit import Array
from ...support.simd import HALF

LANES = HALF
MAX_SIGNALS = 36
MAX_PENDING = 64

# The groups in which mass is reported, with 5 and 6 for the later features' one-feature
# languages. A group's family is the languages that are summed for it: for hybrids all languages,
# for holistic ones all whose signals are distinct, and otherwise the group itself.
GROUP_COUNT = 7
COMPOSITIONAL, HYBRID, HOLISTIC = 2, 3, 4

LINEAR, LOGS, POWER = range(3)  # the encodings of a likelihood table


class SetTables(NamedTuple):
    """Lookup tables that give a language's index and group from its sets of meanings."""

    families: Array  # [set]: a bit for each family in which a signal can name it
    digit_weights: Array  # [set]: its term in a language's index, per unit of the signal
    ancestor_masks: Array  # [signal]: the bit S - 1 - n for each node n between it and the root
    compositional: Array  # the sorted indices of the compositional languages
    # [family, 3]: the sets that its signals name, padded with 0; all 0 if there are over 3
    blocks: Array
    # A trellis for each family: each path from node 0 to its last node is one language.
    # [group, signal]: the first node of its layer, then the end; 0 for an empty family
    nodes: Array
    first_edge: Array  # [node]: the index of its first incoming edge
    edges: Array  # EDGE[edge]


# The predecessor node times LANES, and the set that the edge assigns to a signal plus signal * 2^M.
EDGE = np.dtype([("predecessor", "u4"), ("factor", "u4")])


# A family is summed with `max_weight`, the largest prior weight of a language in its own group or
# in that of an enclosing family.
PRIOR = np.dtype(
    [
        ("bits", "f8", GROUP_COUNT),  # log2 of one language's prior weight
        ("max_weight", "f8", (2, GROUP_COUNT)),  # [LINEAR or LOGS, family]
        ("envelope_fraction", "f8", GROUP_COUNT),  # the fraction that no enclosing family counts
        ("acceptance", "f8", GROUP_COUNT),  # a language's weight / its family's max_weight
        # [group, family]: from families' masses to groups'
        ("shares", "f8", (GROUP_COUNT, GROUP_COUNT)),
        ("net_weight", "f8", GROUP_COUNT),  # `shares`, summed over groups
        ("prune_fraction", "f8"),  # the fraction of the envelope that a sum may omit
        ("error_bound", "f8"),  # bounds the relative error from rounding and pruning
    ]
)

STATE = np.dtype(
    [
        ("lanes", "i8"),
        ("pack_count", "i8"),
        ("block", "i8"),  # the partner whose rounds are being counted
        ("encoding", "i8"),  # of the tables: LINEAR, or LOGS where those would underflow
        ("stream", "u8"),
        ("draw_count", "i8"),
        # The results of the last summation:
        ("scale", "f8"),  # the masses are in units of 2 ** scale
        ("log_offset", "f8"),  # log2 of the factor that the last recomputation divided out
        ("total", "f8"),
        ("envelope", "f8"),  # the proposal's total, at least the true total
        ("by_lane", "f8", LANES),
        ("by_family", "f8", GROUP_COUNT),
        ("trellis_pack", "i8", GROUP_COUNT),  # the pack whose sums a family's trellis holds
        ("valid_signal_count", "i8", GROUP_COUNT),  # the signals for which those sums are valid
        ("first_changed", "i8"),  # the first signal changed since the last forward pass
        ("dirty_nodes", "i8"),  # a bit mask, as in `SetTables.ancestor_masks`
        ("masks", "u2", 2 * MAX_SIGNALS),  # [node]: its set in the last draw
        # The rounds since the last summation, and a probable language: see agent.py.
        ("pending_count", "i8"),
        ("pending", "u1", (MAX_PENDING, 2)),  # observation and signal
        ("cached_mode", "u2", MAX_SIGNALS),
        ("mode_mass", "f8"),  # its probability in the last summation
        ("mode_likelihood", "f8"),  # its likelihood for the pending rounds
    ],
    align=True,
)


SELECTION = np.dtype([("min_total", "f8"), ("active_count", "i8")])


class Splits(NamedTuple):
    """The blocks in which a table is convolved, and those that the root sums. See tree.py."""

    starts: Array  # [block]: its offset in a table
    active: Array  # [pack, block]: a list of the offsets of the summed blocks
    pruned_mass: Array  # [pack, block]: its mass when it was pruned, or -1
    selection: Array  # SELECTION[pack]: the minimum total for which `active` is valid; its length


class Posterior(NamedTuple):
    """One agent's posterior, as a binary tree of tables.

    Node n has the children 2n and 2n + 1, and signal u is node S + u. For each set, a node's table
    holds the total weight of all assignments of that set to the node's signals.
    """

    state: Array  # STATE[1]
    prior: Array  # PRIOR[1]
    sets: SetTables
    tables: Array  # [pack, node, set * lanes + lane]
    mixture_weights: Array  # [pack * LANES + lane]: each component's weight in the mixture
    mass: Array  # [family, component]
    mass_bounds: Array  # [pack, family]: its last summed mass; -1 for hybrids and empty families
    splits: Splits
    paths: Array  # [node of a trellis * LANES + lane]: the weight of the paths to it
    last_weights: Array  # [component]: a buffer for the last drawn language's weights
    rows: Array  # a buffer for `compute_permanents`


class Agent(NamedTuple):
    posterior: Posterior
    log_odds: Array  # [meaning, signal]: from the learning data; each meaning's maximum is 0
    odds: Array  # 2 ** log_odds
    next_type: Array  # [sequence, type]: see `get_sequence_index`
    # [encoding, observation, set * lanes + lane]: a round's factor for the used signal's table
    used_factors: Array
    common_factors: Array  # a further factor for all signals' tables; empty for the speaker
    round_counts: Array  # [block, observation, signal]: counts
    # [pack, signal, set * lanes + lane]: log2 of any further likelihood; empty in a chain
    observed_logs: Array
    work: Array  # [signal, set]
    max_pending: int
    max_rejections: int  # the number of draws that cost as much as one summation

"""The speaker's joint belief over the language and the community (eqs. 8 to 12).

The community is represented by a state: a value of theta, or the counts of earlier partners' types.
The prior over types is a table of transitions between states. After a block, each state has one
predecessor for each type that the partner may have had.
"""

from typing import NamedTuple

from ...support.jit import Array, jit_no_alloc
from ...support.loops import short_range
from ...support.simd import WIDTH, broadcast, load_vector, store_vector
from ...support.vector_math import add_scaled, compute_dot, copy_scaled, fill_array
from .pragmatics import TYPE_COUNT


class Community(NamedTuple):
    """The prior over types. The first axis of each array is the number of partners so far."""

    state_counts: Array  # the number of states; initially all are equally probable
    type_probability: Array  # [state, type]: P(the next partner has this type)
    predecessor: Array  # [state, type]: the previous state, if the last partner had this type
    transition_probability: Array  # [state, type]: of that transition, or 0 if there is none


@jit_no_alloc
def compute_block_prior(
    community: Community, partner_count: int, joint: Array, block_prior: Array
) -> None:
    """Write P(t, l) for the next partner to `block_prior`, given P(state, l) in `joint`."""
    for t in range(len(block_prior)):
        copy_scaled(block_prior[t], community.type_probability[partner_count, 0, t], joint[0])
        for state in range(1, community.state_counts[partner_count]):
            add_scaled(
                block_prior[t], community.type_probability[partner_count, state, t], joint[state]
            )


@jit_no_alloc
def update_community(
    community: Community,
    partner_count: int,
    joint: Array,
    likelihood: Array,
    updated: Array,
    block_prior: Array,
) -> None:
    """Write P(state, l) after `partner_count` partners to `updated`.

    `joint` is the previous P(state, l), and `likelihood` is P(block | t, l). The same pass computes
    `block_prior` as `compute_block_prior` would.
    """
    for t in range(TYPE_COUNT):
        fill_array(block_prior[t], 0)
    for state in range(community.state_counts[partner_count]):
        predecessor, transition = (
            community.predecessor[partner_count, state],
            community.transition_probability[partner_count, state],
        )
        probability, new_joint = community.type_probability[partner_count, state], updated[state]
        from_0, from_1, from_2 = joint[predecessor[0]], joint[predecessor[1]], joint[predecessor[2]]
        p_0, p_1, p_2 = broadcast(transition[0]), broadcast(transition[1]), broadcast(transition[2])
        next_0, next_1, next_2 = (
            broadcast(probability[0]),
            broadcast(probability[1]),
            broadcast(probability[2]),
        )
        for start in short_range(0, len(new_joint), WIDTH):
            mass = (
                p_0 * load_vector(from_0, start) * load_vector(likelihood[0], start)
                + p_1 * load_vector(from_1, start) * load_vector(likelihood[1], start)
                + p_2 * load_vector(from_2, start) * load_vector(likelihood[2], start)
            )
            store_vector(new_joint, start, mass)
            store_vector(block_prior[0], start, load_vector(block_prior[0], start) + next_0 * mass)
            store_vector(block_prior[1], start, load_vector(block_prior[1], start) + next_1 * mass)
            store_vector(block_prior[2], start, load_vector(block_prior[2], start) + next_2 * mass)


@jit_no_alloc
def add_expected_theta(
    community: Community,
    partner_count: int,
    joint: Array,
    likelihood: Array,
    scale: float,
    belief: Array,
) -> None:
    """Add to `belief` the block prior that `update_community` would give, summed over languages."""
    for state in range(community.state_counts[partner_count]):
        mass = 0.0
        for t in range(TYPE_COUNT):
            if community.transition_probability[partner_count, state, t]:
                previous = joint[community.predecessor[partner_count, state, t]]
                mass += community.transition_probability[partner_count, state, t] * compute_dot(
                    previous, likelihood[t]
                )
        for t in range(TYPE_COUNT):
            belief[t] += scale * mass * community.type_probability[partner_count, state, t]

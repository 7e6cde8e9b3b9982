"""The pragmatic speaker: its posterior over (context type, language), partner by partner."""

from typing import Any, NamedTuple

import numpy as np

from ...support.jit import Array, jit_alloc, jit_inline, jit_no_alloc
from ...support.loops import short_range
from ...support.memory import allocate_aligned_zeros
from ...support.simd import (
    WIDTH,
    broadcast,
    load_vector,
    maximum,
    reduce_sum,
    store_vector,
    to_float64,
)
from ...support.vector_math import (
    add_scaled,
    clear_rows,
    compute_exp2,
    compute_log2,
    copy_scaled,
    fill_array,
    sum_row,
)
from .community import Community, compute_block_prior, update_community
from .pragmatics import TYPE_COUNT, find_column_maxima
from .weights import FLOOR, add_evidence, convert_from_logs


class Speaker(NamedTuple):
    """The speaker's posterior. Shared context gives no evidence on types, so one type suffices."""

    weights: Array  # float32[type, language]
    flat_weights: Array  # the same memory as one row
    mass: Array  # [type]: the total weight
    block_prior: Array  # [type, language]: what `joint` predicts for this partner
    joint: Array  # [partners met % 2, state, language]
    work: Array  # [type, language]
    flat_work: Array
    # The state from which the exact posterior is recomputed:
    round_counts: Array  # [partner, observation, signal], for all types alike
    exact_joint: Array  # like `joint`, but each language is divided by 2 ** log_scale
    log_scale: Array  # [language]
    peak: Array  # [language]


@jit_alloc
def allocate_speaker(
    type_count: int,
    partner_count: int,
    state_count: int,
    observation_count: int,
    signal_count: int,
    language_count: int,
) -> Speaker:
    weights, work = (
        allocate_aligned_zeros(type_count * language_count, np.float32),
        allocate_aligned_zeros(type_count * language_count, np.float64),
    )
    return Speaker(
        weights.reshape(type_count, language_count),
        weights,
        np.empty(type_count, np.float32),
        allocate_aligned_zeros(type_count * language_count, np.float64).reshape(
            type_count, language_count
        ),
        allocate_aligned_zeros(2 * state_count * language_count, np.float64).reshape(
            2, state_count, language_count
        ),
        work.reshape(type_count, language_count),
        work,
        np.empty((partner_count, observation_count, signal_count), np.float64),
        allocate_aligned_zeros(2 * state_count * language_count, np.float64).reshape(
            2, state_count, language_count
        ),
        allocate_aligned_zeros(language_count, np.float64),
        allocate_aligned_zeros(language_count, np.float64),
    )


@jit_inline
def sum_type_masses(speaker: Speaker, type_count: int) -> Any:
    mass = speaker.mass[0]
    for t in range(1, type_count):
        mass += speaker.mass[t]
    return mass


@jit_no_alloc
def initialize_speaker(speaker: Speaker, community: Community, learned: Array) -> None:
    for state in range(community.state_counts[0]):
        copy_scaled(speaker.joint[0, state], 1.0, learned)
    compute_block_prior(community, 0, speaker.joint[0], speaker.block_prior)


@jit_no_alloc
def reset_block_weights(speaker: Speaker, partner: int) -> None:
    """Set the weights to the block prior, before the first round with `partner` (eq. 9)."""
    for t in range(len(speaker.weights)):
        weights, block_prior = speaker.weights[t], speaker.block_prior[t]
        sums = broadcast(0.0)
        for i in short_range(0, len(weights), WIDTH):
            floored = maximum(load_vector(block_prior, i), broadcast(FLOOR))
            store_vector(weights, i, floored)
            sums = sums + floored
        speaker.mass[t] = reduce_sum(sums)
    clear_rows(speaker.round_counts[partner])


@jit_no_alloc
def compute_block_likelihood(speaker: Speaker) -> None:
    """Write P(block | t, l), the ratio of the weights to the block prior, to `speaker.work`."""
    for t in range(len(speaker.weights)):
        weights, block_prior, work = speaker.weights[t], speaker.block_prior[t], speaker.work[t]
        for start in short_range(0, len(weights), WIDTH):
            store_vector(
                work,
                start,
                to_float64(load_vector(weights, start)) / load_vector(block_prior, start),
            )


@jit_no_alloc
def update_joint(speaker: Speaker, community: Community, partner: int, joint: Array) -> None:
    """Update `joint` for `partner`, whose block has the likelihood `speaker.work` (eq. 8)."""
    previous, updated = joint[partner % 2], joint[1 - partner % 2]
    if len(speaker.work) == TYPE_COUNT:
        update_community(
            community, partner + 1, previous, speaker.work, updated, speaker.block_prior
        )
    else:
        for i in short_range(updated.shape[1]):
            updated[0, i] = speaker.block_prior[0, i] = previous[0, i] * speaker.work[0, i]


@jit_no_alloc
def compute_log_likelihood(speaker: Speaker, partner: int, log_l0: Array) -> None:
    """Write the log2 likelihood of `partner`'s block to `speaker.work` (eq. 7).

    `log_l0` holds the observations of each type in turn.
    """
    stride = speaker.round_counts.shape[1]
    for t in range(len(speaker.work)):
        fill_array(speaker.work[t], 0)
        add_evidence(speaker.work[t], speaker.round_counts[partner], log_l0[t * stride :])


@jit_no_alloc
def convert_block_likelihood(logs: Array, peak: Array, likelihood: Array) -> None:
    """Write 2 ** logs[type, language] to `likelihood`, divided by each language's 2 ** `peak`."""
    find_column_maxima(logs, peak)
    for t in range(len(logs)):
        for i in range(len(peak)):
            likelihood[t, i] = compute_exp2(logs[t, i] - peak[i])


@jit_no_alloc
def recompute_speaker(
    speaker: Speaker,
    community: Community,
    partner: int,
    exact_partner_count: int,
    log_learned: Array,
    log_l0: Array,
    max_bits: float,
) -> None:
    """Recompute the weights of `speaker` from its counts.

    `speaker.exact_joint` already includes `exact_partner_count` partners, or is unset if that is
    -1.
    """
    work, peak, log_scale = speaker.work, speaker.peak, speaker.log_scale
    if exact_partner_count < 0:
        copy_scaled(log_scale, 1.0, log_learned)
        for state in range(community.state_counts[0]):
            fill_array(speaker.exact_joint[0, state], 1)
    for earlier in range(max(exact_partner_count, 0), partner):
        compute_log_likelihood(speaker, earlier, log_l0)
        convert_block_likelihood(work, peak, work)
        add_scaled(log_scale, 1.0, peak)
        update_joint(speaker, community, earlier, speaker.exact_joint)

    joint = speaker.joint[partner % 2]
    for state in range(community.state_counts[partner]):
        copy_scaled(joint[state], 1.0, speaker.exact_joint[partner % 2, state])
    compute_block_prior(community, partner, joint, speaker.block_prior)
    compute_log_likelihood(speaker, partner, log_l0)
    for t in range(len(work)):
        for i in range(len(peak)):
            work[t, i] += log_scale[i] + compute_log2(speaker.block_prior[t, i])
    convert_from_logs(speaker.flat_weights, speaker.flat_work, max_bits)
    for t in range(len(work)):
        speaker.mass[t] = sum_row(speaker.weights[t])

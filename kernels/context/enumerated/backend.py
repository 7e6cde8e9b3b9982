"""The enumerated implementation of the operations that backend_protocol.py documents."""

from typing import Any, NamedTuple

import numpy as np

from ...support.dispatch import register_implementation
from ...support.intrinsics import count_trailing_zeros
from ...support.jit import Array, jit_inline, jit_no_alloc
from ...support.loops import short_range
from ...support.rng import Bits, to_uniform
from ...support.simd import WIDTH, broadcast, compare_mask, load_vector, reduce_sum
from ...support.vector_math import (
    add_scaled,
    clear_rows,
    compute_log2,
    copy_array,
    copy_scaled,
    fill_array,
    sum_row,
)
from .. import backend_protocol
from ..game import sample_from_cdf, split_uniforms
from .community import Community, add_expected_theta
from .pragmatics import TYPE_COUNT, compute_s0
from .speaker import (
    Speaker,
    compute_block_likelihood,
    initialize_speaker,
    recompute_speaker,
    reset_block_weights,
    sum_type_masses,
    update_joint,
)
from .weights import (
    BLOCK_SIZE,
    add_evidence,
    convert_from_logs,
    sample_language,
    select_mode,
    update_weights,
)

NEGLIGIBLE_MASS = 2.0**-60  # omitted from the shares; such languages total under 1e-12

STATE = np.dtype(
    [
        ("speaker_mode", "i8"),  # the speaker's cached mode: see `sample_language`
        ("listener_mode", "i8"),  # the listener's cached mode
        ("exact_partner_count", "i8"),  # partners included in `exact_joint`; -1 if it is unset
        ("listener_mass", "f4"),
    ],
    align=True,
)


class Listener(NamedTuple):
    weights: Array  # float32[language]
    round_counts: Array  # [pair, signal]: counts
    work: Array  # [language]


class Agents(NamedTuple):
    speaker: Speaker
    listener: Listener
    state: Array  # STATE[1]
    community: Community
    groups: Array  # [language]
    log_prior: Array  # [language]
    error: float
    # The speaker's tables, with the observations of each type in turn:
    log_l0: Array
    l0: Array
    first_cdf_row: int  # of `by_language`
    # The listener's tables:
    log_s1: Array
    s1: Array
    by_language: Array  # L1, and the speaker's CDFs: see `Tables`
    max_bits: float  # log2 of the largest weight after rescaling
    min_mass: float  # the total weight below which a posterior is recomputed from counts
    log_learned: Array  # [language]: what this generation learned
    learned: Array  # float32[language]: the weights that all its agents start from
    population: Array  # [language]: their mean posterior after communication


@jit_no_alloc
def compute_log_posterior(log_prior: Array, data: Array, error: float, log_learned: Array) -> None:
    """Write the unnormalised log2 posterior given `data` to `log_learned` (eq. 1).

    Each pair that a language explains adds the same log odds.
    """
    signal_count = data.shape[1]
    bits = compute_log2(
        compute_s0(True, error, signal_count) / compute_s0(False, error, signal_count)
    )
    # Languages are in lexicographic order, so the sums over the later meanings repeat for each
    # signal of the preceding meaning.
    log_learned[0], filled_count = 0, 1
    for meaning in range(len(data) - 1, -1, -1):
        for signal in range(signal_count - 1, -1, -1):
            gain, sums = bits * data[meaning, signal], log_learned[signal * filled_count :]
            for i in range(filled_count):
                sums[i] = log_learned[i] + gain
        filled_count *= signal_count
    fill_array(log_learned[filled_count:], 0)
    add_scaled(log_learned, 1.0, log_prior)


@register_implementation(backend_protocol.learn_from_data, Agents)
def _learn_from_data(agents: Agents, data: Array) -> None:
    compute_log_posterior(agents.log_prior, data, agents.error, agents.log_learned)
    convert_from_logs(agents.learned, agents.log_learned, agents.max_bits)
    initialize_speaker(agents.speaker, agents.community, agents.learned)
    fill_array(agents.population, 0)
    agents.state[0].exact_partner_count = -1


@register_implementation(backend_protocol.start_block, Agents)
def _start_block(agents: Agents, partner: int) -> None:
    speaker, listener = agents.speaker, agents.listener
    if partner > 0:
        compute_block_likelihood(speaker)
        update_joint(speaker, agents.community, partner - 1, speaker.joint)
    reset_block_weights(speaker, partner)
    copy_scaled(listener.weights, 1.0, agents.learned)
    clear_rows(listener.round_counts)
    agents.state[0].listener_mass = sum_row(listener.weights)


@register_implementation(backend_protocol.add_type_belief, Agents)
def _add_type_belief(agents: Agents, sums: Array) -> None:
    mass = sum_type_masses(agents.speaker, TYPE_COUNT)
    for t in range(TYPE_COUNT):
        sums[t] += agents.speaker.mass[t] / mass


@register_implementation(backend_protocol.sample_signal, Agents)
def _sample_signal(agents: Agents, observation: Any, shared: bool, bits: Bits, variate: Any) -> int:
    speaker, state = agents.speaker, agents.state[0]
    type_variate, language_variate = split_uniforms(bits)
    assumed_type = np.uint8(0)
    if not shared:
        mass = type_variate * sum_type_masses(speaker, TYPE_COUNT)
        assumed_type = np.uint8(
            (mass > speaker.mass[0]) + (mass > speaker.mass[0] + speaker.mass[1])
        )
    weights = speaker.weights[assumed_type]
    language = sample_language(
        weights, language_variate * speaker.mass[assumed_type], state.speaker_mode
    )
    if language != state.speaker_mode:
        state.speaker_mode = select_mode(weights, language, state.speaker_mode)
    stride = np.uint8(speaker.round_counts.shape[1])
    row = np.uint32(agents.first_cdf_row + assumed_type * stride + observation)
    return sample_from_cdf(agents.by_language[np.uint32(language), row], variate)


@register_implementation(backend_protocol.interpret_signal, Agents)
def _interpret_signal(agents: Agents, pair: Any, signal: Any, bits: Bits) -> Any:
    weights, state = agents.listener.weights, agents.state[0]
    language = sample_language(
        weights, split_uniforms(bits)[1] * state.listener_mass, state.listener_mode
    )
    if language != state.listener_mode:
        state.listener_mode = select_mode(weights, language, state.listener_mode)
    return agents.by_language[np.uint32(language), pair, signal]


@register_implementation(backend_protocol.update_posteriors, Agents)
def _update_posteriors(
    agents: Agents, partner: int, pair: Any, observation: Any, signal: Any, shared: bool
) -> bool:
    """Update both agents in one pass over the languages."""
    speaker, listener, l0 = agents.speaker, agents.listener, agents.l0
    listener.round_counts[pair, signal] += 1
    speaker.round_counts[np.uint32(partner), observation, signal] += 1
    weights, stride = speaker.weights, np.uint8(speaker.round_counts.shape[1])
    first = second = mixed = listener_sums = broadcast(np.float32(0))
    for start in short_range(0, len(listener.weights), BLOCK_SIZE):
        first = first + update_weights(weights[0], l0[observation, signal], start)
        if not shared:
            second = second + update_weights(
                weights[1], l0[np.uint8(stride + observation), signal], start
            )
            mixed = mixed + update_weights(
                weights[2], l0[np.uint8(2 * stride + observation), signal], start
            )
        listener_sums = listener_sums + update_weights(
            listener.weights, agents.s1[pair, signal], start
        )
    speaker.mass[0] = reduce_sum(first)
    if not shared:
        speaker.mass[1], speaker.mass[2] = reduce_sum(second), reduce_sum(mixed)
    agents.state[0].listener_mass = listener_mass = reduce_sum(listener_sums)
    return (
        min(sum_type_masses(speaker, 1 if shared else TYPE_COUNT), listener_mass) >= agents.min_mass
    )


@jit_no_alloc
def recompute_listener(
    listener: Listener, log_learned: Array, log_s1: Array, max_bits: float
) -> None:
    """Recompute the weights of `listener` from its counts (eq. 6)."""
    copy_scaled(listener.work, 1.0, log_learned)
    add_evidence(listener.work, listener.round_counts, log_s1)
    convert_from_logs(listener.weights, listener.work, max_bits)


@register_implementation(backend_protocol.recompute_posteriors, Agents)
def _recompute_posteriors(agents: Agents, partner: int) -> None:
    speaker, listener, state = agents.speaker, agents.listener, agents.state[0]
    learned, max_bits = agents.log_learned, agents.max_bits
    if sum_type_masses(speaker, len(speaker.weights)) < agents.min_mass:
        recompute_speaker(
            speaker,
            agents.community,
            partner,
            state.exact_partner_count,
            learned,
            agents.log_l0,
            max_bits,
        )
        state.exact_partner_count = partner
    state.listener_mass = sum_row(listener.weights)
    if state.listener_mass < 2 * agents.min_mass:  # the factor 2 allows for rounding
        recompute_listener(listener, learned, agents.log_s1, max_bits)
        state.listener_mass = sum_row(listener.weights)


@jit_inline
def count_agents(agents: Agents) -> int:
    return len(agents.speaker.round_counts) + 1


@register_implementation(backend_protocol.finalize_listener, Agents)
def _finalize_listener(agents: Agents, partner: int) -> None:
    scale = 1 / (count_agents(agents) * np.float64(agents.state[0].listener_mass))
    add_scaled(agents.population, scale, agents.listener.weights)


@register_implementation(backend_protocol.finalize_speaker, Agents)
def _finalize_speaker(agents: Agents, theta: Array) -> None:
    speaker, partner_count, type_count = (
        agents.speaker,
        count_agents(agents) - 1,
        len(agents.speaker.weights),
    )
    scale = 1 / np.float64(sum_type_masses(speaker, type_count))
    for t in range(type_count):
        add_scaled(agents.population, scale / count_agents(agents), speaker.weights[t])
    if type_count == TYPE_COUNT:
        compute_block_likelihood(speaker)
        joint = speaker.joint[(partner_count - 1) % 2]
        add_expected_theta(agents.community, partner_count, joint, speaker.work, scale, theta)


@register_implementation(backend_protocol.summarize_population, Agents)
def _summarize_population(
    agents: Agents, bits: Bits, shares: Array, control: Array
) -> tuple[int, int]:
    fill_array(shares, 0)
    population, variate = agents.population, to_uniform(bits)
    mode, sampled, max_mass = np.uint32(0), np.uint32(0), 0.0
    for start in range(0, len(population), WIDTH):
        lane_mask = compare_mask(load_vector(population, start), broadcast(NEGLIGIBLE_MASS))
        while lane_mask:
            language = np.uint32(start + count_trailing_zeros(lane_mask))
            lane_mask &= lane_mask - 1
            # The floor does not make an impossible language possible.
            mass = population[language] if agents.log_prior[language] > -np.inf else 0.0
            shares[agents.groups[language]] += mass
            if mass > max_mass:
                mode, max_mass = language, mass
            sampled = language if variate >= 0 else sampled
            variate -= mass
    return int(mode), int(sampled if variate < 0 else mode)


@register_implementation(backend_protocol.list_languages, Agents)
def _list_languages(agents: Agents, languages: Array, posterior: Array, control: Array) -> None:
    copy_array(posterior, agents.population[: len(posterior)])

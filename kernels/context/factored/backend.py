"""The factored implementation of the operations that backend_protocol.py documents."""

from typing import Any, NamedTuple

import numpy as np

from ...support.dispatch import register_implementation
from ...support.jit import Array, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.rng import Bits, mix_bits, to_bounded_int
from ...support.vector_math import compute_exp2, compute_log2, copy_array, fill_array
from .. import backend_protocol
from ..game import sample_from_cdf
from .agent import (
    apply_pending_updates,
    draw_language,
    expand_components,
    initialize_agent,
    observe_round,
)
from .population import Population, compute_language_mass, copy_components
from .posterior import compute_group_share, count_signals, encode_language
from .recompute import get_sequence_index
from .records import GROUP_COUNT, LANES, POWER, Agent
from .sampling import propose_language
from .top_k import decode_language, find_top_languages

MIN_LISTED_MASS = 1e-12


class Agents(NamedTuple):
    speaker: Agent
    listener: Agent
    population: Population
    pairs: Array
    evidence: float  # the bits that a learned pair adds to the languages that explain it
    l1: Array  # [whether the signal names the target, whether it names the distractor]
    s1: Array  # [signal]: a buffer for the CDF
    most_probable_language: Array  # [1]
    max_mass: Array  # [1]: the mass of that language


@jit_inline
def compute_log_odds(evidence: float, data: Array, log_odds: Array) -> float:
    """Write `evidence * data` to `log_odds`, minus each meaning's maximum; return their sum."""
    offset = 0.0
    for meaning in range(len(data)):
        max_log_odds = -np.inf
        for signal in short_range(data.shape[1]):
            max_log_odds = max(max_log_odds, evidence * data[meaning, signal])
        for signal in short_range(data.shape[1]):
            log_odds[meaning, signal] = evidence * data[meaning, signal] - max_log_odds
        offset += max_log_odds
    return offset


@jit_inline
def seed_agent(agent: Agent, bits: Bits) -> None:
    state = agent.posterior.state[0]
    state.stream, state.draw_count = mix_bits(bits, 0), 0


@register_implementation(backend_protocol.learn_from_data, Agents)
def _learn_from_data(agents: Agents, data: Array) -> None:
    log_odds = agents.speaker.log_odds  # shared with the listeners
    compute_log_odds(agents.evidence, data, log_odds)
    for meaning in range(len(data)):
        for signal in range(data.shape[1]):
            agents.speaker.odds[meaning, signal] = compute_exp2(log_odds[meaning, signal])
    fill_array(agents.population.shares, 0.0)


@register_implementation(backend_protocol.start_block, Agents)
def _start_block(agents: Agents, partner: int) -> None:
    if partner == 0:
        initialize_agent(agents.speaker)
    elif agents.speaker.posterior.state[0].lanes > 1:
        expand_components(agents.speaker)
    initialize_agent(agents.listener)
    apply_pending_updates(agents.speaker, False)
    apply_pending_updates(agents.listener, False)


@register_implementation(backend_protocol.add_type_belief, Agents)
def _add_type_belief(agents: Agents, sums: Array) -> None:
    state = agents.speaker.posterior.state[0]
    for t in short_range(len(sums)):
        sums[t] += state.by_lane[t] / state.total


@register_implementation(backend_protocol.sample_signal, Agents)
def _sample_signal(agents: Agents, observation: Any, shared: bool, bits: Bits, variate: Any) -> int:
    speaker, signal_count, cumulative = agents.speaker, len(agents.s1), 0.0
    seed_agent(speaker, bits)
    assumed_type = draw_language(speaker)
    state, s1 = speaker.posterior.state[0], agents.s1
    masks, powers, lanes = (
        state.masks[signal_count:],
        speaker.used_factors[POWER, observation],
        state.lanes,
    )
    for signal in short_range(signal_count):
        cumulative += powers[np.uint32(masks[signal] * lanes + assumed_type)]
        s1[signal] = cumulative
    return sample_from_cdf(s1, variate * cumulative)


@register_implementation(backend_protocol.interpret_signal, Agents)
def _interpret_signal(agents: Agents, pair: Any, signal: Any, bits: Bits) -> Any:
    seed_agent(agents.listener, bits)
    draw_language(agents.listener)
    mask = agents.listener.posterior.state[0].masks[len(agents.s1) + signal]
    return agents.l1[mask >> agents.pairs[pair, 0] & 1, mask >> agents.pairs[pair, 1] & 1]


@register_implementation(backend_protocol.update_posteriors, Agents)
def _update_posteriors(
    agents: Agents, partner: int, pair: Any, observation: Any, signal: Any, shared: bool
) -> bool:
    observe_round(agents.listener, pair, signal)
    observe_round(agents.speaker, observation, signal)
    return True


@register_implementation(backend_protocol.recompute_posteriors, Agents)
def _recompute_posteriors(agents: Agents, partner: int) -> None:
    """Do nothing: `apply_pending_updates` already recomputes the tables when necessary."""


@jit_noinline
def add_to_population(
    population: Population, agent: Agent, agent_index: int, first_component: int
) -> None:
    """Add the final posterior of `agent`, and one draw from it, to `population`."""
    posterior, agent_count = agent.posterior, len(population.drawn_languages)
    state, signal_count = posterior.state[0], count_signals(posterior)
    apply_pending_updates(agent, True)
    for group in range(GROUP_COUNT):
        population.shares[group] += compute_group_share(posterior, group) / agent_count
    propose_language(posterior, 0.0)
    copy_array(
        population.drawn_languages[agent_index], state.masks[signal_count : 2 * signal_count]
    )
    copy_components(population, agent, first_component, -compute_log2(agent_count))


@register_implementation(backend_protocol.finalize_listener, Agents)
def _finalize_listener(agents: Agents, partner: int) -> None:
    add_to_population(agents.population, agents.listener, partner, partner)


@register_implementation(backend_protocol.finalize_speaker, Agents)
def _finalize_speaker(agents: Agents, theta: Array) -> None:
    speaker, population = agents.speaker, agents.population
    state, prior = speaker.posterior.state[0], speaker.posterior.prior[0]
    component_count = LANES * (state.pack_count - 1) + state.lanes
    add_to_population(
        population,
        speaker,
        len(population.drawn_languages) - 1,
        len(population.mixture_weights) - component_count,
    )
    for component in range(component_count if state.lanes > 1 else 0):
        if component % LANES < len(theta):
            mass = 0.0
            for family in short_range(GROUP_COUNT):
                mass += prior.net_weight[family] * speaker.posterior.mass[family, component]
            sequence = (
                get_sequence_index(speaker, component // LANES) * len(theta) + component % LANES + 1
            )
            for t in short_range(len(theta)):
                theta[t] += mass / state.total * speaker.next_type[sequence, t]


@register_implementation(backend_protocol.summarize_population, Agents)
def _summarize_population(
    agents: Agents, bits: Bits, shares: Array, control: Array
) -> tuple[int, int]:
    population, meaning_count = agents.population, len(agents.speaker.log_odds)
    copy_array(shares, population.shares)
    agents.most_probable_language[0], agents.max_mass[0] = -1, 0.0
    find_top_languages(
        population, meaning_count, agents.most_probable_language, agents.max_mass, control
    )
    drawn = population.drawn_languages[to_bounded_int(bits, len(population.drawn_languages))[0]]
    return agents.most_probable_language[0], encode_language(population.sets, drawn)


@register_implementation(backend_protocol.list_languages, Agents)
def _list_languages(agents: Agents, languages: Array, posterior: Array, control: Array) -> None:
    population, meaning_count = agents.population, len(agents.speaker.log_odds)
    if len(languages):
        fill_array(posterior, MIN_LISTED_MASS)
        languages[0], posterior[0] = agents.most_probable_language[0], agents.max_mass[0]
        find_top_languages(population, meaning_count, languages, posterior, control)
    else:
        for language in range(len(posterior)):
            decode_language(language, meaning_count, population.masks)
            posterior[language] = compute_language_mass(population, population.masks)

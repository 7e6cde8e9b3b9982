"""A generation's posterior: the mixture of all its agents' components."""

from typing import NamedTuple

import numpy as np

from ...support.jit import Array, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.simd import WIDTH, load_vector, store_vector
from ...support.vector_math import compute_exp2, compute_log2
from .posterior import classify_language, count_signals, to_log2
from .records import LANES, LINEAR, Agent, SetTables


class Population(NamedTuple):
    sets: SetTables
    bits: Array  # [group]: log2 of one language's prior weight
    logs: Array  # [pack, signal, set * LANES + lane]
    first_linear_pack: Array  # [1]: from this pack on, `logs` is linear until a search converts it
    mixture_weights: Array  # [pack * LANES + lane], in logs; -inf for a lane that is not used
    shares: Array  # [group]
    drawn_languages: Array  # [agent, signal]: the sets of one language that each has drawn
    # For the search:
    # like `logs`: for each set, the maximum over assignments to signals up to this one
    max_products: Array
    partial_logs: Array  # [signal, component]: the mixture weight plus the later signals' logs
    masks: Array  # [signal]


@jit_noinline
def copy_components(population: Population, agent: Agent, first: int, log_weight: float) -> None:
    """Copy the components of `agent`, from index `first` on, scaled to total 2 ** `log_weight`."""
    posterior, signal_count = agent.posterior, count_signals(agent.posterior)
    state, encoding = posterior.state[0], posterior.state[0].encoding
    is_linear = state.lanes > 1 and encoding == LINEAR  # the speaker's packs are last
    population.first_linear_pack[0] = first // LANES if is_linear else len(population.logs)
    for pack in range(state.pack_count):
        for signal in range(signal_count):
            table = posterior.tables[pack, signal_count + signal]
            target = population.logs[first // LANES + pack, signal, first % LANES :]
            if state.lanes > 1:
                for offset in short_range(0, len(table), WIDTH):
                    store_vector(target, offset, load_vector(table, offset))
                continue
            work = agent.work[signal]
            for i in range(len(table)):
                work[i] = to_log2(table[i], encoding)
            for i in short_range(len(table)):
                target[LANES * i] = work[i]
    for component in short_range(LANES * (state.pack_count - 1) + state.lanes):
        component_bits = to_log2(posterior.mixture_weights[component], encoding)
        population.mixture_weights[first + component] = (
            component_bits + log_weight - compute_log2(state.total) - state.scale
        )


@jit_inline
def convert_to_logs(population: Population) -> None:
    for pack in short_range(population.first_linear_pack[0], len(population.logs)):
        for signal in short_range(population.logs.shape[1]):
            table = population.logs[pack, signal]
            for i in range(len(table)):
                table[i] = compute_log2(table[i])
    population.first_linear_pack[0] = len(population.logs)


@jit_noinline
def compute_language_mass(population: Population, masks: Array) -> float:
    """Return the population's posterior probability of the language `masks`."""
    prior, mass = population.bits[classify_language(population.sets, masks)], 0.0
    for component in range(len(population.mixture_weights)):
        bits, logs = (
            prior + population.mixture_weights[component],
            population.logs[component // LANES],
        )
        if bits > -np.inf:
            for signal in short_range(len(masks)):
                factor = logs[signal, LANES * masks[signal] + component % LANES]
                bits += (
                    compute_log2(factor)
                    if component // LANES >= population.first_linear_pack[0]
                    else factor
                )
            mass += compute_exp2(bits)
    return mass

"""The most probable languages of a population's mixture posterior.

The agents' own draws are tried first, and one of them often exceeds all the remaining mass.
Otherwise a branch-and-bound search assigns a set to each signal in turn. Its bound lets every
component complete the language independently. Repeated sampling would not terminate in practice
where millions of languages tie.
"""

import numpy as np

from ...support.jit import Array, jit_inline, jit_noinline
from ...support.loops import short_range
from ...support.simd import (
    WIDTH,
    broadcast,
    concat_low_halves,
    load_half_twice,
    load_vector,
    maximum,
    store_vector,
)
from ...support.vector_math import compute_exp2, compute_log2, fill_array
from ...support.work_queue import is_stop_requested
from .population import Population, compute_language_mass, convert_to_logs
from .posterior import encode_language
from .records import COMPOSITIONAL, GROUP_COUNT, HYBRID, LANES

TIE_RATIO = 1 + 2.0**-30  # a language displaces another only if its mass is larger by this ratio
NEGLIGIBLE_BITS = 40.0


@jit_inline
def decode_language(language: int, meaning_count: int, masks: Array) -> None:
    """Write each signal's set of meanings in the language with index `language` to `masks`."""
    fill_array(masks, 0)
    for meaning in range(meaning_count - 1, -1, -1):
        masks[language % len(masks)] |= 1 << meaning
        language //= len(masks)


@jit_noinline
def insert_candidate(
    population: Population, masks: Array, languages: Array, masses: Array
) -> float:
    """Insert the language `masks` into the sorted `languages` and `masses`; return its mass."""
    language, mass = (
        encode_language(population.sets, masks),
        compute_language_mass(population, masks),
    )
    for rank in short_range(len(languages)):
        if languages[rank] == language:
            return mass
    rank = len(languages)
    while rank > 0 and mass > TIE_RATIO * masses[rank - 1]:
        if rank < len(languages):
            languages[rank], masses[rank] = languages[rank - 1], masses[rank - 1]
        rank -= 1
    if rank < len(languages):
        languages[rank], masses[rank] = language, mass
    return mass


@jit_noinline
def _compute_max_products(population: Population, family: int) -> None:
    """Compute the subset convolutions for `family` with a maximum in place of the sum.

    A vector holds a set without the first meaning, and the same set with it.
    """
    families, log_zero = population.sets.families, broadcast(-np.inf)
    for pack in range(len(population.logs)):
        logs, best = population.logs[pack], population.max_products[pack]
        for signal in range(len(logs) - 1):
            previous, current = best[signal - 1], best[signal]
            fill_array(current, -np.inf)
            for subset in short_range(0, len(families), 2):
                allowed, start = (
                    (families[subset] >> family & 1, families[subset + 1] >> family & 1),
                    LANES * subset,
                )
                without_first = load_half_twice(logs[signal], start) if allowed[0] else log_zero
                with_first = (
                    load_half_twice(logs[signal], start + LANES) if allowed[1] else log_zero
                )
                if signal == 0:
                    store_vector(current, start, concat_low_halves(without_first, with_first))
                complement = others = len(current) - WIDTH - start
                while signal and allowed[0] | allowed[1]:
                    earlier = load_vector(previous, complement)
                    term = maximum(
                        earlier + without_first, concat_low_halves(log_zero, earlier) + with_first
                    )
                    store_vector(
                        current,
                        complement + start,
                        maximum(term, load_vector(current, complement + start)),
                    )
                    if not complement:
                        break
                    complement = (complement - 1) & others


@jit_inline
def _can_exceed_bound(
    population: Population, signal: int, unassigned: int, min_bits: float
) -> bool:
    """Return whether the current set of `signal` permits a mass above 2 ** `min_bits`.

    This also writes `partial_logs` for the next signal of the search.
    """
    subset, bound = population.masks[signal], 0.0
    for component in short_range(len(population.mixture_weights)):
        pack, lane = component // LANES, component % LANES
        bits = (
            population.partial_logs[signal, component]
            + population.logs[pack, signal, LANES * subset + lane]
        )
        population.partial_logs[signal - 1, component] = bits
        bits += (
            population.max_products[pack, signal - 1, LANES * (unassigned ^ subset) + lane]
            - min_bits
        )
        if bits > -NEGLIGIBLE_BITS:
            bound += compute_exp2(min(bits, 1.0))
    return bound > 1


@jit_noinline
def _search_family(
    population: Population, family: int, languages: Array, masses: Array, control: Array
) -> None:
    convert_to_logs(population)
    _compute_max_products(population, family)
    masks, families = population.masks, population.sets.families
    signal, unassigned = len(masks) - 1, len(families) - 1  # the meanings still to assign
    for component in short_range(len(population.mixture_weights)):
        population.partial_logs[signal, component] = (
            population.mixture_weights[component] + population.bits[family]
        )
    masks[signal], min_bits = unassigned, compute_log2(TIE_RATIO * masses[-1])
    while not is_stop_requested(control):
        if families[masks[signal]] >> family & 1 and _can_exceed_bound(
            population, signal, unassigned, min_bits
        ):
            if signal > 1:
                unassigned ^= masks[signal]
                signal -= 1
                masks[signal] = unassigned
                continue
            masks[0] = unassigned ^ masks[1]
            insert_candidate(population, masks, languages, masses)
            min_bits = compute_log2(TIE_RATIO * masses[-1])
        while not masks[signal]:  # all subsets have been tried
            signal += 1
            if signal == len(masks):
                return
            unassigned |= masks[signal]
        masks[signal] = (masks[signal] - 1) & unassigned


@jit_noinline
def find_top_languages(
    population: Population, meaning_count: int, languages: Array, masses: Array, control: Array
) -> None:
    """Complete `languages` and `masses`, in descending order of mass.

    Unused entries of `masses` must initially hold the minimum mass to report.
    """
    sets, known_mass = population.sets, 0.0
    for agent in range(len(population.drawn_languages)):
        language, is_new = encode_language(sets, population.drawn_languages[agent]), True
        for earlier in range(agent):
            is_new &= encode_language(sets, population.drawn_languages[earlier]) != language
        if is_new:
            known_mass += insert_candidate(
                population, population.drawn_languages[agent], languages, masses
            )
    for family in range(GROUP_COUNT):
        exists = family == HYBRID or sets.nodes[family, 0] > 0
        if not exists or min(1 - known_mass, population.shares[family]) <= masses[-1]:
            continue
        if family != COMPOSITIONAL:
            _search_family(population, family, languages, masses, control)
            continue
        for language in sets.compositional:
            decode_language(language, meaning_count, population.masks)
            insert_candidate(population, population.masks, languages, masses)

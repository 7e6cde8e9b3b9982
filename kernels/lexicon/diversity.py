"""Diversity measures of a population, over the active entries of its lexicons (section 3.1)."""

from typing import Any

import numpy as np

from ..support.jit import Array, jit_alloc, jit_no_alloc
from ..support.rng import mix_bits, to_bounded_int
from ..support.simd import WIDTH, broadcast, load_vector, store_vector
from ..support.vector_math import compute_log2, fill_array, pad_length, sum_row
from .population import LookupTable, get_entry_index, get_key_slot, get_slot


@jit_alloc
def compute_greenberg_a(production: LookupTable, meaning_count: int) -> float:
    """Return the probability that two agents, drawn with replacement, differ in a form (eq. 1)."""
    # A hash table counts the languages. Comparing all pairs would cost more than the games.
    size = 2 * production.agents
    language_hashes, speaker_counts = np.empty(size, np.int64), np.empty(size, np.int64)
    fill_array(speaker_counts, 0)
    equal_pair_count = 0
    for agent in range(production.agents):
        language_hash = np.uint64(0)
        for meaning in range(meaning_count):
            language_hash += mix_bits(
                meaning << 16, production.choice[get_key_slot(production, agent, meaning)]
            )
        bucket = to_bounded_int(language_hash, size)[0]
        while speaker_counts[bucket] and language_hashes[bucket] != np.int64(language_hash):
            bucket = (bucket + 1) % size
        language_hashes[bucket] = np.int64(language_hash)
        equal_pair_count += 2 * speaker_counts[bucket] + 1
        speaker_counts[bucket] += 1
    return 1 - equal_pair_count / (production.agents * production.agents)


@jit_alloc
def compute_greenberg_b(production: LookupTable, meaning_count: int, form_count: int) -> float:
    """Return the probability that two agents differ in the form for a random meaning (eq. 2)."""
    speaker_counts = np.empty(form_count, np.int64)
    equal_pair_count = 0
    for meaning in range(meaning_count):
        fill_array(speaker_counts, 0)
        for agent in range(production.agents):
            form = production.choice[get_key_slot(production, agent, meaning)]
            equal_pair_count += 2 * speaker_counts[form] + 1
            speaker_counts[form] += 1
    return 1 - equal_pair_count / (production.agents * production.agents * meaning_count)


@jit_no_alloc
def compute_associations(
    production: LookupTable,
    interpretation: LookupTable,
    agent: int,
    meaning_count: int,
    form_count: int,
    out: Array,
) -> None:
    """Write sigma[form, meaning] of `agent` to `out[meaning * form_count + form]`.

    Up to WIDTH - 1 zeros are written after the last entry.
    """
    for meaning in range(meaning_count):
        column_scale = broadcast(interpretation.scale[get_key_slot(production, agent, meaning)])
        for form in range(0, form_count, WIDTH):
            entries = load_vector(
                production.entries, get_entry_index(production, agent, meaning, form)
            )
            row_scales = load_vector(production.scale, get_slot(production, agent, form))
            store_vector(out, meaning * form_count + form, entries * row_scales * column_scale)


@jit_no_alloc
def compute_entropy(probabilities: Array) -> Any:
    """Return the entropy of `probabilities` in bits, overwriting the array."""
    for i in range(len(probabilities)):
        probabilities[i] *= compute_log2(probabilities[i])
    return -sum_row(probabilities)


@jit_alloc
def compute_jensen_shannon(
    production: LookupTable, interpretation: LookupTable, meaning_count: int, form_count: int
) -> float:
    """Return the Jensen-Shannon divergence of the agents' lexicons, with equal weights (eq. 3)."""
    size = pad_length(meaning_count * form_count + WIDTH)
    probabilities, mixture = np.empty(size, np.float64), np.empty(size, np.float64)
    fill_array(probabilities, 0)
    fill_array(mixture, 0)
    weight, mean_entropy = 1 / production.agents, 0.0
    for agent in range(production.agents):
        compute_associations(
            production, interpretation, agent, meaning_count, form_count, probabilities
        )
        normalizer = 1 / sum_row(probabilities)
        for i in range(size):
            probabilities[i] *= normalizer
            mixture[i] += weight * probabilities[i]
        mean_entropy += weight * compute_entropy(probabilities)
    divergence = float(compute_entropy(mixture) - mean_entropy)  # NaN if a lexicon is all zeros
    return 0.0 if divergence <= 0 else divergence

"""Priors over languages, and over the types of a speaker's partners."""

import math
from collections import Counter
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...jobs.specification import Array
from ...kernels.context.enumerated.community import Community
from ...options.parsers import Label, LabeledValue, ValidationError, get_labeled_entries
from .conditions import CLASSES, parse_condition
from .world import World, get_world

CLASS_BITS = (0, 2, 13, 16, 22)
THETAS = {  # by the number of types; there are 10 for three as for four
    types: np.array([c for c in product(range(1, 5), repeat=types) if sum(c) == 6]) / 6
    for types in (3, 4)
}


class Partners(NamedTuple):
    """The properties of a community on which the speaker's inference depends."""

    partner_count: int
    concentration: float | None
    shared: bool


def get_partners(label: str, concentration: float | None) -> Partners:
    condition = parse_condition(label)
    return Partners(len(condition.partners), concentration, condition.shared)


def compute_default_bits(world: World) -> list[float]:
    """Return the bits that give each class in `world` the total mass that it has in 2x2."""
    counts, reference_counts = world.class_counts, get_world("2x2", None).class_counts
    return [
        bits + math.log2(n / m) if n else bits
        for bits, n, m in zip(CLASS_BITS, counts, reference_counts, strict=True)
    ]


def format_grammar(world: World, language: int) -> str:
    """Return the string whose coding length is the cost of `language` (Kirby et al. 2015)."""
    if CLASSES[world.groups[language] % 5] == "compositional":
        rules = [
            f"{'AB'[f]}{value}{chr(97 + value)}"
            for f, n in enumerate(world.values)
            for value in range(n)
        ]
        return ".".join(["SAB", *rules])
    meanings_by_signal: dict[int, list[str]] = {}
    for meaning, signal in zip(world.meanings, world.languages[language].tolist(), strict=True):
        meanings_by_signal.setdefault(signal, []).append(meaning)
    return ".".join(
        f"S{','.join(meanings)}{world.signals[s]}" for s, meanings in meanings_by_signal.items()
    )


def compute_coding_length(text: str) -> float:
    return -math.fsum(n * math.log2(n / len(text)) for n in Counter(text).values())


def parse_prior_weights(value: Any) -> LabeledValue:
    """Parse `value` as weights in the order of the languages, or labelled by language."""
    entries = get_labeled_entries(value) or {}
    if entries and entries.keys() == set(range(len(entries))):  # by each language's index
        value, entries = [entries[i] for i in range(len(entries))], {}
    names = list(map(str, entries))
    try:
        weights = np.array(list(entries.values()) if names else value, float)
    except TypeError, ValueError:
        weights = np.array([])
    if weights.ndim != 1 or not (
        np.isfinite(weights).all() and (weights >= 0).all() and weights.any()
    ):
        raise ValidationError(
            "it must be classes, coding-length, or a weight of 0 or more for each language, not "
            "all 0"
        )
    return LabeledValue.from_data(
        dict(sorted(zip(names, weights.tolist(), strict=True))) if names else weights.tolist()
    )


def get_custom_weights(world: World, prior: LabeledValue) -> list[float]:
    """Return the weights of `prior` in the order of the languages of `world`."""
    if len(prior.data) != world.size:
        raise InputError(
            f"`prior` has {len(prior.data):,} weights, but there are {world.size:,} languages"
        )
    if isinstance(prior.data, list):
        return prior.data
    if unknown := prior.data.keys() - set(world.names):
        raise InputError(
            f"`prior` has a weight for {min(unknown)}, which is not a language of {world}"
        )
    return [prior.data[name] for name in world.names]


@lru_cache(maxsize=16)
def compute_language_bits(world: World, prior: Label, class_bits: str) -> Array:
    """Return each language's bits, where P(l) is proportional to 2 ** -bits."""
    if isinstance(prior, LabeledValue):
        return np.array(
            [-math.log2(w) if w else math.inf for w in get_custom_weights(world, prior)]
        )
    if prior == "coding-length":
        return np.array(
            [compute_coding_length(format_grammar(world, i)) for i in range(len(world.languages))]
        )
    return np.array(class_bits.split(","), float)[world.classes]


def _predict_next_type(counts: Array, concentration: float | None) -> Array:
    """Return P(t | `counts` of earlier partners' types), with theta integrated out."""
    if concentration is None:
        thetas = THETAS[counts.shape[1]]
        # Unlike ** and np.power, float_power is not dispatched by CPU, so its last bits are fixed.
        weights = np.prod(np.float_power(thetas, counts[:, None]), axis=2)
        type_weights = (weights[:, :, None] * thetas).sum(1)
    else:
        type_weights = concentration + counts
    return type_weights / type_weights.sum(1, keepdims=True)


def build_sequence_prior(type_count: int, partners: Partners) -> Array:
    """Return P(t | sequence) for every sequence of earlier types, shortest first."""
    counts = [np.zeros((1, type_count), int)]
    for _ in range(0 if partners.shared else partners.partner_count):
        counts.append((counts[-1][:, None] + np.eye(type_count, dtype=int)).reshape(-1, type_count))
    return _predict_next_type(np.concatenate(counts), partners.concentration)


def count_community_states(partner_count: int, concentration: float | None, shared: bool) -> int:
    """Return the maximum number of states in the speaker's belief about the community."""
    combination_count = math.comb(partner_count + 2, 2)
    return (
        1
        if shared
        else combination_count
        if concentration
        else min(combination_count, len(THETAS[3]))
    )


@lru_cache(maxsize=4)
def _list_count_states(partner_count: int) -> tuple[Array, Array, Array]:
    """Return, by [step, state], whether the state exists, its type counts and its predecessors."""
    # States are ordered by the count of the last two types, then by that of the last, so a
    # state's index does not depend on the total.
    later, last = np.tril_indices(partner_count + 1)
    first = np.arange(partner_count + 1)[:, None] - later
    counts = np.stack(np.broadcast_arrays(first, later - last, last), 2) * (first >= 0)[..., None]
    earlier = np.arange(len(later))[:, None] - np.stack([0 * later, later, later + 1], 1)
    return first >= 0, counts, (earlier * (counts > 0)).astype(np.uint32)


@lru_cache(maxsize=16)
def build_community_prior(
    partner_count: int, concentration: float | None, shared: bool
) -> Community:
    """Return the prior over partners' types, as transitions between states.

    A state is the counts of types, or one of the paper's 10 thetas if those are fewer.
    """
    max_states = count_community_states(partner_count, concentration, shared)
    probability = np.zeros((partner_count + 1, max_states, 3))
    if not shared and max_states == math.comb(partner_count + 2, 2):
        exists, counts, predecessor = _list_count_states(partner_count)
        probability[exists] = _predict_next_type(counts[exists], concentration)
        previous_steps = np.arange(-1, partner_count)[:, None, None]
        transition = probability[previous_steps, predecessor, np.arange(3)] * (counts > 0)
        return Community(exists.sum(1), probability, predecessor, transition)
    predecessor = np.zeros(probability.shape, np.uint32)
    transition = np.zeros(probability.shape)
    if shared:
        probability[:, 0, 0] = 1
    else:
        probability[:], transition[:] = THETAS[3], THETAS[3]
        predecessor[:] = np.arange(max_states)[:, None]
    return Community(np.full(partner_count + 1, max_states), probability, predecessor, transition)

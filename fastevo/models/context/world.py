"""Meanings, signals, contexts, and every language over them with its class."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, pairwise, permutations, product
from string import ascii_lowercase
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ...jobs.specification import Array
from ...kernels.context.enumerated.pragmatics import Space
from ...kernels.context.enumerated.weights import BLOCK_SIZE
from ...kernels.context.factored.records import MAX_SIGNALS
from .conditions import CLASSES

if TYPE_CHECKING:
    from xarray import DataArray, Dataset

FEATURES = ("first", "second", "third")
FEATURE_GROUPS = (1, 5, 6)  # see World.get_groups
MAX_ENUMERATED_LANGUAGES = 300_000  # for any table with a value for each language
MAX_MEANINGS = 12


def _count_distinct(rows: Array) -> Array:
    return 1 + np.count_nonzero(np.diff(np.sort(rows)), axis=1)


def _is_bijection(symbols: Array, values: Array) -> Array:
    """Return whether symbols[language, meaning] is one-to-one with a feature's values[meaning]."""
    by_value = symbols[:, np.unique(values, return_index=True)[1]]
    return (symbols == by_value[:, values]).all(1) & (
        _count_distinct(by_value) == by_value.shape[1]
    )


@dataclass(frozen=True)
class World:
    """The meanings and signals that the options `features` and `alphabet` define."""

    values: tuple[int, ...]  # of each feature
    characters: tuple[int, ...]  # at each position of a signal

    def __str__(self) -> str:
        counts = self.characters if len(set(self.characters)) > 1 else self.characters[:1]
        text = ",".join(map(str, counts))
        alphabet = "" if self.characters == self.values else f" with `alphabet` {text}"
        return f"`features` {'x'.join(map(str, self.values))}{alphabet}"

    @cached_property
    def grid(self) -> Array:
        """The value, from 0, of each [meaning, feature]."""
        return np.indices(self.values).reshape(len(self.values), -1).T

    @cached_property
    def meanings(self) -> list[str]:
        """The labels of the meanings, in which each feature has distinct digits."""
        digits = self.grid + np.cumsum((0, *self.values[:-1]))
        return ["".join(map(str, meaning)) for meaning in digits]

    @cached_property
    def signals(self) -> list[str]:
        return ["".join(s) for s in product(*(ascii_lowercase[:n] for n in self.characters))]

    @property
    def size(self) -> int:
        """The number of languages."""
        return int(math.prod(self.characters) ** math.prod(self.values))

    @property
    def is_enumerable(self) -> bool:
        return self.size <= MAX_ENUMERATED_LANGUAGES

    @property
    def digit_weights(self) -> Array:
        """The weight of each meaning's signal, as a digit of a language's index."""
        return len(self.signals) ** np.arange(len(self.meanings) - 1, -1, -1)

    def decode_languages(self, indices: Array) -> Array:
        """Return the signals [..., meaning] of the languages with these `indices`."""
        return np.asarray(indices, np.int64)[..., None] // self.digit_weights % len(self.signals)

    def format_languages(self, indices: Array) -> list[str]:
        return list(map(" ".join, np.array(self.signals)[self.decode_languages(indices)].tolist()))

    @cached_property
    def languages(self) -> Array:
        """The signals [language, meaning] of all languages. It requires `is_enumerable`."""
        return self.decode_languages(np.arange(self.size)).astype(np.uint8)

    @cached_property
    def names(self) -> list[str]:
        return self.format_languages(np.arange(self.size))

    @cached_property
    def compositional(self) -> Array:
        """The signals [language, meaning] of the languages with one position for each feature."""
        languages = []
        for order in permutations(range(len(self.values))):
            codes = (
                permutations(range(n), self.values[f])
                for n, f in zip(self.characters, order, strict=True)
            )
            for code in product(*codes):
                digits = [np.array(c)[self.grid[:, f]] for c, f in zip(code, order, strict=True)]
                languages.append(np.ravel_multi_index(digits, self.characters))
        return np.array(languages, np.int64).reshape(-1, len(self.meanings))

    @property
    def one_feature_counts(self) -> list[int]:
        return [math.perm(len(self.signals), n) for n in self.values]

    @cached_property
    def class_counts(self) -> list[int]:
        signal_count, one_feature = len(self.signals), sum(self.one_feature_counts)
        distinct, compositional = (
            math.perm(signal_count, len(self.meanings)),
            len(self.compositional),
        )
        hybrid = self.size - signal_count - one_feature - distinct
        return [signal_count, one_feature, compositional, hybrid, distinct - compositional]

    def get_groups(self, languages: Array) -> Array:
        """Return the class of each of `languages`, or 5 or 6 for one-feature in a later feature."""
        positions, distinct = (
            np.unravel_index(languages, self.characters),
            _count_distinct(languages),
        )
        compositional = np.any(
            [
                np.all([*map(_is_bijection, positions, order, strict=True)], 0)
                for order in permutations(self.grid.T)
            ],
            0,
        )
        one_feature = [_is_bijection(languages, values) for values in self.grid.T]
        return np.select(
            [distinct == 1, compositional, distinct == len(self.meanings), *one_feature],
            [0, 2, 4, *FEATURE_GROUPS[: len(self.values)]],
            default=3,
        )

    def classify_languages(self, languages: Array) -> Array:
        groups = self.get_groups(languages)
        return np.where(groups >= len(CLASSES), 1, groups)

    @cached_property
    def groups(self) -> Array:
        return self.get_groups(self.languages)

    @cached_property
    def classes(self) -> Array:
        return self.classify_languages(self.languages)

    @cached_property
    def contexts(self) -> tuple[list[tuple[int, int]], ...]:
        """The pairs of meanings that differ in each feature alone."""
        pairs = list(combinations(range(len(self.grid)), 2))
        return tuple(
            [(a, b) for a, b in pairs if ((self.grid[a] != self.grid[b]) == feature_mask).all()]
            for feature_mask in np.eye(len(self.values), dtype=bool)
        )

    @cached_property
    def pairs(self) -> Array:
        """Each context in both orders, as (target, distractor)."""
        return np.array(
            [pair for contexts in self.contexts for a, b in contexts for pair in ((a, b), (b, a))]
        )

    @cached_property
    def type_pairs(self) -> Array:
        """Each type's range of `pairs`, in the kernel's order: first, second, mixed, third."""
        ends = np.cumsum([0, *(2 * len(contexts) for contexts in self.contexts)])
        by_feature = list(pairwise(ends))
        return np.array([*by_feature[:2], (0, ends[-1]), *by_feature[2:]])

    @cached_property
    def context_names(self) -> list[str]:
        return [f"{self.meanings[a]},{self.meanings[b]}" for a, b in self.pairs[::2]]

    @property
    def padded_size(self) -> int:
        return math.ceil(self.size / BLOCK_SIZE) * BLOCK_SIZE

    @cached_property
    def space(self) -> Space:
        padding = ((0, 0), (0, self.padded_size - len(self.languages)))
        return Space(
            signals=len(self.signals),
            languages=np.ascontiguousarray(np.pad(self.languages.T, padding)),
            pairs=self.pairs.astype(np.uint8),
            type_pairs=self.type_pairs,
        )

    def parse_language(self, language: str) -> list[int]:
        signals = language.split()
        unknown = [signal for signal in signals if signal not in self.signals]
        if unknown or len(signals) != len(self.meanings):
            detail = f"{unknown[0]} is not a signal: " if unknown else ""
            raise InputError(
                f"`initial_language` is {language}, but {detail}it must give one of "
                f"{', '.join(self.signals)} for each of the meanings {', '.join(self.meanings)}, "
                "or be random or the name of a class"
            )
        return [self.signals.index(signal) for signal in signals]


@lru_cache(maxsize=8)
def get_unchecked_world(features: str, alphabet: int | tuple[int, ...] | None) -> World:
    """Return the world of any size. `alphabet` may give each position's number of characters."""
    values = tuple(map(int, features.split("x")))
    characters = (alphabet,) * len(values) if isinstance(alphabet, int) else alphabet
    return World(values, characters or values)


def explain_size_limit(world: World) -> str | None:
    """Return why `world` is too large for pragmatic inference, or None if it is not."""
    meaning_count, signal_count = math.prod(world.values), math.prod(world.characters)
    if meaning_count > MAX_MEANINGS:
        return (
            f"{world} has {meaning_count} meanings, and the limit is {MAX_MEANINGS}: each further "
            "meaning triples the cost of a round"
        )
    if signal_count > MAX_SIGNALS:
        return f"{world} has {signal_count} signals, and the limit is {MAX_SIGNALS}"
    if world.size > 2**53:
        return (
            f"{world} has {world.size:.1e} languages, and the limit is 2^53, so that an index is "
            "exact in any program"
        )
    return None


@lru_cache(maxsize=8)
def get_world(features: str, alphabet: int | None) -> World:
    """Return the world for `features` and `alphabet`, or raise InputError if it is too large."""
    world = get_unchecked_world(features, int(alphabet) if alphabet else None)
    if reason := explain_size_limit(world):
        raise InputError(reason)
    return world


def iter_worlds(result: Dataset) -> Iterator[tuple[World, DataArray]]:
    """Yield each world of `result`, with a mask of the cells in that world."""
    alphabets = result.alphabet.fillna(0)
    for features, alphabet in product(np.unique(result.features), np.unique(alphabets)):
        cells = (result.features == features) & (alphabets == alphabet)
        if cells.any():
            yield get_world(str(features), int(alphabet) or None), cells

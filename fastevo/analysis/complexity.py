"""The coding length of a language's grammar (Kirby, Tamariz, Cornish & Smith 2015).

A grammar either lists each word's meanings, as `S02,03,12aa.S13ab`, or concatenates one morpheme
per feature, as `SAB.A0a.A1b.B0a.B1b`. Its coding length depends only on the count of each symbol,
so neither string is built. Words have one code point per segment, and `features` holds integer
codes as [meaning, feature].
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..jobs.specification import Array


def _compute_coding_length(counts: Array) -> Array:
    """Return the sum of -log2(relative frequency) over a string with counts[..., symbol]."""
    frequencies = np.maximum(counts, 1) / counts.sum(-1, keepdims=True)
    return -(counts * np.log2(frequencies)).sum(-1)


def compute_listing_bits(segment_counts: Array, word_counts: Array, features: Array) -> Array:
    """Return the coding length of each language's list of words.

    `segment_counts` is [language, segment], over the `word_counts[language]` distinct words.
    """
    value_counts = np.concatenate([np.unique_counts(column).counts for column in features.T])
    counts = [
        word_counts,  # S
        word_counts - 1,  # periods
        len(features) - word_counts,  # commas
        np.broadcast_to(value_counts, (len(word_counts), len(value_counts))),
        segment_counts,
    ]
    return _compute_coding_length(np.column_stack(counts))


def _find_common_prefix(words: list[str]) -> str:
    prefix, last_word = min(words), max(words)
    while not last_word.startswith(prefix):
        prefix = prefix[:-1]
    return prefix


def _find_prefixes(words: Sequence[str], values: list[int]) -> dict[int, str]:
    """Return the longest common prefix of the `words` that have each of a feature's `values`."""
    words_by_value: dict[int, list[str]] = {}
    for value, word in zip(values, words, strict=True):
        words_by_value.setdefault(value, []).append(word)
    return {value: _find_common_prefix(group) for value, group in words_by_value.items()}


def _find_morphemes(words: Sequence[str], features: Array) -> list[dict[int, str]] | None:
    """Return each feature's morpheme by value, or None if they do not concatenate to `words`.

    From left to right, the next feature is the one whose common prefixes cover the most segments.
    """
    columns, morphemes = features.T.tolist(), []
    while columns:
        prefixes = [_find_prefixes(words, values) for values in columns]
        lengths = [
            [len(prefix[value]) for value in values]
            for prefix, values in zip(prefixes, columns, strict=True)
        ]
        best = max(range(len(columns)), key=lambda i: (sum(lengths[i]), -len(prefixes[i])))
        if not any(lengths[best]) and any(words):
            return None
        words = [word[length:] for word, length in zip(words, lengths[best], strict=True)]
        morphemes.append(prefixes[best])
        del columns[best]
    return None if any(words) else morphemes


def compute_concatenation_bits(words: Sequence[str], features: Array) -> float:
    """Return the coding length of a grammar with one morpheme per feature, or inf without one."""
    if (morphemes := _find_morphemes(words, features)) is None:
        return np.inf
    rule_counts = [len(by_value) for by_value in morphemes]
    # As published, the features reuse the same digits for their values.
    digits = Counter(digit for count in rule_counts for digit in range(count))
    segments = Counter("".join(text for by_value in morphemes for text in by_value.values()))
    counts = [1, sum(rule_counts), *(count + 1 for count in rule_counts)]  # S, periods, A, B...
    return float(_compute_coding_length(np.array([*counts, *digits.values(), *segments.values()])))


def compute_complexity(languages: Sequence[Sequence[str]], features: Array) -> Array:
    """Return the coding length of the shorter grammar of each of `languages`."""
    vocabularies = [set(words) for words in languages]
    counters = [Counter("".join(vocabulary)) for vocabulary in vocabularies]
    segment_counts = np.zeros((len(languages), max(map(len, counters))), int)
    for row, counter in zip(segment_counts, counters, strict=True):
        row[: len(counter)] = sorted(counter.values())
    return np.minimum(
        compute_listing_bits(segment_counts, np.array(list(map(len, vocabularies))), features),
        [compute_concatenation_bits(words, features) for words in languages],
    )

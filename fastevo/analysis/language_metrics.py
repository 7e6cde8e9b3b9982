"""Metrics of a language, which maps each meaning (a tuple of features) to one word.

Simulated and observed languages are both scored by this module, so their scores are comparable.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist, cpdist

from ..jobs.specification import Array

DESCRIPTIONS = {
    "structure": "The correlation between the distances of meanings and those of their words.",
    "structure_z": "That correlation as a z-score, against all shuffles of the words (Mantel).",
    "structure_p": "The one-sided p-value of that correlation, by shuffling the words (Mantel).",
    "words": "The distinct words.",
    "cost": "The mean over meanings of log2(the meanings that share its word), in bits.",
    "complexity": "The coding length of the language's grammar, in bits.",
    "distinguished": "The share of pairs that differ in this feature alone with different words.",
    "change": "The mean distance from the previous generation's word for the same meaning.",
}
ZERO_TOLERANCE = 1e-12
TIE_DECIMALS = 10  # Correlations, or distances relative to the largest, that agree this far tie.
MAX_BATCH_ENTRIES = 2**21  # of the arrays that hold a batch of languages or permutations
PERMUTATION_SEED = 0


class MetricOptions(NamedTuple):
    """The parameters of `fastevo.score` that apply to both tables and results."""

    normalize: bool = True
    correlation: str = "pearson"
    permutations: int = 0

    def to_attrs(self) -> dict[str, int | str]:
        return self._asdict() | {"normalize": int(self.normalize)}  # netCDF has no booleans


DEFAULT_OPTIONS = MetricOptions()
# By the value of `normalize`.
SCORERS: dict[bool, Any] = {True: Levenshtein.normalized_distance, False: Levenshtein.distance}


def compute_word_distances(words: Sequence[str], normalize: bool = True) -> Array:
    """Return the [word, word] Levenshtein distances, over the longer length if `normalize`."""
    return cdist(words, words, scorer=SCORERS[normalize], dtype=np.float64)


def compute_paired_distances(first: Sequence[str], second: Sequence[str], normalize: bool) -> Array:
    """Return the distance between `first[i]` and `second[i]`."""
    return cpdist(first, second, scorer=SCORERS[normalize], dtype=np.float64)


def _rank_distances(distances: Array) -> Array:
    """Return the ranks of distances[..., pair]. Rounding error does not break a tie."""
    from scipy.stats import rankdata

    largest = distances.max(-1, keepdims=True)
    return rankdata((distances / np.where(largest, largest, 1)).round(TIE_DECIMALS), axis=-1)


def _standardize_distances(distances: Array) -> Array:
    """Scale distances[..., pair] to mean 0 and norm 1; constant distances give NaN."""
    centered = distances - distances.mean(-1, keepdims=True)
    norm = np.sqrt(np.square(centered).sum(-1, keepdims=True))
    is_constant = norm <= ZERO_TOLERANCE * np.abs(distances).sum(-1, keepdims=True)
    return centered / np.where(is_constant, np.nan, norm)


def _sum_squared_row_sums(distances: Array, meaning_count: int) -> Array:
    """Sum the squared row sums of the symmetric matrix with upper triangle `distances`."""
    matrix = np.zeros((*distances.shape[:-1], meaning_count, meaning_count))
    matrix[..., *np.triu_indices(meaning_count, 1)] = distances
    return np.square(matrix.sum(-1) + matrix.sum(-2)).sum(-1)


def _compute_permutation_std(x: Array, y: Array, n: int) -> Array:
    """Return the standard deviation of `x @ y` over all permutations of the `n` meanings.

    `x` and `y` are standardized distances, so the mean is 0. The exact variance (Mantel 1967)
    has one term each for two pairs with two, one or no meanings in common.
    """
    overlap_x, overlap_y = _sum_squared_row_sums(x, n) - 2, _sum_squared_row_sums(y, n) - 2
    variance = 2 + overlap_x * overlap_y / (n - 2)
    if n > 3:
        variance += 4 * (1 + overlap_x) * (1 + overlap_y) / ((n - 2) * (n - 3))
    return np.sqrt(np.where(variance > ZERO_TOLERANCE, variance, np.nan) / (n * (n - 1)))


def _iter_permutations(n: int, count: int, batch_size: int) -> Iterator[Array]:
    """Yield batches of `count` permutations of `n` meanings, the first of which is the identity.

    They are all permutations if `count` is n!, and otherwise random with a fixed seed.
    """
    if count == math.factorial(n):
        batches = itertools.batched(itertools.permutations(range(n)), batch_size, strict=False)
        yield from map(np.array, batches)
        return
    rng = np.random.default_rng(PERMUTATION_SEED)
    yield np.arange(n)[None]
    for start in range(1, count, batch_size):
        yield rng.permuted(np.tile(np.arange(n), (min(batch_size, count - start), 1)), axis=1)


def _compute_p_values(x: Array, y: Array, n: int, permutations: int) -> Array:
    """Return the fraction of permutations of the `n` meanings that do not lower `x @ y`."""
    first, second = np.triu_indices(n, 1)
    matrix = np.zeros((n, n))
    matrix[first, second] = matrix[second, first] = y
    thresholds = (x @ y)[:, None] - 10.0**-TIE_DECIMALS
    count = min(math.factorial(n), permutations + 1)
    batch_size = max(MAX_BATCH_ENTRIES // max(x.shape), 1)
    exceedance_counts = sum(
        (x @ matrix.take(orders[:, first] * n + orders[:, second]).T >= thresholds).sum(1)
        for orders in _iter_permutations(n, count, batch_size)
    )
    return np.where(np.isnan(thresholds[:, 0]), np.nan, exceedance_counts / count)


def compute_metrics(
    word_matrices: Array,
    features: Array,
    meaning_distances: Array | None = None,
    options: MetricOptions = DEFAULT_OPTIONS,
) -> dict[str, Array]:
    """Compute all metrics but `complexity` and `change`, for languages with the same meanings.

    `word_matrices` holds word distances as [language, meaning, meaning], and `features` is
    [meaning, feature]. `meaning_distances` has one value per pair of meanings, in the order of
    `numpy.triu_indices`; the default is the Hamming distance between rows of `features`.
    """
    meaning_count = len(features)
    first, second = np.triu_indices(meaning_count, 1)
    feature_differs = features[first] != features[second]
    hamming_distances = feature_differs.sum(1)
    pair_distances = word_matrices[:, first, second]
    structure = z_score = p_value = np.full(len(pair_distances), np.nan)
    if meaning_count > 2:
        x, y = pair_distances, hamming_distances if meaning_distances is None else meaning_distances
        if options.correlation == "spearman":
            x, y = _rank_distances(x), _rank_distances(y)
        x, y = _standardize_distances(x), _standardize_distances(y)
        structure = (x * y).sum(1).clip(-1, 1)
        z_score = structure / _compute_permutation_std(x, y, meaning_count)
        if options.permutations:
            p_value = _compute_p_values(x, y, meaning_count, options.permutations)
    homonym_counts = (word_matrices == 0).sum(2)
    minimal_pairs = (feature_differs & (hamming_distances[:, None] == 1)).astype(float)
    minimal_pair_counts = np.where(minimal_pairs.any(0), minimal_pairs.sum(0), np.nan)
    return {
        "structure": structure,
        "structure_z": z_score,
        **({"structure_p": p_value} if options.permutations else {}),
        "words": np.rint((1 / homonym_counts).sum(1)).astype(int),
        "cost": np.log2(homonym_counts).mean(1),
        "distinguished": (pair_distances > 0) @ minimal_pairs / minimal_pair_counts,
    }

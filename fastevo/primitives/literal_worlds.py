"""The limits, the default prior and the tables of the backend for literal observations."""

import math
from itertools import permutations

import numpy as np

from ..errors import InputError
from ..kernels.literal.families import (
    COMPOSITIONAL,
    DEGENERATE,
    HOLISTIC,
    HYBRID,
    ONE_FEATURE,
    Tables,
)
from ..models.context.backends import check_excess_bits
from ..models.context.priors import compute_default_bits
from ..models.context.world import World as Geometry
from ..options.parsers import Label

MAX_MEANINGS = 27
MAX_SIGNALS = 64  # a set of signals is a 64-bit mask
MAX_COMPOSITIONAL = 100_000  # they are listed
MAX_HOLISTIC_MEANINGS = 16  # the sum over holistic languages has an entry for each set of meanings
MAX_BIT_RANGE = 600  # so that no term that underflows could matter


def check_literal_size(geometry: Geometry) -> None:
    """Raise InputError if `geometry` is too large, before anything is enumerated."""
    compositional_count = sum(
        math.prod(map(math.perm, geometry.characters, order, strict=True))
        for order in permutations(geometry.values)
    )
    for count, limit, noun in (
        (math.prod(geometry.values), MAX_MEANINGS, "meanings"),
        (math.prod(geometry.characters), MAX_SIGNALS, "signals"),
        (compositional_count, MAX_COMPOSITIONAL, "compositional languages"),
    ):
        if count > limit:
            raise InputError(f"{geometry} has {count:,} {noun}, and the limit is {limit:,}")


def has_holistic_class(geometry: Geometry) -> bool:
    """Return False if the holistic languages of `geometry` count as hybrids."""
    return len(geometry.grid) <= MAX_HOLISTIC_MEANINGS


def count_class_members(geometry: Geometry) -> list[int]:
    counts = list(geometry.class_counts)
    if not has_holistic_class(geometry):
        counts[HYBRID], counts[HOLISTIC] = counts[HYBRID] + counts[HOLISTIC], 0
    return counts


def compute_pooled_bits(geometry: Geometry) -> list[float]:
    """Return the default bits. Holistic languages that count as hybrids add their mass to those."""
    bits, counts = compute_default_bits(geometry), geometry.class_counts
    if not has_holistic_class(geometry):
        mass = sum(counts[c] * 2.0 ** -bits[c] for c in (HYBRID, HOLISTIC))
        bits[HYBRID] = bits[HOLISTIC] = math.log2((counts[HYBRID] + counts[HOLISTIC]) / mass)
    return bits


def check_literal_prior(geometry: Geometry, prior: Label, class_bits: str) -> None:
    if prior not in ("classes", "uniform"):
        raise InputError(
            f"`prior` is {prior}, but with literal observations only, {geometry} supports just the "
            "priors classes and uniform"
        )
    bits = list(map(float, class_bits.split(",")))
    if not has_holistic_class(geometry) and bits[HYBRID] != bits[HOLISTIC]:
        raise InputError(
            f"`class_bits` must be equal for hybrid and holistic, since {geometry} has over "
            f"{MAX_HOLISTIC_MEANINGS} meanings and counts holistic languages as hybrids"
        )
    if max(bits) - min(bits) > MAX_BIT_RANGE:
        raise InputError(
            f"`class_bits` spans {max(bits) - min(bits):g} bits, and with {geometry} the limit is "
            f"{MAX_BIT_RANGE}"
        )
    check_excess_bits(geometry, class_bits)


def build_literal_tables(geometry: Geometry, class_bits: str, methods: int) -> Tables:
    meaning_count, signal_count = len(geometry.grid), len(geometry.signals)
    partitions = [np.zeros(meaning_count, np.int64), *geometry.grid.T]
    classes = [DEGENERATE, *[ONE_FEATURE] * len(geometry.values)]
    if has_holistic_class(geometry):
        partitions.append(np.arange(meaning_count))
        classes.append(HOLISTIC)
    classes += [COMPOSITIONAL, HYBRID]
    parents = [len(classes) - 1] * (len(classes) - 1) + [-1]
    if HOLISTIC in classes:
        parents[-2] = classes.index(HOLISTIC)
    block_counts = np.max(partitions, 1) + 1
    bits = list(map(float, class_bits.split(",")))
    log_weights = [min(bits) - b for b in bits]
    counts = count_class_members(geometry)
    total = math.fsum(n * 2.0**w for n, w in zip(counts, log_weights, strict=True))
    log_priors = [log_weights[c] - math.log2(total) for c in classes]
    return Tables(
        methods,
        max(max(signal_count - n + 1, 0) << n for n in block_counts.tolist()),
        np.array(partitions),
        block_counts,
        np.array([np.unique(blocks, return_index=True)[1][blocks] for blocks in partitions]),
        geometry.compositional.astype(np.uint8),
        np.array(classes),
        np.array(parents),
        np.array(log_priors),
        np.array([2.0**log_prior for log_prior in log_priors]),
    )

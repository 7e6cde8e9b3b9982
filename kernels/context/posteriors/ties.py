"""A uniform choice among the most probable languages, by reservoir sampling."""

import numpy as np

from ...support.jit import Array, Record, jit_inline
from ...support.rng import Bits, draw_bits, to_uniform

# `count` languages tie at the log weight `bits`, and `language` is the index of a uniform one.
CANDIDATE = np.dtype([("bits", "f8"), ("count", "f8"), ("language", "i8")])

# Log weights are tied within this difference, plus the rounding error of a long sum.
TIE_BITS = 2.0**-30
RELATIVE_TIE_BITS = 2.0**-38


@jit_inline
def clear_candidates(candidates: Array) -> None:
    for i in range(len(candidates)):
        candidates[i].bits, candidates[i].count, candidates[i].language = -np.inf, 0.0, 0


@jit_inline
def merge_candidate(
    best: Record, bits: float, count: float, language: int, stream: Bits, position: int
) -> None:
    """Merge `count` languages with a finite weight into `best`. Use each `position` once."""
    tolerance = TIE_BITS + RELATIVE_TIE_BITS * abs(bits)
    if bits > best.bits + tolerance:
        best.bits, best.count, best.language = bits, count, language
    elif bits >= best.bits - tolerance:
        best.count += count
        if to_uniform(draw_bits(stream, position)) * best.count < count:
            best.language = language


@jit_inline
def write_language(index: int, signal_count: int, language: Array) -> None:
    """Write each meaning's signal in the language with `index` to `language`."""
    for meaning in range(len(language) - 1, -1, -1):
        index, language[meaning] = divmod(index, signal_count)

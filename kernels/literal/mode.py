"""The most probable language, with ties broken uniformly."""

from typing import Any

import numpy as np

from ..support.jit import Array, jit_alloc, jit_inline, jit_noinline
from ..support.loops import short_range
from ..support.rng import Bits, draw_bits, mix_bits, to_uniform
from ..support.vector_math import copy_array
from .assignments import is_at_peak, merge_peak, sample_weighted
from .families import (
    HOLISTIC,
    allocate_workspace,
    classify_language,
    maximize_family,
    sample_family,
    sum_logs,
)


@jit_inline
def _find_signal(language: Array, signal: int) -> int:
    """Return the first meaning with `signal`, or the length of `language`."""
    meaning = 0
    while meaning < len(language) and language[meaning] != signal:
        meaning += 1
    return meaning


@jit_noinline
def _maximize_neighbors(state: Any, language_class: int, language: Array, trial: Array) -> float:
    """Return the maximum log likelihood in the class, one change or swap from `language`."""
    peak = -np.inf
    for meaning in short_range(len(language)):
        for signal in short_range(state.logs.shape[1]):
            copy_array(trial, language)
            other = _find_signal(language, signal)
            if language_class == HOLISTIC and other < len(language):
                trial[other] = language[meaning]
            trial[meaning] = signal
            if classify_language(state.tables, trial) == language_class:
                peak = max(peak, sum_logs(state.logs, trial))
    return peak


@jit_alloc
def _search_class(
    state: Any, language_class: int, threshold: float, stream: Bits, language: Array
) -> tuple[float, float]:
    """Find the maximum log likelihood in a class by branch and bound, if it reaches `threshold`.

    Return it and its count. `language` enters as a mode of the class's family, and is replaced by
    a uniform one of the class's modes.
    """
    logs, trial = state.logs, np.empty(len(language), np.int64)
    threshold = max(threshold, _maximize_neighbors(state, language_class, language, trial))
    prefix_sums = np.empty(len(language), np.float64)
    peak, count, meaning, position = -np.inf, 0.0, 0, 0
    trial[0], prefix_sums[0] = -1, 0.0
    while meaning >= 0:
        trial[meaning] += 1
        if trial[meaning] == logs.shape[1]:
            meaning -= 1
            continue
        bound = prefix_sums[meaning] + logs[meaning, trial[meaning]]  # no later log is positive
        if not is_at_peak(bound, threshold) or (
            language_class == HOLISTIC and _find_signal(trial, trial[meaning]) < meaning
        ):
            continue
        if meaning + 1 < len(trial):
            meaning += 1
            trial[meaning], prefix_sums[meaning] = -1, bound
        elif classify_language(state.tables, trial) == language_class:
            peak, count = merge_peak(peak, count, bound, 1.0)
            threshold, position = max(threshold, peak), position + 1
            if to_uniform(draw_bits(stream, position)) * count < 1:
                copy_array(language, trial)
    return peak, count


@jit_inline
def _has_own_mode(tables: Any, family: int, peaks: Array, counts: Array) -> bool:
    """Return whether some mode of `family` belongs to none of the families inside it."""
    count = counts[family]
    for child in short_range(len(peaks)):
        if tables.parents[child] == family and is_at_peak(peaks[child], peaks[family]):
            count -= counts[child]
    return count > 0.5


@jit_alloc
def find_mode(state: Any, bits: Bits, language: Array) -> None:
    tables, work = state.tables, allocate_workspace(state, True)
    family_count, best = len(tables.classes), -np.inf
    peaks, counts = np.empty(family_count, np.float64), np.empty(family_count, np.float64)
    needs_search = np.empty(family_count, np.bool_)
    class_modes = np.empty((family_count, len(language)), np.int64)
    for family in short_range(family_count):
        peaks[family], counts[family] = maximize_family(state, family, work)
    for family in short_range(family_count):
        needs_search[family] = not _has_own_mode(tables, family, peaks, counts)
        if not needs_search[family]:
            best = max(best, peaks[family] + tables.log_priors[family])
    # A class can be the most probable although its family's modes are all in other classes.
    for family in short_range(family_count):
        threshold, class_mode = best - tables.log_priors[family], class_modes[family]
        if needs_search[family] and is_at_peak(peaks[family], threshold):
            maximize_family(state, family, work)
            sample_family(tables, family, work, bits, class_mode)
            peaks[family], counts[family] = _search_class(
                state, tables.classes[family], threshold, mix_bits(bits, family), class_mode
            )
            best = max(best, peaks[family] + tables.log_priors[family])
        elif needs_search[family]:
            counts[family] = 0.0
    for family in short_range(family_count):
        counts[family] *= is_at_peak(peaks[family] + tables.log_priors[family], best)
    stream, prepared_family = mix_bits(bits, family_count), -1
    while True:
        stream = mix_bits(stream, 0)
        family = sample_weighted(counts, mix_bits(stream, 1))
        if needs_search[family]:
            copy_array(language, class_modes[family])
            return
        if family != prepared_family:
            maximize_family(state, family, work)
            prepared_family = family
        sample_family(tables, family, work, stream, language)
        if classify_language(tables, language) == tables.classes[family]:
            return

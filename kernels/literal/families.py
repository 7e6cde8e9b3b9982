"""Families: sets of languages whose likelihoods can be summed, sampled and maximized.

The first families are partitions of the meanings, whose blocks have distinct signals: one block
(degenerate), one for each value of a feature, and in small worlds one for each meaning. Then come
the compositional languages, which are listed, and last all languages. A family holds one class,
and the families whose parent it is.
"""

from typing import Any, NamedTuple

import numpy as np

from ..support.intrinsics import count_bits
from ..support.jit import Array, jit_alloc, jit_inline, jit_noinline
from ..support.loops import short_range
from ..support.rng import Bits, draw_bits
from .assignments import (
    is_at_peak,
    maximize_assignments,
    merge_peak,
    sample_assignment,
    sample_weighted,
    sum_assignments,
)

DEGENERATE, ONE_FEATURE, COMPOSITIONAL, HYBRID, HOLISTIC = range(5)


class Tables(NamedTuple):
    methods: int
    table_size: int  # of the largest table of assignments.py
    blocks: Array  # [partition, meaning]
    block_counts: Array  # [partition]
    representatives: Array  # [partition, meaning]: the first meaning of the same block
    compositional: Array  # [language, meaning]: the signal
    classes: Array  # [family]
    parents: Array  # [family]: the smallest other family that contains it, or -1
    log_priors: Array  # [family]: log2 of the prior probability of one language of its class
    priors: Array  # [family]


class Workspace(NamedTuple):
    block_values: Array  # [block, signal]
    table: Array
    peaks: Array  # empty, unless the mode is sought
    weights: Array


@jit_alloc
def allocate_workspace(state: Any, is_mode: bool) -> Workspace:
    size, cell_count = state.tables.table_size, state.logs.size
    buffer = np.empty(cell_count + size * (1 + is_mode), np.float64)
    return Workspace(
        buffer[:cell_count].reshape(state.logs.shape),
        buffer[cell_count : cell_count + size],
        buffer[cell_count + size :],
        np.empty(max(cell_count, len(state.tables.compositional)), np.float64),
    )


@jit_inline
def _is_equal(language: Array, other: Array) -> bool:
    meaning = 0
    while meaning < len(language) and language[meaning] == other[meaning]:
        meaning += 1
    return meaning == len(language)


@jit_noinline
def classify_language(tables: Any, language: Array) -> int:
    used_signals = 0
    for meaning in short_range(len(language)):
        used_signals |= 1 << language[meaning]
    signal_count = count_bits(used_signals)
    for i in short_range(len(tables.compositional) if signal_count == len(language) else 0):
        if _is_equal(language, tables.compositional[i]):
            return COMPOSITIONAL
    for partition in short_range(len(tables.blocks)):
        if tables.block_counts[partition] == signal_count:
            is_member = True
            for meaning in short_range(len(language)):
                representative = tables.representatives[partition, meaning]
                is_member &= language[meaning] == language[representative]
            if is_member:
                return tables.classes[partition]
    return HYBRID


@jit_inline
def sum_logs(logs: Array, language: Array) -> float:
    total = 0.0
    for meaning in short_range(len(language)):
        total += logs[meaning, language[meaning]]
    return total


@jit_noinline
def sum_family(state: Any, family: int, work: Workspace) -> float:
    """Return the sum of the family's likelihoods, and prepare `work` for `sample_family`."""
    tables, factors = state.tables, state.factors
    meaning_count, signal_count = factors.shape
    if family < len(tables.blocks):
        products = work.block_values[: tables.block_counts[family]]
        for meaning in short_range(meaning_count):
            row = products[tables.blocks[family, meaning]]
            is_first = tables.representatives[family, meaning] == meaning
            for signal in short_range(signal_count):
                row[signal] = factors[meaning, signal] * (1.0 if is_first else row[signal])
        return sum_assignments(products, work.table)
    if family == len(tables.blocks):
        total, languages = 0.0, tables.compositional
        for i in short_range(len(languages)):
            product = 1.0
            for meaning in short_range(meaning_count):
                product *= factors[meaning, languages[i, meaning]]
            work.weights[i] = product
            total += product
        return total
    product = 1.0
    for meaning in short_range(meaning_count):
        total = 0.0
        for signal in short_range(signal_count):
            work.block_values[meaning, signal] = factors[meaning, signal]
            total += factors[meaning, signal]
        product *= total
    return product


@jit_noinline
def maximize_family(state: Any, family: int, work: Workspace) -> tuple[float, float]:
    """Return the family's maximum log likelihood and its count, and prepare `work` likewise."""
    tables, logs = state.tables, state.logs
    meaning_count, signal_count = logs.shape
    if family < len(tables.blocks):
        sums = work.block_values[: tables.block_counts[family]]
        for meaning in short_range(meaning_count):
            row = sums[tables.blocks[family, meaning]]
            is_first = tables.representatives[family, meaning] == meaning
            for signal in short_range(signal_count):
                row[signal] = logs[meaning, signal] + (0.0 if is_first else row[signal])
        return maximize_assignments(sums, work.table, work.peaks)
    if family == len(tables.blocks):
        peak, count = -np.inf, 0.0
        for i in short_range(len(tables.compositional)):
            work.weights[i] = sum_logs(logs, tables.compositional[i])
            peak, count = merge_peak(peak, count, work.weights[i], 1.0)
        for i in short_range(len(tables.compositional)):
            work.weights[i] = is_at_peak(work.weights[i], peak)
        return peak, count
    count = 1.0
    for meaning in short_range(meaning_count):
        tie_count = 0.0
        for signal in short_range(signal_count):
            work.block_values[meaning, signal] = is_at_peak(logs[meaning, signal], 0.0)
            tie_count += work.block_values[meaning, signal]
        count *= tie_count
    return 0.0, count


@jit_noinline
def sample_family(tables: Any, family: int, work: Workspace, stream: Bits, language: Array) -> None:
    """Draw `language` from the family for which `work` was last prepared."""
    if family < len(tables.blocks):
        values = work.block_values[: tables.block_counts[family]]
        sample_assignment(values, work.table, work.peaks, work.weights, stream, language)
        # No block's index exceeds its meanings', so this reads only entries that are not replaced.
        for meaning in range(len(language) - 1, -1, -1):
            language[meaning] = language[tables.blocks[family, meaning]]
    elif family == len(tables.blocks):
        i = sample_weighted(work.weights[: len(tables.compositional)], draw_bits(stream, 0))
        for meaning in short_range(len(language)):
            language[meaning] = tables.compositional[i, meaning]
    else:
        for meaning in short_range(len(language)):
            bits = draw_bits(stream, meaning)
            language[meaning] = sample_weighted(work.block_values[meaning], bits)

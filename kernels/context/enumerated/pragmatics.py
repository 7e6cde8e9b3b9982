"""S0, L0, S1 and L1 for every language (eqs. 2 to 5).

L0 and S1 are tables over [observation, signal, language]. An observation is a meaning together with
what the agent knows of the context. The first observations are the ordered pairs (meaning,
distractor), with pair p ^ 1 the reverse of p. Each meaning under each context type follows.
"""

from typing import NamedTuple

import numpy as np

from ...support.jit import Array, jit_alloc, jit_entry_point, jit_inline, jit_no_alloc
from ...support.loops import short_range
from ...support.vector_math import (
    LN2,
    add_scaled,
    compute_exp2,
    compute_log2,
    fill_array,
    find_row_max,
)

TYPE_COUNT = 3
SMALLEST_FLOAT32 = 2.0**-126


class Space(NamedTuple):
    signals: int
    # [meaning, language]: the signal. The order is lexicographic, with padding to BLOCK_SIZE.
    languages: Array
    pairs: Array  # [pair, (meaning, distractor)], sorted by the feature in which they differ
    type_pairs: Array  # [context type, (start, end)]: a range of `pairs`


class Tables(NamedTuple):
    """The likelihood tables. The first axis of each is over (error, rationality) settings."""

    log_l0: Array  # [observation, signal, language], in bits
    log_s1: Array
    # L0 and S1 as float32, scaled so that the largest factor of an update is 1.
    l0: Array
    s1: Array  # only the observations that are pairs
    # [language, row, signal]: L1 of each pair, then S1's CDF for each observation. Most draws
    # repeat a language, whose rows therefore stay in the CPU's cache.
    by_language: Array
    underflows: Array  # whether a scaled entry was too small for float32

    @property
    def l1(self) -> Array:
        """L1 as [setting, pair, signal, language]. Compiled code cannot read this property."""
        return np.moveaxis(self.by_language[:, :, : self.s1.shape[1]], 1, -1)


@jit_inline
def get_type_observation(space: Space, context_type: int, meaning: int) -> int:
    return len(space.pairs) + context_type * len(space.languages) + meaning


@jit_inline
def compute_s0(is_named: bool, error: float, signal_count: int) -> float:
    """Return S0 for a signal that does or does not name the meaning (eq. 2)."""
    return 1 - error if is_named else error / (signal_count - 1)


@jit_inline
def compute_l0(is_named: bool, named_count: int, context_size: int, error: float) -> float:
    """Return L0 of a meaning, for a signal that names `named_count` of its context (eq. 4)."""
    if named_count == 0 or named_count == context_size:
        return 1 / context_size
    return (1 - error) / named_count if is_named else error / (context_size - named_count)


@jit_inline
def compute_l1_odds(log_s1_other: float, log_s1: float) -> float:
    """Return the odds of another meaning against a meaning, under L1 (eq. 5)."""
    return compute_exp2(min(log_s1_other - log_s1, 1000.0))


@jit_no_alloc
def fill_l0_table(space: Space, error: float, l0: Array) -> None:
    """Fill `l0` for each context, and with the mean over the contexts of each type (eq. 3)."""
    for pair in range(len(space.pairs)):
        meaning = space.pairs[pair, 0]
        target_signals, distractor_signals = (
            space.languages[meaning],
            space.languages[space.pairs[pair, 1]],
        )
        for signal in range(space.signals):
            row = l0[pair, signal]
            for language in range(len(row)):
                is_named = target_signals[language] == signal
                named_count = is_named + (distractor_signals[language] == signal)
                row[language] = compute_l0(is_named, named_count, 2, error)
            for context_type in range(TYPE_COUNT):
                start, end = space.type_pairs[context_type, 0], space.type_pairs[context_type, 1]
                if start <= pair < end:
                    add_scaled(
                        l0[get_type_observation(space, context_type, meaning), signal],
                        2 / (end - start),
                        row,
                    )


@jit_no_alloc
def find_column_maxima(rows: Array, maxima: Array) -> None:
    fill_array(maxima, -np.inf)
    for row in range(len(rows)):
        for i in range(len(maxima)):
            maxima[i] = max(maxima[i], rows[row, i])


@jit_no_alloc
def fill_s1_table(
    log_l0: Array, rationality: float, cost: Array, log_s1: Array, peak: Array, mass: Array
) -> None:
    """Fill `log_s1` for one observation: L0 ** rationality * e ** -cost, normalised (eq. 3).

    If `cost` is empty, log2 of the normaliser is then `rationality * peak + mass`.
    """
    find_column_maxima(log_l0, peak)
    for signal in range(len(log_l0)):
        cost_bits = cost[signal] / LN2 if len(cost) else 0.0
        for i in range(len(peak)):
            log_s1[signal, i] = rationality * (log_l0[signal, i] - peak[i]) - cost_bits
    if len(cost):
        find_column_maxima(log_s1, peak)
        for signal in range(len(log_l0)):
            add_scaled(log_s1[signal], -1.0, peak)
    fill_array(mass, 0)
    for signal in range(len(log_l0)):
        for i in range(len(peak)):
            mass[i] += compute_exp2(log_s1[signal, i])
    for i in range(len(peak)):
        mass[i] = compute_log2(mass[i])
    for signal in range(len(log_l0)):
        add_scaled(log_s1[signal], -1.0, mass)


@jit_no_alloc
def fill_l1_table(log_s1: Array, log_s1_distractor: Array, l1: Array) -> None:
    """Fill `l1` with S1, normalised over the two meanings of the context (eq. 5)."""
    for i in range(len(l1)):
        l1[i] = 1 / (1 + compute_l1_odds(log_s1_distractor[i], log_s1[i]))


@jit_no_alloc
def scale_to_float32(logs: Array, scaled: Array) -> bool:
    """Fill `scaled` with 2 ** `logs`, scaled to at most 1. Return whether an entry underflows."""
    peak, underflow_count = -np.inf, 0
    for observation in range(len(logs)):
        for signal in range(logs.shape[1]):
            peak = max(peak, find_row_max(logs[observation, signal]))
    for observation in range(len(logs)):
        for signal in range(logs.shape[1]):
            for i in range(logs.shape[2]):
                value = compute_exp2(logs[observation, signal, i] - peak)
                scaled[observation, signal, i] = value if value >= SMALLEST_FLOAT32 else 0.0
                underflow_count += value < SMALLEST_FLOAT32
    return underflow_count > 0


@jit_alloc
def derive_tables(rationality: float, tables: Tables, table_index: int) -> None:
    """Fill `tables` at `table_index`, where `log_l0` initially holds L0 itself."""
    log_l0, log_s1 = tables.log_l0[table_index], tables.log_s1[table_index]
    observation_count, signal_count, language_count = log_l0.shape
    by_language, pair_count = tables.by_language[table_index], tables.s1.shape[1]
    peak, mass = np.empty(language_count, np.float64), np.empty(language_count, np.float64)
    for observation in range(observation_count):
        for signal in range(signal_count):
            for i in range(language_count):
                log_l0[observation, signal, i] = compute_log2(log_l0[observation, signal, i])
        fill_s1_table(log_l0[observation], rationality, peak[:0], log_s1[observation], peak, mass)
        fill_array(mass, 0)
        for signal in range(signal_count):
            for i in range(language_count):
                mass[i] += compute_exp2(log_s1[observation, signal, i])
            for i in short_range(language_count):
                by_language[i, pair_count + observation, signal] = mass[i]
    for pair in range(pair_count):
        for signal in range(signal_count):
            fill_l1_table(log_s1[pair, signal], log_s1[pair ^ 1, signal], mass)
            for i in short_range(language_count):
                by_language[i, pair, signal] = mass[i]
    tables.underflows[table_index] = scale_to_float32(log_s1[:pair_count], tables.s1[table_index])
    for start, end in ((0, pair_count), (pair_count, observation_count)):
        tables.underflows[table_index] |= scale_to_float32(
            log_l0[start:end], tables.l0[table_index][start:end]
        )


@jit_entry_point
def enumerate_tables(
    space: Space, error: float, rationality: float, tables: Tables, table_index: int
) -> None:
    """Fill `tables` at `table_index`, where they must initially be zero."""
    fill_l0_table(space, error, tables.log_l0[table_index])
    derive_tables(rationality, tables, table_index)


@jit_entry_point
def enumerate_s0(space: Space, error: float, s0: Array) -> None:
    """Fill s0[meaning, signal, language]. Only `fastevo.pragmatics` needs this table."""
    for meaning, signal, language in np.ndindex(s0.shape):
        is_named = space.languages[meaning, language] == signal
        s0[meaning, signal, language] = compute_s0(is_named, error, space.signals)

"""Likelihood tables that a run builds for itself, where few runs share an error and rationality.

A column is one observation's L0 over the signals, in one language. All other tables derive from
it, and few columns are distinct. Compact tables have only those, in place of the languages. A run
derives them as usual and copies their entries, so its tables have the same bits as shared ones.

The kernel calls `build_run_tables` by its address, so a job with shared tables does not compile it.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from ...support.jit import Array, jit_alloc, jit_entry_point, jit_no_alloc
from ...support.memory import allocate_aligned, allocate_aligned_zeros
from ...support.numba_compat import compile_to_address, make_address_caller
from .pragmatics import Tables, compute_l0, derive_tables

BOTH_OR_NEITHER, TARGET_ONLY, DISTRACTOR_ONLY = range(3)  # the meanings that a signal names
COMPACT_PAIR_COUNT = 2  # a row with the columns of all pairs, and a row with their reverses


class CompactLayout(NamedTuple):
    # A compact L0 is the sum, over contexts, of a weight times the L0 of the meanings named.
    weights: Array  # [context, entry], with entries in the order [row, signal, column]
    named_meanings: Array  # [context, entry]
    column_count: int
    # The compact entry that each entry of a table copies:
    by_signal: Array  # [observation, signal, language]
    by_language: Array  # [language, row, signal]


# The layout of a batch whose runs share their tables.
EMPTY_LAYOUT = CompactLayout(
    np.zeros((0, 0)), np.zeros((0, 0), np.uint8), 0, *np.zeros((2, 0, 0, 0), np.uint16)
)


@jit_alloc
def derive_compact_tables(layout: CompactLayout, error: float, rationality: float) -> Tables:
    entry_count, signal_count = layout.weights.shape[1], layout.by_signal.shape[1]
    row_count = entry_count // (signal_count * layout.column_count)
    shape = (1, row_count, signal_count, layout.column_count)
    pair_shape = (1, COMPACT_PAIR_COUNT, signal_count, layout.column_count)
    l0 = allocate_aligned_zeros(entry_count, np.float64)
    values = (
        compute_l0(False, 0, 2, error),
        compute_l0(True, 1, 2, error),
        compute_l0(False, 1, 2, error),
    )
    for context in range(len(layout.weights)):
        for i in range(entry_count):
            l0[i] += layout.weights[context, i] * values[layout.named_meanings[context, i]]
    tables = Tables(
        l0.reshape(shape),
        np.empty(shape, np.float64),
        np.empty(shape, np.float32),
        np.empty(pair_shape, np.float32),
        np.empty(
            (1, layout.column_count, COMPACT_PAIR_COUNT + row_count, signal_count), np.float32
        ),
        np.empty(1, np.bool_),
    )
    derive_tables(rationality, tables, 0)
    return tables


@jit_no_alloc
def gather_entries(source: Array, indices: Array, destination: Array) -> None:
    for i in range(len(indices)):
        destination[i] = source[indices[i]]


@jit_alloc
def expand_table(compact: Array, indices: Array, start: int, stop: int, dtype: Any) -> Array:
    """Return `compact.flat[indices[None, :stop]]`, uninitialized before `indices[start]`."""
    _, height, width = indices.shape
    table = allocate_aligned(stop * height * width, dtype)
    gather_entries(
        compact.reshape(compact.size),
        indices.reshape(indices.size)[start * height * width : len(table)],
        table[start * height * width :],
    )
    return table.reshape((1, stop, height, width))


@jit_entry_point
def build_run_tables(
    layout: CompactLayout, error: float, rationality: float, pair_count: int, shared: bool
) -> Tables:
    """Return the tables of one setting, with L0 only for the observations of its speaker."""
    compact = derive_compact_tables(layout, error, rationality)
    language_count = len(layout.by_language)
    start, stop = (0, pair_count) if shared else (pair_count, len(layout.by_signal))
    return Tables(
        expand_table(compact.log_l0, layout.by_signal, start, stop, np.float64),
        expand_table(compact.log_s1, layout.by_signal, 0, pair_count, np.float64),
        expand_table(compact.l0, layout.by_signal, start, stop, np.float32),
        expand_table(compact.s1, layout.by_signal, 0, pair_count, np.float32),
        expand_table(compact.by_language, layout.by_language, 0, language_count, np.float32),
        compact.underflows,
    )


_LOGS, _FACTORS = numba.float64[:, :, :, ::1], numba.float32[:, :, :, ::1]
_TABLES = numba.types.NamedTuple([*[_LOGS] * 2, *[_FACTORS] * 3, numba.boolean[::1]], Tables)
_BUILDER_SIGNATURE = _TABLES(
    numba.typeof(EMPTY_LAYOUT), numba.float64, numba.float64, numba.int64, numba.boolean
)
call_table_builder = make_address_caller(_BUILDER_SIGNATURE)  # (address, arguments) -> Tables


def compile_table_builder() -> int:
    """Compile `build_run_tables`, and return its address for `call_table_builder`."""
    signature, address = compile_to_address(build_run_tables, _BUILDER_SIGNATURE.args)
    if signature != _BUILDER_SIGNATURE:
        raise TypeError(f"build_run_tables has the signature {signature}, not {_BUILDER_SIGNATURE}")
    return address

"""Finding the distinct columns of a world's likelihood tables, for `compact_tables`."""

from functools import cache

import numpy as np

from ...jobs.specification import Array
from ...kernels.context.enumerated.compact_tables import (
    BOTH_OR_NEITHER,
    COMPACT_PAIR_COUNT,
    DISTRACTOR_ONLY,
    TARGET_ONLY,
    CompactLayout,
)
from .world import World

COLUMN_COUNT = 16  # in a row: the pairs of 2x2 have 13, and a row is whole SIMD vectors


def _describe_columns(world: World) -> Array:
    """Return [observation, language, (weight, named meanings), context, signal].

    An observation's contexts are in the order in which `fill_l0_table` adds them.
    """
    observations = [(1.0, [pair]) for pair in range(len(world.pairs))] + [
        (2 / (stop - start), start + np.flatnonzero(world.pairs[start:stop, 0] == meaning))
        for start, stop in world.type_pairs
        for meaning in range(len(world.meanings))
    ]
    is_named = world.languages[..., None] == np.arange(len(world.signals))
    context_count = max(len(pairs) for _, pairs in observations)
    columns = np.zeros((len(observations), world.size, 2, context_count, len(world.signals)))
    for column, (weight, pairs) in zip(columns, observations, strict=True):
        target, distractor = (is_named[:, meanings] for meanings in world.pairs[pairs].T)
        column[:, 0, : len(pairs)] = weight
        column[:, 1, : len(pairs)] = np.select(
            [target == distractor, target], [BOTH_OR_NEITHER, TARGET_ONLY], DISTRACTOR_ONLY
        )
    return columns


def _pack_distinct(columns: Array) -> tuple[Array, Array]:
    """Return the distinct `columns` in full rows, and the index there of each column."""
    flat_columns = columns.reshape(-1, *columns.shape[2:])
    keys = flat_columns.reshape(len(flat_columns), -1).view(f"V{flat_columns[0].nbytes}")
    _, first_indices, indices = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    padded_indices = np.pad(first_indices, (0, -len(first_indices) % COLUMN_COUNT), "edge")
    rows = flat_columns[padded_indices.reshape(-1, COLUMN_COUNT)]
    return rows, indices.reshape(columns.shape[:2])


@cache
def build_compact_layout(world: World) -> CompactLayout:
    columns, signal_count = _describe_columns(world), len(world.signals)
    [pair_row], pair_indices = _pack_distinct(columns[: len(world.pairs)])
    type_rows, type_indices = _pack_distinct(columns[len(world.pairs) :])
    reverse_row = pair_row.copy()
    for named, reverse in ((TARGET_ONLY, DISTRACTOR_ONLY), (DISTRACTOR_ONLY, TARGET_ONLY)):
        reverse_row[:, 1][pair_row[:, 1] == named] = reverse
    rows = np.stack([pair_row, reverse_row, *type_rows]).transpose(2, 3, 0, 4, 1)
    weights, named_meanings = np.ascontiguousarray(rows).reshape(*rows.shape[:2], -1)
    indices = np.concatenate([pair_indices, COMPACT_PAIR_COUNT * COLUMN_COUNT + type_indices])
    row, column = np.divmod(indices[:, None], COLUMN_COUNT)
    signals = np.arange(signal_count)
    # In `by_language`, the rows of L1 precede those of the CDFs.
    row_count = COMPACT_PAIR_COUNT + rows.shape[2]
    starts = (column * row_count + row)[:, 0]
    starts = np.concatenate([starts[: len(world.pairs)], starts + COMPACT_PAIR_COUNT]).T
    return CompactLayout(
        weights,
        named_meanings.astype(np.uint8),
        COLUMN_COUNT,
        ((row * signal_count + signals[:, None]) * COLUMN_COUNT + column).astype(np.uint16),
        (starts[..., None] * signal_count + signals).astype(np.uint16, order="C"),
    )

"""Chunks of ragged results, whose arrays are mostly padding because a few runs are far longer.

In memory, such a chunk is truncated to its longest run. In a file, such an array is divided into
tiles: HDF5 chunks of a few runs and a part of each row. A tile with only padding is not stored,
and HDF5 reads it as the fill value, NaN.
"""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..jobs.specification import Array
from . import chunks
from .chunks import Slices, get_slices_shape

TILE_RUNS = 4
TILE_ROW_ELEMENTS = 512
MIN_PADDING_FACTOR = 4  # of the padded size over the data; below it, whole rows are faster

type Lengths = Mapping[str, int]  # by output dimension
type RaggedChunks = dict[Slices, Lengths]  # in the order of their runs


def is_large(run_count: int, row_bytes: int) -> bool:
    """Return whether a result is large enough, in all and per run, to gain from truncation."""
    tile_row_bytes = 8 * TILE_ROW_ELEMENTS
    return min(row_bytes / tile_row_bytes, run_count * row_bytes / chunks.CHUNK_BYTES) > 4


def measure_lengths(values: Array, run_ndim: int) -> list[Array]:
    """Return each run's length without trailing NaN, along each axis after the first `run_ndim`."""
    has_value, axes, lengths = ~np.isnan(values), range(run_ndim, values.ndim), []
    for axis in axes:
        mask = has_value.any(tuple(set(axes) - {axis})) if len(axes) > 1 else has_value
        lengths.append((mask.shape[-1] - mask[..., ::-1].argmax(-1)) * mask.any(-1))
    return lengths


def compute_tile_shape(variable: Any, run_ndim: int) -> tuple[int, ...]:
    """Return the HDF5 chunk shape of an xarray `variable` of a ragged result."""
    shape, row_shape = variable.shape[:run_ndim], variable.shape[run_ndim:]
    if variable.dtype.kind != "f" or math.prod(row_shape) <= TILE_ROW_ELEMENTS:
        return chunks.compute_chunk_shape(shape, variable.nbytes // math.prod(shape))
    lengths = list(row_shape)
    while math.prod(lengths) > TILE_ROW_ELEMENTS:
        lengths[np.argmax(lengths)] = math.ceil(max(lengths) / 2)
    return *chunks.compute_chunk_shape(shape, chunks.CHUNK_BYTES // TILE_RUNS), *lengths


def write_tiles(dataset: Any, slices: Slices, values: Any) -> None:
    """Write the runs `slices` of an h5py `dataset`, without the tiles that only padding fills.

    The first tile of each run is always written, since one call does that for all the runs.
    """
    run_ndim, row_shape = len(slices), values.shape[len(slices) :]
    first_tile = tuple(map(min, row_shape, dataset.chunks[run_ndim:], strict=False))
    dataset[*slices, *map(slice, first_tile)] = values[..., *map(slice, first_tile)]
    if first_tile != row_shape:
        lengths = np.stack(measure_lengths(values, run_ndim), -1)
        for index in np.argwhere((lengths > first_tile).any(-1)):
            row_slices = [*map(slice, lengths[*index])]
            dataset[*(index + [s.start for s in slices]), *row_slices] = values[*index, *row_slices]


def split_ragged_runs(
    run_lengths: Mapping[str, Array], sizes: Lengths, variable_dims: Collection[Collection[str]]
) -> RaggedChunks:
    """Return chunks of at most CHUNK_BYTES when truncated, or none if there is little padding.

    `run_lengths` has an upper bound for each run along each ragged dimension, `sizes` the padded
    length of every output dimension, and `variable_dims` the output dimensions of each variable.
    """

    def count_bytes(lengths: Mapping[str, Any]) -> Any:
        return sum(8 * math.prod(lengths.get(d, sizes[d]) for d in dims) for dims in variable_dims)

    def bisect_runs(slices: Slices) -> RaggedChunks:
        lengths = {dim: int(values[slices].max(initial=1)) for dim, values in run_lengths.items()}
        shape = get_slices_shape(slices)
        if max(shape) == 1 or math.prod(shape) * count_bytes(lengths) <= chunks.CHUNK_BYTES:
            return {slices: lengths}
        axis = next(axis for axis, length in enumerate(shape) if length > 1)
        start, stop = slices[axis].start, slices[axis].stop
        halves = slice(start, (start + stop) // 2), slice((start + stop) // 2, stop)
        first, second = (bisect_runs((*slices[:axis], s, *slices[axis + 1 :])) for s in halves)
        return first | second

    if np.mean(count_bytes(run_lengths)) * MIN_PADDING_FACTOR > count_bytes({}):
        return {}
    return bisect_runs(tuple(slice(0, n) for n in next(iter(run_lengths.values())).shape))

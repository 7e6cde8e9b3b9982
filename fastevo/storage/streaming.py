"""Reading a result chunk by chunk, since it may be larger than memory."""

import math
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from typing import Any

import numpy as np
import xarray as xr
from xarray.core.indexing import CopyOnWriteArray, LazilyIndexedArray

from ..jobs.specification import Array
from .chunks import Slices, compute_chunk_shape, iter_chunk_slices
from .ragged import Lengths, RaggedChunks, is_large, measure_lengths, split_ragged_runs


def get_run_dims(result: xr.Dataset, output_dims: Collection[str]) -> tuple[str, ...]:
    """Return the dimensions that distinguish runs: all but the `output_dims` within one run."""
    dims = (str(dim) for variable in result.data_vars.values() for dim in variable.dims)
    return tuple(dict.fromkeys(dim for dim in dims if dim not in output_dims))


def has_tiles(variable: xr.Variable[Any, Any, Any]) -> bool:
    """Return whether `variable` is from a file whose chunks divide its rows."""
    chunk_shape = variable.encoding.get("preferred_chunks", {})
    stored_shape = dict(zip(chunk_shape, variable.encoding.get("original_shape", ()), strict=False))
    output_dims = takewhile(lambda dim: dim != "run", reversed(stored_shape))
    return "run" in stored_shape and any(chunk_shape[d] < stored_shape[d] for d in output_dims)


def find_stored_lengths(variable: xr.Variable[Any, Any, Any], run_ndim: int) -> list[Array] | None:
    """Return upper bounds for `measure_lengths` of `variable`, from the tiles that its file stores.

    Return None unless it is an unmodified selection from a file, with its dimensions in order.
    xarray has no public interface to that selection.
    """
    array: Any = variable._data
    while isinstance(array, CopyOnWriteArray):
        array = array.array
    is_nan_filled = np.isnan(variable.encoding.get("_FillValue", 0))
    if not (type(array) is LazilyIndexedArray and has_tiles(variable) and is_nan_filled):
        return None
    source: Any = array.array
    manager = getattr(getattr(source, "datastore", None), "_manager", None)
    if manager is None or not hasattr(manager, "get_tile_lengths"):  # `load` did not open it
        return None
    stored_lengths = manager.get_tile_lengths(source.variable_name)
    indices = [np.arange(n)[key] for n, key in zip(source.shape, array.key.tuple, strict=True)]
    run_indices, output_indices = indices[: -len(stored_lengths)], indices[-len(stored_lengths) :]
    if sum(index.ndim for index in run_indices) != run_ndim:
        return None
    selection, shape = np.ix_(*map(np.atleast_1d, run_indices)), variable.shape[:run_ndim]
    return [  # A selection may be in any order, so this compares the minimum of each suffix.
        np.minimum.accumulate(index[::-1])[::-1].searchsorted(lengths[selection].reshape(shape))
        for index, lengths in zip(output_indices, stored_lengths, strict=True)
        if index.ndim
    ]


def get_chunk_layout(
    result: xr.Dataset, dims: tuple[str, ...]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the shape of `result` along `dims`, and that of a chunk: the file's, if known."""
    shape = tuple(result.sizes[dim] for dim in dims)
    variables = [result.variables[name] for name in result.data_vars]
    largest = max(variables, key=lambda variable: variable.nbytes, default=xr.Variable((), 0))
    stored_lengths = largest.encoding.get("preferred_chunks", {})
    if dims and all(dim in stored_lengths for dim in dims) and not has_tiles(largest):
        return shape, tuple(min(stored_lengths[dim], result.sizes[dim]) for dim in dims)
    byte_count = sum(variable.nbytes for variable in variables)
    return shape, compute_chunk_shape(shape, max(byte_count // math.prod(shape), 1))


def find_run_lengths(
    result: xr.Dataset, dims: tuple[str, ...], ragged_dims: Collection[str]
) -> dict[str, Array]:
    """Return for each of `ragged_dims` a length for each run, beyond which all values are NaN."""
    shape = tuple(result.sizes[dim] for dim in dims)
    run_lengths = {dim: np.zeros(shape, int) for dim in ragged_dims}
    for variable in (result.variables[name] for name in result.data_vars):
        lengths: Any = None
        if variable.dtype.kind == "f" and variable.size and variable.dims[: len(dims)] == dims:
            lengths = find_stored_lengths(variable, len(dims))
            if isinstance(variable._data, np.ndarray):
                lengths = measure_lengths(variable.values, len(dims))
        known_lengths = dict(zip(variable.dims[len(dims) :], lengths or (), strict=False))
        for dim in run_lengths.keys() & variable.dims:
            run_lengths[dim] = run_lengths[dim].clip(known_lengths.get(dim, result.sizes[dim]))
    return run_lengths


def find_ragged_chunks(
    result: xr.Dataset, dims: tuple[str, ...], ragged_dims: Collection[str]
) -> RaggedChunks:
    """Return the truncated chunks of `result`, or none unless it is large and mostly padding."""
    sizes = {str(dim): size for dim, size in result.sizes.items() if dim not in dims}
    variable_dims = [sizes.keys() & result.variables[name].dims for name in result.data_vars]
    ragged_dims = [dim for dim in ragged_dims if any(dim in d for d in variable_dims)]
    run_count = math.prod(result.sizes[dim] for dim in dims)
    if not (dims and ragged_dims and run_count and is_large(run_count, result.nbytes // run_count)):
        return {}
    return split_ragged_runs(find_run_lengths(result, dims, ragged_dims), sizes, variable_dims)


def split_result(
    result: xr.Dataset, dims: tuple[str, ...], ragged_dims: Collection[str]
) -> Iterable[tuple[Slices, Lengths]]:
    """Return each chunk's slices, and the lengths of any `ragged_dims` that it truncates."""
    return find_ragged_chunks(result, dims, ragged_dims).items() or (
        (slices, {}) for slices in iter_chunk_slices(*get_chunk_layout(result, dims))
    )


def iter_chunks(
    result: xr.Dataset, dims: tuple[str, ...], ragged_dims: Collection[str] = ()
) -> Iterator[tuple[Slices, xr.Dataset]]:
    """Yield the chunks of `result` along `dims`. The next is read while one is in use.

    A chunk may omit the end of any of `ragged_dims`, where all its values are NaN.
    """

    def read_chunk(chunk: tuple[Slices, Lengths]) -> tuple[Slices, xr.Dataset]:
        slices, lengths = chunk
        indexers = {dim: slice(length) for dim, length in lengths.items()}
        return slices, result.isel(indexers | dict(zip(dims, slices, strict=True))).compute()

    with ThreadPoolExecutor(1) as pool:
        yield from pool.map(read_chunk, split_result(result, dims, ragged_dims), buffersize=1)

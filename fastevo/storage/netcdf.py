"""Writing result files: netCDF-4, chunked and compressed."""

import io
import reprlib
import zlib
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import h5netcdf
import h5py
import numpy as np
import xarray as xr

from ..errors import InputError
from ..jobs.specification import Array, Rows
from .atomic import write_atomically
from .chunks import CHUNK_BYTES, Slices, iter_chunk_slices
from .ragged import compute_tile_shape, write_tiles
from .streaming import find_ragged_chunks, get_chunk_layout, iter_chunks

MAX_BUFFERED_CHUNKS = 8  # of each variable, awaiting compression or writing
SAVE_THREAD_COUNT = 4


def _encode_values(values: Array, dtype: np.dtype[Any]) -> Array:
    """Convert to netCDF's types: it has no booleans, and compresses text only as characters."""
    values = np.ascontiguousarray(values, dtype)
    if dtype.kind == "S":
        return values[..., None].view("S1")
    return values.view(np.int8) if dtype.kind == "b" else values


def _create_variable(
    file: Any, name: str, variable: xr.Variable[Any, Any, Any], chunk_shape: tuple[int, ...]
) -> None:
    dims, attrs = variable.dims, dict(variable.attrs)
    chunk_shape += variable.shape[len(chunk_shape) :]
    for dim in set(dims) - set(file.dimensions):  # it has no coordinate
        file.dimensions[dim] = variable.sizes[dim]
    if variable.dtype.kind == "S":
        dims, chunk_shape = (*dims, f"{name}_character"), (*chunk_shape, variable.dtype.itemsize)
        file.dimensions[dims[-1]] = chunk_shape[-1]
        attrs["_Encoding"] = "utf-8"
    elif variable.dtype.kind == "b":
        attrs["dtype"] = "bool"
    dtype = _encode_values(np.zeros(1, variable.dtype), variable.dtype).dtype
    file.create_variable(
        name,
        dims,
        dtype,
        fillvalue=dtype.type(np.nan) if dtype.kind == "f" else None,
        chunks=chunk_shape,
        compression="gzip",
        compression_opts=1,
        shuffle=True,
    ).attrs.update(attrs)


def _compress_chunk(values: Array, chunk_shape: tuple[int, ...]) -> bytes:
    """Apply HDF5's shuffle and deflate filters, which HDF5 itself would run on one thread."""
    if values.shape != chunk_shape:
        padding = [(0, n - m) for n, m in zip(chunk_shape, values.shape, strict=True)]
        values = np.pad(values, padding, "edge")
    shuffled = np.ascontiguousarray(values.view(np.uint8).reshape(-1, values.itemsize).T)
    # Run-length encoding suffices for shuffled numbers and is faster; text has longer patterns.
    strategy = zlib.Z_DEFAULT_STRATEGY if values.dtype.kind == "S" else zlib.Z_RLE
    compressor = zlib.compressobj(1, strategy=strategy)
    return compressor.compress(shuffled.data) + compressor.flush()


def _serialize_metadata(metadata: xr.Dataset) -> bytes:
    """Serialize without `to_netcdf`, which takes a distributed lock if a Dask client is open."""
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        metadata.drop_encoding().compute().dump_to_store(xr.backends.H5NetCDFStore(file, mode="w"))
    return buffer.getvalue()


@contextmanager
def _open_for_hdf5(path: Path) -> Iterator[BinaryIO]:
    """Open a Python file, through which HDF5 takes no lock (NFS may have none)."""
    try:
        with path.open("wb+") as file:
            yield file
    except SystemError as error:
        # h5py calls the file again after it has raised, which hides a full disk or a signal.
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__ or cause.__context__
        raise cause or error from None


def _validate_names(result: xr.Dataset) -> None:
    """Refuse the names that HDF5 would read as a path, or truncate."""
    for name in (*result.variables, *result.dims):
        if not isinstance(name, str) or name in ("", ".") or "/" in name or "\0" in name:
            raise InputError(
                f"a variable or dimension is named {name!r}, but a name in a file must be "
                "non-empty text without / or NUL; rename it"
            )


def _encode_attribute(name: Any, value: Any) -> Any:
    entries = np.asarray(value, object)
    is_text = all(isinstance(entry, str | bytes) for entry in entries.flat)
    is_numeric = (
        all(isinstance(entry, int | float | np.number | np.bool_) for entry in entries.flat)
        and np.asarray(value).dtype.kind != "O"  # as for an integer beyond 64 bits
    )
    if not (name and isinstance(name, str) and entries.ndim < 2 and (is_text or is_numeric)):
        raise InputError(
            f"the attribute {name!r} is {reprlib.repr(value)}, but a file can hold only a "
            "number, a boolean, text or a list of them; drop it, or store it as text"
        )
    is_boolean = is_numeric and np.asarray(value).dtype.kind == "b"
    return np.asarray(value, np.int8)[()] if is_boolean else value


def _write_ragged_chunks(
    raw_file: BinaryIO,
    template: xr.Dataset,
    read_chunk: Callable[[Slices], Rows],
    all_slices: Collection[Slices],
) -> None:
    with h5py.File(raw_file, "r+", rdcc_nbytes=2 * CHUNK_BYTES) as file:
        datasets = dict(file)  # while one is open, HDF5 caches its partly written chunks
        for slices in all_slices:
            for name, values in read_chunk(slices).items():
                write_tiles(
                    datasets[name], slices, _encode_values(values, template.variables[name].dtype)
                )


def write_result(
    path: Path,
    template: xr.Dataset,
    dims: tuple[str, ...],
    names: list[str],
    read_chunk: Callable[[Slices], Rows],
    thread_count: int,
    ragged_chunks: Collection[Slices] = (),
) -> None:
    """Write `template`, with the variables `names` taken from `read_chunk` along `dims`.

    With `ragged_chunks`, those are the chunks to read, and their padding is not stored.
    """
    _validate_names(template)
    shape, chunk_shape = get_chunk_layout(template, dims)
    template = template.copy()
    owners: list[Any] = [template, *template.variables.values()]
    for owner in owners:
        owner.attrs = {name: _encode_attribute(name, v) for name, v in owner.attrs.items()}

    def encode_chunk(chunk: tuple[str, Slices, Array]) -> tuple[str, list[int], bytes]:
        name, slices, values = chunk
        values = _encode_values(values, template.variables[name].dtype)
        offset = [s.start for s in slices] + [0] * (values.ndim - len(slices))
        return name, offset, _compress_chunk(values, chunk_shape + values.shape[len(slices) :])

    chunks = (
        (name, slices, values)
        for slices in iter_chunk_slices(shape, chunk_shape)
        for name, values in read_chunk(slices).items()
    )
    buffer_size = min(thread_count, MAX_BUFFERED_CHUNKS) * len(names) + 1
    with _open_for_hdf5(path) as raw_file:
        raw_file.write(_serialize_metadata(template.drop_vars(names)))
        with h5netcdf.File(raw_file, "a") as file:
            for name in names:
                variable = template.variables[name]
                tile_shape = compute_tile_shape(variable, len(dims)) if ragged_chunks else None
                _create_variable(file, name, variable, tile_shape or chunk_shape)
        if ragged_chunks:
            _write_ragged_chunks(raw_file, template, read_chunk, ragged_chunks)
            return
        with h5py.File(raw_file, "r+") as file, ThreadPoolExecutor(thread_count) as pool:
            for name, offset, content in pool.map(encode_chunk, chunks, buffersize=buffer_size):
                file[name].id.write_direct_chunk(offset, content)


def _get_ascii_width(text: xr.Dataset, dims: tuple[str, ...]) -> int:
    """Return the length of the longest value in `text`, or 0 unless all are ASCII strings."""
    values = {
        x for _, chunk in iter_chunks(text, dims) for v in chunk.values() for x in v.values.flat
    }
    return max(map(len, values)) if all(isinstance(v, str) and v.isascii() for v in values) else 0


def save_dataset(result: xr.Dataset, path: Path, dims: tuple[str, ...]) -> None:
    """Write any dataset. Variables whose dimensions start with `dims` are streamed in chunks."""
    _validate_names(result)
    template, names = result.copy(), []
    for name, variable in result.data_vars.items():
        if dims and variable.dims[: len(dims)] == dims and variable.size:
            if variable.dtype.kind in "OU" and (width := _get_ascii_width(result[[name]], dims)):
                text = np.broadcast_to(np.zeros((), f"S{width}"), variable.shape)
                template[name] = variable.copy(data=text)
            if template[name].dtype.kind in "biufS":
                names.append(str(name))

    ragged_chunks = find_ragged_chunks(result[names], dims, list(map(str, result.dims)))

    def read_chunk(slices: Slices) -> Rows:
        indexers = {dim: slice(length) for dim, length in ragged_chunks.get(slices, {}).items()}
        indexers |= zip(dims, slices, strict=True)
        return {n: result.variables[n].isel(indexers, "ignore").values for n in names}

    with write_atomically(path) as temporary_path:
        write_result(
            temporary_path, template, dims, names, read_chunk, SAVE_THREAD_COUNT, ragged_chunks
        )

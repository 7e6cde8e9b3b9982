"""Exporting tidy CSV: one table for each set of dimensions, joined by the column `chain`."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..jobs.specification import Array, ModelSpec
from .atomic import is_empty_directory, remove_temporary_files, require_writable, write_atomically
from .chunks import Slices, get_run_ids, get_slices_shape, split_into_chunks
from .csv_text import format_field, format_fields, join_rows
from .streaming import get_run_dims, iter_chunks

MAX_NUMBER_WIDTH = 24  # bytes of text
FORMAT_THREAD_COUNT = 2
MAX_BUFFERED_BLOCKS = 8  # of rows, which are formatted while one is written
# Lists the tables of a user's model, since their names do not show that fastevo wrote them.
MANIFEST_NAME = ".fastevo-tables"

type Column = tuple[Array, Array | None]  # values, and the fields that they index if they are codes


def _get_column(chunk: xr.Dataset, spec: ModelSpec, name: str, dims: tuple[str, ...]) -> Column:
    """Return the variable `name` along `dims`, with its padding as missing values."""
    variable, fields = chunk[name].variable, None
    values, labels = spec.get_labels(name, chunk) or (variable.values, None)
    if labels is not None:
        is_present = variable.notnull().values & (variable.values != variable.attrs.get("padding"))
        values = np.where(is_present, values, len(labels)).astype(np.intp)
        fields = format_fields(np.array([*labels, ""], object))
    elif "padding" in variable.attrs:
        values = np.where(values == variable.attrs["padding"], np.array(None), values)
    return _align_values(xr.Variable(variable.dims, values), dims), fields


def _align_values(variable: Any, dims: tuple[str, ...]) -> Array:
    """Return the values with one axis for each of `dims`, of length 1 if `variable` lacks it."""
    return variable.set_dims(dims).values


def _slice_broadcast(values: Array, slices: Slices) -> Array:
    """Apply `slices` to `values`, whose axes of length 1 are broadcast."""
    pairs = zip(slices, values.shape, strict=True)
    index: Any = (*(s if length > 1 else slice(None) for s, length in pairs), ...)
    return values[index]


def _format_block(
    labels: list[Array], columns: list[Column], keep_empty_rows: bool, slices: Slices
) -> Array:
    fields = [_slice_broadcast(label, slices) for label in labels]
    row_mask = np.full(get_slices_shape(slices), keep_empty_rows)
    for all_values, code_fields in columns:
        values = _slice_broadcast(all_values, slices)
        fields.append(format_fields(values) if code_fields is None else code_fields[values])
        row_mask |= ~np.isnan(values) if values.dtype.kind == "f" else fields[-1] != b""
    return join_rows(fields, row_mask)


def _iter_block_formatters(
    chunk: xr.Dataset, spec: ModelSpec, chain: Any, output_dims: tuple[str, ...], names: list[str]
) -> Iterator[Callable[[], Any]]:
    """Yield a function that formats each block of a table's rows, and first any header."""
    dims = (*chain.dims, *output_dims)
    # A constant parameter appears only in the table of chains.
    coordinate_names = [
        str(name)
        for name, coordinate in chunk.coords.items()
        if set(coordinate.dims) <= set(dims) and (coordinate.dims or not output_dims)
    ]
    keys = {"chain": chain} | {name: chunk[name].variable for name in (*dims, *coordinate_names)}
    if chain.values.flat[0] == 0:
        yield partial(b",".join, map(format_field, [*keys, *names]))
    labels = [format_fields(_align_values(key, dims)) for key in keys.values()]
    columns = [_get_column(chunk, spec, name, dims) for name in names]
    width = sum(label.itemsize for label in labels)
    width += sum(MAX_NUMBER_WIDTH if fields is None else fields.itemsize for _, fields in columns)
    shape = tuple(chunk.sizes[dim] for dim in dims)
    for slices in split_into_chunks(shape, 4 * width):  # small enough for the CPU's cache
        yield partial(_format_block, labels, columns, not output_dims, slices)


def _iter_exported_tables(directory: Path, built_in_dims: Collection[str]) -> Iterator[Path]:
    """Yield the files in `directory` that an earlier export wrote."""
    manifest = directory / MANIFEST_NAME
    listed_names = manifest.read_text("utf-8").splitlines() if manifest.exists() else []
    for path in directory.glob("*.csv"):
        dims = path.stem.split("-")
        if path.is_file() and (path.name in listed_names or set(dims) <= set(built_in_dims)):
            with path.open("rb") as file:
                header = file.readline(10**5)
            if header.startswith(b"chain,") and f",{','.join(dims)},".encode() in header:
                yield path


def export_tables(
    result: xr.Dataset,
    spec: ModelSpec,
    directory: Path,
    overwrite: bool,
    built_in_dims: Collection[str],
) -> list[Path]:
    """Write the tables of `result`. Those of built-in models are named after `built_in_dims`."""
    require_writable(directory, overwrite or is_empty_directory(directory), is_directory=True)
    dims = get_run_dims(result, spec.output_dims)
    shape = tuple(result.sizes[dim] for dim in dims)
    tables: dict[tuple[str, ...], list[str]] = {(): []}  # the variables, by their output dims
    for name, variable in result.data_vars.items():
        output_dims = tuple(str(dim) for dim in variable.dims if dim not in dims)
        tables.setdefault(output_dims, []).append(str(name))
    directory.mkdir(exist_ok=True)
    remove_temporary_files(directory)
    paths = [directory / f"{'-'.join(output_dims) or 'chain'}.csv" for output_dims in tables]

    def iter_blocks() -> Iterator[tuple[int, Callable[[], Any]]]:
        for slices, chunk in iter_chunks(result, dims, spec.output_dims):
            chain = xr.Variable(dims, get_run_ids(slices, shape).reshape(get_slices_shape(slices)))
            for index, table in enumerate(tables.items()):
                yield from ((index, f) for f in _iter_block_formatters(chunk, spec, chain, *table))

    with ExitStack() as stack:
        temporary_paths = [stack.enter_context(write_atomically(path)) for path in paths]
        files = [stack.enter_context(path.open("wb")) for path in temporary_paths]
        pool = stack.enter_context(ThreadPoolExecutor(FORMAT_THREAD_COUNT))
        for index, text in pool.map(
            lambda block: (block[0], block[1]()), iter_blocks(), buffersize=MAX_BUFFERED_BLOCKS
        ):
            files[index].write(text)
        for file in files:
            file.write(b"\n")
    for stale_path in set(_iter_exported_tables(directory, built_in_dims)) - set(paths):
        stale_path.unlink()
    (directory / MANIFEST_NAME).unlink(missing_ok=True)
    if any(dim not in built_in_dims for output_dims in tables for dim in output_dims):
        (directory / MANIFEST_NAME).write_text("\n".join(path.name for path in paths), "utf-8")
    return paths

"""Dividing a result into chunks of consecutive runs, which bounds memory. They are HDF5's too."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from ..jobs.specification import Array

CHUNK_BYTES = 2**22

type Slices = tuple[slice, ...]  # one chunk's slice of each dimension


def compute_chunk_shape(shape: tuple[int, ...], row_bytes: int) -> tuple[int, ...]:
    """Return the shape of about equal chunks that each hold at most CHUNK_BYTES, or one row."""
    max_length = max(CHUNK_BYTES // row_bytes, 1)
    chunk_lengths = []
    for length in reversed(shape):
        chunk_lengths.append(math.ceil(length / math.ceil(length / max_length)))
        max_length = max(max_length // length, 1)
    return tuple(reversed(chunk_lengths))


def iter_chunk_slices(shape: tuple[int, ...], chunk_shape: tuple[int, ...]) -> Iterator[Slices]:
    slices_by_dim = [
        [slice(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, chunk_shape, strict=True)
    ]
    return product(*slices_by_dim)


def split_into_chunks(shape: tuple[int, ...], row_bytes: int) -> Iterator[Slices]:
    return iter_chunk_slices(shape, compute_chunk_shape(shape, row_bytes))


def get_slices_shape(slices: Slices) -> tuple[int, ...]:
    return tuple(axis_slice.stop - axis_slice.start for axis_slice in slices)


def get_run_ids(slices: Slices, shape: tuple[int, ...]) -> Array:
    """Return the ids of a chunk's runs, which are consecutive."""
    first_id = np.ravel_multi_index([s.start for s in slices], shape) if slices else 0
    return np.arange(first_id, first_id + math.prod(get_slices_shape(slices)))

"""A result file that stays open, so that xarray can read it lazily."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import h5netcdf
import numpy as np
import xarray as xr

from ..jobs.specification import Array


class ResultFileManager(xr.backends.FileManager[Any]):
    """Each process opens the file separately, since forked processes would share one offset."""

    def __init__(self, path: Path, size_and_mtime: tuple[int, int] | None = None) -> None:
        self.path, self.size_and_mtime = path.resolve(), size_and_mtime
        self.files: dict[int, tuple[Any, Any]] = {}  # by process id: the file and its finalizer
        self.lock = threading.Lock()
        self.tile_lengths: dict[str, list[Array]] = {}  # by variable

    def _open_file(self) -> tuple[Any, Any]:
        with ExitStack() as stack:
            # Through a Python file HDF5 takes no lock, so another program may have it open.
            raw_file = stack.enter_context(self.path.open("rb", buffering=0))
            status = os.fstat(raw_file.fileno())
            self.size_and_mtime = self.size_and_mtime or (status.st_size, status.st_mtime_ns)
            if self.size_and_mtime != (status.st_size, status.st_mtime_ns):
                raise OSError(f"{self.path} has changed since it was loaded; load it again")
            file = h5netcdf.File(raw_file, "r", phony_dims="access", decode_vlen_strings=True)
            stack.enter_context(file)
            # It also runs at exit: HDF5 crashes if it closes a Python file after Python has ended.
            return file, weakref.finalize(self, stack.pop_all().close)

    def acquire(self, needs_lock: bool = True) -> Any:
        with self.lock:
            if os.getpid() not in self.files:
                self.files[os.getpid()] = self._open_file()
            return self.files[os.getpid()][0]

    @contextmanager
    def acquire_context(self, needs_lock: bool = True) -> Iterator[Any]:
        yield self.acquire()

    def close(self, needs_lock: bool = True) -> None:
        if os.getpid() in self.files:
            _, close_file = self.files.pop(os.getpid())
            close_file()

    def get_tile_lengths(self, name: str) -> list[Array]:
        """Return where each run's stored tiles of `name` end, along each axis after `run`."""
        if name not in self.tile_lengths:
            variable, stored_tiles = self.acquire()[name], list[Any]()
            variable._h5ds.id.chunk_iter(stored_tiles.append)
            shape, tile_shape = variable.shape, variable.chunks
            run_ndim = variable.dimensions.index("run") + 1
            offsets = np.reshape([t.chunk_offset for t in stored_tiles], (-1, len(shape)))
            tile_indices = offsets.astype(int) // tile_shape
            run_tiles = [np.arange(shape[axis]) // tile_shape[axis] for axis in range(run_ndim)]
            ends = np.zeros((*(tiles[-1] + 1 for tiles in run_tiles), len(shape)), int)
            np.maximum.at(ends, (*tile_indices.T[:run_ndim],), (tile_indices + 1) * tile_shape)
            self.tile_lengths[name] = [
                ends[..., axis][np.ix_(*run_tiles)] for axis in range(run_ndim, len(shape))
            ]
        return self.tile_lengths[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return ResultFileManager, (self.path, self.size_and_mtime)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # a copy keeps the same file, even after another has replaced it

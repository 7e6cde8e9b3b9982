"""Assembling the chunks of a job's result from checkpoints and from other results."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from ..errors import InputError
from ..jobs.job import Job
from ..jobs.specification import Array, Rows, RunBatch
from . import checkpoints
from .chunks import Slices, compute_chunk_shape, get_run_ids, get_slices_shape, split_into_chunks
from .ragged import Lengths, RaggedChunks, is_large, split_ragged_runs
from .reindex import RunIdMap, scatter_rows

if TYPE_CHECKING:
    from xarray import Dataset

MAX_CACHED_RAGGED_CHECKPOINTS = 32  # a range of runs has one for each class of row size


class StoredResult(NamedTuple):
    name: str  # for messages
    job: Job
    dataset: Dataset


class _Piece(NamedTuple):
    """The runs that one source has in one chunk. Their ids are those of the assembled job."""

    source_name: str
    source_job: Job
    batch: RunBatch


class Reassembler:
    """Runs are matched by their parameter values, so they may come from any smaller job.

    `job` grows to fit the arrays of each checkpoint, and omits variables that any source lacks.
    """

    def __init__(
        self,
        job: Job,
        checkpoint_files: Iterable[tuple[Path, Job]] = (),
        earlier: StoredResult | None = None,
    ) -> None:
        self.job = replace(job, ragged_lengths=earlier.job.ragged_lengths) if earlier else job
        self.earlier, self._initial_job = earlier, job
        self._id_maps: dict[int, RunIdMap] = {}  # by the id of a source's job
        self._id_ranges: dict[Path, tuple[Job, int, int]] = {}  # by checkpoint
        self._checkpoint_lengths: dict[Path, Lengths] = {}
        self._ragged_chunks: RaggedChunks = {}
        self._spill_directory: Path | None = None
        self._spilled_sources: list[tuple[str, Job]] = []
        # Consecutive chunks share checkpoints.
        self._read_checkpoint = lru_cache(maxsize=2)(checkpoints.read_checkpoint)
        missing_variables = (earlier.job if earlier else job).missing_variables
        for path, source_job in checkpoint_files:
            with suppress(BadZipFile, EOFError, KeyError, ValueError):  # its runs are recomputed
                batch = self._read_checkpoint(path)
                self.add_checkpoint(path, source_job, batch)
                missing_variables |= source_job.variables.keys() - batch.rows.keys()
        self.job = replace(self.job, missing_variables=missing_variables)

    def _get_id_map(self, source_job: Job) -> RunIdMap:
        if id(source_job) not in self._id_maps:
            self._id_maps[id(source_job)] = RunIdMap(source_job, self._initial_job)
        return self._id_maps[id(source_job)]

    def add_checkpoint(self, path: Path, source_job: Job, batch: RunBatch) -> None:
        run_ids = self._get_id_map(source_job)(batch.run_ids)
        self._id_ranges[path] = source_job, int(run_ids.min()), int(run_ids.max())
        self.job = self.job.grow_to_fit(batch.rows)
        self._checkpoint_lengths[path] = self.job.unpadded.grow_to_fit(batch.rows).ragged_lengths

    def plan_ragged_chunks(self, sources: Iterable[StoredResult] = ()) -> RaggedChunks:
        """Return the chunks that `read_chunk` will truncate, or none if there is little padding.

        Call it after the last checkpoint is added, and before any of `sources` is spilled.
        """
        job = self.job
        if not (job.ragged_dims and is_large(job.size, job.row_bytes)):
            return {}
        from .streaming import find_run_lengths  # which imports xarray

        run_lengths = {dim: np.ones(job.shape, int) for dim in job.ragged_dims}

        def add_lengths(source_job: Job, source_ids: Array, lengths: Mapping[str, Any]) -> None:
            run_ids = self._get_id_map(source_job)(source_ids)
            for dim, values in lengths.items():
                np.maximum.at(run_lengths[dim].ravel(), run_ids, np.ravel(values))

        for path, (source_job, _, _) in self._id_ranges.items():
            add_lengths(source_job, checkpoints.read_run_ids(path), self._checkpoint_lengths[path])
        for _, source_job, dataset in chain(filter(None, [self.earlier]), sources):
            lengths = find_run_lengths(dataset, source_job.dims, job.ragged_dims)
            add_lengths(source_job, np.arange(source_job.size), lengths)
            self._id_maps.clear()  # each is as long as a design
        sizes = {dim: len(job.coordinates[dim].values) for dim in job.ragged_dims}
        variable_dims = [variable.dims for variable in job.variables.values()]
        self._ragged_chunks = split_ragged_runs(run_lengths, sizes, variable_dims)
        if self._ragged_chunks:
            cache = lru_cache(MAX_CACHED_RAGGED_CHECKPOINTS)
            self._read_checkpoint = cache(checkpoints.read_checkpoint)
        return self._ragged_chunks

    @cached_property
    def _chunks(self) -> tuple[list[Slices], Array]:
        """The chunks of the finished job, and the id of the first run in each."""
        shape = self.job.shape
        all_slices = list(self._ragged_chunks or split_into_chunks(shape, self.job.row_bytes))
        starts = np.array([[s.start for s in slices] for slices in all_slices])
        return all_slices, np.ravel_multi_index((*starts.T,), shape)

    def _truncate_rows(self, rows: Rows, slices: Slices) -> Rows:
        lengths = self._ragged_chunks.get(slices, {})
        return {
            name: rows[name][:, *(slice(lengths.get(dim)) for dim in variable.dims)]
            for name, variable in self.job.variables.items()
            if name in rows
        }

    def spill_result(self, source: StoredResult, directory: Path) -> None:
        """Sort the runs of `source` into one temporary file in `directory` for each chunk.

        Every shard has runs in every chunk, so reading all of them for each takes quadratic time.
        """
        from .streaming import split_result  # which imports xarray

        self._spill_directory = directory
        self._spilled_sources.append((source.name, source.job))
        (all_slices, first_ids), names = self._chunks, list(source.job.variables)
        for slices, lengths in split_result(source.dataset, source.job.dims, self.job.ragged_dims):
            run_ids = self._get_id_map(source.job)(get_run_ids(slices, source.job.shape))
            batch = RunBatch(run_ids, _read_rows(source, slices, names, lengths))
            chunk_indices = first_ids.searchsorted(run_ids, "right") - 1
            for index in np.unique(chunk_indices):
                piece = batch._replace(rows=self._truncate_rows(batch.rows, all_slices[index]))
                record = len(self._spilled_sources) - 1, piece.select_rows(chunk_indices == index)
                with (directory / f".chunk-{first_ids[index]}.tmp").open("ab") as file:
                    pickle.dump(record, file)
        self._id_maps.clear()  # each is as long as a design

    def _iter_spilled_pieces(self, path: Path) -> Iterator[_Piece]:
        with suppress(FileNotFoundError), path.open("rb") as file:
            while file.peek(1):
                source_index, batch = pickle.load(file)
                source_name, source_job = self._spilled_sources[source_index]
                yield _Piece(source_name, source_job, batch)
        path.unlink(missing_ok=True)

    def _iter_earlier_pieces(
        self, earlier: StoredResult, slices: Slices, names: list[str]
    ) -> Iterator[_Piece]:
        id_map = self._get_id_map(earlier.job)
        indices_by_dim = {
            dim: np.flatnonzero(
                (id_map.index_map[dim] >= s.start) & (id_map.index_map[dim] < s.stop)
            )
            for dim, s in zip(self.job.dims, slices, strict=True)
        }
        if not all(map(len, indices_by_dim.values())):
            return
        outer, *inner = (indices_by_dim.get(dim, np.zeros(1, int)) for dim in earlier.job.dims)
        # A design's points may have been reordered, so each stored chunk is read separately.
        chunk_numbers = outer // compute_chunk_shape(earlier.job.shape, earlier.job.row_bytes)[0]
        boundaries = 1 + np.flatnonzero(np.diff(chunk_numbers))
        lengths = self._ragged_chunks.get(slices, {})
        for group in np.split(outer, boundaries if (np.diff(outer) > 1).any() else []):
            indices = [group, *inner]
            box = tuple(slice(i[0], i[-1] + 1) for i in indices)
            box_indices = np.ix_(*(i - i[0] for i in indices))
            selection = np.ravel_multi_index(box_indices, get_slices_shape(box)).ravel()
            run_ids = id_map(np.ravel_multi_index(np.ix_(*indices), earlier.job.shape).ravel())
            rows = {n: v[selection] for n, v in _read_rows(earlier, box, names, lengths).items()}
            yield _Piece(earlier.name, earlier.job, RunBatch(run_ids, rows))

    def _iter_pieces(self, slices: Slices, names: list[str]) -> Iterator[_Piece]:
        """Yield the finished runs in a chunk, with at least the variables `names`."""
        first_id, last_id = get_run_ids(slices, self.job.shape)[[0, -1]].tolist()
        for path, (source_job, min_id, max_id) in list(self._id_ranges.items()):
            if min_id <= last_id and max_id >= first_id:
                source_ids, rows = self._read_checkpoint(path)
                run_ids = self._get_id_map(source_job)(source_ids)
                rows = self._truncate_rows({n: rows[n] for n in names if n in rows}, slices)
                is_in_chunk = (run_ids >= first_id) & (run_ids <= last_id)
                yield _Piece(
                    str(path), source_job, RunBatch(run_ids, rows).select_rows(is_in_chunk)
                )
        if self.earlier:
            yield from self._iter_earlier_pieces(self.earlier, slices, names)
        if self._spill_directory:
            yield from self._iter_spilled_pieces(self._spill_directory / f".chunk-{first_id}.tmp")

    def iter_run_ids(self, finished: bool) -> Iterator[Array]:
        """Yield the ids of the finished runs or of the others, chunk by chunk."""
        row_bytes = self.job.unpadded.row_bytes
        for slices in split_into_chunks(self.job.shape, row_bytes):
            run_ids = get_run_ids(slices, self.job.shape)
            is_finished = np.zeros(len(run_ids), bool)
            for piece in self._iter_pieces(slices, []):
                is_finished[piece.batch.run_ids - run_ids[0]] = True
            yield run_ids[is_finished == finished]

    def read_chunk(self, slices: Slices) -> Rows:
        """Return a chunk. Every run must be present, and equal in all sources that have it."""
        job, run_ids = self.job, get_run_ids(slices, self.job.shape)
        if slices in self._ragged_chunks:
            job = replace(job, ragged_lengths=self._ragged_chunks[slices])
        rows, source_names = job.allocate_rows(len(run_ids)), np.full(len(run_ids), "", object)
        is_present = np.zeros(len(run_ids), bool)
        for piece in self._iter_pieces(slices, list(rows)):
            indices = piece.batch.run_ids - run_ids[0]
            repeated = indices[is_present[indices]]
            previous_rows = {name: values[repeated] for name, values in rows.items()}
            scatter_rows(rows, indices, piece.batch.rows, piece.source_job, job)
            for name, previous in previous_rows.items() if len(repeated) else ():
                if (row := find_unequal_row(previous, rows[name][repeated])) is not None:
                    raise InputError(
                        f"{source_names[repeated[row]]} and {piece.source_name} conflict: they "
                        f"differ in the {name} of {job.format_run(run_ids[repeated[row]])}"
                    )
            is_present[indices], source_names[indices] = True, piece.source_name
        if not is_present.all():  # its padding would pass for a failed run
            run = job.format_run(run_ids[is_present.argmin()])
            raise InputError(f"the stored runs leave a gap: none has {run}")
        shape = get_slices_shape(slices)
        return {name: v.reshape(*shape, *job.get_row_shape(name)) for name, v in rows.items()}


def _read_rows(source: StoredResult, slices: Slices, names: list[str], lengths: Lengths) -> Rows:
    """Read the runs in `slices`, up to `lengths` along the dimensions that it has."""
    rows = {}
    for name in source.job.variables.keys() & names:
        output_slices = (slice(lengths.get(dim)) for dim in source.job.variables[name].dims)
        values = source.dataset.variables[name][*slices, *output_slices].values
        rows[name] = values.reshape(-1, *values.shape[len(slices) :])
    return rows


def find_unequal_row(first: Array, second: Array) -> int | None:
    """Return the index of the first row in which two arrays differ. NaN equals NaN."""
    is_unequal = first != second
    if first.dtype.kind == "f":
        is_unequal &= ~(np.isnan(first) & np.isnan(second))
    return int(np.argwhere(is_unequal)[0, 0]) if is_unequal.any() else None

"""Moving the runs of one job to their indices in a larger job."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from ..jobs.job import Job
from ..jobs.specification import Array, Rows, RunBatch


class RunIdMap:
    """Converts the run ids of the job `source` to those of `destination`, which contains it."""

    def __init__(self, source: Job, destination: Job) -> None:
        self.source, self.destination = source, destination
        self.index_map = source.map_indices_to(destination)

    def __call__(self, run_ids: Array) -> Array:
        if self.source is self.destination:
            return run_ids
        source_indices = np.unravel_index(run_ids, self.source.shape)
        indices = dict(zip(self.source.dims, source_indices, strict=True))
        destination_indices = [
            self.index_map[dim][indices.get(dim, 0)] for dim in self.destination.dims
        ]
        return np.ravel_multi_index(destination_indices, self.destination.shape)


def scatter_rows(
    rows: Rows, indices: Array, source_rows: Rows, source: Job, destination: Job
) -> None:
    """Copy `source_rows` into `rows` at `indices`. `destination` may have longer arrays."""
    for name in rows.keys() & source_rows.keys():
        variable = destination.variables[name]
        values = variable.cast_values(source_rows[name])
        if destination.ragged_dims or values.shape[1:] == rows[name].shape[1:]:
            rows[name][:, *map(slice, values.shape[1:])][indices] = values
            continue
        output_indices = [
            np.isin(destination.coordinates[dim].values, source.coordinates[dim].values)
            for dim in variable.dims
        ]
        rows[name][np.ix_(indices, *output_indices)] = values


def concat_batches(job: Job, batches: list[RunBatch]) -> RunBatch:
    """Concatenate `batches`, padding each array to the job's shape or to the longest."""
    for batch in batches:
        job = job.grow_to_fit(batch.rows)
    run_ids = np.concatenate([batch.run_ids for batch in batches])
    rows, offset = job.allocate_rows(len(run_ids)), 0
    for batch in batches:
        scatter_rows(rows, offset + np.arange(len(batch.run_ids)), batch.rows, job, job)
        offset += len(batch.run_ids)
    return RunBatch(run_ids, rows)


def concat_by_row_size(job: Job, batches: Iterable[RunBatch]) -> Iterator[RunBatch]:
    """Concatenate batches of similar row size, so that padding at most doubles an array."""
    groups, job = defaultdict(list), job.unpadded
    for batch in batches:
        groups[(batch.byte_count // len(batch.run_ids)).bit_length()].append(batch)
    for group in groups.values():
        yield group[0] if len(group) == 1 else concat_batches(job, group)

"""Grouping run ids into batches."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from ..jobs.job import Job
from ..jobs.specification import Array

BATCH_BYTES = 2**22  # of results, for each thread
MAX_SORTED_IDS = 2**22
MAX_BATCH_GROWTH = 8


def get_max_batch_size(job: Job, thread_count: int) -> int:
    return thread_count * max(BATCH_BYTES // job.row_bytes, 2)


def adapt_batch_size(run_count: int, seconds: float, target_seconds: float) -> int:
    """Return how many runs would take `target_seconds`, given that `run_count` took `seconds`."""
    growth = min(target_seconds / max(seconds, 1e-9), MAX_BATCH_GROWTH)
    return max(int(run_count * growth), 1)


def round_up_to_run_group(job: Job, run_count: int) -> int:
    """Round up to a multiple of the runs that share a prefix, and so belong in one task."""
    group_size = len(job.axes[dim]) if (dim := job.shared_prefix_dim) else 1
    return math.ceil(run_count / group_size) * group_size


def _regroup_ids(id_arrays: Iterable[Array], size: int) -> Iterator[Array]:
    pending_ids = np.empty(0, np.int64)
    for run_ids in id_arrays:
        pending_ids = np.concatenate([pending_ids, run_ids])
        while len(pending_ids) >= size:
            yield pending_ids[:size]
            pending_ids = pending_ids[size:]
    if len(pending_ids):
        yield pending_ids


def _sort_by_run_group(job: Job, dim: str, id_arrays: Iterable[Array]) -> Iterator[Array]:
    """Yield the same ids, ordered so that the index along `dim` varies fastest."""
    span = math.prod(job.shape[job.dims.index(dim) :])
    stride = span // len(job.axes[dim])
    for run_ids in _regroup_ids(id_arrays, MAX_SORTED_IDS // span * span or MAX_SORTED_IDS):
        yield run_ids[np.argsort(run_ids // span * stride + run_ids % stride, kind="stable")]


def iter_batches(job: Job, id_arrays: Iterable[Array], size: int) -> Iterator[Array]:
    """Yield batches of about `size` ids, each sorted by run index so that progress is even."""
    if job.shared_prefix_dim:
        id_arrays = _sort_by_run_group(job, job.shared_prefix_dim, id_arrays)
    for run_ids in _regroup_ids(id_arrays, round_up_to_run_group(job, size)):
        yield run_ids[np.argsort(run_ids % job.runs, kind="stable")]

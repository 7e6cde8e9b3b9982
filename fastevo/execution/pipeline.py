"""The execution path of a job: options, executor, checkpoints, and the result.

xarray is imported late, so that runs start and invalid input is refused sooner.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, ModelError
from ..jobs.job import Job
from ..jobs.specification import Array, ModelSpec, Rows, RunBatch
from ..options.declarations import ExecutionOptions
from ..storage.atomic import require_writable, write_atomically
from ..storage.checkpoints import CheckpointStore, JobParser, open_checkpoint_store
from ..storage.chunks import Slices, get_run_ids, split_into_chunks
from ..storage.reassembly import Reassembler, StoredResult
from ..storage.reindex import concat_by_row_size, scatter_rows
from . import batching
from .executor import Executor, LocalExecutor
from .local import Update
from .progress import report_compilation, track_progress
from .provenance import is_covered_by
from .resources import get_thread_count, require_disk, require_memory
from .runner import ModelRunner
from .verification import verify_stored_runs

if TYPE_CHECKING:
    from xarray import Dataset

CHECKPOINT_SECONDS = 10.0


@dataclass(frozen=True)
class JobRequest:
    select_job: Callable[[Job | None], Job]  # takes the stored job, if one is being resumed
    load_runner: Callable[[ModelSpec], ModelRunner]
    parse_job: JobParser
    options: ExecutionOptions
    out: Path | None = None
    overwrite: bool = False
    resume: bool = False
    discard_unfinished: bool = False


def execute_request(request: JobRequest) -> Dataset:
    """Start or resume a job, in memory or into the file `request.out`, and return its result."""
    with report_compilation(request.options.is_quiet):
        if request.out is None:
            return _execute_in_memory(request)
        require_writable(request.out, request.overwrite or request.resume)
        if request.discard_unfinished and not request.out.exists():
            raise InputError(
                f"`discard_unfinished` keeps a finished result, but there is no {request.out}"
            )
        allow_damage = request.overwrite or request.discard_unfinished
        with open_checkpoint_store(request.out, request.parse_job, allow_damage) as store:
            result = (_resume_job if request.resume else _start_job)(request, request.out, store)
    from ..storage.loading import load

    return load(request.out) if result is None else result


@contextmanager
def _open_executor(runner: ModelRunner, job: Job, options: ExecutionOptions) -> Iterator[Executor]:
    thread_count = get_thread_count(options.threads)
    if options.client or options.scheduler:
        from .dask_executor import DaskExecutor, connect_to_scheduler

        with ExitStack() as stack:
            client = options.client or stack.enter_context(connect_to_scheduler(options.scheduler))
            yield DaskExecutor(runner, thread_count, client)
    else:
        with runner.open_workers(min(thread_count, job.unsharded.size)) as local_runner:
            yield LocalExecutor(local_runner, thread_count)


@contextmanager
def _start_runs(
    executor: Executor, job: Job, pending_ids: Iterable[Array], finished_count: int, is_quiet: bool
) -> Iterator[Iterator[Update]]:
    """Yield the executor's updates with a progress display, and stop both afterwards."""
    with (
        closing(executor.execute_runs(job, pending_ids)) as updates,
        closing(
            track_progress(updates, job.spec.name, finished_count, job.size)
        ) as tracked_updates,
    ):
        yield updates if is_quiet else tracked_updates


def _execute_in_memory(request: JobRequest) -> Dataset:
    job, options = request.select_job(None), request.options
    runner = request.load_runner(job.spec)
    require_memory(runner, job, options, holds_result=True)
    run_ids = (get_run_ids(s, job.shape) for s in list(split_into_chunks(job.shape, job.row_bytes)))
    with _open_executor(runner, job, options) as executor:
        provenance = executor.get_provenance(job)
        with _start_runs(executor, job, run_ids, 0, options.is_quiet) as updates:
            batches, previews = tee(batch for update in updates for batch in update.batches)
            for batch in previews if job.ragged_dims else ():  # so rows are allocated only once
                if (grown_job := job.grow_to_fit(batch.rows)) is not job:
                    job = grown_job
                    require_memory(runner, job, options, holds_result=True)
            del previews  # or it would retain every batch
            rows = job.allocate_rows(job.size)
            for batch in batches:
                scatter_rows(rows, batch.run_ids, batch.rows, job, job)
    from ..storage.dataset import build_dataset

    return build_dataset(job, provenance, rows)


def _start_job(request: JobRequest, out: Path, store: CheckpointStore) -> Dataset | None:
    require_writable(out, request.overwrite)  # another process may have finished it just now
    if store.job and not request.overwrite:
        raise InputError(
            f"{out} has an unfinished job. Finish it with: fastevo resume {out}; "
            "or discard it with `overwrite`"
        )
    job = request.select_job(None)
    runner = request.load_runner(job.spec)
    require_memory(runner, job, request.options)
    require_disk(job, job.size, out)
    with _open_executor(runner, job, request.options) as executor:
        store.remove_all()
        if request.overwrite:
            store.mark_as_replacement()
        return _complete_job(request, out, store, executor, job, None)


def _resume_job(request: JobRequest, out: Path, store: CheckpointStore) -> Dataset | None:
    from ..storage.loading import list_groups, open_result
    from ..storage.provenance import read_complete_job

    with ExitStack() as stack:
        earlier, stored_job = None, None if request.discard_unfinished else store.job
        if out.exists() and (request.discard_unfinished or not store.replaces_result):
            result = stack.enter_context(open_result(out))
            earlier_job = read_complete_job(result, str(out), request.parse_job)
            earlier, stored_job = (
                StoredResult(str(out), earlier_job, result),
                stored_job or earlier_job,
            )
        # Loaded first, since it explains a model whose parameters have changed.
        stored_runner = request.load_runner(stored_job.spec) if stored_job else None
        job = request.select_job(stored_job)
        runner = stored_runner or request.load_runner(job.spec)
        if request.discard_unfinished:
            store.remove_all()
        if earlier and not earlier.job.is_subset_of(job):
            raise InputError(f"{out} holds another job than {store.directory} does; move one away")
        is_finished = earlier is not None and earlier.job == job
        if is_finished and not job.spec.is_user_model:
            store.remove_all()
            return None
        if not is_finished:
            require_memory(runner, job, request.options)
            require_disk(job, job.size - (stored_job.size if stored_job else 0), out)
        executor = stack.enter_context(_open_executor(runner, job, request.options))
        if earlier:  # even if finished, or its runs would pass for those of an edited model
            attrs = earlier.dataset.attrs
            verify_stored_runs(executor, Reassembler(earlier.job, (), earlier), attrs, str(out))
            # A shard without verification runs is written again with them, for merge.
            if is_finished and (
                not job.shard or is_covered_by(executor.get_provenance(job), attrs)
            ):
                store.remove_all()
                return None
            if groups := list_groups(out):
                raise InputError(
                    f"{out} has the group {groups[0]}, which extending would lose; move it out"
                )
        if store.job and store.provenance:
            reassembler = Reassembler(store.job, store.list_checkpoints())
            verify_stored_runs(executor, reassembler, store.provenance, str(out))
        return _complete_job(request, out, store, executor, job, earlier)


def _write_checkpoints(
    updates: Iterator[Update], job: Job, store: CheckpointStore, reassembler: Reassembler
) -> None:
    """Checkpoint finished runs when they fill a batch, periodically, and however `updates` ends."""
    buffer: list[RunBatch] = []

    def flush_buffer() -> None:
        # A checkpoint holds neighboring runs, so that a chunk of the result is read from few.
        for batch in concat_by_row_size(job, buffer):
            span = 2 * batching.get_max_batch_size(job.grow_to_fit(batch.rows), 1)
            for number in np.unique(batch.run_ids // span):
                checkpoint = batch.select_rows(batch.run_ids // span == number)
                reassembler.add_checkpoint(store.write_checkpoint(checkpoint), job, checkpoint)
        buffer.clear()

    try:
        buffered_bytes, deadline = 0, time.monotonic() + CHECKPOINT_SECONDS
        for update in updates:
            buffer += update.batches
            buffered_bytes += sum(batch.byte_count for batch in update.batches)
            if buffered_bytes >= batching.BATCH_BYTES or time.monotonic() >= deadline:
                flush_buffer()
                buffered_bytes, deadline = 0, time.monotonic() + CHECKPOINT_SECONDS
    finally:
        flush_buffer()


def _complete_job(
    request: JobRequest,
    out: Path,
    store: CheckpointStore,
    executor: Executor,
    job: Job,
    earlier: StoredResult | None,
) -> Dataset | None:
    """Execute the missing runs and write `out`. Return a small result, to spare reading it."""
    is_new_job = job != store.job
    if is_new_job:
        store.add_job(job)
    try:
        provenance = executor.get_provenance(job)
    except ModelError:
        if is_new_job:  # it has no runs yet, and would obstruct the next attempt
            store.remove_last_job()
        raise
    store.set_provenance(provenance)
    reassembler = Reassembler(job, store.list_checkpoints(), earlier)
    job = replace(job.unpadded, missing_variables=reassembler.job.missing_variables)
    finished_count = sum(map(len, reassembler.iter_run_ids(finished=True)))
    pending_ids = reassembler.iter_run_ids(finished=False)
    with _start_runs(
        executor, job, pending_ids, finished_count, request.options.is_quiet
    ) as updates:
        _write_checkpoints(updates, job, store, reassembler)

    from ..storage import loading
    from ..storage.dataset import build_dataset
    from ..storage.netcdf import write_result

    job, rows = reassembler.job, None
    if job.size * job.row_bytes <= loading.MAX_EAGER_BYTES // 4:  # decoding quadruples text
        rows = reassembler.read_chunk(tuple(slice(0, length) for length in job.shape))

    def read_chunk(slices: Slices) -> Rows:
        return {n: v[slices] for n, v in rows.items()} if rows else reassembler.read_chunk(slices)

    template = build_dataset(job, provenance)
    if earlier:  # keep the attributes that the user has added or changed
        template.attrs = earlier.dataset.attrs | template.attrs
        for name, variable in earlier.dataset.variables.items():
            template.variables[name].attrs |= variable.attrs
    with write_atomically(out, store.directory) as path:
        names, ragged_chunks = [*job.variables], reassembler.plan_ragged_chunks()
        write_result(
            path, template, job.dims, names, read_chunk, executor.thread_count, ragged_chunks
        )
        store.check_lock()
        if earlier:
            earlier.dataset.close()  # Windows cannot replace an open file
        elif out.exists() and not store.replaces_result:
            raise InputError(f"{out} appeared meanwhile. Move it away, then: fastevo resume {out}")
    store.remove_all()
    return build_dataset(job, provenance, rows) if rows and not earlier else None

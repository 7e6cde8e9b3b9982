"""Executing runs on Dask workers, which need no shared disk."""

import time
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import InputError
from ..jobs.job import Job
from ..jobs.specification import Array, RunBatch, Runs
from ..storage.reindex import concat_by_row_size
from .batching import adapt_batch_size, get_max_batch_size, iter_batches, round_up_to_run_group
from .executor import Executor
from .local import Update, Updates, execute_locally
from .provenance import Provenance, compute_provenance, require_same_provenance
from .runner import ModelRunner

try:
    import distributed
except ImportError:
    raise InputError("a cluster needs Dask: install fastevo with the extra [cluster]") from None

CONNECT_TIMEOUT_SECONDS = 5
TARGET_TASK_SECONDS = 1.0  # long enough to hide the scheduler's cost, short enough to balance load
MAX_TASK_SECONDS = 12.0  # with the checkpoint interval, a finished run is saved within 30 s
# An adaptive cluster grows until the queued tasks would take 5 seconds.
QUEUED_TASKS_PER_THREAD = 24
MAX_INLINE_JOB_BYTES = 2**16  # of a job that is sent with each task; a graph or array may exceed it

_parse_job = lru_cache(maxsize=2)(Job.from_json)


def connect_to_scheduler(address: str | None) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"`scheduler` is {address}, but no Dask scheduler answers there: {error}"
        ) from None


def _verify_on_worker(runner: ModelRunner, runs: Runs, rows: Array) -> list[str]:
    return runner.verify_runs(runs._replace(cell=runs.cell[rows], run=runs.run[rows]), 1)


def _execute_on_worker(
    runner: ModelRunner, job_json: str, run_ids: Array, provenance: Provenance
) -> tuple[list[RunBatch], float]:
    """Return the runs that finish within MAX_TASK_SECONDS, or the first, and their duration."""
    job = _parse_job(runner.spec, job_json)
    subject = "on one of the workers, this job"
    require_same_provenance(runner, provenance, compute_provenance(runner, job), subject)
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    batches: list[RunBatch] = []
    start_time = time.perf_counter()
    with closing(execute_locally(runner, job, [run_ids], 1)) as updates:
        for update in updates:
            batches += update.batches
            is_overdue = batches and time.perf_counter() - start_time > MAX_TASK_SECONDS
            if is_overdue or task.state == "cancelled":
                break
    return list(concat_by_row_size(job, batches)), time.perf_counter() - start_time


class DaskExecutor(Executor):
    def __init__(self, runner: ModelRunner, thread_count: int, client: Any) -> None:
        super().__init__(runner, thread_count)
        self.client = client

    def _count_worker_threads(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    def _compute_provenance(self, job: Job) -> Provenance:
        """Compute it on a worker, whose libraries determine the numbers. This waits for one."""
        return self.client.submit(compute_provenance, self.runner, job, pure=False).result()

    def _verify_runs(self, runs: Runs) -> list[str]:
        group_count = min(self._count_worker_threads(), len(runs.run))
        futures = [
            self.client.submit(_verify_on_worker, self.runner, runs, rows, pure=False)
            for rows in np.array_split(np.arange(len(runs.run)), group_count)
        ]
        return [digest for digests in self.client.gather(futures) for digest in digests]

    def execute_runs(self, job: Job, pending_ids: Iterable[Array]) -> Updates:
        job_json, provenance = job.to_json(), self.get_provenance(job)
        if len(job_json) > MAX_INLINE_JOB_BYTES:  # each worker then fetches it once
            job_json = self.client.submit(str, job_json, pure=False)
        task_size, max_task_size = 1, get_max_batch_size(job, 1)
        id_batches = iter_batches(job, pending_ids, 2 * max_task_size)
        queued_ids = np.empty(0, np.int64)
        in_flight: dict[Any, Array] = {}  # each future's run ids
        max_in_flight, next_count_time = 0, 0.0
        try:
            while True:
                if time.perf_counter() >= next_count_time:  # workers join and leave
                    max_in_flight = QUEUED_TASKS_PER_THREAD * self._count_worker_threads()
                    next_count_time = time.perf_counter() + 1
                while len(in_flight) < max_in_flight:
                    queued_ids = queued_ids if len(queued_ids) else next(id_batches, queued_ids)
                    if not len(queued_ids):
                        break
                    ids, queued_ids = np.split(queued_ids, [round_up_to_run_group(job, task_size)])
                    arguments = self.runner, job_json, ids, provenance
                    in_flight[self.client.submit(_execute_on_worker, *arguments, pure=False)] = ids
                if not in_flight:
                    return
                with suppress(TimeoutError), self.client.as_current():
                    distributed.wait(list(in_flight), timeout=1, return_when="FIRST_COMPLETED")
                yield Update([], 0)  # lets the caller write a checkpoint that is due
                for future in [future for future in in_flight if future.done()]:
                    batches, seconds = future.result()  # a timeout would restart a slow transfer
                    finished_ids = np.concatenate([batch.run_ids for batch in batches])
                    unfinished_ids = np.setdiff1d(in_flight.pop(future), finished_ids)
                    queued_ids = np.concatenate([unfinished_ids, queued_ids])
                    task_size = adapt_batch_size(len(finished_ids), seconds, TARGET_TASK_SECONDS)
                    task_size = min(task_size, max_task_size)
                    yield Update(batches, len(finished_ids))
        except (distributed.CancelledError, distributed.KilledWorker) as error:
            raise ConnectionError(f"the cluster could not finish a task: {error}") from None
        finally:
            for future in in_flight:
                future.release()  # which cancels it

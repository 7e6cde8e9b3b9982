"""Executing runs on this machine's threads."""

import threading
from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from ..jobs.job import Job
from ..jobs.specification import Array, Rows, RunBatch
from ..storage.reindex import concat_batches
from .batching import get_max_batch_size, iter_batches
from .runner import ModelRunner, Task

POLL_SECONDS = 0.1
STOP_TIMEOUT_SECONDS = 0.5


class Update(NamedTuple):
    """What has happened since the previous update."""

    batches: list[RunBatch]  # the runs that have finished
    progress: float  # in runs, including fractions of unfinished ones


type Updates = Generator[Update]  # closing it stops the runs


def execute_task(task: Task, run_ids: Array) -> Updates:
    """Execute `task` on a background thread, so that the caller can be interrupted."""
    has_ended = threading.Event()
    failures: list[BaseException] = []

    def execute_in_background() -> None:
        try:
            task.execute_runs()
        except BaseException as failure:
            failures.append(failure)
        has_ended.set()
        task.wakeup.set()

    is_running, previous_progress = True, 0.0
    try:
        threading.Thread(target=execute_in_background, daemon=True).start()
        while is_running:
            task.wakeup.wait(POLL_SECONDS)
            task.wakeup.clear()
            is_running, progress = not has_ended.is_set(), task.get_progress()
            batches = [RunBatch(run_ids[rows], values) for rows, values in task.collect_results()]
            yield Update(batches, progress - previous_progress)
            previous_progress = progress
    finally:
        task.request_stop()
        has_ended.wait(STOP_TIMEOUT_SECONDS)  # a compilation cannot be stopped, so it is abandoned
    if failures:
        raise failures[0]


def execute_locally(
    runner: ModelRunner, job: Job, pending_ids: Iterable[Array], thread_count: int
) -> Updates:
    for run_ids in iter_batches(job, pending_ids, get_max_batch_size(job, thread_count)):
        for task in runner.iter_tasks(job.get_runs(run_ids), thread_count):
            yield from execute_task(task, run_ids)


def compute_rows(runner: ModelRunner, job: Job) -> Rows:
    """Execute all runs of a small job on one thread, and return them in the order of their ids."""
    updates = execute_locally(runner, job, [np.arange(job.size)], 1)
    results = concat_batches(job, [batch for update in updates for batch in update.batches])
    return results.select_rows(np.argsort(results.run_ids)).rows

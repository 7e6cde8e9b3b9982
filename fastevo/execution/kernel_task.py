"""One call of a built-in kernel, as a task."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..jobs.specification import Array, Rows, RunBatch
from ..kernels.support.work_queue import (
    PROGRESS_COMPLETE,
    PROGRESS_OFFSET,
    STOP_INDEX,
    create_control_array,
    execute_rows,
)
from .local import execute_task
from .runner import Task


class KernelTask(Task):
    def __init__(
        self,
        kernel: Any,
        batch: Any,
        thread_count: int,
        run_rows: Array,  # the rows of `Runs` that it executes
        batch_rows: Array,  # each one's row in `batch`; runs that cannot differ may share one
        read_rows: Callable[[Array], Rows],  # returns the results in some rows of `batch`
        work_items: Array | None = None,  # what a thread claims for each, if not its batch row
    ) -> None:
        super().__init__()
        self.kernel, self.batch, self.thread_count = kernel, batch, thread_count
        self.run_rows, self.batch_rows, self.read_rows = run_rows, batch_rows, read_rows
        self.work_items = batch_rows if work_items is None else work_items
        self.control = create_control_array(self.work_items.max() + 1)
        self.item_progress = self.control[PROGRESS_OFFSET:]
        self.item_sizes = np.bincount(self.work_items)  # the runs in each work item
        self.is_collected = np.zeros(len(self.item_progress), bool)

    def execute_runs(self) -> None:
        execute_rows(self.kernel, self.batch, self.control, self.thread_count)
        if (
            self.item_progress < PROGRESS_COMPLETE
        ).any():  # prange can lose an exception (numba#9673)
            raise MemoryError("a run did not finish, most likely for lack of memory")

    def request_stop(self) -> None:
        self.control[STOP_INDEX] = 1

    def get_progress(self) -> float:
        return float(self.item_progress @ self.item_sizes / PROGRESS_COMPLETE)

    def collect_results(self) -> list[RunBatch]:
        is_new = (self.item_progress == PROGRESS_COMPLETE) & ~self.is_collected
        self.is_collected |= is_new
        indices = np.flatnonzero(is_new[self.work_items])
        if not len(indices):
            return []
        return [RunBatch(self.run_rows[indices], self.read_rows(self.batch_rows[indices]))]


def execute_single_run(kernel: Any, batch: Any) -> None:
    """Execute a batch of one run, whose results stay in `batch`."""
    first_row = np.zeros(1, int)
    list(execute_task(KernelTask(kernel, batch, 1, first_row, first_row, lambda _: {}), first_row))

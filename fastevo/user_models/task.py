"""Distributing the runs of a user's function among threads, a time slice at a time."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import numpy as np

from ..errors import ModelError
from ..execution import batching
from ..execution.runner import Task
from ..jobs.specification import RunBatch, Runs
from ..kernels.support.threads import map_on_threads
from .arguments import MissingDataError, RunArguments, drop_data
from .function_runner import SLICE_SECONDS, CellRuns, SliceResult
from .specification import UserModelSpec
from .streams import compute_states


class UserModelTask(Task):
    """It pauses while it holds many uncollected results, whose size is unknown in advance."""

    def __init__(
        self,
        spec: UserModelSpec,
        runs: Runs,
        execute_slice: Callable[[list[CellRuns]], SliceResult],
        thread_count: int,
    ) -> None:
        super().__init__()
        self.model_name, self.runs = spec.name, runs
        self.execute_slice, self.thread_count = execute_slice, thread_count
        self.arguments = RunArguments(spec, runs)
        # Runs with one index follow each other if they share a random graph, which is then cached.
        graph_index = np.where(self.arguments.has_random_network, runs.run, -1)
        self.order = np.lexsort((runs.run, runs.cell, graph_index))
        self.states = compute_states(runs.seed, runs.run[self.order])
        # Whether each run has other arguments than the one before it.
        self.starts_group = np.diff(runs.cell[self.order], prepend=-1) != 0
        self.starts_group |= self.arguments.has_random_network[self.order]
        self.pending = deque([range(len(self.order))])  # of indices into `order`
        self.remaining_count = len(self.order)
        self.results: list[RunBatch] = []
        self.result_bytes, self.is_stopped = 0, False
        self.condition = threading.Condition()

    def _claim_runs(self, max_count: int) -> range:
        def is_ready() -> bool:
            # With nothing pending, another thread may yet return runs that it had no time for.
            has_space = self.result_bytes <= self.thread_count * batching.BATCH_BYTES
            return self.is_stopped or not self.remaining_count or (has_space and bool(self.pending))

        with self.condition:
            self.condition.wait_for(is_ready)
            if self.is_stopped or not self.remaining_count:
                return range(0)
            indices = self.pending.popleft()
            # Claims shrink toward the end, so that all threads finish together.
            count = min(max_count, max(self.remaining_count // (2 * self.thread_count), 1))
            if indices[count:]:
                self.pending.appendleft(indices[count:])
            return indices[:count]

    def _group_by_arguments(self, indices: range) -> list[CellRuns]:
        starts = np.flatnonzero(self.starts_group[indices.start + 1 : indices.stop])
        bounds = [indices.start, *(indices.start + 1 + starts).tolist(), indices.stop]
        return [
            CellRuns(self.arguments.get_arguments(self.order[a]), self.states[a:b])
            for a, b in pairwise(bounds)
        ]

    def _execute_indices(self, indices: range) -> SliceResult:
        """Send the data of a user's values only to a process that has not built them."""
        cells = self._group_by_arguments(indices)
        with suppress(MissingDataError):
            return self.execute_slice([CellRuns(drop_data(a), states) for a, states in cells])
        return self.execute_slice(cells)

    def _execute_slices(self, thread_index: int) -> None:
        max_count = 1
        try:
            while indices := self._claim_runs(max_count):
                result = self._execute_indices(indices)
                with self.condition:
                    for batch in result.batches:
                        rows = self.order[indices.start + batch.run_ids]
                        self.results.append(RunBatch(rows, batch.rows))
                        self.result_bytes += batch.byte_count
                    if unfinished := indices[result.finished_count :]:
                        self.pending.appendleft(unfinished)
                    if self.result_bytes > batching.BATCH_BYTES:
                        self.wakeup.set()
                    self.remaining_count -= result.finished_count
                    self.condition.notify_all()
                if result.failure:
                    run = self.runs.format_run(self.order[unfinished[0]], self.runs.axes)
                    message = f"{self.model_name} failed in {run}: {result.failure}"
                    raise ModelError(message) from result.cause
                max_count = batching.adapt_batch_size(
                    result.finished_count, result.seconds, SLICE_SECONDS
                )
        finally:
            self.request_stop()

    def execute_runs(self) -> None:
        map_on_threads(self._execute_slices, range(self.thread_count))

    def request_stop(self) -> None:
        with self.condition:
            self.is_stopped = True
            self.condition.notify_all()

    def get_progress(self) -> float:
        return len(self.order) - self.remaining_count

    def collect_results(self) -> list[RunBatch]:
        with self.condition:
            results, self.results, self.result_bytes = self.results, [], 0
            self.condition.notify_all()
        return results

"""Executing and verifying the runs of a user's model."""

import multiprocessing
import pickle
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

import numba
import numpy as np

from ..errors import ModelError
from ..execution.fingerprint import find_differing_keys, format_code_keys
from ..execution.local import execute_task
from ..execution.runner import ModelRunner, Task
from ..jobs.job import Job
from ..jobs.specification import Axes, Rows, Runs
from ..kernels.support import numba_compat
from ..kernels.support.threads import map_on_threads
from ..storage.reindex import concat_batches
from .arguments import estimate_argument_memory
from .function_runner import CellRuns, FunctionRunner, SliceResult
from .identity import Identity
from .serialization import Snapshot
from .specification import UserModelSpec
from .task import UserModelTask
from .verification import SampleRun, create_sample_runs, digest_run, verify_runs
from .workers import Submit, open_worker_pool

if TYPE_CHECKING:
    from xarray import Dataset

HASH_SEEDS = (1, 2, 3, 4)  # of the processes in which a model that uses sets is checked
HASH_CHECK_SECONDS = 0.25  # no run of that check starts after this, apart from the first


@lru_cache(maxsize=4)
def _unpickle_code(content: bytes) -> ModelCode:
    """Load once for all of a worker's tasks, so that the model is compiled once."""
    return ModelCode(*pickle.loads(content))


@dataclass(eq=False)
class ModelCode:
    """One version of a user's code, which is compiled once and can be sent to workers."""

    spec: UserModelSpec
    identity: Identity
    snapshot: Snapshot
    original_function: Any = None  # only in the process that defined it
    reload_code: Callable[[], ModelCode] | None = None  # if it was loaded from a file
    dispatchers: list[Any] = field(default_factory=list)  # the Numba functions of the loaded copy
    is_hash_order_checked: bool = False

    @cached_property
    def function_runner(self) -> FunctionRunner:
        function = self.original_function
        if function is None or self.snapshot.uses_numba:
            function, self.dispatchers = self.snapshot.load_function()
        return FunctionRunner(function, self.spec.declaration)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps((self.spec, self.identity, self.snapshot))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_code, (self._pickled,)

    def load_code(self) -> Self:
        """Load the snapshot now. A worker calls this, so that it can report a failure."""
        self.function_runner  # noqa: B018
        return self

    def execute_slice(self, cells: list[CellRuns]) -> SliceResult:
        result = self.function_runner.execute_slice(cells)
        # An exception may not pickle, so a worker returns only its message.
        return result if self.original_function else result._replace(cause=None)

    def verify_runs(self, runs: list[SampleRun]) -> list[str]:
        return verify_runs(self.function_runner, runs)

    def compute_digests(self, runs: list[SampleRun]) -> tuple[dict[str, str], list[str]]:
        """Return the identity's digests, and those of as many of `runs` as time allows."""
        digest = partial(digest_run, self.function_runner)
        run_digests, deadline = [*map(digest, runs[:1])], time.monotonic() + HASH_CHECK_SECONDS
        run_digests += [digest(run) for run in runs[1:] if time.monotonic() < deadline]
        return self.identity.digests, run_digests

    def check_hash_order(self, runs: list[SampleRun], digests: list[str]) -> None:
        """Refuse a model whose results depend on the order of a set, which varies by process."""
        if not self.identity.runs_use_sets or (
            self.function_runner.is_compiled
            and not numba_compat.has_string_set_variable(self.dispatchers)
        ):
            runs = []  # only the values of its globals can differ
        should_reload = self.reload_code and (runs or self.identity.modules_use_sets)
        should_copy = runs and not self.snapshot.references
        if (
            self.is_hash_order_checked
            or not (should_reload or should_copy)
            or not can_start_workers()
        ):
            return

        def digest_with_seed(hash_seed: int) -> Any:
            with open_worker_pool(self.reload_code or self.load_code, 1, hash_seed) as submit:
                return submit(ModelCode.compute_digests, runs)

        for other_identity, other_digests in map_on_threads(digest_with_seed, HASH_SEEDS):
            subjects = [
                format_code_keys(find_differing_keys(self.identity.digests, other_identity)),
                *(r.name for r, a, b in zip(runs, digests, other_digests, strict=False) if a != b),
            ]
            if subject := next(filter(None, subjects), None):
                raise ModelError(
                    f"{self.spec.name} is not repeatable: its {subject} differs in another "
                    "process. It most likely iterates over a set of strings, whose order varies "
                    "between processes, or calls hash; use sorted(the_set)"
                )
        self.is_hash_order_checked = True


def can_start_workers() -> bool:
    is_debugging = vars(numba.config)["DISABLE_JIT"]
    return not is_debugging and not multiprocessing.current_process().daemon


@dataclass(frozen=True)
class UserModelRunner(ModelRunner):
    """Numba code runs on threads; plain Python runs in worker processes, if those are open."""

    code: ModelCode
    submit: Submit | None = None  # to the worker processes

    def get_identity(self) -> tuple[dict[str, str], str]:
        return self.code.identity.digests, self.code.identity.source

    def estimate_memory(self, axes: Axes, thread_count: int) -> tuple[int, str]:
        return estimate_argument_memory(self.code.spec, axes)

    def explain_mismatch(self, stored_provenance: Mapping[str, Any]) -> str:
        return "Has a data file that the model reads changed, or a library that it calls?"

    @contextmanager
    def open_workers(self, worker_count: int) -> Iterator[Self]:
        if self.code.function_runner.is_compiled or worker_count == 1 or not can_start_workers():
            yield self
        else:
            with open_worker_pool(self.code.load_code, worker_count) as submit:
                yield replace(self, submit=submit)

    def _bind_method(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """Return a function that calls this `method` of ModelCode, in a worker if there are any."""
        return partial(self.submit, method) if self.submit else partial(method, self.code)

    def _limit_concurrency(self, thread_count: int, runs: Runs) -> int:
        function_runner = self.code.function_runner
        # A parallel function already uses the cores, and could abort on two threads.
        is_threadable = (
            function_runner.is_compiled
            and not function_runner.function.targetoptions.get("parallel")
        )
        return min(thread_count, len(runs.run)) if self.submit or is_threadable else 1

    def iter_tasks(self, runs: Runs, thread_count: int) -> Iterator[Task]:
        # With one more thread than processes, a slice is waiting when a process becomes free.
        thread_count = self._limit_concurrency(thread_count, runs) + (1 if self.submit else 0)
        yield UserModelTask(
            self.code.spec, runs, self._bind_method(ModelCode.execute_slice), thread_count
        )

    def verify_runs(self, runs: Runs, thread_count: int) -> list[str]:
        sample_runs = create_sample_runs(self.code.spec, runs)
        count = self._limit_concurrency(thread_count, runs)
        groups = [sample_runs[i::count] for i in range(count)]
        group_digests = map_on_threads(self._bind_method(ModelCode.verify_runs), groups)
        digests = [group_digests[i % count][i // count] for i in range(len(sample_runs))]
        self.code.check_hash_order(sample_runs, digests)
        return digests

    def replay_run(self, run: Runs) -> tuple[Dataset, Rows]:
        from ..storage.dataset import build_replay_dataset

        updates = execute_task(next(self.iter_tasks(run, 1)), np.zeros(1, int))
        batches = [batch for update in updates for batch in update.batches]
        job = Job(self.spec, run.axes, 1, run.seed).grow_to_fit(batches[0].rows)
        rows = concat_batches(job, batches).rows
        return build_replay_dataset(job.variables, rows, job.coordinates), rows

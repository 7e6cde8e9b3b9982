"""The executor interface, and its implementation on this machine's threads."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from ..jobs.job import Job
from ..jobs.specification import Array, Runs
from . import local
from .fingerprint import parse_fingerprint
from .provenance import Provenance, compute_provenance
from .runner import ModelRunner

MAX_VERIFICATION_RUNS = 32


def select_verification_runs(job: Job) -> Runs:
    """Return the runs that every shard of a user's job executes, to compare their digests.

    They cover every cell of a small job. In a larger one they are a Latin hypercube, which covers
    each value of a parameter that has at most MAX_VERIFICATION_RUNS values.
    """
    job = job.unsharded
    cell_count = job.size // job.runs
    cell_ids = np.arange(min(cell_count, MAX_VERIFICATION_RUNS))
    if cell_count > MAX_VERIFICATION_RUNS:
        generator = np.random.RandomState(0)  # whose stream NumPy has frozen
        indices = [generator.permutation(cell_ids) * n // len(cell_ids) for n in job.shape[:-1]]
        cell_ids = np.unique(np.ravel_multi_index(indices, job.shape[:-1]))
    # More runs in a cell reveal more changes, but they add at most a tenth to the job.
    run_count = max(min(MAX_VERIFICATION_RUNS // len(cell_ids), job.runs // 10), 1)
    return job.get_runs((cell_ids * job.runs + np.arange(run_count)[:, None]).ravel())


class Executor(ABC):
    """Executes the runs of `runner`. It serves one call, since a data file may change later."""

    def __init__(self, runner: ModelRunner, thread_count: int) -> None:
        self.runner = runner
        self.thread_count = thread_count  # on this machine
        self._provenance_cache: list[tuple[Job, Provenance]] = []

    @abstractmethod
    def execute_runs(self, job: Job, pending_ids: Iterable[Array]) -> local.Updates:
        """Execute the runs in `pending_ids`, and yield their results as they finish."""

    @abstractmethod
    def _compute_provenance(self, job: Job) -> Provenance: ...

    @abstractmethod
    def _verify_runs(self, runs: Runs) -> list[str]: ...

    def get_provenance(self, job: Job) -> Provenance:
        """Return the job's provenance, after executing the verification runs of a user's model."""
        for cached_job, provenance in self._provenance_cache:
            if cached_job == job:
                return provenance
        provenance = self._compute_provenance(job)
        if job.spec.is_user_model:
            runs = select_verification_runs(job)
            entries, defaults = parse_fingerprint(provenance), job.spec.defaults
            for row, digest in enumerate(self._verify_runs(runs)):
                # The key omits defaults, so it is short, and the same in any grid.
                names = [n for n, v in runs.cells.items() if (v[runs.cell[row]],) != defaults[n]]
                entries[runs.format_run(row, names)] = digest
            provenance["fingerprint"] = json.dumps(entries, sort_keys=True)
        self._provenance_cache.append((job, provenance))
        return provenance


class LocalExecutor(Executor):
    def execute_runs(self, job: Job, pending_ids: Iterable[Array]) -> local.Updates:
        return local.execute_locally(self.runner, job, pending_ids, self.thread_count)

    def _compute_provenance(self, job: Job) -> Provenance:
        return compute_provenance(self.runner, job)

    def _verify_runs(self, runs: Runs) -> list[str]:
        return self.runner.verify_runs(runs, self.thread_count)

"""The interface through which an executor runs a model."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from ..jobs.specification import Axes, ModelSpec, Rows, RunBatch, Runs

if TYPE_CHECKING:
    from xarray import Dataset


class Task(ABC):
    """Runs that execute on a background thread, while the calling thread polls them."""

    def __init__(self) -> None:
        self.wakeup = threading.Event()  # setting it makes the next poll immediate

    @abstractmethod
    def execute_runs(self) -> None: ...

    @abstractmethod
    def request_stop(self) -> None:
        """Make `execute_runs` return soon."""

    @abstractmethod
    def get_progress(self) -> float:
        """Return the number of finished runs, plus the fractions of those in progress."""

    @abstractmethod
    def collect_results(self) -> list[RunBatch]:
        """Return the runs that finished since the last call. Their ids are rows of `Runs`."""


@dataclass(frozen=True)
class ModelRunner(ABC):
    """A model's code. A subclass implements `iter_tasks`, `replay_run` and `estimate_memory`."""

    spec: ModelSpec

    @abstractmethod
    def iter_tasks(self, runs: Runs, thread_count: int) -> Iterator[Task]:
        """Yield tasks that together execute `runs`. Each finishes before the next is requested."""

    @abstractmethod
    def replay_run(self, run: Runs) -> tuple[Dataset, Rows]:
        """Return one run of a job of one cell in full detail, and as that job would store it."""

    @abstractmethod
    def estimate_memory(self, axes: Axes, thread_count: int) -> tuple[int, str]:
        """Return the bytes of working memory, and a phrase that names the options behind them."""

    def iter_fingerprint_jobs(self, axes: Axes) -> Iterator[dict[str, Any]]:
        """Yield the options of tiny jobs that together take every branch that this job takes."""
        return iter(())

    def explain_mismatch(self, stored_provenance: Mapping[str, Any]) -> str:
        """Return a sentence on why a stored result's runs may now differ, or "" if unknown."""
        return ""

    def open_workers(self, worker_count: int) -> AbstractContextManager[Self]:
        """Return a context with a runner that keeps any worker processes for a whole job."""
        return nullcontext(self)

    def get_identity(self) -> tuple[dict[str, str], str | None]:
        """For a user's model, return the fingerprint entries of its code, and its source."""
        return {}, None

    def verify_runs(self, runs: Runs, thread_count: int) -> list[str]:
        """For a user's model, check that `runs` repeat, and return a digest of each."""
        raise NotImplementedError

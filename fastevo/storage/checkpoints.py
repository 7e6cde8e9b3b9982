"""FILE.partial/, the directory that holds a job's finished runs until FILE can be written.

lock, lease       held by the one process that writes here: see locks.py
job-N.json        the job, and each extension of it; the last is the current one
provenance.json   what computed the runs
replaces          present if an existing FILE is to be replaced, not extended
N-xxxx.npz        a checkpoint: some runs of job N. It is written atomically, and never changed
"""

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..jobs.job import Job
from ..jobs.specification import Array, RunBatch
from .atomic import get_checkpoint_directory, write_atomically
from .locks import acquire_lock

type JobParser = Callable[[str], Job]  # takes a job's JSON
NPZ_RESERVED_NAMES = ("ids", "allow_pickle")  # a variable so named is stored with a leading _


def read_checkpoint(path: Path) -> RunBatch:
    with np.load(path) as arrays:
        rows = {name.removeprefix("_"): arrays[name] for name in arrays if name != "ids"}
        return RunBatch(arrays["ids"], rows)


def read_run_ids(path: Path) -> Array:
    with np.load(path) as arrays:
        return arrays["ids"]


class CheckpointStore:
    def __init__(self, directory: Path, parse_job: JobParser, check_lock: Callable[[], None]):
        self.directory, self.check_lock = directory, check_lock
        self.jobs: dict[int, Job] = {}
        self.provenance: dict[str, Any] | None = None
        self.damaged_path: Path | None = None  # a file without which checkpoints are unusable
        for path in directory.glob("job-*.json"):
            number = path.stem.removeprefix("job-")
            if number.isdecimal() and self._read_json(path, f"{number}-*.npz"):
                self.jobs[int(number)] = parse_job(path.read_text("utf-8"))
        if self.jobs:
            self.provenance = self._read_json(directory / "provenance.json", "*.npz")

    def _read_json(self, path: Path, dependent_pattern: str) -> Any:
        """Return None for an unreadable file, which is damaged if a checkpoint depends on it."""
        try:
            return json.loads(path.read_bytes())
        except FileNotFoundError, ValueError:
            if any(self.directory.glob(dependent_pattern)):
                self.damaged_path = path
            return None

    @property
    def job(self) -> Job | None:
        return self.jobs[max(self.jobs)] if self.jobs else None

    @property
    def replaces_result(self) -> bool:
        return (self.directory / "replaces").exists()

    def _write_text(self, name: str, text: str) -> None:
        with write_atomically(self.directory / name, self.directory) as temporary_path:
            temporary_path.write_text(text, "utf-8")

    def add_job(self, job: Job) -> None:
        number = max(self.jobs, default=0) + 1
        self._write_text(f"job-{number}.json", job.to_json())
        self.jobs[number] = job

    def remove_last_job(self) -> None:
        number = max(self.jobs)
        (self.directory / f"job-{number}.json").unlink()
        del self.jobs[number]

    def mark_as_replacement(self) -> None:
        self._write_text("replaces", "")

    def set_provenance(self, provenance: dict[str, Any]) -> None:
        self._write_text("provenance.json", json.dumps(provenance))
        self.provenance = provenance

    def write_checkpoint(self, batch: RunBatch) -> Path:
        self.check_lock()
        path = self.directory / f"{max(self.jobs)}-{secrets.token_hex(8)}.npz"
        arrays = {f"_{n}" if n in NPZ_RESERVED_NAMES else n: v for n, v in batch.rows.items()}
        with write_atomically(path, self.directory) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, ids=batch.run_ids, **arrays)
        return path

    def list_checkpoints(self) -> list[tuple[Path, Job]]:
        """Return each checkpoint, with the job that its run ids refer to."""
        jobs = self.jobs.items()
        return [(path, job) for n, job in jobs for path in self.directory.glob(f"{n}-*.npz")]

    def _remove_files(self, *patterns: str) -> None:
        self.check_lock()
        for pattern in patterns:
            for path in self.directory.glob(pattern):
                path.unlink()

    def remove_all(self) -> None:
        # In this order, a kill at any point leaves a consistent store with fewer runs.
        self._remove_files("*.npz", "job-*.json", "provenance.json", "replaces")
        self.jobs, self.provenance, self.damaged_path = {}, None, None

    def remove_unused_files(self) -> None:
        """Remove temporary files, and all others if there is no job."""
        self._remove_files(".*.tmp")
        if not self.jobs and not self.damaged_path:
            self.remove_all()


@contextmanager
def open_checkpoint_store(
    out: Path, parse_job: JobParser, allow_damage: bool = False
) -> Iterator[CheckpointStore]:
    """Lock the store of the result `out`. It is removed afterwards, unless it holds a job."""
    directory = get_checkpoint_directory(out)
    with acquire_lock(directory, out) as check_lock:
        store = CheckpointStore(directory, parse_job, check_lock)
        store.remove_unused_files()
        if store.damaged_path and not allow_damage:
            raise InputError(
                f"{store.damaged_path} is damaged, so the finished runs beside it cannot be used. "
                f"Restore it, or remove {directory} to compute them again"
            )
        try:
            yield store
        finally:
            store.remove_unused_files()

"""The cores, memory and disk that this process may use."""

import shutil
from pathlib import Path

import numba
import psutil

from ..errors import InputError, format_size
from ..jobs.job import Job
from ..jobs.specification import Axes
from ..options.declarations import ExecutionOptions
from . import cgroups
from .batching import get_max_batch_size
from .runner import ModelRunner


def get_thread_count(requested_count: int | None) -> int:
    """Limit `requested_count` by the process's CPU affinity, as Numba sees it, and its cgroups."""
    limit: int = min([vars(numba.config)["NUMBA_NUM_THREADS"], *cgroups.iter_core_limits()])
    return min(requested_count or limit, limit)


def get_free_memory() -> int:
    return min([psutil.virtual_memory().available, *cgroups.iter_free_memory()])


def require_memory(
    runner: ModelRunner, job: Job, options: ExecutionOptions, holds_result: bool = False
) -> None:
    """Refuse a job whose runs, or whole result if `holds_result`, exceed the free memory."""
    free_bytes, result_bytes = get_free_memory(), job.size * job.row_bytes
    thread_count = min(get_thread_count(options.threads), job.size)
    batch_bytes = 3 * min(get_max_batch_size(job, thread_count), job.size) * job.row_bytes
    accepted_bytes = []

    def check_grid(axes: Axes) -> None:
        working_bytes, cause = runner.estimate_memory(axes, thread_count)
        required_bytes = batch_bytes + (0 if options.client or options.scheduler else working_bytes)
        if required_bytes > free_bytes:
            raise InputError(
                f"{cause} would need {format_size(required_bytes)} of memory with `threads` "
                f"{thread_count}, and {format_size(free_bytes)} is free"
            )
        accepted_bytes.append(required_bytes)

    job.check_cells(check_grid)
    if holds_result and max(accepted_bytes) + 2 * result_bytes > free_bytes:
        raise InputError(
            f"a result of {job.size:,} runs takes {format_size(result_bytes)}, too much for the "
            f"{format_size(free_bytes)} of memory that is free; give `out` to stream it to a file"
        )


def require_disk(job: Job, run_count: int, out: Path) -> None:
    """Refuse a job if the checkpoints of `run_count` runs exceed the free space beside `out`."""
    row_bytes = job.unpadded.row_bytes  # checkpoints omit most padding
    required_bytes, free_bytes = run_count * (row_bytes + 8), shutil.disk_usage(out.parent).free
    if required_bytes > free_bytes:
        raise InputError(
            f"{run_count:,} runs need at least {format_size(required_bytes)} of disk, and beside "
            f"{out} {format_size(free_bytes)} is free"
        )

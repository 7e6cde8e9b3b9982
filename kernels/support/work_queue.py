"""A work queue that distributes the rows of a batch over threads, for any model.

Runs differ a thousandfold in cost, so each thread has a worker that claims the next row when it is
idle. Python polls the `control` array meanwhile.

The command line starts the workers with `prange`. That initializes Numba's threading layer, of
which a process has only one, and each layer either aborts on concurrent calls or kills forked
children. In a user's process the same workers therefore run on Python threads, without the GIL.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from .intrinsics import fetch_add, load_atomic
from .jit import Array, jit_entry_point, jit_inline, jit_noinline
from .pointers import get_address, make_loader
from .threads import is_cli_process, map_on_threads

# Indices into `control`, a cache line apart because the stop flag is read often. From
# PROGRESS_OFFSET on, each row has a progress counter that ends at PROGRESS_COMPLETE.
NEXT_ROW_INDEX, STOP_INDEX, PROGRESS_OFFSET = 0, 8, 16
PROGRESS_COMPLETE = 2**20

Kernel = Callable[[Any, int, int, Array], None]  # (batch, row, worker index, control)


@jit_inline
def is_stop_requested(control: Array) -> bool:
    return bool(load_atomic(control, STOP_INDEX) != 0)


@jit_inline
def report_progress(control: Array, row: int, fraction: float) -> None:
    """Record for the progress bar that `fraction` of `row` is complete."""
    control[PROGRESS_OFFSET + row] = int(fraction * (PROGRESS_COMPLETE - 1))


@jit_inline
def run_worker(kernel: Kernel, batch: Any, worker: int, control: Array) -> None:
    """Claim rows and call `kernel` on each, until none remains or a stop is requested."""
    while True:
        row = fetch_add(control, NEXT_ROW_INDEX, 1)
        if PROGRESS_OFFSET + row >= len(control):
            return
        kernel(batch, row, worker, control)
        if is_stop_requested(control):  # the row may be incomplete
            return
        fetch_add(
            control, PROGRESS_OFFSET + row, PROGRESS_COMPLETE - control[PROGRESS_OFFSET + row]
        )


@cache
def _compile_driver(kernel: Any, batch_type: Any, parallel: bool) -> Any:
    """Compile the function that starts the workers for `kernel`.

    It takes `kernel` as a function pointer. If linked in, it would be optimized four more times.
    """
    load_batch = make_loader(batch_type)

    @jit_noinline
    def run_at_address(kernel: Kernel, address: int, worker: Any, control: Array) -> None:
        """prange cannot capture a nested tuple, and would be slow to compile with its fields."""
        run_worker(kernel, load_batch(address), worker, control)

    def run_workers(kernel: Kernel, batch: Any, control: Array, start: int, stop: int) -> None:
        address = get_address(batch)
        if stop - start == 1:
            run_at_address(kernel, address, start, control)
        else:
            for worker in numba.prange(start, stop):
                run_at_address(kernel, address, np.int64(worker), control)

    # The qualified name determines the cache file.
    run_workers.__qualname__ = f"{kernel.__module__}.{kernel.__qualname__}.{parallel}"
    dispatcher: Any = jit_entry_point(run_workers, parallel=parallel, no_cfunc_wrapper=True)
    index, control = numba.int64, numba.int64[::1]
    signature = numba.none(batch_type, index, index, control)
    kernel.targetoptions["no_cpython_wrapper"] = True  # only the driver calls it
    kernel.compile(signature)
    return dispatcher.compile(
        (numba.types.FunctionType(signature), batch_type, control, index, index)
    )


def create_control_array(row_count: int) -> Array:
    return np.zeros(PROGRESS_OFFSET + row_count, np.int64)


def execute_rows(kernel: Kernel, batch: Any, control: Array, thread_count: int) -> None:
    """Call `kernel` for each row of `batch`, until `control[STOP_INDEX]` is set."""
    driver = _compile_driver(kernel, numba.typeof(batch), is_cli_process.is_set())
    worker_count = min(thread_count, len(control) - PROGRESS_OFFSET)
    if is_cli_process.is_set():
        driver(kernel, batch, control, 0, worker_count)
    else:
        map_on_threads(lambda i: driver(kernel, batch, control, i, i + 1), range(worker_count))

"""Progress on standard error: a bar in a terminal, and lines of text in a log or a notebook."""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import timedelta
from typing import Any

from numba.core import event

from ..options.declarations import is_notebook
from .local import Update, Updates

BAR_DELAY_SECONDS = 0.3  # a shorter job shows no bar
LOG_INTERVAL_SECONDS = 30.0
NOTEBOOK_INTERVAL_SECONDS = 0.5


class _CompileListener(event.Listener):  # type: ignore[misc]
    has_printed = False

    def on_start(self, _: Any) -> None:
        if not self.has_printed:
            print("Compiling. This takes some seconds.", file=sys.stderr)
        self.has_printed = True

    def on_end(self, _: Any) -> None:
        pass


def report_compilation(is_quiet: bool) -> AbstractContextManager[Any]:
    """Return a context that prints one notice if Numba compiles anything within it."""
    return (
        nullcontext() if is_quiet else event.install_listener("numba:compile", _CompileListener())
    )


def _print_line(task: Any, end: str) -> None:
    line = f"{task.description}: {task.percentage:.0f}% of {task.total:,} runs"
    line += f" after {timedelta(seconds=round(task.elapsed))}"
    if task.time_remaining:
        line += f", about {timedelta(seconds=min(task.time_remaining, 10**9))} left"
    print(f"\r{line:78}" if is_notebook() else line, end=end, file=sys.stderr, flush=True)


def track_progress(
    updates: Iterator[Update], label: str, finished_count: int, total: int
) -> Updates:
    """Yield `updates`, and display the progress from `finished_count` to `total` runs."""
    # Imported before any run starts: an import could deadlock with one in a user's code.
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns: Any = (*Progress.get_default_columns(), "left", MofNCompleteColumn(), "runs")
    bar = Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
    task_id = bar.add_task(label, total=total, completed=finished_count)
    is_terminal = sys.stderr.isatty() and not is_notebook()
    interval = NOTEBOOK_INTERVAL_SECONDS if is_notebook() else LOG_INTERVAL_SECONDS
    completed, is_visible, last_time = float(finished_count), False, time.monotonic()
    try:
        for update in updates:
            yield update
            completed += update.progress
            bar.update(task_id, completed=round(completed, 4))
            if time.monotonic() - last_time >= (BAR_DELAY_SECONDS if is_terminal else interval):
                is_visible, last_time = True, time.monotonic()
                if is_terminal:
                    bar.start()
                else:
                    _print_line(bar.tasks[0], "" if is_notebook() else "\n")
    finally:
        with suppress(OSError):  # the terminal may have closed
            if is_visible and is_terminal:
                bar.stop()
            elif is_visible:
                _print_line(bar.tasks[0], "\n")

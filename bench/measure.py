"""Measure the time and memory of calls and subprocesses."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from .cases import Case

INSTALLED_COMMAND = str(Path(sysconfig.get_path("scripts"), "fastevo"))
Rows = Iterator[list[str]]  # A benchmark yields the rows of a table, beginning with its header.


class Measurement(NamedTuple):
    seconds: float
    megabytes: float  # This is the peak resident memory.

    def format_columns(self) -> list[str]:
        return [f"{self.seconds:.2f} s", f"{self.megabytes:.0f} MB"]


def time_call(function: Callable[..., object], /, *arguments: Any, **options: Any) -> float:
    start_time = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start_time


def measure_process(
    *arguments: str, cwd: str | None = None, **environment: str
) -> tuple[Measurement, str]:
    """Run `arguments`, by default in a temporary directory, and also return their output."""
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile("w+") as output:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            arguments,
            cwd=cwd or directory,
            stdout=output,
            stderr=output,
            env=os.environ | environment,
        )
        with ThreadPoolExecutor(1) as pool:
            peak_memory = pool.submit(_sample_peak_memory, process)
            status = process.wait()
            seconds = time.perf_counter() - start_time
        output.seek(0)
        if status:
            raise RuntimeError(f"{arguments} exited with status {status}:\n{output.read()}")
        return Measurement(seconds, peak_memory.result()), output.read()


def _sample_peak_memory(process: subprocess.Popen[bytes]) -> float:
    """Poll the megabytes of `process`, because a child's ru_maxrss starts at its parent's size."""
    peak_bytes = 0
    with suppress(psutil.Error):
        monitored_process = psutil.Process(process.pid)
        while process.returncode is None:
            peak_bytes = max(peak_bytes, monitored_process.memory_info().rss)
            time.sleep(0.02)
    return peak_bytes / 1e6


def measure_command(command_line: str, cwd: str | None = None, **environment: str) -> Measurement:
    """Measure the entire process of the installed `fastevo` command."""
    return measure_process(INSTALLED_COMMAND, *command_line.split(), cwd=cwd, **environment)[0]


def measure_statement(code: str, setup: str = "", cwd: str | None = None) -> Measurement:
    """Return the time of `code` without `setup`, and the memory of their new interpreter."""
    script = f"""import time, fastevo
{setup}
start_time = time.perf_counter()
{code}
print('seconds', time.perf_counter() - start_time)
"""
    measurement, output = measure_process(sys.executable, "-c", script, cwd=cwd)
    return measurement._replace(seconds=float(output.rpartition("seconds ")[2].split()[0]))


def format_command_line(case: Case, **overrides: Any) -> str:
    options = [
        f"--{name.replace('_', '-')} {'' if value is True else value}"
        for name, value in (case.options | overrides).items()
    ]
    return " ".join([case.simulation, *options])


def measure_cli_case(case: Case, **overrides: Any) -> Measurement:
    """Measure the command for `case`, which also writes the result and its figure."""
    return measure_command(format_command_line(case, **overrides))


def measure_python_case(case: Case, **overrides: Any) -> Measurement:
    """Measure the Python call for `case`, after a warm-up call in the same process."""
    function = f"fastevo.{case.simulation}"
    minimal = {"generations": 1, "thin": 1} if case.simulation == "evolve" else {"max_games": 1}
    warm_up_options = case.options | minimal | {"runs": 1}
    return measure_statement(
        f"{function}(**{case.options | overrides!r})", f"{function}(**{warm_up_options!r})"
    )

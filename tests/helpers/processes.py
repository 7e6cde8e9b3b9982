"""Subprocesses with a timeout, which end with the test that started them."""

import os
import shlex
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

TIMEOUT_SECONDS = 300  # allows for compiling a kernel on a loaded machine
SCRIPTS_DIRECTORY = Path(sysconfig.get_path("scripts"))
INSTALLED_COMMAND = SCRIPTS_DIRECTORY / "fastevo"

_started_processes = []


def start_process(arguments, cwd=None, **environment):
    """Start a process in a new process group, which `kill_started_processes` ends."""
    process = subprocess.Popen(
        arguments,
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    )
    _started_processes.append(process)
    return process


def kill_started_processes():
    """Kill the process groups of `start_process`, orphaned descendants included."""
    while _started_processes:
        with _started_processes.pop() as process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def wait_for_exit(process, status=0):
    """Assert the exit status of `process`, and return its output."""
    stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == status, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def wait_until(condition, timeout=TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} s"
        time.sleep(0.005)


def run_process(arguments, status=0, cwd=None, **environment):
    return wait_for_exit(start_process(arguments, cwd, **environment), status)


def run_python(code, **environment):
    """Run `code` in a new interpreter, and return its standard output."""
    return run_process([sys.executable, "-c", code], **environment).stdout


def start_command(command_line, **environment):
    """Start the installed `fastevo` command."""
    return start_process([INSTALLED_COMMAND, *shlex.split(command_line)], **environment)


def run_command(command_line, status=0, **environment):
    """Run the installed `fastevo` command, and assert its exit status."""
    return wait_for_exit(start_command(command_line, **environment), status)

"""Signals, kills and failures of the machine, in real processes."""

import re
import signal
import sys
from pathlib import Path

import psutil
import pytest
import xarray as xr
from helpers.paths import ROOT
from helpers.processes import (
    INSTALLED_COMMAND,
    SCRIPTS_DIRECTORY,
    run_command,
    run_process,
    start_command,
    start_process,
    wait_for_exit,
    wait_until,
)
from helpers.user_models import create_model_source

import fastevo

pytestmark = pytest.mark.slow

# A run of this model lasts while the file `block` exists.
BLOCKING_BODY = """while n == 1 and BLOCK.exists():
        pathlib.Path(f"worker-{os.getpid()}").touch()
        time.sleep(0.01)"""
BLOCKING_HEADER = "import os, pathlib, time\nBLOCK = pathlib.Path('block')"
BLOCKING_MODEL = create_model_source("n", BLOCKING_HEADER, body=BLOCKING_BODY)


def start_patched_command(command_line, patch):
    """Start the installed command, after executing the code `patch` in its process."""
    code = f"{patch}\nimport runpy\nrunpy.run_path({str(INSTALLED_COMMAND)!r}, run_name='__main__')"
    return start_process([sys.executable, "-c", code, *command_line.split()])


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_workers_exit_when_the_command_is_killed(working_directory):
    Path("m.py").write_text(BLOCKING_MODEL)
    Path("block").touch()
    process = start_command("run m.py --n 1 --threads 2")
    wait_until(lambda: any(working_directory.glob("worker-*")))
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert descendants
    process.kill()
    wait_until(lambda: not any(map(is_running, descendants)), timeout=60)


KILL_AT_RENAME = """
import os, pathlib, signal
pathlib.Path.replace = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("command_line", ["export a.h5", "plot a.h5 --out a.png"])
def test_the_next_command_removes_the_temporary_files_of_a_killed_one(
    command_line, working_directory
):
    fastevo.frontier(meanings=3, noise=2, runs=2, out="a.h5")
    wait_for_exit(start_patched_command(command_line, KILL_AT_RENAME), -signal.SIGKILL)
    assert list(working_directory.rglob("*.tmp"))
    run_command(command_line)
    assert not list(working_directory.rglob("*.tmp"))
    assert len(list(working_directory.iterdir())) == 2


SIGNAL_IN_CALLBACK = """
import signal, weakref
from fastevo.execution import local
signal.signal(signal.SIGINT, signal.default_int_handler)
original_function = local.execute_task
def signal_and_execute(*arguments):
    local.execute_task = original_function
    weakref.finalize(set(), signal.raise_signal, {})
    return original_function(*arguments)
local.execute_task = signal_and_execute
"""


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_inside_a_weakref_callback_stops_the_job(signal_number, working_directory):
    command_line = "trace --max-games 1e12 --runs 1 --no-plot"
    process = start_patched_command(command_line, SIGNAL_IN_CALLBACK.format(int(signal_number)))
    message = wait_for_exit(process, 128 + signal_number).stderr
    assert "Stopped." in message
    assert "Traceback" not in message


@pytest.mark.parametrize("fraction", [0.1, 0.4, 0.9])
def test_a_file_size_limit_in_an_extensions_final_write(fraction, working_directory):
    fastevo.evolve(runs=20, seed=1, out="a.h5")
    content = Path("a.h5").read_bytes()
    limit = int(fraction * len(content))
    patch = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    message = wait_for_exit(start_patched_command("resume a.h5 --runs 21", patch), 1).stderr
    assert "File too large" in message
    assert "Traceback" not in message
    assert Path("a.h5").read_bytes() == content
    xr.testing.assert_identical(fastevo.resume("a.h5"), fastevo.evolve(runs=21, seed=1))


# On such a mount, flock succeeds whatever another node holds.
LOCAL_FLOCK = """
import fcntl, socket
from fastevo.storage import locks
fcntl.flock, locks.LEASE_SECONDS, socket.gethostname = lambda *_: None, 3.0, lambda: {!r}
"""


def test_a_second_node_is_refused_where_file_locks_are_local(working_directory):
    Path("m.py").write_text(BLOCKING_MODEL)
    Path("block").touch()
    command_line = "run m.py --n 1 --threads 1 --resume --no-plot"
    first = start_patched_command(command_line, LOCAL_FLOCK.format("node1"))
    wait_until(lambda: any(working_directory.glob("worker-*")))
    second = start_patched_command(command_line, LOCAL_FLOCK.format("node2"))
    assert "another process is working on m.h5" in wait_for_exit(second, 2).stderr
    Path("block").unlink()
    wait_for_exit(first)


def test_the_slurm_script_requeues_itself_and_continues(working_directory, monkeypatch):
    script = re.search(r"#!/bin/bash.*?(?=```)", (ROOT / "docs/sweeps.md").read_text("utf-8"), re.S)
    assert "--signal=B:USR1@" in script[0]
    Path("m.py").write_text(BLOCKING_MODEL)
    Path("study.toml").write_text('simulation = "m.py"\nn = 1\nthreads = 1')
    Path("scontrol").write_text('#!/bin/sh\necho "$@" > scontrol.log')
    Path("scontrol").chmod(0o755)
    Path("block").touch()
    monkeypatch.setenv("PATH", f"{working_directory}:{SCRIPTS_DIRECTORY}", prepend=":")
    task = {"SLURM_ARRAY_JOB_ID": "41", "SLURM_ARRAY_TASK_ID": "7"}
    process = start_process(["bash", "-c", script[0]], **task)
    wait_until(lambda: any(working_directory.glob("worker-*")))
    process.send_signal(signal.SIGUSR1)
    assert "Finished runs are kept" in wait_for_exit(process, 1).stderr
    assert Path("scontrol.log").read_text() == "requeue 41_7\n"
    Path("block").unlink()
    run_process(["bash", "-c", script[0]], **task)
    assert fastevo.load("study-shard-7-of-20.h5").run.values.tolist() == list(range(30, 35))


# Prints each module that the main thread imports while a thread of fastevo's is executing runs.
AUDIT_IMPORTS = """
import sys, threading
from fastevo.execution import local, pipeline
pipeline.CHECKPOINT_SECONDS = local.POLL_SECONDS = 0.01
sys.stderr.isatty = lambda: True
def audit(event, arguments):
    if event == "import" and threading.current_thread() is threading.main_thread():
        if any(t.name.endswith(("background)", "(call_function)")) for t in threading.enumerate()):
            print("concurrent import of", arguments[0])
sys.addaudithook(audit)
"""


@pytest.mark.parametrize(
    "command_line",
    ["run population.py --generations 20 --runs 400", "run m.py --threads 1", "frontier"],
)
def test_no_import_is_concurrent_with_a_run(command_line, working_directory):
    run_command("new population")
    Path("m.py").write_text(create_model_source("0.0", "import time", body="time.sleep(0.01)"))
    output = wait_for_exit(start_patched_command(command_line, AUDIT_IMPORTS)).stdout
    assert re.findall("concurrent import of (.*)", output) == []

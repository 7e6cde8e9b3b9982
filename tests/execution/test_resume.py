"""Interrupting, resuming and extending."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr
from helpers.jobs import JOBS, run_small_job
from helpers.processes import start_process, wait_for_exit, wait_until
from helpers.user_models import WALK, define_without_source

import fastevo
from fastevo.execution import local
from fastevo.models.lexicon.specification import FrontierSpec
from fastevo.storage import chunks

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs signals")]

GRID = {"meanings": "25:30", "noise": 6, "runs": 1000, "seed": 3}
MAIN_SCRIPT = """
import os, signal, sys
from fastevo.execution import local, pipeline
from fastevo.cli.main import main
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may be under nohup
signal.signal(signal.SIGINT, signal.default_int_handler)  # or in the background
pipeline.CHECKPOINT_SECONDS, local.POLL_SECONDS = 0.05, 0.01
{}
main()
"""
# Kills the process just before its n-th call of a method of Path.
KILL_AT_CALL = """
import pathlib
method, calls = pathlib.Path.{0}, []
def call_or_kill(path, *args, **keywords):
    if pathlib.Path(args[0] if args else path).match({2!r}) and path.exists():
        calls.append(path)
    if len(calls) == {1}:
        os.kill(os.getpid(), signal.SIGKILL)
    return method(path, *args, **keywords)
pathlib.Path.{0} = call_or_kill
"""


@pytest.fixture(scope="module")
def uninterrupted():
    return fastevo.frontier(**GRID)


def start_job(command=None, patch=""):
    options = " ".join(f"--{name} {value}" for name, value in GRID.items())
    command = (command or f"frontier {options} --out a.h5") + " --no-plot"
    if "--threads" not in command:
        command += " --threads 1"
    return start_process([sys.executable, "-c", MAIN_SCRIPT.format(patch), *command.split()])


def list_checkpoints():
    return list(Path("a.h5.partial").glob("*.npz"))


def wait_for_checkpoints(process, count):
    wait_until(lambda: len(list_checkpoints()) >= count or process.poll() is not None)
    assert len(list_checkpoints()) >= count, process.stderr.read()


@pytest.fixture
def run_counts(monkeypatch):
    """The sizes of the batches that this process executes, apart from fingerprint jobs."""
    counts, execute_locally = [], local.execute_locally

    def count_and_execute(runner, job, pending_ids, thread_count):
        pending_ids = list(pending_ids)
        counts.extend(len(run_ids) for run_ids in pending_ids if job.seed)
        return execute_locally(runner, job, pending_ids, thread_count)

    monkeypatch.setattr(local, "execute_locally", count_and_execute)
    return counts


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_resume_after_signals(stop, invoke_cli, working_directory, uninterrupted, run_counts):
    for command, more in ((None, 1), ("resume a.h5", 2)):
        expected_count = len(list_checkpoints()) + more
        process = start_job(command)
        wait_for_checkpoints(process, expected_count)
        process.send_signal(stop)
        message = wait_for_exit(process, -stop if stop == signal.SIGKILL else 128 + stop).stderr
        assert stop == signal.SIGKILL or "fastevo resume a.h5" in message
        assert not (working_directory / "a.h5").exists()
    assert "a.h5 is unfinished" in invoke_cli("show a.h5", 2).stderr
    assert "has an unfinished job" in invoke_cli("frontier --out a.h5", 2).stderr
    kept = len({i for path in list_checkpoints() for i in np.load(path)["ids"].tolist()})
    xr.testing.assert_identical(fastevo.resume("a.h5"), uninterrupted)
    assert 0 < kept == 6000 - sum(run_counts)
    assert [path.name for path in working_directory.iterdir()] == ["a.h5"]


@pytest.mark.parametrize(
    "moment",
    [
        ("replace", 1, "prov*"),
        ("replace", 2, "*.npz"),
        ("replace", 1, "a.h5"),
        ("unlink", 2, "*.npz"),
        ("unlink", 1, "job-*"),
        ("unlink", 1, "prov*"),
    ],
)
def test_resume_after_a_kill_between_any_two_steps(moment, working_directory, uninterrupted):
    process = start_job(patch=KILL_AT_CALL.format(*moment))
    wait_for_exit(process, -signal.SIGKILL)
    xr.testing.assert_identical(fastevo.resume("a.h5"), uninterrupted)
    assert [path.name for path in working_directory.iterdir()] == ["a.h5"]


@pytest.mark.parametrize("limit", [2_000, 60_000])  # fails at a checkpoint; at the final file
def test_resume_after_a_full_disk(limit, working_directory, uninterrupted):
    full = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    process = start_job(patch=full)
    message = wait_for_exit(process, 1).stderr
    assert "File too large" in message
    assert "fastevo resume a.h5" in message
    assert "Traceback" not in message
    xr.testing.assert_identical(fastevo.resume("a.h5"), uninterrupted)


def test_a_second_process_is_refused(invoke_cli, uninterrupted):
    process = start_job()
    wait_for_checkpoints(process, 1)
    process.send_signal(signal.SIGSTOP)
    for command in ("resume a.h5", "frontier --out a.h5 --overwrite"):
        assert "another process is working on a.h5" in invoke_cli(command, 2).stderr
    process.send_signal(signal.SIGCONT)
    wait_for_exit(process, 0)
    xr.testing.assert_identical(fastevo.load("a.h5"), uninterrupted)


def test_under_nohup_a_hang_up_stops_nothing(working_directory):
    process = start_job(patch="signal.signal(signal.SIGHUP, signal.SIG_IGN)")
    wait_for_checkpoints(process, 1)
    process.send_signal(signal.SIGHUP)
    wait_for_exit(process, 0)


def test_an_interrupted_overwrite_leaves_the_old_result(working_directory, uninterrupted):
    old = run_small_job("evolve", out="a.h5")
    process = start_job(
        "frontier --meanings 25:30 --noise 6 --runs 1000 --seed 3 --out a.h5 --overwrite"
    )
    wait_for_checkpoints(process, 2)
    process.kill()
    wait_for_exit(process, -signal.SIGKILL)
    xr.testing.assert_identical(fastevo.load("a.h5"), old)
    list_checkpoints()[0].write_bytes(b"a damaged checkpoint is recomputed")
    xr.testing.assert_identical(fastevo.resume("a.h5"), uninterrupted)


def test_an_interrupted_job_can_be_extended(working_directory, uninterrupted):
    process = start_job()
    wait_for_checkpoints(process, 1)
    process.kill()
    wait_for_exit(process, -signal.SIGKILL)
    extended = fastevo.resume("a.h5", runs=1010, eta=0.5)
    xr.testing.assert_identical(
        extended, fastevo.frontier(**GRID | {"runs": 1010, "eta": [0.5, 0.9]})
    )


def test_finished_runs_are_kept_while_a_long_one_goes_on(working_directory):
    process = start_job(
        "frontier --meanings 30 --noise 0,6 --eta 0.999999999 --max-games 1e12 --runs 1 --out a.h5"
    )
    wait_for_checkpoints(process, 1)
    process.send_signal(signal.SIGINT)
    wait_for_exit(process, 130)
    assert {i for path in list_checkpoints() for i in np.load(path)["ids"].tolist()} == {0}


@pytest.mark.parametrize(
    ("name", "more", "whole"),
    [
        ("frontier", {"runs": 9}, {"runs": 9}),
        ("frontier", {"noise": [4, 1], "eta": 0.8}, {"noise": [1, 3, 4, 5], "eta": [0.8, 0.9]}),
        (
            "frontier",
            {"max_meanings": 13, "network": "ring"},
            {"meanings": "5:13", "network": "complete,small-world,ring"},
        ),
        (
            "trace",
            {"meanings": 14, "max_games": 555, "runs": 7},
            {"meanings": [12, 14], "max_games": [555, 3000], "runs": 7},
        ),
        (
            "evolve",
            {"partners": "5xmixed", "generations": 12},
            {"condition": "A,G,3xdrawn,5xmixed", "generations": [10, 12]},
        ),
        (
            "evolve",
            {"bottleneck": 20, "concentration": 1},
            {"bottleneck": [20, 60], "concentration": "1,grid"},
        ),
        (
            "evolve",
            {"rounds": 30, "prior": "coding-length"},
            {"rounds": [30, 90], "prior": "classes,coding-length"},
        ),
    ],
)
def test_extending_computes_only_what_is_missing(
    name, more, whole, working_directory, run_counts, monkeypatch
):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1000)
    run_small_job(name, out="a.h5")
    extended, in_two_steps = fastevo.resume("a.h5", **more), sum(run_counts)
    xr.testing.assert_identical(extended, run_small_job(name, **whole))
    assert sum(run_counts) == 2 * in_two_steps


def test_extending_can_add_a_variable(working_directory):
    run_small_job("evolve", condition="A", out="a.h5")
    xr.testing.assert_identical(
        fastevo.resume("a.h5", condition=JOBS["evolve"]["condition"]), run_small_job("evolve")
    )


def test_other_numbers_are_refused(invoke_cli, working_directory, monkeypatch):
    result = run_small_job("frontier")
    for name, value in {"platform": "Plan 9", "fingerprint": "0"}.items():
        fastevo.save(result.assign_attrs({name: value}), "a.h5", overwrite=True)
        assert f"its {name}" in invoke_cli("resume a.h5 --runs 9", 2).stderr
    fastevo.save(result, "a.h5", overwrite=True)
    assert "already has 6" in invoke_cli("resume a.h5 --runs 2", 2).stderr
    assert "no option --rounds" in invoke_cli("resume a.h5 --rounds 2", 2).stderr
    monkeypatch.setattr(FrontierSpec, "engine_version", 99)
    assert "and here it is 99" in invoke_cli("resume a.h5 --runs 9", 2).stderr
    assert [path.name for path in working_directory.iterdir()] == ["a.h5"]
    xr.testing.assert_identical(fastevo.load("a.h5"), result)


def test_an_empty_job_file(invoke_cli, working_directory, uninterrupted):
    (working_directory / "a.h5.partial").mkdir()
    (working_directory / "a.h5.partial/job-1.json").touch()
    assert "nor an unfinished job" in invoke_cli("resume a.h5", 2).stderr
    process = start_job()
    wait_for_checkpoints(process, 1)
    process.kill()
    wait_for_exit(process, -signal.SIGKILL)
    for name in ("job-1.json", "provenance.json"):
        path, kept = working_directory / "a.h5.partial" / name, list_checkpoints()
        text = path.read_text()
        path.write_text("")
        for words in ("resume a.h5", "frontier --out a.h5"):
            assert f"{name} is damaged" in invoke_cli(words, 2).stderr
        assert list_checkpoints() == kept
        path.write_text(text)
    xr.testing.assert_identical(fastevo.resume("a.h5"), uninterrupted)


NO_FLOCK = """
import fcntl, socket
from fastevo.storage import locks
def flock(*args):
    raise OSError({}, "no flock here")
fcntl.flock, locks.LEASE_SECONDS, socket.gethostname = flock, 1.0, lambda: {!r}
"""


@pytest.mark.parametrize("number", [37, 38, 524])
def test_without_flock_a_second_writer_is_refused_and_a_dead_one_is_not(number, working_directory):
    endless = "--meanings 30 --noise 0,6 --eta 0.999999999 --max-games 1e12 --runs 1"
    first = start_job(f"frontier {endless} --out a.h5", NO_FLOCK.format(number, "node1"))
    try:
        wait_for_checkpoints(first, 1)
        second = start_job("resume a.h5", NO_FLOCK.format(number, "node2"))
        assert "another process is working on a.h5" in wait_for_exit(second, 2).stderr
    finally:
        first.kill()
        wait_for_exit(first, -signal.SIGKILL)
    assert "node1" in (working_directory / "a.h5.partial/lease").read_text()
    third = start_job("frontier --runs 1 --out a.h5 --overwrite", NO_FLOCK.format(number, "node2"))
    wait_for_exit(third)
    assert [path.name for path in working_directory.iterdir()] == ["a.h5"]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_users_model_is_interrupted_and_resumed(threads, working_directory):
    slow = WALK.replace("    path = np", "    __import__('time').sleep(0.004)\n    path = np")
    (working_directory / "walk.py").write_text(slow)
    process = start_job(
        f"run walk.py --steps 3,6 --runs 200 --seed 4 --out a.h5 --threads {threads}"
    )
    wait_for_checkpoints(process, 1)
    workers = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGINT)
    assert "fastevo resume a.h5 --simulation" in wait_for_exit(process, 130).stderr
    assert all(w.status() == "zombie" for w in psutil.wait_procs(workers, 10)[1])
    expected = define_without_source(WALK)(steps=[3, 6], runs=200, seed=4, threads=1)
    xr.testing.assert_equal(fastevo.resume("a.h5", simulation="walk.py"), expected)

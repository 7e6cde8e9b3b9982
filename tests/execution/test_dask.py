"""Dask, on real worker processes on loopback."""

import asyncio
import os
import socket
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
import xarray as xr
from distributed import Client, LocalCluster
from helpers.jobs import JOBS, run_small_design, run_small_job
from helpers.processes import wait_until
from helpers.user_models import COMPILED, GRID, WALK

import fastevo
from fastevo.execution import dask_executor, local, provenance

pytestmark = pytest.mark.slow

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_design_on_a_cluster_equals_the_local_one(client):
    expected = run_small_design("frontier")
    xr.testing.assert_identical(run_small_design("frontier", client=client), expected)


def observe_progress(monkeypatch, callback):
    """Call `callback` with the progress of each update from the cluster."""
    execute_runs = dask_executor.DaskExecutor.execute_runs

    def execute_and_observe(*arguments):
        with closing(execute_runs(*arguments)) as updates:
            for update in updates:
                callback(update.progress)
                yield update

    monkeypatch.setattr(dask_executor.DaskExecutor, "execute_runs", execute_and_observe)


@pytest.mark.parametrize("name", JOBS)
def test_same_arrays_as_a_local_run(name, client):
    xr.testing.assert_identical(run_small_job(name), run_small_job(name, client=client))


def test_from_the_command_line(client, invoke_cli):
    invoke_cli(
        f"frontier --meanings 12 --runs 4 --seed 1 --no-plot --scheduler {client.scheduler.address}"
    )
    invoke_cli(f"resume frontier.h5 --runs 6 --no-plot --scheduler {client.scheduler.address}")
    xr.testing.assert_identical(
        fastevo.load("frontier.h5"), fastevo.frontier(meanings=12, runs=6, seed=1)
    )


def test_the_docs_pattern_with_a_default_client(client, working_directory):
    (working_directory / "study.toml").write_text(
        'simulation = "frontier"\nmeanings = 12\nruns = 3\nseed = 1'
    )
    result = fastevo.run("study.toml", resume=True, client=client, quiet=False)
    fastevo.save(result, "again.h5")
    xr.testing.assert_identical(fastevo.load("again.h5"), fastevo.run("study.toml"))


def test_a_worker_killed_midway(client, monkeypatch):
    options = {"meanings": "20:30", "noise": 6, "runs": 600, "seed": 1}
    worker_id, killed = min(client.run(os.getpid).values()), threading.Event()
    finished = []

    def record_progress(count):
        finished.append(count)
        if sum(finished) > 300 and not killed.is_set():
            killed.set()
            os.kill(worker_id, 9)

    observe_progress(monkeypatch, record_progress)
    xr.testing.assert_identical(
        fastevo.frontier(**options, client=client), fastevo.frontier(**options)
    )
    assert killed.is_set()
    client.wait_for_workers(2)


def test_an_overdue_task_returns_its_finished_runs(client):
    def set_time_limits(seconds, poll):
        dask_executor.MAX_TASK_SECONDS, local.POLL_SECONDS = seconds, poll

    client.run(set_time_limits, 0, 0.005)
    try:
        xr.testing.assert_identical(
            run_small_job("evolve", runs=200), run_small_job("evolve", runs=200, client=client)
        )
    finally:
        client.run(set_time_limits, dask_executor.MAX_TASK_SECONDS, local.POLL_SECONDS)


def test_workers_that_would_give_other_numbers(client, monkeypatch):
    monkeypatch.setattr(
        dask_executor.DaskExecutor,
        "_compute_provenance",
        lambda self, job: provenance.compute_provenance(self.runner, job) | {"fingerprint": "0"},
    )
    with pytest.raises(fastevo.InputError, match="on one of the workers"):
        run_small_job("frontier", client=client)


def test_an_unreachable_scheduler(invoke_cli, working_directory, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        message = invoke_cli(
            f"frontier --scheduler tcp://127.0.0.1:{ours.getsockname()[1]}", 2
        ).stderr
    assert "no Dask scheduler answers there" in message
    assert not list(working_directory.iterdir())


def test_a_clock_too_coarse_to_time_a_task(client):
    def set_clock(clock):
        dask_executor.time = clock

    client.run(set_clock, SimpleNamespace(perf_counter=lambda: 5.0))
    try:
        xr.testing.assert_identical(run_small_job("trace"), run_small_job("trace", client=client))
    finally:
        client.run(set_clock, time)


def test_an_adaptive_cluster_grows(monkeypatch):
    class Grown(Exception):
        pass

    def record_progress(count):
        if len(client.nthreads()) > 1:
            raise Grown

    observe_progress(monkeypatch, record_progress)
    with LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster:
        cluster.adapt(maximum=2)
        with Client(cluster) as client, pytest.raises(Grown):
            fastevo.frontier(meanings=30, noise=6, runs=200_000, client=client)


@pytest.mark.parametrize("text", [WALK, COMPILED], ids=["python", "numba"])
def test_a_users_model_on_workers_that_lack_its_files(text, client, working_directory):
    (working_directory / "rules.py").write_text("STEP = 3.0")
    (working_directory / "walk.py").write_text(text.replace("STEP = 1.0", "from rules import STEP"))
    expected = fastevo.run("walk.py", **GRID, threads=1)
    xr.testing.assert_identical(fastevo.run("walk.py", **GRID, client=client, out="a.h5"), expected)
    (working_directory / "rules.py").write_text("STEP = 1.00")
    with pytest.raises(fastevo.ModelError, match="walk failed in run"):
        fastevo.run("walk.py", bias=1, name="bad", client=client)


def test_a_transfer_may_take_longer_than_the_connection_timeout(client, monkeypatch):
    expected, gather = run_small_job("frontier", runs=1), client._gather

    async def gather_slowly(*arguments, **options):
        await asyncio.sleep(0.3)
        return await gather(*arguments, **options)

    monkeypatch.setattr(client, "_gather", gather_slowly)
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.1)
    xr.testing.assert_identical(run_small_job("frontier", runs=1, client=client), expected)


def test_a_failure_cancels_the_remaining_tasks(client, monkeypatch):
    observe_progress(monkeypatch, lambda _: 1 / 0)
    scheduler = client.cluster.scheduler
    earlier_keys = set(scheduler.tasks)  # which an earlier test's traceback may keep alive
    with pytest.raises(ZeroDivisionError):
        fastevo.frontier(meanings=30, noise=6, runs=200_000, client=client)
    wait_until(lambda: set(scheduler.tasks) <= earlier_keys, timeout=60)

"""Job arrays: shards, and merging."""

import os
import re
import shutil
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pytest
import xarray as xr
from helpers.jobs import JOBS, run_small_job
from helpers.paths import ROOT
from helpers.processes import SCRIPTS_DIRECTORY, run_process
from hypothesis import given, settings
from hypothesis import strategies as st

import fastevo
from fastevo.execution import batching
from fastevo.jobs.job import Job
from fastevo.registry import get_spec
from fastevo.storage import chunks
from fastevo.storage.reindex import RunIdMap

pytestmark = pytest.mark.slow

SMALL = {"meanings": [5, 12], "noise": 4, "runs": 4, "seed": 1}


@given(st.integers(1, 4), st.integers(1, 5), st.integers(1, 7), st.data())
def test_shards_hold_each_run_once(meanings, noise, runs, data):
    grid = {"meanings": f"1:{meanings}", "noise": f"1:{noise}", "runs": runs, "staged": True}
    job = Job.from_options(get_spec("frontier"), grid)
    count = data.draw(st.integers(1, job.size))
    shards = [job.get_shard(i + 1, count) for i in range(count)]
    ids = [RunIdMap(shard, job)(np.arange(shard.size)) for shard in shards]
    assert min(map(len, ids)) > 0
    assert sorted(np.concatenate(ids)) == list(range(job.size))


@pytest.mark.parametrize(("runs", "count"), [(6, 4), (2, 4)])
@pytest.mark.parametrize("name", JOBS)
def test_merged_shards_equal_the_whole_job(name, runs, count, working_directory, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 700)
    for i in range(1, count + 1):
        run_small_job(name, runs=runs, shard=(i, count), out=f"{i}.h5")
    merged = fastevo.merge(sorted(working_directory.iterdir(), reverse=True), "all.h5")
    xr.testing.assert_identical(merged, run_small_job(name, runs=runs))
    assert len(list(working_directory.iterdir())) == count + 1
    assert fastevo.resume("all.h5", runs=runs + 1).sizes["run"] == runs + 1


def test_a_job_array(invoke_cli, working_directory):
    (working_directory / "a.toml").write_text(
        'simulation = "frontier"\nmeanings = [5, 12]\nout = "b.h5"'
    )
    assert "needs a --seed" in invoke_cli("run a.toml --shard 1/3", 2).stderr
    for wrong in ("0/3", "4/3", "1", "a/b", "1/2/3"):
        assert "I from 1 to N" in invoke_cli(f"run a.toml --seed 1 --shard {wrong}", 2).stderr
    for i in (1, 3, 3):
        invoke_cli(f"run a.toml --resume --noise 4 --runs 4 --seed 1 --shard {i}/3")
    files = [f"b-shard-{i}-of-3.h5" for i in (1, 3, 2)]
    assert "these are missing: 2" in invoke_cli(f"merge {files[0]} {files[1]}", 2).stderr
    assert "merge them" in invoke_cli(f"resume {files[0]} --runs 9", 2).stderr
    assert "another shard" in invoke_cli("run a.toml --resume --seed 1 --shard 1/3", 2).stderr
    invoke_cli("frontier --meanings 5,12 --noise 4 --runs 4 --seed 1 --shard 2/3")
    assert "Shard 3 of 3, from run 2" in invoke_cli(f"show {files[1]}").stdout
    invoke_cli(f"merge {files[0]} {files[1]} frontier-shard-2-of-3.h5 --out b.h5")
    assert [path.name for path in working_directory.glob("*.png")] == ["b.png"]
    whole = fastevo.frontier(**SMALL)
    xr.testing.assert_identical(fastevo.load("b.h5"), whole)
    xr.testing.assert_identical(fastevo.run(files[1]), fastevo.load(files[1]))
    assert fastevo.replay(files[1], 3, meanings=12).stopped_at == whole.stopped_at[0, 1, 0, 3]


def test_results_that_together_fill_a_grid():
    results = [
        fastevo.evolve(rounds=r, generations=g, runs=2, seed=1) for r in (30, 60) for g in (2, 3)
    ]
    whole = fastevo.evolve(rounds=[30, 60], generations=[2, 3], runs=2, seed=1)
    xr.testing.assert_identical(fastevo.merge([*results, results[0]]), whole)
    with pytest.raises(fastevo.InputError, match="they have 42 of the 56 runs"):
        fastevo.merge(results[:3])
    with pytest.raises(fastevo.InputError, match="none has run 0 of the cell with condition A"):
        fastevo.merge([*results[:3], results[0]])


def test_a_released_file_merges_with_a_new_one(working_directory):
    shutil.copy(ROOT / "tests/data/format-1/evolve.h5", "old.h5")
    options = {"condition": "A,G,2xdrawn", "generations": 4, "runs": 2, "seed": 1}
    merged = fastevo.merge(["old.h5", fastevo.evolve(**options, error=0.1)])
    whole = fastevo.evolve(**options, error=[0.06, 0.1])
    xr.testing.assert_identical(merged, whole[list(merged.data_vars)])


def test_what_merge_refuses(working_directory):
    first, second = (fastevo.frontier(**SMALL, shard=f"{i}/2") for i in (1, 2))
    edited = first.copy(deep=True)
    edited.stopped_at[0, 1, 0, 1] += 1
    other_code = second.attrs["fingerprint"].replace('": "', '": "0', 1)
    for others, words in [
        ([fastevo.frontier(**SMALL | {"seed": 2}, shard="2/2")], "their seeds are 1 and 2"),
        ([second.assign_attrs(engine_version=0)], "their engine versions are"),
        ([second.assign_attrs(fingerprint=other_code)], "made by different code"),
        ([fastevo.trace(max_games=1, runs=1, seed=1)], "their simulations are"),
        ([second, edited], "result 1 and result 3 conflict.*stopped_at of run 1 .* meanings 12"),
        ([second.isel(run=[0])], "not a whole result"),
    ]:
        with pytest.raises(fastevo.InputError, match=words):
            fastevo.merge([first, *others], "a.h5")
    assert not list(working_directory.iterdir())


def test_runs_that_share_work_stay_in_one_batch():
    job = Job.from_options(
        get_spec("frontier"), {"meanings": "2:8", "noise": "1:3", "staged": True, "runs": 5}
    )
    batches = list(batching.iter_batches(job, np.array_split(np.arange(job.size), 4), 20))
    assert sorted(np.concatenate(batches)) == list(range(job.size))
    for ids in batches:
        meanings = np.unravel_index(ids, job.shape)[1]
        assert meanings.tolist() == [*range(7)] * (len(ids) // 7)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_docs_array_script(working_directory):
    script = re.search(r"#!/bin/bash.*?(?=```)", (ROOT / "docs/sweeps.md").read_text("utf-8"), re.S)
    (working_directory / "study.toml").write_text(
        'simulation = "frontier"\nmeanings = [5, 12]\nnoise = 4'
    )
    path = f"{SCRIPTS_DIRECTORY}{os.pathsep}{os.environ['PATH']}"
    run_process(["bash", "-c", script[0]], SLURM_ARRAY_TASK_ID="7", PATH=path)
    whole = fastevo.frontier(**SMALL | {"runs": 100})
    xr.testing.assert_equal(fastevo.load("study-shard-7-of-20.h5"), whole.sel(run=slice(30, 34)))


GRIDS = st.fixed_dictionaries(
    {
        "meanings": st.sets(st.integers(2, 13), min_size=1, max_size=3).map(sorted),
        "eta": st.sets(st.sampled_from([0.5, 0.8, 0.9]), min_size=1).map(sorted),
        "max_games": st.sets(st.sampled_from([30, 200]), min_size=1).map(sorted),
        "runs": st.integers(1, 4),
    }
)


@settings(max_examples=15)
@given(st.sampled_from(["frontier", "trace"]), GRIDS, st.integers(300, 30_000), st.data())
def test_any_sharding_or_extension_equals_the_uninterrupted_job(name, grid, chunk_bytes, data):
    simulate = partial(getattr(fastevo, name), noise=3, learning="staged", start=4, seed=1)
    expected = simulate(**grid)
    shard_count = data.draw(st.integers(1, min(expected.games.size, 5)))
    numbers = data.draw(st.permutations(range(1, shard_count + 1)))
    smaller_grid = {
        key: data.draw(st.integers(1, value) if key == "runs" else st.sampled_from(value))
        for key, value in grid.items()
    }
    with TemporaryDirectory() as directory, patch.object(chunks, "CHUNK_BYTES", chunk_bytes):
        shards = [simulate(**grid, shard=(number, shard_count)) for number in numbers]
        xr.testing.assert_identical(fastevo.merge(shards), expected)
        simulate(**smaller_grid, out=f"{directory}/a.h5")
        xr.testing.assert_identical(fastevo.resume(f"{directory}/a.h5", **grid), expected)

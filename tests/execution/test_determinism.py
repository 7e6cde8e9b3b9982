"""A run's numbers depend on the seed, its own parameter values and its index, and nothing else."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from helpers.jobs import JOBS, compute_digests, get_stored_result_path, run_small_job
from helpers.paths import ROOT
from helpers.processes import run_command, run_python

import fastevo
from fastevo.execution import batching
from fastevo.models.context import batches as context_batches
from fastevo.models.lexicon import batches as lexicon_batches


@pytest.mark.parametrize("name", JOBS)
def test_threads_and_batches(name, monkeypatch):
    alone = run_small_job(name, threads=1)
    xr.testing.assert_identical(alone, run_small_job(name, threads=2))
    monkeypatch.setattr(batching, "BATCH_BYTES", 500)
    monkeypatch.setattr(lexicon_batches, "MAX_BATCH_EDGES", 50)
    monkeypatch.setattr(context_batches, "MAX_TABLE_BYTES", 1)
    xr.testing.assert_identical(alone, run_small_job(name))
    assert not alone.equals(run_small_job(name, seed=10))


@pytest.mark.slow
def test_freshly_compiled_and_cached(tmp_path):
    code = f"""
import sys; sys.path.insert(0, {str(ROOT / "tests")!r})
from numba.core import event
from helpers.jobs import compute_digests
with event.install_recorder("numba:compile") as compilations:
    print(compute_digests(), bool(compilations.buffer))
"""
    expected = compute_digests()
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == f"{expected} True\n"
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == f"{expected} False\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("frontier", {"meanings": "2:13", "noise": "1:5", "eta": [0.8, 0.9], "agents": [6, 10]}),
        ("trace", {"meanings": [12, 15], "max_games": [777, 3000, 5000], "agents": [10, 12]}),
        (
            "evolve",
            {
                "condition": "B,3xdrawn,G,6xfirst,A",
                "generations": [10, 15],
                "rounds": [90, 120],
                "alphabet": [2, 3],
                "concentration": "grid,1",
            },
        ),
    ],
)
def test_a_larger_grid_contains_the_smaller(name, more):
    small, large = run_small_job(name), run_small_job(name, runs=8, **more)
    at = {dim: 2 if dim == "alphabet" else small[dim].values for dim in large.dims}
    for variable in small.data_vars:
        inside = large[variable].sel({dim: at[dim] for dim in large[variable].dims})
        np.testing.assert_array_equal(inside, small[variable])


def test_a_condition_is_its_partners_and_sharing_not_its_letter():
    named = fastevo.evolve(condition="G,A", generations=5, runs=2, seed=1).class_share
    own = fastevo.evolve(partners="first+second+first", generations=5, runs=2, seed=1).class_share
    shared = fastevo.evolve(
        partners="first", shared=True, generations=5, runs=2, seed=1
    ).class_share
    np.testing.assert_array_equal(named, np.concatenate([own, shared]))


def test_staged_and_unstaged_start_from_the_same_population():
    trace = fastevo.trace(meanings=12, noise=5, staged=True, max_games=1, runs=3, seed=1)
    corner = trace.lexicon[..., :10, :10]
    assert (corner.sel(learning="staged") == corner.sel(learning="unstaged")).mean() > 0.95


def test_calls_from_several_threads():
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run_small_job, ["frontier"] * 6))
    assert all(result.identical(results[0]) for result in results)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_calls_from_a_forked_child():
    parent = run_small_job("frontier")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(run_small_job, ["frontier"]).get(60).identical(parent)


@pytest.mark.parametrize("name", [*JOBS, "weighted"])
def test_golden_numbers(name):
    """If these change, raise the model's engine_version and store new ones beside the old."""
    stored = fastevo.load(get_stored_result_path(name))
    again = fastevo.run(get_stored_result_path(name))
    assert again.attrs["engine_version"] == stored.attrs["engine_version"]
    newer = again.variables.keys() - stored.variables.keys()
    xr.testing.assert_allclose(again.drop_vars(newer), stored, atol=1e-6)


@pytest.mark.slow
def test_the_commands_prange_and_the_librarys_threads(working_directory):
    run_command("evolve --condition A,G --generations 5 --runs 6 --seed 1 --no-plot")
    expected = fastevo.evolve(condition="A,G", generations=5, runs=6, seed=1)
    xr.testing.assert_identical(fastevo.load("evolve.h5"), expected)

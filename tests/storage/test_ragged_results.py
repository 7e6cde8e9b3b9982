"""Results that are mostly padding: that is neither stored nor read, and no value changes."""

from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fastevo
from fastevo.analysis.streaming_statistics import average_over_runs
from fastevo.execution import batching
from fastevo.storage import chunks, ragged
from fastevo.storage.checkpoints import CheckpointStore
from fastevo.storage.loading import open_result
from fastevo.storage.streaming import get_run_dims, iter_chunks

OUTPUT_DIMS = ("step", "row", "column", "side")
JOB = {"longest": [40, 900], "runs": 60, "seed": 3, "threads": 1}


class Outcome(NamedTuple):
    steps: int
    is_long: bool
    path: np.ndarray
    grid: np.ndarray
    ends: np.ndarray


@fastevo.simulation(path="step", grid=("row", "column"), ends="side")
def walk(rng, longest: int = 900) -> Outcome:
    steps = longest if rng.random() < 0.02 else min(int(2 * rng.pareto(1)), longest)
    path = rng.normal(size=steps)
    path[rng.random(steps) < 0.1] = np.nan
    path[16:64] = np.nan  # whole tiles of NaN, with values after them
    grid = rng.random((min(steps, 9), rng.integers(1, 4)))
    return Outcome(steps, steps > 5, path, grid, path[:2])


@pytest.fixture(scope="module")
def expected():
    return walk(**JOB)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, working_directory):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 30_000)
    monkeypatch.setattr(ragged, "TILE_ROW_ELEMENTS", 16)


def assert_stored_without_padding(path, expected):
    xr.testing.assert_equal(xr.load_dataset(path), expected)
    with h5py.File(path) as file:
        stored = file["path"]
        np.testing.assert_array_equal(stored[:], expected.path)
        tile_runs, tile_steps = np.prod(stored.chunks[:-1]), stored.chunks[-1]
        max_count = np.ceil(expected.steps.clip(1) / tile_steps).sum()
        assert stored.id.get_num_chunks() <= max_count
        assert stored.id.get_num_chunks() * tile_runs * tile_steps < stored.size / 4


@pytest.mark.slow
def test_save_omits_padding_from_memory_and_from_a_file(expected):
    expected = expected.assign(
        name=expected.is_long.astype(str), counts=expected.ends.notnull().astype(int)
    )
    fastevo.save(expected, "a.h5")
    assert_stored_without_padding("a.h5", expected)
    with open_result("a.h5") as result:
        fastevo.save(result, "b.h5")
    assert_stored_without_padding("b.h5", expected)


def test_a_result_with_little_padding_keeps_whole_rows(expected):
    fastevo.save(expected.assign(path=expected.path.fillna(0)), "a.h5")
    with h5py.File("a.h5") as file:
        assert file["path"].chunks[-1] == 900


def modify_last_step(result):
    result = result.copy(deep=True)
    result["path"][..., -1] = 7.0
    return result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("select", "is_truncated"),
    [
        (lambda r: r, True),
        (lambda r: r.compute(), True),
        (lambda r: r.isel(longest=1), True),
        (lambda r: r.isel(run=slice(None, None, -1), longest=[1, 0]), True),
        (lambda r: r.isel(step=slice(3, None, 2), row=0), True),
        (lambda r: r.isel(step=np.r_[5, 0, 2, 6:900]), True),
        (lambda r: r.isel(step=slice(None, None, -1)), False),
        (lambda r: r.isel(side=slice(0)).compute(), True),
        (lambda r: r.transpose("run", ...), False),
        (lambda r: r.fillna(1), False),
        (modify_last_step, False),
    ],
)
def test_chunks_omit_only_nan(expected, select, is_truncated):
    fastevo.save(expected, "a.h5")
    with open_result("a.h5") as stored:
        result, reference, size = select(stored), select(expected), 0
        dims = get_run_dims(result, OUTPUT_DIMS)
        visit_counts = np.zeros([result.sizes[dim] for dim in dims])
        for slices, chunk in iter_chunks(result, dims, OUTPUT_DIMS):
            whole = reference.isel(dict(zip(dims, slices, strict=True)))
            xr.testing.assert_equal(chunk.reindex_like(whole), whole)
            visit_counts[slices] += 1
            size += chunk.path.size
    assert (visit_counts == 1).all()
    assert (size < reference.path.size / 2) == is_truncated


@pytest.mark.filterwarnings("ignore:Degrees of freedom")
@pytest.mark.parametrize("name", ["path", "grid"])
def test_means_over_runs_match_the_dense_array(expected, name):
    fastevo.save(expected, "a.h5")
    with open_result("a.h5") as result:
        means = average_over_runs(result, lambda c: {name: c[name]}, OUTPUT_DIMS, OUTPUT_DIMS)[name]
    values = expected[name]
    xr.testing.assert_equal(means["runs"], values.count("run"))
    xr.testing.assert_allclose(means["mean"], values.mean("run"), 1e-12, 1e-14)
    error = values.std("run", ddof=1) / values.count("run") ** 0.5
    xr.testing.assert_allclose(means["standard_error"], error, 1e-12, 1e-14)


@pytest.mark.slow
def test_reports_are_those_of_the_dense_result(expected, monkeypatch):
    fastevo.save(expected, "a.h5")
    with open_result("a.h5") as result:
        paths, summary = fastevo.export(result, "ragged"), fastevo.summary(result)
        values = fastevo.get_measure(result, "path")
    monkeypatch.setattr(ragged, "MIN_PADDING_FACTOR", np.inf)
    fastevo.export(expected, "dense")
    for path in paths:
        assert path.read_bytes() == Path("dense", path.name).read_bytes()
    pd.testing.assert_frame_equal(summary, fastevo.summary(expected), rtol=1e-12)
    xr.testing.assert_allclose(values, expected.path.mean("step"), 1e-12, 1e-14)


@pytest.mark.slow
def test_a_job_and_its_extension_store_no_padding(expected):
    walk(**JOB | {"longest": 900, "runs": 45}, out="a.h5")
    assert_stored_without_padding("a.h5", expected.isel(longest=1, run=slice(45)))
    fastevo.resume("a.h5", simulation=walk, longest=40, runs=60, threads=1)
    assert_stored_without_padding("a.h5", expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        JOB,
        {"design": pd.DataFrame({"longest": [40, 900, 20]}), "runs": 120, "seed": 3, "threads": 1},
    ],
)
def test_merged_shards_store_no_padding(options):
    for number in (1, 2, 3):
        walk(**options, shard=f"{number}/3", out=f"{number}.h5")
    fastevo.merge(["3.h5", "1.h5", "2.h5"], "a.h5")
    assert_stored_without_padding("a.h5", walk(**options))


@pytest.mark.slow
def test_long_runs_do_not_multiply_checkpoints(monkeypatch):
    batches, write_checkpoint = [], CheckpointStore.write_checkpoint
    monkeypatch.setattr(batching, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(
        CheckpointStore,
        "write_checkpoint",
        lambda s, b: batches.append(b) or write_checkpoint(s, b),
    )
    walk(runs=300, seed=3, threads=1, out="a.h5")
    result = fastevo.resume("a.h5", simulation=walk, runs=600, threads=1)
    assert len(batches) < 150  # by the padded size, a checkpoint would hold at most 4 runs
    assert sum(batch.byte_count for batch in batches) < result.nbytes / 8


@pytest.mark.slow
def test_an_extended_design_stores_no_padding():
    options = {"runs": 60, "seed": 3, "threads": 1}
    walk(design=pd.DataFrame({"longest": [900, 20]}), **options, out="a.h5")
    fastevo.resume("a.h5", simulation=walk, design=pd.DataFrame({"longest": [40]}), threads=1)
    expected = walk(design=pd.DataFrame({"longest": [900, 20, 40]}), **options)
    assert_stored_without_padding("a.h5", expected)

"""Extending, merging, selecting, replaying and exporting the result of a design."""

from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from helpers.jobs import DESIGNS, run_small_design
from helpers.user_models import WALK, define_without_source

import fastevo
from fastevo.execution import batching, pipeline
from fastevo.jobs.job import Job
from fastevo.storage import chunks
from fastevo.storage.checkpoints import CheckpointStore

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("working_directory")]


@pytest.fixture
def run_counts(monkeypatch):
    """The number of runs in each batch of a job with the seed of `run_small_design`."""
    counts, get_runs = [], Job.get_runs

    def count_runs(job, run_ids):
        counts.extend([len(run_ids)] if job.seed == 9 else [])
        return get_runs(job, run_ids)

    monkeypatch.setattr(Job, "get_runs", count_runs)
    return counts


@pytest.mark.parametrize("name", DESIGNS)
def test_extension_computes_only_missing_runs(name, run_counts):
    design, expected = DESIGNS[name][0], run_small_design(name)
    run_counts.clear()
    run_small_design(name, design=design[:2], runs=2, out="a.h5")
    for _ in range(2):
        xr.testing.assert_identical(fastevo.resume("a.h5", design=design, runs=3), expected)
    assert sum(run_counts) == len(design) * 2 * 3


def test_extension_appends_new_points_and_crosses_new_values():
    design = DESIGNS["evolve"][0]
    run_small_design("evolve", design=design[:3], out="a.h5")
    result = fastevo.resume("a.h5", design=design[3:][design.columns[::-1]], generations=7)
    xr.testing.assert_identical(result, run_small_design("evolve", generations=[4, 7]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error": 0.3}, "`error` is a column of `design`"),
        ({"design": pd.DataFrame({"error": [0.3]})}, "with the columns error cannot be added"),
        ({"thin": 9}, "point 0 of `design`: `thin` is 9"),
    ],
)
def test_an_invalid_extension_keeps_the_result(options, message):
    expected = run_small_design("evolve", out="a.h5")
    with pytest.raises(fastevo.InputError, match=message):
        fastevo.resume("a.h5", **options)
    xr.testing.assert_identical(fastevo.resume("a.h5"), expected)


def test_a_grid_and_a_design_do_not_combine():
    options = {"meanings": 4, "runs": 1, "seed": 1}
    design = pd.DataFrame({"noise": [2]})
    grid = fastevo.frontier(noise=2, out="a.h5", **options)
    with pytest.raises(fastevo.InputError, match="this job is a grid"):
        fastevo.resume("a.h5", design=design)
    with pytest.raises(fastevo.InputError, match=r"designs are \(no design\) and \(noise\)"):
        fastevo.merge([grid, fastevo.frontier(design=design, **options)])
    with pytest.raises(fastevo.InputError, match="this result has none"):
        fastevo.replay(grid, 0, point=0)


def test_an_interrupted_design_resumes_with_more_points(monkeypatch, run_counts):
    design, expected = DESIGNS["evolve"][0], run_small_design("evolve")
    write_checkpoint = CheckpointStore.write_checkpoint

    def write_and_interrupt(store, batch):
        write_checkpoint(store, batch)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(batching, "BATCH_BYTES", 1)
        patch.setattr(pipeline, "CHECKPOINT_SECONDS", 0)
        patch.setattr(CheckpointStore, "write_checkpoint", write_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            run_small_design("evolve", design=design[:2], out="a.h5")
    run_counts.clear()
    xr.testing.assert_identical(fastevo.resume("a.h5", design=design), expected)
    assert 0 < sum(run_counts) < 24


def test_an_experiment_follows_its_edited_table(invoke_cli, monkeypatch, run_counts):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1000)
    Path("study").mkdir()
    Path("study/a.toml").write_text(
        'simulation = "frontier"\ndesign = "d.csv"\nmeanings = 5\nruns = 3\nseed = 9\nplot = false'
    )
    design = pd.DataFrame({"noise": [2, 3, 2, *range(4, 20)]})
    design[:12].to_csv("study/d.csv", index=False)
    assert "design: 12 points over noise" in invoke_cli("run study/a.toml --dry-run").stdout
    invoke_cli("run study/a.toml --resume --quiet")
    design = design.sample(frac=1, random_state=0)
    design.to_csv("study/d.csv", index=False)
    result = fastevo.run("study/a.toml", resume=True)
    assert sum(run_counts) == 3 * len(design)
    xr.testing.assert_identical(result, fastevo.frontier(design=design, meanings=5, runs=3, seed=9))
    design[1:].to_csv("study/d.csv", index=False)
    assert "--design has changed" in invoke_cli("run study/a.toml --resume", 2).stderr


@pytest.mark.parametrize(("name", "shard_count"), [("evolve", 2), ("evolve", 13), ("trace", 7)])
def test_merged_shards_equal_the_whole_design(name, shard_count):
    numbers = range(shard_count, 0, -1)
    shards = [run_small_design(name, shard=(i, shard_count), out=f"{i}.h5") for i in numbers]
    assert shards[0].point.values[-1] == len(DESIGNS[name][0]) - 1
    xr.testing.assert_identical(fastevo.resume(f"{shard_count}.h5"), shards[0])
    merged = fastevo.merge([f"{i}.h5" for i in numbers])
    xr.testing.assert_identical(merged, run_small_design(name))


def test_whole_designs_merge_in_order():
    design = DESIGNS["frontier"][0]
    parts = [run_small_design("frontier", design=rows) for rows in (design[:3], design[1:])]
    xr.testing.assert_equal(fastevo.merge(parts), run_small_design("frontier"))


def test_a_design_of_a_user_model_extends_and_merges():
    walk, options = define_without_source(WALK), {"runs": 2, "seed": 1, "threads": 1}
    design = pd.DataFrame({"steps": [3, 9, 3, 5], "bias": [0.1, 0.9, 0.1, 0.4]})
    expected = walk(design=design, **options)
    shards = [walk(design=design, shard=(i, 5), **options) for i in range(1, 6)]
    xr.testing.assert_identical(fastevo.merge(shards), expected)
    walk(design=design[:1], out="a.h5", **options)
    result = fastevo.resume("a.h5", design=design, simulation=walk, threads=1)
    xr.testing.assert_identical(result, expected)


def test_a_selection_is_saved_and_recomputed():
    result = run_small_design("evolve", out="a.h5")
    xr.testing.assert_identical(fastevo.run("a.h5"), result)
    selection = result.sel(point=[3, 0])
    fastevo.save(selection, "b.h5")
    xr.testing.assert_identical(fastevo.load("b.h5"), selection)
    xr.testing.assert_equal(fastevo.run("b.h5"), selection.assign_coords(point=[0, 1]))
    with pytest.raises(fastevo.InputError, match="not a whole result"):
        fastevo.resume("b.h5")
    with pytest.raises(fastevo.InputError, match="takes no `design`"):
        fastevo.run("a.h5", design=DESIGNS["evolve"][0])


def test_points_of_another_design_lose_the_provenance():
    first = run_small_design("frontier")
    second = run_small_design("frontier", design=DESIGNS["frontier"][0][::-1])
    parts = [first.sel(point=[0]), second.sel(point=[1])]
    fastevo.save(xr.concat(parts, "point", coords="minimal", compat="override"), "a.h5")
    assert "parameters" not in fastevo.load("a.h5").attrs


def test_a_point_is_replayed_by_index_or_by_values(invoke_cli):
    result = run_small_design("evolve", out="a.h5")
    cell = {"condition": "A", "rounds": 12, "error": 0.02, "rationality": 2}
    expected = fastevo.replay(fastevo.evolve(**cell, generations=4, runs=3, seed=9), 1)
    for source, selector in [
        (result, {"point": 1}),
        (result, {"condition": "A"}),
        (result, {"bottleneck": 8, "error": 0.02}),
        (result.sel(point=[3, 1]), {"point": 1}),
        (result.sel(point=1), {"point": 1}),
        (result.sel(point=1), {}),
    ]:
        xr.testing.assert_identical(fastevo.replay(source, 1, rationality=2, **selector), expected)
    invoke_cli("replay a.h5 --run 1 --point 1 --rationality 2 --no-plot --out b.h5")
    xr.testing.assert_equal(fastevo.load("b.h5"), expected)
    assert fastevo.replay(result, 0, condition="G", rationality=1).error == 0.2  # a repeated row
    for selector, message in [
        ({}, "or give its `point`"),
        ({"point": 4}, "no point with `point` 4"),
        ({"condition": "A", "error": 0.2}, "no point with `error` 0.2 and `condition` A"),
    ]:
        with pytest.raises(fastevo.InputError, match=message):
            fastevo.replay(result, 1, rationality=2, **selector)


def test_a_replay_checks_the_requested_repetition():
    result = run_small_design("evolve")
    result.success[2] = -1
    fastevo.replay(result, 0, point=0, rationality=1)
    with pytest.raises(fastevo.InputError, match="was the result edited"):
        fastevo.replay(result, 0, point=2, rationality=1)


def test_export_labels_each_chain_with_its_point():
    result = run_small_design("evolve")
    fastevo.export(result, "tables")
    table = pd.read_csv("tables/generation.csv").query("point == 3 and rationality == 2")
    assert table[["condition", "rounds", "error"]].drop_duplicates().values.tolist() == [
        ["drawn+drawn", 6, 0.1]
    ]
    expected = result.success.sel(point=3, rationality=2).values.ravel()
    assert table.success.astype("f4").tolist() == expected.tolist()
    assert len(pd.read_csv("tables/chain.csv")) == 24

"""Frequencies, their order, stage lists, and run groups that share a prefix."""

import runpy
import sys

import numpy as np
import pytest
import xarray as xr
from helpers.paths import ROOT

import fastevo
from fastevo.execution import local
from fastevo.jobs.job import Job
from fastevo.models.lexicon.batches import iter_batches
from fastevo.registry import get_spec, load_runner


def generate_group_options(seed):
    rng = np.random.default_rng(seed)
    options = {
        "agents": int(rng.choice([2, 3, 5, 10])),
        "noise": float(rng.choice([0.5, 1.2, 3, 8, 30])),
        "eta": float(rng.choice([0.2, 0.5, 0.9])),
        "theta": float(rng.choice([0, 0.6, 0.8, 0.9, 0.9, 1])),
        "target": float(rng.choice([0, 0.7, 0.8, 0.9, 0.9, 0.99])),
        "max_games": int(rng.choice([1, 300, 5000, 40_000, 40_000])),
        "inhibit": str(rng.choice(["whole", "visible"])),
        "communicability": str(rng.choice(["success", "success", "agreement"])),
        "frequencies": str(rng.choice(["uniform", "uniform", "zipf:1"])),
        "network": "ring" if seed % 5 == 0 else "complete",
    }
    if seed % 4 == 0:
        return options | {"stages": "2,3,7"}
    return options | {"start": int(rng.integers(1, 6)), "step": int(rng.choice([1, 1, 2, 5]))}


def compute_rows(job, ids):
    rows = job.allocate_rows(job.size)
    for update in local.execute_locally(load_runner(job.spec), job, ids, 2):
        for run_ids, new_rows in update.batches:
            for name, values in new_rows.items():
                rows[name][run_ids] = values
    return rows


@pytest.mark.slow
@pytest.mark.parametrize(
    ("meanings", "options"),
    [("1:13", generate_group_options(seed)) for seed in range(150)]
    + [
        ("60:70", {"agents": 3, "noise": 2, "start": 58, "step": 3, "theta": 0.8}),
        ("4:9", {"start": 2, "frequencies": "zipf:1", "order": "frequent-first,rare-first,random"}),
    ],
)
def test_grouped_runs_match_separate_runs(meanings, options):
    options = {"meanings": meanings, "noise": 3, "staged": True, "runs": 6, "seed": 1} | options
    job = Job.from_options(get_spec("frontier"), options)
    ids = np.arange(job.size).reshape(job.shape)
    grouped_rows = compute_rows(job, [ids.ravel()])
    random_ids = np.flatnonzero(np.random.default_rng(0).random(job.size) < 0.4)
    for subset in [
        random_ids,
        *(ids[..., i, :, :].ravel() for i in range(len(job.axes["meanings"]))),
    ]:
        for name, separate_values in compute_rows(job, [subset]).items():
            np.testing.assert_array_equal(separate_values[subset], grouped_rows[name][subset], name)


def test_staged_meanings_form_one_run_group():
    job = Job.from_options(
        get_spec("frontier"), {"meanings": "11:40", "noise": 3, "learning": "staged"}
    )
    ((_, _, batch),) = iter_batches(
        job.get_runs(np.arange(job.size)), np.zeros(1, int), stop_early=True
    )
    assert np.diff(batch.group_starts).tolist() == [30] * 100


@pytest.mark.slow
def test_extended_or_sharded_group_matches_single_job(working_directory):
    options = {"noise": [3, 6], "learning": "staged", "step": 2, "runs": 3, "seed": 1}
    expected = fastevo.frontier(meanings="9:20", **options)
    fastevo.frontier(meanings=[12, 17], **options, out="a.h5")
    xr.testing.assert_equal(fastevo.resume("a.h5", meanings="9:20"), expected)
    for i in range(1, 8):
        fastevo.frontier(meanings="9:20", **options, shard=f"{i}/7", out=f"{i}.h5")
    xr.testing.assert_equal(fastevo.merge([f"{i}.h5" for i in range(1, 8)], out="b.h5"), expected)


def test_run_group_on_dask_matches_local_execution():
    distributed = pytest.importorskip("distributed")
    options = {"meanings": "9:20", "noise": [3, 6], "staged": True, "runs": 5, "seed": 1}
    with distributed.Client(
        processes=False, threads_per_worker=2, dashboard_address=None
    ) as client:
        xr.testing.assert_equal(
            fastevo.frontier(**options, client=client), fastevo.frontier(**options)
        )


SMALL_JOB = {"meanings": 8, "noise": 4, "learning": "staged", "runs": 5, "seed": 1}


def has_same_runs(a, b):
    a, b = (fastevo.frontier(**SMALL_JOB | options).stopped_at.values for options in (a, b))
    return np.array_equal(a, b)


def test_equivalent_options_give_identical_runs():
    zipf = [1 / rank for rank in (3, 1, 2, 8, 7, 6, 5, 4)]
    assert has_same_runs({"frequencies": np.array(zipf)}, {"frequencies": "zipf:1"})
    assert has_same_runs({"frequencies": [2] * 8}, {"frequencies": "zipf:0"})
    assert not has_same_runs({"frequencies": "zipf:1"}, {})
    for stages in ("2,5", [2, 5, 8], "2:8:3"):
        assert has_same_runs({"stages": stages}, {"start": 2, "step": 3})
    assert has_same_runs({"stages": range(3, 8)}, {"start": 3})
    assert fastevo.frontier(**SMALL_JOB, stages=range(3, 8)).stages == "3:7"


@pytest.mark.slow
def test_stage_list_is_one_parameter_value(invoke_cli):
    options = "--meanings 6,12 --noise 2 --staged --frequencies zipf:1 --runs 2 --no-plot"
    invoke_cli(f"frontier {options} --stages 3,5,10 --stages 4 --order rare-first,random")
    result = fastevo.load("frontier.h5")
    assert result.stages.values.tolist() == ["3,5,10", "4"]
    cell = {"learning": "staged", "order": "random", "stages": [3, 5, 10]}
    assert fastevo.replay(result, 1, **cell, meanings=12).stage.values.tolist() == [3, 5, 10, 12]
    assert fastevo.replay(result, 1, **cell, meanings=6).stage.values.tolist() == [3, 5, 6]
    invoke_cli("replay frontier.h5 --learning staged --order random --stages 3,5,10 --meanings 6")


@pytest.mark.parametrize(("order", "direction"), [("frequent-first", 1), ("rare-first", -1)])
def test_meanings_are_sampled_in_proportion_to_weights(order, direction):
    """Without homonyms, an off-diagonal entry decays at each hearing of its row or column."""
    options = {"meanings": 4, "agents": 2, "noise": 0.5, "eta": 0.9999, "max_games": [1, 40_001]}
    options |= {"learning": "staged", "start": 1, "order": order}
    result = fastevo.trace(**options, frequencies=[1, 30, 9, 10], runs=1, seed=1)
    before, after = np.log(result.lexicon.values.reshape(2, 2, 4, 4).astype(float))
    total_hearings = ((after - before) / np.log(0.9999)).sum(0)
    hearings = [
        (total_hearings[m, m - 1] + total_hearings[m, m - 2] - total_hearings[m - 1, m - 2]) / 2
        for m in range(4)
    ]
    expected = 800 * np.array([30, 10, 9, 1])[::direction]
    assert (abs(hearings - expected) < 4 * expected**0.5).all()


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"stages": "5,3"}, "more meanings than the one before"),
        ({"stages": [3, 3]}, "more meanings than the one before"),
        ({"stages": "0,3"}, "must list how many meanings"),
        ({"stages": range(1, 10**12)}, "must list how many meanings"),
        ({"stages": "2,x"}, "must list how many meanings"),
        ({"stages": "3,9"}, "no stage can have more than the 8 `meanings`"),
        ({"stages": "3", "step": 2}, "either `stages`, or `start` and `step`"),
        ({"stages": "3", "learning": "unstaged"}, "affects only staged"),
        ({"frequencies": [1] * 7 + [0]}, "above 0, and one is 0"),
        ({"frequencies": [1] * 7 + [-2]}, "above 0, and one is -2"),
        ({"frequencies": [1] * 7 + [np.nan]}, "above 0, and one is nan"),
        ({"frequencies": "3,2,1"}, "has 3 weights, but `meanings` is 8"),
        ({"frequencies": {"a": 1}}, "flat list of numbers"),
        ({"frequencies": "zipf:-1"}, "S from 0 to 10"),
        ({"frequencies": "pareto"}, "must be uniform, zipf:S"),
        ({"order": "rare-first"}, "cannot matter while all meanings are equally frequent"),
    ],
)
def test_invalid_stages_and_frequencies_are_rejected(options, expected_text):
    with pytest.raises(fastevo.InputError, match=expected_text):
        fastevo.frontier(**SMALL_JOB | options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "overrides", "expected_text"),
    [
        ("order-of-stages", {"max_games": 30_000}, "rare-first"),
        ("thousand-meanings", {"meanings": "10:40:10", "max_games": 10_000}, "out of budget"),
    ],
)
def test_staging_examples_run(
    experiment, overrides, expected_text, working_directory, monkeypatch, capsys
):
    (toml,), (script,) = ((ROOT / "examples" / experiment).glob(p) for p in ("*.toml", "*.py"))
    fastevo.run(toml, out="a.h5", runs=8, **overrides)
    monkeypatch.setattr(sys, "argv", [script.name, "a.h5"])
    runpy.run_path(str(script))
    assert expected_text in capsys.readouterr().out

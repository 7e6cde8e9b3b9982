"""Measures, comparisons, thresholds and sensitivity, on results of every kind of model."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers.processes import run_python
from matplotlib.figure import Figure

import fastevo
from fastevo.analysis.comparison import compare_series
from fastevo.analysis.run_values import create_series
from fastevo.api.measures import MEASURE_MODULES, compute_measure
from fastevo.storage import chunks

pytestmark = pytest.mark.filterwarnings("error")


class Outcome(NamedTuple):
    tipped: bool
    total: float
    path: np.ndarray
    scores: np.ndarray


@fastevo.simulation(path="generation", scores="side", labels={"side": ["left", "right"]})
def drift(rng, threshold: float = 0.5, steps: int = 3, low: float = 0.0) -> Outcome:
    path = threshold + low + rng.normal(size=steps) * (1 + threshold)
    return Outcome(bool(rng.random() < threshold), float(path.sum()), path, path[0] * np.arange(2))


ADDITIVE_SOURCE = """
from typing import NamedTuple
import fastevo

class Outcome(NamedTuple):
    total: float

@fastevo.simulation
def additive(rng, size: int = 0, x: float = 0.0, unused: float = 0, noise: float = 0.1) -> Outcome:
    return Outcome(size + x + noise * rng.normal())
"""


@pytest.fixture(scope="module")
def results():
    options = {"runs": 30, "seed": 1}
    return {
        "games": fastevo.frontier(meanings=[12, 20], noise="1:6", staged=True, **options),
        "chains": fastevo.evolve(condition="A,D", rationality=[1, 4], **options),
        "short": fastevo.evolve(condition="E,G", generations=10, **options),
        "user": drift(threshold="0:1:0.25", low=[0, 1], threads=1, **options),
    }


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["games", "chains", "user"])
def test_mean_over_runs_is_what_plot_sweep_draws(kind, results):
    result = results[kind].where(results[kind]["run"] != 3)
    names = [name for module in MEASURE_MODULES for name in module.list_measures(result)]
    names += {"games": ["homonyms"], "chains": [], "user": list(Outcome._fields)}[kind]
    for name in set(names) - {"frontier"}:
        values = fastevo.get_measure(result, name)
        estimate = compute_measure(result, name)[0].estimate
        expected = (
            estimate["mean"].where(~estimate["flagged"]) if kind == "chains" else estimate["mean"]
        )
        assert values.sel(run=3).isnull().all() and values.notnull().any()
        np.testing.assert_allclose(values.mean("run"), expected, rtol=1e-6)


def test_plot_sweep_draws_those_means(results):
    result = results["games"].sel(meanings=20, learning="unstaged")
    line = fastevo.plot_sweep(result, "effort").axes[0].lines[0]
    np.testing.assert_allclose(line.get_ydata(), fastevo.get_measure(result, "effort").mean("run"))


@pytest.mark.slow
def test_unsettled_chains_give_no_statistic(results):
    chains = results["chains"]
    values = fastevo.get_measure(chains, "expressive").sel(condition="D")
    assert (
        values["settled"].values.tolist() == values.notnull().any("run").values.tolist() == [1, 0]
    )
    arguments = chains.sel(condition="D"), "expressive", "rationality"
    for output, name in (
        (fastevo.compare_conditions(*arguments, 1), "difference"),
        (fastevo.estimate_power(*arguments, 1, 10), "power"),
        (fastevo.find_threshold(*arguments), "threshold"),
    ):
        assert np.isnan(output[name].item()) and "not settled" in output["reason"].item()


def test_generation_of_a_short_chain(results):
    short = results["short"]
    expected = short["class_share"].sel(generation=10, language_class=["compositional", "hybrid"])
    expected = expected.sum("language_class")
    for values in (
        fastevo.get_measure(short, "expressive", generation=10),
        fastevo.get_measure(short.sel(generation=10), "expressive"),
    ):
        np.testing.assert_allclose(values, expected, atol=1e-6)
    words = fastevo.score(short)["words"].sel(generation=4)
    np.testing.assert_array_equal(fastevo.get_measure(short, "words", 4), words)
    comparison = fastevo.compare_conditions(short, "expressive", "condition", "E", generation=10)
    difference = expected.diff("condition").mean().item()
    assert comparison["difference"].item() == pytest.approx(difference, abs=1e-6)
    assert comparison["low"] < difference < comparison["high"]
    power = fastevo.estimate_power(short, "expressive", "condition", "E", "5,10", generation=10)
    assert dict(power["power"].sizes) == {"condition": 1, "run_count": 2}
    assert power["power"].notnull().all()
    user = results["user"]
    assert (fastevo.get_measure(user, "path", 2) == user["path"].sel(generation=2)).all()


def test_comparison_agrees_with_staging_gain_and_omits_absent_pairs(results):
    games = results["games"]
    games = games.where((games["run"] > 4) | (games["learning"] == "staged"))
    gain = fastevo.staging_gain(games)
    for name, gain_name in (("effort", "effort"), ("converged", "share_converged")):
        comparison = fastevo.compare_conditions(games, name, "learning", "unstaged").squeeze()
        np.testing.assert_allclose(comparison["difference"], gain[gain_name], atol=1e-9)
        assert (comparison["runs"] == 25).all() and comparison["low"].notnull().all()
        np.testing.assert_allclose(comparison["high"], gain[f"{gain_name}_high"])


@pytest.mark.slow
def test_statistics_do_not_depend_on_chunks_order_or_selection(results, tmp_path, monkeypatch):
    def compute_statistics(result):
        arguments = result, "share_converged", "noise"
        return (
            fastevo.compare_conditions(*arguments, 1),
            fastevo.estimate_power(result.sel(noise=[1, 5]), *arguments[1:], "1", 8),
            fastevo.find_threshold(*arguments),
            fastevo.get_measure(result, "effort"),
        )

    games = results["games"]
    expected = compute_statistics(games)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 3000)
    fastevo.save(games, tmp_path / "a.h5")
    cell = {"meanings": 20, "learning": "unstaged"}
    with fastevo.load(tmp_path / "a.h5") as stored:
        for actual, other in zip(compute_statistics(stored), expected, strict=True):
            xr.testing.assert_equal(actual, other)
    reordered = games.sel(cell).isel(noise=slice(None, None, -1)).transpose("run", ...)
    for actual, other in zip(compute_statistics(reordered), expected, strict=True):
        actual = actual.sortby("noise") if "noise" in actual.dims else actual
        xr.testing.assert_equal(actual, other.sel(cell))
    stacked = games.stack(cell=["learning", "meanings"])
    actual = fastevo.find_threshold(stacked, "share_converged", "noise")["threshold"]
    np.testing.assert_array_equal(actual, expected[2]["threshold"].values.ravel())
    single_run = fastevo.compare_conditions(games.sel(run=0), "converged", "noise", 1)
    assert (single_run["p_value"] == 1).all()


def test_identical_runs(results):
    tied = fastevo.compare_conditions(results["user"], "tipped", "low", 0)
    assert (tied["p_value"] == 1).all() and (tied["high"] > 0.05).all()
    shifted = fastevo.compare_conditions(results["user"], "total", "low", 0).sel(threshold=0)
    assert shifted["difference"].item() == pytest.approx(3) and shifted["p_value"] == 2.0**-29
    assert shifted["low"].isnull() and "same difference" in shifted["reason"].item()
    few = fastevo.compare_conditions(results["user"].isel(run=slice(5)), "total", "threshold", 0)
    assert few["p_value"].isnull().all() and "fewer than 6" in few["reason"].values.flat[0]


def test_declared_bounds_give_few_runs_an_interval(results):
    result = results["user"].sel(low=0, threshold=[0, 1]).isel(run=slice(3))

    def compare_with_bounds(limit):
        total = result["total"].assign_attrs(minimum=-limit, maximum=limit)
        return fastevo.compare_conditions(result.assign(total=total), "total", "threshold", 0)

    bounded, exceeded = compare_with_bounds(50), compare_with_bounds(0.01)
    assert -100 < bounded["low"].item() < 0 < bounded["high"].item() < 100
    assert "no known bounds" in exceeded["reason"].item()


def test_parameters_named_like_outputs_and_labeled_arrays(results):
    crossing = fastevo.find_threshold(results["user"], "tipped", "threshold")
    assert crossing["threshold"].dims == ("low_parameter",)
    assert (crossing["low"] < 0.5).all() and (crossing["high"] > 0.5).all()
    comparison = fastevo.compare_conditions(results["user"], "scores", "side", "left")
    expected = results["user"]["path"].sel(generation=0).mean("run")
    np.testing.assert_allclose(comparison["difference"].squeeze(), expected)


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        ([0, 0.25, 1, 1, 1], 1 / 3),
        ([1, 0.5, 0.5, 0, 0], 0.375),
        ([0, np.nan, 1, 1, 1], 0.25),
        ([0, 1, 0, 1, 1], "crosses 0.5 3 times"),
        ([0, 0.5, 0, 0, 0], "never above 0.5"),
        ([1, 1, 1, 1, 1], "never below 0.5"),
        ([np.nan] * 4 + [1], "fewer than 2 cells"),
        ([0, 0, np.inf, 1, 1], "infinite"),
    ],
)
def test_threshold_of_known_means(means, expected, results):
    result = results["user"].sel(low=0)
    result = result.assign(total=0 * result["total"] + xr.DataArray(means, dims="threshold"))
    crossing = fastevo.find_threshold(result, "total", "threshold")
    if isinstance(expected, str):
        assert crossing["threshold"].isnull() and expected in crossing["reason"].item()
    else:
        assert crossing["threshold"].item() == pytest.approx(expected)


def test_a_design_gives_the_statistics_of_the_grid(results):
    design = pd.DataFrame({"threshold": [1, 0, 0.25, 0.5, 0.75], "low": [0, 0, 0, 0, 1]})
    points, grid = drift(design=design, runs=30, seed=1, threads=1), results["user"].sel(low=0)
    expected = fastevo.find_threshold(grid, "tipped", "threshold")["threshold"].item()
    assert fastevo.find_threshold(points, "tipped", "threshold")["threshold"].item() == expected
    expected = fastevo.compare_conditions(grid, "total", "threshold", 1)["p_value"][:3]
    for along, baseline in (("point", 0), ("threshold", 1)):
        actual = fastevo.compare_conditions(points, "total", along, baseline)
        np.testing.assert_allclose(actual["p_value"][:3], expected)
    with pytest.raises(fastevo.InputError, match="several cells along point have the value 0"):
        fastevo.compare_conditions(points, "total", "low", 0)


@pytest.mark.parametrize(
    ("function", "kind", "arguments", "expected_message"),
    [
        ("get_measure", "games", ["frontier"], "frontier, which has no value for each run"),
        ("get_measure", "games", ["efort"], "measures are: share_converged"),
        ("get_measure", "games", ["effort", 3], "effort has no generations"),
        ("get_measure", "short", ["expressive", 11], "10 stored generations, from 1 to 10"),
        ("get_measure", "short", ["expressive", 2.5], "`generation` is 2.5"),
        ("compare_conditions", "games", ["effort", "eta", 1], "are: learning, meanings, noise"),
        ("compare_conditions", "games", ["effort", "run", 1], "`along` is run"),
        ("compare_conditions", "games", ["effort", "noise", 7], "values of noise: 1.0, 2.0"),
        ("estimate_power", "games", ["effort", "noise", 1, [1, 5]], "`run_counts` is 1"),
        ("find_threshold", "games", ["effort", "learning"], "requires finite numbers"),
        ("find_threshold", "games", ["effort", "noise", np.nan], "`level` is nan"),
    ],
)
def test_invalid_argument_is_named(function, kind, arguments, expected_message, results):
    with pytest.raises(fastevo.InputError, match=expected_message):
        getattr(fastevo, function)(results[kind], *arguments)


@pytest.fixture
def additive(working_directory):
    (working_directory / "additive.py").write_text(ADDITIVE_SOURCE)
    return "additive.py"


RANGES = {"size": (0, 2), "x": (0, 2), "unused": (0, 1)}  # with the variances 2/3, 1/3 and 0


@pytest.mark.slow
def test_sensitivity_of_a_users_model_with_an_integer_parameter(additive):
    options = {"runs": 4, "seed": 1, "threads": 1, "out": "a.h5", "noise": [0, 1]}
    indices = fastevo.estimate_sensitivity(additive, RANGES, "total", 128, **options)
    for name in ("first_order", "total_order"):
        np.testing.assert_allclose(indices[name], [[2 / 3, 1 / 3, 0]] * 2, atol=0.05)
    assert indices["noise_fraction"][0] == 0 < indices["noise_fraction"][1]
    with fastevo.load("a.h5") as runs:
        assert runs.sizes["point"] == 128 * 5
        np.testing.assert_allclose(np.bincount(runs["size"]) / 640, 1 / 3, atol=0.01)
    resumed = fastevo.estimate_sensitivity(additive, RANGES, "total", 128, resume=True, **options)
    xr.testing.assert_identical(resumed, indices)
    with pytest.raises(fastevo.InputError, match="not contained"):
        fastevo.estimate_sensitivity(additive, RANGES, "total", 64, resume=True, **options)

    figure = fastevo.plot_sensitivity(indices, size=3.3)
    widths = [bar.get_width() for bar in figure.axes[1].patches]
    np.testing.assert_allclose(widths, np.r_[indices["first_order"][1], indices["total_order"][1]])
    assert figure.bbox_inches.padded(0.01).count_contains(figure.get_tightbbox().corners()) == 4
    ax = Figure().subplots()
    assert fastevo.plot_sensitivity(indices.sel(noise=0), ax) is ax.figure


@pytest.mark.slow
def test_sensitivity_explains_missing_indices():
    options = {"sample_count": 64, "runs": 3, "seed": 1}
    chains = {"condition": "D", "generations": 10, "ranges": {"rationality": (3, 4)}}
    for simulation, arguments, expected_reason in (
        (fastevo.evolve, chains | {"measure": "expressive"}, "not settled"),
        (
            "frontier",
            {"measure": "mean_games", "meanings": 20, "max_games": 100},
            "no finite value",
        ),
        ("frontier", {"measure": "share_converged", "meanings": 2}, "the same value"),
    ):
        arguments = {"ranges": {"noise": (1, 3)}} | options | arguments
        indices = fastevo.estimate_sensitivity(simulation, **arguments)
        assert indices["total_order"].isnull().all() and expected_reason in indices["reason"].item()
    assert "same value" in " ".join(
        fastevo.plot_sensitivity(indices).axes[0].texts[0].get_text().split()
    )


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"ranges": {"nois": (1, 2)}}, "did you mean noise"),
        ({"ranges": {"noise": (2, 1)}}, "noise must increase"),
        ({"ranges": {"noise": 2}}, "noise must be a pair"),
        ({"ranges": {"agents": (2.5, 9)}}, "`agents` is 2.5"),
        ({"ranges": {"learning": ("staged", "unstaged")}}, "must have finite numbers"),
        ({"ranges": {}}, "must map parameters"),
        ({"noise": 2}, "both a range and a value"),
        ({"sample_count": 100}, "power of 2, such as 128"),
        ({"measure": "frontier"}, "no value for each run"),
        ({"shard": "1/2"}, "takes no `shard`"),
        ({"resume": True}, "the `seed`"),
        ({"simulation": len}, "the simulation is len"),
    ],
)
def test_invalid_sensitivity_is_refused_before_the_design_runs(
    arguments, expected_message, working_directory
):
    defaults = {"simulation": "frontier", "ranges": {"noise": (1, 2)}, "measure": "effort"}
    with pytest.raises(fastevo.InputError, match=expected_message):
        fastevo.estimate_sensitivity(**defaults | {"sample_count": 64, "out": "a.h5"} | arguments)
    assert list(working_directory.iterdir()) == []


@pytest.mark.slow
def test_compare_and_threshold_commands(results, invoke_cli):
    fastevo.save(results["games"], "a.h5")
    fastevo.save(results["user"], "b.h5")
    games = results["games"].sel(meanings=20)
    options = "--measure share_converged --meanings 20"
    text = invoke_cli(
        f"compare a.h5 {options} --along learning --baseline unstaged --run-counts 7"
    ).stdout
    comparison = fastevo.compare_conditions(games, "share_converged", "learning", "unstaged")
    assert f"{comparison['p_value'].min():.2g}" in text and "Fisher's exact" in text
    text = invoke_cli(f"threshold a.h5 {options} --along noise").stdout
    crossing = fastevo.find_threshold(games, "share_converged", "noise").sel(learning="unstaged")
    assert f"unstaged {crossing['threshold'].item():.1f}" in " ".join(text.split())
    assert "(1) the mean is never below 0.5" in text
    assert (
        "paired t"
        in invoke_cli("compare b.h5 --measure total --along threshold --baseline 0 --low 1").stdout
    )
    assert (
        "--baseline is 9"
        in invoke_cli(f"compare a.h5 {options} --along noise --baseline 9", 2).stderr
    )


@pytest.mark.slow
def test_sensitivity_command(additive, invoke_cli, working_directory):
    command = "sensitivity additive.py --measure total --sample-count 128 --runs 3 --threads 1"
    text = invoke_cli(
        f"{command} --seed 1 --range x=0:1 --range unused=0:1 --size 2 --noise 0"
    ).stdout
    assert "unused 0.00 0.00 to 0.00 0.00 0.00 to 0.00 0%" in " ".join(text.split())
    assert (working_directory / "sensitivity.png").exists()
    assert "PARAMETER=LOW:HIGH" in invoke_cli(f"{command} --range x=0", 2).stderr
    assert "exists" in invoke_cli(f"{command} --range x=0:1 --figure sensitivity.png", 2).stderr


def test_commands_are_declared_without_numpy():
    assert (
        run_python("import sys, fastevo.cli.statistics; print('numpy' in sys.modules)") == "False\n"
    )


@pytest.mark.parametrize(
    ("value", "maximum", "is_kept"),
    [(-1e-17, 1, True), (-1e-17, np.inf, True), (-1e-3, 1, False), (1e-7, 1e-9, False)],
)
def test_bounds_survive_only_rounding_errors(value, maximum, is_kept):
    series = create_series(np.array([[[value, 1e-10]]]), False, 0, maximum, None)
    assert series.minimum.item() == (0 if is_kept else -np.inf)


def test_identical_runs_allow_for_a_rare_run_at_a_bound():
    values = np.array([[[0.5] * 4, [0.4, 0.5, 0.5, 0.6], [0.0, 0.0, 0.0, 0.9]]])
    assert create_series(values, False, 0, 1, None).is_bimodal.tolist() == [[True, False, True]]


def test_differences_that_all_lie_at_a_bound_have_an_interval():
    values = np.array([[[0.0] * 8, [4.0] * 8]])
    comparison = compare_series(create_series(values, False, 0, 4, True), 0)
    expected = [4 * (2 * 0.025 ** (1 / 8) - 1), 4, 2 * 0.5**8]  # Clopper-Pearson, for 8 of 8
    assert [comparison[name].item() for name in ("low", "high", "p_value")] == pytest.approx(
        expected
    )


def test_scores_have_the_statistics_of_their_result():
    chains = fastevo.evolve(condition="A,D", generations=6, runs=30, seed=1)
    scores = fastevo.score(chains)
    options = {"along": "condition", "baseline": "A", "generation": 6}
    for function, extra in (
        (fastevo.estimate_power, {"run_counts": 8}),
        (fastevo.compare_conditions, {}),
    ):
        actual, expected = (function(r, "cost", **options, **extra) for r in (scores, chains))
        name = "power" if extra else "difference"
        assert actual[name].notnull().all()
        xr.testing.assert_allclose(actual[name], expected[name])
    values = fastevo.get_measure(scores.transpose("run", ...), "distinguished")
    xr.testing.assert_allclose(
        values, scores.distinguished.mean("generation").transpose(*values.dims)
    )
    assert "mean over" in fastevo.plot_sweep(scores, "complexity").axes[0].get_ylabel()

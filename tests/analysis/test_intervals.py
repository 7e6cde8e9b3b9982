"""Every interval that is printed or drawn covers the true value at its nominal rate.

Samples are drawn from a large pool of runs, whose statistic is taken as the true value.
"""

import numpy as np
import pytest
import xarray as xr
from scipy.stats import binomtest

import fastevo
from fastevo.analysis.estimates import measure_variable
from fastevo.analysis.intervals import add_bounded_interval, add_skewed_interval
from fastevo.analysis.streaming_statistics import average_variable
from fastevo.models.context.burn_in import SERIES_DIMS
from fastevo.models.context.regression import Design, _fit_design
from fastevo.models.lexicon.plots import _estimate_variable
from fastevo.reproduction import claim, context_claims, lexicon_claims
from fastevo.storage import chunks

pytestmark = pytest.mark.slow

parametrize_runs = pytest.mark.parametrize("runs", [2, 5, 20])


def draw_samples(pool, runs, count=300):
    indices = np.random.default_rng(runs).integers(pool.sizes["run"], size=(count, runs))
    return pool.drop_vars("run").isel(run=xr.DataArray(indices, dims=("repeat", "run")))


def compute_coverage(low, high, truth):
    """Return each cell's coverage rate among the samples that have an interval."""
    covers = ((low <= truth + 1e-9) & (truth - 1e-9 <= high)).where((low + high).notnull())
    return covers.mean("repeat").where(covers.count("repeat") >= 100)


def assert_covers(rates, min_rate=0.9):
    """The rates have an error of about 0.013 each. Student's interval is only approximate."""
    assert rates.mean() >= 0.93
    assert rates.min() >= min_rate


@pytest.fixture(scope="module")
def lexicon_result():
    return fastevo.frontier(meanings=[5, 10, 20], noise=[2, 4, 6], staged=True, runs=400, seed=1)


@pytest.fixture(scope="module")
def context_result():
    return fastevo.evolve(rationality=1.4, runs=150, seed=1)


def test_proportion_of_runs_has_clopper_pearson_interval():
    counts = np.arange(8)
    hits = xr.Dataset({"hit": (("count", "run"), counts[:, None] > np.arange(7))})
    actual = add_bounded_interval(average_variable(hits, "hit"))
    exact = [binomtest(count, 7).proportion_ci() for count in counts]
    np.testing.assert_allclose(np.c_[actual.low, actual.high], exact, atol=1e-9)


def test_frontier_interval_covers_frontier_of_4000_runs():
    sizes = [8, 9, 10, 11, 13, 14, 15, 16, 17, 20, 21, 22]  # Two periods of the sawtooth.
    pool = fastevo.frontier(meanings=sizes, noise=5, runs=4000, seed=1)[["games", "converged"]]
    efforts = [2000, 5000, 100_000]
    truth = fastevo.tractability(pool, efforts).frontier
    for runs in (5, 20, 100):
        actual = fastevo.tractability(draw_samples(pool, runs), efforts).fillna(0)
        assert compute_coverage(actual.low, actual.high, truth).min() >= 0.95
        assert ((actual.low <= actual.frontier) & (actual.frontier <= actual.high)).all()
    # At 100 runs the point estimate is unstable, but the interval is informative.
    assert np.ptp(actual.frontier.sel(effort=100_000).values) >= 5
    assert (actual.high - actual.low).sel(effort=5000).median() <= 3


@pytest.mark.parametrize("shared", [False, True])
def test_frontier_interval_covers_when_larger_sizes_are_just_below_half(shared):
    """This is the worst case, tested with independent and with perfectly correlated sizes."""
    uniforms = np.random.default_rng(1).random((2000, 1 if shared else 30, 100))
    converged = uniforms < np.r_[0.5, np.full(29, 0.499)][:, None]
    dims = ("repeat", "meanings", "run")
    actual = fastevo.tractability(
        xr.Dataset(
            {"games": (dims, np.where(converged, 1, np.nan)), "converged": (dims, converged)},
            {"meanings": np.arange(2, 32), "max_games": 10},
        )
    ).fillna(0)
    assert compute_coverage(actual.low, actual.high, 2) >= 0.95


@parametrize_runs
@pytest.mark.parametrize("analysis", ["convergence", "staging_gain"])
def test_convergence_and_staging_gain_intervals_cover(analysis, runs, lexicon_result):
    pool = lexicon_result[["games", "converged", "outcome"]]
    truth, actual = (getattr(fastevo, analysis)(x) for x in (pool, draw_samples(pool, runs)))
    for name in ("share_converged", "share_deadlocked", "share_out_of_budget", "effort"):
        assert_covers(compute_coverage(actual[f"{name}_low"], actual[f"{name}_high"], truth[name]))
    rates = compute_coverage(actual.mean_games_low, actual.mean_games_high, truth.mean_games)
    if runs == 2:
        assert actual.mean_games_low.isnull().all()
    else:
        assert_covers(rates, 0.85)


@parametrize_runs
def test_equilibrium_and_transition_intervals_cover(runs, context_result):
    pool = context_result[["class_share", "success"]].sel(condition=["B", "C"])
    sample = draw_samples(pool, runs, 150)
    truth, actual = fastevo.equilibrium(pool), fastevo.equilibrium(sample)
    for name in ("class_share", "success"):
        assert_covers(compute_coverage(actual[f"{name}_low"], actual[f"{name}_high"], truth[name]))
    actual = fastevo.transitions(sample)
    assert_covers(compute_coverage(actual.low, actual.high, fastevo.transitions(pool).rate))


@parametrize_runs
def test_plotted_bands_cover(runs, context_result, lexicon_result):
    output_dims = ["generation", "language_class", "turn", "context_type"]
    pool = context_result.sel(condition="G", generation=[1, 2, 5, 20, 200], turn=[2, 30, 90])
    for name in ("class_share", "context_belief"):
        actual = add_bounded_interval(
            average_variable(draw_samples(pool[[name]], runs), name, output_dims)
        )
        assert_covers(
            compute_coverage(actual.low, actual.high, pool[name].astype(float).mean("run"))
        )
    trace = fastevo.trace(meanings=8, staged=True, start=4, max_games=1000, runs=300, seed=1)
    diversities = ["greenberg_a", "greenberg_b", "jensen_shannon"]
    for pool, names in (
        (trace.isel(game=slice(None, None, 15)), ["population_communicability", "active_meanings"]),
        (trace.isel(game=slice(None, None, 15)), diversities),
        (lexicon_result, diversities),
    ):
        for name in names:
            actual = _estimate_variable(draw_samples(pool[[name]], runs), name)
            if runs > 2 or name != "jensen_shannon":
                rates = compute_coverage(actual.low, actual.high, pool[name].mean("run"))
                assert_covers(rates, 0.8)


@parametrize_runs
def test_intervals_within_declared_bounds_cover(runs, lexicon_result, context_result):
    shares = context_result.class_share.sel(condition="G", generation=[2, 20, 200])
    for values in (shares, lexicon_result.converged, lexicon_result.final_communicability):
        pool = values.assign_attrs(minimum=0, maximum=1).to_dataset(name="value")
        actual = measure_variable(draw_samples(pool, runs), "value", SERIES_DIMS).estimate
        assert actual.low.min() >= 0 and actual.high.max() <= 1
        truth = pool.value.astype(float).mean("run")
        assert_covers(compute_coverage(actual.low, actual.high, truth), 0.8)


@pytest.mark.parametrize("runs", [5, 20, 100])
def test_intervals_without_bounds_cover_or_are_withheld(runs, lexicon_result, context_result):
    """Shares at one generation are nearly all close to 0, which no t interval can cover."""
    shares = context_result.class_share.sel(condition="G", generation=[2, 20, 200])
    for values in (shares, lexicon_result.games, lexicon_result.jensen_shannon):
        pool = values.drop_attrs().astype(float).to_dataset(name="value")
        actual = measure_variable(draw_samples(pool, runs), "value", SERIES_DIMS).estimate
        truth = pool.value.mean("run")
        is_missed = (actual.high > actual.low) & ((actual.low > truth) | (actual.high < truth))
        assert is_missed.mean() <= 0.07


def test_normal_runs_nearly_always_have_an_interval():
    values = np.random.default_rng(1).normal(size=(2000, 20))
    actual = add_skewed_interval(
        average_variable(xr.Dataset({"x": (("repeat", "run"), values)}), "x")
    )
    assert actual.low.notnull().mean() > 0.99
    assert 0.94 <= compute_coverage(actual.low, actual.high, 0) <= 0.975


def test_small_share_of_concentrated_runs_has_a_narrow_interval(context_result):
    values = xr.DataArray(np.linspace(0.005, 0.024, 20), dims="run")
    declared = values.assign_attrs(minimum=0, maximum=1).to_dataset(name="share")
    actual = measure_variable(declared, "share", ()).estimate
    assert actual.low > 0.011 and actual.high < 0.024
    means = fastevo.equilibrium(context_result.sel(condition="B", run=slice(19)))
    assert means.class_share_high.sel(language_class="degenerate") < 0.03


def test_bounds_that_arithmetic_has_outdated_are_ignored():
    shares = xr.DataArray(np.linspace(0.2, 0.4, 20), dims="run", attrs={"minimum": 0, "maximum": 1})
    percent = shares.copy(data=100 * shares.values).to_dataset(name="percent")
    actual = measure_variable(percent, "percent", ()).estimate
    assert 25 < actual.low < 30 < actual.high < 35


def test_skewness_is_the_same_in_chunks(monkeypatch):
    values = np.random.default_rng(1).lognormal(size=(3, 1000)) + 1e6
    values[0, ::3] = np.nan
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1000)
    actual = average_variable(xr.Dataset({"x": (("cell", "run"), values)}), "x").skewness
    deviations = values - np.nanmean(values, 1, keepdims=True)
    expected = np.nanmean(deviations**3, 1) / np.nanstd(values, 1, ddof=1) ** 3
    np.testing.assert_allclose(actual, expected, 1e-6)


@pytest.mark.parametrize("runs", [2, 5])
def test_regression_intervals_cover(runs):
    """The data are simulated from the regression model, so the true effect is known."""
    rng, design = np.random.default_rng(1), Design("AB", {"mean": [1, 1], "effect": [1, -1]})
    covered = []
    for _ in range(60):
        log_odds = np.array([[0.5], [-0.5]]) + 0.8 * rng.normal(size=(2, runs))
        successes = rng.binomial(150, 1 / (1 + np.exp(-log_odds)))
        actual = _fit_design(design, successes, np.full_like(successes, 150))
        covered += list((actual["low"] <= [0, 0.5]) & (actual["high"] >= [0, 0.5]))
    assert np.mean(covered) >= 0.95 - 2 * 0.02


def test_claim_intervals_cover(lexicon_result, context_result, monkeypatch):
    calls = []

    def record_estimate(values, limits=None):
        calls.append((values, limits))
        return claim.Estimate(0, -1, 1)

    for module in (claim, context_claims, lexicon_claims):
        monkeypatch.setattr(module, "estimate_mean", record_estimate)
    grid = fastevo.frontier(staged=True, runs=40, seed=1)  # The grid that the claims use.
    surfaces = [lexicon_claims.EffortSurface(grid.sel(learning=k)) for k in ("unstaged", "staged")]
    for *_, test in lexicon_claims.UNSTAGED_CLAIMS:
        test(surfaces[0])
    for *_, test in lexicon_claims.STAGED_CLAIMS:
        test(*surfaces)
    lexicon_claims._check_linearity(
        lexicon_result.greenberg_b.sel(learning="unstaged", meanings=20)
    )
    for *_, test in context_claims.CLAIMS:
        test(context_claims.ChainStatistics(context_result))
    assert len(calls) >= 50
    for runs in (2, 5, 20):
        rates = []
        for values, limits in calls:
            actual = claim.compute_mean_interval(draw_samples(values, runs, 1000), limits)
            rates.append(
                float(compute_coverage(actual.low, actual.high, values.astype(float).mean()))
            )
        assert_covers(np.array(rates), 0.85)

"""Analyses, tables and figures of the built-in models' results."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers.jobs import run_small_job
from helpers.paths import ROOT
from scipy import stats

import fastevo
from fastevo.models.lexicon.analysis import _compute_binomial_cdf
from fastevo.storage import chunks

NAN = np.nan


@pytest.fixture
def fixed_result():
    """Meanings 2, 3, 4 × noise 1, 2, 3 × two runs, with a budget of 1,000."""
    result = fastevo.frontier(meanings="2:4", noise="1:3", runs=2, max_games=1000)
    result.games[0] = [
        [[0, 0], [10, 30], [NAN, NAN]],
        [[0, 0], [NAN, NAN], [NAN, NAN]],
        [[0, 0], [500, NAN], [NAN, NAN]],
    ]
    return result


def test_frontier_matches_expected_values(fixed_result):
    actual = (
        fastevo.tractability(fixed_result, [9, 10, 500])
        .squeeze("learning")
        .transpose("effort", "noise")
    )
    np.testing.assert_array_equal(actual.frontier, [[4, NAN, NAN], [4, 2, NAN], [4, 4, NAN]])
    np.testing.assert_array_equal(actual.lower_bound, [[1, 0, 0], [1, 0, 0], [1, 1, 0]])
    np.testing.assert_array_equal(fastevo.tractability(fixed_result).frontier[0], [4, 4, NAN])
    with pytest.raises(fastevo.InputError, match="budget of 1,000"):
        fastevo.tractability(fixed_result, 1001)


def test_convergence_matches_expected_values(fixed_result):
    actual = fastevo.convergence(fixed_result).sel(noise=2).squeeze()
    np.testing.assert_array_equal(
        actual[["share_converged", "mean_games", "effort"]].to_dataarray(),
        [[1, 0, 0.5], [20, NAN, 500], [20, 1000, 750]],
    )


def test_frontier_interval_and_unbroken_match_expected_values():
    """With 100 runs, counts up to 39 and from 62 differ significantly from one half."""
    counts = {
        "sharp": ([100, 100, 0, 0, 0], [3, 3, 3, 3]),
        "sawtooth": ([100, 45, 100, 55, 40], [5, 4, 6, 2]),
        "all": ([100] * 5, [6, 6, 6, 6]),
        "none": ([39, 0, 0, 0, 0], [NAN] * 4),
        "uncertain": ([40, 0, 0, 0, 0], [NAN, NAN, 2, NAN]),
        "gap": ([0, 0, 62, 0, 0], [4, NAN, 4, NAN]),
    }
    converged = np.array([row for row, _ in counts.values()])[..., None] > np.arange(100)
    dims = ("noise", "meanings", "run")
    result = xr.Dataset(
        {"games": (dims, np.where(converged, 5, NAN)), "converged": (dims, converged)},
        {"meanings": np.arange(2, 7), "max_games": 10},
    )
    actual = fastevo.tractability(result.isel(meanings=[3, 0, 4, 1, 2]))
    np.testing.assert_array_equal(
        actual[["frontier", "low", "high", "unbroken"]].to_dataarray().T,
        [expected for _, expected in counts.values()],
    )


def parse_table_rows(output):
    lines = output.splitlines()
    return [line.split() for line in lines if {"staged", "unstaged"} & set(line.split()[:4])]


def test_budget_exhaustion_is_distinguished_from_deadlock(invoke_cli):
    output = invoke_cli(
        "frontier --meanings 100,120 --noise 2,4 --staged --max-games 17000,500000 --runs 8 "
        "--seed 1 --no-plot --out a.h5"
    ).stdout
    result = fastevo.load("a.h5")
    means, gain = fastevo.convergence(result), fastevo.staging_gain(result)
    shares = means.share_converged + means.share_deadlocked + means.share_out_of_budget
    np.testing.assert_allclose(shares, 1)
    low_budget_gain = gain.sel(max_games=17_000, meanings=100, noise=2)
    assert (
        low_budget_gain.share_converged == -low_budget_gain.share_out_of_budget < 0
    )  # Staging appears worse.
    assert (gain.share_converged.sel(max_games=500_000) >= 0).all()
    assert (gain.share_converged.sel(max_games=500_000, noise=4) > 0.5).all()
    limited = fastevo.tractability(result).budget_limited.sel(learning="staged")
    assert limited.sel(max_games=17_000).all() and not limited.sel(max_games=500_000).any()
    expected = ["17000", "2", "staged", "<100*", "<100", "<100", "0%", "0%", "100%", "–"]
    assert expected in parse_table_rows(output)
    assert "budget of 17,000 games" in invoke_cli("show a.h5 --max-games 17000").stdout


@pytest.mark.slow
def test_table_has_every_cell_and_labels_its_sizes(invoke_cli):
    output = invoke_cli(
        "frontier --meanings 2,16,30 --noise 2,3,4,6 --eta 0.8,0.9 --staged --seed 1 --no-plot"
    ).stdout
    rows = {tuple(row[:3]): row for row in parse_table_rows(output)}
    assert len(rows) == 16 and "Left out" not in output and "at 30" in output
    table = fastevo.summary(fastevo.load("frontier.h5"))
    assert table.index.names == ["eta", "noise", "learning"]
    for learning, expected in (("unstaged", 0.08), ("staged", 0.87)):
        share = table.share_converged_at_30[0.9, 6, learning]
        assert share == pytest.approx(expected, abs=0.12)
        assert rows["0.9", "6", learning][-4] == f"{share:.0%}"


def test_main_job_table_fits_80_columns(invoke_cli):
    output = invoke_cli("frontier --max-meanings 30 --staged --runs 10 --seed 1 --no-plot").stdout
    assert len(parse_table_rows(output)) == 42 and "to ≥30" in output
    assert max(map(len, output.splitlines())) <= 80


@pytest.mark.slow
def test_table_note_lists_omitted_values(invoke_cli):
    output = invoke_cli("frontier --meanings 2,3 --noise 1:33 --staged --runs 1 --no-plot").stdout
    omitted = re.search(r"Left out: noise ([\d,\s]+)", output)[1].replace(",", " ").split()
    printed = {row[0] for row in parse_table_rows(output)}
    assert sorted(map(int, [*omitted, *printed])) == list(range(1, 34))
    assert len(fastevo.summary(fastevo.load("frontier.h5"))) == 66


def test_staging_gain_is_paired_by_run():
    result = fastevo.frontier(meanings=4, noise=3, staged=True, runs=4, max_games=1000).squeeze()
    result["games"][:] = [[100, 500, NAN, NAN], [110, 512, 300, NAN]]
    gain = fastevo.staging_gain(result)
    assert (gain.share_converged, gain.mean_games, gain.effort) == (0.25, 11, -678 / 4)
    assert gain.mean_games_high.isnull()  # Two pairs are too few.
    spread = fastevo.frontier(meanings=4, noise=3, staged=True, runs=5, max_games=1000).squeeze()
    spread["games"][:] = [[100, 300, 500, 700, 900], [109, 310, 511, 712, 913]]
    expected = 11 + 2.7764 * (2.5 / 5) ** 0.5
    assert float(fastevo.staging_gain(spread).mean_games_high) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(fastevo.InputError, match="staged and unstaged"):
        fastevo.staging_gain(result.sel(learning="staged"))


@pytest.fixture(scope="module")
def lexicon_result():
    return fastevo.frontier(meanings=[5, 10, 15], noise=[3, 6], staged=True, runs=12, seed=1)


@pytest.fixture(scope="module")
def context_result():
    return fastevo.evolve(condition="A,B,C,D", generations=120, runs=12, seed=1)


LEXICON_ANALYSES = [fastevo.convergence, fastevo.tractability, fastevo.staging_gain]
CONTEXT_ANALYSES = [fastevo.equilibrium, fastevo.transitions, fastevo.regression]


def assert_datasets_close(actual, expected):
    actual, expected = (x.reset_coords(drop=True) for x in (actual, expected))
    xr.testing.assert_allclose(
        actual.transpose(*expected.dims), expected.transpose(*expected.dims), atol=1e-4
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("analysis", LEXICON_ANALYSES + CONTEXT_ANALYSES)
def test_analysis_is_invariant_to_absent_runs_transposition_and_chunking(
    analysis, lexicon_result, context_result, monkeypatch
):
    result = lexicon_result if analysis in LEXICON_ANALYSES else context_result
    subset = result.isel(run=slice(8))
    expected_all, expected = analysis(result), analysis(subset)
    assert_datasets_close(analysis(result.where(result.run < 8)), expected)
    concatenated = analysis(xr.concat([subset, result], "seed", join="outer"))
    assert_datasets_close(concatenated.isel(seed=0), expected)
    assert_datasets_close(concatenated.isel(seed=1), expected_all)
    assert_datasets_close(analysis(result.transpose()), expected_all)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 20_000 if result is context_result else 5000)
    assert_datasets_close(analysis(result), expected_all)


def test_frontier_ignores_sizes_without_runs(lexicon_result):
    selection = lexicon_result.where((lexicon_result.meanings == 10) & (lexicon_result.noise == 3))
    actual = fastevo.tractability(selection).sel(learning="staged")
    np.testing.assert_array_equal([actual.frontier, actual.unbroken], [[10, NAN]] * 2)
    assert actual.lower_bound.values.tolist() == [True, False]
    assert fastevo.convergence(selection).share_converged.count() == 2


SELECTIONS = {
    "one run": lambda r: r.isel(run=0),
    "one cell": lambda r: r.isel({d: 0 for d in r.dims if d in ("condition", "learning", "noise")}),
    "one of each": lambda r: r.isel({dim: -1 for dim in r.dims if dim != "run"}),
    "reversed": lambda r: r.isel(dict.fromkeys(r.dims, slice(None, None, -1))).transpose(),
    "no run": lambda r: r.isel(run=[]),
    "all absent": lambda r: r.where(r.run < 0),
    "means": lambda r: r.drop_vars("outcome", errors="ignore").mean("run"),
    "seeds": lambda r: xr.concat([r, r.isel(run=[0, 1])], "seed", join="outer"),
    "one variable": lambda r: r[list(r.data_vars)[:1]],
    "an array": lambda r: r[next(iter(r.data_vars))],
    "no attributes": lambda r: r.drop_attrs(),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("selection", SELECTIONS)
def test_selection_is_analyzed_or_error_names_requirement(
    selection, lexicon_result, context_result
):
    figures = [fastevo.summary, fastevo.plot, fastevo.plot_sweep, fastevo.plot_phase]
    success_count = 0
    for result, analyses in (
        (lexicon_result, [*LEXICON_ANALYSES, fastevo.plot_diversity]),
        (context_result.sel(condition=["A", "D"]), [*CONTEXT_ANALYSES, fastevo.plot_chain]),
    ):
        for analysis in analyses + figures:
            try:
                analysis(SELECTIONS[selection](result))
                success_count += 1
            except fastevo.InputError as error:
                assert re.search(
                    "this (analysis requires|figure requires|selection)|result of fastevo",
                    str(error),
                )
    assert bool(success_count) == (selection not in ("no run", "means", "an array"))


def test_equilibrium_rejects_single_generation(context_result):
    with pytest.raises(fastevo.InputError, match="to have the dimension 'generation'"):
        fastevo.equilibrium(context_result.isel(generation=-1))


def test_games_heatmap_masks_cells_without_convergence(fixed_result):
    times = fastevo.plot_frontier(fixed_result).axes[1].collections[0].get_array()
    np.testing.assert_array_equal(times.mask, [[0, 0, 1], [0, 1, 1], [0, 0, 1]])


def test_belief_plot_marks_partner_changes():
    lines = fastevo.plot_beliefs(fastevo.evolve(condition="G", generations=2, runs=2)).axes[0].lines
    assert [line.get_xdata()[0] for line in lines[3:]] == [30.5, 60.5]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "command",
    [
        "frontier --meanings 3 --noise 2 --runs 1",
        "frontier --meanings 3,4 --noise 9,10 --max-games 1 --runs 2",
        "frontier --meanings 12 --noise 4 --network complete,ring --staged --runs 2",
        "frontier --meanings 3,4 --noise 2,3 --eta 0.1:0.9:0.1 --staged --runs 2",
        "trace --meanings 3 --max-games 1 --runs 1",
        "trace --meanings 3,5 --max-games 77,200 --staged --runs 2",
        "evolve --generations 1 --runs 1 --condition A",
        "evolve --generations 3,5 --runs 2 --rounds 30,60 --condition C,G",
        "evolve --generations 3 --runs 2 --concentration grid,1 --partners 30xfirst,3xdrawn",
        "evolve --generations 3 --runs 2 --features 2x2,2x3 --alphabet 2 --condition B",
    ],
)
def test_show_plot_and_export_accept_any_result_shape(command, invoke_cli, working_directory):
    assert "seed" in invoke_cli(f"{command} --out a.h5").stdout
    assert (working_directory / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "engine_version: " in invoke_cli("show a.h5").stdout
    invoke_cli("export a.h5")
    assert pd.read_csv("a-csv/chain.csv").chain.is_unique


@pytest.mark.slow
def test_plot_command_accepts_formats_kinds_and_selections(invoke_cli, working_directory):
    run_small_job("frontier", out="a.h5")
    run_small_job("evolve", out="b.h5")
    invoke_cli("plot a.h5 --out a.svg --network complete --effort 500,900")
    assert "frontier at 900 games" in (working_directory / "a.svg").read_text()
    invoke_cli("plot a.h5 --kind diversity --out a.pdf")
    assert (working_directory / "a.pdf").read_bytes().startswith(b"%PDF")
    for kind in ("shares", "beliefs", "equilibrium"):
        assert f"b-{kind}.png" in invoke_cli(f"plot b.h5 --kind {kind} --rationality 2").stdout
    assert "one of this result's: 1.0, 2.0" in invoke_cli("plot b.h5 --rationality 3", 2).stderr
    assert "requires a result of evolve" in invoke_cli("plot a.h5 --kind shares", 2).stderr


def test_languages_command_lists_eight_compositional_languages(invoke_cli):
    lines = invoke_cli("languages").stdout.splitlines()
    assert sum(" compositional " in line for line in lines) == 8


def build_result_with_successes(successes):
    """Build a result with a one-feature language in `successes` generations of each window."""
    result = fastevo.evolve(runs=successes.sizes["run"], rounds=3)
    is_success = (result.generation > 200 - successes).broadcast_like(result.success)
    is_success = is_success.transpose(..., "generation").copy()
    is_success[..., 50:] = np.random.default_rng(1).permuted(is_success[..., 50:].values, axis=-1)
    result = result.drop_vars("most_probable_language")
    result["class_share"] = (
        xr.where(
            is_success, result.language_class == "one-feature", result.language_class == "hybrid"
        )
        .transpose(*result.class_share.dims)
        .astype(float)
    )
    return result


def test_regression_matches_lme4():
    successes = pd.read_csv(ROOT / "tests/data/reference/one_feature_wins.csv").set_index(
        ["condition", "run"]
    )
    fits = fastevo.regression(build_result_with_successes(successes.one_feature.to_xarray()))
    for model, term, estimate, error in pd.read_csv(ROOT / "tests/data/reference/glmer.csv").values:
        fit = fits.sel(term=f"intercept {model}" if "intercept" in term else term)
        if term.startswith("sd"):
            assert float(fit.chain_sd) == pytest.approx(estimate, abs=0.01)
        else:
            assert float(fit.estimate) == pytest.approx(estimate, abs=0.01)
            assert float(fit.standard_error) == pytest.approx(error, rel=0.05)


@pytest.mark.parametrize(
    ("successes", "expected_message"),
    [
        ([70], "one run"),
        ([150, 150], "constant in a condition"),
        ([0, 150], "constant in each chain"),
    ],
)
def test_regression_reports_why_no_fit_exists(successes, expected_message):
    fits = fastevo.regression(build_result_with_successes(xr.DataArray(successes, dims="run")))
    assert fits.estimate.isnull().all()
    assert all(expected_message in note for note in fits.note.values)


@pytest.mark.slow
def test_identical_chains_reduce_to_ordinary_logistic_regression():
    fit = fastevo.regression(build_result_with_successes(xr.DataArray([50] * 4, dims="run"))).sel(
        term="intercept A-D"
    )
    assert float(fit.estimate) == pytest.approx(np.log(1 / 2), abs=1e-3)
    assert float(fit.standard_error) == pytest.approx((16 * 150 * 2 / 9) ** -0.5, rel=1e-2)


@pytest.mark.slow
def test_regression_contrasts_arbitrary_conditions(context_result):
    paper_estimates = fastevo.regression(context_result).estimate
    actual = fastevo.regression(context_result.sel(condition=["A", "B"]))
    assert list(actual.term.values) == ["intercept A", "B less A"]
    effect = -2 * (
        paper_estimates.sel(term="context type") - paper_estimates.sel(term="type x unshared")
    )
    assert float(actual.estimate[1]) == pytest.approx(float(effect), abs=0.03)
    extended = xr.concat(
        [context_result, context_result.isel(condition=[0]).assign_coords(condition=["E"])],
        "condition",
    )
    actual = fastevo.regression(extended)
    assert set(actual.model.values) == {"A-D", "contrasts"}
    assert float(actual.estimate.sel(term="E less A")) == pytest.approx(0, abs=1e-3)


def test_regression_rejects_single_condition():
    with pytest.raises(fastevo.InputError, match="two or more conditions"):
        fastevo.regression(fastevo.evolve(condition="A", runs=2, generations=4))


def test_binomial_cdf_matches_scipy():
    runs = np.array([0, 1, 7, 7, 100, 100, 100, 5000, 10**6])
    successes = np.array([0, 0, 2, 7, 0, 40, 60, 2430, 499_000])
    expected = stats.binom.cdf(successes, runs, 0.5)
    np.testing.assert_allclose(_compute_binomial_cdf(successes, runs), expected, rtol=1e-5)

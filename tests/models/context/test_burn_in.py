"""The burn-in window, and the analyses that require settled chains."""

import numpy as np
import pytest
import xarray as xr

import fastevo


@pytest.fixture(scope="module")
def unsettled_result():
    return fastevo.evolve(condition="D", rationality=3, seed=1)


@pytest.fixture(scope="module")
def paper_result():
    return fastevo.evolve(rationality=[1, 1.4], seed=1)


def select_one_feature(values):
    return values.sel(language_class="one-feature").item()


@pytest.mark.slow
def test_unsettled_chains_settle_with_generations_needed(unsettled_result):
    actual = fastevo.equilibrium(unsettled_result)
    assert not actual.settled.item()
    assert actual.class_share.isnull().all() and actual.success.isnull().all()
    assert select_one_feature(actual.window_share) == pytest.approx(0.6, abs=0.15)
    generations_needed = int(actual.generations_needed.item())
    longer = fastevo.evolve(
        condition="D",
        rationality=3,
        generations=generations_needed,
        thin=generations_needed // 200,
        runs=24,
        seed=1,
    )
    actual = fastevo.equilibrium(longer)
    assert actual.settled.item()
    assert select_one_feature(actual.class_share) == pytest.approx(0.1, abs=0.08)


@pytest.mark.slow
def test_table_shows_window_and_unsettled_status(unsettled_result, invoke_cli):
    fastevo.save(unsettled_result, "a.h5")
    lines = invoke_cli("show a.h5").stdout.splitlines()
    assert "generations 51 to 200" in lines[0]
    generations_needed = fastevo.equilibrium(unsettled_result).generations_needed.item()
    row = next(line for line in lines if line.startswith("D "))
    assert row.split() == ["D", *"–" * 7, "no:", "try", f"{generations_needed:,.0f}"]


@pytest.mark.slow
def test_paper_conditions_are_settled(paper_result):
    actual = fastevo.equilibrium(paper_result)
    assert actual.settled.all() and actual.generations_needed.isnull().all()
    expected = paper_result.class_share.sel(generation=slice(51, None)).mean(["generation", "run"])
    np.testing.assert_allclose(actual.class_share, expected, atol=1e-5)
    assert fastevo.regression(paper_result).estimate.notnull().all()


def test_memory_is_autocorrelation_at_half_the_burn_in(unsettled_result):
    share = unsettled_result.class_share.squeeze().astype(float).values
    a, b = (x - x.mean((0, 1)) for x in (share[:, 50:175], share[:, 75:]))
    expected = (a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum())
    assert fastevo.equilibrium(unsettled_result).memory.item() == pytest.approx(expected)


@pytest.mark.parametrize("dropped", [[], ["most_probable_language"]])
@pytest.mark.parametrize("start", ["one-feature", "random"])
def test_constant_chains_are_not_settled(start, dropped):
    result = fastevo.evolve(condition="A", rationality=20, initial_language=start, runs=5, seed=1)
    assert not fastevo.equilibrium(result.drop_vars(dropped)).settled.item()


@pytest.mark.slow
def test_chains_with_too_few_stored_generations_are_not_settled():
    result = fastevo.evolve(condition="A", generations=[2, 200], runs=30, seed=1)
    actual = fastevo.equilibrium(result).squeeze()
    assert actual.settled.values.tolist() == [False, True]
    assert actual.generations_needed[0] == 200
    actual = fastevo.equilibrium(result.sel(generations=200, generation=[100, 200]))
    assert not actual.settled.item() and actual.generations_needed.item() >= 800


@pytest.mark.slow
def test_window_uses_each_cells_stored_generations():
    result = fastevo.evolve(condition="C", generations=[120, 200], thin=[1, 7], runs=30, seed=1)
    actual = fastevo.equilibrium(result).squeeze()
    assert actual.settled.all()
    for last, thin, first in ((120, 1, 31), (200, 1, 51), (120, 7, 35), (200, 7, 56)):
        cell, window = actual.sel(generations=last, thin=thin), np.arange(first, last + 1, thin)
        window_shares = result.class_share.sel(
            generations=last, thin=1, generation=window
        ).squeeze()
        window_shares = window_shares.mean("generation")
        assert (cell.window_start, cell.window_end) == (window[0], window[-1])
        np.testing.assert_allclose(cell.class_share, window_shares.mean("run"), atol=1e-6)
        error = window_shares.std("run", ddof=1) / 30**0.5
        np.testing.assert_allclose(cell.class_share_error, error, atol=1e-6)


@pytest.mark.slow
def test_regression_is_nan_for_unsettled_chains():
    fits = fastevo.regression(fastevo.evolve(condition="C,D", rationality=2.5, runs=30, seed=1))
    assert fits.estimate.isnull().all() and fits.p_value.isnull().all()
    assert fits.window_estimate.notnull().all()
    assert "the chains of C, D have not settled: try" in fits.note.values[0]


def test_transitions_match_expected_values():
    classes = np.array([[0, 0, 1, 1, 1, 0], [0, 1, 0, 0, 0, 0]])
    dims = ("run", "generation", "language_class")
    labels = {"generation": np.arange(1, 7), "language_class": ["a", "b", "unseen"]}
    result = xr.Dataset({"class_share": (dims, np.eye(3)[classes])}, labels)
    actual = fastevo.transitions(result, burn_in=0)
    np.testing.assert_allclose(actual.rate, [[4 / 6, 2 / 6, 0], [2 / 4, 2 / 4, 0], [np.nan] * 3])
    np.testing.assert_allclose(actual.visits, [6, 4, 0])
    assert fastevo.transitions(result).visits.sum() == 8


def test_equilibrium_is_stationary_under_transition_rates(paper_result):
    rates = fastevo.transitions(paper_result).rate.transpose(..., "from_class", "to_class").values
    shares = fastevo.equilibrium(paper_result).class_share.values[..., None, :]
    np.testing.assert_allclose(shares @ rates, shares, atol=0.002)
    with pytest.raises(fastevo.InputError, match="`thin` 1"):
        fastevo.transitions(paper_result.isel(generation=slice(None, None, 2)))

"""`fit_learner`, against enumeration and on simulated participants."""

import numpy as np
import pandas as pd
import pytest
from helpers import literal_oracle
from helpers.simulated_trials import FEATURES, SIGNAL, create_table, simulate_trials
from scipy import stats
from scipy.optimize import differential_evolution

import fastevo
import fastevo.primitives as fp
from fastevo.analysis.profile_likelihood import maximize_profile

pytestmark = pytest.mark.slow

PRIORS = ["classes", "uniform", "fitted"]
WORLD = fp.create_world("3x3", literal=True)
UNIFORM_WORLD = fp.create_world("3x3", "uniform", literal=True)


def fit_trials(trials, **options):
    return fastevo.fit_learner(trials, FEATURES, SIGNAL, **options)


def enumerate_class_sums(world, trials, error):
    """Return each class's likelihood [phase, participant, class], summed over its languages."""
    geometry, sums = world.geometry, []
    shape, meanings = (world.meaning_count, world.signal_count), np.arange(world.meaning_count)
    for _, rows in trials.groupby("participant"):
        for selected in rows[rows.phase == "train"], rows:
            pairs = selected[["meaning", "signal"]].to_numpy()
            logs = literal_oracle.compute_log_likelihoods(pairs, shape, error)
            likelihood = np.exp(logs[meanings, geometry.languages].sum(1))
            sums.append(np.bincount(geometry.classes, likelihood, 5))
    return np.reshape(sums, (-1, 2, 5)).swapaxes(0, 1)


def compute_log_likelihood(class_sums, bits):
    before, after = np.log(class_sums @ 2.0 ** -np.nan_to_num(np.array(bits, float))).sum(1)
    return after - before


@pytest.mark.parametrize(("features", "alphabet"), [("2x2", None), ("2x2", (3, 2)), ("2x3", 2)])
def test_estimates_and_intervals_are_those_of_enumeration(features, alphabet):
    world = fp.create_world(features, alphabet=alphabet, literal=True)
    inputs = fp.create_world(features, "uniform", alphabet=alphabet, literal=True)
    trials = simulate_trials(np.random.default_rng(1), world, 30, 0.15, 3, inputs)
    fit = fit_trials(trials, prior=PRIORS)
    fitted_bits = fit.filter(like="bits").loc["fitted"].tolist()
    for prior, bits in zip(
        PRIORS, (world.get_class_bits().split(","), [0] * 5, fitted_bits), strict=True
    ):
        row = fit.loc[prior]
        peak, below, above, *ends = (
            compute_log_likelihood(enumerate_class_sums(world, trials, error), bits)
            for error in (*row.error * np.array([1, 0.999, 1.001]), row.error_low, row.error_high)
        )
        assert peak == pytest.approx(row.log_likelihood, abs=1e-8) and peak > max(below, above)
        assert row.aic == pytest.approx(2 * row.parameter_count - 2 * peak)
        if prior == "fitted":  # its profile also maximizes over the bits
            ends = [
                fit_trials(trials, prior=prior, error=error).log_likelihood.item()
                for error in (row.error_low, row.error_high)
            ]
        assert ends == pytest.approx([peak - stats.chi2.ppf(0.95, 1) / 2] * 2, abs=1e-3)
    assert fit.parameter_count.tolist() == [1, 1, 3 if alphabet == 2 else 5]
    assert fit.delta_aic.tolist() == (fit.aic - fit.aic.min()).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_fitted_bits_are_permitted_and_reach_the_global_maximum(seed):
    world = fp.create_world("2x2", class_bits=[0, 1, 2, 6, 3], literal=True)
    trials = simulate_trials(np.random.default_rng(seed), world, 25, 0.1, 3)
    fit = fit_trials(trials, prior="fitted", error=0.1).loc["fitted"]
    fp.create_world("2x2", class_bits=fit.filter(like="bits").tolist(), literal=True)
    sums = enumerate_class_sums(world, trials, 0.1)
    search = differential_evolution(
        lambda bits: -compute_log_likelihood(sums, bits), [(0, 15)] * 5, rng=1, tol=1e-4
    )
    assert fit.log_likelihood > -search.fun - 1e-3
    assert fit.parameter_count == 4 and np.isnan(fit.error_low)


@pytest.mark.parametrize(("world", "prior"), [(WORLD, "classes"), (UNIFORM_WORLD, "uniform")])
def test_intervals_cover_the_error_and_aic_selects_the_prior(world, prior):
    rng, count = np.random.default_rng(2), 150
    fits = pd.DataFrame(
        fit_trials(simulate_trials(rng, world, 20, 0.12, 6), prior=PRIORS[:2]).loc[prior]
        for _ in range(count)
    )
    covered_count = ((fits.error_low < 0.12) & (fits.error_high > 0.12)).sum()
    assert stats.binomtest(covered_count, count, 0.95).pvalue > 0.005
    assert (fits.delta_aic == 0).mean() > 0.95


def test_fitted_prior_is_selected_and_recovered_when_it_generated_the_trials():
    bits = [0, 6, 2, 24, 14]
    world = fp.create_world("3x3", class_bits=bits, literal=True)
    fit = fit_trials(simulate_trials(np.random.default_rng(3), world, 600, 0.1, 3), prior=PRIORS)
    assert fit.aic.idxmin() == "fitted" and fit.note["fitted"] == ""
    assert fit.filter(like="bits").loc["fitted"].tolist() == pytest.approx(bits, abs=1.5)


def test_holistic_has_no_free_bits_above_16_meanings():
    world = fp.create_world("3x3x3")
    trials = simulate_trials(np.random.default_rng(4), world, 12, 0.1, 14)
    columns = [f"column_{index}" for index in range(6)]
    fit = fastevo.fit_learner(trials, columns[:3], columns[3:], prior=PRIORS)
    assert fit.parameter_count.tolist() == [1, 1, 4]
    assert fit.error_low["classes"] < 0.1 < fit.error_high["classes"]
    assert fit.log_likelihood.idxmax() == "fitted"
    fp.create_world("3x3x3", class_bits=fit.filter(like="bits").loc["fitted"].tolist())


def create_trials(train, test):
    rows = [("train", *pair) for pair in train] + [("test", *pair) for pair in test]
    return create_table(WORLD, 10 * [rows])


def test_boundaries_and_unidentified_estimates_are_named():
    pairs = list(enumerate(range(9)))
    fit = fit_trials(create_trials(pairs, pairs), prior=PRIORS)
    assert fit.note.str.contains("error lies on its lower boundary").all()
    assert (fit.error == fit.error_low).all() and fit.error_high.between(1e-3, 0.1).all()
    fit = fit_trials(create_trials(pairs, [(m, (u + 1) % 9) for m, u in pairs]), prior="uniform")
    assert "upper boundary" in fit.note.item() and fit.error.item() == pytest.approx(8 / 9)
    trials = create_trials(pairs[:6], pairs[6:])
    fit = fit_trials(trials, prior=PRIORS)
    assert "error is not identified" in fit.note["uniform"] and np.isnan(fit.error["uniform"])
    assert fit.log_likelihood["uniform"] == pytest.approx(-30 * np.log(9))
    assert "weight of degenerate lies on its lower boundary" in fit.note["fitted"]
    assert "compositional" not in fit.note["fitted"]
    trials.loc[0, ["participant", "phase"]] = 99, "test"
    assert fit_trials(trials).note.item().endswith("1 of the participants had no training trials")
    trials.loc[0, "shape"] = "bal"
    assert "'shape' holds 'bal' in only one row" in fit_trials(trials).note.item()


def test_interval_spans_both_of_two_maxima():
    profile = maximize_profile(
        lambda x: max(-20 * (x - 2) ** 2, -1 - 20 * (x - 6) ** 2), range(1, 9)
    )
    expected = 2, 2 - (1.92073 / 20) ** 0.5, 6 + (0.92073 / 20) ** 0.5, 0
    assert profile == pytest.approx(expected, abs=1e-4)


def test_result_depends_on_neither_row_order_nor_labels():
    trials = simulate_trials(np.random.default_rng(5), WORLD, 12, 0.1, 6)
    variant = trials.sample(frac=1, random_state=1).replace({"k": "NA", "z": "007", "m": "7"})
    variant["phase"] = variant.phase.str.title().astype("category")
    variant["chain"], variant["generation"] = divmod(variant.pop("participant"), 3)
    actual = fit_trials(variant.set_index("chain"), by=["chain", "generation"])
    pd.testing.assert_frame_equal(actual, fit_trials(trials))
    assert actual.attrs["participant_count"] == 12


@pytest.mark.parametrize(
    ("edit", "options", "expected_message"),
    [
        ({}, {"prior": "flat"}, "`prior` is flat, but"),
        ({}, {"error": 0}, "`error` is 0, but"),
        ({}, {"signal": "onset"}, "one position for each feature"),
        ({}, {"by": "shape"}, "'shape' must name one column"),
        ({"phase": "train"}, {}, "holds test in no row"),
        ({"phase": None}, {}, "'phase' is empty in 180 of the rows, first in row 0"),
        ({"vowel": "a"}, {}, "'vowel' must have from 2 to 26 distinct values, but has 1: 'a'"),
        ({"shape": np.arange(180) % 9, "color": np.arange(180) % 4}, {}, "36 meanings"),
    ],
)
def test_invalid_input_is_named(edit, options, expected_message):
    pairs = list(enumerate(range(9)))
    with pytest.raises(fastevo.InputError, match=expected_message):
        trials = create_trials(pairs, pairs).assign(**edit)
        fastevo.fit_learner(trials, **{"features": FEATURES, "signal": SIGNAL} | options)

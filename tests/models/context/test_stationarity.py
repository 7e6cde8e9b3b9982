"""The stationarity test, where class shares or the fraction of languages kept would mislead."""

import numpy as np
import pytest
import xarray as xr

import fastevo
from fastevo.storage import chunks

pytestmark = pytest.mark.filterwarnings("error")

METASTABLE = {"features": "2x2x2", "rationality": 4.5, "initial_language": "holistic"}
LANGUAGE = "most_probable_language"


def build_chains(languages):
    """Build a result from languages[run, generation], whose class is the index modulo 2."""
    dims = ("run", "generation", "language_class")
    variables = {"class_share": (dims, np.eye(2)[languages % 2]), LANGUAGE: (dims[:2], languages)}
    labels = {"generation": 1 + np.arange(languages.shape[1]), "language_class": ["a", "b"]}
    return xr.Dataset(variables, labels)


def draw_independent_languages(dominant_probability, seed=1):
    rng, shape = np.random.default_rng(seed), (20, 200)
    return np.where(rng.random(shape) < dominant_probability, 0, rng.integers(1, 256, shape))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_chains_that_stay_among_hybrids_are_not_settled(seed):
    result = fastevo.evolve(**METASTABLE, condition="A,B", runs=8, seed=seed)
    means = fastevo.equilibrium(result)
    assert not means.settled.any() and means.class_share.isnull().all()
    assert (means.generations_needed >= 1000).all()
    assert not fastevo.equilibrium_structure(result).settled.any()
    assert not fastevo.summary(result).settled.any()
    assert not fastevo.regression(result).settled.any()


@pytest.mark.slow
def test_worlds_of_a_sweep_are_tested_independently(monkeypatch):
    options = {"features": "2x2,2x3,2x2x2", "rationality": [1, 4.5], "condition": "A"}
    result = fastevo.evolve(**METASTABLE | options, runs=12, seed=1)
    means = fastevo.equilibrium(result)
    assert (means.settled == (means.rationality == 1)).all()
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 20_000)
    for features in result.features.values:
        single_world = fastevo.equilibrium(result.sel(features=features).transpose())
        xr.testing.assert_allclose(single_world.memory, means.memory.sel(features=features).T)


def test_memory_of_a_large_world_is_the_kappa_of_its_words():
    rng = np.random.default_rng(1)
    signals = rng.integers(6, size=(20, 200, 6))
    signals[..., :2] = signals[:, :1, :2]
    languages = signals @ 6 ** np.arange(5, -1, -1)
    result = build_chains(languages).assign_coords(features="2x3", alphabet=np.nan)
    before, after = signals[:, 50:175], signals[:, 75:]
    expected_agreement = (np.eye(6)[after].mean((0, 1)) ** 2).sum(1).mean()
    means = fastevo.equilibrium(result)
    assert means.memory == pytest.approx(
        ((before == after).mean() - expected_agreement) / (1 - expected_agreement)
    )
    assert not means.settled


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dominant_probability", [0.8, 0.95])
@pytest.mark.parametrize("burn_in", [None, 0])
def test_independent_draws_are_settled(dominant_probability, burn_in, seed):
    result = build_chains(draw_independent_languages(dominant_probability, seed))
    assert fastevo.equilibrium(result, burn_in).settled


def test_chains_that_return_to_their_own_languages_are_not_settled():
    """All chains have the same class shares, so only the languages differ between them."""
    languages = (draw_independent_languages(0.8) + 2 * np.arange(20)[:, None]) % 256
    assert not fastevo.equilibrium(build_chains(languages)).settled
    assert not fastevo.equilibrium(build_chains(np.zeros((20, 200), int))).settled


@pytest.mark.slow
def test_only_an_asymmetric_prior_lets_one_language_dominate():
    weights = fastevo.languages().prior.values
    favoring = np.where(np.arange(256) == 0, 1000 * weights, weights)
    priors = ["classes", weights.tolist(), favoring.tolist()]
    result = fastevo.evolve(condition="A", prior=priors, bottleneck=2, runs=20, seed=1)
    is_dominant = ((result[LANGUAGE] == 0).mean(["run", "generation"]) > 0.75).squeeze()
    assert is_dominant.sum() == 1
    assert fastevo.equilibrium(result).settled.all()
    assert fastevo.equilibrium_structure(result).settled.all()
    # Under a symmetric prior, the same languages are chains that keep returning to their start.
    result[LANGUAGE].values[:] = draw_independent_languages(0.8)
    assert (fastevo.equilibrium(result).settled == is_dominant).all()


@pytest.mark.slow
def test_suggested_generations_and_burn_in_give_settled_chains():
    options = {"condition": "C,D", "runs": 30, "seed": 1}
    result = fastevo.evolve(**options)
    means = fastevo.equilibrium(result, burn_in=0)
    assert not means.settled.any() and (means.window_start == 1).all()
    generations, burn_in = int(means.generations_needed.max()), int(means.burn_in_needed.max())
    assert fastevo.regression(result, burn_in=0).note[0].item().endswith(f"burn_in={burn_in}")
    longer = fastevo.evolve(**options, generations=generations)
    assert fastevo.equilibrium(longer, burn_in).settled.all()

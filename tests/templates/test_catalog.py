"""The catalog's templates agree with exact solutions and with plain implementations."""

from collections import deque
from importlib import import_module
from itertools import permutations, product

import networkx as nx
import numpy as np
import pytest
from helpers.numpy_lexicons import NumpyLexicons
from helpers.paths import ROOT
from scipy import stats
from scipy.special import gammaln

import fastevo
import fastevo.primitives as fp
from fastevo.templates import TEMPLATES

pytestmark = pytest.mark.slow


def get_model(name):
    return getattr(import_module(f"fastevo.templates.{name}"), name)


def compute_stationary_distribution(transitions):
    return np.linalg.matrix_power(transitions, 2**20)[0]


def assert_mean_matches(values, expected):
    run_means = values.sel(generation=slice(201, None)).mean("generation")
    assert abs(run_means.mean() - expected) < 4 * run_means.std(ddof=1) / run_means.size**0.5


def test_every_template_is_listed_with_its_citation_and_documented(invoke_cli):
    assert {path.stem for path in ROOT.glob("fastevo/templates/[!_]*.py")} == TEMPLATES.keys()
    output, page = invoke_cli("models").stdout, (ROOT / "docs/catalog.md").read_text("utf-8")
    for name, question in TEMPLATES.items():
        spec = get_model(name).spec
        assert question in " ".join(output.split()) and spec.attrs["citation"] in output
        assert spec.default_sweep and f"`{name}`" in page


def compute_regular_share(alpha, bottleneck, learner):
    """Return the stationary share of regular languages, by enumerating every data set."""
    languages = np.array(list(product(range(4), repeat=4)))
    counts = (languages[:, :, None] == np.arange(4)).sum(1)
    log_prior = gammaln(counts + alpha).sum(1)
    pair_probabilities = np.where(languages[:, :, None] == np.arange(4), 0.95, 0.05 / 3) / 4
    data_sets = np.array(list(product(range(16), repeat=bottleneck)))
    likelihood = pair_probabilities.reshape(256, 16)[:, data_sets].prod(2)
    weights = likelihood.T * np.exp(log_prior - log_prior.max())
    if learner == "map":
        weights = weights > weights.max(1, keepdims=True) * (1 - 1e-9)
    transitions = likelihood @ (weights / weights.sum(1, keepdims=True))
    return compute_stationary_distribution(transitions)[counts.max(1) == 4].sum()


@pytest.mark.parametrize(
    ("alpha", "learner", "expected"),
    [(1, "map", 0.8366), (40, "map", 0.8366), (1, "sample", 0.1143)],
)
def test_regularity_matches_its_transition_matrix(alpha, learner, expected):
    assert compute_regular_share(alpha, 3, learner) == pytest.approx(expected, abs=5e-5)
    result = get_model("regularity")(alpha=alpha, learner=learner, bottleneck=3, seed=1)
    assert_mean_matches(result.regular, expected)


@pytest.mark.parametrize(("learner", "extreme_share"), [("sample", 0.5515), ("mean", 0.3394)])
def test_frequency_matches_its_stationary_distribution(learner, extreme_share):
    counts = np.arange(11)
    expected = stats.betabinom.pmf(counts, 10, 0.25, 0.25)
    if learner == "mean":
        transitions = stats.binom.pmf(counts, 10, (counts[:, None] + 0.25) / 10.5)
        expected = compute_stationary_distribution(transitions)
    assert expected[0] + expected[10] == pytest.approx(extreme_share, abs=5e-5)
    result = get_model("frequency")(learner=learner, runs=1000, seed=1)
    for count in counts:
        assert_mean_matches(result.variant_count == count, expected[count])


def sample_committed(rng, agent_count, committed_count):
    committed = set()
    while len(committed) < committed_count:
        committed.add(fp.sample_index(rng, agent_count))
    return committed


def play_minority(rng, network, beta):
    committed = sample_committed(rng, 20, 3)
    inventories = [{"A"} if agent in committed else {"B"} for agent in range(20)]
    for game in range(20 * 30 + 1):
        if all(inventory == {"A"} for inventory in inventories):
            return True, game
        speaker, hearer = fp.sample_pair(rng, network)
        words = sorted(inventories[speaker], reverse=True)
        word = words[fp.sample_index(rng, 2) if len(words) == 2 else 0]
        if word not in inventories[hearer]:
            inventories[hearer] = inventories[hearer] | {word}
        elif beta == 1 or rng.random() < beta:
            inventories[speaker] = inventories[hearer] = {word}
        inventories = [{"A"} if i in committed else words for i, words in enumerate(inventories)]
    return False, np.nan


def play_tipping(rng, network, memory):
    committed = sample_committed(rng, 20, 3)
    memories = {i: deque([0] * memory, memory) for i in range(20) if i not in committed}
    for game in range(20 * 30 + 1):
        if np.mean([np.mean(names) > 0.5 for names in memories.values()]) > 0.9:
            return True, game
        speaker, hearer = fp.sample_pair(rng, network)
        if hearer in memories:
            share = np.mean(memories.get(speaker, 1))
            memories[hearer].append(fp.sample_index(rng, 2) if share == 0.5 else int(share > 0.5))
    return False, np.nan


@pytest.mark.parametrize(
    ("name", "play", "parameter", "values"),
    [("minority", play_minority, "beta", [1.0, 0.7]), ("tipping", play_tipping, "memory", [4, 5])],
)
def test_committed_agents_match_a_plain_implementation_with_the_same_draws(
    name, play, parameter, values
):
    outcomes = set()
    for source, value, seed in product(("complete", "scale-free"), values, range(4)):
        network = fp.create_network(source, 20, seed=seed)
        actual = get_model(name).function.py_func(
            np.random.default_rng(seed), network, 20, 0.15, games_per_agent=30, **{parameter: value}
        )
        np.testing.assert_equal(tuple(actual), play(np.random.default_rng(seed), network, value))
        outcomes.add(actual.tipped)
    assert outcomes == {True, False}


@pytest.mark.parametrize("name", ["minority", "tipping"])
def test_no_committed_agent_never_tips_and_all_tip_at_once(name):
    result = get_model(name)(committed=[0, 1], agents=20, runs=3, seed=1)
    np.testing.assert_equal(result.games.values, [[np.nan] * 3, [0] * 3])


def test_naming_is_slower_and_holds_fewer_words_on_a_ring():
    means = get_model("naming")(agents=60, network="complete,ring", runs=20, seed=1).mean("run")
    complete, ring = (means.sel(network=name) for name in ("complete", "ring"))
    assert ring.games > 5 * complete.games and ring.peak_words < complete.peak_words
    assert get_model("naming")(network=nx.path_graph(2), runs=2).games.values.tolist() == [1, 1]


def compute_joint_communicability(lexicons, value_count):
    """Play every game of a speaker, a hearer and a whole meaning."""
    return np.mean(
        [
            all(
                feature.interpret_form(hearer, feature.produce_form(speaker, value)) == value
                for feature, value in zip(lexicons, meaning, strict=True)
            )
            for speaker, hearer in permutations(range(3), 2)
            for meaning in product(range(value_count), repeat=len(lexicons))
        ]
    )


@pytest.mark.parametrize(
    ("features", "learning", "stages"),
    [(2, "unstaged", [4]), (2, "staged", [2, 3, 4]), (3, "staged", [2, 3])],
)
@pytest.mark.parametrize("seed", range(3))
def test_compositional_matches_numpy_with_the_same_draws(features, learning, stages, seed):
    size, options = stages[-1], {"agents": 3, "eta": 0.8, "start": 2, "theta": 0.7, "target": 0.6}
    outcome = get_model("compositional").function.py_func(
        np.random.default_rng(seed), features, size**features, learning=learning, **options
    )
    rng, games = np.random.default_rng(seed), 0
    initial = [fp.create_lexicons(rng, 3, size, size, 4.0) for _ in range(features)]
    lexicons = [NumpyLexicons([fp.get_matrix(x, agent) for agent in range(3)]) for x in initial]
    for active in stages:
        for feature in lexicons:
            feature.set_active_size(active, active)
        minimum = 0.7 if active < size else np.nextafter(0.6, 1)
        while compute_joint_communicability(lexicons, active) < minimum:
            speaker = fp.sample_index(rng, 3)
            hearer = (speaker + 1 + fp.sample_index(rng, 2)) % 3
            for feature in lexicons:
                value = fp.sample_index(rng, active)
                feature.apply_inhibition(hearer, feature.produce_form(speaker, value), value, 0.8)
            games += 1
            assert games <= outcome.games
    assert games > 5 and outcome == (True, games)


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("regularity", "alpha", 0),
        ("regularity", "error", 1),
        ("regularity", "learner", "mean"),
        ("frequency", "tokens", 0),
        ("frequency", "generations", -1),
        ("minority", "committed", 10),
        ("minority", "beta", -0.5),
        ("minority", "agents", 50_001),
        ("tipping", "memory", 0),
        ("tipping", "games_per_agent", -1),
        ("compositional", "features", 0),
        ("compositional", "eta", 1.5),
        ("naming", "agents", 1),
        ("naming", "samples", -1),
        ("population", "rounds", 0),
        ("population", "error", 1.5),
    ],
)
def test_invalid_parameter_is_refused_before_any_run(name, parameter, value):
    with pytest.raises(fastevo.InputError, match=f"`{parameter}` is {value}, but it must be"):
        get_model(name)(**{parameter: value})


@pytest.mark.parametrize("meanings", [30, 5001**2])
def test_meanings_must_be_a_power_of_the_features(meanings):
    with pytest.raises(fastevo.ModelError, match=f"`meanings` is {meanings}, but .* which is 2"):
        get_model("compositional")(meanings=meanings, runs=1)

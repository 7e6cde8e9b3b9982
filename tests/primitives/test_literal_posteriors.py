"""The backend for literal observations, against enumeration, the factored backend and NumPy."""

import json
import pickle
from collections import Counter

import numpy as np
import pytest
from helpers import literal_oracle
from scipy import stats
from scipy.special import logsumexp

import fastevo
import fastevo.primitives as fp

pytestmark = pytest.mark.slow

# The last two make a class less probable than the family that contains it.
CLASS_BITS = [None, [0, 0, 0, 0, 0], [9, 5, 3, 0, 2], [3, 2, 9, 1, 0]]
ENUMERABLE_WORLDS = [("2x2", None), ("2x3", None), ("2x2", 3), ("2x3", 2), ("2x2", (3, 2))]


def get_bits(world):
    return np.array(world.get_class_bits().split(","), float)


def observe_pairs(world, pairs, error):
    posterior = fp.create_posterior(world)
    for meaning, signal in pairs:
        fp.observe_literal_speaker(posterior, meaning, signal, error)
    return posterior


def sample_pairs(rng, world, count, noise=0.2):
    """Return noisy productions of a language from a random class."""
    grid, signals = world.geometry.grid, rng.permutation(world.signal_count)
    languages = [
        signals[np.resize(blocks, len(grid)) % len(signals)]
        for blocks in (0, *grid.T, np.arange(len(grid)), rng.integers(99, size=len(grid)))
    ]
    languages += 2 * list(world.geometry.compositional[-1:])
    meanings = rng.permutation(np.resize(rng.permutation(len(grid)), count))
    produced = languages[rng.integers(len(languages))][meanings]
    produced = np.where(rng.random(count) < noise, rng.choice(signals, count), produced)
    return list(zip(meanings.tolist(), produced.tolist(), strict=True))


def compute_logs(world, pairs, error):
    shape = world.meaning_count, world.signal_count
    return literal_oracle.compute_log_likelihoods(pairs, shape, error)


def enumerate_log_joint(world, pairs, error):
    geometry = world.geometry
    log_prior = -np.log(2) * get_bits(world)[geometry.classes]
    logs = compute_logs(world, pairs, error)[np.arange(world.meaning_count), geometry.languages]
    return log_prior - logsumexp(log_prior) + logs.sum(1)


def assert_summary(posterior, expected_shares, expected_log_evidence, tolerance=1e-10):
    assert fp.get_class_shares(posterior) == pytest.approx(expected_shares, abs=tolerance)
    assert fp.get_log_evidence(posterior) == pytest.approx(
        expected_log_evidence, rel=1e-12, abs=tolerance
    )


def compute_p_value(observed, probabilities):
    """Return the p-value of a chi-squared test, with rare categories pooled."""
    expected = probabilities * observed.sum()
    groups = np.where(expected < 5, expected.argmin(), np.arange(len(expected)))
    observed, expected = np.bincount(groups, observed), np.bincount(groups, expected)
    assert not observed[expected == 0].any()
    if (expected > 0).sum() == 1:
        return 1.0
    return stats.chisquare(observed[expected > 0], expected[expected > 0]).pvalue


@pytest.mark.parametrize(("features", "alphabet"), ENUMERABLE_WORLDS)
@pytest.mark.parametrize("class_bits", CLASS_BITS)
def test_evidence_and_shares_equal_enumeration(features, alphabet, class_bits):
    world = fp.create_world(features, alphabet=alphabet, class_bits=class_bits, literal=True)
    rng = np.random.default_rng(1)
    for count, error in [(0, 0.1), (3, 0.06), (12, 0.95), (8, 1e-12), (1000, 1e-12), (1000, 0.3)]:
        pairs = sample_pairs(rng, world, count)
        joint = enumerate_log_joint(world, pairs, error)
        shares = np.bincount(world.geometry.classes, np.exp(joint - logsumexp(joint)), 5)
        assert_summary(observe_pairs(world, pairs, error), shares, logsumexp(joint))


@pytest.mark.parametrize(
    ("features", "alphabet"), [("3x3", None), ("2x2x2", None), ("2x3", (4, 3))]
)
def test_evidence_and_shares_equal_the_factored_backend(features, alphabet):
    worlds = [fp.create_world(features, alphabet=alphabet, literal=flag) for flag in (False, True)]
    rng = np.random.default_rng(2)
    for count, error in 4 * [(5, 0.06), (20, 0.2), (20, 1e-12), (1000, 1e-12)]:
        pairs = sample_pairs(rng, worlds[0], count)
        factored, literal = (observe_pairs(world, pairs, error) for world in worlds)
        assert_summary(literal, fp.get_class_shares(factored), fp.get_log_evidence(factored), 1e-8)


@pytest.mark.parametrize("features", ["4x4", "3x3x3", "2x2x2x2", "4x5"])
def test_large_world_equals_the_reference(features):
    world, rng = fp.create_world(features), np.random.default_rng(3)
    for count, error in [(8, 0.06), (30, 0.3), (20, 1e-12), (1000, 1e-12)][
        : 1 if "5" in features else 4
    ]:
        pairs = sample_pairs(rng, world, count, 0.1)
        logs = compute_logs(world, pairs, error)
        expected = literal_oracle.compute_posterior(world.geometry.values, get_bits(world), logs)
        assert_summary(observe_pairs(world, pairs, error), *expected)


def test_classes_keep_their_mass_and_holistic_is_pooled_above_16_meanings():
    masses = np.array([4, 24, 8, 204, 16]) * 2.0 ** -np.array([0, 2, 13, 16, 22])
    masses /= masses.sum()
    for features, expected in ("4x4", masses), ("3x3x3", [*masses[:3], masses[3:].sum(), 0]):
        world = fp.create_world(features)
        assert fp.get_class_shares(fp.create_posterior(world)) == pytest.approx(expected, rel=1e-8)
        holistic = np.roll(np.arange(world.meaning_count), 1)
        assert fp.get_language_class(world, holistic) == (4 if features == "4x4" else 3)


def test_copy_is_independent_and_errors_may_differ():
    world = fp.create_world("3x3x3")
    posterior = observe_pairs(world, [(0, 1), (5, 1)], 0.1)
    copy, log_evidence = fp.copy_posterior(posterior), fp.get_log_evidence(posterior)
    fp.observe_literal_speaker(copy, 7, 2, 0.3)
    assert fp.get_log_evidence(posterior) == log_evidence
    logs = compute_logs(world, [(0, 1), (5, 1)], 0.1) + compute_logs(world, [(7, 2)], 0.3)
    assert_summary(copy, *literal_oracle.compute_posterior((3, 3, 3), get_bits(world), logs))


@pytest.mark.parametrize(("features", "alphabet"), ENUMERABLE_WORLDS)
@pytest.mark.parametrize("class_bits", CLASS_BITS)
def test_draws_and_modes_follow_enumeration(features, alphabet, class_bits):
    world = fp.create_world(features, alphabet=alphabet, class_bits=class_bits, literal=True)
    geometry, rng, p_values = world.geometry, np.random.default_rng(4), []

    def count_draws(function, posterior, count):
        indices = [function(rng, posterior) @ geometry.digit_weights for _ in range(count)]
        return np.bincount(indices, minlength=geometry.size)

    # At the last error, each observation has exactly 1 bit of evidence, so classes tie.
    for error in 3 * [0.06, 0.5, (world.signal_count - 1) / (world.signal_count + 1)]:
        pairs = sample_pairs(rng, world, rng.integers(2, 3 * world.meaning_count), 0.05)
        joint = enumerate_log_joint(world, pairs, error)
        posterior, is_mode = observe_pairs(world, pairs, error), joint > joint.max() - 1e-9
        draws = count_draws(fp.sample_language, posterior, 1000)
        p_values.append(compute_p_value(draws, np.exp(joint - logsumexp(joint))))
        modes = count_draws(fp.find_map_language, posterior, 500)
        assert not modes[~is_mode].any()
        p_values.append(compute_p_value(modes[is_mode], np.full(is_mode.sum(), 1 / is_mode.sum())))
    assert min(p_values) > 1e-5  # of 360 in all


@pytest.mark.parametrize("features", ["4x4", "3x3x3"])
def test_large_world_draws_follow_the_class_shares_and_the_mode_generalizes(features):
    world, rng = fp.create_world(features), np.random.default_rng(5)
    language = world.geometry.compositional[100]
    meanings = rng.permutation(world.meaning_count)
    posterior = observe_pairs(world, zip(meanings[:5], language[meanings], strict=False), 0.1)
    classes = Counter(
        fp.get_language_class(world, fp.sample_language(rng, posterior)) for _ in range(2000)
    )
    observed = np.array([classes[index] for index in range(5)])
    assert compute_p_value(observed, fp.get_class_shares(posterior)) > 1e-3
    posterior = observe_pairs(world, zip(meanings[:-4], language[meanings], strict=False), 0.1)
    assert fp.find_map_language(rng, posterior).tolist() == language.tolist()


@pytest.mark.parametrize(
    "observe",
    [
        lambda posterior: fp.observe_literal_listener(posterior, [0, 1], 0, 0, 0.1),
        lambda posterior: fp.observe_pragmatic_speaker(posterior, [0, 1], 0, 0, 0.1, 1.0),
        lambda posterior: fp.observe_listener_by_type(posterior, 0, 0, 0.1),
        lambda posterior: fp.observe_likelihood(posterior, np.ones(256)),
    ],
)
def test_other_observations_are_refused(observe):
    for world in fp.create_world("4x4"), fp.create_world("2x2", literal=True):
        posterior = fp.create_posterior(world)
        with pytest.raises(fastevo.InputError, match="supports only observe_literal_speaker"):
            observe(posterior)
        assert fp.get_log_evidence(posterior) == pytest.approx(0, abs=1e-12)


def test_agent_of_a_large_world_can_speak_pragmatically():
    s1 = fp.compute_s1(fp.create_world("3x3x3"), np.arange(27), [25, 26], 26, 0.1, 1.0)
    assert s1 == pytest.approx(np.array([*[0.5] * 25, 0.1, 0.9]) / 13.5)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"features": "9x9x9x9"}, "6,561 meanings, and the limit is 27"),
        ({"features": "3x3x3", "alphabet": 26}, "17,576 signals, and the limit is 64"),
        ({"features": "3x9"}, "2,177,280 compositional languages, and the limit is 100,000"),
        ({"features": "4x4", "prior": "coding-length"}, "just the priors classes and uniform"),
        ({"features": "4x4", "class_bits": [0, 0, 0, 0, 30]}, "the excess is 30 bits"),
        ({"features": "4x4", "class_bits": [0, 0, 0, 700, 0]}, "spans 700 bits"),
        ({"features": "3x3x3", "class_bits": [0, 0, 0, 1, 2]}, "equal for hybrid and holistic"),
        ({"features": "3x3", "alphabet": (3, 3, 3)}, "a signal has 2 positions"),
    ],
)
def test_limits_are_refused(options, expected_message):
    with pytest.raises(fastevo.InputError, match=expected_message):
        fp.create_world(**options)


def test_world_keeps_its_alphabets_and_its_backend():
    world = fp.create_world("3x3", alphabet=[4, 2], literal=True)
    assert (world.label, world.signal_count) == ("3x3-alphabet-4_2-literal", 8)
    assert fp.World.from_content(json.loads(json.dumps(world.to_content()))) == world
    assert pickle.loads(pickle.dumps(world)) == world

"""The posterior primitives against enumeration in NumPy, on both backends."""

import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba
import numpy as np
import pytest
from helpers import posterior_oracle as oracle
from scipy.stats import chisquare

import fastevo
from fastevo import primitives as fp
from fastevo.kernels.context.posteriors import cache as world_cache
from fastevo.models.context import backends
from fastevo.primitives import native_world

pytestmark = pytest.mark.slow

CLASSES = ["degenerate", "one-feature", "compositional", "hybrid", "holistic"]
SPARSE_PRIOR = np.where(np.arange(256) % 3, 0, np.random.default_rng(0).random(256))
# Factored worlds must have over 256 languages. The last has more meanings than signals.
WORLDS = {
    "2x2": ("ENUMERATED", {"features": "2x2"}),
    "sparse": ("ENUMERATED", {"features": "2x2", "prior": SPARSE_PRIOR}),
    "steep": ("ENUMERATED", {"features": "2x2", "class_bits": [0, 1200, 1203, 1201, 1202]}),
    "2x3": ("FACTORED", {"features": "2x3"}),
    "odd-bits": ("FACTORED", {"features": "2x3", "class_bits": [5, 1, 4, 0, 2]}),
    "few-signals": ("FACTORED", {"features": "2x3", "alphabet": 2}),
}


class Model:
    """A posterior and its reference, which receive the same random operations."""

    def __init__(self, name):
        self.world, self.pragmatics, prior, self.classes = load_world(name)
        self.posterior, self.reference = fp.create_posterior(self.world), oracle.Posterior(prior)

    def observe_event(self, rng, operation, error, rationality, max_context_size=3, cost=None):
        posterior, pragmatics, world = self.posterior, self.pragmatics, self.world
        context = rng.permutation(world.meaning_count)[: rng.integers(1, max_context_size + 1)]
        meaning, signal = rng.choice(context), rng.integers(world.signal_count)
        if operation == "s0":
            fp.observe_literal_speaker(posterior, meaning, signal, error)
            logs = pragmatics.compute_s0(meaning, error)[signal]
        elif operation == "l0":
            fp.observe_literal_listener(posterior, context, signal, meaning, error)
            logs = pragmatics.compute_l0(context, meaning, error)[signal]
        elif operation == "s1":
            arguments = (context, meaning, signal, error, rationality, cost)
            fp.observe_pragmatic_speaker(posterior, *arguments)
            l0 = pragmatics.compute_l0(context, meaning, error)
            logs = pragmatics.compute_s1(l0, rationality, cost)[signal]
        elif operation == "type":
            fp.observe_listener_by_type(posterior, signal, meaning, error)
            logs = [pragmatics.compute_l0_by_type(t, meaning, error)[signal] for t in range(3)]
        else:
            likelihood = rng.random(len(self.classes)) * (rng.random(len(self.classes)) < 0.9)
            fp.observe_likelihood(posterior, likelihood)
            with np.errstate(divide="ignore"):
                logs = np.log(likelihood)
        self.reference.add_log_likelihood(logs)

    def start_next_partner(self):
        fp.start_next_partner(self.posterior)
        self.reference.start_next_partner()

    def assert_matches(self, rng, tolerance=1e-8):
        joint, log_evidence = self.reference.compute_joint()
        language, context_type = fp.sample_language_and_type(rng, self.posterior)
        assert joint[context_type, self.encode_languages(language)] > 1e-12
        np.testing.assert_allclose(fp.get_type_belief(self.posterior), joint.sum(1), atol=tolerance)
        shares = np.bincount(self.classes, joint.sum(0), 5)
        np.testing.assert_allclose(fp.get_class_shares(self.posterior), shares, atol=tolerance)
        assert fp.get_log_evidence(self.posterior) == pytest.approx(log_evidence, 1e-11, tolerance)
        mode = fp.find_map_language(rng, fp.copy_posterior(self.posterior))
        assert joint.sum(0)[self.encode_languages(mode)] == pytest.approx(joint.sum(0).max(), 1e-5)

    def encode_languages(self, languages):
        shape = (self.world.signal_count,) * self.world.meaning_count
        return np.ravel_multi_index(tuple(np.transpose(languages)), shape)


@cache
def load_world(name):
    backend, options = WORLDS[name]
    world, table = fp.create_world(**options), fastevo.languages(**options)
    assert world.select_backend() is getattr(backends, backend)
    classes = np.array([CLASSES.index(name) for name in table.language_class.values])
    pragmatics = oracle.Pragmatics(options["features"], world.signal_count)
    return world, pragmatics, -np.log(2) * table.bits.values, classes


@numba.njit
def sample_many(rng, posterior, count, is_mode):
    rows = np.empty((count, len(fp.sample_language(rng, posterior)) + 1), np.int64)
    for i in range(count):
        if is_mode:
            language, rows[i, -1] = fp.find_map_language(rng, posterior), 0
        else:
            language, rows[i, -1] = fp.sample_language_and_type(rng, posterior)
        for meaning, signal in enumerate(language):
            rows[i, meaning] = signal
    return rows


def assert_frequencies_match(indices, probabilities):
    """Test `indices` by chi-square, with the rare outcomes pooled in order of probability."""
    assert probabilities[indices].min() > 0
    order = np.argsort(probabilities, kind="stable")
    bins = np.empty(len(order), int)
    bins[order] = np.unique(
        np.cumsum(probabilities[order]) * len(indices) // 100, return_inverse=True
    )[1]
    expected = np.bincount(bins, probabilities) * len(indices)
    observed = np.bincount(bins[indices], minlength=len(expected))
    observed, expected = observed[expected > 0], expected[expected > 0]
    assert len(expected) > 3
    assert chisquare(observed, expected * len(indices) / expected.sum()).pvalue > 1e-4


@pytest.mark.parametrize("seed", [0, 1, 3, 4])
@pytest.mark.parametrize("name", WORLDS)
def test_random_operations_match_enumeration(name, seed):
    """Seeds from 3 on are extreme. With odd seeds, some likelihoods do not factor."""
    rng, model = np.random.default_rng(seed), Model(name)
    errors = [0.06, 0.3, 0.8] if seed < 3 else [1e-300, 1e-12, 0.06, 1 - 1e-12]
    rationalities = [0, 0.5, 1, 4] if seed < 3 else [1, 100, 2000]
    operations = ["s0", "l0", "s1", "s1", "copy"]
    for step in range(48):
        if step == 16:
            operations += ["type", "type", "type", "partner"]
        if step == 36 and seed % 2:
            operations += ["likelihood", "cost", "large"]
        operation, settings = rng.choice(operations), map(rng.choice, (errors, rationalities))
        if operation == "copy":
            original, model.posterior = model.posterior, fp.copy_posterior(model.posterior)
            fp.observe_literal_listener(original, [0, 1], 0, 0, 0.01)
        elif operation == "partner":
            model.start_next_partner()
        elif operation == "cost":
            model.observe_event(
                rng, "s1", *settings, cost=rng.normal(size=model.world.signal_count)
            )
        elif operation == "large":
            model.observe_event(rng, "s1", *settings, max_context_size=model.world.meaning_count)
        else:
            model.observe_event(rng, operation, *settings)
        if step % 8 == 7:
            model.assert_matches(rng, 1e-8 if seed < 3 else 1e-7)


@pytest.mark.parametrize("name", ["2x2", "few-signals"])
def test_long_history_and_many_partners_match_enumeration(name):
    rng, model = np.random.default_rng(1), Model(name)
    for step in range(1500):
        model.observe_event(rng, rng.choice(["s0", "l0", "s1"]), 0.01, 3)
        if step % 5 == 0:
            fp.sample_language(rng, model.posterior)
    model.assert_matches(rng)
    for partner in range(100):
        model.start_next_partner()
        for _ in range(300 if partner == 2 else 2):
            model.observe_event(rng, "type", 1e-9, 1)
        if partner in (2, 5, 6, 99):
            model.assert_matches(rng)
    fp.start_next_partner(model.posterior)
    with pytest.raises(fastevo.InputError, match="has 101 partners, but the limit in this world"):
        fp.get_type_belief(model.posterior)


@pytest.mark.parametrize("name", ["2x2", "sparse", "odd-bits", "few-signals"])
@pytest.mark.parametrize("operations", ["s0 s1 l0 s1", "s1 type type partner type s1"])
def test_draws_follow_the_posterior(name, operations):
    rng, model = np.random.default_rng(2), Model(name)
    for operation in 2 * operations.split():
        fp.sample_language(rng, model.posterior)  # so that the next observation is pending
        if operation == "partner":
            model.start_next_partner()
        else:
            model.observe_event(rng, operation, 0.2, 2)
    draws, (joint, _) = (
        sample_many(rng, model.posterior, 30_000, False),
        model.reference.compute_joint(),
    )
    assert_frequencies_match(
        draws[:, -1] * joint.shape[1] + model.encode_languages(draws[:, :-1]), joint.ravel()
    )


@pytest.mark.parametrize("features", ["2x2", "2x3"])
@pytest.mark.parametrize(
    "class_bits", ["0,0,0,0,0", "3,3,3,0,3", "3,3,3,3,0", "3,0,0,3,3", "3,3,0,3,0", "0,3,0,0,3"]
)
def test_mode_is_uniform_among_ties(features, class_bits):
    rng, world = np.random.default_rng(3), fp.create_world(features, class_bits=class_bits)
    model, posterior = Model(features), fp.create_posterior(world)
    fp.observe_literal_speaker(posterior, 1, 2, 0.1)
    fp.observe_literal_listener(posterior, [0, 3], 1, 0, 0.1)
    logs = (
        model.pragmatics.compute_s0(1, 0.1)[2]
        + model.pragmatics.compute_l0([0, 3], 0, 0.1)[1]
        - np.log(2) * np.array(class_bits.split(","), float)[model.classes]
    )
    is_tied = logs > logs.max() - 1e-9
    modes = model.encode_languages(sample_many(rng, posterior, 3000, True)[:, :-1])
    assert is_tied[modes].all()
    if is_tied.sum() > 3:
        assert_frequencies_match(modes, is_tied / is_tied.sum())


@pytest.mark.parametrize("features", ["3x3", "2x2x2", "2x2x3"])
def test_literal_learning_in_a_large_world_matches_its_closed_form(features):
    """Under a uniform prior, the meanings are independent."""
    rng, world = np.random.default_rng(4), fp.create_world(features, "uniform")
    posterior, count = fp.create_posterior(world), world.signal_count
    likelihood = np.ones((world.meaning_count, count))
    for meaning, signal in rng.integers(count, size=(2 * count, 2)):
        fp.observe_literal_speaker(posterior, meaning, signal, 0.2)
        likelihood[meaning] *= np.where(np.arange(count) == signal, 0.8, 0.2 / (count - 1))
    evidence = likelihood.mean(1).prod()
    assert fp.get_log_evidence(posterior) == pytest.approx(np.log(evidence), 1e-12)
    degenerate = likelihood.prod(0).sum() / float(count) ** world.meaning_count / evidence
    assert fp.get_class_shares(posterior)[0] == pytest.approx(degenerate, 1e-9)
    mode = fp.find_map_language(rng, posterior)
    np.testing.assert_allclose(likelihood[np.arange(len(mode)), mode], likelihood.max(1))


@pytest.mark.parametrize("features", ["3x3", "2x2x2"])
def test_pragmatic_evidence_in_a_large_world_is_that_of_the_learned_language(features):
    rng, world = np.random.default_rng(5), fp.create_world(features)
    language = rng.integers(world.signal_count, size=world.meaning_count) // 2
    pragmatics = oracle.Pragmatics(features, world.signal_count, [language])
    posterior, type_count = fp.create_posterior(world), world.feature_count + 1
    for meaning, signal in 20 * list(enumerate(language)):
        fp.observe_literal_speaker(posterior, meaning, signal, 1e-3)
    start, reference = fp.get_log_evidence(posterior), oracle.Posterior([0.0], type_count)
    for step in range(24):
        context, signal = rng.permutation(world.meaning_count)[:3], rng.integers(4)
        if step % 8 < 3:
            fp.observe_pragmatic_speaker(posterior, context, context[0], signal, 0.1, 2)
            l0 = pragmatics.compute_l0(context, context[0], 0.1)
            reference.add_log_likelihood(pragmatics.compute_s1(l0, 2)[signal])
        else:
            fp.observe_listener_by_type(posterior, signal, context[0], 0.1)
            reference.add_log_likelihood(
                [
                    pragmatics.compute_l0_by_type(t, context[0], 0.1)[signal]
                    for t in range(type_count)
                ]
            )
        if step in (7, 15):
            fp.start_next_partner(posterior)
            reference.start_next_partner()
    joint, log_evidence = reference.compute_joint()
    assert fp.get_log_evidence(posterior) - start == pytest.approx(log_evidence, 1e-10)
    np.testing.assert_allclose(fp.get_type_belief(posterior), joint[:, 0], atol=1e-9)
    assert fp.sample_language(rng, posterior).tolist() == language.tolist()


@pytest.mark.parametrize("name", ["2x2", "2x3", "few-signals"])
def test_language_classes_match_the_table(name):
    world, pragmatics, _, classes = load_world(name)
    indices = np.concatenate([np.flatnonzero(classes == c)[::7][:200] for c in range(5)])
    actual = [fp.get_language_class(world, language) for language in pragmatics.languages[indices]]
    assert actual == classes[indices].tolist()


def test_operations_that_do_not_factor_are_refused_and_change_nothing():
    rng, posterior = np.random.default_rng(0), fp.create_posterior(fp.create_world("3x3"))
    suffix = ".* requires a world of at most 300,000 languages, and this world has 387,420,489"
    with pytest.raises(
        fastevo.InputError, match="`context` has 4 meanings, so S1 does not" + suffix
    ):
        fp.observe_pragmatic_speaker(posterior, [0, 1, 2, 3], 0, 0, 0.1, 1)
    with pytest.raises(fastevo.InputError, match="`cost` differs between signals" + suffix):
        fp.observe_pragmatic_speaker(posterior, [0, 1], 0, 0, 0.1, 1, cost=np.arange(9))
    with pytest.raises(fastevo.InputError, match="`likelihood` does not factor" + suffix):
        fp.observe_likelihood(posterior, [1.0])
    assert fp.get_log_evidence(posterior) == pytest.approx(0, abs=1e-12)
    fp.observe_pragmatic_speaker(posterior, [0, 1], 0, 0, 0.1, 1, cost=np.ones(9))
    assert fp.get_log_evidence(posterior) == pytest.approx(-np.log(9), abs=1e-6)
    for _ in range(6):
        fp.observe_listener_by_type(posterior, 0, 0, 0.1)
        fp.start_next_partner(posterior)
    with pytest.raises(
        fastevo.InputError, match="has 7 partners, but the limit in this world is 6"
    ):
        fp.observe_listener_by_type(posterior, 0, 0, 0.1)
    with pytest.raises(fastevo.InputError, match="is a mixture over the types" + suffix):
        fp.find_map_language(rng, posterior)


@pytest.mark.parametrize(
    ("name", "arguments", "expected_message"),
    [
        ("literal_speaker", (4, 0, 0.1), "`meaning` is 4, but it must be from 0 to 3"),
        ("literal_speaker", (0, -1, 0.1), "`signal` is -1, but"),
        ("literal_speaker", (0, 0, 0.0), "`error` is 0.0, but"),
        ("literal_speaker", (0, 0, np.nan), "`error` is nan, but"),
        ("literal_listener", ([0, 4], 0, 0, 0.1), r"`context\[1\]` is 4, but"),
        ("literal_listener", ([1, 1], 0, 1, 0.1), r"`context\[1\]` is 1, which repeats"),
        ("literal_listener", ([], 0, 1, 0.1), "`context` has the length 0"),
        ("literal_listener", ([0.5, 1], 0, 1, 0.1), "`context` is an array of float64"),
        ("literal_listener", ([0, 1], 0, 64, 0.1), "`guess` is 64, but it must be a meaning in"),
        ("pragmatic_speaker", ([0, 1], 2, 0, 0.1, 1), "`target` is 2, but"),
        ("pragmatic_speaker", ([0, 1], 0, 0, 1, 1), "`error` is 1.0, but"),
        ("pragmatic_speaker", ([0, 1], 0, 0, 0.1, -1), "`rationality` is -1.0, but"),
        ("pragmatic_speaker", ([0, 1], 0, 0, 0.1, 1, [0, 1]), "`cost` has the length 2, but"),
        ("pragmatic_speaker", ([0, 1], 0, 0, 0.1, 1, [0, 0, np.inf, 0]), r"`cost\[2\]` is inf"),
        ("listener_by_type", (0, 4, 0.1), "`guess` is 4, but"),
        ("likelihood", (np.ones(255),), "`likelihood` has the length 255, but there are 256"),
        ("likelihood", (-np.arange(256),), r"`likelihood\[1\]` is -1.0, but"),
        ("likelihood", (SPARSE_PRIOR == 0,), "`likelihood` is 0 for every possible language"),
    ],
)
def test_invalid_observation_is_named_and_changes_nothing(name, arguments, expected_message):
    posterior = fp.create_posterior(load_world("sparse")[0])
    with pytest.raises(fastevo.InputError, match=expected_message):
        getattr(fp, f"observe_{name}")(posterior, *arguments)
    assert fp.get_log_evidence(posterior) == pytest.approx(0, abs=1e-12)


@numba.njit(nogil=True)
def observe_with_distinct_errors(posterior, count):
    for i in range(count):
        fp.observe_pragmatic_speaker(posterior, (0, 1), 0, i % 3, 0.1 + i % 36_000 * 1e-6, 2.0)
    return fp.get_log_evidence(posterior)


@pytest.mark.parametrize("options", [{"features": "2x2"}, {"features": "2x3"}])
def test_results_depend_neither_on_the_cache_nor_on_threads(options):
    """The observations overflow the cache, which the threads fill concurrently."""
    world = fp.create_world(**options, prior="uniform")
    posteriors = [fp.create_posterior(world) for _ in range(3)]
    native = native_world.get_native_world(world)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(observe_with_distinct_errors, posteriors[:2], [40_000] * 2))
    fp.compute_s1(world, [0] * world.meaning_count, [0, 1], 0, 0.1, 1)
    assert native.data.cache_counters[world_cache.IS_FULL]
    assert native_world.get_native_world(world) is not native
    results += [
        observe_with_distinct_errors(p, 40_000) for p in (posteriors[2], fp.create_posterior(world))
    ]
    assert len(set(results)) == 1


@pytest.mark.parametrize("features", ["2x2", "2x3"])
def test_threads_can_share_a_posterior(features):
    world = fp.create_world(features)
    shared, serial = fp.create_posterior(world), fp.create_posterior(world)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(observe_with_distinct_errors, [shared] * 2, [5000] * 2))
    observe_with_distinct_errors(serial, 5000)
    assert fp.get_log_evidence(shared) == pytest.approx(observe_with_distinct_errors(serial, 5000))


def test_posterior_keeps_its_world_alive():
    posterior = fp.create_posterior(fp.create_world("2x3", class_bits=[0, 1, 2, 3, 4]))
    fp.observe_pragmatic_speaker(posterior, [0, 1], 0, 0, 0.1, 1)
    expected = fp.get_class_shares(fp.copy_posterior(posterior))
    native_world._get_loader.cache_clear()
    gc.collect()
    garbage = [np.full(size, -1) for size in range(2000)]  # reuses any freed memory
    np.testing.assert_allclose(fp.get_class_shares(posterior), expected)
    assert garbage
    for duplicate in (copy.copy, pickle.dumps):
        with pytest.raises(TypeError, match="cannot be copied"):
            duplicate(posterior)

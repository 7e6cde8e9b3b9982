"""Worlds too large to enumerate. test_context_kernel.py compares both backends with exact sums."""

import csv
import math
import shutil
from fractions import Fraction
from itertools import permutations, product

import numba
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers.paths import ROOT
from helpers.processes import run_python
from scipy.stats import chisquare

import fastevo
from fastevo.execution import provenance
from fastevo.kernels.context.factored.closed_forms import ROW_SIZE, compute_permanents
from fastevo.kernels.support.simd import store_vector
from fastevo.models.context import backends, batches
from fastevo.models.context.priors import get_partners
from fastevo.models.context.world import get_world

pytestmark = pytest.mark.slow


class BruteForceReference:
    """The model's equations in linear floats, over an array with an axis for each meaning."""

    def __init__(self, detail):
        self.meanings, self.signals = list(detail.meaning.values), list(detail.utterance.values)
        self.error, self.rationality = float(detail.error), float(detail.rationality)
        self.shape = (len(self.signals),) * len(self.meanings)
        self.signal_of = dict(zip(self.meanings, np.indices(self.shape, sparse=True), strict=True))
        self.types = [[f] for f in range(len(self.meanings[0]))] + [range(len(self.meanings[0]))]
        self.classes = self.classify_languages()
        self.prior = (2.0 ** -np.array(detail.class_bits.item().split(","), float))[self.classes]

    def classify_languages(self):
        classes, signals = np.full(self.shape, 3, np.uint8), range(len(self.signals))
        classes[tuple(np.array([*permutations(signals, len(self.meanings))]).T)] = 4
        values = [sorted(set(column)) for column in zip(*self.meanings, strict=True)]
        letters = [sorted(set(column)) for column in zip(*self.signals, strict=True)]
        for order in permutations(range(len(values))):
            codes = (
                permutations(characters, len(values[f]))
                for characters, f in zip(letters, order, strict=True)
            )
            for code in product(*codes):
                words = [
                    "".join(c[values[f].index(m[f])] for c, f in zip(code, order, strict=True))
                    for m in self.meanings
                ]
                classes[tuple(map(self.signals.index, words))] = 2
        for f, feature_values in enumerate(values):
            for code in permutations(signals, len(feature_values)):
                classes[tuple(code[feature_values.index(m[f])] for m in self.meanings)] = 1
        classes[(signals,) * len(self.meanings)] = 0
        return classes

    def compute_l0(self, m, u, distractors):
        named = self.signal_of[m] == u
        probability = np.where(named, 1 - self.error, self.error)
        return sum(
            np.where(named == (self.signal_of[d] == u), 0.5, probability) for d in distractors
        ) / len(distractors)

    def compute_s1(self, m, distractors):
        powers = [
            self.compute_l0(m, u, distractors) ** self.rationality for u in range(len(self.signals))
        ]
        return powers / sum(powers)

    def get_distractors(self, m, t):
        differ = {d: [f for f in range(len(m)) if m[f] != d[f]] for d in self.meanings}
        return [d for d, features in differ.items() if features in ([f] for f in self.types[t])]

    def learn_posterior(self, counts):
        odds = (1 - self.error) * (len(self.signals) - 1) / self.error
        by_meaning = odds ** (counts - counts.max(1, keepdims=True))
        return self.prior * math.prod(
            row[self.signal_of[m]] for m, row in zip(self.meanings, by_meaning, strict=True)
        )

    def list_rounds(self, generation):
        """Return (target, distractor, signal, guess) for each round of `generation`."""
        columns = (generation[n].values for n in ("context", "target", "signal", "guess"))
        return [
            (m, (set(c.split(",")) - {m}).pop(), self.signals.index(u), guess)
            for c, m, u, guess in zip(*columns, strict=True)
        ]


def multiply_factors(factors):
    """Multiply `factors`, those of equal shape first, to minimize passes over all languages."""
    by_shape = {}
    for factor in factors:
        by_shape[factor.shape] = by_shape.get(factor.shape, 1) * factor
    return math.prod(sorted(by_shape.values(), key=np.size))


def test_2x2x2_agrees_with_a_sum_over_all_its_languages():
    options = {"partners": "third+mixed", "rounds": 12, "bottleneck": 9, "rationality": 2}
    start = "aaa aab aba abb baa bab bba bbb"
    result = fastevo.evolve(
        features="2x2x2", **options, initial_language=start, generations=1, runs=1, seed=1
    )
    detail = fastevo.replay(result, 0).isel(generation=0)
    reference = BruteForceReference(detail)
    learned, rounds = (
        reference.learn_posterior(detail.learning_data.values),
        reference.list_rounds(detail),
    )
    blocks, population = (rounds[:6], rounds[6:]), np.zeros(reference.shape)
    for block in blocks:
        listener = learned * multiply_factors(
            reference.compute_s1(m, [d])[u] for m, d, u, _ in block
        )
        population += listener / (3 * listener.sum())
    first, second = (
        [
            multiply_factors(
                reference.compute_l0(g, u, reference.get_distractors(g, t)) for *_, u, g in block
            )
            for t in range(4)
        ]
        for block in blocks
    )
    thetas = np.array([c for c in product(range(1, 4), repeat=4) if sum(c) == 6]) / 6
    evidence, speaker = np.zeros((4, 4)), np.zeros(reference.shape)
    for t in range(4):
        block_prior = learned * first[t]
        for next_type in range(4):
            component = block_prior * second[next_type]
            evidence[t, next_type] = component.sum()
            speaker += thetas[:, t] @ thetas[:, next_type] * component
    population += speaker / (3 * speaker.sum())
    population = population.ravel()

    shares = np.bincount(reference.classes.ravel(), population)
    assert shares.min() > 1e-10  # so that every class is tested
    np.testing.assert_allclose(detail.class_share, shares, rtol=1e-6)
    by_theta = np.einsum("it,iu,tu->i", thetas, thetas, evidence)
    np.testing.assert_allclose(detail.community_belief[1], by_theta @ thetas / by_theta.sum(), 1e-6)
    block_prior = thetas.T @ thetas @ [(learned * likelihood).sum() for likelihood in first]
    np.testing.assert_allclose(detail.context_belief[6], block_prior / block_prior.sum(), 1e-6)
    top_masses = np.sort(population[population >= float(detail.heaviest_posterior[-1]) / 2])[::-1]
    np.testing.assert_allclose(detail.heaviest_posterior, top_masses[:32], 1e-8)
    np.testing.assert_allclose(population[detail.heaviest_language], top_masses[:32], 1e-8)
    assert len(set(detail.heaviest_language.values)) == 32
    assert detail.most_probable_language == detail.heaviest_language[0]


@pytest.mark.parametrize("start", ["one-feature", "hybrid", "holistic"])
def test_beliefs_are_exact_in_every_round(start):
    """Pruning negligible splits and families must not change the beliefs."""
    options = {"condition": "D", "rationality": 3, "initial_language": start}
    result = fastevo.evolve(features="2x3", **options, generations=4, runs=1, seed=1)
    detail, beliefs = fastevo.replay(result, 0), np.zeros((4, 90, 3))
    reference = BruteForceReference(detail)
    for g in range(4):
        generation = detail.isel(generation=g)
        components = np.array([reference.learn_posterior(generation.learning_data.values)] * 3)
        for turn, (*_, u, guess) in enumerate(reference.list_rounds(generation)):
            components /= components.sum()
            for t, component in enumerate(components):
                beliefs[g, turn, t] = component.sum()
                component *= reference.compute_l0(guess, u, reference.get_distractors(guess, t))
    np.testing.assert_allclose(detail.context_belief, beliefs.mean(0), rtol=0, atol=6e-8)


@pytest.mark.parametrize("features", ["2x2", "2x3"])
def test_backends_agree_on_the_same_rounds(features, force_factored_backend, monkeypatch):
    """At rationality 0, signals and guesses are independent of the languages drawn."""
    job = {"features": features, "condition": "B,D,G", "rationality": 0, "rounds": 30}
    job |= {"bottleneck": 12, "generations": 3, "runs": 2, "seed": 1}
    actual = fastevo.evolve(**job)
    monkeypatch.setattr(batches, "select_backend", lambda *_: backends.ENUMERATED)
    expected = fastevo.evolve(**job)
    for name in ("success", "class_share", "context_belief", "community_belief"):
        xr.testing.assert_allclose(actual[name], expected[name], atol=1e-5)
    posterior = fastevo.replay(expected, 0, condition="G").posterior.values
    modes = actual.most_probable_language.sel(condition="G", run=0).values.ravel()
    np.testing.assert_allclose(posterior[range(3), modes], posterior.max(1), rtol=1e-4)


def test_a_pruned_split_is_restored(force_factored_backend, monkeypatch):
    """This requires random signals and a tiny error, and still occurs in only a few chains."""
    job = {"features": "2x3", "condition": "D", "rationality": 0, "error": 1e-12, "bottleneck": 12}
    job |= {"initial_language": "hybrid", "generations": 4, "runs": 100, "seed": 1}
    actual = fastevo.evolve(**job)
    monkeypatch.setattr(batches, "select_backend", lambda *_: backends.ENUMERATED)
    xr.testing.assert_allclose(
        actual.context_belief, fastevo.evolve(**job).context_belief, atol=1e-5
    )


@pytest.mark.parametrize("size", [4, 6, 9])
def test_a_permanent_lies_within_its_bound(size):
    """Each lane's entries span a wider range than the previous lane's, up to total cancellation."""
    leaves = np.random.default_rng(size).random((size, 1 << size, 4)) ** [1, 5, 20, 100]
    output = np.zeros((2, 4))
    store_permanents(leaves.ravel(), size, output)
    for lane, (actual, bound) in enumerate(output.T):
        exact_sums = {0: Fraction(1)}
        for subset in range(1, 1 << size):
            row = leaves[subset.bit_count() - 1, :, lane]
            singles = [1 << m for m in range(size) if subset >> m & 1]
            exact_sums[subset] = sum(
                exact_sums[subset ^ single] * Fraction(row[single]) for single in singles
            )
        assert abs(Fraction(actual) - exact_sums[subset]) <= bound
    assert output[1, 0] < 1e-9 * output[0, 0]


@numba.njit
def store_permanents(leaves, size, output):
    sums, bounds = compute_permanents(leaves, 4, size, np.empty(ROW_SIZE * size))
    store_vector(output[0], 0, sums)
    store_vector(output[1], 0, bounds)


@pytest.fixture
def force_factored_backend(monkeypatch):
    provenance.digest_fingerprint_job.cache_clear()
    monkeypatch.setattr(batches, "select_backend", lambda *_: backends.FACTORED)
    yield
    provenance.digest_fingerprint_job.cache_clear()


@pytest.mark.parametrize(
    "options",
    [
        {"condition": "B", "rationality": 3, "bottleneck": 6},
        {"condition": "D", "rationality": 2, "bottleneck": 10},
        {"condition": "D", "rationality": 3, "bottleneck": 1, "class_bits": "4,3,0,2,5"},
        {"condition": "B", "rationality": 3, "bottleneck": 2, "class_bits": "5,3,6,2,0"},
    ],
)
def test_signals_and_guesses_follow_the_posteriors(options, force_factored_backend):
    """Each score has a mean of 0 if every sampling method is exact in every round."""
    options = {"class_bits": "0,1,2,3,4"} | options
    result = fastevo.evolve(**options, rounds=16, generations=600, runs=1, seed=1)
    detail, scores = fastevo.replay(result, 0), []
    reference, shared = BruteForceReference(detail), bool(result.shared.item())
    observations = {(m, (d,)) for m in reference.meanings for d in reference.get_distractors(m, 2)}
    observations |= {
        (m, tuple(reference.get_distractors(m, t))) for m in reference.meanings for t in range(3)
    }

    def flatten_rows(values):
        return np.array([np.broadcast_to(row, reference.shape).ravel() for row in values])

    s1 = {
        observation: flatten_rows(reference.compute_s1(*observation))
        for observation in observations
    }
    l0 = {
        (m, r): flatten_rows(reference.compute_l0(m, u, r) for u in range(4))
        for m, r in observations
    }
    for g in range(detail.sizes["generation"]):
        generation = detail.isel(generation=g)
        listener = reference.learn_posterior(generation.learning_data.values).ravel()
        speaker = np.tile(listener, (3, 1))
        for m, d, u, guess in reference.list_rounds(generation):
            other = d if guess == m else m
            target_keys, guess_keys = (
                [(a, (b,) if shared else tuple(reference.get_distractors(a, t))) for t in range(3)]
                for a, b in ((m, d), (guess, other))
            )
            signal_probabilities = sum(
                s1[observation] @ component
                for observation, component in zip(target_keys, speaker, strict=True)
            )
            signal_probabilities /= signal_probabilities.sum()
            l1 = s1[m, (d,)][u] / (s1[m, (d,)][u] + s1[d, (m,)][u])
            success_probability = l1 @ listener / listener.sum()
            # The most probable language's prediction, towards which the cached mode could bias
            # draws.
            mode_success_bias = l1[listener.argmax()] - success_probability
            mode_signal_bias = s1[target_keys[2]][:, speaker.sum(0).argmax()] - signal_probabilities
            success_residual = (guess == m) - success_probability
            scores.append(
                [
                    signal_probabilities[u] - signal_probabilities @ signal_probabilities,
                    mode_signal_bias[u] - mode_signal_bias @ signal_probabilities,
                    success_residual,
                    success_residual * (success_probability - 0.5),
                    success_residual * mode_success_bias,
                ]
            )
            listener = listener * s1[m, (d,)][u]
            speaker = speaker * [l0[observation][u] for observation in guess_keys]
    assert (np.abs(np.mean(scores, 0)) < 4 * np.std(scores, 0) / math.sqrt(len(scores))).all()


def test_alternatives_to_a_dominant_mode_are_drawn_at_their_rate(force_factored_backend):
    """At this rationality, a signal that the mode never uses implies that another was drawn."""
    options = {"condition": "B", "rationality": 40, "error": 0.3, "class_bits": "9,9,0,1,0"}
    result = fastevo.evolve(**options, rounds=30, bottleneck=12, generations=2000, runs=1, seed=1)
    detail, observed, expected = fastevo.replay(result, 0), 0, 0
    reference = BruteForceReference(detail)
    pairs = [(m, d) for m in reference.meanings for d in reference.get_distractors(m, 2)]
    s1 = {
        (m, d): np.broadcast_to(reference.compute_s1(m, [d]), (4, *reference.shape))
        for m, d in pairs
    }
    for g in range(detail.sizes["generation"]):
        generation = detail.isel(generation=g)
        speaker = reference.learn_posterior(generation.learning_data.values)
        for m, d, u, guess in reference.list_rounds(generation):
            speaker, signal_table = speaker / speaker.sum(), s1[m, d].reshape(4, -1)
            if speaker.max() > 0.9:
                is_unused_by_mode = signal_table[:, speaker.argmax()] < 1e-4
                observed += is_unused_by_mode[u]
                expected += (signal_table[is_unused_by_mode] @ speaker.ravel()).sum()
            speaker = speaker * reference.compute_l0(guess, u, [d if guess == m else m])
    assert expected > 50
    assert abs(observed - expected) < 4 * math.sqrt(expected)


@pytest.mark.parametrize("backend", ["ENUMERATED", "FACTORED"])
@pytest.mark.parametrize("bits", ["0,2,13,16,22", "4,3,0,2,5", "5,3,6,2,0"])
def test_drawn_languages_follow_the_final_posterior(
    backend, bits, force_factored_backend, monkeypatch
):
    monkeypatch.setattr(batches, "select_backend", lambda *_: getattr(backends, backend))
    options = {"partners": "first+mixed", "rounds": 4, "bottleneck": 1, "error": 0.3}
    result = fastevo.evolve(**options, class_bits=bits, generations=20_000, runs=1, seed=1)
    detail = fastevo.replay(result, 0)
    expected = detail.posterior.values.sum(0)
    counts = np.bincount(detail.drawn_language, minlength=256)
    common = expected > 5
    assert common.sum() >= 28
    pooled = (np.append(x[common], x[~common].sum() + 1) for x in (counts, expected))
    assert chisquare(*pooled, sum_check=False).pvalue > 1e-4
    # Each draw also has the probability that its own generation's posterior gives it.
    posterior = detail.posterior.values
    score = posterior[np.arange(20_000), detail.drawn_language] - (posterior**2).sum(1)
    assert abs(score.mean()) < 4 * score.std() / math.sqrt(20_000)


def test_draws_in_logs_follow_the_posterior():
    """The data exclude degenerate languages, and the weights of all others underflow a float."""
    result = fastevo.evolve(
        features="2x3", condition="D", class_bits="0,1000,1000,1002,1001", error=1e-100,
        initial_language="aa ab ac ba bb bc", rounds=7, bottleneck=7, rationality=0,
        generations=1, runs=3000, seed=1,
    )  # fmt: skip
    world, shares = get_world("2x3", None), result.class_share.values.reshape(-1, 5)
    drawn = np.eye(5)[
        world.classify_languages(world.decode_languages(result.drawn_language.values.ravel()))
    ]
    std = np.sqrt((shares * (1 - shares)).sum(0))
    assert (std[2:] > 3).all()
    assert (np.abs((drawn - shares).sum(0)) < 4 * std + 1).all()


with (ROOT / "tests/data/reference/worlds.csv").open() as file:
    REFERENCE = list(csv.DictReader(file))


@pytest.mark.parametrize("start_row", range(0, len(REFERENCE), 6))
def test_large_worlds_match_the_reference_means(start_row):
    rows = REFERENCE[start_row : start_row + 6]
    options = {name: rows[0][name] for name in ("features", "partners", "rationality")}
    result = fastevo.evolve(
        **options, shared=rows[0]["shared"] == "true", generations=10, runs=300, seed=1
    )
    for row in rows:
        name = row["measure"]
        values = (
            result.success if name == "success" else result.class_share.sel(language_class=name)
        )
        means = values.mean("generation").values.ravel()
        # A rare class's mean depends on a few chains, so either sample may underestimate its
        # standard deviation.
        std = max(means.std(ddof=1), float(row["standard_error"]) * int(row["runs"]) ** 0.5)
        error = math.hypot(std / len(means) ** 0.5, float(row["standard_error"]))
        assert abs(means.mean() - float(row["mean"])) < 4 * error, row


@pytest.mark.parametrize(
    "options",
    [
        {"error": 1e-12, "rationality": 20, "condition": "B,G"},
        {"error": 1e-100, "rationality": 100, "condition": "A,D"},
        {"rounds": 10_000, "bottleneck": 10_000, "rationality": 20, "condition": "D"},
        {"rounds": 1, "bottleneck": 1, "class_bits": "0,0,0,0,0", "error": 0.5, "condition": "D"},
    ],
)
def test_extreme_parameters_terminate_with_consistent_top_languages(options):
    result = fastevo.evolve(
        features="3x3", **options, initial_language="random", generations=2, runs=1, seed=1
    )
    np.testing.assert_allclose(result.class_share.sum("language_class"), 1, atol=1e-6)
    detail = fastevo.replay(result, 0, condition=result.condition.values[-1])
    listed, world = detail.heaviest_posterior.fillna(0).values, get_world("3x3", None)
    for g in range(2):
        classes = world.classify_languages(
            world.decode_languages(detail.heaviest_language[g].clip(0))
        )
        missing = detail.class_share[g].values - np.bincount(classes, listed[g], 5)
        assert (missing > -1e-6).all()
        assert missing.sum() < listed[g, -1] * world.size + 1e-6


@pytest.mark.parametrize("rationality", [30, 100])
def test_pending_rounds_do_not_overflow(rationality, force_factored_backend, monkeypatch):
    """Each pending round multiplies the used signal's table by up to 2 ** rationality."""
    job = {"features": "2x3", "condition": "B,D", "rationality": rationality, "seed": 1}
    actual = fastevo.evolve(**job, generations=10, runs=40)
    monkeypatch.setattr(batches, "select_backend", lambda *_: backends.ENUMERATED)
    expected = fastevo.evolve(**job, generations=10, runs=40)
    np.testing.assert_allclose(actual.class_share.sum("language_class"), 1, atol=1e-6)
    difference = (actual.success - expected.success).mean("generation")
    assert (abs(difference.mean("run")) <= 4 * difference.std("run") / 40**0.5).all()


def test_a_sweep_over_worlds_equals_separate_jobs(working_directory):
    job = {"partners": "first,2xdrawn", "generations": 4, "rounds": 12, "runs": 3, "seed": 1}
    swept = fastevo.evolve(features="2x2,2x3,2x2x2", **job)
    assert swept.context_type.values.tolist() == ["first", "second", "third", "mixed"]
    for features in swept.features.values:
        single = fastevo.evolve(features=features, **job, threads=1)
        selection = swept.sel(
            features=features, feature=single.feature, context_type=single.context_type
        )
        xr.testing.assert_equal(selection, single)
    assert swept.context_belief.sel(features="2x3", context_type="third").isnull().all()
    assert swept.feature_share.sel(features="2x3", feature="third").isnull().all()
    fastevo.evolve(features="2x2", **job | {"runs": 2}, out="a.h5")
    xr.testing.assert_equal(fastevo.resume("a.h5", features="2x3,2x2x2", runs=3), swept)
    fastevo.export(swept, "csv")
    names = pd.read_csv("csv/generation.csv").groupby("features").drawn_language
    assert names.agg(lambda n: set(n.str.len())).to_dict() == {
        "2x2": {11}, "2x3": {17}, "2x2x2": {31},
    }  # fmt: skip


def test_thinning_changes_no_number():
    job = {"features": "2x2x2", "condition": "B,D", "generations": 6, "runs": 2, "seed": 1}
    expected = fastevo.evolve(**job).sel(generation=[3, 6]).drop_vars("thin")
    xr.testing.assert_equal(fastevo.evolve(**job, thin=3).drop_vars("thin"), expected)


def test_third_type_partners_are_drawn_and_use_their_contexts():
    result = fastevo.evolve(
        features="2x2x2", partners="third+drawn", share_second=0.2, share_third=0.4,
        share_mixed=0.1, rounds=20, rationality=4, generations=100, runs=10, seed=1,
    )  # fmt: skip
    counts = np.bincount(result.drawn_type.sel(partner=2).values.astype(int).ravel())
    assert chisquare(counts, [300, 200, 100, 400]).pvalue > 1e-4
    detail = fastevo.replay(result, 0)
    assert set(detail.context[:, :10].values.flat) == {"024,025", "034,035", "124,125", "134,135"}


@pytest.mark.parametrize("feature", range(3))
def test_each_feature_has_its_own_share(feature):
    start = [["aaa", "bab"][values[feature]] for values in product(range(2), repeat=3)]
    result = fastevo.evolve(
        features="2x2x2", condition="A", initial_language=start, generations=1, runs=1, seed=1
    )
    np.testing.assert_allclose(result.feature_share.squeeze(), np.eye(3)[feature], atol=1e-3)


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("--features 4x4", "16 meanings, and the limit is 12"),
        ("--features 2x2x2x2", "16 meanings"),
        ("--features 2x2x2 --alphabet 4", "64 signals, and the limit is 36"),
        ("--features 3x4 --alphabet 5", "the limit is 2^53"),
        ("--features 2x2x2 --partners 6xfirst", "at most 5 --partners"),
        ("--features 3x3 --partners 90xfirst", "3^90 sequences"),
        ("--features 3x3 --prior coding-length", "387,420,489"),
        ("--features 3x3 --class-bits 0,2,13,16,33", "no class over 16 bits more"),
        ("--features 2x2x2,3x3 --partners third", "needs three features"),
        ("--partners drawn --share-third 0.1", "needs three features"),
    ],
)
def test_a_job_past_a_limit_is_rejected(command_line, message, invoke_cli):
    assert message in invoke_cli(f"evolve {command_line}", 2).stderr


@pytest.mark.parametrize(
    ("features", "prior", "bits", "condition", "expected"),
    [
        ("2x2", "classes", None, "D", "ENUMERATED"),
        ("2x3", "classes", None, "G", "FACTORED"),
        ("2x3", "classes", None, "30xfirst shared", "FACTORED"),
        ("2x3", "classes", None, "30xfirst", "ENUMERATED"),
        ("2x3", "coding-length", None, "D", "ENUMERATED"),
        ("2x3", "classes", "0,2,13,16,999", "D", "ENUMERATED"),
    ],
)
def test_backend_selection(features, prior, bits, condition, expected):
    backend = backends.select_backend(
        get_world(features, None), prior, bits, get_partners(condition, None)
    )
    assert backend is getattr(backends, expected)


def test_a_job_loads_only_the_backend_that_it_uses():
    code = """
import fastevo
from fastevo.models.context.backends import ENUMERATED, FACTORED
fastevo.evolve(features="{}", generations=1, runs=1)
print(len(ENUMERATED.run_chain.signatures), len(FACTORED.run_chain.signatures))
"""
    assert run_python(code.format("2x2")).split() == ["1", "0"]
    assert run_python(code.format("2x3")).split() == ["0", "1"]


def test_an_older_job_whose_draws_have_changed_is_refused(working_directory):
    """The file is of release 0.1.0, which enumerated 2x3."""
    shutil.copy(ROOT / "tests/data/reference/enumerated-2x3.h5", "a.h5")
    before = (working_directory / "a.h5").read_bytes()
    with pytest.raises(fastevo.InputError, match="would get other numbers here"):
        fastevo.resume("a.h5", runs=3)
    assert (working_directory / "a.h5").read_bytes() == before
    with pytest.raises(fastevo.InputError, match="would get other numbers here"):
        fastevo.replay("a.h5", 0, features="2x3")
    assert fastevo.replay("a.h5", 0, features="2x2").sizes["language"] == 256
    assert len(fastevo.export("a.h5", "csv")) > 1

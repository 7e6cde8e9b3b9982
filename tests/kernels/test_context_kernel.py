"""The context kernel against the reference implementations and published values."""

import csv
import math
from collections import Counter

import numpy as np
import pytest
from helpers import context_oracle as oracle
from helpers.paths import ROOT
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fastevo
from fastevo.execution import provenance
from fastevo.jobs.job import Job
from fastevo.kernels.context.enumerated import weights
from fastevo.models.context import backends, batches
from fastevo.registry import get_spec

FLOAT32_TOLERANCE = 2e-5  # rounding, over a block of rounds


@pytest.fixture(params=["ENUMERATED", pytest.param("FACTORED", marks=pytest.mark.slow)])
def backend_tolerance(request, monkeypatch):
    """Force each backend in turn on all cells whose prior factors, and yield its tolerance."""
    provenance.digest_fingerprint_job.cache_clear()
    backend = getattr(backends, request.param)
    monkeypatch.setattr(
        batches,
        "select_backend",
        lambda world, prior, *_: backend if prior == "classes" else backends.ENUMERATED,
    )
    yield FLOAT32_TOLERANCE if backend is backends.ENUMERATED else 2**-30
    provenance.digest_fingerprint_job.cache_clear()


def test_pragmatics_matches_the_worked_example():
    tables = fastevo.pragmatics().sel(language="aa aa bb bb", meaning="02")
    np.testing.assert_allclose(tables.S0, [0.94, 0.02, 0.02, 0.02])
    np.testing.assert_allclose(tables.L0.sel(context="02,12"), [0.94, 0.5, 0.5, 0.06])
    np.testing.assert_allclose(tables.S1.sel(context="02,12"), [0.47, 0.25, 0.25, 0.03])
    np.testing.assert_allclose(tables.L1.sel(context="02,12"), [0.94, 0.5, 0.5, 0.06], rtol=1e-6)
    np.testing.assert_allclose(tables.S1_type.sel(context_type="mixed"), [0.36, 0.25, 0.25, 0.14])
    assert (tables.S1.sel(context="03,13") == 0).all()


@pytest.mark.parametrize("space", [{}, {"alphabet": 3}, {"features": "2x3", "alphabet": 2}])
def test_tables_match_the_reference(space):
    tables = fastevo.pragmatics(error=0.1, rationality=2.5, **space)
    reference = oracle.ReferenceTables(
        tables.meaning.values.tolist(), tables.signal.values, 0.1, 2.5
    )
    for (observation, meaning), l0 in reference.l0.items():
        suffix, selection = (
            ("_type", {"context_type": tables.context_type[observation]})
            if observation in range(3)
            else ("", {"context": ",".join(observation)})
        )
        np.testing.assert_allclose(
            tables["L0" + suffix].sel(meaning=meaning, **selection), np.exp(l0), rtol=1e-12
        )
        np.testing.assert_allclose(
            tables["S1" + suffix].sel(meaning=meaning, **selection),
            np.exp(reference.s1[observation, meaning]),
            rtol=1e-12,
        )


@pytest.mark.parametrize(
    ("space", "counts"),
    [
        ({}, [4, 24, 8, 204, 16]),
        # One-feature: 6·5 + 6·5·4. Compositional: 2!·3!. All distinct: 6!.
        ({"features": "2x3"}, [6, 150, 12, 46656 - 6 - 150 - 720, 708]),
        # One-feature: 2·9·8. Compositional: 2·(3·2)². All distinct: 9·8·7·6.
        ({"alphabet": 3}, [9, 144, 72, 6561 - 9 - 144 - 3024, 2952]),
    ],
)
def test_class_counts_and_mass(space, counts):
    languages = fastevo.languages(**space)
    names = ["degenerate", "one-feature", "compositional", "hybrid", "holistic"]
    assert Counter(languages.language_class.values.tolist()) == dict(
        zip(names, counts, strict=True)
    )
    mass = np.array([4, 24, 8, 204, 16]) * 2.0 ** -np.array([0, 2, 13, 16, 22])
    np.testing.assert_allclose(
        [languages.prior[languages.language_class == n].sum() for n in names], mass / mass.sum()
    )


def test_the_papers_example_languages_have_the_expected_classes():
    examples = {
        "aa aa aa aa": "degenerate",
        "aa aa bb bb": "one-feature",
        "aa ab ba bb": "compositional",
        "aa aa ba bb": "hybrid",
        "aa bb ab ba": "holistic",
    }
    assert fastevo.languages().language_class.sel(language=list(examples)).values.tolist() == list(
        examples.values()
    )


def test_published_coding_lengths():
    bits = fastevo.languages(prior="coding-length").bits.values
    assert sorted(set(bits.round(2))) == [38.55, 40.55, 52.73, 53.49, 55.20, 61.68, 62.17, 67.29]


def simulate_and_replay(generations=2, seed=6, **options):
    result = fastevo.evolve(**options, generations=generations, runs=1, seed=seed)
    detail = fastevo.replay(result, 0)
    reference = oracle.ReferenceTables(
        detail.meaning.values.tolist(),
        detail.utterance.values,
        float(result.error),
        float(result.rationality),
    )
    space = {
        name: options[name]
        for name in ("features", "alphabet", "prior", "class_bits")
        if name in options
    }
    return result.squeeze(["condition", "run"]), detail, reference, fastevo.languages(**space)


def compute_block_evidence(generation, reference, shared):
    rounds = np.stack(
        [generation[name].values for name in ("context", "target", "signal", "guess")], 1
    ).tolist()
    size = len(rounds) // generation.sizes["partner"]
    return [
        reference.accumulate_evidence(rounds[i : i + size], shared)
        for i in range(0, len(rounds), size)
    ]


# Relative to the prior's mode, all languages that the data allow underflow a float.
UNDERFLOW_OPTIONS = {
    "class_bits": "0,1200,1203,1201,1202",
    "error": 1e-12,
    "initial_language": "hybrid",
}
SPARSE_PRIOR = np.where(np.arange(256) % 3, 0, np.random.default_rng(0).random(256))


@pytest.mark.parametrize(
    ("infer", "options"),
    [
        *((oracle.sum_over_sequences, {"condition": letter}) for letter in "ABCDEFG"),
        (oracle.sum_over_sequences, {"partners": "first+mixed", "shared": True}),
        (
            oracle.sum_over_sequences,
            {"partners": "first+second+mixed+first+second", "bottleneck": 3},
        ),
        (
            oracle.sum_over_sequences,
            {"condition": "G", "prior": "coding-length", "rationality": 1.4},
        ),
        (oracle.sum_over_sequences, {"condition": "F", "prior": SPARSE_PRIOR}),
        *(
            (
                oracle.sum_over_sequences,
                {"partners": "first+second+2xmixed", "rounds": 40, "concentration": a},
            )
            for a in (1e-6, 0.3, 50)
        ),
        *(
            pytest.param(oracle.sum_over_sequences, options, marks=pytest.mark.slow)
            for options in (
                {"condition": "G", "alphabet": 3, "rounds": 30},
                {"condition": "D", "features": "2x3", "rounds": 20, "rationality": 3},
                {"condition": "G", "features": "3x2", "alphabet": 2, "concentration": 1},
                {"condition": "G", "features": "2x3", "rounds": 12},
                {"condition": "B", "features": "3x2", "rounds": 12, "error": 0.9},
            )
        ),
        (
            oracle.sum_over_sequences,
            {"condition": "D", "class_bits": "9,3,14,2,7", "bottleneck": 5},
        ),
        (
            oracle.sum_over_sequences,
            {"condition": "G", "class_bits": "0,9,5,3000,3", "rationality": 9},
        ),
        # Extremes.
        (oracle.sum_over_sequences, {"condition": "D", "class_bits": "0,5000,5000,5000,5000"}),
        (oracle.sum_over_sequences, {"condition": "G", "error": 1e-12}),
        (oracle.sum_over_sequences, {"condition": "G"} | UNDERFLOW_OPTIONS),
        (oracle.sum_over_sequences, {"condition": "B"} | UNDERFLOW_OPTIONS),
        (oracle.sum_over_sequences, {"condition": "G", "error": 0.75}),
        (oracle.sum_over_sequences, {"condition": "G", "bottleneck": 1}),
        (oracle.sum_over_sequences, {"condition": "G", "rationality": 0}),
        (oracle.sum_over_sequences, {"condition": "G", "rationality": 20}),
        (oracle.sum_over_sequences, {"condition": "B", "rationality": 20, "error": 1e-12}),
        (oracle.sum_over_sequences, {"condition": "G", "rationality": 100, "error": 1e-100}),
        (
            oracle.sum_over_sequences,
            {"condition": "D", "rationality": 100, "initial_language": "holistic"},
        ),
        (oracle.sum_over_sequences, {"condition": "D", "rounds": 10_000, "bottleneck": 10_000}),
        (
            oracle.sum_over_sequences,
            {"partners": "first+second", "rounds": 10_000, "bottleneck": 1000, "rationality": 0},
        ),
        (oracle.sum_over_thetas, {"partners": "15xfirst+15xmixed"}),
        (
            oracle.sum_over_thetas,
            {"partners": "15xfirst+15xsecond", "rounds": 3000, "error": 1e-12},
        ),
        (
            oracle.sum_over_counts,
            {"partners": "15xfirst+15xsecond", "rounds": 600, "concentration": 0.5},
        ),
    ],
)
def test_posteriors_match_exact_sums(infer, options, backend_tolerance):
    if backend_tolerance < FLOAT32_TOLERANCE and (
        infer is not oracle.sum_over_sequences or "prior" in options
    ):
        pytest.skip("outside the factored backend's limits")
    assert_matches_exact_sums(infer, options, backend_tolerance)


@st.composite
def draw_small_options(draw):
    partners = draw(st.lists(st.sampled_from(["first", "second", "mixed"]), min_size=1, max_size=3))
    rounds = len(partners) * draw(st.integers(1, 6))
    return {
        "partners": "+".join(partners),
        "shared": draw(st.booleans()),
        "rounds": rounds,
        "bottleneck": draw(st.integers(1, rounds)),
        "error": draw(st.floats(1e-6, 0.95)),
        "rationality": draw(st.floats(0, 10)),
        "concentration": draw(st.none() | st.floats(0.01, 100)),
        "class_bits": draw(st.lists(st.integers(0, 8), min_size=5, max_size=5)),
        "initial_language": "random",
        "seed": draw(st.integers(0, 2**32)),
    }


@pytest.mark.slow
@settings(
    max_examples=20,
    derandomize=True,
    database=None,
    deadline=None,
    # All examples can share the fixture, which only selects the backend.
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(options=draw_small_options())
def test_posteriors_match_exact_sums_for_random_parameters(options, backend_tolerance):
    assert_matches_exact_sums(oracle.sum_over_sequences, options, backend_tolerance)


def test_a_settings_field_without_a_matching_option_is_an_error(monkeypatch):
    fields = {name: batches.SETTING[name] for name in batches.SETTING.names}
    fields["error_rate"] = fields.pop("error")
    monkeypatch.setattr(batches, "SETTING", np.dtype(list(fields.items())))
    job = Job.from_options(get_spec("evolve"), {"runs": 1, "seed": 1})
    with pytest.raises(KeyError, match="error_rate"):
        next(batches.iter_batches(job.get_runs(np.arange(job.size)), 1))


def assert_matches_exact_sums(infer, options, tolerance):
    result, detail, reference, languages = simulate_and_replay(**options)
    alpha, partner_count = options.get("concentration"), result.sizes["partner"]
    # Check every partner if there are few, and every round of a short block.
    checked = range(partner_count) if partner_count < 6 else [partner_count - 1]
    block_size = result.sizes["turn"] // partner_count
    turns = range(
        0, block_size, 1 if block_size * 3**partner_count < 1000 else max(block_size // 3, 1)
    )
    beliefs, thetas = [], []
    for g in range(2):
        generation = detail.isel(generation=g)
        learned = reference.learn_posterior(
            -languages.bits.values * math.log(2), generation.learning_data.values
        )
        cumulative = compute_block_evidence(generation, reference, bool(result.shared))
        block_totals = [speaker[-1] for speaker, _ in cumulative]
        listeners = [
            np.exp(oracle.normalize_logs(learned + listener[-1])) for _, listener in cumulative
        ]
        population = np.mean([infer(learned, block_totals, alpha).sum(0), *listeners], 0)
        assert np.abs(generation.posterior.values - population).sum() < tolerance
        shares = [
            population[languages.language_class == name].sum()
            for name in result.language_class.values
        ]
        np.testing.assert_allclose(result.class_share[g], shares, atol=tolerance + 1e-7)
        assert population[int(result.most_probable_language[g])] > population.max() - 2 * tolerance
        assert result.success[g] == pytest.approx(
            float((generation.guess == generation.target).mean())
        )
        beliefs.append(
            [
                [
                    infer(learned, [*block_totals[:k], cumulative[k][0][i]], alpha).sum(1)
                    for i in turns
                ]
                for k in checked
            ]
        )
        thetas.append(
            [
                infer(learned, [*block_totals[: k + 1], 0 * block_totals[0]], alpha).sum(1)
                for k in checked
            ]
        )
    actual = result.context_belief.values.reshape(partner_count, block_size, 3)[
        np.ix_(checked, turns)
    ]
    np.testing.assert_allclose(actual, np.mean(beliefs, 0), atol=tolerance + 1e-7)
    np.testing.assert_allclose(
        result.community_belief[list(checked)], np.mean(thetas, 0), atol=tolerance + 1e-7
    )


@pytest.mark.parametrize("rationality", [1, 1.4])
@pytest.mark.parametrize("condition", "ABCDEFG")
def test_plain_model_reproduces_the_chain_from_its_rounds(
    condition, rationality, backend_tolerance
):
    result, detail, _, _ = simulate_and_replay(20, condition=condition, rationality=rationality)
    for name, values in oracle.replay_with_plain_model(detail).items():
        np.testing.assert_allclose(result[name], values, atol=FLOAT32_TOLERANCE)


def test_a_language_clamped_at_the_floor_can_regain_mass(backend_tolerance):
    """Random signals favour degenerate languages, which learning had left far below the floor."""
    _, detail, reference, languages = simulate_and_replay(
        1,
        condition="B",
        rounds=10_000,
        bottleneck=400,
        rationality=0,
        initial_language="aa ab ba bb",
    )
    generation = detail.isel(generation=0)
    learned = reference.learn_posterior(
        -languages.bits.values * math.log(2), generation.learning_data.values
    )
    assert np.sort(learned)[-2] / math.log(2) < weights.FLOOR_BITS - weights.MAX_BITS
    ((speaker, listener),) = compute_block_evidence(generation, reference, True)
    exact = np.mean(
        [np.exp(oracle.normalize_logs(learned + logs)) for logs in (speaker[-1, 0], listener[-1])],
        0,
    )
    assert exact[learned.argmax()] < 0.9
    assert np.abs(generation.posterior.values - exact).sum() < FLOAT32_TOLERANCE


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"condition": "B"}, {"condition": "D"}, {"condition": "C", "alphabet": 3}]
)
def test_signals_and_guesses_are_drawn_from_the_posteriors(options):
    """With flat posteriors, each round's outcome has the probability in the reference tables."""
    result, detail, reference, languages = simulate_and_replay(
        500,
        **options,
        rounds=4,
        bottleneck=2,
        rationality=4,
        prior=np.linspace(0, 1, 6561 if "alphabet" in options else 256) ** 4,
    )
    shared, residuals = bool(result.shared), []
    for g in range(500):
        generation = detail.isel(generation=g)
        learned = reference.learn_posterior(
            -languages.bits.values * math.log(2), generation.learning_data.values
        )
        ((speaker, listener),) = compute_block_evidence(generation, reference, shared)
        c, target, signal, guess = (
            generation[name].values[3] for name in ("context", "target", "signal", "guess")
        )
        c, u = tuple(c.split(",")), reference.signals.index(signal)
        joint = np.exp(oracle.normalize_logs(learned + speaker[3]))
        signal_probabilities = sum(
            np.exp(reference.s1[c if shared else t, target]) @ joint[t] for t in range(3)
        )
        l1 = np.exp(reference.s1[c, target][u] - np.logaddexp(*(reference.s1[c, m][u] for m in c)))
        success_probability = l1 @ np.exp(oracle.normalize_logs(learned + listener[3]))
        success_residual = (guess == target) - success_probability
        residuals.append(
            [
                *(np.eye(len(signal_probabilities))[u] - signal_probabilities),
                signal_probabilities[u] - signal_probabilities @ signal_probabilities,
                success_residual,
                success_residual * (success_probability - 0.5),
            ]
        )
    assert (np.abs(np.mean(residuals, 0)) < 4 * np.std(residuals, 0) / math.sqrt(500)).all()


def test_learning_data_are_the_transmitted_rounds():
    _, detail, _, _ = simulate_and_replay(3, condition="G", initial_language="aa ab ba bb")
    assert (detail.passed_on.sum("turn") == 60).all()
    assert np.trace(detail.learning_data[0]) == 60
    for g in range(2):
        transmitted = detail.isel(generation=g, turn=detail.passed_on.values[g])
        counts = detail.learning_data[g + 1].to_series()
        assert (
            Counter(zip(transmitted.target.values, transmitted.signal.values, strict=True))
            == counts[counts > 0].to_dict()
        )
    assert set(detail.context.values[:, 30:60].ravel()) == {"02,03", "12,13"}


@pytest.mark.parametrize("rationality", ["1.0", "1.4"])
@pytest.mark.slow
def test_reference_class_shares(rationality):
    means = fastevo.equilibrium(fastevo.evolve(rationality=rationality, runs=500, seed=1))
    with (ROOT / "tests/data/reference/class_shares.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["rationality"] == rationality]
    assert len(rows) == 35
    for row in rows:
        actual = means.sel(condition=row["condition"], language_class=row["class"])
        error = math.hypot(actual.class_share_error, float(row["standard_error"]))
        assert abs(actual.class_share - float(row["share"])) < 4 * error, row


def test_a_large_concentration_makes_partners_independent():
    result = fastevo.evolve(
        condition="E", concentration=[1, 100, 1e4, 1e9], generations=20, runs=5, seed=1
    )
    deviation = abs(result.context_belief.sel(turn=[31, 61]) - 1 / 3).max(
        ["condition", "run", "turn", "context_type"]
    )
    assert (deviation.diff("concentration") < 0).all()
    assert deviation[0] > 0.03
    assert deviation[-1] < 1e-6


def test_drawn_partners_follow_the_mix_and_are_recorded():
    result = fastevo.evolve(
        partners="first+2xdrawn", share_second=0.3, share_mixed=0.2, runs=20, seed=1
    )
    assert result.drawn_type.sel(partner=1).isnull().all()
    drawn = result.drawn_type.sel(partner=[2, 3]).values.ravel()
    for partner_type, probability in enumerate([0.5, 0.3, 0.2]):
        assert abs((drawn == partner_type).mean() - probability) < 4 * math.sqrt(
            probability * (1 - probability) / len(drawn)
        )
    detail = fastevo.replay(result, 3)
    contexts = [{"02,12", "03,13"}, {"02,03", "12,13"}]
    for partner_type, observed in zip(
        detail.drawn_type.sel(partner=3).values, detail.context.values[:, 60:], strict=True
    ):
        assert (
            set(observed) <= contexts[int(partner_type)]
            if partner_type < 2
            else len(set(observed)) > 2
        )


def test_a_labelled_prior_is_matched_by_label_and_zero_stays_zero():
    languages = fastevo.languages()
    prior = languages.prior.where(languages.language_class != "hybrid", 0)
    options = {"condition": "D", "generations": 20, "runs": 3, "seed": 1}
    result = fastevo.evolve(prior=prior[::-1], **options)
    np.testing.assert_array_equal(
        result.class_share, fastevo.evolve(prior=prior.values, **options).class_share
    )
    assert (result.class_share.sel(language_class="hybrid") == 0).all()
    np.testing.assert_allclose(
        result.feature_share.sum("feature"),
        result.class_share.sel(language_class="one-feature"),
        atol=1e-6,
    )


def test_the_feature_that_partners_need_is_the_one_expressed():
    result = fastevo.evolve(partners="first,second", shared=True, runs=5, seed=1)
    assert result.feature_share.mean(["run", "generation"]).idxmax("feature").values.tolist() == [
        "first",
        "second",
    ]

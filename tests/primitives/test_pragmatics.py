"""S0, L0, S1 and L1 of one language against NumPy, and the primitives' calling conventions."""

import numba
import numpy as np
import pytest
from helpers import posterior_oracle as oracle
from helpers.processes import run_python
from numba.core.errors import TypingError

import fastevo
from fastevo import primitives as fp

pytestmark = pytest.mark.slow

WORLD = fp.create_world("2x2")
LANGUAGE = np.array([0, 0, 3, 3])


def test_worked_example():
    np.testing.assert_allclose(fp.compute_s0(WORLD, LANGUAGE, 0, 0.06), [0.94, 0.02, 0.02, 0.02])
    np.testing.assert_allclose(fp.compute_l0(WORLD, LANGUAGE, [2, 0], 0, 0.06), [0.06, 0.94])
    s1 = fp.compute_s1(WORLD, LANGUAGE, [0, 2], 0, 0.06, 1)
    np.testing.assert_allclose(s1, [0.47, 0.25, 0.25, 0.03])
    s1 = fp.compute_s1_by_type(WORLD, LANGUAGE, 2, 0, 0.06, 1)
    np.testing.assert_allclose(s1, [0.36, 0.25, 0.25, 0.14])


@pytest.mark.parametrize(
    "options",
    [{"features": "2x2"}, {"features": "2x2", "alphabet": 3}, {"features": "2x2x3"}],
    ids=str,
)
def test_random_arguments_match_numpy(options):
    rng, world = np.random.default_rng(0), fp.create_world(**options)
    for _ in range(300):
        language = rng.integers(rng.integers(world.signal_count) + 1, size=world.meaning_count)
        reference = oracle.Pragmatics(world.features, world.signal_count, [language])
        context = rng.permutation(world.meaning_count)[: rng.integers(world.meaning_count) + 1]
        target, signal = rng.choice(context), rng.integers(world.signal_count)
        error, rationality = rng.choice([1e-200, 0.06, 0.9]), rng.choice([0, 1, 2.5, 3000])
        cost = rng.choice([0, 1, 800], world.signal_count) if rng.random() < 0.5 else None
        settings, context_type = (error, rationality, cost), rng.integers(len(reference.contexts))
        l0 = [reference.compute_l0(context, meaning, error) for meaning in context]
        s1 = np.array([reference.compute_s1(logs, rationality, cost) for logs in l0])
        l0_by_type = reference.compute_l0_by_type(context_type, target, error)
        for _ in range(2):  # the second result comes from the cache
            for actual, expected in (
                (
                    fp.compute_s0(world, language, target, error),
                    reference.compute_s0(target, error),
                ),
                (fp.compute_l0(world, language, context, signal, error), np.array(l0)[:, signal]),
                (fp.compute_s1(world, language, context, target, *settings), s1[context == target]),
                (
                    fp.compute_l1(world, language, context, signal, *settings),
                    s1[:, signal] - np.logaddexp.reduce(s1[:, signal]),
                ),
                (
                    fp.compute_s1_by_type(world, language, context_type, target, *settings),
                    reference.compute_s1(l0_by_type, rationality, cost),
                ),
            ):
                np.testing.assert_allclose(actual, np.exp(expected).ravel(), 1e-8, 1e-300)
    for context_type, contexts in enumerate(reference.contexts):
        assert fp.get_contexts(world, context_type).tolist() == contexts


def test_error_of_zero_gives_exact_zeros():
    assert fp.compute_s0(WORLD, LANGUAGE, 0, 0).tolist() == [1, 0, 0, 0]
    assert fp.compute_s1(WORLD, LANGUAGE, [0, 2], 0, 0, 1).tolist() == [0.5, 0.25, 0.25, 0]
    assert fp.compute_s1(WORLD, LANGUAGE, [0, 2], 0, 0, 0).tolist() == [0.25] * 4
    assert fp.compute_l1(WORLD, LANGUAGE, [0, 2], 0, 0, 2).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "arguments", "expected_message"),
    [
        ("compute_s0", ([0, 0, 0], 0, 0.1), "`language` has the length 3, but"),
        ("compute_s0", ([0, 0, 4, 0], 0, 0.1), r"`language\[2\]` is 4, but it must be from 0 to 3"),
        ("compute_s0", (LANGUAGE, -1, 0.1), "`meaning` is -1, but"),
        ("compute_s0", (LANGUAGE, 0, 1.5), "`error` is 1.5, but"),
        ("compute_l0", (LANGUAGE, [0, -1], 0, 0.1), r"`context\[1\]` is -1, but"),
        ("compute_l0", (LANGUAGE, [0, 1], 4, 0.1), "`signal` is 4, but"),
        ("compute_s1", (LANGUAGE, [0, 1], 2, 0.1, 1), "`target` is 2, but"),
        ("compute_s1", (LANGUAGE, [0, 1], 0, 0.1, np.nan), "`rationality` is nan, but"),
        ("compute_s1", (LANGUAGE * 1.0, [0, 1], 0, 0.1, 1), "`language` is an array of float"),
        ("compute_l1", (LANGUAGE, [0, 1], 0, 0.1, 1, [1]), "`cost` has the length 1, but"),
        ("compute_l1", ([9] * 4, [0, 1], 0, 0.1, 1), r"`language\[0\]` is 9, but"),
        ("compute_s1_by_type", (LANGUAGE, 3, 0, 0.1, 1), "`context_type` is 3, but"),
        ("get_contexts", (-1,), "`context_type` is -1, but"),
        ("get_language_class", ([0],), "`language` has the length 1, but"),
    ],
)
def test_invalid_argument_is_named(name, arguments, expected_message):
    with pytest.raises(fastevo.InputError, match=expected_message):
        getattr(fp, name)(WORLD, *arguments)


def test_compiled_caller_can_pass_any_integer_sequence_and_cost():
    @numba.njit
    def compute_variants(world, language, has_cost):
        cost = np.arange(4.0) if has_cost else None
        return world, [
            fp.compute_s1(world, language, np.array([0, 2]), 0, 0.1, 2),
            fp.compute_s1(WORLD, language.astype(np.uint8), (0, 2), 0, 0.1, 2, None),
            fp.compute_s1(world, LANGUAGE, [0, 2], rationality=2, error=0.1, target=0),
            fp.compute_s1(world, language, np.arange(4)[::2], 0, 0.1, 2, cost=(0, 1, 2, 3)),
            fp.compute_s1(world, language, (0, 2), 0, 0.1, 2, cost),
        ]

    free, costly = (fp.compute_s1(WORLD, LANGUAGE, [0, 2], 0, 0.1, 2, c) for c in (None, range(4)))
    for has_cost in (False, True):
        world, results = compute_variants(WORLD, LANGUAGE, has_cost)
        np.testing.assert_array_equal(results, [*[free] * 3, costly, costly if has_cost else free])
        assert world == WORLD
    with pytest.raises(TypingError, match=r"`context` of compute_l0 .* array of integers"):
        numba.njit(lambda: fp.compute_l0(WORLD, LANGUAGE, np.zeros(2), 0, 0.1))()


CACHED_CALLER = """
import numba
from fastevo import primitives as fp
WORLD = fp.create_world("2x2", "uniform")
@numba.njit(cache=True)
def count_degenerate():
    return round(256 * fp.get_class_shares(fp.create_posterior(WORLD))[0]) + 10 * WORLD.signal_count
print(count_degenerate(), sum(count_degenerate.stats.cache_hits.values()))
"""


def test_caller_with_a_global_world_loads_from_a_cache_in_another_process(working_directory):
    (working_directory / "caller.py").write_text(CACHED_CALLER)
    assert [run_python("import caller").split() for _ in range(2)] == [["44", "0"], ["44", "1"]]

"""Compare the lexicon primitives with plain NumPy, and check their arguments and their memory."""

import copy
import gc

import numba
import numpy as np
import psutil
import pytest
from helpers.numpy_lexicons import NumpyLexicons
from hypothesis import example, given, settings
from hypothesis import strategies as st

import fastevo
import fastevo.primitives as fp

pytestmark = pytest.mark.slow


class LexiconPair:
    """Applies each operation to the primitives and to NumPy, and compares what they return."""

    def __init__(self, rng, shape, has_ties, noise=3.0):
        self.rng, self.shape, self.has_ties = rng, shape, has_ties
        self.actual = fp.create_lexicons(rng, *shape, 0.0 if has_ties else noise)
        self.expected = NumpyLexicons([fp.get_matrix(self.actual, i) for i in range(shape[0])])
        for agent in range(shape[0] if has_ties else 0):
            self.replace_matrix(agent)

    def compare_call(self, name, *arguments):
        result = getattr(fp, name)(self.actual, *arguments)
        assert result == getattr(self.expected, name)(*arguments), (name, arguments)
        return result

    def draw_indices(self):
        """Return an agent, an active form and an active meaning."""
        return self.rng.integers(self.expected.active.shape).tolist()

    def draw_eta(self):
        # A power of 2 rounds alike in both implementations, so ties must be the same too.
        return self.rng.choice([0.5, 0.25, 1] if self.has_ties else [0.6, 0.8, 0.95, 1])

    def replace_matrix(self, agent=None):
        agent = self.draw_indices()[0] if agent is None else agent
        matrix = 3 * self.rng.random(self.shape[1:])
        matrix = matrix.astype(int) if self.has_ties else np.asfortranarray(matrix)
        fp.set_matrix(self.actual, agent, matrix)
        self.expected.matrices[agent] = matrix

    def play_game(self, eta=None):
        (speaker, _, meaning), hearer = self.draw_indices(), self.draw_indices()[0]
        form = self.compare_call("produce_form", speaker, meaning)
        self.compare_call("apply_inhibition", hearer, form, meaning, eta or self.draw_eta())

    def play_games(self):
        for _ in range(30):
            self.play_game()

    def inhibit_any_entry(self):
        self.compare_call("apply_inhibition", *self.draw_indices(), self.draw_eta())

    def interpret_any_form(self):
        self.compare_call("interpret_form", *self.draw_indices()[:2])

    def resize_region(self):
        sizes = self.rng.integers(1, self.shape[1:], endpoint=True)
        self.compare_call("set_active_size", *sizes, self.rng.random() < 0.6)

    def grow_region(self):
        sizes = np.add(self.expected.active.shape[1:], self.rng.integers(4, size=2))
        self.compare_call("set_active_size", *np.minimum(sizes, self.shape[1:]))

    def compare_communicability(self):
        self.compare_call("get_communicability", self.rng.random() < 0.3)

    def compare_threshold(self, threshold=None):
        agreement, or_equal = (self.rng.random(2) < 0.3) & (threshold is None)
        value = self.expected.get_communicability(agreement)
        threshold = threshold or self.rng.choice([value, self.rng.random(), 1])
        is_above = fp.is_communicability_above(self.actual, threshold, agreement, or_equal)
        assert is_above == (value > threshold or (or_equal and value == threshold))

    def compare_diversity(self):
        actual, expected = fp.measure_diversity(self.actual), self.expected.measure_diversity()
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-10)

    def compare_state(self):
        agent_count, form_count, meaning_count = self.expected.active.shape
        for agent in range(agent_count):
            actual = fp.get_matrix(self.actual, agent)
            np.testing.assert_allclose(actual, self.expected.matrices[agent], 1e-10, 1e-160)
            for meaning in range(meaning_count):
                self.compare_call("produce_form", agent, meaning)
            for form in range(form_count):
                self.compare_call("interpret_form", agent, form)


OPERATIONS = [
    "play_games", "play_game", "inhibit_any_entry", "interpret_any_form", "replace_matrix",
    "resize_region", "grow_region", "compare_communicability", "compare_threshold",
    "compare_diversity",
]  # fmt: skip
SIZES = st.integers(1, 10) | st.sampled_from([16, 17, 33, 64, 65, 70, 130])


@settings(max_examples=200)
@given(
    shape=st.tuples(st.integers(2, 4), SIZES, SIZES),
    has_ties=st.booleans(),
    operations=st.lists(st.sampled_from(OPERATIONS), min_size=10, max_size=40),
    seed=st.integers(0, 2**32),
)
@example(shape=(3, 130, 7), has_ties=False, operations=OPERATIONS * 4, seed=0)
@example(shape=(3, 7, 130), has_ties=True, operations=OPERATIONS * 4, seed=0)
def test_any_operation_sequence_matches_numpy(shape, has_ties, operations, seed):
    pair = LexiconPair(np.random.default_rng(seed), shape, has_ties)
    for name in operations:
        getattr(pair, name)()
    pair.compare_state()
    pair.compare_communicability()


@pytest.mark.parametrize("inhibit_hidden", [True, False])
@pytest.mark.parametrize("shape", [(3, 3, 5), (2, 6, 6), (2, 70, 4)])
def test_long_run_matches_numpy_through_consensus_and_rescaling(shape, inhibit_hidden):
    """Consensus enables the fast path, and the rare disturbances must end it."""
    pair = LexiconPair(np.random.default_rng(1), shape, has_ties=False, noise=20.0)
    pair.compare_call("set_active_size", shape[1] - 1, shape[2] - 1, inhibit_hidden)
    for game in range(1, 2500):
        pair.play_game(eta=0.7)
        pair.compare_threshold(0.99)
        if game % 400 == 0:
            (pair.replace_matrix if game == 2000 else pair.inhibit_any_entry)()
    pair.compare_state()
    pair.compare_call("set_active_size", *shape[1:], inhibit_hidden)
    pair.compare_state()


def test_repeating_one_homonym_ends_a_consensus_at_the_exact_game():
    pair = LexiconPair(np.random.default_rng(1), (2, 2, 2), has_ties=False)
    for agent in range(2):
        pair.expected.matrices[agent] = matrix = [[1.0, 1.0], [0.3, 1e-30]]
        fp.set_matrix(pair.actual, agent, matrix)
    forms = []
    for _ in range(700):
        pair.compare_call("apply_inhibition", 0, 0, 0, 0.9)
        forms.append(pair.compare_call("produce_form", 0, 1))
    assert forms.index(1) == 655  # 0.9**656 < 1e-30, which is past a rescaling


def test_initial_matrices_are_the_identity_plus_uniform_noise():
    rng = np.random.default_rng(1)
    noise = np.array(
        [
            [fp.get_matrix(lexicons, agent) - np.eye(70, 9) for agent in range(3)]
            for lexicons in (fp.create_lexicons(rng, 3, 70, 9, 2.0) for _ in range(4))
        ]
    )
    assert len(np.unique(noise)) == noise.size
    assert 0 <= noise.min() < 0.01 and 1.99 < noise.max() <= 2
    assert noise.mean() == pytest.approx(1, abs=4 * np.sqrt(1 / 3 / noise.size))


def play_games(rng, lexicons, game_count):
    """Call every lexicon primitive, with integers of other types and with keywords."""
    success_count = 0
    fp.set_matrix(lexicons, 0, np.ones((fp.get_form_count(lexicons), 5), np.int32))
    fp.set_active_size(lexicons, 66, meaning_count=4, inhibit_hidden=False)
    for _ in range(game_count):
        agent, meaning = np.uint8(fp.sample_index(rng, 3)), np.int32(fp.sample_index(rng, 4))
        form = fp.produce_form(lexicons, (agent + 1) % 3, meaning)
        success_count += fp.interpret_form(lexicons, agent, form) == meaning
        fp.apply_inhibition(lexicons, agent, eta=0.8, meaning=meaning, form=form)
        success_count += fp.is_communicability_above(lexicons, 0.5)
    measures = (fp.get_communicability(lexicons), *fp.measure_diversity(lexicons))
    return success_count, measures, fp.get_matrix(lexicons, 1).sum(), lexicons


def test_numba_and_python_give_the_same_results():
    results = []
    for function in (play_games, numba.njit(play_games)):
        rng = np.random.default_rng(1)
        *values, total, lexicons = function(rng, fp.create_lexicons(rng, 3, 70, 5, 3.0), 500)
        gc.collect()
        assert total == pytest.approx(fp.get_matrix(lexicons, 1).sum())
        results.append((values, fp.get_matrix(lexicons, 2).tolist()))
    assert results[0] == results[1]


def test_unreferenced_lexicons_are_freed():
    rng, sizes = np.random.default_rng(1), []
    for _ in range(20):  # Each has over 40 MB, which the allocator returns to the system.
        lexicons = fp.create_lexicons(rng, 2, 1600, 1600, 1.0)
        fp.set_active_size(lexicons, 2, 2)
        fp.measure_diversity(lexicons)
        sizes.append(psutil.Process().memory_info().rss)
    assert sizes[-1] - sizes[1] < 200e6


@pytest.fixture
def lexicons():
    """Return lexicons of 3 agents, with 5 of 6 forms and 3 of 4 meanings active."""
    lexicons = fp.create_lexicons(np.random.default_rng(1), 3, 6, 4, 2.0)
    fp.set_active_size(lexicons, 5, 3)
    return lexicons


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("produce_form", (3, 0), "`agent` is 3, but it must be from 0 to 2"),
        ("produce_form", (0, 3), "`meaning` is 3, but it must be from 0 to 2"),
        ("produce_form", (0, 1.0), "`meaning` is 1.0, but it must be an integer"),
        ("interpret_form", (-1, 0), "`agent` is -1"),
        ("interpret_form", (0, 5), "`form` is 5, but it must be from 0 to 4"),
        ("apply_inhibition", (65536, 0, 0, 0.9), "`agent` is 65536"),
        ("apply_inhibition", (0, -1, 0, 0.9), "`form` is -1"),
        ("apply_inhibition", (0, 0, 3, 0.9), "`meaning` is 3"),
        ("apply_inhibition", (0, 0, 0, 1.5), "`eta` is 1.5, but it must be from 1e-06 to 1"),
        ("apply_inhibition", (0, 0, 0, np.nan), "`eta` is nan"),
        ("get_matrix", (3,), "`agent` is 3"),
        ("set_matrix", (3, np.ones((6, 4))), "`agent` is 3"),
        ("set_matrix", (0, np.ones((4, 6))), r"`matrix` has the shape \(4, 6\).* \(6, 4\)"),
        ("set_matrix", (0, np.ones(6)), r"`matrix` .* shape \(6,\)"),
        ("set_matrix", (0, [[1, 2], [3]]), r"`matrix` is \[\[1, 2\], \[3\]\]"),
        ("set_matrix", (0, -np.eye(6, 4, 1)), r"`matrix\[0, 1\]` is -1.0"),
        ("set_matrix", (0, np.full((6, 4), np.inf)), r"`matrix\[0, 0\]` is inf"),
        ("set_active_size", (7, 4), "`form_count` is 7, but it must be from 1 to 6"),
        ("set_active_size", (6, 0), "`meaning_count` is 0"),
        ("is_communicability_above", (90,), "`threshold` is 90.0"),
        ("is_communicability_above", (np.nan,), "`threshold` is nan"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(name, arguments, message, lexicons):
    matrix = fp.get_matrix(lexicons, 0)
    with pytest.raises(fastevo.InputError, match=message):
        getattr(fp, name)(lexicons, *arguments)
    np.testing.assert_array_equal(fp.get_matrix(lexicons, 0), matrix)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("create_lexicons", (0, 2, 2, 1), "`agent_count` is 0"),
        ("create_lexicons", (2, 5001, 2, 1), "`form_count` is 5001"),
        ("create_lexicons", (2, 2, -2, 1), "`meaning_count` is -2"),
        ("create_lexicons", (2, 2, 2, -1), "`noise` is -1.0"),
        ("create_frequencies", (3, "zipf:-1"), "`frequencies` is 'zipf:-1'"),
        ("create_frequencies", (3, "zipf:1.2.3"), "`frequencies` is 'zipf:1.2.3'"),
        ("create_frequencies", (3, "zipf"), "`frequencies` is 'zipf'"),
        ("create_frequencies", (3, "uniform", "last"), "`order` is 'last'"),
    ],
)
def test_a_bad_argument_of_a_constructor_is_named(name, arguments, message):
    with pytest.raises(fastevo.InputError, match=message):
        getattr(fp, name)(np.random.default_rng(1), *arguments)


@pytest.mark.parametrize("stages", ["", "5+5", "0+3", "2.5", "5+", "five", "-3"])
def test_bad_stages_are_refused(stages):
    with pytest.raises(fastevo.InputError, match="`stages` is '"):
        fp.find_next_stage_size(0, 30, 10, 1, stages)


def test_listed_stages_end_at_the_number_of_meanings():
    sizes = [fp.find_next_stage_size(n, 30, 10, 1, "5+12+40") for n in (0, 5, 12, 30)]
    assert sizes == [5, 12, 30, 30]


def test_indices_are_checked_without_numbas_bounds_checks(lexicons):
    produce_form = numba.njit(lambda lexicons: fp.produce_form(lexicons, 0, -1), boundscheck=False)
    with pytest.raises(IndexError, match="`meaning` is -1"):
        produce_form(lexicons)


def test_one_agent_can_learn_but_has_no_communicability():
    lexicons = fp.create_lexicons(np.random.default_rng(1), 1, 2, 2, 0.0)
    for _ in range(30):
        fp.apply_inhibition(lexicons, 0, 1, 0, 0.9)
    assert fp.produce_form(lexicons, 0, 0) == 1
    with pytest.raises(fastevo.InputError, match="`agent_count` is 1"):
        fp.is_communicability_above(lexicons, 1)


def test_lexicons_cannot_be_aliased_by_a_copy(lexicons):
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(lexicons)

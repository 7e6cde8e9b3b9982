"""The distributions and the argument checks of the sampling and network primitives."""

import pickle
import sys

import networkx as nx
import numba
import numpy as np
import pytest
from scipy import stats

import fastevo
from fastevo.primitives import (
    create_network,
    get_agent_count,
    get_neighbors,
    sample_categorical,
    sample_index,
    sample_pair,
)

DRAW_COUNT = 20_000
RING = create_network("ring", 5)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def assert_distribution(counts, weights):
    counts, weights = np.ravel(counts), np.ravel(weights)
    assert not counts[weights == 0].any()
    expected = weights[weights > 0] / weights.sum() * counts.sum()
    assert stats.chisquare(counts[weights > 0], expected).pvalue > 1e-3


@numba.njit
def count_pairs(rng, network):
    counts = np.zeros((get_agent_count(network), get_agent_count(network)))
    for _ in range(DRAW_COUNT):
        counts[sample_pair(rng, network)] += 1
    return counts


@numba.njit
def draw_category(rng, weights):
    return sample_categorical(rng, weights=weights)


@pytest.mark.parametrize("bit_generator", [np.random.PCG64, np.random.MT19937, np.random.SFC64])
def test_indices_are_uniform_with_any_generator(bit_generator):
    rng = np.random.Generator(bit_generator(1))
    assert_distribution(np.bincount([sample_index(rng, 7) for _ in range(5000)]), np.ones(7))


def test_a_large_count_has_no_bias(rng):
    # Without rejection, the three residues would have the probabilities 3/8, 3/8 and 2/8.
    residues = [sample_index(rng, 3 * 2**61) % 3 for _ in range(5000)]
    assert_distribution(np.bincount(residues), np.ones(3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "weights", [np.array([0, 3, 0, 1, 2, 0]), (0.5, 0.0, 1.5), np.arange(8.0)[::-2]], ids=repr
)
def test_categories_follow_their_weights_in_python_and_numba(weights):
    rngs = np.random.default_rng(1), np.random.default_rng(1)
    draws = [sample_categorical(rngs[0], weights) for _ in range(3000)]
    assert draws == [draw_category(rngs[1], weights) for _ in range(3000)]
    assert_distribution(np.bincount(draws, minlength=len(weights)), weights)


@pytest.mark.slow
def test_pairs_follow_the_weights_of_edges(rng):
    graph = nx.karate_club_graph()
    assert_distribution(count_pairs(rng, create_network(graph)), nx.to_numpy_array(graph))
    assert_distribution(count_pairs(rng, create_network("complete", 6)), 1 - np.eye(6))
    assert len(count_pairs.signatures) == 1


def test_neighbors_are_those_of_the_graph(tmp_path):
    nx.write_edgelist(nx.karate_club_graph(), tmp_path / "karate.txt")
    for network, graph in (
        (create_network(tmp_path / "karate.txt"), nx.karate_club_graph()),
        (create_network("complete", 4), nx.complete_graph(4)),
        (pickle.loads(pickle.dumps(RING)), nx.cycle_graph(5)),
    ):
        neighbors = [get_neighbors(network, i).tolist() for i in range(get_agent_count(network))]
        assert neighbors == [sorted(graph[node]) for node in graph]


def test_a_complete_graph_stores_no_edges(rng):
    network = create_network("complete", 50_000)
    assert len(pickle.dumps(network)) < 1000
    assert max(max(sample_pair(rng, network)) for _ in range(1000)) > 49_000


def test_the_seed_selects_a_random_graph():
    first, same, other = (pickle.dumps(create_network("small-world", 50, s)) for s in (1, 1, 2))
    assert first == same != other


def test_a_compiled_function_can_read_and_return_a_global_network():
    assert get_neighbors(numba.njit(lambda: RING)(), 0).tolist() == [1, 4]


def test_calls_from_python_leak_no_reference(rng):
    before = sys.getrefcount(rng), sys.getrefcount(RING.edge_table)
    for _ in range(10):
        sample_pair(rng, RING)
    assert (sys.getrefcount(rng), sys.getrefcount(RING.edge_table)) == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rng: sample_index(rng, 0), "`count` is 0, but it must be from 1 to"),
        (lambda rng: sample_index(rng, 2.5), "`count` is 2.5, but it must be an integer"),
        (lambda rng: sample_index(rng, 2**63), "`count` is 9223372036854775808"),
        (lambda rng: sample_index(1, 2), "`rng` is 1, but it must be a NumPy Generator"),
        (lambda rng: sample_categorical(rng, [1, -2]), r"`weights\[1\]` is -2.0"),
        (lambda rng: draw_category(rng, (1.0, 1.0, np.nan)), r"`weights\[2\]` is nan"),
        (lambda rng: sample_categorical(rng, []), "the sum of `weights` is 0.0"),
        (lambda rng: sample_categorical(rng, [1e308] * 2), "the sum of `weights` is inf"),
        (lambda rng: sample_categorical(rng, np.eye(2)), r"`weights` .* shape \(2, 2\)"),
        (lambda rng: sample_pair(rng, "ring"), "`network` is 'ring', but it must be a Network"),
        (lambda rng: get_neighbors(RING, 5), "`agent` is 5, but it must be from 0 to 4"),
        (lambda rng: get_neighbors(RING, -1), "`agent` is -1"),
        (lambda rng: create_network("ring"), "`agent_count` is None"),
        (lambda rng: create_network("complete", 1), "`agent_count` is 1"),
        (lambda rng: create_network(nx.path_graph(3), 4), "3 nodes, but `agent_count` is 4"),
        (lambda rng: create_network("rign", 4), "`source` is rign, but it must be one of"),
    ],
)
def test_a_bad_argument_is_named_with_its_value(call, message, rng):
    with pytest.raises(fastevo.InputError, match=message):
        call(rng)


def test_numba_does_not_truncate_a_float_index(rng):
    with pytest.raises(numba.TypingError, match="`count` of sample_index has the type float64"):
        numba.njit(lambda rng: sample_index(rng, 2.5))(rng)


def test_reader_options_select_the_weights(tmp_path, rng):
    (tmp_path / "edges.txt").write_text("a b 1\nb c 9\n")
    network = create_network(tmp_path / "edges.txt", network_columns=(1, 2, 3))
    assert_distribution(count_pairs(rng, network), [[0, 1, 0], [1, 0, 9], [0, 9, 0]])

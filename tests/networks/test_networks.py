"""Generated and user-supplied networks reach the kernel and the stored result."""

import math

import networkx as nx
import numpy as np
import pytest

import fastevo
from fastevo.kernels.lexicon.limits import INDEX_BITS
from fastevo.networks.sampling import get_alias_table
from fastevo.networks.sources import read_network

EXPECTED_DATA = {"nodes": ["Ann", "Bo", "Cy", "Zoë"], "edges": [[0, 1], [1, 2], [2, 3]]}


@pytest.mark.slow
def test_any_networkx_graph_is_stored_with_the_result(tmp_path):
    graph = nx.MultiDiGraph([("Zoë", "Cy"), ("Cy", "Zoë"), ("Bo", "Cy"), ("Ann", "Bo")])
    assert read_network(graph).data == EXPECTED_DATA
    result = fastevo.frontier(network=graph, meanings=4, noise=3, runs=3, out=tmp_path / "a.h5")
    assert result.agents == 4
    recovered = fastevo.network(result)
    assert list(recovered.edges) == [(0, 1), (1, 2), (2, 3)]
    assert recovered.nodes[3]["name"] == "Zoë"
    assert fastevo.run(tmp_path / "a.h5").identical(result)
    assert fastevo.replay(result, 1).stopped_at == result.stopped_at[0, 0, 0, 1]
    with pytest.raises(fastevo.InputError, match="has 4 nodes, but `agents` is 5"):
        fastevo.frontier(network=graph, agents=5)


def test_families_have_expected_edge_counts():
    result = fastevo.frontier(
        network="ring,ring:4,lattice,small-world:6:0.3,scale-free",
        agents=20,
        meanings=2,
        noise=1,
        runs=2,
    )
    graphs = {str(name): fastevo.network(result, network=name) for name in result.network.values}
    assert [g.number_of_edges() for g in graphs.values()] == [20, 40, 40, 60, 36]
    assert all(nx.is_connected(g) for g in graphs.values())
    assert set(fastevo.network(result, 1, network="scale-free").edges) != set(
        graphs["scale-free"].edges
    )


def test_explicit_complete_graph_matches_the_default():
    """Each run is identical, because both sample the same pair from the same random bits."""
    networks = ["complete", nx.complete_graph(10)]
    result = fastevo.frontier(network=networks, meanings=10, noise=4, runs=1000, seed=1)
    np.testing.assert_array_equal(*result.games.values)


@pytest.mark.slow
def test_large_sparse_population_converges():
    result = fastevo.frontier(
        agents=1000, meanings=100, noise=1.1, network="small-world", max_games=10**6, runs=1, seed=1
    )
    assert result.converged.all()
    assert result.games.item() > 1000


def add_weights(graph, weights):
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=False)), "weight")
    return graph


@pytest.mark.parametrize("sigma", [0.1, 3, 40])
def test_alias_table_probabilities_are_proportional_to_weights(sigma):
    weights = np.random.default_rng(1).lognormal(0, sigma, 300)
    graph = add_weights(nx.cycle_graph(300), weights)
    alias_table = get_alias_table(read_network(graph), 300, 0, 0)
    probabilities = dict.fromkeys(alias_table["outcome"].tolist(), 0.0)
    for outcome, alias, threshold in alias_table.tolist():
        probabilities[outcome] += min(threshold, 1) / 600
        probabilities[alias] += (1 - min(threshold, 1)) / 600
    for pair, probability in probabilities.items():
        expected = graph.edges[divmod(pair, 2**INDEX_BITS)]["weight"] / weights.sum() / 2
        assert probability == pytest.approx(expected, rel=1e-9)


def test_agents_hear_in_proportion_to_their_weights():
    """With one meaning, each game multiplies the hearer's distance from 1 by eta."""
    options = {"network": add_weights(nx.path_graph(4), [1, 9, 30]), "meanings": 1, "eta": 0.9999}
    entries = fastevo.trace(**options, noise=10**6, max_games=[1, 40_001], runs=1, seed=1).lexicon
    before, after = entries.values.reshape(2, 4).astype(float) - 1
    expected = 40_000 * np.array([1, 10, 39, 30]) / 80
    assert (abs(np.log(after / before) / math.log(0.9999) - expected) < 4 * expected**0.5).all()


def test_equal_weights_match_an_unweighted_graph():
    unweighted, equal = nx.cycle_graph(6), add_weights(nx.cycle_graph(6), [2.5] * 6)
    options = {"meanings": 5, "noise": 3, "runs": 20, "seed": 1}
    expected = fastevo.frontier(**options, network=unweighted)
    assert fastevo.frontier(**options, network=equal).identical(expected)
    unequal = add_weights(nx.cycle_graph(6), range(1, 7))
    assert fastevo.frontier(**options, network=unequal, unweighted=True).identical(expected)
    assert (
        fastevo.frontier(**options, network=unequal).stopped_at.values != expected.stopped_at.values
    ).any()


def test_label_of_an_unweighted_graph_is_stable():
    result = fastevo.frontier(network=nx.karate_club_graph(), unweighted=True, meanings=2, runs=1)
    assert result.network == "custom-af60d6"


@pytest.mark.slow
def test_weights_are_stored_with_the_result(tmp_path):
    club = nx.karate_club_graph()
    result = fastevo.frontier(network=club, meanings=4, noise=3, runs=3, out=tmp_path / "a.h5")
    assert sorted(fastevo.network(result).edges.data("weight")) == sorted(club.edges.data("weight"))
    assert fastevo.run(tmp_path / "a.h5").identical(result)
    assert fastevo.replay(result, 1).stopped_at == result.stopped_at[0, 0, 0, 1]
    assert fastevo.resume(tmp_path / "a.h5", runs=4).isel(run=slice(3)).equals(result)


def test_other_edge_attributes_are_weights_only_if_named():
    graph = nx.Graph([(0, 1, {"calls": 2}), (1, 2, {"calls": 5})])
    options = {"network": graph, "meanings": 2, "noise": 1, "runs": 1}
    assert not nx.is_weighted(fastevo.network(fastevo.frontier(**options)))
    named = fastevo.network(fastevo.frontier(**options, network_columns="source,target,calls"))
    assert list(named.edges.data("weight")) == [(0, 1, 2), (1, 2, 5)]

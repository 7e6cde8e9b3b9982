"""A random weighted graph survives being written in each table dialect and read back."""

import csv
from itertools import combinations

import networkx as nx
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

from fastevo.networks.sources import read_network

# No name is a missing value or a column title, and no two differ only in case.
WORD_NAMES = st.text("abcë中", min_size=1, max_size=4)
NUMBER_NAMES = st.integers(0, 999).map(str)


def make_csv_writer(**options):
    return lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path, **options)


# Each dialect has a writer, and the special characters that its names may contain. These exclude
# unquoted delimiters of higher precedence, which the reader would take for the file's delimiter.
DIALECTS = {
    "tab": (make_csv_writer(index=False, sep="\t"), ';,| "'),
    "decimal-comma": (make_csv_writer(index=False, sep=";", decimal=","), ';,| "'),
    "comma": (make_csv_writer(index=False), ',| "'),
    "excel": (make_csv_writer(index=False, encoding="utf-8-sig", lineterminator="\r\n"), ',| "'),
    "pandas-index": (make_csv_writer(), ',| "'),
    "pipe": (make_csv_writer(index=False, sep="|"), '| "'),
    "space": (make_csv_writer(index=False, sep=" "), ' "'),
    "r": (make_csv_writer(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC), ';,| "'),
    "networkx": (nx.write_edgelist, "-"),
}


@st.composite
def generate_graph(draw, names):
    """Draw a connected graph: a spanning tree, and further edges."""
    nodes = draw(st.lists(names, min_size=2, max_size=8, unique=True))
    edges = [(node, draw(st.sampled_from(nodes[:i]))) for i, node in enumerate(nodes) if i]
    edges += draw(st.lists(st.sampled_from(list(combinations(nodes, 2))), max_size=8))
    graph = nx.Graph()
    for source, target in draw(st.permutations(edges)):
        graph.add_edge(source, target, weight=draw(st.floats(1e-9, 1e9)))
    return graph


@pytest.mark.slow
@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=30)
@given(data=st.data())
def test_weighted_graph_round_trips(dialect, tmp_path_factory, data):
    write_graph, special_characters = DIALECTS[dialect]
    compound_names = st.tuples(WORD_NAMES, st.sampled_from(special_characters), WORD_NAMES)
    name_strategies = WORD_NAMES, NUMBER_NAMES, compound_names.map("".join)
    graph = data.draw(st.one_of(map(generate_graph, name_strategies)))
    path = tmp_path_factory.getbasetemp() / f"{dialect}.txt"
    write_graph(graph, path)
    note(path.read_text("utf-8"))

    network = read_network(path).data
    edges = [frozenset(network["nodes"][index] for index in edge) for edge in network["edges"]]
    expected = {frozenset(edge): weight for *edge, weight in graph.edges.data("weight")}
    assert set(edges) == expected.keys()
    if len(set(expected.values())) == 1:
        assert "weights" not in network
    else:
        assert network["weights"] == [expected[edge] for edge in edges]

"""Each network file gives the expected graph, or an error that names the cause."""

import gzip
import shlex
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from helpers.paths import DATA_DIRECTORY

import fastevo
from fastevo.jobs.job import Job
from fastevo.networks import files
from fastevo.networks.sources import describe_network
from fastevo.registry import get_spec

SAMPLE_DIRECTORY = DATA_DIRECTORY / "networks"
pytestmark = pytest.mark.usefixtures("working_directory")


def load_network(source, **options):
    return Job.from_options(get_spec("frontier"), {"network": source} | options).axes["network"][0]


def read_edges(source, **options):
    """Return the edges as "a-b b-c", or as "a-b:1 b-c:2" if they are weighted."""
    data = load_network(source, **options).data
    pairs = ["-".join(sorted(data["nodes"][i] for i in edge)) for edge in data["edges"]]
    weights = [f":{weight:g}" for weight in data.get("weights", ())] or [""] * len(pairs)
    return " ".join(sorted(map(str.__add__, pairs, weights, strict=False)))


def write_file(text, name="edges.txt"):
    """Write `text`, in which " / " separates lines, and return the file's name."""
    Path(name).write_bytes(text if isinstance(text, bytes) else text.replace(" / ", "\n").encode())
    return name


@pytest.mark.parametrize(
    "text",
    [
        "Ann,Bo\nBo,Cy\nCy,Zoë\n",
        "Ann\tBo\nBo\tCy\nCy\tZoë",
        "  Ann   Bo\n\nBo \t Cy \n# a note\nCy Zoë\n\n",
        "\ufeffsource;target\r\nAnn;Bo\r\nBo;Cy\r\n;\r\nCy;Zoë\r\n",
        '"from","to"\r"Zoë", "Cy"\r"Bo","Ann"\r"Cy","Bo"\r"Ann","Bo"\r',
        ",Source,Target,Type,Weight\n0,Ann,Bo,Undirected,1\n1,Bo,Cy,Undirected,1\n2,Cy,Zoë,Undirected,1\n",
        "node 1,node 2\nAnn,Bo,\nBo,Cy,\nCy,Zoë,\nCy,Cy,\n",
        "sep=,\n,from,to\n,Ann,Bo\n,Bo,Cy\n,Cy,Zoe\u0308\n",
        "Ann Bo {}\nBo Cy {}\nCy Zoë {}\n",
        "Ann Bo 1 / Bo Cy 1 / Cy Zoë 1",
        "#source,target / Ann,Bo / #Made by hand / Bo,Cy / Cy,Zoë",
        "id,to,from,wave / 1,Ann,Bo,1 / id,to,from,wave / 2,Bo,Cy,1 / 3,Cy,Zoë,1",
    ],
)
def test_edge_list_dialects_give_the_same_graph(text):
    assert read_edges(write_file(text)) == "Ann-Bo Bo-Cy Cy-Zoë"


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("p1,p2,p3 / 0,1,1 / 1,0,0 / 1,0,0", "p1-p2 p1-p3"),
        ("V1,V2,V3 / 0,1,1 / 1,0,0 / 1,0,0", "V1-V2 V1-V3"),
        ("0 1 1 / 1 0 0 / 1 0 0", "0-1 0-2"),
        ("0,1,1, / 1,0,0, / 1,0,0,", "0-1 0-2"),
        ("0 1 1 / 1 0 0 / 0 0 0", "0-1 0-2"),
        ("0 1 1 0 / 1 0 0 0 / 1 0 0 1 / 0 0 1 0", "0-1 0-2 2-3"),
        ("a,0,2,3 / b,2,0,0 / c,3,0,0", "a-b:2 a-c:3"),
        (",a,b,c / b,2,-,0 / c,4,,NA / a,9,1,0", "a-b:3 a-c:4"),
        ('"a" "b" "c" / "a" 0 1 1 / "b" 1 0 0 / "c" 1 0 0', "a-b a-c"),
        (",0,1,2 / 0,0,1,1 / 1,1,0,0 / 2,1,0,0", "0-1 0-2"),
        ('"from" "to" / "1" 5 6 / "2" 6 7', "5-6 6-7"),
        ("from to / 1 5 6 / 2 6 7", "5-6 6-7"),
        ("Al,Bo (Jr) / (Cy),Al", "(Cy)-Al Al-Bo (Jr)"),
        (",a,b / 0,5,6 / 1,6,7", "5-6 6-7"),
        (",0,1 / 0,5,6 / 1,6,7", "5-6 6-7"),
        (",X1,X2,X5 / 1,0,1,1 / 2,0,0,0 / 5,0,0,0", "X1-X2 X1-X5"),
        (",a,b,c / 1,0,1,1 / 2,0,0,0 / 3,0,0,0", "a-b a-c"),
        ('a,"Room # 5" / a,b', "Room # 5-a a-b"),
        ("0 1 / 1 2", "0-1 1-2"),
        ("u v / 10 2 / 2 1", "1-2 10-2"),
        ("1,2 / 2,3", "1-2 2-3"),
        ("#Nodes: 3 / # From\tTo / 1 2 / 2\t3", "1-2 2-3"),
        ("source,target / #a,b / b,c", "#a-b b-c"),
        ("#a,b / b,c", "#a-b b-c"),
        ('"from","to" / "A","B" / "A","NA"', "A-B A-NA"),
        ("source,a / a,target / source,target", "a-source a-target source-target"),
        ("% bip unweighted / 1 1 / 1 2 / 2 2", "left 1-right 1 left 1-right 2 left 2-right 2"),
        ("Source,Target,Weight / a,b,1 / b,c,2", "a-b:1 b-c:2"),
        ("pupil;friend;weight / a;b;0,5 / b;c;2", "a-b:0.5 b-c:2"),
        ("from,to,weight,year / a,b,1,1 / b,a,2,2 / b,c,2,3 / a,c,0,4 / c,c,5,5", "a-b:3 b-c:2"),
        ("0 1 {'weight': np.float64(0.5)} / 1 2 {'colour': 'red'}", "0-1:0.5 1-2:1"),
        ("(0, 0) (0, 1) / (0, 1) (1, 1)", "(0, 0)-(0, 1) (0, 1)-(1, 1)"),
        ("%%MatrixMarket matrix coordinate pattern symmetric / 3 3 2 / 2 1 / 3 2", "1-2 2-3"),
    ],
)
def test_table_gives_expected_edges(text, edges):
    assert read_edges(write_file(text)) == edges


@pytest.mark.parametrize(
    ("text", "expected_message", "option", "edges"),
    [
        ("ego,alter,knows / 1,2,1 / 1,3,0 / 2,3,1", "knows (1, 0)", "ego,alter,knows", "1-2 2-3"),
        ("ego,alter,knows / 1,2,1 / 1,3,0 / 2,3,1", "may hold", "ego,alter", "1-2 1-3 2-3"),
        ("from,to,tie / a,b,TRUE / a,c,FALSE / b,c,TRUE", "may hold", "from,to,tie", "a-b b-c"),
        ("id,pupil,friend / 1,5,6 / 2,6,7", "id (1, 2), pupil (5, 6)", "pupil,friend", "5-6 6-7"),
        ("id,pupil,friend / 1,1,2 / 2,2,3 / 3,3,4", "not clear", "pupil,friend", "1-2 2-3 3-4"),
        ("wave,pupil,friend / 1,5,6 / 1,6,7", "wave (1, 1)", "pupil,friend", "5-6 6-7"),
        ("wave,a pupil,friend / x,a,b / x,b,c", "not clear", "'a pupil,friend'", "a-b b-c"),
        ("20 1 2 / 40 1 3", "1 (20, 40), 2 (1, 1), 3 (2, 3)", "2,3", "1-2 1-3"),
        ("a pp b / b pp c", "not clear", "1,3", "a-b b-c"),
        ("a,b,1 / b,c,2", "not clear", "1,2,3", "a-b:1 b-c:2"),
        ("1 2 5 / 2 3 1 / 1 3 2", "adjacency matrix needs", "1,2,3", "1-2:5 1-3:2 2-3:1"),
        (
            "0 1 {'calls': 2} / 1 2 {'calls': 3}",
            "calls (2, 3)",
            "source,target,calls",
            "0-1:2 1-2:3",
        ),
    ],
)
def test_ambiguous_columns_require_network_columns(
    invoke_cli, text, expected_message, option, edges
):
    message = invoke_cli(f"frontier --network {write_file(text)}", 2).stderr
    assert expected_message in message
    assert f"--network-columns {option if 'may hold' in message else 'A,B'} " in message
    assert read_edges("edges.txt", network_columns=shlex.split(option)[0]) == edges


@pytest.mark.parametrize(
    ("text", "options", "expected_message"),
    [
        ("from,to / A,B / A,NA", {}, "line 3 does not name two nodes.*missing value"),
        ("a,b / b,", {}, "line 2 does not name two nodes"),
        ("a,b / c / b,d", {}, "line 2 has 1 column.*, and others have 2"),
        ("Ann Bo / Bo Cy / Bo Ann Lee", {}, "line 3 has 3 column.*Quote names"),
        ('a,b / "b,c / c,d', {}, "quotation mark is not closed"),
        ("Ann,Bo / Bo,ANN", {}, "both Ann and ANN"),
        ("1,2.0 / 2,3.0", {}, "both 2.0 and 2"),
        ("a,b / #a,c / b,c", {}, "both a and #a"),
        ("from,to,weight / a,b,1 / b,c,-2", {}, "weight of b and c is -2"),
        ("from,to,weight / a,b,1 / b,c,inf", {}, "weight of b and c is inf"),
        ("from,to,weight / a,b,1 / b,c,", {}, "weight of b and c is missing"),
        ("from,to,weight / a,b,0", {}, "no edge"),
        ("source,target", {}, "no edge"),
        ("1 2 / 2 3 4", {}, "not clear which columns"),
        ("4 3 / 1 2 / 2 3 / 2 4", {}, "first line may count nodes and edges"),
        ("from,to,weight,Weight / a,b,1,2 / b,c,2,1", {}, "may hold weights"),
        ("digraph G { / a -> b; / }", {}, "DOT and DL are not supported"),
        ('{"nodes": [1, 2]}', {}, "JSON"),
        ("target,weight / a,1 / b,1", {}, "must name two nodes"),
        ("from;to;weight / a;b;1.200 / b;c;0,5", {}, "1.200, not a number"),
        ("My class,, / from,to,weight / a,b,1 / b,c,2", {}, "start any title line with"),
        ("a,b / b,c / d,e", {}, "2 components, the largest have 3, 2 nodes.*`largest_component`"),
        ("0 1 0 / 1 0 0 / 0 0 0", {}, "2 components, the largest have 2, 1 nodes"),
        (",x,y,z / a,1,0,1 / b,1,1,0 / c,0,0,1", {}, "same names above and beside"),
        ("*Vertices 2 / *Edges / 1 2", {}, r"must end in \.net"),
        ("a,b / b,c", {"network_columns": "1,3"}, r"no column 3.*1 \(a, b\), 2 \(b, c\)"),
        ("a,b / b,c", {"network_columns": "1,1"}, "twice"),
        ("a,b / b,c", {"network_columns": "1"}, "must be A,B or A,B,WEIGHT"),
        ("\n\n", {}, "empty"),
        ("who,whom / a,b / b,c", {}, "disconnected.*give `network_header` true"),
        ("a,b / b,c", {"network_header": "maybe"}, "must be true or false"),
        ("0,1,2 / 0,1,5 / 1,2,6", {"network_columns": "1,2,3"}, "--network-header"),
        ("a,b # friends / a,c", {}, "b # friends may end in a comment"),
        (",a,b,c / a,0,1,x / b,1,0,1 / c,1,1,0", {}, "row a and column c is not a number"),
        (",x,y / a,1,0 / b,1,1 / c,0,1", {}, "incidence"),
        (",x,y / a,3,2 / b,2,1 / c,4,1", {}, "incidence"),
        (",x,y,z / a,0,1,1 / b,0,0,1 / c,1,0,0", {}, "incidence"),
        ("a,b\n".encode("utf-16"), {}, "not UTF-8"),
    ],
)
def test_invalid_table_is_rejected(text, options, expected_message):
    with pytest.raises(fastevo.InputError, match=expected_message):
        read_edges(write_file(text), **options)


def test_options_disable_weights():
    file = write_file("from,to,weight / a,b,3 / b,c,-2 / a,c,0")
    assert read_edges(file, unweighted=True) == "a-b b-c"
    assert read_edges(file, network_columns="from,to") == "a-b a-c b-c"
    assert read_edges(write_file("from,to,year / a,b,1 / b,c,2"), unweighted=True) == "a-b b-c"


WRITERS = {
    "a.graphml": nx.write_graphml,
    "a.gml": nx.write_gml,
    "a.gexf": nx.write_gexf,
    "a.net": nx.write_pajek,
    "a.edgelist": nx.write_edgelist,
    "a.csv": lambda graph, file: nx.to_pandas_edgelist(graph).to_csv(file),
    "matrix.csv": lambda graph, file: nx.to_pandas_adjacency(graph).to_csv(file),
    "matrix.txt": lambda graph, file: np.savetxt(file, nx.to_numpy_array(graph)),
}


def format_edges(graph, shift=0):
    edges = [
        ("-".join(sorted(str(n + shift) for n in endpoints)), weight)
        for *endpoints, weight in graph.edges.data("weight")
    ]
    return " ".join(sorted(f"{pair}:{weight}" if weight else pair for pair, weight in edges))


@pytest.mark.parametrize("is_gzipped", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_karate_club_round_trips(name, is_gzipped):
    club = nx.karate_club_graph()
    WRITERS[name](club, name)
    if is_gzipped:
        name = write_file(gzip.compress(Path(name).read_bytes()), f"{name}.gz")
    assert read_edges(name) == format_edges(club)
    assert read_edges(name, unweighted=True) == format_edges(nx.Graph(list(club.edges)))


def test_matrix_market_adjacency_list_and_grid_round_trip():
    club, grid = nx.karate_club_graph(), nx.grid_2d_graph(3, 4)
    scipy.io.mmwrite("a.mtx", nx.to_scipy_sparse_array(club))
    assert read_edges("a.mtx") == format_edges(club, shift=1)
    nx.write_adjlist(club, "a.adjlist.gz")
    assert read_edges("a.adjlist.gz") == format_edges(nx.Graph(list(club.edges)))
    nx.write_edgelist(grid, "grid.txt")
    assert read_edges("grid.txt") == read_edges(grid)


GML = "graph [ node [ id 1 ] node [ id 2 ] node [ id 3 ] edge [ source 1 target 2 value 1 ] "
GML += "edge [ source 2 target 1 value 2 ] edge [ source 2 target 3 value 2 ] ]"
GEXF = """<gexf><graph defaultedgetype="directed"><attributes class="edge">
<attribute id="0" title="weight"><default>3</default></attribute></attributes><edges>
<edge source="a" target="b" {}><attvalues>{}</attvalues></edge><edge source="b" target="c"/>
</edges></graph></gexf>"""
WEIGHT_VALUE = '<attvalue for="0" value="4"/>'
MATRIX_MARKET = "%%MatrixMarket matrix coordinate {} general / 2 2 1 / 1 2 {}"


@pytest.mark.parametrize(
    ("name", "text", "options", "edges"),
    [
        ("a.gml", GML, {"network_columns": "source,target,value"}, "1-2:3 2-3:2"),
        ("a.gml", GML, {"unweighted": True}, "1-2 2-3"),
        ("a.gml", GML.replace("value", "key 0 value"), {"network_columns": "1,2,3"}, "1-2:3 2-3:2"),
        ("a.gml", GML.replace("value 1", "weight 1E+3"), {}, "1-2:1001 2-3:1"),
        (
            "a.gml",
            'graph [ # note / node [ id 1 label "multigraph 1" ] node [ id 2 label "Zo&#235; #]" ]'
            " edge [ source 1 target 2 graphics [ width 2 ] ] ]",
            {},
            "Zoë #]-multigraph 1",
        ),
        ("a.gexf", GEXF.format("", WEIGHT_VALUE), {}, "a-b:4 b-c:3"),
        ("a.gexf", GEXF.format('type="mutual"', ""), {}, "a-b:6 b-c:3"),
        ("a.net", "*Vertices 3 / *Arcs / 1: 1 2 c Red / 2: 2 3 4 [1-5] % note", {}, "1-2:1 2-3:4"),
        ("a.net", "*Vertices 2 / 0 O'Neil / 1 'a b' / *Edges / 0 1", {}, "O'Neil-a b"),
        ("a.net", "*Vertices 3 / *Arcslist / 1 2 / *Edges / 2 3 5", {}, "1-2:1 2-3:5"),
        ("a.net", "*Vertices 4 2 / *Matrix / 1 2 / 0.0 3", {"unweighted": True}, "1-3 1-4 2-4"),
        ("a.paj", "*Vector v / *Vertices 2 / 7 / 8 / *Vertices 2 / *Edges / 1 2", {}, "1-2"),
        ("a.net", "*Vertices 3 / *Edges / 1 2 / % a note / 2 3 4", {}, "1-2:1 2-3:4"),
        (
            "a.NET",
            '*Vertices 3 1 / 1 "a b" / 2 c / 3 d / *Arcs / *Edges / 1 2 / 1 3',
            {},
            "a b-c a b-d",
        ),
    ],
)
def test_graph_format_gives_expected_edges(name, text, options, edges):
    assert read_edges(write_file(text, name), **options) == edges


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("a.gml", GML, "value may hold weights.*`network_columns` source,target,value"),
        ("a.gml", GML[:60], "cannot be read as GML"),
        ("a.graphml", "<graphml", "cannot be read as GraphML"),
        ("a.gml", GML + GML, "exactly one graph"),
        ("a.gml", GML.replace("id 3", "id 2"), "two nodes have the same id"),
        ("a.gml", GML.replace("target 3", "target 4"), "'4' is missing"),
        ("a.gml", GML.replace("value 1", "weight 7,5"), "7,5, not a number"),
        ("a.graphml", "<graphml><graph><hyperedge/></graph></graphml>", "no hyperedges"),
        ("a.gexf", GEXF.format("", WEIGHT_VALUE * 2), "weight of a and b is 4 4"),
        ("a.net", "*Vertices 3 / *Triangles / 1 2 3", r"\*triangles is not supported"),
        ("a.net", "*Vertices 2 / *Edges / 1 2 / *Network b / *Vertices 2", "exactly one network"),
        ("a.net", "*Vertices 2 / *Edges / 1 3", "'3' is missing"),
        ("a.net", "*Vertices 2 / *Edges / 1 2 / 2", "must name two vertices"),
        ("a.net", "*Vertices 2 / *Edges / 1 2 NA", "NA, not a number"),
        ("a.net", "*Vertices 2 / 1 a / 1 b / *Edges / 1 2", "do not match"),
        ("a.net", '*Vertices 2 / 1 "a b / 2 c / *Edges / 1 2', "at both ends"),
        ("a.net", "*Vertices 3 / *Matrix / 0 1 1 / 1 0 0", "must be 3 × 3"),
        ("a.net", "*Vertices 2 / *Matrix / 0 7,5 / 0 0", "7,5"),
        ("a.net", "*Vertices 9000000000", "limit"),
        ("a.adjlist", "a b #note / b c", "#note is ambiguous"),
        ("a.adjlist", "a, b, c", "a, is ambiguous"),
        ("a.mtx", MATRIX_MARKET.format("real", "7,5"), "7,5"),
        ("a.mtx", MATRIX_MARKET.format("real", "1 000"), "Matrix Market.*columns"),
        ("a.mtx", MATRIX_MARKET.format("pattern", "5"), "Matrix Market.*columns"),
        ("a.mtx", MATRIX_MARKET.format("integer", "2.5"), "has fractions"),
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general / 2 3 1 / 1 2", "2 × 3"),
        ("a.mtx", "%%MatrixMarket matrix coordinate real general / 9 9 9000000000", "limit"),
        ("a.csv.gz", "a,b", "cannot be read"),
        ("a.csv.gz", gzip.compress(b"a,b\n" * 9)[:-9], "cannot be read"),
    ],
)
def test_invalid_graph_format_is_rejected(name, text, expected_message):
    with pytest.raises(fastevo.InputError, match=expected_message):
        read_edges(write_file(text, name))


@pytest.mark.slow
def test_limits_are_checked_before_parsing(monkeypatch):
    monkeypatch.setattr(files, "read_table", None)
    with pytest.raises(fastevo.InputError, match="5,000,001 lines, and the limit is 5,000,000"):
        read_edges(write_file(gzip.compress(b"1 2\n" * 5_000_001, 1), "a.gz"))
    # The reader stops before the corrupt end of the file.
    with pytest.raises(fastevo.InputError, match="more than 200 MB"):
        read_edges(write_file(gzip.compress(b" " * 10**6) * 300 + b"damaged", "a.gml.gz"))


MINIMAL_JOB = "--meanings 2 --noise 1 --runs 1 --no-plot --quiet"


@pytest.mark.slow
def test_command_reports_the_network(invoke_cli):
    write_file("from,to,weight,note / a,b,1,x / b,c,2,y / d,e,1,z")
    stderr = invoke_cli(f"frontier --network edges.txt --largest-component {MINIMAL_JOB}").stderr
    assert (
        "Read edges.txt: 3 agents, 2 edges, weighted from 1 to 2; endpoints in columns from and "
        "to, weights in weight, nothing from note; the largest of 2 components, which leaves out 2"
    ) in stderr
    assert (
        "3 agents, 2 edges, weighted" in invoke_cli("resume frontier.h5 --runs 2 --no-plot").stderr
    )


def test_toml_sets_read_options(invoke_cli):
    write_file("9 1 2 / 9 2 3 / 9 7 8")
    toml = 'simulation = "trace"\nnetwork = ["edges.txt", "ring"]\nnetwork-columns = [2, 3]\n'
    Path("a.toml").write_text(toml + "largest-component = true")
    assert "3 agents, 2 edges" in invoke_cli("run a.toml --dry-run").stderr


@pytest.mark.parametrize(
    "option",
    ["--unweighted", "--largest-component", "--network-columns 1,2", "--network-header false"],
)
def test_read_option_without_a_file_is_rejected(invoke_cli, option):
    for network in ("", "--network ring"):
        assert "affects only a file" in invoke_cli(f"frontier {network} {option}", 2).stderr


@pytest.mark.parametrize("largest_component", [False, True])
@pytest.mark.parametrize(
    ("name", "edges"),
    [
        ("two_mode.net", "Ada-choir Ben-chess Ben-choir Cy-chess"),
        ("sci.gml", "0-1:0.5 1-2:5e-05"),
        ("inline.adjlist", "a-b a-c b-c"),
        ("forall.graphml", "a-b:2 b-c:10"),
        ("nested.graphml", "a-b a-b1 b1-b2 b2-b3"),
        ("gephi09.gexf", "a-b:3 b-c:1"),
        ("mixed.gexf", "a-b:3 b-c:1"),
        ("padded.graphml", "a-b"),
        ("decimal.net", "a-b:2 b-c:5"),  # Each entry is an arc, and the two directions add up.
        ("described.net", "Ada-Ben Ben-Cy"),
        ("lists.net", "Ada-Ben Ada-Cy"),
        ("project.paj", "Ada-Ben Ben-Cy"),
        ("same_labels.net", "1-2 2-3"),
        ("some_labels.net", "3-4 3-b a-b"),
        ("two_relations.net", "Ada-Ben Ben-Cy"),
    ],
)
def test_sample_file_gives_expected_edges(name, edges, largest_component):
    assert read_edges(SAMPLE_DIRECTORY / name, largest_component=largest_component) == edges


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("two.graphml", "exactly one top-level graph"),
        ("comma.net", "weight of a and b is 7,5, not a number"),
        ("fortran.mtx", "Fortran's exponents"),
        ("pandas_header.csv", "--network-header"),
        ("incidence.csv", r"incidence \(two-mode\) matrix is not supported"),
    ],
)
def test_sample_file_is_rejected(name, expected_message):
    with pytest.raises(fastevo.InputError, match=expected_message):
        load_network(SAMPLE_DIRECTORY / name, largest_component=True)


@pytest.mark.parametrize(
    ("text", "options", "edges"),
    [
        ("0,1 / 0,2 / 2,1 / 1,3", {"network_header": True}, "0-2 1-2 1-3"),
        ("0,1 / 0,2 / 2,1 / 1,3", {"network_header": False}, "0-1 0-2 1-2 1-3"),
        ("0,1 / 0,1 / 1,2", {"network_header": True}, "0-1 1-2"),
        ("0,1 / 0,1 / 1,2", {"network_columns": "0,1"}, "0-1 1-2"),
        ("0,1,2 / a,b,5 / b,c,6", {"network_columns": "0,1,2"}, "a-b:5 b-c:6"),
        ("0,1,2 / 0,1,1 / 1,0,0 / 1,0,0", {"network_header": True}, "0-1 0-2"),
        ("0,1,2 / 1,0,0 / 2,0,0", {"network_header": False}, "0-1:1 0-2:2"),
        ("who,whom / a,b / b,c", {"network_header": True}, "a-b b-c"),
        ("who,whom / a,b / b,c", {"network_columns": "who,whom"}, "a-b b-c"),
        ("u,v / u,1 / 1,2", {"network_header": False}, "1-2 1-u u-v"),
        ("4 3 / 1 2 / 2 3 / 2 4", {"network_header": True}, "1-2 2-3 2-4"),
        ("4 3 / 1 2 / 2 3 / 2 4", {"network_header": False}, "1-2 2-3 2-4 3-4"),
    ],
)
def test_network_header_decides_the_first_line(text, options, edges):
    assert read_edges(write_file(text), **options) == edges


@pytest.mark.parametrize(("value", "expected"), [("true", "3 agents"), ("false", "4 agents")])
def test_command_and_toml_set_network_header(invoke_cli, value, expected):
    pd.DataFrame([(1, 2), (2, 3)]).to_csv("a.csv", index=False)
    write_file('simulation = "trace" / network = "a.csv"', "a.toml")
    assert "--network-header true or false" in invoke_cli("run a.toml --dry-run", 2).stderr
    assert expected in invoke_cli(f"run a.toml --dry-run --network-header {value}").stderr
    write_file(f'simulation = "trace" / network = "a.csv" / network-header = {value}', "a.toml")
    assert expected in invoke_cli("run a.toml --dry-run").stderr


def test_repeated_edges_are_reported():
    graph = nx.MultiGraph([(0, 1)] * 3 + [(1, 2)])
    for source in (graph, write_file("0 1 / 1 0 / 0 1 / 1 2")):
        assert read_edges(source) == "0-1 1-2"
        assert "2 repeated edges ignored" in describe_network(load_network(source))
    nx.set_edge_attributes(graph, 1, "weight")
    assert read_edges(graph) == "0-1:3 1-2:1"
    assert "2 repeated edges added to the weights" in describe_network(load_network(graph))

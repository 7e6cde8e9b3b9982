"""Tuples, arrays, networks and worlds as parameters of a user's model."""

import json
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from helpers.user_models import create_model_source, write_files

import fastevo
from fastevo.primitives import create_world
from fastevo.user_models import arguments, arrays
from fastevo.user_models.loader import load_simulation

pytestmark = pytest.mark.usefixtures("working_directory")

HEADER = "from numpy.typing import NDArray\nfrom fastevo import primitives"


def create_model(parameters, result="0", body="pass", decorator=""):
    write_files({"m.py": create_model_source(result, HEADER, decorator, parameters, body)})
    return load_simulation("m.py")


def run_once(model, **options):
    return model(runs=1, threads=1, **options).value.isel(run=0)


def read_stored_array(value, annotation="np.ndarray"):
    result = create_model(f"a: {annotation}")(a=value, runs=1, threads=1)
    [stored] = json.loads(result.attrs["parameters"])["a"]
    return np.array(stored["data"]["values"], stored["data"]["dtype"]).reshape(
        stored["data"]["shape"]
    )


@pytest.mark.parametrize(
    ("value", "labels", "expected"),
    [
        (None, ["1,2"], [(1, 2)]),
        ("30, 10,10", ["30,10,10"], [(30, 10, 10)]),
        ([5, 7], ["5,7"], [(5, 7)]),
        (np.array([5, 7]), ["5,7"], [(5, 7)]),
        (xr.DataArray([5, 7]), ["5,7"], [(5, 7)]),
        (xr.DataArray("5,7"), ["5,7"], [(5, 7)]),
        ("(5, 7)", ["5,7"], [(5, 7)]),
        ("2:6:2", ["2,4,6"], [(2, 4, 6)]),
        ([2, 4, 6, 8, 10], ["2:10:2"], [(2, 4, 6, 8, 10)]),
        ([3] * 5, ["3,3,3,3,3"], [(3,) * 5]),
        (5, ["5"], [(5,)]),
        ((), ["()"], [()]),
        ([(5, 7), "5,7", [3], "()"], ["5,7", "3", "()"], [(5, 7), (3,), ()]),
    ],
)
def test_tuple_spellings(value, labels, expected):
    model = create_model("t: tuple[int, ...] = (1, 2)", "int.from_bytes(repr(t).encode()) % 999983")
    result = run_once(model, t=value)
    assert result.t.values.ravel().tolist() == labels
    assert result.values.ravel().tolist() == [model.function(None, t).value for t in expected]


@pytest.mark.slow
def test_numba_iterates_over_an_empty_tuple():
    parameters = "t: tuple[int, ...] = (), u: tuple[float, ...] = ()"
    model = create_model(parameters, "sum(t) + sum([x for x in u])", decorator="@numba.njit")
    assert run_once(model, t=[(), (3, 4)]).values.tolist() == [0, 7]


def test_float_tuple_has_only_floats():
    model = create_model("t: tuple[float, ...]", "sum(type(x) is float for x in t) + t[1]")
    result = run_once(model, t=[1, 0.1 + 0.2, 1e22, np.inf])
    assert (result.t.item(), result.item()) == ("1,0.3,1e+22,inf", 4.3)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("1,2.5", "`t` is 1,2.5, but each element must be a whole number.*unlike '2.5'"),
        ("1,,2", "unlike ''"),
        ({1, 2}, "a set has no order"),
        ("1:101", "at most 100 elements"),
        ([1, [2, 3]], "either numbers or tuples"),
        ([[[1, 2], [3, 4]]], "flat"),
    ],
)
def test_invalid_tuple_is_refused(value, message):
    with pytest.raises(fastevo.InputError, match=message):
        create_model("t: tuple[int, ...]")(t=value)


@pytest.mark.parametrize(
    "text",
    [
        "1,2.5,3\n4,5,6\n",
        "\ufeff1;2,5;3\r\n4;5;6\r\n;;\r\n",
        "1\t2.5\t3\n\n4\t5\t6",
        "# weights\n1.0e+00 2.5e+00 3\n4 5 6\n",
        '"V1","V2","V3"\n1,2.5,3\n4,5,6\n',
        '"","V1","V2","V3"\n"1",1,2.5,3\n"2",4,5,6\n',
        ",0,1,2\n0,1,2.5,3\n1,4,5,6\n",
    ],
)
def test_csv_dialects_give_one_array(text):
    Path("a.csv").write_text(text, "utf-8")
    np.testing.assert_array_equal(
        read_stored_array("a.csv"), np.array([[1, 2.5, 3], [4, 5, 6]]), strict=True
    )


@pytest.mark.parametrize("text", ["0.0,nan,2\n", "0.0\nnan\n2\n", "cost\n0\nNaN\n2\n"])
def test_csv_row_or_column_has_one_dimension(text):
    write_files({"a.csv": text})
    model = create_model("a: np.ndarray", "repr(a) == 'array([ 0., nan,  2.])'")
    assert run_once(model, a="a.csv") == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n2,3\n", "may be data or the default header of pandas"),
        ("1,2\n3,\n", "line 2 has a missing value"),
        ("1,NA\n3,NA\n", "line 1 has NA"),
        (",2\n3,4\n", "line 1 has a missing value"),
        ("1,2\n3,x\n", "line 2 has x, not a number"),
        ("1,2\n3,4\n5,6,7\n", "line 3 has 3 column"),
        ("1,2\n#DIV/0!,4\n", "#DIV/0!,4 is neither numbers nor a comment"),
        ("", "empty"),
    ],
)
def test_ambiguous_or_invalid_csv_is_refused(text, message):
    write_files({"a.csv": text})
    with pytest.raises(fastevo.InputError, match=f"`a` is a.csv, but .*{message}"):
        read_stored_array("a.csv")


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        ("np.ndarray", np.arange(6, dtype=">u2").reshape(2, 3).T, np.arange(6).reshape(2, 3).T),
        ("np.ndarray", np.float32([0.1]), np.float32([0.1]).astype(float)),
        ("np.ndarray", [[1, 2], [3, 4.5]], np.array([[1, 2], [3, 4.5]])),
        ("np.ndarray", pd.Series([True, False]), np.array([True, False])),
        ("np.ndarray", np.zeros((0, 2)), np.zeros((0, 2))),
        ("NDArray", [1, 2], np.array([1, 2])),
        ("NDArray[np.int64]", [1.0, 2.0], np.array([1, 2])),
        ("NDArray[np.float64]", [1, 2], np.array([1.0, 2.0])),
        ("NDArray[np.bool]", [1, 0], np.array([True, False])),
    ],
)
def test_array_dtype_and_shape(annotation, value, expected):
    np.testing.assert_array_equal(read_stored_array(value, annotation), expected, strict=True)


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        ("NDArray[np.int64]", [1, 2.5], "its element 2.5 is no int64"),
        ("NDArray[np.int64]", [np.nan], "its element nan is no int64"),
        ("np.ndarray", np.array([2**63], np.uint64), "is no int64"),
        ("np.ndarray", [[1], [2, 3]], "equal lengths"),
        ("np.ndarray", np.array([1j]), "array of numbers"),
        ("np.ndarray", 3, "array of numbers"),
        ("np.ndarray", np.ma.masked_equal([1, 2], 2), "masked"),
        ("np.ndarray", "absent.csv", "file that exists"),
        ("np.ndarray", np.broadcast_to(0.0, (10**6, 10**6)), "limit of 1,000,000 elements"),
    ],
)
def test_invalid_array_is_refused(annotation, value, message):
    with pytest.raises(fastevo.InputError, match=message):
        read_stored_array(value, annotation)


def test_npy_file_is_not_unpickled():
    np.save("a.npy", np.array([{}], object))
    with pytest.raises(fastevo.InputError, match=r"not a \.npy file of numbers"):
        read_stored_array("a.npy")


@pytest.mark.parametrize("count", [7, 100])
@pytest.mark.parametrize("file", ["a.csv", "a.npy"])
def test_file_past_the_limit_is_refused(file, count, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_ELEMENT_COUNT", 6)
    np.savetxt("a.csv", np.ones(count))
    np.save("a.npy", np.ones(count))
    with pytest.raises(fastevo.InputError, match="limit of 6 elements"):
        read_stored_array(file)


@pytest.mark.slow
@pytest.mark.parametrize("decorator", ["", "@numba.njit"])
def test_each_run_has_its_own_copy_of_an_array(decorator):
    body = "np.fill_diagonal(a, a[0, 0] + n); b += 1"
    parameters = "a: np.ndarray, n: int = 2, b: np.ndarray = np.ones(2)"
    model, array = create_model(parameters, "a.sum() + b.sum()", body, decorator), np.eye(2)
    assert (model(a=array, runs=50, threads=1).value == 10).all()
    assert (array == np.eye(2)).all()


@pytest.mark.slow
def test_workers_receive_arrays_that_no_verification_run_has():
    result = create_model("a: np.ndarray", "a[1]")(
        a=list(np.eye(2)[1] * np.c_[:70]), runs=2, threads=2
    )
    assert (result.value == np.c_[:70]).all()


def test_array_is_compared_by_content():
    model, array = create_model("a: np.ndarray", "np.nansum(a)"), np.array([1, np.nan, 0.1])
    np.save("a.npy", array)
    model(a=[array, "a.npy"], runs=1, threads=1, out="m.h5")
    result = fastevo.resume(
        "m.h5", simulation=model, a=[array.copy(), "a.npy", array + 1], threads=1
    )
    assert result.value.values.tolist() == [[1.1], [1.1], [3.1]]
    np.save("a.npy", array * 2)
    with pytest.raises(fastevo.InputError, match=r"two different values called a\.npy"):
        fastevo.resume("m.h5", simulation=model, a="a.npy")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("t: tuple[str, ...]", "t must be an int"),
        ("t: tuple[int, ...] = (1.5,)", "each element must be a whole number"),
        ("t: tuple[int, ...] = None", "default of t must be one value"),
        ("a: NDArray[np.float32]", "must be np.float64, np.int64 or np.bool, not float32"),
        ("a: np.ndarray = 'a.csv'", "default of a must be an array"),
        ("g: fastevo.Network = 'g.csv', agents: int = 5", "must name a generated graph"),
        ("g: fastevo.Network = 'ring'", "needs a parameter agents: int"),
        ("g: fastevo.Network, agents: float", "needs a parameter agents: int"),
        ("g: fastevo.Network, h: fastevo.Network", "one Network, but it has g and h"),
        ("g: fastevo.Network, unweighted: bool", "its own use for the name unweighted"),
        ("w: fastevo.World = '2x2,2x3'", "default of w must be one value"),
    ],
)
def test_invalid_declaration_is_refused(parameters, message):
    with pytest.raises(fastevo.InputError, match=f"m cannot be a simulation: .*{message}"):
        create_model(parameters)


def test_model_without_a_network_may_use_its_option_names(invoke_cli):
    create_model("network: str = 'a', unweighted: int = 1", "len(network) + unweighted")
    invoke_cli("run m.py --network ring,abc --unweighted 3 --runs 1 --threads 1 --no-plot")
    assert fastevo.load("m.h5").value.values.tolist() == [[7], [6]]


# Its value has one bit for each edge, so it identifies a graph of up to 10 nodes.
EDGE_BITS = """total = 0
    for a in range(primitives.get_agent_count(network)):
        for b in primitives.get_neighbors(network, a):
            total += (1 << a * (a - 1) // 2 + b) if b < a else 0"""
NETWORK_PARAMETERS = "network: fastevo.Network = 'complete', agents: int = 8, n: int = 0"


def compute_edge_bits(graph):
    return sum(1 << max(e) * (max(e) - 1) // 2 + min(e) for e in graph.edges)


def create_network_model(decorator=""):
    return create_model(NETWORK_PARAMETERS, "total", EDGE_BITS, decorator)


@pytest.mark.slow
@pytest.mark.parametrize("decorator", ["", "@numba.njit"])
def test_generated_graphs_are_those_of_the_built_in_game(decorator):
    options = {"network": "complete,small-world:4:0.5,ring,scale-free", "agents": [7, 9]}
    options |= {"runs": 3, "seed": 2}
    result = create_network_model(decorator)(**options, n=[0, 1], threads=2)
    built_in = fastevo.frontier(**options, meanings=1, noise=0)
    for (network, agents, _, run), value in result.value.to_series().items():
        graph = fastevo.network(built_in, run, network=network, agents=agents)
        assert value == compute_edge_bits(graph)
    assert len(set(result.value.sel(network="scale-free", agents=9, n=0).values)) == 3


def test_network_returns_the_graph_of_a_run():
    result = create_network_model()(network=["scale-free", nx.star_graph(7)], runs=3, threads=1)
    for (label, run), value in result.value.to_series().items():
        assert compute_edge_bits(fastevo.network(result, run, network=label)) == value
    older = result.assign_attrs(libraries=json.dumps({"networkx": "2.0"}))
    with pytest.raises(fastevo.InputError, match=r"generated by networkx 2\.0"):
        fastevo.network(older, network="scale-free")
    with pytest.raises(fastevo.InputError, match="a model that takes a Network, but got m"):
        fastevo.network(create_model("network: str = 'ring'")(runs=1, threads=1))


def test_each_graph_is_built_once(monkeypatch):
    calls, build_network = [], arguments.BUILDERS["network"]

    def record_call(*inputs):
        calls.append(inputs)
        return build_network(*inputs)

    monkeypatch.setitem(arguments.BUILDERS, "network", record_call)
    networks = ["ring", "small-world", nx.path_graph(8)]
    create_network_model()(network=networks, n="1:3", runs=40, threads=1)
    assert len(calls) == 2 + 40


def test_cache_eviction_changes_no_result(monkeypatch):
    options = {"network": ["small-world", nx.path_graph(8)], "n": [0, 1], "runs": 5, "seed": 1}
    expected = create_network_model()(**options, threads=1)
    monkeypatch.setattr(arguments, "MAX_CACHE_BYTES", 0)
    model = create_network_model()
    xr.testing.assert_identical(model(**options, threads=1), expected)
    assert len(model.get_runner().code.function_runner.argument_cache.entries) == 1


@pytest.mark.slow
def test_network_file_takes_reader_options_and_fixes_agents(invoke_cli):
    create_network_model()
    write_files({"calls.csv": "a,b,calls\nx,y,1\ny,z,5\np,q,2\n"})
    command = "run m.py --network calls.csv --runs 2 --threads 1 --no-plot"
    assert "--network-columns" in invoke_cli(command, status=2).output
    command += " --network-columns a,b,calls --largest-component"
    assert "3 agents, 2 edges, weighted from 1 to 5" in invoke_cli(command).output
    result = fastevo.load("m.h5")
    assert result.agents == 3
    assert (result.value == compute_edge_bits(nx.path_graph(3))).all()
    assert "has 3 nodes, but --agents is 8" in invoke_cli(f"{command} --agents 8", status=2).output


def test_network_parameter_may_have_any_name_and_no_agents():
    model = create_model("peers: fastevo.Network", "primitives.get_agent_count(peers)")
    assert run_once(model, peers=[nx.path_graph(3), nx.path_graph(5)]).values.tolist() == [3, 5]
    assert len(fastevo.network(model(peers=nx.path_graph(4), runs=1, threads=1))) == 4
    with pytest.raises(fastevo.InputError, match="`peers` is ring, but m has no parameter agents"):
        model(peers="ring")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": 1}, "`agents` is 1, but it must be a whole number from 2"),
        ({"network": "lattice", "agents": 7}, "a prime"),
        ({"network": "rign"}, "must be one of complete"),
        ({"unweighted": True}, "`unweighted` affects only a file or a graph"),
        ({"network": "scale-free:10000", "agents": 50_000}, "`network` of 500,000,000 edges"),
    ],
)
def test_invalid_network_is_refused(options, message):
    with pytest.raises(fastevo.InputError, match=message):
        create_network_model()(**options)


def test_worlds_are_swept_and_compared_by_content():
    result_code = "world.meaning_count + 100 * (world.prior == 'uniform')"
    model = create_model("world: fastevo.World = '2x2'", result_code)
    worlds = ["2x2, 2X3", create_world("2x3"), create_world("2x3", "uniform")]
    result = run_once(model, world=worlds)
    assert result.to_series().to_dict() == {"2x2": 4, "2x3": 6, "2x3-uniform": 106}
    for world, message in [("big", "it must give each feature"), ("6x6", "it has 36 meanings")]:
        with pytest.raises(fastevo.InputError, match=f"`world` is {world}, but {message}"):
            model(world=world)


@pytest.mark.slow
def test_world_with_weights_as_a_default():
    default = "primitives.create_world('2x2', np.arange(256))"
    model = create_model(f"world: fastevo.World = {default}", "sum(world.to_content()['prior'])")
    model(runs=1, threads=1, out="m.h5")
    result = fastevo.resume("m.h5", simulation=model, world=create_world("2x2", np.ones(256)))
    assert result.value.values.tolist() == [[255 * 128], [256]]


STUDY = """simulation = "../m.py"
network = ["data/calls.csv", "small-world"]
network-columns = "a,b,calls"
world = "2x2,2x3"
sizes = [[1, 2], "3,4"]
weights = ["data/weights.csv", "data/weights.npy"]
runs = 4
seed = 3
"""


def create_study(decorator):
    """Write a model with each type of parameter, and an experiment file in another directory."""
    parameters = (
        "network: fastevo.Network, agents: int, world: fastevo.World, sizes: tuple[int, ...], "
        "weights: np.ndarray"
    )
    body = "pairs = [primitives.sample_pair(rng, network)[0] for _ in range(20)]"
    result = "1000 * sum(pairs) + 100 * world.meaning_count + 10 * sizes[1] + weights.sum()"
    edges = "".join(f"{i},{i + 1},{1 + i * i}\n" for i in range(6))
    write_files({"study/s.toml": STUDY})
    write_files({"study/data/calls.csv": f"a,b,calls\n{edges}", "study/data/weights.csv": "1,2"})
    np.save("study/data/weights.npy", [2.0, 3.0])
    return create_model(parameters, result, body, decorator)


@pytest.mark.slow
@pytest.mark.parametrize("decorator", ["", "@numba.njit"])
def test_stored_results_need_no_input_files(decorator, invoke_cli):
    model = create_study(decorator)
    expected = fastevo.run("study/s.toml", simulation=model, runs=6, threads=1)
    remainder = expected.value - 100 * xr.DataArray([4, 6], dims="world")
    remainder -= xr.DataArray([20, 40], dims="sizes") + xr.DataArray([3, 5], dims="weights")
    assert (remainder == remainder.isel(world=0, sizes=0, weights=0, drop=True)).all()
    assert (remainder % 1000 == 0).all()
    for number in (1, 2):  # a plain Python model runs in worker processes
        fastevo.run("study/s.toml", simulation=model, shard=(number, 2), out=f"{number}.h5")
    shutil.rmtree("study")
    Path("m.py").unlink()

    invoke_cli("merge 1.h5 2.h5 --out m.h5 --quiet")
    cell = "--network calls.csv --world 2x3 --sizes 3,4 --weights weights.npy"
    assert "weights: weights.csv, weights.npy" in invoke_cli(f"show m.h5 {cell}").output
    [table] = fastevo.export("m.h5", "tables")
    assert set(pd.read_csv(table).sizes) == {"1,2", "3,4"}
    xr.testing.assert_equal(fastevo.resume("m.h5", simulation=model, runs=6), expected)
    xr.testing.assert_equal(fastevo.run("m.h5", simulation=model, threads=1), expected)
    for network in ("calls.csv", "small-world"):
        cell = {"network": network, "world": "2x3", "weights": "weights.npy"}
        replay = fastevo.replay("m.h5", 5, simulation=model, **cell, sizes=(3, 4))
        assert replay.value == expected.value.sel(cell | {"sizes": "3,4", "run": 5})


@pytest.mark.slow
def test_command_extends_each_type_of_parameter(invoke_cli):
    model = create_study("")
    invoke_cli("run study/s.toml --out m.h5 --threads 1 --quiet --no-plot")
    np.save("more.npy", [7.0])
    options = "--network study/data/calls.csv,ring --network-columns a,b,calls --world 3x3"
    options += " --sizes 5,6 --sizes 7,8,9 --weights more.npy --threads 1 --quiet --no-plot"
    invoke_cli(f"resume m.h5 --simulation m.py {options}")
    result = fastevo.load("m.h5")
    assert result.value.shape == (3, 3, 4, 3, 4)
    cell = {"network": "ring", "world": "3x3", "sizes": "7,8,9", "weights": "more.npy"}
    expected = model(**cell, agents=7, runs=4, seed=3, threads=1)
    xr.testing.assert_equal(result.sel(cell), expected)


def test_toml_takes_one_tuple_and_one_array_as_lists():
    create_model("t: tuple[int, ...], a: np.ndarray", "t[1] + a[1, 0]")
    write_files({"s.toml": 'simulation = "m.py"\nt = [10, 20]\na = [[1, 2], [3, 4]]'})
    assert fastevo.run("s.toml", runs=1, threads=1).value.values.tolist() == [23]


@pytest.mark.slow
def test_dask_gives_the_local_result():
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    loopback["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        for decorator in ("", "@numba.njit"):
            options = {"simulation": create_study(decorator)}
            options["world"] = ["2x2", create_world("2x3", "uniform")]
            if decorator:  # the job is then too large to be sent with each task
                options["weights"] = np.linspace(0, 1, 10_000)
            xr.testing.assert_identical(
                fastevo.run("study/s.toml", **options, client=client),
                fastevo.run("study/s.toml", **options, threads=1),
            )

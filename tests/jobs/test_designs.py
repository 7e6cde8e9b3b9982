"""Designs: their results, and the validation of their tables."""

import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers.jobs import DESIGNS, run_small_design
from helpers.user_models import COMPILED, WALK, create_model_source, define_without_source

import fastevo
from fastevo.jobs import design as design_module
from fastevo.jobs import design_table
from fastevo.jobs.job import Job
from fastevo.registry import get_spec

pytestmark = pytest.mark.usefixtures("working_directory")


def assert_points_equal_cells(simulation, design, **options):
    """Compare each point with a job of that cell alone, whose arrays have no padding."""
    result = simulation(design=design, **options)
    assert result.point.values.tolist() == list(range(len(design)))
    for point, row in enumerate(design.to_dict("records")):
        expected = simulation(**row, **options)
        expected = expected.squeeze([name for name in row if name in expected.dims])
        actual = result.sel(point=point, drop=True).assign_coords(
            {name: result[name].variable[point] for name in result.coords
             if name != "point" and result[name].dims[:1] == ("point",)}
        )  # fmt: skip
        xr.testing.assert_equal(actual[list(expected)].sel(dict(expected.indexes)), expected)
    return result


def create_job(name, design, **options):
    return Job.from_options(get_spec(name), {"design": design, "seed": 1} | options)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_point_equals_its_cell(name):
    design, options = DESIGNS[name]
    result = assert_points_equal_cells(getattr(fastevo, name), design, runs=3, seed=2, **options)
    assert (
        result[list(design)].to_dataframe()[list(design)].values.tolist() == design.values.tolist()
    )
    assert next(iter(result.data_vars.values())).dims[0] == "point"


def test_other_parameters_are_crossed_and_derived():
    result = run_small_design("evolve")
    assert result.success.dims == ("point", "rationality", "run", "generation")
    assert result.bottleneck.dims == result.partners.dims == result.shared.dims == ("point",)
    assert result.bottleneck.values.tolist() == [20, 8, 20, 4]
    assert result.shared.values.tolist() == [False, True, False, False]


@pytest.mark.slow
@pytest.mark.parametrize("source", [WALK, COMPILED], ids=["plain", "compiled"])
def test_a_point_of_a_user_model_equals_its_cell(source):
    design = pd.DataFrame({"steps": [6, 3, 6], "flip": [True, False, True], "name": list("aba")})
    walk = define_without_source(source)
    assert_points_equal_cells(walk, design, bias=[0.2, 0.7], runs=4, seed=1, threads=1)


@pytest.mark.slow
def test_columns_of_networks_and_tuples():
    Path("inputs").mkdir()
    Path("inputs/star.txt").write_text("a b\na c\na d\nx y\n")
    Path("inputs/design.csv").write_text('network,agents,sizes\nring:2,6,"1,2"\nstar.txt,4,7\n')
    Path("m.py").write_text(
        create_model_source(
            "100.0 * len(get_neighbors(network, 0)) + sum(sizes)",
            "from fastevo.primitives import get_neighbors",
            parameters='network: fastevo.Network = "complete", agents: int = 5, '
            "sizes: tuple[int, ...] = (1,)",
        )
    )
    options = {"runs": 2, "threads": 1}
    result = fastevo.run("m.py", design="inputs/design.csv", largest_component=True, **options)
    assert result.value.values.tolist() == [[203, 203], [307, 307]]
    assert result.network.values.tolist() == ["ring", "star.txt"]
    design = pd.DataFrame({"network": [nx.star_graph(4), "complete"], "sizes": [(1, 2), [5]]})
    result = fastevo.run("m.py", design=design, out="a.h5", **options)
    assert result.value.values[:, 0].tolist() == [403, 405]
    assert fastevo.replay("a.h5", 1, point=0, simulation="m.py").value == 403
    assert fastevo.network(result, point=1).number_of_edges() == 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("evolve", {"rounds": [6, 90], "bottleneck": [4, 60]}),
        ("evolve", {"features": ["2x2", "3x3"], "prior": ["coding-length", "classes"]}),
        ("evolve", {"condition": ["A", "2xdrawn"], "share_second": [0.2, 0.2]}),
        ("frontier", {"learning": ["unstaged", "staged"], "theta": [0.5, 0.5]}),
        ("frontier", {"agents": [50_000, 2], "meanings": [2, 1500]}),
    ],
)
def test_only_the_rows_must_be_valid(name, columns):
    options = {"condition": "A"} if name == "evolve" and "condition" not in columns else {}
    options |= {"generations": 1} if name == "evolve" else {"max_games": 1, "noise": 2}
    result = getattr(fastevo, name)(design=pd.DataFrame(columns), runs=1, threads=1, **options)
    assert result.sizes["point"] == 2


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"eror": [0.1]}, {}, "'eror', which is not a parameter of evolve; did you mean error"),
        ({"seed": [1]}, {}, "give `seed` for the whole job"),
        ({"partners": ["first"]}, {}, "use the column condition"),
        ({"error": [0.1], "Error": [0.1]}, {}, "two columns for error"),
        ({"error": []}, {}, "`design` has no rows"),
        ({}, {}, "`design` has no columns"),
        ({"error": [0.1, 2]}, {}, "point 1 of `design`: `error` is 2.0, but"),
        ({"error": [0.1, None]}, {}, "point 1 of `design`: the column error has no value"),
        ({"bottleneck": [3, None]}, {}, "point 1 of `design`: the column bottleneck has no value"),
        ({"rounds": [30, 30.5]}, {}, "point 1 of `design`: `rounds` is 30.5, but"),
        ({"rounds": [1, True]}, {}, "point 1 of `design`: `rounds` is True, but"),
        ({"rounds": ["3:9"]}, {}, "`rounds` is 3:9, but a point has exactly one value"),
        ({"rounds": [90] * 40 + [6]}, {"bottleneck": 9}, "point 40 of `design`: `bottleneck` is 9"),
        ({"rounds": [6, 7]}, {}, "point 1 of `design`: `rounds` is 7, but 3 partners"),
        ({"share_second": [0.1]}, {}, "`share_second` affects only drawn partners"),
        ({"error": [0.1]}, {"error": 0.2}, "`error` is a column of `design`"),
        ({"condition": ["A"]}, {"partners": "first"}, "`condition` is a column of `design`"),
    ],
)  # fmt: skip
def test_an_invalid_table_is_refused_before_anything_runs(columns, options, message):
    with pytest.raises(fastevo.InputError, match=re.escape(message)):
        fastevo.evolve(design=pd.DataFrame(columns), out="a.h5", **options)
    assert not list(Path().iterdir())


def test_a_point_that_exceeds_memory_is_named():
    design = pd.DataFrame({"agents": [2, 50_000], "meanings": [2, 5000]})
    with pytest.raises(fastevo.InputError, match="point 1 of `design`: `agents` 50,000 with"):
        fastevo.frontier(design=design, noise=2)


def test_a_float32_has_the_value_that_it_has_in_a_grid():
    errors = np.array([0.1, 0.2345678], np.float32)
    job = create_job("evolve", pd.DataFrame({"error": errors}))
    assert job.axes["error"] == create_job("evolve", None, error=errors).axes["error"]


def test_an_empty_field_is_a_default_that_has_no_value():
    job = create_job("evolve", pd.DataFrame({"concentration": [np.nan, 2]}))
    assert job.design.columns == {"concentration": (None, 2.0)}


@pytest.mark.parametrize(
    "text",
    [
        "condition,error,initial_language\nG,0.25,random\nA,0.125,holistic\n",
        "\ufeffCondition;Error;Initial language\r\nG;0,25;random\r\n;;\r\na;0,125;holistic\r\n",
        "error\tcondition\tinitial-language\t\n2.5E-01\tG\trandom\t\n0.125\tA\tholistic\t\n",
        ",condition,error,initial_language\n0,G,0.25,random\n1,A,0.125,holistic\n",
        '"","condition","error","initial_language"\n"1","G",0.25,"random"\n"2","A",0.125,"holistic"',
    ],
)
def test_a_file_as_it_is_saved_equals_the_dataframe(text):
    Path("design.csv").write_bytes(text.encode())
    columns = {"condition": ["G", "A"], "error": [0.25, 0.125]}
    expected = pd.DataFrame(columns | {"initial_language": ["random", "holistic"]})
    assert create_job("evolve", "design.csv") == create_job("evolve", expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rounds,error\n\n6,0.1\n6,3\n", "row 4 of d.csv: --error is 3, but"),
        ("rounds,bottleneck\n6,4\n6,9\n", "row 3 of d.csv: --bottleneck is 9, but"),
        ("rounds,notes\n6,pilot\n", "d.csv has the column 'notes'"),
        (",rounds\n30,6\n", "d.csv has the column 'column 1'"),
        ("rounds;error\n1.200;0.1\n", "holds '1.200' in row 2, which is ambiguous"),
        ('rounds,error\n"1,200",0.1\n', "row 2 of d.csv: --rounds is 1,200, but a point has"),
    ],
)
def test_an_invalid_file_is_refused_by_its_row(text, message, invoke_cli):
    Path("d.csv").write_text(text)
    assert message in invoke_cli("evolve --design d.csv", 2).stderr
    assert [path.name for path in Path().iterdir()] == ["d.csv"]


def test_a_design_must_be_a_table(invoke_cli):
    assert "there is no such file" in invoke_cli("evolve --design d.csv", 2).stderr
    with pytest.raises(fastevo.InputError, match="must be a pandas DataFrame or a CSV file"):
        fastevo.evolve(design=np.zeros((2, 2)))


def test_too_many_points_are_refused_before_parsing(monkeypatch):
    monkeypatch.delattr(design_table, "read_csv_table")
    point_count = design_module.MAX_POINT_COUNT + 1
    Path("d.csv").write_text("error\n" + "x\n" * point_count)
    for design in ("d.csv", pd.DataFrame({"error": np.full(point_count, 2)})):
        with pytest.raises(fastevo.InputError, match="limit of 1,000,000 points"):
            fastevo.evolve(design=design)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["design", "point"])
def test_a_user_model_keeps_its_own_name(name, invoke_cli):
    Path("m.py").write_text(create_model_source(f"{name} + n", parameters=f"{name}=1, n=0"))
    invoke_cli(f"run m.py --{name} 2,3 --runs 2 --threads 1 --no-plot --out a.h5")
    invoke_cli(f"resume a.h5 --{name} 5 --simulation m.py --threads 1 --no-plot")
    assert fastevo.load("a.h5").value.values[:, 0].tolist() == [2, 3, 5]
    invoke_cli(f"replay a.h5 --{name} 3 --simulation m.py --no-plot --out b.h5")
    assert fastevo.load("b.h5").value == 3
    if name == "point":
        with pytest.raises(fastevo.InputError, match="m has its own use for that name"):
            fastevo.run("m.py", design=pd.DataFrame({"n": [1]}))

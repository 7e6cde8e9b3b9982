"""Stored jobs survive change, and a change of numbers is never mixed into one."""

import json
import shutil
from functools import partial

import pytest
import xarray as xr
from helpers.jobs import get_stored_result_path
from helpers.paths import ROOT

import fastevo
from fastevo.execution import local, pipeline, provenance
from fastevo.jobs.specification import Variable
from fastevo.models.context import variables as context
from fastevo.models.lexicon import variables as lexicon
from fastevo.options.declarations import Parameter
from fastevo.options.parsers import make_integer_parser
from fastevo.registry import BUILT_IN, get_spec

pytestmark = pytest.mark.slow

CELLS = {
    "frontier": {"learning": "staged", "meanings": 12, "noise": 6},
    "trace": {"learning": "staged"},
    "evolve": {"condition": "G"},
}


def add_extra_variable(rows, table, *args):
    *_, batch, at = args
    extra = table.pop("extra")
    result_rows = rows(*args)
    table["extra"] = extra
    return result_rows | {"extra": batch.run[at] + 7}


@pytest.fixture
def simulate_upgrade(monkeypatch):
    """Call it to become a later release, with one more option and one more variable."""

    def add_option_and_variable():
        for model in map(get_spec, BUILT_IN):
            option = Parameter("A trial.", make_integer_parser(0, 9), default=0)
            monkeypatch.setitem(model.parameters, "trial", option)
            monkeypatch.setitem(model.options, "trial", option)
        for module, name, table in (
            (lexicon, "extract_frontier_rows", lexicon.FRONTIER),
            (lexicon, "extract_trace_rows", lexicon.TRACE),
            (context, "build_evolve_rows", context.EVOLVE),
        ):
            monkeypatch.setitem(table, "extra", Variable("i8", "A trial."))
            monkeypatch.setattr(
                module, name, partial(add_extra_variable, getattr(module, name), table)
            )
        provenance.digest_fingerprint_job.cache_clear()

    yield add_option_and_variable
    provenance.digest_fingerprint_job.cache_clear()


def store_result(name, source):
    if source == "released":
        shutil.copy(get_stored_result_path(name), "a.h5")
    else:
        fastevo.run(get_stored_result_path(name), out="a.h5")
    return fastevo.load("a.h5")


@pytest.mark.parametrize("name", ["frontier", "trace"])
def test_a_result_of_the_lexicon_games_first_engine(name, invoke_cli, working_directory):
    """It opens as before, and is never mixed with today's numbers."""
    shutil.copy(ROOT / f"tests/data/format-1/{name}.h5", "a.h5")
    before = (working_directory / "a.h5").read_bytes()
    for command in ("show a.h5", "plot a.h5", "export a.h5"):
        invoke_cli(command)
    cell = " ".join(f"--{option} {value}" for option, value in CELLS[name].items())
    for command in ("resume a.h5 --runs 5", f"replay a.h5 {cell}"):
        assert "engine version was 1 and here it is 2" in invoke_cli(command, 2).stderr
    assert (working_directory / "a.h5").read_bytes() == before
    xr.testing.assert_allclose(
        fastevo.run("a.h5"), fastevo.load(get_stored_result_path(name)), atol=1e-6
    )


def test_the_random_graphs_of_the_first_engine_are_still_given():
    result = fastevo.frontier(network="small-world", meanings=2, noise=1, runs=2, seed=1)
    older = result.assign_attrs(engine_version=1)
    assert list(fastevo.network(older, 1).edges) == list(fastevo.network(result, 1).edges)
    libraries = json.dumps(json.loads(result.attrs["libraries"]) | {"networkx": "2.0"})
    with pytest.raises(fastevo.InputError, match="graphs would get other numbers"):
        fastevo.network(older.assign_attrs(libraries=libraries), 1)


@pytest.mark.parametrize("source", ["released", "today"])
@pytest.mark.parametrize("name", CELLS)
def test_a_new_option_and_variable(name, source, simulate_upgrade, invoke_cli):
    before = store_result(name, source)
    simulate_upgrade()
    invoke_cli("show a.h5")
    assert fastevo.replay("a.h5", 1, **CELLS[name]).trial == 0
    again = fastevo.run("a.h5", runs=5)
    assert (again.extra == again.run + 7).all()
    extended = fastevo.resume("a.h5", runs=5)
    xr.testing.assert_equal(extended, again[list(before.data_vars)])  # no made-up `extra`
    assert fastevo.resume("a.h5", trial=1).trial.values.tolist() == [0, 1]


def test_an_unfinished_job_of_an_earlier_release(simulate_upgrade, working_directory, monkeypatch):
    options = {"meanings": [5, 12], "noise": 6, "runs": 3, "seed": 1}
    expected = fastevo.frontier(**options)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(pipeline, "write_atomically", lambda *args: 1 / 0)
        fastevo.frontier(**options | {"runs": 2}, out="a.h5")
    simulate_upgrade()
    xr.testing.assert_equal(fastevo.resume("a.h5", runs=3).drop_vars("trial"), expected)


def test_an_option_of_a_later_release(invoke_cli):
    result = store_result("trace", "released")
    parameters = json.dumps(json.loads(result.attrs["parameters"]) | {"trial": [1]})
    result.assign_attrs(parameters=parameters).to_netcdf("b.h5", engine="h5netcdf")
    assert "--trial, which this fastevo lacks" in invoke_cli("run b.h5", 2).stderr


@pytest.fixture
def change_branch(monkeypatch):
    """Call it to move the numbers of the cells that have one value, as an edited kernel would."""

    def offset_results(name, is_affected):
        execute_locally = local.execute_locally

        def execute_with_offset(runner, job, *arguments):
            for update in execute_locally(runner, job, *arguments):
                for run_ids, rows in update.batches:
                    runs = job.get_runs(run_ids)
                    variable = "success" if "success" in rows else "final_communicability"
                    rows[variable][[bool(is_affected(v)) for v in runs.cells[name][runs.cell]]] += (
                        0.25
                    )
                yield update

        monkeypatch.setattr(local, "execute_locally", execute_with_offset)
        provenance.digest_fingerprint_job.cache_clear()

    yield offset_results
    provenance.digest_fingerprint_job.cache_clear()


@pytest.mark.parametrize("fingerprint", ["today's", "of 0.1.0"])
@pytest.mark.parametrize(
    ("simulation", "name", "values", "branch"),
    [
        ("frontier", "communicability", "agreement,success", lambda v: v == "agreement"),
        ("frontier", "inhibit", "visible,whole", lambda v: v == "visible"),
        ("frontier", "network", "lattice,complete", lambda v: v == "lattice"),
        ("frontier", "frequencies", "zipf:1,uniform", lambda v: v != "uniform"),
        ("frontier", "stages", ["4,8", "steps"], lambda v: v != "steps"),
        ("frontier", "meanings", "12,65", lambda v: v > 64),
        ("evolve", "concentration", "2,grid", lambda v: v),
        ("evolve", "prior", "coding-length,classes", lambda v: v == "coding-length"),
        ("evolve", "rationality", "1,2", lambda v: v != 1),
    ],
)
def test_a_change_in_a_branch_stops_only_the_jobs_that_take_it(
    simulation, name, values, branch, fingerprint, change_branch, working_directory
):
    small = {"meanings": 12, "noise": 3, "staged": True}
    options = ({"generations": 2} if simulation == "evolve" else small) | {"runs": 2}
    for file, more in (("takes.h5", {name: values}), ("plain.h5", {})):
        result = getattr(fastevo, simulation)(**options | more)
        if fingerprint == "of 0.1.0":
            result.attrs["fingerprint"] = "5128b72435e0831f"
        fastevo.save(result, file)
    before = (working_directory / "takes.h5").read_bytes()
    change_branch(name, branch)
    with pytest.raises(fastevo.InputError, match="would get other numbers here"):
        fastevo.resume("takes.h5", runs=3)
    assert (working_directory / "takes.h5").read_bytes() == before
    assert fastevo.resume("plain.h5", runs=3).sizes["run"] == 3


def test_a_replay_that_differs_does_not_blame_the_user(working_directory):
    result = store_result("frontier", "released").assign_attrs(fingerprint="5128b72435e0831f")
    result.final_communicability.values += 0.01
    with pytest.raises(fastevo.InputError, match=r"other numbers here.*began with fastevo 0"):
        fastevo.replay(result, 0, **CELLS["frontier"])


def test_an_edited_edge_list_is_another_network(invoke_cli, working_directory):
    (working_directory / "a.toml").write_text(
        'simulation = "trace"\nnetwork = "edges.csv"\nmax-games = 9'
    )
    (working_directory / "edges.csv").write_text("a,b\nb,c\n")
    invoke_cli("run a.toml --resume --runs 2 --no-plot")
    (working_directory / "edges.csv").write_text("c,b\nb,a\n")  # the same graph
    invoke_cli("run a.toml --resume --runs 3 --no-plot")
    (working_directory / "edges.csv").write_text("a,b\nb,c\nc,a\n")
    for runs in (3, 4):
        assert "--network has changed" in invoke_cli(f"run a.toml --resume --runs {runs}", 2).stderr
    assert "two different values" in invoke_cli("resume a.h5 --network edges.csv", 2).stderr
    assert (
        "must be one of this result's" in invoke_cli("replay a.h5 --network ./edges.csv", 2).stderr
    )


@pytest.mark.parametrize(
    ("dim", "second"), [("eta", {"eta": 0.8}), ("seed", {"seed": 2}), ("run", {"seed": 2})]
)
def test_results_joined_by_hand_have_no_provenance(dim, second, invoke_cli):
    options = {"meanings": [4, 5], "noise": 3, "runs": 2, "seed": 1}
    results = [fastevo.frontier(**options), fastevo.frontier(**options | second)]
    joined = xr.concat(results, dim, coords="different", compat="equals", data_vars="all")
    fastevo.save(joined, "saved.h5")
    xr.testing.assert_equal(fastevo.load("saved.h5"), joined)
    assert not {"parameters", "seed", "fingerprint"} & fastevo.load("saved.h5").attrs.keys()
    joined.to_netcdf("written.h5", engine="h5netcdf")  # with the first one's attributes
    for file in ("saved.h5", "written.h5"):
        shown = invoke_cli(f"show {file} --meanings 5").stdout
        assert "does not say how" in shown
        assert "seed:" not in shown
        assert "does not say how" in invoke_cli(f"run {file}", 2).stderr
        assert "does not say how" in invoke_cli(f"replay {file} --meanings 5", 2).stderr
        invoke_cli(f"resume {file} --runs 9", 2)


def test_a_selection_is_shown_and_rerun_as_what_it_is(invoke_cli):
    whole = fastevo.frontier(meanings="10:13", noise=[3, 4], staged=True, start=4, runs=3, seed=1)
    part = whole.sel(meanings=[12, 13], learning=["unstaged"])
    fastevo.save(part, "a.h5")
    shown = invoke_cli("show a.h5 --meanings 13").stdout
    assert "13 meanings" in shown
    assert "a selection, with 12 of the runs" in shown
    xr.testing.assert_equal(fastevo.run("a.h5"), part)

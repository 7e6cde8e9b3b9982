"""Stored results: their format, and that they are never harmed."""

import multiprocessing
import pickle
import shutil
from tempfile import TemporaryDirectory
from unittest.mock import patch

import h5py
import numpy as np
import pytest
import xarray as xr
from helpers.jobs import JOBS, run_small_job
from helpers.paths import ROOT
from helpers.processes import run_command, run_python
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import fastevo
from fastevo.storage import chunks, loading

TINY = "frontier --meanings 4,5 --noise 3,4 --runs 3"


@pytest.mark.slow
@pytest.mark.parametrize("chunk_bytes", [300, 2**22])
@pytest.mark.parametrize("name", JOBS)
def test_a_file_holds_what_memory_does(name, chunk_bytes, working_directory, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    result = run_small_job(name, runs=7)
    assert not list(working_directory.iterdir())
    fastevo.save(result, "saved.h5")
    fastevo.save(fastevo.load("saved.h5"), "again.h5")
    run_small_job(name, runs=7, out="streamed.h5")
    assert len(list(working_directory.iterdir())) == 3
    for file in working_directory.iterdir():
        xr.testing.assert_identical(fastevo.load(file), result)
        xr.testing.assert_identical(xr.load_dataset(file), result)
    assert all(v.attrs["description"] for v in result.variables.values())
    with h5py.File("streamed.h5") as file:
        assert all(file[variable].compression == "gzip" for variable in result.data_vars)


@pytest.mark.slow
@pytest.mark.parametrize("words", [TINY + " --staged", "evolve --generations 9 --runs 3"])
def test_a_command_shows_the_same_from_memory_as_from_its_file(
    words, invoke_cli, working_directory, monkeypatch
):
    def get_output():
        printed = invoke_cli(f"{words} --seed 1 --out a.h5 --overwrite").stdout
        return (
            printed,
            (working_directory / "a.png").read_bytes(),
            (working_directory / "a.h5").stat().st_size,
        )

    from_memory = get_output()
    monkeypatch.setattr(loading, "MAX_EAGER_BYTES", 0)
    assert get_output() == from_memory


@pytest.mark.slow
def test_a_selection_with_additions_can_be_saved(working_directory):
    part = run_small_job("frontier").sel(learning="staged", noise=5).isel(run=[0, 4])
    part["mean"] = part.games.mean("run")
    for selection in (part.isel(meanings=0, network=0, run=0), part.transpose(), part):
        fastevo.save(selection, "part.h5", overwrite=True)
        xr.testing.assert_identical(fastevo.load("part.h5"), selection)
    with pytest.raises(fastevo.InputError, match="not a whole result"):
        fastevo.resume("part.h5", runs=9)


@pytest.mark.slow
def test_a_large_result_is_read_as_it_is_used(working_directory, monkeypatch):
    monkeypatch.setattr(loading, "MAX_EAGER_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 5000)
    lazy, whole = run_small_job("evolve", out="a.h5"), run_small_job("evolve")
    xr.testing.assert_allclose(fastevo.equilibrium(lazy), fastevo.equilibrium(whole))
    assert not lazy.class_share.variable._in_memory
    xr.testing.assert_identical(lazy.copy(deep=True), whole)


@pytest.mark.parametrize(
    ("name", "variables", "sizes"),
    [
        ("frontier", 10, {"learning": 2, "meanings": 2, "noise": 2, "run": 3}),
        ("trace", 9, {"learning": 2, "run": 2, "game": 103, "agent": 4, "form": 5, "meaning": 5}),
        (
            "evolve",
            7,
            {
                "condition": 3,
                "run": 2,
                "generation": 4,
                "language_class": 5,
                "feature": 2,
                "turn": 90,
                "context_type": 3,
                "partner": 3,
            },
        ),
    ],
)
def test_format_1_opens_whole(name, variables, sizes, invoke_cli):
    shutil.copy(ROOT / f"tests/data/format-1/{name}.h5", "old.h5")
    result = fastevo.load("old.h5")
    assert (len(result.data_vars), result.sizes, result.attrs["format_version"]) == (
        variables,
        sizes,
        1,
    )
    assert all(variable.notnull().any() for variable in result.data_vars.values())
    xr.testing.assert_identical(result, xr.load_dataset("old.h5"))
    for verb in ("show", "plot", "export"):
        invoke_cli(f"{verb} old.h5")


@pytest.mark.slow
def test_names_are_never_reused(invoke_cli, working_directory):
    (working_directory / "frontier-2.png").write_text("mine")
    invoke_cli(f"{TINY} --no-plot")
    assert "Wrote frontier-3.png" in invoke_cli(TINY).stdout
    assert {path.name for path in working_directory.iterdir()} == {
        "frontier.h5",
        "frontier-2.png",
        "frontier-3.h5",
        "frontier-3.png",
    }
    before = (working_directory / "frontier.h5").read_bytes()
    assert "--overwrite" in invoke_cli(f"{TINY} --out frontier.h5", 2).stderr
    assert "frontier-2.png exists" in invoke_cli(f"{TINY} --out frontier-2.h5", 2).stderr
    assert "must end in" in invoke_cli("plot frontier.h5 --out frontier.h5 --overwrite", 2).stderr
    assert (
        "being replayed" in invoke_cli("replay frontier.h5 --out frontier.h5 --overwrite", 2).stderr
    )
    assert (working_directory / "frontier.h5").read_bytes() == before
    assert (working_directory / "frontier-2.png").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_open_elsewhere_can_be_replaced_and_stays_readable(working_directory, mode):
    first = run_small_job("frontier", out="a.h5")
    with h5py.File("a.h5", mode) as notebook:
        assert fastevo.resume("a.h5", runs=8).sizes["run"] == 8
        run_small_job("evolve", out="a.h5", overwrite=True)
        np.testing.assert_array_equal(notebook["games"], first.games)
    assert fastevo.load("a.h5").attrs["simulation"] == "evolve"


@pytest.mark.slow
def test_foreign_or_damaged_files_are_refused(invoke_cli, working_directory):
    result = run_small_job("frontier", out="good.h5")
    (working_directory / "cut.h5").write_bytes((working_directory / "good.h5").read_bytes()[:9000])
    (working_directory / "text.h5").write_text("hello")
    with h5py.File("foreign.h5", "w") as file:
        file["x"] = np.eye(2)
    fastevo.save(result.assign_attrs(format_version=2), "newer.h5")
    for name, words in {
        "cut": "truncated",
        "text": "not an HDF5 file",
        "foreign": "not a result of fastevo",
        "newer": "has format 2",
    }.items():
        for verb in ("show", "plot", "export", "resume", "replay"):
            assert words in invoke_cli(f"{verb} {name}.h5", 2).stderr
    assert len(list(working_directory.iterdir())) == 5


@pytest.mark.slow
def test_memory_stays_flat_as_runs_grow(working_directory):
    run_small_job("trace")
    code = """
import fastevo, psutil, threading, time
peak = 0
def record_peak():
    global peak
    while True:
        peak = max(peak, psutil.Process().memory_info().rss)
        time.sleep(0.005)
threading.Thread(target=record_peak, daemon=True).start()
options = dict(noise=0, max_games=1, runs={0}, threads=1, seed=1)
for i in (1, 2):
    fastevo.trace(**options, shard=(i, 2), out=f"{0}-{{i}}.h5").close()
fastevo.convergence(fastevo.merge(["{0}-1.h5", "{0}-2.h5"], "{0}.h5"))
print(peak)
"""
    small, large = (int(run_python(code.format(runs))) for runs in (4000, 20_000))  # 150 and 750 MB
    assert large - small < 50e6


def read_run(run):
    return LAZY[0].class_share.isel(run=run).values


LAZY = []


@pytest.mark.slow
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_large_result_in_forked_children_and_pickles(working_directory, monkeypatch):
    monkeypatch.setattr(loading, "MAX_EAGER_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2000)
    options = {"condition": "G", "rationality": 1, "runs": 300}
    LAZY[:], whole = (
        [run_small_job("evolve", **options, out="a.h5")],
        run_small_job("evolve", **options),
    )
    with multiprocessing.get_context("fork").Pool(4) as pool:
        actual = pool.map_async(read_run, [*range(300)] * 3, 1).get(120)
    np.testing.assert_array_equal(np.stack(actual, 1), np.tile(whole.class_share, (1, 3, 1, 1)))
    pickled = pickle.dumps(LAZY[0])
    xr.testing.assert_identical(pickle.loads(pickled), whole)
    run_small_job("evolve", **options, seed=1, out="a.h5", overwrite=True)
    xr.testing.assert_identical(LAZY.pop(), whole)
    with pytest.raises(OSError, match="has changed since it was loaded"):
        pickle.loads(pickled).load()


@pytest.mark.slow
def test_a_large_result_left_open_does_not_crash_the_exit(working_directory):
    run_command("trace --meanings 100 --noise 1 --max-games 1 --runs 200 --threads 1")
    code = "import fastevo, gc; r = fastevo.load('trace.h5'); r.attrs['loop'] = r; gc.freeze()"
    assert run_python(code) == ""


@pytest.mark.slow
def test_attributes_that_netcdf_lacks(working_directory):
    result = run_small_job("frontier").assign_attrs(pilot=True, flags=[True, False], note="mine")
    result.games.attrs["checked"] = np.True_
    fastevo.save(result, "a.h5")
    stored = fastevo.load("a.h5")
    assert (stored.pilot, *stored.flags, stored.note, stored.games.checked) == (1, 1, 0, "mine", 1)
    for value in (None, {"a": 1}, [1, "a"], [[1, 2], [3]], np.eye(2), 2**70):
        with pytest.raises(fastevo.InputError, match="the attribute 'odd'"):
            fastevo.save(result.assign_attrs(odd=value), "b.h5")
    assert [path.name for path in working_directory.iterdir()] == ["a.h5"]


@pytest.mark.slow
def test_an_inherited_backend_is_ignored_for_the_figure(working_directory):
    run_command(
        "trace --meanings 3 --runs 1", MPLBACKEND="a notebook's, which is not installed here"
    )
    assert (working_directory / "trace.png").exists()


@pytest.mark.parametrize("name", ["a/b", "/a", "", ".", "a\0b", 3])
def test_save_refuses_a_name_that_a_file_would_lose(name, working_directory):
    result = fastevo.frontier(meanings=3, noise=2, runs=2)
    for renamed in (result.assign({name: result.games}), result.assign_coords({name: 1})):
        with pytest.raises(fastevo.InputError, match="a variable or dimension is named"):
            fastevo.save(renamed, "a.h5")
    assert not list(working_directory.iterdir())


@pytest.mark.slow
@settings(max_examples=30)
@given(
    hnp.arrays(st.sampled_from(["f4", "f8", "i8", "u1", "?"]), (2, 3, 4)),
    hnp.arrays(
        object, (2, 3), elements=st.text(st.characters(exclude_categories=["C"]), max_size=4)
    ),
    st.integers(1, 400),
)
def test_save_and_load_round_trip(numbers, text, chunk_bytes):
    result = fastevo.frontier(meanings=2, noise=[1, 2], runs=3, seed=1).squeeze()
    result = result.assign(numbers=(("noise", "run", "x"), numbers), text=(("noise", "run"), text))
    with TemporaryDirectory() as directory, patch.object(chunks, "CHUNK_BYTES", chunk_bytes):
        fastevo.save(result, f"{directory}/a.h5")
        loaded = fastevo.load(f"{directory}/a.h5")
    xr.testing.assert_identical(loaded, result)
    assert loaded.numbers.dtype == numbers.dtype

"""`fastevo.simulation`: a user's function gets all that the built-in models have."""

import multiprocessing
import os
import time
from pathlib import Path
from typing import Literal, NamedTuple

import numba
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers.processes import run_command, run_python
from helpers.user_models import COMPILED, GRID, WALK, define_without_source

import fastevo
from fastevo.execution import batching


@pytest.fixture(scope="module")
def walk():
    return define_without_source(COMPILED)


@pytest.fixture
def file(working_directory):
    (working_directory / "walk.py").write_text(WALK)
    return working_directory / "walk.py"


@pytest.mark.slow
def test_a_sweep_with_arrays_that_depend_on_it(walk):
    result = walk(**GRID)
    assert result.path.dims == ("steps", "flip", "run", "time")
    assert [result[n].dtype.kind for n in result.data_vars] == list("fibf")
    assert (result.bias, result["name"], *result.time.values) == (0.5, "a", 1, 2, 3, 4, 5, 6)
    short, long = result.path.sel(flip=False)
    np.testing.assert_array_equal(short[:, :3], long[:, :3])  # cells are paired
    assert short[:, 3:].isnull().all()
    np.testing.assert_array_equal(result.end.sel(steps=6, flip=True), -long[:, -1])
    assert walk(runs=2).end.dims == ("run",)


def test_numba_python_threads_processes_and_files_agree(walk, working_directory, monkeypatch):
    expected = walk(**GRID, threads=1)
    monkeypatch.setattr(batching, "BATCH_BYTES", 100)
    xr.testing.assert_identical(walk(**GRID, out="a.h5"), expected)
    xr.testing.assert_identical(xr.load_dataset("a.h5"), expected)
    xr.testing.assert_equal(define_without_source(WALK)(**GRID, threads=1), expected)
    monkeypatch.undo()
    xr.testing.assert_equal(define_without_source(WALK)(**GRID), expected)


class Draws(NamedTuple):
    first: float
    half: int
    process: int


@fastevo.simulation
def draws(rng, *, wait: float = 0.0, kind: Literal["x", "Y"] = "x") -> Draws:
    time.sleep(wait) if wait else None
    return Draws(rng.random(), rng.integers(2**31, dtype=np.uint32), os.getpid())


@pytest.mark.slow
def test_each_run_has_the_documented_stream_of_its_own():
    result = draws(runs=200_000, seed=7, threads=1)
    assert len(np.unique(result["first"])) == 200_000  # 32-bit seeds would collide about 5 times
    assert abs(np.corrcoef(result["first"][1:], result["first"][:-1])[0, 1]) < 4 / 200_000**0.5
    for run in (0, 1, 199_999):
        bits = np.random.SFC64()
        words = np.random.Philox(key=7, counter=run).random_raw(4)
        bits.state = bits.state | {"state": {"state": words}}
        expected = draws.function(np.random.Generator(bits))
        assert (result["first"][run], result.half[run]) == expected[:2]
    assert not np.isin(draws(runs=1000, seed=8, threads=1)["first"], result["first"]).any()


@pytest.mark.slow
@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="needs two cores")
def test_plain_python_uses_a_process_for_each_core():
    processes = set(draws(wait=0.02, runs=150, threads=2).process.values)
    assert len(processes - {os.getpid()}) == 2
    assert not multiprocessing.active_children()


@pytest.mark.slow
def test_the_command_line(file, invoke_cli, working_directory, walk):
    assert "--steps VALUES" in invoke_cli("run walk.py --help").stdout
    assert "--meanings" not in invoke_cli("run walk.py --help").stdout
    shown = invoke_cli("run --steps 3 walk.py --steps 6 --flip true,false --runs 9 --seed 4").stdout
    assert "95%" in shown
    assert (working_directory / "walk.png").exists()
    result = fastevo.load("walk.h5")
    xr.testing.assert_equal(result, walk(**GRID))
    assert result.attrs["source"] == WALK
    assert "--steps is 2.5" in invoke_cli("run walk.py --steps 2.5", 2).stderr
    assert "true or false" in invoke_cli("run walk.py --flip maybe", 2).stderr
    (working_directory / "study").mkdir()
    (working_directory / "study/a.toml").write_text(
        'simulation = "../walk.py"\nsteps = [3, 6]\nruns = 9'
    )
    invoke_cli("run study/a.toml --flip false,true --seed 4 --resume --threads 1 --no-plot")
    xr.testing.assert_identical(fastevo.load("a.h5"), result)
    file.rename("moved.py")
    assert (
        "18 runs" in invoke_cli("run study/a.toml --simulation=moved.py --bias 1 --dry-run").stdout
    )


@pytest.mark.slow
def test_extending_shards_and_replay(file, invoke_cli, working_directory):
    options = "--threads 1 --no-plot"
    invoke_cli(f"run walk.py --steps 3 --runs 4 --seed 4 {options}")
    invoke_cli(f"resume walk.h5 --simulation walk.py --steps 6 --flip true --runs 9 {options}")
    whole = fastevo.run("walk.py", **GRID, threads=1)
    xr.testing.assert_identical(fastevo.load("walk.h5"), whole)
    parts = [fastevo.run("walk.py", **GRID, shard=(i + 1, 18), threads=1) for i in range(18)]
    assert {part.sizes["time"] for part in parts} == {3, 6}
    xr.testing.assert_identical(fastevo.merge(parts), whole)
    invoke_cli("replay walk.h5 --simulation walk.py --run 7 --steps 3 --flip true")
    expected = whole.sel(run=7, steps=3, flip=True, time=[1, 2, 3])
    xr.testing.assert_equal(fastevo.load("walk-replay.h5"), expected)
    xr.testing.assert_identical(fastevo.run("walk.h5", simulation=file, threads=1), whole)


@pytest.mark.slow
def test_a_stored_result_never_runs_code(file, invoke_cli, working_directory):
    file.write_text(WALK + "open('ran', 'w').close()\n")
    invoke_cli("run walk.py --steps 3,6 --runs 3 --threads 1 --no-plot")
    (working_directory / "ran").unlink()
    for words in ("show walk.h5 --steps 3", "plot walk.h5", "export walk.h5", "merge walk.h5"):
        invoke_cli(words)
    for verb in ("resume", "replay", "run"):
        assert "name the model's file with --simulation" in invoke_cli(f"{verb} walk.h5", 2).stderr
    assert not (working_directory / "ran").exists()
    assert len(pd.read_csv("walk-csv/time.csv")) == 3 * (3 + 6)
    fastevo.export(fastevo.trace(max_games=1, runs=1), "walk-csv", overwrite=True)
    assert not (working_directory / "walk-csv/time.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("< bias", "<= bias"),
        ("STEP = 1.0", "STEP = 2.0"),
        ("steps: int = 5", "steps: int = 5, more: int = 1"),
    ],
)
def test_edited_source_is_refused(old, new, file, invoke_cli, working_directory):
    invoke_cli("run walk.py --resume --runs 3 --threads 1 --no-plot")
    before = (working_directory / "walk.h5").read_bytes()
    file.write_text(WALK.replace(old, new))
    for words in (
        "run walk.py --resume --runs 3",
        "resume walk.h5 --simulation walk.py --runs 4",
        "replay walk.h5 --simulation walk.py",
    ):
        assert "began with other source" in invoke_cli(words, 2).stderr
    assert (working_directory / "walk.h5").read_bytes() == before


@pytest.mark.slow
def test_an_edited_neighbour_or_data_file_is_refused(file, working_directory):
    (working_directory / "rules.py").write_text(
        "def size():\n    return float(open('size.txt').read())\n"
    )
    (working_directory / "size.txt").write_text("1")
    file.write_text("import rules" + WALK.replace("return STEP", "return rules.size()"))
    assert "def size" in fastevo.run("walk.py", runs=3, steps=20, out="a.h5").attrs["source"]
    (working_directory / "size.txt").write_text("2")
    with pytest.raises(fastevo.InputError, match=r"run 0 .* executed again, has other results"):
        fastevo.resume("a.h5", simulation="walk.py", runs=4)
    (working_directory / "rules.py").write_text("def size():\n    return 1.0\n")
    with pytest.raises(fastevo.InputError, match=r"see its rules.size"):
        fastevo.resume("a.h5", simulation="walk.py", runs=4)


@pytest.mark.slow
def test_a_script_may_change_around_its_model(file, working_directory):
    for call in ('walk(runs=3, out="a.h5")', 'fastevo.resume("a.h5", simulation=walk, runs=4)'):
        file.write_text(f"{WALK}\n{call}\n")
        run_python("import runpy; runpy.run_path('walk.py', run_name='__main__')")
    file.write_text(WALK)
    assert fastevo.resume("a.h5", simulation=file, runs=5, threads=1).sizes["run"] == 5


@pytest.mark.slow
def test_numba_is_not_left_with_an_old_definition():
    walk = define_without_source(COMPILED)
    before = walk(runs=3, seed=1)
    code = walk.get_runner().code
    assert walk.get_runner().code is code  # an unchanged model is compiled once
    walk.function.py_func.__globals__["STEP"] = 2.0
    xr.testing.assert_equal(walk(runs=3, seed=1).path, 2 * before.path)


@pytest.mark.slow
@pytest.mark.parametrize(("text", "threads"), [(WALK, 1), (WALK, 2), (COMPILED, 2)], ids=range(3))
def test_an_error_names_cell_run_and_line_and_keeps_finished_runs(
    text, threads, file, invoke_cli, walk
):
    file.write_text(text)
    message = invoke_cli(f"run walk.py --name a,bad --seed 4 --threads {threads}", 1).stderr
    failing = np.flatnonzero(walk(seed=4).end == 5)
    run = int(message.split("walk failed in run ")[1].split()[0])
    assert run in failing
    assert "steps 5, bias 0.5, flip False, name bad: ZeroDivisionError" in message
    line = 1 + text[: text.index("the faulty line")].count("\n")
    assert f'walk.py", line {line}' in message, message
    assert "Traceback" not in message
    kept = {i for shard in Path("walk.h5.partial").glob("*.npz") for i in np.load(shard)["ids"]}
    assert kept >= set(range(100 + failing[0]))


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("rng, steps", "steps", 2, "first parameter must be rng"),
        (" -> Outcome", "", 2, "returns a typing.NamedTuple"),
        ("steps: int = 5", "steps: list = ()", 2, "steps must be an int, a float"),
        ("steps: int = 5", "steps: int = 0.5", 2, "its default is 0.5"),
        ("steps: int = 5", "steps: int", 2, "no default for --steps"),
        ('= "a")', '= "a", **more)', 2, "each parameter must be named"),
        ("bias: float", "seed: int = 1, bias: float", 2, "its own use for the name seed"),
        ("ups: int", "steps: int", 2, "uses steps for two"),
        ("ups: int", "ups: str", 2, "ups must be an int, a float, a bool or"),
        ("def walk", "def trace", 2, "fastevo has a simulation trace"),
        ('path="time", labels={"time": 1}', "", 2, "path is an array; name its dimension"),
        ('path="time"', 'path="time", pth="x"', 2, "pth, which Outcome lacks"),
        ('{"time": 1}', '{"times": 1}', 2, "times, which is no dimension"),
        ('@fastevo.simulation(path="time", labels={"time": 1})', "", 2, "marked with"),
        ('path="time"', 'path=("time", "x")', 1, "shape (5,) as path, which has the dimensions"),
        ('{"time": 1}', '{"time": ["a"]}', 1, "5 along time, for 1 labels"),
        ("int((path[-1] + steps) / 2)", "np.nan", 1, "nan as ups, which is no int"),
        ("return Outcome(path[-1], ", "return (", 1, "not its end, ups, rose, path"),
        ("STEP = 1.0", "STEP = 1 +", 1, "line 7"),
    ],
)
def test_one_clear_message(old, new, status, words, file, invoke_cli):
    file.write_text(WALK.replace(old, new))
    message = invoke_cli("run walk.py --threads 1", status).stderr
    assert words in message
    assert message.count("Error: ") <= 2
    assert "Traceback" not in message


@pytest.mark.slow
def test_the_line_of_an_error_in_a_compiled_helper(file, invoke_cli):
    file.write_text(COMPILED.replace("< bias", "< 1 / np.log(2 * bias)"))
    assert "in move\n    return STEP if" in invoke_cli("run walk.py", 1).stderr


def test_what_numba_cannot_compile(file, invoke_cli):
    file.write_text(COMPILED.replace("    path = np", "    open('x')\n    path = np"))
    message = invoke_cli("run walk.py", 1).stderr
    assert "Numba cannot compile it" in message
    assert "open('x')" in message


@pytest.mark.slow
def test_numbas_own_cache_may_be_used(file, working_directory):
    file.write_text(COMPILED.replace("numba.njit", "numba.njit(cache=True)"))
    for _ in range(2):
        run_command("run walk.py --seed 1 --no-plot")
    xr.testing.assert_identical(fastevo.load("walk.h5"), fastevo.load("walk-2.h5"))


@pytest.mark.slow
def test_in_a_notebook(working_directory):
    import nbclient
    import nbformat

    cells = [
        WALK,
        "first = walk(runs=3, seed=1, out='a.h5')\nassert 'def move' in first.attrs['source']",
        "assert fastevo.resume('a.h5', simulation=walk, runs=4).sizes['run'] == 4",
        COMPILED,
        "assert walk(runs=3, seed=1).equals(first)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, cwd=str(working_directory))
    assert fastevo.load("a.h5").sizes["run"] == 4


@pytest.mark.slow
def test_memory_stays_flat_with_long_arrays(working_directory):
    code = """
import fastevo, numpy as np, tracemalloc, typing
class Outcome(typing.NamedTuple):
    values: np.ndarray
@fastevo.simulation(values="place")
def long(rng, length: int = 1) -> Outcome:
    return Outcome(np.zeros(length))
long(runs=1, out="warm.h5")
tracemalloc.start()
result = long(length=[10, 100_000], runs=250, threads=1, out="a.h5")
print(result.nbytes, *tracemalloc.get_traced_memory())
"""
    size, _, peak = map(int, run_python(code).split())
    assert size > 400e6
    assert peak < 80e6

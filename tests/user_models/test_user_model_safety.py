"""A user's model gives repeatable numbers or an error, however it is written."""

import json
import shutil
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import xarray as xr
from helpers.processes import run_python
from helpers.user_models import create_model_source, write_files

import fastevo
from fastevo.user_models.loader import load_simulation

pytestmark = pytest.mark.slow

NJIT = "@numba.njit"
WORDS = "{'a', 'bb', 'ccc', 'dddd', 'eeeee', 'ffffff'}"


def run_model(source, **options):
    Path("m.py").write_text(source)
    return fastevo.run("m.py", **{"runs": 4, "seed": 1, "threads": 1} | options)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("header", "body", "result", "cause"),
    [
        ("np.random.seed(42)", "pass", "np.random.random()", "NumPy's global generator"),
        ("import random", "pass", "random.random()", "the module random"),
        ("GENERATOR = np.random.default_rng(1)", "pass", "GENERATOR.random()", "global GENERATOR"),
        ("COUNTS = np.zeros(2)", "COUNTS[0] += 1", "COUNTS[0]", "modifies COUNTS"),
    ],
)
def test_shared_state_is_refused(header, body, result, cause, threads, working_directory):
    numpy_state = np.random.get_state()
    source = create_model_source(result, header, body=body)
    with pytest.raises(fastevo.ModelError, match=f"m is not repeatable.*{cause}"):
        run_model(source, runs=20, shard="2/4", threads=threads, out="a.h5")
    np.random.set_state(numpy_state)
    assert [path.name for path in working_directory.iterdir()] == ["m.py"]


def test_a_global_that_one_cell_leaves_for_another_is_refused(working_directory):
    source = create_model_source("FLAGS[0]", "FLAGS = [0]", body="if n: FLAGS[0] = 1")
    with pytest.raises(fastevo.ModelError, match="not repeatable"):
        run_model(source, n=[0, 1])


@pytest.mark.parametrize(
    ("header", "body", "message"),
    [
        ("", "x = np.random.random()", "not repeatable.*np.random"),
        ("COUNTS = np.zeros(2)", "COUNTS[0] += 1; x = COUNTS[0]", "modifies a global array"),
    ],
)
def test_shared_state_is_refused_under_numba(header, body, message, working_directory):
    with pytest.raises(fastevo.ModelError, match=message):
        run_model(create_model_source("x", header, NJIT, body=body))


def test_a_memo_and_a_reseeded_global_generator_are_accepted(working_directory):
    body = "random.seed(int(rng.integers(10**9))); MEMO.setdefault(n, n + 1)"
    source = create_model_source("random.random() + MEMO[n]", "import random\nMEMO = {}", body=body)
    xr.testing.assert_identical(run_model(source, n=[0, 1]), run_model(source, n=[0, 1], threads=2))


@pytest.mark.parametrize(
    ("header", "decorator", "words"),
    [
        ("", "", f"list({WORDS})"),
        (f"WORDS = {{'key': {WORDS}}}", "", "list(WORDS['key'])"),
        (f"WORDS = list({WORDS})", "", "WORDS"),
        (f"WORDS = tuple({WORDS})", NJIT, "WORDS"),
        pytest.param("", NJIT, f"list({WORDS})", marks=pytest.mark.slow),
    ],
)
def test_the_order_of_a_set_of_strings_is_refused(header, decorator, words, working_directory):
    source = create_model_source(f"len({words}[rng.integers(0, 6)])", header, decorator)
    with pytest.raises(fastevo.ModelError, match=r"set of strings.*use sorted"):
        run_model(source, runs=100)


def test_a_sorted_set_is_accepted(working_directory):
    result = run_model(create_model_source(f"len(sorted({WORDS})[n])"), n=[0, 5])
    assert result.value.mean("run").values.tolist() == [1, 6]


READ = "def read(array, index): return array[index]"
OUT_OF_BOUNDS = {
    "model": ("", NJIT, "np.ones(3)[n]"),
    "helper": (f"{NJIT}\n{READ}", NJIT, "read(np.ones(3), n)"),
    "helper in a module": ("import helper", NJIT, "helper.read(np.ones(3), n)"),
    "helper with a signature": (f"{NJIT}('f8(f8[:], i8)')\n{READ}", NJIT, "read(np.ones(3), n)"),
    "register_jitable": (f"@numba.extending.register_jitable\n{READ}", NJIT, "read(np.ones(3), n)"),
    "helper of a Python method": (
        f"{NJIT}\n{READ}\nclass Agent:\n    def get(self, n): return read(np.ones(3), n)",
        "",
        "Agent().get(n)",
    ),
    "jitclass": (
        "@numba.experimental.jitclass([])\nclass Agent:\n    def __init__(self): pass\n"
        "    def get(self, n): return np.ones(3)[n]",
        NJIT,
        "Agent().get(n)",
    ),
}


@pytest.mark.parametrize("case", OUT_OF_BOUNDS)
def test_an_index_out_of_bounds_is_an_error(case, working_directory):
    header, decorator, result = OUT_OF_BOUNDS[case]
    source = create_model_source(result, header, decorator)
    write_files({"m.py": source, "helper.py": f"import numba\n{NJIT}\n{READ}"})
    model = load_simulation("m.py")
    assert (model(n=2, runs=2, threads=1).value == 1).all()
    for index, threads in ((7, 1), (10**9, 2)):
        with pytest.raises(fastevo.ModelError, match=f"n {index}: IndexError"):
            model(n=index, runs=20, threads=threads)


def test_bounds_checks_can_be_disabled_and_leave_the_users_function_alone(working_directory):
    # Index 7 of this view lies inside its base array, so the unchecked read is defined.
    source = create_model_source("np.arange(9.0)[:3][n]", decorator=NJIT)
    unchecked_source = source.replace("simulation", "simulation(bounds_checks=False)")
    assert (run_model(unchecked_source, n=7).value == 7).all()
    Path("m.py").write_text(source)
    model = load_simulation("m.py")
    model(runs=1)
    assert model.function(np.random.default_rng(), 7).value == 7


@pytest.mark.parametrize(
    ("header", "result"),
    [
        (
            "import functools\n@functools.cache\ndef count(n): return 1 + count(n - 1) if n else 0",
            "count(3)",
        ),
        (
            "import abc\nclass Base(abc.ABC):\n    @abc.abstractmethod\n    def get(self): ...\n"
            "class Rule(Base):\n    size: int = 3\n    def get(self) -> int: return self.size",
            "Rule().get()",
        ),
        (
            "import dataclasses, enum\nclass Size(enum.Enum):\n    LARGE = 3\ntype Alias = Size\n"
            "@dataclasses.dataclass(frozen=True)\nclass Rule:\n    size: Alias = Size.LARGE",
            "dataclasses.replace(Rule()).size.value",
        ),
        ("import helper", "helper.get_size()"),
    ],
    ids=["functools.cache", "abstract base class", "dataclass", "import cycle"],
)
def test_a_model_reaches_worker_processes(header, result, working_directory):
    write_files(
        {
            "helper.py": "import other\ndef get_size(): return other.SIZE",
            "other.py": "import helper\nSIZE = 3",
        }
    )
    assert (run_model(create_model_source(result, header), runs=20, threads=2).value == 3).all()


@pytest.mark.parametrize("decorator", ["", NJIT])
def test_an_unpicklable_global_works_in_one_process(decorator, working_directory):
    header = f"import threading\nLOCK = threading.Lock()\n{decorator}\ndef get_size(): return 3"
    source = create_model_source("get_size() + LOCK.locked()", header)
    assert (run_model(source).value == 3).all()
    with pytest.raises(fastevo.InputError, match=r"lock object.*set `threads` to 1"):
        run_model(source, runs=20, threads=2)


@pytest.mark.parametrize("decorator", ["", NJIT])
def test_type_aliases_and_imports_for_a_type_checker(decorator, working_directory):
    header = (
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n"
        "    from numpy.random import Generator\ntype Mode = Literal['a', 'bb']"
    )
    source = create_model_source("len(mode)", header, decorator, "mode: Mode = 'a'")
    source = source.replace("(rng,", "(rng: Generator,")
    assert run_model(source, mode="a,bb", threads=2).value[:, 0].values.tolist() == [1, 2]
    with pytest.raises(fastevo.InputError, match="must be one of a, bb"):
        run_model(source, mode="c")


def test_toml_keys_that_differ_in_case(working_directory, invoke_cli):
    Path("a.toml").write_text('Simulation = "m.py"\nN = 5\nRuns = 2')
    for parameters, result in (("N: int = 1, n: int = 2", "10 * N + n"), ("N: int = 1", "N + 47")):
        Path("m.py").write_text(create_model_source(result, parameters=parameters))
        assert fastevo.run("a.toml", threads=1).value.values.tolist() == [52, 52]
        invoke_cli("run m.py --N 5 --runs 1 --no-plot --out b.h5 --overwrite")
        assert fastevo.load("b.h5").value.item() == 52


def test_whitespace_in_a_text_parameter_is_kept(working_directory, invoke_cli):
    source = create_model_source("len(separator)", parameters='separator: str = " "')
    assert (run_model(source).value == 1).all()
    result = run_model(source, separator=["  ", "a, bcd", " a"], out="a.h5")
    assert result.separator.values.tolist() == ["  ", "a", "bcd", " a"]
    assert fastevo.replay(result, 0, simulation="m.py", separator=" a").value == 2


def test_an_infinite_parameter_is_valid_json(working_directory):
    source = create_model_source("1 / limit", parameters="limit: float = np.inf")
    result = run_model(source, limit=[2, np.inf], out="a.h5")
    for name in ("parameters", "model"):
        json.loads(result.attrs[name], parse_constant=pytest.fail)
    extended = fastevo.resume("a.h5", simulation="m.py", limit=4, threads=1)
    assert extended.value[:, 0].values.tolist() == [0.5, 0.25, 0]


@pytest.mark.parametrize("name", ["ids", "allow_pickle"])
def test_a_result_may_have_a_name_that_checkpoints_use(name, working_directory):
    source = create_model_source("7.0").replace("value:", f"{name}:")
    assert (run_model(source, out="a.h5")[name] == 7).all()


def test_an_integer_result_beyond_64_bits_is_an_error(working_directory):
    source = create_model_source("2**70")
    assert (run_model(source).value == 2.0**70).all()
    with pytest.raises(fastevo.ModelError, match=f"{2**70} as value, which exceeds 64 bits"):
        run_model(source.replace("value: float", "value: int"))


def test_an_exit_while_the_file_loads_is_an_error(working_directory, invoke_cli):
    Path("m.py").write_text(create_model_source("0.0", "import sys; sys.exit(0)"))
    assert "m.py could not be run: SystemExit" in invoke_cli("run m.py", 1).stderr


@pytest.mark.parametrize("threshold", [0, 0.8], ids=["in the first run", "in a later run"])
def test_a_failed_extension_can_be_discarded(threshold, working_directory, invoke_cli):
    body = f"if n == 5 and rng.random() > {threshold}: raise ValueError('n is 5')"
    run_model(create_model_source("n", body=body), runs=19, out="a.h5")
    resume = "resume a.h5 --simulation m.py --threads 1 --no-plot"
    message = invoke_cli(f"{resume} --n 5", 1).stderr
    assert ("--discard-unfinished" in message) == bool(threshold)
    invoke_cli(f"{resume} --n 6" + (" --discard-unfinished" if threshold else ""))
    assert fastevo.load("a.h5").value.mean("run").values.tolist() == [0, 6]
    assert "there is no b.h5" in invoke_cli("resume b.h5 --discard-unfinished", 2).stderr


def test_cloudpickle_may_be_installed_outside_site_packages(working_directory):
    shutil.copytree(Path(cloudpickle.__file__).parent, "libraries/cloudpickle")
    Path("m.py").write_text(create_model_source("3.0"))
    code = "import fastevo; print(fastevo.run('m.py', runs=1, threads=1).value.item())"
    assert run_python(code, PYTHONPATH=str(working_directory / "libraries")) == "3.0\n"

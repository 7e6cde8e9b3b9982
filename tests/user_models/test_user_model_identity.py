"""Results of different code or data are never mixed, and a comment changes nothing."""

import importlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from helpers.paths import ROOT
from helpers.processes import run_command, run_process, run_python
from helpers.user_models import create_model_source, write_files

import fastevo
from fastevo.execution.executor import select_verification_runs
from fastevo.jobs.job import Job
from fastevo.user_models.loader import load_simulation

pytestmark = pytest.mark.slow

OPTIONS = {"runs": 4, "seed": 1, "threads": 1}
READ_ROW = "float(open('rows.txt').read().split()[n]) + rng.random()"
# The header and the result of m.py, and a file in which 1.0 becomes 2.0.
SIBLING_EDITS = {
    "default argument": (
        "import helper\ndef shift(x, offset=helper.OFFSET): return x + offset",
        "shift(rng.random())",
        {"helper.py": "OFFSET = 1.0"},
    ),
    "method of an instance": (
        "from helper import rule",
        "rule.apply(rng.random())",
        {"helper.py": "class Rule:\n    def apply(self, x): return x + 1.0\nrule = Rule()"},
    ),
    "base class": (
        "from helper import Base\nclass Rule(Base): pass",
        "Rule().apply(rng.random())",
        {"helper.py": "class Base:\n    def apply(self, x): return x + 1.0"},
    ),
    "SimpleNamespace": (
        "from helper import settings",
        "settings.offset + rng.random()",
        {"helper.py": "import types\nsettings = types.SimpleNamespace(offset=1.0)"},
    ),
    "branch that no run takes": (
        "from package.inner import apply",
        "apply(rng.random())",
        {"package/inner.py": "def apply(x): return x if x < 5 else 1.0"},
    ),
    "data file": ("", READ_ROW, {"rows.txt": "1.0"}),
    "data file read at import": (
        "TABLE = np.loadtxt('rows.txt')",
        "TABLE[0] + rng.random()",
        {"rows.txt": "5.0 1.0"},
    ),
}


def replace_text(name, old="1.0", new="2.0"):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@pytest.mark.parametrize("edit", SIBLING_EDITS)
def test_merge_and_resume_refuse_an_edit(edit, working_directory):
    header, result, files = SIBLING_EDITS[edit]
    write_files({"m.py": create_model_source(result, header), **files})
    shards = [fastevo.run("m.py", **OPTIONS, shard=(i, 2)) for i in (1, 2)]
    whole = fastevo.run("m.py", **OPTIONS, out="a.h5")
    xr.testing.assert_identical(fastevo.merge(shards), whole)
    replace_text(*files)
    with pytest.raises(fastevo.InputError, match="made by different code"):
        fastevo.merge([shards[0], fastevo.run("m.py", **OPTIONS, shard=(2, 2))])
    with pytest.raises(fastevo.InputError, match=r"other source|other numbers"):
        fastevo.resume("a.h5", simulation="m.py", runs=5, threads=1)


@pytest.mark.parametrize("edit", SIBLING_EDITS)
def test_a_script_refuses_an_edit(edit, working_directory):
    header, result, files = SIBLING_EDITS[edit]
    call = "m(runs=4, seed=1, threads=1, out='a.h5')"
    write_files({"m.py": create_model_source(result, header) + call, **files})
    run_process([sys.executable, "-B", "m.py"])
    replace_text("m.py", call, "fastevo.resume('a.h5', simulation=m, runs=5, threads=1)")
    replace_text(*files)
    assert "InputError: a.h5" in run_process([sys.executable, "-B", "m.py"], status=1).stderr


@pytest.mark.parametrize("row", range(3))
def test_an_edited_row_of_a_data_file_is_refused(row, working_directory, invoke_cli):
    write_files({"m.py": create_model_source(READ_ROW), "rows.txt": "10 11 12"})
    invoke_cli("run m.py --n 0,1,2 --runs 20 --no-plot --threads 1")
    content = Path("m.h5").read_bytes()
    replace_text("rows.txt", f"1{row}", "99")
    for command_line in (
        "resume m.h5 --simulation m.py --runs 40",
        "run m.py --n 0,1,2 --runs 20 --resume",
    ):
        assert "Has a data file" in invoke_cli(f"{command_line} --threads 1", 2).stderr
    assert Path("m.h5").read_bytes() == content
    assert not Path("m.h5.partial").exists()


def test_verification_runs_cover_every_value_and_are_bounded(working_directory):
    write_files({"m.py": create_model_source("0.0", parameters="a: int = 0, b: int = 0")})
    spec = load_simulation("m.py").spec
    small = select_verification_runs(Job.from_options(spec, {"a": range(8), "b": range(4)}))
    assert sorted(small.cell) == list(range(32))
    options = {"a": range(31), "b": range(2), "runs": 1000, "seed": 1}
    large = select_verification_runs(Job.from_options(spec, options))
    assert len(large.run) <= 32
    assert (set(large.cells["a"]), set(large.cells["b"])) == (set(range(31)), {0, 1})
    shard = select_verification_runs(Job.from_options(spec, options | {"shard": "7/9"}))
    np.testing.assert_equal((shard.cells, shard.run), (large.cells, large.run))


@pytest.fixture
def import_module(working_directory, monkeypatch):
    """Import from the working directory, and forget those modules afterwards."""
    monkeypatch.syspath_prepend(working_directory)
    yield importlib.import_module
    for name in ("m", "helper", "package", "package.inner"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("module", ["helper", "package.inner"])
def test_a_file_gets_a_new_import_of_its_helper(module, import_module):
    file = module.replace(".", "/") + ".py"
    source = create_model_source("get_value()", f"from {module} import get_value")
    write_files({"m.py": source, file: "def get_value(): return 1.0"})
    imported = import_module(module)
    assert (fastevo.run("m.py", **OPTIONS).value == 1).all()
    replace_text(file)  # the same size within one second, which a .pyc does not detect
    result = fastevo.run("m.py", **OPTIONS)
    assert (result.value == 2).all()
    assert "return 2.0" in result.attrs["source"]
    assert sys.modules[module] is imported


def test_an_imported_model_stores_the_source_that_was_loaded(import_module):
    source = create_model_source("helper.get_value() + helper.OFFSET", "import helper")
    write_files({"m.py": source, "helper.py": "OFFSET = 0\ndef get_value(): return 1.0"})
    model = import_module("m").m
    replace_text("helper.py")
    sys.modules["helper"].OFFSET = 10
    result = model(**OPTIONS)
    assert (result.value == 11).all()
    assert "return 1.0" in result.attrs["source"]
    assert "helper.OFFSET = 10" in result.attrs["source"]


def test_a_helper_edited_before_the_model_was_defined_is_refused(import_module):
    source = create_model_source("helper.get_value()", "import helper")
    write_files({"m.py": source, "helper.py": "def get_value(): return 1.0"})
    helper = import_module("helper")
    replace_text("helper.py", new="2.00")
    model = import_module("m").m
    with pytest.raises(fastevo.InputError, match=r"helper.py was edited after Python loaded it"):
        model(**OPTIONS)
    importlib.reload(helper)
    assert (model(**OPTIONS).value == 2).all()


def test_numbas_cache_never_gives_old_numbers(working_directory):
    cached = "@numba.njit(cache=True)"
    write_files(
        {
            "m.py": create_model_source("get_value()", "from helper import get_value", cached),
            "helper.py": f"import numba\n{cached}\ndef get_value(): return 1.0",
        }
    )
    run_python("import m, numpy; m.m.function(numpy.random.default_rng(), 0)")  # fills the cache
    for expected in (1, 1, 2):
        if expected == 2:
            replace_text("helper.py")
        run_command("run m.py --runs 2 --no-plot --out a.h5 --overwrite")
        assert (fastevo.load("a.h5").value == expected).all()


def test_a_comment_in_a_file_changes_nothing(working_directory):
    source = create_model_source("helper.OFFSET + rng.random()", "import helper")
    write_files({"m.py": source, "helper.py": "OFFSET = 1"})
    fastevo.run("m.py", **OPTIONS, out="a.h5")
    write_files({"m.py": f"# A comment.\n\n{source}", "helper.py": "OFFSET = (1)  # another"})
    expected = fastevo.run("m.py", **OPTIONS | {"runs": 6})
    xr.testing.assert_identical(fastevo.resume("a.h5", simulation="m.py", runs=6), expected)


def test_a_comment_in_a_script_changes_nothing(working_directory):
    header = "import dataclasses\n@dataclasses.dataclass\nclass Rule:\n    offset: float = 1.0"
    source = create_model_source("Rule().offset + rng.random()", header)
    Path("m.py").write_text(source + "m(runs=3, out='a.h5')")
    run_process([sys.executable, "m.py"])
    source = "# A comment.\n" + source.replace("    return", "    # Another.\n    return")
    Path("m.py").write_text(source + "fastevo.resume('a.h5', simulation=m, runs=5)")
    run_process([sys.executable, "m.py"])
    assert fastevo.load("a.h5").sizes["run"] == 5


@pytest.fixture
def released_results(working_directory):
    """Results of a user's model that version 0.1.0 wrote."""
    shutil.copytree(ROOT / "tests/data/user-model-0.1.0", working_directory, dirs_exist_ok=True)
    Path("rows.py.txt").rename("rows.py")
    return {"n": [0, 1, 2], "seed": 1, "threads": 1}


def test_a_released_result_resumes(released_results):
    replace_text("rows.py", "def read_row", "# A comment.\ndef read_row")
    assert fastevo.replay("whole.h5", 3, simulation="rows.py", n=1).total > 2
    expected = fastevo.run("rows.py", **released_results, runs=6)
    xr.testing.assert_identical(fastevo.resume("whole.h5", simulation="rows.py", runs=6), expected)
    for name in ("parameters", "model"):  # which held `Infinity`
        json.loads(expected.attrs[name], parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("file", "old", "new"), [("rows.txt", "1", "9"), ("rows.py", "[n])", "[n]) if n < 9 else 0")]
)
def test_a_released_result_refuses_an_edit(file, old, new, released_results):
    replace_text(file, old, new)
    for run_count in (4, 6):
        with pytest.raises(fastevo.InputError, match=r"other source|other numbers"):
            fastevo.resume("whole.h5", simulation="rows.py", runs=run_count, threads=1)


def test_a_released_shard_merges_once_it_is_verified(released_results):
    second = fastevo.run("rows.py", **released_results, runs=4, shard="2/2")
    with pytest.raises(fastevo.InputError, match=r"fastevo resume shard-1.h5 --simulation"):
        fastevo.merge(["shard-1.h5", second])
    fastevo.resume("shard-1.h5", simulation="rows.py", threads=1)
    xr.testing.assert_equal(fastevo.merge(["shard-1.h5", second]), fastevo.load("whole.h5"))

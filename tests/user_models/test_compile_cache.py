"""The compile cache reuses a model's code, and never after anything in that code has changed."""

import importlib
import re
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import llvmlite
import numba
import numpy as np
import pytest
from helpers.paths import ROOT
from helpers.processes import run_process, run_python, start_process, wait_for_exit
from helpers.user_models import create_model_source, write_files
from numba.core import event
from numba.core.bytecode import FunctionIdentity
from numba.core.dispatcher import Dispatcher

import fastevo
from fastevo.kernels.support import numba_compat
from fastevo.user_models.loader import load_simulation
from fastevo.user_models.serialization import create_snapshot

pytestmark = pytest.mark.slow

NJIT = "@numba.njit"
OPTIONS = {"runs": 1, "seed": 1, "threads": 1}
HELPER = f"import numba\n{NJIT}\ndef get_value(): return 1.0"
# Prints the value of the model in m.py, and whether Numba compiled anything.
SCRIPT = """
import fastevo
from numba.core import event
with event.install_recorder("numba:compile") as compilations:
    print(fastevo.run("m.py", runs=1, threads=1).value.item(), bool(compilations.buffer))
"""


@pytest.fixture(autouse=True)
def cache_directory(working_directory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(working_directory / "cache"))
        yield working_directory / "cache"
    numba.core.config.reload_config()


@pytest.fixture
def shared_cache(cache_directory, monkeypatch):
    """Use the default directory, in which the primitives are already compiled."""
    monkeypatch.delenv("NUMBA_CACHE_DIR")


@contextmanager
def record_compilations():
    """Yield a set that receives the names of the functions that Numba compiles."""
    names = set()
    with event.install_recorder("numba:compile") as recorder:
        yield names
    names.update(entry.data["dispatcher"].py_func.__name__ for _, entry in recorder.buffer)


def run_model(**options):
    """Load m.py anew, and return its value and the names of the functions that were compiled."""
    with record_compilations() as names:
        value = fastevo.run("m.py", **OPTIONS | options).value.item()
    return value, names


def write_model(result, header="", decorator=NJIT, **options):
    Path("m.py").write_text(create_model_source(result, header, decorator, **options))


def replace_text(name, old="1.0", new="2.0"):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def assert_recompiled_after(edit, expected=(1, 2)):
    assert run_model()[0] == expected[0]
    assert run_model() == (expected[0], set())
    edit()
    assert run_model()[0] == expected[1]


# The header and the result of a model whose value is X, which it reads from a file. No source
# changes, and no line moves.
CAPTURED_VALUES = {
    "scalar": ("", "X"),
    "NumPy scalar": ("Y = np.float32(X)", "Y"),
    "array": ("Y = np.array([5, X])", "Y[1]"),
    "array shape": ("Y = np.zeros((int(X), 2 // int(X)))", "len(Y)"),
    "array dtype": ("Y = np.zeros(2, np.uint8).view(f'u{X:.0f}')", "Y.itemsize"),
    "dtype": ("Y = np.dtype(f'u{X:.0f}')", "np.zeros(1, Y).itemsize"),
    "NumPy class": ("Y = np.uint8 if X == 1 else np.uint16", "np.zeros(1, Y).itemsize"),
    "nested tuple": ("Y = (0, (np.array([X]), 'a'))", "Y[1][0][0]"),
    "text": ("Y = 'a' * int(X)", "len(Y)"),
    "sign of zero": ("Y = 0.0 if X == 1 else -0.0", "1.5 - np.copysign(0.5, Y)"),
    "record": ("Y = np.array([(X,)], [('a', 'f8')])[0]", "Y.a"),
    "record field order": (
        "Y = np.array([(1, 2)], [('a', 'f8'), ('b', 'f8')][:: 1 if X == 1 else -1])",
        "Y[0].a",
    ),
    "named tuple": ("class Pair(NamedTuple): a: float\nY = Pair(X)", "Y.a"),
    "recursion": (
        f"{NJIT}\ndef get_value(n): return X if n > 2 else get_value(n + 1)",
        "get_value(n)",
    ),
    "enum class": ("import enum\nclass Size(enum.Enum): A = int(X)", "Size.A.value"),
    "enum member": (
        "import enum\nclass Size(enum.IntEnum): A = 1; B = 2\nY = Size(int(X))",
        "Y.value",
    ),
    "module attribute": ("import helper\nhelper.Y = X", "helper.Y"),
    "submodule attribute": ("import package.inner\npackage.inner.Y = X", "package.inner.Y"),
    "library function": ("Y = min if X == 1 else max", "Y(1, 2)"),
    "shadowed builtin": ("if X == 2: min = max", "min(1, 2)"),
    "nested function": ("", "(lambda: X)()"),
    "closure": ("def make(y): return numba.njit(lambda: y)\nget_value = make(X)", "get_value()"),
    "default": (f"{NJIT}\ndef get_value(y=X): return y", "get_value()"),
    "choice of helper": (
        f"{NJIT}\ndef one(): return 1\n{NJIT}\ndef two(): return 2\nY = one if X == 1 else two",
        "Y()",
    ),
    "function as an argument": (
        f"{NJIT}\ndef get_value(): return X\n{NJIT}\ndef call(function): return function()",
        "call(get_value)",
    ),
    "inlined helper": (f"{NJIT}(inline='always')\ndef get_value(): return X", "get_value()"),
    "generator": (f"{NJIT}\ndef iter_values(): yield X", "next(iter_values())"),
    "register_jitable": (
        "@numba.extending.register_jitable\ndef get_value(): return X",
        "get_value()",
    ),
    "locals": (
        f"{NJIT}(locals={{'y': numba.uint8 if X == 1 else numba.int64}})\n"
        "def convert(x): y = x; return y",
        "1 + convert(256) // 256",
    ),
    "declared signature": (
        f"{NJIT}('u1(i8)' if X == 1 else 'i8(i8)')\ndef convert(x): return x",
        "1 + convert(256) // 256",
    ),
    "fastmath": (
        f"{NJIT}(fastmath=X == 2)\ndef is_equal(x): return x == x",
        "1 + is_equal(np.sqrt(-1.0 - n))",
    ),
}


@pytest.mark.parametrize("case", CAPTURED_VALUES)
def test_a_captured_value_is_in_the_key(case):
    header, result = CAPTURED_VALUES[case]
    write_files({"x.txt": "1.0", "helper.py": "", "package/inner.py": ""})
    write_model(result, f"X = float(np.loadtxt('x.txt'))\n{header}")
    assert run_model()[0] == 1
    value, compiled_names = run_model()
    assert value == 1
    assert "m" not in compiled_names  # Numba compiles a declared signature at import
    replace_text("x.txt")
    assert run_model()[0] == 2


@pytest.mark.parametrize("decorator", [NJIT, ""], ids=["compiled model", "Python model"])
def test_a_helper_in_a_sibling_file_is_in_the_key(decorator):
    write_files({"helper.py": HELPER})
    write_model("helper.get_value()", "import helper", decorator)
    assert_recompiled_after(lambda: replace_text("helper.py"))


def test_an_environment_variable_in_a_global_is_in_the_key(monkeypatch):
    write_model("X", "import os\nX = int(os.environ.get('MODEL_VALUE', 1))")
    assert_recompiled_after(lambda: monkeypatch.setenv("MODEL_VALUE", "2"))


def test_an_attribute_of_an_installed_module_is_in_the_key(monkeypatch):
    monkeypatch.setattr(np, "model_value", 1, raising=False)
    write_model("np.model_value")
    assert_recompiled_after(lambda: monkeypatch.setattr(np, "model_value", 2))


def test_the_argument_types_are_in_the_key():
    header = f"{NJIT}\ndef get_size(x): return np.array([x]).itemsize"
    write_model("get_size(np.uint8(n))", header)
    assert_recompiled_after(lambda: replace_text("m.py", "uint8", "uint16"))
    write_model("n * 2**62 * 4", parameters="n: int = 1")  # which overflows
    assert_recompiled_after(lambda: replace_text("m.py", "n: int", "n: float"), (0, 2.0**64))


def test_an_edit_recompiles_only_the_edited_function():
    header = (
        "class State(NamedTuple): a: float; b: float\n"
        f"{NJIT}\ndef create_state(): return State(1.0, 5.0)\n"
        f"{NJIT}\ndef get_first(state): return state.a"
    )
    write_model("get_first(create_state() if n == 0 else State(0.0, 0.0)) + 10", header)
    assert run_model()[0] == 11
    replace_text("m.py", "+ 10", "+ 20")
    assert run_model() == (21, {"m"})
    replace_text("m.py", "a: float; b: float", "b: float; a: float")  # which get_first never names
    assert run_model()[0] == 25


def test_options_that_a_helper_inherits_are_in_the_key():
    header = (
        f"{NJIT}\ndef is_equal(x): return x == x\n"
        f"{NJIT}(fastmath=True)\ndef call_fast(x): return is_equal(x)\n"
        f"{NJIT}\ndef call_exact(x): return is_equal(x)"
    )
    write_model("call_fast(x) + call_exact(x)", header, body="x = np.sqrt(-1.0 - n)")
    assert_recompiled_after(lambda: replace_text("m.py", "call_fast(x) + ", ""), (2, 0))


@pytest.mark.parametrize(
    ("result", "old", "new", "expected", "message"),
    [
        ("np.float64(1) / n", "njit", "njit(error_model='numpy')", np.inf, "ZeroDivisionError"),
        # Index 7 of this view lies inside its base array, so the unchecked read is defined.
        (
            "np.arange(9.0)[:3][n + 7]",
            "simulation",
            "simulation(bounds_checks=False)",
            7,
            "IndexError",
        ),
    ],
)
def test_checks_are_in_the_key(result, old, new, expected, message):
    write_model(result)
    replace_text("m.py", old, new)
    assert run_model()[0] == expected
    replace_text("m.py", new, old)
    with pytest.raises(fastevo.ModelError, match=message):
        run_model()


@pytest.mark.parametrize("statement", ["raise ValueError('bad')", "return 1.0 % n"])
def test_an_error_names_its_line_after_the_line_has_moved(statement):
    write_model(
        "fail(n)", f"{NJIT}\ndef fail(n):\n    if n == 0:\n        {statement}\n    return 0.0"
    )
    edits = [
        ("import numba", "import numba"),
        ("import numba", "\nimport numba"),
        (":\n  ", ":\n\n  "),
    ]
    for old, new in [edits[0], *edits]:
        replace_text("m.py", old, new)
        line = 1 + Path("m.py").read_text().partition(statement)[0].count("\n")
        with pytest.raises(fastevo.ModelError, match=f'm.py", line {line}, in fail'):
            run_model()


# The header and the result of a model that reads X where no key can see it.
OPAQUE_VALUES = {
    "overload": (
        "def get_value(): pass\n@numba.extending.overload(get_value)\n"
        "def implement():\n    x = read()\n    return lambda: x",
        "get_value()",
    ),
    "intrinsic": (
        "@numba.extending.intrinsic\ndef get_value(_):\n"
        "    return numba.float64(), lambda c, *_: c.get_constant(numba.float64, read())",
        "get_value()",
    ),
    "vectorize": ("@numba.vectorize\ndef add(x): return x + X", "add(n)"),
    "jitclass": (
        "@numba.experimental.jitclass([])\nclass Agent:\n    def __init__(self): pass\n"
        "    def get(self): return X",
        "Agent().get()",
    ),
    "cfunc": ("@numba.cfunc('f8()')\ndef get_value(): return X", "get_value()"),
    "ctypes": ("import ctypes\nget_value = ctypes.CFUNCTYPE(ctypes.c_double)(read)", "get_value()"),
    "objmode": (
        f"{NJIT}\ndef get_value():\n    with numba.objmode(x='f8'): x = read()\n    return x",
        "get_value()",
    ),
    "large array": ("Y = np.full(10**6, X)", "Y[n]"),
    "module in a variable": (
        f"import helper\nhelper.Y = X\n{NJIT}\ndef get_value(): module = helper; return module.Y",
        "get_value()",
    ),
}


@pytest.mark.parametrize("case", OPAQUE_VALUES)
def test_a_model_without_a_key_is_not_cached(case, cache_directory):
    header, result = OPAQUE_VALUES[case]
    write_files({"x.txt": "1.0", "helper.py": ""})
    write_model(result, f"def read(): return float(np.loadtxt('x.txt'))\nX = read()\n{header}")
    assert run_model()[0] == 1
    assert "m" in run_model()[1]
    replace_text("x.txt")
    assert run_model()[0] == 2
    assert not numba_compat.has_foreign_extensions()  # so other models are still cached


@pytest.mark.parametrize("decorator", [NJIT, "@numba.extending.register_jitable"])
def test_a_function_of_an_installed_library_is_not_cached(decorator, monkeypatch, tmp_path_factory):
    path = tmp_path_factory.mktemp("environment") / "site-packages/library.py"
    write_files({path: HELPER.replace(NJIT, decorator)})
    monkeypatch.syspath_prepend(path.parent)
    write_model("library.get_value()", "import library")
    try:
        assert run_model()[0] == 1
        assert "m" in run_model()[1]
        replace_text(path, new="2.00")
        importlib.reload(sys.modules["library"])
        assert run_model()[0] == 2
    finally:
        del sys.modules["library"]


def test_an_extension_of_a_builtin_type_disables_the_cache():
    header = "@numba.extending.overload_method(numba.types.Integer, 'get')\n"
    write_model("n.get()", header + "def implement(n): return lambda n: 1.0")
    assert run_python(SCRIPT) == "1.0 True\n"
    replace_text("m.py")
    assert run_python(SCRIPT) == "2.0 True\n"


def test_a_global_that_a_python_model_sets_before_a_call_is_current():
    header = f"X = 0\n{NJIT}\ndef get_value(): return X"
    write_model("get_value()", header, "", body="global X; X = n")
    assert [run_model(n=n)[0] for n in (0, 1, 2, 0)] == [0, 1, 2, 0]


def test_a_python_model_receives_instances_of_its_own_classes():
    header = f"import enum\nclass Size(enum.Enum): A = 1\n{NJIT}\ndef get_size(): return Size.A"
    write_model("get_size() is Size.A", header, "")
    assert [run_model()[0], run_model()[0]] == [1, 1]


@pytest.mark.parametrize(
    ("owner", "name"),
    [(sys, "version"), (numba, "__version__"), (llvmlite, "__version__"), (np, "__version__")],
)
def test_a_version_is_in_the_key(owner, name, monkeypatch):
    write_model("1.0")
    run_model()
    monkeypatch.setattr(owner, name, getattr(owner, name) + ".1")
    assert "m" in run_model()[1]


@pytest.mark.parametrize(
    ("name", "value", "is_in_key"),
    [
        ("NUMBA_BOUNDSCHECK", "0", True),
        ("NUMBA_LOOP_VECTORIZE", "0", True),
        ("NUMBA_THREADING_LAYER", "workqueue", False),
    ],
)
def test_a_setting_of_numba_is_in_the_key(name, value, is_in_key, monkeypatch):
    write_model("1.0")
    run_model()
    with monkeypatch.context() as patch:
        patch.setenv(name, value)
        assert ("m" in run_model()[1]) == is_in_key


def test_the_cpu_is_in_the_key(monkeypatch):
    write_model("1.0")
    run_model()
    codegen = numba.njit(lambda: 0).targetctx.codegen()
    triple, cpu_name, features = codegen.magic_tuple()
    monkeypatch.setattr(codegen, "magic_tuple", lambda: (triple, cpu_name, f"{features},+other"))
    assert "m" in run_model()[1]


def test_an_edit_to_fastevo_is_in_the_key(working_directory):
    package = working_directory / "site-packages/fastevo"
    ignore = shutil.ignore_patterns("kernels", "cli")
    shutil.copytree(ROOT / "fastevo", package, ignore=ignore)
    shutil.copytree(ROOT / "kernels", package / "kernels")
    write_files({package / "kernels/added.py": HELPER})
    write_model("added.get_value()", "from fastevo.kernels import added")
    # The path finder precedes the finder of an editable installation.
    environment = {"PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    # A process that has imported the old code must not save it under the key of the new sources.
    edit = f"""
import pathlib, fastevo.kernels.support.jit, fastevo.kernels.added as added
pathlib.Path(added.__file__).write_text({HELPER.replace("1.0", "2.0")!r})
"""
    outputs = [run_python(code, **environment) for code in (SCRIPT, SCRIPT, edit + SCRIPT, SCRIPT)]
    assert outputs == ["1.0 True\n", "1.0 False\n", "1.0 True\n", "2.0 True\n"]


def test_a_notebook_reuses_only_the_current_definitions():
    namespace = {"__name__": "__main__"}
    source = create_model_source("get_value()", f"X = 1\n{NJIT}\ndef get_value(): return X", NJIT)
    for value, expected_names in ((1, None), (2, {"m", "get_value"}), (1, set())):
        exec(source, namespace)
        namespace["X"] = value
        with record_compilations() as names:
            assert namespace["m"](**OPTIONS).value == value
        assert expected_names in (None, names)


def test_a_script_is_cached_while_the_code_around_its_model_changes():
    source = create_model_source("1.0", decorator=NJIT) + SCRIPT.replace(
        'fastevo.run("m.py", ', "m("
    )
    for text, expected in ((source, "1.0 True\n"), (source + "x = 1", "1.0 False\n")):
        Path("m.py").write_text(text)
        assert run_process([sys.executable, "m.py"]).stdout == expected


def test_versions_that_other_processes_compiled_have_distinct_symbols():
    header = (
        f"X = float(np.loadtxt('x.txt'))\n{NJIT}\n"  # The recursion prevents inlining.
        "def get_value(n): return X if n > 2 else min(get_value(n + 1), get_value(n + 2))"
    )
    write_model("get_value(n)", header)
    for text in ("1.0", "2.0"):
        write_files({"x.txt": text})
        assert run_python(SCRIPT) == f"{text} True\n"
    # One process loads both. It must not link the second call to the first version.
    write_files({"x.txt": "1.0"})
    code = f"{SCRIPT}\nopen('x.txt', 'w').write('2.0')\n{SCRIPT}"
    assert run_python(code) == "1.0 False\n2.0 False\n"


def test_concurrent_writers_leave_each_its_own_code():
    header = f"import os\nX = float(os.environ['VALUE'])\n{NJIT}\ndef get_value(): return X"
    write_model("get_value()", header)
    values = ["1.0", "2.0", "1.0"]
    for is_first_round in (True, False):
        processes = [start_process([sys.executable, "-c", SCRIPT], VALUE=v) for v in values]
        outputs = [wait_for_exit(process).stdout.split() for process in processes]
        assert [value for value, _ in outputs] == values
        assert any(has_compiled == "True" for _, has_compiled in outputs) == is_first_round


def test_mutual_recursion_is_compiled_again():
    header = (
        f"{NJIT}\ndef is_even(n): return True if n == 0 else is_odd(n - 1)\n"
        f"{NJIT}\ndef is_odd(n): return False if n == 0 else is_even(n - 1)"
    )
    write_model("is_even(n + 4)", header)
    assert [run_model()[0], run_model()[0]] == [1, 1]


def test_corrupt_entries_are_replaced(cache_directory):
    write_model("1.0")
    run_model()
    for path in cache_directory.glob("*/*"):
        path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    assert [run_model(), run_model()] == [(1, {"m"}), (1, set())]


def test_an_unwritable_cache_is_harmless(cache_directory):
    cache_directory.write_text("not a directory")
    write_model("1.0")
    assert [run_model()[0], run_model()] == [1, (1, {"m"})]


def test_numba_is_unchanged_after_a_compilation_or_its_failure():
    before = Dispatcher.compile, FunctionIdentity._unique_ids
    write_model("1.0")
    run_model()
    write_model("open('x')")
    with pytest.raises(fastevo.ModelError, match="Numba cannot compile it"):
        run_model()
    assert (Dispatcher.compile, FunctionIdentity._unique_ids) == before


def test_a_set_of_strings_stays_visible_to_the_repeatability_check():
    header = f"{NJIT}\ndef get_words(): return list({{'a', 'bb', 'ccc', 'dddd', 'eeeee'}})"
    write_model("len(get_words()[rng.integers(0, 5)])", header)
    for _ in range(2):
        code = load_simulation("m.py").get_runner().code
        code.function_runner.function(np.random.default_rng(), 0)
        assert numba_compat.has_string_set_variable(code.dispatchers)


PRIMITIVES = "import fastevo.primitives as fp\nfrom fastevo.kernels.support.rng import to_uniform"


def test_primitives_are_not_copied_hashed_or_recompiled(shared_cache):
    write_model("fp.sample_index(rng, 1) + to_uniform(np.uint64(0)) + 1.0", PRIMITIVES)
    assert run_model()[0] == 1
    replace_text("m.py")
    assert run_model() == (2, {"m"})
    model = load_simulation("m.py")
    snapshot, definitions = create_snapshot(model.function, bounds_checks=True)
    assert {definition.__module__ for definition in definitions} == {"m"}
    assert b"kernels/support" not in snapshot.content  # the file name in a code object
    assert len(snapshot.load_function()[1]) == 1
    identity = model.get_runner().code.identity
    assert not re.search("sample_index|to_uniform|fastevo", " ".join(identity.digests))


def test_an_error_in_a_primitive_names_the_users_line(shared_cache):
    write_model("fp.sample_index(rng, n)", PRIMITIVES)
    for _ in range(2):
        with pytest.raises(fastevo.ModelError, match=r"`count` is 0.*\n.*in m\n.*sample_index"):
            run_model()


@pytest.mark.parametrize(
    ("value", "result", "expected"),
    [
        ("fp.create_network('ring', 4 + int(X))", "fp.get_agent_count(Y)", (5, 6)),
        ("fp.create_world(f'2x{1 + X:.0f}')", "Y.meaning_count", (4, 6)),
        ("fp.create_network('ring', 49_000 + int(X))", "fp.get_agent_count(Y)", (49_001, 49_002)),
    ],
)
def test_a_network_or_a_world_can_be_a_global(value, result, expected, shared_cache):
    write_files({"x.txt": "1.0"})
    write_model(result, f"{PRIMITIVES}\nX = float(np.loadtxt('x.txt'))\nY = {value}")
    assert run_model(out="a.h5")[0] == expected[0]
    assert fastevo.resume("a.h5", simulation="m.py", runs=2).value[1] == expected[0]
    replace_text("x.txt")
    assert run_model()[0] == expected[1]
    with pytest.raises(fastevo.InputError, match="value Y"):
        fastevo.resume("a.h5", simulation="m.py", runs=3)

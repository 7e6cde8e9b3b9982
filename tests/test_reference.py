"""The API reference is current, and the public docstrings are complete and correct."""

import doctest
import inspect
import runpy
from types import SimpleNamespace

import pytest
from helpers.paths import ROOT

generator = SimpleNamespace(**runpy.run_path(str(ROOT / "docs/build_reference.py")))
PUBLIC_OBJECTS = generator.PUBLIC_OBJECTS
FUNCTION_NAMES = [name for name, value in PUBLIC_OBJECTS.items() if not inspect.isclass(value)]
EXAMPLE_NAMES = [name for name, value in PUBLIC_OBJECTS.items() if ">>>" in (value.__doc__ or "")]


def test_committed_reference_is_current():
    is_current = generator.REFERENCE_PATH.read_text("utf-8") == generator.build_reference()
    assert is_current, "run: python docs/build_reference.py"


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_docstring_describes_each_parameter(name):
    function = PUBLIC_OBJECTS[name]
    entries = generator.parse_entries(generator.parse_sections(function).get("Parameters", ""))
    documented = {
        parameter.strip(" *")
        for heading, _, description in entries
        for parameter in heading.split(",")
        if description
    }
    parameters = generator.get_signature(function).parameters
    assert parameters.keys() - documented == set()
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()):
        assert documented - parameters.keys() == set()


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_docstring_has_summary_returns_and_examples(name):
    sections = generator.parse_sections(PUBLIC_OBJECTS[name])
    assert sections[""].strip()
    assert sections.get("Returns", "").strip()
    assert ">>> import fastevo" in sections.get("Examples", "")


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_docstring_example_passes(name, working_directory):
    docstring = inspect.getdoc(PUBLIC_OBJECTS[name])
    example = doctest.DocTestParser().get_doctest(
        docstring, {"__name__": "__main__"}, name, None, 0
    )
    report = []
    results = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert results.attempted > 0
    assert results.failed == 0, "".join(report)

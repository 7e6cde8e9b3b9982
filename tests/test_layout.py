"""The layers: imports run one way, and shared code names no model."""

import ast
import tomllib
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from helpers.paths import ROOT

from fastevo.registry import BUILT_IN, get_spec

LAYERS = [
    "errors", "kernels", "options", "jobs", "networks", "storage", "execution", "analysis",
    "plotting", "models", "primitives", "user_models", "registry", "api", "templates",
    "reproduction", "cli",
]  # fmt: skip
FILES = {
    ".".join(("fastevo",) * (top != "fastevo") + path.relative_to(ROOT).with_suffix("").parts): path
    for top in ("fastevo", "kernels", "cli")
    for path in (ROOT / top).rglob("*.py")
    if not path.name.startswith("__")
}


def iter_nodes(module):
    return ast.walk(ast.parse(FILES[module].read_text("utf-8")))


def iter_imports(module):
    """Yield what `module` imports, also inside functions, and for type checking."""
    for node in iter_nodes(module):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from {source, *(f"{source}.{name.name}" for name in node.names)} & FILES.keys()


def test_imports_run_one_way():
    graph = {module: set(iter_imports(module)) for module in FILES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)  # raises for a cycle
    layer = {module: LAYERS.index(module.split(".")[1]) for module in FILES}
    assert [(a, b) for a in graph for b in graph[a] if layer[b] > layer[a]] == []


@pytest.mark.parametrize("layer", ["options", "jobs", "storage", "execution"])
def test_shared_code_names_no_model(layer):
    names = set(BUILT_IN)
    for model in map(get_spec, BUILT_IN):
        names |= {*model.parameters, *model.output_dims, *model.get_variables(model.defaults)}
    matches = [
        (module, node.value)
        for module in FILES
        if module.split(".")[1] == layer
        for node in iter_nodes(module)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        if node.value in names or set(node.value.split("`")[1::2]) & names
    ]
    assert matches == []


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {module.rpartition(".")[0] for module in FILES} <= set(listed)

"""Reading what a user's function takes and returns, as JSON data that a result can store."""

import inspect
import math
import os
import re
import typing
from annotationlib import Format
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from .. import primitives
from ..errors import InputError
from ..jobs.specification import Bounds
from ..networks.generators import is_family
from ..networks.options import READER_OPTIONS
from ..options.declarations import CommonOptions, get_option_specs
from ..options.parsers import LabeledValue
from .arrays import DTYPES
from .parameters import create_parameter

type Declaration = dict[str, Any]

# The options of every simulation and command, and the names that results and tables use.
RESERVED_NAMES = {
    *get_option_specs(CommonOptions).keys() - {"design"},  # a parameter so named takes precedence
    *("run", "chain", "simulation", "model", "file", "result"),
    *("help", "plot", "no_plot", "resume", "dry_run", "discard_unfinished"),
}
SCALAR_TYPES = (bool, int, float, str)


def _split_annotation(hint: Any) -> tuple[Any, str]:
    """Return the type and the description of a hint such as Annotated[int, "Agents."]."""
    if isinstance(hint, typing.TypeAliasType):
        return _split_annotation(hint.__value__)
    if typing.get_origin(hint) is Annotated:
        hint, *metadata = typing.get_args(hint)
        hint, description = _split_annotation(hint)
        return hint, " ".join(text for text in metadata if isinstance(text, str)) or description
    return hint, ""


def _declare_array(name: str, hint: Any) -> dict[str, Any]:
    """Declare np.ndarray, or NDArray[np.int64] and the like, which also has a dtype."""
    element_type = typing.get_args(hint)[-1] if typing.get_args(hint) else None
    if typing.get_origin(element_type) is np.dtype:
        [element_type] = typing.get_args(element_type)
    if not isinstance(element_type, type) or element_type is Any:
        return {"type": "array"}
    for dtype in DTYPES.values():
        if element_type is np.dtype(dtype).type:
            return {"type": "array", "dtype": dtype}
    raise InputError(
        f"the elements of its parameter {name} must be np.float64, np.int64 or np.bool, not "
        f"{element_type.__name__}"
    )


def _declare_type(name: str, hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint in SCALAR_TYPES:
        return {"type": hint.__name__}
    if origin is Literal and all(isinstance(choice, str) for choice in arguments):
        return {"choices": list(arguments), "type": "str"}
    if origin is tuple and arguments in ((int, ...), (float, ...)):
        return {"type": str(tuple[arguments])}  # type: ignore[valid-type]
    if (origin or hint) in (np.ndarray, NDArray):
        return _declare_array(name, hint)
    class_name = getattr(hint, "__name__", "")
    if class_name in ("Network", "World") and hint is getattr(primitives, class_name):
        return {"type": class_name.lower()}
    raise InputError(
        f"its parameter {name} must be an int, a float, a bool, a str, a tuple[int, ...], a "
        "tuple[float, ...], an np.ndarray, a fastevo.Network or a fastevo.World, as in "
        f"{name}: int = 10"
    )


def _declare_default(name: str, declaration: dict[str, Any], default: Any) -> Any:
    """Return `default` as JSON data. It names no file, since a result must open without any."""
    type_name = declaration["type"]
    if scalar_type := {t.__name__: t for t in SCALAR_TYPES}.get(type_name):
        if not isinstance(default, float | int if scalar_type is float else scalar_type):
            raise InputError(f"its parameter {name} is {type_name}, but its default is {default!r}")
        return default
    if type_name == "network" and not is_family(default):
        raise InputError(
            f'the default of {name} must name a generated graph, such as "complete"; give a '
            "file or a graph when you run the model"
        )
    if type_name == "array" and isinstance(default, str | os.PathLike):
        raise InputError(
            f"the default of {name} must be an array; give a file when you run the model"
        )
    value, *other_values = create_parameter(name, declaration).validate(name, default)
    if other_values or value is None:
        raise InputError(f"the default of {name} must be one value, not {default!r:.60}")
    return {"name": value.label, "data": value.data} if isinstance(value, LabeledValue) else value


def _declare_parameter(parameter: inspect.Parameter, hint: Any) -> dict[str, Any]:
    name, default = parameter.name, parameter.default
    default = default.item() if isinstance(default, np.generic) else default
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise InputError(f"it takes *{name}, but each parameter must be named")
    bounds = _declare_bounds(f"parameter {name}", hint)
    hint, description = _split_annotation(hint or type(default))
    declaration = {"help": description} | bounds | _declare_type(name, hint)
    if bounds and hint not in (int, float):
        raise InputError(f"its parameter {name} has Bounds, but is not an int or a float")
    if default is not parameter.empty:
        declaration["default"] = _declare_default(name, declaration, default)
    # A stored declaration is compared as JSON text, in which the type is the last key.
    declaration["type"] = declaration.pop("type")
    texts = [declaration.get("default", ""), *declaration.get("choices", ())]
    if declaration["type"] == "str" and any("," in text for text in texts):
        raise InputError(f"a value of {name} has a comma, which separates the values of a sweep")
    return declaration


def find_parameters(parameters: Mapping[str, Any], type_name: str) -> list[str]:
    """Return the names of the declared `parameters` that have this type."""
    return [name for name, parameter in parameters.items() if parameter["type"] == type_name]


def _check_network_parameters(parameters: Mapping[str, Any]) -> None:
    name, *other_names = find_parameters(parameters, "network")
    if other_names:
        raise InputError(f"it may take one Network, but it has {name} and {other_names[0]}")
    needs_agents = "agents" in parameters or "default" in parameters[name]
    if needs_agents and "agents" not in find_parameters(parameters, "int"):
        raise InputError(f"it needs a parameter agents: int, for the number of nodes of {name}")


def _declare_bounds(subject: str, hint: Any) -> dict[str, Any]:
    """Return the `Bounds` in the annotation `hint` as an entry of a declaration, if it has any."""
    if isinstance(hint, typing.TypeAliasType):
        return _declare_bounds(subject, hint.__value__)
    bounds = next((b for b in getattr(hint, "__metadata__", ()) if isinstance(b, Bounds)), None)
    if bounds is None:
        return {}
    limits = [limit for limit in bounds if limit is not None]
    is_numeric = all(isinstance(limit, Real) and math.isfinite(limit) for limit in limits)
    if not is_numeric or limits != sorted(set(limits)):
        raise InputError(
            f"its {subject} has {bounds}, but these must be finite numbers or None, with the "
            "minimum below the maximum"
        )
    return {"bounds": [None if limit is None else float(limit) for limit in bounds]}


def _declare_variable(name: str, hint: Any, dims: Any) -> dict[str, Any]:
    bounds = _declare_bounds(f"result {name}", hint)
    hint, description = _split_annotation(hint)
    dims = list(dims) if isinstance(dims, list | tuple) else [dims]
    if re.search("(?i)ndarray", str(hint)):  # also as a forward reference
        if not dims:
            raise InputError(
                f'its result {name} is an array; name its dimension: simulation({name}="sample")'
            )
        if not all(str(dim).isidentifier() for dim in dims) or len(set(dims)) < len(dims):
            raise InputError(f"the dimensions of {name} must be distinct names, not {dims}")
        return {"type": "float", "dims": dims, "help": description, **bounds}
    if hint not in (bool, int, float):
        raise InputError(f"its result {name} must be an int, a float, a bool or an np.ndarray")
    if dims:
        raise InputError(f"its result {name} is given dimensions, but is not an np.ndarray")
    return {"type": hint.__name__, "dims": [], "help": description, **bounds}


def _declare_labels(dim: str, value: Any) -> int | list[Any]:
    if isinstance(value, int):
        return value
    labels = np.asarray(value)
    is_list = labels.ndim == 1 and labels.dtype.kind in "iufUO"
    if not (is_list and 0 < len(set(labels)) == len(labels)):
        raise InputError(
            f"the labels of {dim} must be a list of distinct names or numbers, or the number to "
            "count from"
        )
    return [str(label) for label in labels] if labels.dtype.kind == "O" else list(labels.tolist())


def read_declaration(
    function: Any, dims: Mapping[str, Any], labels: Mapping[str, Any]
) -> Declaration:
    """Describe `function`, given its arrays' `dims` and their `labels`."""
    # A name that only a type checker imports stays a forward reference.
    get_hints = partial(typing.get_type_hints, include_extras=True, format=Format.FORWARDREF)
    hints = get_hints(function)
    outcome = _split_annotation(hints.get("return"))[0]
    results = get_hints(outcome, function.__globals__) if hasattr(outcome, "_fields") else {}
    arguments = [
        *inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
    ]
    if (
        not arguments
        or arguments[0].default is not inspect.Parameter.empty
        or _split_annotation(hints.get(arguments[0].name))[0] in SCALAR_TYPES
    ):
        raise InputError("its first parameter must be rng, the random generator of a run")
    if not results:
        raise InputError(
            "it must say that it returns a typing.NamedTuple of results, as in -> Outcome"
        )
    if unknown := dims.keys() - results.keys():
        raise InputError(
            f"it is given dimensions for {min(unknown)}, which {outcome.__name__} lacks"
        )
    parameters = {p.name: _declare_parameter(p, hints.get(p.name)) for p in arguments[1:]}
    variables = {n: _declare_variable(n, hint, dims.get(n, ())) for n, hint in results.items()}
    output_dims = {dim for variable in variables.values() for dim in variable["dims"]}
    if unknown := labels.keys() - output_dims:
        raise InputError(
            f"it is given labels for {min(unknown)}, which is no dimension of its results"
        )
    names = [*parameters, *variables, *output_dims]
    reserved_names = RESERVED_NAMES
    if find_parameters(parameters, "network"):
        _check_network_parameters(parameters)
        reserved_names = RESERVED_NAMES | READER_OPTIONS.keys()
    for name in names:
        if name in reserved_names or name.startswith("_"):
            raise InputError(f"fastevo has its own use for the name {name}; choose another")
        if names.count(name) > 1:
            raise InputError(f"it uses {name} for two of a parameter, a result and a dimension")
    return {
        "help": inspect.getdoc(function) or "",
        "parameters": parameters,
        "variables": variables,
        "labels": {dim: _declare_labels(dim, value) for dim, value in labels.items()},
    }


def declare_citation(declaration: Declaration, citation: Any) -> Declaration:
    """Return the entry of `declaration` for the decorator's option `citation`, if it is given."""
    if citation is None:
        return {}
    if not isinstance(citation, str) or not citation.strip():
        raise InputError(f"`citation` is {citation!r:.60}, but it must be text")
    if "citation" in declaration["parameters"]:  # a stored job has both under that key
        raise InputError("it has a `citation`, so no parameter can have that name")
    return {"citation": citation}


def declare_default_plot(declaration: Declaration, plot: Any) -> Declaration:
    """Return the entry of `declaration` for the option `default_plot`, if it is given."""
    if plot is None:
        return {}
    if not isinstance(plot, Mapping) or plot.keys() not in ({"x", "y"}, {"histogram"}):
        raise InputError(
            f"`default_plot` is {plot!r:.80}, but it must be "
            '{"x": PARAMETER, "y": RESULT} or {"histogram": RESULT}'
        )
    for key, name in plot.items():
        choices = list(declaration["parameters" if key == "x" else "variables"])
        if name not in choices:
            raise InputError(
                f"the {key} of `default_plot` is {name}, but it must be one of {', '.join(choices)}"
            )
    return {"default_plot": dict(sorted(plot.items()))}

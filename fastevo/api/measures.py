"""Finding a result's measure by its name, for figures and statistics."""

from collections.abc import Collection
from types import ModuleType
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..analysis.estimates import (
    Measure,
    escape_reserved_dims,
    get_numeric_dims,
    list_numeric_variables,
    measure_variable,
)
from ..analysis.run_values import RunMeasure, define_variable_measure
from ..analysis.validation import require_variables
from ..errors import InputError
from ..models.context import measures as context_measures
from ..models.lexicon import measures as lexicon_measures
from ..options.declarations import parse_value
from ..options.parsers import make_integer_parser
from ..registry import get_stored_spec

# Each has `list_measures`, `compute_measure`, `define_run_measure` and `LABEL_STYLE`.
MEASURE_MODULES = (lexicon_measures, context_measures)


class MeasureSource(NamedTuple):
    name: str
    result: xr.Dataset  # with its reserved dimensions escaped
    output_dims: set[str]
    modules: dict[str, ModuleType]  # by the name of each built-in measure of `result`


def _get_output_dims(result: xr.Dataset) -> Collection[str]:
    """Return the dimensions within one run. A result of `score` has no model, and lists them."""
    if "output_dims" in result.attrs and "simulation" not in result.attrs:
        return result.attrs["output_dims"].split()
    return get_stored_spec(result.attrs).output_dims


def _find_measure(result: xr.Dataset, name: str | None) -> MeasureSource:
    """Check that `result` has the measure `name`. The default is its first measure."""
    require_variables(result, "fastevo")
    modules = {key: module for module in MEASURE_MODULES for key in module.list_measures(result)}
    result, output_dims = escape_reserved_dims(result, _get_output_dims(result))
    variables = list_numeric_variables(result)
    if modules:  # The built-in arrays need a burn-in or hold codes, so their means would mislead.
        variables = [key for key in variables if output_dims.isdisjoint(result[key].dims)]
    choices = list(dict.fromkeys([*modules, *variables]))
    name = name or next(iter(choices), "")
    if name not in choices:
        raise InputError(
            f"`measure` is {name}, but this result's measures are: {', '.join(choices) or 'none'}"
        )
    return MeasureSource(name, result, output_dims, modules)


def compute_measure(result: xr.Dataset, name: str | None) -> tuple[Measure, str]:
    """Return the built-in measure or the variable `name` of `result`, and a note for its figure."""
    name, result, output_dims, modules = _find_measure(result, name)
    if name in modules:
        return modules[name].compute_measure(result, name)
    measure = measure_variable(
        result, name, output_dims, get_numeric_dims(result, name, output_dims)
    )
    if modules:
        measure = measure._replace(style=next(iter(modules.values())).LABEL_STYLE)
    return measure, ""


def define_run_measure(result: xr.Dataset, name: str, generation: int | None) -> RunMeasure:
    """Return the measure `name` of each run: in `generation`, or else as the figures show it."""
    name, _, _, modules = _find_measure(result, name)
    if generation is not None:
        generation = parse_value("generation", generation, make_integer_parser(0, 10**18))
    if name in modules:
        return modules[name].define_run_measure(result, name, generation)
    measure = define_variable_measure(result, name, _get_output_dims(result), generation)
    if "simulation" not in result.attrs:
        return measure
    spec = get_stored_spec(result.attrs)
    # `where` and an outer `concat` convert a Boolean variable, so its declaration decides.
    declared = spec.get_variables(spec.defaults).get(name)
    if declared and np.dtype(declared.dtype).kind == "b":
        return measure._replace(bounds=(0, 1), is_bimodal=True)
    return measure

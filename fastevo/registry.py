"""Finding a model's specification, runner and reporter. No stored code is ever executed.

Each model is imported on first use, so that --help does not import NumPy.
"""

import json
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import InputError
from .jobs.strict_json import parse_json
from .models.context.options import Evolve
from .models.lexicon.options import Frontier, Trace

if TYPE_CHECKING:
    from .execution.runner import ModelRunner
    from .jobs.job import Job
    from .jobs.specification import ModelSpec
    from .models.base import ModelReporter


class BuiltInModel(NamedTuple):
    options: type
    package: str  # with specification.SPECS, runner.RUNNERS and reporter.REPORTER


BUILT_IN = {
    "frontier": BuiltInModel(Frontier, "fastevo.models.lexicon"),
    "trace": BuiltInModel(Trace, "fastevo.models.lexicon"),
    "evolve": BuiltInModel(Evolve, "fastevo.models.context"),
}


def get_spec(name: str) -> ModelSpec:
    """Return the specification of the built-in model `name`."""
    return import_module(f"{BUILT_IN[name].package}.specification").SPECS[name]


def get_stored_spec(attrs: Mapping[Any, Any]) -> ModelSpec:
    """Return the specification that a result's attributes, or a stored job, describe."""
    name = str(attrs.get("simulation", "another dataset"))
    if name in BUILT_IN:
        return get_spec(name)
    if "model" not in attrs:
        raise InputError(f"a result of fastevo is required, but got {name}")
    from .user_models.specification import UserModelSpec

    return UserModelSpec(name, parse_json(attrs["model"]))


def parse_job(text: str) -> Job:
    from .jobs.job import Job

    return Job.from_json(get_stored_spec(json.loads(text)), text)


def get_reporter(attrs: Mapping[Any, Any]) -> ModelReporter:
    """Return what summarizes and plots a result with these attributes."""
    spec = get_stored_spec(attrs)
    if not spec.is_user_model:
        return import_module(f"{BUILT_IN[spec.name].package}.reporter").REPORTER
    from .user_models.reporter import UserModelReporter

    return UserModelReporter(spec.output_dims)


def load_runner(spec: ModelSpec, simulation: Any = None) -> ModelRunner:
    """Return the runner of `spec`. For a user's model, `simulation` is that model or its file."""
    if not spec.is_user_model:
        if simulation is not None:
            raise InputError(f"this is a result of {spec.name}, which takes no `simulation`")
        return import_module(f"{BUILT_IN[spec.name].package}.runner").RUNNERS[spec.name]
    if simulation is None:
        raise InputError(
            f"this is a result of the model {spec.name}, and a stored result never runs code: "
            "name the model's file with `simulation`"
        )
    from .user_models.loader import load_simulation

    model = load_simulation(simulation, spec.name)
    if model.spec.name != spec.name:
        raise InputError(f"this is a result of {spec.name}, but `simulation` is {model.spec.name}")
    if model.spec != spec:
        raise InputError(
            f"this job began with other source than {spec.name} has now: its parameters, results "
            "or their descriptions differ. Restore them, or start again under another name"
        )
    return model.get_runner()

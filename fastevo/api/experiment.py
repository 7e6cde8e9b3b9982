"""Experiment files: a simulation and its options, in TOML, a model's file or a stored result."""

from __future__ import annotations  # so that inspect.signature needs no lazily imported type

import json
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, suggest_name
from ..jobs.design import POINT_DIM
from ..jobs.job import Job
from ..options.declarations import (
    CommonOptions,
    File,
    get_option_specs,
    parse_value,
    validate_options,
)
from ..options.parsers import parse_flag
from ..registry import BUILT_IN, get_spec, get_stored_spec
from .simulations import execute_job

if TYPE_CHECKING:
    from xarray import Dataset

HDF5_SIGNATURE = b"\x89HDF"


@dataclass(frozen=True)
class Experiment:
    job: Job
    options: dict[str, Any]  # before validation
    simulation: Any = None  # a user's model, or its file
    plot: bool = True

    def select_job(self, stored_job: Job | None) -> Job:
        """Return this experiment's job, which must contain any `stored_job` that it continues."""
        if stored_job is None:
            return self.job
        has_seed = self.options.get("seed") is not None
        job = self.job if has_seed else replace(self.job, seed=stored_job.seed)
        if stored_job.is_subset_of(job):
            return job
        if job.shard or stored_job.shard:
            raise InputError("the stored job is another shard, or one of another job")
        if (job.spec, job.seed) != (stored_job.spec, stored_job.seed):
            name = "simulation" if job.spec != stored_job.spec else "seed"
        else:
            index_map = stored_job.map_indices_to(job)
            name = next((key for key, indices in index_map.items() if (indices < 0).any()), "runs")
            name = "design" if name == POINT_DIM and (job.design or stored_job.design) else name
        raise InputError(
            f"the stored job is not contained in this experiment: `{name}` has changed. "
            "Values, points and runs can be added, not removed; or choose another `out`"
        )


def _is_python_file(location: object) -> bool:
    return re.search(r"\.py(:\w+)?$", str(location)) is not None


def _is_toml_file(path: Path) -> bool:
    if not path.is_file() or _is_python_file(path):
        return False
    with path.open("rb") as file:
        return file.read(len(HDF5_SIGNATURE)) != HDF5_SIGNATURE


def add_shard_suffix(stem: str, job: Job) -> str:
    return f"{stem}-shard-{job.shard.number}-of-{job.shard.shard_count}" if job.shard else stem


def _read_toml(path: Path, known_names: Collection[str] = ()) -> dict[str, Any]:
    """Read the options. A key's case is ignored, unless it distinguishes two `known_names`."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text and ranges need plain quotes, as in "
            'noise = "1:6:0.25"; lists need brackets, as in eta = [0.8, 0.9]'
        ) from None
    options: dict[str, Any] = {}
    for key, value in table.items():
        name = key.strip().lstrip("-").replace("-", "_")
        matches = [n for n in {*known_names, "simulation", "plot"} if n.lower() == name.lower()]
        name = matches[0] if len(matches) == 1 else name
        if name in options:
            raise InputError(f"{path} gives {name} twice")
        if isinstance(value, dict):
            raise InputError(
                f'{path} has a table [{key}], but all keys go at the top, with simulation = "..."'
            )
        options[name] = value
    return options


def _read_simulation_name(path: Path) -> str:
    """Return the built-in simulation that an experiment file names, or a model's file."""
    name = str(_read_toml(path).get("simulation", "")).strip()
    if _is_python_file(name):
        return str(path.parent / Path(name).expanduser())
    if name.lower() not in BUILT_IN:
        raise InputError(
            f"{path} must say simulation = {', '.join(map(json.dumps, BUILT_IN))} or a .py file"
            + (f", not {name}" if name else "")
        )
    return name.lower()


def find_user_model(path: Path, override: Any = None) -> Any:
    """Load the user's model that `run` would use for `path`, or return None if there is none."""
    is_toml = _is_toml_file(path)
    location = override or (_read_simulation_name(path) if is_toml else path)
    if location in BUILT_IN or not (is_toml or _is_python_file(path)):
        return None
    from ..user_models.loader import load_simulation

    return load_simulation(location)


def _read_toml_experiment(path: Path, overrides: dict[str, Any], simulation: Any) -> Experiment:
    user_model = find_user_model(path, simulation)
    spec = user_model.spec if user_model else get_spec(simulation or _read_simulation_name(path))
    options = _read_toml(path, spec.options)
    options.pop("simulation", None)
    known_names = [*(name for name in spec.options if name != "client"), "plot"]
    if unknown_names := options.keys() - set(known_names):
        key = min(unknown_names)
        raise InputError(
            f"{path} has the key {key}, which {spec.name} does not take; "
            + suggest_name(key, known_names)
        )
    plot = parse_value("plot", options.pop("plot", True), parse_flag)
    for name, option in spec.options.items():
        if option.resolve_path and name in options:  # relative to the experiment file
            options[name] = option.resolve_path(options[name], path.parent)
        # An override replaces the file's value, whichever of the two is a shorthand.
        if option.alias_of in overrides:
            options.pop(name, None)
        elif option.alias_of and name in overrides:
            options.pop(option.alias_of, None)
    job = Job.from_options(spec, options | overrides)
    if "out" in options:  # every shard reads this same name
        options["out"] = options["out"].with_stem(add_shard_suffix(options["out"].stem, job))
    return Experiment(job, options | overrides, user_model, plot)


def _read_stored_experiment(path: Path, overrides: dict[str, Any], simulation: Any) -> Experiment:
    from ..storage.loading import open_result
    from ..storage.provenance import find_source_job, read_enclosing_job

    with open_result(path) as result:
        spec = get_stored_spec(result.attrs)
        job, source_job = read_enclosing_job(result, spec), find_source_job(result, spec)
    values = validate_options(spec.options, overrides)
    if source_job and source_job.shard:
        job, values = source_job.unsharded, {"shard": source_job.shard[:2]} | values
    if names := values.keys() - (get_option_specs(CommonOptions).keys() - {"design"}):
        raise InputError(
            f"a stored result is made again as it was, so it takes no `{min(names)}`; resume adds "
            "values"
        )
    job = replace(job, **{n: values[n] for n in ("runs", "seed") if n in values}).check_limits()
    job = job.get_shard(*values["shard"]) if "shard" in values else job
    return Experiment(job, overrides | {"seed": job.seed}, simulation)


def read_experiment(file: File, simulation: Any = None, **overrides: Any) -> Experiment:
    path = Path(file)
    overrides = {name: value for name, value in overrides.items() if value is not None}
    if _is_python_file(path):
        user_model = find_user_model(path, simulation)
        return Experiment(Job.from_options(user_model.spec, overrides), overrides, user_model)
    if _is_toml_file(path):
        return _read_toml_experiment(path, overrides, simulation)
    return _read_stored_experiment(path, overrides, simulation)


def run(file: File, *, resume: bool = False, **overrides: Any) -> Dataset:
    """Run an experiment file or a model's file, or compute a stored result again.

    Parameters
    ----------
    file : path
        A TOML file, FILE.py, FILE.py:NAME, or a stored result.
    resume : bool
        Start or continue the job in `out`, whichever it needs. `out` defaults to FILE.h5.
    **overrides
        Options that replace the file's. A stored result of your own model needs `simulation`.

    Returns
    -------
    xarray.Dataset
        The result.

    Examples
    --------
    >>> import fastevo, pathlib
    >>> _ = pathlib.Path("study.toml").write_text('simulation = "frontier"\\nmeanings = [4, 5]')
    >>> dict(fastevo.run("study.toml", noise=2, runs=3).sizes)
    {'learning': 1, 'meanings': 2, 'noise': 1, 'run': 3}
    """
    experiment = read_experiment(file, **overrides)
    default_out = f"{add_shard_suffix(Path(file).stem, experiment.job)}.h5" if resume else None
    options = {"out": default_out} | experiment.options
    return execute_job(experiment.select_job, options, experiment.simulation, resume=resume)

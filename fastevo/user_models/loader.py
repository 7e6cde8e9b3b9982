"""A function that `fastevo.simulation` has decorated, and loading one from a file."""

import inspect
import linecache
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError, ModelError
from .identity import compute_identity
from .modules import find_imported_namespaces, load_module
from .runner import ModelCode, UserModelRunner
from .serialization import create_snapshot
from .signature import declare_citation, declare_default_plot, read_declaration
from .specification import UserModelSpec
from .tracebacks import format_failure


class DecoratedModel:
    def __init__(
        self,
        function: Any,
        dims: Mapping[str, Any],
        labels: Mapping[str, Any],
        bounds_checks: bool,
        citation: str | None = None,
        default_sweep: Mapping[str, Any] | None = None,
        default_plot: Mapping[str, str] | None = None,
    ) -> None:
        self.function, self.bounds_checks = function, bounds_checks
        try:
            declaration = read_declaration(inspect.unwrap(function), dims, labels)
            declaration |= declare_citation(declaration, citation)
            declaration |= declare_default_plot(declaration, default_plot)
            self.spec = UserModelSpec(function.__name__, declaration, default_sweep or {})
            self.spec.check_default_sweep()
        except InputError as error:
            raise InputError(f"{function.__name__} cannot be a simulation: {error}") from None
        self.location: str | None = None  # FILE.py:NAME, if fastevo loaded it
        home = inspect.unwrap(function).__globals__
        find_imported_namespaces([home], home)  # records their source, before it can be edited
        self._cached_code: tuple[str, ModelCode] | None = None  # by the digest of its snapshot

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cached_code": None}

    def get_runner(self) -> UserModelRunner:
        """Return a runner of the current code and values, which compiles only if they changed."""
        snapshot, definitions = create_snapshot(self.function, self.bounds_checks)
        snapshot_digest = snapshot.compute_digest()
        if self._cached_code is None or self._cached_code[0] != snapshot_digest:
            identity = compute_identity(self.function, definitions)
            reload_code = partial(_reload_code, self.location) if self.location else None
            code = ModelCode(self.spec, identity, snapshot, self.function, reload_code)
            self._cached_code = snapshot_digest, code
        return UserModelRunner(self.spec, self._cached_code[1])


def _reload_code(location: str) -> ModelCode:
    return load_simulation(location).get_runner().code


def _find_simulations(path: Path) -> dict[str, DecoratedModel]:
    linecache.checkcache()  # so that a traceback quotes the current file
    try:
        namespace = vars(load_module(path))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise ModelError(f"{path.name} could not be run: {format_failure(error)}") from error
    return {name: value for name, value in namespace.items() if isinstance(value, DecoratedModel)}


def load_simulation(location: Any, preferred_name: str | None = None) -> DecoratedModel:
    """Load FILE.py or FILE.py:NAME. Of several in a file, take that of `preferred_name`."""
    if isinstance(location, DecoratedModel):
        return location
    file, _, requested_name = str(location).partition(".py:")
    path = Path(f"{file}.py" if requested_name else file).expanduser().resolve()
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"there is no Python file {location} for the simulation")
    simulations = _find_simulations(path)
    if requested_name or preferred_name in simulations:
        selected_name = requested_name or preferred_name
        simulations = {name: s for name, s in simulations.items() if name == selected_name}
    if not simulations:
        raise InputError(
            f"{path.name} has no function {requested_name or 'that is'} marked with "
            "@fastevo.simulation"
        )
    name, *other_names = simulations
    if other_names:
        raise InputError(
            f"{path.name} has the simulations {', '.join(simulations)}; name one, as in "
            f"{path.name}:{name}"
        )
    simulations[name].location = f"{path}:{name}"
    return simulations[name]

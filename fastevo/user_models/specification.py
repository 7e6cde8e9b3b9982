"""The specification of a user's model, which a result stores and which needs no code."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ..errors import InputError
from ..jobs.specification import Axes, Bounds, Coordinate, ModelSpec, Variable
from ..jobs.strict_json import dump_json
from ..kernels.lexicon.limits import MAX_AGENTS
from ..networks.generators import check_network
from ..networks.options import (
    READER_OPTIONS,
    attach_reader_options,
    derive_agent_axis,
    describe_networks,
)
from ..options.declarations import (
    CommonOptions,
    Parameter,
    get_option_specs,
    parse_value,
    validate_options,
)
from ..options.parsers import LabeledValue, ValidationError, make_integer_parser
from .arrays import describe_array
from .parameters import create_parameter
from .signature import Declaration, find_parameters


def _apply_bounds(parameter: Parameter, declaration: dict[str, Any]) -> Parameter:
    """Return `parameter` with a parser that refuses a value outside its declared bounds."""
    minimum, maximum = declaration.get("bounds", (None, None))
    limits = {"at least": minimum, "at most": maximum}
    rule = " and ".join(f"{key} {x:,.16g}" for key, x in limits.items() if x is not None)
    if not rule:
        return parameter

    def parse_bounded(value: Any) -> Any:
        number = parameter.parse(value)
        if (minimum is not None and number < minimum) or (maximum is not None and number > maximum):
            raise ValidationError(f"it must be {rule}")
        return number

    return replace(parameter, parse=parse_bounded, help=f"{parameter.help} {rule.capitalize()}.")


class UserModelSpec(ModelSpec):
    engine_version = 1  # of the random streams that its runs receive

    def __init__(
        self, name: str, declaration: Declaration, default_sweep: Mapping[str, Any] = {}
    ) -> None:
        self.name, self.declaration = name, declaration
        # It is not stored, so it applies to a new job, never to an extension or a selection.
        self.default_sweep = default_sweep
        self.network_name = next(iter(find_parameters(declaration["parameters"], "network")), None)
        parameters = {
            n: _apply_bounds(create_parameter(n, p), p)
            for n, p in declaration["parameters"].items()
        }
        self.options = {
            **parameters,
            **(READER_OPTIONS if self.network_name else {}),
            **{n: o for n, o in get_option_specs(CommonOptions).items() if n not in parameters},
        }
        self.output_dims = frozenset(
            d for v in declaration["variables"].values() for d in v["dims"]
        )
        self.attrs = {"model": dump_json(declaration)}
        if "citation" in declaration:
            self.attrs |= {"citation": declaration["citation"]}

    def __reduce__(self) -> tuple[Any, ...]:
        return UserModelSpec, (self.name, self.declaration)

    def prepare_options(self, values: Mapping[str, Any]) -> Mapping[str, Any]:
        if all(values.get(name) is None for name in (*self.parameters, "design")):
            values = {**values, **self.default_sweep}
        return attach_reader_options(values, self.network_name) if self.network_name else values

    def check_default_sweep(self) -> None:
        """Raise InputError unless `default_sweep` maps parameters to valid values."""
        if not isinstance(self.default_sweep, Mapping):
            raise InputError(
                f"`default_sweep` is {self.default_sweep!r:.60}, but it must be a dict"
            )
        try:
            validate_options(self.parameters, self.default_sweep)
        except InputError as error:
            raise InputError(f"in `default_sweep`, {error}") from None

    def format_help(self) -> str:
        """Return the function's docstring, its citation and its default sweep."""
        paragraphs = [self.declaration["help"]]
        if "citation" in self.declaration:
            paragraphs.append(f"Source: {self.declaration['citation']}.")
        if sweep := "; ".join(f"{name} {values}" for name, values in self.default_sweep.items()):
            paragraphs.append(f"If no parameter is given, it sweeps {sweep}.")
        return "\n\n".join(filter(None, paragraphs))

    def expand_aliases(self, values: dict[str, Any], base_axes: Axes) -> Axes:
        if self.network_name and "agents" in self.parameters:
            return derive_agent_axis(values, self.network_name)
        return {}

    def describe_inputs(self, axes: Axes) -> list[str]:
        lines = describe_networks(axes[self.network_name]) if self.network_name else []
        for name in find_parameters(self.declaration["parameters"], "array"):
            lines += [describe_array(a) for a in axes[name] if a != self.parameters[name].default]
        return lines

    def _validate_networks(self, name: str, axes: Axes) -> None:
        if "agents" in axes:
            for network, agent_count in product(axes[name], axes["agents"]):
                parse_value("agents", agent_count, make_integer_parser(2, MAX_AGENTS))
                check_network(network, agent_count, name)
        elif generated := [n for n in axes[name] if not isinstance(n, LabeledValue)]:
            raise InputError(
                f"`{name}` is {generated[0]}, but {self.name} has no parameter agents for the size "
                "of that graph; give a file, or add agents: int = 10"
            )

    def validate_axes(self, axes: Axes) -> None:
        for name, values in axes.items():
            if None in values:
                raise InputError(f"{self.name} has no default for `{name}`, so it must be given")
        if self.network_name:
            self._validate_networks(self.network_name, axes)

    def get_variables(self, axes: Axes) -> dict[str, Variable]:
        return {
            name: Variable(
                v["type"],
                v["help"] or f"The model's {name}.",
                tuple(v["dims"]),
                bounds=Bounds(*v.get("bounds", ())),
            )
            for name, v in self.declaration["variables"].items()
        }

    def get_ragged_coordinate(self, dim: str, length: int) -> Coordinate:
        labels = self.declaration["labels"].get(dim, 0)
        values = (
            labels + np.arange(length) if isinstance(labels, int) else np.array(labels[:length])
        )
        return Coordinate((dim,), values, f"The model's {dim}.")

"""The specifications of `frontier` and `trace`."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from ...errors import InputError
from ...jobs.specification import Axes, Coordinate, ModelSpec, Variable
from ...networks.generators import check_network
from ...networks.options import attach_reader_options, derive_agent_axis, describe_networks
from ...options.declarations import get_option_specs
from ...options.parsers import LabeledValue
from . import variables
from .frequencies import get_stage_sizes
from .options import OUTPUT_DIMS, Frontier, Trace

STAGING_PARAMETERS = ("start", "step", "stages", "order", "theta", "inhibit")


class LexiconSpec(ModelSpec):
    output_dims = OUTPUT_DIMS
    engine_version = 2
    network_name = "network"  # the parameter that `fastevo.network` reads

    def prepare_options(self, values: Mapping[str, Any]) -> Mapping[str, Any]:
        return attach_reader_options(values)

    def describe_inputs(self, axes: Axes) -> list[str]:
        return describe_networks(axes["network"])

    def expand_aliases(self, values: dict[str, Any], base_axes: Axes) -> Axes:
        axes: Axes = {}
        if values.get("staged"):
            axes["learning"] = ("unstaged", "staged")
            if len(values.get("learning", axes["learning"])) == 1:
                raise InputError(
                    f"give either `staged`, which runs both unstaged and staged learning, or "
                    f"`learning` {values['learning'][0]}, which runs that alone"
                )
        if values.keys() & {"min_meanings", "max_meanings"}:
            if "meanings" in values:
                raise InputError("give either `meanings`, or `min_meanings` and `max_meanings`")
            low = values.get("min_meanings") or base_axes["meanings"][0]
            high = values.get("max_meanings") or base_axes["meanings"][-1]
            if low > high:
                raise InputError(
                    f"`min_meanings` is {low}, but it must not exceed `max_meanings`, {high}"
                )
            axes["meanings"] = tuple(range(low, high + 1))
        return axes | derive_agent_axis(values)

    def validate_effects(self, axes: Axes) -> None:
        changed_names = [name for name, default in self.defaults.items() if axes[name] != default]
        for name in (name for name in STAGING_PARAMETERS if name in changed_names):
            if "staged" not in axes["learning"]:
                raise InputError(f"`{name}` affects only staged learning; add `staged`")
            if name in ("start", "step") and "steps" not in axes["stages"]:
                raise InputError("give either `stages`, or `start` and `step`")
            if name == "order" and "frequencies" not in changed_names:
                raise InputError(
                    "`order` cannot matter while all meanings are equally frequent; add "
                    "`frequencies`, such as zipf:1"
                )
        for stages in axes["stages"]:
            if max(get_stage_sizes(stages), default=0) > max(axes["meanings"]):
                raise InputError(
                    f"`stages` is {stages}, but no stage can have more than the "
                    f"{max(axes['meanings'])} `meanings`"
                )

    def validate_axes(self, axes: Axes) -> None:
        for weights, meanings in product(axes["frequencies"], axes["meanings"]):
            if isinstance(weights, LabeledValue) and len(weights.data) != meanings:
                raise InputError(
                    f"`frequencies` has {len(weights.data)} weights, but `meanings` is {meanings}: "
                    "give one weight for each meaning"
                )
        for network, agents in product(axes["network"], axes["agents"]):
            check_network(network, agents)


class FrontierSpec(LexiconSpec):
    name = "frontier"
    options = get_option_specs(Frontier)
    dims = ("learning", "meanings", "noise")
    shared_prefix_dim = "meanings"

    def get_variables(self, axes: Axes) -> dict[str, Variable]:
        return variables.FRONTIER


class TraceSpec(LexiconSpec):
    name = "trace"
    options = get_option_specs(Trace)
    dims = ("learning",)

    def get_variables(self, axes: Axes) -> dict[str, Variable]:
        return variables.TRACE

    def get_coordinates(self, axes: Axes) -> dict[str, Coordinate]:
        games = variables.compute_sample_times(axes["max_games"])
        return variables.build_trace_coordinates(games, max(axes["agents"]), max(axes["meanings"]))


SPECS = {"frontier": FrontierSpec(), "trace": TraceSpec()}

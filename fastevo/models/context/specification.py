"""The specification of `evolve`."""

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import InputError
from ...jobs.specification import Array, Axes, Coordinate, ModelSpec, Variable
from ...options.declarations import get_option_specs
from ...options.parsers import LabeledValue
from . import variables
from .backends import InferenceBackend, select_backend
from .conditions import (
    CLASSES,
    CONTEXT_TYPES,
    SHARED_SUFFIX,
    Condition,
    has_drawn_partner,
    parse_condition,
)
from .initial_language import check_initial_language
from .options import OUTPUT_DIMS, Evolve
from .priors import Partners, get_custom_weights, get_partners
from .world import World, get_world, iter_worlds

if TYPE_CHECKING:
    from xarray import Dataset

SHARE_NAMES = ("share_second", "share_third", "share_mixed")


def _list_worlds(axes: Axes) -> list[World]:
    return [get_world(*pair) for pair in product(axes["features"], axes["alphabet"])]


def list_conditions(axes: Axes) -> list[Condition]:
    return [parse_condition(label) for label in axes["condition"]]


def list_cell_types(
    axes: Axes, skip_invalid: bool = False
) -> list[tuple[InferenceBackend, World, Partners]]:
    """Return each distinct (backend, world, partners). Raises if no backend supports one.

    With `skip_invalid` it omits those, since a design may lack some combinations of its values.
    """
    # Only the presence of a concentration matters, not its value.
    concentrations = {None if alpha is None else 1.0 for alpha in axes["concentration"]}
    communities = {get_partners(*pair) for pair in product(axes["condition"], concentrations)}
    cell_types = []
    for features, alphabet, prior, bits, partners in product(
        *(axes[name] for name in ("features", "alphabet", "prior", "class_bits")),
        sorted(communities, key=str),
    ):
        try:
            world = get_world(features, alphabet)
            cell_types.append((select_backend(world, prior, bits, partners), world, partners))
        except InputError:
            if not skip_invalid:
                raise
    return cell_types


class EvolveSpec(ModelSpec):
    name = "evolve"
    options = get_option_specs(Evolve)
    dims = ("condition",)
    output_dims = OUTPUT_DIMS
    engine_version = 1

    def expand_aliases(self, values: dict[str, Any], base_axes: Axes) -> Axes:
        if "partners" not in values:
            if values.get("shared"):
                raise InputError(
                    "`shared` applies to your own `partners`; the paper's conditions have their "
                    "own sharing"
                )
            return {}
        suffix = SHARED_SUFFIX if values.get("shared") else ""
        conditions = [community + suffix for community in values["partners"]]
        return {
            "condition": self.parameters["condition"].validate(
                "condition", [*values.get("condition", ()), *conditions]
            )
        }

    def validate_effects(self, axes: Axes) -> None:
        for name in SHARE_NAMES:
            is_default = axes[name] == (self.parameters[name].default,)
            if not is_default and not has_drawn_partner(axes["condition"]):
                raise InputError(f"`{name}` affects only drawn partners, as in `partners` 3xdrawn")
        if axes["class_bits"] != (None,) and "classes" not in axes["prior"]:
            raise InputError("`class_bits` affects only the `prior` classes")

    def validate_axes(self, axes: Axes) -> None:
        if None not in axes["bottleneck"] and max(axes["bottleneck"]) > min(axes["rounds"]):
            raise InputError(
                f"`bottleneck` is {max(axes['bottleneck'])}, but it cannot exceed `rounds`, "
                f"{min(axes['rounds'])}"
            )
        if max(axes["thin"]) > min(axes["generations"]):
            raise InputError(
                f"`thin` is {max(axes['thin'])}, but it cannot exceed `generations`, "
                f"{min(axes['generations'])}"
            )
        for rounds, partners in product(
            axes["rounds"], {len(c.partners) for c in list_conditions(axes)}
        ):
            if rounds % partners:
                raise InputError(
                    f"`rounds` is {rounds}, but {partners} partners can share only a multiple of "
                    f"{partners}"
                )
        shares = {name: max(axes[name]) for name in SHARE_NAMES}
        if sum(shares.values()) > 1 + 1e-12:
            terms = " and ".join(f"`{name}` {share}" for name, share in shares.items() if share)
            raise InputError(f"{terms} must not add up to more than 1")
        list_cell_types(axes)
        has_third_type = shares["share_third"] or any(
            "third" in c.partners for c in list_conditions(axes)
        )
        for world in _list_worlds(axes):
            if has_third_type and len(world.values) < 3:
                raise InputError(
                    f"a partner of type third needs three features, as in 2x2x2, and {world} "
                    "has two"
                )
            for language in filter(None, axes["initial_language"]):
                check_initial_language(world, language)
            for prior in axes["prior"]:
                if isinstance(prior, LabeledValue):
                    get_custom_weights(world, prior)

    def get_variables(self, axes: Axes) -> dict[str, Variable]:
        return variables.EVOLVE | (variables.DRAWN if has_drawn_partner(axes["condition"]) else {})

    def get_coordinates(self, axes: Axes) -> dict[str, Coordinate]:
        conditions = list_conditions(axes)
        dims = {
            "generation": (variables.get_stored_generations(axes), "A generation, from 1."),
            "turn": (1 + np.arange(max(axes["rounds"])), "A round of a generation, from 1."),
            "partner": (
                1 + np.arange(max(len(c.partners) for c in conditions)),
                "A partner, from 1.",
            ),
            "language_class": (np.array(CLASSES), "A class of languages."),
            "feature": (np.array(variables.get_feature_names(axes)), "A feature of the meanings."),
            "context_type": (
                np.array([*variables.get_feature_names(axes), "mixed"]),
                "The features in which a partner's contexts differ.",
            ),
        }
        return {name: Coordinate((name,), *fields) for name, fields in dims.items()} | {
            "partners": Coordinate(
                ("condition",),
                np.array([c.community for c in conditions]),
                "The partners' types, in order.",
            ),
            "shared": Coordinate(
                ("condition",),
                np.array([c.shared for c in conditions]),
                "Whether the speaker sees the context.",
            ),
        }

    def get_labels(self, name: str, chunk: Dataset) -> tuple[Array, list[str]] | None:
        if name == "drawn_type":
            return chunk[name].values, [*CONTEXT_TYPES, "third"]
        if name not in ("most_probable_language", "drawn_language", "heaviest_language"):
            return None
        indices, names = chunk[name].values, list[str]()
        codes = np.full(indices.shape, np.nan)
        for world, cells in iter_worlds(chunk):
            mask = cells.variable.set_dims(chunk[name].sizes).values & (indices >= 0)
            distinct, inverse = np.unique(indices[mask], return_inverse=True)
            codes[mask] = len(names) + inverse
            names += world.format_languages(distinct)
        return codes, names


SPECS = {"evolve": EvolveSpec()}

"""World parameters. A job stores a world's features, or all its content if it has another prior."""

from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..models.context.options import Evolve
from ..options.declarations import get_option_specs
from ..options.parsers import Label, LabeledValue, ValidationError

if TYPE_CHECKING:
    from ..primitives.worlds import World

_parse_features = get_option_specs(Evolve)["features"].parse


def parse_world(value: Any) -> Label:
    """Parse features such as 2x2, or a result of `create_world`."""
    from ..primitives.worlds import World, create_world  # which imports the context model

    if isinstance(value, LabeledValue):  # a declared default
        return value
    if isinstance(value, World):
        if value.label == value.features:
            return value.features
        return LabeledValue.from_data(value.to_content(), value.label)
    features = _parse_features(value)
    try:
        return create_world(features).features
    except InputError as error:
        raise ValidationError(str(error).replace(f"`features` {features}", "it")) from None


def build_world(label: Label) -> World:
    from ..primitives.worlds import World, create_world

    return (
        World.from_content(label.data) if isinstance(label, LabeledValue) else create_world(label)
    )

"""Parsers for the meanings' frequencies and for the sizes of stages."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from ...kernels.lexicon.limits import MAX_MEANINGS
from ...options.parsers import (
    Label,
    LabeledValue,
    NumberParser,
    ValidationError,
    expand_ranges,
    format_integers,
    make_integer_parser,
    split_values,
)

ORDERS = ("frequent-first", "rare-first", "random")  # in the order of the kernel's constants
_parse_exponent = NumberParser(0, 10)
MIN_WEIGHT_RATIO = 1e-100  # of the smallest weight to the largest


def _is_numeric(value: Any) -> bool:
    return not isinstance(value, str) or not value.strip()[:1].isalpha()


def split_names_or_lists(value: Any) -> Iterator[Any]:
    """Yield the values of a parameter, each of which is a name or a complete list of numbers."""
    if isinstance(value, list | tuple) and any(hasattr(element, "__len__") for element in value):
        for element in value:
            yield from split_names_or_lists(element)
    elif any(map(_is_numeric, split_values(value))):
        yield list(islice(split_values(value), MAX_MEANINGS + 1))
    else:
        yield from split_values(value)


def parse_frequencies(value: Any) -> Label:
    """Return the canonical label of one value of `frequencies`."""
    if isinstance(value, list):
        return _parse_weights(value)
    name, colon, exponent_text = str(value).lower().partition(":")
    try:
        if name == "zipf":
            exponent = _parse_exponent(exponent_text if colon else 1)
            return f"zipf:{exponent:.12g}" if exponent else "uniform"
    except ValidationError:
        pass
    if name != "uniform" or colon:
        raise ValidationError(
            "it must be uniform, zipf:S with S from 0 to 10, or a weight for each meaning"
        )
    return name


def _parse_weights(values: list[Any]) -> LabeledValue:
    """Validate and sort `values`. The option `order` assigns the weights to meanings."""
    if len(values) > MAX_MEANINGS:
        raise ValidationError(f"it has more weights than the limit of {MAX_MEANINGS:,} meanings")
    try:
        weights = sorted(map(float, values), reverse=True)
    except TypeError, ValueError:
        raise ValidationError("its weights must be a flat list of numbers") from None
    for weight in weights:
        if not 0 < weight < float("inf"):
            raise ValidationError(f"every weight must be finite and above 0, and one is {weight:g}")
    if weights[-1] / weights[0] < MIN_WEIGHT_RATIO:
        raise ValidationError(f"no weight may be less than {MIN_WEIGHT_RATIO:g} of the largest")
    return LabeledValue.from_data(weights)


def compute_ranked_weights(label: Label, meanings: int) -> list[float]:
    """Return the weights for `label`, descending from 1, or an empty list if all are equal."""
    if isinstance(label, LabeledValue):
        weights = [weight / label.data[0] for weight in label.data]
        return weights if weights[-1] < 1 else []
    if label == "uniform":
        return []
    return [rank ** -float(label.removeprefix("zipf:")) for rank in range(1, meanings + 1)]


def parse_stages(value: Any) -> str:
    """Return the canonical label of one value of `stages`."""
    if not isinstance(value, list) and str(value).lower() == "steps":
        return "steps"
    try:
        sizes = list(map(make_integer_parser(1, MAX_MEANINGS), expand_ranges(value)))
    except ValidationError:
        raise ValidationError(
            "it must list how many meanings each stage has, as in 5,10,20"
        ) from None
    if sizes != sorted(set(sizes)):
        raise ValidationError(
            "each stage must have more meanings than the one before, as in 5,10,20"
        )
    return format_integers(sizes)


def get_stage_sizes(label: str) -> list[int]:
    """Return the sizes that `label` lists, or an empty list if `start` and `step` apply."""
    return [] if label == "steps" else [int(size) for size in expand_ranges(label)]

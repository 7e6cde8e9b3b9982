"""Conditions: the types of a speaker's partners, and whether they share their context."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from ...options.parsers import ValidationError

CLASSES = ("degenerate", "one-feature", "compositional", "hybrid", "holistic")
RANDOM_INITIAL_LANGUAGES = ("random", *CLASSES)  # initial languages that are drawn for each run
CONTEXT_TYPES = ("first", "second", "mixed")
PARTNER_TYPES = (*CONTEXT_TYPES, "drawn", "third")  # the order is part of a run's seed
MAX_PARTNERS = 100
SHARED_SUFFIX = " shared"

PAPER_CONDITIONS = {
    "A": "first shared",
    "B": "mixed shared",
    "C": "first",
    "D": "mixed",
    "E": "first+first+first",
    "F": "mixed+mixed+mixed",
    "G": "first+second+first",
}


class Condition(NamedTuple):
    partners: tuple[str, ...]
    shared: bool

    @property
    def community(self) -> str:
        """The partners as text, such as first+second+first. Four or more repeats give 4xfirst."""
        repeats = [
            (partner_type, len(list(repeat))) for partner_type, repeat in groupby(self.partners)
        ]
        return "+".join(
            f"{n}x{partner_type}" if n > 3 else "+".join([partner_type] * n)
            for partner_type, n in repeats
        )


def _parse_partners(text: str) -> tuple[str, ...]:
    partners: list[str] = []
    for term in text.lower().split("+"):
        match = re.fullmatch(r"\s*(?:([1-9]\d{0,5})\s*[x*]\s*)?(\w+)\s*", term)
        if not match or match[2] not in PARTNER_TYPES:
            raise ValidationError(
                "partners are first, second, mixed, third or drawn, as in first+second or 3xmixed"
            )
        partners += [match[2]] * int(match[1] or 1)
        if len(partners) > MAX_PARTNERS:
            raise ValidationError(f"a speaker may have at most {MAX_PARTNERS} partners")
    return tuple(partners)


@lru_cache(maxsize=1024)
def parse_condition(label: str) -> Condition:
    """Return the condition for `label`: one of the paper's letters, or a community."""
    text = PAPER_CONDITIONS.get(label, label)
    return Condition(
        _parse_partners(text.removesuffix(SHARED_SUFFIX)), text.endswith(SHARED_SUFFIX)
    )


def has_drawn_partner(labels: Iterable[str]) -> bool:
    return any("drawn" in parse_condition(label).partners for label in labels)


def normalize_partners(value: Any) -> str:
    """Validate the community `value`, and return its canonical text."""
    return Condition(_parse_partners(str(value)), False).community


def normalize_condition(value: Any) -> str:
    """Validate the condition `value`, and return its canonical label."""
    text = str(value).strip()
    if text.upper() in PAPER_CONDITIONS:
        return text.upper()
    try:
        condition = parse_condition(text)
    except ValidationError as error:
        raise ValidationError(f"it must be a letter from A to G, or a community; {error}") from None
    return condition.community + (SHARED_SUFFIX if condition.shared else "")

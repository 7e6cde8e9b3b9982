"""The options of `evolve`."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

from ...options.declarations import CommonOptions, Floats, Ints, Names, Option, Parameter
from ...options.parsers import (
    Label,
    NumberParser,
    ValidationError,
    get_labeled_entries,
    make_choice_parser,
    make_integer_parser,
    parse_flag,
    split_values,
)
from .conditions import CLASSES, RANDOM_INITIAL_LANGUAGES, normalize_condition, normalize_partners

parse_count = make_integer_parser(1, 10**6)
# The dimensions within one run.
OUTPUT_DIMS = frozenset(
    {"generation", "turn", "partner", "language_class", "feature", "context_type"}
    | {"language", "meaning", "utterance", "rank"}
)


def _parse_features(value: Any) -> str:
    text = str(value).lower().replace("×", "x").replace(" ", "")
    if not re.fullmatch(r"[2-9](x[2-9]){1,3}", text):
        raise ValidationError(
            "it must give each feature's number of values, from 2 to 9, as in 2x3"
        )
    return text


def _parse_concentration(value: Any) -> float | None:
    return None if value in (None, "grid") else NumberParser(1e-6, 10**12)(value)


def _parse_class_bits(value: Any) -> str:
    if entries := get_labeled_entries(value):
        if entries.keys() != set(CLASSES):
            raise ValidationError(f"its labels must be {', '.join(CLASSES)}")
        value = [entries[name] for name in CLASSES]
    bits = list(split_values(value))
    if len(bits) != 5:
        raise ValidationError(
            "it must be five numbers: degenerate, one-feature, compositional, hybrid, holistic"
        )
    return ",".join(f"{NumberParser(-10_000, 10_000)(b):.12g}" for b in bits)


def _split_class_bits(value: Any) -> list[Any]:
    """Split `value` into settings of five numbers. A stored result lists several as strings."""
    is_list_of_settings = isinstance(value, list | tuple) and all(
        "," in str(entry) for entry in value
    )
    return list(value) if is_list_of_settings else [value]


def _split_priors(value: Any) -> Iterator[Any]:
    if isinstance(value, str):
        yield from split_values(value)
    elif isinstance(value, list | tuple) and all(isinstance(v, Iterable) for v in value):
        yield from value
    else:
        yield value


def _parse_prior(value: Any) -> Label:
    if isinstance(value, str):
        return make_choice_parser("classes", "coding-length")(value)
    from .priors import parse_prior_weights

    return parse_prior_weights(value)


def _normalize_language(value: Any) -> str:
    return " ".join(str(value).lower().split())


def _split_languages(value: Any) -> list[Any]:
    """Split `value` into languages. A list of single signals is one language."""
    if by_meaning := get_labeled_entries(value):
        meanings = sorted(map(str, by_meaning))
        values = [sorted(set(column)) for column in zip(*meanings, strict=False)]
        has_consecutive_digits = "0123456789".startswith("".join(map("".join, values)))
        if not has_consecutive_digits or meanings != list(map("".join, product(*values))):
            raise ValidationError("its labels must be the meanings, such as 02, 03, 12 and 13")
        value = [by_meaning[meaning] for meaning in sorted(by_meaning, key=str)]
    entries = list(split_values(value))
    is_signal_list = all(
        re.fullmatch(r"\w+", str(e)) and _normalize_language(e) not in RANDOM_INITIAL_LANGUAGES
        for e in entries
    )
    return [" ".join(map(str, entries))] if is_signal_list else entries


def _derive_class_bits(features: str, alphabet: int | None) -> str:
    from .priors import compute_default_bits
    from .world import get_world

    return _parse_class_bits(compute_default_bits(get_world(features, alphabet)))


def _derive_initial_language(features: str) -> str:
    values = list(map(int, features.split("x")))
    return " ".join(["a" * len(values)] * math.prod(values))


@dataclass(frozen=True, kw_only=True)
class Evolve(CommonOptions):
    """Run the context model of iterated learning.

    Each generation learns a language from the previous one, and uses it to tell two meanings (a
    context) apart. A partner's type is the feature in which its contexts differ: first, second,
    third, or any (mixed).
    """

    condition: Annotated[
        Names,
        Parameter(
            "The 2022 paper's conditions: one partner of type first (A, C) or mixed (B, D), or "
            "three partners (E to G). Only in A and B does the speaker see the context.",
            normalize_condition,
            split=split_values,
        ),
    ] = "A,B,C,D,E,F,G"
    partners: Annotated[
        Names | None,
        Option(
            "Your own conditions, as the types of a speaker's partners, such as "
            "first+second+first,3xmixed. The type drawn is sampled in each generation.",
            lambda value: [normalize_partners(community) for community in split_values(value)],
            alias_of="condition",
        ),
    ] = None
    shared: Annotated[
        bool,
        Option("Let the speaker see the context, in the conditions given as partners.", parse_flag),
    ] = False
    share_second: Annotated[
        Floats,
        Parameter("The probability that a drawn partner has the type second.", NumberParser(0, 1)),
    ] = 0.5
    share_third: Annotated[
        Floats,
        Parameter(
            "The probability that a drawn partner has the type third, which needs three features.",
            NumberParser(0, 1),
        ),
    ] = 0
    share_mixed: Annotated[
        Floats,
        Parameter(
            "The probability that a drawn partner has the type mixed. The type first has the "
            "remaining probability.",
            NumberParser(0, 1),
        ),
    ] = 0
    generations: Annotated[Ints, Parameter("The number of generations in a run.", parse_count)] = (
        200
    )
    thin: Annotated[
        Ints, Parameter("Store only the generations that are multiples of this.", parse_count)
    ] = 1
    rounds: Annotated[
        Ints,
        Parameter(
            "The number of rounds in a generation, divided equally among the partners.", parse_count
        ),
    ] = 90
    bottleneck: Annotated[
        Ints | None,
        Parameter(
            "The number of (meaning, signal) pairs from which the next generation learns; by "
            "default two thirds of the rounds.",
            parse_count,
            depends_on=("rounds",),
            derive=lambda rounds: round(2 * rounds / 3),
        ),
    ] = None
    error: Annotated[
        Floats,
        Parameter(
            "The probability that a literal speaker or listener deviates from its language.",
            NumberParser(1e-100, 1, excludes_high=True),
        ),
    ] = 0.06
    rationality: Annotated[
        Floats,
        Parameter(
            "How strongly the speaker prefers signals that a listener would understand (the "
            "exponent of the pragmatic speaker S1).",
            NumberParser(0, 100),
        ),
    ] = 1
    concentration: Annotated[
        Floats | None,
        Parameter(
            "α of a Dirichlet prior over the distribution of partners' types. The default, grid, "
            "is the paper's uniform prior over 10 distributions.",
            _parse_concentration,
            unset="grid",
        ),
    ] = None
    features: Annotated[
        Names,
        Parameter(
            "The number of values of each of a meaning's two or three features, as in 3x3 or "
            "2x2x2.",
            _parse_features,
            split=split_values,
        ),
    ] = "2x2"
    alphabet: Annotated[
        Ints | None,
        Parameter(
            "The number of characters for each position of a signal; by default, the number of "
            "values of that position's feature.",
            make_integer_parser(2, 26),
        ),
    ] = None
    prior: Annotated[
        Any,
        Parameter(
            "The prior over languages: classes (from each class's bits) or coding-length (from "
            "the length of each language's grammar).",
            _parse_prior,
            split=_split_priors,
        ),
    ] = "classes"
    class_bits: Annotated[
        Floats | None,
        Parameter(
            "The complexity in bits of a degenerate, one-feature, compositional, hybrid and "
            "holistic language, whose prior is proportional to 2 ** -bits. In 2x2, the default is "
            "0,2,13,16,22.",
            _parse_class_bits,
            split=_split_class_bits,
            depends_on=("features", "alphabet"),
            derive=_derive_class_bits,
        ),
    ] = None
    initial_language: Annotated[
        Names | None,
        Parameter(
            "The language that the first generation hears, as a signal for each meaning; by "
            'default "aa aa aa aa". With random, or the name of a class, each run draws its own.',
            _normalize_language,
            split=_split_languages,
            depends_on=("features",),
            derive=_derive_initial_language,
        ),
    ] = None

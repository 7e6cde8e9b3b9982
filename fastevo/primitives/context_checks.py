"""Checks of the arguments that the primitives of posteriors and pragmatics share."""

from typing import Any, NoReturn

import numpy as np

from ..kernels.support.arguments import ArgumentError, ArgumentIndexError
from ..kernels.support.jit import Array, jit_inline
from ..kernels.support.loops import short_range
from ..kernels.support.primitive import jit_primitive
from .checks import check_number

MIN_OBSERVED_ERROR = 1e-300
MAX_RATIONALITY = MAX_COST = 1e6  # so that every logarithm stays finite and accurate


@jit_primitive
def raise_integer_error(template: str, first: int, second: int) -> NoReturn:
    raise ArgumentError(template, first, second)


@jit_primitive
def raise_float_error(template: str, index: int, value: float) -> NoReturn:
    raise ArgumentError(template, index, value)


@jit_primitive
def raise_element_error(name: str, position: int, value: int, count: int) -> NoReturn:
    raise ArgumentIndexError(
        "`{}[{}]` is {}, but it must be from 0 to {}", name, position, value, count - 1
    )


@jit_inline
def check_pragmatic_support(world: Any) -> None:
    """Reject a world that supports literal observations only, which permits no partners."""
    if not world.max_partners:
        raise_integer_error(
            "`posterior` supports only observe_literal_speaker, since its world ({} meanings, {} "
            "signals) has over 12 meanings, 36 signals or 2^53 languages, or is declared literal",
            world.meaning_count,
            world.signal_count,
        )


@jit_inline
def check_language(world: Any, language: Array) -> None:
    if len(language) != world.meaning_count:
        raise_integer_error(
            "`language` has the length {}, but it must have a signal for each of {} meanings",
            len(language),
            world.meaning_count,
        )
    for i in short_range(len(language)):
        if np.uint64(language[i]) >= np.uint64(world.signal_count):
            raise_element_error("language", i, language[i], world.signal_count)


@jit_inline
def encode_context(world: Any, context: Array) -> int:
    """Check `context`, and return the set of its meanings as a bit mask."""
    meanings = 0
    for i in short_range(len(context)):
        meaning = context[i]
        if np.uint64(meaning) >= np.uint64(world.meaning_count):
            raise_element_error("context", i, meaning, world.meaning_count)
        if meanings >> meaning & 1:
            raise_integer_error("`context[{}]` is {}, which repeats a meaning", i, meaning)
        meanings |= 1 << meaning
    if not meanings:
        raise_integer_error("`context` has the length {}, but it must have at least {}", 0, 1)
    return meanings


@jit_inline
def is_in_context(context: int, meaning: int) -> bool:
    return 0 <= meaning < 63 and context >> meaning & 1 == 1


@jit_inline
def check_target(context: int, target: int) -> None:
    if not is_in_context(context, target):
        raise_integer_error("`target` is {}, but it must be a meaning in `context`", target, 0)


@jit_inline
def check_observed_error(error: float) -> None:
    """An observation with an `error` of 0 or 1 could exclude every language."""
    if not MIN_OBSERVED_ERROR <= error < 1:
        raise_float_error("`error` is {1}, but it must be at least 1e-300 and below 1", 0, error)


@jit_inline
def check_rationality_and_cost(world: Any, rationality: float, cost: Array) -> None:
    check_number("rationality", rationality, 0.0, MAX_RATIONALITY)
    if len(cost) and len(cost) != world.signal_count:
        raise_integer_error(
            "`cost` has the length {}, but it must have a value for each of {} signals",
            len(cost),
            world.signal_count,
        )
    for i in short_range(len(cost)):
        if not abs(cost[i]) <= MAX_COST:
            raise_float_error("`cost[{}]` is {}, but it must be from -1e6 to 1e6", i, cost[i])

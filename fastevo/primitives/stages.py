"""The lexicon game's options `stages` and `frequencies`, for compiled models."""

from typing import NamedTuple

import numpy as np

from ..kernels.lexicon import stages as kernel_stages
from ..kernels.lexicon.limits import MAX_MEANINGS
from ..kernels.lexicon.records import FREQUENT_FIRST, RANDOM, RARE_FIRST
from ..kernels.lexicon.run import order_weights
from ..kernels.support.arguments import ArgumentError
from ..kernels.support.generators import draw_generator_bits
from ..kernels.support.jit import Array, jit_alloc
from ..kernels.support.primitive import jit_primitive
from .checks import check_count
from .sampling import MAX_COUNT


class _Schedule(NamedTuple):
    meanings: int
    start: int
    step: int


@jit_alloc
def _parse_numbers(text: str, prefix: str) -> Array:
    """Return the decimal numbers that follow `prefix` in `text`, between plus signs.

    Anything else gives a NaN. Numba has no float(text), and its string methods are slow to compile.
    """
    numbers, count = np.empty(len(text) + 1), 0
    value, divisor, has_digit = 0.0, 0.0, False
    for i in range(len(text) + 1):
        code = ord(text[i]) if i < len(text) else ord("+")
        if i < len(prefix) and i < len(text):
            value = value if code == ord(prefix[i]) else np.nan
        elif ord("0") <= code <= ord("9"):
            value, divisor, has_digit = 10 * value + (code - ord("0")), 10 * divisor, True
        elif code == ord(".") and divisor == 0:
            divisor = 1.0
        elif code == ord("+"):
            numbers[count] = value / max(divisor, 1.0) if has_digit else np.nan
            value, divisor, has_digit, count = 0.0, 0.0, False, count + 1
        else:
            value = np.nan
    return numbers[:count]


@jit_primitive
def find_next_stage_size(
    active_count: int, meaning_count: int, start: int, step: int, stages: str = "steps"
) -> int:
    """Return the number of meanings in the next stage of staged learning.

    Parameters
    ----------
    active_count : int
        The number of meanings in the current stage, or 0 before the first.
    meaning_count : int
        The number of meanings in the last stage.
    start, step : int
        The number of meanings in the first stage, and the number that each stage adds.
    stages : str
        `steps`, or ascending sizes such as `5+10+20`, which replace `start` and `step`.

    Returns
    -------
    int
        At most `meaning_count`.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> [fp.find_next_stage_size(count, 30, start=10, step=15) for count in (0, 10, 25)]
    [10, 25, 30]
    """
    check_count("meaning_count", meaning_count, 1, MAX_MEANINGS)
    check_count("active_count", active_count, 0, meaning_count)
    check_count("start", start, 1, MAX_COUNT)
    check_count("step", step, 1, MAX_COUNT)
    numbers = _parse_numbers(stages, "")
    sizes, previous = np.empty(0 if stages == "steps" else len(numbers), np.int64), 0.0
    for i in range(len(sizes)):
        size = numbers[i]
        if not (size > previous and size % 1 == 0):
            raise ArgumentError(
                "`stages` is {!r}, but it must be steps, or positive and ascending whole numbers "
                "such as 5+10+20",
                stages,
            )
        sizes[i], previous = min(size, meaning_count), size
    schedule = _Schedule(meaning_count, start, min(step, meaning_count))
    return kernel_stages.get_next_stage_size(schedule, sizes, active_count)


@jit_primitive
def create_frequencies(
    rng: np.random.Generator, meaning_count: int, frequencies: str, order: str = "frequent-first"
) -> Array:
    """Return a weight for each meaning, to pass to `sample_categorical`.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness. Any `order` takes one draw.
    meaning_count : int
        The number of meanings.
    frequencies : str
        `uniform`, or `zipf:S`, which gives the meaning of rank r the weight r ** -S.
    order : str
        The order of the ranks: `frequent-first`, `rare-first` or `random`.

    Returns
    -------
    numpy.ndarray
        The weights, of which the largest is 1.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> fp.create_frequencies(np.random.default_rng(1), 2, "zipf:2", "rare-first").tolist()
    [0.25, 1.0]
    """
    check_count("meaning_count", meaning_count, 1, MAX_MEANINGS)
    numbers = _parse_numbers(frequencies, "zipf:")
    exponent = 0.0 if frequencies == "uniform" else numbers[0]
    if np.isnan(exponent) or len(numbers) > 1:
        raise ArgumentError(
            "`frequencies` is {!r}, but it must be uniform, or zipf:S as in zipf:1.5", frequencies
        )
    order_code = (
        RANDOM if order == "random" else RARE_FIRST if order == "rare-first" else FREQUENT_FIRST
    )
    if order_code == FREQUENT_FIRST and order != "frequent-first":
        raise ArgumentError(
            "`order` is {!r}, but it must be frequent-first, rare-first or random", order
        )
    descending_weights, weights = np.empty(meaning_count), np.empty(meaning_count)
    for i in range(meaning_count):
        descending_weights[i] = (i + 1.0) ** -exponent
    order_weights(weights, descending_weights, order_code, draw_generator_bits(rng))
    return weights

"""A population's lexicons, on the lexicon kernel's own tables. This module checks the arguments."""

from typing import Any

import numpy as np

from ..kernels.lexicon import handle
from ..kernels.lexicon.argmax_cache import get_spoken_form, is_dirty
from ..kernels.lexicon.diversity import (
    compute_greenberg_a,
    compute_greenberg_b,
    compute_jensen_shannon,
)
from ..kernels.lexicon.handle import Lexicons as Lexicons
from ..kernels.lexicon.limits import MAX_AGENTS, MAX_MEANINGS, MIN_ETA
from ..kernels.support.arguments import ArgumentError, FloatMatrix
from ..kernels.support.generators import draw_generator_bits
from ..kernels.support.handles import borrow_target, load_target
from ..kernels.support.jit import Array, jit_inline
from ..kernels.support.primitive import jit_primitive, jit_primitive_inline, jit_primitive_no_alloc
from ..kernels.support.vector_math import mask_uint16
from .checks import check_count, check_index, check_number

MAX_ASSOCIATION = 1e100  # An entry is an association divided by its scales, and must stay finite.


@jit_inline
def _check_uint16_index(name: str, index: int, count: int) -> int:
    check_index(name, index, count)
    return mask_uint16(index)


@jit_inline
def _get_shape(lexicons: Lexicons) -> tuple[int, int, int]:
    """Return the numbers of agents, forms and meanings."""
    tables = borrow_target(lexicons)
    return tables.production.agents, tables.status[0].form_count, tables.status[0].meaning_count


@jit_primitive
def create_lexicons(
    rng: np.random.Generator, agent_count: int, form_count: int, meaning_count: int, noise: float
) -> Lexicons:
    """Create a matrix [form, meaning] for each agent: the identity plus uniform noise.

    All forms and meanings are active. The matrices take 16 bytes per entry.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    agent_count : int
        From 1 to 50,000.
    form_count, meaning_count : int
        The rows and the columns of a matrix, each from 1 to 5,000.
    noise : float
        Each entry starts as that of `np.eye(form_count, meaning_count)` plus U[0, `noise`].

    Returns
    -------
    Lexicons
        The state that the other lexicon primitives take.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 10, 3, 2, noise=0.0)
    >>> fp.get_matrix(lexicons, 0).tolist()
    [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]
    """
    check_count("agent_count", agent_count, 1, MAX_AGENTS)
    check_count("meaning_count", meaning_count, 1, MAX_MEANINGS)
    check_count("form_count", form_count, 1, MAX_MEANINGS)
    check_number("noise", noise, 0.0, MAX_ASSOCIATION)
    lexicons = handle.allocate_lexicons(agent_count, form_count, meaning_count)
    handle.initialize_lexicons(lexicons, noise, draw_generator_bits(rng))
    return lexicons


@jit_primitive_no_alloc
def get_form_count(lexicons: Lexicons) -> int:
    """Return the number of forms, active or not.

    Parameters
    ----------
    lexicons : Lexicons
        The result of `create_lexicons`.

    Returns
    -------
    int
        The number of rows of each matrix.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 2, 5, 3, noise=4.0)
    >>> fp.get_form_count(lexicons)
    5
    """
    return _get_shape(lexicons)[1]


@jit_primitive_inline
def produce_form(lexicons: Lexicons, agent: int, meaning: int) -> int:
    """Return the active form that `agent` associates most strongly with `meaning`.

    Parameters
    ----------
    lexicons : Lexicons
        The result of `create_lexicons`.
    agent : int
        The index of an agent.
    meaning : int
        The index of an active meaning.

    Returns
    -------
    int
        The index of the form. Ties go to the lowest.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 2, 3, 3, noise=0.5)
    >>> fp.produce_form(lexicons, agent=0, meaning=2)
    2
    """
    tables = borrow_target(lexicons)
    production, status = tables.production, tables.status[0]
    agent = _check_uint16_index("agent", agent, production.agents)
    meaning = _check_uint16_index("meaning", meaning, status.active_meanings)
    if not status.use_fast_path and is_dirty(production, agent, meaning, status.word_count):
        handle.refresh_choices(lexicons)
    return get_spoken_form(production, agent, meaning)


@jit_primitive_no_alloc
def interpret_form(lexicons: Lexicons, agent: int, form: int) -> int:
    """Return the active meaning that `agent` associates most strongly with `form`.

    Parameters
    ----------
    lexicons : Lexicons
        The result of `create_lexicons`.
    agent : int
        The index of an agent.
    form : int
        The index of an active form.

    Returns
    -------
    int
        The index of the meaning. Ties go to the lowest.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 2, 3, 3, noise=0.5)
    >>> fp.interpret_form(lexicons, agent=0, form=2)
    2
    """
    tables = borrow_target(lexicons)
    agent = _check_uint16_index("agent", agent, tables.production.agents)
    form = _check_uint16_index("form", form, tables.status[0].active_forms)
    return handle.find_meaning(tables, agent, form)


@jit_primitive_inline
def apply_inhibition(lexicons: Lexicons, agent: int, form: int, meaning: int, eta: float) -> None:
    """Make `agent` learn `form` for `meaning`, by lateral inhibition (Lakkaraju et al. 2008).

    That association becomes `eta` times itself, plus 1 - `eta`. The others in its row and its
    column are multiplied by `eta`. The time does not depend on their number, since only two scale
    factors change. Rounding therefore differs from that of a plain matrix, and an association below
    1e-160 may become 0.

    Parameters
    ----------
    lexicons : Lexicons
        The result of `create_lexicons`.
    agent : int
        The index of an agent.
    form, meaning : int
        The indices of an active form and an active meaning.
    eta : float
        From 1e-6 to 1. A lower value is faster learning.

    Returns
    -------
    None
        It modifies `lexicons`.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 2, 2, 2, noise=0.0)
    >>> fp.apply_inhibition(lexicons, agent=0, form=1, meaning=0, eta=0.25)
    >>> fp.get_matrix(lexicons, 0).tolist()
    [[0.25, 0.0], [0.75, 0.25]]
    """
    tables = borrow_target(lexicons)
    status = tables.status[0]
    agent = _check_uint16_index("agent", agent, tables.production.agents)
    form = _check_uint16_index("form", form, status.active_forms)
    meaning = _check_uint16_index("meaning", meaning, status.active_meanings)
    check_number("eta", eta, MIN_ETA, 1.0)
    handle.update_lexicon(lexicons, agent, form, meaning, eta)


@jit_primitive
def get_matrix(lexicons: Lexicons, agent: int) -> Array:
    """Return a copy of the associations of `agent`, active or not.

    Parameters
    ----------
    lexicons : Lexicons
        The result of `create_lexicons`.
    agent : int
        The index of an agent.

    Returns
    -------
    numpy.ndarray
        The matrix [form, meaning]. Changing it does not change `lexicons`.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 2, 5, 3, noise=4.0)
    >>> fp.get_matrix(lexicons, 1).shape
    (5, 3)
    """
    agent_count, form_count, meaning_count = _get_shape(lexicons)
    check_index("agent", agent, agent_count)
    matrix = np.empty((form_count, meaning_count), np.float64)
    handle.read_matrix(lexicons, agent, matrix)
    return matrix


@jit_primitive
def set_matrix(lexicons: Lexicons, agent: int, matrix: FloatMatrix) -> None:
    """Replace the associations of `agent`, for turnover or for another update rule.

    Parameters
    ----------
    lexicons : Lexicons
        The result of `create_lexicons`.
    agent : int
        The index of an agent.
    matrix : array_like
        All associations [form, meaning], active or not, each from 0 to 1e100. They are copied.

    Returns
    -------
    None
        It modifies `lexicons`.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 2, 2, 2, noise=4.0)
    >>> fp.set_matrix(lexicons, 0, [[0, 1], [1, 0]])
    >>> fp.produce_form(lexicons, agent=0, meaning=0)
    1
    """
    values: Any = matrix
    agent_count, form_count, meaning_count = _get_shape(lexicons)
    check_index("agent", agent, agent_count)
    if values.shape != (form_count, meaning_count):
        raise ArgumentError(
            "`matrix` has the shape {}, but it must have {}: forms by meanings",
            values.shape,
            (form_count, meaning_count),
        )
    for form in range(form_count):
        for meaning in range(meaning_count):
            if not 0 <= values[form, meaning] <= MAX_ASSOCIATION:
                raise ArgumentError(
                    "`matrix[{}, {}]` is {}, but it must be from 0 to {:g}",
                    form,
                    meaning,
                    values[form, meaning],
                    MAX_ASSOCIATION,
                )
    handle.write_matrix(lexicons, agent, values)


@jit_primitive_no_alloc
def set_active_size(
    lexicons: Lexicons, form_count: int, meaning_count: int, inhibit_hidden: bool = True
) -> None:
    """Make the first forms and meanings active, and hide the others, for staged learning.

    Only active forms and meanings can be produced, interpreted, learned and measured.

    Parameters
    ----------
    lexicons : Lexicons
        The result of `create_lexicons`.
    form_count, meaning_count : int
        The numbers that are active from now on, at least 1. They may increase or decrease.
    inhibit_hidden : bool
        Whether `apply_inhibition` also covers the hidden entries of its row and column from now on,
        as `inhibit="whole"` does. False is `inhibit="visible"`.

    Returns
    -------
    None
        It modifies `lexicons`.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 2, 3, 3, noise=4.0)
    >>> fp.set_active_size(lexicons, 1, 1)
    >>> fp.get_communicability(lexicons)
    1.0
    """
    _, max_form_count, max_meaning_count = _get_shape(lexicons)
    check_count("meaning_count", meaning_count, 1, max_meaning_count)
    check_count("form_count", form_count, 1, max_form_count)
    handle.resize_active_region(lexicons, form_count, meaning_count, inhibit_hidden)


@jit_primitive_no_alloc
def get_communicability(lexicons: Lexicons, agreement: bool = False) -> float:
    """Return the exact fraction of all possible games that would succeed.

    A game is a speaker, a different hearer and an active meaning, whatever the network. It
    succeeds if the hearer interprets the speaker's form as that meaning.

    Parameters
    ----------
    lexicons : Lexicons
        The result of `create_lexicons`.
    agreement : bool
        Measure agreement on forms, which is 1 - Greenberg's B, instead of success.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 2, 3, 4, noise=0.0)
    >>> fp.get_communicability(lexicons), fp.get_communicability(lexicons, agreement=True)
    (0.75, 1.0)
    """
    tables = borrow_target(lexicons)
    check_count("agent_count", tables.production.agents, 1 if agreement else 2, MAX_AGENTS)
    tables.status[0].last_threshold = 0
    return handle.measure_communicability(lexicons, agreement)


@jit_primitive_no_alloc
def _compare_communicability(
    lexicons: Lexicons, threshold: float, agreement: bool, or_equal: bool
) -> bool:
    """Like `is_communicability_above`, for when the dirty choices may matter."""
    tables = borrow_target(lexicons)
    check_number("threshold", threshold, 0.0, 1.0)
    handle.refresh_choices(lexicons)
    is_above = False
    if not handle.is_known_below(tables, threshold, agreement, or_equal):
        value = get_communicability(lexicons, agreement)
        is_above = value >= threshold if or_equal else value > threshold
    tables.status[0].last_threshold = np.nextafter(threshold, -1.0) if or_equal else threshold
    return is_above


@jit_primitive_inline
def is_communicability_above(
    lexicons: Lexicons, threshold: float, agreement: bool = False, or_equal: bool = False
) -> bool:
    """Return exactly whether `get_communicability` is above `threshold`.

    An upper bound usually decides this, so it is fast enough to call in every game.

    Parameters
    ----------
    lexicons : Lexicons
        The result of `create_lexicons`.
    threshold : float
        From 0 to 1.
    agreement : bool
        Measure agreement on forms, which is 1 - Greenberg's B, instead of success.
    or_equal : bool
        Whether equality counts too.

    Returns
    -------
    bool
        The result of the comparison.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 2, 3, 4, noise=0.0)
    >>> [fp.is_communicability_above(lexicons, threshold) for threshold in (0.7, 0.75)]
    [True, False]
    """
    tables = borrow_target(lexicons)
    if handle.is_known_below(tables, threshold, agreement, or_equal) & (threshold <= 1):
        return False
    return _compare_communicability(lexicons, threshold, agreement, or_equal)


@jit_primitive
def measure_diversity(lexicons: Lexicons) -> tuple[float, float, float]:
    """Return three measures of the differences between agents, over the active entries.

    Parameters
    ----------
    lexicons : Lexicons
        The result of `create_lexicons`.

    Returns
    -------
    tuple of float
        Greenberg's A: the probability that two agents, drawn with replacement, differ in any form.
        Greenberg's B: that they differ in the form for a random meaning. The Jensen-Shannon
        divergence of the matrices in bits, each normalized to sum to 1; NaN if one is all zeros.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> lexicons = fp.create_lexicons(np.random.default_rng(1), 2, 2, 2, noise=0.0)
    >>> fp.set_matrix(lexicons, 0, [[0, 1], [1, 0]])
    >>> fp.measure_diversity(lexicons)
    (0.5, 0.5, 1.0)
    """
    handle.refresh_choices(lexicons)
    production, interpretation, _, status = load_target(lexicons)
    meaning_count, form_count = status[0].active_meanings, status[0].active_forms
    return (
        compute_greenberg_a(production, meaning_count),
        compute_greenberg_b(production, meaning_count, form_count),
        compute_jensen_shannon(production, interpretation, meaning_count, form_count),
    )

"""The probabilities of speakers and listeners who have one language, and a world's contexts."""

from typing import Any

import numpy as np

from ..kernels.context.enumerated import pragmatics as equations
from ..kernels.context.posteriors import protocol
from ..kernels.context.posteriors.likelihoods import (
    compute_context_l0,
    count_contexts,
    find_named_set,
    write_distribution,
)
from ..kernels.context.posteriors.records import L1, S1, S1_BY_TYPE, Observation
from ..kernels.support.arguments import IntVector, OptionalFloatVector
from ..kernels.support.intrinsics import count_bits
from ..kernels.support.jit import Array, jit_inline
from ..kernels.support.loops import short_range
from ..kernels.support.memory import allocate_floats
from ..kernels.support.objects import borrow_object
from ..kernels.support.primitive import jit_primitive, jit_primitive_no_alloc, wrap_result
from .checks import check_index, check_number
from .context_checks import check_language, check_rationality_and_cost, check_target, encode_context
from .worlds import World


@jit_inline
def _check_agent(world: Any, language: Array, error: float) -> None:
    check_language(world, language)
    check_number("error", error, 0.0, 1.0)


@jit_inline
def _check_context_type(world: Any, context_type: int) -> None:
    check_index("context_type", context_type, world.type_count)


@jit_inline
def _classify_language(world: Any, language: Array) -> int:
    return protocol.classify_language(borrow_object(world.initial_tables), language)


@jit_inline
def _write_distribution(
    world: Any, event: Observation, cost: Array, language: Array, result: Array
) -> None:
    _check_agent(world, language, event.error)
    check_rationality_and_cost(world, event.rationality, cost)
    write_distribution(world, event, cost, language, result)


@jit_inline
def _write_l1(
    world: Any, event: Observation, cost: Array, language: Array, context: Array, l1: Array
) -> None:
    """Write L1 to the first half of `l1`, in the order of `context`."""
    by_rank = l1[len(context) :]
    _write_distribution(world, event, cost, language, by_rank)
    for i in short_range(len(context)):
        l1[i] = by_rank[count_bits(event.context & (1 << context[i]) - 1)]


@jit_inline
def _write_contexts(world: Any, context_type: int, contexts: Array) -> None:
    index = 0
    for first in short_range(world.meaning_count):
        for second in short_range(first + 1, world.meaning_count):
            if world.neighbors[context_type, first] >> second & 1:
                contexts[index, 0], contexts[index, 1] = first, second
                index += 1


@jit_primitive
def get_contexts(world: World, context_type: int) -> Array:
    """Return the contexts of a type: the pairs of meanings that differ in its feature alone.

    Parameters
    ----------
    world : World
        A model's parameter, or the result of `create_world`.
    context_type : int
        0 for first, 1 for second, 2 for mixed, or 3 for third in a world of three features.

    Returns
    -------
    numpy.ndarray
        A new integer array with a row for each context. The type mixed has those of all features.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> world = fp.create_world("2x2")
    >>> fp.get_contexts(world, 0).tolist()
    [[0, 2], [1, 3]]
    """
    _check_context_type(world, context_type)
    contexts = np.empty((count_contexts(world, context_type), 2), np.int64)
    _write_contexts(world, context_type, contexts)
    return contexts


@jit_primitive_no_alloc
def get_language_class(world: World, language: IntVector) -> int:
    """Return the class of a language.

    Parameters
    ----------
    world : World
        A model's parameter, or the result of `create_world`.
    language : array_like of int
        The signal of each meaning.

    Returns
    -------
    int
        0 for degenerate, 1 one-feature, 2 compositional, 3 hybrid and 4 holistic.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> world = fp.create_world("2x2")
    >>> fp.get_language_class(world, [0, 1, 2, 3])
    2
    """
    check_language(world, language)
    return _classify_language(world, language)


@jit_primitive_no_alloc
def compute_s0(world: World, language: IntVector, meaning: int, error: float) -> Array:
    """Compute the literal speaker S0, who errs uniformly.

    Parameters
    ----------
    world : World
        A model's parameter, or the result of `create_world`.
    language : array_like of int
        The signal of each meaning.
    meaning : int
        The meaning that is expressed.
    error : float
        The probability of a literal agent's mistake, from 0 to 1.

    Returns
    -------
    numpy.ndarray
        The probability of each signal.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> world = fp.create_world("2x2")
    >>> fp.compute_s0(world, [0, 0, 3, 3], 0, 0.06).round(2).tolist()
    [0.94, 0.02, 0.02, 0.02]
    """
    _check_agent(world, language, error)
    check_index("meaning", meaning, world.meaning_count)
    s0 = allocate_floats(world.signal_count)
    for signal in short_range(len(s0)):
        s0[signal] = equations.compute_s0(language[meaning] == signal, error, len(s0))
    return wrap_result(s0)


@jit_primitive_no_alloc
def compute_l0(
    world: World, language: IntVector, context: IntVector, signal: int, error: float
) -> Array:
    """Compute the literal listener L0.

    The meanings of the context that `signal` names share 1 - `error` equally, and the others share
    `error`. If it names all or none of them, L0 is uniform.

    Parameters
    ----------
    world : World
        A model's parameter, or the result of `create_world`.
    language : array_like of int
        The signal of each meaning.
    context : array_like of int
        Any number of distinct meanings.
    signal : int
        The signal that was used.
    error : float
        The probability of a literal agent's mistake, from 0 to 1.

    Returns
    -------
    numpy.ndarray
        The probability of each entry of `context`.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> world = fp.create_world("2x2")
    >>> fp.compute_l0(world, [0, 0, 3, 3], [0, 1, 2], 0, 0.06).round(2).tolist()
    [0.47, 0.47, 0.06]
    """
    _check_agent(world, language, error)
    check_index("signal", signal, world.signal_count)
    meanings, named_set = encode_context(world, context), find_named_set(language, signal)
    l0 = allocate_floats(len(context))
    for i in short_range(len(l0)):
        l0[i] = compute_context_l0(named_set, meanings, context[i], error)
    return wrap_result(l0)


@jit_primitive_no_alloc
def compute_s1(
    world: World,
    language: IntVector,
    context: IntVector,
    target: int,
    error: float,
    rationality: float,
    cost: OptionalFloatVector = None,
) -> Array:
    """Compute the pragmatic speaker S1, in proportion to L0 ** rationality * exp(-cost).

    Parameters
    ----------
    world : World
        A model's parameter, or the result of `create_world`.
    language : array_like of int
        The signal of each meaning.
    context : array_like of int
        Any number of distinct meanings.
    target : int
        The meaning that is expressed, which must be in `context`.
    error : float
        The probability of a literal agent's mistake, from 0 to 1.
    rationality : float
        The exponent of L0 in S1, from 0 to 1e6.
    cost : array_like, optional
        A cost for each signal, which multiplies its weight in S1 by exp(-cost).

    Returns
    -------
    numpy.ndarray
        The probability of each signal.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> world = fp.create_world("2x2")
    >>> fp.compute_s1(world, [0, 0, 3, 3], [0, 2], 0, 0.06, 1).round(2).tolist()
    [0.47, 0.25, 0.25, 0.03]
    """
    meanings = encode_context(world, context)
    check_target(meanings, target)
    s1 = allocate_floats(world.signal_count)
    event = Observation(S1, meanings, target, 0, error, rationality)
    _write_distribution(world, event, cost, language, s1)
    return wrap_result(s1)


@jit_primitive_no_alloc
def compute_s1_by_type(
    world: World,
    language: IntVector,
    context_type: int,
    target: int,
    error: float,
    rationality: float,
    cost: OptionalFloatVector = None,
) -> Array:
    """Compute S1 for a speaker who knows only the type of the listener's context.

    Its L0 is the mean over the contexts of that type.

    Parameters
    ----------
    world : World
        A model's parameter, or the result of `create_world`.
    language : array_like of int
        The signal of each meaning.
    context_type : int
        0 for first, 1 for second, 2 for mixed, or 3 for third in a world of three features.
    target : int
        The meaning that is expressed.
    error : float
        The probability of a literal agent's mistake, from 0 to 1.
    rationality : float
        The exponent of L0 in S1, from 0 to 1e6.
    cost : array_like, optional
        A cost for each signal, which multiplies its weight in S1 by exp(-cost).

    Returns
    -------
    numpy.ndarray
        The probability of each signal.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> world = fp.create_world("2x2")
    >>> fp.compute_s1_by_type(world, [0, 0, 3, 3], 2, 0, 0.06, 1).round(2).tolist()
    [0.36, 0.25, 0.25, 0.14]
    """
    _check_context_type(world, context_type)
    check_index("target", target, world.meaning_count)
    s1 = allocate_floats(world.signal_count)
    event = Observation(S1_BY_TYPE, context_type, target, 0, error, rationality)
    _write_distribution(world, event, cost, language, s1)
    return wrap_result(s1)


@jit_primitive_no_alloc
def compute_l1(
    world: World,
    language: IntVector,
    context: IntVector,
    signal: int,
    error: float,
    rationality: float,
    cost: OptionalFloatVector = None,
) -> Array:
    """Compute the pragmatic listener L1, in proportion to S1 of each meaning in the context.

    Parameters
    ----------
    world : World
        A model's parameter, or the result of `create_world`.
    language : array_like of int
        The signal of each meaning.
    context : array_like of int
        Any number of distinct meanings.
    signal : int
        The signal that was used.
    error : float
        The probability of a literal agent's mistake, from 0 to 1.
    rationality : float
        The exponent of L0 in S1, from 0 to 1e6.
    cost : array_like, optional
        A cost for each signal, which multiplies its weight in S1 by exp(-cost).

    Returns
    -------
    numpy.ndarray
        The probability of each entry of `context`.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> world = fp.create_world("2x2")
    >>> fp.compute_l1(world, [0, 0, 3, 3], [2, 0], 0, 0.06, 2).round(3).tolist()
    [0.004, 0.996]
    """
    check_index("signal", signal, world.signal_count)
    event = Observation(L1, encode_context(world, context), 0, signal, error, rationality)
    l1 = allocate_floats(2 * len(context))
    _write_l1(world, event, cost, language, context, l1)
    return wrap_result(l1[: len(context)])

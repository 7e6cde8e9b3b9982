"""Exact Bayesian inference over a world's languages, and over the context types of partners."""

from typing import Any

import numpy as np

from ..kernels.context.posteriors import posterior as operations
from ..kernels.context.posteriors.factored_likelihoods import MAX_FACTORED_CONTEXT
from ..kernels.context.posteriors.records import CLASS_COUNT, L0, L0_BY_TYPE, S1, Observation
from ..kernels.context.posteriors.records import Posterior as Posterior
from ..kernels.support.arguments import FloatVector, IntVector, OptionalFloatVector
from ..kernels.support.generators import draw_generator_bits
from ..kernels.support.jit import Array, jit_inline
from ..kernels.support.loops import short_range
from ..kernels.support.memory import allocate_floats, allocate_integers
from ..kernels.support.objects import call_locked
from ..kernels.support.primitive import jit_primitive, jit_primitive_no_alloc, wrap_result
from ..kernels.support.vector_math import LN2
from ..models.context.world import MAX_ENUMERATED_LANGUAGES
from .checks import check_index
from .context_checks import (
    check_observed_error,
    check_pragmatic_support,
    check_rationality_and_cost,
    check_target,
    encode_context,
    is_in_context,
    raise_float_error,
    raise_integer_error,
)
from .worlds import World

_NO_COST = np.empty(0)
_REQUIRES_ENUMERATION = (
    f"a world of at most {MAX_ENUMERATED_LANGUAGES:,} languages, and this world has {{0:,}}"
)
_LARGE_CONTEXT_MESSAGE = (
    "`context` has {1} meanings, so S1 does not factor over signals; observing it requires "
    + _REQUIRES_ENUMERATION
)
_COST_MESSAGE = (
    "`cost` differs between signals, so S1 does not factor over signals; observing it requires "
    + _REQUIRES_ENUMERATION
)
_LIKELIHOOD_MESSAGE = (
    "`likelihood` does not factor over signals; observing it requires " + _REQUIRES_ENUMERATION
)
_MODE_MESSAGE = (
    "`posterior` is a mixture over the types of partners; finding its mode requires "
    + _REQUIRES_ENUMERATION
)


@jit_inline
def _check_event(posterior: Any, signal: int, error: float) -> None:
    check_index("signal", signal, posterior.world.signal_count)
    check_observed_error(error)


@jit_inline
def _check_partner_count(posterior: Any, is_within_limit: bool) -> None:
    if not is_within_limit:
        limit = posterior.world.max_partners
        raise_integer_error(
            "`posterior` has {} partners, but the limit in this world is {}", limit + 1, limit
        )


@jit_primitive
def create_posterior(world: World) -> Posterior:
    """Create a posterior that starts at the world's prior.

    Parameters
    ----------
    world : World
        A model's parameter, or the result of `create_world`.

    Returns
    -------
    Posterior
        An object for the other primitives, which selects its inference backend automatically.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> fp.get_class_shares(posterior).round(2).tolist()
    [0.4, 0.6, 0.0, 0.0, 0.0]
    """
    return operations.create_prior(world)


@jit_primitive
def copy_posterior(posterior: Posterior) -> Posterior:
    """Copy a posterior.

    Parameters
    ----------
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.

    Returns
    -------
    Posterior
        An independent copy, with the same evidence and partners.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> fp.observe_literal_speaker(fp.copy_posterior(posterior), 0, 0, 0.06)
    >>> abs(fp.get_log_evidence(posterior)) < 1e-12
    True
    """
    return call_locked(operations.copy_posterior, posterior)


@jit_primitive_no_alloc
def observe_literal_speaker(posterior: Posterior, meaning: int, signal: int, error: float) -> None:
    """Learn that a literal speaker said `signal` for `meaning`: multiply by S0.

    Parameters
    ----------
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.
    meaning : int
        The meaning that is expressed.
    signal : int
        The signal that was used.
    error : float
        The probability of a literal agent's mistake, above 0 and below 1.

    Returns
    -------
    None
        `posterior` is updated in place.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> for meaning, signal in 5 * [(0, 0), (1, 1), (2, 2), (3, 3)]:
    ...     fp.observe_literal_speaker(posterior, meaning, signal, 0.06)
    >>> fp.get_class_shares(posterior).round(2).tolist()
    [0.0, 0.0, 1.0, 0.0, 0.0]
    """
    check_index("meaning", meaning, posterior.world.meaning_count)
    _check_event(posterior, signal, error)
    call_locked(operations.count_literal_observation, posterior, meaning, signal, error)


@jit_primitive_no_alloc
def observe_literal_listener(
    posterior: Posterior, context: IntVector, signal: int, guess: int, error: float
) -> None:
    """Learn that a literal listener heard `signal` and chose `guess`: multiply by L0.

    Parameters
    ----------
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.
    context : array_like of int
        Any number of distinct meanings.
    signal : int
        The signal that was used.
    guess : int
        The meaning that the listener chose, which must be in `context`.
    error : float
        The probability of a literal agent's mistake, above 0 and below 1.

    Returns
    -------
    None
        `posterior` is updated in place.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> fp.observe_literal_listener(posterior, [0, 1, 2], 0, 2, 0.06)
    >>> round(fp.get_log_evidence(posterior), 4)
    -1.0618
    """
    check_pragmatic_support(posterior.world)
    _check_event(posterior, signal, error)
    meanings = encode_context(posterior.world, context)
    if not is_in_context(meanings, guess):
        raise_integer_error("`guess` is {}, but it must be a meaning in `context`", guess, 0)
    event = Observation(L0, meanings, guess, signal, error, 0.0)
    call_locked(operations.observe_event, posterior, event, _NO_COST, True)


@jit_primitive_no_alloc
def observe_pragmatic_speaker(
    posterior: Posterior,
    context: IntVector,
    target: int,
    signal: int,
    error: float,
    rationality: float,
    cost: OptionalFloatVector = None,
) -> None:
    """Learn that a pragmatic speaker said `signal` for `target`: multiply by S1.

    In a world of over 300,000 languages, S1 must factor over signals: `context` may have at most
    three meanings, and `cost` must be equal for all signals.

    Parameters
    ----------
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.
    context : array_like of int
        Any number of distinct meanings.
    target : int
        The meaning that is expressed, which must be in `context`.
    signal : int
        The signal that was used.
    error : float
        The probability of a literal agent's mistake, above 0 and below 1.
    rationality : float
        The exponent of L0 in S1, from 0 to 1e6.
    cost : array_like, optional
        A cost for each signal, which multiplies its weight in S1 by exp(-cost).

    Returns
    -------
    None
        `posterior` is updated in place.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> fp.observe_pragmatic_speaker(posterior, [0, 2], 0, 0, 0.06, 3)
    >>> fp.observe_pragmatic_speaker(posterior, [0, 2], 2, 3, 0.06, 3)
    >>> fp.get_class_shares(posterior).round(2).tolist()
    [0.37, 0.63, 0.0, 0.0, 0.0]
    """
    world, is_cost_constant = posterior.world, True
    check_pragmatic_support(world)
    _check_event(posterior, signal, error)
    meanings = encode_context(world, context)
    check_target(meanings, target)
    check_rationality_and_cost(world, rationality, cost)
    for i in short_range(len(cost)):
        is_cost_constant &= cost[i] == cost[0]
    event = Observation(S1, meanings, target, signal, error, rationality)
    is_product = is_cost_constant and len(context) <= MAX_FACTORED_CONTEXT
    if not call_locked(operations.observe_event, posterior, event, cost, is_product):
        if not is_cost_constant:
            raise_integer_error(_COST_MESSAGE, world.language_count, 0)
        raise_integer_error(_LARGE_CONTEXT_MESSAGE, world.language_count, len(context))


@jit_primitive_no_alloc
def observe_listener_by_type(posterior: Posterior, signal: int, guess: int, error: float) -> None:
    """Learn that a partner, whose context is unknown, heard `signal` and chose `guess`.

    This multiplies by the mean of L0 over the contexts of the partner's type. The posterior is then
    hierarchical: over the language, the type of each partner, and the distribution θ of types.

    Parameters
    ----------
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.
    signal : int
        The signal that was used.
    guess : int
        The meaning that the listener chose.
    error : float
        The probability of a literal agent's mistake, above 0 and below 1.

    Returns
    -------
    None
        `posterior` is updated in place.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> for signal, guess in 10 * [(0, 0), (0, 1), (3, 2), (3, 3)]:
    ...     fp.observe_listener_by_type(posterior, signal, guess, 0.06)
    >>> fp.get_type_belief(posterior).round(2).tolist()
    [1.0, 0.0, 0.0]
    """
    check_pragmatic_support(posterior.world)
    _check_event(posterior, signal, error)
    check_index("guess", guess, posterior.world.meaning_count)
    event = Observation(L0_BY_TYPE, 0, guess, signal, error, 0.0)
    is_observed = call_locked(operations.observe_event, posterior, event, _NO_COST, True)
    _check_partner_count(posterior, is_observed)


@jit_primitive_no_alloc
def start_next_partner(posterior: Posterior) -> None:
    """Turn to a new partner, whose context type is another draw from θ.

    A posterior may have 100 partners, or 3 to 6 in a world of over 300,000 languages.

    Parameters
    ----------
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.

    Returns
    -------
    None
        `posterior` keeps what it has learned about the language and θ.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> for signal, guess in 10 * [(0, 0), (0, 1), (3, 2), (3, 3)]:
    ...     fp.observe_listener_by_type(posterior, signal, guess, 0.06)
    >>> fp.start_next_partner(posterior)
    >>> fp.get_type_belief(posterior).round(2).tolist()
    [0.42, 0.29, 0.29]
    """
    call_locked(operations.start_partner, posterior)


@jit_primitive_no_alloc
def observe_likelihood(posterior: Posterior, likelihood: FloatVector) -> None:
    """Multiply by any likelihood, in a world of at most 300,000 languages.

    Parameters
    ----------
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.
    likelihood : array_like
        A finite, non-negative number for each language, in the order of `fastevo.languages`.

    Returns
    -------
    None
        `posterior` is updated in place.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> fp.observe_likelihood(posterior, np.arange(256) == 27)
    >>> fp.get_class_shares(posterior).round(2).tolist()
    [0.0, 0.0, 1.0, 0.0, 0.0]
    """
    world = posterior.world
    check_pragmatic_support(world)
    values: Any = likelihood
    if not world.enumerated_tables:
        raise_integer_error(_LIKELIHOOD_MESSAGE, world.language_count, 0)
    if len(values) != world.language_count:
        raise_integer_error(
            "`likelihood` has the length {:,}, but there are {:,} languages",
            len(values),
            world.language_count,
        )
    for i in short_range(len(values)):
        if not 0 <= values[i] < np.inf:
            raise_float_error(
                "`likelihood[{}]` is {}, but it must be finite and not negative", i, values[i]
            )
    if not call_locked(operations.observe_values, posterior, values):
        raise_integer_error("`likelihood` is {} for every possible language", 0, 0)


@jit_primitive_no_alloc
def sample_language(rng: np.random.Generator, posterior: Posterior) -> Array:
    """Draw a language from a posterior, exactly.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.

    Returns
    -------
    numpy.ndarray
        The signal of each meaning.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> fp.sample_language(np.random.default_rng(1), posterior).tolist()
    [2, 3, 2, 3]
    """
    language = allocate_integers(posterior.world.meaning_count)
    call_locked(operations.sample_language, posterior, draw_generator_bits(rng), language)
    return wrap_result(language)


@jit_primitive_no_alloc
def sample_language_and_type(rng: np.random.Generator, posterior: Posterior) -> tuple[Array, int]:
    """Draw a language and the current partner's context type, from their joint posterior.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.

    Returns
    -------
    tuple of numpy.ndarray and int
        The signal of each meaning, and the type.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> fp.sample_language_and_type(np.random.default_rng(1), posterior)
    (array([2, 3, 2, 3]), 0)
    """
    language, bits = allocate_integers(posterior.world.meaning_count), draw_generator_bits(rng)
    context_type = call_locked(operations.sample_language_and_type, posterior, bits, language)
    _check_partner_count(posterior, context_type >= 0)
    return language, context_type


@jit_primitive_no_alloc
def find_map_language(rng: np.random.Generator, posterior: Posterior) -> Array:
    """Find the most probable language, with ties broken uniformly.

    Languages within about one part in 10⁹ of each other are tied. After `observe_listener_by_type`,
    this requires a world of at most 300,000 languages.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.

    Returns
    -------
    numpy.ndarray
        The signal of each meaning.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> fp.observe_literal_speaker(posterior, 0, 2, 0.06)
    >>> fp.find_map_language(np.random.default_rng(1), posterior).tolist()
    [2, 2, 2, 2]
    """
    language = allocate_integers(posterior.world.meaning_count)
    if not call_locked(operations.find_mode, posterior, draw_generator_bits(rng), language):
        raise_integer_error(_MODE_MESSAGE, posterior.world.language_count, 0)
    return wrap_result(language)


@jit_primitive_no_alloc
def get_class_shares(posterior: Posterior) -> Array:
    """Return the posterior probability of each class of languages.

    Parameters
    ----------
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.

    Returns
    -------
    numpy.ndarray
        The shares of degenerate, one-feature, compositional, hybrid and holistic languages.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> posterior = fp.create_posterior(fp.create_world("2x2", "uniform"))
    >>> (256 * fp.get_class_shares(posterior)).round(6).tolist()
    [4.0, 24.0, 8.0, 204.0, 16.0]
    """
    shares = allocate_floats(CLASS_COUNT)
    call_locked(operations.summarize_classes, posterior, shares)
    return wrap_result(shares)


@jit_primitive_no_alloc
def get_type_belief(posterior: Posterior) -> Array:
    """Return the posterior probability of each context type for the current partner.

    Just after `start_next_partner`, this is the expected θ.

    Parameters
    ----------
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.

    Returns
    -------
    numpy.ndarray
        The probabilities of first, second, mixed and, with three features, third.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> fp.get_type_belief(posterior).round(2).tolist()
    [0.33, 0.33, 0.33]
    """
    belief = allocate_floats(posterior.world.type_count)
    _check_partner_count(posterior, call_locked(operations.summarize_types, posterior, belief))
    return wrap_result(belief)


@jit_primitive
def get_log_evidence(posterior: Posterior) -> float:
    """Return the log of the prior probability of all observations so far.

    Parameters
    ----------
    posterior : Posterior
        The result of `create_posterior` or `copy_posterior`.

    Returns
    -------
    float
        The natural logarithm of the marginal likelihood.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> posterior = fp.create_posterior(fp.create_world("2x2"))
    >>> fp.observe_literal_speaker(posterior, 0, 2, 0.06)
    >>> round(float(np.exp(fp.get_log_evidence(posterior))), 6)
    0.25
    """
    shares = allocate_floats(CLASS_COUNT)
    return LN2 * call_locked(operations.summarize_classes, posterior, shares)

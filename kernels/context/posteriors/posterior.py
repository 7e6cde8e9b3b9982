"""The operations on a posterior that do not depend on its backend.

Each public function takes a `Posterior` first, and must be called through `call_locked`.
"""

from typing import Any

import numpy as np

from ...support.jit import Array, jit_alloc, jit_inline, jit_noinline
from ...support.objects import borrow_object
from ...support.rng import Bits, mix_bits, to_bounded_int
from ...support.vector_math import clear_rows, fill_array
from . import protocol
from .records import L0_BY_TYPE, Observation, PosteriorData, allocate_posterior


@jit_alloc
def create_prior(world: Any) -> Any:
    state = protocol.create_state(borrow_object(world.initial_tables), world)
    return _wrap_state(world, state, int(world.initial_tables == world.enumerated_tables))


@jit_alloc
def _wrap_state(world: Any, state: Any, is_enumerated: int) -> Any:
    counts = np.empty((world.meaning_count, world.signal_count), np.float64)
    clear_rows(counts)
    return allocate_posterior(PosteriorData(0, is_enumerated, 0, 0, 0.0, counts, world, state))


@jit_noinline
def _pass_counts(posterior: Any) -> None:
    protocol.observe_counts(posterior.state, posterior.literal_counts, posterior.literal_error)
    clear_rows(posterior.literal_counts)
    posterior.literal_error = 0.0


@jit_inline
def _apply_counts(posterior: Any) -> None:
    if posterior.literal_error:
        _pass_counts(posterior)


@jit_alloc
def copy_posterior(posterior: Any) -> Any:
    _apply_counts(posterior)
    state = protocol.copy_state(posterior.state)
    copy = _wrap_state(posterior.world, state, posterior.is_enumerated)
    copy.partner_count, copy.has_new_partner = posterior.partner_count, posterior.has_new_partner
    return copy


@jit_alloc
def _enumerate_state(posterior: Any) -> None:
    """Move the posterior of an enumerable world to the enumerated backend."""
    world, has_partner = posterior.world, posterior.partner_count > 0
    size = world.named_sets.shape[1]
    logs = np.empty((world.type_count if has_partner else 1, size), np.float64)
    joint = np.empty((len(world.thetas) if has_partner else 0, size), np.float64)
    protocol.export_state(posterior.state, logs, joint)
    posterior.state = protocol.import_state(
        borrow_object(world.enumerated_tables), world, logs, joint
    )
    posterior.is_enumerated = 1


@jit_inline
def _require_enumeration(posterior: Any) -> bool:
    """Use the enumerated backend, and return whether the world permits that."""
    if not posterior.is_enumerated and posterior.world.enumerated_tables:
        _enumerate_state(posterior)
    return posterior.is_enumerated == 1


@jit_alloc
def _add_partner(posterior: Any) -> None:
    if posterior.partner_count >= posterior.world.max_initial_partners:
        _require_enumeration(posterior)
    posterior.state = protocol.add_partner(posterior.state)
    posterior.partner_count, posterior.has_new_partner = posterior.partner_count + 1, 0


@jit_inline
def start_partner(posterior: Any) -> None:
    """Begin a block with a new partner, who is added to the state when first needed."""
    posterior.has_new_partner = posterior.partner_count > 0


@jit_inline
def count_literal_observation(posterior: Any, meaning: int, signal: int, error: float) -> None:
    if posterior.literal_error != error:
        _apply_counts(posterior)
        posterior.literal_error = error
    posterior.literal_counts[np.uint32(meaning), np.uint32(signal)] += 1


@jit_inline
def _update_partner(posterior: Any, is_required: bool) -> bool:
    """Add any new partner to the state. Return False if there would be too many."""
    if posterior.has_new_partner or (is_required and not posterior.partner_count):
        if posterior.partner_count >= posterior.world.max_partners:
            return False
        _add_partner(posterior)
    return True


@jit_inline
def observe_event(posterior: Any, observation: Observation, cost: Array, is_product: bool) -> bool:
    """Multiply by the likelihood of `observation`, and return whether that is possible.

    `is_product` is whether the likelihood is a product over signals.
    """
    if not (is_product or _require_enumeration(posterior)):
        return False
    _apply_counts(posterior)
    if observation.level == L0_BY_TYPE and not _update_partner(posterior, True):
        return False
    protocol.observe_event(posterior.state, observation, cost)
    return True


@jit_inline
def observe_values(posterior: Any, likelihood: Array) -> bool:
    """Multiply by `likelihood` in an enumerable world. Return False if no language would remain."""
    _require_enumeration(posterior)
    return protocol.observe_values(posterior.state, likelihood)


@jit_inline
def sample_language(posterior: Any, bits: Bits, language: Array) -> None:
    _apply_counts(posterior)
    protocol.sample_language(posterior.state, bits, language)


@jit_inline
def sample_language_and_type(posterior: Any, bits: Bits, language: Array) -> int:
    """Write a language to `language`, and return a type, or -1 if there are too many partners."""
    _apply_counts(posterior)
    if not _update_partner(posterior, False):
        return -1
    partner_type = protocol.sample_language(posterior.state, bits, language)
    if posterior.partner_count:
        return partner_type
    return to_bounded_int(mix_bits(bits, 1), posterior.world.type_count)[0]


@jit_inline
def find_mode(posterior: Any, bits: Bits, language: Array) -> bool:
    """Write the mode to `language`, and return whether the backend can find it."""
    if posterior.partner_count and not _require_enumeration(posterior):
        return False
    _apply_counts(posterior)
    protocol.find_mode(posterior.state, bits, language)
    return True


@jit_inline
def summarize_classes(posterior: Any, shares: Array) -> float:
    """Write the class shares to `shares`, and return log2 of the evidence."""
    _apply_counts(posterior)
    return protocol.summarize_state(posterior.state, False, shares)


@jit_inline
def summarize_types(posterior: Any, belief: Array) -> bool:
    """Write the belief over types to `belief`. Return False if there are too many partners."""
    if not posterior.partner_count:
        fill_array(belief, 1 / len(belief))
        return True
    _apply_counts(posterior)
    if not _update_partner(posterior, False):
        return False
    protocol.summarize_state(posterior.state, True, belief)
    return True

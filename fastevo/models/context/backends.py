"""The selection of a cell's inference backend, which depends only on the cell's parameters."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ...errors import InputError, format_size
from ...options.parsers import Label
from . import enumerated_backend, factored_backend
from .priors import Partners, compute_default_bits
from .trellis import compute_excess_bits
from .world import MAX_ENUMERATED_LANGUAGES, World

MAX_EXCESS_BITS = 16
MAX_FAST_EXCESS_BITS = 8
MAX_TABLE_ENTRIES = 2**22  # over all components of the speaker's posterior


class InferenceBackend(NamedTuple):
    """A kernel, with the functions that build its inputs and estimate its memory."""

    run_chain: Any
    build_model_tables: Callable[..., Any]
    estimate_table_bytes: Callable[[World], int]  # for each setting of error and rationality
    estimate_community_bytes: Callable[[World, Partners], int]
    estimate_working_bytes: Callable[[World, Partners], int]  # for each thread


# Each backend's module defines a name for every field.
ENUMERATED, FACTORED = (
    InferenceBackend(*(getattr(module, name) for name in InferenceBackend._fields))
    for module in (enumerated_backend, factored_backend)
)
# The same numbers as ENUMERATED, from tables that each run builds for itself.
COMPACT = ENUMERATED._replace(
    build_model_tables=partial(enumerated_backend.build_model_tables, is_compact=True),
    estimate_table_bytes=lambda _: 0,
)
MIN_COMPACT_SETTINGS = 8  # fewer cost little, and so a fingerprint covers the shared tables
MAX_COMPACT_RUNS = 12  # for each setting; a shared table costs about this many compact ones


def should_use_compact_tables(world: World, setting_count: int, run_count: int) -> bool:
    """Return whether COMPACT is faster, for this many settings of error and rationality."""
    has_few_runs = run_count <= MAX_COMPACT_RUNS * setting_count
    return world.size == 256 and setting_count >= MIN_COMPACT_SETTINGS and has_few_runs


def compute_max_partners(world: World) -> int:
    """Return the factored backend's limit on partners in `world`, with unshared context."""
    entries, partner_count = len(world.signals) << len(world.meanings), 0
    while entries * len(world.type_pairs) ** (partner_count + 1) <= MAX_TABLE_ENTRIES:
        partner_count += 1
    return partner_count


def _format_excess_error(world: World, excess: float) -> str:
    return (
        f"with {world}, `class_bits` must give no class over {MAX_EXCESS_BITS} bits more "
        "than hybrid, nor compositional that much more than holistic, but the excess is "
        f"{excess:g} bits: inference would not be exact"
    )


def check_excess_bits(world: World, class_bits: str) -> None:
    """Raise InputError if a class that is computed as a remainder would be inexact."""
    if (excess := compute_excess_bits(world, class_bits)) > MAX_EXCESS_BITS:
        raise InputError(_format_excess_error(world, excess))


def _explain_unsupported(
    world: World, prior: Label, excess: float, partners: Partners
) -> str | None:
    """Return why the factored backend cannot simulate a cell, or None if it can."""
    if prior != "classes":
        return (
            f"`prior` {prior} needs a weight for every language, which limits a world to "
            f"{MAX_ENUMERATED_LANGUAGES:,} languages, and {world} has {world.size:,}; "
            "only the prior classes supports more"
        )
    if excess > MAX_EXCESS_BITS:
        return _format_excess_error(world, excess)
    if not partners.shared and partners.partner_count > compute_max_partners(world):
        return (
            f"with {world} and unshared context, a speaker may have at most "
            f"{compute_max_partners(world)} `partners`. {partners.partner_count} would need a "
            f"posterior for each of {len(world.type_pairs)}^{partners.partner_count} sequences of "
            f"types, and {format_size(factored_backend.estimate_working_bytes(world, partners))} "
            "for each thread"
        )
    return None


@lru_cache(maxsize=1024)
def select_backend(
    world: World, prior: Label, class_bits: str | None, partners: Partners
) -> InferenceBackend:
    """Return the faster backend that supports these parameters, or raise InputError."""
    if world.size <= 256:
        return ENUMERATED
    excess = compute_excess_bits(
        world, class_bits or ",".join(map(str, compute_default_bits(world)))
    )
    reason = _explain_unsupported(world, prior, excess, partners)
    if not world.is_enumerable:
        if reason:
            raise InputError(reason)
        return FACTORED
    if reason or excess > MAX_FAST_EXCESS_BITS:
        return ENUMERATED
    enumerated_time = enumerated_backend.estimate_round_nanoseconds(world, partners)
    factored_time = factored_backend.estimate_round_nanoseconds(world, partners)
    return FACTORED if factored_time < enumerated_time else ENUMERATED

"""The enumerated backend's input tables, and estimates of its time and memory."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np

from ...kernels.context.enumerated.community import Community
from ...kernels.context.enumerated.compact_tables import EMPTY_LAYOUT, compile_table_builder
from ...kernels.context.enumerated.pragmatics import TYPE_COUNT, Tables, enumerate_tables
from ...kernels.context.enumerated.run import ModelTables
from ...kernels.context.enumerated.run import run_chain as run_chain
from ...kernels.support.threads import map_on_threads
from ..arrays import allocate_aligned, stack_padded
from .compact_layout import build_compact_layout
from .priors import Partners, build_community_prior, compute_language_bits, count_community_states
from .world import World


def get_table_shape(world: World) -> tuple[int, int, int]:
    return (
        len(world.pairs) + TYPE_COUNT * len(world.meanings),
        len(world.signals),
        world.padded_size,
    )


def estimate_table_bytes(world: World) -> int:
    return 28 * int(np.prod(get_table_shape(world)))


def estimate_community_bytes(world: World, partners: Partners) -> int:
    return 60 * partners.partner_count * count_community_states(*partners)


def estimate_working_bytes(world: World, partners: Partners) -> int:
    return world.padded_size * (32 * count_community_states(*partners) + 120)


def estimate_round_nanoseconds(world: World, partners: Partners) -> float:
    """Estimate the time of one round, in a generation of 90 rounds."""
    community_cost = partners.partner_count * count_community_states(*partners) / 90
    return world.size * (0.3 if partners.shared else 0.6 + community_cost)


@lru_cache(maxsize=1)
def build_likelihood_tables(
    world: World, settings: tuple[tuple[float, float], ...], threads: int
) -> Tables:
    """Return the likelihood tables for each (error, rationality) in `settings`."""
    count, (observation_count, signal_count, language_count) = len(settings), get_table_shape(world)
    observation_shape = (count, observation_count, signal_count, language_count)
    pair_shape = (count, len(world.pairs), signal_count, language_count)
    tables = Tables(
        log_l0=allocate_aligned(observation_shape, np.float64),
        log_s1=allocate_aligned(observation_shape, np.float64),
        l0=allocate_aligned(observation_shape, np.float32),
        s1=allocate_aligned(pair_shape, np.float32),
        by_language=allocate_aligned(
            (count, language_count, len(world.pairs) + observation_count, signal_count), np.float32
        ),
        underflows=np.zeros(len(settings), bool),
    )
    space = world.space
    pool = ThreadPoolExecutor(threads)
    try:
        list(
            pool.map(
                lambda index: enumerate_tables(space, *settings[index], tables, index), range(count)
            )
        )
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for the compiler
    return tables


def build_model_tables(
    world: World,
    settings: tuple[tuple[float, float], ...],
    priors: list[Any],
    communities: list[Partners],
    threads: int,
    is_compact: bool = False,
) -> ModelTables:
    """With `is_compact`, each run builds its own likelihood tables."""
    log_priors = np.full((len(priors), world.padded_size), -np.inf)
    log_priors[:, : world.size] = [-compute_language_bits(world, *prior) for prior in priors]
    return ModelTables(
        np.pad(world.groups, (0, world.padded_size - world.size)).astype(np.uint8),
        build_likelihood_tables(world, () if is_compact else settings, threads),
        # On a thread, so that Ctrl-C does not wait for the compiler.
        map_on_threads(lambda _: compile_table_builder(), [None])[0] if is_compact else 0,
        build_compact_layout(world) if is_compact else EMPTY_LAYOUT,
        np.array([rationality for _, rationality in settings], float),
        log_priors,
        Community(
            *map(stack_padded, zip(*(build_community_prior(*c) for c in communities), strict=True))
        ),
    )

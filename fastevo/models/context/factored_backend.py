"""The factored backend's input tables, and estimates of its time and memory."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...jobs.specification import Array
from ...kernels.context.factored.records import LANES, MAX_PENDING
from ...kernels.context.factored.run import ModelTables, Tables
from ...kernels.context.factored.run import run_chain as run_chain
from ..arrays import stack_padded
from .priors import Partners, build_sequence_prior
from .trellis import build_class_prior, build_set_tables
from .world import World

RANGE_BITS = 1000  # the pending rounds' common factors must stay in this float64 range


def count_packs(world: World, partners: Partners) -> int:
    """Return the number of packs in the speaker's posterior, with its last partner."""
    return 1 if partners.shared else int(len(world.type_pairs) ** (partners.partner_count - 1))


def estimate_table_bytes(world: World) -> int:
    return 8 * (7 * len(world.pairs) + 3 * LANES * len(world.meanings)) << len(world.meanings)


def estimate_community_bytes(world: World, partners: Partners) -> int:
    return 200 * count_packs(world, partners)


def estimate_working_bytes(world: World, partners: Partners) -> int:
    table_count = 4 * count_packs(world, partners) + 2 * (partners.partner_count // LANES + 2)
    return 8 * LANES * table_count * len(world.signals) << len(world.meanings)


def estimate_round_nanoseconds(world: World, partners: Partners) -> float:
    """Estimate the time of one round."""
    type_count, partner_count = len(world.type_pairs), partners.partner_count
    mean_packs = (
        0.5
        if partners.shared
        else (type_count**partner_count - 1) / (type_count - 1) / partner_count
    )
    return 300 + mean_packs * (0.3 * 3 ** len(world.meanings) + 5 * len(world.compositional))


def _apply_elementwise(function: Callable[[float], float], values: Array) -> Array:
    """Apply `function` to the few `values` in Python, since NumPy varies by CPU."""
    return np.array([*map(function, values.ravel().tolist())]).reshape(values.shape)


_apply_exp2 = partial(_apply_elementwise, partial(pow, 2.0))


def _stack_encodings(logs: Array, *powers: float) -> Array:
    return np.array([_apply_exp2(logs), logs, *(_apply_exp2(power * logs) for power in powers)])


@lru_cache(maxsize=2)
def _index_patterns(world: World) -> tuple[Array, Array, list[Array]]:
    """Return the pattern of each [pair, set] and [meaning, set and lane], and the latter patterns.

    A pattern says whether a set contains the target, and each distractor. That of one context is
    2 * target + distractor. The list has an array [context, pattern] for each number of contexts.
    """
    sets = np.arange(1 << len(world.meanings))
    target, distractor = (sets >> meanings[:, None] & 1 for meanings in world.pairs.T)
    by_type = np.empty((len(world.meanings), len(sets), LANES), np.intp)
    patterns: list[Array] = []
    offsets: dict[int, int] = {}  # by the number of contexts
    for meaning, lane in np.ndindex(len(by_type), LANES):
        start, end = world.type_pairs[min(lane, len(world.type_pairs) - 1)]
        pairs = start + np.flatnonzero(world.pairs[start:end, 0] == meaning)
        shifts = 1 + np.arange(len(pairs))[:, None]
        if len(pairs) not in offsets:
            offsets[len(pairs)] = sum(pattern.shape[1] for pattern in patterns)
            bits = np.arange(2 << len(pairs))
            patterns.append(2 * (bits & 1) + (bits >> shifts & 1))
        bits = target[pairs[0]] + (distractor[pairs] << shifts).sum(0)
        by_type[meaning, :, lane] = offsets[len(pairs)] + bits
    return 2 * target + distractor, by_type.reshape(len(by_type), -1), patterns


def _build_setting_tables(world: World, error: float, rationality: float) -> Tables:
    """Return the tables for one `error` and `rationality`.

    In a context, a likelihood depends only on whether a signal's set contains the target and
    whether it contains the distractor.
    """
    signal_count = len(world.signals)
    pair_patterns, type_patterns, patterns = _index_patterns(world)
    l0 = np.array([[0.5, error], [1 - error, 0.5]])  # eq. 4
    log_l0 = _apply_elementwise(math.log2, l0 / l0.max())

    # Eq. 3. The fraction of contexts that contain a meaning is equal for all types, so it is
    # omitted.
    by_type = np.concatenate([l0.take(pattern).mean(0) for pattern in patterns])
    log_by_type = _apply_elementwise(math.log2, by_type / by_type.max())

    # S1 divided by its maximum. It is uniform where the two meanings share a signal.
    powers = rationality * log_l0
    normaliser = 2 ** powers[1, 0] + 2 ** powers[0, 1] + (signal_count - 2) * 2 ** powers[0, 0]
    together, neither = math.log2(normaliser / signal_count), powers[0, 0]
    # The factor `neither` is assigned to the more probable meaning's signal, so that no table entry
    # ever increases.
    used = np.array([[0, powers.min() - neither], [0, together]]).clip(max=0)
    common = np.array([[0, 0], [neither, together]]).clip(max=0)
    if error > 0.5:
        used, common = used.T, common.T
    s1 = _apply_exp2(powers)
    return Tables(
        evidence=np.array(math.log2((1 - error) * (signal_count - 1) / error)),
        l0_by_pair=_stack_encodings(log_l0.ravel(), rationality).take(pair_patterns, 1),
        l0_by_type=_stack_encodings(log_by_type, rationality).take(type_patterns, 1),
        s1_used=_stack_encodings((used - common).ravel()).take(pair_patterns, 1),
        s1_common=_stack_encodings(common.ravel()).take(pair_patterns, 1),
        max_pending=np.array(min(MAX_PENDING, int(RANGE_BITS / max(-common.min(), 1)))),
        l1=s1 / (s1 + s1.T),  # eq. 5
    )


@lru_cache(maxsize=1)
def _build_likelihood_tables(world: World, settings: tuple[tuple[float, float], ...]) -> Tables:
    return Tables(
        *map(stack_padded, zip(*(_build_setting_tables(world, *s) for s in settings), strict=True))
    )


def build_model_tables(
    world: World,
    settings: tuple[tuple[float, float], ...],
    priors: list[Any],
    communities: list[Partners],
    threads: int,
) -> ModelTables:
    return ModelTables(
        build_set_tables(world),
        _build_likelihood_tables(world, settings),
        np.stack([build_class_prior(world, class_bits) for _, class_bits in priors]),
        stack_padded(
            [build_sequence_prior(len(world.type_pairs), partners) for partners in communities]
        ),
    )

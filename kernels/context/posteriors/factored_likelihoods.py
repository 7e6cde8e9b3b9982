"""An observation's likelihood as a product over signals.

An entry has a header, and then four tables over [set * lanes + lane]: the used signal's factor as
LINEAR and LOGS, then likewise the common factor of every signal. See `Agent`.
"""

from typing import Any

import numpy as np

from ...support.intrinsics import count_bits
from ...support.jit import Array, jit_alloc, jit_inline
from ...support.loops import short_range
from ...support.memory import allocate_aligned_zeros
from ...support.simd import WIDTH
from ...support.vector_math import compute_exp2
from ..factored.records import LANES, LINEAR, LOGS
from .likelihoods import compute_log_s1, tabulate_log_l0
from .records import L0_BY_TYPE, S1, Observation

MAX_FACTORED_CONTEXT = 3  # for S1
LOG_SCALE, MIN_COMMON_BITS = range(2)  # the header: log2 of the omitted and the smallest factor


@jit_inline
def get_table_slice(index: int, size: int) -> slice:
    return slice(WIDTH + index * size, WIDTH + (index + 1) * size)


@jit_alloc
def _factor_s1(
    world: Any, observation: Observation, no_cost: Array, used: Array, common: Array
) -> None:
    """Write the log2 factors of S1 in a context of at most three meanings.

    At most one signal then names several of them, so the normaliser of S1 is a function of that
    signal's set alone. Each column is a language in which signal 0 names a subset of the context,
    and the other meanings have distinct signals.
    """
    context, target = observation.context, 1 << observation.meaning
    table, column_count = tabulate_log_l0(world, observation, 0), 1 << count_bits(context)
    log_l0, subsets = np.empty((world.signal_count, WIDTH), np.float64), np.empty(WIDTH, np.int64)
    subset = 0
    for column in short_range(WIDTH):
        subsets[column], log_l0[0, column], others = subset, table[subset], context ^ subset
        for signal in short_range(1, world.signal_count):
            log_l0[signal, column] = table[others & -others]
            others &= others - 1
        subset = (subset - context) & context
    log_s1, peak, mass = compute_log_s1(log_l0, observation.rationality, no_cost)

    # Every language names each meaning once, so an offset for a meaning scales all of them equally.
    # The offsets make the common factors at most 1.
    distractor_offset = target_offset = 0.0
    for column in short_range(1, column_count):
        subset = subsets[column]
        common[subset] = observation.rationality * (peak[0] - peak[column]) + mass[0] - mass[column]
        if not subset & target:
            distractor_offset = max(distractor_offset, common[subset] / count_bits(subset))
    for column in short_range(column_count):
        subset = subsets[column]
        if subset & target:
            excess = common[subset] - distractor_offset * (count_bits(subset) - 1)
            target_offset = max(target_offset, excess)
    for column in short_range(column_count):
        subset = subsets[column]
        offset = distractor_offset * count_bits(subset & ~target) + target_offset * (
            subset & target > 0
        )
        used[subset] = log_s1[0, column] - common[subset]
        used[subset] += distractor_offset * (count_bits(context) - 1) + target_offset
        common[subset] -= offset
    for subset in short_range(len(used)):
        used[subset], common[subset] = used[subset & context], common[subset & context]


@jit_alloc
def build_likelihood(world: Any, observation: Observation, no_cost: Array) -> Array:
    """Return the entry for `observation`, scaled so that no table of a posterior can increase."""
    lanes = LANES if observation.level == L0_BY_TYPE else 1
    size = lanes << world.meaning_count
    entry = allocate_aligned_zeros(WIDTH + 4 * size, np.float64)
    used, common = entry[get_table_slice(LOGS, size)], entry[get_table_slice(2 + LOGS, size)]
    if observation.level == S1:
        _factor_s1(world, observation, no_cost, used, common)
    else:
        for lane in short_range(lanes):
            table = tabulate_log_l0(world, observation, min(lane, world.type_count - 1))
            for subset in short_range(len(table)):
                used[lanes * subset + lane] = table[subset]
    peak = -np.inf
    for i in short_range(size):
        peak = max(peak, used[i] + common[i])
        entry[MIN_COMMON_BITS] = min(entry[MIN_COMMON_BITS], common[i])
    entry[LOG_SCALE] = peak
    linear_used = entry[get_table_slice(LINEAR, size)]
    linear_common = entry[get_table_slice(2 + LINEAR, size)]
    for i in range(size):
        used[i] -= peak
        linear_used[i], linear_common[i] = (
            compute_exp2(min(used[i], 1000.0)),
            compute_exp2(common[i]),
        )
    return entry

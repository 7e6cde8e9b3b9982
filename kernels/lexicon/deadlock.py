"""Detection of consensus, in which all agents speak the same forms, and of deadlock."""

import math

from ..support.intrinsics import count_trailing_zeros
from ..support.jit import Array, jit_inline, jit_no_alloc
from ..support.simd import (
    WIDTH,
    broadcast,
    get_lane_indices,
    load_vector,
    maximum,
    reduce_max,
    select_if_greater,
)
from ..support.vector_math import fill_array, mask_uint16
from .argmax_cache import get_mask_index
from .population import (
    MIN_ENTRY,
    LookupTable,
    count_mask_words,
    get_entry_index,
    get_key_slot,
    get_slot,
    get_strength,
)

MAX_ESCAPE_PROBABILITY = 1e-9


@jit_no_alloc
def has_consensus(production: LookupTable, active_count: int) -> bool:
    """Return whether all agents speak the same form for each active meaning."""
    for agent in range(1, production.agents):
        for meaning in range(active_count):
            if (
                production.choice[get_key_slot(production, agent, meaning)]
                != production.choice[meaning]
            ):
                return False
    return True


@jit_inline
def find_second_strength(
    production: LookupTable, agent: int, meaning: int, form: int, form_count: int
) -> float:
    """Return the largest strength for `meaning` among the active forms other than `form`."""
    entry_start, scale_start = (
        get_entry_index(production, agent, meaning, 0),
        get_slot(production, agent, 0),
    )
    maxima = zero = broadcast(0.0)
    for start in range(0, form_count, WIDTH):
        distance = get_lane_indices() + broadcast(float(start - form))
        strengths = load_vector(production.entries, entry_start + start) * load_vector(
            production.scale, scale_start + start
        )
        maxima = maximum(maxima, select_if_greater(distance * distance, zero, strengths, zero))
    return reduce_max(maxima)


@jit_inline
def update_scale_threshold(
    production: LookupTable, agent: int, form: int, best: float, second: float, thresholds: Array
) -> None:
    """Raise the threshold of `form` to the scale at which the strength `best` falls to `second`."""
    slot = get_slot(production, agent, form)
    threshold = production.scale[slot] * second / best * (1 + 1e-9)  # a margin for rounding
    thresholds[slot] = max(thresholds[slot], threshold)


@jit_inline
def sum_homonym_weights(
    production: LookupTable, meaning: int, form: int, active_count: int, weights: Array
) -> float:
    """Sum the `weights` of the meanings other than `meaning` for which agent 0 speaks `form`."""
    total = 0.0
    for word in range(count_mask_words(active_count)):
        bits = production.argmax_mask[get_mask_index(production, word, 0, form)]
        while bits:
            homonym = 64 * word + count_trailing_zeros(bits)
            total += weights[homonym] if homonym != meaning else 0.0
            bits &= bits - 1
    return total


@jit_no_alloc
def compute_escape_bound(
    production: LookupTable,
    interpretation: LookupTable,
    active_count: int,
    eta: float,
    weights: Array,
    scale_thresholds: Array,
) -> float:
    """Return an upper bound on the probability that any agent in a consensus ever changes a form.

    Let a meaning have the fraction p of the weight of all meanings with its form. It loses that
    form only after K consecutive hearings of the others, each with probability q = 1 - p. Hearing
    the meaning itself leaves its entry at 1 - eta or more and increases the required streak by one,
    so the probability is at most q^K + q^(K+1) + ... = q^K / p.

    Also set each form's element of `scale_thresholds` to the scale at which one more hearing could
    change a choice.
    """
    fill_array(scale_thresholds, 0)
    probability, log_eta = 0.0, math.log(eta)
    for meaning in range(active_count):
        form = mask_uint16(production.choice[meaning])
        homonym_weight = sum_homonym_weights(production, meaning, form, active_count, weights)
        if homonym_weight == 0:
            continue
        odds = weights[meaning] / homonym_weight  # p / q
        log_q = -math.log1p(odds)
        for agent in range(production.agents):
            best = get_strength(production, agent, meaning, form)
            second = find_second_strength(production, agent, meaning, form, active_count)
            update_scale_threshold(production, agent, form, best * eta, second, scale_thresholds)
            if probability < MAX_ESCAPE_PROBABILITY:  # above it, the exact value is not needed
                column_scale = interpretation.scale[get_slot(production, agent, meaning)]
                # An entry that decays to MIN_ENTRY becomes 0, regardless of the other forms.
                decay_ratio = max(second * column_scale, MIN_ENTRY) / min(
                    best * column_scale, 1 - eta
                )
                streak_length = math.ceil(math.log(decay_ratio) / log_eta)
                probability += (1 + 1 / odds) * math.exp(streak_length * log_q)
    return probability if probability < MAX_ESCAPE_PROBABILITY else 1.0

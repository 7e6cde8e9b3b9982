"""Communicability, and the score that ends a stage (section 4)."""

from ..support.jit import Array, Record, jit_inline, jit_no_alloc
from .argmax_cache import (
    AGREEMENT,
    SUCCESS,
    UPPER_BOUND,
    count_distinct_forms,
    extend_choices,
    rebuild_choice_counts,
    reset_choices,
)
from .population import LookupTable, copy_transposed


@jit_inline
def count_triples(agent_count: int, active_count: int, score_type: int) -> int:
    """Return the denominator of a score. AGREEMENT also pairs each agent with itself."""
    return (
        agent_count * (agent_count if score_type == AGREEMENT else agent_count - 1) * active_count
    )


@jit_no_alloc
def compute_target_score(setting: Record, active_count: int, is_last: bool) -> int:
    """Return the minimum score that reaches theta or, if `is_last`, exceeds the target."""
    total = count_triples(
        setting.agents, active_count, AGREEMENT if setting.use_agreement else SUCCESS
    )
    score = max(0, int(total * (setting.target if is_last else setting.theta)) - 1)
    while score / total <= setting.target if is_last else score / total < setting.theta:
        score += 1
    return score


@jit_inline
def to_upper_bound_score(success_count: int, agent_count: int) -> int:
    """Return the minimum UPPER_BOUND score that allows `success_count` successes."""
    return -(-success_count // (agent_count - 1))


@jit_inline
def get_next_stage_size(setting: Record, stage_sizes: Array, active_count: int) -> int:
    """Return the number of meanings in the stage after the one with `active_count`.

    If `stage_sizes` is empty, the stages follow `setting.start` and `setting.step`.
    """
    if len(stage_sizes) == 0:
        return min(active_count + setting.step if active_count else setting.start, setting.meanings)
    for size in stage_sizes:
        if size > active_count:
            return min(size, setting.meanings)
    return setting.meanings


@jit_no_alloc
def count_successes(production: LookupTable, interpretation: LookupTable, active_count: int) -> int:
    """Rebuild `interpretation`, which is stale under UPPER_BOUND, and return the SUCCESS score."""
    copy_transposed(production, interpretation, 0, active_count, active_count)
    reset_choices(interpretation)
    rebuild_choice_counts(production, active_count)
    return extend_choices(interpretation, production, (0, active_count), (0, active_count), SUCCESS)


@jit_no_alloc
def compute_communicability(
    production: LookupTable,
    interpretation: LookupTable,
    active_count: int,
    score: int,
    score_type: int,
) -> float:
    """Convert `score` to communicability.

    This does not affect later games, so `trace` plays the same games as `frontier`.
    """
    if score_type == UPPER_BOUND:
        score = count_successes(production, interpretation, active_count)
    return score / count_triples(production.agents, active_count, score_type)


@jit_inline
def compute_mean_homonyms(production: LookupTable, active_count: int) -> float:
    """Return the number of active meanings minus distinct forms, averaged over agents."""
    return (
        active_count * production.agents
        - count_distinct_forms(production, active_count, active_count)
    ) / production.agents

"""The hot loops, which play games within one stage. `game` is an index into the game buffer."""

from typing import NamedTuple

from ..support.jit import Array, jit_inline, jit_no_alloc
from .argmax_cache import (
    AGREEMENT,
    SUCCESS,
    UPPER_BOUND,
    can_become_argmax,
    get_spoken_form,
    is_argmax,
    is_dirty,
    is_one_to_one,
    mark_dirty,
    recompute_dirty_keys,
)
from .game_sampling import get_game
from .population import LookupTable, apply_inhibition, apply_scale, count_mask_words, get_slot


class Stage(NamedTuple):
    """The values that are constant within a stage."""

    production: LookupTable
    interpretation: LookupTable
    game_buffer: Array
    eta: float
    active_count: int


@jit_inline
def rescale_after_game(stage: Stage, game: int) -> None:
    """Apply the scale factors of the row and the column that `game` updated.

    Reading the game from the buffer again frees registers in the caller.
    """
    speaker, hearer, meaning = get_game(stage.game_buffer, game)
    form = get_spoken_form(stage.production, speaker, meaning)
    apply_scale(stage.production, stage.interpretation, hearer, form, stage.active_count)
    apply_scale(stage.interpretation, stage.production, hearer, meaning, stage.active_count)


class DirtyState(NamedTuple):
    """A summary of the cached choices that may be out of date."""

    production_length: int  # the length of the production table's dirty queue
    interpretation_length: int  # the length of the interpretation table's dirty queue
    min_deficit: int  # the score deficit that remains if every dirty choice gains the maximum


@jit_inline
def invalidate_choices(
    stage: Stage,
    dirty: DirtyState,
    hearer: int,
    form: int,
    meaning: int,
    may_be_argmax: bool,
    word_count: int,
    score_type: int,
) -> DirtyState:
    """Mark the choices of `hearer` that hearing `form` for `meaning` may have changed."""
    production, interpretation = stage.production, stage.interpretation
    # The maximum that one changed choice can add to the score.
    max_gain = (
        1
        if score_type == UPPER_BOUND
        else (production.agents - 1) * (2 if score_type == AGREEMENT else 1)
    )
    # Near the target score, most games cannot change any choice.
    if (
        score_type == SUCCESS
        and word_count == 1
        and is_one_to_one(production, interpretation, hearer, form, meaning)
    ):
        return dirty
    production_length, dirty_meaning_count = mark_dirty(
        production, hearer, meaning, form, may_be_argmax, word_count, dirty.production_length
    )
    if score_type != SUCCESS:
        return DirtyState(production_length, 0, dirty.min_deficit - max_gain * dirty_meaning_count)
    may_be_argmax = is_argmax(interpretation, hearer, form, meaning)
    interpretation_length, dirty_form_count = mark_dirty(
        interpretation,
        hearer,
        form,
        meaning,
        may_be_argmax,
        word_count,
        dirty.interpretation_length,
    )
    return DirtyState(
        production_length,
        interpretation_length,
        dirty.min_deficit - max_gain * (dirty_meaning_count + dirty_form_count),
    )


@jit_inline
def recompute_dirty_choices(
    stage: Stage,
    dirty: DirtyState,
    meaning_count: int,
    form_count: int,
    word_count: int,
    score_type: int,
) -> int:
    """Recompute the dirty choices of both tables, and return the change in the score."""
    production, interpretation = stage.production, stage.interpretation
    score_change = recompute_dirty_keys(
        production,
        interpretation,
        dirty.production_length,
        form_count,
        word_count,
        score_type,
    )
    if score_type == SUCCESS:
        score_change += recompute_dirty_keys(
            interpretation,
            production,
            dirty.interpretation_length,
            meaning_count,
            word_count,
            score_type,
        )
    return score_change


@jit_inline
def run_game_loop(
    stage: Stage, game: int, end_game: int, score_deficit: int, word_count: int, score_type: int
) -> tuple[int, int]:
    """Play the language game of section 3, in which a speaker speaks and a hearer learns."""
    production, interpretation, eta = stage.production, stage.interpretation, stage.eta
    while game < end_game and score_deficit > 0:
        dirty = DirtyState(0, 0, score_deficit)
        while True:
            speaker, hearer, meaning = get_game(stage.game_buffer, game)
            if is_dirty(production, speaker, meaning, word_count):
                break
            game += 1
            form = get_spoken_form(production, speaker, meaning)
            may_be_argmax = can_become_argmax(
                production, interpretation, hearer, meaning, form, eta
            )
            needs_rescale = apply_inhibition(
                production, interpretation, hearer, form, meaning, eta, score_type == SUCCESS
            )
            dirty = invalidate_choices(
                stage, dirty, hearer, form, meaning, may_be_argmax, word_count, score_type
            )
            if needs_rescale:
                rescale_after_game(stage, game - 1)
                break
            if dirty.min_deficit <= 0 or game == end_game:
                break
        score_deficit -= recompute_dirty_choices(
            stage, dirty, stage.active_count, stage.active_count, word_count, score_type
        )
    return game, score_deficit


@jit_no_alloc
def play_games(
    stage: Stage, game: int, end_game: int, score_deficit: int, score_type: int
) -> tuple[int, int]:
    """Play up to `end_game`, or to the exact game at which the score has gained `score_deficit`.

    Return the index of the next game and the remaining deficit.
    """
    word_count = count_mask_words(stage.active_count)
    # The compiler specializes the inlined loop for each set of constant arguments.
    if word_count == 1 and score_type == UPPER_BOUND:
        return run_game_loop(stage, game, end_game, score_deficit, 1, UPPER_BOUND)
    if word_count == 1 and score_type == SUCCESS:
        return run_game_loop(stage, game, end_game, score_deficit, 1, SUCCESS)
    return run_game_loop(stage, game, end_game, score_deficit, word_count, score_type)


@jit_no_alloc
def run_consensus_fast_path(
    stage: Stage, game: int, end_game: int, scale_thresholds: Array
) -> tuple[int, bool]:
    """Play games under consensus, while the spoken form's scale is above its threshold.

    No choice can change meanwhile, so none is checked. Return the index of the next game, and
    whether the fast path may continue. It returns after rescaling, which keeps the loop's variables
    in registers.
    """
    production = stage.production
    while game < end_game:
        _, hearer, meaning = get_game(stage.game_buffer, game)
        form = get_spoken_form(production, 0, meaning)
        slot = get_slot(production, hearer, form)
        if production.scale[slot] <= scale_thresholds[slot]:
            return game, False
        game += 1
        if apply_inhibition(
            production, stage.interpretation, hearer, form, meaning, stage.eta, False
        ):
            scale_thresholds[slot] /= production.scale[slot]
            rescale_after_game(stage, game - 1)
            break
    return game, True

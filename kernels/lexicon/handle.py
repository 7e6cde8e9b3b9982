"""The state behind the lexicon primitives: the kernel's tables, for one operation at a time.

Unlike in a built-in run, the lexicons may be rectangular, and every entry is initialized at the
start. Choices stay dirty between calls, until one is needed. No function here checks its arguments.
"""

from typing import NamedTuple

import numba
import numpy as np
from numba import types

from ..support.handles import Handle, borrow_target, define_handle_constructor, load_target
from ..support.jit import Array, Record, jit_alloc, jit_inline, jit_no_alloc
from ..support.memory import allocate_aligned
from ..support.primitive import jit_primitive_no_alloc
from ..support.rng import Bits
from ..support.vector_math import fill_array, mask_uint16, pad_length
from .argmax_cache import (
    AGREEMENT,
    SUCCESS,
    UPPER_BOUND,
    can_become_argmax,
    count_distinct_forms,
    extend_choices,
    find_argmax,
    get_spoken_form,
    reset_choices,
    switch_choice,
)
from .deadlock import find_second_strength, has_consensus, update_scale_threshold
from .games import DirtyState, invalidate_choices, recompute_dirty_choices
from .population import (
    LookupTable,
    activate_candidates,
    apply_inhibition,
    apply_scale,
    copy_transposed,
    count_mask_words,
    create_table,
    get_entry_index,
    get_key_slot,
    get_slot,
    get_strength,
    get_transposed_index,
    initialize_entries,
)
from .run import HEARINGS_PER_CHECK
from .stages import count_triples

STATUS = np.dtype(
    [(name, "i8") for name in ("form_count", "meaning_count", "active_forms", "active_meanings")]
    + [(name, "i8") for name in ("word_count", "score_type", "score", "updates_until_check")]
    # These are the fields of `DirtyState`. `max_score` assumes that each dirty choice gains most.
    + [(name, "i8") for name in ("production_length", "interpretation_length", "max_score")]
    # `bounds` has upper bounds on success and on agreement; that which is not tracked is infinite.
    + [("bounds", "f8", (2,)), ("denominator", "f8"), ("last_threshold", "f8")]
    # The entries of `interpretation` are current only if `has_transposed`.
    + [(name, "?") for name in ("inhibit_hidden", "use_fast_path", "has_transposed", "interprets")],
    align=True,
)


class Tables(NamedTuple):
    production: LookupTable
    interpretation: LookupTable
    scale_thresholds: Array  # [form slot]: under consensus, above these no choice can change
    status: Array  # STATUS[1]


_FLOATS, _INTS = types.float64[::1], types.int64[::1]
_TABLE_TYPE = types.NamedTuple(
    [*[types.int64] * 3, *[_FLOATS] * 3, types.int16[::1], _INTS, types.int32[::1], *[_INTS] * 3],
    LookupTable,
)
_TABLES_TYPE = types.NamedTuple(
    [_TABLE_TYPE, _TABLE_TYPE, _FLOATS, numba.from_dtype(STATUS)[::1]], Tables
)


class Lexicons(Handle, target=_TABLES_TYPE):
    """A population's lexicons: for each agent, a matrix of associations [form, meaning].

    `create_lexicons` returns one, and the other lexicon primitives read or modify it.
    """


_create_handle = define_handle_constructor(Lexicons)


@jit_alloc
def allocate_lexicons(agent_count: int, form_count: int, meaning_count: int) -> Lexicons:
    status_array = np.zeros(1, STATUS)
    status_array[0].form_count, status_array[0].meaning_count = form_count, meaning_count
    width, height = pad_length(form_count), pad_length(meaning_count)
    size = agent_count * width * height
    production = create_table(agent_count, form_count, height, allocate_aligned(size, np.float64))
    interpretation = create_table(
        agent_count, meaning_count, width, allocate_aligned(size, np.float64)
    )
    scale_thresholds = np.zeros(len(production.scale))
    return _create_handle(Tables(production, interpretation, scale_thresholds, status_array))


@jit_no_alloc
def initialize_lexicons(lexicons: Lexicons, noise: float, stream: Bits) -> None:
    tables = borrow_target(lexicons)
    production, status = tables.production, tables.status[0]
    initialize_entries(production, 0, status.meaning_count, status.form_count, noise, stream)
    status.score_type, status.inhibit_hidden = UPPER_BOUND, True
    activate_entries(tables, status.form_count, status.meaning_count)
    add_choices(tables, 0, 0)


@jit_no_alloc
def update_transposed(tables: Tables) -> None:
    """Make the entries of `interpretation` current, and keep them so."""
    status = tables.status[0]
    copy_transposed(
        tables.production, tables.interpretation, 0, status.meaning_count, status.form_count
    )
    status.has_transposed = True


@jit_no_alloc
def activate_entries(tables: Tables, form_count: int, meaning_count: int) -> None:
    """Increase the numbers of active forms and meanings. `add_choices` must follow."""
    production, interpretation, status = tables.production, tables.interpretation, tables.status[0]
    forms, meanings, whole = status.active_forms, status.active_meanings, status.inhibit_hidden
    activate_candidates(production, interpretation, forms, form_count, meanings, whole)
    activate_candidates(interpretation, production, meanings, meaning_count, forms, whole)
    status.active_forms, status.active_meanings = form_count, meaning_count
    status.word_count = count_mask_words(max(form_count, meaning_count))


@jit_no_alloc
def add_choices(tables: Tables, first_form: int, first_meaning: int) -> None:
    """Extend the choices to the active forms and meanings from these. (0, 0) recomputes all."""
    production, interpretation, status = tables.production, tables.interpretation, tables.status[0]
    score, score_type = status.score, status.score_type
    if first_form == 0:
        reset_choices(production)
        reset_choices(interpretation)
        score = 0
    forms, meanings = (first_form, status.active_forms), (first_meaning, status.active_meanings)
    score += extend_choices(production, interpretation, meanings, forms, score_type)
    if score_type == SUCCESS:
        if not status.has_transposed:
            update_transposed(tables)
        score += extend_choices(interpretation, production, forms, meanings, score_type)
    set_score(tables, score, score_type)


@jit_inline
def set_max_score(status: Record, max_score: int, score_type: int) -> None:
    status.max_score = max_score
    status.bounds[int(score_type == AGREEMENT)] = max_score / status.denominator


@jit_inline
def set_score(tables: Tables, score: int, score_type: int) -> None:
    """Record the score, while no choice is dirty."""
    status, agent_count = tables.status[0], tables.production.agents
    status.score, status.score_type = score, score_type
    status.denominator = count_triples(agent_count, status.active_meanings, score_type)
    if score_type == UPPER_BOUND:
        status.denominator /= agent_count - 1  # NaN for one agent
    status.bounds[0] = status.bounds[1] = np.inf
    set_max_score(status, score, score_type)
    status.updates_until_check = HEARINGS_PER_CHECK * agent_count * status.active_meanings
    status.use_fast_path = False


@jit_inline
def recompute_choices(lexicons: Lexicons, word_count: int, score_type: int) -> None:
    tables = load_target(lexicons)
    status = tables.status[0]
    dirty = DirtyState(status.production_length, status.interpretation_length, 0)
    status.score += recompute_dirty_choices(
        tables, dirty, status.active_meanings, status.active_forms, word_count, score_type
    )
    status.production_length = status.interpretation_length = 0
    set_max_score(status, status.score, score_type)


@jit_primitive_no_alloc
def refresh_choices(lexicons: Lexicons) -> None:
    """Recompute the dirty choices, which makes the score exact."""
    status = borrow_target(lexicons).status[0]
    # The compiler specializes the inlined code for each set of constant arguments.
    if status.word_count == 1 and status.score_type == UPPER_BOUND:
        recompute_choices(lexicons, 1, UPPER_BOUND)
    elif status.word_count == 1 and status.score_type == SUCCESS:
        recompute_choices(lexicons, 1, SUCCESS)
    else:
        recompute_choices(lexicons, status.word_count, status.score_type)


@jit_primitive_no_alloc
def rescale_lexicon(lexicons: Lexicons, agent: int, form: int, meaning: int) -> None:
    tables = borrow_target(lexicons)
    production, interpretation, status = tables.production, tables.interpretation, tables.status[0]
    if status.use_fast_path:
        slot = get_slot(production, agent, form)
        tables.scale_thresholds[slot] /= production.scale[slot]
    apply_scale(production, interpretation, agent, form, status.active_meanings)
    apply_scale(interpretation, production, agent, meaning, status.active_forms)


@jit_inline
def update_and_invalidate(
    lexicons: Lexicons,
    agent: int,
    form: int,
    meaning: int,
    eta: float,
    word_count: int,
    score_type: int,
) -> None:
    """Apply lateral inhibition, and mark the choices that it may have changed."""
    tables = load_target(lexicons)
    production, interpretation, status = tables.production, tables.interpretation, tables.status[0]
    may_be_argmax = can_become_argmax(production, interpretation, agent, meaning, form, eta)
    needs_rescale = apply_inhibition(
        production, interpretation, agent, form, meaning, eta, status.has_transposed
    )
    dirty = DirtyState(status.production_length, status.interpretation_length, -status.max_score)
    dirty = invalidate_choices(
        tables, dirty, agent, form, meaning, may_be_argmax, word_count, score_type
    )
    status.production_length = dirty.production_length
    set_max_score(status, -dirty.min_deficit, score_type)
    if score_type == SUCCESS:
        status.interpretation_length = dirty.interpretation_length
    if needs_rescale:
        rescale_lexicon(lexicons, agent, form, meaning)


@jit_no_alloc
def select_update_path(lexicons: Lexicons) -> None:
    """Switch to a cheaper score type or to the fast path, if the population allows it."""
    tables = borrow_target(lexicons)
    production, status = tables.production, tables.status[0]
    forms, meanings = status.active_forms, status.active_meanings
    refresh_choices(lexicons)
    score, score_type = status.score, status.score_type
    if score_type == SUCCESS:
        bound = count_distinct_forms(production, meanings, forms)
        if bound / (production.agents * meanings) <= status.last_threshold:
            score, score_type = bound, UPPER_BOUND  # which would have decided the last comparison
    set_score(tables, score, score_type)
    status.has_transposed = score_type == SUCCESS or status.interprets
    if score_type != SUCCESS and has_consensus(production, meanings):
        status.use_fast_path = True
        status.updates_until_check //= HEARINGS_PER_CHECK  # for when a threshold is reached
        fill_array(tables.scale_thresholds, 0)
        for agent in range(production.agents):
            for meaning in range(meanings):
                form = get_spoken_form(production, agent, meaning)
                best = get_strength(production, agent, meaning, form)
                second = find_second_strength(production, agent, meaning, form, forms)
                update_scale_threshold(
                    production, agent, form, best, second, tables.scale_thresholds
                )


@jit_primitive_no_alloc
def run_general_update(lexicons: Lexicons, agent: int, form: int, meaning: int, eta: float) -> None:
    status = borrow_target(lexicons).status[0]
    agent, form, meaning = mask_uint16(agent), mask_uint16(form), mask_uint16(meaning)
    word_count, score_type = status.word_count, status.score_type
    if word_count == 1 and score_type == UPPER_BOUND:
        update_and_invalidate(lexicons, agent, form, meaning, eta, 1, UPPER_BOUND)
    elif word_count == 1 and score_type == SUCCESS:
        update_and_invalidate(lexicons, agent, form, meaning, eta, 1, SUCCESS)
    else:
        update_and_invalidate(lexicons, agent, form, meaning, eta, word_count, score_type)
    status.use_fast_path = False
    status.updates_until_check -= 1
    if status.updates_until_check < 0:
        select_update_path(lexicons)


@jit_inline
def update_lexicon(lexicons: Lexicons, agent: int, form: int, meaning: int, eta: float) -> None:
    """Apply lateral inhibition. Most games of a deadlocked run take the fast path."""
    tables = load_target(lexicons)
    production, status = tables.production, tables.status[0]
    slot = get_slot(production, agent, form)
    if not (
        status.use_fast_path
        and form == get_spoken_form(production, agent, meaning)
        and production.scale[slot] * eta > tables.scale_thresholds[slot]
    ):
        run_general_update(lexicons, agent, form, meaning, eta)
    elif apply_inhibition(
        production, tables.interpretation, agent, form, meaning, eta, status.has_transposed
    ):
        rescale_lexicon(lexicons, agent, form, meaning)


@jit_inline
def find_meaning(tables: Tables, agent: int, form: int) -> int:
    status = tables.status[0]
    if not status.interprets:  # The first call pays for the transposed entries.
        status.interprets = True
        update_transposed(tables)
    return find_argmax(tables.interpretation, agent, form, status.active_meanings)


@jit_inline
def is_known_below(tables: Tables, threshold: float, agreement: bool, or_equal: bool) -> bool:
    """Return whether communicability cannot pass `threshold`, whatever the dirty choices are."""
    bound: float = tables.status[0].bounds[int(agreement)]
    return bound < threshold if or_equal else bound <= threshold


@jit_no_alloc
def measure_communicability(lexicons: Lexicons, agreement: bool) -> float:
    tables = borrow_target(lexicons)
    status, score_type = tables.status[0], AGREEMENT if agreement else SUCCESS
    refresh_choices(lexicons)
    if status.score_type != score_type:
        status.score_type = score_type
        add_choices(tables, 0, 0)
    return status.score / status.denominator


@jit_no_alloc
def apply_all_scales(
    table: LookupTable, transposed: LookupTable, count: int, key_count: int
) -> None:
    for agent in range(table.agents):
        for candidate in range(count):
            if table.scale[get_slot(table, agent, candidate)] != 1:
                apply_scale(table, transposed, agent, candidate, key_count)


@jit_no_alloc
def resize_active_region(
    lexicons: Lexicons, form_count: int, meaning_count: int, inhibit_hidden: bool
) -> None:
    tables = borrow_target(lexicons)
    production, interpretation, status = tables.production, tables.interpretation, tables.status[0]
    refresh_choices(lexicons)
    forms, meanings = status.active_forms, status.active_meanings
    is_growing = form_count >= forms and meaning_count >= meanings
    if not (is_growing and inhibit_hidden and status.inhibit_hidden):
        # Make each entry its association, and start from no active entry. Unlike a division by the
        # scales, this preserves ties among the hidden entries.
        apply_all_scales(production, interpretation, forms, meanings)
        apply_all_scales(interpretation, production, meanings, forms)
        activate_entries(tables, status.form_count, status.meaning_count)
        fill_array(production.scale, 0)
        fill_array(interpretation.scale, 0)
        status.active_forms = status.active_meanings = forms = meanings = 0
        status.inhibit_hidden = inhibit_hidden
    activate_entries(tables, form_count, meaning_count)
    add_choices(tables, forms, meanings)


@jit_inline
def get_factor(table: LookupTable, slot: int, is_key_active: bool, inhibit_hidden: bool) -> float:
    """Return the inhibition of a candidate that is not yet part of its entry for a key."""
    if table.scale[slot] == 0 or not (is_key_active or inhibit_hidden):
        return 1.0
    return table.scale[slot] * (1.0 if is_key_active else table.applied_scale[slot])


@jit_no_alloc
def read_matrix(lexicons: Lexicons, agent: int, matrix: Array) -> None:
    """Write all associations of `agent`, active or not, to `matrix`."""
    tables = borrow_target(lexicons)
    production, interpretation, status = tables.production, tables.interpretation, tables.status[0]
    hidden = status.inhibit_hidden
    for form in range(status.form_count):
        form_slot, is_active = get_slot(production, agent, form), form < status.active_forms
        for meaning in range(status.meaning_count):
            matrix[form, meaning] = (
                production.entries[get_entry_index(production, agent, meaning, form)]
                * get_factor(production, form_slot, meaning < status.active_meanings, hidden)
                * get_factor(
                    interpretation, get_key_slot(production, agent, meaning), is_active, hidden
                )
            )


@jit_no_alloc
def recompute_agent_choices(
    table: LookupTable,
    transposed: LookupTable,
    agent: int,
    key_count: int,
    candidate_count: int,
    score_type: int,
) -> int:
    """Recompute the choices of `agent` in `table`, and return the change in the score."""
    score_change = 0
    for key in range(key_count):
        best = find_argmax(table, agent, key, candidate_count)
        score_change += switch_choice(
            table, transposed, agent, key, best, count_mask_words(key_count), score_type
        )
    return score_change


@jit_no_alloc
def write_matrix(lexicons: Lexicons, agent: int, matrix: Array) -> None:
    """Replace all associations of `agent`."""
    tables = borrow_target(lexicons)
    production, interpretation, status = tables.production, tables.interpretation, tables.status[0]
    forms, meanings, score_type = status.active_forms, status.active_meanings, status.score_type
    refresh_choices(lexicons)
    for form in range(status.form_count):
        for meaning in range(status.meaning_count):
            value = matrix[form, meaning]
            production.entries[get_entry_index(production, agent, meaning, form)] = value
            interpretation.entries[get_transposed_index(production, agent, meaning, form)] = value
    for table, count in ((production, forms), (interpretation, meanings)):
        for slot in range(get_slot(table, agent, 0), get_slot(table, agent, count)):
            table.scale[slot] = table.applied_scale[slot] = 1
    status.score += recompute_agent_choices(
        production, interpretation, agent, meanings, forms, score_type
    )
    if score_type == SUCCESS:
        status.score += recompute_agent_choices(
            interpretation, production, agent, forms, meanings, score_type
        )
    set_max_score(status, status.score, score_type)
    status.use_fast_path = False

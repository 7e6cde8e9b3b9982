"""A population's lexicons, and lateral inhibition.

A game multiplies a row and a column by eta. Here it changes only their two scale factors:

    sigma[form, meaning] = entry * (the form's scale) * (the meaning's scale)

Production and interpretation are symmetric, so each is a `LookupTable`: for a key, an agent chooses
the candidate with the largest association. The arrays are flat, since index arithmetic is much of a
game's cost. A slot is the flat index of an agent's form or meaning.

An entry is not initialized until it becomes active. Its initial value depends only on its indices,
and the inhibition that it has received meanwhile follows from its row and column.
"""

from typing import NamedTuple

import numpy as np

from ..support.jit import Array, jit_alloc, jit_inline, jit_no_alloc
from ..support.loops import short_range
from ..support.memory import allocate_aligned
from ..support.rng import Bits, advance_state, mix_bits, to_uniform
from ..support.simd import WIDTH, load_transposed, load_vector, store_vector
from ..support.vector_math import copy_array, fill_array, mask_uint16, pad_length
from .limits import INDEX_BITS

MIN_SCALE = 2.0**-100
MIN_ENTRY = 2.0**-880  # below this, entry * scale could be a denormal, which is very slow


class LookupTable(NamedTuple):
    """The lexicons for production (key: meaning, candidate: form) or interpretation (reversed)."""

    agents: int
    width: int  # the number of candidates, padded to a multiple of WIDTH
    height: int | None  # likewise for keys; None if square, which saves the hot loops two registers
    entries: Array  # [key slot, candidate]
    scale: Array  # [candidate slot]; 0 while the candidate is inactive
    applied_scale: Array  # [candidate slot]: the product of the scales applied to its entries
    # argmax_cache.py maintains the remaining fields.
    choice: Array  # [key slot]: the cached argmax
    argmax_mask: Array  # [word, agent, candidate]: a bit for each key with this choice
    choice_counts: Array  # [key, candidate]: the number of agents with this choice
    dirty_mask: Array  # [word, agent]: a bit for each key whose choice may be out of date
    dirty_queue: Array  # the same bits, as a list of (packed word and agent, bits)
    changes: Array  # a list of packed (agent, key, new choice)


@jit_inline
def count_mask_words(key_count: int) -> int:
    """Return the number of 64-bit words in a mask of `key_count` bits."""
    return (key_count + 63) >> 6


@jit_inline
def resolve_height(height: int | None, width: int) -> int:
    return width if height is None else height


@jit_alloc
def create_table(
    agent_count: int, candidate_count: int, height: int | None, entries: Array
) -> LookupTable:
    """Return a table in which every candidate is inactive. `entries` need not be initialized."""
    width = pad_length(candidate_count)
    key_count = resolve_height(height, width)
    slot_count, key_slot_count = agent_count * width, agent_count * key_count
    word_count = count_mask_words(max(key_count, width))  # the same for the transposed table
    table = LookupTable(
        agent_count,
        width,
        height,
        entries,
        allocate_aligned(slot_count, np.float64),
        np.empty(slot_count, np.float64),
        np.empty(key_slot_count, np.int16),
        np.empty(word_count * slot_count, np.int64),
        np.empty(key_count * width, np.int32),
        np.empty(word_count * agent_count, np.int64),
        np.empty(2 * (key_slot_count + 1), np.int64),
        np.empty(key_slot_count + 1, np.int64),
    )
    fill_array(table.scale, 0)
    fill_array(table.dirty_mask, 0)
    return table


@jit_inline
def get_slot(table: LookupTable, agent: int, candidate: int) -> int:
    return agent * mask_uint16(table.width) + candidate


@jit_inline
def get_key_slot(table: LookupTable, agent: int, key: int) -> int:
    """Return the slot of `key`, which is also its slot as a candidate of the transposed table."""
    return agent * mask_uint16(resolve_height(table.height, table.width)) + key


@jit_inline
def get_entry_index(table: LookupTable, agent: int, key: int, candidate: int) -> int:
    return get_key_slot(table, agent, key) * mask_uint16(table.width) + candidate


@jit_inline
def get_transposed_index(table: LookupTable, agent: int, key: int, candidate: int) -> int:
    """Return the index of an entry of `table` in the entries of the transposed table."""
    height = resolve_height(table.height, table.width)
    return get_slot(table, agent, candidate) * mask_uint16(height) + key


@jit_inline
def get_strength(table: LookupTable, agent: int, key: int, candidate: int) -> float:
    """Return an association, up to a factor that is common to all candidates of `key`."""
    return (
        table.entries[get_entry_index(table, agent, key, candidate)]
        * table.scale[get_slot(table, agent, candidate)]
    )


@jit_no_alloc
def initialize_entries(
    production: LookupTable,
    active_count: int,
    meaning_count: int,
    form_count: int,
    noise: float,
    stream: Bits,
) -> None:
    """Set the entries outside the square of `active_count` to identity plus noise (section 3.2).

    Columns are filled to a multiple of WIDTH. The extra entries have the scale 0, and keep their
    initial values until they become active.
    """
    for agent in range(production.agents):
        for meaning in range(meaning_count):
            column_start = get_entry_index(production, agent, meaning, 0)
            position = (agent << INDEX_BITS | meaning) << INDEX_BITS
            first_form = pad_length(active_count) if meaning < active_count else 0
            fill_noise(
                production.entries[
                    column_start + first_form : column_start + pad_length(form_count)
                ],
                noise,
                stream,
                position + first_form,
            )
            if active_count <= meaning < form_count:
                production.entries[column_start + meaning] += 1


@jit_inline
def fill_noise(entries: Array, noise: float, stream: Bits, position: int) -> None:
    state = advance_state(stream, position)
    for i in range(len(entries)):
        entries[i] = noise * to_uniform(mix_bits(state, 0))
        state = advance_state(state, 1)


@jit_no_alloc
def copy_transposed(
    production: LookupTable,
    interpretation: LookupTable,
    active_count: int,
    meaning_count: int,
    form_count: int,
) -> None:
    """Copy the entries outside the square of `active_count` to `interpretation`, transposed.

    The copy makes rows contiguous for searching. Whole blocks are copied, whose inactive entries
    have the scale 0.
    """
    width, copied_count = mask_uint16(production.width), active_count // WIDTH * WIDTH
    for agent in range(production.agents):
        for form in short_range(0, form_count, WIDTH):
            for meaning in short_range(
                copied_count if form < copied_count else 0, meaning_count, WIDTH
            ):
                block_start = get_entry_index(production, agent, meaning, form)
                rows = load_transposed(
                    production.entries, block_start, width, meaning_count - meaning
                )
                for i in range(WIDTH):
                    store_vector(
                        interpretation.entries,
                        get_transposed_index(production, agent, meaning, form + i),
                        rows[i],
                    )


@jit_no_alloc
def copy_table(
    target: LookupTable, source: LookupTable, active_count: int, include_entries: bool
) -> None:
    """Copy `source` to `target`. No key may be dirty."""
    copy_array(target.scale, source.scale)
    copy_array(target.applied_scale, source.applied_scale)
    copy_array(target.choice, source.choice)
    copy_array(target.argmax_mask, source.argmax_mask)
    copy_array(target.choice_counts, source.choice_counts)
    for agent in range(source.agents if include_entries else 0):
        for key in range(active_count):
            start = get_entry_index(source, agent, key, 0)
            for offset in range(start, start + active_count, WIDTH):
                store_vector(target.entries, offset, load_vector(source.entries, offset))


@jit_inline
def apply_inhibition(
    production: LookupTable,
    interpretation: LookupTable,
    hearer: int,
    form: int,
    meaning: int,
    eta: float,
    update_transposed: bool,
) -> bool:
    """Apply lateral inhibition (section 3), and return whether the scales are near underflow."""
    row_scale: float = production.scale[get_slot(production, hearer, form)] * eta
    column_scale: float = interpretation.scale[get_key_slot(production, hearer, meaning)] * eta
    production.scale[get_slot(production, hearer, form)] = row_scale
    interpretation.scale[get_key_slot(production, hearer, meaning)] = column_scale
    entry_index = get_entry_index(production, hearer, meaning, form)
    reinforced = production.entries[entry_index] * (1 / eta) + (1 - eta) / (
        row_scale * column_scale
    )
    production.entries[entry_index] = reinforced
    if update_transposed:
        interpretation.entries[get_transposed_index(production, hearer, meaning, form)] = reinforced
    return row_scale * column_scale < MIN_SCALE


@jit_inline
def multiply_entry(
    table: LookupTable, transposed: LookupTable, agent: int, key: int, candidate: int, factor: float
) -> None:
    """Multiply an entry by `factor` in both tables, flushing values up to MIN_ENTRY to 0."""
    for entries, entry_index in (
        (table.entries, get_entry_index(table, agent, key, candidate)),
        (transposed.entries, get_transposed_index(table, agent, key, candidate)),
    ):
        product = entries[entry_index] * factor
        entries[entry_index] = product if product > MIN_ENTRY else 0.0


@jit_no_alloc
def apply_scale(
    table: LookupTable, transposed: LookupTable, agent: int, candidate: int, key_count: int
) -> None:
    """Multiply the scale of `candidate` into its entries, and reset the scale to 1."""
    slot = get_slot(table, agent, candidate)
    for key in range(key_count):
        multiply_entry(table, transposed, agent, key, candidate, table.scale[slot])
    applied_scale = table.applied_scale[slot] * table.scale[slot]
    table.applied_scale[slot] = applied_scale if applied_scale > MIN_ENTRY else 0.0
    table.scale[slot] = 1


@jit_no_alloc
def activate_candidates(
    table: LookupTable,
    transposed: LookupTable,
    active_count: int,
    new_count: int,
    key_count: int,
    inhibit_whole: bool,
) -> None:
    """Activate the candidates from `active_count` up to `new_count`, after `initialize_entries`.

    `key_count` keys are already active. With `inhibit_whole`, their new entries receive the scales
    that were applied while those were inactive. Otherwise they are divided by the current scales,
    which cancels that inhibition.
    """
    for agent in range(table.agents):
        for candidate in range(active_count, new_count):
            candidate_slot = get_slot(table, agent, candidate)
            table.scale[candidate_slot] = table.applied_scale[candidate_slot] = 1
            for key in range(key_count):
                slot = get_key_slot(table, agent, key)
                factor = (
                    transposed.applied_scale[slot] if inhibit_whole else 1 / transposed.scale[slot]
                )
                if factor != 1:
                    multiply_entry(table, transposed, agent, key, candidate, factor)

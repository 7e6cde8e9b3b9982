"""A cache of each agent's choices (argmaxes), and an integer score that gives communicability.

Whether a game changes a choice is unpredictable, and a mispredicted branch costs more than the
game. A game therefore only marks the affected keys as dirty, without a branch. Dirty keys are
recomputed together, before one is spoken and before they could raise the score to its target.
"""

import numpy as np

from ..support.intrinsics import count_bits, count_trailing_zeros
from ..support.jit import jit_inline, jit_no_alloc
from ..support.loops import short_range
from ..support.vector_math import fill_array, find_product_argmax, mask_uint16
from .limits import INDEX_BITS
from .population import (
    LookupTable,
    count_mask_words,
    get_entry_index,
    get_key_slot,
    get_slot,
    get_strength,
)

type Span = tuple[int, int]  # the start and the stop of a range of indices

# The score types, by what they count:
SUCCESS = 0  # triples (speaker, different hearer, meaning) in which the hearer understands
AGREEMENT = 1  # triples (agent, any agent, meaning) with equal forms, for 1 - Greenberg's B
UPPER_BOUND = 2  # each speaker's distinct forms, which bound SUCCESS and need no hearers


@jit_inline
def locate_bit(key: int, word_count: int) -> tuple[int, int]:
    """Return the index of the word, and of the bit in it, that represents `key` in a mask."""
    return (key >> 6, key & 63) if word_count > 1 else (0, key)


@jit_inline
def get_mask_index(table: LookupTable, word: int, agent: int, candidate: int) -> int:
    return get_slot(table, mask_uint16(word) * mask_uint16(table.agents) + agent, candidate)


@jit_inline
def is_unused(table: LookupTable, agent: int, candidate: int, word_count: int) -> bool:
    """Return whether `agent` chooses `candidate` for no key."""
    keys: int = table.argmax_mask[get_mask_index(table, 0, agent, candidate)]
    for word in short_range(1, word_count):
        keys |= table.argmax_mask[get_mask_index(table, word, agent, candidate)]
    return keys == 0


@jit_inline
def update_counts(
    table: LookupTable,
    transposed: LookupTable,
    agent: int,
    key: int,
    candidate: int,
    sign: int,
    word_count: int,
    score_type: int,
) -> int:
    """Add (`sign` 1) or remove (`sign` -1) a choice, and return the change in the score."""
    word, bit = locate_bit(key, word_count)
    was_unused = is_unused(table, agent, candidate, word_count)
    table.argmax_mask[get_mask_index(table, word, agent, candidate)] ^= 1 << bit
    if score_type == UPPER_BOUND:
        return sign * (was_unused if sign > 0 else is_unused(table, agent, candidate, word_count))
    count: int = table.choice_counts[get_slot(table, key, candidate)] + sign
    table.choice_counts[get_slot(table, key, candidate)] = count
    if score_type == AGREEMENT:
        return sign * (2 * count - sign)  # the change in count**2
    is_mutual = transposed.choice[get_slot(table, agent, candidate)] == key
    partner_count: int = transposed.choice_counts[get_key_slot(table, candidate, key)] - is_mutual
    return sign * partner_count


@jit_inline
def switch_choice(
    table: LookupTable,
    transposed: LookupTable,
    agent: int,
    key: int,
    candidate: int,
    word_count: int,
    score_type: int,
) -> int:
    """Make `candidate` the choice of `agent` for `key`, and return the change in the score."""
    current = mask_uint16(table.choice[get_key_slot(table, agent, key)])
    removal_change = update_counts(
        table, transposed, agent, key, current, -1, word_count, score_type
    )
    table.choice[get_key_slot(table, agent, key)] = candidate
    return removal_change + update_counts(
        table, transposed, agent, key, candidate, 1, word_count, score_type
    )


@jit_inline
def find_argmax(table: LookupTable, agent: int, key: int, candidate_count: int) -> int:
    """Return the strongest active candidate for `key`: the maximum likelihood rule (section 3)."""
    entry_start, scale_start = get_entry_index(table, agent, key, 0), get_slot(table, agent, 0)
    return mask_uint16(
        find_product_argmax(table.entries, entry_start, table.scale, scale_start, candidate_count)
    )


@jit_inline
def get_spoken_form(production: LookupTable, speaker: int, meaning: int) -> int:
    """Return the cached form of `speaker` for `meaning`, which must not be dirty."""
    return mask_uint16(production.choice[get_key_slot(production, speaker, meaning)])


@jit_inline
def is_dirty(table: LookupTable, agent: int, key: int, word_count: int) -> bool:
    word, bit = locate_bit(key, word_count)
    bits: int = table.dirty_mask[word * mask_uint16(table.agents) + agent]
    return bits >> bit & 1 != 0


@jit_inline
def is_one_to_one(
    production: LookupTable, interpretation: LookupTable, agent: int, form: int, meaning: int
) -> bool:
    """Return whether `agent` maps `form` and `meaning` to each other, and nothing else to either.

    It requires masks of one word.
    """
    meanings = production.argmax_mask[get_slot(production, agent, form)]
    forms = interpretation.argmax_mask[get_key_slot(production, agent, meaning)]
    return (meanings ^ 1 << (meaning & 63)) | (forms ^ 1 << (form & 63)) == 0


@jit_inline
def enqueue_keys(table: LookupTable, queue_length: int, packed_agent: int, bits: int) -> int:
    """Append the key mask `bits` to the dirty queue unless it is 0, and return the queue's length.

    It always writes, and advances conditionally, to avoid a branch.
    """
    table.dirty_queue[np.uint64(queue_length)], table.dirty_queue[np.uint64(queue_length + 1)] = (
        packed_agent,
        bits,
    )
    return queue_length + 2 * (bits != 0)


@jit_inline
def is_argmax(table: LookupTable, agent: int, key: int, candidate: int) -> bool:
    """Return whether `candidate` is at least as strong as the cached choice for `key`."""
    current = mask_uint16(table.choice[get_key_slot(table, agent, key)])
    return get_strength(table, agent, key, candidate) >= get_strength(table, agent, key, current)


@jit_inline
def can_become_argmax(
    table: LookupTable, transposed: LookupTable, agent: int, key: int, candidate: int, eta: float
) -> bool:
    """Return whether `candidate` could be the argmax for `key` after `agent` hears the pair.

    Testing before `apply_inhibition` avoids a data dependency on its result.
    """
    current = mask_uint16(table.choice[get_key_slot(table, agent, key)])
    current_strength = get_strength(table, agent, key, current) * (1 - 1e-12)  # rounding margin
    gap = current_strength - get_strength(table, agent, key, candidate)
    return gap * transposed.scale[get_key_slot(table, agent, key)] <= (1 - eta) / eta


@jit_inline
def mark_dirty(
    table: LookupTable,
    agent: int,
    key: int,
    candidate: int,
    may_be_argmax: bool,
    word_count: int,
    queue_length: int,
) -> tuple[int, int]:
    """Mark the keys whose choice may have changed after `agent` heard (`key`, `candidate`).

    These are the other keys whose choice is `candidate` and, if `may_be_argmax`, `key` itself
    unless its choice is already `candidate`. Return the queue's length and the number of newly
    dirty keys.
    """
    dirty_count, (key_word, bit) = 0, locate_bit(key, word_count)
    for word in range(word_count):
        key_mask = int(may_be_argmax & (word == key_word)) << bit
        mask_index = mask_uint16(word) * mask_uint16(table.agents) + agent
        bits = (
            table.argmax_mask[get_mask_index(table, word, agent, candidate)] ^ key_mask
        ) & ~table.dirty_mask[mask_index]
        table.dirty_mask[mask_index] |= bits
        queue_length = enqueue_keys(table, queue_length, word << INDEX_BITS | agent, bits)
        dirty_count += count_bits(bits)
    return queue_length, dirty_count


@jit_inline
def recompute_dirty_keys(
    table: LookupTable,
    transposed: LookupTable,
    queue_length: int,
    candidate_count: int,
    word_count: int,
    score_type: int,
) -> int:
    """Recompute the choice for each key in the dirty queue, and return the change in the score."""
    read_index = change_count = score_change = 0
    while read_index < queue_length:
        packed_agent, bits = (
            table.dirty_queue[np.uint64(read_index)],
            table.dirty_queue[np.uint64(read_index + 1)],
        )
        read_index += 2
        agent, word = (
            mask_uint16(packed_agent),
            mask_uint16(packed_agent >> INDEX_BITS) if word_count > 1 else 0,
        )
        key = 64 * word + (count_trailing_zeros(bits) & 63)
        queue_length = enqueue_keys(table, queue_length, packed_agent, bits & (bits - 1))
        table.dirty_mask[word * mask_uint16(table.agents) + agent] = 0
        best = find_argmax(table, agent, key, candidate_count)
        table.changes[np.uint64(change_count)] = agent << 2 * INDEX_BITS | key << INDEX_BITS | best
        change_count += best != table.choice[get_key_slot(table, agent, key)]
    # This is a separate loop because switching right after each search can be 20% slower.
    for i in short_range(change_count):
        change = table.changes[np.uint64(i)]
        agent, key = mask_uint16(change >> 2 * INDEX_BITS), mask_uint16(change >> INDEX_BITS)
        score_change += switch_choice(
            table, transposed, agent, key, mask_uint16(change), word_count, score_type
        )
    return score_change


@jit_no_alloc
def extend_choices(
    table: LookupTable,
    transposed: LookupTable,
    new_keys: Span,
    new_candidates: Span,
    score_type: int,
) -> int:
    """Update the choices after `new_keys` and `new_candidates` have become active.

    Return the change in the score.
    """
    score_change, word_count = 0, count_mask_words(new_keys[1])
    for agent in range(mask_uint16(table.agents)):
        for candidate in range(*new_candidates):
            for key in range(mask_uint16(new_keys[0])):
                current = mask_uint16(table.choice[get_key_slot(table, agent, key)])
                if get_strength(table, agent, key, mask_uint16(candidate)) > get_strength(
                    table, agent, key, current
                ):
                    score_change += switch_choice(
                        table,
                        transposed,
                        agent,
                        key,
                        mask_uint16(candidate),
                        word_count,
                        score_type,
                    )
        for key in range(*new_keys):
            best = find_argmax(table, agent, mask_uint16(key), new_candidates[1])
            table.choice[get_key_slot(table, agent, mask_uint16(key))] = best
            score_change += update_counts(
                table, transposed, agent, mask_uint16(key), best, 1, word_count, score_type
            )
    return score_change


@jit_no_alloc
def reset_choices(table: LookupTable) -> None:
    """Remove all choices from `table`."""
    fill_array(table.choice, -1)
    fill_array(table.argmax_mask, 0)
    fill_array(table.choice_counts, 0)


@jit_no_alloc
def rebuild_choice_counts(table: LookupTable, active_count: int) -> None:
    """Recompute `table.choice_counts`, which is not maintained under the UPPER_BOUND score."""
    fill_array(table.choice_counts, 0)
    for agent in range(mask_uint16(table.agents)):
        for key in range(mask_uint16(active_count)):
            table.choice_counts[
                get_slot(table, key, mask_uint16(table.choice[get_key_slot(table, agent, key)]))
            ] += 1


@jit_no_alloc
def count_distinct_forms(production: LookupTable, meaning_count: int, form_count: int) -> int:
    """Return the UPPER_BOUND score: each agent's number of distinct forms, summed over agents."""
    count = 0
    for agent in range(mask_uint16(production.agents)):
        for form in range(form_count):
            count += not is_unused(production, agent, form, count_mask_words(meaning_count))
    return count

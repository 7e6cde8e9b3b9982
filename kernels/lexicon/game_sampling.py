"""Sampling of each game's speaker, hearer and meaning.

Games are drawn into a buffer by vectorized loops, which keeps the hot loops short. Each game uses
two random draws: one for the pair of agents and one for the meaning. Those draws do not depend on
the number of meanings or on staging, so a worker keeps the first ones for its next run.
"""

import numpy as np

from ..support.jit import Array, Record, jit_inline, jit_no_alloc
from ..support.rng import Bits, advance_state, mix_bits
from ..support.vector_math import mask_uint16
from .alias_table import sample_alias_table
from .limits import INDEX_BITS

MAX_DRAW_COUNT = 2048  # the games that are drawn at once
CACHED_GAME_COUNT = 2**15
BUFFER_LENGTH = CACHED_GAME_COUNT + MAX_DRAW_COUNT  # later games overwrite each other at the end
SPEAKER_OFFSET, HEARER_OFFSET, MEANING_OFFSET = range(0, 3 * BUFFER_LENGTH, BUFFER_LENGTH)
FRACTION_BITS = 64 - INDEX_BITS

DRAW_CACHE = np.dtype(
    [
        ("key", "u8"),  # a hash of the stream and the graph
        ("count", "i8"),  # the number of games from 0 whose pairs and `meaning_bits` are valid
        ("meaning_bits", "u8", BUFFER_LENGTH),
        ("game_buffer", "u2", 3 * BUFFER_LENGTH),
    ]
)


@jit_inline
def to_bounded_uint16(bits: Bits, count: int) -> tuple[int, Bits]:
    """Like `to_bounded_int` for a 16-bit `count`, without the 128-bit product that SIMD lacks."""
    product = (bits >> np.uint64(INDEX_BITS)) * np.uint64(mask_uint16(count))
    return np.int64(product >> np.uint64(FRACTION_BITS)), product << np.uint64(INDEX_BITS)  # type: ignore[return-value]


@jit_inline
def sample_edge(edge_table: Array, bits: Bits) -> tuple[int, int]:
    """Return the speaker and the hearer of an edge from the alias table `edge_table`."""
    edge = sample_alias_table(edge_table, len(edge_table), bits)
    return edge >> INDEX_BITS, mask_uint16(edge)


@jit_inline
def sample_any_pair(agent_count: int, bits: Bits) -> tuple[int, int]:
    """Return a speaker and a different hearer, uniformly."""
    speaker, bits = to_bounded_uint16(bits, agent_count)
    hearer = to_bounded_uint16(bits, agent_count - 1)[0]
    return speaker, hearer + (hearer >= speaker)


@jit_inline
def draw_pairs(
    speakers: Array, hearers: Array, agent_count: int, edge_table: Array, state: Bits
) -> None:
    if len(edge_table):
        for i in range(len(speakers)):
            speakers[i], hearers[i] = sample_edge(edge_table, mix_bits(state, 2 * i))
    else:
        for i in range(len(speakers)):
            speakers[i], hearers[i] = sample_any_pair(agent_count, mix_bits(state, 0))
            state = advance_state(state, 2)


@jit_no_alloc
def draw_games(
    cache: Record,
    first_game: int,
    end_game: int,
    agent_count: int,
    active_count: int,
    edge_table: Array,
    meaning_table: Array,
    stream: Bits,
) -> int:
    """Write the games from `first_game` to `end_game` to `cache`, and return the first's index.

    `edge_table` and `meaning_table` are alias tables. An empty one means uniform sampling.
    """
    first_index, first_new_game = CACHED_GAME_COUNT, first_game
    if end_game <= CACHED_GAME_COUNT:
        first_index, first_new_game = first_game, cache.count
        cache.count = max(cache.count, end_game)
    start, stop = first_index + first_new_game - first_game, first_index + end_game - first_game
    games, state = cache.game_buffer, advance_state(stream, 2 * first_new_game)
    speakers, hearers = games[SPEAKER_OFFSET:][start:stop], games[HEARER_OFFSET:][start:stop]
    draw_pairs(speakers, hearers, agent_count, edge_table, state)
    bits = cache.meaning_bits[start:stop]
    for i in range(len(bits)):
        bits[i] = mix_bits(state, 1)
        state = advance_state(state, 2)

    bits, meanings = cache.meaning_bits[first_index:stop], games[MEANING_OFFSET + first_index :]
    if len(meaning_table):
        for i in range(len(bits)):
            meanings[i] = sample_alias_table(meaning_table, active_count, bits[i])
    else:
        for i in range(len(bits)):
            meanings[i] = to_bounded_uint16(bits[i], active_count)[0]
    return first_index


@jit_inline
def get_game(game_buffer: Array, game: int) -> tuple[int, int, int]:
    """Return the speaker, the hearer and the meaning at index `game` of `game_buffer`."""
    speaker, hearer = (
        game_buffer[np.uint64(SPEAKER_OFFSET + game)],
        game_buffer[np.uint64(HEARER_OFFSET + game)],
    )
    return (
        mask_uint16(speaker),
        mask_uint16(hearer),
        mask_uint16(game_buffer[np.uint64(MEANING_OFFSET + game)]),
    )

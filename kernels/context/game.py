"""The reference game: one speaker and one listener, for a block of rounds."""

from typing import Any, NamedTuple

import numpy as np

from ..support.jit import Array, jit_inline, jit_no_alloc
from ..support.loops import short_range
from ..support.rng import Bits, draw_bits, to_bounded_int, to_uniform
from .backend_protocol import add_type_belief, interpret_signal, sample_signal, update_posteriors

DRAWS_PER_ROUND = 3


class Game(NamedTuple):
    """The settings and buffers that all generations of a chain share."""

    pairs: Array  # [pair, (target, distractor)]; pair p ^ 1 is the reverse of p
    type_pairs: Array  # [context type, (start, end)]: a range of `pairs`
    shared: bool
    poll_interval: int  # rounds between polls of the stop flag
    stream: Bits
    types: Array  # [partner]: their context types in this generation
    history: Array  # ROUND[turn], of this generation
    belief: Array  # [turn, type], summed over generations
    theta: Array  # [partner, type]: the expected theta after each, summed likewise


@jit_inline
def split_uniforms(bits: Bits) -> tuple[Any, Any]:
    """Convert the two halves of `bits` to uniform floats in (0, 1]."""
    low, high = np.int64(np.uint32(bits)), np.int64(bits >> np.uint64(32))
    return np.float32(low + 1) * np.float32(2.0**-32), np.float32(high + 1) * np.float32(2.0**-32)


@jit_inline
def sample_from_cdf(cdf: Array, variate: Any) -> int:
    """Return the first index at which `cdf` reaches `variate`, without branching."""
    chosen = 0
    for i in short_range(len(cdf) - 1):
        chosen += cdf[i] < variate
    return chosen


@jit_inline
def get_observation(game: Game, pair: Any, shared: bool) -> Any:
    """Return the speaker's observation index: `pair` if `shared`, otherwise its target meaning."""
    return pair if shared else game.pairs[pair, 0]


@jit_inline
def _play_specialized_rounds(
    game: Game, agents: Any, partner: int, start: int, end: int, round_offset: int, shared: bool
) -> int:
    first_pair = game.type_pairs[game.types[partner], 0]
    pair_count = game.type_pairs[game.types[partner], 1] - first_pair
    for i in range(start, end):
        turn, position = np.uint32(i), DRAWS_PER_ROUND * (round_offset + i)
        choice, guess_bits = to_bounded_int(draw_bits(game.stream, position), pair_count)
        speaker_bits, other_bits = (
            draw_bits(game.stream, position + 1),
            draw_bits(game.stream, position + 2),
        )
        pair = np.uint8(first_pair + choice)
        if not shared:
            add_type_belief(agents, game.belief[turn])

        observation = get_observation(game, pair, shared)
        signal = np.uint8(
            sample_signal(agents, observation, shared, speaker_bits, split_uniforms(other_bits)[0])
        )
        l1 = interpret_signal(agents, pair, signal, other_bits)
        guess = np.uint8(pair ^ (to_uniform(guess_bits) >= l1))
        record = game.history[turn]
        record.pair, record.signal, record.guess, record.passed_on = pair, signal, guess, 0

        # The listener learns from the target, and the speaker from the guess.
        if not update_posteriors(
            agents, partner, pair, get_observation(game, guess, shared), signal, shared
        ):
            return i + 1
    return end


@jit_no_alloc
def play_rounds(
    game: Game, agents: Any, partner: int, start: int, end: int, round_offset: int
) -> int:
    """Play turns from `start` up to `end`, stopping early if a posterior must be recomputed.

    `round_offset` is the number of rounds in earlier generations. Return the next turn.
    """
    # A constant `shared` lets the compiler specialize the loop for each case.
    if game.shared:
        return _play_specialized_rounds(game, agents, partner, start, end, round_offset, True)
    return _play_specialized_rounds(game, agents, partner, start, end, round_offset, False)

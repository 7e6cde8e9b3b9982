"""The learning data: the first generation's, and the bottleneck between generations."""

import numpy as np

from ..support.jit import Array, jit_entry_point, jit_no_alloc
from ..support.loops import short_range
from ..support.rng import Bits, draw_bits, open_stream, to_bounded_int, to_uniform
from ..support.vector_math import clear_rows
from .game import Game
from .records import INITIAL_LANGUAGE_STREAM


@jit_entry_point
def draw_initial_variates(seed: int, runs: Array, attempt: int, variates: Array) -> None:
    """Fill variates[row] with the uniform variates that determine a run's initial language."""
    for row in range(len(runs)):
        stream = open_stream(seed, np.uint64(attempt), runs[row], INITIAL_LANGUAGE_STREAM)
        for i in range(variates.shape[1]):
            variates[row, i] = to_uniform(draw_bits(stream, i))


@jit_no_alloc
def draw_initial_data(language: Array, bottleneck: int, stream: Bits, data: Array) -> None:
    """Count `bottleneck` uniform meanings into `data`, each with its signal in `language`."""
    clear_rows(data)
    for i in range(bottleneck):
        meaning = to_bounded_int(draw_bits(stream, i), len(language))[0]
        data[meaning, language[meaning]] += 1


@jit_no_alloc
def transmit_data(
    game: Game,
    bottleneck: int,
    order: Array,
    stream: Bits,
    round_offset: int,
    data: Array,
) -> None:
    """Count `bottleneck` (target, signal) pairs into `data`, sampled without replacement."""
    history = game.history
    clear_rows(data)
    for i in short_range(bottleneck):
        j = np.uint32(i + to_bounded_int(draw_bits(stream, round_offset + i), len(order) - i)[0])
        turn = order[j]
        order[j], order[i] = order[i], turn
        history[turn].passed_on = 1
        data[game.pairs[history[turn].pair, 0], history[turn].signal] += 1

"""One chain of iterated learning: learn, communicate, transmit."""

from typing import Any, NamedTuple

import numpy as np

from ..support.jit import Array, Record, jit_alloc, jit_inline, jit_no_alloc, jit_noinline
from ..support.loops import short_range
from ..support.pointers import make_pointer
from ..support.rng import (
    GAMES,
    PARTNERS,
    POPULATION,
    TRANSMISSION,
    Bits,
    draw_bits,
    mix_bits,
    open_stream,
    to_uniform,
)
from ..support.vector_math import clear_rows, copy_array
from ..support.work_queue import is_stop_requested, report_progress
from .backend_protocol import (
    add_type_belief,
    finalize_listener,
    finalize_speaker,
    learn_from_data,
    list_languages,
    recompute_posteriors,
    start_block,
    summarize_population,
)
from .game import Game, play_rounds
from .records import DRAWN, FIRST, MIXED, ROUND, SAMPLE_STREAM, SECOND, THIRD, Batch
from .transmission import draw_initial_data, transmit_data

OPERATIONS_PER_POLL = 2**22  # arithmetic operations between polls of the stop flag


class Chain(NamedTuple):
    key: Bits  # chains of one condition have the same streams, whatever their other parameters
    game: Game
    data: Array  # [meaning, signal]: the counts that this generation learns from
    shares: Array  # [group]
    order: Array  # [turn]: a permutation that selects the transmitted rounds


@jit_alloc
def allocate_chain(batch: Batch, row: int, operations_per_round: int) -> Chain:
    cell = batch.cell[row]
    settings, type_count = batch.settings[cell], len(batch.type_pairs)
    key = mix_bits(0, np.int64(settings.shared))
    for partner in range(settings.partners):
        key = mix_bits(key, batch.partners[cell, partner])
    game = Game(
        batch.pairs,
        batch.type_pairs,
        settings.shared,
        1 + OPERATIONS_PER_POLL // operations_per_round,
        open_stream(batch.seed, key, batch.run[row], GAMES),
        np.empty(settings.partners, np.int64),
        np.empty(settings.rounds, ROUND),
        np.empty((settings.rounds, type_count), np.float64),
        np.empty((settings.partners, type_count), np.float64),
    )
    clear_rows(game.belief)
    clear_rows(game.theta)
    order = np.empty(settings.rounds, np.int64)
    for turn in short_range(settings.rounds):
        order[turn] = turn
    data = np.empty((batch.data.shape[2], batch.data.shape[3]), np.float64)
    return Chain(key, game, data, np.empty(batch.shares.shape[2], np.float64), order)


@jit_no_alloc
def draw_partner_type(settings: Record, bits: Bits) -> int:
    """Draw the context type of a `drawn` partner, with the probabilities in `settings`."""
    variate, threshold = to_uniform(bits), settings.share_mixed + settings.share_second
    if variate < threshold:
        return MIXED if variate < settings.share_mixed else SECOND
    return THIRD if variate < threshold + settings.share_third else FIRST


@jit_inline
def play_generation(game: Game, agents: Any, round_offset: int, control: Array) -> None:
    """Play an equal block of rounds between the speaker and each listener in turn."""
    partner_count, turn = len(game.types), 0
    for partner in range(partner_count):
        start_block(agents, partner)
        if partner > 0 and not game.shared:  # its block prior over types is the expected theta
            add_type_belief(agents, game.theta[partner - 1])
        end = (partner + 1) * (len(game.history) // partner_count)
        while turn < end:
            if is_stop_requested(control):
                return
            turn = play_rounds(
                game, agents, partner, turn, min(turn + game.poll_interval, end), round_offset
            )
            recompute_posteriors(agents, partner)
        finalize_listener(agents, partner)
    finalize_speaker(agents, game.theta[partner_count - 1])


@jit_no_alloc
def compute_success_rate(history: Array) -> float:
    correct_count: int = 0
    for turn in short_range(len(history)):
        record = history[turn]
        correct_count += record.guess == record.pair
    return correct_count / len(history)


@jit_no_alloc
def record_belief(settings: Record, sums: Array, means: Array) -> None:
    """Write the mean of `sums` over generations to `means`.

    Shared context gives no evidence about types, so the belief is then the uniform prior.
    """
    type_count = sums.shape[1]
    for i in short_range(len(sums)):
        for t in range(type_count):
            means[i, t] = 1 / type_count if settings.shared else sums[i, t] / settings.generations


@jit_inline
def simulate_generations(chain: Chain, agents: Any, batch: Batch, row: int, control: Array) -> None:
    """Simulate all generations of `chain`, and write the results to `row` of `batch`."""
    cell, run, game, data = batch.cell[row], batch.run[row], chain.game, chain.data
    settings, is_replay = batch.settings[cell], batch.posterior.size > 0
    partner_stream = open_stream(batch.seed, chain.key, run, PARTNERS)
    transmission_stream = open_stream(batch.seed, chain.key, run, TRANSMISSION)
    sample_stream = open_stream(batch.seed, chain.key, run, SAMPLE_STREAM)
    population_stream = open_stream(batch.seed, chain.key, run, POPULATION)
    draw_initial_data(batch.initial_languages[row], settings.bottleneck, population_stream, data)

    output_index, next_stored = 0, settings.thin  # the next stored generation
    for generation in range(settings.generations):
        round_offset, is_stored = generation * settings.rounds, generation + 1 == next_stored
        while is_stored and batch.stored_generations[output_index] < next_stored:
            output_index += 1
        for partner in range(settings.partners):
            partner_type = batch.partners[cell, partner]
            game.types[partner] = min(partner_type, THIRD)
            if partner_type == DRAWN:
                bits = draw_bits(partner_stream, generation * settings.partners + partner)
                game.types[partner] = draw_partner_type(settings, bits)
                if is_stored:
                    batch.drawn_types[row, output_index, partner] = game.types[partner]
        learn_from_data(agents, data)
        play_generation(game, agents, round_offset, control)
        if is_stop_requested(control):
            return
        report_progress(control, row, (generation + 1) / settings.generations)

        if is_stored:
            (
                batch.most_probable_language[row, output_index],
                batch.drawn_language[row, output_index],
            ) = summarize_population(
                agents, draw_bits(sample_stream, generation), chain.shares, control
            )
            copy_array(batch.shares[row, output_index], chain.shares)
            batch.success[row, output_index] = compute_success_rate(game.history)
            next_stored += settings.thin
        for meaning in range(len(data) if is_replay else 0):
            copy_array(batch.data[row, output_index, meaning], data[meaning])
        transmit_data(
            game, settings.bottleneck, chain.order, transmission_stream, round_offset, data
        )
        if is_replay:
            list_languages(
                agents,
                batch.top_languages[row, output_index],
                batch.posterior[row, output_index],
                control,
            )
            copy_array(batch.rounds[row, output_index], game.history)

    record_belief(settings, game.belief, batch.context_belief[row])
    record_belief(settings, game.theta, batch.community_belief[row])


@jit_noinline
def simulate_chain(chain: Chain, agents: Any, batch: Batch, row: int, control: Array) -> None:
    """Call `simulate_generations` with pointers to the large tuples, so calls do not copy them."""
    simulate_generations(
        make_pointer(chain), make_pointer(agents), make_pointer(batch), row, control
    )

"""One run of the lexicon game: its state, the activation of a stage, and the loop within one."""

from typing import NamedTuple

import numpy as np

from ..support.jit import Array, Record, jit_alloc, jit_no_alloc
from ..support.rng import (
    GAMES,
    ORDER,
    POPULATION,
    Bits,
    draw_bits,
    mix_bits,
    open_stream,
    to_bounded_int,
)
from ..support.vector_math import copy_array, fill_array
from ..support.work_queue import is_stop_requested, report_progress
from .alias_table import ALIAS_BUCKET, build_alias_table
from .argmax_cache import (
    AGREEMENT,
    SUCCESS,
    UPPER_BOUND,
    count_distinct_forms,
    extend_choices,
    reset_choices,
)
from .deadlock import MAX_ESCAPE_PROBABILITY, compute_escape_bound, has_consensus
from .diversity import compute_greenberg_a, compute_greenberg_b, compute_jensen_shannon
from .game_sampling import MAX_DRAW_COUNT, draw_games
from .games import Stage, play_games, run_consensus_fast_path
from .population import (
    LookupTable,
    activate_candidates,
    copy_table,
    copy_transposed,
    create_table,
    initialize_entries,
)
from .records import RANDOM, RARE_FIRST, Batch
from .stages import compute_communicability, count_successes, to_upper_bound_score

HEARINGS_PER_CHECK = 5  # of each meaning by each agent, on average, between deadlock checks

RUN_STATE = np.dtype(
    [
        (name, "i8")
        for name in ("game", "active_count", "score_type", "score", "next_check", "sample_count")
    ]
)


class RunParameters(NamedTuple):
    """The values that are constant within a run."""

    noise: float
    eta: float
    inhibit_whole: bool
    max_games: int
    stop_early: bool
    entry_stream: Bits  # for the lexicons' initial values
    game_stream: Bits
    edge_table: Array
    weights: Array  # the meanings' frequencies, in order of activation
    sample_times: Array
    draw_cache: Array  # DRAW_CACHE[1]


class Run(NamedTuple):
    """The mutable state of a run."""

    production: LookupTable
    interpretation: LookupTable
    meaning_table: Array  # the alias table of active meanings; empty for equal frequencies
    scale_thresholds: Array  # see `compute_escape_bound`
    state: Array  # RUN_STATE[1]


@jit_no_alloc
def order_weights(weights: Array, descending_weights: Array, order: int, stream: Bits) -> None:
    """Fill `weights` with the meanings' frequencies, in their order of activation."""
    for k in range(len(weights)):
        rank = len(weights) - 1 - k if order == RARE_FIRST else k
        swap_index = to_bounded_int(draw_bits(stream, k), k + 1)[0] if order == RANDOM else k
        weights[k] = weights[swap_index]  # the inside-out Fisher-Yates shuffle
        weights[swap_index] = descending_weights[rank]


@jit_alloc
def build_run_parameters(batch: Batch, row: int, worker: int) -> RunParameters:
    """Return the parameters of the run in `row` of `batch`.

    No stream depends on the number of meanings, which is why staged runs share a prefix.
    """
    setting, seed, run = batch.settings[batch.cell[row]], batch.seed, batch.run[row]
    key = mix_bits(setting.agents, np.float64(setting.noise).view(np.int64))
    weights = np.empty(setting.meanings, np.float64)
    fill_array(weights, 1)
    if setting.weights_start >= 0:
        order_stream = open_stream(seed, key, run, ORDER)
        order_weights(weights, batch.weights[setting.weights_start :], setting.order, order_stream)
    game_stream, draw_cache = open_stream(seed, key, run, GAMES), batch.draw_caches[worker]
    edge_start, edge_stop = batch.edge_span[row, 0], batch.edge_span[row, 1]
    cache_key = mix_bits(mix_bits(game_stream, edge_start), edge_stop)
    if draw_cache.key != cache_key:
        draw_cache.key, draw_cache.count = cache_key, 0
    return RunParameters(
        setting.noise,
        setting.eta,
        setting.inhibit_whole,
        setting.max_games,
        setting.stop_early,
        open_stream(seed, key, run, POPULATION),
        game_stream,
        batch.edge_table[edge_start:edge_stop],
        weights,
        batch.sample_times,
        batch.draw_caches[worker : worker + 1],
    )


@jit_alloc
def create_run(setting: Record, entries: Array) -> Run:
    """Return a run for `setting` in which no meaning is active. It uses two rows of `entries`."""
    production = create_table(setting.agents, setting.meanings, None, entries[0])
    interpretation = create_table(setting.agents, setting.meanings, None, entries[1])
    reset_choices(production)
    meaning_table = np.empty(setting.meanings if setting.weights_start >= 0 else 0, ALIAS_BUCKET)
    for meaning in range(len(meaning_table)):
        meaning_table[meaning].outcome = meaning
    state_array = np.empty(1, RUN_STATE)
    state = state_array[0]
    state.game = state.active_count = state.score = state.next_check = state.sample_count = 0
    # SUCCESS is tracked only near the target. Elsewhere UPPER_BOUND suffices, at half the cost.
    state.score_type = AGREEMENT if setting.use_agreement else UPPER_BOUND
    scale_thresholds = np.empty(len(production.scale), np.float64)
    return Run(production, interpretation, meaning_table, scale_thresholds, state_array)


@jit_no_alloc
def copy_run(target: Run, source: Run) -> None:
    state = source.state[0]
    target.state[0] = state
    copy_table(target.production, source.production, state.active_count, True)
    copy_table(
        target.interpretation,
        source.interpretation,
        state.active_count,
        state.score_type == SUCCESS,
    )
    copy_array(target.meaning_table, source.meaning_table)


@jit_no_alloc
def activate_meanings(run: Run, parameters: RunParameters, new_count: int) -> None:
    """Increase the number of active meanings and forms to `new_count` (figure 3)."""
    production, interpretation, state = run.production, run.interpretation, run.state[0]
    active_count, inhibit_whole = state.active_count, parameters.inhibit_whole
    initialize_entries(
        production, active_count, new_count, new_count, parameters.noise, parameters.entry_stream
    )
    if state.score_type == SUCCESS:
        copy_transposed(production, interpretation, active_count, new_count, new_count)
    activate_candidates(
        production, interpretation, active_count, new_count, active_count, inhibit_whole
    )
    activate_candidates(
        interpretation, production, active_count, new_count, active_count, inhibit_whole
    )
    span = active_count, new_count
    state.score += extend_choices(production, interpretation, span, span, state.score_type)
    if state.score_type == SUCCESS:
        state.score += extend_choices(interpretation, production, span, span, state.score_type)
    if len(run.meaning_table):
        build_alias_table(run.meaning_table, parameters.weights[:new_count])
    state.active_count = new_count


@jit_no_alloc
def sample_if_due(run: Run, sample_times: Array, samples: Array) -> bool:
    """Write the next element of `samples` if its time has come, and return whether it had."""
    production, interpretation, state = run.production, run.interpretation, run.state[0]
    if state.sample_count == len(sample_times) or state.game != sample_times[state.sample_count]:
        return False
    sample = samples[state.sample_count]
    sample.active_meanings = state.active_count
    sample.greenberg_a = compute_greenberg_a(production, state.active_count)
    sample.greenberg_b = compute_greenberg_b(production, state.active_count, state.active_count)
    sample.jensen_shannon = compute_jensen_shannon(
        production, interpretation, state.active_count, state.active_count
    )
    if len(sample_times) > 1:
        sample.population_communicability = compute_communicability(
            production, interpretation, state.active_count, state.score, state.score_type
        )
    return True


@jit_no_alloc
def play_until_score(
    run: Run,
    parameters: RunParameters,
    target_score: int,
    deadlock_score: int,
    samples: Array,
    control: Array,
    group: int,
) -> bool:
    """Play within a stage until the score reaches `target_score`, and return whether it did.

    Return False at `max_games`, on a stop request, or when a deadlock keeps the score below
    `deadlock_score`. A later call continues as if there had been no interruption.
    """
    production, interpretation, state = run.production, run.interpretation, run.state[0]
    sample_times = parameters.sample_times
    active_count, agent_count = state.active_count, production.agents
    game_buffer = parameters.draw_cache[0].game_buffer[:]
    stage = Stage(production, interpretation, game_buffer, parameters.eta, active_count)
    # Few games are drawn at first, since a stage may be short.
    use_fast_path, draw_count = False, MAX_DRAW_COUNT // 16
    while not is_stop_requested(control):
        required_score = (
            to_upper_bound_score(target_score, agent_count)
            if state.score_type == UPPER_BOUND
            else target_score
        )
        if state.score >= required_score:
            if state.score_type != UPPER_BOUND:
                return True
            state.score = count_successes(production, interpretation, active_count)
            state.score_type = SUCCESS
            use_fast_path = False
            continue
        state.sample_count += sample_if_due(run, sample_times, samples)
        if state.game == parameters.max_games:
            break

        if state.game == state.next_check:
            is_consensus = has_consensus(production, active_count)
            form_count = (
                state.score
                if state.score_type == UPPER_BOUND
                else count_distinct_forms(production, active_count, active_count)
            )
            margin = 0 if is_consensus else agent_count // 2  # hysteresis, as switching is costly
            if state.score_type == SUCCESS and form_count + margin < to_upper_bound_score(
                target_score, agent_count
            ):
                state.score_type, state.score = UPPER_BOUND, form_count
                continue
            is_blocked = is_consensus and form_count < to_upper_bound_score(
                deadlock_score, agent_count
            )
            if is_blocked:
                escape_bound = compute_escape_bound(
                    production,
                    interpretation,
                    active_count,
                    parameters.eta,
                    parameters.weights,
                    run.scale_thresholds,
                )
                if escape_bound < MAX_ESCAPE_PROBABILITY and parameters.stop_early:
                    break
            use_fast_path = is_blocked and state.score_type != SUCCESS
            state.next_check += HEARINGS_PER_CHECK * agent_count * active_count

        end_game = min(parameters.max_games, state.next_check, state.game + draw_count)
        draw_count = min(2 * draw_count, MAX_DRAW_COUNT)
        if state.sample_count < len(sample_times):
            end_game = min(end_game, sample_times[state.sample_count])
        first_index = index = draw_games(
            parameters.draw_cache[0],
            state.game,
            end_game,
            agent_count,
            active_count,
            parameters.edge_table,
            run.meaning_table,
            parameters.game_stream,
        )
        end_index = first_index + end_game - state.game
        while use_fast_path and index < end_index:
            index, use_fast_path = run_consensus_fast_path(
                stage, index, end_index, run.scale_thresholds
            )
        index, score_deficit = play_games(
            stage, index, end_index, required_score - state.score, state.score_type
        )
        state.game += index - first_index
        state.score = required_score - score_deficit
        report_progress(control, group, state.game / parameters.max_games)
    return False

"""Execution of a run group, whose runs differ only in their number of meanings.

Inactive entries never affect active ones, so the staged run for n meanings is a prefix of the run
for any larger n. Only the largest run, the prefix run, is executed in full. A smaller run forks
from it at its own last stage, and plays any further games on a copy.
"""

import numpy as np

from ..support.jit import Array, jit_alloc, jit_entry_point, jit_no_alloc
from ..support.simd import WIDTH
from ..support.vector_math import copy_array, pad_length
from ..support.work_queue import is_stop_requested
from .argmax_cache import UPPER_BOUND
from .diversity import compute_associations
from .population import LookupTable, get_slot
from .records import Batch
from .run import (
    Run,
    RunParameters,
    activate_meanings,
    build_run_parameters,
    copy_run,
    create_run,
    play_until_score,
    sample_if_due,
)
from .stages import (
    compute_communicability,
    compute_mean_homonyms,
    compute_target_score,
    get_next_stage_size,
)

UNREACHABLE_SCORE = 2**62  # the target score of a trace after it has converged


@jit_no_alloc
def record_stage(stages: Array, run: Run, start_game: int) -> None:
    """Record the current stage of `run`, unless `stages` is empty."""
    if len(stages):
        state = run.state[0]
        stage = stages[state.active_count]
        stage.began_at, stage.games = start_game, state.game - start_game
        stage.homonyms = compute_mean_homonyms(run.production, state.active_count)


@jit_alloc
def record_lexicons(
    production: LookupTable,
    interpretation: LookupTable,
    active_count: int,
    spoken_forms: Array,
    lexicons: Array,
) -> None:
    matrix = np.empty(pad_length(active_count * active_count + WIDTH), np.float64)
    for agent in range(production.agents):
        compute_associations(production, interpretation, agent, active_count, active_count, matrix)
        for meaning in range(active_count):
            spoken_forms[agent, meaning] = production.choice[get_slot(production, agent, meaning)]
            for form in range(active_count):
                lexicons[agent, form, meaning] = matrix[meaning * active_count + form]


@jit_no_alloc
def record_result(batch: Batch, row: int, run: Run, converged_at: float) -> None:
    """Write the final state of `run` to `row` of `batch`. `converged_at` is NaN for a failure."""
    production, interpretation, state = run.production, run.interpretation, run.state[0]
    active_count, result = state.active_count, batch.results[row]
    sample_if_due(run, batch.sample_times, batch.samples[row])
    result.games, result.stopped_at, result.active_meanings = converged_at, state.game, active_count
    result.homonyms = compute_mean_homonyms(production, active_count)
    result.final_communicability = compute_communicability(
        production, interpretation, active_count, state.score, state.score_type
    )
    if batch.spoken_forms.size:
        record_lexicons(
            production, interpretation, active_count, batch.spoken_forms[row], batch.lexicons[row]
        )


@jit_entry_point
def execute_batch_group(batch: Batch, group: int, worker: int, control: Array) -> None:
    """Allocate the state for run group `group` of `batch`, and execute it."""
    row, last_row = batch.group_starts[group], batch.group_starts[group + 1] - 1
    setting = batch.settings[batch.cell[last_row]]
    parameters, entries = build_run_parameters(batch, last_row, worker), batch.entries[worker]
    prefix_run = create_run(setting, entries[:2])
    if row < last_row:  # two calls, since a variable for either run would count references
        forked_run = create_run(setting, entries[2:])
        execute_run_group(batch, group, parameters, prefix_run, forked_run, control)
    else:
        execute_run_group(batch, group, parameters, prefix_run, prefix_run, control)


@jit_no_alloc
def execute_run_group(
    batch: Batch,
    group: int,
    parameters: RunParameters,
    prefix_run: Run,
    forked_run: Run,
    control: Array,
) -> None:
    """Execute the rows of `group` in ascending order of meanings.

    This is separate from `execute_batch_group`, where counting references to all these arrays would
    cost 10%.
    """
    row, last_row = batch.group_starts[group], batch.group_starts[group + 1] - 1
    setting = batch.settings[batch.cell[last_row]]
    samples, state = batch.samples[last_row], prefix_run.state[0]
    stage_sizes = batch.stage_sizes[setting.sizes_start : setting.sizes_stop]
    start_game = 0
    while row <= last_row and not is_stop_requested(control):
        meaning_count = batch.settings[batch.cell[row]].meanings
        new_count = get_next_stage_size(setting, stage_sizes, state.active_count)
        if state.active_count:  # the prefix run must complete the current stage first
            stage_score = compute_target_score(setting, state.active_count, False)
            if not play_until_score(
                prefix_run, parameters, stage_score, stage_score, samples, control, group
            ):
                break
            record_stage(batch.stages[last_row], prefix_run, start_game)
            start_game = state.game
        if meaning_count >= new_count:
            activate_meanings(prefix_run, parameters, new_count)
            if meaning_count > new_count:
                continue

        # This is the row's last stage. If the prefix run has it too, fork as late as possible.
        run, final_score = prefix_run, compute_target_score(setting, meaning_count, True)
        if row < last_row:
            if meaning_count == new_count:
                stage_score = compute_target_score(setting, meaning_count, False)
                low, high = min(stage_score, final_score), max(stage_score, final_score)
                play_until_score(prefix_run, parameters, low, high, samples, control, group)
            copy_array(batch.samples[row], samples[: state.sample_count])
            if (
                meaning_count < new_count
                or state.score_type == UPPER_BOUND
                or state.score < final_score
            ):
                run = forked_run
                copy_run(forked_run, prefix_run)
            if meaning_count < new_count:
                activate_meanings(forked_run, parameters, meaning_count)
        converged = play_until_score(
            run, parameters, final_score, final_score, batch.samples[row], control, group
        )
        converged_at = run.state[0].game if converged else np.nan
        if not setting.stop_early:
            play_until_score(
                run,
                parameters,
                UNREACHABLE_SCORE,
                UNREACHABLE_SCORE,
                batch.samples[row],
                control,
                group,
            )
        record_result(batch, row, run, converged_at)
        row += 1

    # If rows remain, the prefix run has failed, and they share its result.
    if row <= last_row and state.active_count:
        record_result(batch, last_row, prefix_run, np.nan)
    for other_row in range(row, last_row):
        batch.results[other_row] = batch.results[last_row]
        copy_array(batch.samples[other_row], samples[: state.sample_count])
    record_stage(batch.stages[last_row], prefix_run, start_game)

"""The entry point that simulates one chain with the enumerated backend."""

from typing import NamedTuple

import numpy as np

from ...support.jit import Array, Record, jit_alloc, jit_entry_point
from ...support.memory import allocate_aligned_zeros
from ..chain import allocate_chain, simulate_chain
from ..records import Batch
from .backend import STATE, Agents, Listener
from .community import Community
from .compact_tables import CompactLayout, call_table_builder
from .pragmatics import TYPE_COUNT, Tables
from .speaker import allocate_speaker
from .weights import FLOOR, MAX_BITS, REDUCED_MAX_BITS, TOLERANCE


class ModelTables(NamedTuple):
    groups: Array  # [language]: the group that its mass is reported in
    tables: Tables  # empty if each run builds its own, from the next three fields
    builder_address: int  # from `compile_table_builder`, or 0
    compact_layout: CompactLayout
    rationalities: Array  # [table]
    log_priors: Array  # [prior, language], in bits
    communities: Community  # stacked along a new first axis


@jit_alloc
def allocate_agents(batch: Batch, settings: Record) -> Agents:
    tables, table_index = batch.model_tables.tables, settings.table_index
    communities, community = batch.model_tables.communities, settings.community_index
    _, pair_count, signal_count, language_count = tables.s1.shape
    if not len(tables.s1):
        layout = batch.model_tables.compact_layout
        rationality = batch.model_tables.rationalities[table_index]
        arguments = layout, settings.error, rationality, pair_count, settings.shared
        tables = call_table_builder(batch.model_tables.builder_address, arguments)
        table_index = 0
    offset = 0 if settings.shared else pair_count
    type_count, observation_count = (
        (1, pair_count) if settings.shared else (TYPE_COUNT, batch.initial_languages.shape[1])
    )
    state_count = communities.state_counts[community, settings.partners - 1]
    state = np.empty(1, STATE)
    state[0].speaker_mode = state[0].listener_mode = 0
    return Agents(
        allocate_speaker(
            type_count,
            settings.partners,
            state_count,
            observation_count,
            signal_count,
            language_count,
        ),
        Listener(
            allocate_aligned_zeros(language_count, np.float32),
            np.empty((pair_count, signal_count), np.float64),
            allocate_aligned_zeros(language_count, np.float64),
        ),
        state,
        Community(
            communities.state_counts[community],
            communities.type_probability[community],
            communities.predecessor[community],
            communities.transition_probability[community],
        ),
        batch.model_tables.groups,
        batch.model_tables.log_priors[settings.prior_index],
        settings.error,
        tables.log_l0[table_index][offset:],
        tables.l0[table_index][offset:],
        pair_count + offset,
        tables.log_s1[table_index],
        tables.s1[table_index],
        tables.by_language[table_index],
        REDUCED_MAX_BITS if tables.underflows[table_index] else MAX_BITS,
        TYPE_COUNT * language_count * settings.partners * FLOOR / TOLERANCE,
        allocate_aligned_zeros(language_count, np.float64),
        allocate_aligned_zeros(language_count, np.float32),
        allocate_aligned_zeros(language_count, np.float64),
    )


@jit_entry_point
def run_chain(batch: Batch, row: int, worker: int, control: Array) -> None:
    """Simulate `row` of `batch`.

    Only this function counts references, because threads would contend for the counters.
    """
    agents = allocate_agents(batch, batch.settings[batch.cell[row]])
    simulate_chain(allocate_chain(batch, row, len(agents.learned)), agents, batch, row, control)

"""The entry point that simulates one chain with the factored backend."""

from typing import NamedTuple

import numpy as np

from ...support.jit import Array, Record, jit_alloc, jit_entry_point
from ...support.memory import allocate_aligned_zeros
from ...support.simd import WIDTH
from ...support.vector_math import fill_array
from ..chain import allocate_chain, simulate_chain
from ..records import Batch
from .backend import Agents
from .closed_forms import ROW_SIZE
from .population import Population
from .records import GROUP_COUNT, LANES, LINEAR, LOGS, STATE, Agent, Posterior, SetTables
from .tree import allocate_splits


class Tables(NamedTuple):
    """The likelihood tables, stacked over (error, rationality) settings.

    `Agent.used_factors` describes the last axes.
    """

    evidence: Array  # see `Agents`
    l0_by_pair: Array
    l0_by_type: Array
    s1_used: Array
    s1_common: Array
    max_pending: Array
    l1: Array


class ModelTables(NamedTuple):
    sets: SetTables
    tables: Tables
    priors: Array  # PRIOR[prior]
    next_type: Array  # [community, sequence, type]


@jit_alloc
def allocate_agent(
    sets: SetTables,
    prior: Array,
    next_type: Array,
    learned: Array,
    used: Array,
    common: Array,
    round_counts: Array,
    observed_logs: Array,
    pack_count: int,
    max_pending: int,
) -> Agent:
    """Return an agent with memory for `pack_count` packs. `Agent` describes the other arguments."""
    (_, meaning_count, signal_count), set_count = learned.shape, len(sets.digit_weights)
    state = np.empty(1, STATE)
    state[0].lanes = lanes = used.shape[2] // set_count
    shape = (pack_count, 2 * signal_count, set_count * lanes)
    posterior = Posterior(
        state,
        prior,
        sets,
        allocate_aligned_zeros(pack_count * shape[1] * shape[2], np.float64).reshape(shape),
        np.empty(pack_count * LANES, np.float64),
        np.empty((GROUP_COUNT, pack_count * LANES), np.float64),
        np.empty((pack_count, WIDTH), np.float64),
        allocate_splits(pack_count, shape[2], lanes),
        allocate_aligned_zeros(LANES * len(sets.first_edge), np.float64),
        np.empty(pack_count * LANES, np.float64),
        allocate_aligned_zeros(ROW_SIZE * signal_count, np.float64),
    )
    return Agent(
        posterior,
        learned[LOGS],
        learned[LINEAR],
        next_type,
        used,
        common,
        round_counts,
        observed_logs,
        allocate_aligned_zeros(signal_count * set_count, np.float64).reshape(
            (signal_count, set_count)
        ),
        max_pending,
        1 + 3**meaning_count // set_count // 2,
    )


@jit_alloc
def allocate_chain_agent(
    model_tables: ModelTables,
    settings: Record,
    learned: Array,
    used: Array,
    common: Array,
    pack_count: int,
) -> Agent:
    block_count = settings.partners if used.shape[2] > len(model_tables.sets.digit_weights) else 1
    round_counts = np.empty((block_count, used.shape[1], learned.shape[2]), np.float64)
    return allocate_agent(
        model_tables.sets,
        model_tables.priors[settings.prior_index :],
        model_tables.next_type[settings.community_index],
        learned,
        used,
        common,
        round_counts,
        round_counts[:0],
        pack_count,
        model_tables.tables.max_pending[settings.table_index],
    )


@jit_alloc
def allocate_agents(batch: Batch, settings: Record) -> Agents:
    model_tables, tables, table_index = (
        batch.model_tables,
        batch.model_tables.tables,
        settings.table_index,
    )
    meaning_count, signal_count, partner_count = (
        batch.data.shape[2],
        batch.data.shape[3],
        settings.partners,
    )
    learned, common = (
        np.empty((2, meaning_count, signal_count), np.float64),
        tables.s1_common[table_index],
    )
    l0 = tables.l0_by_pair[table_index] if settings.shared else tables.l0_by_type[table_index]
    speaker_packs = 1 if settings.shared else len(batch.type_pairs) ** (partner_count - 1)
    # The listeners' components come first, and the speaker's last.
    pack_count = (
        partner_count // LANES + 1
        if settings.shared
        else (partner_count - 1) // LANES + 1 + speaker_packs
    )
    shape = (pack_count, signal_count, LANES << meaning_count)
    population = Population(
        model_tables.sets,
        model_tables.priors[settings.prior_index].bits[:],
        allocate_aligned_zeros(pack_count * signal_count * shape[2], np.float64).reshape(shape),
        np.empty(1, np.int64),
        np.empty(pack_count * LANES, np.float64),
        np.empty(GROUP_COUNT, np.float64),
        np.empty((partner_count + 1, signal_count), np.uint16),
        allocate_aligned_zeros(pack_count * signal_count * shape[2], np.float64).reshape(shape),
        np.empty((signal_count, pack_count * LANES), np.float64),
        np.empty(signal_count, np.uint16),
    )
    fill_array(population.mixture_weights, -np.inf)
    return Agents(
        allocate_chain_agent(model_tables, settings, learned, l0, common[:0], speaker_packs),
        allocate_chain_agent(
            model_tables, settings, learned, tables.s1_used[table_index], common, 1
        ),
        population,
        batch.pairs,
        tables.evidence[table_index],
        tables.l1[table_index],
        np.empty(signal_count, np.float64),
        np.empty(1, np.int64),
        np.empty(1, np.float64),
    )


@jit_entry_point
def run_chain(batch: Batch, row: int, worker: int, control: Array) -> None:
    """Simulate `row` of `batch`.

    Only this function counts references, because threads would contend for the counters.
    """
    agents = allocate_agents(batch, batch.settings[batch.cell[row]])
    operations_per_round = len(agents.speaker.posterior.tables) * 3 ** batch.data.shape[2]
    simulate_chain(allocate_chain(batch, row, operations_per_round), agents, batch, row, control)

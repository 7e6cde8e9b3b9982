"""The conversion of a job's runs to the context kernel's input and output arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...jobs.specification import Array, Runs
from ...kernels.context.factored.records import GROUP_COUNT
from ...kernels.context.records import ROUND, SETTING, Batch
from ..arrays import stack_padded
from .backends import COMPACT, InferenceBackend, select_backend, should_use_compact_tables
from .conditions import PARTNER_TYPES, has_drawn_partner, parse_condition
from .initial_language import draw_initial_languages
from .priors import Partners, get_partners
from .variables import NO_LANGUAGE, TOP_LANGUAGE_COUNT, get_stored_generations
from .world import World, get_world

MAX_TABLE_BYTES = 2**25  # of tables and priors in one batch, unless one cell needs more

type Cells = dict[str, Array]  # each parameter's value in each cell


def _index_cells(cells: Cells, *names: str) -> tuple[list[tuple[Any, ...]], Array]:
    """Return the distinct values of the parameters `names`, and each cell's index in them."""
    index_by_key: dict[tuple[Any, ...], int] = {}
    keys = zip(*(cells[name].tolist() for name in names), strict=True)
    indices = np.array([index_by_key.setdefault(key, len(index_by_key)) for key in keys])
    return list(index_by_key), indices


def _index_communities(cells: Cells) -> tuple[list[Partners], Array]:
    keys, indices = _index_cells(cells, "condition", "concentration")
    index_by_community: dict[Partners, int] = {}
    key_indices = [
        index_by_community.setdefault(get_partners(*key), len(index_by_community)) for key in keys
    ]
    return list(index_by_community), np.array(key_indices)[indices]


def _group_cells(runs: Runs) -> Iterator[tuple[World, InferenceBackend, list[int]]]:
    """Yield the indices of cells that share a world and backend, within MAX_TABLE_BYTES."""
    communities, community_indices = _index_communities(runs.cells)
    _, table_indices = _index_cells(runs.cells, "error", "rationality")
    cells = runs.cells | {"community_index": community_indices}
    keys, key_indices = _index_cells(
        cells, "features", "alphabet", "prior", "class_bits", "community_index"
    )
    group_by_backend: dict[tuple[World, InferenceBackend], int] = {}
    key_groups = []
    for features, alphabet, prior, class_bits, community_index in keys:
        world = get_world(features, alphabet)
        backend = select_backend(world, prior, class_bits, communities[community_index])
        key_groups.append(group_by_backend.setdefault((world, backend), len(group_by_backend)))
    cell_groups, order = np.array(key_groups)[key_indices], np.argsort(table_indices, kind="stable")
    for (world, backend), group_index in group_by_backend.items():
        members = order[cell_groups[order] == group_index]
        setting_count = len(np.unique(table_indices[members]))
        run_count = np.count_nonzero(cell_groups[runs.cell] == group_index)
        if should_use_compact_tables(world, setting_count, int(run_count)):
            backend = COMPACT
        table_bytes = backend.estimate_table_bytes(world)
        group: list[int] = []
        group_tables, group_communities = set[int](), set[int]()
        for i, table, community in np.stack(
            [members, table_indices[members], community_indices[members]], 1
        ).tolist():
            size = 0 if table in group_tables else len(group_tables) * table_bytes
            if community not in group_communities:
                community_bytes = backend.estimate_community_bytes(world, communities[community])
                size += len(group_communities) * community_bytes
            if size > MAX_TABLE_BYTES:
                yield world, backend, group
                group, group_tables, group_communities = [], set(), set()
            group.append(i)
            group_tables.add(table)
            group_communities.add(community)
        yield world, backend, group


def iter_batches(
    runs: Runs, threads: int, detail: bool = False
) -> Iterator[tuple[Array, Any, Batch]]:
    """Yield row indices into `runs`, the kernel that simulates those rows, and their batch.

    With `detail`, a batch also has the outputs that a replay needs.
    """
    for world, backend, group in _group_cells(runs):
        index_map = np.full(len(runs.cells["error"]), -1)
        index_map[group] = np.arange(len(group))
        rows = np.flatnonzero(index_map[runs.cell] >= 0)
        group_runs = runs._replace(
            cells={name: values[group] for name, values in runs.cells.items()},
            cell=index_map[runs.cell[rows]],
            run=runs.run[rows],
        )
        yield rows, backend.run_chain, _build_batch(group_runs, world, backend, threads, detail)


def _build_batch(
    runs: Runs, world: World, backend: InferenceBackend, threads: int, detail: bool
) -> Batch:
    seed, axes, cells, cell, run = runs
    labels, condition_indices = _index_cells(cells, "condition")
    conditions = [parse_condition(label) for (label,) in labels]
    columns = dict(cells)
    columns["partners"] = np.array([len(c.partners) for c in conditions])[condition_indices]
    columns["shared"] = np.array([c.shared for c in conditions])[condition_indices]
    table_settings, columns["table_index"] = _index_cells(cells, "error", "rationality")
    priors, columns["prior_index"] = _index_cells(cells, "prior", "class_bits")
    communities, columns["community_index"] = _index_communities(cells)
    settings = np.zeros(len(condition_indices), SETTING)
    for name in SETTING.names or ():
        settings[name] = columns[name]  # a field that matches no column is a KeyError

    initial = np.empty((len(run), len(world.meanings)), np.uint8)
    language_options, option_indices = _index_cells(cells, "initial_language")
    for index, (option,) in enumerate(language_options):
        rows = option_indices[cell] == index
        initial[rows] = draw_initial_languages(world, option, seed, run[rows])
    stored, turn_count = get_stored_generations(axes), max(axes["rounds"])
    generation_count, type_count = len(stored), len(world.type_pairs)
    partner_count = max(len(parse_condition(label).partners) for label in axes["condition"])
    detail_shape = (len(run), generation_count if detail else 0)

    def allocate_output(*shape: int) -> Array:
        return np.full((len(run), *shape), np.nan, np.float32)

    return Batch(
        seed=seed,
        settings=settings,
        partners=stack_padded(
            [np.array([*map(PARTNER_TYPES.index, c.partners)]) for c in conditions]
        )[condition_indices],
        initial_languages=initial,
        stored_generations=stored,
        cell=cell,
        run=run,
        pairs=world.pairs.astype(np.uint8),
        type_pairs=world.type_pairs,
        model_tables=backend.build_model_tables(
            world, tuple(table_settings), priors, communities, threads
        ),
        shares=allocate_output(generation_count, GROUP_COUNT),
        success=allocate_output(generation_count),
        most_probable_language=np.full((len(run), generation_count), NO_LANGUAGE),
        drawn_language=np.full((len(run), generation_count), NO_LANGUAGE),
        context_belief=allocate_output(turn_count, type_count),
        community_belief=allocate_output(partner_count, type_count),
        drawn_types=allocate_output(
            generation_count, partner_count if has_drawn_partner(axes["condition"]) else 0
        ),
        data=np.zeros((*detail_shape, len(world.meanings), len(world.signals))),
        rounds=np.zeros((*detail_shape, turn_count), ROUND),
        top_languages=np.full(
            (*detail_shape, 0 if world.is_enumerable else TOP_LANGUAGE_COUNT), NO_LANGUAGE
        ),
        posterior=np.zeros(
            (*detail_shape, world.size if world.is_enumerable else TOP_LANGUAGE_COUNT)
        ),
    )

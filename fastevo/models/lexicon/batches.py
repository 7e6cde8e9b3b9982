"""Conversion of a job's runs to the lexicon kernel's arrays."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...execution.kernel_task import KernelTask
from ...jobs.specification import Array, Rows, Runs
from ...kernels.lexicon.game_sampling import DRAW_CACHE
from ...kernels.lexicon.limits import MAX_MEANINGS
from ...kernels.lexicon.records import FREQUENT_FIRST, RUN_RESULT, SAMPLE, SETTING, STAGE, Batch
from ...kernels.lexicon.shared_prefix import execute_batch_group
from ...kernels.support.simd import WIDTH
from ...networks.generators import is_random
from ...networks.sampling import get_alias_table
from ..arrays import allocate_aligned
from .frequencies import ORDERS, compute_ranked_weights, get_stage_sizes

MAX_BATCH_EDGES = 2**22  # a single graph may exceed it


def _concatenate_lists(
    labels: Array, get_list: Callable[[str], list[Any]]
) -> tuple[list[Any], Array]:
    """Concatenate the lists of the distinct `labels`; also return each label's start and stop."""
    values: list[Any] = []
    spans = {}
    for label in dict.fromkeys(labels):
        start = len(values)
        values += get_list(label)
        spans[label] = start, len(values)
    return values, np.array([spans[label] for label in labels]).T


def build_settings(cells: dict[str, Array], stop_early: bool) -> tuple[Array, Array, Array]:
    """Return a SETTING for each of `cells`, and the stage sizes and weights that they index."""
    max_meanings = int(cells["meanings"].max())
    weights, (weights_start, weights_stop) = _concatenate_lists(
        cells["frequencies"], lambda label: compute_ranked_weights(label, max_meanings)
    )
    sizes, (sizes_start, sizes_stop) = _concatenate_lists(cells["stages"], get_stage_sizes)
    has_weights, has_sizes = weights_start < weights_stop, sizes_start < sizes_stop
    fields = cells | {
        "inhibit_whole": cells["inhibit"] == "whole",
        "use_agreement": cells["communicability"] == "agreement",
        "stop_early": stop_early,
        "weights_start": np.where(has_weights, weights_start, -1),
        "order": np.where(has_weights, list(map(ORDERS.index, cells["order"])), 0),
        "sizes_start": sizes_start,
        "sizes_stop": sizes_stop,
    }
    settings = np.zeros(len(cells["agents"]), SETTING)
    for name in SETTING.names or ():
        settings[name] = fields[name]  # a field with no value is a KeyError, not a silent 0

    # Normalize the options that cannot affect a cell, so that equivalent cells compare equal.
    settings["start"][has_sizes] = np.array(sizes)[sizes_start[has_sizes]]
    settings["step"][has_sizes] = 1
    is_single_stage = (cells["learning"] != "staged") | (settings["start"] >= settings["meanings"])
    settings["start"][is_single_stage] = settings["meanings"][is_single_stage]
    for name in ("step", "theta", "inhibit_whole", "order", "sizes_start", "sizes_stop"):
        settings[name][is_single_stage] = 0
    return settings, np.array(sizes, np.int64), np.array(weights, np.float64)


def _assign_group_ids(settings: Array, network: Array) -> Array:
    """Return an id for each cell, equal for cells whose runs are identical or share a prefix."""
    is_nested = (settings["start"] < settings["meanings"]) & (settings["order"] == FREQUENT_FIRST)
    keys = settings.copy()
    # A trace continues after its last stage, so it is not a prefix of a larger one.
    keys["meanings"][is_nested & settings["stop_early"]] = 0
    # Consecutive ids have the same random draws where possible, which a worker then reuses.
    fields = [keys[name].tolist() for name in ("agents", "noise", *(SETTING.names or ()))]
    network_ids = {name: index for index, name in enumerate(dict.fromkeys(network))}
    cell_keys = list(zip(map(network_ids.get, network), *fields, strict=True))
    group_ids = {key: index for index, key in enumerate(sorted(set(cell_keys)))}
    return np.array([group_ids[key] for key in cell_keys])


def _allocate_entries(settings: Array, group_starts: Array, worker_count: int) -> Array:
    """Return `Batch.entries` for runs with these `settings`."""
    size = (settings["agents"] * (-(-settings["meanings"] // WIDTH) * WIDTH) ** 2).max()
    table_count = 4 if np.diff(group_starts).max() > 1 else 2
    return allocate_aligned((worker_count, table_count, int(size)), np.float64)


def _partition_by_graph(
    seed: int, cells: dict[str, Array], cell: Array, run: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Partition the runs into batches whose graphs have about MAX_BATCH_EDGES edges at most.

    Yield each batch's run indices, its concatenated alias tables, and each run's (start, stop) in
    them.
    """
    pairs = list(zip(cells["network"], cells["agents"], strict=True))
    network_ids = {pair: index for index, pair in enumerate(dict.fromkeys(pairs))}
    networks = list(network_ids)
    network_id = np.array([network_ids[pair] for pair in pairs])[cell]
    is_run_specific = np.array([is_random(network) for network, _ in networks])[network_id]
    keys, graph_index = np.unique(
        run * is_run_specific * len(network_ids) + network_id, return_inverse=True
    )
    tables: list[Array] = []
    edge_count = 0
    for index, key in enumerate(keys.tolist()):
        network, agents = networks[key % len(network_ids)]
        tables.append(get_alias_table(network, agents, seed, key // len(network_ids)))
        edge_count += len(tables[-1])
        if edge_count > MAX_BATCH_EDGES or index == len(keys) - 1:
            first_graph = index + 1 - len(tables)
            rows = np.flatnonzero((graph_index >= first_graph) & (graph_index <= index))
            bounds = np.cumsum([0, *map(len, tables)])
            yield (
                rows,
                np.concatenate(tables),
                bounds[(graph_index[rows] - first_graph)[:, None] + np.arange(2)],
            )
            tables, edge_count = [], 0


def iter_batches(
    runs: Runs,
    times: Array,
    thread_count: int = 1,
    *,
    stop_early: bool,
    lexicons: bool = False,
    stages: bool = False,
) -> Iterator[tuple[Array, Array, Batch]]:
    """Yield (indices into `runs`, their rows in the batch, the batch). Equal runs share a row.

    `times` are the game counts at which to sample. `lexicons` and `stages` request the final
    lexicons and the record of each stage.
    """
    seed, axes, cells, cell, run = runs
    settings, sizes, weights = build_settings(cells, stop_early)
    group_id = (run - run.min()) * len(settings) + _assign_group_ids(settings, cells["network"])[
        cell
    ]
    run_key = group_id * (MAX_MEANINGS + 1) + settings["meanings"][cell]
    agents, meanings = (max(axes["agents"]), max(axes["meanings"])) if lexicons else (0, 0)
    for run_indices, edge_table, spans in _partition_by_graph(seed, cells, cell, run):
        _, unique_indices, batch_rows = np.unique(
            run_key[run_indices], return_index=True, return_inverse=True
        )
        unique_runs, row_count = run_indices[unique_indices], len(unique_indices)
        group_starts = np.flatnonzero(np.diff(group_id[unique_runs], prepend=-1, append=-1))
        worker_count = min(thread_count, len(group_starts) - 1)
        yield (
            run_indices,
            batch_rows,
            Batch(
                seed=seed,
                settings=settings,
                stage_sizes=sizes,
                weights=weights,
                group_starts=group_starts,
                cell=cell[unique_runs],
                run=run[unique_runs],
                edge_table=edge_table,
                edge_span=spans[unique_indices],
                sample_times=times,
                results=np.zeros(row_count, RUN_RESULT),
                samples=np.full((row_count, len(times)), np.nan, SAMPLE),
                stages=np.full((row_count, meanings + 1 if stages else 0), np.nan, STAGE),
                spoken_forms=np.full((row_count, agents, meanings), np.nan, np.float32),
                lexicons=np.full((row_count, agents, meanings, meanings), np.nan, np.float32),
                entries=_allocate_entries(settings, group_starts, worker_count),
                draw_caches=np.zeros(worker_count, DRAW_CACHE),
            ),
        )


def create_group_task(
    batch: Batch,
    thread_count: int,
    run_indices: Array,
    batch_rows: Array,
    extract_rows: Callable[[Array], Rows],
) -> KernelTask:
    """Return a task for `batch`. A thread claims a whole run group, whose rows finish together."""
    groups = np.searchsorted(batch.group_starts, batch_rows, "right") - 1
    return KernelTask(
        execute_batch_group, batch, thread_count, run_indices, batch_rows, extract_rows, groups
    )

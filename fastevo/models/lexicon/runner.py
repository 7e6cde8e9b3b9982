"""Executing `frontier` and `trace` on the lexicon kernel."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from ...execution.kernel_task import execute_single_run
from ...execution.runner import ModelRunner, Task
from ...jobs.specification import Array, Axes, Coordinate, Rows, Runs
from ...kernels.lexicon.records import Batch
from ...kernels.lexicon.shared_prefix import execute_batch_group
from ...networks.generators import BYTES_PER_EDGE, estimate_edge_count
from ...options.parsers import LabeledValue
from . import variables
from .batches import create_group_task, iter_batches
from .specification import SPECS

if TYPE_CHECKING:
    from xarray import Dataset


class LexiconRunner(ModelRunner):
    stops_early: bool  # at convergence or deadlock

    def estimate_memory(self, axes: Axes, thread_count: int) -> tuple[int, str]:
        agents, meanings = max(axes["agents"]), max(axes["meanings"])
        run_bytes = 17 * (agents + 2) * (meanings + 8) ** 2  # each entry twice, and their indices
        if self.stops_early and "staged" in axes["learning"] and len(axes["meanings"]) > 1:
            run_bytes *= 2  # the shared prefix run, and a fork of it
        edge_count = max(
            estimate_edge_count(n, agents) if n != "complete" else 0 for n in axes["network"]
        )
        cause = f"`agents` {agents:,} with `meanings` {meanings:,}"
        if edge_count * BYTES_PER_EDGE > run_bytes:
            cause += f" and a `network` of {edge_count:,} edges"
        return thread_count * run_bytes + edge_count * BYTES_PER_EDGE, cause

    def iter_fingerprint_jobs(self, axes: Axes) -> Iterator[dict[str, Any]]:
        base = {"agents": 6, "meanings": 12, "noise": 6, "staged": True, "start": 4, "runs": 4}
        base["max_games"] = 10_000
        for communicability, inhibit in product(axes["communicability"], axes["inhibit"]):
            options = base | {"communicability": communicability, "inhibit": inhibit}
            yield options
            if max(axes["meanings"]) > 64:  # a bit mask then has several words
                yield options | {"meanings": 70, "start": 60, "agents": 3, "noise": 2, "runs": 1}
        if len(axes["meanings"]) > 1:  # a shared prefix, with sizes that are and are not stages
            yield base | {"meanings": "5:12", "step": 2, "runs": 2}
        if axes["stages"] != ("steps",):
            yield base | {"start": None, "stages": "3,7"}
        if axes["frequencies"] != ("uniform",):
            yield from (base | {"frequencies": "zipf:0.7", "order": o} for o in axes["order"])
        for network in axes["network"]:
            if isinstance(network, LabeledValue):  # any edge list takes the same branch
                weighted_ring = {i: {(i + 1) % 6: {"weight": 1 + i * i}} for i in range(6)}
                yield base | {"network": weighted_ring if "weights" in network.data else "ring"}
            elif network != "complete":
                yield base | {"network": network.split(":")[0]}

    def replay_run(self, run: Runs) -> tuple[Dataset, Rows]:
        from ...storage.dataset import build_replay_dataset

        def execute_with_samples(sample_games: Array) -> Batch:
            *_, batch = next(
                iter_batches(
                    run, sample_games, stop_early=self.stops_early, lexicons=True, stages=True
                )
            )
            execute_single_run(execute_batch_group, batch)
            return batch

        first_row, last_game = np.zeros(1, int), run.axes["max_games"][0]
        if self.stops_early:  # its last game is unknown until it has been executed
            last_game = int(execute_with_samples(np.zeros(1, int)).results["stopped_at"][0])
        games = variables.compute_sample_times((last_game,))
        batch = execute_with_samples(np.union1d(games, [1]))
        batch = batch._replace(samples=batch.samples[:, : len(games)])
        stages = np.flatnonzero(~np.isnan(batch.stages["games"][0]))
        rows = variables.extract_trace_rows(batch, first_row) | {
            name: batch.stages[name.removeprefix("stage_")][:, stages] for name in variables.STAGES
        }
        final_rows = variables.extract_frontier_rows(batch, first_row)
        coordinates = variables.build_trace_coordinates(games, *batch.spoken_forms.shape[1:])
        coordinates["stage"] = Coordinate(("stage",), stages, "A stage, by its active meanings.")
        all_variables = self.spec.get_variables(run.axes) | variables.TRACE | variables.STAGES
        details = build_replay_dataset(all_variables, final_rows | rows, coordinates)
        return details, final_rows if self.stops_early else rows


class FrontierRunner(LexiconRunner):
    stops_early = True

    def iter_tasks(self, runs: Runs, thread_count: int) -> Iterator[Task]:
        for run_rows, batch_rows, batch in iter_batches(
            runs, np.zeros(1, np.int64), thread_count, stop_early=True
        ):
            read_rows = partial(variables.extract_frontier_rows, batch)
            yield create_group_task(batch, thread_count, run_rows, batch_rows, read_rows)


class TraceRunner(LexiconRunner):
    stops_early = False

    def iter_tasks(self, runs: Runs, thread_count: int) -> Iterator[Task]:
        games = variables.compute_sample_times(runs.axes["max_games"])
        is_regular = np.isin(games, variables.compute_sample_times((games[-1] + 1,)))

        def read_rows(batch: Batch, indices: Array) -> Rows:
            # A run has no sample at another cell's `max_games`, so it is the same in any grid.
            is_last = games == batch.settings["max_games"][batch.cell[indices], None]
            rows = variables.extract_trace_rows(batch, indices)
            for name in batch.samples.dtype.names or ():
                rows[name][~(is_regular | is_last)] = np.nan
            return rows

        for run_rows, batch_rows, batch in iter_batches(
            runs, games, thread_count, stop_early=False, lexicons=True
        ):
            yield create_group_task(
                batch, thread_count, run_rows, batch_rows, partial(read_rows, batch)
            )


RUNNERS = {"frontier": FrontierRunner(SPECS["frontier"]), "trace": TraceRunner(SPECS["trace"])}

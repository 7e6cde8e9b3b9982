"""Verifying the random graph of a stored run."""

import json
from typing import Any

import xarray as xr

from ...execution.provenance import compute_provenance, is_covered_by, require_same_provenance
from ...execution.replay import replay_stored_run
from ...jobs.job import Job
from .runner import RUNNERS


def verify_random_graph(result: xr.Dataset, job: Job, run: int, cell: dict[str, Any]) -> None:
    """Raise InputError if another graph would be drawn here for `job`, one cell of `result`."""
    runner = RUNNERS[job.spec.name]
    stored, current = result.attrs, compute_provenance(runner, job)
    networkx_versions = {json.loads(p["libraries"])["networkx"] for p in (stored, current)}
    # Engine 1 drew the same graphs, but its runs cannot be replayed to prove it.
    if stored["engine_version"] != 1 or len(networkx_versions) > 1:
        require_same_provenance(runner, stored, current, "this result's graphs")
        if not is_covered_by(current, stored):
            first_cell = {dim: job.axes[dim][0] for dim in job.dims[:-1]}
            replay_stored_run(result, runner, run, first_cell | cell)

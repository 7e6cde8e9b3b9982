"""Executing one stored run again, in full detail."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..jobs.design import POINT_DIM
from ..options.declarations import ExecutionOptions
from ..storage.dataset import build_dataset
from ..storage.selection import get_cell_job, has_design, select_points
from .provenance import (
    compute_provenance,
    create_mismatch_error,
    is_covered_by,
    require_same_provenance,
)
from .resources import require_memory
from .runner import ModelRunner


def replay_stored_run(
    result: xr.Dataset, runner: ModelRunner, run: int, cell: Mapping[str, Any]
) -> xr.Dataset:
    """Return the details of `run` in `cell`, after checking it against `result`."""
    job = get_cell_job(result, runner.spec, run, cell)
    require_memory(runner, job, ExecutionOptions(threads=1))
    provenance = compute_provenance(runner, job)
    require_same_provenance(runner, result.attrs, provenance, "this run")
    details, rows = runner.replay_run(job.get_runs(np.array([int(run)])))
    job = job.grow_to_fit(rows)
    template = build_dataset(job, provenance).isel(dict.fromkeys(job.dims, 0) | {"run": run})
    if has_design(result, job.spec) and POINT_DIM in result.dims:
        names = [name for name in job.axes if name in result and result[name].dims == (POINT_DIM,)]
        point_labels = {name: template[name].item() for name in names}
        point_labels |= {POINT_DIM: int(cell[POINT_DIM])} if cell.get(POINT_DIM) else {}
        result = select_points(result, point_labels).isel({POINT_DIM: 0})
    run_dims = result.sizes.keys() & {*job.axes, "run"}
    stored_run = result.sel({dim: template[dim].item() for dim in run_dims})
    for name in rows.keys() & stored_run.data_vars.keys():
        stored, replayed = xr.align(stored_run[name], template[name].copy(data=rows[name][0]))
        expected = stored.variable.copy(data=job.variables[name].cast_values(stored.values))
        if not replayed.variable.equals(expected):
            evidence = f"the replay's {name} differs from the stored one"
            if is_covered_by(provenance, result.attrs) and not job.spec.is_user_model:
                raise InputError(f"{evidence}, though the test jobs agree: was the result edited?")
            raise create_mismatch_error(runner, result.attrs, "this run", evidence)
    labels = {name: values for name, values in template.coords.items() if not np.ndim(values)}
    return details.assign_coords(labels).assign_attrs(template.attrs)

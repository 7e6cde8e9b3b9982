"""Recovering the job that produced a result from its attributes."""

from dataclasses import replace
from itertools import compress

import pandas as pd
import xarray as xr

from ..errors import InputError
from ..jobs.design import POINT_DIM
from ..jobs.job import Job
from ..jobs.specification import ModelSpec
from .checkpoints import JobParser
from .dataset import build_dataset

REQUIRED_ATTRS = {
    "parameters", "seed", "engine_version", "platform", "fingerprint", "fastevo_version",
    "libraries",
}  # fmt: skip
PROVENANCE_ATTRS = {*REQUIRED_ATTRS, "source"}


def _has_only_runs_of(result: xr.Dataset, job: Job) -> bool:
    """Detect results joined with xarray, which keeps only the first one's attributes."""
    dims = {dim for name in job.variables if name in result for dim in result[name].dims}
    labels = build_dataset(job, {}).coords
    has_known_labels = dims <= {*job.dims, *job.spec.output_dims} and all(
        pd.Index(result[name].values.ravel()).isin(labels[name].values.ravel()).all()
        and (name not in result.indexes or result.indexes[name].is_unique)
        for name in {*job.axes, *job.dims}
        if name in result.coords
    )
    if not (has_known_labels and job.design and POINT_DIM in result.coords):
        return has_known_labels
    return all(
        labels[name]
        .sel({POINT_DIM: result[POINT_DIM].values})
        .variable.equals(result[name].variable)
        for name in job.design.columns
        if name in result.coords
    )


def find_source_job(result: xr.Dataset, spec: ModelSpec) -> Job | None:
    """Return the job that `result` is all of or a selection from, if there is one."""
    if not result.attrs.keys() >= REQUIRED_ATTRS:
        return None
    job = Job.from_json(spec, result.attrs["parameters"])
    return job if _has_only_runs_of(result, job) else None


def drop_invalid_provenance(result: xr.Dataset, spec: ModelSpec) -> xr.Dataset:
    """Return `result` without its provenance, unless that applies to all of its runs."""
    if find_source_job(result, spec):
        return result
    result = result.copy()
    result.attrs = {name: v for name, v in result.attrs.items() if name not in PROVENANCE_ATTRS}
    return result


def _create_no_provenance_error(name: str) -> InputError:
    return InputError(
        f"{name} does not say how its runs were made, as when several results have been joined "
        "by hand. Use one of those, or join them with fastevo merge"
    )


def read_enclosing_job(result: xr.Dataset, spec: ModelSpec) -> Job:
    """Return the smallest unsharded job that has all the runs of `result`."""
    source_job = find_source_job(result, spec)
    if source_job is None:
        raise _create_no_provenance_error("this result")
    job = source_job.unsharded
    labels = build_dataset(job, {}).indexes
    axes = {
        dim: tuple(compress(job.axes[dim], labels[dim].isin(result[dim].values.ravel())))
        for dim in job.dims[:-1]
        if dim in result.coords and dim in job.axes
    }
    if job.design and POINT_DIM in result.coords:
        job = job.replace_design(job.design.select_points(result[POINT_DIM].values.ravel()))
    runs = int(result["run"].max()) + 1 if "run" in result.coords else job.runs
    return replace(job, axes=job.axes | axes, runs=runs)


def read_complete_job(result: xr.Dataset, name: str, parse_job: JobParser) -> Job:
    """Return the job of `result`, which must be as fastevo wrote it. `name` is for messages."""
    if not result.attrs.keys() >= REQUIRED_ATTRS:
        raise _create_no_provenance_error(name)
    job = parse_job(result.attrs["parameters"])
    job = replace(
        job,
        missing_variables=frozenset(job.variables.keys() - result.data_vars.keys()),
        ragged_lengths={dim: result.sizes.get(dim, 1) for dim in job.ragged_dims},
    )
    expected = build_dataset(job, {}).variables
    # An older file may lack a variable or a coordinate, but those that it has must be complete.
    if not job.variables or not all(
        key in expected
        and (variable.dims, variable.shape) == (expected[key].dims, expected[key].shape)
        and (key in job.variables or variable.equals(expected[key]))
        for key, variable in result.variables.items()
    ):
        raise InputError(
            f"{name} is not a whole result as fastevo wrote it (it is a selection or a replay, "
            "or has other variables), so it cannot be resumed or merged"
        )
    return job

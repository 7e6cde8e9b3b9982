"""Merging shards, or results that together fill a grid."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from ..errors import InputError
from ..jobs.design import Design
from ..jobs.job import Job
from ..jobs.specification import ModelSpec
from ..options.declarations import File, merge_values
from ..storage.atomic import require_writable, write_atomically
from ..storage.checkpoints import JobParser, open_checkpoint_store
from ..storage.dataset import build_dataset
from ..storage.loading import open_result
from ..storage.netcdf import write_result
from ..storage.provenance import PROVENANCE_ATTRS, read_complete_job
from ..storage.reassembly import Reassembler, StoredResult
from .executor import LocalExecutor
from .fingerprint import (
    find_differing_keys,
    find_verification_key,
    format_code_keys,
    parse_fingerprint,
)
from .provenance import Provenance
from .resources import get_thread_count, require_disk
from .runner import ModelRunner
from .verification import verify_stored_runs

MAX_LISTED_SHARDS = 50


class MergeInput(NamedTuple):
    name: str
    source: xr.Dataset | File
    job: Job
    attrs: Provenance


def _require_compatible(first: MergeInput, other: MergeInput) -> None:
    for key in ("simulation", "seed", "engine_version", "platform"):
        if first.attrs[key] != other.attrs[key]:
            raise InputError(
                f"{first.name} and {other.name} are not of one job: their "
                f"{key.replace('_', ' ')}s are {first.attrs[key]} and {other.attrs[key]}"
            )
    if first.job.spec != other.job.spec:
        raise InputError(
            f"{first.name} and {other.name} were made by different code: the model's parameters, "
            "results or their descriptions differ"
        )
    columns = [list(item.job.design.columns) if item.job.design else [] for item in (first, other)]
    if columns[0] != columns[1]:
        raise InputError(
            f"{first.name} and {other.name} are not of one job: the columns of their designs are "
            + " and ".join(f"({', '.join(names) or 'no design'})" for names in columns)
        )


def _replace_equal_parent(job: Job, inputs: list[MergeInput]) -> Job:
    """Return an equal `job`, so that all shards hold one copy of a large design or graph."""
    for parent in (item.job.unsharded for item in inputs):
        if job.shard and job.unsharded == parent:
            return replace(
                parent.get_shard(*job.shard[:2]),
                missing_variables=job.missing_variables,
                ragged_lengths=job.ragged_lengths,
            )
    return job


def _merge_jobs(jobs: list[Job]) -> Job:
    """Return the smallest job that contains all `jobs`."""
    parents = [job.unsharded for job in jobs]
    axes = {
        name: values
        if all(parent.axes[name] == values for parent in parents)
        else merge_values(name, (v for parent in parents for v in parent.resolve_values(name)))
        for name, values in parents[0].axes.items()
    }
    designs = [parent.design for parent in parents if parent.design]
    job = replace(
        parents[0],
        axes=axes,
        runs=max(parent.runs for parent in parents),
        missing_variables=frozenset().union(*(job.missing_variables for job in jobs)),
        ragged_lengths={
            dim: max(job.ragged_lengths.get(dim, 1) for job in jobs) for dim in jobs[0].ragged_dims
        },
    )
    return job.replace_design(
        reduce(Design.merge_with, designs) if designs else None
    ).check_limits()


def _require_enough_runs(jobs: list[Job], merged_job: Job) -> None:
    """Detect a gap before any run is read, and name missing shards where possible."""
    shards = [job.shard for job in jobs if job.shard]
    if len(shards) == len(jobs) and all(shard[1:] == shards[0][1:] for shard in shards):
        shard_count = shards[0].shard_count
        if missing := sorted(set(range(1, shard_count + 1)) - {shard.number for shard in shards}):
            numbers = ",".join(map(str, missing[:MAX_LISTED_SHARDS]))
            suffix = ",..." if len(missing) > MAX_LISTED_SHARDS else ""
            raise InputError(f"of the {shard_count} shards, these are missing: {numbers}{suffix}")
    if (run_count := sum(job.size for job in jobs)) < merged_job.size:
        raise InputError(
            f"these results leave gaps: they have {run_count:,} of the {merged_job.size:,} runs "
            f"of the grid over {', '.join(merged_job.dims)}"
        )


def _merge_fingerprints(inputs: list[MergeInput]) -> str:
    """Return the union of the inputs' fingerprints, which must agree on the keys they share."""
    merged: dict[str, str] = {}
    origins: dict[str, str] = {}  # the input in which each key was first seen
    names_by_is_verified: dict[bool, str] = {}
    for name, _, _, attrs in inputs:
        entries = parse_fingerprint(attrs)
        if differing_keys := find_differing_keys(merged, entries):
            if edited_names := format_code_keys(differing_keys):
                cause = f"code: see the model's {edited_names}"
            elif run_name := find_verification_key(differing_keys):
                cause = f"code or data: they have other results for {run_name}"
            else:
                cause = "code: their fingerprints differ"
            origin = origins[differing_keys[0]]
            raise InputError(f"{origin} and {name} were made by different {cause}")
        merged, origins = entries | merged, dict.fromkeys(entries, name) | origins
        names_by_is_verified[find_verification_key(entries) is not None] = name
    if len(names_by_is_verified) > 1:
        name = names_by_is_verified[False]
        raise InputError(
            f"{name} is from fastevo 0.1.0 and stores no verification runs, so it cannot be "
            f"compared with {names_by_is_verified[True]}. For a shard, add them with: fastevo "
            f"resume {name} --simulation FILE.py. Extend a whole result with resume"
        )
    return json.dumps(merged, sort_keys=True)


def _merge_provenance(
    inputs: list[MergeInput], job: Job, load_runner: Callable[[ModelSpec], ModelRunner]
) -> Provenance:
    attrs = inputs[0].attrs
    provenance = {
        key: attrs[key] for key in attrs if key in PROVENANCE_ATTRS - {"parameters", "seed"}
    }
    if len({item.attrs["fingerprint"] for item in inputs}) == 1:
        return provenance
    if all(parse_fingerprint(item.attrs) for item in inputs):
        return provenance | {"fingerprint": _merge_fingerprints(inputs)}
    # The oldest results of built-in models have no entries to compare, so runs are verified.
    executor = LocalExecutor(load_runner(job.spec), get_thread_count(None))
    for name, source, input_job, input_attrs in inputs:
        with open_result(source) as result:
            reassembler = Reassembler(input_job, (), StoredResult(name, input_job, result))
            verify_stored_runs(executor, reassembler, input_attrs, name)
    return provenance | executor.get_provenance(job)


def _iter_stored_results(inputs: list[MergeInput]) -> Iterator[StoredResult]:
    for name, source, job, _ in inputs:
        with open_result(source) as result:
            yield StoredResult(name, job, result)


def merge_results(
    sources: Mapping[str, xr.Dataset | File],
    out: Path,
    overwrite: bool,
    parse_job: JobParser,
    load_runner: Callable[[ModelSpec], ModelRunner],
) -> None:
    """Write the union of `sources`, whose keys name them in messages, to `out`."""
    require_writable(out, overwrite)
    inputs: list[MergeInput] = []
    for name, source in sources.items():  # one at a time, since they may exceed the open-file limit
        with open_result(source) as result:
            job = read_complete_job(result, name, parse_job)
            attrs = {key: value for key, value in result.attrs.items() if key != "parameters"}
        inputs.append(MergeInput(name, source, _replace_equal_parent(job, inputs[:1]), attrs))
        _require_compatible(inputs[0], inputs[-1])
    jobs = [item.job for item in inputs]
    job = _merge_jobs(jobs)
    _require_enough_runs(jobs, job)
    template = build_dataset(job, _merge_provenance(inputs, job, load_runner))
    require_disk(job, sum(input_job.size for input_job in jobs), out)
    with open_checkpoint_store(out, parse_job) as store:
        if store.job:
            raise InputError(f"{out} has an unfinished job; choose another `out`")
        reassembler = Reassembler(job)
        ragged_chunks = reassembler.plan_ragged_chunks(_iter_stored_results(inputs))
        for stored_result in _iter_stored_results(inputs):
            reassembler.spill_result(stored_result, store.directory)
        with write_atomically(out, store.directory) as path:
            names, thread_count = list(job.variables), get_thread_count(None)
            write_result(
                path, template, job.dims, names, reassembler.read_chunk, thread_count, ragged_chunks
            )

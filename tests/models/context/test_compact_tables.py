"""Runs that build their own likelihood tables have the numbers of runs that share them."""

import numpy as np
import xarray as xr

import fastevo
from fastevo.jobs.job import Job
from fastevo.models.context import backends, batches
from fastevo.registry import get_spec

OPTIONS = {
    "condition": "A,B,D,G,2xdrawn",
    "error": [1e-100, 1e-9, 0.0612345, 0.5, 0.75, 0.999],
    "rationality": [0, 0.37, 1, 6.1, 100],
    "rounds": [6, 600],  # long generations recompute their posteriors from the log tables
    "generations": 3,
    "runs": 1,
    "seed": 5,
}


def count_shared_tables(**options):
    job = Job.from_options(get_spec("evolve"), OPTIONS | options)
    job_batches = batches.iter_batches(job.get_runs(np.arange(job.size)), 1)
    return sum(len(batch.model_tables.tables.s1) for *_, batch in job_batches)


def test_shared_tables_do_not_compile_the_table_builder():
    job = Job.from_options(get_spec("evolve"), OPTIONS | {"runs": 2})
    [(_, _, batch)] = batches.iter_batches(job.get_runs(np.arange(job.size)), 1)
    assert batch.model_tables.builder_address == 0


def test_compact_tables_change_no_number(monkeypatch):
    assert count_shared_tables() == 0
    assert count_shared_tables(runs=2) == 30
    result = fastevo.evolve(**OPTIONS)
    monkeypatch.setattr(backends, "MAX_COMPACT_RUNS", 0)
    assert count_shared_tables() == 30
    xr.testing.assert_identical(fastevo.evolve(**OPTIONS), result)

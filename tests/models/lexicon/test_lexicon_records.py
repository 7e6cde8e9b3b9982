"""A field of the kernel's records that matches no option or variable is an error."""

import numpy as np
import pytest

from fastevo.jobs.job import Job
from fastevo.models.lexicon import batches as batch_module
from fastevo.models.lexicon import variables
from fastevo.registry import get_spec


def build_batch():
    job = Job.from_options(get_spec("trace"), {"meanings": 3, "runs": 1})
    runs = job.get_runs(np.arange(job.size))
    ((_, _, batch),) = batch_module.iter_batches(
        runs, np.arange(2), stop_early=False, lexicons=True
    )
    return batch


def test_setting_field_without_an_option_is_an_error(monkeypatch):
    fields = [(name, batch_module.SETTING[name]) for name in batch_module.SETTING.names]
    monkeypatch.setattr(batch_module, "SETTING", np.dtype([*fields, ("decay", "f8")]))
    with pytest.raises(KeyError, match="decay"):
        build_batch()


@pytest.mark.parametrize(
    "extract_rows", [variables.extract_trace_rows, variables.extract_frontier_rows]
)
def test_variable_without_a_sample_field_is_an_error(extract_rows):
    batch = build_batch()
    fields = [(name.replace("greenberg_b", "renamed"), "f8") for name in batch.samples.dtype.names]
    with pytest.raises(ValueError, match="greenberg_b"):
        extract_rows(batch._replace(samples=batch.samples.view(fields)), np.arange(1))

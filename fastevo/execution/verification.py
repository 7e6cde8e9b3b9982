"""Checking that stored runs would be computed again with the same numbers."""

import numpy as np

from ..jobs.specification import Array
from ..options.parsers import LabeledValue
from ..storage.reassembly import Reassembler, find_unequal_row
from ..storage.reindex import concat_batches
from .executor import MAX_VERIFICATION_RUNS, Executor
from .provenance import Provenance, create_mismatch_error, is_covered_by, require_same_provenance


def _sample_finished_runs(reassembler: Reassembler) -> Array:
    """Return one run for each combination of the values that may select a branch.

    In a built-in model those are names, booleans and None; in a user's model, all values. Random
    runs fill the sample, since a change in the last bits shows in only some runs.
    """
    job, generator = reassembler.job, np.random.default_rng(0)
    run_by_branch: dict[tuple[int, ...], int] = {}
    random_ids = np.empty(0, np.int64)
    for run_ids in reassembler.iter_run_ids(finished=True):
        random_ids = generator.permutation(np.append(random_ids, run_ids))[:MAX_VERIFICATION_RUNS]
        value_indices, columns = job.get_value_indices(run_ids // job.runs), [run_ids * 0]
        for name in job.swept_names:
            values, indices = job.axes[name], value_indices[name]
            if not (job.spec.is_user_model or isinstance(values[0], str | LabeledValue | bool)):
                indices = (values[-1] is None) & (indices == len(values) - 1)
            columns.append(indices)
        branches, rows = np.unique(np.stack(columns, 1), axis=0, return_index=True)
        run_by_branch.update(zip(map(tuple, branches.tolist()), run_ids[rows], strict=True))
    branch_ids = generator.permutation(np.array(list(run_by_branch.values()), np.int64))
    sample = np.append(branch_ids, np.setdiff1d(random_ids, branch_ids))
    return np.sort(sample[:MAX_VERIFICATION_RUNS])


def verify_stored_runs(
    executor: Executor, reassembler: Reassembler, stored: Provenance, subject: str
) -> None:
    """Raise InputError unless `executor` would compute the finished runs of `reassembler`.

    If the `stored` fingerprint does not cover the job, a sample of those runs is executed again.
    """
    job, runner = reassembler.job, executor.runner
    current = executor.get_provenance(job)
    require_same_provenance(runner, stored, current, subject)
    if is_covered_by(current, stored):
        return
    updates = executor.execute_runs(job, [_sample_finished_runs(reassembler)])
    for batch in [batch for update in updates for batch in update.batches]:
        run_ids, rows = concat_batches(job, [batch])  # pads its arrays as the stored ones are
        for row, run_id in enumerate(run_ids):
            slices = tuple(slice(i, i + 1) for i in np.unravel_index(run_id, job.shape))
            for name, stored_values in reassembler.read_chunk(slices).items():
                expected, actual = stored_values.ravel(), rows[name][row].ravel()
                if len(expected) != len(actual) or find_unequal_row(expected, actual) is not None:
                    evidence = f"{job.format_run(run_id)}, executed again, has another {name}"
                    raise create_mismatch_error(runner, stored, subject, evidence)

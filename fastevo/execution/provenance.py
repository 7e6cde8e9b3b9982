"""What computed a result's numbers, and whether this installation would compute the same."""

import json
import platform
import re
from functools import cache
from importlib.metadata import version
from typing import Any

from ..errors import InputError
from ..jobs.job import Job
from ..options.parsers import compute_digest
from .fingerprint import (
    find_differing_keys,
    find_verification_key,
    format_code_keys,
    parse_fingerprint,
)
from .local import compute_rows
from .runner import ModelRunner

LIBRARIES = ("numba", "llvmlite", "numpy", "networkx", "xarray", "h5netcdf", "h5py")

type Provenance = dict[str, Any]


@cache
def digest_fingerprint_job(runner: ModelRunner, options_json: str) -> dict[str, str]:
    """Execute a tiny job, and return one fingerprint entry for each of its variables."""
    job = Job.from_options(runner.spec, json.loads(options_json) | {"seed": 0})
    prefix, rows = compute_digest(options_json.encode())[:6], compute_rows(runner, job)
    return {f"{prefix} {name}": compute_digest(values.tobytes()) for name, values in rows.items()}


@cache
def _get_versions() -> dict[str, str]:
    libraries = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    return {"fastevo_version": version("fastevo"), "libraries": json.dumps(libraries)}


def compute_provenance(runner: ModelRunner, job: Job) -> Provenance:
    """Return the provenance of `job` in this process. This compiles a built-in kernel if needed.

    The fingerprint detects what versions miss, such as an edited kernel or another math library.
    It has an entry for each tiny job and variable, so adding either leaves the others unchanged.
    """
    entries, source = runner.get_identity()
    for options in runner.iter_fingerprint_jobs(job.axes):
        entries = entries | digest_fingerprint_job(runner, json.dumps(options, sort_keys=True))
    return {
        "engine_version": job.spec.engine_version,
        "platform": f"{platform.system()} {platform.machine()}",
        "fingerprint": json.dumps(entries, sort_keys=True),
        **_get_versions(),
        **({"source": source} if source else {}),
    }


def create_mismatch_error(
    runner: ModelRunner, stored: Provenance, subject: str, evidence: str
) -> InputError:
    return InputError(
        f"{subject} would get other numbers here: {evidence}. It began with fastevo "
        f"{stored['fastevo_version']} and {stored['libraries']}. "
        f"{runner.explain_mismatch(stored)}".strip()
    )


def require_same_provenance(
    runner: ModelRunner, stored: Provenance, current: Provenance, subject: str
) -> None:
    """Raise InputError if `stored` and `current` disagree. `subject` starts the message."""
    for key in ("engine_version", "platform"):
        if stored[key] != current[key]:
            evidence = (
                f"its {key.replace('_', ' ')} was {stored[key]} and here it is {current[key]}"
            )
            raise create_mismatch_error(runner, stored, subject, evidence)
    entries = parse_fingerprint(stored)
    differing_keys = find_differing_keys(entries, parse_fingerprint(current))
    if edited_names := format_code_keys(differing_keys):
        raise InputError(
            f"{subject} began with other source than the model has now: see its {edited_names}. "
            "Restore that, or start again under another name"
        )
    if differing_keys or not (entries or re.fullmatch("[0-9a-f]{16}", stored["fingerprint"])):
        evidence = "its fingerprint of test jobs (from the kernels, compiler and libraries) differs"
        if run_name := find_verification_key(differing_keys):
            evidence = f"{run_name}, executed again, has other results"
        raise create_mismatch_error(runner, stored, subject, evidence)


def is_covered_by(current: Provenance, stored: Provenance) -> bool:
    """Return whether the `stored` fingerprint has every entry that the `current` one has."""
    return parse_fingerprint(current).keys() <= parse_fingerprint(stored).keys()

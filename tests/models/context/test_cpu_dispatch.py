"""No kernel input or stored number depends on the functions that NumPy dispatches by CPU."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from helpers.paths import ROOT
from helpers.processes import run_python
from helpers.user_models import load_template
from numpy.lib.introspect import opt_func_info

import fastevo
from fastevo.jobs.job import Job
from fastevo.models.context import backends, batches, runner
from fastevo.models.context.priors import get_partners
from fastevo.models.context.world import get_world

EVOLVE = runner.RUNNERS["evolve"]
GRID_PRIOR_PROBE = {"condition": "E", "rounds": 30}


def hash_arrays(value):
    """Hash the arrays in nested tuples."""
    if isinstance(value, tuple):
        return hashlib.sha256("".join(map(hash_arrays, value)).encode()).hexdigest()
    return hashlib.sha256(np.asarray(value).tobytes()).hexdigest()


def hash_dataset(dataset):
    return hash_arrays(tuple(variable.values for variable in dataset.variables.values()))


def compute_digests():
    """Hash the kernels' float64 inputs too: float32 results hide most changes of one ulp."""
    digests = {}
    common = {"runs": 2, "seed": 1}
    context_jobs = [
        {"features": features, "condition": "A,E,2xdrawn", "concentration": "grid,0.7"}
        for features in ("2x2", "2x3", "2x2x2", "3x3")
    ] + [{"prior": "coding-length", "condition": "5xmixed"}, {"prior": list(range(256))}]
    for index, options in enumerate(context_jobs):
        options |= common | {"generations": 2, "rationality": 1.7, "initial_language": "random"}
        job = Job.from_options(EVOLVE.spec, options)
        job_batches = batches.iter_batches(job.get_runs(np.arange(job.size)), 1)
        digests[f"tables {index}"] = hash_arrays(
            tuple(batch.model_tables for *_, batch in job_batches)
        )
        digests[f"evolve {index}"] = hash_dataset(fastevo.evolve(**options))
    lexicon_options = common | {"meanings": 12, "noise": 3, "staged": True}
    lexicon_options |= {"frequencies": "uniform,zipf:1.3", "network": "complete,small-world"}
    for simulate in (fastevo.frontier, fastevo.trace):
        digests[simulate.__name__] = hash_dataset(simulate(**lexicon_options))
    digests["pragmatics"] = hash_dataset(fastevo.pragmatics(rationality=1.7))
    digests["prior"] = hash_arrays(fastevo.languages(features="3x3", index=[0, 5]).prior.values)
    for name in ("context", "lexicon", "naming", "population"):
        arrays = (
            value for value in vars(load_template(name)).values() if type(value) is np.ndarray
        )
        digests[f"template {name}"] = hash_arrays(tuple(arrays))
    return digests


def compute_digests_in_subprocess(setup_code, **environment):
    code = f"""
import json, sys; sys.path[:0] = {[str(ROOT / "tests"), str(Path(__file__).parent)]!r}
import numpy as np
{setup_code}
from test_cpu_dispatch import compute_digests
print(json.dumps(compute_digests()))
"""
    return json.loads(run_python(code, **environment))


@pytest.fixture(scope="module")
def expected_digests():
    return compute_digests()


@pytest.mark.slow
def test_disabling_cpu_features_changes_no_bit(expected_digests):
    features = np.show_config("dicts")["SIMD Extensions"].get("found")
    if not features:
        pytest.skip("NumPy dispatches to no optional feature of this CPU")
    check = "assert not np.show_config('dicts')['SIMD Extensions'].get('found')"
    digests = compute_digests_in_subprocess(check, NPY_DISABLE_CPU_FEATURES=" ".join(features))
    assert digests == expected_digests


@pytest.mark.slow
def test_perturbing_dispatched_ufuncs_changes_no_bit(expected_digests):
    setup_code = """
from helpers.ufuncs import perturb_dispatched_ufuncs
values = np.array([1.5, 2.5])
before = values**values
perturb_dispatched_ufuncs()
assert (values**values == np.nextafter(before, np.inf)).all()
"""
    assert compute_digests_in_subprocess(setup_code) == expected_digests


def test_numpy_does_not_dispatch_float_power():
    assert "power" in opt_func_info()
    assert "float_power" not in opt_func_info()


@pytest.mark.parametrize(
    ("options", "expected_backends"),
    [
        ({}, [backends.ENUMERATED]),
        ({"features": "2x3", "condition": "E"}, [backends.FACTORED]),
        ({"features": "2x2,3x3", "condition": "C"}, [backends.ENUMERATED, backends.FACTORED]),
        ({"features": "2x3", "condition": "A,B"}, []),
        ({"condition": "E", "concentration": 1}, []),
    ],
)
def test_jobs_with_the_grid_prior_probe_it_on_their_own_backend(options, expected_backends):
    probes = EVOLVE.iter_fingerprint_jobs(Job.from_options(EVOLVE.spec, options).axes)
    features = [p.get("features", "2x2") for p in probes if GRID_PRIOR_PROBE.items() <= p.items()]
    assert [
        backends.select_backend(get_world(name, None), "classes", None, get_partners("E", None))
        for name in features
    ] == expected_backends


def test_only_a_mismatch_with_the_first_release_is_attributed_to_avx512():
    assert "AVX-512" in EVOLVE.explain_mismatch({"fastevo_version": "0.1.0"})
    assert EVOLVE.explain_mismatch({"fastevo_version": "0.2.0"}) == ""


@pytest.mark.slow
def test_a_released_result_whose_last_bits_differ_is_refused_with_the_cause(working_directory):
    result = fastevo.evolve(features="2x3", condition="E", generations=2, runs=8, seed=1)
    entries = json.loads(result.attrs["fingerprint"])
    del entries[min(entries)]  # as if it lacked a probe
    result.attrs |= {"fastevo_version": "0.1.0", "fingerprint": json.dumps(entries)}
    fastevo.save(result, "same.h5")
    assert fastevo.resume("same.h5", runs=9).sizes["run"] == 9
    result.class_share.values[0, 2] = np.nextafter(result.class_share.values[0, 2], 2)
    fastevo.save(result, "other.h5")
    with pytest.raises(fastevo.InputError, match="AVX-512"):
        fastevo.resume("other.h5", runs=9)
    with pytest.raises(fastevo.InputError, match="AVX-512"):
        fastevo.replay("other.h5", 2)
    assert fastevo.load("other.h5").identical(result)

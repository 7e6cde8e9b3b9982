"""The catalog's verdicts hold for its templates, and fail for other parameter values."""

import pytest

import fastevo
from fastevo.reproduction import catalog_claims
from fastevo.reproduction.claim import FAILS, HOLDS, UNTESTED

pytestmark = pytest.mark.slow


def test_catalog_report_has_every_verdict(invoke_cli, working_directory):
    output = invoke_cli("reproduce --paper catalog --runs 10 --seed 1").stdout
    assert "0.8366" in output and "2022" not in output
    directory = working_directory / "reproduction"
    assert {path.stem for path in directory.glob("*.png")} == catalog_claims.VERIFICATIONS.keys()
    assert FAILS not in (directory / "claims.csv").read_text("utf-8")
    report = (directory / "report.html").read_text("utf-8")
    assert "--paper catalog --runs 10" in report and "Nedelcu" not in report
    assert fastevo.load(directory / "minority.h5").sizes["run"] == 2


def compute_verdicts(name, runs=20, **overrides):
    simulation, parameters, evaluate, _ = catalog_claims.VERIFICATIONS[name]
    result = simulation(**parameters | overrides, runs=runs, seed=1)
    return {claim.verdict for claim in evaluate(result)}


@pytest.mark.parametrize(
    ("name", "valid_overrides", "other_model"),
    [
        ("regularity", {}, {"error": 0.2}),
        ("frequency", {}, {"tokens": 20}),
        ("minority", {"agents": [250, 1000]}, {"beta": 0.7}),
        ("tipping", {"agents": [250, 1000]}, {"memory": 8}),
        ("population", {}, {"bottleneck": 3}),
        ("compositional", {}, {"noise": 2}),
    ],
)
def test_verdict_fails_for_another_model(name, valid_overrides, other_model):
    assert compute_verdicts(name, **valid_overrides) == {HOLDS}
    assert FAILS in compute_verdicts(name, **valid_overrides | other_model)


def test_few_runs_give_no_verdict():
    assert compute_verdicts("frequency", runs=3) == {UNTESTED}

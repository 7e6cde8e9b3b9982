"""The verdicts of `reproduce` change when the model changes."""

import csv
import re

import numpy as np
import pytest
from helpers.paths import ROOT

import fastevo
from fastevo.models.context.world import get_world
from fastevo.models.lexicon import batches
from fastevo.reproduction.claim import FAILS, HOLDS, UNTESTED
from fastevo.reproduction.lexicon_claims import EffortSurface, _check_frontier_shift

pytestmark = pytest.mark.slow


def compute_verdicts(directory, variants, **options):
    claims = fastevo.reproduce(directory, seed=1, **options)
    return {claim.claim: claim.verdict for claim in claims if claim.variant in variants}


def test_ignoring_context_types_changes_verdicts(working_directory, monkeypatch):
    original = compute_verdicts("original", ["rationality 1.4"], paper=2022, runs=40)
    world = get_world("2x2", None)
    all_contexts = np.array([[0, 8]] * 3)
    monkeypatch.setitem(vars(world), "type_pairs", all_contexts)
    modified = compute_verdicts("modified", ["rationality 1.4"], paper=2022, runs=40)
    for claim in (
        "One-feature languages dominate in A",
        "Regression: context type",
        "The belief carries over to the next partner",
    ):
        assert (original[claim], modified[claim]) == (HOLDS, FAILS), claim
    for claim in (
        "The degenerate language is rapidly abandoned",
        "Hybrids outnumber compositional languages",
    ):
        assert original[claim] == modified[claim] == HOLDS, claim


def test_disabling_stages_changes_verdicts(working_directory, monkeypatch):
    variants = ["success", "success, whole"]
    original = compute_verdicts("original", variants, paper=2008, runs=6)
    original_function = batches.build_settings
    monkeypatch.setattr(
        batches,
        "build_settings",
        lambda cells, stop: original_function(cells | {"start": cells["meanings"]}, stop),
    )
    modified = compute_verdicts("modified", variants, paper=2008, runs=6)
    for claim in (
        "Staging lowers overall effort",
        "That difference grows with the number of meanings",
    ):
        assert (original[claim], modified[claim]) == (HOLDS, FAILS), claim
    assert original["Effort rises with noise"] == modified["Effort rises with noise"] == HOLDS


def test_frontiers_are_compared_only_on_the_grid():
    result = fastevo.frontier(
        meanings="5:30:5", noise=[4, 6], staged=True, communicability="success,agreement", seed=1
    )

    def compare_frontiers(measure, learning_values=("unstaged", "staged"), runs=100):
        subset = result.sel(communicability=measure).isel(run=slice(runs))
        return _check_frontier_shift(
            *(EffortSurface(subset.sel(learning=learning)) for learning in learning_values), 100_000
        )

    assert compare_frontiers("agreement") == (
        "≥30 vs ≥30; ≥30 vs ≥30; both lie outside the simulated sizes",
        UNTESTED,
    )
    assert compare_frontiers("success").verdict == HOLDS
    assert compare_frontiers("success", ["unstaged"] * 2).verdict == FAILS
    assert compare_frontiers("success", ["staged", "unstaged"]).verdict == FAILS
    assert compare_frontiers("success", runs=5).verdict != HOLDS


def test_shard_option_is_rejected(working_directory):
    with pytest.raises(fastevo.InputError, match="`shard` does not apply"):
        fastevo.reproduce("a", shard="1/2", seed=1)


@pytest.mark.filterwarnings("error")
def test_single_run_gives_a_complete_report_without_verdicts(invoke_cli, working_directory):
    output = invoke_cli("reproduce --runs 1").stdout
    assert UNTESTED in output
    report = (working_directory / "reproduction/report.html").read_text("utf-8")
    assert "no fit exists: with one run" in report
    assert set(re.findall(r'<span class="[^"]*">([^<]*)', report)) == {UNTESTED}
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', report)} == {"data:"}
    assert len(list((working_directory / "reproduction").glob("*.h5"))) == 4
    assert "exists" in invoke_cli("reproduce --out reproduction", 2).stderr
    assert "Effort is the mean number of games" in report
    assert "Expressive languages are" in report
    page = (ROOT / "docs/claims.md").read_text("utf-8")
    with (working_directory / "reproduction/claims.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if not row["claim"].startswith("Regression")]
    assert len(rows) > 60
    for row in rows:
        assert f"| {row['claim']} ({row['published']}) | {row['rule']} |" in page

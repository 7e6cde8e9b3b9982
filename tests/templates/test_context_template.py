"""The `context` template agrees with the reference and with `evolve`, and its variants run."""

import math
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers.paths import ROOT
from helpers.user_models import load_template

import fastevo

pytestmark = pytest.mark.slow

VARIANTS = ROOT / "examples/context-variants"


@pytest.fixture(scope="module")
def model():
    return load_template("context").context


def test_template_matches_the_reference_and_supports_the_built_in_analyses(model):
    result = model(condition="A,B,C,D,E,F,G", runs=40, seed=1)
    means = fastevo.equilibrium(result)
    rows = pd.read_csv(ROOT / "tests/data/reference/class_shares.csv")
    for row in rows.query("rationality == 1 and share > 0.05").to_dict("records"):
        cell = means.sel(condition=row["condition"], language_class=row["class"])
        error = math.hypot(cell.class_share_error, row["standard_error"])
        assert abs(cell.class_share - row["share"]) < 4 * error, row
    for plot in (fastevo.plot_shares, fastevo.plot_beliefs, fastevo.plot_equilibrium):
        assert plot(result).axes
    assert fastevo.regression(result).sizes and fastevo.transitions(result).sizes


@pytest.mark.parametrize(
    ("world", "runs"), [("2x2", 2000), ("2x3", 1000), ("2x2x2", 150), ("3x3", 100)]
)
def test_template_matches_evolve_in_distribution(model, world, runs):
    options = {"condition": "B,G", "generations": 3, "rounds": 30, "bottleneck": 20}
    options |= {"rationality": 4, "runs": runs, "seed": 1}
    actual, expected = model(world=world, **options), fastevo.evolve(features=world, **options)
    for name, selection in (
        ("class_share", {"generation": 3, "language_class": ["degenerate", "hybrid"]}),
        ("success", {}),
        ("context_belief", {"turn": [10, 11, 30], "context_type": ["first", "second", "mixed"]}),
    ):
        samples = [result[name].sel(selection) for result in (actual, expected)]
        difference = samples[0].mean("run") - samples[1].mean("run")
        error = np.sqrt((samples[0].var("run") + samples[1].var("run")) / runs)
        assert (abs(difference) < 4 * error + 1e-5).all(), name  # evolve stores float32


def run_variant(name, invoke_cli, directory, **options):
    patch = (VARIANTS / f"{name}.patch").read_text()
    assert max(len(re.findall(f"^{sign}", patch, re.M)) - 1 for sign in (r"\+", "-")) <= 10
    invoke_cli(f"new context {name}.py")
    source = (directory / f"{name}.py").read_text()
    for hunk in re.split(r"^@@.*\n", patch, flags=re.M)[1:]:
        old, new = (re.sub(f"^[{signs}].*\n|^.", "", hunk, flags=re.M) for signs in "+-")
        assert source.count(old) == 1
        source = source.replace(old, new)
    (directory / f"{name}.py").write_text(source)
    shutil.copy(VARIANTS / f"{name}.toml", directory)
    return fastevo.run(f"{name}.toml", **options)


def test_guesses_are_at_chance_for_the_context_size_without_rationality(
    invoke_cli, working_directory
):
    options = {"rationality": 0, "generations": 20, "runs": 5}
    success = run_variant("context-size", invoke_cli, working_directory, **options).success
    means = success.mean(["run", "generation"]).squeeze()
    np.testing.assert_allclose(means, 1 / success.context_size, atol=4 * 0.5 / math.sqrt(9000))


def test_prohibitive_cost_leaves_only_degenerate_languages(invoke_cli, working_directory):
    options = {"cost": [0, 50], "generations": 30, "runs": 4}
    result = run_variant("signal-cost", invoke_cli, working_directory, **options)
    shares = result.class_share.sel(language_class="degenerate", learner="map")
    np.testing.assert_allclose(shares.sel(cost=50), 1)
    assert shares.sel(cost=0).mean() < 0.5


def test_only_map_learners_are_certain_of_one_class(invoke_cli, working_directory):
    options = {"generations": 10, "runs": 2, "rationality": 3}
    result = run_variant("map-learners", invoke_cli, working_directory, **options)
    largest_shares = result.class_share.max("language_class")
    np.testing.assert_allclose(largest_shares.sel(learner="map"), 1)
    assert largest_shares.sel(learner="sample").min() < 0.99


def test_second_teacher_preserves_the_initial_language_longer(invoke_cli, working_directory):
    result = run_variant("two-teachers", invoke_cli, working_directory, generations=2, runs=50)
    shares = result.class_share.sel(language_class="degenerate", generation=2).mean("run")
    assert (shares.sel(teachers=2) > shares.sel(teachers=1) + 0.3).all()

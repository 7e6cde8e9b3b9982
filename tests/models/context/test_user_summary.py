"""A user model's table gives class shares as `evolve` does."""

import numpy as np
import pytest
import xarray as xr
from helpers.user_models import load_template

import fastevo
from fastevo.analysis.default_summary import summarize_variables
from fastevo.models.context.user_summary import summarize_user_model

OUTPUT_DIMS = {"generation", "language_class", "agent"}


def build_result(parameter="frozen"):
    """Build independent draws in the first cell, and constant chains in the second."""
    share = np.random.default_rng(1).dirichlet([1, 1], (2, 20, 200))
    share[1] = share[1, :, :1]
    dims = (parameter, "run", "generation", "language_class")
    variables = {"class_share": (dims, share)}
    variables |= dict.fromkeys(("success", "words"), (dims[:3], share[..., 0]))
    labels = {parameter: [0, 1], "run": range(20), "generation": range(1, 201)}
    return xr.Dataset(variables, labels | {"language_class": ["a", "b"]})


@pytest.mark.parametrize("parameter", ["frozen", "low", "settled", "memory"])
def test_only_settled_cells_have_an_equilibrium(parameter):
    result = build_result(parameter)
    table = summarize_user_model(result, OUTPUT_DIMS)
    assert table.header[-1] == "settled"
    assert [row[-1] for row in table.rows] == ["yes", "no: try far more"] * 3 + ["", ""]
    assert table.rows[1][0] == "  equilibrium over generations 51 to 200"
    assert table.rows[1][2:4] == ["–", "–"]
    success = table.data.loc["success, equilibrium over generations 51 to 200"]
    np.testing.assert_allclose(success["mean"], [result.success[0, :, 50:].mean(), np.nan])
    assert success["settled"].tolist() == [True, False]
    assert "is not an equilibrium" in table.note and "have not settled" in table.note
    words = table.data.loc["words, mean over generation"]["mean"]
    np.testing.assert_allclose(words, result.words.mean(["run", "generation"]))


def test_each_agents_class_shares_have_separate_rows():
    result = build_result().rename(frozen="agent")
    result["success"] = result.success.isel(agent=0, drop=True)
    table = summarize_user_model(result, OUTPUT_DIMS)
    assert [row[-1] for row in table.rows] == [*["yes"] * 2, *["no: try far more"] * 2, "", ""]


@pytest.mark.parametrize("selection", [{"run": 0}, {"generation": [0]}, {"language_class": 0}])
def test_selection_without_chains_has_default_means(selection):
    result = build_result().isel(selection)
    table = summarize_user_model(result, OUTPUT_DIMS)
    assert table.rows == summarize_variables(result, OUTPUT_DIMS).rows
    assert "is not an equilibrium" in table.note


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [("context", {"rationality": [1.4, 4]}), ("population", {"turnover": [False, True]})],
)
def test_template_table_agrees_with_equilibrium(name, options):
    result = getattr(load_template(name), name)(**options, runs=20, seed=1)
    table = summarize_user_model(result, {"turn", "context_type", *OUTPUT_DIMS})
    means = fastevo.equilibrium(result).sel(language_class="degenerate")
    window = f"generations {means.window_start[0]:.0f} to {means.window_end[0]:.0f}"
    rows = table.data.loc[f"class_share (degenerate), equilibrium over {window}"]
    np.testing.assert_array_equal(rows["mean"], means.class_share)
    assert rows["settled"].tolist() == means.settled.values.tolist()
    assert not means.settled.all()

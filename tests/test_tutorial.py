"""The tutorial notebook executes as written, and gives the results that its text states."""

import nbclient
import nbformat
import pytest
from helpers.paths import ROOT

TUTORIAL_PATH = ROOT / "docs/tutorial.ipynb"

# This is appended as a last cell, so that it reads the notebook's variables.
ASSERTIONS = """
assert result.converged.size == 3600
assert share_converged.sel(learning="unstaged") < 0.2
assert share_converged.sel(learning="staged") > 0.8
assert result.converged.sel(noise=2).all()
single_stage = result.converged.sel(meanings=[5, 10])
assert (single_stage.sel(learning="staged") == single_stage.sel(learning="unstaged")).all()
staged_share = result.converged.sel(learning="staged", noise=6).mean("run")
assert staged_share.idxmin("meanings") == 10
assert set(outcome_counts.index.get_level_values("outcome")) == {"converged", "deadlocked"}
assert loaded_result.equals(result)

assert spare_result.converged.sel(spare_forms=0).mean() < 0.2
assert spare_result.converged.sel(spare_forms=20).mean() > 0.95
assert (comparison.low > 0).all()

assert chains.sizes["generation"] == 200 and len(figure.axes) == 4
assert (shares["degenerate"] < 0.05).all()
assert shares["one-feature"]["A"] > 0.5
expressive = shares["expressive"]
assert expressive["C"] > expressive["A"]
assert expressive["B"] > expressive["D"] > 0.5
"""


def list_code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_tutorial_is_stored_without_outputs():
    notebook = nbformat.read(TUTORIAL_PATH, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.outputs or cell.execution_count for cell in list_code_cells(notebook))


@pytest.mark.slow
def test_tutorial_gives_its_figures_and_stated_results(working_directory):
    notebook = nbformat.read(TUTORIAL_PATH, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(ASSERTIONS))
    nbclient.execute(notebook, cwd=str(working_directory))
    outputs = [output for cell in list_code_cells(notebook) for output in cell.outputs]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    assert (working_directory / "tutorial-figure-3.pdf").read_bytes().startswith(b"%PDF")

"""Tables and figures of a design."""

import numpy as np
import pandas as pd
import pytest

import fastevo

DESIGN = pd.DataFrame({"noise": [6, 2, 4.5], "eta": [0.9, 0.9, 0.5]})


@pytest.fixture(scope="module")
def result():
    return fastevo.frontier(design=DESIGN, meanings=8, runs=6, seed=1)


@pytest.mark.slow
def test_a_table_gives_each_point_with_its_values(result, invoke_cli):
    table = fastevo.summary(result)
    assert table[["noise", "eta"]].values.tolist() == DESIGN.values.tolist()
    fastevo.save(result, "a.h5")
    assert "2 (noise 4.5, eta 0.5)" in invoke_cli("show a.h5").stdout


def test_a_sweep_plot_draws_unjoined_points_against_a_column(result):
    ax = fastevo.plot_sweep(result, "effort", "noise").axes[0]
    effort = fastevo.convergence(result).effort.values.ravel()
    np.testing.assert_array_equal(ax.lines[0].get_data(), [[2, 4.5, 6], effort[[1, 2, 0]]])
    assert ax.get_xlabel() == "noise" and {line.get_linestyle() for line in ax.lines} == {"None"}


def test_a_sweep_plot_names_the_other_columns_that_vary(result):
    figure = fastevo.plot_sweep(result, "effort", "noise")
    assert "The points also differ in eta." in figure.get_suptitle().replace("\n", " ")
    for other_figure in (
        fastevo.plot_sweep(result.isel(point=[0, 1]), "effort", "noise"),
        fastevo.plot_sweep(result, "effort", "point"),
    ):
        assert "differ" not in other_figure.get_suptitle()

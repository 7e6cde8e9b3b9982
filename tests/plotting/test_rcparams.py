"""Figures are drawn and saved under the layout settings of a user's matplotlibrc."""

import io

import numpy as np
import pytest
from helpers.processes import run_command
from matplotlib import rc_context
from matplotlib.figure import Figure

import fastevo
from fastevo.plotting.output import save_figure

pytestmark = pytest.mark.filterwarnings("error")

SETTINGS = {
    "autolayout": {"figure.autolayout": True},
    "constrained": {"figure.constrained_layout.use": True},
    "tight bbox": {"savefig.bbox": "tight", "figure.autolayout": True, "axes.grid": True},
}
PLOTS = {
    "plot_frontier": "games",
    "plot_phase": "games",
    "plot_sweep": "games",
    "plot_diversity": "games",
    "plot_trace": "trace",
    "plot": "chains",
    "plot_shares": "chains",
    "plot_beliefs": "chains",
    "plot_equilibrium": "chains",
    "plot_structure": "chains",
    "plot_chain": "chain",
}


@pytest.fixture(scope="module")
def results():
    chains = fastevo.evolve(condition="E", generations=12, runs=3, seed=1)
    return {
        "games": fastevo.frontier(meanings=[4, 6], noise=[2, 4], runs=3, seed=1),
        "trace": fastevo.trace(meanings=4, max_games=100, runs=3, seed=1),
        "chains": chains,
        "chain": chains.isel(run=0),
    }


def save_twice_and_get_positions(figure, directory):
    """matplotlib consults rcParams again after each save."""
    save_figure(figure, directory / "figure.png")
    figure.savefig(io.BytesIO(), format="svg")
    return [ax.get_position().bounds for ax in figure.axes]


@pytest.mark.slow
@pytest.mark.parametrize("name", PLOTS)
def test_layout_does_not_depend_on_rcparams(name, results, tmp_path):
    plot, result = getattr(fastevo, name), results[PLOTS[name]]
    expected = save_twice_and_get_positions(plot(result), tmp_path)
    for label, settings in SETTINGS.items():
        with rc_context(settings):
            positions = save_twice_and_get_positions(plot(result), tmp_path)
        np.testing.assert_allclose(positions, expected, atol=1e-6, err_msg=label)


@pytest.mark.parametrize("label", SETTINGS)
def test_colorbar_does_not_overlap_heatmap_in_users_figure(label, results):
    with rc_context(SETTINGS[label]):
        figure = Figure()
        fastevo.plot_phase(results["games"], ax=figure.subplots())
        figure.savefig(io.BytesIO(), format="png")
    heatmap, colorbar = (ax.get_position() for ax in figure.axes)
    assert heatmap.x1 < colorbar.x0


@pytest.mark.slow
def test_command_draws_a_phase_plot_with_autolayout_in_matplotlibrc(results, working_directory):
    fastevo.save(results["games"], "games.h5")
    (working_directory / "matplotlibrc").write_text("figure.autolayout: True\n")
    run_command("plot games.h5 --measure effort --x noise --y meanings --out phase.png")
    assert (working_directory / "phase.png").read_bytes().startswith(b"\x89PNG")

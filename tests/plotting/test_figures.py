"""The data, labels and legends of figures."""

from itertools import combinations

import nbclient
import nbformat
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend

import fastevo

pytestmark = pytest.mark.filterwarnings("error")


def get_legend_labels(figure):
    return [text.get_text() for legend in figure.findobj(Legend) for text in legend.get_texts()]


def get_titles(figure):
    return [ax.get_title() for ax in figure.axes if ax.get_title()]


def find_line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def find_hatched_cells(ax):
    """Return the centers of the hatched cells."""
    boxes = [path for c in ax.collections if c.get_hatch() for path in c.get_paths()]
    return {tuple(box.vertices[:4].mean(0).round(6)) for box in boxes}


@pytest.fixture(scope="module")
def lexicon_result():
    return fastevo.frontier(
        meanings=[6, 12], noise=[2, 4, 6], start=[2, 3, 4], staged=True, runs=12, seed=1
    )


@pytest.fixture(scope="module")
def context_result():
    return fastevo.evolve(condition="D", rationality=[1, 5], bottleneck=[50, 60], runs=12, seed=1)


def test_sweep_plot_draws_measure_and_interval(lexicon_result):
    selection = lexicon_result.sel(start=2, meanings=12)
    ax = fastevo.plot_sweep(selection, "effort", "noise").axes[0]
    means = fastevo.convergence(selection).sel(learning="unstaged")
    np.testing.assert_array_equal(find_line(ax, "unstaged").get_data(), [[2, 4, 6], means.effort])
    band_limits = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(band_limits) == {*means.effort_low.values, *means.effort_high.values}


def test_panels_share_y_limits_that_include_every_value(lexicon_result):
    effort = fastevo.convergence(lexicon_result).effort
    axes = fastevo.plot_sweep(lexicon_result, "effort", "noise").axes
    ((low, high),) = {ax.get_ylim() for ax in axes}
    assert len(axes) == 2 and low < effort.min() and effort.max() < high


def test_unstaged_runs_are_drawn_once(lexicon_result):
    staged = [f"start {start}, staged" for start in (2, 3, 4)]
    titles = get_titles(fastevo.plot(lexicon_result))
    assert titles == ["start has no effect, unstaged", *staged] * 2
    lines = get_legend_labels(fastevo.plot(lexicon_result.sel(meanings=12)))
    assert lines == [
        "unstaged, start has no effect",
        *(f"staged, start {start}" for start in (2, 3, 4)),
    ]


def test_sweep_of_18_cells_omits_none():
    result = fastevo.frontier(
        meanings=[4, 8], noise="2:11", eta="0.1:0.9:0.1", staged=True, start=2, runs=2
    )
    figure = fastevo.plot(result)
    assert get_titles(figure) == ["unstaged", "staged"]
    assert get_legend_labels(figure)[:9] == [f"eta 0.{i}" for i in range(1, 10)]
    assert "Left out" not in figure.get_suptitle()


@pytest.mark.slow
def test_second_parameter_becomes_panels_if_it_would_give_too_many_lines():
    result = fastevo.frontier(
        meanings=4, noise="2:6", eta="0.6:0.9:0.1", staged=True, runs=2, seed=1
    )
    figure = fastevo.plot_sweep(result, "effort", "noise")
    assert get_legend_labels(figure) == ["unstaged", "staged"]
    assert get_titles(figure) == [f"eta 0.{i}" for i in range(6, 10)]


@pytest.mark.slow
def test_titles_with_five_parameters_do_not_overlap():
    result = fastevo.frontier(
        meanings=[3, 4], noise=[2, 3], agents=[4, 5], eta=[0.8, 0.9], target=[0.8, 0.9],
        communicability=["success", "agreement"], network=["complete", "ring"], runs=2, seed=1,
    )  # fmt: skip
    figure = fastevo.plot_phase(result, "effort", "noise", "meanings")
    assert "Left out: " in figure.get_suptitle()
    FigureCanvasAgg(figure).draw()
    boxes = [ax.title.get_window_extent() for ax in figure.axes if ax.get_title()]
    assert len(boxes) == 8
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_legend_lists_only_drawn_frontiers():
    result = fastevo.frontier(meanings=[40, 50], noise=[3, 3.5], max_games=6000, runs=4, seed=1)
    assert get_legend_labels(fastevo.plot_frontier(result)) == [
        "frontier at 6,000 games: below every size",
        "10% or more of the runs out of budget",
        "no run converged",
    ]


def test_colorbar_with_narrow_range_has_several_tick_labels():
    result = fastevo.frontier(meanings=[20, 21], noise=[2, 2.1], runs=4, seed=1)
    figure = fastevo.plot_frontier(result)
    figure.draw_without_rendering()
    low, high = figure.axes[-1].get_ylim()
    labels = [t for t in figure.axes[-1].get_yticklabels() if low <= t.get_position()[1] <= high]
    assert [label.get_text() for label in labels] == ["200", "500", "1000"]


def test_frontier_is_drawn_with_interval_and_unbroken():
    result = fastevo.frontier(meanings="5:24", noise=[5, 6], runs=30, seed=1)
    expected, figure = fastevo.tractability(result).squeeze(), fastevo.plot_frontier(result)
    unbroken, frontier = (line.get_ydata()[::2] for line in figure.axes[0].lines[:2])
    np.testing.assert_array_equal([unbroken, frontier], [expected.unbroken, expected.frontier])
    bars = [bar[:, 1] for bar in figure.axes[0].collections[1].get_segments()]
    np.testing.assert_array_equal(bars, np.c_[expected.low.fillna(4.5), expected.high])
    assert "unbroken: every size up to here" in get_legend_labels(figure)


@pytest.mark.slow
def test_unsettled_cells_are_flagged(context_result):
    figure = fastevo.plot_phase(context_result, "one-feature", "rationality", "bottleneck")
    assert find_hatched_cells(figure.axes[0]) == {(5, 50), (5, 60)}
    selection = context_result.sel(bottleneck=60)
    for other in (fastevo.plot_sweep(selection, "hybrid"), fastevo.plot(selection)):
        assert np.isnan(other.axes[0].lines[1].get_ydata()).tolist() == [False, True]
        assert "not settled: no equilibrium" in set(get_legend_labels(figure)) & set(
            get_legend_labels(other)
        )
    assert "not settled: no equilibrium" in get_legend_labels(
        fastevo.plot(selection.sel(rationality=5))
    )
    assert "not settled: no equilibrium" not in get_legend_labels(
        fastevo.plot(selection.sel(rationality=1))
    )


def test_expressive_is_compositional_and_hybrid(context_result):
    selection = context_result.sel(rationality=1)
    shares = fastevo.equilibrium(selection).class_share.sel(
        language_class=["compositional", "hybrid"]
    )
    line = fastevo.plot_sweep(selection).axes[0].lines[0]
    np.testing.assert_allclose(line.get_ydata(), shares.sum("language_class").squeeze())


@pytest.mark.slow
def test_sweep_plot_draws_language_metrics(context_result):
    selection = context_result.sel(rationality=1)
    line = fastevo.plot_sweep(selection, "words").axes[0].lines[0]
    means = fastevo.equilibrium_structure(selection)
    np.testing.assert_allclose(line.get_ydata(), means.window_words.squeeze())


def test_replay_plot_colors_match_its_languages(context_result):
    replay = fastevo.replay(context_result, 0, rationality=1, bottleneck=60)
    figure = fastevo.plot(replay)
    colors = {key.get_label(): key.get_facecolor() for key in figure.legends[0].legend_handles}
    languages = fastevo.languages().isel(language=replay.most_probable_language.values)
    words = zip(languages.language_class.values, languages.language.values, strict=True)
    expected = [[colors[word] for word in (kind, *name.split())] for kind, name in words]
    image = figure.axes[1].images[0].get_array()
    np.testing.assert_allclose(image.transpose(1, 0, 2), expected, atol=0.01)


@pytest.mark.slow
def test_single_panel_plots_accept_ax(lexicon_result, context_result):
    cell = context_result.sel(rationality=1, bottleneck=60)
    cases = [
        (fastevo.plot_sweep, lexicon_result.sel(start=2)),
        (fastevo.plot_phase, lexicon_result.sel(start=2, learning="staged")),
        (lambda result, ax: fastevo.plot_diversity(result, "greenberg_b", ax), lexicon_result),
        (fastevo.plot_shares, cell),
        (fastevo.plot_beliefs, cell),
        (fastevo.plot_equilibrium, cell),
        (fastevo.plot_equilibrium, context_result.sel(bottleneck=60)),
        (fastevo.plot_chain, cell.isel(run=0)),
    ]
    figure = Figure()
    for ax, (draw, result) in zip(figure.subplots(2, 4).flat, cases, strict=True):
        assert draw(result, ax=ax) is figure
        assert ax.has_data()
    assert not figure.legends and not figure.get_suptitle()
    with pytest.raises(fastevo.InputError, match="`ax` is one panel, but this figure has 4"):
        fastevo.plot_shares(context_result, ax=ax)


@pytest.mark.slow
def test_plot_command_applies_and_validates_measure_and_axes(
    lexicon_result, invoke_cli, working_directory
):
    fastevo.save(lexicon_result, "a.h5")
    invoke_cli("plot a.h5 --measure frontier --x start --noise 4 --out a.svg")
    assert "frontier at 100,000 games" in (working_directory / "a.svg").read_text()
    invoke_cli("plot a.h5 --measure homonyms --x start --y noise --out b.svg")
    assert "meanings 12" in (working_directory / "b.svg").read_text()
    for arguments, message in {
        "--measure speed": "this result's measures are: share_converged",
        "--x etta": "available swept parameters are: start, noise",
        "--x noise --y noise": "--y is noise",
        "--kind diversity --x noise": "--x does not apply",
        "--effort 5 --measure effort": "--measure does not apply",
    }.items():
        assert message in invoke_cli(f"plot a.h5 {arguments}", 2).stderr


@pytest.mark.slow
def test_notebook_shows_figures_and_progress(working_directory):
    cells = [
        "import sys, fastevo",
        "result = fastevo.frontier(meanings='20:30', noise=[5, 6], runs=600)",
        "fastevo.plot(result)",
        "assert 'matplotlib.pyplot' not in sys.modules\n"
        "%matplotlib inline\nfastevo.plot_sweep(result)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, kernel_name="python3").execute()
    _, running, *figures = (cell.outputs for cell in notebook.cells)
    assert "100% of 13,200 runs" in "".join(output.text for output in running)
    for outputs in figures:
        assert ["image/png" in output.data for output in outputs] == [True]


def test_share_figure_names_its_bands_and_unshared_conditions():
    result = fastevo.evolve(condition="A,C,G", generations=4, runs=3, seed=1)
    figure = fastevo.plot_shares(result)
    assert get_titles(figure) == [
        "A: first, shared",
        "C: first, unshared",
        "G: first+second+first, unshared",
    ]
    assert "bands are 95% intervals" in figure.get_suptitle()
    assert not fastevo.plot_shares(result.isel(run=0)).get_suptitle()


def test_two_line_parameters_set_color_and_pattern(lexicon_result):
    ax = fastevo.plot_sweep(lexicon_result.sel(start=2), "effort", "meanings").axes[0]
    lines = [
        [find_line(ax, f"{learning}, noise {noise}") for noise in (2, 4, 6)]
        for learning in ("unstaged", "staged")
    ]
    unstaged_colors, staged_colors = ([line.get_color() for line in row] for row in lines)
    assert unstaged_colors == staged_colors and len(set(staged_colors)) == 3
    patterns = [{(line.get_linestyle(), line.get_marker()) for line in row} for row in lines]
    assert patterns == [{("-", "o")}, {("--", "x")}]

"""The figures of scores."""

import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers.languages import create_result, create_signals, create_table
from matplotlib.figure import Figure

from fastevo import InputError, plot_scores, plot_tradeoff, score

FEATURES = ["shape", "colour"]
TABLE = create_table(create_signals((2, 3), 3, 12), (2, 3))
RESULT = create_result(create_signals((2, 3), 50, 12), "2x3")


def score_chains(table=TABLE, by=("chain", "generation"), **options):
    return score(table, features=FEATURES, by=by, **options)


@pytest.mark.parametrize("measure", ["change", "distinguished_colour", "complexity"])
def test_chains_are_drawn_on_the_band_of_simulated_chains(measure):
    scores = score_chains(TABLE.astype({"generation": str}), normalize=False)
    ax = plot_scores(scores, measure, RESULT).axes[0]
    *chain_lines, mean_line = ax.lines
    expected = score_chains(normalize=False)[measure].unstack()
    np.testing.assert_allclose([line.get_ydata() for line in chain_lines], expected)
    simulated = score_chains(create_table(RESULT.language.values[0], (2, 3)), normalize=False)
    np.testing.assert_allclose(mean_line.get_ydata(), simulated[measure].unstack().mean(), 1e-6)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    quantiles = simulated[measure].xs(5, level="generation").quantile([0.025, 0.975])
    np.testing.assert_allclose(np.unique(y[x == 5]), quantiles, 1e-6)
    assert ax.collections[0].get_label() == "central 95% of 50 simulated chains"


@pytest.mark.slow
def test_further_columns_of_by_are_panels():
    table = pd.concat([TABLE.assign(condition="$a$"), TABLE.assign(condition="b")])
    scores = score_chains(table, ["chain", "condition", "generation"])
    for values in (scores.assign(success=1.0), pd.read_csv(io.StringIO(scores.to_csv()))):
        figure = plot_scores(values, "cost", size=(3.3, 2.5))
        assert [ax.get_title() for ax in figure.axes] == [r"condition \$a\$", "condition b"]
        assert [len(ax.lines) for ax in figure.axes] == [3, 3]
        assert figure.get_size_inches().tolist() == [3.3, 2.5]
    figure.savefig(io.BytesIO())


@pytest.mark.slow
def test_frontier_holds_exactly_the_undominated_languages():
    signals = np.array(list(product(range(9), repeat=4)))[:, None]
    scores = score_chains(create_table(signals, (2, 2), (3, 3)), "chain")
    points = np.unique(scores[["complexity", "cost"]].round(6), axis=0)
    expected = [point for point in points if (points <= point).all(1).sum() == 1]
    result = create_result(signals[:5], "2x2-alphabet-3")
    for figure in (plot_tradeoff(scores, "2x2", 3), plot_tradeoff(score(result))):
        possible, frontier = figure.axes[0].lines
        np.testing.assert_allclose(possible.get_xydata(), points, atol=1e-6)
        np.testing.assert_allclose(frontier.get_xydata(), expected, atol=1e-6)


def test_tradeoff_without_a_frontier_draws_each_distinct_point():
    signals = create_signals((3, 3), 2, 4)
    scores = score_chains(create_table(signals, (3, 3)))
    expected = np.unique(scores[["complexity", "cost"]].round(3), axis=0)
    for values in (scores, create_result(signals, "3x3")):
        ax = Figure().subplots()
        assert plot_tradeoff(values, ax=ax) is ax.figure
        assert not ax.lines
        np.testing.assert_allclose(ax.collections[0].get_offsets(), expected, atol=1e-3)


def test_invalid_arguments_are_rejected():
    scores = score_chains()
    for function, arguments, expected_message in [
        (plot_scores, (scores, "costs"), "did you mean cost"),
        (plot_scores, (RESULT, "cost"), "DataFrame of scores"),
        (plot_scores, (scores.xs(0, level="generation"), "cost"), "no generations"),
        (plot_scores, (pd.concat([scores, scores]), "cost"), "several rows"),
        (plot_scores, (scores, "cost", RESULT.expand_dims(error=[0, 1])), "2 values of error"),
        (plot_scores, (scores, "change", score(RESULT, normalize=False)), "values of `normalize`"),
        (plot_scores, (scores, "cost", RESULT.isel(run=0)), "dimensions run and generation"),
        (plot_tradeoff, (scores, "3x3"), "limited to 300,000"),
        (plot_tradeoff, (RESULT, "2x2"), "only to a table"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            function(*arguments)

"""The summary and the figure of a result of any model."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import fastevo
from fastevo.analysis.default_summary import summarize_variables
from fastevo.plotting import default_report
from fastevo.storage import chunks

pytestmark = pytest.mark.filterwarnings("error")
OUTPUT_DIMS = {"generation", "language_class", "sample"}
CLASSES = ["degenerate", "holistic", "compositional", "other"]


def build_result(runs, **swept):
    """Build a result whose variable names are also names of xarray methods."""
    rng, dims = np.random.default_rng(1), [*swept, "run"]
    shape = [*map(len, swept.values()), runs]
    games = np.where(np.arange(runs) % 4 == 3, np.nan, 1e9 + rng.normal(size=shape))
    words = rng.random((*shape, 6))
    words[0, ..., 4:] = np.nan
    variables = {
        "mean": (dims, games),
        "all": (dims, ~np.isnan(games)),
        "count": (dims, np.full(shape, 3)),
        "never": (dims, games * np.nan),
        "words": ([*dims, "sample"], words),
        "class_share": (
            [*dims, "generation", "language_class"],
            rng.dirichlet([1] * 4, (*shape, 40)),
        ),
    }
    labels = {"run": range(runs), "generation": range(1, 41), "language_class": CLASSES}
    return xr.Dataset(variables, swept | labels | {"high": 3}, {"simulation": "mine"})


def test_chunked_means_report_their_run_counts(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 40)
    result = build_result(12, sum=[10, 100])
    table = summarize_variables(result, OUTPUT_DIMS)
    games = result["mean"].sel(sum=100).dropna("run").values
    low, high = stats.ttest_1samp(games - 1e9, 0).confidence_interval()
    extension = 4 * stats.moment(games - 1e9, 3) / np.var(games - 1e9, ddof=1) / len(games)
    interval = low + min(extension, 0), high + max(extension, 0)
    actual = table.data.loc["mean", 100]
    np.testing.assert_allclose(actual[["low", "high"]] - 1e9, interval, atol=1e-5)
    rows = {row[0]: row[2:] for row in table.rows}
    assert rows["mean"][-1] == "9 of 12"
    assert rows["share all"] == ["0.75", "0.43 to 0.95", "12"]
    assert rows["count"] == ["3.000", "all runs equal", "12"]
    assert rows["never"] == ["–", "–", "0 of 12"]
    words = table.data.loc["words, mean over sample"]["mean"]
    np.testing.assert_allclose(words, result["words"].mean(["run", "sample"]))
    assert [row[0] for row in table.rows[-2:]] == ["class_share (other)", "  mean over generation"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runs", "swept"),
    [
        (1, {}),
        (5, {"rule": ["a$", "$b$"]}),
        (2, {"low": [1, 2], "measure": [0.5, 1]}),
        (3, {"agents": [10, 100, 1000], "max": [False, True], "eta": np.arange(9) / 10}),
    ],
)
def test_table_and_figure_accept_any_shape(runs, swept):
    result = build_result(runs, **swept)
    table = summarize_variables(result, OUTPUT_DIMS)
    assert len(table.data) == 9 * result["count"].size // runs
    assert table.data.index.names == ["measure", *swept]
    assert ("Left out: " in table.note) == (len(table.rows) < len(table.data))
    figure = default_report.plot_variables(result, OUTPUT_DIMS)
    assert len(figure.axes) == (9 if swept else 6)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_reserved_dimension_names_are_displayed_unchanged():
    result = build_result(3, low=[1, 2, 3], flagged=[4, 5])[["count"]]
    assert summarize_variables(result, ()).header[1:3] == ["low", "flagged"]
    ax = default_report.plot_variables(result, ()).axes[0]
    assert ax.get_xlabel() == "low"
    assert ax.get_legend_handles_labels()[1] == ["flagged 4", "flagged 5"]
    figure = fastevo.plot_phase(result.assign_attrs(simulation="frontier"), "count", y="low")
    assert figure.axes[0].get_ylabel() == "low"


def test_proportions_are_not_drawn_on_logarithmic_scale():
    values = {"games": [[10], [300], [9000]], "share": [[1e-30], [0.01], [0.9]]}
    result = xr.Dataset({name: (("agents", "run"), rows) for name, rows in values.items()})
    assert [ax.get_yscale() for ax in default_report.plot_variables(result, ()).axes] == [
        "log",
        "linear",
    ]


def test_built_in_analyses_depend_only_on_available_variables():
    result = build_result(20)[["class_share"]]
    assert fastevo.equilibrium(result).class_share.sum() == pytest.approx(1)
    assert [line.get_label() for line in fastevo.plot_shares(result).axes[0].lines] == CLASSES
    with pytest.raises(fastevo.InputError, match="has no games, converged, max_games"):
        fastevo.convergence(result)
    with pytest.raises(fastevo.InputError, match="has no context_belief, turn, context_type"):
        fastevo.plot_beliefs(result)

"""Raw tables, the Mantel p-value, complexity, and languages that are stored as signals."""

from collections import Counter
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers.languages import FEATURES, create_result, create_signals, create_table
from scipy.spatial.distance import pdist, squareform
from scipy.stats import binomtest, spearmanr

import fastevo
from fastevo import InputError, score
from fastevo.analysis import language_metrics

TWO_FEATURES = FEATURES[:2]
BY = ["chain", "generation"]
SIZES = np.array([0, 1, 5, 7, 8, 20])


def create_language(words, values=(2, 2)):
    table = pd.DataFrame(np.ndindex(values), columns=FEATURES[: len(values)])
    return table.assign(word=words.split())


def create_sized_language():
    """Return a language in which the raw distance of two words is their difference in length."""
    lengths = np.array([1, 3, 2, 6, 4, 4])
    return pd.DataFrame({"size": SIZES, "word": ["a" * n for n in lengths]}), lengths


@pytest.mark.parametrize(
    ("repeats", "expected"), [("last", "zz ab ba bb"), ("modal", "aa ab ba bb")]
)
def test_repeats_select_one_word(repeats, expected):
    blocks = ["aa xx ba bb", "aa yy ba bb", "zz ab ba bb"]
    table = pd.concat(map(create_language, blocks))
    pd.testing.assert_frame_equal(
        score(table, features=TWO_FEATURES, repeats=repeats),
        score(create_language(expected), features=TWO_FEATURES),
    )


def test_ignore_case_applies_before_the_modal_word_is_chosen():
    table = pd.concat(map(create_language, ["É é ß ss", "é é ß ss", "x é ß ss"]))
    options = {"features": TWO_FEATURES, "repeats": "modal"}
    assert score(table, **options).words[0] == 4
    assert score(table, **options, ignore_case=True).words[0] == 3
    table["word"] = table["word"].map(list)
    assert score(table, **options, ignore_case=True).words[0] == 3


def test_raw_distances_apply_to_change():
    table = pd.DataFrame({"generation": [0, 1], "item": 0, "word": ["kitten", "sitting"]})
    assert score(table, features="item", by="generation", normalize=False).change[1] == 3


@pytest.mark.parametrize("correlation", ["pearson", "spearman"])
def test_statistics_match_enumerated_permutations(correlation):
    table, lengths = create_sized_language()
    correlate = spearmanr if correlation == "spearman" else lambda x, y: np.corrcoef(x, y)[1]
    distances = pdist(SIZES[:, None])
    null = np.array([correlate(distances, pdist(np.c_[list(p)]))[0] for p in permutations(lengths)])
    actual = score(
        table,
        features="size",
        distance=lambda a, b: abs(a["size"] / 10 - b["size"] / 10),  # with inexact ties
        normalize=False,
        correlation=correlation,
        permutations=999,
    ).iloc[0]
    assert actual.structure == pytest.approx(null[0])
    assert actual.structure_z == pytest.approx((null[0] - null.mean()) / null.std())
    assert actual.structure_p == pytest.approx(np.mean(null >= null[0] - 1e-12))


def test_sampled_p_value_estimates_the_exact_one():
    table = create_language("aa ab ba bb ab cc ca ba", (2, 4))
    exact, sampled = (
        score(table, features=TWO_FEATURES, permutations=count).structure_p[0]
        for count in (40319, 9999)
    )
    assert 0.01 < exact < 0.99
    assert 0 < abs(sampled - exact) < 4 * np.sqrt(exact * (1 - exact) / 9999)


def test_p_value_has_the_nominal_false_positive_rate():
    signals = np.random.default_rng(1).integers(16, size=(2000, 1, 16))
    table = create_table(signals, (4, 4))
    p_values = score(table, features=TWO_FEATURES, by="chain", permutations=999).structure_p
    # Ties make the test conservative, so the rate may be somewhat below 5%.
    assert binomtest((p_values <= 0.05).sum(), 2000, 0.05, "greater").pvalue > 0.01
    assert (p_values <= 0.05).mean() > 0.025


def test_p_value_bounds():
    table = create_table(np.array([[np.arange(27), np.zeros(27, int)]]), (3, 3, 3))
    actual = score(table, features=FEATURES, by=BY, permutations=99).structure_p
    np.testing.assert_array_equal(actual, [0.01, np.nan])


def test_scores_are_independent_of_row_order_and_batches(monkeypatch):
    table = create_table(create_signals((3, 3), 4, 12), (3, 3)).drop(index=[3, 40])
    options = {"features": TWO_FEATURES, "by": BY, "permutations": 199}
    expected = score(table, **options)
    pd.testing.assert_frame_equal(score(table.sample(frac=1, random_state=1), **options), expected)
    monkeypatch.setattr(language_metrics, "MAX_BATCH_ENTRIES", 500)
    pd.testing.assert_frame_equal(score(table[table.chain == 2], **options), expected.loc[[2]])


def test_matrix_equals_function():
    table, _ = create_sized_language()
    expected = score(table, features="size", distance=lambda a, b: abs(a["size"] - b["size"]))
    array = squareform(pdist(SIZES[:, None]))
    labelled = pd.DataFrame(array, SIZES, SIZES.astype(str)).iloc[::-1, [1, 0, 2, 5, 4, 3]]
    for rows, matrix in [(table, array), (table, array.tolist()), (table[::-1], labelled)]:
        pd.testing.assert_frame_equal(score(rows, features="size", distance=matrix), expected)


def test_matrix_is_labelled_by_features_or_by_a_named_column():
    table = create_language("aa ab ba bc cc ca", (2, 3)).assign(item=list("uvwxyz"))
    array = squareform(pdist(table[TWO_FEATURES], "hamming"))
    rows = table.iloc[[4, 0, 5, 1, 2]]
    for labels in (pd.MultiIndex.from_frame(table[TWO_FEATURES]), pd.Index(table["item"])):
        actual = score(rows, features=TWO_FEATURES, distance=pd.DataFrame(array, labels, labels))
        pd.testing.assert_frame_equal(actual, score(rows, features=TWO_FEATURES))


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"distance": 1 - np.eye(3)}, "each of the 2 meanings"),
        ({"distance": "euclidean"}, "function of two rows, or a matrix"),
        ({"distance": 1 - np.eye(2)}, "order is ambiguous"),
        ({"distance": pd.DataFrame(np.eye(2))}, "0 on the diagonal"),
        ({"distance": pd.DataFrame([[0, 1], [2, 0]])}, "symmetric"),
        ({"distance": pd.DataFrame([[0, "a"], ["a", 0]])}, "matrix of numbers"),
        ({"distance": pd.DataFrame(0, [0, 1], [0, 2])}, "same distinct labels"),
        ({"distance": pd.DataFrame(0, [1, 2], [1, 2])}, "no label 0, which row 1"),
        ({"repeats": "first"}, "one of error, last, modal"),
        ({"correlation": "kendall"}, "one of pearson, spearman"),
        ({"normalize": "no"}, "true or false"),
        ({"permutations": -1}, "from 0 to"),
    ],
)
def test_invalid_option_is_rejected(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        score(pd.DataFrame({"item": [1, 0], "word": ["a", "b"]}), features="item", **options)


def test_complexity_equals_the_coding_length_prior_in_2x2():
    signals = np.array(list(product(range(4), repeat=4)))[:, None]
    expected = fastevo.languages(prior="coding-length").bits
    actual = score(create_table(signals, (2, 2)), features=TWO_FEATURES, by="chain").complexity
    np.testing.assert_allclose(actual, expected)
    np.testing.assert_allclose(
        score(create_result(signals, "2x2")).complexity.squeeze(), expected, 1e-6
    )
    assert sorted(set(actual.round(2))) == [38.55, 40.55, 52.73, 53.49, 55.2, 61.68, 62.17, 67.29]


@pytest.mark.parametrize(
    ("words", "grammar"),
    [
        ("kimo kilu ki wanemo wanelu wane", "SAB.A0ki.A1wane.B0mo.B1lu.B2"),
        ("moki luki eki mowa luwa ewa", "SBA.A0ki.A1wa.B0mo.B1lu.B2e"),
        ("kimo kimo kimo kimo kimo kimo", "S02,03,04,12,13,14kimo"),
        ("kimo kilu kie wamo walu kimo", "S02,14kimo.S03kilu.S04kie.S12wamo.S13walu"),
    ],
)
def test_complexity_is_the_coding_length_of_the_shorter_grammar(words, grammar):
    expected = -sum(n * np.log2(n / len(grammar)) for n in Counter(grammar).values())
    for features in (TWO_FEATURES, TWO_FEATURES[::-1]):
        actual = score(create_language(words, (2, 3)), features=features).complexity[0]
        assert actual == pytest.approx(expected)


def test_complexity_orders_the_classes_in_3x3x3():
    meanings = np.arange(27)
    signals = [meanings * 0, meanings // 9 * 13, meanings, np.random.default_rng(1).permutation(27)]
    scores = score(create_result(np.array([signals]), "3x3x3"))
    degenerate, one_feature, compositional, holistic = scores.complexity.values.ravel()
    # Both aaa, bbb, ccc and a compositional grammar use each character three times.
    assert degenerate < one_feature == compositional < holistic


@pytest.mark.parametrize(
    ("label", "values", "characters"),
    [
        ("3x3x3", (3, 3, 3), None),
        ("2x3-uniform", (2, 3), None),
        ("2x3-alphabet-4-uniform", (2, 3), (4, 4)),
    ],
)
@pytest.mark.parametrize(
    "options", [{}, {"normalize": False, "correlation": "spearman", "permutations": 99}]
)
def test_signals_and_equivalent_table_have_equal_scores(label, values, characters, options):
    signals = create_signals(values, 3, 8)
    features = FEATURES[: len(values)]
    expected = score(create_table(signals, values, characters), features=features, by=BY, **options)
    actual = score(create_result(signals, label, "space"), **options).sel(space=label)
    assert actual.structure.dims == ("run", "generation")
    for name, variable in actual.items():
        columns = expected.filter(like=name) if name == "distinguished" else expected[name]
        np.testing.assert_allclose(variable.values.reshape(columns.shape), columns, 1e-6, 1e-6)


@pytest.mark.parametrize("padding", [np.nan, -(2**63)])
def test_padded_worlds_are_scored_separately(padding):
    small = create_result(create_signals((2, 2), 2, 3), "2x2")
    large = create_result(create_signals((2, 2, 2, 2), 2, 5), "2x2x2x2")
    scores = score(xr.concat([small, large], "world", join="outer", fill_value=padding))
    assert scores.words.sel(world="2x2", generation=4).isnull().all()
    for expected in map(score, (small, large)):
        xr.testing.assert_allclose(scores.sel(expected.indexes), expected)
    reordered = large.isel(meaning=np.roll(np.arange(16), 1)).transpose("meaning", ...)
    xr.testing.assert_equal(score(reordered), score(large))
    assert score(large.isel(world=0, run=0, generation=0)).words == 16


def test_invalid_signals_are_rejected():
    result = create_result(create_signals((2, 2), 1, 2), "2x2")
    for invalid_result, expected_message in [
        (result + 1, "from 0 to 3, got 4"),
        (result / 2, "from 0 to 3, got 0.5"),
        (result.isel(meaning=slice(3)), "4 meanings, got 3"),
        (result.drop_vars("world"), "annotated fastevo.World"),
        (result.assign_coords(world=["large"]), "label such as 3x3"),
        (result.isel(meaning=0), "the dimension 'meaning'"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            score(invalid_result)

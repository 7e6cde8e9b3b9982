"""Language metrics, and the summary and figure of large worlds."""

import doctest
import io
import runpy
import sys
import unicodedata
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers.paths import ROOT

import fastevo
from fastevo import equilibrium_structure, plot_structure, score

NAN = np.nan
FEATURES = ["shape", "colour"]


def make_language(words, **columns):
    meanings = pd.DataFrame(product("xy", "pq"), columns=FEATURES)
    return meanings.assign(word=words.split() if isinstance(words, str) else words, **columns)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        # Meaning distances are 1 1 2 2 1 1. A permutation gives r = 1 with probability 1/3 and
        # r = -1/2 otherwise, so the standard deviation is √½.
        ("aa ab ba bb", [1, 2**0.5, 4, 0, 1, 1]),
        ("aa bb ab ba", [-0.5, -(0.5**0.5), 4, 0, 1, 1]),
        # Word distances are 0 1 1 1 1 0. Permuted, r = 1/2 with probability 2/3, otherwise -1.
        ("ki ki mo mo", [0.5, 0.5**0.5, 2, 1, 1, 0]),
        # Word distances are 0 0 1 0 1 1. Every permutation gives r = 0.
        ("a a a b", [0, NAN, 2, 0.75 * np.log2(3), 0.5, 0.5]),
        ("ba ba ba ba", [NAN, NAN, 1, 2, 0, 0]),
        ("a b c d", [NAN, NAN, 4, 0, 1, 1]),
    ],
)
def test_metrics_match_analytic_values(words, expected):
    actual = score(make_language(words), features=FEATURES)
    names = ["structure", "structure_z", "words", "cost"]
    assert list(actual) == [*names, "complexity", "distinguished_shape", "distinguished_colour"]
    np.testing.assert_allclose(actual.drop(columns="complexity").iloc[0], expected, atol=1e-12)


def compute_edit_distance(a, b):
    if not a or not b:
        return len(a + b)
    return min(
        1 + compute_edit_distance(a[1:], b),
        1 + compute_edit_distance(a, b[1:]),
        (a[0] != b[0]) + compute_edit_distance(a[1:], b[1:]),
    )


@pytest.mark.parametrize("meaning_count", [3, 4, 6])
def test_structure_z_matches_enumerated_permutations(meaning_count):
    words, sizes = (
        ["kitten", "sit", "kit", "mitt", "sit", "ten"][:meaning_count],
        [0, 1, 5, 7, 8, 20][:meaning_count],
    )
    word_distances = {
        (a, b): compute_edit_distance(a, b) / max(len(a), len(b))
        for a, b in product(words, repeat=2)
    }
    meaning_distances = [abs(a - b) for a, b in combinations(sizes, 2)]
    correlations = [
        np.corrcoef(meaning_distances, [word_distances[pair] for pair in combinations(order, 2)])[
            0, 1
        ]
        for order in permutations(words)
    ]
    table = pd.DataFrame({"label": words, "area": sizes})
    actual = score(
        table, word="label", features="area", distance=lambda a, b: abs(a["area"] - b["area"])
    ).iloc[0]
    assert actual.structure == pytest.approx(correlations[0])
    assert actual.structure_z == pytest.approx(
        (correlations[0] - np.mean(correlations)) / np.std(correlations)
    )


def test_change_uses_previous_generation_of_same_chain():
    table = pd.concat(
        [
            make_language("aa ab ba bb", chain="A", generation=0),
            make_language("aa ab ba bbbb", chain="A", generation=1),
            make_language("aa ab ba bb", chain="A", generation=3),
            make_language("x x x x", chain="B", generation=1),
            make_language("x x y x", chain="B", generation=2)[1:],
        ]
    ).sample(frac=1, random_state=1)
    actual = score(table, features=FEATURES, by=["chain", "generation"])
    assert actual.index.tolist() == [("A", 0), ("A", 1), ("A", 3), ("B", 1), ("B", 2)]
    np.testing.assert_allclose(actual.change, [NAN, 0.5 / 4, NAN, NAN, 1 / 3])
    renamed = table.rename(columns={"generation": "step"})
    assert "change" not in score(renamed, features=FEATURES, by=["chain", "step"])
    np.testing.assert_array_equal(
        score(renamed, features=FEATURES, by=["chain", "step"], generation="step"), actual
    )


def test_whitespace_dtype_and_index_do_not_affect_scores():
    clean = make_language("é é ba bb", who=1)
    unnormalized = clean.assign(
        word=["é ", "e\u0301", " ba", "bb"], shape=["x", "x ", "y", "y"], rt=NAN
    )
    for table in (
        unnormalized,
        unnormalized.astype("category"),
        unnormalized.set_index(["who", "colour"]),
    ):
        actual = score(table, features=["shape", "colour"], by="who")
        np.testing.assert_array_equal(actual, score(clean, features=FEATURES, by="who"))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            make_language("a b c d").assign(word=["a", None, " ", "d"]),
            {},
            "'word' is empty in 2 .* row 1",
        ),
        (pd.concat([make_language("a b c d")] * 2), {}, "shape x, colour p has several rows"),
        (make_language("a b c d"), {"features": ["shape", "color"]}, "names 'color', .*colour"),
        (make_language("a b c d"), {"word": "label"}, "`word` names 'label'"),
        (make_language("a b c d"), {"by": "chain"}, "`by` names 'chain'"),
        (make_language("a b c d"), {"features": ["shape", "word"]}, "only one of"),
        (make_language("a b c d"), {"distance": lambda a, b: None}, "finite number"),
        (make_language("a b c d"), {"generation": "shape"}, "must name a column of `by`"),
        (make_language("a b c d")[:0], {}, "a row for each meaning"),
        (make_language("a b c d", size=[1, "1", 2, 3]), {"features": "size"}, "1 both as text"),
        (make_language("a b c d")[["word"]], {"features": None}, "no columns besides"),
        ("words.csv", {}, "must be a pandas DataFrame"),
    ],
)
def test_invalid_input_is_rejected(table, options, message):
    with pytest.raises(fastevo.InputError, match=message):
        score(table, **{"features": FEATURES} | options)


def test_docstring_example_passes():
    (example,) = doctest.DocTestFinder().find(score)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize(
    ("name", "values"),
    [("correct", [1, 1, 1, 0]), ("trial", [3, 1, 4, 2]), ("Unnamed: 0", [0, 1, 2, 3])],
)
@pytest.mark.parametrize("position", [0, 3])
def test_missing_features_error_shows_argument(name, values, position):
    table = pd.concat([make_language("aa ab ba bb", chain=chain) for chain in "AB"])
    table.insert(position, name, values * 2)
    with pytest.raises(fastevo.InputError, match="`features` is required") as error:
        score(table, by="chain")
    assert f"features=['shape', 'colour']; the other columns are ['{name}']" in str(error.value)
    np.testing.assert_allclose(score(table, features=FEATURES, by="chain").structure, 1)


def measure_word_distance(first, second):
    """Return the distance that `score` assigns to two words, as the `change` between them."""
    table = pd.DataFrame({"generation": [0, 1], "item": 0, "word": [first, second]})
    return score(table, features="item", by="generation").change[1]


@pytest.mark.parametrize("container", [list, tuple, np.array])
def test_sequences_are_compared_by_segment(container):
    words = [["tʃ", "a"], ["tʃ", "ai", "n"], ["t", "ʃ", "a"], ["k", "ai", "n", "a"]]
    word_distances = [
        compute_edit_distance(a, b) / max(len(a), len(b)) for a, b in combinations(words, 2)
    ]
    actual = score(make_language(list(map(container, words))), features=FEATURES)
    assert actual.structure[0] == pytest.approx(
        np.corrcoef(word_distances, [1, 1, 2, 2, 1, 1])[0, 1]
    )
    assert measure_word_distance(container(["tʃ", "a"]), ["k", "a"]) == 1 / 2
    assert measure_word_distance(container(["é ", "a"]), ["e\u0301", "a"]) == 0


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("pɛ̃", "pɔ̃", 1 / 2),
        ("pɛ̃", "pɛ", 1 / 2),
        ("café", "cafe", 1 / 4),
        ("한글", "한국", 1 / 2),
        ("👩\u200d🔬x", "👩x", 1 / 2),
        ("a\u0323\u0302", "a\u0302\u0323", 0),
        ("\ufeffka\u200b", "ka\xa0", 0),
        ("ka\xa0mo", "ka mo", 0),
        ("[ka]", "[ki]", 1 / 4),
        ("Ka", "ka", 1 / 2),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_text_is_compared_by_grapheme_cluster(first, second, expected, form):
    assert measure_word_distance(unicodedata.normalize(form, first), second) == expected


@pytest.mark.parametrize("dtype", [int, float, object, "Int64", "category"])
def test_numeric_words_are_rejected_with_both_remedies(dtype):
    table = make_language([0, 1, 10, 11]).astype({"word": dtype})
    with pytest.raises(fastevo.InputError, match=r"dtype=\{'word': str\}.*category.*\[number\]"):
        score(table, features=FEATURES)


def test_remedies_for_numeric_words_give_expected_scores():
    text = make_language("000 001 010 011").to_csv()
    table = pd.read_csv(io.StringIO(text), dtype={"word": str})
    assert score(table, features=FEATURES).structure[0] == pytest.approx(1)
    categories = make_language([1, 1, 11, 12])
    categories["word"] = categories["word"].map(lambda number: [number])
    expected = np.corrcoef([0, 1, 1, 1, 1, 1], [1, 1, 2, 2, 1, 1])[0, 1]
    assert score(categories, features=FEATURES).structure[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ([], "at least one segment"),
        (["a", " "], "non-empty text"),
        (["a", None], "non-empty text"),
        ([["a"]], "non-empty text"),
        ("ab", "mixes text with lists"),
        ("['a', 'b']", "saved as text"),
        ("('b',)", "saved as text"),
        ({"a"}, "neither text nor a list"),
        (b"ab", "neither text nor a list"),
        ({"a": 1}, "unhashable"),
    ],
)
def test_invalid_word_is_rejected(word, message):
    with pytest.raises(fastevo.InputError, match=message):
        measure_word_distance(["a"], word)


@pytest.mark.parametrize(
    ("distance", "message"),
    [
        (lambda a, b: a["size"] - b["size"], "non-negative, got -1.0 for rows 0 and 1"),
        (lambda a, b: -abs(a["size"] - b["size"]), "non-negative"),
        (lambda a, b: a["size"] / b["size"], "symmetric, got 0.5 for rows 0 and 1, and 2.0"),
        (lambda a, b: 1 + (a["size"] == 8 and b["size"] == 4), "symmetric.*rows 2 and 3"),
        (lambda a, b: NAN, "finite"),
        (lambda a, b: np.inf, "finite"),
        (lambda a, b: "1", "finite"),
    ],
)
def test_invalid_distance_is_rejected(distance, message):
    with pytest.raises(fastevo.InputError, match=message):
        score(make_language("a b c d", size=[1, 2, 4, 8]), features="size", distance=distance)


def test_rounding_error_in_distance_is_accepted():
    def compute_distance(a, b):
        return (a["shape"] != b["shape"]) - 1e-9 * a.name

    actual = score(make_language("ki ki mo mo"), features=FEATURES, distance=compute_distance)
    assert actual.structure[0] == pytest.approx(1)


@pytest.mark.parametrize("features", [FEATURES, "item"])
@pytest.mark.parametrize("container", [str, lambda text: [text], lambda text: np.array([text])])
def test_distance_receives_normalized_text(features, container):
    shapes = [container(text) for text in ["é", "e\u0301 ", " ball", "ball "]]
    table = make_language("aa ab ba bb", item=range(4)).assign(shape=shapes)
    original = table.copy()

    def compute_distance(a, b):
        return (list(a["shape"]) != list(b["shape"])) + (a["colour"] != b["colour"])

    assert score(table, features=features, distance=compute_distance).structure[0] == pytest.approx(
        1
    )
    pd.testing.assert_frame_equal(table, original)


@pytest.mark.parametrize("label", ["X", "x.", "\uff58"])
@pytest.mark.parametrize("name", ["shape", "chain"])
def test_near_duplicate_labels_are_rejected(name, label):
    table = make_language("aa ab ba bb", chain="x")
    table.loc[1, name] = label
    with pytest.raises(fastevo.InputError, match=f"'{name}' holds 'x' and '{label}'"):
        score(table, features=FEATURES, by="chain")


def make_chains(generations):
    """Return two chains of three generations, whose `change` is NaN, 1/8 and 1/4."""
    lexicons = ["aa ab ba bb", "aa ab ba bc", "cc ab ba bc"]
    return pd.concat(
        make_language(words, chain=chain, generation=generation, participant=f"{chain}{generation}")
        for chain in "AB"
        for generation, words in zip(generations, lexicons, strict=True)
    )


@pytest.mark.parametrize(
    ("generations", "dtype"),
    [
        (["9", "10", " 11"], str),
        (["9", "10", "11"], "category"),
        ([9, 10, 11], "category"),
        ([9, 10, 11], object),
        ([9, 10, 11], float),
        ([0, 1, 2], "uint8"),
    ],
)
def test_change_is_independent_of_generation_dtype(generations, dtype):
    table = make_chains(generations).astype({"generation": dtype})
    changes = score(table, features=FEATURES, by=["chain", "generation"]).change["B"]
    np.testing.assert_allclose(changes.rename(int).sort_index(), [NAN, 1 / 8, 1 / 4])


@pytest.mark.parametrize(
    ("generations", "by", "message"),
    [
        (["G1", "G2", "G3"], ["chain"], "requires integers.*'G1'"),
        ([0.5, 1, 1.5], ["chain"], "requires integers.*0.5"),
        (["1", "01", "2"], ["chain"], "spells one generation"),
        ([8, 16, 24], ["chain"], "from 8 to 16.*renumber"),
        ([1, 2, 3], ["chain", "participant"], "'participant' differs"),
        ([1, 2, 3], ["participant"], "not a participant"),
        ([1, 2, 3], ["chain", "epoch"], "'epoch' differs"),
    ],
)
def test_undefined_change_is_rejected(generations, by, message):
    table = make_chains(generations).assign(epoch=np.repeat([0, 0, 1] * 2, 4))
    with pytest.raises(fastevo.InputError, match=message):
        score(table, features=FEATURES, by=[*by, "generation"])
    renamed = table.rename(columns={"generation": "step"})
    assert score(renamed, features=FEATURES, by=[*by, "step"]).words.tolist() == [4] * 6


def test_renumbered_rounds_give_change():
    table = make_chains(["8", "16", "24"])
    table["generation"] = table["generation"].astype(int).rank(method="dense")
    actual = score(table, features=FEATURES, by=["chain", "generation"])
    np.testing.assert_allclose(actual.change, [NAN, 1 / 8, 1 / 4] * 2)


@pytest.mark.parametrize("container", [list, tuple, np.array])
def test_sequences_are_scored_as_meanings(container):
    table = make_chains([0, 1, 2]).query("chain == 'A'")
    table["point"] = [container(point) for point in product([0, 1], repeat=2)] * 3
    actual = score(
        table,
        features="point",
        by="generation",
        distance=lambda a, b: np.abs(np.subtract(a["point"], b["point"])).sum(),
    )
    assert actual.structure[0] == pytest.approx(1)
    np.testing.assert_allclose(actual.change, [NAN, 1 / 8, 1 / 4])
    table["shape"] = [container([255 * (shape == "x"), 0]) for shape in table["shape"]]
    assert score(table, features=FEATURES, by="generation").structure[0] == pytest.approx(1)


@pytest.fixture(scope="module")
def result():
    return fastevo.evolve(
        features="2x2,2x2x2", condition="B,D", generations=[5, 8], rationality=3, runs=3, seed=1
    )


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["most_probable_language", "drawn_language"])
def test_result_and_equivalent_dataframe_have_equal_scores(result, variable):
    scores = score(result, language=variable)
    assert scores.words.sel(generations=5, generation=6).isnull().all()
    for features in result.features.values:
        cell = {"features": features, "condition": "D", "generations": 8, "run": 2}
        languages = fastevo.languages(features=features, index=result[variable].sel(cell))
        table = pd.DataFrame(
            {"generation": g, "word": word, **dict(enumerate(meaning))}
            for g, words in enumerate(languages.signal.values)
            for meaning, word in zip(languages.meaning.values, words, strict=True)
        )
        feature_columns = range(features.count("x") + 1)
        expected = score(table, features=feature_columns, by="generation")
        cell_scores = scores.sel(cell)
        for name in ("structure", "structure_z", "words", "cost"):
            np.testing.assert_allclose(languages[name], expected[name], atol=1e-12)
        for name in ("structure", "structure_z", "words", "cost", "complexity", "change"):
            np.testing.assert_allclose(cell_scores[name], expected[name], atol=1e-6)
        for actual in (languages.distinguished, cell_scores.distinguished.dropna("feature")):
            np.testing.assert_allclose(actual, expected.filter(like="distinguished"), atol=1e-6)


@pytest.mark.slow
def test_score_commutes_with_selection(result):
    scores = score(result)
    xr.testing.assert_equal(score(result.transpose()).transpose(*scores.distinguished.dims), scores)
    xr.testing.assert_equal(score(result.where(result.run > 0)), scores.where(scores.run > 0))
    indexers = {"features": 1, "generations": 1, "condition": 0, "run": 0, "generation": -1}
    assert score(result.isel(indexers)).cost == scores.cost.isel(indexers)
    assert score(result.sel(generation=[2, 4])).change.isnull().all()


def test_languages_selects_by_index_in_large_world(invoke_cli):
    actual = fastevo.languages(features="2x2x2", index=[0, 0o01234567, 8**8 - 1])
    assert actual.language.values[1] == "aaa aab aba abb baa bab bba bbb"
    assert actual.language_class.values.tolist() == ["degenerate", "compositional", "degenerate"]
    mass = np.array([4, 24, 8, 204, 16]) * 2.0 ** -np.array([0, 2, 13, 16, 22])
    np.testing.assert_allclose(actual.prior[:2], mass[[0, 2]] / [8, 48] / mass.sum())
    assert "compositional" in invoke_cli("languages --features 2x2x2 --index 342391").stdout
    assert "give the --index" in invoke_cli("languages --features 3x3", 2).stderr
    assert "from 0 to 255" in invoke_cli("languages --index 256", 2).stderr
    with pytest.raises(fastevo.InputError, match="limited to 300,000"):
        fastevo.pragmatics(features="3x3")


@pytest.mark.slow
def test_large_world_summary_and_figure_match_scores(invoke_cli):
    arguments = "--features 2x4 --condition C --rationality 1,9 --generations 40 --runs 12 --seed 1"
    stdout = invoke_cli(f"evolve {arguments}").stdout
    result = fastevo.load("evolve.h5")
    table, scores = fastevo.summary(result), score(result).sel(generation=slice(11, None))
    assert table.settled.tolist() == [True, False]
    assert np.isnan(table.structure.iloc[1])
    means = scores.mean("generation").mean("run").sel(condition="C")
    assert f"{means.cost[0]:.2f}" in stdout
    np.testing.assert_allclose(table.distinguished_second.iloc[0], means.distinguished[0, 1], 1e-5)
    actual = equilibrium_structure(result).window_structure.sel(condition="C")
    np.testing.assert_allclose(actual, means.structure, atol=1e-6)
    lines = {line.get_label(): line for line in fastevo.plot(result).axes[1].lines}
    np.testing.assert_allclose(
        lines["first feature distinguished"].get_ydata()[10:],
        scores.distinguished.sel(rationality=9, condition="C", feature="first").mean("run"),
        atol=1e-6,
    )
    invoke_cli("replay evolve.h5 --rationality 9")
    assert "structure" in invoke_cli("show evolve-replay.h5").stdout
    invoke_cli("plot evolve-replay.h5")
    invoke_cli("export evolve-replay.h5 --out csv")
    assert pd.read_csv("csv/generation-rank.csv").heaviest_language.str.len().eq(23).all()


@pytest.mark.slow
def test_summary_and_figure_cover_every_world(result):
    assert len(fastevo.summary(result)) == len(plot_structure(result).axes) == 8


@pytest.mark.slow
def test_example_prints_intervals_for_settled_cells(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example_directory = ROOT / "examples/dropping-a-feature"
    fastevo.run(
        example_directory / "third-feature.toml", out="a.h5", runs=4, generations=24, rounds=30
    )
    monkeypatch.setattr(sys, "argv", ["distinguished.py", "a.h5"])
    runpy.run_path(str(example_directory / "distinguished.py"))
    rows = capsys.readouterr().out.splitlines()[2:]
    settled = equilibrium_structure(fastevo.load("a.h5")).settled.transpose("condition", ...)
    assert ["±" in row for row in rows] == settled.values.ravel().tolist()

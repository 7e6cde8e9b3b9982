"""The `chain` template."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import fastevo
import fastevo.primitives as fp
from fastevo.templates.chain import chain

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("features", ["2x2", "4x4", "3x3x3"])
def test_samplers_converge_to_the_prior(features):
    # Each class has a fifth of the mass, so the test is sensitive to all of them.
    counts = np.array(fp.create_world(features).geometry.class_counts, float)
    if features == "3x3x3":
        counts[3:] = counts[3:].sum()
    world, runs = fp.create_world(features, class_bits=np.log2(counts), literal=True), 300
    result = chain(world=world, trained_meanings=3, exposures=1, error=0.3, runs=runs, seed=1)
    last = result.isel(generation=-1).squeeze().transpose("run", ...)
    expected = fp.get_class_shares(fp.create_posterior(world))
    classes = [fp.get_language_class(world, row) for row in last.language.values.astype(int)]
    tolerance = 4 * np.sqrt(0.25 * 0.75 / runs)
    assert np.bincount(classes, minlength=5) / runs == pytest.approx(expected, abs=tolerance)
    assert last.class_share.mean("run").values == pytest.approx(expected, abs=tolerance)


def test_map_learners_keep_a_compositional_language_and_it_is_scored():
    result = chain(initial_language=tuple(range(27)), learner="map", error=1e-6, runs=5, seed=1)
    assert result.generation.values.tolist() == list(range(11))
    assert (result.language == result.meaning).all() and (result.final_words == 27).all()
    assert (result.class_share.sel(language_class="compositional") > 0.9).all()
    scores = fastevo.score(result)
    table = pd.DataFrame(product("abc", repeat=3))
    expected = fastevo.score(table.assign(word=table.sum(axis=1)), features=[0, 1, 2])
    assert np.allclose(scores.structure, expected.structure.item())
    assert (scores.change.sel(generation=10) == 0).all()


def test_each_learner_sees_a_new_subset_of_distinct_meanings():
    world = fp.create_world("3x3x3", "uniform")
    result = chain(world=world, trained_meanings=20, error=1e-9, runs=40, seed=1)
    is_kept = result.language.diff("generation") == 0
    assert is_kept.sum("meaning").min() == 20
    expected = (20 + 7 / 27) / 27  # an untrained meaning keeps its signal by chance
    assert np.allclose(is_kept.mean(["run", "generation"]), expected, atol=0.09)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"trained_meanings": 28}, "trained_meanings must not exceed"),
        ({"initial_language": (0,) * 27, "world": "4x4"}, "one signal for each meaning"),
        ({"initial_language": (27,) * 27}, "is 27, but it must be from 0 to 26"),
    ],
)
def test_invalid_design_is_refused(options, expected_message):
    with pytest.raises(fastevo.ModelError, match=expected_message):
        chain(runs=1, **options)


def test_summary_gives_no_mean_of_signal_indices():
    table = fastevo.summary(chain(world="2x2", trained_meanings=3, generations=2, runs=5, seed=1))
    measures = table.index.get_level_values("measure")
    assert "final_words" in measures and not measures.str.startswith("language").any()

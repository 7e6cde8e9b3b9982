"""Thinning, sampled initial languages, and the storage of languages as indices."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers.paths import ROOT
from scipy.stats import chisquare

import fastevo
from fastevo.models.context.initial_language import draw_initial_languages
from fastevo.models.context.world import get_world

JOB = {"condition": "A,2xdrawn", "generations": 20, "runs": 3, "seed": 1}


def test_thinning_preserves_stored_values():
    unthinned, thinned = fastevo.evolve(**JOB), fastevo.evolve(**JOB, thin=6)
    assert thinned.generation.values.tolist() == [6, 12, 18]
    xr.testing.assert_equal(
        thinned.drop_vars("thin"), unthinned.sel(generation=[6, 12, 18]).drop_vars("thin")
    )
    replay = fastevo.replay(thinned, 2, condition="2xdrawn")
    xr.testing.assert_equal(
        replay.drop_vars("thin"),
        fastevo.replay(unthinned, 2, condition="2xdrawn").drop_vars("thin"),
    )
    with pytest.raises(fastevo.InputError, match="`thin` is 21, but it cannot exceed"):
        fastevo.evolve(**JOB, thin=21)


@pytest.mark.slow
def test_thin_can_be_swept_and_resumed(working_directory):
    swept = fastevo.evolve(**JOB | {"generations": [20, 30]}, thin=[6, 10])
    assert swept.generation.values.tolist() == [6, 10, 12, 18, 20, 24, 30]
    stored = swept.success.sel(thin=10, generations=20).dropna("generation")
    np.testing.assert_array_equal(stored, fastevo.evolve(**JOB).success.sel(generation=[10, 20]))
    fastevo.evolve(**JOB, thin=10, out="a.h5")
    xr.testing.assert_equal(fastevo.resume("a.h5", thin=6, generations=30), swept)
    assert fastevo.replay(swept, 0, condition="A", thin=6, generations=20).sizes["generation"] == 20


@pytest.mark.parametrize("name", ["most_probable_language", "drawn_language"])
def test_languages_are_indices_and_padding_is_out_of_range(name, working_directory):
    result = fastevo.evolve(**JOB | {"generations": [2, 4]})
    names = fastevo.languages().language
    assert names[result[name].sel(generations=4)].shape == (2, 3, 4)
    with pytest.raises(IndexError):
        names.values[result[name].sel(generations=2)]
    fastevo.export(result, "csv")
    table = pd.read_csv("csv/generation.csv")
    assert (table.generation <= table.generations).all()
    assert table[name].tolist() == names.values[result[name].values[result[name] >= 0]].tolist()


@pytest.mark.slow
def test_resume_converts_float_languages_to_indices(working_directory):
    shutil.copy(ROOT / "tests/data/format-1/evolve.h5", "a.h5")
    old = fastevo.load("a.h5")
    generations = old.sizes["generation"]
    fastevo.export(old, "csv")
    assert set(pd.read_csv("csv/generation.csv").most_probable_language) <= set(
        fastevo.languages().language.values
    )
    new = fastevo.resume("a.h5", generations=generations + 1).most_probable_language
    assert (old.most_probable_language.dtype, new.dtype) == (np.float32, np.int64)
    np.testing.assert_array_equal(new[0, ..., :-1], old.most_probable_language)
    assert (new[0, ..., -1] == new.attrs["padding"]).all()


@pytest.mark.parametrize(
    "start", ["random", "degenerate", "one-feature", "compositional", "hybrid", "holistic"]
)
@pytest.mark.parametrize("world_options", [("2x2", None), ("2x2", 3)])
def test_sampled_initial_language_is_uniform_over_its_class(start, world_options):
    world = get_world(*world_options)
    classes = fastevo.languages(
        features=world_options[0], alphabet=world_options[1]
    ).language_class.values
    members = (classes == start) | (start == "random")
    languages = draw_initial_languages(world, start, 1, np.arange(10 * members.sum() + 1000))
    indices = np.ravel_multi_index(languages.T, [len(world.signals)] * 4)
    counts = np.bincount(indices, minlength=world.size)
    assert not counts[~members].any()
    assert chisquare(counts[members]).pvalue > 1e-4


@pytest.mark.slow
def test_each_run_samples_its_initial_language(invoke_cli):
    invoke_cli(
        "evolve --initial-language holistic,random --condition A --generations 1 --runs 20 "
        "--seed 1 --no-plot"
    )
    result = fastevo.load("evolve.h5").sel(initial_language="holistic")
    assert result.class_share.sel(language_class="holistic").min() > 0.99
    assert len(np.unique(result.most_probable_language)) > 5
    separate = fastevo.evolve(
        initial_language="holistic", condition="A", generations=1, runs=4, seed=1
    )
    xr.testing.assert_equal(separate, result.isel(run=slice(4)))
    with pytest.raises(fastevo.InputError, match="has no such language"):
        fastevo.evolve(features="2x3", alphabet=2, initial_language="holistic")

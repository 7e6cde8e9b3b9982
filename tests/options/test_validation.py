"""Values as people give them, and one clear message for those that cannot be used."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers.processes import run_python
from hypothesis import given
from hypothesis import strategies as st

import fastevo
from fastevo.jobs.job import Job
from fastevo.registry import get_spec, parse_job


def parse_axis(name, value, simulation="frontier", **others):
    return Job.from_options(get_spec(simulation), {name: value} | others).axes[name]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("0.7:0.9:0.1", (0.7, 0.8, 0.9)),
        ("0.9, 0.5,0.9,", (0.5, 0.9)),
        ("0.1,0.5:0.65:0.1", (0.1, 0.5, 0.6)),
        (np.arange(0.7, 0.95, 0.1), (0.7, 0.8, 0.9)),
        (0.9000000000000001, (0.9,)),
        (np.float32(0.9), (0.9,)),
    ],
)
def test_lists_and_ranges(given, expected):
    assert parse_axis("eta", given) == expected


def test_whole_numbers():
    assert (
        parse_axis("max_games", "1e5")
        == parse_axis("max_games", 1e5)
        == parse_axis("max_games", "100_000")
        == (100_000,)
    )
    assert parse_axis("meanings", range(2, 5)) == parse_axis("meanings", "2:4") == (2, 3, 4)


@given(st.integers(0, 500), st.integers(0, 40), st.integers(1, 99))
def test_a_range_includes_its_end(first, steps, step):
    text = f"{first / 100}:{(first + steps * step) / 100}:{step / 100}"
    assert parse_axis("noise", text) == tuple((first + i * step) / 100 for i in range(steps + 1))


def test_five_class_bits_are_one_value():
    assert (
        parse_axis("class_bits", [0, 1, 2, 3, 4.5], "evolve")
        == parse_axis("class_bits", "0, 1,2,3,4.5", "evolve")
        == ("0,1,2,3,4.5",)
    )


def test_a_job_survives_json_and_pickle():
    job = Job.from_options(
        get_spec("evolve"), {"prior": np.arange(256.0), "concentration": "grid,2"}
    )
    for copy in (parse_job(job.to_json()), pickle.loads(pickle.dumps(job))):
        assert copy == job
        assert copy.axes["prior"][0].data == list(range(256))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("frontier --eta 1.5", "--eta is 1.5, but it must be a number from"),
        ("frontier --eta 0", "--eta is 0"),
        ("frontier --eta 1", "not including 1"),
        ("frontier --eta nan", "--eta is nan"),
        ("frontier --noise -1", "--noise is -1"),
        ("frontier --noise inf", "--noise is inf"),
        ("frontier --noise ''", "--noise is empty"),
        ("frontier --noise 6:1", "that range is empty"),
        ("frontier --noise 1:6:0", "that range is empty"),
        ("frontier --noise 1:6:1e-12", "at most 1,000,000 values"),
        ("frontier --noise 1:x", "first:last"),
        ("frontier --agents 1", "--agents is 1, but it must be a whole number from 2"),
        ("frontier --agents 2.5", "whole number"),
        ("frontier --min-meanings 9 --max-meanings 4", "--min-meanings is 9"),
        ("frontier --meanings 5 --max-meanings 9", "either"),
        ("frontier --theta 0.8", "add --staged"),
        ("frontier --staged --inhibit some", "one of whole, visible"),
        ("frontier --runs 0", "--runs is 0"),
        ("frontier --seed -1", "--seed is -1"),
        ("frontier --threads 0", "--threads is 0"),
        ("frontier --out nowhere/a.h5", "there is no directory nowhere"),
        ("frontier --out a.png", "names the HDF5 result"),
        ("frontier --agents 50000 --meanings 5000", "of memory"),
        ("frontier --runs 100000000", "limit is 10,000,000,000"),
        ("trace --runs 100000000 --meanings 300", "of disk"),
        ("trace --agents 1000 --meanings 1000", "the limit is 2.0 GB"),
        ("frontier --network rnig", "must be one of complete, ring"),
        ("frontier --network lattice --agents 11", "a prime"),
        ("frontier --network small-world --agents 4", "needs more than 4"),
        ("frontier --network ring:3", "must be even"),
        ("evolve --bottleneck 91", "--bottleneck is 91, but it cannot exceed --rounds, 90"),
        ("evolve --rounds 100", "3 partners can share only"),
        ("evolve --initial-language 'aa aa aa ac'", "ac is not a signal"),
        ("evolve --initial-language 'aa aa'", "each of the meanings 02, 03, 12, 13"),
        ("evolve --condition H", "a letter from A to G"),
        ("evolve --partners first+third", "three features"),
        ("evolve --partners 101xfirst", "at most 100 partners"),
        ("evolve --shared", "your own --partners"),
        ("evolve --error 0", "--error is 0"),
        ("evolve --class-bits 1,2,3", "five numbers"),
        ("evolve --features 4x4", "16 meanings"),
        ("evolve --share-second 0.2", "only drawn partners"),
        ("evolve --partners drawn --share-mixed 0.6", "more than 1"),
        ("reproduce --paper 1999", "one of 2008, 2022"),
        ("resume a.h5", "there is no file a.h5"),
        ("show a.h5", "there is no file a.h5"),
    ],
)
def test_one_message_and_no_file(invoke_cli, working_directory, command, words):
    result = invoke_cli(command, status=2)
    assert words in result.stderr
    assert result.stderr.count("\n") == 1
    assert not list(working_directory.iterdir())


def test_python_names_its_own_arguments():
    with pytest.raises(fastevo.InputError, match="did you mean `max_games`"):
        fastevo.frontier(maxgames=5)
    with pytest.raises(ValueError, match="give `out` to stream it"):
        fastevo.trace(runs=10**8)
    with pytest.raises(ValueError, match="255 weights, but there are 256 languages"):
        fastevo.evolve(prior=np.ones(255))
    with pytest.raises(ValueError, match="weight of 0 or more"):
        fastevo.evolve(prior=-np.ones(256))


def test_signatures_show_the_defaults():
    parameters = inspect.signature(fastevo.frontier).parameters
    assert (parameters["eta"].default, parameters["runs"].default) == (0.9, 100)
    assert all(callable(getattr(fastevo, name)) for name in fastevo.__all__)


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    code = """
import sys
from typer.testing import CliRunner
from fastevo.cli.main import app
assert "--max-meanings" in CliRunner().invoke(app, "frontier --help").stdout
print({"numpy", "numba", "xarray", "matplotlib"} & sys.modules.keys())
"""
    assert run_python(code) == "set()\n"


def test_labelled_values_are_read_by_label():
    languages = fastevo.languages()
    weights = np.arange(1.0, 257)
    named = pd.Series(weights, languages.language.values)
    for prior in (
        named[::-1],
        named[::-1].rename_axis("name").to_xarray(),
        pd.Series(weights)[::-1],
        pd.Series(weights),
    ):
        np.testing.assert_allclose(fastevo.languages(prior=prior).prior, weights / weights.sum())
    with pytest.raises(fastevo.InputError, match="labels are repeated"):
        fastevo.languages(prior=pd.concat([named, named[:1]]))
    bits = pd.Series(range(5), ["degenerate", "one-feature", "compositional", "hybrid", "holistic"])
    assert parse_axis("class_bits", bits[::-1], "evolve") == ("0,1,2,3,4",)
    signals = languages.signal.sel(language="aa ab ba bb")[::-1]
    assert parse_axis("initial_language", signals, "evolve") == ("aa ab ba bb",)
    with pytest.raises(fastevo.InputError, match="labels must be the meanings"):
        parse_axis("initial_language", pd.Series(["aa"] * 4, list("wxyz")), "evolve")


@pytest.mark.slow
def test_an_option_typed_twice_loses_no_value(invoke_cli):
    invoke_cli("frontier --noise 2 --noise 3,4 --meanings 3 --runs 1 --no-plot --quiet --quiet")
    assert fastevo.load("frontier.h5").noise.values.tolist() == [2, 3, 4]
    invoke_cli(
        "evolve --class-bits 0,1,2,3,4 --class-bits 0,0,0,0,0 --generations 1 --runs 1 --no-plot"
    )
    assert fastevo.load("evolve.h5").class_bits.values.tolist() == ["0,1,2,3,4", "0,0,0,0,0"]
    for words in (
        "frontier --runs 2 --runs=3",
        "evolve --partners first --partners second",
        "replay frontier.h5 --run 0 --run 1",
    ):
        assert "is given twice" in invoke_cli(words, 2).stderr

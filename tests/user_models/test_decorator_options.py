"""A model's citation, default sweep, default figure and bounded parameters."""

import json
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
import pytest
from helpers.user_models import create_model_source

import fastevo


class Outcome(NamedTuple):
    total: int
    path: np.ndarray


def ramp(rng, height: Annotated[int, fastevo.Bounds(0, 9)] = 1, offset: int = 0) -> Outcome:
    return Outcome(height + offset, offset + height * np.array([9, 9, 9, 9, 0, 1, 1, 1]))


def create_model(**options):
    return fastevo.simulation(path="time", **options)(ramp)


RUNS = {"runs": 2, "threads": 1}


def test_declaration_without_the_options_has_no_further_keys():
    declaration = create_model(default_sweep={"height": "1,2"}).spec.declaration
    assert list(declaration) == ["help", "parameters", "variables", "labels"]
    assert json.dumps(declaration["parameters"]["offset"]) == (
        '{"help": "", "default": 0, "type": "int"}'
    )


def test_default_sweep_applies_only_to_a_new_job_without_parameters(working_directory):
    model = create_model(default_sweep={"height": "1,2"}, citation="Author 2000")
    assert model(**RUNS).height.values.tolist() == [1, 2]
    assert model(design=pd.DataFrame({"offset": [1, 2]}), **RUNS).total.dims == ("point", "run")
    assert model(offset=3, out="a.h5", **RUNS).total.dims == ("run",)
    resumed = fastevo.resume("a.h5", simulation=model, runs=3, threads=1)
    assert resumed.total.values.tolist() == [4, 4, 4]
    assert resumed.attrs["citation"] == "Author 2000"


def test_command_shows_the_citation_and_the_sweep(invoke_cli):
    decorator = "@fastevo.simulation(citation='Müller 2000', default_sweep={'n': '1:3'})"
    source = create_model_source("float(n)").replace("@fastevo.simulation", decorator)
    Path("m.py").write_text(source, "utf-8")
    help_text = invoke_cli("run m.py --help").stdout
    assert "Müller 2000" in help_text and "sweeps n 1:3" in help_text
    invoke_cli("run m.py --runs 2 --threads 1 --no-plot")
    assert fastevo.load("m.h5").n.values.tolist() == [1, 2, 3]
    assert "citation: Müller 2000" in invoke_cli("show m.h5 --n 2").stdout


def test_default_plot_shows_the_second_half_of_an_array():
    model = create_model(default_plot={"x": "height", "y": "path"})
    result = model(height=[0, 4], **RUNS)
    [ax] = fastevo.plot(result).axes
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [4, 3]]
    assert len(fastevo.plot(result.sel(height=4)).axes) == 2  # a panel for each result


def test_histogram_shows_relative_frequencies():
    result = create_model(default_plot={"histogram": "path"})(height=4, **RUNS)
    [ax] = fastevo.plot(result).axes
    assert ax.lines[0].get_xydata().tolist() == [[0, 0.25], [4, 0.75]]


@pytest.mark.parametrize("height", [-1, 10])
def test_parameter_outside_its_bounds_is_refused(height):
    with pytest.raises(fastevo.InputError, match=f"`height` is {height}, .* least 0 and at most 9"):
        create_model()(height=[0, 9, height])


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"citation": 2000}, "`citation` is 2000"),
        ({"default_sweep": "height"}, "`default_sweep` is 'height'"),
        ({"default_sweep": {"hieght": 1}}, "in `default_sweep`, there is no option `hieght`"),
        ({"default_sweep": {"height": "8:10"}}, "in `default_sweep`, `height` is 10"),
        ({"default_plot": {"y": "total"}}, "`default_plot` is {'y': 'total'}"),
        ({"default_plot": {"x": "total", "y": "total"}}, "the x of `default_plot` is total"),
    ],
)
def test_invalid_option_is_refused(options, expected_message):
    with pytest.raises(fastevo.InputError, match=expected_message):
        create_model(**options)

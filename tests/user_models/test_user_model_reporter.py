"""The default table and figure of a user's model."""

from typing import NamedTuple

import numpy as np
import pytest

import fastevo

RUNS = {"runs": 5, "seed": 1, "threads": 1}


class Outcome(NamedTuple):
    mean: int
    language: np.ndarray


def draw_language(rng, world: str = "2x2", low: int = 0) -> Outcome:
    return Outcome(low + int(rng.integers(3)), rng.integers(4, size=4))


def test_a_language_that_score_reads_is_not_averaged():
    result = fastevo.simulation(language="meaning")(draw_language)(**RUNS)
    assert fastevo.score(result).words.notnull().all()
    assert list(fastevo.summary(result).index) == ["mean"]
    assert [ax.get_xlabel() for ax in fastevo.plot(result).axes] == ["mean"]
    assert len(fastevo.summary(result.assign_coords(world=3))) == 2


@pytest.mark.parametrize(
    ("plot", "expected_labels"),
    [
        ({"x": "low", "y": "language"}, ("low", "language")),
        ({"histogram": "mean"}, ("mean", "relative frequency")),
    ],
)
def test_default_plot_may_use_the_name_of_a_statistic(plot, expected_labels):
    model = fastevo.simulation(language="meaning", default_plot=plot)(draw_language)
    [ax] = fastevo.plot(model(low=[0, 1], **RUNS)).axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == expected_labels

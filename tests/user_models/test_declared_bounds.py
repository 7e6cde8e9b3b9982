"""A user's model declares the bounds of a result."""

from typing import Annotated, NamedTuple

import numpy as np
import pytest

import fastevo

type Probability = Annotated[float, "A probability.", fastevo.Bounds(0, 1)]


class Outcome(NamedTuple):
    declared: Probability
    undeclared: float
    delays: Annotated[np.ndarray, fastevo.Bounds(minimum=0)]


@fastevo.simulation(delays="index")
def draw_probability(rng) -> Outcome:
    probability = rng.beta(0.3, 0.3)
    return Outcome(probability, probability, rng.exponential(size=2))


def test_bounds_are_stored_and_limit_the_interval(working_directory):
    draw_probability(runs=3, seed=1, threads=1, out="a.h5")
    result = fastevo.load("a.h5")
    assert result.declared.attrs == {"description": "A probability.", "minimum": 0, "maximum": 1}
    assert result.delays.attrs["minimum"] == 0 and "maximum" not in result.delays.attrs
    table = fastevo.summary(result)
    assert 0 < table.low["declared"] < table["mean"]["declared"] < table.high["declared"] < 1
    assert np.isnan(table.low["undeclared"]) and "declare its bounds" in table.attrs["note"]


@pytest.mark.parametrize("limits", [(1, 0), (1, 1), ("0", 1), (0, np.nan)])
def test_invalid_bounds_are_named(limits):
    class Invalid(NamedTuple):
        share: Annotated[float, fastevo.Bounds(*limits)]

    def return_share(rng) -> Invalid:
        return Invalid(0.5)

    with pytest.raises(fastevo.InputError, match="its result share has Bounds"):
        fastevo.simulation(return_share)

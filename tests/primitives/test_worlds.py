"""A `World` validates its arguments, and survives JSON and pickle."""

import json
import pickle

import numpy as np
import pytest

import fastevo
from fastevo.primitives import World, create_world

WEIGHTS = np.arange(256.0)


@pytest.mark.parametrize(
    ("options", "expected_label"),
    [
        ({"features": "2 X 2"}, "2x2"),
        ({"features": "3x3", "prior": "uniform", "alphabet": 4}, "3x3-alphabet-4-uniform"),
        ({"features": "2x2", "class_bits": [0, 1, 2, 3, 4.5]}, "2x2-bits-0_1_2_3_4.5"),
        ({"features": "2x3", "prior": "coding-length"}, "2x3-coding-length"),
        ({"features": "2x2", "prior": WEIGHTS}, "2x2-custom-"),
    ],
)
def test_world_is_rebuilt_from_its_content_and_from_a_pickle(options, expected_label):
    world = create_world(**options)
    assert world.label.startswith(expected_label)
    rebuilt = World.from_content(json.loads(json.dumps(world.to_content())))
    for copy in (rebuilt, pickle.loads(pickle.dumps(world))):
        assert copy == world and hash(copy) == hash(world) and copy.label == world.label
        assert copy.to_content() == world.to_content()


def test_labelled_weights_equal_ordered_weights():
    names = fastevo.languages().language.values.tolist()
    labelled = dict(reversed(list(zip(names, WEIGHTS, strict=True))))
    assert create_world("2x2", labelled) == create_world("2x2", WEIGHTS)
    assert create_world("2x2", WEIGHTS[::-1]) != create_world("2x2", WEIGHTS)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"features": "2"}, "`features` is 2, but"),
        ({"features": "4x7"}, "has 28 meanings, and the limit is 27"),
        ({"features": "2x2", "alphabet": 1}, "`alphabet` is 1, but"),
        ({"features": "2x2", "prior": "flat"}, "`prior` is flat, but"),
        ({"features": "2x2", "prior": [1, 2]}, "`prior` has 2 weights, but there are 256"),
        ({"features": "3x3", "prior": "coding-length"}, "needs a weight for every language"),
        ({"features": "2x2", "prior": "uniform", "class_bits": [0] * 5}, "affects only"),
        ({"features": "3x3", "class_bits": [0, 0, 0, 0, 30]}, "the excess is 30 bits"),
    ],
)
def test_invalid_argument_is_named(options, expected_message):
    with pytest.raises(fastevo.InputError, match=expected_message):
        create_world(**options)

"""The error for a result field whose type differs between the branches of a compiled model."""

from pathlib import Path

import pytest

MODEL = """from typing import NamedTuple
import numba, numpy as np, fastevo

class Outcome(NamedTuple):
    first: {first_type}
    games: float

@fastevo.simulation({dims})
@numba.njit
def model(rng, game: int = 5) -> Outcome:
    if rng.random() < 0.5:
        {statement} Outcome({first}, game)
    else:
        {statement} Outcome({other_first}, np.nan)
    return outcome
"""


@pytest.mark.parametrize(
    ("first_type", "first", "other_first", "statement"),
    [
        ("bool", "True", "False", "return"),
        ("float", "1.0", "2.0", "return"),
        ("bool", "True", "False", "outcome ="),
        ("np.ndarray", "np.zeros(2)", "np.zeros(2, np.int64)", "return"),
    ],
)
def test_error_names_the_field_and_a_conversion(
    invoke_cli, first_type, first, other_first, statement
):
    is_array = first_type == "np.ndarray"
    dims = "first='time'" if is_array else ""
    Path("model.py").write_text(
        MODEL.format(
            first_type=first_type,
            first=first,
            other_first=other_first,
            statement=statement,
            dims=dims,
        )
    )
    message = invoke_cli("run model.py", 1).stderr
    assert "The field games of Outcome is " in message and "float(...)" in message
    assert 'model.py", line 1' in message and "unify" not in message
    assert ("The field first" in message) == (".astype(np.float64)" in message) == is_array

"""Each option affects the result; one that does not reach its kernel would raise no error."""

from functools import partial

import pytest
import xarray as xr

import fastevo
from fastevo.api.experiment import read_experiment
from fastevo.jobs.job import Job
from fastevo.options.declarations import CommonOptions, get_option_specs
from fastevo.registry import BUILT_IN, get_spec

LEXICON_OPTIONS = {
    "meanings": 12,
    "noise": 5,
    "learning": "staged",
    "start": 4,
    "max_games": 20_000,
}
BASE_OPTIONS = {
    "frontier": LEXICON_OPTIONS,
    "trace": LEXICON_OPTIONS,
    "evolve": {"condition": "3xdrawn", "generations": 6, "rounds": 30},
}
# Each parameter has a value that must change the result, given its REQUIRED_OPTIONS.
CHANGED_VALUES = {
    "meanings": 13, "noise": 6, "agents": 9, "eta": 0.8, "target": 0.8, "max_games": 100,
    "communicability": "agreement", "network": "ring", "learning": "unstaged", "start": 5,
    "step": 2, "theta": 0.7, "inhibit": "visible", "frequencies": "zipf:2", "order": "rare-first",
    "stages": "3,7",
    "condition": "G", "share_second": 0.1, "share_mixed": 0.5, "share_third": 0.5,
    "generations": 7, "rounds": 60, "bottleneck": 2, "error": 0.2, "rationality": 2,
    "concentration": 0.1, "features": "2x3", "alphabet": 3, "prior": "coding-length",
    "class_bits": "0,0,0,0,0", "initial_language": "aa ab ba bb",
}  # fmt: skip
REQUIRED_OPTIONS = {
    "learning": {"start": None},
    "order": {"frequencies": "zipf:2"},
    "stages": {"start": None},
    "share_third": {"features": "2x2x2"},
}


PARAMETERS = [
    (simulation, name)
    for simulation in BUILT_IN
    for name in get_spec(simulation).parameters
    if name != "thin"  # It must change no value, and has a separate test.
]


def run_with_and_without(simulation, name, value):
    options = BASE_OPTIONS[simulation] | REQUIRED_OPTIONS.get(name, {}) | {"runs": 4, "seed": 1}
    simulate = getattr(fastevo, simulation)
    return simulate(**options), simulate(**options | {name: value})


def find_changed_variables(first, second):
    """Return the variables that differ at a coordinate that both single-cell results have."""
    first, second = xr.align(first.squeeze(drop=True), second.squeeze(drop=True), join="inner")
    names = first.keys() & second.keys()
    for name in names:
        assert first[name].sizes == second[name].sizes and first[name].size, name
    return {name for name in names if not first[name].variable.equals(second[name].variable)}


@pytest.mark.slow
@pytest.mark.parametrize(("simulation", "name"), PARAMETERS)
def test_each_parameter_changes_a_shared_value(simulation, name):
    assert name in CHANGED_VALUES, f"add a value of {name} to CHANGED_VALUES"
    assert find_changed_variables(*run_with_and_without(simulation, name, CHANGED_VALUES[name]))


def test_thin_selects_generations_and_changes_no_value():
    complete, thinned = run_with_and_without("evolve", "thin", 2)
    assert thinned.generation.values.tolist() == [2, 4, 6]
    assert find_changed_variables(complete, thinned) == set()


@pytest.mark.parametrize("simulation", BUILT_IN)
def test_non_parameter_options_are_listed(simulation):
    """The options that are not parameters have separate tests."""
    model = get_spec(simulation)
    names = model.options.keys() - model.parameters.keys() - get_option_specs(CommonOptions).keys()
    assert names <= {
        *("staged", "min_meanings", "max_meanings", "partners", "shared"),
        *("network_columns", "network_header", "largest_component", "unweighted"),
    }


# Each shorthand has a value, and a different value of the parameter that it is an alias of.
CONFLICTS = {
    "staged": (True, "staged"),
    "min_meanings": (3, 5),
    "max_meanings": (9, 5),
    "partners": ("first+second", "A"),
}
SHORTHANDS = [
    (simulation, name, option.alias_of)
    for simulation in BUILT_IN
    for name, option in get_spec(simulation).options.items()
    if option.alias_of
]


@pytest.mark.parametrize("is_extension", [False, True])
@pytest.mark.parametrize(("simulation", "shorthand", "parameter"), SHORTHANDS)
def test_shorthand_never_overrides_its_parameter(simulation, shorthand, parameter, is_extension):
    model = get_spec(simulation)
    options = dict(zip((shorthand, parameter), CONFLICTS[shorthand], strict=True))
    base_job = Job.from_options(model, {})
    create_job = base_job.extend_with if is_extension else partial(Job.from_options, model)
    if shorthand == "partners":  # These communities are added to the conditions.
        assert {"A", "first+second"} <= set(create_job(options).axes["condition"])
    else:
        expected_message = f"give either(?=.*`{shorthand}`).*`{parameter}`"
        with pytest.raises(fastevo.InputError, match=expected_message):
            create_job(options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"staged": False, "learning": "staged"}, ("staged",)),
        ({"staged": True, "learning": "staged,unstaged"}, ("unstaged", "staged")),
    ],
)
def test_staged_may_agree_with_learning(options, expected):
    assert Job.from_options(get_spec("frontier"), options).axes["learning"] == expected


def test_staged_conflicts_with_learning_only_within_one_source(tmp_path):
    path = tmp_path / "a.toml"
    path.write_text('simulation = "frontier"\nlearning = "staged"')
    assert read_experiment(path, staged=True).job.axes["learning"] == ("unstaged", "staged")
    with pytest.raises(fastevo.InputError, match="give either `staged`"):
        read_experiment(path, staged=True, learning="unstaged")
    path.write_text('simulation = "frontier"\nlearning = "staged"\nstaged = true')
    with pytest.raises(fastevo.InputError, match="give either `staged`"):
        read_experiment(path)
    assert read_experiment(path, learning="staged").job.axes["learning"] == ("staged",)

"""The templates of `fastevo new` run, and agree with the reference results."""

import ast
import math
import warnings
from itertools import batched

import numba
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers.numpy_lexicons import NumpyLexicons
from helpers.paths import ROOT
from helpers.processes import run_command
from helpers.user_models import load_template

import fastevo
import fastevo.primitives as fp
from fastevo.cli.user_models import TEMPLATES

pytestmark = pytest.mark.slow

PUBLIC_NAMES = {"fastevo": fastevo.__all__, "fastevo.primitives": fp.__all__, "fp": fp.__all__}
SMALL_JOBS = {
    "lexicon": "--meanings 4 --learning staged --start 2 --agents 3 --max-games 300",
    "context": "--generations 2 --rounds 6 --bottleneck 4",
    "population": "--generations 3",
    "chain": "--generations 2",
    "naming": "--agents 8",
    "regularity": "--generations 20",
    "frequency": "--generations 20",
    "minority": "--agents 20 --committed 0.2 --beta 0.9 --games-per-agent 50",
    "tipping": "--agents 20 --committed 0.3 --memory 4 --games-per-agent 50",
    "compositional": "--meanings 16 --learning staged --start 2 --agents 3 --target 0.5",
}


@pytest.fixture(scope="module")
def models():
    return {name: getattr(load_template(name), name) for name in TEMPLATES}


def test_uncompiled_compositional_gives_no_deprecation_warning():
    # Numba warns if plain Python passes a list to a compiled helper.
    function = load_template("compositional").compositional.function.py_func
    with warnings.catch_warnings(action="error", category=numba.NumbaPendingDeprecationWarning):
        assert function(np.random.default_rng(1), meanings=4, noise=0.0).converged


@pytest.mark.parametrize("name", TEMPLATES)
def test_template_uses_public_names_and_gives_equal_results_without_jit(
    name, models, invoke_cli, working_directory
):
    invoke_cli(f"new {name} mine.py")
    assert "exists" in invoke_cli(f"new {name} mine.py", 2).stderr
    for node in ast.walk(ast.parse((working_directory / "mine.py").read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fastevo"):
            assert {alias.name for alias in node.names} <= set(PUBLIC_NAMES[node.module])
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in PUBLIC_NAMES:
            assert node.attr in PUBLIC_NAMES[node.value.id]
    run_command(
        f"run mine.py {SMALL_JOBS[name]} --runs 2 --seed 1 --no-plot", NUMBA_DISABLE_JIT="1"
    )
    arguments = SMALL_JOBS[name].split()
    options = {
        flag[2:].replace("-", "_"): value for flag, value in batched(arguments, 2, strict=True)
    }
    xr.testing.assert_allclose(fastevo.load("mine.h5"), models[name](**options, runs=2, seed=1))


def test_lexicon_matches_the_reference_and_supports_the_built_in_analyses(models):
    result = models["lexicon"](
        meanings=[10, 20], noise=[3, 6], learning=["unstaged", "staged"], runs=100, seed=1
    )
    rows = pd.read_csv(ROOT / "tests/data/reference/convergence.csv").query(
        "meanings in (10, 20) and noise in (3, 6) and learning != 'staged-visible'"
    )
    assert len(rows) >= 4
    for row in rows.itertuples():
        cell = result.sel(meanings=row.meanings, noise=row.noise, learning=row.learning)
        share = (row.converged + cell.converged.sum()) / 2100
        error = math.sqrt(share * (1 - share) * (1 / 100 + 1 / 2000))
        assert abs(cell.converged.mean() - row.converged / 2000) <= 4 * error
        error = row.sd_games_of_converged * math.sqrt(1 / cell.converged.sum() + 1 / row.converged)
        assert abs(cell.games.mean() - row.mean_games_of_converged) <= 4 * error
    assert fastevo.tractability(result).frontier.sel(noise=6, learning="staged") == 20
    assert fastevo.plot_frontier(result).axes and fastevo.plot_diversity(result).axes


@pytest.mark.parametrize(
    "options",
    [
        {"network": "ring", "communicability": "agreement", "target": 0.8},
        {"learning": "staged", "start": 2, "step": 3, "inhibit": "visible", "theta": 1},
        {"learning": "staged", "stages": "2+3", "frequencies": "zipf:1.5"},
        {"learning": "staged", "start": 2, "frequencies": "zipf:1", "order": "rare-first"},
        {"learning": "staged", "start": 2, "frequencies": "zipf:2", "order": "random"},
    ],
    ids=str,
)
def test_lexicon_matches_the_built_in_game_in_distribution(models, options):
    options = dict(options, agents=4, meanings=6, noise=4, max_games=3000, runs=2000, seed=1)
    actual = models["lexicon"](**options)
    if "stages" in options:
        options["stages"] = options["stages"].replace("+", ",")
    expected = fastevo.frontier(**options)
    for name, variable in actual.items():
        a, b = (v.values[v.notnull()].astype(float) for v in (variable, expected[name]))
        error = np.append(a, b).std() * math.sqrt(1 / a.size + 1 / b.size)
        assert abs(a.mean() - b.mean()) <= 4 * error, name


@pytest.mark.parametrize(
    ("forms", "learning", "active_sizes"),
    [
        (9, "unstaged", [(9, 5)]),
        (70, "staged", [(67, 2), (69, 4), (70, 5)]),
        (3, "staged", [(2, 2), (3, 4), (3, 5)]),
    ],
)
def test_rectangular_lexicon_matches_numpy_with_the_same_draws(forms, learning, active_sizes):
    options = {"meanings": 5, "start": 2, "step": 2, "theta": 0.7, "target": 0.55, "noise": 3.0}
    network, function = fp.create_network("ring", 4), load_template("lexicon").lexicon.function
    outcome = function.py_func(
        np.random.default_rng(1), forms=forms, learning=learning, network=network, **options
    )
    rng, games = np.random.default_rng(1), 0
    initial = fp.create_lexicons(rng, 4, forms, 5, 3.0)
    expected = NumpyLexicons([fp.get_matrix(initial, agent) for agent in range(4)])
    fp.create_frequencies(rng, 5, "uniform")
    for form_count, meaning_count in active_sizes:
        expected.set_active_size(form_count, meaning_count)
        minimum = 0.7 if meaning_count < 5 else np.nextafter(0.55, 1)
        while (score := expected.get_communicability()) < minimum:
            (speaker, hearer), meaning = (
                fp.sample_pair(rng, network),
                fp.sample_index(rng, meaning_count),
            )
            expected.apply_inhibition(hearer, expected.produce_form(speaker, meaning), meaning, 0.9)
            games += 1
    assert games > 20
    assert outcome[:4] == (True, games, score, 5)


def test_population_matches_the_reference(models):
    both = [True, False]
    result = models["population"](pragmatic=both, turnover=both, generations=30, runs=2000, seed=1)
    rows = pd.read_csv(ROOT / "tests/data/reference/population.csv")
    assert len(rows) == 12
    for row in rows.itertuples():
        selection = {
            name: getattr(row, name) for name in ("pragmatic", "turnover", "language_class")
        }
        shares = result.class_share.sel(selection).mean("generation")
        error = math.hypot(row.standard_error, shares.std() / 2000**0.5)
        assert abs(shares.mean() - row.mean_share) < 4 * error + 5e-6, (
            row
        )  # The reference has 5 decimals.


def test_naming_matches_the_two_agent_solution_and_the_scaling_law(models):
    # One agent invents a word and the other adds it, which is consensus.
    pair = models["naming"](agents=2, runs=5)
    assert (pair.games == 1).all() and (pair.peak_words == 2).all()
    means = models["naming"](agents=[400, 3200], runs=20, seed=1).mean("run")
    for name in ("games", "peak_words"):
        assert 1.3 < np.log(means[name][1] / means[name][0]) / np.log(8) < 1.6


@pytest.mark.parametrize(
    ("name", "options", "expected_message"),
    [
        ("lexicon", {"eta": 1.5}, "`eta` is 1.5"),
        ("lexicon", {"forms": -1}, "`form_count` is -1"),
    ],
)
def test_invalid_parameter_is_reported_with_its_value(models, name, options, expected_message):
    with pytest.raises(fastevo.ModelError, match=expected_message) as error:
        models[name](**options, runs=1)
    for parameter, value in options.items():
        assert f"{parameter} {value}," in str(error.value)

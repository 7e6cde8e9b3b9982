"""Compare the lexicon kernel with the reference implementation, exact values and stored data."""

import csv
import math

import networkx as nx
import numba
import numpy as np
import pytest
import xarray as xr
from helpers import lexicon_oracle as oracle
from helpers import plain_lexicon
from helpers.paths import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

import fastevo
from fastevo.kernels.lexicon import diversity, limits
from fastevo.kernels.lexicon.game_sampling import CACHED_GAME_COUNT
from fastevo.kernels.lexicon.population import create_table
from fastevo.kernels.support.vector_math import mask_uint16

simulate_plain_model = fastevo.simulation(plain_lexicon.lexicon)


def generate_setting(seed):
    rng = np.random.default_rng(seed)
    setting = {
        "agents": int(rng.integers(2, 8)),
        "meanings": int(rng.integers(2, 13)),
        "noise": round(rng.uniform(1.1, 6), 2),
        "eta": float(rng.choice([0.5, 0.6, 0.75, 0.9, 0.95])),
        "target": float(rng.choice([0.8, 0.9, 0.99])),
        "communicability": ["success", "success", "agreement"][seed % 3],
        "max_games": 3000,
    }
    if seed % 2:
        setting |= {
            "learning": "staged",
            "start": int(rng.integers(1, 6)),
            "step": int(rng.integers(1, 4)),
            "theta": float(rng.choice([0.7, 0.9, 1])),
            "inhibit": ["whole", "visible"][seed // 2 % 2],
        }
    if seed >= 60:
        setting["frequencies"] = f"zipf:{rng.choice([0.5, 1, 1.25, 2])}"
    if seed >= 60 and seed % 2:
        setting["order"] = str(rng.choice(["frequent-first", "rare-first", "random"]))
    if seed >= 80 and seed % 2:
        sizes = np.unique(rng.integers(1, setting["meanings"] + 1, 3))
        setting |= {"stages": ",".join(map(str, sizes)), "start": 10, "step": 1}
    return setting


SETTINGS = [generate_setting(seed) for seed in range(130)] + [
    {"agents": 3, "meanings": 3, "noise": 2.5, "eta": 0.999, "max_games": 15_000},
    {
        "agents": 4,
        "meanings": 5,
        "noise": 1.3,
        "eta": 0.999,
        "max_games": 15_000,
        "learning": "staged",
        "start": 2,
    },
    {"meanings": 30, "noise": 3, "max_games": 12_000, "learning": "staged"},
    # More than 64 meanings need masks of several words.
    {"agents": 3, "meanings": 70, "noise": 2, "eta": 0.7, "max_games": 4000},
    {
        "agents": 3,
        "meanings": 135,
        "noise": 1.5,
        "max_games": 4000,
        "learning": "staged",
        "start": 60,
        "step": 9,
    },
]


@pytest.mark.parametrize("setting", SETTINGS)
def test_convergence_game_matches_reference(setting):
    result = fastevo.frontier(**setting, runs=2, seed=11)
    expected = [oracle.count_games_to_converge(11, run, **setting) for run in range(2)]
    np.testing.assert_array_equal(result.games.squeeze(), expected)


@pytest.mark.parametrize(
    "setting",
    [
        *SETTINGS[:12],
        *SETTINGS[77:90:2],
        # Over 2,000 hearings per row at eta 0.5. Without rescaling, a scale reaches 0 at 1,075.
        {"agents": 2, "meanings": 3, "noise": 6, "eta": 0.5, "max_games": 15_000},
        {
            "agents": 2,
            "meanings": 4,
            "noise": 50,
            "eta": 0.5,
            "max_games": 15_000,
            "learning": "staged",
            "start": 3,
            "inhibit": "visible",
        },
    ],
)
def test_trace_matches_reference_at_every_sample(setting):
    result = fastevo.trace(**setting, runs=1, seed=5).squeeze(["learning", "run"])
    names = [
        "population_communicability",
        "active_meanings",
        "greenberg_a",
        "greenberg_b",
        "jensen_shannon",
    ]
    expected = []
    for game in result.game.values.tolist():
        outcome, final_lexicons = oracle.simulate_games(game, 5, 0, **setting)
        expected.append(
            [
                outcome.final_communicability,
                final_lexicons.shape[1],
                *oracle.compute_diversity(final_lexicons),
            ]
        )
    np.testing.assert_allclose(result[names].to_dataarray().T, expected, atol=1e-10)
    active_count = final_lexicons.shape[1]
    np.testing.assert_allclose(
        result.lexicon[:, :active_count, :active_count], final_lexicons, rtol=1e-6, atol=1e-37
    )
    np.testing.assert_array_equal(result.spoken_form[:, :active_count], final_lexicons.argmax(1))
    assert result.spoken_form[:, active_count:].isnull().all()


@st.composite
def draw_setting(draw):
    """Draw the options of one small cell.

    Floats have two decimals, since fastevo rounds options and `noise` seeds the random streams.
    Below eta 0.5, rounding errors can break near-ties differently in the two implementations.
    """
    setting = {
        "agents": draw(st.integers(2, 6)),
        "meanings": draw(st.integers(2, 18)),
        "noise": draw(st.integers(110, 800)) / 100,
        "eta": draw(st.integers(50, 95)) / 100,
        "target": draw(st.integers(50, 99)) / 100,
        "max_games": draw(st.integers(1, 2000)),
        "communicability": draw(st.sampled_from(["success", "agreement"])),
        "frequencies": draw(st.sampled_from(["uniform", "zipf:0.5", "zipf:2"])),
    }
    if draw(st.booleans()):
        setting |= {
            "learning": "staged",
            "start": draw(st.integers(1, setting["meanings"])),
            "step": draw(st.integers(1, 4)),
            "theta": draw(st.integers(0, 100)) / 100,
            "inhibit": draw(st.sampled_from(["whole", "visible"])),
        }
        if setting["frequencies"] != "uniform":
            setting["order"] = draw(st.sampled_from(["frequent-first", "rare-first", "random"]))
    return setting


@settings(max_examples=60)
@given(setting=draw_setting(), seed=st.integers(0, 2**31))
def test_final_state_matches_reference_for_any_small_setting(setting, seed):
    result = fastevo.frontier(**setting, runs=1, seed=seed).squeeze()
    np.testing.assert_equal(result.games.item(), oracle.count_games_to_converge(seed, 0, **setting))
    # A deadlocked run stops before max_games, so compare the states at that game.
    expected, _ = oracle.simulate_run(seed, 0, **setting | {"max_games": int(result.stopped_at)})
    for name, value in expected._asdict().items():
        np.testing.assert_allclose(result[name], value, rtol=0, atol=1e-10, err_msg=name)


def test_convergence_matches_reference_after_rescaling():
    setting = {
        "agents": 60,
        "meanings": 2,
        "noise": 50,
        "eta": 0.5,
        "communicability": "agreement",
        "target": 0.999,
    }
    result = fastevo.frontier(**setting, network="ring", max_games=10**6, runs=60, seed=2).squeeze()
    hearings = result.games / (60 * 2)
    # After 540 hearings, a row's scale times a column's would be below 2**-1074.
    run = int(hearings.where(hearings > 540).argmin("run"))
    graph = fastevo.network(result)
    assert (
        oracle.count_games_to_converge(2, run, **setting, max_games=10**6, graph=graph)
        == result.games[run]
    )


@pytest.mark.parametrize("network", ["ring", "lattice", "small-world", "scale-free"])
def test_generated_network_matches_reference(network):
    setting = {
        "agents": 8,
        "meanings": 5,
        "noise": 2.5,
        "max_games": 3000,
        "learning": "staged",
        "start": 3,
    }
    result = fastevo.frontier(**setting, network=network, runs=4, seed=3)
    expected = [
        oracle.count_games_to_converge(3, r, **setting, graph=fastevo.network(result, r))
        for r in range(4)
    ]
    np.testing.assert_array_equal(result.games.squeeze(), expected)


def test_weighted_network_matches_reference():
    club = nx.karate_club_graph()
    setting = {"agents": 34, "meanings": 3, "noise": 2, "max_games": 20_000}
    result = fastevo.frontier(**setting, network=club, runs=4, seed=3)
    assert result.converged.any()
    expected = [oracle.count_games_to_converge(3, run, **setting, graph=club) for run in range(4)]
    np.testing.assert_array_equal(result.games.squeeze(), expected)


@pytest.mark.slow
@pytest.mark.parametrize("order", ["frequent-first", "rare-first", "random"])
def test_frequencies_match_plain_model_in_distribution(order):
    setting = {"agents": 4, "meanings": 6, "noise": 4, "frequencies": "zipf:1.5", "order": order}
    setting |= {"learning": "staged", "start": 2, "max_games": 3000, "runs": 1500, "seed": 1}
    assert_same_distribution(
        fastevo.frontier(**setting).games.values, simulate_plain_model(**setting).games.values
    )


def assert_same_distribution(actual, expected):
    """Compare the fraction of runs that converge and their mean games, to 4 standard errors."""
    for a, b in [
        (np.isnan(actual), np.isnan(expected)),
        (actual[actual >= 0], expected[expected >= 0]),
    ]:
        error = np.append(a, b).std() * math.sqrt(1 / a.size + 1 / b.size)
        assert abs(a.mean() - b.mean()) < 4 * error


@pytest.mark.parametrize("eta", [0.01, 0.1, 0.3])
def test_low_eta_matches_reference_in_distribution(eta):
    setting = {"agents": 4, "meanings": 4, "noise": 4, "eta": eta, "max_games": 300}
    actual = fastevo.frontier(**setting, runs=4000, seed=1).games.values.ravel()
    expected = np.array([oracle.count_games_to_converge(2, run, **setting) for run in range(300)])
    assert_same_distribution(actual, expected)


@pytest.mark.slow
@pytest.mark.parametrize("network", ["complete", "ring"])
@pytest.mark.parametrize("eta", [0.01, 0.3, 0.5, 0.9])
def test_deadlock_detection_preserves_results(eta, network):
    setting = {
        "meanings": [4, 12],
        "noise": 8,
        "agents": 5,
        "staged": True,
        "start": 3,
        "runs": 150,
        "seed": 8,
    }
    setting |= {"eta": eta, "network": network, "max_games": 60_000}
    early, full = fastevo.frontier(**setting).squeeze("noise"), fastevo.trace(**setting)
    assert (early.outcome == "deadlocked").sum() > 20
    for name in ("games", "converged"):
        np.testing.assert_array_equal(early[name], full[name].transpose(*early[name].dims))


@pytest.mark.slow
@pytest.mark.parametrize("frequencies", ["zipf:0.5", "zipf:2"])
@pytest.mark.parametrize("eta", [0.5, 0.9])
def test_deadlock_detection_preserves_results_with_unequal_frequencies(eta, frequencies):
    setting = {"meanings": 7, "noise": 30, "agents": 4, "staged": True, "start": 3, "eta": eta}
    setting |= {"frequencies": frequencies, "order": "frequent-first,rare-first,random"}
    setting |= {"runs": 100, "seed": 8, "max_games": 150_000}
    early, full = fastevo.frontier(**setting).squeeze(), fastevo.trace(**setting)
    assert (early.outcome == "deadlocked").sum() > 20
    for name in ("games", "converged"):
        np.testing.assert_array_equal(early[name], full[name].transpose(*early[name].dims))


@pytest.mark.parametrize("exponent", [0, 1])
def test_deadlocked_runs_satisfy_escape_bound(exponent):
    setting = {"agents": 4, "meanings": 6, "noise": 20, "frequencies": f"zipf:{exponent}"}
    weights = np.arange(1.0, 7) ** -exponent
    result = fastevo.frontier(**setting, runs=60, seed=4).squeeze()
    deadlocked_runs = np.flatnonzero(result.outcome == "deadlocked")
    assert len(deadlocked_runs) > 3
    for run in deadlocked_runs.tolist():
        last_game = int(result.stopped_at[run])
        outcome, sigma = oracle.simulate_games(last_game, 4, run, **setting)
        spoken_forms = sigma.argmax(1)
        assert (spoken_forms == spoken_forms[0]).all()
        p = weights / np.bincount(spoken_forms[0], weights)[spoken_forms[0]]
        second, best = np.sort(sigma, 1)[:, -2:].transpose(1, 0, 2)
        streak = np.ceil(np.log(second / np.minimum(best, 0.1)) / np.log(0.9))
        assert ((1 - p) ** streak / p)[:, p < 1].sum() < 1e-9
        assert result.final_communicability[run] == outcome.final_communicability
        assert result.homonyms[run] == 6 - len(set(spoken_forms[0]))


@pytest.mark.parametrize("learning", ["unstaged", "staged", "staged-visible"])
@pytest.mark.slow
def test_convergence_matches_reference_data(learning):
    with (ROOT / "tests/data/reference/convergence.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["learning"] == learning]
    learning_mode, _, inhibit = learning.partition("-")
    grid = {name: {row[name] for row in rows} for name in ("meanings", "noise")}
    result = fastevo.frontier(
        **grid, learning=learning_mode, inhibit=inhibit or "whole", runs=2000, seed=1
    )
    for row in rows:
        games = result.games.sel(meanings=int(row["meanings"]), noise=float(row["noise"])).values
        games, expected_count = games[games >= 0], int(row["converged"])
        pooled = (len(games) + expected_count) / 4000
        assert abs(len(games) - expected_count) <= 4 * math.sqrt(4000 * pooled * (1 - pooled)), row
        error = math.sqrt(
            games.var() / len(games) + float(row["sd_games_of_converged"]) ** 2 / expected_count
        )
        assert abs(games.mean() - float(row["mean_games_of_converged"])) <= 4 * error, row


@numba.njit
def compute_kernel_diversity(sigma, spoken_forms):
    agents, meaning_count, _ = sigma.shape
    entries = np.zeros((2, agents * (meaning_count + 8) ** 2))
    production = create_table(agents, meaning_count, None, entries[0])
    interpretation = create_table(agents, meaning_count, None, entries[1])
    for agent in range(agents):
        for meaning in range(meaning_count):
            slot = agent * production.width + meaning
            production.scale[slot] = interpretation.scale[slot] = 1
            production.choice[slot] = spoken_forms[agent, meaning]
            for form in range(meaning_count):
                production.entries[slot * production.width + form] = sigma[agent, form, meaning]
    return (
        diversity.compute_greenberg_a(production, meaning_count),
        diversity.compute_greenberg_b(production, meaning_count, meaning_count),
        diversity.compute_jensen_shannon(production, interpretation, meaning_count, meaning_count),
    )


SAME, SWAPPED, MERGED = [[1, 0], [0, 1]], [[0, 1], [1, 0]], [[1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("matrices", "expected"),
    [
        ([SAME, SAME], (0, 0, 0)),
        ([SAME, SWAPPED], (1 / 2, 1 / 2, 1)),  # the mixture has 2 bits, and each matrix 1
        ([SAME, MERGED], (1 / 2, 1 / 4, 1 / 2)),  # the mixture is 1/2, 1/4, 1/4
        ([SAME, SAME, SWAPPED], (4 / 9, 4 / 9, math.log2(3) - 2 / 3)),
    ],
)
def test_diversity_matches_exact_values(matrices, expected):
    sigma = np.array(matrices, float)
    assert compute_kernel_diversity(sigma, sigma.argmax(1)) == pytest.approx(expected, abs=1e-14)


@settings(max_examples=25)
@given(agents=st.integers(2, 30), meanings=st.integers(1, 40), noise=st.floats(0, 1))
def test_noise_up_to_one_converges_at_game_zero(agents, meanings, noise):
    result = fastevo.frontier(
        agents=agents, meanings=meanings, noise=noise, staged=True, runs=2, seed=0
    )
    assert (result.games == 0).all()
    assert (result.greenberg_b == 0).all()


def test_convergence_requires_exceeding_target():
    """One homonym in ten meanings gives exactly 0.9, which ends a stage but is not convergence."""
    result = fastevo.frontier(meanings=10, noise=6, runs=100, seed=1)
    assert ((result.final_communicability == 0.9) & (result.outcome == "deadlocked")).any()
    assert (result.converged == (result.final_communicability > 0.9)).all()


def test_agreement_equals_one_minus_greenberg_b():
    trace = fastevo.trace(communicability="agreement", staged=True, max_games=9000, runs=2, seed=1)
    np.testing.assert_allclose(trace.population_communicability, 1 - trace.greenberg_b, atol=1e-12)


def test_run_stops_at_max_games():
    result = fastevo.frontier(meanings=20, noise=6, max_games=50, runs=3, seed=1)
    assert (result.outcome == "out of budget").all()
    assert (result.stopped_at == 50).all()
    assert result.games.isnull().all()


@pytest.mark.slow
def test_max_agents_fits_index_bits():
    assert mask_uint16.py_func(2**20 - 1) == 2**limits.INDEX_BITS - 1
    options = {"agents": limits.MAX_AGENTS, "meanings": 2, "noise": 3, "max_games": 10**6}
    result = fastevo.trace(**options, network="ring", runs=1, seed=1).squeeze()
    np.testing.assert_array_equal(result.spoken_form, result.lexicon.argmax("form"))
    learned = result.lexicon.sum(["form", "meaning"])
    assert learned[-100:].mean() < 4  # initially 8, so the last agents have been hearers


@pytest.mark.parametrize("network", ["complete", "ring,small-world"])
def test_runs_are_unaffected_by_the_buffers_that_a_worker_reuses(network):
    """At eta 0.99 and 25 meanings, a run plays more games than a worker caches."""
    options = {"noise": [3, 5], "eta": 0.99, "staged": True, "network": network, "seed": 3}
    sweep = fastevo.frontier(meanings=[4, 12, 25], runs=2, threads=1, **options)
    assert sweep.stopped_at.min() < CACHED_GAME_COUNT < sweep.stopped_at.max()
    for meanings, noise in [(12, 5), (25, 3)]:
        alone = fastevo.frontier(meanings=meanings, runs=2, **options | {"noise": noise})
        xr.testing.assert_equal(sweep.sel(meanings=[meanings], noise=[noise]), alone)

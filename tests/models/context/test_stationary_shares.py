"""`estimate_stationary_shares`, mostly on Markov chains whose stationary law is known."""

import runpy
import sys
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from helpers.paths import ROOT
from helpers.tables import assert_table_fits

import fastevo
from fastevo.models.context.conditions import CLASSES
from fastevo.models.context.markov_states import STATE_COUNT, get_states
from fastevo.storage import chunks

# One language of each class but degenerate: one-feature, compositional, hybrid and holistic.
LANGUAGES = np.array([0b00_00_01_01, 0b00_01_10_11, 0b00_01_01_10, 0b00_01_11_10])
STATE_SHARES = 0.96 * np.eye(5)[1:] + 0.01 * np.array([0, 1, 1, 1, 1])
STATIONARY_LAW = np.array([0.6, 0.15, 0.2, 0.05])
EXPECTED = STATIONARY_LAW @ STATE_SHARES


def build_transition_matrix(rate=0.004):
    """Return a matrix that redraws the state from `STATIONARY_LAW` with probability `rate`."""
    return (1 - rate) * np.eye(4) + rate * STATIONARY_LAW


def simulate_chains(matrix=None, start=None, languages=LANGUAGES, generations=100, seed=0, **sizes):
    """Return a result with dimensions `sizes`. Chains start uniformly, or in the state `start`."""
    matrix = build_transition_matrix() if matrix is None else matrix
    rng, shape = np.random.default_rng(seed), tuple(sizes.values())
    states = np.empty((*shape, generations), int)
    current = rng.integers(len(matrix), size=shape) if start is None else np.full(shape, start)
    for generation in range(generations):
        current = (rng.random((*shape, 1)) > matrix.cumsum(1)[current, :-1]).sum(-1)
        states[..., generation] = current
    dims = (*sizes, "generation")
    # XOR with a multiple of 0b01010101 swaps characters, which keeps the state.
    relabelings = 0b01_01_01_01 * rng.integers(4, size=(*shape, 1)) * (languages is LANGUAGES)
    return xr.Dataset(
        {
            "class_share": ((*dims, "language_class"), STATE_SHARES.astype("f4")[states % 4]),
            "most_probable_language": (dims, languages[states] ^ relabelings),
        },
        {dim: np.arange(size) for dim, size in sizes.items()}
        | {"generation": 1 + np.arange(generations), "language_class": list(CLASSES)},
    )


def get_reason(result):
    """Return the reason of a single cell, after checking that it has no number."""
    shares = fastevo.estimate_stationary_shares(result)
    assert shares.drop_vars(["runs", "reason"]).to_dataarray().isnull().all()
    return shares.reason.item()


@pytest.fixture(scope="module")
def result():
    return simulate_chains(point=3, run=300)


@pytest.fixture(scope="module")
def shares(result):
    shares = fastevo.estimate_stationary_shares(result)
    assert (shares.reason == "").all()
    return shares


def test_states_are_orbits_of_the_model_symmetries():
    table = fastevo.languages()
    states = dict(zip(table.language.values, get_states(), strict=True))
    assert set(states.values()) == set(range(STATE_COUNT))
    for language, state in states.items():
        words = language.split()
        images = [
            [word[::-1] for word in words],
            [{"a": "b", "b": "a"}[word[0]] + word[1] for word in words],
            words[2:] + words[:2],
            words[::-1],
        ]
        assert {states[" ".join(image)] for image in images} == {state}
    assert len(set(zip(get_states(), table.language_class.values, strict=True))) == STATE_COUNT
    # These have one partition of the meanings, but only the first is near a compositional language.
    assert states["aa ab ba ba"] != states["aa bb ba ba"]
    assert states["aa aa bb bb"] != states["aa bb aa bb"]
    assert tuple(table.language_class.values[LANGUAGES]) == CLASSES[1:]


@pytest.mark.slow
@pytest.mark.parametrize("thin", [1, 10])
def test_intervals_cover_the_stationary_law_where_plain_means_do_not(thin):
    result = simulate_chains(point=150, run=200).isel(generation=slice(thin - 1, None, thin))
    shares = fastevo.estimate_stationary_shares(result)
    shares = shares.isel(point=shares.reason.values == "")
    assert shares.sizes["point"] >= 100
    is_covered = (shares.class_share_low <= EXPECTED) & (shares.class_share_high >= EXPECTED)
    assert (is_covered.mean("point") >= 0.9).all()
    expressive = EXPECTED[2:4].sum()
    is_covered = (shares.expressive_low <= expressive) & (shares.expressive_high >= expressive)
    assert is_covered.mean() >= 0.9
    assert (shares.expressive_high - shares.expressive_low).median() < 0.5
    assert abs(shares.class_share.mean("point") - EXPECTED).max() < 0.05
    assert abs(result.class_share.mean(["point", "run", "generation"]) - EXPECTED).max() > 0.25


def test_estimate_equals_the_leading_eigenvector_of_the_counts(result, shares):
    states = result.class_share.values[0, :, 10:, 1:].argmax(-1)
    counts = np.zeros((4, 4))
    np.add.at(counts, (states[:, :-5], states[:, 5:]), 1)
    law = np.linalg.matrix_power(counts / counts.sum(1, keepdims=True), 2**16)[0]
    np.testing.assert_allclose(shares.class_share[0], law @ STATE_SHARES, atol=1e-6)
    np.testing.assert_allclose(shares.expressive, shares.class_share[:, 2:4].sum(axis=1))


def test_expressive_interval_is_narrower_than_the_sum_of_its_classes(shares):
    class_widths = (shares.class_share_high - shares.class_share_low)[:, 2:4].sum(axis=1)
    assert (shares.expressive_high - shares.expressive_low < class_widths).all()


def test_selections_and_transpositions_give_the_same_numbers(result, shares):
    estimate = fastevo.estimate_stationary_shares
    xr.testing.assert_allclose(estimate(result.sel(point=1)), shares.sel(point=1))
    reordered = result.transpose(*reversed(list(result.dims))).sortby("generation", ascending=False)
    xr.testing.assert_allclose(estimate(reordered), shares)
    one_class = estimate(result.sel(language_class="hybrid"))
    assert "expressive" not in one_class
    xr.testing.assert_allclose(one_class.class_share, shares.class_share[:, [3]])


def test_absent_runs_are_left_out(result):
    result = result.isel(run=slice(250))
    is_present = (result.run % 5 != 0) & (result.point != 2)
    shares = fastevo.estimate_stationary_shares(result.where(is_present))
    expected = fastevo.estimate_stationary_shares(
        result.isel(point=[0, 1], run=is_present.values[:, 0])
    )
    xr.testing.assert_allclose(shares.isel(point=[0, 1]), expected)
    assert shares.runs.values.tolist() == [200, 200, 0]
    assert shares.class_share[:2].notnull().all()
    assert shares.reason[2].item().startswith("no run has two generations")


def test_starts_are_pooled_and_resampled_together(result, shares):
    duplicated = result.expand_dims(initial_language=["hybrid", "holistic"])
    pooled = fastevo.estimate_stationary_shares(duplicated)
    assert "initial_language" not in pooled.coords
    assert (pooled.runs == 600).all()
    xr.testing.assert_allclose(pooled.expressive, shares.expressive)
    # Copies of a run add no information, so the interval must not shrink.
    xr.testing.assert_allclose(pooled.expressive_low, shares.expressive_low, atol=0.003)


def test_chunk_size_changes_no_number(result, monkeypatch):
    result = result.rename(point="initial_language").expand_dims(point=2, axis=1)
    expected = fastevo.estimate_stationary_shares(result)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 200_000)
    xr.testing.assert_allclose(fastevo.estimate_stationary_shares(result), expected)


@pytest.mark.slow
@pytest.mark.parametrize("dim", ["point", "run"])
def test_memory_is_flat_for_a_lazy_file(dim, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**19)
    peaks = []
    for factor in (1, 6):
        sizes = {"point": 2, "run": 400}
        path = tmp_path / f"{factor}.h5"
        simulate_chains(**sizes | {dim: factor * sizes[dim]}).to_netcdf(path, engine="h5netcdf")
        with xr.open_dataset(path, engine="h5netcdf", cache=False) as result:
            tracemalloc.start()
            shares = fastevo.estimate_stationary_shares(result)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        assert shares.expressive.notnull().all()
    assert peaks[1] < 1.5 * peaks[0]


def test_insufficient_counts_give_a_reason(result):
    cell = result.sel(point=0)
    assert get_reason(cell.sel(run=0)) == "too few runs: 1, minimum 10"
    assert get_reason(cell.isel(generation=slice(15))).startswith("no run has two generations")
    is_stored = (cell.run < 100) | (cell.generation % 10 == 0)
    assert get_reason(cell.where(is_stored)) == "the runs are thinned differently"
    assert get_reason(simulate_chains(np.eye(4), run=100)).startswith("disconnected states")
    frozen = simulate_chains(np.eye(4), start=0, run=100)
    assert get_reason(frozen) == "too few runs left a major state: 0, minimum 3"


def test_a_slow_class_that_no_run_reached_gives_no_estimate():
    # Compositional has most of the stationary mass, but these chains only alternate elsewhere.
    matrix = np.array([[0, 0, 0.05, 0], [0, 0, 1e-8, 0], [0.05, 1e-6, 0, 0], [1, 0, 0, 0]])
    matrix += np.diag(1 - matrix.sum(1))
    reason = get_reason(simulate_chains(matrix, start=0, run=50))
    assert reason == "too few runs visited compositional: 0, minimum 5"


def test_a_transient_start_does_not_prevent_an_estimate():
    matrix = build_transition_matrix(0.03)
    matrix[:3, 3] = 0
    shares = fastevo.estimate_stationary_shares(
        simulate_chains(matrix / matrix.sum(1, keepdims=True), run=200)
    )
    assert shares.class_share.sel(language_class="holistic") == pytest.approx(0.01)


def test_a_model_that_favors_one_labeling_gives_no_estimate():
    languages = np.append(LANGUAGES, LANGUAGES[0] ^ 0b11_11_11_11)
    matrix = np.full((5, 5), 0.004) * [[1], [1], [1], [1], [0.02]]
    matrix += np.diag(1 - matrix.sum(1))
    reason = get_reason(simulate_chains(matrix, languages=languages, run=250))
    assert reason == "the model is not symmetric under relabeling"


def test_other_languages_or_classes_give_a_reason(result):
    cell = result.sel(point=0)
    shifted = cell.assign(most_probable_language=cell.most_probable_language + 200)
    assert "not an index into the 256 languages" in get_reason(shifted)
    assert "classes" in get_reason(cell.assign_coords(language_class=list("abcde")))


def test_missing_or_mistyped_variables_are_named(result):
    with pytest.raises(fastevo.InputError, match="has no most_probable_language"):
        fastevo.estimate_stationary_shares(result[["class_share"]])
    languages = result.most_probable_language
    for invalid in (languages.astype(str), languages.isel(generation=0, drop=True)):
        with pytest.raises(fastevo.InputError, match="most_probable_language to be an index"):
            fastevo.estimate_stationary_shares(result.assign(most_probable_language=invalid))


@pytest.mark.slow
def test_evolve_agrees_with_equilibrium_for_each_thinning():
    result = fastevo.evolve(condition="A,D", rationality=1.4, thin=[1, 8], runs=100, seed=1)
    shares = fastevo.estimate_stationary_shares(result)
    assert (
        abs(shares.class_share - fastevo.equilibrium(result).class_share).max(skipna=False) < 0.02
    )
    assert shares.shared.values.tolist() == [True, False]


@pytest.mark.slow
def test_only_symmetric_priors_give_an_estimate():
    table = fastevo.languages()
    symmetric = table.prior.where(table.language_class != "holistic", 0).values
    asymmetric = symmetric * np.where(np.arange(256) == LANGUAGES[0], 1.1, 1)
    priors = [symmetric, asymmetric, "coding-length"]
    result = fastevo.evolve(condition="D", prior=priors, runs=100, seed=1)
    reasons = fastevo.estimate_stationary_shares(result).reason.values.ravel().tolist()
    assert sorted(reasons) == ["", *["the prior is not symmetric under relabeling"] * 2]
    assert np.ptp(fastevo.languages(prior="coding-length").bits.values[get_states() == 0]) > 1


@pytest.mark.parametrize(("name", "values"), [("features", ["2x2", "2x3"]), ("alphabet", [2, 3])])
def test_larger_worlds_give_a_reason(result, name, values):
    design = result.isel(point=[0, 1]).assign_coords({name: ("point", values)})
    shares = fastevo.estimate_stationary_shares(design)
    assert shares.expressive.notnull().values.tolist() == [True, False]
    assert shares.reason[1].item().startswith("too many states")
    assert shares[name].values.tolist() == values


@pytest.mark.slow
def test_command_prints_estimates_and_reasons(invoke_cli):
    options = {"condition": "D", "initial_language": "random", "runs": 50, "seed": 1}
    result = fastevo.evolve(**options, rationality=[2, 6], out="a.h5")
    cell = fastevo.estimate_stationary_shares(result).sel(rationality=2, condition="D")
    expected = [f"{cell['expressive' + suffix].item():.2f}" for suffix in ("", "_low", "_high")]
    output = invoke_cli("stationary a.h5").stdout
    assert expected in [line.split()[-3:] for line in output.splitlines()]
    assert "(1) disconnected states:" in output
    assert_table_fits(invoke_cli("stationary a.h5 --rationality 6").stdout)
    assert "disconnected states:" not in invoke_cli("stationary a.h5 --rationality 2").stdout


@pytest.mark.slow
def test_user_model_is_estimated(invoke_cli, working_directory):
    (working_directory / "model.py").write_text(
        f"""from typing import NamedTuple
import numpy as np
import fastevo

class Chain(NamedTuple):
    class_share: np.ndarray
    most_probable_language: np.ndarray

@fastevo.simulation(
    class_share=("generation", "language_class"),
    most_probable_language="generation",
    labels={{"generation": 1, "language_class": {list(CLASSES)}}},
)
def redraw(rng, rate: float = 0.02) -> Chain:
    draws = rng.choice(4, 100, p={STATIONARY_LAW.tolist()})
    draws[0] = rng.integers(4)
    states = draws[np.maximum.accumulate(np.arange(100) * (rng.random(100) < rate))]
    languages = np.array({LANGUAGES.tolist()})[states]
    return Chain(np.eye(5)[1 + states], languages)
"""
    )
    invoke_cli("run model.py --rate 0.02,0.2 --runs 300 --seed 1 --no-plot --out a.h5")
    shares = fastevo.estimate_stationary_shares(fastevo.load("a.h5"))
    assert (abs(shares.expressive - 0.35) < 0.1).all()
    expected = f"{shares.expressive.sel(rate=0.2).item():.2f}"
    assert expected in invoke_cli("stationary a.h5 --rate 0.2").stdout


@pytest.mark.slow
def test_example_prints_each_cell(working_directory, monkeypatch, capsys):
    directory = ROOT / "examples/stationary-shares"
    fastevo.run(directory / "rationality.toml", out="a.h5", runs=12, generations=50, condition="D")
    monkeypatch.setattr(sys, "argv", ["expressive_share.py", "a.h5"])
    runpy.run_path(str(directory / "expressive_share.py"))
    header, _, row = capsys.readouterr().out.splitlines()[-3:]
    assert header == "| condition | 1 | 2 | 3 | 4 | 5 | 6 |"
    assert row.startswith("| D |") and row.endswith("| disconnected states |")

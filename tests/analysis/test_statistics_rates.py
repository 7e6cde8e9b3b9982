"""Comparisons, power, thresholds and Sobol indices hold their stated error rates."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import fastevo
from fastevo.analysis.comparison import compare_series
from fastevo.analysis.power import estimate_series_power
from fastevo.analysis.run_values import create_series
from fastevo.analysis.sensitivity import Range, estimate_indices, sample_design
from fastevo.analysis.threshold import find_series_thresholds
from fastevo.api.measures import define_run_measure

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]

UNBOUNDED, BINARY, PROPORTION = (-np.inf, np.inf, None), (0, 1, True), (0, 1, None)
# Each has a sampler whose mean is proportional to `scale`, its mean at scale 1, and its bounds.
DISTRIBUTIONS = {
    "normal": (lambda rng, scale, size: rng.normal(scale, 1, size), 1, UNBOUNDED),
    "exponential": (lambda rng, scale, size: rng.exponential(scale, size), 1, UNBOUNDED),
    "lognormal": (lambda rng, scale, size: scale * rng.lognormal(size=size), np.e**0.5, UNBOUNDED),
    "count": (lambda rng, scale, size: rng.poisson(scale / 2, size), 0.5, UNBOUNDED),
    "binary": (lambda rng, scale, size: rng.random(size) < 0.3 * scale, 0.3, BINARY),
    "rare": (lambda rng, scale, size: rng.random(size) < 0.02 * scale, 0.02, BINARY),
    "bimodal": (
        lambda rng, scale, size: rng.beta(scale / 50, 0.2 - scale / 50, size),
        0.1,
        PROPORTION,
    ),
}
RUN_COUNTS = (2, 3, 6, 10, 20, 100)


def make_series(values, bounds=UNBOUNDED):
    return create_series(values.astype(float), False, *bounds)


def compute_miss_rate(estimates, truth):
    """Return how often an interval excludes `truth`. A missing end excludes nothing."""
    return ((estimates["low"] > truth + 1e-9) | (estimates["high"] < truth - 1e-9)).mean(0)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_comparison_holds_its_rates(name, record_property):
    sample, mean, bounds = DISTRIBUTIONS[name]
    rng, scales = np.random.default_rng(1), np.array([[1], [1], [3]])
    for run_count in RUN_COUNTS:
        series = make_series(sample(rng, scales, (2000, 3, run_count)), bounds)
        comparison = compare_series(series, 0)
        is_significant = comparison["p_value"] < 0.05
        miss_rate = compute_miss_rate(comparison, np.array([0, 2 * mean])).max()
        record_property("rates", (run_count, is_significant[:, 0].mean(), 1 - miss_rate))
        assert is_significant[:, 0].mean() < 0.065  # three standard errors above 5%
        # A few runs of a skewed, unbounded measure often miss its tail; see docs/statistics.md.
        assert miss_rate < (0.12 if name in ("exponential", "lognormal") else 0.07)
        assert not is_significant[(comparison["low"] < 0) & (comparison["high"] > 0)].any()
        assert is_significant[(comparison["low"] > 0) | (comparison["high"] < 0)].all()
    assert np.isfinite(comparison["low"]).all()
    assert is_significant[:, 1].mean() > (0.1 if name == "rare" else 0.8)


@pytest.mark.parametrize(
    ("name", "generation"), [("expressive", None), ("degenerate", None), ("expressive", 10)]
)
def test_comparison_of_chains_holds_its_rates(name, generation, chains, record_property):
    measure = define_run_measure(chains, name, generation)
    pool, rng = fastevo.get_measure(chains, name, generation).values, np.random.default_rng(2)
    for run_count in RUN_COUNTS:
        values = pool[:, rng.integers(pool.shape[1], size=(2000, run_count))].swapaxes(0, 1)
        bounds = (*measure.bounds, measure.is_bimodal)
        comparison = compare_series(make_series(values, bounds), 0)
        miss_rate = compute_miss_rate(comparison, np.diff(pool.mean(1))).item()
        swapped = np.where(rng.random((2000, 1, run_count)) < 0.5, values, values[:, ::-1])
        false_rate = (compare_series(make_series(swapped, bounds), 0)["p_value"] < 0.05).mean()
        record_property("rates", (run_count, false_rate, 1 - miss_rate))
        assert np.isfinite(comparison["low"]).all()
        assert miss_rate < 0.07 and false_rate < 0.065


@pytest.fixture(scope="module")
def chains():
    return fastevo.evolve(condition="E,G", runs=200, seed=1)


def test_comparison_equals_the_named_tests():
    rng = np.random.default_rng(3)
    normal, binary = rng.normal([[0], [0.4]], 1, (2, 60)), rng.random((2, 60)) < [[0.3], [0.5]]
    actual, expected = compare_series(make_series(normal[None]), 0), stats.ttest_rel(*normal[::-1])
    np.testing.assert_allclose(
        [actual[name].item() for name in ("low", "high", "p_value")],
        [*expected.confidence_interval(), expected.pvalue],
    )
    discordant = binary[1][binary[0] != binary[1]]
    actual = compare_series(make_series(binary[None], BINARY), 0)["p_value"].item()
    assert actual == pytest.approx(stats.binomtest(discordant.sum(), len(discordant)).pvalue)


def test_power_is_that_of_an_unpaired_test():
    counts, noise = np.array([5, 20, 150]), stats.norm.ppf(np.linspace(0, 1, 2002)[1:-1])
    power = estimate_series_power(make_series(np.array([[noise, noise + 0.5]])), 0, counts)["power"]
    critical, shift = stats.t.ppf(0.975, 2 * counts - 2), 0.5 * np.sqrt(counts / 2)
    expected = stats.ncf.sf(critical**2, 1, 2 * counts - 2, shift**2)
    np.testing.assert_allclose(power.ravel(), expected, atol=0.025)


def test_power_of_a_binary_measure_is_fishers():
    values = np.arange(10) < np.array([[[2], [8]]])
    expected = sum(
        stats.binom.pmf([a, b], 12, [0.2, 0.8]).prod()
        for a, b in np.ndindex(13, 13)
        if stats.fisher_exact([[a, 12 - a], [b, 12 - b]]).pvalue < 0.05
    )
    power = estimate_series_power(make_series(values, BINARY), 0, [12])["power"]
    assert power.item() == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_power_holds_its_rates(name, record_property):
    sample, _, bounds = DISTRIBUTIONS[name]
    rng, counts = np.random.default_rng(4), [2, 8, 20]

    def estimate_power(scale, repeat_count, run_count):
        values = sample(rng, np.array([[1], [scale]]), (repeat_count, 2, run_count))
        return estimate_series_power(make_series(values, bounds), 0, counts)

    false_rate = estimate_power(1, 1, 50_000)["power"].max()
    miss_rate = compute_miss_rate(estimate_power(2, 100, 60), estimate_power(2, 1, 50_000)["power"])
    record_property("rates", (false_rate, 1 - miss_rate.max()))
    assert false_rate < 0.065 and miss_rate.max() <= 0.1


POSITIONS, THRESHOLD = np.linspace(0, 1, 9), 0.43
OFFSETS = POSITIONS[:, None] - THRESHOLD
CURVES = {  # The noise has the shape [repeat, 1, run] where runs share their random stream.
    "binary": (lambda rng, size: rng.random(size) < expit(10 * OFFSETS), 0.5, BINARY),
    "step": (lambda rng, size: rng.random(size) < expit(200 * OFFSETS), 0.5, BINARY),
    "rare": (lambda rng, size: rng.random(size) < 0.1 * expit(10 * OFFSETS), 0.05, BINARY),
    "falling": (lambda rng, size: rng.normal(0, 0.2, size) - OFFSETS, 0, UNBOUNDED),
    "skewed": (lambda rng, size: rng.exponential(1, size) * expit(10 * OFFSETS), 0.5, UNBOUNDED),
}


@pytest.mark.parametrize("cell_count", [1, len(POSITIONS)], ids=["shared", "independent"])
@pytest.mark.parametrize("name", CURVES)
def test_threshold_interval_covers(name, cell_count, record_property):
    sample, level, bounds = CURVES[name]
    rng = np.random.default_rng(5)
    for run_count in (3, 6, 20, 100):
        series = make_series(sample(rng, (300, cell_count, run_count)), bounds)
        estimates = find_series_thresholds(series, POSITIONS, level)
        has_threshold = np.isfinite(estimates["threshold"])
        miss_rate = compute_miss_rate(estimates, THRESHOLD) / has_threshold.mean()
        record_property("rates", (run_count, has_threshold.mean(), 1 - miss_rate))
        assert miss_rate < 0.08
    if name != "rare":
        assert np.median((estimates["high"] - estimates["low"])[has_threshold]) < 0.15


def compute_ishigami(a, b, c):
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


PARTS = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0])
INTERACTION = 0.01 * np.pi**8 * 8 / 225
ISHIGAMI_VARIANCE = PARTS.sum() + INTERACTION
ISHIGAMI_INDICES = np.array([PARTS, PARTS + INTERACTION * np.array([1, 0, 1])]) / ISHIGAMI_VARIANCE
NOISE = {  # None changes the expectation, and all but "independent" share their draws.
    "none": lambda rng, mean, c, runs: mean + np.zeros(runs),
    "independent": lambda rng, mean, c, runs: mean + rng.normal(0, 3, (len(mean), runs)),
    "slope": lambda rng, mean, c, runs: mean + c * rng.normal(size=runs),
    "binary": lambda rng, mean, c, runs: 1.0 * (rng.random(runs) < (mean + 11) / 29),
}


def estimate_ishigami(noise, sample_count, run_count, seed):
    ranges = dict.fromkeys("abc", Range(-np.pi, np.pi, False))
    a, b, c = (column[:, None] for column in sample_design(ranges, sample_count, seed).values())
    values = NOISE[noise](np.random.default_rng([1, seed]), compute_ishigami(a, b, c), c, run_count)
    indices = estimate_indices(values, sample_count)
    return indices | {
        end: np.array([indices[f"{name}_order{suffix}"] for name in ("first", "total")])
        for end, suffix in (("mean", ""), ("low", "_low"), ("high", "_high"))
    }


def test_ishigami_indices_are_recovered():
    exact = estimate_ishigami("none", 2048, 2, 1)
    np.testing.assert_allclose(exact["mean"], ISHIGAMI_INDICES, atol=0.015)
    assert exact["noise_fraction"] == 0


def test_noise_between_runs_does_not_bias_the_indices():
    repeats = [estimate_ishigami("independent", 1024, 3, seed) for seed in range(16)]
    # The standard error is 0.007. Indices of the mean of the runs would be off by up to 0.13.
    actual = np.mean([indices["mean"] for indices in repeats], 0)
    np.testing.assert_allclose(actual, ISHIGAMI_INDICES, atol=0.025)
    noise_fraction = np.mean([indices["noise_fraction"] for indices in repeats])
    assert noise_fraction == pytest.approx(9 / (9 + ISHIGAMI_VARIANCE), abs=0.015)


@pytest.mark.parametrize(
    ("noise", "sample_count", "run_count"),
    [
        ("none", 64, 2),
        ("none", 256, 2),
        ("independent", 64, 5),
        ("slope", 128, 5),
        ("binary", 64, 60),
    ],
)
def test_sobol_intervals_cover(noise, sample_count, run_count, record_property):
    repeats = [estimate_ishigami(noise, sample_count, run_count, seed) for seed in range(100)]
    valid = [indices for indices in repeats if not indices["reason"]]
    ends = {end: np.array([indices[end] for indices in valid]) for end in ("low", "high")}
    miss_rates = compute_miss_rate(ends, ISHIGAMI_INDICES)
    record_property("rates", (len(valid), 1 - miss_rates.mean(), 1 - miss_rates.max()))
    assert len(valid) >= 50
    assert miss_rates.mean() < 0.06 and miss_rates.max() < 0.12


def test_pure_noise_gives_no_indices():
    rng = np.random.default_rng(6)
    reasons = [estimate_indices(rng.normal(size=(256, 4)), 64)["reason"] for _ in range(40)]
    assert np.mean(["no effect" in reason for reason in reasons]) >= 0.95

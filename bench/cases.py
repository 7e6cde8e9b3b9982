"""The jobs that are timed. Their options serve both Python and the command line."""

from typing import Any, NamedTuple


class Case(NamedTuple):
    simulation: str
    options: dict[str, Any]
    # This is (runs, stride): the baseline executes `runs` runs of every `stride`-th cell.
    # Too few runs of unequal length would leave one of its threads idle, and inflate the ratio.
    baseline_sample: tuple[int, int] | None = None


def make_case(
    simulation: str, baseline_sample: tuple[int, int] | None = None, **options: Any
) -> Case:
    return Case(simulation, {"runs": 100, "seed": 1} | options, baseline_sample)


COARSE_GRID: dict[str, Any] = {"meanings": "5:30:5", "noise": "1:6", "staged": True}
CASES = {
    "frontier": make_case("frontier", (100, 11), max_meanings=30, staged=True),
    "300-meanings": make_case(
        "frontier", (10, 1), meanings=300, noise="1.5,3", staged=True, runs=30
    ),
    "500-agents": make_case("frontier", (6, 1), agents=500, meanings=20, noise=3, runs=200),
    "eta-0.5": make_case("frontier", (30, 1), **COARSE_GRID, eta=0.5, runs=500),
    "eta-0.99": make_case("frontier", (30, 1), **COARSE_GRID, eta=0.99),
    "visible": make_case("frontier", (30, 1), **COARSE_GRID, inhibit="visible", runs=200),
    "agreement": make_case("frontier", **COARSE_GRID, communicability="agreement", runs=400),
    "rare-first": make_case("frontier", **COARSE_GRID, frequencies="zipf:1", order="rare-first"),
    "10000-cells": make_case("frontier", (1, 41), meanings="2:51", noise="1:5.975:0.025", runs=1),
    "50000-runs": make_case("frontier", (500, 1), meanings=15, noise=4, runs=50_000),
    "trace": make_case("trace", staged=True, runs=200),
    "networks": make_case(
        "frontier",
        meanings=20,
        noise=3,
        agents=20,
        staged=True,
        runs=400,
        network="ring,lattice,small-world,scale-free",
    ),
    "evolve": make_case("evolve", (100, 1)),
    "bottleneck-5": make_case("evolve", (6, 1), bottleneck=5),
    "1000-rounds": make_case("evolve", (2, 1), condition="A,B,C,D", rounds=1000, runs=40),
    "30-partners": make_case("evolve", (10, 1), partners="15xfirst+15xsecond", runs=200),
    "thinned": make_case("evolve", condition="D", rationality=3, generations=2000, thin=20),
    "dirichlet-30": make_case("evolve", partners="15xfirst+15xsecond", concentration=1, runs=16),
    "drawn": make_case("evolve", partners="3xdrawn", share_second="0:0.5:0.1"),
    "alphabet-3": make_case("evolve", condition="D", alphabet=3, runs=50),
    "2x4": make_case("evolve", condition="C", features="2x4", rationality=2, runs=30),
}

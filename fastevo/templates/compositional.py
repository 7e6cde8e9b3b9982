"""A compositional lexicon game: the future work of Lakkaraju, Gasser & Swarup (2008).

An agent has a lexicon [morpheme, value] for each feature, so segmentation is given to it. With one
feature, this is the paper's holistic game.

fastevo run THIS_FILE.py
"""

from typing import Annotated, Literal, NamedTuple

import numba
import numpy as np

import fastevo
import fastevo.primitives as fp
from fastevo import Bounds


class Outcome(NamedTuple):
    converged: Annotated[bool, "Whether the run converged within the budget."]
    games: Annotated[float, "The games until convergence; NaN if it did not converge.", Bounds(0)]


class Cache(NamedTuple):
    """What `refresh_agent` last read from the lexicons."""

    is_stale: np.ndarray  # [agent]: set it when an agent's lexicons or the stage change
    morphemes: np.ndarray  # [feature, agent, value]: the morpheme that it says
    values: np.ndarray  # [feature, agent, morpheme]: the value that it understands
    successes: np.ndarray  # [feature, speaker, hearer]: the number of values understood


@numba.njit
def refresh_agent(
    lexicons: fp.Lexicons, cache: Cache, feature: int, agent: int, active: int
) -> None:
    """Read the choices of `agent`. If any has changed, count its successes again."""
    _, morphemes, values, successes = cache
    has_changed = False
    for i in range(active):
        choices = fp.produce_form(lexicons, agent, i), fp.interpret_form(lexicons, agent, i)
        has_changed |= choices != (morphemes[feature, agent, i], values[feature, agent, i])
        morphemes[feature, agent, i], values[feature, agent, i] = choices
    for other in range(successes.shape[1] if has_changed else 0):
        for speaker, hearer in ((agent, other), (other, agent)):
            count = 0
            for value in range(active):
                count += values[feature, hearer, morphemes[feature, speaker, value]] == value
            successes[feature, speaker, hearer] = count if speaker != hearer else 0


@numba.njit
def compute_communicability(cache: Cache, active: int) -> float:
    """Return the fraction of (speaker, other hearer, meaning) with every feature understood."""
    features, agents, _ = cache.successes.shape
    total = 0.0
    for speaker in range(agents):
        for hearer in range(agents):
            understood = 1.0
            for feature in range(features):
                understood *= cache.successes[feature, speaker, hearer]
            total += understood
    return total / (agents * (agents - 1) * float(active) ** features)


@fastevo.simulation(
    citation="after Lakkaraju, Gasser & Swarup 2008",
    default_sweep={
        "meanings": "9,25,64,144,324,625",
        "features": "1,2",
        "learning": "unstaged,staged",
    },
    default_plot={"x": "meanings", "y": "converged"},
)
@numba.njit
def compositional(
    rng: np.random.Generator,
    features: Annotated[int, "The morphemes in a word.", Bounds(1, 40)] = 2,
    meanings: Annotated[int, "(Values per feature) ** features.", Bounds(1, 10**15)] = 100,
    noise: Annotated[float, "The upper limit of a new lexicon's noise.", Bounds(0, 1e100)] = 4.0,
    agents: Annotated[int, Bounds(2, 2000)] = 10,
    eta: Annotated[float, "The factor that inhibition multiplies by.", Bounds(1e-6, 1)] = 0.9,
    target: Annotated[float, "Convergence is communicability above this.", Bounds(0, 1)] = 0.9,
    max_games: Annotated[int, Bounds(0)] = 100_000,
    learning: Literal["unstaged", "staged"] = "unstaged",
    start: Annotated[int, "Values per feature in the first stage.", Bounds(1)] = 10,
    step: Annotated[int, "Values per feature added by each stage.", Bounds(1)] = 1,
    theta: Annotated[float, "The communicability that ends a stage.", Bounds(0, 1)] = 0.9,
) -> Outcome:
    """The lexicon game with a morpheme for each feature of a meaning."""
    size = round(meanings ** (1 / features))
    if size**features != meanings or size > 5000:
        raise ValueError(
            f"`meanings` is {meanings}, but it must be a whole number of at most 5,000 to the "
            f"power `features`, which is {features}"
        )
    lexicons = [fp.create_lexicons(rng, agents, size, size, noise) for _ in range(features)]
    cache = Cache(
        np.ones(agents, np.bool),
        np.zeros((features, agents, size), np.int64),
        np.zeros((features, agents, size), np.int64),
        np.zeros((features, agents, agents), np.int64),
    )
    game, active = 0, min(start, size) if learning == "staged" else size  # `active` counts values
    while True:  # One stage.
        for feature_lexicons in lexicons:
            fp.set_active_size(feature_lexicons, active, active)
        cache.is_stale[:], cache.values[:] = True, -1
        minimum = theta if active < size else np.nextafter(target, 2.0)
        while True:
            for feature_lexicons in lexicons:  # Each feature's communicability is an upper bound.
                if not fp.is_communicability_above(
                    feature_lexicons, min(minimum, 1.0), or_equal=True
                ):
                    break
            else:
                for agent in range(agents):
                    for feature in range(features if cache.is_stale[agent] else 0):
                        refresh_agent(lexicons[feature], cache, feature, agent, active)
                    cache.is_stale[agent] = False
                if compute_communicability(cache, active) >= minimum:
                    break
            if game == max_games:
                return Outcome(False, np.nan)
            game += 1
            speaker = fp.sample_index(rng, agents)
            hearer = (speaker + 1 + fp.sample_index(rng, agents - 1)) % agents
            for feature_lexicons in lexicons:
                value = fp.sample_index(rng, active)
                morpheme = fp.produce_form(feature_lexicons, speaker, value)
                fp.apply_inhibition(feature_lexicons, hearer, morpheme, value, eta)
            cache.is_stale[hearer] = True
        if active == size:
            return Outcome(True, float(game))
        active = min(active + step, size)

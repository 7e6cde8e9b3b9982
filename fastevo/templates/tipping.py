"""The tipping point of a convention (Centola, Becker, Brackbill & Baronchelli 2018).

fastevo run THIS_FILE.py
"""

from typing import Annotated, NamedTuple

import numba
import numpy as np

import fastevo
import fastevo.primitives as fp
from fastevo import Bounds


class Outcome(NamedTuple):
    tipped: Annotated[bool, "Whether over 90% of the others came to prefer the new name."]
    games: Annotated[float, "The games until then; NaN if never.", Bounds(0)]


@fastevo.simulation(
    citation="Centola, Becker, Brackbill & Baronchelli 2018",
    default_sweep={"committed": "0.18:0.28:0.01", "agents": "100,1000"},
    default_plot={"x": "committed", "y": "tipped"},
)
@numba.njit
def tipping(
    rng: np.random.Generator,
    network: fastevo.Network = "complete",
    agents: int = 1000,
    committed: Annotated[float, "The fraction that always says the new name.", Bounds(0, 1)] = 0.25,
    memory: Annotated[int, "The names that an agent remembers.", Bounds(1, 10_000)] = 12,
    games_per_agent: Annotated[int, "The budget of games, per agent.", Bounds(0, 10**12)] = 1000,
) -> Outcome:
    """Randomly chosen committed agents say a new name; the others, the one that they heard most."""
    agents = fp.get_agent_count(network)
    is_committed, other_count = np.zeros(agents, np.bool), agents
    while agents - other_count < round(committed * agents):
        agent = fp.sample_index(rng, agents)
        other_count -= not is_committed[agent]
        is_committed[agent] = True
    heard = np.zeros((agents, memory), np.int8)  # Each row is a ring buffer; 1 is the new name.
    oldest = np.zeros(agents, np.int16)  # the index in that row
    lead = np.full(agents, -memory, np.int16)  # new names minus old names in that row

    games = convert_count = 0  # A convert is an uncommitted agent with a positive lead.
    while other_count and 10 * convert_count <= 9 * other_count:
        if games == games_per_agent * agents:
            return Outcome(False, np.nan)
        games += 1
        speaker, hearer = fp.sample_pair(rng, network)
        if is_committed[hearer]:
            continue
        name = int(is_committed[speaker] | (lead[speaker] > 0))
        if lead[speaker] == 0:  # Ties are broken uniformly. A committed agent never has one.
            name = fp.sample_index(rng, 2)
        index = oldest[hearer]
        convert_count -= lead[hearer] > 0
        lead[hearer] += 2 * (name - heard[hearer, index])
        convert_count += lead[hearer] > 0
        heard[hearer, index] = name
        oldest[hearer] = index + 1 if index + 1 < memory else 0
    return Outcome(True, float(games))

"""A committed minority in the naming game (Xie et al. 2011; Baronchelli et al. 2007).

fastevo run THIS_FILE.py
"""

from typing import Annotated, NamedTuple

import numba
import numpy as np

import fastevo
import fastevo.primitives as fp
from fastevo import Bounds

A, B, BOTH = 1, 2, 3  # An inventory is a bit set of words.


class Outcome(NamedTuple):
    tipped: Annotated[bool, "Whether all agents came to hold only A."]
    games: Annotated[float, "The games until then; NaN if never.", Bounds(0)]


@fastevo.simulation(
    citation="Xie et al. 2011; Baronchelli et al. 2007",
    default_sweep={"committed": "0.04:0.13:0.01", "agents": "100,1000"},
    default_plot={"x": "committed", "y": "tipped"},
)
@numba.njit
def minority(
    rng: np.random.Generator,
    network: fastevo.Network = "complete",
    agents: int = 1000,
    committed: Annotated[float, "The fraction of agents committed to A.", Bounds(0, 1)] = 0.1,
    beta: Annotated[float, "The probability of dropping the other word.", Bounds(0, 1)] = 1.0,
    games_per_agent: Annotated[int, "The budget of games, per agent.", Bounds(0, 10**12)] = 1000,
) -> Outcome:
    """Randomly chosen committed agents hold the word A, and all others start with B."""
    agents = fp.get_agent_count(network)
    is_committed, inventory = np.zeros(agents, np.bool), np.full(agents, B, np.int8)
    only_a_count = 0
    while only_a_count < round(committed * agents):
        agent = fp.sample_index(rng, agents)
        only_a_count += not is_committed[agent]
        is_committed[agent], inventory[agent] = True, A

    games = 0
    while only_a_count < agents:
        if games == games_per_agent * agents:
            return Outcome(False, np.nan)
        games += 1
        speaker, hearer = fp.sample_pair(rng, network)
        word = inventory[speaker]
        if word == BOTH:
            word = A if fp.sample_index(rng, 2) else B
        only_a_count -= int(inventory[speaker] == A) + int(inventory[hearer] == A)
        if inventory[hearer] & word:
            if beta == 1 or rng.random() < beta:  # If either is committed, the word is A.
                inventory[speaker] = inventory[hearer] = word
        elif not is_committed[hearer]:
            inventory[hearer] = BOTH
        only_a_count += int(inventory[speaker] == A) + int(inventory[hearer] == A)
    return Outcome(True, float(games))

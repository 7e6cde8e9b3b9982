"""The minimal naming game (Baronchelli et al. 2006).

fastevo run THIS_FILE.py --agents 100,300,1000
"""

from typing import Annotated, NamedTuple

import numba
import numpy as np

import fastevo
import fastevo.primitives as fp
from fastevo import Bounds


class Outcome(NamedTuple):
    games: Annotated[int, "The games until all agents hold the same one word.", Bounds(0)]
    peak_words: Annotated[int, "The most words that all agents held together.", Bounds(0)]
    words: Annotated[
        np.ndarray, "The words held, after each tenth of agents ** 1.5 games.", Bounds(0)
    ]


@numba.njit
def choose_word(rng: np.random.Generator, inventory: list[int]) -> int:
    return inventory[fp.sample_index(rng, len(inventory))]


@numba.njit
def update_inventories(
    speaker: list[int], hearer: list[int], word: int, holder_counts: np.ndarray
) -> None:
    if word in hearer:
        for inventory in (speaker, hearer):
            for dropped_word in inventory:
                holder_counts[dropped_word] -= dropped_word != word
            inventory.clear()
            inventory.append(word)
    else:
        hearer.append(word)
        holder_counts[word] += 1


@fastevo.simulation(
    words="sample",
    citation="Baronchelli et al. 2006",
    default_sweep={"agents": "30,100,300,1000"},
)
@numba.njit
def naming(
    rng: np.random.Generator,
    agents: int = 100,
    samples: Annotated[int, "The length of the result `words`.", Bounds(1, 10**8)] = 50,
    network: fastevo.Network = "complete",
) -> Outcome:
    """The minimal naming game, played until consensus."""
    agents = fp.get_agent_count(network)
    inventories = [[0][:0] for _ in range(agents)]  # Numba needs the type of an empty list.
    holder_counts = np.zeros(agents, np.int64)  # A word is the index of the agent who invented it.
    words = np.full(samples, agents)  # After consensus, each agent has one word.
    interval = max(round(agents**1.5 / 10), 1)
    games = word = word_count = peak_words = 0
    while not word_count == holder_counts[word] == agents:
        if games % interval == 0 and games // interval < samples:
            words[games // interval] = word_count
        speaker_index, hearer_index = fp.sample_pair(rng, network)
        speaker, hearer = inventories[speaker_index], inventories[hearer_index]
        word_count -= len(speaker) + len(hearer)
        if not speaker:
            speaker.append(speaker_index)
            holder_counts[speaker_index] = 1
        word = choose_word(rng, speaker)
        update_inventories(speaker, hearer, word, holder_counts)
        word_count += len(speaker) + len(hearer)
        games, peak_words = games + 1, max(peak_words, word_count)
    return Outcome(games, peak_words, words)

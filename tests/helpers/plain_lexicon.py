"""The lexicon game on plain square matrices [form, meaning], with no code from fastevo."""

from typing import Annotated, Literal, NamedTuple

import numba
import numpy as np
from numpy import ndarray as Array


class Outcome(NamedTuple):
    converged: Annotated[bool, "Whether the run converged within the budget."]
    games: Annotated[float, "The first game count at which it had; NaN if never."]
    final_communicability: Annotated[float, "Communicability when the run ended."]
    active_meanings: Annotated[int, "The meanings active then."]
    greenberg_a: Annotated[float, "Greenberg's A, over the active entries at game 0."]
    greenberg_b: Annotated[float, "Greenberg's B, likewise."]
    jensen_shannon: Annotated[float, "The Jensen-Shannon diversity in bits, likewise."]


@numba.njit
def create_lexicon(rng: np.random.Generator, meanings: int, noise: float) -> Array:
    """Return the identity matrix plus uniform noise in [0, `noise`] (section 3.2)."""
    return np.eye(meanings) + noise * rng.random((meanings, meanings))


@numba.njit
def parse_numbers(text: str) -> list[float]:
    """Return the numbers in `text`, such as "5+10+20" or "zipf:1.5". Numba has no float(text)."""
    numbers, digits, divisor = [], -1.0, 0.0
    for character in text + " ":
        if 0 <= ord(character) - ord("0") <= 9:
            digits, divisor = 10 * max(digits, 0.0) + ord(character) - ord("0"), 10 * divisor
        elif character == ".":
            divisor = 1.0
        elif digits >= 0:
            numbers.append(digits / max(divisor, 1.0))
            digits, divisor = -1.0, 0.0
    return numbers


@numba.njit
def draw_ranks(rng: np.random.Generator, meanings: int, order: str) -> Array:
    """Return each meaning's frequency rank, from 1, in the order of activation."""
    rank = np.arange(1, meanings + 1)
    for k in range(meanings if order == "random" else 0):
        other = int(rng.random() * (k + 1))
        rank[k], rank[other] = rank[other], rank[k]
    return meanings + 1 - rank if order == "rare-first" else rank


@numba.njit(forceinline=True)
def draw_game(
    rng: np.random.Generator, agents: int, cumulative_weights: Array
) -> tuple[int, int, int]:
    """Return a speaker, a different hearer, and a meaning drawn in proportion to its weight."""
    speaker = int(rng.random() * agents)
    hearer = (speaker + 1 + int(rng.random() * (agents - 1))) % agents
    meaning = int(np.searchsorted(cumulative_weights, rng.random() * cumulative_weights[-1]))
    return speaker, hearer, meaning


@numba.njit(forceinline=True)
def choose_form(lexicon: Array, meaning: int, active_count: int) -> int:
    """Return the strongest active form for `meaning` (section 3). For lexicon.T, it interprets."""
    best_form, max_value = 0, -np.inf
    for form in range(active_count):
        if lexicon[form, meaning] > max_value:
            best_form, max_value = form, lexicon[form, meaning]
    return best_form


@numba.njit(forceinline=True)
def apply_inhibition(lexicon: Array, form: int, meaning: int, eta: float, extent: int) -> None:
    """Apply lateral inhibition (section 3) to the first `extent` entries of a row and a column."""
    reinforced = eta * lexicon[form, meaning] + (1 - eta)
    for other in range(extent):
        lexicon[form, other] *= eta
        lexicon[other, meaning] *= eta
    lexicon[form, meaning] = reinforced


@numba.njit(forceinline=True)
def update_choices(lexicon: Array, choices: Array, form: int, meaning: int) -> bool:
    """Update `choices` after any change to one row and column, and return whether any changed."""
    changed = False
    for key in range(len(choices)):
        if key == meaning or lexicon[form, key] >= lexicon[choices[key], key]:
            best_form = choose_form(lexicon, key, len(choices))
            changed, choices[key] = changed or best_form != choices[key], best_form
    return changed


@numba.njit(forceinline=True)
def learn_form(
    lexicon: Array, choices: Array, form: int, meaning: int, eta: float, extent: int
) -> bool:
    """Learn `form` for `meaning`, and return whether any of the agent's `choices` changed."""
    apply_inhibition(lexicon, form, meaning, eta, extent)
    production_changed = update_choices(lexicon, choices[0], form, meaning)
    return update_choices(lexicon.T, choices[1], meaning, form) or production_changed


@numba.njit
def compute_choices(lexicons: list[Array], active_count: int) -> Array:
    """Return the spoken forms at [agent, 0, meaning], and the meanings at [agent, 1, form]."""
    choices = np.empty((len(lexicons), 2, active_count), np.int64)
    for agent, lexicon in enumerate(lexicons):
        for index in range(active_count):
            choices[agent, 0, index] = choose_form(lexicon, index, active_count)
            choices[agent, 1, index] = choose_form(lexicon.T, index, active_count)
    return choices


@numba.njit
def compute_communicability(choices: Array, agreement: bool) -> float:
    """Return the fraction of games that would succeed or, for `agreement`, 1 - Greenberg's B."""
    agents, _, active_count = choices.shape
    speaker_counts = np.zeros((active_count, active_count), np.int32)  # [form, meaning]
    for agent in range(agents):
        for meaning in range(active_count):
            speaker_counts[choices[agent, 0, meaning], meaning] += 1
    count = 0
    for agent in range(agents):
        for index in range(active_count):
            if agreement:
                count += speaker_counts[choices[agent, 0, index], index]
            else:  # the other agents that use form `index` for the meaning that this one infers
                meaning = choices[agent, 1, index]
                count += speaker_counts[index, meaning] - (choices[agent, 0, meaning] == index)
    return count / (agents * (agents if agreement else agents - 1) * active_count)


@numba.njit
def compute_diversity(lexicons: list[Array], choices: Array) -> tuple[float, float, float]:
    """Return Greenberg's A and B, and the Jensen-Shannon divergence (eqs. 1 to 3)."""
    agents, _, active_count = choices.shape
    equal_pair_count, divergence, mixture = 0, 0.0, np.zeros((active_count, active_count))
    for agent, lexicon in enumerate(lexicons):
        for other in range(agents):
            equal_pair_count += list(choices[agent, 0]) == list(choices[other, 0])
        total = lexicon[:active_count, :active_count].sum()
        for index in np.ndindex(active_count, active_count):
            probability = lexicon[index] / total
            mixture[index] += probability / agents
            divergence += probability * np.log2(probability) / agents if probability else 0.0
    for probability in mixture.flat:
        divergence -= probability * np.log2(probability) if probability else 0.0
    return 1 - equal_pair_count / agents**2, 1 - compute_communicability(choices, True), divergence


@numba.njit
def lexicon(
    rng: np.random.Generator,
    meanings: int = 30,
    noise: Annotated[float, "Each entry starts as identity + U[0, noise]."] = 4.0,
    agents: int = 10,
    eta: Annotated[
        float, "The factor by which lateral inhibition multiplies an association."
    ] = 0.9,
    target: Annotated[float, "A run has converged once communicability is above this."] = 0.9,
    max_games: int = 100_000,
    communicability: Literal["success", "agreement"] = "success",
    frequencies: Annotated[str, "uniform, or zipf:S for the weights rank ** -S."] = "uniform",
    learning: Literal["unstaged", "staged"] = "unstaged",
    start: Annotated[int, "Meanings active in the first stage."] = 10,
    step: Annotated[int, "Meanings added by each stage."] = 1,
    stages: Annotated[str, "The meanings in each stage, as 5+10+20; or steps."] = "steps",
    order: Literal["frequent-first", "rare-first", "random"] = "frequent-first",
    theta: Annotated[float, "The communicability that ends a stage."] = 0.9,
    inhibit: Literal["whole", "visible"] = "whole",
) -> Outcome:
    """The lexicon game, played until it converges or its budget is spent."""
    if agents < 2 or min(meanings, start, step) < 1:
        raise ValueError("agents must be at least 2, and meanings, start and step at least 1")
    agreement, inhibit_whole = communicability == "agreement", inhibit == "whole"
    lexicons = [create_lexicon(rng, meanings, noise) for _ in range(agents)]
    if frequencies != "uniform" and not frequencies.startswith("zipf:"):
        raise ValueError("frequencies must be uniform or zipf:S")
    exponent = 0.0 if frequencies == "uniform" else parse_numbers(frequencies)[0]
    sizes = [int(size) for size in parse_numbers(stages)] or list(range(start, meanings, step))
    for i, size in enumerate(sizes):
        if size <= (sizes[i - 1] if i else 0):
            raise ValueError("stages must be positive and strictly increasing")
    sizes = [size for size in sizes if size < meanings and learning == "staged"] + [meanings]
    cumulative_weights = np.cumsum(
        draw_ranks(rng, meanings, order if len(sizes) > 1 else "") ** -exponent
    )
    active_count = sizes.pop(0)
    choices, changed, game = compute_choices(lexicons, active_count), True, 0
    while True:
        if changed:
            score = compute_communicability(choices, agreement)
        while active_count < meanings and score >= theta:  # the next stage (section 4)
            active_count = sizes.pop(0)
            choices = compute_choices(lexicons, active_count)
            score = compute_communicability(choices, agreement)
        if game == 0:
            diversity = compute_diversity(lexicons, choices)
        converged = active_count == meanings and score > target
        if converged or game >= max_games:
            games = game if converged else np.nan
            return Outcome(converged, games, score, active_count, *diversity)

        game += 1
        speaker, hearer, meaning = draw_game(rng, agents, cumulative_weights[:active_count])
        form = choose_form(lexicons[speaker], meaning, active_count)
        extent = meanings if inhibit_whole else active_count
        changed = learn_form(lexicons[hearer], choices[hearer], form, meaning, eta, extent)

"""The lexicon game (Lakkaraju, Gasser & Swarup 2008). A lexicon is a matrix [form, meaning].

fastevo run THIS_FILE.py --meanings 10:30:5 --noise 2,4,6 --learning unstaged,staged
"""

from typing import Annotated, Literal, NamedTuple

import numba
import numpy as np

import fastevo
import fastevo.primitives as fp


class Outcome(NamedTuple):
    converged: Annotated[bool, "Whether the run converged within the budget."]
    games: Annotated[float, "The games until convergence; NaN if it did not converge."]
    final_communicability: Annotated[float, "Communicability when the run ended."]
    active_meanings: Annotated[int, "The number of active meanings when the run ended."]
    greenberg_a: Annotated[float, "Greenberg's A, over the active entries at game 0."]
    greenberg_b: Annotated[float, "Greenberg's B, over the same entries."]
    jensen_shannon: Annotated[float, "The Jensen-Shannon diversity in bits, over the same entries."]


@fastevo.simulation(
    citation="Lakkaraju, Gasser & Swarup 2008",
    default_sweep={"meanings": "10:30:5", "noise": "4,6", "learning": "unstaged,staged"},
    default_plot={"x": "meanings", "y": "converged"},
)
@numba.njit
def lexicon(
    rng: np.random.Generator,
    meanings: Annotated[int, "The number of meanings."] = 30,
    forms: Annotated[int, "Forms in a lexicon; 0 for as many as meanings."] = 0,
    noise: Annotated[float, "The upper limit of the random numbers in a new lexicon."] = 4.0,
    agents: Annotated[int, "The number of agents."] = 10,
    network: fastevo.Network = "complete",
    eta: Annotated[float, "The factor by which inhibition multiplies an association."] = 0.9,
    target: Annotated[float, "A run has converged once communicability is above this."] = 0.9,
    max_games: Annotated[int, "The budget: the maximum number of games in a run."] = 100_000,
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
    agents = fp.get_agent_count(network)
    lexicons = fp.create_lexicons(rng, agents, forms or meanings, meanings, noise)
    forms = fp.get_form_count(lexicons)
    weights = fp.create_frequencies(rng, meanings, frequencies, order)
    agreement, is_uniform = communicability == "agreement", frequencies == "uniform"
    active, game = 0 if learning == "staged" else meanings, 0  # `active` counts meanings
    while True:
        while active < meanings and (
            active == 0 or fp.is_communicability_above(lexicons, theta, agreement, or_equal=True)
        ):  # The next stage begins. Any forms beyond one per meaning are active from the first.
            active = fp.find_next_stage_size(active, meanings, start, step, stages)
            active_forms = min(forms, active + max(forms - meanings, 0))
            fp.set_active_size(lexicons, active_forms, active, inhibit_hidden=inhibit == "whole")
        if game == 0:
            diversity = fp.measure_diversity(lexicons)
        converged = active == meanings and fp.is_communicability_above(lexicons, target, agreement)
        if converged or game >= max_games:
            score = fp.get_communicability(lexicons, agreement)
            return Outcome(converged, game if converged else np.nan, score, active, *diversity)

        game += 1
        speaker, hearer = fp.sample_pair(rng, network)
        if is_uniform:
            meaning = fp.sample_index(rng, active)
        else:
            meaning = fp.sample_categorical(rng, weights[:active])
        form = fp.produce_form(lexicons, speaker, meaning)
        fp.apply_inhibition(lexicons, hearer, form, meaning, eta)

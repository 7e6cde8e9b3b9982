"""The context model (Nedelcu & Smith 2022), with the paper's equation numbers.

fastevo run THIS_FILE.py --condition A,B,C,D,E,F,G
"""

from typing import Annotated, Literal, NamedTuple

import numba
import numpy as np

import fastevo
import fastevo.primitives as fp

CLASSES = ["degenerate", "one-feature", "compositional", "hybrid", "holistic"]
TYPES = ["first", "second", "mixed"]
# Each condition's partners, by type. In A and B they share the context with the speaker.
PARTNERS = ("0", "2", "0", "2", "000", "222", "010")


class ChainResult(NamedTuple):
    class_share: Annotated[np.ndarray, "Each class's posterior mass, averaged over all agents."]
    success: Annotated[np.ndarray, "The share of rounds in which the guess was right."]
    context_belief: Annotated[np.ndarray, "The speaker's belief in its partner's type, by round."]


@numba.njit
def add_fraction(total: np.ndarray, values: np.ndarray, divisor: int) -> None:
    for i in range(len(total)):  # This compiles seconds faster than an array expression.
        total[i] += values[i] / divisor


@fastevo.simulation(
    class_share=("generation", "language_class"),
    success="generation",
    context_belief=("turn", "context_type"),
    labels={"generation": 1, "turn": 1, "language_class": CLASSES, "context_type": TYPES},
    citation="Nedelcu & Smith 2022",
    default_sweep={"condition": "A,B,C,D,E,F,G"},
    default_plot={"x": "condition", "y": "class_share"},
)
@numba.njit
def context(
    rng: np.random.Generator,
    condition: Literal["A", "B", "C", "D", "E", "F", "G"] = "G",
    generations: int = 200,
    rounds: Annotated[int, "Rounds in a generation, split among the partners."] = 90,
    bottleneck: Annotated[int, "Pairs passed to the next generation."] = 60,
    error: Annotated[float, "The probability of a literal agent's mistake."] = 0.06,
    rationality: Annotated[float, "How strongly the speaker prefers informative signals."] = 1.0,
    world: Annotated[fastevo.World, "Each feature's number of values."] = "2x2",
) -> ChainResult:
    """A chain of iterated learning, with pragmatic speakers and listeners."""
    index = ord(condition) - ord("A")
    partners, shared = PARTNERS[index], index < 2
    if rounds % len(partners) or not 0 < bottleneck <= rounds:
        raise ValueError("rounds must be a multiple of the partners, and at least bottleneck")
    shares, success = np.zeros((generations, 5)), np.zeros(generations)
    belief, block_size = np.zeros((rounds, 3)), rounds // len(partners)
    targets, signals = np.zeros(rounds, np.int64), np.zeros(rounds, np.int64)
    for turn in range(rounds):  # the first generation hears signal 0 for random meanings
        targets[turn] = fp.sample_index(rng, world.meaning_count)

    for generation in range(generations):
        speaker = fp.create_posterior(world)
        for remaining in range(rounds, rounds - bottleneck, -1):  # eq. 1, without replacement
            i = fp.sample_index(rng, remaining)
            fp.observe_literal_speaker(speaker, targets[i], signals[i], error)
            targets[i], signals[i] = targets[remaining - 1], signals[remaining - 1]
        learned = fp.copy_posterior(speaker)
        for partner in range(len(partners)):
            contexts = fp.get_contexts(world, ord(partners[partner]) - ord("0"))
            listener = fp.copy_posterior(learned)
            fp.start_next_partner(speaker)  # eqs. 8 to 12
            for turn in range(partner * block_size, (partner + 1) * block_size):
                context = contexts[fp.sample_index(rng, len(contexts))]
                target = context[fp.sample_index(rng, len(context))]
                add_fraction(belief[turn], fp.get_type_belief(speaker), generations)
                language, t = fp.sample_language_and_type(rng, speaker)  # t: the assumed type
                if shared:  # eq. 3
                    s1 = fp.compute_s1(world, language, context, target, error, rationality)
                else:
                    s1 = fp.compute_s1_by_type(world, language, t, target, error, rationality)
                signal = fp.sample_categorical(rng, s1)
                language = fp.sample_language(rng, listener)
                l1 = fp.compute_l1(world, language, context, signal, error, rationality)  # eq. 5
                guess = context[fp.sample_categorical(rng, l1)]
                fp.observe_pragmatic_speaker(listener, context, target, signal, error, rationality)
                if shared:  # eq. 7
                    fp.observe_literal_listener(speaker, context, signal, guess, error)
                else:
                    fp.observe_listener_by_type(speaker, signal, guess, error)
                success[generation] += (guess == target) / rounds
                targets[turn], signals[turn] = target, signal
            add_fraction(shares[generation], fp.get_class_shares(listener), len(partners) + 1)
        add_fraction(shares[generation], fp.get_class_shares(speaker), len(partners) + 1)
    return ChainResult(shares, success, belief)

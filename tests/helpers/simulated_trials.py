"""Participants who are simulated by the model that `fit_learner` fits."""

import numpy as np
import pandas as pd

import fastevo.primitives as fp

FEATURES, SIGNAL = ["shape", "color"], ["onset", "vowel"]
LABELS = (["ball", "star", "cube"], ["red", "blue", "green"], ["k", "z", "m"], ["a", "i", "o"])


def produce_signals(rng, world, language, meanings, error):
    shifts = rng.integers(1, world.signal_count, len(meanings)) * (
        rng.random(len(meanings)) < error
    )
    return (language[meanings] + shifts) % world.signal_count


def simulate_participant(rng, world, input_language, error, trained_count, exposures=1):
    """Return the learned language, and a row (phase, meaning, signal) for each trial."""
    meanings = rng.permutation(world.meaning_count)
    trained = np.tile(meanings[:trained_count], exposures)
    signals = produce_signals(rng, world, input_language, trained, error)
    posterior = fp.create_posterior(world)
    rows = [("train", m, u) for m, u in zip(trained.tolist(), signals.tolist(), strict=True)]
    for _, meaning, signal in rows:
        fp.observe_literal_speaker(posterior, meaning, signal, error)
    language, tested = fp.sample_language(rng, posterior), np.arange(world.meaning_count)
    signals = produce_signals(rng, world, language, tested, error)
    return language, rows + [("test", m, u) for m, u in enumerate(signals.tolist())]


def create_table(world, participants):
    """Return the trials of `participants`, with labels if the world has two features."""
    table = pd.DataFrame(
        [(index + 1, *row) for index, rows in enumerate(participants) for row in rows],
        columns=["participant", "phase", "meaning", "signal"],
    )
    codes = np.unravel_index(table.meaning, world.geometry.values)
    codes += np.unravel_index(table.signal, world.geometry.characters)
    if world.feature_count > 2:
        return table.assign(**{f"column_{index}": values for index, values in enumerate(codes)})
    columns = zip(FEATURES + SIGNAL, LABELS, codes, strict=True)
    return table.assign(**{name: np.take(labels, values) for name, labels, values in columns})


def simulate_trials(rng, world, participant_count, error, trained_count, input_world=None):
    """Train each participant on a language from the prior of `input_world`, or of `world`."""
    prior = fp.create_posterior(input_world or world)
    participants = [
        simulate_participant(rng, world, fp.sample_language(rng, prior), error, trained_count)[1]
        for _ in range(participant_count)
    ]
    return create_table(world, participants)

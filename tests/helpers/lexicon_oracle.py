"""The reference implementation: plain_lexicon.py, with the kernel's random draws.

Its `rng` argument is replaced by `inputs`: (streams, counters of agents and of games,
edges, edge weights, lexicons).
"""

import inspect

import numba
import numpy as np

from fastevo.kernels.lexicon.alias_table import ALIAS_BUCKET, build_alias_table, sample_alias_table
from fastevo.kernels.support.rng import (
    GAMES,
    ORDER,
    POPULATION,
    draw_bits,
    mix_bits,
    open_stream,
    to_bounded_int,
    to_uniform,
)
from helpers import plain_lexicon
from helpers.user_models import load_module


@numba.njit
def open_streams(seed, run, agents, noise):
    key = mix_bits(agents, np.float64(noise).view(np.int64))
    return np.array(
        [open_stream(seed, key, run, purpose) for purpose in (POPULATION, GAMES, ORDER)]
    )


@numba.njit
def create_lexicon(inputs, meanings, noise):
    (entry_stream, _, _), counters, _, _, lexicons = inputs
    agent = counters[0]
    counters[0] += 1
    for meaning, form in np.ndindex(meanings, meanings):
        bits = mix_bits(entry_stream, (agent * 2**16 + meaning) * 2**16 + form)
        lexicons[agent, form, meaning] = noise * to_uniform(bits) + (form == meaning)
    return lexicons[agent]


@numba.njit
def sample_weighted(weights, bits):
    """Sample with the kernel's alias table, which separate tests check against the weights."""
    table = np.empty(len(weights), ALIAS_BUCKET)
    for i in range(len(weights)):
        table[i].outcome = i
    build_alias_table(table, weights)
    return sample_alias_table(table, len(weights), bits)


@numba.njit
def draw_game(inputs, agents, cumulative_weights):
    weights = np.diff(np.append(0.0, cumulative_weights))
    (_, game_stream, _), counters, edges, edge_weights, _ = inputs
    pair_bits = mix_bits(game_stream, 2 * counters[1])
    meaning_bits = mix_bits(game_stream, 2 * counters[1] + 1)
    counters[1] += 1
    if len(edges):
        speaker, hearer = edges[sample_weighted(edge_weights, pair_bits)]
    else:
        speaker, bits = to_bounded_int(pair_bits, agents)
        hearer = to_bounded_int(bits, agents - 1)[0]
        hearer += hearer >= speaker
    if weights[0] == weights[-1]:
        return speaker, hearer, to_bounded_int(meaning_bits, len(weights))[0]
    return speaker, hearer, sample_weighted(weights, meaning_bits)


@numba.njit
def draw_ranks(inputs, meanings, order):
    """Call the plain `draw_ranks` with the kernel's random stream."""
    return plain_lexicon.draw_ranks(StreamGenerator(inputs[0][2]), meanings, order)


@numba.experimental.jitclass([("stream", numba.uint64), ("position", numba.int64)])
class StreamGenerator:
    def __init__(self, stream):
        self.stream, self.position = stream, -1

    def random(self):
        self.position += 1
        return to_uniform(draw_bits(self.stream, self.position))


patched_model = load_module(
    plain_lexicon.__file__,
    create_lexicon=create_lexicon,
    draw_game=draw_game,
    draw_ranks=draw_ranks,
)


def simulate_run(seed, run, graph=None, **setting):
    """Return the plain model's outcome, and the final active entries [agent, form, meaning]."""
    values = {
        name: parameter.default
        for name, parameter in inspect.signature(plain_lexicon.lexicon.py_func).parameters.items()
        if name != "rng"
    } | setting
    values |= {name: float(values[name]) for name in ("noise", "eta", "target", "theta")}
    agents, meanings = values["agents"], values["meanings"]
    lexicons = np.empty((agents, meanings, meanings))
    edges = sorted(graph.to_directed().edges.data("weight", 1)) if graph else []
    edge_weights = np.array([weight for *_, weight in edges], float)
    inputs = (
        open_streams(seed, run, agents, values["noise"]),
        np.zeros(2, np.int64),
        np.array([endpoints for *endpoints, _ in edges], np.int64).reshape(-1, 2),
        edge_weights / edge_weights.max(initial=0),
        lexicons,
    )
    outcome = patched_model.lexicon(inputs, **values)
    return outcome, lexicons[:, : outcome.active_meanings, : outcome.active_meanings]


def simulate_games(games, seed, run, **setting):
    """Like `simulate_run`, but play exactly `games` games, even after convergence."""
    return simulate_run(seed, run, **setting | {"max_games": games, "target": 1})


def count_games_to_converge(seed, run, **setting):
    return simulate_run(seed, run, **setting)[0].games


def compute_diversity(sigma):
    lexicons = numba.typed.List(np.ascontiguousarray(sigma))
    return patched_model.compute_diversity(
        lexicons, patched_model.compute_choices(lexicons, sigma.shape[1])
    )

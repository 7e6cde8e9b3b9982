"""The variables and coordinates of the lexicon game's results."""

import numpy as np

from ...jobs.specification import NON_NEGATIVE, PROPORTION, Array, Coordinate, Rows, Variable
from ...kernels.lexicon.records import RUN_RESULT, Batch

OUTCOMES = np.array(["converged", "deadlocked", "out of budget"], "S13")
DIVERSITIES = {
    "greenberg_a": (
        "Greenberg's A: the probability that two agents' languages differ",
        None,
        PROPORTION,
    ),
    "greenberg_b": (
        "Greenberg's B: the probability that two agents' forms for a meaning differ",
        None,
        PROPORTION,
    ),
    "jensen_shannon": (
        "The Jensen-Shannon diversity of the agents' matrices",
        "bits",
        NON_NEGATIVE,
    ),
}

CONVERGENCE = {
    "converged": Variable("?", "Whether the run converged within the budget."),
    "games": Variable(
        "f8",
        "The number of games until convergence; NaN if the run did not converge.",
        units="games",
        bounds=NON_NEGATIVE,
    ),
}
FRONTIER = CONVERGENCE | {
    "outcome": Variable("S13", "converged, deadlocked or out of budget."),
    "stopped_at": Variable(
        "i8", "The games played when the run was stopped.", units="games", bounds=NON_NEGATIVE
    ),
    "final_communicability": Variable("f8", "Communicability at that game.", bounds=PROPORTION),
    "active_meanings": Variable(
        "i4", "The meanings active at that game.", units="meanings", bounds=NON_NEGATIVE
    ),
    "homonyms": Variable(
        "f8",
        "Active meanings minus distinct forms at that game, for the mean agent.",
        units="meanings",
        bounds=NON_NEGATIVE,
    ),
    **{
        name: Variable(
            "f8", f"{text}, over the active entries at game 0.", units=units, bounds=bounds
        )
        for name, (text, units, bounds) in DIVERSITIES.items()
    },
}
TRACE = CONVERGENCE | {
    "population_communicability": Variable(
        "f8", "Communicability, over active meanings.", ("game",), bounds=PROPORTION
    ),
    "active_meanings": Variable("f8", "The meanings active.", ("game",), "meanings"),
    **{
        name: Variable("f8", f"{text}, over the active entries.", ("game",), units, bounds=bounds)
        for name, (text, units, bounds) in DIVERSITIES.items()
    },
    "spoken_form": Variable(
        "f4", "Each agent's final form for each meaning; NaN if still hidden.", ("agent", "meaning")
    ),
    "lexicon": Variable(
        "f4", "Each agent's final matrix; NaN where still hidden.", ("agent", "form", "meaning")
    ),
}
STAGES = {
    "stage_began_at": Variable(
        "f8", "The game count at which the stage began.", ("stage",), "games"
    ),
    "stage_games": Variable("f8", "The games played in the stage.", ("stage",), "games"),
    "stage_homonyms": Variable(
        "f8", "The mean agent's homonyms at its end.", ("stage",), "meanings"
    ),
}


def compute_sample_times(max_games: tuple[int, ...]) -> Array:
    """Return 0, a fixed grid of 48 game counts per decade, and each value of `max_games`."""
    grid = np.rint(10 ** (np.arange(12 * 48) / 48)).astype(np.int64)
    return np.unique([0, *grid[grid < max(max_games)], *max_games])


def build_trace_coordinates(times: Array, agents: int, meanings: int) -> dict[str, Coordinate]:
    return {
        "game": Coordinate(("game",), times, "The games played so far."),
        "agent": Coordinate(("agent",), np.arange(agents), "The index of an agent."),
        "form": Coordinate(("form",), np.arange(meanings), "The index of a form."),
        "meaning": Coordinate(("meaning",), np.arange(meanings), "The index of a meaning."),
    }


def extract_frontier_rows(batch: Batch, batch_rows: Array) -> Rows:
    # `take` is faster than indexing for structured arrays.
    results, samples = batch.results.take(batch_rows), batch.samples.take(batch_rows, 0)
    rows = {name: results[name] for name in RUN_RESULT.names or ()}
    rows["converged"] = ~np.isnan(rows["games"])
    is_exhausted = rows["stopped_at"] == batch.settings["max_games"][batch.cell[batch_rows]]
    rows["outcome"] = OUTCOMES.take(np.where(rows["converged"], 0, 1 + is_exhausted))
    rows |= {name: samples[name][:, 0] for name in DIVERSITIES}
    return {name: rows[name].astype(variable.dtype) for name, variable in FRONTIER.items()}


def extract_trace_rows(batch: Batch, batch_rows: Array) -> Rows:
    samples, games = batch.samples[batch_rows], batch.results["games"][batch_rows]
    # A variable that is not a field of the kernel's samples is an error, not a column of NaN.
    rows = {name: samples[name].copy() for name in TRACE if TRACE[name].dims == ("game",)}
    return rows | {
        "converged": ~np.isnan(games),
        "games": games,
        "spoken_form": batch.spoken_forms[batch_rows],
        "lexicon": batch.lexicons[batch_rows],
    }

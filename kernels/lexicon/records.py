"""The input and output types of the lexicon kernel."""

from typing import NamedTuple

import numpy as np

from ..support.jit import Array

FREQUENT_FIRST, RARE_FIRST, RANDOM = range(3)

SETTING = np.dtype(
    [(name, "i8") for name in ("agents", "meanings", "start", "step", "max_games")]
    # Indices into `Batch.stage_sizes` and `Batch.weights`. The latter is -1 for equal frequencies.
    + [(name, "i8") for name in ("sizes_start", "sizes_stop", "weights_start", "order")]
    + [(name, "f8") for name in ("noise", "eta", "theta", "target")]
    + [(name, "?") for name in ("inhibit_whole", "use_agreement", "stop_early")],
    align=True,
)
RUN_RESULT = np.dtype(
    [(name, "f8") for name in ("games", "final_communicability", "homonyms")]
    + [(name, "i8") for name in ("stopped_at", "active_meanings")]
)
SAMPLE = np.dtype(
    [(name, "f8") for name in ("population_communicability", "active_meanings")]
    + [(name, "f8") for name in ("greenberg_a", "greenberg_b", "jensen_shannon")]
)
STAGE = np.dtype([("began_at", "f8"), ("games", "f8"), ("homonyms", "f8")])


class Batch(NamedTuple):
    """The runs to execute, one in each row, and their output arrays.

    A run group is a range of rows that differ only in their number of meanings, which ascends. Its
    runs share a prefix, which is executed once.
    """

    seed: int
    settings: Array  # SETTING[cell]
    stage_sizes: Array  # all lists of stage sizes, concatenated
    weights: Array  # all lists of frequencies, concatenated, each in descending order
    group_starts: Array  # the first row of each run group, followed by the number of rows
    cell: Array  # [row]
    run: Array  # [row]
    edge_table: Array  # the alias tables of all graphs, concatenated
    edge_span: Array  # [row, (start, stop)], indices into `edge_table`
    sample_times: Array  # the game counts at which to take a sample, ascending

    results: Array  # RUN_RESULT[row]
    samples: Array  # SAMPLE[row, time]; with only one time, communicability is not computed
    # These arrays have empty rows unless they are requested.
    stages: Array  # STAGE[row, active meanings]
    spoken_forms: Array  # [row, agent, meaning]
    lexicons: Array  # [row, agent, form, meaning]

    # Each worker reuses these between its runs. New memory would cost a short run half its time.
    entries: Array  # [worker, table, entry], for the two tables of a run and those of its fork
    draw_caches: Array  # DRAW_CACHE[worker]

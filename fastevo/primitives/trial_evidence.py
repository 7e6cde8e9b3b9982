"""The evidence of participants' trials within each class, for `fit_learner`.

It is in this package because the cache key of `jit_primitive` covers these sources.
"""

from typing import Any

import numpy as np

from ..kernels.context.posteriors.records import CLASS_COUNT
from ..kernels.support.arguments import FloatMatrix
from ..kernels.support.jit import Array
from ..kernels.support.primitive import jit_primitive
from .posteriors import (
    create_posterior,
    get_class_shares,
    get_log_evidence,
    observe_literal_speaker,
)
from .worlds import World


@jit_primitive
def compute_trial_evidence(
    world: World, pairs: FloatMatrix, phase_ends: FloatMatrix, error: float
) -> tuple[Array, Array]:
    """Return log evidence [phase, participant] and class shares [phase, participant, class].

    `pairs` holds (meaning, signal) by participant and then by phase, and each phase ends at the
    row `phase_ends[participant, phase]`. A phase's values include the earlier phases' trials.
    """
    rows: Any = pairs
    ends: Any = phase_ends
    participant_count, phase_count = ends.shape
    log_evidence = np.empty((phase_count, participant_count))
    shares, row = np.empty((phase_count, participant_count, CLASS_COUNT)), 0
    for participant in range(participant_count):
        posterior = create_posterior(world)
        for phase in range(phase_count):
            while row < ends[participant, phase]:
                observe_literal_speaker(posterior, int(rows[row, 0]), int(rows[row, 1]), error)
                row += 1
            log_evidence[phase, participant] = get_log_evidence(posterior)
            for index, share in enumerate(get_class_shares(posterior)):
                shares[phase, participant, index] = share
    return log_evidence, shares

"""Executing `evolve` on the context kernels."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...execution.kernel_task import KernelTask
from ...execution.runner import ModelRunner, Task
from ...jobs.specification import Axes, Rows, Runs
from ...options.parsers import LabeledValue
from . import variables
from .backends import ENUMERATED, FACTORED
from .batches import iter_batches
from .conditions import RANDOM_INITIAL_LANGUAGES
from .specification import SPECS, list_cell_types, list_conditions

if TYPE_CHECKING:
    from xarray import Dataset


class EvolveRunner(ModelRunner):
    def estimate_memory(self, axes: Axes, thread_count: int) -> tuple[int, str]:
        return max(
            (
                2 * backend.estimate_table_bytes(world)
                + thread_count * backend.estimate_working_bytes(world, partners),
                f"{world.size:,} languages (`features`) and {partners.partner_count} `partners`",
            )
            for backend, world, partners in list_cell_types(axes)
        )

    def iter_tasks(self, runs: Runs, thread_count: int) -> Iterator[Task]:
        for run_rows, kernel, batch in iter_batches(runs, thread_count):
            read_rows = partial(variables.build_evolve_rows, runs.axes, batch)
            yield KernelTask(
                kernel, batch, thread_count, run_rows, np.arange(len(run_rows)), read_rows
            )

    def iter_fingerprint_jobs(self, axes: Axes) -> Iterator[dict[str, Any]]:
        """Skip a backend that the job does not use, so that it is not compiled."""
        base = {"condition": "A,G,2xdrawn", "generations": 3, "rounds": 300, "runs": 1}
        cell_types, conditions = list_cell_types(axes, skip_invalid=True), list_conditions(axes)
        branches: list[tuple[bool, dict[str, Any]]] = [
            (True, {}),
            (any(axes["concentration"]), {"concentration": 0.5, "condition": "G,5xfirst"}),
            (axes["rationality"] != (1,), {"rationality": "1.5,50"}),
            (
                any(c.shared and len(c.partners) > 1 for c in conditions),
                {"condition": "first+second shared"},
            ),
            (max(len(c.partners) for c in conditions) > 3, {"condition": "5xmixed"}),
            (
                bool(set(axes["initial_language"]) & set(RANDOM_INITIAL_LANGUAGES)),
                {"condition": "A", "initial_language": RANDOM_INITIAL_LANGUAGES, "rounds": 30},
            ),
        ]
        enumerated: list[tuple[bool, dict[str, Any]]] = [
            ("coding-length" in axes["prior"], {"prior": "coding-length"}),
            (any(isinstance(p, LabeledValue) for p in axes["prior"]), {"prior": list(range(256))}),
            (
                axes["features"] != ("2x2",),
                {"features": "2x3", "alphabet": 2, "prior": "coding-length", "rounds": 30},
            ),
            (axes["alphabet"] != (None,), {"alphabet": 3, "rounds": 30}),
        ]
        factored: list[tuple[bool, dict[str, Any]]] = [
            (True, {"error": [1e-100, 0.7], "rationality": 50, "bottleneck": 6, "rounds": 30}),
            (True, {"condition": "D", "rounds": 2000, "bottleneck": 6, "generations": 2}),
            (
                any(len(world.values) == 3 for _, world, _ in cell_types),
                {"features": "2x2x2", "condition": "third+drawn", "share_third": 0.4, "rounds": 30},
            ),
            (axes["alphabet"] != (None,), {"alphabet": 3, "rounds": 30}),
        ]
        for backend, world_options, backend_branches in (
            (ENUMERATED, {}, enumerated),
            (FACTORED, {"features": "2x3", "rounds": 60}, factored),
        ):
            if any(b is backend for b, _, _ in cell_types):
                yield from (
                    base | world_options | options
                    for is_taken, options in branches + backend_branches
                    if is_taken
                )
            # Files of 0.1.0 lack this job, so their runs are verified: see explain_mismatch.
            if any(
                b is backend and not p.shared and p.concentration is None for b, _, p in cell_types
            ):
                yield base | world_options | {"condition": "E", "rounds": 30}

    def explain_mismatch(self, stored_provenance: Mapping[str, Any]) -> str:
        if stored_provenance.get("fastevo_version") != "0.1.0":
            return ""
        return (
            "fastevo 0.1.0 computed the prior over partner types with NumPy's power function, "
            "whose last bits differ on a CPU with AVX-512. A result from such a CPU is still "
            "valid, but to extend or replay it, run its job again with this version."
        )

    def replay_run(self, run: Runs) -> tuple[Dataset, Rows]:
        from .replay import replay_chain

        return replay_chain(self.spec, run)


RUNNERS = {"evolve": EvolveRunner(SPECS["evolve"])}

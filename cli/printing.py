"""Text output. Summaries go to standard output, and all else to standard error."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..jobs.job import Job


def log_message(text: str) -> None:
    print(text, file=sys.stderr)


def log_inputs(job: Job) -> None:
    for line in job.spec.describe_inputs(job.axes):
        log_message(line)


def _format_values(values: tuple[Any, ...]) -> str:
    texts = [
        "default" if v is None else f"{v:.12g}" if isinstance(v, float) else str(v) for v in values
    ]
    if len(texts) < 9:
        return ", ".join(texts)
    return f"{texts[0]}, {texts[1]}, ... {texts[-1]} ({len(texts)} values)"


def print_job(job: Job) -> None:
    if job.shard:
        print(f"Shard {job.shard.number} of {job.shard.shard_count}, from run {job.first_run:,}:")
    print(
        f"{job.spec.name}: {job.size // job.runs:,} cells × {job.runs:,} runs = {job.size:,} runs"
    )
    if job.design:
        print(f"  design: {job.design.size:,} points over {', '.join(job.design.columns)}")
    for name, values in job.axes.items():
        print(f"  {name}: {_format_values(values)}")

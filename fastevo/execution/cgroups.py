"""The limits that SLURM and containers set on Linux, which Numba and psutil do not see."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP, ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _iter_group_directories(controller: str) -> Iterator[Path]:
    """Yield the directories of this process's cgroup and its ancestors, in version 1 or 2."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (ROOT / controllers / path for path in (group, *group.parents))


def _read_integers(group: Path, *files: str) -> list[int]:
    return [int(word) for file in files for word in (group / file).read_text().split()]


def iter_core_limits() -> Iterator[int]:
    for group in _iter_group_directories("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # the other version, or "max"
                quota, period = _read_integers(group, *files)
                if quota > 0:
                    yield math.ceil(quota / period)


def iter_free_memory() -> Iterator[int]:
    for group in _iter_group_directories("memory"):
        # Cached files count against the limit too, but only those on tmpfs cannot be evicted.
        for file, used_keys in (
            ("memory.max", ("anon", "shmem")),
            ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
        ):
            with suppress(OSError, ValueError):
                (limit,) = _read_integers(group, file)
                usage = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield max(limit - sum(int(usage.get(key, 0)) for key in used_keys), 0)

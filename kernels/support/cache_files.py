"""The files of the compile cache, which processes share without locks.

A file is written atomically and starts with a checksum, so a reader gets a whole entry or none.
"""

import hashlib
import os
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

MAX_DIRECTORY_BYTES = 2**28
EVICTION_INTERVAL_SECONDS = 60.0  # listing a full directory is slower than writing an entry
CHECKSUM_BYTES = hashlib.sha256().digest_size
SUFFIX = ".compiled"

_IMPORT_TIME = time.time()  # no kernel or primitive is imported before this module
_eviction_times: dict[Path, float] = {}


def is_any_modified(sources: Iterable[Path]) -> bool:
    """Return whether a file changed while this process ran, and so may differ from its module."""
    try:
        return any(source.stat().st_ctime > _IMPORT_TIME for source in sources)
    except OSError:
        return True


def read_entry(directory: Path, name: str) -> bytes | None:
    """Return the content of an entry, or None if it is missing or corrupt."""
    path = directory / f"{name}{SUFFIX}"
    try:
        data = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)  # marks it as recently used
    checksum, content = data[:CHECKSUM_BYTES], data[CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write_entry(directory: Path, name: str, content: bytes) -> None:
    """Write an entry if possible, and evict the least recently used beyond MAX_DIRECTORY_BYTES."""
    temporary_path = directory / f"{uuid.uuid4().hex}{SUFFIX}"  # evicted if this process is killed
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        try:
            temporary_path.write_bytes(hashlib.sha256(content).digest() + content)
            temporary_path.replace(directory / f"{name}{SUFFIX}")
        finally:
            temporary_path.unlink(missing_ok=True)
        if time.time() - _eviction_times.get(directory, 0) >= EVICTION_INTERVAL_SECONDS:
            _eviction_times[directory] = time.time()
            _evict_entries(directory)


def _evict_entries(directory: Path) -> None:
    statuses = {}
    for path in directory.glob(f"*{SUFFIX}"):
        with suppress(FileNotFoundError):  # another process has evicted it
            statuses[path] = path.stat()
    byte_count = 0
    for path in sorted(statuses, key=lambda path: statuses[path].st_mtime, reverse=True):
        byte_count += statuses[path].st_size
        if byte_count > MAX_DIRECTORY_BYTES:
            path.unlink(missing_ok=True)

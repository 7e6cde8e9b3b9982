"""Atomic writes, and file names that overwrite nothing."""

import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ..errors import InputError

FIGURE_FORMATS = (".png", ".svg", ".pdf")
TEMPORARY_PREFIX = ".fastevo-"


def remove_temporary_files(directory: Path, prefix: str = TEMPORARY_PREFIX) -> None:
    """Remove the temporary files that a killed process left in `directory`."""
    for path in directory.glob(f"{prefix}*.tmp"):
        with suppress(OSError):  # it is another user's, in a shared directory
            path.unlink()


def is_empty_directory(path: Path) -> bool:
    """Return whether `path` is a directory that holds at most temporary files."""
    return path.is_dir() and all(file.match(f"{TEMPORARY_PREFIX}*.tmp") for file in path.iterdir())


def _sync_directory(directory: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems do not support it
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def write_atomically(path: Path, temporary_directory: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` once its content is on the disk.

    A process that has the old file open keeps it. A symbolic link is followed, and the old
    file's mode and group are kept. The owner of `temporary_directory` must clean it.
    """
    path = path.resolve()
    prefix = f"{TEMPORARY_PREFIX}{zlib.crc32(os.fsencode(path.name)):08x}-"
    if temporary_directory is None:
        remove_temporary_files(path.parent, prefix)
    temporary_path = (temporary_directory or path.parent) / f"{prefix}{secrets.token_hex(6)}.tmp"
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            with suppress(OSError, AttributeError):  # not a member of that group, or on Windows
                shutil.chown(temporary_path, group=path.stat().st_gid)
            with suppress(OSError):
                shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
        _sync_directory(path.parent)  # or a crash could undo the rename, but not later deletions
    finally:
        temporary_path.unlink(missing_ok=True)


def require_writable(path: Path, overwrite: bool, is_directory: bool = False) -> None:
    if not path.parent.is_dir():
        raise InputError(f"`out` is {path}, but there is no directory {path.parent}")
    if path.exists() and not (path.is_dir() if is_directory else path.is_file()):
        raise InputError(
            f"`out` is {path}, which is not a {'directory' if is_directory else 'file'}"
        )
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"`out` is {path}, but the directory {path.parent} is not writable")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another `out`, or replace it with `overwrite`")


def find_unique_name(stem: str, is_in_use: Callable[[str], bool]) -> str:
    """Return the first of `stem`, `stem`-2, `stem`-3 and so on that is not in use."""
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not is_in_use(name))


def get_checkpoint_directory(path: Path) -> Path:
    """Return the directory that holds a job's finished runs until `path` is written."""
    path = path.resolve() if path.is_symlink() else path  # the same for every name of the file
    return path.with_name(path.name + ".partial")

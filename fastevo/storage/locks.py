"""Mutual exclusion between the processes that write one result."""

import errno
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from ..errors import InputError

FLOCK_UNSUPPORTED_ERRNOS = {
    errno.ENOLCK,
    errno.ENOSYS,
    errno.EOPNOTSUPP,
    524,
}  # from Lustre and NFS
LEASE_SECONDS = 30.0


def _release_file_lock(lock: filelock.BaseFileLock, directory: Path) -> None:
    with suppress(OSError):  # Windows cannot remove a held lock
        if [path.name for path in directory.iterdir()] == ["lock"]:
            (directory / "lock").unlink()
    lock.release()
    with suppress(OSError):  # it holds a job, or another process has just started here
        directory.rmdir()


def _acquire_locks(directory: Path, stack: ExitStack) -> filelock.SoftFileLease:
    """Acquire a file lock, which refuses a second writer at once, and then a lease.

    The lease excludes other nodes where file locks are missing or local to one node.
    """
    lock = filelock.FileLock(directory / "lock", fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in FLOCK_UNSUPPORTED_ERRNOS:
            raise
    stack.callback(_release_file_lock, lock, directory)
    lease = filelock.SoftFileLease(
        directory / "lease", lease_duration=LEASE_SECONDS, heartbeat_interval=LEASE_SECONDS / 10
    )
    # A holder on another node is known to be dead only once it has stopped renewing.
    stack.enter_context(lease.acquire(timeout=1.5 * LEASE_SECONDS))
    return lease


@contextmanager
def acquire_lock(directory: Path, out: Path) -> Iterator[Callable[[], None]]:
    """Create and lock `directory`, and remove it afterwards if it is empty.

    Yields a function to call before each change, which raises if the lock has been lost.
    """
    with ExitStack() as stack:
        try:
            lease = _acquire_locks(directory, stack)
        except filelock.Timeout:
            raise InputError(f"another process is working on {out}") from None
        except OSError as error:
            raise InputError(
                f"`out` is {out}, but nothing can be written there: {error.strerror}"
            ) from None

        def check_lock() -> None:
            if lease.compromise:  # this process was suspended until its lease expired
                raise InputError(f"another process has taken over {out}")

        yield check_lock

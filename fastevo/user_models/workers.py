"""Worker processes, in which a plain Python model uses several cores."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import psutil

from ..errors import ModelError
from .tracebacks import format_failure

PARENT_POLL_SECONDS = 0.5

type Submit = Callable[..., Any]  # (function, *arguments) gives function(model, *arguments)

_pickled_loaders: list[bytes] = []  # in a worker: what loads its model


def _exit_with_parent(parent_id: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(PARENT_POLL_SECONDS)
    os._exit(1)


def _initialize_worker(pickled_loader: bytes, parent_id: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    threading.Thread(target=_exit_with_parent, args=[parent_id], daemon=True).start()
    _pickled_loaders.append(pickled_loader)


@cache
def _load_model() -> Any:
    """Load within a task, whose error reaches the parent; an initializer's error does not."""
    try:
        return pickle.loads(_pickled_loaders[0])()
    except Exception as error:
        raise ModelError(
            f"a worker process could not load the model: {format_failure(error)}"
        ) from None


def _call_with_model(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(_load_model(), *arguments)


@contextmanager
def open_worker_pool(
    load_model: Callable[[], Any], worker_count: int, hash_seed: int = 0
) -> Iterator[Submit]:
    """Start workers that share `hash_seed`, and so iterate over a set of strings alike."""
    import loky  # unlike multiprocessing's, its workers need no `if __name__` in a script

    pool = loky.ProcessPoolExecutor(
        worker_count,
        initializer=_initialize_worker,
        initargs=(pickle.dumps(load_model), os.getpid()),
        env={"PYTHONHASHSEED": str(hash_seed)},
    )

    def submit_and_wait(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return pool.submit(_call_with_model, function, *arguments).result()
        except loky.BrokenProcessPool:
            raise ModelError(
                "a worker process of the model crashed, or was killed for lack of memory"
            ) from None

    try:
        yield submit_and_wait
    finally:
        pool.shutdown(kill_workers=True)

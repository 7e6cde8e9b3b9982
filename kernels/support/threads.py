"""Python threads, for work that releases the GIL."""

import threading
from collections.abc import Callable, Sequence

# Set by the command line, which owns its process and so may change process-wide state.
is_cli_process = threading.Event()


def map_on_threads[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Call `function` on a thread for each item, wait for all, and raise the first failure.

    Unlike a pool's, these threads do not delay the exit after Ctrl-C.
    """
    results: dict[int, R] = {}
    failures: list[BaseException] = []

    def call_function(index: int) -> None:
        try:
            results[index] = function(items[index])
        except BaseException as failure:
            failures.append(failure)

    indices = range(len(items))
    threads = [threading.Thread(target=call_function, args=[i], daemon=True) for i in indices]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    return [results[index] for index in indices]

"""Handling SIGTERM and SIGHUP as Ctrl-C, so that the command checkpoints before it exits."""

import signal
import sys
import threading
from typing import Any

REDELIVERY_SECONDS = 0.01

_is_stopping = threading.Event()


def _raise_interrupt(signal_number: int, frame: Any) -> None:
    if not _is_stopping.is_set():  # a second hang-up must not cut the checkpoint short
        _is_stopping.set()
        raise KeyboardInterrupt(signal_number)


def get_signal_number(interrupt: BaseException) -> int:
    """Return the signal that caused this KeyboardInterrupt."""
    return interrupt.args[0] if interrupt.args else signal.SIGINT


def _redeliver_signal(signal_number: int) -> None:
    _is_stopping.clear()
    signal.raise_signal(signal_number)


def _handle_unraisable(unraisable: Any) -> None:
    """Python discards an exception raised in a finalizer or a callback, so signal again."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        signal_number = get_signal_number(unraisable.exc_value)
        threading.Timer(REDELIVERY_SECONDS, _redeliver_signal, [signal_number]).start()
    else:
        sys.__unraisablehook__(unraisable)


def install_signal_handlers() -> None:
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        if signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.Signals[name], _raise_interrupt)
    sys.unraisablehook = _handle_unraisable

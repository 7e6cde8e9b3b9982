"""The exceptions that users are meant to see, and helpers for their messages."""

import difflib
from collections.abc import Iterable

MAX_LISTED_NAMES = 40


class InputError(ValueError):
    """An option, a file or a result cannot be used. The message names the cause.

    Examples
    --------
    >>> import fastevo
    >>> try:
    ...     fastevo.frontier(runs=0)
    ... except fastevo.InputError as error:
    ...     print(error)
    `runs` is 0, but it must be a whole number from 1 to 100,000,000
    """


class ModelError(RuntimeError):
    """A user's model has failed. The message names the cell, the run and the line.

    Examples
    --------
    >>> import fastevo, pathlib
    >>> _ = pathlib.Path("broken.py").write_text("1 / 0")
    >>> try:
    ...     fastevo.run("broken.py")
    ... except fastevo.ModelError as error:
    ...     print(str(error).splitlines()[0])
    broken.py could not be run: ZeroDivisionError: division by zero
    """


def suggest_name(name: str, known_names: Iterable[str]) -> str:
    """Suggest the known name that resembles `name`, or list them if none does.

    Case and enclosing quotes are ignored in the comparison.
    """
    names = list(known_names)
    names_by_key = {known.strip("`'").lower(): known for known in names}
    if matches := difflib.get_close_matches(name.strip("`'").lower(), names_by_key, n=1):
        return f"did you mean {names_by_key[matches[0]]}?"
    ellipsis = ", …" if len(names) > MAX_LISTED_NAMES else ""
    return f"the choices are {', '.join(names[:MAX_LISTED_NAMES])}{ellipsis}"


def format_size(byte_count: float) -> str:
    from rich.filesize import decimal

    return decimal(int(byte_count))

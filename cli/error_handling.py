"""Reporting errors as one message, and refusing a repeated option or a missing value."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any

import typer
from typer.core import TyperCommand

from ..errors import InputError, ModelError
from .options import convert_names_to_flags
from .printing import log_message
from .signals import get_signal_number


def _exit_with_message(status: int, message: str, cause: BaseException) -> None:
    with suppress(OSError):  # the terminal may have closed
        log_message("\n".join([message, *getattr(cause, "__notes__", [])]))
    raise typer.Exit(status)


@contextmanager
def handle_errors() -> Iterator[None]:
    """Turn an expected exception into one message and an exit status."""
    try:
        yield
    except BrokenPipeError:  # as in `fastevo languages | head`
        raise typer.Exit from None
    except InputError as error:
        _exit_with_message(2, f"Error: {convert_names_to_flags(str(error))}", error)
    except (OSError, MemoryError, ModelError) as error:
        _exit_with_message(1, f"Error: {str(error) or 'out of memory'}", error)
    except KeyboardInterrupt as interrupt:
        _exit_with_message(128 + get_signal_number(interrupt), "Stopped.", interrupt)


class Command(TyperCommand):
    def get_short_help_str(self, limit: int = 45) -> str:
        """Return the whole first sentence, which the list of commands wraps."""
        return super().get_short_help_str(sys.maxsize)

    def _require_option_values(self, args: list[str]) -> None:
        """Refuse an option without its value, for which the parser would take the next option."""
        options = {
            flag: option
            for option in self.params
            for flag in (*option.opts, *option.secondary_opts)
            if flag.startswith("--")
        }
        for flag, next_argument in pairwise(args):
            option, next_flag = options.get(flag), next_argument.partition("=")[0]
            if option and not vars(option)["is_flag"] and next_flag in options:
                raise InputError(
                    f"{flag} requires a value, but is followed by {next_flag}. Its help is: "
                    f"{vars(option)['help']}"
                )

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated single-valued option, whose last value the parser would keep."""
        with handle_errors():
            self._require_option_values(args)
            _, _, parsed_options = self.make_parser(ctx).parse_args(list(args))
            for option in parsed_options:
                if parsed_options.count(option) > 1 and not (
                    option.multiple or vars(option)["is_flag"]
                ):
                    raise InputError(
                        f"{option.opts[0]} is given twice; give it once, with commas between "
                        "its values if it takes several"
                    )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with handle_errors():
            return super().invoke(ctx)

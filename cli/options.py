"""Command-line options, generated from the library's declarations."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ..options.declarations import (
    CommonOptions,
    ExecutionOptions,
    Option,
    Parameter,
    get_option_specs,
)
from ..options.parsers import parse_flag
from ..registry import BUILT_IN

File = Annotated[Path, typer.Argument(metavar="FILE", help="A stored result.", show_default=False)]
Plot = Annotated[bool, typer.Option(help="Draw a PNG beside the result.")]
Quiet = Annotated[
    bool, typer.Option("--quiet", help="Print no progress or summary, only the files written.")
]
ModelFile = Annotated[
    str | None,
    typer.Option(metavar="FILE.py", help="The model's file, if the result is of your own model."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]

EXECUTION_OPTIONS = get_option_specs(ExecutionOptions)
COMMON_OPTIONS = get_option_specs(CommonOptions)
# The options of all built-in models, for commands that read the model from a file.
MODEL_OPTIONS = {
    name: replace(option, default=None)
    for model in BUILT_IN.values()
    for name, option in get_option_specs(model.options).items()
    if name not in COMMON_OPTIONS
}
# Those that can select a cell: the parameters, and aliases of one value.
CELL_OPTIONS = {name: option for name, option in MODEL_OPTIONS.items() if not option.is_multivalued}
CELL_OPTIONS["point"] = Option("The index of a row of the result's design, from 0.", str)
OVERRIDABLE_NAMES = ("design", "point")  # a user's parameter with such a name replaces the option


def _create_parameter(name: str, option: Option) -> inspect.Parameter:
    """Values stay text, so that only the library parses them and reports errors."""
    value_type: Any = str | None
    metavar: str | None = "VALUE"
    if isinstance(option, Parameter):  # it may be typed several times
        value_type, metavar = list[str] | None, "VALUES"
    elif option.parse is parse_flag:
        value_type, metavar = bool, None
    shows_default = option.default is not None and value_type is not bool
    help_text = f"{option.help}  [default: {option.default}]" if shows_default else option.help
    info = typer.Option(format_flag(name), help=help_text, metavar=metavar, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[value_type, info]
    )


def add_options[F: Callable[..., Any]](options: Mapping[str, Option]) -> Callable[[F], F]:
    """Give a command `options` in place of its **keywords. An omitted option is None."""

    def decorate_command(command: F) -> F:
        *parameters, _ = inspect.signature(command).parameters.values()
        arguments = [p for p in parameters if p.kind is not p.KEYWORD_ONLY]
        added = [_create_parameter(name, o) for name, o in options.items() if not o.python_only]
        keywords = [*added, *parameters[len(arguments) :]]
        # The dozens of `MODEL_OPTIONS` come last in --help, after the command's own options.
        last_names = {name for name, option in options.items() if option is MODEL_OPTIONS.get(name)}
        keywords.sort(key=lambda parameter: parameter.name in last_names)
        signature = inspect.Signature([*arguments, *keywords])
        vars(command)["__signature__"] = signature
        command.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
        return command

    return decorate_command


def replace_model_options(
    command: Callable[..., None], options: Mapping[str, Option], **fixed_values: Any
) -> Callable[..., None]:
    """Return `command` with `options` in place of the built-in models' options."""

    def call_command(**values: Any) -> None:
        command(**values | fixed_values)

    parameters = {
        n: p
        for n, p in inspect.signature(command).parameters.items()
        if n not in MODEL_OPTIONS and not (n in OVERRIDABLE_NAMES and n in options)
    }
    keywords = inspect.Parameter("_", inspect.Parameter.VAR_KEYWORD)
    vars(call_command)["__signature__"] = inspect.Signature([*parameters.values(), keywords])
    call_command.__doc__ = command.__doc__
    return add_options({n: o for n, o in options.items() if n not in parameters})(call_command)


def drop_unset(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def convert_names_to_flags(message: str) -> str:
    """Rewrite each `max_games` in a library's message as --max-games."""
    return re.sub(r"`(\w+)`", lambda match: format_flag(match[1]), message)

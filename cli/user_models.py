"""Users' own models on the command line."""

import json
import textwrap
from dataclasses import replace
from importlib import import_module
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from ..errors import InputError
from ..options.declarations import Option
from ..registry import get_stored_spec
from ..storage.atomic import get_checkpoint_directory, write_atomically
from ..templates import TEMPLATES
from .error_handling import Command, handle_errors
from .options import COMMON_OPTIONS, Overwrite, replace_model_options

if TYPE_CHECKING:
    from ..jobs.specification import ModelSpec

MODEL_COMMANDS = ("run", "sensitivity")  # which take a model's file
RESULT_COMMANDS = ("resume", "replay", "show", "plot", "compare", "threshold", "stationary")
FILE_COMMANDS = (*MODEL_COMMANDS, *RESULT_COMMANDS)  # whose file determines their options


def models() -> None:
    """List the templates for fastevo new, with their papers."""
    indent = " " * (max(map(len, TEMPLATES)) + 2)
    for name, question in TEMPLATES.items():
        model = getattr(import_module(f"fastevo.templates.{name}"), name)
        print(textwrap.fill(f"{name:{len(indent)}}{question}", 80, subsequent_indent=indent))
        print(indent + model.spec.attrs["citation"])
    print("\nWrite one with: fastevo new TEMPLATE")


def new(
    template: Annotated[
        str, typer.Argument(metavar="TEMPLATE", help=f"One of {', '.join(TEMPLATES)}.")
    ],
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE.py", help="The file to write; by default TEMPLATE.py."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Copy a template, to edit into your own model."""
    if template not in TEMPLATES:
        raise InputError(f"there is no template {template}; there are {', '.join(TEMPLATES)}")
    file = file or Path(f"{template}.py")
    if file.suffix != ".py":
        raise InputError(f"the name of a model's file must end in .py, unlike {file}")
    if file.exists() and not overwrite:
        raise InputError(f"{file} exists; choose another name, or replace it with `overwrite`")
    if not file.parent.is_dir():
        raise InputError(f"there is no directory {file.parent}")
    with write_atomically(file) as temporary_path:
        temporary_path.write_bytes((files("fastevo.templates") / f"{template}.py").read_bytes())
    print(f"Wrote {file}. Edit it, and see its options with: fastevo run {file} --help")


def _find_file_argument(args: list[str], command: Any) -> Path | None:
    """Return the argument that is not an option's value, before the model's options are known."""
    flags = {"-h", "--help", "--"} | {
        o for p in command.params if vars(p).get("is_flag") for o in p.opts + p.secondary_opts
    }
    for previous, argument in pairwise(["--", *args]):
        is_value = previous.startswith("--") and previous not in flags and "=" not in previous
        if not argument.startswith("-") and not is_value:
            return Path(argument)
    return None


def _read_stored_spec(file: Path) -> ModelSpec | None:
    """Return the model of a result or an unfinished job. The command reports any other file."""
    from ..storage.loading import open_result

    out = file.with_suffix("") if file.suffix == ".partial" else file
    job_path = next(get_checkpoint_directory(out).glob("job-*.json"), None)
    try:
        if job_path and not out.exists():
            return get_stored_spec(json.loads(job_path.read_bytes()))
        with open_result(out) as result:
            return get_stored_spec(result.attrs)
    except ValueError:
        return None


def _select_options(spec: ModelSpec, command_name: str) -> dict[str, Option]:
    """Return the model's own options. Only a command that executes a job takes reader options."""
    options = spec.options if command_name in (*MODEL_COMMANDS, "resume") else spec.parameters
    return {n: o for n, o in options.items() if n in spec.parameters or n not in COMMON_OPTIONS}


def _adapt_command(name: str, command: Any, file: Path, args: list[str]) -> Any:
    """Return `command` with the options of the user's model that `file` refers to, if any."""
    from ..api.experiment import find_user_model

    tokens = [token for argument in args for token in argument.split("=", 1)]
    model = (
        find_user_model(file, dict(pairwise(tokens)).get("--simulation"))
        if name in MODEL_COMMANDS
        else None
    )
    function = vars(command)["callback"].__wrapped__
    if model:
        function = replace_model_options(
            function, _select_options(model.spec, name), simulation=model
        )
    elif (spec := _read_stored_spec(file)) and spec.is_user_model:
        options = {
            key: replace(option, default=None)
            for key, option in _select_options(spec, name).items()
        }
        function = replace_model_options(function, options)
    else:
        return command
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    help_text = model.spec.format_help() if model and name == "run" else None
    app.command(name, cls=Command, help=help_text)(function)
    return typer.main.get_command(app)


class Group(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, command_args = super().resolve_command(ctx, args)
        if (
            name in FILE_COMMANDS
            and command
            and (file := _find_file_argument(command_args, command))
        ):
            with handle_errors():
                command = _adapt_command(name, command, file, command_args)
        return name, command, command_args

"""The help pages, and errors in the syntax of a command line."""

import pytest

from fastevo.errors import suggest_name


def test_list_of_commands_is_not_truncated(invoke_cli):
    commands = invoke_cli("--help").stdout.partition("Commands:")[2]
    assert "..." not in commands
    assert "Sweep the lexicon game, and find its frontier." in commands


@pytest.mark.parametrize(
    ("command", "flag"),
    [("plot", "--kind"), ("compare", "--baseline"), ("run", "--dry-run"), ("replay", "--run ")],
)
def test_command_options_precede_model_options(invoke_cli, command, flag):
    output = invoke_cli(f"{command} --help").stdout
    assert output.index(f"\n  {flag}") < output.index("\n  --meanings")


def test_stationary_lists_only_options_of_the_context_model(invoke_cli):
    output = invoke_cli("stationary --help").stdout
    assert "--rationality" in output and "--point" in output and "--noise" not in output


def test_list_of_templates_fits_80_columns(invoke_cli):
    assert max(map(len, invoke_cli("models").stdout.splitlines())) <= 80


@pytest.mark.parametrize("arguments", ["--runs 2", "--runs=2", "--no-plot"])
def test_option_without_a_value_is_named(invoke_cli, working_directory, arguments):
    message = invoke_cli(f"frontier --out {arguments}", 2).stderr
    assert "--out requires a value, but is followed by --" in message
    assert not list(working_directory.iterdir())


def test_malformed_range_is_quoted_in_full(invoke_cli):
    message = invoke_cli("sensitivity frontier --range noise=1,4 --measure effort", 2).stderr
    assert "--range is noise=1,4, but it must be PARAMETER=LOW:HIGH" in message


def test_only_a_similar_name_is_suggested():
    assert suggest_name("'colour'", ["'shape'", "'COLOR'"]) == "did you mean 'COLOR'?"
    assert suggest_name("'word'", ["'shape'", "'color'"]) == "the choices are 'shape', 'color'"
    assert suggest_name("word", map(str, range(1000))).endswith("38, 39, …")

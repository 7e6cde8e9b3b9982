"""The code in the docs and in examples/ executes, with a reduced number of runs."""

import re
import runpy
import shlex
import shutil
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from helpers.paths import ROOT
from helpers.processes import run_command

import fastevo
from fastevo.models.context import variables as context
from fastevo.models.lexicon import variables as lexicon
from fastevo.options.declarations import CommonOptions
from fastevo.registry import BUILT_IN, get_spec

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SIMULATING_COMMANDS = {*BUILT_IN, "run", "reproduce"}


def apply_diff(path, diff):
    lines = diff.splitlines(keepends=True)
    old, new = (
        "".join(line[1:] for line in lines if line[0] in prefixes) for prefixes in (" -", " +")
    )
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def run_shell_line(line):
    """Run `line` with the installed command, and with 2 runs unless it sets --runs."""
    program, *arguments = shlex.split(line, comments=True)
    assert program == "fastevo"
    if arguments[0] in SIMULATING_COMMANDS and "--runs" not in arguments:
        arguments += ["--runs", "2"]
    assert run_command(shlex.join(arguments)).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page, working_directory, monkeypatch):
    # The Python blocks run in this process, with a default of 2 runs.
    monkeypatch.setattr(CommonOptions, "runs", 2)
    for name in BUILT_IN:
        options = get_spec(name).options
        monkeypatch.setitem(options, "runs", replace(options["runs"], default=2))
    shutil.copy(ROOT / "docs/trials.csv", working_directory)
    namespace = {"__name__": "__main__"}
    for language, block in re.findall(
        r"(?<!not run -->\n)```(\w+)\n(.*?)```", page.read_text("utf-8"), re.S
    ):
        if language == "toml":
            (working_directory / "study.toml").write_text(block)
        elif language == "python":
            exec(block, namespace)
        elif language == "diff":
            apply_diff(working_directory / "lexicon.py", block)
        elif language == "sh":
            for line in block.splitlines():
                run_shell_line(line)


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_relative_links_and_their_anchors_exist():
    other_pages = [ROOT / "CHANGELOG.md", ROOT / "docs/tutorial.ipynb"]
    for page in [*PAGES, *other_pages, *ROOT.glob("examples/**/README.md")]:
        for link in re.findall(r"\]\((?!https:)([^)]+)", page.read_text("utf-8")):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), (page, link)
            assert not anchor or anchor in list_anchors(target), (page, link)


def test_every_variable_is_documented():
    text = (ROOT / "docs/results.md").read_text("utf-8")
    declared = (
        lexicon.FRONTIER
        | lexicon.TRACE
        | lexicon.STAGES
        | context.EVOLVE
        | context.DRAWN
        | context.REPLAY
    )
    assert [name for name in declared if f"`{name}`" not in text] == []


@pytest.fixture
def run_example(working_directory, monkeypatch, capsys):
    def run_script(name, argument="a.h5", *other_arguments):
        monkeypatch.setattr(sys, "argv", [name, argument, *other_arguments])
        runpy.run_path(str(ROOT / "examples" / name))
        return capsys.readouterr().out

    return run_script


@pytest.mark.parametrize(
    ("experiment", "overrides", "script_name", "expected_text"),
    [
        ("heterogeneity", {"generations": 8}, "expressive_lead.py", "95% margin"),
        (
            "larger-world",
            {"generations": 3, "thin": 1, "rationality": [1, 2]},
            "expressive_lead.py",
            "95% margin",
        ),
        ("sparse-networks", {"max_games": 5000}, "staging_gain.py", "scale-free"),
        ("eta-sweep", {}, "analyse_h5py.py", "unstaged"),
        (
            "bottleneck-sweep",
            {"generations": 8, "condition": "G", "rationality": [1, 2]},
            "expressive_lead.py",
            "bottleneck",
        ),
    ],
)
def test_examples_run(experiment, overrides, script_name, expected_text, run_example):
    fastevo.run(ROOT / f"examples/{experiment}.toml", out="a.h5", runs=2, **overrides)
    assert expected_text in run_example(script_name)


def test_h5py_and_xarray_examples_agree_with_fastevo(run_example):
    result = fastevo.frontier(
        meanings="10:30:5", noise=[3, 5], staged=True, runs=10, seed=1, out="a.h5"
    )
    shares = result.converged.mean(["meanings", "noise", "run"]).to_series()
    assert run_example("analyse_h5py.py") == "".join(
        f"{name} {share}\n" for name, share in shares.items()
    )
    frontier = fastevo.tractability(result, 5000).frontier
    assert run_example("analyse_xarray.py") == frontier.to_series().unstack("learning").to_csv()


def test_compositional_example_prints_each_frontier(run_example):
    output = run_example("compositional/compositional_frontier.py", "1")
    for features, section in enumerate(output.split("\nfeatures ")[1:], 1):
        result = fastevo.load(f"features-{features}-runs-1.h5")
        frontiers = fastevo.tractability(result, [5000, 100_000]).frontier
        rows = [line.split() for line in section.splitlines()[3:7]]
        expected = frontiers.transpose("learning", "effort").values.ravel()
        np.testing.assert_array_equal([float(row[-3]) for row in rows], expected)
        assert result.meanings[0] == 8**features
    assert output.count("share_converged") == 3


def test_network_example_prints_each_threshold(run_example):
    network_path = str(ROOT / "examples/your-own-model/karate-club.csv")
    output = run_example("thresholds-on-networks/network_thresholds.py", "10", network_path)
    rows = re.findall(r"^(\w+), (\w+), 34 agents: (\S+) ", output, re.M)
    assert [row[:2] for row in rows] == list(product(["minority", "tipping"], ["complete", "real"]))
    assert 0 < float(rows[0][2]) < float(rows[2][2]) < 0.3


def create_patched_model(name, invoke_cli, directory):
    shutil.copytree(ROOT / "examples/your-own-model", directory, dirs_exist_ok=True)
    patch = (directory / f"{name}.patch").read_text()
    assert sum(line[0] in "+-" for line in patch.splitlines()[2:]) <= 10
    invoke_cli(f"new lexicon {name}.py")
    for hunk in re.split(r"^@@.*\n", patch, flags=re.M)[1:]:
        apply_diff(directory / f"{name}.py", hunk)
    return patch


@pytest.mark.parametrize(
    ("name", "experiments", "parameter", "values"),
    [
        (
            "speaker-learns",
            ["speaker-learns", "karate-club", "small-world"],
            "speaker_learns",
            [False, True],
        ),
        ("turnover", ["turnover"], "replace_every", [0, 50]),
    ],
)
def test_example_patch_matches_the_docs_and_changes_the_result(
    name, experiments, parameter, values, invoke_cli, working_directory
):
    patch = create_patched_model(name, invoke_cli, working_directory)
    page = (ROOT / "docs/your-own-model.md").read_text("utf-8")
    assert all(line in page for line in patch.splitlines()[2:] if line.startswith("+"))
    for experiment in experiments:
        result = fastevo.run(
            f"{experiment}.toml", meanings=6, start=3, runs=3, **{parameter: values}
        )
        original, edited = result.games.transpose(parameter, ...).variable
        assert not original.equals(edited)


def test_more_forms_example_equals_the_forms_parameter(invoke_cli, working_directory):
    create_patched_model("more-forms", invoke_cli, working_directory)
    options = {"meanings": 6, "start": 3, "runs": 3}
    edited = fastevo.run("more-forms.toml", extra_forms=[0, 70], **options).games
    expected = fastevo.run("more-forms.toml", extra_forms=0, forms=76, out="b.h5", **options).games
    np.testing.assert_array_equal(edited.sel(extra_forms=70).squeeze(), expected.squeeze())
    assert not np.array_equal(edited.sel(extra_forms=0).squeeze(), expected.squeeze())

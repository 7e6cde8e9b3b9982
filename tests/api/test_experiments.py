"""Experiment files."""

import pytest
import xarray as xr

import fastevo

CLEAN = """simulation = "frontier"
meanings = [4, 6]
noise = "2:3:0.5"
max-games = 900
runs = 3
seed = 1
"""


def compute_expected(**more):
    return fastevo.frontier(
        **{"meanings": [4, 6], "noise": [2, 2.5, 3], "max_games": 900, "runs": 3, "seed": 1} | more
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("max-games = 900", "Max_Games = 9e2  # few"),
        CLEAN.replace("[4, 6]", '"4, 6"'),
    ],
)
def test_files_as_people_save_them(text, working_directory):
    (working_directory / "a.toml").write_bytes(text.encode())
    xr.testing.assert_identical(fastevo.run("a.toml"), compute_expected())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN + "agnets = 5", "key agnets, which frontier does not take; did you mean agents?"),
        (CLEAN + "max_games = 5", "gives max_games twice"),
        (CLEAN + "eta = 0.5:0.9", "line 7"),
        (CLEAN + "eta = 2", "eta is 2"),
        (CLEAN + "eta = true", "eta is True"),
        (CLEAN + 'staged = "no"', "true or false"),
        (CLEAN + "[more]\neta = 0.5", "all keys go at the top"),
        (CLEAN.replace("frontier", "fronteir"), "not fronteir"),
    ],
)
def test_an_invalid_file_is_refused(text, words, invoke_cli, working_directory):
    (working_directory / "a.toml").write_text(text)
    assert words in invoke_cli("run a.toml", 2).stderr


def test_dry_run(invoke_cli, working_directory):
    (working_directory / "a.toml").write_text(CLEAN)
    output = invoke_cli("run a.toml --dry-run --runs 1000").stdout
    assert "6,000 runs" in output
    assert "444.0 kB" in output
    assert len(list(working_directory.iterdir())) == 1


@pytest.mark.slow
def test_a_requeued_script_needs_no_change(invoke_cli, working_directory):
    (working_directory / "a.toml").write_text(CLEAN.replace("seed = 1", "plot = false"))
    invoke_cli("run a.toml --resume")
    first = (working_directory / "a.h5").stat()
    invoke_cli("run a.toml --resume")
    assert (working_directory / "a.h5").stat().st_ino == first.st_ino
    seed = fastevo.load("a.h5").attrs["seed"]
    invoke_cli("run a.toml --resume --runs 5")
    xr.testing.assert_identical(fastevo.load("a.h5"), compute_expected(runs=5, seed=seed))
    (working_directory / "a.toml").write_text(CLEAN.replace("seed = 1", "eta = 0.5"))
    assert "--eta has changed" in invoke_cli("run a.toml --resume --runs 5", 2).stderr
    assert {path.name for path in working_directory.iterdir()} == {"a.toml", "a.h5"}


@pytest.mark.slow
def test_a_stored_result_can_be_rerun(invoke_cli):
    invoke_cli(
        "evolve --generations 3 --runs 2 --no-plot --class-bits 0,1,2,3,4 --partners 3xdrawn "
        "--out a.h5"
    )
    invoke_cli("run a.h5 --no-plot")
    xr.testing.assert_identical(fastevo.load("a-2.h5"), fastevo.load("a.h5"))


def test_paths_are_relative_to_the_file(working_directory):
    (working_directory / "study").mkdir()
    (working_directory / "study/edges.csv").write_text("a,b\nb,c\n")
    (working_directory / "study/a.toml").write_text(CLEAN + 'network = "edges.csv"\nout = "b.h5"')
    assert fastevo.run("study/a.toml").agents == 3
    assert (working_directory / "study/b.h5").exists()


@pytest.mark.slow
def test_options_override_the_file(invoke_cli, working_directory):
    (working_directory / "a.toml").write_text(CLEAN + "eta = [0.5, 0.6]")
    invoke_cli("run a.toml --eta 0.8 --no-plot")
    xr.testing.assert_identical(fastevo.load("a.h5"), compute_expected(eta=0.8))
    assert "no option --rounds" in invoke_cli("run a.toml --rounds 3", 2).stderr
    assert "made again as it was" in invoke_cli("run a.h5 --staged", 2).stderr


@pytest.mark.parametrize(
    ("text", "override", "name", "values"),
    [
        ("max-meanings = 9", {"meanings": 4}, "meanings", [4]),
        ("meanings = 9", {"max_meanings": 3}, "meanings", [2, 3]),
        ("staged = true", {"learning": "staged"}, "learning", ["staged"]),
    ],
)
def test_an_override_replaces_a_shorthand(text, override, name, values, working_directory):
    (working_directory / "a.toml").write_text(
        f'simulation = "frontier"\nnoise = 1\nruns = 1\n{text}'
    )
    assert fastevo.run("a.toml", **override)[name].values.tolist() == values

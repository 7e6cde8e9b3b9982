"""A user's files and attributes are preserved."""

import os
import stat

import h5py
import pytest

import fastevo

pytestmark = pytest.mark.slow

TINY = "frontier --meanings 4,5 --noise 3,4 --runs 3"


def test_resume_keeps_the_link_the_mode_and_added_attributes(invoke_cli, working_directory):
    (working_directory / "scratch").mkdir()
    real, link = working_directory / "scratch/real.h5", working_directory / "a.h5"
    invoke_cli(f"{TINY} --no-plot --out {real}")
    with h5py.File(real, "r+") as file:
        file.attrs["note"], file.attrs["pilot"] = "for figure 2", True
        file["games"].attrs["long_name"], file["noise"].attrs["units"] = "Games", "none"
    real.chmod(0o640)
    link.symlink_to("scratch/real.h5")
    invoke_cli("resume a.h5 --runs 4 --no-plot")
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    result = fastevo.load(real)
    assert (result.sizes["run"], result.note, result.pilot) == (4, "for figure 2", 1)
    assert (result.games.long_name, result.noise.units) == ("Games", "none")
    assert {path.name for path in working_directory.rglob("*")} == {"scratch", "real.h5", "a.h5"}


def test_resume_loses_no_added_group(invoke_cli):
    invoke_cli(f"{TINY} --no-plot")
    with h5py.File("frontier.h5", "r+") as file:
        file["mine/fit"] = [1, 2]
    assert "has the group mine" in invoke_cli("resume frontier.h5 --runs 4", 2).stderr


def test_the_directory_is_synced_before_checkpoints_are_deleted(
    invoke_cli, working_directory, monkeypatch
):
    seen, fsync = [], os.fsync

    def record_fsync(descriptor):
        if os.path.samestat(os.fstat(descriptor), working_directory.stat()):
            seen.append(
                (
                    (working_directory / "a.h5").exists(),
                    any(working_directory.glob("a.h5.partial/*.npz")),
                )
            )
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record_fsync)
    invoke_cli(f"{TINY} --no-plot --out a.h5")
    assert seen == [(True, True)]


@pytest.mark.parametrize("mine", ["text", "a figure of another kind"])
def test_resume_replaces_only_a_figure_that_it_drew(mine, invoke_cli, working_directory):
    invoke_cli(f"{TINY} --out a.h5")
    assert "Wrote a.png" in invoke_cli("resume a.h5 --runs 4").stdout
    if mine == "text":
        (working_directory / "a.png").write_text("mine")
    else:
        invoke_cli("plot a.h5 --kind diversity --out a.png --overwrite")
    before = (working_directory / "a.png").read_bytes()
    for runs in (5, 6):
        assert "Wrote a-2.png" in invoke_cli(f"resume a.h5 --runs {runs}").stdout
    assert (working_directory / "a.png").read_bytes() == before

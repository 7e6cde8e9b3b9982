"""The disk cache is bounded, and a corrupt or unwritable one does not prevent a kernel's run."""

import os

import pytest
from helpers.processes import run_python

from fastevo.kernels.support import cache_files
from fastevo.kernels.support.jit import jit_entry_point

pytestmark = pytest.mark.slow

CODE = f"""
from numba.core import event
from fastevo.kernels.support.jit import {jit_entry_point.__name__} as jit
@jit
def double_value(x):
    return 2 * x
with event.install_recorder("numba:compile") as compilations:
    print(double_value(21), bool(compilations.buffer))
"""


@pytest.fixture
def run_kernel(working_directory):
    (working_directory / "kernel.py").write_text(CODE)

    def run_in_subprocess(setup_code=""):
        return run_python(
            f"import resource\n{setup_code}\nimport kernel",
            NUMBA_CACHE_DIR=str(working_directory / "cache"),
        ).split()

    return run_in_subprocess


def test_truncated_cache_file_is_recompiled_and_replaced(run_kernel, working_directory):
    assert run_kernel() == ["42", "True"]
    (path,) = working_directory.glob("cache/*/*")
    path.write_bytes(path.read_bytes()[:40])
    assert [run_kernel(), run_kernel()] == [["42", "True"], ["42", "False"]]


def test_kernel_runs_when_cache_is_unwritable(run_kernel, working_directory):
    (working_directory / "cache").write_text("not a directory")
    assert run_kernel() == ["42", "True"]
    (working_directory / "cache").unlink()
    assert run_kernel("resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))") == ["42", "True"]
    assert not list(working_directory.glob("cache/*/*"))


def test_an_entry_with_any_corrupt_byte_is_a_miss(tmp_path):
    cache_files.write_entry(tmp_path, "a", b"content")
    assert cache_files.read_entry(tmp_path, "a") == b"content"
    (path,) = tmp_path.iterdir()
    data = path.read_bytes()
    for index, byte in enumerate(data):
        path.write_bytes(data[:index] + bytes([byte ^ 1]) + data[index + 1 :])
        assert cache_files.read_entry(tmp_path, "a") is None


def test_the_least_recently_used_entries_are_evicted(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_files, "MAX_DIRECTORY_BYTES", 3500)
    monkeypatch.setattr(cache_files, "EVICTION_INTERVAL_SECONDS", 0)
    (tmp_path / "other.txt").write_bytes(bytes(5000))
    for timestamp, name in enumerate("abc"):
        cache_files.write_entry(tmp_path, name, bytes(1000))
        os.utime(tmp_path / f"{name}{cache_files.SUFFIX}", (timestamp, timestamp))
    assert cache_files.read_entry(tmp_path, "a")
    cache_files.write_entry(tmp_path, "d", bytes(1000))
    assert {path.stem for path in tmp_path.iterdir()} == {"a", "c", "d", "other"}

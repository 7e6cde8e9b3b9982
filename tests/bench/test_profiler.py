import shutil
import subprocess
import sys

import pytest
from helpers.paths import ROOT
from helpers.processes import run_process

pytestmark = pytest.mark.slow


def is_perf_available():
    command = ["perf", "stat", "-e", "cpu-clock", "true"]
    return (
        shutil.which("perf")
        and subprocess.run(command, capture_output=True, timeout=30).returncode == 0
    )


@pytest.mark.skipif(not is_perf_available(), reason="needs perf")
def test_profiler_reports_the_functions_of_a_user_model(tmp_path):
    model = ROOT / "fastevo/templates/naming.py"
    arguments = f"-m bench profile run {model} --agents 2000 --no-plot --out {tmp_path}/a.h5"
    output = run_process([sys.executable, *arguments.split()], cwd=ROOT).stdout
    for name in ("choose_word", "update_inventories", "naming"):
        assert f"`{name}` in naming.py" in output

from contextlib import suppress

import psutil
import pytest
from helpers.processes import kill_started_processes
from hypothesis import settings
from typer.testing import CliRunner

from fastevo.cli.main import app

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def end_processes(request):
    """Kill what a test started; after a failure, also the workers of any pool that it left."""
    failure_count = request.session.testsfailed
    earlier_children = set(psutil.Process().children(recursive=True))
    yield
    kill_started_processes()
    if request.session.testsfailed > failure_count:
        for child in set(psutil.Process().children(recursive=True)) - earlier_children:
            with suppress(psutil.NoSuchProcess):
                if "resource_tracker" not in " ".join(child.cmdline()):  # later tests share it
                    child.kill()


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def invoke_cli(working_directory):
    def invoke_command(command, status=0):
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke_command

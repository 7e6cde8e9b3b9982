import re

import pytest

import fastevo
from fastevo.execution import local, progress


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("trace", {"max_games": 10**7, "meanings": 5}),
        ("evolve", {"generations": 20_000, "condition": "G"}),
    ],
)
def test_one_long_run_writes_rising_lines_to_a_log(name, options, monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(local, "POLL_SECONDS", 0.001)
    getattr(fastevo, name)(**options, runs=1, quiet=False)
    log = capsys.readouterr().err
    shares = [int(share) for share in re.findall(rf"^{name}: (\d+)% of 1 runs", log, re.M)]
    assert shares == sorted(shares)
    assert shares[-1] == 100
    assert set(shares) - {0, 100}
    assert "\r" not in log

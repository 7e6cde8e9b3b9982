"""The simulations on which `estimate_stationary_shares` is calibrated and validated."""

import zlib
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

import fastevo
from fastevo.models.context.conditions import CLASSES


class Setting(NamedTuple):
    options: dict[str, Any]
    generations: int = 200  # of a short chain
    run_count: int = 6000  # of short chains, for each of the two kinds of start
    long_generations: int = 60_000  # of each of 40 long chains; 0 if they would be too slow
    # The one-feature share in other long chains: 0.71 ± 0.05 and 0.13 ± 0.03 over 20,000
    # generations, and 0.08 ± 0.02 over 200,000.
    reference: float | None = None


CALIBRATION = {
    "A3": Setting({"condition": "A", "rationality": 3}, 200, 8000),
    "E3": Setting({"condition": "E", "rationality": 3}, 200, 8000),
}
VALIDATION = {
    "C3": Setting({"condition": "C", "rationality": 3}, reference=0.71),
    "D3": Setting({"condition": "D", "rationality": 3}, reference=0.13),
    "D4": Setting({"condition": "D", "rationality": 4, "thin": 10}, 2000, 1400, 0, 0.08),
    "B4-bottleneck": Setting({"condition": "B", "rationality": 4, "bottleneck": 30}, 200, 4000),
    "A2.5-error": Setting({"condition": "A", "rationality": 2.5, "error": 0.1}, 100, 4000, 20_000),
}
SETTINGS = CALIBRATION | VALIDATION
JOB_NAMES = ("random", "classes", "long")


def load_job(directory: Path, name: str, job_name: str) -> xr.Dataset:
    """Return one of the `JOB_NAMES` of the setting `name`. It is simulated once, in `directory`."""
    setting, path = SETTINGS[name], directory / f"{name}-{job_name}.h5"
    options = {"generations": setting.generations, "initial_language": "random"} | {
        "random": {"runs": setting.run_count},
        "classes": {"runs": setting.run_count // len(CLASSES), "initial_language": CLASSES},
        "long": {"runs": 40, "generations": setting.long_generations, "thin": 20},
    }[job_name]
    if not path.exists():
        seed = zlib.crc32(path.name.encode())
        fastevo.evolve(**setting.options | options, seed=seed, threads=1, out=path).close()
    with fastevo.load(path) as result:
        return result[["class_share", "most_probable_language"]].squeeze("condition").load()

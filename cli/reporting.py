"""Naming a command's output files, and reporting the result that it has written."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..plotting.output import save_figure
from ..registry import get_reporter
from ..storage.atomic import FIGURE_FORMATS, find_unique_name, get_checkpoint_directory
from .options import COMMON_OPTIONS
from .tables import print_table

if TYPE_CHECKING:
    from xarray import Dataset

METADATA_KEY = "fastevo"  # in a PNG's text; its value names the result that the figure shows


def choose_result_path(
    stem: str, options: dict[str, Any], plot: bool, reserve: bool = False
) -> Path:
    """Return the option `out`, or else an unused name based on `stem`.

    With `reserve`, jobs that start at the same time get different names.
    """

    def is_in_use(name: str) -> bool:
        if any(Path(name + suffix).exists() for suffix in (".h5", ".png", ".h5.partial")):
            return True
        try:
            if reserve:
                Path(name + ".h5.partial").mkdir()
        except OSError as error:  # an unwritable directory is reported later
            return isinstance(error, FileExistsError)
        return False

    if "out" not in options:
        return Path(find_unique_name(stem, is_in_use) + ".h5")
    out: Path = COMMON_OPTIONS["out"].validate("out", options["out"])
    if out.suffix.lower() in FIGURE_FORMATS:
        raise InputError(
            f"`out` is {out}, but it names the HDF5 result; fastevo plot draws other figures"
        )
    figure_path = out.with_suffix(".png")
    is_new = not (
        options.get("overwrite") or out.exists() or get_checkpoint_directory(out).exists()
    )
    if plot and is_new and figure_path.exists():
        raise InputError(
            f"{figure_path} exists; choose another `out`, or replace it with `overwrite`"
        )
    return out


def _is_figure_of(figure_path: Path, out: Path) -> bool:
    from PIL import Image

    with suppress(OSError, Image.DecompressionBombError), Image.open(figure_path) as image:
        return image.info.get(METADATA_KEY) == out.name
    return False


def _choose_figure_path(out: Path, overwrite: bool) -> Path:
    """Return FILE.png, or FILE-2.png if the first is an image that no command drew for `out`."""

    def is_in_use(stem: str) -> bool:
        path = Path(f"{stem}.png")
        return not overwrite and path.exists() and not _is_figure_of(path, out)

    return Path(find_unique_name(str(out.with_suffix("")), is_in_use) + ".png")


def report_result(result: Dataset, out: Path, plot: bool, quiet: bool, overwrite: bool) -> None:
    """Print the summary of `result`, which is stored in `out`, draw it, and close it."""
    with result:
        is_shard = "shard" in json.loads(result.attrs["parameters"])  # too few runs to summarize
        if not quiet and not is_shard:
            print_table(get_reporter(result.attrs).summarize_result(result))
        print(f"Wrote {out} (seed {result.attrs['seed']})", flush=True)
        if plot and not is_shard:
            path = _choose_figure_path(out, overwrite)
            save_figure(
                get_reporter(result.attrs).plot_result(result), path, {METADATA_KEY: out.name}
            )
            print(f"Wrote {path}")

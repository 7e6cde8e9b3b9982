"""Opening result files."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from ..errors import InputError
from ..options.declarations import File
from .atomic import get_checkpoint_directory
from .dataset import FORMAT_VERSION
from .reader import ResultFileManager

MAX_EAGER_BYTES = 2**26  # a larger result is read lazily


def _open_lazily(path: Path) -> xr.Dataset:
    if not path.is_file():
        if get_checkpoint_directory(path).is_dir():
            raise InputError(f"{path} is unfinished; finish it with: fastevo resume {path}")
        raise InputError(f"there is no file {path}")
    manager = ResultFileManager(path)
    try:
        store = xr.backends.H5NetCDFStore(manager, mode="r")
        result = xr.open_dataset(store, engine="store", cache=False)
    except PermissionError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        manager.close()
        cause = "is truncated or damaged" if h5py.is_hdf5(path) else "is not an HDF5 file"
        raise InputError(f"{path} {cause} ({error})") from None
    version = result.attrs.get("format_version")
    if "simulation" not in result.attrs or version != FORMAT_VERSION:
        result.close()
        is_newer = isinstance(version, np.integer) and version > FORMAT_VERSION
        if is_newer and "fastevo_version" in result.attrs:
            raise InputError(
                f"{path} has format {version}, and this fastevo reads up to {FORMAT_VERSION}: "
                "upgrade it"
            )
        raise InputError(f"{path} is an HDF5 file, but not a result of fastevo")
    for coordinate in result.coords.values():
        if coordinate.ndim < 2:  # or each chunk would read it again
            coordinate.variable.load()
    return result


def list_groups(path: Path) -> list[str]:
    """Return a file's HDF5 groups. fastevo uses none, but a user may have added some."""
    with closing(ResultFileManager(path)) as manager:
        return list(manager.acquire().groups)


def load(file: File) -> xr.Dataset:
    """Open a stored result.

    Parameters
    ----------
    file : path
        An HDF5 file that fastevo wrote, in this version or an earlier one.

    Returns
    -------
    xarray.Dataset
        The result. One above 64 MB is read lazily, so it may exceed memory.

    Examples
    --------
    >>> import fastevo
    >>> _ = fastevo.frontier(meanings=5, noise=2, runs=3, out="small.h5")
    >>> fastevo.load("small.h5").sizes["run"]
    3
    """
    result = _open_lazily(Path(file))
    if result.nbytes <= MAX_EAGER_BYTES:
        with result:
            result.load()
    return result


@contextmanager
def open_result(result: xr.Dataset | File) -> Iterator[xr.Dataset]:
    """Yield `result` if it is a dataset, or else open that file lazily."""
    if isinstance(result, xr.Dataset):
        yield result
    else:
        with _open_lazily(Path(result)) as stored_result:
            yield stored_result

"""Operations on a result of any model."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xarray as xr

from ..errors import InputError
from ..options.declarations import File
from ..registry import BUILT_IN, get_spec, get_stored_spec, load_runner, parse_job
from ..storage.atomic import require_writable
from ..storage.loading import load, open_result
from ..storage.netcdf import save_dataset
from ..storage.provenance import drop_invalid_provenance
from ..storage.streaming import get_run_dims


def save(result: xr.Dataset, out: File, *, overwrite: bool = False) -> None:
    """Store a result as netCDF-4 (HDF5).

    Parameters
    ----------
    result : xarray.Dataset
        A result, a selection from one, or any other dataset.
    out : path
        The file to write. It appears only once it is complete.
    overwrite : bool
        Whether to replace an existing file.

    Returns
    -------
    None

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.frontier(meanings=5, noise=[2, 3], runs=3)
    >>> fastevo.save(result.sel(noise=[3]), "selection.h5")
    >>> fastevo.load("selection.h5").noise.values.tolist()
    [3.0]
    """
    require_writable(Path(out), overwrite)
    dims: tuple[str, ...] = ()
    if {"simulation", "format_version"} <= result.attrs.keys():
        spec = get_stored_spec(result.attrs)
        result, dims = drop_invalid_provenance(result, spec), get_run_dims(result, spec.output_dims)
    save_dataset(result, Path(out), dims)


def export(result: xr.Dataset | File, out: File, *, overwrite: bool = False) -> list[Path]:
    """Write a result as tidy CSV, with one table for each set of dimensions.

    Parameters
    ----------
    result : xarray.Dataset or path
        A result, or its file.
    out : path
        The directory for the tables.
    overwrite : bool
        Whether to replace the tables of an earlier export in that directory.

    Returns
    -------
    list of pathlib.Path
        The tables, which share the column `chain`.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.frontier(meanings=5, noise=2, runs=3)
    >>> [path.name for path in fastevo.export(result, "tables")]
    ['chain.csv']
    """
    from ..storage.csv_export import export_tables

    with open_result(result) as dataset:
        built_in_dims = {dim for name in BUILT_IN for dim in get_spec(name).output_dims}
        spec = get_stored_spec(dataset.attrs)
        return export_tables(dataset, spec, Path(out), overwrite, built_in_dims)


def replay(
    result: xr.Dataset | File, run: int, *, simulation: Any = None, **cell: Any
) -> xr.Dataset:
    """Execute a stored run again, and return the details that are too large to store for all.

    Parameters
    ----------
    result : xarray.Dataset or path
        A result, or its file.
    run : int
        The run's index.
    simulation : Simulation or path, optional
        For a model of your own, that model or its file.
    **cell
        The run's value of each swept parameter. `point` may stand for the columns of a design.

    Returns
    -------
    xarray.Dataset
        The run's variables, checked against the stored ones, and its details.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.evolve(condition="F,G", generations=5, runs=2)
    >>> fastevo.replay(result, 1, condition="G").signal.dims
    ('generation', 'turn')
    """
    from ..execution.replay import replay_stored_run

    with open_result(result) as dataset:
        runner = load_runner(get_stored_spec(dataset.attrs), simulation)
        return replay_stored_run(dataset, runner, run, cell)


def merge(
    files: Iterable[xr.Dataset | File], out: File | None = None, *, overwrite: bool = False
) -> xr.Dataset:
    """Join shards, or results with one seed that together fill a grid.

    Parameters
    ----------
    files : iterable of xarray.Dataset or path
        The results, or their files. No model's code is run.
    out : path, optional
        The file to write. Without it, the merged result is held in memory.
    overwrite : bool
        Whether to replace an existing `out`.

    Returns
    -------
    xarray.Dataset
        A result equal to that of the whole job.

    Examples
    --------
    >>> import fastevo
    >>> options = {"meanings": 5, "noise": 2, "runs": 4, "seed": 1}
    >>> shards = [fastevo.frontier(**options, shard=(number, 2)) for number in (1, 2)]
    >>> fastevo.merge(shards).identical(fastevo.frontier(**options))
    True
    """
    from ..execution.merge import merge_results

    inputs = [files] if isinstance(files, str | os.PathLike | xr.Dataset) else files
    sources = {
        f"result {number}" if isinstance(source, xr.Dataset) else str(source): source
        for number, source in enumerate(inputs, 1)
    }
    if not sources:
        raise InputError("`files` is empty, so there are no results to merge")
    if out is not None:
        merge_results(sources, Path(out), overwrite, parse_job, load_runner)
        return load(out)
    with (
        TemporaryDirectory() as directory,
        merge(sources.values(), Path(directory, "a.h5")) as merged,
    ):
        return merged.load()

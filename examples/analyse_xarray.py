"""Print the frontier at 5,000 games with xarray alone: python analyse_xarray.py frontier.h5"""

import sys

import xarray as xr

with xr.open_dataset(sys.argv[1]) as result:
    # `games` is NaN for a failed run, which compares as False.
    share_converged = (result.games <= 5000).mean("run")
    frontier = result.meanings.where(share_converged >= 0.5).max("meanings")
    print(frontier.to_series().unstack("learning").to_csv(), end="")

"""Print the proportion of converged runs with h5py alone: python analyse_h5py.py frontier.h5"""

import sys

import h5py

with h5py.File(sys.argv[1]) as result:
    converged = result["converged"]  # It is stored as 0 and 1.
    dims = [dim[0].name.lstrip("/") for dim in converged.dims]
    for index, learning in enumerate(result["learning"].asstr()):
        print(learning, converged[:].take(index, dims.index("learning")).mean())

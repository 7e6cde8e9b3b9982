"""Executing jobs on threads or on Dask: progress, verification, resuming and merging."""

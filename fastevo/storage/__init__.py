"""Checkpoints, result files, CSV export and stored provenance."""

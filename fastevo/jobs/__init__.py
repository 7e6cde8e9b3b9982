"""What to run: a model's specification, grids of parameter values, and shards."""

"""The public functions, which find a result's model and hand it to the rooms below."""

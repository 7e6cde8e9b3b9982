"""Users' own models: their signature, identity, loading and execution."""

"""The context model (Nedelcu & Smith 2022)."""

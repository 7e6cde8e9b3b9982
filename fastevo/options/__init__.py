"""Declaring, parsing and validating options."""

"""Assertions on printed tables."""


def assert_table_fits(output, max_width=80):
    """Assert that each table in `output` is at most `max_width` wide, as its rule shows."""
    widths = [len(line) for line in output.splitlines() if line.startswith("─")]
    assert widths and max(widths) <= max_width, output

"""Writing a DataFrame as CSV, so that a spreadsheet evaluates none of its text."""

import pandas as pd

from .csv_text import format_field


def format_csv_table(table: pd.DataFrame) -> bytes:
    """Return the header and rows of `table`, without its index, as UTF-8 CSV."""
    rows = [table.columns, *table.itertuples(index=False)]
    return b"".join(b",".join(map(format_field, row)) + b"\n" for row in rows)

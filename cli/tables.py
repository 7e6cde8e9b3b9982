"""Printing summary tables in a terminal."""

import sys

from ..analysis.summary_table import Table


def print_table(table: Table, text_columns: int = 1) -> None:
    """Print `table`, with its first `text_columns` columns aligned left."""
    from rich import box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table as RichTable

    rich_table = RichTable(
        title=table.title,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        show_edge=False,
        collapse_padding=True,
    )
    for i, name in enumerate(table.header):
        rich_table.add_column(
            name, justify="left" if i < text_columns else "right", overflow="fold"
        )
    for row in table.rows:
        rich_table.add_row(*row)
    # Computed here, since rich takes a third of the printing time to measure a table.
    columns = zip(table.header, *table.rows, strict=False)
    text_width = sum(max(map(cell_len, "\n".join(column).split("\n"))) for column in columns)
    gap_count = len(table.header) - 1
    console = Console(markup=False, highlight=False, emoji=False)
    if not sys.stdout.isatty():  # a file has no width to which to fold numbers
        console.width = min(max(text_width + gap_count, 80), 160)
    if text_width + 2 * gap_count > console.width:
        rich_table.padding = 0  # Narrower gaps are more readable than wrapped numbers.
    console.print(rich_table)
    if table.note.strip():
        console.print(table.note.strip(), style="dim")

"""The summary table that a reporter returns and the commands print."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pandas import DataFrame


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    data: DataFrame | None = None  # The unformatted values, including rows omitted from `rows`.

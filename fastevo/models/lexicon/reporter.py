"""The default table and figure of `frontier` and `trace`."""

from typing import TYPE_CHECKING

from ...analysis.summary_table import Table
from ..base import ModelReporter

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import Dataset

    from ...plotting.sizing import FigureSize


class LexiconReporter(ModelReporter):
    def summarize_result(self, result: Dataset) -> Table:
        from .summary import summarize_result

        return summarize_result(result)

    def plot_result(self, result: Dataset, size: FigureSize = None) -> Figure:
        from .plots import plot_frontier, plot_trace

        if "game" in result.dims:
            return plot_trace(result, size=size)
        return plot_frontier(result, size=size)


REPORTER = LexiconReporter()

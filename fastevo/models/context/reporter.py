"""The default table and figure of `evolve`."""

from typing import TYPE_CHECKING

from ...analysis.summary_table import Table
from ..base import ModelReporter

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import Dataset

    from ...plotting.sizing import FigureSize


class ContextReporter(ModelReporter):
    def summarize_result(self, result: Dataset) -> Table:
        from . import analysis, structure

        return (
            structure.summarize_result(result)
            if structure.has_large_world(result)
            else analysis.summarize_result(result)
        )

    def plot_result(self, result: Dataset, size: FigureSize = None) -> Figure:
        from .plots import plot_evolve
        from .structure import has_large_world
        from .structure_plots import plot_structure

        if "run" in result.dims and has_large_world(result):
            return plot_structure(result, size=size)
        return plot_evolve(result, size)


REPORTER = ContextReporter()

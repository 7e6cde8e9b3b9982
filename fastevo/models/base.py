"""The interface through which a result of any model is summarized and plotted."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from ..analysis.summary_table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import Dataset

    from ..plotting.sizing import FigureSize


class ModelReporter(ABC):
    """Each method imports what it needs, so that a table alone does not import matplotlib."""

    @abstractmethod
    def summarize_result(self, result: Dataset) -> Table: ...

    @abstractmethod
    def plot_result(self, result: Dataset, size: FigureSize = None) -> Figure: ...

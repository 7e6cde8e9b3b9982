"""The default table and figure of a user's model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..analysis.summary_table import Table
from ..jobs.strict_json import parse_json
from ..models.base import ModelReporter

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import Dataset

    from ..plotting.sizing import FigureSize


def _drop_signal_indices(result: Dataset) -> Dataset:
    """Drop the `language` that `score` reads, since a mean of signal indices is no measure."""
    if "language" not in result or "meaning" not in result["language"].dims:
        return result
    from ..models.context.scores import list_world_parameters  # which is slow to import

    is_scored = list_world_parameters(result) and len(result.data_vars) > 1
    return result.drop_vars("language") if is_scored else result


@dataclass
class UserModelReporter(ModelReporter):
    output_dims: frozenset[str]

    def summarize_result(self, result: Dataset) -> Table:
        from ..models.context.user_summary import summarize_user_model

        return summarize_user_model(_drop_signal_indices(result), self.output_dims)

    def plot_result(self, result: Dataset, size: FigureSize = None) -> Figure:
        from ..plotting import declared_plots, default_report

        plot = parse_json(result.attrs["model"]).get("default_plot")
        if plot and (figure := declared_plots.draw_plot(result, self.output_dims, plot, size)):
            return figure
        return default_report.plot_variables(_drop_signal_indices(result), self.output_dims, size)

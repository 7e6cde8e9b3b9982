"""The command that estimates the context model's stationary shares."""

from typing import Any

import fastevo

from ..models.context.options import Evolve
from ..options.declarations import get_option_specs
from ..registry import get_stored_spec
from .options import CELL_OPTIONS, File, add_options, drop_unset
from .tables import print_table

_NAMES = {*get_option_specs(Evolve), "point"}


@add_options({name: option for name, option in CELL_OPTIONS.items() if name in _NAMES})
def stationary(file: File, **cell: Any) -> None:
    """Estimate the context model's long-run class shares.

    The chains need not have settled. Give parameter values to use only part of a sweep.
    """
    from ..models.context.stationary_shares import build_stationary_table
    from ..storage.selection import select_cells

    with fastevo.load(file) as result:
        selection = select_cells(result, get_stored_spec(result.attrs), drop_unset(cell))
        print_table(build_stationary_table(fastevo.estimate_stationary_shares(selection)))

"""The context model's table of languages."""

import math
from typing import Any

from ..analysis.summary_table import Table
from ..models.context.options import Evolve
from ..options.declarations import Parameter, get_option_specs
from .options import add_options, drop_unset
from .tables import print_table

OPTIONS = {
    name: get_option_specs(Evolve)[name] for name in ("features", "alphabet", "prior", "class_bits")
}
INDEX = Parameter("List only the languages with these indices. A large world requires this.", str)


@add_options(OPTIONS | {"index": INDEX})
def languages(**options: Any) -> None:
    """List the context model's languages, with class, prior, structure and cost."""
    from ..models.context import inspection
    from ..models.context.conditions import CLASSES

    table = inspection.languages(**drop_unset(options))
    width = max(6, len(str(table["index"].values.max(initial=0))))
    print(
        f"{'index':>{width}}  {' '.join(table.meaning.values)}  {'class':13}  {'bits':>6}  "
        f"{'prior':9}  structure  cost"
    )
    names = ("index", "language", "language_class", "bits", "prior", "structure", "cost")
    print(
        "\n".join(
            f"{i:{width}}  {name}  {class_name:13}  {bits:6.2f}  {prior:<9.4g}  "
            f"{'–' if math.isnan(structure) else f'{structure:z.2f}':>9}  {cost:.2f}"
            for i, name, class_name, bits, prior, structure, cost in zip(
                *(table[name].values.tolist() for name in names), strict=True
            )
        )
    )
    if "index" in drop_unset(options):
        return
    priors_by_class = {
        name: table.prior.values[table.language_class.values == name] for name in CLASSES
    }
    print()
    print_table(
        Table(
            "",
            ["class", "languages", "prior mass"],
            [
                [name, f"{len(priors):,}", f"{priors.sum():.4g}"]
                for name, priors in priors_by_class.items()
            ],
        )
    )

"""By how much do compositional and hybrid languages outweigh one-feature ones?

python expressive_difference.py heterogeneity.h5    (or larger-world.h5)
"""

import sys

from scipy import stats

import fastevo

result = fastevo.load(sys.argv[1])
means = fastevo.equilibrium(result)
share = result.class_share.where(result.generation >= means.window_start).mean("generation")
expressive = share.sel(language_class=["compositional", "hybrid"]).sum("language_class")
difference = expressive - share.sel(language_class="one-feature")
runs = difference.sizes["run"]
margin = stats.t.ppf(0.975, runs - 1) * difference.std("run", ddof=1) / runs**0.5

for title, table in {
    "compositional + hybrid - one-feature, where settled": difference.mean("run").where(
        means.settled
    ),
    "its 95% margin": margin.where(means.settled),
    "generations needed, where not": means.generations_needed,
}.items():
    print(title)
    print(table.to_series().unstack("rationality").round(2).to_string(), end="\n\n")

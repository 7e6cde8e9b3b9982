"""Print how far each feature is distinguished, where the chains have settled.

python distinguished.py third-feature.h5
"""

import sys

from scipy import stats

import fastevo

result = fastevo.load(sys.argv[1])
means, scores = fastevo.equilibrium_structure(result), fastevo.score(result)
by_chain = scores.distinguished.where(scores.generation >= means.window_start).mean("generation")
difference = by_chain.sel(feature=["first", "second"]).mean("feature") - by_chain.sel(
    feature="third"
)
runs = result.sizes["run"]
margin = stats.t.ppf(0.975, runs - 1) * difference.std("run", ddof=1) / runs**0.5

print("| partners | rationality | first | second | third | how far the third lags |")
print("|---|---|---|---|---|---|")
for condition in means.condition.values:
    for rationality in means.rationality.values:
        cell = {"condition": condition, "rationality": rationality}
        values = ["not settled", "", "", ""]
        if means.settled.sel(cell):
            values = [f"{share:.2f}" for share in by_chain.sel(cell).mean("run").values]
            mean_difference = difference.sel(cell).mean().item()
            values.append(f"{mean_difference:z.3f} ± {margin.sel(cell).item():.3f}")
        print(f"| {condition} | {rationality:g} | {' | '.join(values)} |")

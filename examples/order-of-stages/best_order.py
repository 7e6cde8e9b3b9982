"""Which order and which schedule of stages are best, and why?

python best_order.py order.h5
"""

import sys

import pandas as pd

import fastevo

result = fastevo.load(sys.argv[1])
means = fastevo.convergence(result).squeeze(["meanings", "noise"])
for name in ("share_converged", "share_out_of_budget", "mean_games"):
    staged = means[name].sel(learning="staged").to_series().unstack("stages", sort=False)
    unstaged = means[name].sel(learning="unstaged").isel(order=0, stages=0).to_series()
    print(name, staged.join(unstaged.rename("unstaged")).round(2).to_string(), sep="\n", end="\n\n")

print("The meanings that were active when a run deadlocked, one at a time from 5:")
cell = {"learning": "staged", "stages": "5:19", "frequencies": "zipf:1"}
runs = result.sel(cell).to_dataframe().query("outcome == 'deadlocked'").reset_index()
print(pd.crosstab(runs["order"], runs["active_meanings"]).to_string(), end="\n\n")

print("The mean games in each of those stages, over the first 100 runs:")
replays = {
    (order, run): fastevo.replay(result, run, **cell, order=order).stage_games.to_series()
    for order in result["order"].values.tolist()
    for run in range(min(result.sizes["run"], 100))
    if result.converged.sel(**cell, order=order, run=run)
}
print(
    pd.concat(replays, names=["order", "run"])
    .groupby(["order", "stage"])
    .mean()
    .unstack()
    .round()
    .to_string()
)

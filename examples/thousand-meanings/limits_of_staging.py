"""Where does staging stop being enough?

python limits_of_staging.py thousand.h5
"""

import sys

import fastevo

result = fastevo.load(sys.argv[1]).squeeze("learning")
max_games = int(result.max_games)
frontier = fastevo.tractability(
    result, effort=[max_games // 10**exponent for exponent in (3, 2, 1, 0)]
)
for name in ("frontier", "low", "high"):
    print(name, frontier[name].to_series().unstack("noise").to_string(), sep="\n", end="\n\n")

print("Mean games of the converged runs:")
games = fastevo.convergence(result).mean_games.reindex(meanings=[100, 300, 1000])
print(games.to_series().unstack("noise").round().to_string(), end="\n\n")

print("The largest language's failures, by the meanings that were active:")
failed_runs = result.isel(meanings=-1).to_dataframe().query("not converged")
print(failed_runs.groupby(["outcome", "noise"]).active_meanings.agg(sorted).to_string())

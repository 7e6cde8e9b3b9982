"""How far does the tractability frontier move when languages are compositional?

python compositional_frontier.py [RUNS]
"""

import sys
from pathlib import Path

import fastevo
from fastevo.templates.compositional import compositional

VALUE_COUNTS = [8, 12, 16, 20, 24, 28, 40, 60, 80, 100, 120]  # per feature
run_count = int(sys.argv[1]) if len(sys.argv) > 1 else 40

for features in (1, 2, 3):
    path = Path(f"features-{features}-runs-{run_count}.h5")
    if not path.exists():
        meanings = [count**features for count in VALUE_COUNTS]
        options = {"learning": "unstaged,staged", "runs": run_count, "seed": 1, "out": path}
        compositional(features=features, meanings=meanings, **options)
    result = fastevo.load(path)
    print(f"\nfeatures {features}")
    frontier = fastevo.tractability(result, effort=[5000, 100_000])
    print(frontier[["frontier", "low", "high"]].reset_coords(drop=True).to_dataframe().to_string())
    means = fastevo.convergence(result).assign_coords(meanings=VALUE_COUNTS)
    for name in ("share_converged", "mean_games"):
        table = means[name].rename(meanings="values").to_series().unstack("values")
        print(name, table.round(2).to_string(), sep="\n")

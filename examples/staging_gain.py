"""Does staging still help on a sparse network?

python staging_gain.py sparse-networks.h5
"""

import sys

import fastevo

result = fastevo.load(sys.argv[1]).squeeze("meanings")
means = fastevo.convergence(result)[["share_converged", "share_out_of_budget", "mean_games"]]
gain = fastevo.staging_gain(result)[
    ["share_converged", "share_converged_low", "share_converged_high"]
]
print(means.reset_coords(drop=True).to_dataframe().unstack("learning").round(2).to_string())
print("\nstaged minus unstaged, with its 95% interval")
print(gain.reset_coords(drop=True).to_dataframe().round(2).to_string())

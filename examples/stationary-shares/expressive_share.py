"""Print the stationary expressive share of each condition and rationality, or why there is none.

python expressive_share.py rationality.h5
"""

import sys

import fastevo

shares = fastevo.estimate_stationary_shares(fastevo.load(sys.argv[1]))
cells = shares.drop_dims("language_class").to_dataframe(["condition", "rationality"])
entries = cells.apply(
    lambda cell: (
        cell.reason.partition(":")[0]
        or f"{cell.expressive:.2f} ({cell.expressive_low:.2f}–{cell.expressive_high:.2f})"
    ),
    axis="columns",
)
table = entries.unstack("rationality")
print("| condition | " + " | ".join(f"{value:g}" for value in table.columns) + " |")
print("|---" * (1 + len(table.columns)) + "|")
for condition, row in table.iterrows():
    print(f"| {condition} | " + " | ".join(row) + " |")

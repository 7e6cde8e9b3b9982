"""How does a network change the committed fraction that overturns a convention?

python network_thresholds.py [RUNS] [NETWORK_FILE]
"""

import sys

import networkx as nx
import numpy as np

import fastevo
from fastevo.templates.minority import minority
from fastevo.templates.tipping import tipping

run_count = int(sys.argv[1]) if len(sys.argv) > 1 else 40
generated_networks = [] if len(sys.argv) > 2 else ["complete", "small-world", "scale-free"]
real_network = sys.argv[2] if len(sys.argv) > 2 else nx.karate_club_graph()


def print_thresholds(label, simulation, agents, counts, **options):
    """Sweep whole `counts` of committed agents, so that no fraction is rounded."""
    committed = np.unique(np.round(counts)) / agents
    result = simulation(agents=agents, committed=committed, runs=run_count, seed=1, **options)
    found = fastevo.find_threshold(result, "tipped", "committed")
    interval = f"{found.low.item():.3f} to {found.high.item():.3f}"
    print(
        f"{simulation.__name__}, {label}, {agents} agents: {found.threshold.item():.3f} "
        f"({interval}) {found.reason.item()}"
    )


reader_options = {"network": real_network, "largest_component": True, "unweighted": True}
real_size = minority(**reader_options, games_per_agent=0, runs=1).agents.item()
for simulation, fractions in (
    (minority, np.r_[0:0.01:0.002, 0.01:0.13:0.01]),
    (tipping, np.r_[0.08:0.29:0.01]),
):
    for network in generated_networks:
        print_thresholds(network, simulation, 500, fractions * 500, network=network)
    counts = fractions * real_size
    print_thresholds("complete", simulation, real_size, counts)
    print_thresholds("real", simulation, real_size, counts, **reader_options)

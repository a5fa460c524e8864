"""How often `swathe.verify` flags each fault, with 20 runs a side: `verification.py TRIALS [MODEL [FAULT ...]]`."""

import sys
import time

import networkx as nx
import numpy as np

import swathe

FAULTS = {
    "none": {},
    "100% lost": {"lost_edges": 1},
    "25% lost": {"lost_edges": 0.25},
    "5% lost": {"lost_edges": 0.05},
    "stale halo": {"stale_halo": 1},
    "rate +5%": {"scaled_rate": 0.05},
    "rate +10%": {"scaled_rate": 0.1},
    "shared stream": {"shared_stream": 1},
    "shared sequence": {"shared_sequence": 1},
    "well mixed": {"well_mixed": 0.1},
}
GRAPHS = {"small world": nx.watts_strogatz_graph(1000, 10, 0.1, 1), "scale free": nx.barabasi_albert_graph(1000, 5, 1)}
RANKS = np.arange(1000) // 250


def runs(model, graph, fault, first_seed):
    params = {"graph": graph, "initial": range(50, 1000, 100), "steps": 60}
    split = {"builtin": model, "parts": 4 if fault else 1, "fault": fault}
    return [swathe.simulate(split, params, first_seed + n).trace for n in range(20)]


if __name__ == "__main__":
    trials, model = int(sys.argv[1]), [*sys.argv[2:], "sir"][0]
    graphs = {name: swathe.read_graph(graph) for name, graph in GRAPHS.items()}
    for fault in sys.argv[3:] or FAULTS:
        cells, seconds = [], []
        for name, graph in graphs.items():
            flagged = np.zeros(2)
            for trial in range(trials):
                sides = runs(model, graph, {}, 40 * trial), runs(model, graph, FAULTS[fault], 40 * trial + 20)
                began = time.process_time()
                flagged += [not swathe.verify(graph, *sides, ranks, seed=trial).passed for ranks in (RANKS, None)]
                seconds.append((time.process_time() - began) / 2)
            cells.append(f"{name} {flagged[0] / trials:.2f} with the partition, {flagged[1] / trials:.2f} without")
        print(f"{fault:16}", "; ".join(cells), f"({np.median(seconds):.2f} s)", flush=True)

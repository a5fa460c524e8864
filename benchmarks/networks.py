"""The speed of the network models and of the matrix orders; under `mpiexec -n 2`, that of two ranks against one.

If SWATHE_YARDSTICKS names a folder, its sir.py offers `kernel(starts, neighbours, initial, beta, gamma, steps, seed)`.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from measuring import CHECKOUT, cpu_seconds, yardsticks
from mpi4py import MPI
from scipy import sparse

import swathe
from swathe.campaign.trace_files import write_traces
from swathe.verification.orders import effectiveness, order_of


@numba.njit
def attachments(nodes):
    """Barabasi-Albert with five edges a node; networkx takes a minute for a million."""
    ends = np.zeros(10 * nodes, np.int64)
    for edge in range(5, 5 * nodes):
        ends[2 * edge], ends[2 * edge + 1] = edge // 5, ends[np.random.randint(10 * (edge // 5))]  # noqa: NPY002
    return ends[::2], ends[1::2]


def small_world(nodes):
    random, near = np.random.default_rng(0), np.arange(nodes).repeat(5)
    far = (near + np.tile(np.arange(1, 6), nodes)) % nodes
    return near, np.where(random.random(len(far)) < 0.1, random.integers(nodes, size=len(far)), far)


def setting(ends, nodes):
    graph = swathe.read_graph(sparse.coo_array((np.ones(len(ends[0]), bool), ends), (nodes, nodes)))
    return {"graph": graph, "initial": np.arange(50, nodes, 100), "steps": 100}


def serial():
    [other] = yardsticks("sir")
    for nodes, runs in ((100_000, 20), (1_000_000, 3)):
        params = setting(attachments(nodes), nodes)
        calls = {name: partial(swathe.simulate, name, params) for name in ("sir", "rumour", "cascade")}
        if other:
            graph = params["graph"]
            calls["other"] = partial(other.kernel, graph.starts, graph.neighbours, params["initial"], 0.05, 0.1, 100)
        rows = [{name: cpu_seconds(call, seed) for name, call in calls.items()} for seed in range(runs + 1)]
        times = pd.DataFrame(rows[1:]).mean()  # The first compiles.
        listed = ", ".join(f"{name} {1e3 * seconds:.0f} ms" for name, seconds in times.items())
        print(f"{nodes:,} nodes: {listed}" + (f"; {times['other'] / times['sir']:.2f}x" if other else ""), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        write_traces(path := Path(folder, "t.parquet"), [(0, calls["sir"](0).trace)], {})
        print(f"A trace of a million nodes: {path.stat().st_size / 1e6:.1f} MB")
    reference = pd.read_csv(CHECKOUT / "tests/data/networks/seriation.csv")
    for row in reference.itertuples():
        graph = swathe.read_graph(CHECKOUT / f"tests/data/networks/{row.graph}.edges")
        reference.loc[row.Index, "ratio"] = effectiveness(graph, order_of(graph, row.method)) / row.ME_sym_mean
        reference.loc[row.Index, "seconds"] = cpu_seconds(order_of, graph, row.method)
    print(reference.groupby("method").agg({"ratio": "min", "seconds": "max", "cpu_s": "min"}))


def parallel(world):
    params = setting(small_world(1_000_000), 1_000_000) if world.rank == 0 else {"steps": 100}
    split, times = swathe.partitioned("sir", params, world), np.zeros((6, 2))
    for seed in range(len(times)):
        began = time.perf_counter()
        if world.rank == 0:
            swathe.simulate("sir", params, seed)
        waiting = world.Ibarrier()
        while not waiting.Test():
            time.sleep(0.0002)
        middle = time.perf_counter()
        split(seed, trace=False)
        times[seed] = middle - began, time.perf_counter() - middle
    if world.rank == 0:
        one, all_ranks = times[1:].mean(axis=0)
        print(
            f"{world.size} ranks against 1: {one / all_ranks:.2f}x ({1e3 * all_ranks:.0f} ms against {1e3 * one:.0f})"
        )


if __name__ == "__main__":
    if MPI.COMM_WORLD.size > 1:
        parallel(MPI.COMM_WORLD)
    else:
        serial()

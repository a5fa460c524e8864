import hashlib
import json
import subprocess
import sys
from pathlib import Path

import network_oracle
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import swathe
from swathe import SwatheError

DATA = Path(__file__).parent / "data" / "networks"
RATES = {
    "sir": {"beta": 0.2, "gamma": 0.15},
    "rumour": {"spread": 0.3, "refusal": 0.3, "stifle": 0.2},
    "cascade": {"tolerance": 0.25, "tolerance_sd": 0.15},
}
ON_RANKS = """
import json, socket, swathe, sys, hashlib, numpy as np
from mpi4py import MPI
traces = []
for model, params in json.loads(sys.argv[1]):
    run = swathe.partitioned(model, params, MPI.COMM_WORLD)
    traces += [run(seed).trace for seed in (1, 2)]
hosts = MPI.COMM_WORLD.gather(socket.gethostname())
if hosts: print(json.dumps([len(set(hosts)), [hashlib.sha256(np.asarray(trace)).hexdigest() for trace in traces]]))
"""


def trace(model, params, seed=1, **split):
    return swathe.simulate({"builtin": model} | split, params, seed).trace


@pytest.mark.parametrize("model", RATES)
def test_a_model_equals_its_oracle_whole_and_in_any_parts(model):
    graph = nx.barabasi_albert_graph(130, 2, seed=1)
    graph.add_node(130)
    params = RATES[model] | {"graph": graph, "initial": [3, 70, 129], "steps": 25}
    run, expected = swathe.simulate(model, params, seed=5), np.array(network_oracle.trace(model, graph, params, 5))
    assert np.array_equal(run.trace, expected) and (expected[-1] > 0).sum() > 20
    assert [values.tolist() for values in run.series.values()] == [
        (expected == n).sum(axis=1).tolist() for n in range(len(run.series))
    ]
    curve = np.diff((expected == 1).sum(axis=1), prepend=0) if model == "cascade" else (expected == 1).sum(axis=1)
    assert run.outputs == pytest.approx(
        {"final_size": (expected[-1] > 0).mean(), "peak": curve.max(), "peak_step": curve.argmax()}
        | {name: values[-1] for name, values in run.series.items()}
    )
    for parts, partition in ((2, "blocks"), (5, "metis"), (4, np.random.default_rng(0).integers(3, size=131))):
        assert trace(model, params, 5, parts=parts, partition=partition) == run.trace


@pytest.mark.parametrize("name", ["scale_free_500", "small_world_500"])
def test_sir_matches_graph_tool(name):
    reference = pd.read_csv(DATA / f"sir_{name}.csv")
    params = {
        "graph": swathe.read_graph(DATA / f"{name}.edges"),
        "initial": range(50, 500, 100),
        "steps": len(reference) - 1,
    }
    ours = np.array([list(swathe.simulate("sir", params, seed).series.values()) for seed in range(1000)])
    for state, values in zip("SIR", ours.transpose(1, 0, 2), strict=True):
        error = np.sqrt(values.var(axis=0, ddof=1) / len(values) + reference[f"{state}_sd"] ** 2 / 4000)
        assert (np.abs(values.mean(axis=0) - reference[f"{state}_mean"]) <= 4 * error).all()


def on_ranks(launcher, ranks):
    """The number of hosts. Faulty runs, too, must be the same over MPI as within one process."""
    params, fault = {"nodes": 300, "initial": 5, "steps": 20}, {"lost_edges": 0.3, "stale_halo": 0.5, "well_mixed": 0.2}
    cases = [({"builtin": name, "partition": "metis"}, params | rates) for name, rates in RATES.items()]
    expected = [trace(model["builtin"], values, seed) for model, values in cases for seed in (1, 2)]
    expected += [trace("sir", params, seed, parts=ranks, fault=fault) for seed in (1, 2)]
    cases.append(({"builtin": "sir", "fault": fault}, params))
    printed = subprocess.check_output([*launcher, "-n", str(ranks), sys.executable, "-c", ON_RANKS, json.dumps(cases)])
    hosts, digests = json.loads(printed)
    assert digests == [hashlib.sha256(np.asarray(run)).hexdigest() for run in expected]
    return hosts


@pytest.mark.parametrize("ranks", [1, 3, *(pytest.param(count, marks=pytest.mark.slow) for count in (2, 4))])
def test_real_ranks_give_the_serial_trace(ranks):
    assert on_ranks(["mpiexec"], ranks) == 1


def test_two_slurm_nodes_give_the_serial_trace(slurm):
    assert on_ranks(["env", "MPIR_CVAR_CH4_NETMOD=ofi", "srun", "--mpi=pmi2", "-N", "2"], 2) == 2


def test_each_fault_does_what_it_says():
    line = {"graph": nx.path_graph(8), "beta": 1, "gamma": 0, "initial": [0], "steps": 10}

    def arrivals(**fault):
        return (np.asarray(trace("sir", line, parts=2, fault=fault)) == 0).sum(axis=0).tolist()

    assert arrivals(lost_edges=0, stale_halo=0, well_mixed=0, scaled_rate=0, shared_stream=0) == list(range(8))
    assert arrivals(lost_edges=1) == [0, 1, 2, 3, 11, 11, 11, 11]
    assert arrivals(stale_halo=1) == [0, 1, 2, 3, 5, 6, 7, 8]
    assert arrivals(scaled_rate=-1) == [0, *[11] * 7]
    mixed = [np.asarray(trace("sir", line, seed, parts=2, fault={"well_mixed": 0.5}))[4] for seed in range(200)]
    assert np.mean(mixed, axis=0) == pytest.approx([1, 1, 1, 1, 0.25, 0.25, 0.25, 0.25], abs=0.1)
    twins = {"graph": nx.disjoint_union(*[nx.cycle_graph(40)] * 2), "initial": [0, 40], "beta": 0.5, "steps": 20}
    for fault, alike in (({}, False), ({"shared_stream": 1}, True), ({"shared_sequence": 1}, True)):
        assert np.array_equal(*np.split(np.asarray(trace("sir", twins, parts=2, fault=fault)), 2, axis=1)) == alike


@pytest.mark.slow
def test_a_faulty_run_is_never_reused_or_accepted_as_correct(project):
    project.write("g.csv", "from,to\n" + "".join(f"n{n},n{n + 1}\n" for n in range(9)))
    project.change(fixed={"graph": {"file": "g.csv"}, "initial": ["n0"], "gamma": 0}, parameters={"beta": [0.9, 1]})
    faulty = project.change(model={"builtin": "sir", "parts": 2, "fault": {"lost_edges": 1}}).run()
    project.change(model={"builtin": "sir", "parts": 2})
    assert "nothing to accept" in project.swathe("accept")[1]
    correct = project.run()
    assert (faulty["final_size"].tolist(), correct["final_size"].tolist()) == ([0.5, 0.5], [1, 1])
    assert faulty["seed"].equals(correct["seed"])
    with pytest.raises(SwatheError, match=r"fixed.graph: write a file as \{file: g.csv\}"):
        project.change(fixed={"graph": "g.csv"}).run()


@pytest.mark.parametrize("leaves", [2**14 - 1, pytest.param(2**14, marks=pytest.mark.slow)])
def test_a_hub_counts_all_its_infected_neighbours(leaves):
    graph, params = nx.star_graph(leaves), {"beta": 1e-4, "gamma": 0.001, "initial": range(1, leaves + 1), "steps": 3}
    expected = network_oracle.trace("sir", graph, params, 2)
    assert np.array_equal(trace("sir", params | {"graph": graph, "initial": list(params["initial"])}, 2), expected)
    assert expected[1][0] == 1

"""Every feature through each interface, small and ten times larger, beside the peers that are installed.

Each figure is the wall time of a whole process, imports included, with kernels already compiled.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from measuring import CHECKOUT, timed

import swathe
from swathe.study.documents import read_yaml

PEERS = {"Mesa": "mesa", "NDlib": "ndlib", "graph-tool": "graph_tool", "SALib": "SALib"}
PEERS |= {
    "OpenTURNS": "openturns",
    "EMA Workbench": "ema_workbench",
    "pyABC": "pyabc",
    "sbi": "sbi",
    "Optuna": "optuna",
}
BOX = {f"x{n}": {"min": 0, "max": 1} for n in range(6)}
MODEL = """
import math, random

def run(p, seed):
    y = math.sin(4 * p["x0"]) + 2 * p["x1"] * p["x2"] + math.exp(p["x3"] - p["x0"]) + 0.1 * p["x4"]
    return {"y": y + random.Random(seed).gauss(0, 0.1)}

def run_series(p, seed):
    draws, level, course = random.Random(seed), 10, []
    for _ in range(30):
        level += level * (0.1 + 0.4 * p["x0"]) * (1 - level / (100 + 200 * p["x1"])) + draws.gauss(0, 0.3 + p["x2"])
        course.append(level)
    return {"size": course}

def run_batch(p, seeds):
    import numpy as np

    y = np.sin(4 * p["x0"]) + 2 * p["x1"] * p["x2"] + np.exp(p["x3"] - p["x0"]) + 0.1 * p["x4"]
    return {"y": y + 0.35 * (seeds / 2**31 - 0.5)}
"""
DIRECTLY = ["swathe", "run", "--results", "direct"]


def python(code):
    return [sys.executable, "-c", f"import numpy as np, pandas as pd, swathe\n{code}"]


def workflow(**study):
    Path("study.yaml").write_text(json.dumps(study))
    Path("model.py").write_text(MODEL)
    Path("config").mkdir()
    shutil.copytree(CHECKOUT / "envs", "envs")
    shutil.copy(CHECKOUT / "Snakefile", ".")
    Path("config/config.yaml").write_text("studies: [study.yaml]")
    return ["snakemake", "--cores", "all", "--quiet", "all"]


def python_model(size, kind="sobol", batch=False, **more):
    designs = {"main": {"kind": kind, "size": size}}
    model = {"python": "model.py:run_batch", "batch": True} if batch else {"python": "model.py:run"}
    return workflow(model=model, parameters=BOX, designs=designs, **more)


def runs_table(size):
    exec(MODEL, model := {})
    rows = pd.DataFrame(np.random.default_rng(size).random((size, len(BOX))), columns=list(BOX))
    rows["y"] = [model["run"](row, seed)["y"] for seed, row in enumerate(rows.to_dict("records"))]
    rows.to_csv("runs.csv", index=False)
    return {"main": {"kind": "runs", "path": "runs.csv"}}


def edge_list(nodes):
    nx.write_edgelist(nx.powerlaw_cluster_graph(nodes, 4, 0.3, seed=nodes), "graph.edges", data=False)
    return {"graph": {"file": "graph.edges"}, "initial": nodes // 100}


def campaign(runs):
    yield "workflow", python_model(runs)
    yield "swathe run", DIRECTLY
    yield "swathe status", ["swathe", "status"]
    yield "swathe retry", ["swathe", "retry"]
    yield "Campaign.table", python("swathe.Campaign('study.yaml').table('runs/main')")
    yield "swathe replay", ["swathe", "replay", "--run", runs // 2]
    yield "swathe plan", ["swathe", "plan", "--results", "fresh", "--pilot-seconds", 1]
    Path("model.py").write_text(f"{MODEL}# An edit.")
    yield "swathe accept", ["swathe", "accept"]
    yield "EMA Workbench", ["ema", runs]


def mesa_campaign(runs):
    model = {"mesa": "mesa.examples.basic.schelling.model:Schelling", "steps": 20, "reporters": ["pct_happy"]}
    parameters, designs = {"homophily": [0.3, 0.5, 0.7, 0.9]}, {"main": {"kind": "factorial"}}
    yield "workflow", workflow(model=model, parameters=parameters, designs=designs, replicates=runs // 4)
    yield "swathe run", DIRECTLY
    yield "Mesa", ["schelling", runs]


def heatbugs(ticks):
    yield "Python", python(f"swathe.simulate('heatbugs', dict(bug_count=300, ticks={ticks}), 1)")


def civil_violence(days):
    yield "Python", python(f"swathe.simulate('civil_violence', dict(lattice_size=40, citizens=1120, days={days}), 1)")
    yield "Mesa", ["epstein", days]


def epidemics(nodes):
    """Reading the graph, and ten runs of 100 steps."""
    fixed, designs = edge_list(nodes), {"main": {"kind": "factorial"}}
    setting = f"p = dict(graph=swathe.read_graph('graph.edges'), initial={fixed['initial']})"
    yield "Python", python(f"{setting}\nfor seed in range(10): swathe.simulate('sir', p, seed)")
    yield "workflow", workflow(model="sir", fixed=fixed, parameters={"beta": [0.05]}, designs=designs, replicates=10)
    yield "graph-tool", ["graph_tool_sir", nodes]
    if nodes <= 50_000:
        yield "NDlib", ["ndlib_sir", nodes]


def covering(pairs):
    """Nine parameters with two constraints, and about this many pairs of levels."""
    space = {name: list(range(round((pairs / 36) ** 0.5))) for name in "abcdefghi"}
    rules, designs = ["a + b > c", "d != e"], {"main": {"kind": "covering"}}
    command = workflow(model={"python": "model.py:run"}, parameters=space, constraints=rules, designs=designs)
    yield "Python", python(f"swathe.cover({space}, 2, constraints={rules})")
    yield "command", ["swathe", "cover", "study.yaml", "-o", "rows.csv"]
    yield "swathe coverage", ["swathe", "coverage", "study.yaml", "rows.csv"]
    yield "workflow", [*command, "--until", "generate_design"]


def sensitivity(runs):
    yield "workflow", workflow(parameters=BOX, designs=runs_table(runs), sensitivity={})
    yield "command", ["swathe", "sensitivity", "study.yaml", "--runs", "runs.csv", "--outputs", "y", "-o", "out"]
    yield "Python", python(f"swathe.sensitivity_indices({BOX}, pd.read_csv('runs.csv'), 'y')")
    if runs <= 1000:  # It takes minutes on 3,000.
        yield "OpenTURNS", ["chaos", runs]
    yield "SALib", ["hdmr", runs]


def saltelli(size):
    yield "workflow", python_model(size, "saltelli", batch=True, replicates=2, sensitivity={})
    yield "swathe run", DIRECTLY
    yield "SALib", ["saltelli", size]


def prediction(runs):
    """Fitting to these runs, and answering for a hundred times as many settings."""
    outcomes = {"high": {"value": "y", "above": 2}, "y": "y"}
    yield "workflow", workflow(parameters=BOX, designs=runs_table(runs), prediction={"outcomes": outcomes})
    yield "fit_predictor", python("swathe.fit_predictor('study.yaml', 'runs.csv')")
    pd.DataFrame(np.random.default_rng(0).random((100 * runs, 6)), columns=list(BOX)).to_csv("new.csv", index=False)
    yield "command", ["swathe", "predict", "study.yaml", "new.csv", "-o", "answers.csv"]
    yield "Python", python("swathe.predict('study.yaml', pd.read_csv('new.csv'))")


def verification(nodes):
    fixed = edge_list(nodes) | {"steps": 50}
    params = fixed | {"graph": swathe.read_graph("graph.edges")}
    for side in range(2):
        np.save(f"{side}.npy", [np.asarray(swathe.simulate("rumour", params, 20 * side + n).trace) for n in range(20)])
    study = {"parameters": {"spread": [0.05]}, "designs": {"main": {"kind": "factorial"}}}
    compare = {"candidate": {"builtin": "rumour", "parts": 3}}
    yield "workflow", workflow(model="rumour", fixed=fixed, **study, verification={"compare": compare})
    tables = [f"results/study/verification/sides/{side}.parquet" for side in ("reference", "candidate")]
    for table, name in zip(tables, ("0.csv", "1.csv"), strict=True):
        pd.read_parquet(table).to_csv(name, index=False)
    yield "command", ["swathe", "verify", "graph.edges", "0.npy", "1.npy", "--level", 0.01]
    yield "command, CSV", ["swathe", "verify", "graph.edges", "0.csv", "1.csv"]
    yield "Python", python("swathe.verify(swathe.read_graph('graph.edges'), np.load('0.npy'), np.load('1.npy'))")


def detector(nodes):
    options = {
        "faults": {"lost_edges": [0.3, 0.6], "stale_halo": [1]},
        "hardest": 5,
        "withheld": 0,
        "runs": 5,
        "jobs": 1,
    }
    study = {"parameters": {"graph": ["random"]}, "designs": {"main": {"kind": "factorial"}}}
    study["verification"] = {"detector": options | {"frames": 10, "orders": ["BEA_TSP"], "candidates": 2}}
    yield "workflow", workflow(model={"builtin": "sir", "parts": 2}, fixed={"nodes": nodes, "initial": 5}, **study)


def calibration(runs):
    """Three parameters, and a series of 30 steps."""
    exec(MODEL, model := {})
    space, names = {name: BOX[name] for name in ("x0", "x1", "x2")}, ["x0", "x1", "x2"]
    observed = model["run_series"](dict.fromkeys(names, 0.4), 0)
    pd.DataFrame(observed).to_csv("observed.csv", index_label="step")
    section = {"observed": "observed.csv", "runs": runs}
    yield "workflow", workflow(model={"python": "model.py:run_series"}, parameters=space, calibration=section)
    yield "swathe run", DIRECTLY
    rows = pd.DataFrame(np.random.default_rng(runs).random((runs, 3)), columns=names)
    rows["size"] = [model["run_series"](row, seed)["size"] for seed, row in enumerate(rows.to_dict("records"))]
    rows.assign(step=[range(30)] * runs).explode(["size", "step"]).to_csv("runs.csv", index_label="run")
    yield "command", ["swathe", "calibrate", "study.yaml", "--runs", "runs.csv", "-o", "out"]
    yield "Python", python("swathe.calibrate('study.yaml', pd.read_csv('runs.csv'))")
    yield "pyABC", ["calibrate_pyabc", runs]
    if runs <= 1000:
        yield "sbi", ["calibrate_sbi", runs]


def adaptive(runs):
    designs = {"main": {"kind": "adaptive", "runs": runs, "goal": {"maximise": "y"}}}
    yield "workflow", workflow(model={"python": "model.py:run"}, parameters=BOX, designs=designs)
    yield "swathe run", DIRECTLY
    yield "Optuna", ["optuna_search", runs]


def scenarios(runs):
    """Four policies, with two replicates."""
    space, designs = BOX | {"x4": [0, 1, 2, 3]}, {"main": {"kind": "sobol", "size": runs // 8}}
    study = {"designs": designs, "replicates": 2, "scenarios": {"by": "x4", "outputs": "y", "better": "lower"}}
    yield "workflow", workflow(model={"python": "model.py:run"}, parameters=space, **study)
    yield "swathe run", DIRECTLY
    pd.read_parquet("direct/study/runs/main.parquet").to_csv("runs.csv", index=False)
    yield "command", ["swathe", "scenarios", "study.yaml", "--runs", "runs.csv", "-o", "out"]
    yield "Python", python("swathe.scenario_tables('study.yaml', pd.read_csv('runs.csv'))")


def comparison(runs):
    """So many runs a side, each with a series of 30 steps. The candidate has other random numbers."""
    designs, model = {"main": {"kind": "sobol", "size": runs // 4}}, {"python": "model.py:run_series"}
    compare = {"candidate": {"python": "port.py:run_series"}, "runs": 4}
    Path("port.py").write_text(MODEL.replace("Random(seed), 10", "Random(seed + 1), 10"))
    yield "workflow", workflow(model=model, parameters=BOX, designs=designs, verification={"compare": compare})
    yield "swathe run", DIRECTLY
    exec(MODEL, code := {})
    for side in range(2):
        rows = pd.DataFrame(np.random.default_rng(0).random((runs // 4, 6)).repeat(4, axis=0), columns=list(BOX))
        rows["size"] = [code["run_series"](row, 2 * n + side)["size"] for n, row in enumerate(rows.to_dict("records"))]
        rows.assign(step=[range(30)] * runs).explode(["size", "step"]).to_csv(f"{side}.csv", index_label="run")
    yield "command", ["swathe", "compare", "0.csv", "1.csv", "--parameters", *BOX, "--level", 0.01]
    yield "Python", python(f"swathe.compare(pd.read_csv('0.csv'), pd.read_csv('1.csv'), {list(BOX)})")


def r_program(runs):
    shutil.copy(CHECKOUT / "examples/r/model.R", ".")
    study = read_yaml(CHECKOUT / "examples/r/study.yaml")
    study = {key: study[key] for key in ("model", "parameters", "fixed") if key in study}
    yield "workflow", workflow(**study, designs={"main": {"kind": "sobol", "size": runs}})
    yield "swathe run", DIRECTLY


def netlogo(runs):
    """With the tests' stand-in for BehaviorSpace, whose own time is left out."""
    sys.path.append(str(CHECKOUT / "tests"))
    from behaviorspace import NLOGO, write_table

    Path("Town.nlogo").write_text(NLOGO, encoding="utf-8")
    yield "swathe init", ["swathe", "init", ".", "--from", "Town.nlogo"]
    study = read_yaml(path := Path("study.yaml")) | {"designs": {"main": {"kind": "sobol", "size": runs // 4}}}
    path.write_text(json.dumps({key: value for key, value in study.items() if key != "sensitivity"}))
    yield "swathe export", ["swathe", "export"]
    yield "Python", python("swathe.export_experiment('study.yaml', 'again.xml')")
    for experiment in Path().glob("experiment*.xml"):
        write_table(experiment, Path("tables", f"{experiment.stem}.csv"))
    yield "workflow", ["snakemake", "--cores", "all", "--quiet", "all"]
    yield "swathe run", DIRECTLY


SIZES = {campaign: 20_000, mesa_campaign: 100, heatbugs: 20_000, civil_violence: 20, epidemics: 50_000}
SIZES |= {covering: 10_000, sensitivity: 300, saltelli: 1024, prediction: 500, verification: 2000, detector: 300}
SIZES |= {calibration: 500, adaptive: 100, scenarios: 4000, comparison: 400, r_program: 1000, netlogo: 1000}


def interpreter_with(module, interpreters):
    check = f"import importlib.util as u; exit(not u.find_spec('{module}'))"
    return next((path for path in interpreters if not subprocess.run([path, "-c", check]).returncode), None)


def measure(feature, size, peers):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for label, command in feature(size):
            if label not in PEERS:
                yield label, *timed(*command)
            elif peers.get(label):
                yield label, *timed(peers[label], CHECKOUT / "benchmarks/peers.py", *command)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help=", ".join(feature.__name__ for feature in SIZES))
    parser.add_argument("--peers", nargs="*", default=[], help="further Python interpreters to seek the peers in")
    parser.add_argument("--warm", action="store_true", help="the kernels are compiled, so make no first pass")
    options = parser.parse_args()
    interpreters = [*(os.path.abspath(shutil.which(name)) for name in options.peers), sys.executable]
    peers = {label: interpreter_with(module, interpreters) for label, module in PEERS.items()}
    print("Peers not found:", ", ".join(label for label, path in peers.items() if not path) or "none")
    print(f"swathe --help: {min(timed('swathe', '--help')[0] for _ in range(3)):.2f} s")
    for feature, size in SIZES.items():
        if feature.__name__ in (options.features or [feature.__name__]):
            options.warm or list(measure(feature, size, {}))
            rows = [(scale, *row) for scale in (size, 10 * size) for row in measure(feature, scale, peers)]
            table = pd.DataFrame(rows, columns=["size", feature.__name__, "seconds", "MB"])
            print(table.pivot_table(index=feature.__name__, columns="size", sort=False).round(2), flush=True)

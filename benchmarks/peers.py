"""The peers' side of features.py, on the files in the working folder: `peers.py JOB SIZE`."""

import os
import sys

import numpy as np

NAMES = [f"x{n}" for n in range(6)]
PROBLEM = {"num_vars": 6, "names": NAMES, "bounds": [[0, 1]] * 6}
sys.path.insert(0, os.getcwd())


def experiment(**params):
    from model import run

    return run(params, 1)


def ema(runs):
    import ema_workbench as ema

    model = ema.Model("model", function=experiment)
    model.uncertainties, model.outcomes = [ema.RealParameter(name, 0, 1) for name in NAMES], [ema.ScalarOutcome("y")]
    with ema.MultiprocessingEvaluator(model) as evaluator:
        ema.save_results(evaluator.perform_experiments(runs), "ema.tar.gz")


def schelling(runs):
    import mesa
    import pandas as pd
    from mesa.examples.basic.schelling.model import Schelling

    levels = {"homophily": [0.3, 0.5, 0.7, 0.9]}
    rows = mesa.batch_run(Schelling, levels, None, iterations=runs // 4, max_steps=19, display_progress=False)
    pd.DataFrame(rows).to_csv("mesa.csv")


def epstein(days):
    """Similar rules, with a shorter sight."""
    from mesa.examples.advanced.epstein_civil_violence.model import EpsteinCivilViolence

    model = EpsteinCivilViolence()
    for _ in range(days):
        model.step()


def ndlib_sir(nodes):
    import networkx as nx
    from ndlib.models.epidemics import SIRModel
    from ndlib.models.ModelConfig import Configuration

    graph = nx.read_edgelist("graph.edges", nodetype=int)
    for seed in range(10):
        model, configuration = SIRModel(graph, seed), Configuration()
        for name, value in {"beta": 0.05, "gamma": 0.1, "fraction_infected": 0.01}.items():
            configuration.add_model_parameter(name, value)
        model.set_initial_status(configuration)
        model.iteration_bunch(101, node_status=False)


def graph_tool_sir(nodes):
    from graph_tool import Graph
    from graph_tool.dynamics import SIRState

    graph = Graph(np.loadtxt("graph.edges", int), directed=False)
    for seed in range(10):
        first = graph.new_vp("int32_t", np.random.default_rng(seed).permutation(nodes) < nodes // 100)
        state = SIRState(graph, beta=0.05, gamma=0.1, s=first)
        for _ in range(100):
            state.iterate_sync()
            np.bincount(state.get_state().a)


def chaos(runs):
    """One sparse fit of degree 5, with no choice of metamodel and no intervals."""
    import openturns as ot

    table, inputs = np.loadtxt("runs.csv", delimiter=",", skiprows=1), ot.JointDistribution([ot.Uniform(0, 1)] * 6)
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * 6)
    terms = ot.FixedStrategy(basis, basis.getEnumerateFunction().getBasisSizeFromTotalDegree(5))
    selection = ot.LeastSquaresStrategy(ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut()))
    fit = ot.FunctionalChaosAlgorithm(table[:, :6], table[:, 6:], inputs, terms, selection)
    fit.run()
    print([ot.FunctionalChaosSobolIndices(fit.getResult()).getSobolTotalIndex(n) for n in range(6)])


def hdmr(runs):
    from SALib.analyze import hdmr

    table = np.loadtxt("runs.csv", delimiter=",", skiprows=1)
    print(hdmr.analyze(PROBLEM, table[:, :6], table[:, 6])["ST"])


def saltelli(size):
    """In memory, with no store and no report."""
    from model import run
    from SALib.analyze.sobol import analyze
    from SALib.sample.sobol import sample

    rows = [dict(zip(NAMES, row, strict=True)) for row in sample(PROBLEM, size, calc_second_order=False).tolist()]
    means = np.array([(run(row, 2 * n)["y"] + run(row, 2 * n + 1)["y"]) / 2 for n, row in enumerate(rows)])
    print(analyze(PROBLEM, means, calc_second_order=False)["ST"])


def calibrate(method, runs):
    from calibration_peers import PEERS
    from model import run_series

    def model(params, seed):
        return {f"size{step}": size for step, size in enumerate(run_series(params, seed)["size"])}

    observed = {
        f"size{step:.0f}": size for step, size in np.loadtxt("observed.csv", delimiter=",", skiprows=1).tolist()
    }
    PEERS[method]({name: {"min": 0, "max": 1} for name in NAMES[:3]}, model, observed, runs, 10_000)


def calibrate_pyabc(runs):
    calibrate("pyabc", runs)


def calibrate_sbi(runs):
    calibrate("sbi", runs)


def optuna_search(runs):
    """With its default sampler."""
    import optuna
    from model import run

    def objective(trial):
        return run({name: trial.suggest_float(name, 0, 1) for name in NAMES}, trial.number)["y"]

    optuna.create_study(direction="maximize").optimize(objective, runs)


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]))

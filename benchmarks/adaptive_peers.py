"""Other tools on the TEST functions of adaptive_functions.py, with 150 runs: `adaptive_peers.py TOOL... >> peers.csv`.

It needs optuna, botorch and hetgpy, and not swathe. A line has the tool, function, seed, error and CPU seconds.
"""

import contextlib
import io
import sys
import time
import warnings
from functools import partial
from itertools import product

import numpy as np
from adaptive_functions import TEST, minimum, truth
from scipy.stats import qmc

RUNS, START, SEEDS = 150, 30, 10


def with_optuna(sampler, function, random, seed):
    """One run at a time, which is to its advantage."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))

    def objective(trial):
        point = [trial.suggest_float(f"x{n}", 0, 1) for n in range(function.dimensions)]
        return function.run(np.array([point]), random)[0]

    study.optimize(objective, RUNS)
    return function.mean(np.array([list(study.best_params.values())]).T)[0] - minimum(function)


def with_botorch(function, random, seed):
    """Noisy expected improvement in batches of 8, and then the minimum of the posterior mean."""
    import torch
    from botorch.acquisition import PosteriorMean, qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    box = torch.tensor([[0.0], [1.0]], dtype=torch.double).repeat(1, function.dimensions)
    values = function.run(points := qmc.Sobol(function.dimensions, seed=seed).random(START), random)
    while True:
        model = SingleTaskGP(torch.tensor(points), -torch.tensor(values)[:, None])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        if len(points) >= RUNS:
            best = optimize_acqf(PosteriorMean(model), box, 1, 10, 1024)[0].numpy()
            return function.mean(best.T)[0] - minimum(function)
        worth = qLogNoisyExpectedImprovement(model, torch.tensor(points))
        new = optimize_acqf(worth, box, 8, 4, 256, options={"maxiter": 50})[0].numpy()
        points, values = np.vstack([points, new]), np.append(values, function.run(new, random))


def with_hetgpy(function, random, seed):
    """The least integrated variance, a replicate or a new setting, tuned again after every 8 runs."""
    from hetgpy import hetGP
    from hetgpy.IMSE import IMSPE_optim

    def fitted():
        model = hetGP()
        model.mleHetGP(points, values, covtype="Matern5_2", settings={"checkHom": False})
        return model

    values = function.run(points := qmc.Sobol(function.dimensions, seed=seed).random(START), random)
    while len(points) < RUNS:
        model = fitted()
        for _ in range(8):
            control = {"tol_dist": 1e-4, "tol_diff": 1e-4, "multi_start": 5, "maxit": 50}
            new = IMSPE_optim(model, 0, control=control, seed=int(random.integers(2**31)))["par"].reshape(1, -1)
            points, values = np.vstack([points, new]), np.append(values, function.run(new, random))
            model.update(new, values[-1:], maxit=0)
    everywhere, means = truth(function)
    return np.sqrt(np.mean((fitted().predict(everywhere)["mean"] - means) ** 2))


PEERS = {
    "optuna": ("minimise", partial(with_optuna, "TPESampler")),
    "optuna-gp": ("minimise", partial(with_optuna, "GPSampler")),
    "botorch": ("minimise", with_botorch),
    "hetgpy": ("fit", with_hetgpy),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for seed, tool in product(range(SEEDS), sys.argv[1:]):
        goal, peer = PEERS[tool]
        for name, function in TEST[goal].items():
            began = time.process_time()
            try:
                with contextlib.redirect_stdout(io.StringIO()):
                    error = peer(function, np.random.default_rng(seed), seed)
            except Exception as failure:
                print(f"{tool} failed on {name}: {failure!r}", file=sys.stderr)
                error = np.nan
            print(f"{tool},{name},{seed},{error},{time.process_time() - began:.1f}", flush=True)

"""The learners that cross-validation chooses among."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from threadpoolctl import ThreadpoolController

from swathe.surrogates.chaos import fit_chaos
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.functions import Function, KernelSum, Network, Quadratic, Regression, magnified
from swathe.surrogates.gaussian_process import fit_matern, fit_product
from swathe.surrogates.trees import Trees

SVR_TUNING_ROWS = 400
SVR_OPTIONS = {"gamma": (0.1, 0.3, 1, 3, 8), "C": (1, 10, 100), "epsilon": (0.01, 0.05, 0.2)}
EPOCHS, MAX_STEPS, MIN_STEPS = 120, 15_000, 1200
ANNEALING = ((3e-3, 0.4), (1e-3, 0.3), (3e-4, 0.2), (5e-5, 0.1))  # Learning rates, and their shares of the epochs.
THREAD_POOLS = ThreadpoolController()


class Learner(NamedTuple):
    train: Callable[[Encoder, Floats, Floats, int], Function]  # From inputs, standardised targets and a seed.
    most_rows: int  # It learns from no more.
    least_rows: int = 0  # It is not tried on fewer.
    smooth: bool = True  # Its derivatives mean something.
    flattens: bool = False  # It understates weak effects, even where it predicts well.
    per_target: bool = False
    narrow: bool = False  # It is too slow for many targets, parameters or named levels.
    magnifies: bool = False  # It also gets the columns that stretch the ends of each range.
    averaged: bool = False  # Its fits vary so much that the folds' are averaged at any size.


@contextmanager
def one_thread() -> Iterator[None]:
    """A fit must not depend on the number of cores."""
    with THREAD_POOLS.limit(limits=1):
        yield


@one_thread()
def fit(learner: Learner, encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Regression:
    """The targets, a column each, must be on comparable scales."""
    offset, fine = targets.mean(axis=0), encoder.fine & learner.magnifies
    scale = float((targets - offset).std()) or 1.0
    groups = np.hsplit((targets - offset) / scale, targets.shape[1] if learner.per_target else 1)
    parts = [learner.train(encoder, magnified(inputs, fine), group, seed) for group in groups]
    return Regression(parts, fine, offset, scale)


def flat(targets: Floats) -> Floats:
    """As scikit-learn wants them."""
    return targets[:, 0] if targets.shape[1] == 1 else targets


def _quadratic(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Quadratic:
    ridge = RidgeCV(np.logspace(-6, 4, 11)).fit(Quadratic.terms(inputs), targets)
    return Quadratic(ridge.coef_.T, ridge.intercept_)


def _svr(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> KernelSum:
    """The metamodel of Fonoberova et al., tuned one option at a time on a quarter of the rows, held out."""
    rows, width = min(len(targets), SVR_TUNING_ROWS), inputs.shape[1]
    training, held = slice(max(1, rows // 4), rows), slice(max(1, rows // 4))

    def machine(options: dict[str, float], rows: slice) -> KernelSum:
        svr = SVR(**options | {"gamma": options["gamma"] / width}).fit(inputs[rows], targets[rows, 0])
        scales = np.full(width, svr.gamma**-0.5)
        return KernelSum("Gaussian", scales, svr.support_vectors_, svr.dual_coef_.T, svr.intercept_.item())

    def error(options: dict[str, float]) -> float:
        return float(((machine(options, training)(inputs[held]) - targets[held]) ** 2).mean())

    best = {"C": 10.0, "epsilon": 0.05, "gamma": 1.0}
    for name, values in SVR_OPTIONS.items():
        best = min((best | {name: value} for value in values), key=error)
    return machine(best, slice(None))


def _extra_trees(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Trees:
    trees = ExtraTreesRegressor(50, min_samples_leaf=2 + len(inputs) // 10_000, random_state=seed)
    return Trees.of_forest(trees.fit(inputs, flat(targets)))


def _boosted_trees(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Trees:
    size = {"max_iter": min(250, 60 + len(inputs) // 20), "max_leaf_nodes": min(63, 6 + len(inputs) // 100)}
    trees = HistGradientBoostingRegressor(**size, min_samples_leaf=5, early_stopping=False, random_state=seed)
    return Trees.of_boosting(trees.fit(inputs, flat(targets)))


def _neural_network(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Network:
    rows = len(inputs)
    batch = 256 if rows > 5000 else 64
    epochs = np.clip(EPOCHS * rows / batch, MIN_STEPS, MAX_STEPS) * batch / rows
    network = MLPRegressor(
        hidden_layer_sizes=(64, 64, 64), alpha=min(0.05, 10 / rows), batch_size=min(batch, rows), warm_start=True
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for stage, (rate, share) in enumerate(ANNEALING):  # Each call starts the optimiser afresh at its rate.
            count = max(1, round(share * epochs))
            network.set_params(learning_rate_init=rate, max_iter=count, n_iter_no_change=10**9)
            network.set_params(random_state=np.random.RandomState([seed, stage]))
            network.fit(inputs.astype(np.float32), flat(targets).astype(np.float32))
    return Network(network.coefs_, network.intercepts_)


# The slowest come first, and so start first.
LEARNERS = {
    "neural network": Learner(_neural_network, 10**6, 300, magnifies=True, averaged=True),
    "product-kernel process": Learner(fit_product, 2500, narrow=True),
    "sparse chaos": Learner(fit_chaos, 4000, per_target=True, narrow=True),
    "Gaussian process": Learner(fit_matern, 4000),
    "SVR": Learner(_svr, 3000, per_target=True, narrow=True),
    "boosted trees": Learner(_boosted_trees, 10**6, 30, smooth=False, per_target=True, averaged=True),
    "extra trees": Learner(_extra_trees, 200_000, smooth=False, flattens=True, averaged=True),
    "quadratic": Learner(_quadratic, 50_000, smooth=False, magnifies=True),
}

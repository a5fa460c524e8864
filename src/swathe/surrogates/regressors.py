"""Regressors to choose among. Each fits several centred targets at once, from features within -1..1."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from swathe.surrogates.features import Floats
from swathe.surrogates.gaussian_process import mean_at, tune

BLOCK = 2**12
TUNING_ROWS = 300
EPOCHS, MAX_STEPS, MIN_STEPS = 120, 15_000, 1200
ANNEALING = ((3e-3, 0.4), (1e-3, 0.3), (3e-4, 0.2), (5e-5, 0.1))  # Learning rates, and their shares of the epochs.


class Candidate(NamedTuple):
    fit: Callable[[Floats, Floats, int], Any]
    edges: bool  # Whether it gets the features that magnify the ends of each range.
    rows: range  # The sizes of training design at which it is tried.


def _quadratic(inputs: Floats, targets: Floats, seed: int) -> Any:
    terms = PolynomialFeatures(2 if inputs.shape[1] <= 40 else 1, include_bias=False)
    return make_pipeline(terms, RidgeCV(np.logspace(-6, 4, 11))).fit(inputs[:50_000], targets[:50_000])


def _gaussian_process(inputs: Floats, targets: Floats, seed: int) -> Any:
    """Its mean alone, which is all that is needed and takes no n x n matrix to store."""
    tuning = tune(inputs[:TUNING_ROWS], targets[:TUNING_ROWS])
    return KernelRidge(alpha=max(tuning.noise, 1e-8), kernel=tuning.kernel).fit(inputs, targets)


def _extra_trees(inputs: Floats, targets: Floats, seed: int) -> Any:
    trees = ExtraTreesRegressor(50, min_samples_leaf=2 + len(inputs) // 10_000, random_state=seed)
    return trees.fit(inputs, flat(targets))


def _boosted_trees(inputs: Floats, targets: Floats, seed: int) -> Any:
    size = {"max_iter": min(250, 60 + len(inputs) // 20), "max_leaf_nodes": min(63, 6 + len(inputs) // 100)}
    trees = HistGradientBoostingRegressor(**size, min_samples_leaf=5, early_stopping=False, random_state=seed)
    return MultiOutputRegressor(trees).fit(inputs, targets)


def _neural_network(inputs: Floats, targets: Floats, seed: int) -> Any:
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
    return network


def regress(member: Any, features: Floats) -> Floats:
    """A column for each target."""
    if isinstance(member, KernelRidge):
        return mean_at(member.kernel, member.X_fit_, member.dual_coef_, features).reshape(len(features), -1)
    precision = np.float32 if isinstance(member, MLPRegressor) else float
    blocks = (features[start : start + BLOCK].astype(precision) for start in range(0, len(features), BLOCK))
    return np.concatenate([member.predict(block) for block in blocks]).reshape(len(features), -1).astype(float)


def contenders(losses: Mapping[str, Floats]) -> list[str]:
    """The candidates that are not clearly worse than the leader on the same rows, the leader first."""
    names = sorted(losses, key=lambda name: losses[name].mean())
    gaps = {name: losses[name] - losses[names[0]] for name in names}
    return [name for name, gap in gaps.items() if len(gap) < 30 or gap.mean() <= 2.5 * gap.std() / np.sqrt(len(gap))]


def flat(targets: Floats) -> Floats:
    return targets[:, 0] if targets.shape[1] == 1 else targets


CANDIDATES = {
    "quadratic": Candidate(_quadratic, True, range(10**9)),
    "Gaussian process": Candidate(_gaussian_process, False, range(4001)),
    "extra trees": Candidate(_extra_trees, False, range(300_000)),
    "boosted trees": Candidate(_boosted_trees, False, range(100, 10**9)),
    "neural network": Candidate(_neural_network, True, range(300, 10**9)),
}

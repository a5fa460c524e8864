"""The learners that come from scikit-learn."""

from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.svm import SVR
from sklearn.tree import ExtraTreeRegressor
from threadpoolctl import ThreadpoolController

from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.forests import grow, out_of_bag
from swathe.surrogates.functions import KernelSum, Quadratic
from swathe.surrogates.trees import Trees

SVR_OPTIONS = {"gamma": (0.1, 0.3, 1, 3, 8), "C": (1, 10, 100), "epsilon": (0.01, 0.05, 0.2)}
OPENMP = ThreadpoolController().select(user_api="openmp")


def fit_quadratic(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Quadratic:
    ridge = RidgeCV(np.logspace(-6, 4, 11)).fit(Quadratic.terms(inputs), targets)
    return Quadratic(ridge.coef_.T, ridge.intercept_)


def tune_svr(encoder: Encoder, inputs: Floats, targets: Floats, rough: dict[str, float] | None) -> dict[str, float]:
    """One option at a time, on a quarter of the rows, held out."""
    test_rows = max(1, len(inputs) // 4)

    @cache
    def error(**options: float) -> float:
        machine = fit_svr(encoder, inputs[test_rows:], targets[test_rows:], options)
        return float(((machine(inputs[:test_rows]) - targets[:test_rows]) ** 2).mean())

    best = rough or {"C": 10.0, "epsilon": 0.05, "gamma": 1.0}
    for name, values in SVR_OPTIONS.items():
        best = min((best | {name: value} for value in values), key=lambda options: error(**options))
    return best


def fit_svr(encoder: Encoder, inputs: Floats, targets: Floats, options: dict[str, float]) -> KernelSum:
    """The metamodel of Fonoberova et al."""
    width = inputs.shape[1]
    svr = SVR(**options | {"gamma": options["gamma"] / width}, tol=options["epsilon"] / 5).fit(inputs, targets[:, 0])
    scales = np.full(width, svr.gamma**-0.5)
    return KernelSum("Gaussian", scales, svr.support_vectors_, svr.dual_coef_.T, svr.intercept_.item())


def fit_extra_trees(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Trees:
    options = {"n_estimators": 50, "bootstrap": False, "min_samples_leaf": 2 + len(inputs) // 10_000}
    return Trees.of_trees(grow(ExtraTreeRegressor, inputs, targets, seed, **options).trees)  # type: ignore[arg-type]


def fit_boosted_trees(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Trees:
    size = {"max_iter": min(250, 60 + len(inputs) // 20), "max_leaf_nodes": min(63, 6 + len(inputs) // 100)}
    trees = HistGradientBoostingRegressor(**size, min_samples_leaf=5, early_stopping=False, random_state=seed)
    with OPENMP.limit(limits=1):  # This limit is each thread's own.
        return Trees.of_boosting(trees.fit(inputs, targets[:, 0]))


def fit_sizes(inputs: Floats, sizes: Floats, seed: int) -> tuple[Trees, Floats]:
    """A smooth model of positive values in any unit, and for each row what the trees that did not see it say."""
    unit, leaf = sizes.mean() or 1, 20 + len(sizes) // 5000
    grown = grow(ExtraTreeRegressor, inputs, sizes / unit, seed, n_estimators=50, bootstrap=True, min_samples_leaf=leaf)
    model, unseen = Trees.of_trees(grown.trees), unit * out_of_bag(grown, inputs)
    return replace(model, divisor=model.divisor / unit), np.where(np.isnan(unseen), sizes, unseen)

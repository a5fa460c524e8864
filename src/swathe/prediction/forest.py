"""The random forest of Olsen, Raunak and Kuhn (2023): one for each outcome."""

import warnings
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold, ParameterGrid, ParameterSampler, StratifiedKFold

from swathe.expressions import Columns
from swathe.learning.features import plain
from swathe.learning.samples import Samples
from swathe.prediction.measures import skill
from swathe.prediction.targets import Target
from swathe.space.region import Space

Forest: TypeAlias = RandomForestClassifier | RandomForestRegressor
PAPER_GRID = {
    "n_estimators": [200, 288, 377, 466, 555, 644, 733, 822, 911, 1000],
    "max_features": [2, None],  # The paper's 7 is all of its parameters.
    "max_depth": list(range(10, 111, 10)),
    "min_samples_split": [2, 5, 10],
    "min_samples_leaf": [1, 2, 4],
    "bootstrap": [True, False],
}
PAPER_CANDIDATES, PAPER_FOLDS = 100, 10
QUICK_GRID = {"max_features": [0.3, 0.6, None], "min_samples_leaf": [1, 4]}
QUICK_ROWS, QUICK_TREES, TREES = 5000, 20, 100


def forest_inputs(space: Space, columns: Columns) -> NDArray[np.float32]:
    """Trees take values closer than 1e-7 for equal, so each parameter's smallest usual value is brought near 1."""
    matrix = plain(space, columns)
    return (matrix * _magnifiers(space)).clip(-1e38, 1e38).astype(np.float32)


def _magnifiers(space: Space) -> NDArray[np.float64]:
    sizes = np.abs(plain(space, space.at_quantiles(np.linspace([0.0] * len(space.names), 1, 33))))
    return 2.0 ** -np.floor(np.log2(np.where(sizes > 1e-12 * sizes.max(axis=0), sizes, 1).min(axis=0).clip(max=1)))


def paper_candidates(seed: int) -> list[dict[str, Any]]:
    return list(ParameterSampler(PAPER_GRID, PAPER_CANDIDATES, random_state=seed))


def search_share(
    space: Space, training: Samples, target: Target, *, part: int, parts: int, seed: int, cores: int
) -> pd.DataFrame:
    """The cross-validated score of each of one share of the paper's candidates."""
    numbers = [] if target.note else list(range(part, PAPER_CANDIDATES, parts))
    inputs, truth = _examples(space, training, target)
    folds, candidates = _folds(target, truth, seed) if numbers else [], paper_candidates(seed)

    def score(settings: dict[str, Any], taught: NDArray[np.int64], held: NDArray[np.int64]) -> float:
        forest = _forest(target, settings, seed, inputs).fit(inputs[taught], truth[taught])
        return skill(target, truth[held], forest.predict(inputs[held]))

    found = Parallel(cores, prefer="threads")(delayed(score)(candidates[n], *fold) for n in numbers for fold in folds)
    scores = pd.DataFrame(np.reshape(found, (len(numbers), len(folds)))).mean(axis=1)
    return pd.DataFrame({"candidate": numbers, "score": scores})


def _folds(target: Target, truth: NDArray[Any], seed: int) -> list[Any]:
    splitter, most = (KFold, len(truth) // 2) if target.is_number else (StratifiedKFold, max(target.counts))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A class with fewer settings than folds.
        return list(splitter(max(2, min(PAPER_FOLDS, most)), shuffle=True, random_state=seed).split(truth, truth))


def fit_forest(space: Space, training: Samples, target: Target, seed: int, searched: pd.DataFrame | None) -> Forest:
    """With the best of the paper's candidates if they were searched, and otherwise after a cheap search."""
    inputs, truth = _examples(space, training, target)
    if searched is None:
        settings = _quick_search(inputs, truth, target, seed) | {"n_estimators": TREES}
    else:
        ranked = searched.sort_values(["score", "candidate"], ascending=[False, True])
        settings = paper_candidates(seed)[int(ranked["candidate"].iloc[0])]
    return _forest(target, settings, seed, inputs).fit(inputs, truth)


def _quick_search(inputs: NDArray[np.float32], truth: NDArray[Any], target: Target, seed: int) -> dict[str, Any]:
    order = np.random.default_rng(seed).permutation(len(truth))
    taught, held = np.split(order[: 3 * QUICK_ROWS], [min(QUICK_ROWS, 2 * len(order) // 3)])

    def score(settings: dict[str, Any]) -> float:
        forest = _forest(target, settings | {"n_estimators": QUICK_TREES}, seed, inputs)
        forest.fit(inputs[taught], truth[taught])
        return float(np.nan_to_num(skill(target, truth[held], forest.predict(inputs[held]))))

    return dict(max(ParameterGrid(QUICK_GRID), key=score))


def _examples(space: Space, training: Samples, target: Target) -> tuple[NDArray[np.float32], NDArray[Any]]:
    usable, truth = target.truth(training)
    return forest_inputs(space, training.columns)[usable], truth


def _forest(target: Target, settings: dict[str, Any], seed: int, inputs: NDArray[np.float32]) -> Forest:
    if settings["max_features"] == 2:
        settings = settings | {"max_features": min(2, inputs.shape[1])}
    return (RandomForestRegressor if target.is_number else RandomForestClassifier)(**settings, random_state=seed)

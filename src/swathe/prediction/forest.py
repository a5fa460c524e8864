"""The random forest of Olsen, Raunak and Kuhn (2023): one for each outcome."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold, ParameterGrid, ParameterSampler, StratifiedKFold

from swathe.prediction.measures import Prediction, skill
from swathe.prediction.targets import Target
from swathe.space.expressions import Columns
from swathe.space.parameters import steadied
from swathe.space.region import Space
from swathe.surrogates.features import Floats, plain
from swathe.surrogates.samples import Samples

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
FEW_ROWS = 100
RANK_KNOTS = 1025


def forest_inputs(space: Space, columns: Columns, ranked: Mapping[int, Floats]) -> NDArray[np.float32]:
    """Trees take values closer than 1e-7 for equal, so each parameter's smallest usual value is brought near 1."""
    matrix = plain(space, columns)
    with np.errstate(over="ignore"):
        inputs = (matrix * _magnifiers(space)).clip(-1e38, 1e38).astype(np.float32)
    for column, knots in ranked.items():
        inputs[:, column] = np.interp(matrix[:, column], knots, np.arange(len(knots)))
    return inputs


def ranked_columns(space: Space, training: Samples) -> dict[int, Floats]:
    """The columns whose values float32 would merge or overflow on, each with knots that take it to ranks."""
    ranked, shares = {}, np.linspace(0, 1, RANK_KNOTS)
    inputs = forest_inputs(space, training.columns, {})
    for column, values in enumerate(plain(space, training.columns).T):
        distinct, firsts = np.unique(values, return_index=True)
        places = np.unique(np.rint(shares * (len(distinct) - 1)).astype(int))
        held = inputs[firsts[places], column].astype(float)
        if np.abs(held).max() > 1e30 or (np.diff(held) <= 1e-7).sum() > 0.01 * len(held):
            ranked[column] = distinct[places]
    return ranked


def ask_forest(forest: Forest, target: Target, inputs: NDArray[np.float32]) -> Prediction:
    if target.is_number:
        return Prediction(target.bounds.clip(target.units.restored(forest.predict(inputs))[:, None])[:, 0])
    if target.names:
        votes = forest.predict(inputs)
    else:
        votes = np.zeros((len(inputs), len(target.classes)))
        votes[:, forest.classes_] = forest.predict_proba(inputs)
    return Prediction(votes.argmax(axis=1), votes)


class Examples(NamedTuple):
    target: Target
    inputs: NDArray[np.float32]
    truth: NDArray[Any]
    taught: NDArray[Any]  # What the trees are fitted to.

    @classmethod
    def of(cls, space: Space, training: Samples, target: Target) -> "Examples":
        usable, truth = target.truth(training)
        inputs = forest_inputs(space, training.columns, ranked_columns(space, training))[usable]
        if target.is_number:  # Rounded, or the last bits, which differ between units, would decide among equal splits.
            return cls(target, inputs, truth, steadied(target.units.standard(truth.astype(float))))
        return cls(target, inputs, truth, target.shares(training)[usable] if target.names else truth)

    def fit(self, settings: dict[str, Any], seed: int, rows: NDArray[np.int64] | slice) -> Forest:
        if settings["max_features"] == 2:
            settings = settings | {"max_features": min(2, self.inputs.shape[1])}
        kind = RandomForestRegressor if self.target.outcome.kind == "number" else RandomForestClassifier
        return kind(**settings, random_state=seed).fit(self.inputs[rows], self.taught[rows])

    def score(self, settings: dict[str, Any], seed: int, taught: NDArray[np.int64], held: NDArray[np.int64]) -> float:
        prediction = ask_forest(self.fit(settings, seed, taught), self.target, self.inputs[held])
        return skill(self.target, self.truth[held], prediction.answer)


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
    examples = Examples.of(space, training, target) if numbers else None
    folds, candidates = _folds(target, examples.truth, seed) if examples else [], paper_candidates(seed)
    found = Parallel(cores, prefer="threads")(
        delayed(Examples.score)(examples, candidates[n], seed, *fold) for n in numbers for fold in folds
    )
    scores = pd.DataFrame(np.reshape(found, (len(numbers), len(folds)))).mean(axis=1)
    return pd.DataFrame({"candidate": numbers, "score": scores})


def _folds(target: Target, truth: NDArray[Any], seed: int) -> list[Any]:
    splitter, most = (KFold, len(truth) // 2) if target.is_number else (StratifiedKFold, max(target.counts))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A class with fewer settings than folds.
        return list(splitter(max(2, min(PAPER_FOLDS, most)), shuffle=True, random_state=seed).split(truth, truth))


def fit_forest(space: Space, training: Samples, target: Target, seed: int, searched: pd.DataFrame | None) -> Forest:
    """With the best of the paper's candidates if they were searched, and otherwise after a cheap search."""
    examples = Examples.of(space, training, target)
    if searched is None:
        settings = _quick_search(examples, seed) | {"n_estimators": TREES}
    else:
        ranked = searched.sort_values(["score", "candidate"], ascending=[False, True])
        settings = paper_candidates(seed)[int(ranked["candidate"].iloc[0])]
    return examples.fit(settings, seed, slice(None))


def _quick_search(examples: Examples, seed: int) -> dict[str, Any]:
    order = np.random.default_rng(seed).permutation(len(examples.truth))
    splits = [np.split(order[: 3 * QUICK_ROWS], [min(QUICK_ROWS, 2 * len(order) // 3)])]
    if len(order) < FEW_ROWS:  # A third of so few would choose nearly at random, so each third has its turn.
        splits = [[np.setdiff1d(order, held), held] for held in np.array_split(order, 3)]

    def score(settings: dict[str, Any]) -> float:
        quick = settings | {"n_estimators": QUICK_TREES}
        return float(np.nansum([examples.score(quick, seed, taught, held) for taught, held in splits]))

    return dict(max(ParameterGrid(QUICK_GRID), key=score))

"""Fitting the random forest of Olsen, Raunak and Kuhn (2023): one for each outcome."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from swathe.prediction.predictor import Forest
from swathe.prediction.tally import skill
from swathe.prediction.targets import Target
from swathe.space.parameters import steadied
from swathe.space.region import Space
from swathe.surrogates.features import plain, ranked
from swathe.surrogates.forests import grow, impurity_importances
from swathe.surrogates.samples import Samples, fold_keys, folds_of, lots
from swathe.surrogates.threads import in_threads
from swathe.surrogates.trees import Trees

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
Split = tuple[np.ndarray, np.ndarray]  # The rows to learn from, and those held out.


class ForestTraining:
    def __init__(self, space: Space, training: Samples, target: Target, seed: int) -> None:
        usable, self._truth = target.truth(training)
        self._target, self._seed, self._keys = target, seed, fold_keys(space, training.columns)[usable]
        self._order = np.lexsort([training.keys[usable], lots(self._keys, "folds")])
        self._ranks, self._distinct = ranked(plain(space, training.columns)[usable])
        self._fitted = target.label_frequencies(training)[usable] if target.names else self._truth
        if target.is_number:  # Rounded, or the last bits, which differ between units, would decide among equal splits.
            self._fitted = steadied(target.units.standard(self._truth))

    def _candidates(self) -> list[dict[str, Any]]:
        return list(ParameterSampler(PAPER_GRID, PAPER_CANDIDATES, random_state=self._seed))

    def search(self, part: int, parts: int, cores: int) -> pd.DataFrame:
        """The cross-validated score of each of one part of the paper's candidates."""
        numbers, candidates, splits = (
            range(part, PAPER_CANDIDATES, parts),
            self._candidates(),
            self._splits(PAPER_FOLDS),
        )
        scores = in_threads(lambda n: self._score(candidates[n], splits), numbers, cores)
        return pd.DataFrame({"candidate": numbers, "score": scores})

    def fit(self, searched: pd.DataFrame | None) -> Forest:
        """With the best of the paper's candidates if they were searched, and otherwise after a cheap search."""
        if searched is None:
            # A third of a few settings would choose nearly at random, so then each third has its turn.
            splits = self._splits(3)[: 3 if len(self._keys) < FEW_ROWS else 1]
            splits = [(training[:QUICK_ROWS], test[: 2 * QUICK_ROWS]) for training, test in splits]
            options = max(
                ParameterGrid(QUICK_GRID), key=lambda o: self._score(o | {"n_estimators": QUICK_TREES}, splits)
            )
            options = options | {"n_estimators": TREES}
        else:
            best = searched.sort_values(["score", "candidate"], ascending=[False, True])["candidate"].iloc[0]
            options = self._candidates()[int(best)]
        forest = self._grow(options, self._order)
        thresholds = forest.trees.thresholds.astype(np.float32).astype(float)
        for column, values in enumerate(self._distinct):
            splits = forest.trees.columns == column
            thresholds[splits] = np.interp(thresholds[splits], np.arange(len(values)), values)
        return forest._replace(trees=replace(forest.trees, thresholds=thresholds))

    def _grow(self, options: dict[str, Any], rows: np.ndarray) -> Forest:
        if options["max_features"] == 2:
            options = options | {"max_features": min(2, self._ranks.shape[1])}
        fitted, options = self._fitted[rows], {"bootstrap": True} | options
        if self._target.outcome.kind == "number":
            grown = grow(DecisionTreeRegressor, self._ranks[rows], fitted, self._seed, **options)
            return Forest(Trees.of_trees(grown.trees), impurity_importances(grown))
        grown = grow(DecisionTreeClassifier, self._ranks[rows], fitted, self._seed, **options)
        return Forest.of_classes(
            Trees.of_trees(grown.trees), np.unique(fitted), self._target, impurity_importances(grown)
        )

    def _splits(self, count: int) -> list[Split]:
        fold = folds_of(self._keys, count)[self._order]
        return [(self._order[fold != number], self._order[fold == number]) for number in np.unique(fold)]

    def _score(self, options: dict[str, Any], splits: list[Split]) -> float:
        truth, answers = np.concatenate([self._truth[test] for _, test in splits]), []
        for training, test in splits:
            forest = self._grow(options, training)
            answers.append(forest.predict(self._target, self._ranks[test]).answer)
        return skill(self._target, truth, np.concatenate(answers))

"""The paper's classifiers of single pictures, scored by nested cross-validation over configurations."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from sklearn.model_selection import GroupKFold, ParameterGrid, ParameterSampler
from sklearn.tree import DecisionTreeClassifier

from swathe.surrogates.forests import grow
from swathe.surrogates.threads import in_threads
from swathe.verification.options import MEASURES

FOLDS = 5
THREADED_CELLS = 10**6  # With fewer, threads would only wait for each other.
SHARED_GRID: dict[str, list[Any]] = {
    "max_depth": [3, 5, 7, None],
    "min_samples_split": [10, 25, 50],  # Table 1 also has 1 and None, which scikit-learn refuses.
    "criterion": ["gini", "entropy"],
    "min_samples_leaf": [1, 2, 5, 10],
    "max_features": ["sqrt", "log2"],
    "min_impurity_decrease": [0.0, 0.01, 0.05, 0.1],
}
LEARNERS = {
    "tree": SHARED_GRID | {"splitter": ["best", "random"]},
    "forest": SHARED_GRID | {"n_estimators": [25, 50, 75, 100]},
}


class Examples(NamedTuple):
    """A slot is a faulty configuration with its matching correct runs."""

    features: NDArray[np.float32]
    faulty: NDArray[np.bool_]
    slots: NDArray[np.int64]

    def take(self, rows: NDArray[Any]) -> "Examples":
        return Examples(*(part[rows] for part in self))


def splits(slots: NDArray[np.int64], seed: int) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    folds = GroupKFold(min(FOLDS, len(np.unique(slots))), shuffle=True, random_state=seed)
    yield from folds.split(slots, groups=slots)


def detect(known: Examples, withheld: Examples, candidates: int | str, seed: int, cores: int) -> pd.DataFrame:
    """For each learner and outer fold, the scores on its held-out slots and on the withheld kind of fault."""
    rows = []
    for name, grid in LEARNERS.items():
        count = len(ParameterGrid(grid)) if isinstance(candidates, str) else min(candidates, len(ParameterGrid(grid)))
        sampled = list(ParameterSampler(grid, count, random_state=seed))
        for fold, (train, held_out) in enumerate(splits(known.slots, seed)):
            training = known.take(train)
            threads = cores if known.features.size > THREADED_CELLS else 1
            accuracies = in_threads(partial(_cross_validated, training, seed), sampled, threads)
            calls = _classifier(training, sampled[np.argmax(accuracies)], seed)
            for test, (features, faulty, _) in (("in sample", known.take(held_out)), ("withheld", withheld)):
                if len(faulty):
                    rows.append({"learner": name, "test": test, "fold": fold} | scores_of(faulty, calls(features)))
    return pd.DataFrame(rows)


def scores_of(faulty: NDArray[np.bool_], called: NDArray[np.bool_]) -> dict[str, float]:
    scores = precision_recall_fscore_support(faulty, called, average="binary", zero_division=np.nan)
    return dict(zip(MEASURES, (accuracy_score(faulty, called), *scores[:3]), strict=True))


def _cross_validated(examples: Examples, seed: int, options: dict[str, Any]) -> float:
    folds = ((examples.take(train), examples.take(held_out)) for train, held_out in splits(examples.slots, seed))
    return float(
        np.mean([(_classifier(one, options, seed)(other.features) == other.faulty).mean() for one, other in folds])
    )


def _classifier(examples: Examples, options: dict[str, Any], seed: int) -> Callable[[Any], NDArray[np.bool_]]:
    """A forest if the options give it a size, and else one tree."""
    options = {"n_estimators": 1, "bootstrap": "n_estimators" in options} | options
    trees = grow(DecisionTreeClassifier, examples.features, examples.faulty, seed, **options).trees
    return lambda features: np.sum([tree.predict(np.float32(features)) for tree in trees], axis=0).argmax(axis=1) == 1

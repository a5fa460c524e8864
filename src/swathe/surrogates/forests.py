"""Forests of scikit-learn's trees. Its own forests spend longer on bookkeeping than a small design's tree takes."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from swathe.surrogates.features import Floats, Mask


class Grown(NamedTuple):
    trees: list[Any]  # Of `sklearn.tree._tree.Tree`.
    unseen: list[Mask]  # For each, the rows that its bootstrap sample left out.


def grow(
    kind: type, inputs: np.ndarray, targets: Any, seed: int, *, n_estimators: int, bootstrap: bool, **options: Any
) -> Grown:
    """`kind` is the class of tree, which takes the `options`."""
    inputs, random, grown = np.ascontiguousarray(inputs, np.float32), np.random.RandomState(seed), Grown([], [])
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for _ in range(n_estimators):
            draws = np.bincount(random.randint(len(inputs), size=len(inputs)), minlength=len(inputs))
            weights = draws.astype(float) if bootstrap else None
            grown.trees.append(kind(**options, random_state=random).fit(inputs, targets, weights, False).tree_)
            grown.unseen.append((draws == 0) & bootstrap)
    return grown


def out_of_bag(grown: Grown, inputs: Floats) -> Floats:
    """For each row that a regression forest learnt from, the mean over the trees that did not see it; NaN if none."""
    inputs = np.ascontiguousarray(inputs, np.float32)
    sums = sum(t.predict(inputs).reshape(len(inputs), -1) * unseen[:, None] for t, unseen in zip(*grown, strict=True))
    with np.errstate(invalid="ignore"):
        return sums / np.sum(grown.unseen, axis=0)[:, None]


def impurity_importances(grown: Grown) -> Floats:
    """Each input's share of the gain from splitting."""
    gains = np.sum([tree.compute_feature_importances() for tree in grown.trees], axis=0)
    return gains / (gains.sum() or 1)

"""The learners that cross-validation chooses among."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from swathe.surrogates.chaos import fit_chaos
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.functions import Function, Regression, magnified
from swathe.surrogates.gaussian_process import fit_matern, fit_product, tune_matern, tune_product
from swathe.surrogates.uneven_tuning import fit_uneven

UNEVEN = "uneven process"
ROUGH_ROWS = 150
Tunings = dict[tuple[Any, bytes], Any]  # By learner and rows.


class Learner(NamedTuple):
    # From inputs, standardised targets, and a seed, or what `tune` has given, or the replicates that it `weighs`.
    train: Callable[[Encoder, Floats, Floats, Any], Function]
    most_rows: int  # It learns from no more.
    least_rows: int = 0  # It is not tried on fewer.
    tune: Callable[[Encoder, Floats, Floats, Any], Any] | None = None  # The last is a rough result, or None.
    tuning_rows: int = 400
    smooth: bool = True  # Its derivatives mean something.
    flattens: bool = False  # It understates weak effects, even where it predicts well.
    per_target: bool = False
    narrow: bool = False  # It is too slow for many targets, parameters or named levels.
    magnifies: bool = False  # It also gets the columns that stretch the ends of each range.
    averaged: bool = False  # Its fits vary so much that the folds' are averaged at any size.
    weighs: bool = False  # It allows for unequal replicates and noise.
    on_request: bool = False  # It enters only a race in which it is to go first.


def fit(
    learner: Learner,
    encoder: Encoder,
    inputs: Floats,
    targets: Floats,
    seed: int,
    tunings: Tunings,
    replicates: tuple[np.ndarray, Floats] | None = None,
) -> Regression:
    """The targets, a column each, must be on comparable scales. Fits that start with the same rows share a tuning."""
    fine, parts = encoder.fine & learner.magnifies, []
    inputs, (offset, scale) = magnified(inputs, fine), _offset_and_scale(targets)
    for columns in np.split(np.arange(targets.shape[1]), targets.shape[1] if learner.per_target else 1):
        given = _tuned(learner, encoder, inputs, targets[:, columns], tunings) if learner.tune else seed
        if learner.weighs:
            counts, variances = replicates or (np.ones(len(targets)), np.zeros(targets.shape))
            given = counts, variances[:, columns] / scale**2
        parts.append(learner.train(encoder, inputs, (targets - offset)[:, columns] / scale, given))
    return Regression(parts, fine, offset, scale)


def _tuned(learner: Learner, encoder: Encoder, inputs: Floats, targets: Floats, tunings: Tunings) -> Any:
    """The search starts from its result on fewer rows, where its steps are cheap."""
    assert learner.tune
    inputs, targets = inputs[: learner.tuning_rows], targets[: learner.tuning_rows]
    if (key := (learner.tune, inputs.tobytes() + targets.tobytes())) not in tunings:
        few, (offset, scale) = slice(ROUGH_ROWS), _offset_and_scale(targets)
        rough = _tuned(learner, encoder, inputs[few], targets[few], tunings) if len(inputs) > 1.4 * ROUGH_ROWS else None
        tunings[key] = learner.tune(encoder, inputs, (targets - offset) / scale, rough)
    return tunings[key]


def _offset_and_scale(targets: Floats) -> tuple[Floats, float]:
    offset = targets.mean(axis=0)
    return offset, float((targets - offset).std()) or 1.0


def _general(name: str) -> Callable[..., Any]:
    """scikit-learn and numba take longer to import than a small analysis that needs neither."""

    def call(*arguments: Any) -> Any:
        from swathe.surrogates import general, network

        return getattr(network if name == "fit_network" else general, name)(*arguments)

    return call


# The slowest come first, and so start first.
LEARNERS = {
    UNEVEN: Learner(fit_uneven, 4000, per_target=True, weighs=True, on_request=True),
    "neural network": Learner(_general("fit_network"), 10**6, 300, magnifies=True, averaged=True),
    "product-kernel process": Learner(fit_product, 2500, tune=tune_product, narrow=True),
    "sparse chaos": Learner(fit_chaos, 4000, per_target=True, narrow=True),
    "Gaussian process": Learner(fit_matern, 4000, tune=tune_matern, tuning_rows=300),
    "SVR": Learner(_general("fit_svr"), 3000, tune=_general("tune_svr"), per_target=True, narrow=True),
    "boosted trees": Learner(_general("fit_boosted_trees"), 10**6, 30, smooth=False, per_target=True, averaged=True),
    "extra trees": Learner(_general("fit_extra_trees"), 200_000, smooth=False, flattens=True, averaged=True),
    "quadratic": Learner(_general("fit_quadratic"), 50_000, smooth=False, magnifies=True),
}

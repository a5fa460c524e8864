"""The metamodel of one output, chosen by cross-validation over settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.svm import SVR

from swathe.sensitivity.chaos import fit_chaos
from swathe.sensitivity.coordinates import Coordinates
from swathe.sensitivity.product_process import fit_product_process
from swathe.surrogates import regressors
from swathe.surrogates.features import Floats

Function = Callable[[Floats], Floats]
SVR_TUNING_ROWS, SVR_ROWS = 400, 3000


class Candidate(NamedTuple):
    fit: Callable[[Coordinates, Floats, Floats], Function]
    smooth: bool = True
    rows: range = range(10**9)


def _svr(coordinates: Coordinates, points: Floats, values: Floats) -> Function:
    """The paper's metamodel, tuned one setting at a time on a quarter of the rows, held out."""
    features = coordinates.features(points)
    rows = min(len(values), SVR_TUNING_ROWS)
    taught, held = slice(rows // 4, rows), slice(rows // 4)

    def machine(settings: dict[str, float]) -> SVR:
        return SVR(C=settings["C"], epsilon=settings["epsilon"], gamma=settings["width"] / features.shape[1])

    def error(settings: dict[str, float]) -> float:
        fitted = machine(settings).fit(features[taught], values[taught])
        return float(((fitted.predict(features[held]) - values[held]) ** 2).mean())

    settings = {"C": 10.0, "epsilon": 0.05, "width": 1.0}
    for name, options in (("width", (0.1, 0.3, 1, 3, 8)), ("C", (1, 10, 100)), ("epsilon", (0.01, 0.05, 0.2))):
        settings = min((settings | {name: option} for option in options), key=error)
    return partial(_regressed, machine(settings).fit(features[:SVR_ROWS], values[:SVR_ROWS]), coordinates)


def _regressor(name: str, most: int, coordinates: Coordinates, points: Floats, values: Floats) -> Function:
    member = regressors.CANDIDATES[name].fit(coordinates.features(points[:most]), values[:most, None], 0)
    return partial(_regressed, member, coordinates)


def _regressed(member: object, coordinates: Coordinates, points: Floats) -> Floats:
    return regressors.regress(member, coordinates.features(points))[:, 0]


CANDIDATES = {
    "sparse chaos": Candidate(lambda coordinates, *data: fit_chaos(coordinates.axes, *data)),
    "product-kernel process": Candidate(lambda coordinates, *data: fit_product_process(coordinates.axes, *data)),
    "Gaussian process": Candidate(partial(_regressor, "Gaussian process", 2000)),
    "SVR": Candidate(_svr),
    "boosted trees": Candidate(partial(_regressor, "boosted trees", 200_000), smooth=False, rows=range(30, 10**9)),
    "neural network": Candidate(partial(_regressor, "neural network", 200_000), rows=range(1500, 10**9)),
}


@dataclass(frozen=True)
class Metamodel:
    name: str
    function: Function
    residuals: Floats  # Each from a fit that did not see its setting; NaN where a setting was not held out.
    smooth_name: str
    smooth: Function
    smooth_error: float
    errors: dict[str, tuple[float, int]]  # By candidate, the mean squared error and the settings that it is over.


def choose_metamodel(coordinates: Coordinates, points: Floats, values: Floats) -> Metamodel:
    """The points are in random order and the values are standardised. Every fold tunes each candidate afresh."""
    rows = len(values)
    fold = np.arange(rows) % (10 if rows <= 150 else 5)
    running = [name for name, candidate in CANDIDATES.items() if rows in candidate.rows]
    residuals = {name: np.full(rows, np.nan) for name in running}
    for number in range(fold.max() + 1):
        held = fold == number
        for name in running:
            function = CANDIDATES[name].fit(coordinates, points[~held], values[~held])
            residuals[name][held] = values[held] - function(points[held])
        losses = {name: residuals[name][fold <= number] ** 2 for name in running}
        smooth = regressors.contenders({name: own for name, own in losses.items() if CANDIDATES[name].smooth})[0]
        running = list(dict.fromkeys([*regressors.contenders(losses), smooth]))
        if np.count_nonzero(fold <= number) >= 1500:  # Enough to tell how good a fit is.
            break
    functions = {name: CANDIDATES[name].fit(coordinates, points, values) for name in {running[0], smooth}}
    errors = {name: (float(np.nanmean(own**2)), int(np.isfinite(own).sum())) for name, own in residuals.items()}
    best = running[0]
    return Metamodel(best, functions[best], residuals[best], smooth, functions[smooth], errors[smooth][0], errors)

"""Length scales and noise for a Gaussian process, by maximum likelihood (Rasmussen and Williams, 2006, chapter 5).

scikit-learn's own search builds an n x n x inputs array for each gradient; two matrix products do the same here.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern

from swathe.learning.features import Floats

LOG_SCALES, LOG_NOISE = (np.log(0.03), np.log(3e3)), (np.log(1e-9), np.log(1e3))


class Tuning(NamedTuple):
    kernel: Matern
    noise: float  # As a share of the kernel's variance.
    cost: float


def tune(inputs: Floats, targets: Floats, smoothness: float, start: Tuning | None = None) -> Tuning:
    """Inputs lie within about -1..1 and targets, a column each, are centred. `smoothness` is 2.5 or infinite."""
    count = inputs.shape[1]
    starts = [np.log([*[scale * np.sqrt(count)] * count, noise]) for scale, noise in ((1, 1e-2), (0.4, 1e-1))]
    if start:
        starts = [np.log([*np.broadcast_to(start.kernel.length_scale, count), start.noise])]
    bounds, options = [*[LOG_SCALES] * count, LOG_NOISE], {"maxfun": 80, "ftol": 1e-6}
    fits = [
        minimize(_cost, first, (inputs, targets, smoothness), jac=True, bounds=bounds, options=options)
        for first in starts
    ]
    best = min(fits, key=lambda fit: fit.fun)
    return Tuning(Matern(np.exp(best.x[:-1]), nu=smoothness), float(np.exp(best.x[-1])), float(best.fun))


def _cost(logs: Floats, inputs: Floats, targets: Floats, smoothness: float) -> tuple[float, Floats]:
    """The negative log likelihood a value, with the kernel's variance at its best, and the gradient."""
    scaled, noise = inputs / np.exp(logs[:-1]), np.exp(logs[-1])
    squares = cdist(scaled, scaled, "sqeuclidean")
    if np.isinf(smoothness):
        covariance = slope = np.exp(-squares / 2)
    else:
        distance = np.sqrt(5 * squares)
        decay = np.exp(-distance)
        slope = 5 / 3 * (1 + distance) * decay
        covariance = (1 + distance + 5 / 3 * squares) * decay
    factor, failed = lapack.dpotrf(covariance + noise * np.eye(len(inputs)), lower=True)
    if failed:
        return 1e3, np.zeros(len(logs))
    weights = cho_solve((factor, True), targets, check_finite=False)
    variance = max(float(np.vdot(weights, targets)) / targets.size, 1e-300)
    inverse = lapack.dpotri(factor, lower=True)[0]
    pull = inverse + np.tril(inverse, -1).T - weights @ weights.T / (variance * targets.shape[1])
    by_noise = noise * np.trace(pull) / 2
    pull *= slope
    by_scale = pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0)
    # A weak pull towards the inputs' own width stops a few rows from being explained by one wild length scale.
    drift = np.minimum(logs[:-1] - np.log(0.5), 0)
    cost = np.log(variance) / 2 + (np.log(np.diag(factor)).sum() + drift @ drift) / len(inputs)
    return float(cost), np.append(by_scale + 2 * drift, by_noise) / len(inputs)

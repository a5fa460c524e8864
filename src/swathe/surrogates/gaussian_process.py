"""Length scales and noise for a Gaussian process, by maximum likelihood (Rasmussen and Williams, 2006, chapter 5).

scikit-learn's own search builds an n x n x inputs array for each gradient; two matrix products do the same here.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern

from swathe.surrogates.features import Floats

LOG_SCALES, LOG_NOISE = (np.log(0.03), np.log(3e3)), (np.log(1e-9), np.log(1e3))
CACHED_CELLS = 2**15


class Tuning(NamedTuple):
    kernel: Matern
    noise: float  # As a share of the kernel's variance.


def tune(inputs: Floats, targets: Floats) -> Tuning:
    """A Matern 5/2 kernel, for inputs within about -1..1 and centred targets, a column each."""
    count = inputs.shape[1]
    start, bounds = np.log([*[0.7 * np.sqrt(count)] * count, 0.03]), [*[LOG_SCALES] * count, LOG_NOISE]
    found = minimize(_cost, start, (inputs, targets), jac=True, bounds=bounds, options={"maxfun": 50, "ftol": 1e-5}).x
    return Tuning(Matern(np.exp(found[:-1]), nu=2.5), float(np.exp(found[-1])))


def mean_at(kernel: Matern, taught: Floats, weights: Floats, inputs: Floats) -> Floats:
    """`kernel(inputs, taught) @ weights`, in place and in blocks that stay in the cache."""
    old, new = (np.sqrt(5) * own / kernel.length_scale for own in (taught, inputs))
    # With these two further columns, one matrix product gives the squared distances.
    old = np.vstack([-2 * old.T, np.ones(len(old)), (old**2).sum(axis=1)])
    new = np.column_stack([new, (new**2).sum(axis=1), np.ones(len(new))])
    means, step = np.empty((len(new), *weights.shape[1:])), max(1, CACHED_CELLS // len(taught))
    for start in range(0, len(new), step):
        factor = np.abs(new[start : start + step] @ old)
        distance = np.sqrt(factor)
        factor *= 1 / 3
        factor += distance
        factor += 1
        factor *= np.exp(np.negative(distance, out=distance), out=distance)
        means[start : start + step] = factor @ weights
    return means


def _cost(logs: Floats, inputs: Floats, targets: Floats) -> tuple[float, Floats]:
    scaled, noise = inputs / np.exp(logs[:-1]), np.exp(logs[-1])
    distance = np.sqrt(5 * cdist(scaled, scaled, "sqeuclidean"))
    decay = np.exp(-distance)
    cost, pull = likelihood((1 + distance + distance**2 / 3) * decay, noise, targets)
    by_noise = noise * np.trace(pull)
    pull *= 5 / 3 * (1 + distance) * decay
    by_scale = 2 * (pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))
    # A weak pull towards the inputs' own width stops a few rows from being explained by one wild length scale.
    drift = np.minimum(logs[:-1] - np.log(0.5), 0)
    return (cost + drift @ drift) / len(inputs), np.append(by_scale + 2 * drift, by_noise) / len(inputs)


def likelihood(covariance: Floats, noise: float, targets: Floats) -> tuple[float, Floats]:
    """The negative log likelihood a target, with the overall variance at its best, and its slope in each covariance."""
    noisy = covariance.copy()
    noisy[np.diag_indices(len(noisy))] += noise
    factor, failed = lapack.dpotrf(noisy.T, lower=True, overwrite_a=True)
    if failed:
        return 1e3 * len(targets), np.zeros(covariance.shape)
    weights = cho_solve((factor, True), targets, check_finite=False)
    variance = max(float(np.vdot(weights, targets)) / targets.size, 1e-300)
    cost = len(targets) * np.log(variance) / 2 + np.log(np.diag(factor)).sum()
    half = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    half[np.diag_indices(len(half))] /= 2
    return float(cost), (half + half.T - weights @ (weights.T / (variance * targets.shape[1]))) / 2

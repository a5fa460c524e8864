"""Two Gaussian processes, tuned by maximum likelihood (Rasmussen and Williams, 2006, chapter 5).

scikit-learn's search builds an n x n x inputs array for each gradient; two matrix products do the same here.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.functions import Basis, KernelSum, ProductSum, basis_values

LOG_SCALES, LOG_NOISE = (np.log(0.03), np.log(3e3)), (np.log(1e-9), np.log(1e3))
SETTLED = 1.0  # A gain in log likelihood over five steps that no test could tell from chance.
CANDIDATE_CENTRES = 1500
NEGLIGIBLE = 0.2  # Of the noise's variance: what the centres may leave unexplained of the prior's, at the worst row.
Rows = slice | np.ndarray
SPREAD = 2.0  # The prior deviation of a weight's logarithm from the law of decay.


def tune_matern(encoder: Encoder, inputs: Floats, targets: Floats, rough: Floats | None) -> Floats:
    """The logarithms of the length scales and of the noise."""
    count = inputs.shape[1]
    start, bounds = np.log([*[0.7 * np.sqrt(count)] * count, 0.03]), [*[LOG_SCALES] * count, LOG_NOISE]
    return _likeliest(matern_cost, (inputs, targets), start if rough is None else rough, bounds, 50)


def fit_matern(encoder: Encoder, inputs: Floats, targets: Floats, logs: Floats) -> KernelSum:
    """A Matern 5/2 kernel with a length scale for each input."""
    scaled = inputs / (scales := np.exp(logs[:-1]))

    def covariance(rows: Rows, others: Rows) -> Floats:
        return KernelSum.matern(cdist(scaled[rows], scaled[others], "sqeuclidean"))

    centres, weights = _posterior_mean(covariance, max(np.exp(logs[-1]), 1e-8), targets)
    return KernelSum("Matern 5/2", scales, inputs[centres], weights)


def matern_cost(logs: Floats, inputs: Floats, targets: Floats) -> tuple[float, Floats]:
    scaled, noise = inputs / np.exp(logs[:-1]), np.exp(logs[-1])
    distance = np.sqrt(5 * cdist(scaled, scaled, "sqeuclidean"))
    decay = np.exp(-distance)
    cost, pull = _likelihood((1 + distance + distance**2 / 3) * decay, noise, targets)
    by_noise = noise * np.trace(pull)
    pull *= 5 / 3 * (1 + distance) * decay
    by_scale = 2 * (pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))
    # A weak pull towards the inputs' width stops a few rows from being explained by one wild length scale.
    drift = np.minimum(logs[:-1] - np.log(0.5), 0)
    return cost + drift @ drift, np.append(by_scale + 2 * drift, by_noise)


def tune_product(encoder: Encoder, inputs: Floats, targets: Floats, rough: Floats | None) -> Floats:
    """Each parameter's level and rate of decay, each weight's drift from those, and the logarithm of the noise."""
    law, count = decay_law(encoder.bases), len(encoder.bases)
    start = np.concatenate([np.full(count, -np.log(count)), np.full(count, 3.0), np.zeros(len(law)), [np.log(0.05)]])
    bounds = [*[(-18, 5)] * count, *[(0, 20)] * count, *[(-8, 8)] * len(law), LOG_NOISE]
    sample = basis_values(encoder.bases, inputs), targets, law
    return _likeliest(product_cost, sample, start if rough is None else rough, bounds, 70)


def _likeliest(cost: Callable[..., Any], sample: tuple[Any, ...], start: Floats, bounds: Any, trials: int) -> Floats:
    costs, rows = [], len(sample[1])

    def for_each_row(logs: Floats) -> tuple[float, Floats]:
        """The search's first step is as long as the gradient."""
        total, gradient = cost(logs, *sample)
        return total / rows, gradient / rows

    def stop_once_settled(intermediate_result: Any) -> None:
        costs.append(rows * intermediate_result.fun)
        if len(costs) > 5 and costs[-6] - costs[-1] < SETTLED:
            raise StopIteration

    limits = {"maxfun": trials, "ftol": 1e-7}
    return minimize(for_each_row, start, jac=True, bounds=bounds, callback=stop_once_settled, options=limits).x


def fit_product(encoder: Encoder, inputs: Floats, targets: Floats, logs: Floats) -> ProductSum:
    """A kernel with one factor for each parameter: 1 + sum_m w_m f_m(x) f_m(x'), over its orthonormal polynomials.

    This is a polynomial chaos with every term in it, where a term's prior variance is the product of its factors'
    weights. The weights are fitted around a law of decay, so the process learns which parameters and which degrees
    matter, and expects interactions among just those.
    """
    values = basis_values(encoder.bases, inputs)
    weighted = _weighted(logs, decay_law(encoder.bases), values)

    def covariance(rows: Rows, others: Rows) -> Floats:
        product: Any = 1.0
        for part, scaled in zip(values, weighted, strict=True):
            product *= 1 + part[:, rows].T @ scaled[:, others]
        return np.asarray(product)

    variances = np.prod(
        [1 + (part * scaled).sum(axis=0) for part, scaled in zip(values, weighted, strict=True)], axis=0
    )
    centres, weights = _posterior_mean(covariance, max(np.exp(logs[-1]), 1e-11 * variances.max()), targets)
    return ProductSum(encoder.bases, [scaled[:, centres] for scaled in weighted], weights)


def decay_law(bases: Sequence[Basis]) -> Floats:
    """Takes each parameter's level and rate of decay to the logarithms of its weights."""
    owners = np.repeat(np.eye(len(bases)), [len(basis.degrees) for basis in bases], axis=0)
    return np.hstack([owners, -owners * np.log(np.concatenate([basis.degrees for basis in bases]))[:, None]])


def _weighted(logs: Floats, law: Floats, values: Sequence[Floats]) -> list[Floats]:
    weights = np.exp(law @ logs[: law.shape[1]] + SPREAD * logs[law.shape[1] : -1])
    return np.split(weights[:, None] * np.vstack(values), np.cumsum(list(map(len, values)))[:-1])


def product_cost(logs: Floats, values: Sequence[Floats], targets: Floats, law: Floats) -> tuple[float, Floats]:
    weighted, noise, drift = _weighted(logs, law, values), np.exp(logs[-1]), logs[law.shape[1] : -1]
    covariance, ones = np.ones((len(targets),) * 2), np.ones(len(targets))
    factors = np.empty((len(values), *covariance.shape))
    for part, scaled, factor in zip(values, weighted, factors, strict=True):
        covariance *= np.matmul(np.vstack([part, ones]).T, np.vstack([scaled, ones]), out=factor)
    cost, pull = _likelihood(covariance, noise, targets)
    by_noise = noise * np.trace(pull)
    pull *= covariance
    if not covariance.all():
        factors[factors == 0] = 1
    by_weight = np.concatenate(
        [
            (scaled * (part @ np.divide(pull, factor, out=factor))).sum(axis=1)
            for part, scaled, factor in zip(values, weighted, factors, strict=True)
        ]
    )
    return cost + float(drift @ drift) / 2, np.concatenate([by_weight @ law, SPREAD * by_weight + drift, [by_noise]])


def _posterior_mean(covariance: Callable[[Rows, Rows], Floats], noise: float, targets: Floats) -> tuple[Rows, Floats]:
    """Its centres and their weights. An answer costs a term for each centre, so there are only as many as can matter.

    A pivoted Cholesky factorisation picks them, until all that is left of the prior would be lost in the noise. Every
    row still counts in their weights (Quinonero-Candela and Rasmussen, 2005).
    """
    candidates = covariance(slice(CANDIDATE_CENTRES), slice(CANDIDATE_CENTRES))
    factor, pivots, rank, _ = lapack.dpstrf(candidates, NEGLIGIBLE * noise, lower=True)
    if not 0 < rank < 0.6 * len(candidates):
        whole = candidates if len(candidates) == len(targets) else covariance(slice(None), slice(None))
        return slice(None), _solve(whole, noise, targets)
    centres, factor = pivots[:rank] - 1, factor[:rank, :rank]
    features = solve_triangular(factor, covariance(slice(None), centres).T, lower=True, check_finite=False)
    weights = _solve(features @ features.T, noise, features @ targets)
    return centres, solve_triangular(factor, weights, trans="T", lower=True, check_finite=False)


def _solve(covariance: Floats, noise: float, targets: Floats) -> Floats:
    covariance[np.diag_indices(len(targets))] += noise
    return cho_solve(cho_factor(covariance.T, overwrite_a=True), targets)


def _likelihood(covariance: Floats, noise: float, targets: Floats) -> tuple[float, Floats]:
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
    half = blas.dgemm(-0.5 / (variance * targets.shape[1]), weights, weights, 1, half, trans_b=True, overwrite_c=True)
    half /= 2
    return float(cost), half.T + half

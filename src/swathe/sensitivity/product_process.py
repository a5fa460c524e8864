"""A Gaussian process whose kernel is a product of one factor for each parameter: 1 + sum_m w_m f_m(x) f_m(x').

The f_m are the parameter's orthonormal polynomials. This is a polynomial chaos with every term in it, where a term's
prior variance is the product of its factors' weights. The weights are fitted by maximum likelihood, around a law of
decay, so the process learns which parameters and which degrees matter, and expects interactions among just those.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from swathe.sensitivity.coordinates import Axis
from swathe.surrogates.features import Floats
from swathe.surrogates.gaussian_process import likelihood

TUNING_ROWS, MAX_ROWS = 400, 2500
SPREAD = 2.0  # The prior deviation of a weight's logarithm from the law.
EVALUATIONS = 70


@dataclass(frozen=True)
class ProductProcess:
    axes: Sequence[Axis]
    weighted: list[Floats]  # For each axis, its weighted basis functions at the training points.
    coefficients: Floats

    def __call__(self, points: Floats) -> Floats:
        return np.concatenate([self._block(block) for block in np.array_split(points, len(points) // 128 + 1)])

    def _block(self, points: Floats) -> Floats:
        covariance = np.ones((len(points), len(self.coefficients)))
        for axis, places, weighted in zip(self.axes, points.T, self.weighted, strict=True):
            distinct, rows = np.unique(places, return_inverse=True)  # Neighbouring rows of a Saltelli plan share most.
            covariance *= (1 + axis.basis(distinct) @ weighted)[rows]
        return covariance @ self.coefficients


def fit_product_process(axes: Sequence[Axis], points: Floats, values: Floats) -> ProductProcess:
    """The values must be centred."""
    points, values = points[:MAX_ROWS], values[:MAX_ROWS]
    bases = [axis.basis(places) for axis, places in zip(axes, points.T, strict=True)]
    law = _law(axes)
    count = len(axes)
    start = np.concatenate([np.full(count, -np.log(count)), np.full(count, 3.0), np.zeros(len(law)), [np.log(0.05)]])
    bounds = [*[(-18, 5)] * count, *[(0, 20)] * count, *[(-8, 8)] * len(law), (np.log(1e-9), np.log(1e3))]
    given = ([basis[:TUNING_ROWS] for basis in bases], values[:TUNING_ROWS, None], law)
    found = minimize(_cost, start, given, jac=True, bounds=bounds, options={"maxfun": EVALUATIONS, "ftol": 1e-6}).x
    weighted = [(basis * own).T.copy() for basis, own in zip(bases, _weights(found, law, bases), strict=True)]
    covariance = np.ones((len(values),) * 2)
    for basis, own in zip(bases, weighted, strict=True):
        covariance *= 1 + basis @ own
    covariance[np.diag_indices(len(values))] += max(np.exp(found[-1]), 1e-11 * covariance.max())
    return ProductProcess(axes, weighted, cho_solve(cho_factor(covariance, overwrite_a=True), values))


def _law(axes: Sequence[Axis]) -> Floats:
    """Takes each axis's level and rate of decay to the logarithms of its weights."""
    owners = np.repeat(np.eye(len(axes)), [len(axis.degrees) for axis in axes], axis=0)
    return np.hstack([owners, -owners * np.log(np.concatenate([axis.degrees for axis in axes]))[:, None]])


def _weights(settings: Floats, law: Floats, bases: Sequence[Floats]) -> list[Floats]:
    logs = law @ settings[: law.shape[1]] + SPREAD * settings[law.shape[1] : -1]
    return np.split(np.exp(logs), np.cumsum([basis.shape[1] for basis in bases])[:-1])


def _cost(settings: Floats, bases: Sequence[Floats], values: Floats, law: Floats) -> tuple[float, Floats]:
    weights, noise, drift = _weights(settings, law, bases), np.exp(settings[-1]), settings[law.shape[1] : -1]
    factors = [1 + (basis * own) @ basis.T for basis, own in zip(bases, weights, strict=True)]
    covariance = factors[0].copy()
    for factor in factors[1:]:
        covariance *= factor
    cost, pull = likelihood(covariance, noise, values)
    by_noise = noise * np.trace(pull)
    pull *= covariance
    by_weight = np.concatenate(
        [
            own * (basis * (np.divide(pull, factor, out=factor, where=factor != 0) @ basis)).sum(axis=0)
            for basis, own, factor in zip(bases, weights, factors, strict=True)
        ]
    )
    return cost + float(drift @ drift) / 2, np.concatenate([by_weight @ law, SPREAD * by_weight + drift, [by_noise]])

"""A Gaussian process's whole posterior, which tells what a further run anywhere would teach about everywhere else."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import log_ndtr, ndtr, ndtri

from swathe.space.expressions import Columns
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.intervals import Z_95
from swathe.surrogates.magnitudes import Units
from swathe.surrogates.samples import Response, Samples, lots
from swathe.surrogates.surrogate import Estimate
from swathe.surrogates.uneven_kernel import UnevenKernel, UnevenSum
from swathe.surrogates.uneven_tuning import EVEN, JITTER, Observations, Tuning, condition, factorised, tune_uneven

RETUNINGS, SWEEPS, DAMPING = 4, 8, 0.6


class Compressed(NamedTuple):
    """A scale on which values many orders of magnitude from `centre` stay within sight of those near it."""

    centre: float
    reach: float  # Within this of the centre it is nearly linear.
    side: int  # That on which it compresses; 0 for both.

    def standard(self, values: Floats) -> Floats:
        offsets = (values - self.centre) / self.reach
        return np.where(self.side * offsets >= 0, np.arcsinh(np.arcsinh(offsets)), offsets)

    def restored(self, values: Floats) -> Floats:
        offsets = np.where(self.side * values >= 0, np.sinh(np.sinh(np.clip(values, -6, 6))), values)
        return self.centre + self.reach * offsets


class Joint(NamedTuple):
    """At some settings, on the process's own scale."""

    mean: Floats
    covariance: Floats
    noise: Floats  # The variance of one more run.


@dataclass(frozen=True)
class Process:
    """Its own scale is standard units, or for a value that is 0 or 1 the probit of its chance."""

    encoder: Encoder
    units: Units | Compressed | None
    function: UnevenSum
    factor: Floats  # Cholesky's, of the covariance of the observations.

    @classmethod
    def of(
        cls,
        encoder: Encoder,
        samples: Samples,
        values: Floats,
        scale: Compressed | None = None,
        *,
        erratic: bool = False,
    ) -> "Process":
        """From a value for each run, which is NaN where there is none.

        Where rare extreme runs make it `erratic`, all its variance is taken for noise that can strike anywhere.
        """
        usable = values[~np.isnan(values)]
        units = None if np.isin(usable, (0, 1)).all() else scale or _standard_units(usable)
        observations = observations_of(encoder, samples.response(units.standard(values) if units else values))
        if units and erratic:
            observations = observations._replace(known_noise=1 / observations.counts)
            kernel = Tuning(encoder.bases, observations).search([EVEN, EVEN], 50)
            kernel = replace(kernel, usual=kernel.usual * [1, 0])
        elif units:
            kernel = tune_uneven(encoder.bases, observations)
        else:
            kernel = _tune_probit(Tuning(encoder.bases, observations))
            observations = _as_gaussian(kernel, observations)
        return cls(encoder, units, *condition(kernel, observations))

    def scaled(self, value: float) -> float:
        return float(self.units.standard(np.array(value)) if self.units else ndtri(np.clip(value, 1e-4, 1 - 1e-4)))

    def restored(self, scaled: Floats) -> Floats:
        return self.units.restored(scaled) if self.units else ndtr(scaled)

    def mean(self, columns: Columns) -> Floats:
        return self.function(self.encoder(columns))[:, 0]

    def marginal(self, columns: Columns) -> tuple[Floats, Floats]:
        """The mean and its deviation, on its own scale."""
        mean, variances, _ = self._explained(self.encoder(columns))
        return mean, np.sqrt(variances)

    def joint(self, columns: Columns) -> Joint:
        mean, variances, explained = self._explained(inputs := self.encoder(columns))
        covariance = self.function.kernel(inputs, inputs) - explained.T @ explained
        np.fill_diagonal(covariance, variances)
        if self.units:
            kernel = self.function.kernel
            return Joint(mean, covariance, kernel.deviations(inputs)[1] ** 2 + JITTER * kernel.variances(inputs))
        # The normal noise with which a run would teach as much as its 0 or 1 does on average.
        scores = (mean / np.sqrt(1 + variances)).clip(-6, 6)
        return Joint(
            mean, covariance, (1 + variances) * ndtr(scores) * ndtr(-scores) / density(scores) ** 2 - variances
        )

    def predict(self, columns: Columns) -> Estimate:
        """In the value's own units, as a `Surrogate` does."""
        mean, deviation = self.marginal(columns)
        if self.units:
            noise = self.function.kernel.deviations(self.encoder(columns))[1]
            parts = self.restored(mean), self._half_width(mean, deviation), self._half_width(mean, noise)
        else:
            chance = ndtr(mean / np.hypot(1, deviation))
            parts = chance, self._half_width(mean, deviation), np.sqrt(chance * (1 - chance))
        return Estimate(*(part[:, None] for part in parts))

    def _half_width(self, mean: Floats, deviation: Floats) -> Floats:
        return self.restored(mean + deviation) / 2 - self.restored(mean - deviation) / 2

    def forecast(self, columns: Columns) -> Floats:
        """The ends of the 95% interval of a run at each setting; NaN for a 0 or a 1."""
        mean, deviation = self.marginal(columns)
        noise = self.function.kernel.deviations(self.encoder(columns))[1] if self.units else np.nan
        return self.restored(mean + np.array([[-Z_95], [Z_95]]) * np.hypot(deviation, noise))

    def _explained(self, inputs: Floats) -> tuple[Floats, Floats, Floats]:
        kernel = self.function.kernel
        covariance, prior = kernel(inputs, self.function.centres), kernel.variances(inputs)
        mean = covariance @ self.function.weights
        explained = solve_triangular(self.factor, covariance.T, lower=True, overwrite_b=True, check_finite=False)
        return mean, np.maximum(prior - np.einsum("ij,ij->j", explained, explained), 1e-3 * JITTER * prior), explained


def _standard_units(values: Floats) -> Units:
    units = Units.of(values)
    standard = units.standard(values)
    return Units(float(units.restored(np.array(np.median(standard)))), float(standard.std()) * units.size or 1.0)


def density(scores: Floats) -> Floats:
    return np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)


def observations_of(encoder: Encoder, response: Response) -> Observations:
    """In an order of which any start is a fair sample."""
    observations = Observations.of(encoder(response.columns), response.means, response.counts, response.variances)
    return observations.take(np.argsort(lots(response.keys, "tuning")))


def _tune_probit(tuning: Tuning) -> UnevenKernel:
    proportions, kernel = tuning.observations, tuning.kernel(tuning.logs)
    for _ in range(RETUNINGS):
        tuning.observations = _as_gaussian(kernel, proportions)
        kernel = tuning.search([EVEN, EVEN], 12)
    return kernel


def _as_gaussian(kernel: UnevenKernel, proportions: Observations) -> Observations:
    """Normal observations that give nearly the posterior of these 0s and 1s, by expectation propagation.

    See Rasmussen and Williams (2006), section 3.6. The 1s of a setting share one site, and so do its 0s.
    """
    prior, signs = kernel(proportions.inputs, proportions.inputs), np.array([[1.0], [-1.0]])
    counts = proportions.counts * np.array([proportions.means, 1 - proportions.means])
    precisions, shifts = np.full(counts.shape, 0.1), np.full(counts.shape, 0.1) * signs
    for sweep in range(SWEEPS + 1):
        noise = 1 / (counts * precisions).sum(axis=0)
        means = noise * (counts * shifts).sum(axis=0)
        if sweep == SWEEPS:
            break
        explained = solve_triangular(factor := factorised(prior, noise), prior, lower=True, check_finite=False)
        mean = solve_triangular(factor, means, lower=True, check_finite=False) @ explained
        variance = np.diag(prior) - np.einsum("ij,ij->j", explained, explained)
        without = 1 / np.maximum(1 / variance - precisions * (counts > 0), 1 / np.diag(prior))
        centre, spread = without * (mean / variance - shifts * (counts > 0)), np.sqrt(1 + without)
        scores = signs * centre / spread
        ratios = np.exp(-(scores**2) / 2 - log_ndtr(scores)) / np.sqrt(2 * np.pi)
        bend = ratios * (scores + ratios) / spread**2
        precision = np.maximum(bend / (1 - without * bend), 1e-6)
        shift = centre * precision + signs * ratios / spread * (1 + without * precision)
        precisions += DAMPING * (precision - precisions)
        shifts += DAMPING * (shift - shifts)
    return proportions._replace(means=means, known_noise=noise)

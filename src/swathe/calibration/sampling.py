"""Draws from the prior times a power of the likelihood, by sequential Monte Carlo (Del Moral et al., 2006).

Particles are points of a standard normal, which the parameters' quantiles turn into settings. So discrete parameters
and every kind of prior are treated alike, and a constraint is a likelihood of zero.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from swathe.calibration.mixtures import Mixture
from swathe.design.sampled import take
from swathe.space.expressions import Columns
from swathe.space.region import Space
from swathe.space.sampling import random_quantiles
from swathe.surrogates.features import Floats

MAX_STAGES, MAX_SWEEPS = 60, 12
EDGE = 1e-12


class Particles:
    def __init__(self, space: Space, log_likelihood: Callable[[Columns], Floats], size: int, seed: int) -> None:
        self._space, self._log_likelihood, self._random = space, log_likelihood, np.random.default_rng(seed)
        self._size, self._power = size, 0.0
        self._points = ndtri(random_quantiles(space, 4 * size, seed).clip(EDGE, 1 - EDGE))
        self._logs = self._logs_at(self._points)

    def draw(self, power: float, count: int) -> Floats:
        """Quantiles of the parameters. The power must not fall from one call to the next."""
        for stage in range(MAX_STAGES):
            if self._power < power:
                step = self._next_step(power - self._power) if stage < MAX_STAGES - 1 else power - self._power
                self._power = power if step == power - self._power else self._power + step
                self._points, self._logs = self._moved(self._resampled(step, self._size), 0.75)
        points = self._moved(self._resampled(0, max(count, self._size)), 0.99)[0]
        return ndtr(self._random.permutation(points)[:count])

    def _logs_at(self, points: Floats) -> Floats:
        columns, logs = self._space.at_quantiles(ndtr(points)), np.full(len(points), -np.inf)
        valid = self._space.valid(columns)
        logs[valid] = self._log_likelihood(take(columns, valid))
        return logs

    def _weights(self, step: float) -> Floats:
        weights = np.exp(step * (self._logs - self._logs.max()).clip(-1e300))
        return weights / weights.sum()

    def _next_step(self, most: float) -> float:
        """As far as leaves half of the particles effective."""
        steps = most * 0.7 ** np.arange(120)
        return next((step for step in steps if (self._weights(step) ** 2).sum() < 2 / self._size), steps[-1])

    def _resampled(self, step: float, count: int) -> np.ndarray:
        places = (np.arange(count) + self._random.random()) / count
        return self._random.permutation(np.searchsorted(self._weights(step).cumsum()[:-1], places))

    def _moved(self, rows: np.ndarray, share: float) -> tuple[Floats, Floats]:
        """By Metropolis steps, until this share has jumped afresh or sweeps run out.

        One kind of step draws from a mixture fitted to the particles, and one adds the difference of two particles.
        """
        points, logs, random = self._points[rows], self._logs[rows], self._random
        size, width = points.shape
        centre, spread = points.mean(axis=0), points.std(axis=0) + 1e-12
        count = int(np.clip(min(size, len(self._points)) // (12 * width + width**2), 1, 16))
        mixture = Mixture.fit((points - centre) / spread, count, random, 10)
        wider = np.concatenate([1.1 * mixture.covariances, 4 * mixture.covariances + 1e-6 * np.eye(width)])
        mixture = Mixture(np.outer([0.85, 0.15], mixture.weights).ravel(), np.tile(mixture.means, (2, 1)), wider)

        def step(proposed: Floats, correction: Floats | float) -> np.ndarray:
            new = self._logs_at(proposed)
            odds = ((points**2).sum(axis=1) - (proposed**2).sum(axis=1)) / 2 + correction
            odds += max(self._power, 1e-300) * (new - logs)  # A broken constraint counts at any power.
            taken = np.log(random.random(size)) < odds
            points[taken], logs[taken] = proposed[taken], new[taken]
            return taken

        jumped = np.zeros(size, bool)
        for _ in range(MAX_SWEEPS if share > 0.9 else 3):
            for _ in range(2):
                fresh = mixture.draw(size, random)
                correction = mixture.log_density((points - centre) / spread) - mixture.log_density(fresh)
                jumped |= step(centre + spread * fresh, correction)
            strides = 2 / np.sqrt(2 * width) * 10 ** random.uniform(-1.5, 0, (size, 1))
            differences = points[random.permutation(size)] - points[random.permutation(size)]
            step(points + strides * (differences + 1e-3 * spread * random.normal(size=points.shape)), 0.0)
            if jumped.mean() >= share:
                break
        return points, logs

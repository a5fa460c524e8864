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
from swathe.space.parameters import Continuous
from swathe.space.region import Space
from swathe.space.sampling import random_quantiles
from swathe.surrogates.features import Floats

MAX_STAGES, MAX_SWEEPS = 60, 12
STUCK = 0.1  # The least fraction of the particles that must jump in a stage.
EDGE, THINNEST = 1e-12, 1e-11


class Particles:
    """`hints` are settings known to be likely. Particles from the prior could miss a narrow peak around them."""

    def __init__(
        self,
        space: Space,
        log_likelihood: Callable[[Columns], Floats],
        size: int,
        seed: int,
        hints: Columns | None = None,
    ) -> None:
        self._space, self._log_likelihood, self._random = space, log_likelihood, np.random.default_rng(seed)
        self._size, self._power, self._stages, self._stuck = size, 0.0, 0, False
        self._points = ndtri(random_quantiles(space, 4 * size, seed).clip(EDGE, 1 - EDGE))
        self._logs = self._logs_at(self._points)
        self._hints = self._clumps(_points_of(space, hints, self._random)) if hints else None

    def heat(self, power: float) -> Floats:
        """Raises the power, and gives the particles as quantiles.

        It stops short where the particles can no longer move. They would crowd into some part of the posterior.
        """
        while self._power < power and not self._stuck:
            step = self._next_step(power - self._power)
            self._power = power if step == power - self._power else self._power + step
            self._points, self._logs, jumped = self._moved(self._resampled(step, self._size), 0.75)
            self._stages += 1
            self._stuck = jumped < STUCK or self._stages >= MAX_STAGES
        return ndtr(self._points)

    def draw(self, count: int) -> Floats:
        """Quantiles of the parameters, from the posterior."""
        self.heat(1)
        few = count < self._size
        points = self._points if few else self._moved(self._resampled(0, count), 0.99)[0]
        return ndtr(self._random.permutation(points)[:count])

    def draw_around(self, power: float, count: int) -> Floats:
        """As if each clump of the particles were a normal posterior, whose likelihood is then raised to this power.

        They may break constraints. The likelihood's own power would mostly give draws from its far tails.
        """
        weights, means, covariances = self._clumps(self._points)
        precisions = power * np.linalg.inv(covariances)
        wider = np.linalg.inv(precisions + (1 - power) * np.eye(means.shape[1])).astype(float)
        means = (wider @ precisions @ means[:, :, None])[:, :, 0]
        return ndtr(Mixture(weights, means, wider).draw(count, self._random))

    def _clumps(self, points: Floats) -> Mixture:
        centre, spread, width = points.mean(axis=0), points.std(axis=0) + 1e-12, points.shape[1]
        count = int(np.clip(min(len(points), len(self._points)) // (12 * width + width**2), 1, 16))
        weights, means, covariances = Mixture.fit((points - centre) / spread, count, self._random, 10)
        covariances = covariances * np.outer(spread, spread) + THINNEST * np.eye(width)
        return Mixture(weights, centre + spread * means, covariances)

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

    def _moved(self, rows: np.ndarray, fraction: float) -> tuple[Floats, Floats, float]:
        """By Metropolis steps, until this fraction has jumped afresh or sweeps run out.

        One kind of step draws from a mixture fitted to the particles, and one adds the difference of two particles.
        """
        points, logs, random = self._points[rows], self._logs[rows], self._random
        size, width = points.shape
        clumps, spread = self._clumps(points), points.std(axis=0)
        parts = [(0.7, 1.1, clumps), (0.15, 4, clumps), (0.15, 1.5, self._hints or clumps)]
        mixture = Mixture(
            np.concatenate([weight * part.weights for weight, _, part in parts]),
            np.concatenate([part.means for _, _, part in parts]),
            np.concatenate([widening * part.covariances for _, widening, part in parts]),
        )

        def step(proposed: Floats, correction: Floats | float) -> np.ndarray:
            new = self._logs_at(proposed)
            odds = ((points**2).sum(axis=1) - (proposed**2).sum(axis=1)) / 2 + correction
            odds += max(self._power, 1e-300) * (new - logs)  # A broken constraint counts at any power.
            accepted = np.log(random.random(size)) < odds
            points[accepted], logs[accepted] = proposed[accepted], new[accepted]
            return accepted

        jumped = np.zeros(size, bool)
        for _ in range(MAX_SWEEPS if fraction > 0.9 else 3):
            for _ in range(2):
                fresh = mixture.draw(size, random)
                correction = mixture.log_density(points) - mixture.log_density(fresh)
                jumped |= step(fresh, correction)
            strides = 2 / np.sqrt(2 * width) * 10 ** random.uniform(-1.5, 0, (size, 1))
            differences = points[random.permutation(size)] - points[random.permutation(size)]
            step(points + strides * (differences + 1e-3 * spread * random.normal(size=points.shape)), 0.0)
            if jumped.mean() >= fraction:
                break
        return points, logs, float(jumped.mean())


def _points_of(space: Space, settings: Columns, random: np.random.Generator) -> Floats:
    """Nearly the reverse of taking quantiles."""
    grid, points = np.linspace(-6, 6, 4001), []
    for name, parameter in space.parameters.items():
        if isinstance(parameter, Continuous):
            points.append(np.interp(settings[name], parameter.quantile(ndtr(grid)), grid))
        else:
            codes = parameter.codes(settings[name])
            points.append(ndtri((codes + random.uniform(0.01, 0.99, len(codes))) / parameter.count))
    return np.column_stack(points)

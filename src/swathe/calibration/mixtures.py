"""Mixtures of normals, fitted by expectation and maximisation."""

from typing import NamedTuple

import numpy as np

from swathe.calibration.transforms import Transform
from swathe.surrogates.features import Floats

MAX_ROWS = 4000


def log_sum(logs: Floats) -> Floats:
    """Of the rows."""
    top = logs.max(axis=0)
    return top + np.log(np.exp((logs - top).clip(-60)).sum(axis=0))


class Mixture(NamedTuple):
    weights: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def fit(cls, points: Floats, count: int, random: np.random.Generator, steps: int) -> "Mixture":
        """The points should have about unit variance. Each normal is drawn a little towards the others' size."""
        points = points[:MAX_ROWS]
        moments, width = _moments(points), points.shape[1]
        centres = points[random.choice(len(points), count, replace=False)]
        nearness = centres @ points.T - (centres**2).sum(axis=1, keepdims=True) / 2
        memberships, (down, across) = (nearness == nearness.max(axis=0)).astype(float), np.triu_indices(width)
        for _ in range(steps if count > 1 else 1):
            sums = memberships @ moments.T
            sums = sums[sums[:, 0] >= min(1.5, sums[:, 0].max())]
            sizes, means = sums[:, :1], sums[:, 1 : 1 + width] / sums[:, :1]
            scatter = np.empty((len(sums), width, width))
            scatter[:, down, across] = scatter[:, across, down] = sums[:, 1 + width :]
            scatter -= sizes[:, :, None] * means[:, :, None] * means[:, None, :]
            usual = scatter.sum(axis=0) / len(points)
            prior = 0.05 * usual + 1e-9 * np.eye(width) + 0.002 * np.diag(usual.diagonal())
            covariances = (scatter + prior) / (sizes[:, :, None] - width).clip(1)
            mixture = cls(sizes[:, 0] / sizes.sum(), means, covariances)
            memberships = np.exp(((parts := mixture._coefficients() @ moments) - parts.max(axis=0)).clip(-60))
            memberships /= memberships.sum(axis=0)
        return mixture

    def _coefficients(self) -> Floats:
        """Each weighted normal's log density is linear in a point's moments."""
        precisions, width = np.linalg.inv(self.covariances), self.means.shape[1]
        pulls, (down, across) = (precisions @ self.means[:, :, None])[:, :, 0], np.triu_indices(width)
        volumes = np.linalg.slogdet(2 * np.pi * self.covariances)[1]
        heights = np.log(self.weights) - (volumes + (pulls * self.means).sum(axis=1)) / 2
        return np.column_stack([heights, pulls, -precisions[:, down, across] / (1 + (down == across))])

    def log_density(self, points: Floats) -> Floats:
        return log_sum(self._coefficients() @ _moments(points))

    def first(self, width: int) -> "Mixture":
        """The law of so many of the leading coordinates."""
        return Mixture(self.weights, self.means[:, :width], self.covariances[:, :width, :width])

    def draw(self, size: int, random: np.random.Generator) -> Floats:
        chosen, roots = random.choice(len(self.weights), size, p=self.weights), np.linalg.cholesky(self.covariances)
        points = random.normal(size=(size, self.means.shape[1]))
        for number, (mean, root) in enumerate(zip(self.means, roots, strict=True)):
            points[chosen == number] = mean + points[chosen == number] @ root.T
        return points


def _moments(points: Floats) -> Floats:
    rows, (down, across) = np.ascontiguousarray(points.T), np.triu_indices(points.shape[1])
    return np.concatenate([np.ones((1, len(points))), rows, rows[down] * rows[across]])


class JointMixtures:
    """The density of the summaries given the parameters, from several mixtures over both."""

    def __init__(self, inputs: Floats, summaries: Floats, transforms: list[Transform], count: int, fits: int) -> None:
        self._varied, self._transforms = np.ptp(inputs, axis=0) > 0, transforms
        self._centre, self._spread = inputs[:, self._varied].mean(axis=0), inputs[:, self._varied].std(axis=0)
        points, random = self._points(inputs, summaries), np.random.default_rng(count)
        self._mixtures = [Mixture.fit(points, count, random, 40 + 2 * fits) for _ in range(fits)]

    def _points(self, inputs: Floats, summaries: Floats) -> Floats:
        changed = np.column_stack([change(x) for change, x in zip(self._transforms, summaries.T, strict=True)])
        places = (inputs[:, self._varied] - self._centre) / self._spread
        return np.column_stack([places, np.broadcast_to(changed, (len(places), changed.shape[1]))]).clip(-1e4, 1e4)

    def __call__(self, inputs: Floats, summaries: Floats) -> Floats:
        points, width = self._points(inputs, summaries), len(self._centre)
        each = [one.log_density(points) - one.first(width).log_density(points[:, :width]) for one in self._mixtures]
        stretch = sum(change.log_slope(x) for change, x in zip(self._transforms, summaries.T, strict=True))
        return log_sum(np.array(each)) - np.log(len(each)) + stretch

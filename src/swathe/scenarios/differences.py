"""The mean of paired differences, with a 95% interval."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from swathe.scenarios.pairs import Pairs
from swathe.surrogates.features import Floats
from swathe.surrogates.intervals import skewed_quantiles

FEW_CHANGES = 10


class Difference(NamedTuple):
    mean: float
    low: float
    high: float
    error: float  # Its standard error.


class Sampling:
    """How far the levels' means can be trusted.

    Where the design is `exhaustive`, only seeds vary. Otherwise its settings are a sample of the space, and each
    counts once.
    """

    def __init__(self, pairs: Pairs, *, exhaustive: bool) -> None:
        self._pairs, counts = pairs, np.bincount(pairs.setting)
        settings = pairs.by_setting(pairs.values)
        self.means, self._is_binary = settings.mean(axis=0), len(np.unique(pairs.values)) == 2
        # Deviations whose products add up to the covariance of those means.
        if (exhaustive or len(counts) == 1) and counts.min() > 1:
            size = counts[pairs.setting, None]
            self._deviations = (pairs.values - settings[pairs.setting]) / np.sqrt(size * (size - 1)) / len(counts)
            self._cases, self._stratum = pairs.values, pairs.setting
        else:
            self._deviations = (settings - self.means) / np.sqrt(len(counts) * max(1, len(counts) - 1))
            self._cases, self._stratum = settings, np.zeros(len(counts), int)

    @property
    def cases(self) -> int:
        return len(self._cases)

    def difference(self, one: int, other: int) -> Difference:
        """The mean at one level less that at the other."""
        mean, cases = self.means[one] - self.means[other], self._cases[:, one] - self._cases[:, other]
        deviations = self._deviations[:, one] - self._deviations[:, other]
        variances, sizes = np.bincount(self._stratum, deviations**2), np.bincount(self._stratum)
        error, below, above = np.sqrt(variances.sum()), 0.0, 0.0
        if error > 0:
            freedom = 1 / ((variances / variances.sum()) ** 2 / (sizes - 1)).sum()  # Satterthwaite's.
            below, above = error * np.maximum(stdtrit(freedom, 0.975), skewed_quantiles(deviations))
        changes = np.count_nonzero(cases)
        if self._is_binary:  # The pairs can also all differ alike by chance.
            changes = min(changes, (cases != pd.Series(cases).groupby(self._stratum).transform("median")).sum())
        if changes < min(FEW_CHANGES, len(cases) / 2):
            # Rare changes may have been missed. By the rule of three, so many more could come, either way.
            reach = 3 * (np.abs(cases).max() if changes else np.ptp(self._cases)) / len(cases)
            below, above = np.hypot([below, above], reach)
        if lost := self._pairs.lost:
            values = self._pairs.values
            extremes = (
                np.array([-1, 1]) * np.ptp(values) if self._pairs.lost_unevenly else values[:, one] - values[:, other]
            )
            below, above = below + lost * (mean - extremes.min()), above + lost * (extremes.max() - mean)
        bound = np.ptp(self._pairs.values) if self._is_binary else np.inf
        return Difference(mean, max(mean - below, -bound), min(mean + above, bound), error)

    def chances_of_highest(self, sign: float) -> Floats:
        """For each level, that its true mean times the sign is the highest. Exact ties share it."""
        leader, random = int(np.argmax(sign * self.means)), np.random.default_rng(0)
        gaps = [self.difference(level, leader) for level in range(len(self.means))]
        deviations = self._deviations - self._deviations[:, [leader]]
        sizes, directions = np.linalg.eigh(deviations.T @ deviations)
        draws = random.normal(size=(20_000, len(sizes))) * np.sqrt(sizes.clip(0)) @ directions.T
        draws = np.where(
            [gap.error > 0 for gap in gaps], draws / [gap.error or 1 for gap in gaps], random.normal(size=draws.shape)
        )
        # Stretched to the intervals, which allow for few runs, skew and failures.
        reach = np.where(draws < 0, [gap.mean - gap.low for gap in gaps], [gap.high - gap.mean for gap in gaps]) / 1.96
        reach[:, [not (self._cases[:, level] != self._cases[:, leader]).any() for level in range(len(gaps))]] = 0
        totals = sign * (np.array([gap.mean for gap in gaps]) + draws * reach)
        best = totals == totals.max(axis=1, keepdims=True)
        return (best / best.sum(axis=1, keepdims=True)).mean(axis=0)

"""How good predictions are, added up over blocks of test settings."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import norm
from scipy.special import stdtrit

from swathe.prediction.targets import Prediction, Target
from swathe.surrogates.features import Floats, Mask
from swathe.surrogates.intervals import wilson_interval
from swathe.surrogates.samples import Samples

CALIBRATION_BINS = 10


def _spread(truth: Floats, errors: Floats) -> float:
    """By the delta method, the variance that one setting gives to the logarithm of 1 - R squared."""
    deviations = truth - truth[0]
    if len(truth) < 10 or not errors.any() or not deviations.any():
        return 4.0
    deviations, errors = (values / np.abs(values).max() for values in (deviations, errors))
    deviations, errors = (values / np.sqrt((values**2).mean()) for values in (deviations - deviations.mean(), errors))
    # Few settings seldom show their tails, which therefore count as normal at the least.
    return float(max((errors**2 - deviations**2).var(ddof=1), 4 - 4 * (errors * deviations).mean() ** 2))


class Tally:
    def __init__(self, target: Target) -> None:
        self.target, self.rows = target, 0
        # True class by predicted class, with one more for the labels that training never had.
        self.confusion = np.zeros((len(target.classes) + bool(target.names),) * 2, np.int64)
        self.bins = np.zeros((3, CALIBRATION_BINS))  # Cases, summed probability, and how many came true.
        self._origin: float | None = None
        # Roots of sums of squares, which overflow much later than the sums would.
        self._deviations = self._errors = self._mean = self._spread = 0.0
        self._inside: int | None = None

    def add_settings(self, samples: Samples, prediction: Prediction, chosen: Mask) -> None:
        """Those of the chosen that have a value."""
        usable, truth = self.target.truth(samples)
        values = self.target.label_frequencies(samples) if self.target.names else self.target.values(samples)
        self.add(truth[chosen[usable]], prediction.take(usable & chosen), values[usable & chosen])

    def add(self, truth: NDArray[Any], prediction: Prediction, values: Floats | None = None) -> None:
        """`values` are the statistic that the classes cut, or the share of the replicates with each label."""
        self.rows += len(truth)
        if self.target.is_number and len(truth):
            self._origin = float(truth[0]) if self._origin is None else self._origin  # Keeps the variance exact.
            offsets, errors, weight = truth - self._origin, prediction.answer - truth, len(truth) / self.rows
            mean = float((offsets / len(truth)).sum())
            between = (mean - self._mean) * math.sqrt(len(truth) * (1 - weight))  # Chan, Golub and LeVeque's update.
            self._deviations = math.hypot(self._deviations, norm(offsets - mean), between)
            self._errors = math.hypot(self._errors, norm(errors, check_finite=False))
            self._mean += weight * (mean - self._mean)
            self._spread += len(truth) * _spread(truth, errors)
        elif len(truth):
            cells = np.bincount(truth * len(self.confusion) + prediction.answer, minlength=self.confusion.size)
            self.confusion += cells.reshape(self.confusion.shape)
        if prediction.probabilities is not None:
            stated = prediction.probabilities.ravel()
            in_class = truth[:, None] == np.arange(len(self.target.classes))
            happened = (values if self.target.names and values is not None else in_class).ravel()
            bins = np.minimum(stated * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
            self.bins += [np.bincount(bins, weights, CALIBRATION_BINS) for weights in (None, stated, happened)]
        if prediction.estimate is not None and values is not None:
            inside = (prediction.estimate[:, 1] <= values) & (values <= prediction.estimate[:, 2])
            self._inside = (self._inside or 0) + int(inside.sum())

    @property
    def score(self) -> tuple[float, float]:
        """Balanced accuracy or R squared, and its standard error. NaN where the test settings are all alike."""
        if self.target.is_number:
            unexplained, relative_error = self._unexplained()
            return 1 - unexplained, unexplained * relative_error
        hits, sizes = self._hits_and_sizes()
        if len(sizes) < 2:
            return np.nan, np.nan
        cautious = (hits + 1) / (sizes + 2)  # A class with no miss is still uncertain.
        return float((hits / sizes).mean()), float(np.sqrt((cautious * (1 - cautious) / sizes).sum()) / len(sizes))

    def _hits_and_sizes(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        sizes = self.confusion.sum(axis=1)
        return np.diag(self.confusion)[sizes > 0], sizes[sizes > 0]

    def _unexplained(self) -> tuple[float, float]:
        """The squared error as a share of the variance, and the standard error of its logarithm."""
        if not self._deviations:
            return np.nan, np.nan
        ratio = self._errors / self._deviations
        return ratio * ratio, self._spread**0.5 / self.rows

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%."""
        if np.isnan(score := self.score[0]):
            return np.nan, np.nan
        if self.target.is_number:
            unexplained, relative_error = self._unexplained()
            factor = float(np.exp(stdtrit(self.rows - 1, 0.975) * relative_error))
            return 1 - unexplained * factor, 1 - unexplained / factor
        # Wilson's intervals of the recalls, whose distances from them add in squares.
        hits, sizes = self._hits_and_sizes()
        reach = np.array(list(map(wilson_interval, hits, sizes))) - (hits / sizes)[:, None]
        below, above = np.sqrt((reach**2).sum(axis=0)) / len(sizes)
        return score - below, score + above

    def summary(self) -> dict[str, float]:
        summary = dict(zip(("low", "high"), self.interval, strict=True), settings=self.rows)
        if self.target.is_number:
            rmse = self._errors / self.rows**0.5 if self.rows else np.nan
            summary |= {"r_squared": self.score[0], "rmse": rmse}
        else:
            summary["balanced_accuracy"] = self.score[0]
        if self._inside is not None and self.rows:
            summary["interval_coverage"] = self._inside / self.rows
        if self.bins.any():
            summary["calibration_error"] = np.abs(self.bins[1] - self.bins[2]).sum() / self.bins[0].sum()
        return summary


def skill(target: Target, truth: NDArray[Any], answer: NDArray[Any]) -> float:
    tally = Tally(target)
    tally.add(truth, Prediction(answer))
    return tally.score[0]

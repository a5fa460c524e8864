"""How good predictions are, added up over blocks of test settings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.learning.features import Floats
from swathe.prediction.targets import Target

Z_95 = 1.959964
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Prediction:
    answer: NDArray[Any]  # Class numbers, or numbers.
    probabilities: Floats | None = None
    estimate: Floats | None = None  # Of the statistic that the classes cut; columns: value, low, high.

    def take(self, rows: NDArray[np.bool_]) -> "Prediction":
        return Prediction(*(None if part is None else part[rows] for part in vars(self).values()))  # type: ignore[arg-type]


class Tally:
    def __init__(self, target: Target) -> None:
        self.target, self.rows = target, 0
        self.confusion = np.zeros((len(target.classes),) * 2, np.int64)  # True class by predicted class.
        self.bins = np.zeros((3, CALIBRATION_BINS))  # Cases, summed probability, and how many came true.
        self._origin: float | None = None
        self._sums = np.zeros(4)
        self._inside: int | None = None

    def add(self, truth: NDArray[Any], prediction: Prediction, values: Floats | None = None) -> None:
        self.rows += len(truth)
        if self.target.is_number and len(truth):
            self._origin = float(truth[0]) if self._origin is None else self._origin  # Keeps the variance exact.
            errors, centred = (prediction.answer - truth) ** 2, truth - self._origin
            self._sums += [centred.sum(), centred @ centred, errors.sum(), errors @ errors]
        elif len(truth):
            cells = np.bincount(truth * len(self.confusion) + prediction.answer, minlength=self.confusion.size)
            self.confusion += cells.reshape(self.confusion.shape)
        if prediction.probabilities is not None:
            stated = prediction.probabilities.ravel()
            happened = (truth[:, None] == np.arange(len(self.confusion))).ravel()
            bins = np.minimum(stated * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
            self.bins += [np.bincount(bins, weights, CALIBRATION_BINS) for weights in (None, stated, happened)]
        if prediction.estimate is not None and values is not None:
            inside = (prediction.estimate[:, 1] <= values) & (values <= prediction.estimate[:, 2])
            self._inside = (self._inside or 0) + int(inside.sum())

    @property
    def score(self) -> tuple[float, float]:
        """Balanced accuracy or R squared, and its standard error. NaN where the test settings are all alike."""
        if self.target.is_number:
            mean, square, error, error_square = self._sums / max(1, self.rows)
            if (variance := square - mean**2) <= 0:
                return np.nan, np.nan
            # The second term is the error of the variance itself, were the values normal.
            return 1 - error / variance, np.sqrt((error_square + error**2) / self.rows) / variance
        sizes = self.confusion.sum(axis=1)
        hits, sizes = np.diag(self.confusion)[sizes > 0], sizes[sizes > 0]
        if len(sizes) < 2:
            return np.nan, np.nan
        cautious = (hits + 1) / (sizes + 2)  # A class with no miss is still uncertain.
        return float((hits / sizes).mean()), float(np.sqrt((cautious * (1 - cautious) / sizes).sum()) / len(sizes))

    def summary(self) -> dict[str, float]:
        score, error = self.score
        found = {"low": score - Z_95 * error, "high": min(score + Z_95 * error, 1.0)}
        if self.target.is_number:
            found |= {"r_squared": score, "rmse": np.sqrt(self._sums[2] / self.rows) if self.rows else np.nan}
        else:
            found |= {"balanced_accuracy": score, "low": max(found["low"], 0.0)}
        if self._inside is not None and self.rows:
            found["interval_coverage"] = self._inside / self.rows
        if self.bins.any():
            found["calibration_error"] = np.abs(self.bins[1] - self.bins[2]).sum() / self.bins[0].sum()
        return found


def skill(target: Target, truth: NDArray[Any], answer: NDArray[Any]) -> float:
    tally = Tally(target)
    tally.add(truth, Prediction(answer))
    return tally.score[0]


def wilson_interval(hits: int, cases: int) -> tuple[float, float]:
    if not cases:
        return np.nan, np.nan
    half = Z_95 * np.sqrt(hits * (1 - hits / cases) + Z_95**2 / 4)
    return (hits + Z_95**2 / 2 - half) / (cases + Z_95**2), (hits + Z_95**2 / 2 + half) / (cases + Z_95**2)

"""From a surrogate's mean and uncertainty to an outcome's classes, probabilities and conformal intervals.

Each readout is learnt from predictions that were made without sight of the values.
"""

from typing import NamedTuple

import numpy as np
import scipy  # Its parts load on first use.
from scipy.special import expit, log_softmax, softmax

from swathe.prediction.targets import HUGE, Prediction, Target, balanced_choice, without_infinities
from swathe.surrogates.features import Floats
from swathe.surrogates.magnitudes import mean_and_deviation

INTERVAL = 0.9
KNOTS = 101
LEAST_FREQUENCY, PULL = 0.01, 0.1


def knots_of(values: Floats, *, linear: bool) -> Floats:
    """They take values to a centred scale. Classes use ranks, on which every cut is equally worth resolving."""
    if linear:
        mean, deviation = mean_and_deviation(values)
        return np.array([[mean - deviation, mean + deviation], [-1, 1]])
    quantiles = np.quantile(without_infinities(values), np.linspace(0, 1, KNOTS), method="nearest")
    knots, place = np.unique(quantiles, return_inverse=True)
    return np.array([knots, np.bincount(place, np.linspace(-1, 1, KNOTS) * 3**0.5) / np.bincount(place)])


def along(values: Floats, knots: Floats, *, linear: bool) -> Floats:
    """Map from the first row of the knots to the second."""
    if linear:
        with np.errstate(over="ignore"):
            return knots[1, 0] + (values - knots[0, 0]) / np.ptp(knots[0]) * np.ptp(knots[1])
    return np.interp(values, *knots)


class Readout(NamedTuple):
    """Of a number, or of the classes that cut it."""

    column: int  # Of the surrogate.
    knots: Floats
    linear: bool
    edges: Floats  # On the surrogate's scale.
    curves: Floats  # For each edge, the coefficients of a logistic curve.
    margins: Floats  # The interval's ends, in units of the uncertainty.

    @classmethod
    def learn(
        cls, target: Target, column: int, knots: Floats, linear: bool, values: Floats, means: Floats, errors: Floats
    ) -> "Readout":
        from sklearn.linear_model import LogisticRegression  # A second to import, which answering can save.

        scaled, means, errors = along(values, knots, linear=linear), means[:, column], errors[:, column]
        rank = max(0, int((1 - INTERVAL) / 2 * (len(values) + 1)) - 1)
        margins = np.sort((scaled - means) / errors)[[rank, -1 - rank]]
        edges, curves = np.zeros(len(target.edges)), np.zeros((len(target.edges), 3))
        for number, edge in enumerate(target.edges):
            above = values > edge
            if above.all() or not above.any():
                curves[number, 0] = np.inf if above.all() else -np.inf
                continue
            edges[number] = (scaled[above].min() + scaled[~above].max()) / 2
            curve = LogisticRegression(C=10, max_iter=500).fit(_distances(means, errors, edges[number]), above)
            curves[number] = *curve.intercept_, *curve.coef_[0]
        return cls(column, knots, linear, edges, curves, margins)

    def predict(self, target: Target, means: Floats, errors: Floats) -> Prediction:
        means, errors = means[:, self.column], errors[:, self.column]
        ends = means[:, None] + errors[:, None] * np.append(0, self.margins)
        estimate = along(ends, self.knots[::-1], linear=self.linear)
        for end in self.knots[0, np.abs(self.knots[0]) == HUGE] if not self.linear else ():
            estimate = np.where(np.sign(end) * estimate > HUGE * 1e-20, end * np.inf, estimate)
        estimate = target.bounds.clip(estimate)
        if target.is_number:
            return Prediction(estimate[:, 0], None, estimate)
        pairs = zip(self.edges, self.curves, strict=True)
        above = [expit(curve[0] + _distances(means, errors, edge) @ curve[1:]) for edge, curve in pairs]
        probabilities = target.class_probabilities(np.column_stack(above))
        return Prediction(balanced_choice(probabilities, np.array(target.counts)), probabilities, estimate)


def _distances(means: Floats, errors: Floats, edge: float) -> Floats:
    """Two shapes of tail: near the edge errors are close to normal, and far from it they are not."""
    distance = (means - edge) / errors
    return np.column_stack([distance.clip(-3, 3), np.arcsinh(distance)])


class LabelReadout(NamedTuple):
    """Of labels, from a surrogate of their shares among a setting's replicates."""

    curve: Floats  # Two slopes that all labels have in common, and then an intercept for each.
    weights: Floats  # Of the probabilities, in choosing the class.

    @classmethod
    def learn(cls, target: Target, classes: np.ndarray, frequencies: Floats, means: Floats) -> "LabelReadout":
        start = np.append([0.0, 1.0], np.zeros(len(target.names)))  # At which the shares are the probabilities.
        curve = scipy.optimize.minimize(_log_loss, start, (start, _terms(means), frequencies), "L-BFGS-B", jac=True).x
        sizes = np.bincount(classes, minlength=len(target.names))
        # A rare class needs weight where replicates are few; where they are many, the likeliest label is the class.
        options = [cls(curve, (sizes > 0) / np.maximum(sizes, 1) ** power) for power in (0, 0.5, 1)]
        return max(options, key=lambda one: ((one.predict(target, means).answer == classes) / sizes[classes]).sum())

    def predict(self, target: Target, means: Floats, errors: Floats | None = None) -> Prediction:
        probabilities = softmax(_terms(means) @ self.curve[:2] + self.curve[2:], axis=1)
        return Prediction((probabilities * self.weights).argmax(axis=1), probabilities)


def _terms(frequencies: Floats) -> Floats:
    return np.stack([frequencies.clip(-1, 2), np.log(frequencies.clip(LEAST_FREQUENCY, 1))], axis=2)


def _log_loss(curve: Floats, start: Floats, terms: Floats, frequencies: Floats) -> tuple[float, Floats]:
    """With its gradient, and a weak pull towards the start that keeps cleanly parted labels from certainty."""
    logs, drift = log_softmax(terms @ curve[:2] + curve[2:], axis=1), curve - start
    excess = np.exp(logs) - frequencies
    gradient = np.append(np.tensordot(excess, terms), excess.sum(axis=0)) + PULL * drift
    return float(PULL * drift @ drift / 2 - np.vdot(frequencies, logs)) / len(frequencies), gradient / len(frequencies)

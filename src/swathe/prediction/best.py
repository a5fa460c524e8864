"""The learner `best`: regress an expression's statistics once, and read every outcome off that fit.

The fits of the cross-validation are the final ensemble. Their errors on the folds that they did not see teach a model
of the error's size, and from it come class probabilities and conformal intervals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression

from swathe.prediction.labels import LabelReading
from swathe.prediction.magnitudes import Units
from swathe.prediction.measures import Prediction
from swathe.prediction.targets import HUGE, Target, balanced_choice, without_infinities
from swathe.surrogates.features import Floats, Scaling
from swathe.surrogates.regressors import CANDIDATES, flat, regress
from swathe.surrogates.samples import Samples

INTERVAL = 0.9
KNOTS = 101
PART_ROWS = 2**12


def columns_of(targets: Sequence[Target]) -> list[int]:
    """For each target, its column of the regression; the thresholds of one statistic share a column."""
    kinds = [(target.statistic, target.is_number) for target in targets]
    return [list(dict.fromkeys(kinds)).index(kind) for kind in kinds]


def scale_of(values: Floats, *, linear: bool) -> Floats:
    """Knots that take values to a centred scale. Classes use ranks, on which every cut is equally worth resolving."""
    if linear:
        steps, units = np.array([-1.0, 1.0]), Units.of(values)
        standard = units.standard(values)
        return np.array([units.restored(standard.mean() + standard.std() * steps), steps])
    values = without_infinities(values)
    knots, place = np.unique(np.quantile(values, np.linspace(0, 1, KNOTS), method="nearest"), return_inverse=True)
    ranks = np.bincount(place, np.linspace(-1, 1, KNOTS) * 3**0.5) / np.bincount(place)
    return np.array([knots, ranks])


def along(values: Floats, knots: Floats, *, linear: bool) -> Floats:
    """Map from the first row of the knots to the second."""
    if linear:
        with np.errstate(over="ignore"):
            return np.asarray(knots[1, 0] + (values - knots[0, 0]) / np.ptp(knots[0]) * np.ptp(knots[1]))
    return np.asarray(np.interp(values, *knots))


@dataclass(frozen=True)
class Reading:
    """How one outcome is read off the regression."""

    column: int
    knots: Floats
    linear: bool
    edges: Floats  # On the regression's scale.
    curves: Floats  # For each edge, the coefficients of a logistic curve.
    margins: Floats  # The interval's ends, in units of the expected error.

    @classmethod
    def learn(
        cls, target: Target, column: int, knots: Floats, linear: bool, values: Floats, means: Floats, errors: Floats
    ) -> "Reading":
        """`means` and `errors` were predicted without sight of these values."""
        scaled = along(values, knots, linear=linear)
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
        ends = means[:, None] + errors[:, None] * np.append(0, self.margins)
        estimate = along(ends, self.knots[::-1], linear=self.linear)
        for end in self.knots[0, np.abs(self.knots[0]) == HUGE] if not self.linear else ():
            estimate = np.where(np.sign(end) * estimate > HUGE * 1e-20, end * np.inf, estimate)
        estimate = target.bounds.clip(estimate)
        if target.is_number:
            return Prediction(estimate[:, 0], None, estimate)
        pairs = zip(self.edges, self.curves, strict=True)
        above = np.column_stack(
            [expit(curve[0] + _distances(means, errors, edge) @ curve[1:]) for edge, curve in pairs]
        )
        probabilities = target.class_probabilities(above)
        return Prediction(balanced_choice(probabilities, np.array(target.counts)), probabilities, estimate)

    def loss(self, target: Target, values: Floats, means: Floats, errors: Floats) -> float:
        """The Brier score of the classes, from every column's predictions."""
        probabilities = self.predict(target, means[:, self.column], errors[:, self.column]).probabilities
        assert probabilities is not None
        return float(((probabilities - np.eye(len(target.classes))[target.labels(values)]) ** 2).sum())


def _distances(means: Floats, errors: Floats, edge: float) -> Floats:
    """Two shapes of tail: near the edge errors are close to normal, and far from it they are not."""
    distance = (means - edge) / errors
    return np.column_stack([distance.clip(-3, 3), np.arcsinh(distance)])


def read(reading: Reading | LabelReading, target: Target, means: Floats, errors: Floats) -> Prediction:
    """From every column's predictions."""
    if isinstance(reading, LabelReading):
        return Prediction(*reading.predict(means))
    return reading.predict(target, means[:, reading.column], errors[:, reading.column])


def features_for(learner: str, scaling: Scaling, matrix: Floats) -> Floats:
    return scaling.with_edges(matrix) if CANDIDATES[learner].edges else scaling.linear(matrix)


@dataclass(frozen=True)
class SharedFit:
    learner: str
    members: list[Any]
    error_model: ExtraTreesRegressor
    readings: dict[str, Reading | LabelReading]

    def predict(
        self, targets: Sequence[Target], scaling: Scaling, matrix: Floats, parallel: Parallel
    ) -> Iterator[tuple[str, Prediction]]:
        parts = [matrix[start : start + PART_ROWS] for start in range(0, len(matrix), PART_ROWS)]
        if len(parts) > 1:
            means, errors = np.concatenate(parallel(delayed(self._regressed)(scaling, own) for own in parts), axis=1)
        else:
            means, errors = self._regressed(scaling, matrix)
        for target in targets:
            if reading := self.readings.get(target.name):
                yield target.name, read(reading, target, means, errors)

    def _regressed(self, scaling: Scaling, matrix: Floats) -> tuple[Floats, Floats]:
        features = features_for(self.learner, scaling, matrix)
        means = np.mean([regress(member, features) for member in self.members], axis=0)
        return means, regress(self.error_model, np.column_stack([scaling.linear(matrix), means]))


def fit_error_model(linear: Floats, means: Floats, scaled: Floats, seed: int) -> tuple[ExtraTreesRegressor, Floats]:
    """The model of the error's size, and what its trees say of each row that they did not see."""
    errors = np.abs(scaled - means)
    errors += 0.02 * errors.mean(axis=0) + 1e-9  # So that no prediction is taken as certain.
    leaf = 20 + len(errors) // 5000
    model = ExtraTreesRegressor(50, min_samples_leaf=leaf, bootstrap=True, oob_score=True, random_state=seed)
    model.fit(np.column_stack([linear, means]), flat(errors))
    unseen = np.maximum(model.oob_prediction_.reshape(errors.shape), errors.min(axis=0))
    del model.oob_prediction_
    return model, unseen


@dataclass(frozen=True)
class Lesson:
    """The training settings that have a value of one expression, in random order, and what is to be regressed."""

    targets: Sequence[Target]
    matrix: Floats
    values: list[Floats]  # By target.
    knots: list[Floats]  # By column; for labels, only their mean shares.
    scaled: Floats

    @classmethod
    def of(cls, targets: Sequence[Target], training: Samples, matrix: Floats, seed: int) -> "Lesson":
        values = [target.values(training) for target in targets]
        rows: NDArray[np.int64] = np.flatnonzero(~np.isnan(values).any(axis=0))
        rows = np.random.default_rng(seed).permutation(rows)
        values = [own[rows] for own in values]
        if targets[0].names:
            shares = targets[0].shares(training)[rows]
            return cls(targets, matrix[rows], values, [shares.mean(axis=0)], shares - shares.mean(axis=0))
        firsts = np.unique(columns_of(targets), return_index=True)[1]
        knots = [scale_of(values[n], linear=targets[n].is_number) for n in firsts]
        scaled = [along(values[n], own, linear=targets[n].is_number) for n, own in zip(firsts, knots, strict=True)]
        return cls(targets, matrix[rows], values, knots, np.column_stack(scaled))

    def readings(self, means: Floats, errors: Floats, rows: NDArray[np.bool_]) -> dict[str, Reading | LabelReading]:
        """Where a statistic is also regressed as a number, its classes are read off the scale that suits them."""
        columns, means, errors = columns_of(self.targets), means[rows], errors[rows]
        if self.targets[0].names:
            usual, classes = self.knots[0], self.targets[0].labels(self.values[0][rows])
            reading = LabelReading.learn(usual, classes, self.scaled[rows] + usual, means)
            return {target.name: reading for target in self.targets}
        readings: dict[str, Reading | LabelReading] = {}
        for target, own, values in zip(self.targets, columns, self.values, strict=True):
            scales = {own: target.is_number} | {
                column: True
                for column, other in zip(columns, self.targets, strict=True)
                if other.is_number and other.statistic == target.statistic
            }
            options = [
                Reading.learn(target, n, self.knots[n], linear, values[rows], means[:, n], errors[:, n])
                for n, linear in scales.items()
            ]
            losses = [own.loss(target, values[rows], means, errors) for own in options] if len(options) > 1 else [0]
            readings[target.name] = options[int(np.argmin(losses))]
        return readings

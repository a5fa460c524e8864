"""Fitting the learner `best`: one surrogate for the statistics of an expression, and a readout for each outcome."""

from collections.abc import Iterator, Sequence

import numpy as np

from swathe.prediction.predictor import SharedFit
from swathe.prediction.readouts import LabelReadout, Readout, along, knots_of
from swathe.prediction.tally import Tally
from swathe.prediction.targets import Target
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.learners import UNEVEN
from swathe.surrogates.results import Row
from swathe.surrogates.samples import Response, Samples
from swathe.surrogates.validation import CrossValidation


class SharedTraining:
    """Of outcomes that have one expression, and values at the same settings. Its `validation` is to be run first."""

    def __init__(
        self, encoder: Encoder, targets: Sequence[Target], training: Samples, seed: int, *, adaptive: bool
    ) -> None:
        self._targets, self._samples = targets, training.take(targets[0].truth(training)[0])
        # The thresholds of one statistic have a column in common.
        self._columns = list({(target.statistic, target.is_number): target for target in targets}.values())
        # An adaptive design's runs crowd, and repeat, where its process wanted them, so that process is the learner.
        if adaptive and _are_means_of_numbers(targets, runs := self._samples.values[targets[0].outcome.value]):
            self._columns = self._columns[:1]
            self._knots, self._linear = [knots_of(self._samples.means(runs), linear=True)], [True]
            response = self._samples.response(along(runs, self._knots[0], linear=True))
            self.validation = CrossValidation(encoder, response, seed=seed, first=[UNEVEN], reserve=[])
            return
        if targets[0].names:
            scaled = targets[0].label_frequencies(self._samples)
        else:
            self._linear = [target.is_number for target in self._columns]
            pairs = [(target.values(self._samples), target.is_number) for target in self._columns]
            self._knots = [knots_of(values, linear=linear) for values, linear in pairs]
            scaled = np.column_stack([along(v, k, linear=n) for (v, n), k in zip(pairs, self._knots, strict=True)])
        # An outcome is a statistic of a setting's replicates, so its interval must hold their noise too.
        self.validation = CrossValidation(encoder, Response.without_replicates(self._samples, scaled), seed=seed)

    def fit(self) -> SharedFit:
        readouts = {target.name: self._readout(target, self.validation.order) for target in self._targets}
        return SharedFit(self.validation.surrogate(), readouts)

    def _readout(self, target: Target, rows: np.ndarray) -> Readout | LabelReadout:
        """Where a statistic is also regressed as a number, its classes are read off the scale that suits them."""
        validation, values = self.validation, target.values(self._samples)[rows]
        means, errors = validation.predictions[validation.best][rows], validation.uncertainties[rows]
        if target.names:
            return LabelReadout.learn(target, target.labels(values), validation.targets[rows], means)
        options = [
            Readout.learn(target, column, self._knots[column], self._linear[column], values, means, errors)
            for column, other in enumerate(self._columns)
            if other.statistic == target.statistic and self._linear[column] >= target.is_number
        ]

        def brier_score(readout: Readout) -> float:
            probabilities = np.asarray(readout.predict(target, means, errors).probabilities)
            return float(((probabilities - np.eye(len(target.classes))[target.labels(values)]) ** 2).sum())

        return min(options, key=brier_score) if len(options) > 1 else options[0]

    def selection(self) -> Iterator[Row]:
        validation = self.validation
        for name in validation.predictions:
            row: Row = {"value": self._targets[0].outcome.value, "candidate": name, "chosen": name == validation.best}
            yield row | {
                "folds": len(set(validation.fold[validation.tested(name)])),
                "error": validation.error(name) ** 0.5,
            }

    def learning_curves(self, cores: int) -> Iterator[Row]:
        validation = self.validation
        points, order = list(validation.learning_curve(cores)), validation.order
        for target in self._targets:
            readouts = {fold: self._readout(target, order[validation.fold[order] != fold]) for fold in points[0][1]}
            truth = target.truth(self._samples)[1]
            for settings, by_fold in points:
                tally = Tally(target)
                for fold, means in by_fold.items():
                    in_fold = validation.fold == fold
                    tally.add(truth[in_fold], readouts[fold].predict(target, means, validation.uncertainties[in_fold]))
                score, error = tally.score
                yield {"outcome": target.name, "settings": settings, "score": score, "standard_error": error}


def _are_means_of_numbers(targets: Sequence[Target], runs: Floats) -> bool:
    """And not of labels, of two values alone, or of any that blew up."""
    runs = runs[~np.isnan(runs)]
    plain = all(not target.names and target.outcome.share is None for target in targets)
    return plain and len(np.unique(runs)) > 2 and bool((np.abs(runs) < targets[0].limit).all())

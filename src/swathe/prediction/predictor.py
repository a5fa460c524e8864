"""A fit, ready to answer for new settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from swathe.errors import SwatheError
from swathe.expressions import Columns, evaluate, parse
from swathe.learning.features import Scaling, is_named, measures
from swathe.learning.samples import Samples
from swathe.prediction.best import SharedFit
from swathe.prediction.forest import Forest, forest_inputs
from swathe.prediction.measures import Prediction
from swathe.prediction.targets import Target
from swathe.space.parameters import Continuous, as_text
from swathe.space.region import Space


def studied_ranges(space: Space, training: Samples) -> dict[str, list[Any]]:
    """The levels seen of each named parameter, and the ends of each other's range as far as the training rows reach."""
    ranges = {}
    for name, parameter in space.parameters.items():
        values = training.columns[name]
        if is_named(parameter) or parameter.kind == "flag":
            ranges[name] = list(dict.fromkeys(values.tolist()))
            continue
        # A sample stops a little short of its range's ends, by a share that shrinks as it grows.
        reach = min(0.1, 10 / len(values))
        ends = np.array(parameter.extremes(), float)
        low, high = ends.min(), ends.max()
        shares = np.array([reach, 1 - reach])
        first, last = parameter.quantile(shares) if isinstance(parameter, Continuous) else low + shares * (high - low)
        ranges[name] = [
            float(low if values.min() <= first and np.isfinite(low) else values.min()),
            float(high if values.max() >= last and np.isfinite(high) else values.max()),
        ]
    return ranges


@dataclass(frozen=True)
class Predictor:
    space: Space
    ranges: Mapping[str, Sequence[Any]]
    gaps: Mapping[str, str]
    targets: Sequence[Target]
    learners: Sequence[str]
    scaling: Scaling
    fits: Sequence[SharedFit]
    forests: Mapping[str, Forest]  # May load each one only when asked for it.

    @property
    def learnable(self) -> list[Target]:
        return [target for target in self.targets if not target.note]

    def by_best(self, columns: Columns, cores: int = 1) -> dict[str, Prediction]:
        matrix = measures(self.space, columns)
        with threadpool_limits(1), Parallel(cores, prefer="threads") as parallel:
            return dict(pair for fit in self.fits for pair in fit.predict(self.targets, self.scaling, matrix, parallel))

    def by_forests(self, forests: Mapping[str, Forest], columns: Columns, cores: int = 1) -> dict[str, Prediction]:
        inputs, targets = forest_inputs(self.space, columns), {target.name: target for target in self.targets}
        # Threads within one forest would add up its trees in a varying order.
        found = Parallel(cores, prefer="threads")(
            delayed(_ask_forest)(forest, targets[name], inputs) for name, forest in forests.items()
        )
        return dict(zip(forests, found, strict=True))

    def outside(self, columns: Columns) -> np.ndarray:
        """For each setting, why it lies outside the studied space; empty if it does not."""
        reasons = np.full(len(columns[self.space.names[0]]), "", object)
        for name, known in self.ranges.items():
            values, parameter = columns[name], self.space.parameters[name]
            if is_named(parameter) or parameter.kind == "flag":
                reasons[~pd.Series(values).isin(known).to_numpy()] += f"{name} has a level never run; "
            else:
                reasons[(values < known[0]) | (values > known[1])] += (
                    f"{name} is not within {known[0]:g} to {known[1]:g}; "
                )
        for constraint in self.space.constraints:
            reasons[~np.broadcast_to(evaluate(constraint.expression, columns), len(reasons))] += (
                f"breaks {constraint.text}; "
            )
        for condition, value in self.gaps.items():
            reasons[evaluate(parse(condition), columns)] += f"most runs with {condition} gave no {value}; "
        return np.array([reason.removesuffix("; ") for reason in reasons], object)

    def answers(self, columns: Columns, learner: str | None = None) -> pd.DataFrame:
        learner = learner or min(self.learners)
        if learner not in self.learners:
            raise SwatheError(f"the learner '{learner}' was not fitted; this fit has {' and '.join(self.learners)}.")
        count = len(columns[self.space.names[0]])
        found: dict[str, Any] = {"outside": self.outside(columns)}
        predictions = dict(self._predictions(columns, learner)) if count else {}
        for target in self.targets:
            if target.name in predictions:
                found |= _answer_columns(target, predictions[target.name])
            else:  # With one class in training, nothing is known of where another would begin.
                found[target.name] = np.full(count, None)
        return pd.DataFrame(found)

    def _predictions(self, columns: Columns, learner: str) -> Iterator[tuple[str, Prediction]]:
        if learner == "best":
            yield from self.by_best(columns, cpu_count()).items()
        for name in self.forests if learner == "forest" else ():
            yield from self.by_forests({name: self.forests[name]}, columns).items()


def _ask_forest(forest: Forest, target: Target, inputs: np.ndarray) -> Prediction:
    if target.is_number:
        return Prediction(forest.predict(inputs))
    votes = np.zeros((len(inputs), len(target.classes)))
    votes[:, forest.classes_] = forest.predict_proba(inputs)
    return Prediction(votes.argmax(axis=1), votes)


def _answer_columns(target: Target, prediction: Prediction) -> dict[str, Any]:
    name = target.name
    found = {name: prediction.answer if target.is_number else np.array(target.classes)[prediction.answer]}
    if prediction.probabilities is not None:
        for label, probability in zip(target.classes, prediction.probabilities.T, strict=True):
            if label is not False:
                found[f"{name}:p{'' if label is True else as_text(label)}"] = probability
    if prediction.estimate is not None:
        parts = dict(zip(("value", "low", "high"), prediction.estimate.T, strict=True))
        found |= {f"{name}:{part}": values for part, values in parts.items() if part != "value" or not target.is_number}
    return found

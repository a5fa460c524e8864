"""A fit, ready to answer for new settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swathe.errors import SwatheError
from swathe.prediction.domain import Domain
from swathe.prediction.packing import unpack
from swathe.prediction.readouts import LabelReadout, Readout
from swathe.prediction.targets import Prediction, Target
from swathe.space.expressions import Columns
from swathe.space.parameters import as_text
from swathe.space.region import Space
from swathe.surrogates.features import Floats, plain, row_count
from swathe.surrogates.functions import in_blocks
from swathe.surrogates.surrogate import Surrogate
from swathe.surrogates.threads import in_threads
from swathe.surrogates.trees import Trees


class Forest(NamedTuple):
    trees: Trees  # Over the `plain` columns. They give a standardised number, or a share for each class.
    importances: Floats

    @classmethod
    def of_classes(cls, trees: Trees, seen: np.ndarray, target: Target, importances: Floats) -> "Forest":
        """The leaves have a column for each class that was `seen`."""
        return cls(replace(trees, leaves=trees.leaves @ np.eye(len(target.classes))[seen]), importances)

    def predict(self, target: Target, inputs: Floats) -> Prediction:
        values = in_blocks(self.trees, inputs, 2**14)
        if target.is_number:
            return Prediction(target.bounds.clip(target.units.restored(values))[:, 0])
        return Prediction(values.argmax(axis=1), values)


class PackedForest(NamedTuple):
    """Forests are large, and so are unpacked only while in use."""

    data: bytes

    def __call__(self) -> Forest:
        return unpack(self.data, [Forest, Trees])


class SharedFit(NamedTuple):
    """The learner `best` regresses an expression's statistics once, and reads each of its outcomes off that fit."""

    surrogate: Surrogate
    readouts: Mapping[str, Readout | LabelReadout]


@dataclass(frozen=True)
class Predictor:
    domain: Domain
    targets: Sequence[Target]
    learners: Sequence[str]
    fits: Sequence[SharedFit]
    forests: Mapping[str, Callable[[], Forest]]
    validation: Mapping[str, Sequence[Mapping[str, Any]]]  # The rows of the cross-validation's tables.

    @property
    def space(self) -> Space:
        return self.domain.space

    def predictions(self, learner: str, columns: Columns, cores: int) -> dict[str, Prediction]:
        """For the outcomes of which there was something to learn."""
        targets = {target.name: target for target in self.targets}
        if learner == "forest":
            inputs = plain(self.space, columns)
            answers = in_threads(lambda name: self.forests[name]().predict(targets[name], inputs), self.forests, cores)
            return dict(zip(self.forests, answers, strict=True))
        predictions: dict[str, Prediction] = {}
        for surrogate, readouts in self.fits:
            mean, uncertainty, _ = surrogate.predict(columns, cores)
            predictions |= {name: readouts[name].predict(targets[name], mean, uncertainty) for name in readouts}
        return predictions

    def answers(self, columns: Columns, learner: str | None, cores: int) -> pd.DataFrame:
        learner = learner or min(self.learners)
        if learner not in self.learners:
            raise SwatheError(f"the learner '{learner}' was not fitted; this fit has {' and '.join(self.learners)}.")
        answers: dict[str, Any] = {"outside": self.domain.outside(columns)}
        predictions = self.predictions(learner, columns, cores) if row_count(columns) else {}
        for target in self.targets:
            if target.name in predictions:
                answers |= _answer_columns(target, predictions[target.name])
            else:  # With one class in training, nothing is known of where another would begin.
                answers[target.name] = np.full(row_count(columns), None)
        return pd.DataFrame(answers)


def _answer_columns(target: Target, prediction: Prediction) -> dict[str, Any]:
    name = target.name
    columns = {name: prediction.answer if target.is_number else np.array(target.classes)[prediction.answer]}
    if prediction.probabilities is not None:
        for label, probability in zip(target.classes, prediction.probabilities.T, strict=True):
            if label is not False:
                columns[f"{name}:p{'' if label is True else as_text(label)}"] = probability
    if prediction.estimate is not None:
        parts = zip(("value", "low", "high"), prediction.estimate.T, strict=True)
        columns |= {f"{name}:{part}": values for part, values in parts if part != "value" or not target.is_number}
    return columns

"""A fit, ready to answer for new settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from swathe.errors import SwatheError
from swathe.prediction.best import SharedFit
from swathe.prediction.domain import Domain
from swathe.prediction.forest import Forest, ask_forest, forest_inputs
from swathe.prediction.measures import Prediction
from swathe.prediction.targets import Target
from swathe.space.expressions import Columns
from swathe.space.parameters import as_text
from swathe.space.region import Space
from swathe.surrogates.features import Floats, Scaling, measures


@dataclass(frozen=True)
class Predictor:
    space: Space
    domain: Domain
    targets: Sequence[Target]
    learners: Sequence[str]
    scaling: Scaling
    fits: Sequence[SharedFit]
    forests: Mapping[str, Forest]  # May load each one only when asked for it.
    ranked: Mapping[int, Floats]  # The columns that the forests take as ranks.

    @property
    def learnable(self) -> list[Target]:
        return [target for target in self.targets if not target.note]

    def by_best(self, columns: Columns, cores: int = 1) -> dict[str, Prediction]:
        matrix = measures(self.space, columns)
        with threadpool_limits(1), Parallel(cores, prefer="threads") as parallel:
            return dict(pair for fit in self.fits for pair in fit.predict(self.targets, self.scaling, matrix, parallel))

    def by_forests(self, forests: Mapping[str, Forest], columns: Columns, cores: int = 1) -> dict[str, Prediction]:
        inputs, targets = forest_inputs(self.space, columns, self.ranked), {t.name: t for t in self.targets}
        # Threads within one forest would add up its trees in a varying order.
        found = Parallel(cores, prefer="threads")(
            delayed(ask_forest)(forest, targets[name], inputs) for name, forest in forests.items()
        )
        return dict(zip(forests, found, strict=True))

    def answers(self, columns: Columns, learner: str | None = None) -> pd.DataFrame:
        learner = learner or min(self.learners)
        if learner not in self.learners:
            raise SwatheError(f"the learner '{learner}' was not fitted; this fit has {' and '.join(self.learners)}.")
        count = len(columns[self.space.names[0]])
        found: dict[str, Any] = {"outside": self.domain.outside(columns)}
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

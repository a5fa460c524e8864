"""From the training design to a predictor. Nothing here ever sees a test row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray

from swathe.prediction.best import Lesson
from swathe.prediction.domain import Domain
from swathe.prediction.forest import Forest, fit_forest, ranked_columns
from swathe.prediction.options import HOLDOUT_PARTS, PredictionOptions
from swathe.prediction.predictor import Predictor
from swathe.prediction.selection import fit_best
from swathe.prediction.targets import Target, fix_target
from swathe.space.region import Space
from swathe.surrogates.features import Scaling, measures
from swathe.surrogates.samples import Samples

HOLDOUT = "holdout"


def held_out(samples: Samples) -> NDArray[np.bool_]:
    """The fifth of the settings that is the test of a study without a test design."""
    return np.asarray(samples.keys.argsort().argsort() % HOLDOUT_PARTS == HOLDOUT_PARTS - 1)


@dataclass(frozen=True)
class Training:
    space: Space
    samples: Samples
    settings: PredictionOptions
    seed: int
    labels: Mapping[str, Sequence[str]]  # Of the values that are text.
    generated: bool  # Whether swathe drew the settings from the declared space.

    @cached_property
    def targets(self) -> list[Target]:
        return [fix_target(o, self.samples, self.labels.get(o.value, ())) for o in self.settings.expanded]

    def predictor(self, cores: int) -> tuple[Predictor, dict[str, pd.DataFrame]]:
        """Without its forests. Also gives the tables of the cross-validation."""
        matrix, by_value = measures(self.space, self.samples.columns), dict[tuple[str, bytes], list[Target]]()
        for target in self.targets:
            if not target.note and "best" in self.settings.learners:
                usable = target.truth(self.samples)[0]  # An infinite value has a class, but is no number.
                by_value.setdefault((target.outcome.value, usable.tobytes()), []).append(target)
        scaling, learnable = Scaling.of(matrix), [target for target in self.targets if not target.note]
        domain = Domain.of(self.space, self.samples, learnable, generated=self.generated)
        lessons = [Lesson.of(targets, self.samples, matrix, self.seed) for targets in by_value.values()]
        fits, selection, learning = fit_best(lessons, scaling, self.seed, cores)
        ranked = ranked_columns(self.space, self.samples)
        predictor = Predictor(self.space, domain, self.targets, self.settings.learners, scaling, fits, {}, ranked)
        return predictor, {"selection": selection, "learning": learning}

    def forests(self, searches: Mapping[str, pd.DataFrame], cores: int) -> Iterator[tuple[str, Forest]]:
        targets = [target for target in self.targets if not target.note and "forest" in self.settings.learners]
        jobs = (delayed(fit_forest)(self.space, self.samples, t, self.seed, searches.get(t.name)) for t in targets)
        forests = Parallel(cores, prefer="threads", return_as="generator", pre_dispatch="n_jobs", batch_size=1)(jobs)
        return zip((target.name for target in targets), forests, strict=True)

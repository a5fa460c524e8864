"""Choosing and fitting the learner `best` by cross-validation on the training design."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from swathe.prediction.best import Lesson, SharedFit, features_for, fit_error_model, read
from swathe.prediction.measures import Tally
from swathe.surrogates.features import Floats, Scaling
from swathe.surrogates.regressors import CANDIDATES, contenders, regress

FOLDS = 5
CURVE_SHARES = (1 / 8, 1 / 4, 1 / 2)
CURVE_ROWS = 250  # The learning curve holds out folds until it has this many settings.


@dataclass
class Race:
    """Candidates drop out once their errors on the folds so far are clearly larger than the leader's."""

    lesson: Lesson
    running: list[str] = field(init=False)
    fold: np.ndarray = field(init=False)
    members: dict[str, list[Any]] = field(default_factory=dict)
    means: dict[str, Floats] = field(default_factory=dict)  # NaN on the folds not yet held out.

    def __post_init__(self) -> None:
        rows = len(self.lesson.scaled)
        self.running = [name for name, candidate in CANDIDATES.items() if rows in candidate.rows]
        self.fold = np.arange(rows) % FOLDS
        for name in self.running:
            self.members[name], self.means[name] = [], np.full(self.lesson.scaled.shape, np.nan)

    def losses(self, name: str) -> Floats:
        return np.asarray(((self.means[name] - self.lesson.scaled) ** 2).mean(axis=1))

    def thin(self, last_fold: int) -> None:
        self.running = contenders({name: self.losses(name)[self.fold <= last_fold] for name in self.running})

    def job(self, name: str, fold: int, scaling: Scaling, seed: int, share: float = 1) -> Any:
        features, taught = features_for(name, scaling, self.lesson.matrix), np.flatnonzero(self.fold != fold)
        taught = taught[: round(share * len(taught))]
        return delayed(_fit)(
            name, features[taught], self.lesson.scaled[taught], features[self.fold == fold], seed + fold
        )


def _fit(name: str, features: Floats, targets: Floats, held: Floats, seed: int) -> tuple[Any, Floats]:
    with threadpool_limits(1):  # The result must not depend on the number of cores.
        member = CANDIDATES[name].fit(features, targets, seed)
        return member, regress(member, held)


def fit_best(
    lessons: Sequence[Lesson], scaling: Scaling, seed: int, cores: int
) -> tuple[list[SharedFit], pd.DataFrame, pd.DataFrame]:
    """The fits, the table of how the candidates did, and the learning curves."""
    races = list(map(Race, lessons))
    with (
        Parallel(cores, batch_size=1) as parallel,
        tqdm(total=FOLDS + 1, desc="fitting", leave=False, disable=None) as bar,
    ):
        done = 0
        while done < FOLDS:
            folds = range(done, done + 1 if any(len(race.running) > 1 for race in races) else FOLDS)
            # The slowest candidates are listed last, and start first.
            jobs = [
                (race, n, fold) for n in reversed(CANDIDATES) for race in races if n in race.running for fold in folds
            ]
            results = parallel(race.job(name, fold, scaling, seed) for race, name, fold in jobs)
            for (race, name, fold), (member, means) in zip(jobs, results, strict=True):
                race.members[name].append(member)
                race.means[name][race.fold == fold] = means
            done = folds.stop
            for race in races:
                race.thin(done - 1)
            bar.update(len(folds))
        finished = [_finish(race, scaling, seed, parallel) for race in races]
    rows = [
        (
            race.lesson.targets[0].outcome.value,
            name,
            len(members),
            np.sqrt(np.nanmean(race.losses(name))),
            name == race.running[0],
        )
        for race in races
        for name, members in race.members.items()
    ]
    curves = [point for _, points in finished for point in points]
    return (
        [fit for fit, _ in finished],
        pd.DataFrame(rows, columns=["value", "candidate", "folds", "error", "chosen"]),
        pd.DataFrame(curves, columns=["outcome", "settings", "score", "standard_error"]),
    )


def _finish(race: Race, scaling: Scaling, seed: int, parallel: Parallel) -> tuple[SharedFit, list[tuple[Any, ...]]]:
    lesson, winner = race.lesson, race.running[0]
    means, rows = race.means[winner], len(race.fold)
    model, errors = fit_error_model(scaling.linear(lesson.matrix), means, lesson.scaled, seed)
    fit = SharedFit(winner, race.members[winner], model, lesson.readings(means, errors, np.ones(rows, bool)))

    folds = range(min(FOLDS, -(-CURVE_ROWS * FOLDS // rows)))
    taught = rows * (FOLDS - 1) / FOLDS
    shares = [share for share in CURVE_SHARES[::-1] if share * taught >= 8]
    results = iter(parallel(race.job(winner, fold, scaling, seed, share) for share in shares for fold in folds))
    predicted = {1.0: [means[race.fold == fold] for fold in folds]}
    predicted |= {share: [next(results)[1] for _ in folds] for share in shares}
    readings = [lesson.readings(means, errors, race.fold != fold) for fold in folds]
    points = []
    for target, values in zip(lesson.targets, lesson.values, strict=True):
        for share, parts in sorted(predicted.items()):
            tally = Tally(target)
            for fold, part in zip(folds, parts, strict=True):
                held = race.fold == fold
                prediction = read(readings[fold][target.name], target, part, errors[held])
                tally.add(values[held] if target.is_number else target.labels(values[held]), prediction)
            points.append((target.name, round(share * taught), *tally.score))
    return fit, points

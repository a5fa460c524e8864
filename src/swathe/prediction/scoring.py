"""Scores and explanations on settings that the fit never saw, read in blocks so that a test of any size fits."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from swathe.expressions import Columns
from swathe.learning.features import plain_columns
from swathe.learning.rules import find_rules
from swathe.learning.samples import Samples, joined
from swathe.prediction.ceiling import ceiling
from swathe.prediction.combinations import frequency_differences
from swathe.prediction.forest import Forest
from swathe.prediction.measures import Prediction, Tally, skill, wilson_interval
from swathe.prediction.predictor import Predictor
from swathe.prediction.targets import Target
from swathe.space.parameters import as_text
from swathe.space.region import Space

SAMPLE, PERMUTED_ROWS = 20_000, 3000
Ask = Callable[[Columns], dict[str, Prediction]]
COLUMNS = {
    "scores": [
        *("outcome", "learner", "test", "balanced_accuracy", "r_squared", "low", "high", "ceiling", "rmse"),
        *("interval_coverage", "calibration_error", "settings", "seen_in_training", "note"),
    ],
    "balance": ["outcome", "class", "meaning", "settings", "share"],
    "classes": ["outcome", "learner", "test", "class", "precision", "recall", "settings", "predicted"],
    "confusion": ["outcome", "learner", "test", "class", "predicted_class", "settings"],
    "calibration": ["outcome", "learner", "test", "stated", "observed", "cases"],
    "importance": ["outcome", "learner", "method", "parameter", "importance", "deviation"],
    "rules": ["outcome", "class", "rule", "test", "precision", "low", "high", "recall", "settings", "usual_share"],
}


@dataclass(frozen=True)
class Test:
    __test__ = False
    blocks: Callable[[], Iterable[Samples]]
    settings: int


class Scoring:
    def __init__(self, predictor: Predictor, training: Samples, tests: Mapping[str, Test]) -> None:
        self._predictor, self._training, self._tests = predictor, training, tests
        self._targets = {target.name: target for target in predictor.targets}
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._seen = dict.fromkeys(tests, 0)
        self._samples = {name: self._sample(name) for name in tests}
        self._ceilings = {
            (target.name, name): ceiling(target, sample)
            for target in predictor.learnable
            for name, sample in self._samples.items()
        }

    def tables(self, forest_groups: Iterable[Mapping[str, Forest]], cores: int) -> dict[str, pd.DataFrame]:
        predictor = self._predictor
        if predictor.fits:
            self._judge(
                "best", [target.name for target in predictor.learnable], partial(predictor.by_best, cores=cores)
            )
        for forests in forest_groups:
            self._judge("forest", list(forests), partial(predictor.by_forests, forests, cores=cores))
            for name in forests:
                self._add_impurity(name, forests[name])
        for target in predictor.targets:
            self._add_balance(target)
            for learner, test in ((learner, test) for learner in predictor.learners for test in self._tests):
                if target.note:
                    self._rows["scores"].append(
                        {"outcome": target.name, "learner": learner, "test": test, "note": target.note}
                    )
        classified = [target for target in predictor.learnable if not target.is_number]
        for target in classified:
            self._add_rules(target)
        order = {name: position for position, name in enumerate(self._targets)}
        tables = {
            name: pd.DataFrame(sorted(self._rows[name], key=lambda row: order[row["outcome"]]), columns=columns)
            for name, columns in COLUMNS.items()
        }
        return tables | {"combinations": frequency_differences(predictor.space, self._training, classified)}

    def _unseen(self, test: str) -> Iterator[Samples]:
        self._seen[test] = 0
        for block in self._tests[test].blocks():
            seen = np.isin(block.keys, self._training.keys)
            self._seen[test] += int(seen.sum())
            yield block.take(~seen)

    def _sample(self, test: str) -> Samples:
        rate = SAMPLE / max(1, self._tests[test].settings)
        return joined([block.take(block.keys < rate * 2.0**64) for block in self._unseen(test)])

    def _judge(self, learner: str, names: list[str], ask: Ask) -> None:
        for test in self._tests:
            tallies = {name: Tally(self._targets[name]) for name in names}
            for block in filter(len, self._unseen(test)):
                for name, prediction in ask(block.columns).items():
                    usable, truth = self._targets[name].truth(block)
                    tallies[name].add(truth, prediction.take(usable), self._targets[name].values(block)[usable])
            for name, tally in tallies.items():
                self._add_scores({"outcome": name, "learner": learner, "test": test}, tally)
        if sample := next(filter(len, self._samples.values()), None):
            self._add_permutations(learner, ask, sample.take(sample.keys.argsort().argsort() < PERMUTED_ROWS))

    def _add_scores(self, key: dict[str, str], tally: Tally) -> None:
        target, note = tally.target, ""
        if np.isnan(tally.score[0]):
            alike = "constant in the test" if target.is_number else "single class in the test"
            note = alike if tally.rows > 1 else f"{tally.rows} test setting(s) are new and have a value"
        sizes, called = tally.confusion.sum(axis=1), tally.confusion.sum(axis=0)
        if not note and not target.is_number and not sizes.all():
            note = f"{np.count_nonzero(sizes)} of {len(sizes)} classes occur in the test"
        counts = {"settings": tally.rows, "seen_in_training": self._seen[key["test"]], "note": note}
        self._rows["scores"].append(
            key | tally.summary() | counts | {"ceiling": self._ceilings[target.name, key["test"]]}
        )
        classes = [] if target.is_number else list(map(as_text, target.classes))
        for number, name in enumerate(classes):
            with np.errstate(invalid="ignore"):
                precision, recall = tally.confusion[number, number] / np.array([called[number], sizes[number]])
            found = {"precision": precision, "recall": recall, "settings": sizes[number], "predicted": called[number]}
            self._rows["classes"].append(key | {"class": name} | found)
            for other, count in zip(classes, tally.confusion[number], strict=True):
                self._rows["confusion"].append(key | {"class": name, "predicted_class": other, "settings": count})
        for cases, stated, happened in tally.bins.T[tally.bins[0] > 0]:
            self._rows["calibration"].append(
                key | {"stated": stated / cases, "observed": happened / cases, "cases": cases}
            )

    def _add_permutations(self, learner: str, ask: Ask, sample: Samples) -> None:
        """The score lost when one parameter's values are shuffled among the test settings, over three shuffles."""
        space, random = self._predictor.space, np.random.default_rng(0)
        variants = [
            sample.columns,
            *(_shuffled(space, sample.columns, n, random) for n in space.names for _ in range(3)),
        ]
        found = ask({name: np.concatenate([variant[name] for variant in variants]) for name in space.names})
        for name, prediction in found.items():
            usable, truth = self._targets[name].truth(sample)
            answers = prediction.answer.reshape(len(variants), -1)[:, usable]
            first, *shuffled = (skill(self._targets[name], truth, answer) for answer in answers)
            for parameter, losses in zip(space.names, first - np.reshape(shuffled, (-1, 3)), strict=True):
                key = {"outcome": name, "learner": learner, "method": "permutation", "parameter": parameter}
                self._rows["importance"].append(key | {"importance": losses.mean(), "deviation": losses.std(ddof=1)})

    def _add_impurity(self, name: str, forest: Forest) -> None:
        owners = [owner for owner, _ in plain_columns(self._predictor.space)]
        for parameter, share in (
            pd.Series(forest.feature_importances_).groupby(np.array(owners), sort=False).sum().items()
        ):
            key = {"outcome": name, "learner": "forest", "method": "impurity", "parameter": parameter}
            self._rows["importance"].append(key | {"importance": share})

    def _add_balance(self, target: Target) -> None:
        for label, meaning, count in zip(target.classes, target.meanings, target.counts, strict=False):
            found = {"meaning": meaning, "settings": count, "share": count / max(1, sum(target.counts))}
            self._rows["balance"].append({"outcome": target.name, "class": as_text(label)} | found)

    def _add_rules(self, target: Target) -> None:
        usable, labels = target.truth(self._training)
        columns = self._training.take(usable).columns
        for label in np.flatnonzero(target.counts)[[0, -1]]:
            for rule in find_rules(self._predictor.space, columns, labels == label, depth=3, count=2):
                for test, sample in self._samples.items():
                    tested, truth = target.truth(sample)
                    inside, happens = rule.holds(sample.columns)[tested], truth == label
                    hits, cases = int((inside & happens).sum()), int(inside.sum())
                    with np.errstate(invalid="ignore"):
                        precision, recall, usual = np.divide(
                            [hits, hits, happens.sum()], [cases, happens.sum(), len(truth)]
                        )
                    row = (target.name, as_text(target.classes[label]), str(rule), test, precision)
                    cells = (*row, *wilson_interval(hits, cases), recall, cases, usual)
                    self._rows["rules"].append(dict(zip(COLUMNS["rules"], cells, strict=True)))


def _shuffled(space: Space, columns: Columns, name: str, random: np.random.Generator) -> Columns:
    """Each row takes another's value, if one of thirty tried keeps it valid; a learner knows nothing of the rest."""
    values, waiting = columns[name].copy(), np.arange(len(columns[name]))
    for _ in range(30):
        trial = {other: columns[other][waiting] for other in columns} | {
            name: random.choice(columns[name], len(waiting))
        }
        valid = space.valid(trial)
        values[waiting[valid]], waiting = trial[name][valid], waiting[~valid]
    return {**columns, name: values}

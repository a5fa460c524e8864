"""Scores and explanations on settings that the fit never saw, read in blocks so that a test of any size fits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.prediction.ceiling import ceiling
from swathe.prediction.combinations import frequency_differences
from swathe.prediction.explanations import Ask, impurity_importances, measured_rules, permutation_importances
from swathe.prediction.forest import Forest
from swathe.prediction.measures import Prediction, Tally
from swathe.prediction.overlap import Overlap
from swathe.prediction.predictor import Predictor
from swathe.prediction.targets import Target
from swathe.space.parameters import Levels, as_text
from swathe.surrogates.samples import Samples, joined
from swathe.surrogates.support import Support

SAMPLE = 20_000
NEW_LABEL = "(not in training)"
COLUMNS = {
    "scores": [
        *("outcome", "learner", "test", "balanced_accuracy", "r_squared", "low", "high", "ceiling", "rmse"),
        *("interval_coverage", "calibration_error", "settings", "seen_in_training", "note"),
        *("outside", "score_outside", "unsupported"),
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


@dataclass(frozen=True)
class Scope:
    """The outcomes that have values at the same training settings, and the test settings that count for them."""

    targets: list[Target]
    support: Support
    samples: dict[str, Samples]  # By test.
    unsupported: str


def _with_targets(scopes: Iterable[Scope]) -> list[tuple[Scope, Target]]:
    return [(scope, target) for scope in scopes for target in scope.targets]


class Scoring:
    def __init__(self, predictor: Predictor, training: Samples, tests: Mapping[str, Test]) -> None:
        self._predictor, self._training, self._tests = predictor, training, tests
        self._targets = {target.name: target for target in predictor.targets}
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._overlap, self._seen = Overlap(predictor.space, training), dict.fromkeys(tests, 0)
        samples = {name: self._sample(name) for name in tests}
        self._scopes = [self._scope(outcomes, support, samples) for outcomes, support in predictor.domain.supports]
        self._ceilings = {
            (target.name, test): ceiling(target, sample)
            for scope in self._scopes
            for target in scope.targets
            for test, sample in scope.samples.items()
        }

    def tables(
        self, forest_groups: Iterable[Mapping[str, Forest]], remarks: Mapping[str, str], cores: int
    ) -> dict[str, pd.DataFrame]:
        """`remarks` are for the notes of the outcomes of some expressions."""
        predictor = self._predictor
        if predictor.fits:
            self._judge("best", self._scopes, partial(predictor.by_best, cores=cores))
        for forests in forest_groups:
            scopes = [replace(s, targets=[t for t in s.targets if t.name in forests]) for s in self._scopes]
            self._judge("forest", scopes, partial(predictor.by_forests, forests, cores=cores))
            for scope, target in _with_targets(scopes):
                rows = impurity_importances(target, scope.support, self._training, forests[target.name])
                self._rows["importance"] += [row | {"learner": "forest"} for row in rows]
        for target in predictor.targets:
            self._add_balance(target)
            for learner, test in ((learner, test) for learner in predictor.learners for test in self._tests):
                if target.note:
                    self._rows["scores"].append(
                        {"outcome": target.name, "learner": learner, "test": test, "note": target.note}
                    )
        classified = [target for target in predictor.learnable if np.count_nonzero(target.counts) > 1]
        for scope, target in ((s, target) for s in self._scopes for target in s.targets if not target.is_number):
            self._rows["rules"] += measured_rules(target, scope.support, self._training, scope.samples)
        for row in self._rows["scores"]:
            remark = remarks.get(self._targets[row["outcome"]].outcome.value)
            row["note"] = "; ".join(filter(None, [row["note"], remark]))
        order = {name: position for position, name in enumerate(self._targets)}
        tables = {
            name: pd.DataFrame(sorted(self._rows[name], key=lambda row: order[row["outcome"]]), columns=columns)
            for name, columns in COLUMNS.items()
        }
        return tables | {"combinations": frequency_differences(predictor.space, self._training, classified)}

    def _unseen(self, test: str) -> Iterator[Samples]:
        self._seen[test] = 0
        for block in self._tests[test].blocks():
            seen = self._overlap.seen(block)
            self._seen[test] += int(seen.sum())
            yield block.take(~seen)

    def _sample(self, test: str) -> Samples:
        rate = SAMPLE / max(1, self._tests[test].settings)
        return joined([block.take(block.keys < rate * 2.0**64) for block in self._unseen(test)])

    def _scope(self, outcomes: Iterable[str], support: Support, samples: Mapping[str, Samples]) -> Scope:
        # Between the values of a grid there is only interpolation, and a test with settings there measures it.
        listed = [name for name, parameter in support.space.parameters.items() if isinstance(parameter, Levels)]
        scored = replace(support, gaps=[gap for gap in support.gaps if gap.kind != "coarse" or gap.names[0] in listed])
        kept = {test: sample.take(scored.supports(sample.columns)) for test, sample in samples.items()}
        causes = [gap.cause for gap in sorted(support.gaps, key=lambda gap: -gap.share)]
        described = "; ".join(causes[:2]) + f"; and {len(causes) - 2} more gap(s)" * (len(causes) > 2)
        return Scope([self._targets[name] for name in outcomes], scored, kept, described)

    def _judge(self, learner: str, scopes: list[Scope], ask: Ask) -> None:
        scopes = [scope for scope in scopes if scope.targets]
        for test in self._tests:
            tallies = {target.name: (Tally(target), Tally(target)) for scope in scopes for target in scope.targets}
            blown_up = Counter({name: self._targets[name].blown_up(self._training) for name in tallies})
            for block in filter(len, self._unseen(test)):
                predictions = ask(block.columns)
                for scope in scopes:
                    supported = scope.support.supports(block.columns)
                    for target in scope.targets:
                        _count(tallies[target.name], block, predictions[target.name], supported)
                        blown_up[target.name] += target.blown_up(block)
            for scope, target in _with_targets(scopes):
                name = target.name
                key, (within, beyond) = {"outcome": name, "learner": learner, "test": test}, tallies[name]
                row = key | within.summary() | {"ceiling": self._ceilings[name, test], "settings": within.rows}
                row |= {"seen_in_training": self._seen[test], "note": _note(within, beyond.rows, blown_up[name])}
                row |= {"outside": beyond.rows, "score_outside": beyond.score[0], "unsupported": scope.unsupported}
                self._rows["scores"].append(row)
                self._add_classes(key, within)
        for scope in scopes:
            if sample := next((sample for sample in scope.samples.values() if len(sample) > 1), None):
                rows = permutation_importances(scope.targets, scope.support, ask, sample)
                self._rows["importance"] += [row | {"learner": learner} for row in rows]

    def _add_classes(self, key: dict[str, str], tally: Tally) -> None:
        target, sizes, called = tally.target, tally.confusion.sum(axis=1), tally.confusion.sum(axis=0)
        classes = [] if target.is_number else list(map(as_text, target.classes))
        for number, name in enumerate(classes + [NEW_LABEL] * bool(target.names and sizes[-1])):
            with np.errstate(invalid="ignore"):
                precision, recall = tally.confusion[number, number] / np.array([called[number], sizes[number]])
            found = {"precision": precision, "recall": recall, "settings": sizes[number], "predicted": called[number]}
            self._rows["classes"].append(key | {"class": name} | found)
            for other, count in zip(classes, tally.confusion[number], strict=False):
                self._rows["confusion"].append(key | {"class": name, "predicted_class": other, "settings": count})
        for cases, stated, happened in tally.bins.T[tally.bins[0] > 0]:
            self._rows["calibration"].append(
                key | {"stated": stated / cases, "observed": happened / cases, "cases": cases}
            )

    def _add_balance(self, target: Target) -> None:
        for label, meaning, count in zip(target.classes, target.meanings, target.counts, strict=False):
            found = {"meaning": meaning, "settings": count, "share": count / max(1, sum(target.counts))}
            self._rows["balance"].append({"outcome": target.name, "class": as_text(label)} | found)


def _count(tallies: tuple[Tally, Tally], block: Samples, prediction: Prediction, supported: NDArray[np.bool_]) -> None:
    target = tallies[0].target
    usable, truth = target.truth(block)
    values = target.shares(block) if target.names else target.values(block)
    for tally, rows in zip(tallies, (usable & supported, usable & ~supported), strict=True):
        tally.add(truth[rows[usable]], prediction.take(rows), values[rows])


def _note(tally: Tally, outside: int, blown_up: int) -> str:
    target, notes = tally.target, []
    sizes = tally.confusion.sum(axis=1)
    known, new = sizes[: len(target.classes)], sizes[len(target.classes) :].sum()
    if tally.rows < 2:
        notes.append(f"{tally.rows} test setting(s) are new{', supported' * bool(outside)} and have a value")
    elif np.isnan(tally.score[0]):
        notes.append("constant in the test" if target.is_number else "single class in the test")
    elif not target.is_number and not known.all():
        notes.append(f"{np.count_nonzero(known)} of {len(known)} classes occur in the test")
    if new:
        notes.append(f"{new:,} test setting(s) have a label that no training run had")
    if blown_up:
        notes.append(f"{blown_up:,} setting(s) blew up, to infinity or past {target.limit:.0e}, and are left out")
    return "; ".join(notes)

"""Scores and explanations on settings that the fit never saw, read in blocks so that a test of any size fits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from swathe.errors import counted
from swathe.prediction.ceiling import ceiling
from swathe.prediction.combinations import frequency_differences
from swathe.prediction.explanations import impurity_importances, measured_rules, permutation_importances
from swathe.prediction.overlap import Overlap
from swathe.prediction.phases import phase_maps, tipping
from swathe.prediction.predictor import Predictor
from swathe.prediction.tally import Tally
from swathe.prediction.targets import Target
from swathe.space.parameters import Levels, as_text
from swathe.surrogates.results import Row, result_table
from swathe.surrogates.samples import Samples, joined
from swathe.surrogates.support import SMALL_GAP, Support
from swathe.surrogates.tipping import COLUMNS as TIPPING_COLUMNS

SAMPLE = 20_000
NEW_LABEL = "(not in training)"
COLUMNS = {
    "scores": "outcome learner test balanced_accuracy r_squared low high ceiling rmse interval_coverage "
    "calibration_error settings seen_in_training note outside score_outside unsupported",
    "balance": "outcome class meaning settings share",
    "classes": "outcome learner test class precision recall settings predicted",
    "confusion": "outcome learner test class predicted_class settings",
    "calibration": "outcome learner test stated observed cases",
    "importance": "outcome learner method parameter importance deviation",
    "rules": "outcome class rule test precision low high recall settings usual_share",
    "combinations": "outcome class t combination difference low high support in_class",
    "phases": "outcome parameter other value other_value class probability",
    "tipping": f"outcome class {TIPPING_COLUMNS}",
    "selection": "value candidate folds error chosen",
    "learning": "outcome settings score standard_error",
}
TEXTS = "outcome learner test note unsupported class meaning predicted_class method parameter rule"
TEXTS += " combination value candidate other other_value direction"


class Scope:
    """The outcomes that have values at the same training settings, and so the same support."""

    def __init__(self, targets: list[Target], support: Support) -> None:
        causes = [gap.cause for gap in sorted(support.gaps, key=lambda gap: -gap.share)]
        self.unsupported = "; ".join(causes[:2]) + f"; and {counted(len(causes) - 2, 'more gap')}" * (len(causes) > 2)
        # Between the values of a grid there is only interpolation, and a test with settings there measures it.
        listed = [name for name, parameter in support.space.parameters.items() if isinstance(parameter, Levels)]
        gaps = [gap for gap in support.gaps if gap.kind != "coarse" or gap.names[0] in listed]
        self.targets, self.support = targets, replace(support, gaps=gaps)


class Test:
    """One pass over a test design, which tallies the settings within each outcome's support and those outside it."""

    __test__ = False

    def __init__(
        self, predictor: Predictor, scopes: list[Scope], overlap: Overlap, blocks: Iterable[Samples], cores: int
    ) -> None:
        cases = list(product(predictor.learners, predictor.targets))
        self.within, self.outside = ({(n, target.name): Tally(target) for n, target in cases} for _ in range(2))
        self.seen, self.blown_up, kept = 0, Counter[str](), list[Samples]()
        for block in blocks:
            self.seen += int((seen := overlap.seen(block)).sum())
            block = block.take(~seen)
            kept = [joined([*kept, block]).at_most(SAMPLE)]
            self.blown_up.update({target.name: target.blown_up(block) for target in predictor.targets})
            supported = [scope.support.supports(block.columns) for scope in scopes]
            for learner in predictor.learners if len(block) else ():
                predictions = predictor.predictions(learner, block.columns, cores)
                for scope, rows in zip(scopes, supported, strict=True):
                    for target in scope.targets:
                        self.within[learner, target.name].add_settings(block, predictions[target.name], rows)
                        self.outside[learner, target.name].add_settings(block, predictions[target.name], ~rows)
        self.samples = {scope: kept[0].take(scope.support.supports(kept[0].columns)) for scope in scopes}


def score_tables(
    predictor: Predictor, training: Samples, designs: Mapping[str, Iterable[Samples]], cores: int, *, adaptive: bool
) -> dict[str, pd.DataFrame]:
    """How often classes occur is counted in the training settings, or if they are `adaptive` in the first test."""
    targets, overlap = {target.name: target for target in predictor.targets}, Overlap(predictor.space, training)
    scopes = [Scope([targets[name] for name in outcomes], support) for outcomes, support in predictor.domain.supports]
    tests = {name: Test(predictor, scopes, overlap, blocks, cores) for name, blocks in designs.items()}
    rows: dict[str, list[Row]] = defaultdict(list)
    sizes = {} if adaptive else {target.name: target.counts for target in predictor.targets}
    for scope in scopes:
        samples = {name: test.samples[scope] for name, test in tests.items()}
        first = [sample for sample in samples.values() if len(sample) > 1][:1]
        for learner, sample in product(sorted(predictor.learners), first):
            ask = partial(predictor.predictions, learner, cores=cores)
            importances = permutation_importances(scope.targets, scope.support, ask, sample)
            rows["importance"] += [row | {"learner": learner} for row in importances]
        if classified := [target for target in scope.targets if not target.is_number]:
            ask = partial(predictor.predictions, min(predictor.learners), cores=cores)
            losses = {t.name: _permutation_losses(t, min(predictor.learners), rows["importance"]) for t in classified}
            rows["phases"] += phase_maps(classified, scope.support, ask, losses, training)
        for target in scope.targets:
            for fair in () if target.is_number else first if adaptive else [training]:
                if len(target.classes) == 2 and scope.support.share < SMALL_GAP:
                    rows["tipping"] += tipping(target, scope.support, fair)
                sizes[target.name] = tuple(np.bincount(target.truth(fair)[1], minlength=len(target.classes)))
                rows["combinations"] += frequency_differences(predictor.space, fair, target)
            for table, row in _scores(target, scope, sorted(predictor.learners), tests, training):
                rows[table].append(row)
            if not adaptive and (forest := predictor.forests.get(target.name)):
                rows["importance"] += impurity_importances(target, scope.support, training, forest().importances)
            if not target.is_number:
                rows["rules"] += measured_rules(target, scope.support, training, samples)
    for target in predictor.targets:
        counts = np.array(sizes.get(target.name, [np.nan] * len(target.counts)))
        for label, meaning, count in zip(target.classes, target.meanings, counts, strict=False):
            size = {"settings": count, "share": count / max(1, counts.sum())}
            rows["balance"].append({"outcome": target.name, "class": as_text(label), "meaning": meaning} | size)
        for learner, name in product(predictor.learners, tests) if target.note else ():
            rows["scores"].append({"outcome": target.name, "learner": learner, "test": name, "note": target.note})
    order = {name: position for position, name in enumerate(targets)}
    ordered = {name: sorted(part, key=lambda row: order[row["outcome"]]) for name, part in rows.items()}
    parts = {**ordered, **predictor.validation}
    return {name: result_table(parts.get(name, ()), columns, TEXTS) for name, columns in COLUMNS.items()}


def _permutation_losses(target: Target, learner: str, importances: list[Row]) -> dict[str, float]:
    key = target.name, learner, "permutation"
    return {
        r["parameter"]: r.get("importance", 0) for r in importances if (r["outcome"], r["learner"], r["method"]) == key
    }


def _scores(
    target: Target, scope: Scope, learners: list[str], tests: Mapping[str, Test], training: Samples
) -> Iterator[tuple[str, Row]]:
    """Each row with the name of its table."""
    ceilings = {}
    for name, test in tests.items():  # An estimate, which a score reached on the same test shows to be too low.
        reached = np.fmax.reduce([test.within[learner, target.name].score[0] for learner in learners])
        ceilings[name] = max(ceiling(target, test.samples[scope]), reached)
    for learner, (name, test) in product(learners, tests.items()):
        key: Row = {"outcome": target.name, "learner": learner, "test": name}
        tally, outside = test.within[learner, target.name], test.outside[learner, target.name]
        note = _note(tally, outside.rows, target.blown_up(training) + test.blown_up[target.name])
        row = key | tally.summary() | {"ceiling": ceilings[name], "seen_in_training": test.seen, "note": note}
        row |= {"outside": outside.rows, "score_outside": outside.score[0], "unsupported": scope.unsupported}
        yield "scores", row
        sizes, called = tally.confusion.sum(axis=1), tally.confusion.sum(axis=0)
        classes = [] if target.is_number else list(map(as_text, target.classes))
        for number, label in enumerate(classes + [NEW_LABEL] * bool(target.names and sizes[-1])):
            with np.errstate(invalid="ignore"):
                precision, recall = tally.confusion[number, number] / np.array([called[number], sizes[number]])
            row = {"precision": precision, "recall": recall, "settings": sizes[number], "predicted": called[number]}
            yield "classes", key | {"class": label} | row
            for other, count in zip(classes, tally.confusion[number], strict=False):
                yield "confusion", key | {"class": label, "predicted_class": other, "settings": count}
        for cases, stated, happened in tally.bins.T[tally.bins[0] > 0]:
            yield "calibration", key | {"stated": stated / cases, "observed": happened / cases, "cases": cases}


def _note(tally: Tally, outside: int, blown_up: int) -> str:
    target, notes = tally.target, []
    sizes = tally.confusion.sum(axis=1)
    known, new = sizes[: len(target.classes)], sizes[len(target.classes) :].sum()
    if tally.rows < 2:
        notes.append(
            f"{'one' if tally.rows else 'no'} test setting is new{', supported' * bool(outside)} and has a value"
        )
    elif np.isnan(tally.score[0]):
        notes.append("constant in the test" if target.is_number else "single class in the test")
    elif not target.is_number and not known.all():
        notes.append(f"{np.count_nonzero(known)} of {len(known)} classes occur in the test")
    if new:
        notes.append(f"{counted(new, 'test setting')} had a label that no training run had")
    if blown_up:
        notes.append(f"left out {counted(blown_up, 'setting')} that blew up, to infinity or past {target.limit:.0e}")
    return "; ".join(notes)

"""Importances and rules, which speak only of what the training runs support."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from swathe.design.sampled import take
from swathe.prediction.tally import skill
from swathe.prediction.targets import Prediction, Target
from swathe.space.expressions import Columns
from swathe.space.parameters import as_text
from swathe.surrogates.features import Floats, plain_columns, row_count, stacked, with_last_shares
from swathe.surrogates.gaps import Box, as_condition, in_boxes
from swathe.surrogates.intervals import wilson_interval
from swathe.surrogates.results import Row
from swathe.surrogates.rules import find_rules
from swathe.surrogates.samples import Samples
from swathe.surrogates.support import Support

PERMUTED_ROWS, SHUFFLES = 3000, 3
TANGLED = 0.5  # Parameters whose runs leave out this share of their combinations cannot be told apart.
MAX_EXCEPTIONS, RULE_SAMPLE = 3, 4096
Ask = Callable[[Columns], dict[str, Prediction]]


def unjudged(support: Support, columns: Columns) -> set[str]:
    """The parameters of which these settings cannot show whether they matter."""
    tangled = {name for gap in support.gaps if gap.kind == "combination" and gap.share >= TANGLED for name in gap.names}
    varied = {name for name, p in support.space.parameters.items() if getattr(p, "count", 2) > 1}
    return tangled | {name for name in varied if (columns[name] == columns[name][:1]).all()}


def permutation_importances(targets: Sequence[Target], support: Support, ask: Ask, sample: Samples) -> Iterator[Row]:
    """The score lost when the values of one parameter, or one set of shares, are shuffled among the test settings."""
    sample, units, random = sample.at_most(PERMUTED_ROWS), support.space.units, np.random.default_rng(0)
    variants = [_shuffled(support, sample.columns, names, random) for names in units.values() for _ in range(SHUFFLES)]
    predictions, unknown = ask(stacked([sample.columns, *variants])), unjudged(support, sample.columns)
    for target in targets:
        usable, truth = target.truth(sample)
        answers = predictions[target.name].answer.reshape(-1, len(sample))[:, usable]
        first, *shuffled = (skill(target, truth, answer) for answer in answers)
        for parameter, scores in zip(units, np.reshape(shuffled, (-1, SHUFFLES)), strict=True):
            row: Row = {"outcome": target.name, "method": "permutation", "parameter": parameter}
            if unknown.isdisjoint(units[parameter]) and (np.abs([first, *scores]) < 1e100).all():
                row |= {"importance": (first - scores).mean(), "deviation": scores.std(ddof=1)}
            yield row


def _shuffled(support: Support, columns: Columns, names: Sequence[str], random: np.random.Generator) -> Columns:
    """Each row takes another's value, if one of thirty tried is valid and supported; a learner knows no other."""
    values, waiting = {name: columns[name].copy() for name in names}, np.arange(count := row_count(columns))
    for _ in range(30):
        others = random.choice(count, len(waiting))
        changed = {**take(columns, waiting), **{name: columns[name][others] for name in names}}
        valid = support.space.valid(changed) & support.supports(changed)
        for name in names:
            values[name][waiting[valid]] = changed[name][valid]
        if not len(waiting := waiting[~valid]):
            break
    return {**columns, **values}


def impurity_importances(target: Target, support: Support, training: Samples, importances: Floats) -> Iterator[Row]:
    unknown = unjudged(support, training.take(target.truth(training)[0]).columns)
    owners = np.array([support.space.unit_of(owner) for owner, _ in plain_columns(support.space)])
    for parameter, gain in pd.Series(importances).groupby(owners, sort=False).sum().items():
        row = {"outcome": target.name, "learner": "forest", "method": "impurity", "parameter": parameter}
        yield row | {"importance": gain if unknown.isdisjoint(support.space.units[parameter]) else np.nan}


def measured_rules(target: Target, support: Support, training: Samples, tests: Mapping[str, Samples]) -> Iterator[Row]:
    """For each label, or for the lowest and the highest class."""
    usable, labels = target.truth(training)
    columns, present = training.take(usable).columns, np.flatnonzero(target.counts)
    axes = with_last_shares(support.space)
    unknown = set(map(axes.unit_of, unjudged(support, columns)))
    for label in present if target.names else present[[0, -1]]:
        for rule in find_rules(axes, axes.with_remainders(columns), labels == label, depth=3, count=2):
            if any(axes.unit_of(side.name) in unknown for side in rule):
                continue
            row = {"outcome": target.name, "class": as_text(target.classes[label]), "rule": _qualified(rule, support)}
            for test, sample in tests.items():
                tested, truth = target.truth(sample)
                inside, happens = in_boxes([rule], axes.with_remainders(sample.columns))[tested], truth == label
                hits, cases = int((inside & happens).sum()), int(inside.sum())
                with np.errstate(invalid="ignore"):
                    rates = np.divide([hits, hits, happens.sum()], [cases, happens.sum(), len(truth)])
                measures = dict(zip(("precision", "recall", "usual_share"), rates, strict=True))
                interval = dict(zip(("low", "high"), wilson_interval(hits, cases), strict=True))
                yield row | {"test": test, "settings": cases} | measures | interval


def _qualified(rule: Box, support: Support) -> str:
    """The rule, less the largest boxes within it that the runs do not support."""
    space, boxes = support.space, [box for gap in support.gaps for box in gap.boxes]
    columns = space.at_quantiles(space.random_points(np.random.default_rng(0), RULE_SAMPLE * bool(boxes)))
    inside = in_boxes([rule], space.with_remainders(columns)) & space.valid(columns)
    overlaps = np.array([(in_boxes([box], columns) & inside).sum() for box in boxes])
    largest = [boxes[n] for n in np.argsort(-overlaps, kind="stable")[:MAX_EXCEPTIONS] if overlaps[n]]
    return " and ".join(
        [as_condition(with_last_shares(space), rule), *(f"not ({as_condition(space, box)})" for box in largest)]
    )

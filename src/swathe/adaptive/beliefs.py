"""What the runs so far say of the values and conditions in a goal, and of where runs fail."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from swathe.adaptive.extremes import Extremes
from swathe.adaptive.goals import check_goal
from swathe.adaptive.settings import Sampler
from swathe.design.goals import Goal
from swathe.design.kinds import spread_runs
from swathe.design.sampled import take
from swathe.errors import SwatheError
from swathe.space.expressions import Call, Columns, Expression, evaluate, names_in, parse
from swathe.space.keys import Keys, setting_keys
from swathe.space.region import Space
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats, Mask, row_count
from swathe.surrogates.process import Process
from swathe.surrogates.runs import RunReader, RunTable, Value
from swathe.surrogates.samples import Samples

FAIR_SETTINGS = 4096
REPEATABLE, SUCCESS_SETTINGS = 300, 800
CLUSTERED = 0.05
MIN_VALUES = 4
MOSTLY = 0.9  # The fraction of runs in which a limit must hold, where it is on no number.
WORKING = 0.5  # A setting is avoided unless it gives a value this often, as a fraction of where runs work best.
UNREACHABLE = 100  # On the probit's scale.
SIDE = "(side) "


class Threshold(NamedTuple):
    """A condition holds at a setting where `sign` times the mean of `values` passes `sign` times `level`."""

    text: str
    values: Floats  # Of each run.
    level: float
    sign: int
    is_frequency: bool  # Whether the values say if the condition held in that run.


def read_samples(space: Space, goal: Goal, runs: pd.DataFrame) -> Samples:
    """Each value and condition by its text, and the number that a comparison is about by `SIDE` and its text."""
    expressions = {text: parse(text) for text in (*goal.values, *goal.conditions)}
    expressions |= {SIDE + text: side[0] for text in goal.conditions if (side := _comparison(parse(text)))}
    values = {
        name: Value(each, f'goal: "{name.removeprefix(SIDE)}"', finite=not name.startswith(SIDE))
        for name, each in expressions.items()
    }
    table = RunTable.of("its runs", runs, space)
    check_goal(goal, space, table.outputs)
    samples = RunReader(space, values, 1).read("", table)
    if text := next((text for text in goal.values if samples.labels(text)), None):
        label = samples.labels(text)[0]
        raise SwatheError(f"goal: '{text}' is text; compare it with a label, as in {text} == \"{label}\".")
    return samples


def _comparison(condition: Expression) -> tuple[Expression, float, int] | None:
    """As a number, its level, and the sign of the side on which the condition holds."""
    match condition:
        case Call("<" | "<=" | ">" | ">=" as relation, (left, right)):
            sign = 1 if relation.startswith(">") else -1
            if not names_in(right):
                return left, float(evaluate(right, {})), sign
            return (
                (Call("-", (left, right)), 0.0, sign) if names_in(left) else (right, float(evaluate(left, {})), -sign)
            )
    return None


def threshold(samples: Samples, text: str, frequency: float) -> Threshold:
    """A comparison is about the mean, unless it only tells a floor or a ceiling from the rest, as in count > 0."""
    if comparison := _comparison(parse(text)):
        values, (_, level, sign) = samples.values[SIDE + text], comparison
        finite = np.append(values[np.isfinite(values)], level)  # An infinite value is on one side like any other.
        values = values.clip(finite.min() - np.ptp(finite) / 4 - 1e-300, finite.max() + np.ptp(finite) / 4 + 1e-300)
        if not ((values == level).any() and not ((values < level).any() and (values > level).any())):
            return Threshold(text, values, level, sign, False)
    return Threshold(text, samples.values[text], frequency, 1, True)


def complete(samples: Samples) -> Mask:
    """The runs that have every value of the goal."""
    return np.logical_and.reduce([~np.isnan(values) for values in samples.values.values()])


def is_binary(values: Floats) -> bool:
    return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _are_clustered(inputs: Floats, failed: Mask) -> bool:
    """Whether failed runs are each other's neighbours more often than when shuffled. Chance failures show no region."""
    if not failed.any():
        return False
    distances = cdist(inputs, inputs) + np.diag(np.full(len(inputs), np.inf))
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : min(3, len(inputs) - 1)]
    shuffles = np.random.default_rng(0).permuted(np.tile(failed, (400, 1)), axis=1)
    counts = [(flags[:, None] & flags[nearest]).sum() for flags in (failed, *shuffles)]
    return bool(np.mean(np.array(counts) >= counts[0]) < CLUSTERED)


class Beliefs:
    """`avoided` has the keys of settings that must not be chosen."""

    def __init__(self, space: Space, goal: Goal, samples: Samples, seed: int, avoided: Keys) -> None:
        self.space, self.goal, self.samples, self._avoided = space, goal, samples, avoided
        self.sampler = Sampler(space, seed)
        self.fair = Sampler(space, 0).spread(FAIR_SETTINGS)  # The same in every round, for answers to be compared.
        self.encoder = Encoder.of(space, self.fair)
        self.thresholds = [threshold(samples, text, 0.5 if goal.boundary else MOSTLY) for text in goal.conditions]

    @property
    def is_flat(self) -> bool:
        """Whether the runs have shown no difference to follow."""
        usable, values = complete(self.samples), [self.samples.values[text] for text in self.goal.values]
        values += [each.values for each in self.thresholds]
        return not any(np.ptp(each[usable]) for each in values)

    def _extremes(self, values: Floats) -> Extremes:
        return Extremes(self.samples, values, spread_runs(self.space))

    @cached_property
    def erratic(self) -> list[str]:
        """The objectives that rare extreme runs dominate."""
        values = {text: self.samples.values[text] for text, _ in self.goal.objectives}
        return [text for text, each in values.items() if not is_binary(each) and self._extremes(each).are_chance]

    @property
    def to_recheck(self) -> Columns:
        values = (self.samples.values[text] for text, _ in self.goal.objectives)
        rows = [row for each in values if not is_binary(each) for row in self._extremes(each).to_recheck]
        return take(self.samples.columns, np.unique(np.array(rows, int)))

    @cached_property
    def processes(self) -> list[Process]:
        """Of the goal's values."""
        values, fit = self.samples.values, partial(Process.of, self.encoder, self.samples)
        return (
            [fit(values[self.goal.fit])]
            if self.goal.fit
            else [
                fit(values[text], self._extremes(values[text]).scale_for_optimum(sign), erratic=text in self.erratic)
                for text, sign in self.goal.objectives
            ]
        )

    @cached_property
    def conditions(self) -> list[Process]:
        scales = (self._extremes(each.values).scale_for_level(each.level) for each in self.thresholds)
        return [
            Process.of(self.encoder, self.samples, each.values, scale)
            for each, scale in zip(self.thresholds, scales, strict=True)
        ]

    @cached_property
    def levels(self) -> list[float]:
        """Each condition's, on its process's scale. The mean of zeros and ones comes near no level beyond them."""
        return [
            process.scaled(each.level) if process.units or 0 <= each.level <= 1 else np.sign(each.level) * UNREACHABLE
            for process, each in zip(self.conditions, self.thresholds, strict=True)
        ]

    def excesses(self, columns: Columns, sure: float) -> Floats:
        """For each setting, by how much the conditions fail if they must hold by so many deviations."""
        total = np.zeros(row_count(columns))
        for process, each, level in zip(self.conditions, self.thresholds, self.levels, strict=True):
            mean, deviation = process.marginal(columns)
            total += np.maximum(sure * deviation - each.sign * (mean - level), 0)
        return total

    def margins(self, columns: Columns) -> Floats:
        """By condition and setting, the deviations by which it holds."""
        scores = np.zeros((len(self.thresholds), row_count(columns)))
        for row, process, each, level in zip(scores, self.conditions, self.thresholds, self.levels, strict=True):
            mean, deviation = process.marginal(columns)
            row[:] = each.sign * (mean - level) / deviation
        return scores

    @cached_property
    def _success(self) -> tuple[Process, float] | None:
        samples = self.samples.at_most(SUCCESS_SETTINGS)
        if not _are_clustered(self.encoder(samples.columns)[samples.setting][:2000], ~complete(samples)[:2000]):
            return None
        process = Process.of(self.encoder, samples, complete(samples).astype(float))
        return process, float(np.quantile(process.predict(self.repeatable).mean, 0.75))

    @cached_property
    def worked(self) -> Columns:
        """The settings at which a run has given every value."""
        return take(self.samples.columns, self.samples.means(complete(self.samples).astype(float)) > 0)

    @cached_property
    def repeatable(self) -> Columns:
        """Those of them that are considered for a replicate: the latest, since they lie nearest to the goal."""
        return take(self.worked, slice(-REPEATABLE, None))

    @cached_property
    def _hopeless(self) -> Keys:
        """Settings that have failed more than once, and never worked."""
        worked = self.samples.means(complete(self.samples).astype(float)) > 0
        return self.samples.keys[~worked & (np.bincount(self.samples.setting) > 1)]

    def reliability(self, columns: Columns) -> Floats:
        """The chance of a run giving every value, as a fraction of that where runs work best. It is 0 where avoided."""
        allowed = ~np.isin(setting_keys(columns), np.append(self._avoided, self._hopeless))
        if self._success is None:
            return allowed.astype(float)
        ratios = np.minimum(self._success[0].predict(columns).mean[:, 0] / self._success[1], 1)
        return np.where(allowed & (ratios >= WORKING), ratios, 0)

    def reliable(self, columns: Columns) -> Columns:
        """Those that are not avoided, or failing any, the settings that have worked."""
        return take(columns, kept) if (kept := self.reliability(columns) > 0).any() else self.repeatable

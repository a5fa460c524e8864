"""What is measured of each run. No score looks at which side a run is on, so any of them makes a valid test."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from swathe.surrogates.features import Floats
from swathe.surrogates.magnitudes import Units
from swathe.verification.outputs.courses import Course
from swathe.verification.outputs.matching import Numbers, group_means
from swathe.verification.outputs.reading import Runs

BORROWED_RUNS = 4  # The usual variance counts for so many in a setting's own.
MAX_LABELS, MAX_DEPENDENT, MAX_CURVED, MAX_COMPONENTS, MAX_STEPS = 30, 24, 6, 8, 256
WIDE_RANGE = 1e8  # An output whose largest value is so many times its small ones is scored on a logarithmic scale.
CUTS = np.array([0.002, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 0.998])


class Measure(NamedTuple):
    """One column of scores."""

    output: str
    aspect: str
    detail: object = None  # A label, a quantile, a window of steps, or another output.


class Block(NamedTuple):
    family: str
    measures: list[Measure]
    scores: Floats  # By run and measure; 0 where a run has none.


def normal_scores(values: Floats) -> Floats:
    """By rank within each column. A missing value gets 0."""
    ranks = rankdata(values.round(9), axis=0, nan_policy="omit")
    return np.nan_to_num(ndtri(ranks / (np.count_nonzero(~np.isnan(values), axis=0) + 1)))


def centred(scores: Floats, present: Floats) -> Floats:
    """So that a run without a value counts as an average one."""
    return (scores - (scores * present).sum(axis=0) / np.maximum(present.sum(axis=0), 1)) * present


def whitening(scores: Floats) -> Floats:
    """Takes the columns to the nearest uncorrelated ones. Few runs leave it near the identity."""
    size = np.sqrt((scores**2).sum(axis=0)) + 1e-9
    sizes, directions = np.linalg.eigh((scores / size).T @ (scores / size))
    floor = 1e-3 + (scores.shape[1] / len(scores)) ** 2
    return (directions / np.sqrt(sizes.clip(0) + floor)) @ directions.T / size[:, None] * len(scores) ** 0.5


class Scores:
    def __init__(self, runs: Runs, setting: Numbers) -> None:
        self._runs, self._setting = runs, setting
        self.numbers = [name for name in runs.outputs.select_dtypes("number") if runs.outputs[name].nunique() > 1]
        self._residuals = self.residuals(
            np.column_stack([np.zeros((len(setting), 0)), *map(self._finite, self.numbers)])
        )
        self._present, self._normal = ~np.isnan(self._residuals), normal_scores(self._residuals)

    def _finite(self, name: str) -> Floats:
        return _standard(self._runs.outputs[name].to_numpy())

    @cached_property
    def _trend(self) -> Floats | None:
        """Where settings have no replicates to show their mean, an orthonormal basis of simple effects stands in."""
        if np.median(np.bincount(self._setting)) > 2 or self._setting.max() < 10:
            return None
        parts = [np.ones((len(self._setting), 1))]
        for _, column in self._runs.settings.items():
            if pd.api.types.is_float_dtype(column):
                parts.append((2 * column.rank(pct=True).to_numpy()[:, None] - 1) ** np.arange(1, 4))
            else:
                parts.append(pd.get_dummies(column.where(column.isin(column.value_counts().index[:8])), dtype=float))
        basis, sizes, _ = np.linalg.svd(np.hstack(parts), full_matrices=False)
        return basis[:, sizes > 1e-8 * sizes[0]][:, : self._setting.max() // 3]

    def residuals(self, values: Floats) -> Floats:
        """Less their setting's mean, over its deviation."""
        setting, missing = self._setting, np.isnan(values)
        means = group_means(values, setting)
        if self._trend is not None:
            residuals = values - self._trend @ (self._trend.T @ np.where(missing, means, values))
            return residuals / (np.sqrt(np.nanmean(np.vstack([residuals**2, 0 * means[:1]]), axis=0)) + 1e-12)
        residuals, sizes = values - means, np.bincount(setting)[setting, None]
        variances = group_means(residuals**2, setting)
        by_setting = variances[np.unique(setting, return_index=True)[1]]
        # The lower quartile of those that vary, lest noisy settings drown the quiet ones.
        ordered, varying = -np.sort(-by_setting, axis=0), (by_setting > 1e-20).sum(axis=0)
        usual = np.take_along_axis(ordered, (varying * 3 // 4)[None].clip(0, len(by_setting) - 1), axis=0)
        return residuals / (np.sqrt((variances * sizes + BORROWED_RUNS * usual) / (sizes + BORROWED_RUNS)) + 1e-9)

    @cached_property
    def leading(self) -> Block:
        """The few in which the runs are searched for shared noise, and the settings for a place where they differ."""
        measures = [Measure(name, "mean") for name in self.numbers]
        blocks = [Block("", measures, self._normal), *self._labels(), *self._absences(), *self._levels]
        return Block("", [m for block in blocks for m in block.measures], np.hstack([block.scores for block in blocks]))

    @cached_property
    def spreads(self) -> Block:
        measures = [Measure(name, "spread") for name in self.numbers]
        return Block("spreads", measures, centred(self._normal**2, self._present))

    def blocks(self) -> Iterator[Block]:
        means = [Measure(name, "mean") for name in self.numbers]
        yield from (Block("means", means, np.nan_to_num(self._residuals)), Block("means", means, self._normal))
        yield from (*self._labels(), *self._absences(), self.spreads)
        yield self.spreads._replace(scores=centred(np.abs(np.nan_to_num(self._residuals)), self._present))
        for column, name in enumerate(self.numbers):
            yield self._shape(name, self._normal[:, column], self._present[:, [column]])
        yield from self._dependence()
        for name, course in self._runs.series.items():
            yield from self._time_course(name, course)

    def _labels(self) -> Iterator[Block]:
        for name, column in self._runs.outputs.select_dtypes("string").items():
            labels = list(column.value_counts().index[:MAX_LABELS])
            flags = np.column_stack(
                [np.zeros((len(column), 0)), *(column.eq(label).fillna(False).to_numpy(float) for label in labels)]
            )
            scores = centred(flags, column.notna().to_numpy()[:, None])
            yield Block("means", [Measure(name, "label", label) for label in labels], _unit_sized(scores))

    def _absences(self) -> Iterator[Block]:
        runs, flags = self._runs, {Measure("", "failure"): self._runs.failed}
        for name, column in runs.outputs.items():
            flags[Measure(name, "missing")] = column.isna().to_numpy() & ~runs.failed
            flags[Measure(name, "infinite")] = column.isin([np.inf, -np.inf]).to_numpy(bool)
        distinct = {values.tobytes(): measure for measure, values in list(flags.items())[::-1] if values.any()}
        if measures := list(distinct.values())[::-1]:
            yield Block(
                "failures", measures, _unit_sized(np.column_stack([flags[m] - flags[m].mean() for m in measures]))
            )

    def _shape(self, name: str, normal: Floats, present: Floats) -> Block:
        """Skew and tails by Hermite polynomials (Neyman's smooth test), fractions past cuts, and whole numbers."""
        cuts = CUTS[np.minimum(CUTS, 1 - CUTS) * present.sum() >= 6]
        whole = (self._runs.outputs[name] % 1 == 0).to_numpy()
        parts = [normal**3 - 3 * normal, normal**4 - 6 * normal**2, np.cos(2.5 * normal), whole]
        measures = [*[Measure(name, "shape")] * 3, Measure(name, "whole"), *[Measure(name, "shape")] * len(cuts)]
        return Block("shapes", measures, centred(np.column_stack([*parts, normal[:, None] > ndtri(cuts)]), present))

    def _dependence(self) -> Iterator[Block]:
        """A strong correlation shows its change best once it has been taken out, so pairs come twice."""
        count = min(len(self.numbers), MAX_DEPENDENT)
        if pairs := list(combinations(np.linspace(0, len(self.numbers) - 1, count).round().astype(int), 2)):
            one, other = np.transpose(pairs)
            normal, measures = self._normal, [Measure(self.numbers[a], "dependence", self.numbers[b]) for a, b in pairs]
            correlations = (normal.T @ normal)[one, other] / len(normal)
            unmixed = normal[:, one] * normal[:, other] * (1 + correlations**2)
            yield Block("dependence", measures, unmixed - correlations * (normal[:, one] ** 2 + normal[:, other] ** 2))
            if count <= MAX_CURVED:
                squares = normal**2 - (normal**2).mean(axis=0)
                for first, second in ((squares, normal), (normal, squares), (squares, squares)):
                    yield Block("curved dependence", measures, first[:, one] * second[:, other])

    @cached_property
    def _courses(self) -> dict[str, Floats]:
        return {name: _standard(course.values) for name, course in self._runs.series.items()}

    @cached_property
    def _levels(self) -> list[Block]:
        """Of each series over all its steps."""
        levels = {name: _window_means(values, np.array([0, values.shape[1]])) for name, values in self._courses.items()}
        return [
            Block("", [Measure(name, "course", (0, self._courses[name].shape[1]))], normal_scores(self.residuals(v)))
            for name, v in levels.items()
        ]

    def _time_course(self, name: str, course: Course) -> Iterator[Block]:
        values, steps = self._courses[name], len(course.steps)
        present = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            filled, lengths = np.where(present, values, -np.inf), present.sum(axis=1, keepdims=True)
            summaries = {
                "length": lengths[:, 0],
                "peak": np.fmax.reduce(values, axis=1),
                "peak step": filled.argmax(axis=1),
                "trough": np.fmin.reduce(values, axis=1),
            }
        table = np.where(lengths > 0, np.column_stack(list(summaries.values())), np.nan)
        yield Block("courses", [Measure(name, aspect) for aspect in summaries], normal_scores(self.residuals(table)))

        edges = np.unique(np.linspace(0, steps, min(steps, MAX_STEPS) + 1).round().astype(int))
        standard = self.residuals(values if steps <= MAX_STEPS else _window_means(values, edges))
        yield self._windows(name, "course", np.nan_to_num(standard).clip(-4, 4), edges, "courses")
        yield self._windows(
            name,
            "course spread",
            centred(np.nan_to_num(standard).clip(-3, 3) ** 2, ~np.isnan(standard)),
            edges,
            "dynamics",
            4,
        )
        yield Block(
            "whole courses",
            [Measure(name, "course", (0, steps))] * min(MAX_COMPONENTS, len(edges) - 1),
            _components(np.nan_to_num(standard).clip(-4, 4)),
        )
        if steps > 3:
            yield from self._dynamics(name, values)

    def _windows(self, name: str, aspect: str, scores: Floats, edges: Numbers, family: str, most: int = 16) -> Block:
        """Sums over the whole, its halves, its quarters and so on, and over each of its first steps."""
        count = scores.shape[1]
        cuts = [
            np.unique(np.linspace(0, count, parts + 1).round().astype(int))
            for parts in (1, 2, 4, 8, 16)
            if parts <= most
        ]
        windows = {(int(a), int(b)) for cut in cuts for a, b in pairwise(cut)}
        spans = sorted(windows | {(n, n + 1) for n in range(min(count, 3 * (most == 16)))})
        totals, (starts, stops) = np.pad(scores.cumsum(axis=1), ((0, 0), (1, 0))), np.transpose(spans)
        measures = [Measure(name, aspect, (edges[a], edges[b])) for a, b in spans]
        return Block(family, measures, totals[:, stops] - totals[:, starts])

    def _dynamics(self, name: str, values: Floats) -> Iterator[Block]:
        """What is new in each step, given the last step of every series. Most of a course's noise is inherited."""
        others = [each for each in self._courses.values() if each.shape == values.shape and each is not values]
        pasts = [np.nan_to_num(each - group_means(each, self._setting))[:, :-1] for each in [values, *others[:7]]]
        changes = np.diff(values, axis=1)
        present, changes = ~np.isnan(changes), np.nan_to_num(changes - group_means(changes, self._setting))
        scale = np.sqrt((changes**2).mean(axis=0))
        scale = 1 / (scale + 0.1 * scale.mean() + 1e-12)
        inputs = np.stack([(past * scale * present).ravel() for past in pasts])
        changes *= scale
        changes -= (np.linalg.lstsq(inputs @ inputs.T, inputs @ changes.ravel(), 1e-9)[0] @ inputs).reshape(
            changes.shape
        )
        news = (changes / (changes.std() + 1e-9)).clip(-4, 4)
        yield self._windows(name, "change", news, np.arange(1, values.shape[1] + 1), "courses", 8)
        yield self._windows(
            name, "roughness", centred(np.abs(news), present), np.arange(1, values.shape[1] + 1), "dynamics", 4
        )
        memories = [
            (news[:, 1:] * news[:, :-1]).sum(axis=1),
            *((news * row.reshape(news.shape)).sum(axis=1) for row in inputs),
        ]
        yield Block("dynamics", [Measure(name, "memory")] * len(memories), normal_scores(np.column_stack(memories)))


def _standard(values: Floats) -> Floats:
    """Near 1 in size, with an infinity just past the finite values."""
    sample = np.s_[:: values.size // 100_000 | 1]
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if len(sizes) and sizes.max() / WIDE_RANGE > (small := np.quantile(sizes[sample], 0.05, method="lower")):
        # Beside an exploding run or setting, differences among the others would be lost in rounding.
        values = np.sign(values) * (np.log(np.abs(values) + small) - np.log(small))
    values = Units.of(values.ravel()[sample]).standard(values)
    finite = values[np.isfinite(values)]
    return values.clip(finite.min(initial=0) - 1, finite.max(initial=0) + 1)


def _unit_sized(scores: Floats) -> Floats:
    return scores / (scores.std(axis=0) + 1e-9)


def _window_means(values: Floats, edges: Numbers) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.nan_to_num(values), edges[:-1], axis=1) / np.add.reduceat(
            ~np.isnan(values), edges[:-1], axis=1, dtype=float
        )


def _components(scores: Floats) -> Floats:
    """The leading principal components."""
    return scores @ np.linalg.eigh(scores.T @ scores)[1][:, : -MAX_COMPONENTS - 1 : -1]

"""Outcomes with their cuts fixed by the training design."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.errors import counted
from swathe.prediction.options import MIN_SETTINGS, Outcome, digits_to_tell_apart
from swathe.space.parameters import as_text
from swathe.surrogates.bounds import Bounds, natural_bounds
from swathe.surrogates.features import Floats, Mask
from swathe.surrogates.magnitudes import Units
from swathe.surrogates.samples import Samples, Statistic, label_code

HUGE = 1e300  # Stands in for infinity.
SWAMPING = 1e16  # A number added to one this many times larger is lost.
LARGEST = 1e306  # Leaves room for differences and intervals.


class Prediction(NamedTuple):
    answer: NDArray[Any]  # Class numbers, or numbers.
    probabilities: Floats | None = None
    estimate: Floats | None = None  # Of the statistic that the classes cut; columns: value, low, high.

    def take(self, rows: Mask) -> "Prediction":
        return Prediction(self.answer[rows], *(None if part is None else part[rows] for part in self[1:]))


@dataclass(frozen=True)
class Target:
    """A class is the number of edges that the statistic lies above, except that "below" counts the other way."""

    outcome: Outcome
    edges: tuple[float, ...] = ()
    counts: tuple[int, ...] = ()  # Of training settings, by class.
    note: str = ""  # Why there is nothing to learn.
    names: tuple[str, ...] = ()  # The labels, where the value is text. They are then the classes.
    bounds: Bounds = field(default_factory=Bounds)
    units: Units = field(default_factory=Units)  # In which a forest learns a number.
    limit: float = np.inf  # A number this large has blown up.

    @property
    def name(self) -> str:
        return self.outcome.name

    @property
    def is_number(self) -> bool:
        return self.outcome.kind == "number" and not self.names

    @property
    def is_threshold(self) -> bool:
        return self.outcome.kind in ("below", "above")

    @property
    def statistic(self) -> Statistic:
        outcome = self.outcome
        return Statistic(outcome.value, outcome.share, outcome.kind != "above" or outcome.share is None)

    @property
    def classes(self) -> list[bool] | list[int] | list[str]:
        if self.names:
            return list(self.names)
        return [False, True] if self.is_threshold else list(range(1, len(self.edges) + 2))

    @property
    def meanings(self) -> list[str]:
        outcome = self.outcome
        if self.names:
            return [f"the commonest {outcome.value} among the replicates is {name}" for name in self.names]
        if self.is_threshold:
            passes = f"{outcome.value} {'<' if outcome.kind == 'below' else '>'} {outcome.cuts[0]:.15g}"
            text = (
                f"{passes} in at least {100 * outcome.share:.4g}% of replicates" if outcome.share else f"mean {passes}"
            )
            return ["otherwise", text]
        # With a large offset, five digits would not tell an edge from the values around it.
        digits = max(
            5, 2 + digits_to_tell_apart([*self.edges, self.edges[0] + self.units.size], 1) if self.edges else 0
        )
        ends = ["", *(f"{edge:.{digits}g}" for edge in self.edges), ""]
        return [f"{low and low + ' < '}mean {outcome.value}{high and ' <= ' + high}" for low, high in pairwise(ends)]

    def values(self, samples: Samples) -> Floats:
        if self.names:
            return _commonest(samples, self.outcome.value)
        values = samples.statistic(self.statistic)
        return np.where(np.abs(values) < self.limit, values, np.nan) if self.is_number else values

    def blown_up(self, samples: Samples) -> int:
        """How many settings have a value too large to count as a number. It would still have a class."""
        return int((np.abs(samples.statistic(self.statistic)) >= self.limit).sum()) if self.is_number else 0

    def label_frequencies(self, samples: Samples) -> Floats:
        """By setting and label, the share of the replicates that have a value."""
        codes, width = samples.values[self.outcome.value], len(self.names) + 1
        cells = (samples.setting * width + self.labels(codes))[~np.isnan(codes)]
        counts = np.bincount(cells, minlength=len(samples) * width).reshape(-1, width)
        return counts[:, :-1] / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    def labels(self, values: Floats) -> NDArray[np.int64]:
        """Class numbers from 0. A label that training never had comes one past the last."""
        if self.names:
            numbers = pd.Index(map(label_code, self.names)).get_indexer(values)
            return np.where(numbers < 0, len(self.names), numbers)
        above = np.searchsorted(self.edges, values)
        return 1 - above if self.outcome.kind == "below" else above

    def truth(self, samples: Samples) -> tuple[Mask, NDArray[Any]]:
        """The settings that have a value, and their classes or numbers."""
        values = self.values(samples)
        usable = ~np.isnan(values)
        return usable, values[usable] if self.is_number else self.labels(values[usable])

    def class_probabilities(self, above: Floats) -> Floats:
        """From the probability of lying above each edge."""
        falling = np.minimum.accumulate(np.column_stack([np.ones(len(above)), above, np.zeros(len(above))]), axis=1)
        chances = np.abs(np.diff(falling, axis=1))
        return chances[:, ::-1] if self.outcome.kind == "below" else chances


def balanced_choice(probabilities: Floats, counts: Floats) -> NDArray[np.int64]:
    """The classes that give the highest balanced accuracy: each probability is weighed against its class's size."""
    return np.argmax(probabilities / np.where(counts > 0, counts, np.inf), axis=1)


def _commonest(samples: Samples, value: str) -> Floats:
    """The code of each setting's commonest label, or NaN. The earliest replicate breaks a tie, which favours none."""
    runs = pd.DataFrame({"setting": samples.setting, "code": samples.values[value]})
    counts = runs.groupby(["setting", "code"], sort=False).size().sort_values(ascending=False, kind="stable")
    leading = counts.index.to_frame(index=False).drop_duplicates("setting").set_index("setting")["code"]
    return leading.reindex(range(len(samples))).to_numpy(float)


def fix_target(outcome: Outcome, training: Samples) -> Target:
    runs, target = training.values[outcome.value], Target(outcome, names=tuple(training.labels(outcome.value)))
    if not target.names:
        limit = _blow_up_limit(runs)
        ordinary = np.where(np.abs(runs) >= limit, np.copysign(np.inf, runs), runs)
        target = replace(target, limit=limit, bounds=natural_bounds(ordinary, training.setting))
    values = target.values(training)
    values = values[~np.isnan(values)]
    edges = np.array(outcome.cuts)
    if outcome.kind == "below":
        edges = np.nextafter(edges, -np.inf)
    elif outcome.kind == "quantiles":
        edges = _quantile_edges(values, outcome.cuts)
    target = replace(target, edges=tuple(edges.tolist()))
    if not target.names and len(finite := values[np.abs(values) < LARGEST]):
        target = replace(target, units=Units.of(finite))
    if not target.is_number:
        counts = np.bincount(target.labels(values), minlength=len(target.classes))
        target = replace(target, counts=tuple(counts.tolist()))
    return replace(target, note=_nothing_to_learn(target, values))


def _blow_up_limit(values: Floats) -> float:
    """The size past which a value is as good as infinite: in a sum with it, nine tenths of the others would vanish."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    usual = float(np.quantile(sizes, 0.9, method="lower")) if len(sizes) else 0.0
    return min(SWAMPING * max(usual, 1), LARGEST)  # Ordinary values do not blow up beside rounding errors.


def _nothing_to_learn(target: Target, values: Floats) -> str:
    if len(values) < MIN_SETTINGS:
        return f"only {counted(len(values), 'training setting')} had a value"
    if target.is_number and values.max() / 2 - values.min() / 2 <= 1e-14 * np.abs(values).max():
        return f"constant: every training setting with a finite value gives {values[0]:g}"
    # Labels that never lead at a setting still have probabilities to learn.
    if target.counts and max(target.counts) == len(values) and len(target.names) < 2:
        return f"single class: every training setting is {as_text(target.classes[np.argmax(target.counts)])}"
    return ""


def without_infinities(values: Floats) -> Floats:
    finite = values[np.abs(values) < LARGEST]
    return values.clip(finite.min(initial=-HUGE), finite.max(initial=HUGE))


def _quantile_edges(values: Floats, quantiles: tuple[float, ...]) -> Floats:
    """Where many values are equal, quantiles coincide and there are fewer classes; none is left empty."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return np.zeros(0)
    edges = np.quantile(without_infinities(values), quantiles)
    edges = np.where(np.quantile(values, quantiles, method="higher") >= LARGEST, distinct[-2], edges)
    edges = np.where(edges >= distinct[-1], distinct[-2], edges)
    return edges[np.unique(np.searchsorted(distinct, edges, "right"), return_index=True)[1]]

"""Outcomes with their cuts fixed by the training design."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from swathe.learning.features import Floats
from swathe.learning.samples import Samples, Statistic
from swathe.prediction.settings import Outcome

MIN_SETTINGS = 5
HUGE = 1e300  # Stands in for infinity.


@dataclass(frozen=True)
class Target:
    """A class is the number of edges that the statistic lies above, except that "below" counts the other way."""

    outcome: Outcome
    edges: tuple[float, ...] = ()
    counts: tuple[int, ...] = ()  # Of training settings, by class.
    note: str = ""  # Why there is nothing to learn.

    @property
    def name(self) -> str:
        return self.outcome.name

    @property
    def is_number(self) -> bool:
        return self.outcome.kind == "number"

    @property
    def is_threshold(self) -> bool:
        return self.outcome.kind in ("below", "above")

    @property
    def statistic(self) -> Statistic:
        outcome = self.outcome
        return Statistic(outcome.value, outcome.share, outcome.kind != "above" or outcome.share is None)

    @property
    def classes(self) -> list[bool] | list[int]:
        return [False, True] if self.is_threshold else list(range(1, len(self.edges) + 2))

    @property
    def meanings(self) -> list[str]:
        outcome = self.outcome
        if self.is_threshold:
            passes = f"{outcome.value} {'<' if outcome.kind == 'below' else '>'} {outcome.cuts[0]:g}"
            text = f"{passes} in at least {outcome.share:.0%} of replicates" if outcome.share else f"mean {passes}"
            return ["otherwise", text]
        ends = ["", *(f"{edge:.5g}" for edge in self.edges), ""]
        return [f"{low and low + ' < '}mean {outcome.value}{high and ' <= ' + high}" for low, high in pairwise(ends)]

    def values(self, samples: Samples) -> Floats:
        values = samples.statistic(self.statistic)
        return np.where(np.isinf(values), np.nan, values) if self.is_number else values

    def labels(self, values: Floats) -> NDArray[np.int64]:
        """Class numbers from 0; the values must not be NaN."""
        above = np.searchsorted(self.edges, values)
        return 1 - above if self.outcome.kind == "below" else above

    def truth(self, samples: Samples) -> tuple[NDArray[np.bool_], NDArray[np.generic]]:
        """The settings that have a value, and their classes or numbers."""
        values = self.values(samples)
        usable = ~np.isnan(values)
        return usable, values[usable] if self.is_number else self.labels(values[usable])

    def class_probabilities(self, above: Floats) -> Floats:
        """From the probability of lying above each edge."""
        falling = np.minimum.accumulate(np.column_stack([np.ones(len(above)), above, np.zeros(len(above))]), axis=1)
        shares = np.abs(np.diff(falling, axis=1))
        return shares[:, ::-1] if self.outcome.kind == "below" else shares


def balanced_choice(probabilities: Floats, counts: Floats) -> NDArray[np.int64]:
    """The classes that give the highest balanced accuracy: each probability is weighed against its class's size."""
    return np.argmax(probabilities / np.where(counts > 0, counts, np.inf), axis=1)


def fix_target(outcome: Outcome, training: Samples) -> Target:
    values = Target(outcome).values(training)
    values = values[~np.isnan(values)]
    edges = np.array(outcome.cuts)
    if outcome.kind == "below":
        edges = np.nextafter(edges, -np.inf)
    elif outcome.kind == "quantiles":
        edges = _quantile_edges(values, outcome.cuts)
    draft = Target(outcome, tuple(edges.tolist()))
    counts = () if draft.is_number else tuple(np.bincount(draft.labels(values), minlength=len(edges) + 1).tolist())
    note = ""
    if len(values) < MIN_SETTINGS:
        note = f"only {len(values)} training setting(s) have a value"
    elif draft.is_number and np.ptp(values) <= 1e-13 * np.abs(values).max():
        note = f"constant: every training setting with a finite value gives {values[0]:g}"
    elif counts and max(counts) == len(values):
        note = f"single class: every training setting is {str(draft.classes[np.argmax(counts)]).lower()}"
    return Target(outcome, draft.edges, counts, note)


def _quantile_edges(values: Floats, shares: tuple[float, ...]) -> Floats:
    """Where many values are equal, quantiles coincide and there are fewer classes; none is left empty."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return np.zeros(0)
    edges = np.quantile(values.clip(-HUGE, HUGE), shares)
    edges = np.where(edges >= min(distinct[-1], HUGE * 1e-20), distinct[-2], edges)
    return edges[np.unique(np.searchsorted(distinct, edges, "right"), return_index=True)[1]]

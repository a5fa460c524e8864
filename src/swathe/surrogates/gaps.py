"""A part of the declared space in which no run has a value."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swathe.space.expressions import Columns
from swathe.space.parameters import as_text
from swathe.space.region import Space
from swathe.surrogates.features import Floats, spread_out

Mask = NDArray[np.bool_]
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
WORDS = {"<": "below", "<=": "up to", ">": "above", ">=": "from", "==": "=", "!=": "other than"}


class Comparison(NamedTuple):
    name: str
    sign: str
    value: Any


Box = Sequence[Comparison]


class Band(NamedTuple):
    """The runs keep a polynomial in the standardised parameters between `low` and `high`."""

    scales: dict[str, Sequence[float]]  # By parameter, its centre and its deviation.
    terms: Sequence[Sequence[str]]
    weights: Sequence[float]
    low: float
    high: float

    def excludes(self, space: Space, columns: Columns) -> Mask:
        with np.errstate(all="ignore"):
            standard = {
                name: (natural(space, name, columns[name]) - centre) / deviation
                for name, (centre, deviation) in self.scales.items()
            }
            values = self.weights @ np.array([np.prod([standard[n] for n in term], axis=0) for term in self.terms])
        return np.asarray(~((self.low <= values) & (values <= self.high)))


@dataclass(frozen=True)
class Gap:
    """The union of some boxes, or all that lies outside a band.

    A `coarse` gap is what lies between the few values at which a parameter was run.
    """

    kind: Literal["level", "range", "coarse", "combination"]
    names: Sequence[str]
    share: float  # Of the declared distribution.
    cause: str
    remedy: str
    lacking: int = 0  # The settings in it that were run and have no value.
    boxes: Sequence[Box] = ()
    band: Band | None = None

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}"

    def contains(self, space: Space, columns: Columns) -> Mask:
        return self.band.excludes(space, columns) if self.band else in_boxes(self.boxes, columns)


def in_boxes(boxes: Sequence[Box], columns: Columns) -> Mask:
    inside = np.zeros(row_count(columns), bool)
    for box in boxes:
        inside |= np.logical_and.reduce([COMPARISONS[sign](columns[name], value) for name, sign, value in box])
    return inside


def in_words(box: Box) -> str:
    parts: dict[str, list[str]] = {}
    for name, sign, value in box:
        parts.setdefault(name, []).append(f"{WORDS[sign]} {shown(value)}")
    return " and ".join(f"'{name}' {', '.join(words)}" for name, words in parts.items())


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def natural(space: Space, name: str, values: NDArray[Any]) -> Floats:
    """A number parameter's values, or their logarithms if it is on a log scale."""
    return spread_out(Space({name: space.parameters[name]}), {name: values})[:, 0]


def shown(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else as_text(value)


def quoted(names: Sequence[str]) -> str:
    *others, last = (f"'{name}'" for name in names)
    return f"{', '.join(others)} and {last}" if others else last

"""Parts of the declared space: boxes, and the gaps in which no run has a value."""

import json
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from swathe.space.expressions import Columns, as_name
from swathe.space.parameters import as_text
from swathe.space.region import Space
from swathe.surrogates.features import Mask, natural, row_count

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
MAX_DESCRIBED = 3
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


def describe(gaps: Sequence[Gap]) -> str:
    """The largest gaps and what to do about them. Those among the same parameters are told once."""
    largest: dict[frozenset[str], Gap] = {}
    for gap in sorted(gaps, key=lambda gap: -round(gap.share, 2)):
        largest.setdefault(frozenset(gap.names), gap)
    text = ". Also, ".join(map(str, list(largest.values())[:MAX_DESCRIBED]))
    return text + f". There are {len(largest) - MAX_DESCRIBED} more such gaps" * (len(largest) > MAX_DESCRIBED)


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


def as_condition(space: Space, box: Box) -> str:
    """As a study's constraints are written."""
    return " and ".join(
        "not " * (value != (sign == "==")) + as_name(name)
        if space.parameters[name].kind == "flag"
        else f"{as_name(name)} {sign} {json.dumps(value, ensure_ascii=False).removesuffix('.0')}"
        for name, sign, value in box
    )


def shown_setting(columns: Columns, row: int) -> str:
    values = [f"{name} = {shown(column[row])}" for name, column in columns.items()]
    return ", ".join(values[:6]) + ", ..." * (len(values) > 6)


def shown(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else as_text(value)


def quoted(names: Sequence[str]) -> str:
    *others, last = (f"'{name}'" for name in names)
    return f"{', '.join(others)} and {last}" if others else last

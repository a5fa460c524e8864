"""How much of a space's t-way combinations a table holds."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.design.covering.levels import FREE, Rows
from swathe.design.covering.problem import Problem
from swathe.design.covering.request import Group
from swathe.files.tables import Sheet
from swathe.space.expressions import Columns
from swathe.space.frames import level_codes
from swathe.space.parameters import as_text
from swathe.space.region import Space

log = logging.getLogger(__name__)

NO_LEVEL = -2  # In a table of level numbers: a cell that is none of the levels. -1 is a cell that may be any.


@dataclass(frozen=True)
class Coverage:
    """What `swathe.coverage` measures. Printed, or shown in a notebook, it sums itself up.

    Attributes
    ----------
    rows : int
    invalid_rows : list of int
        The positions, from 0, of the rows that break a constraint or hold an unknown level. They cover nothing.
    combinations, covered : int
        The valid combinations, and those that the table holds. `share` is their ratio.
    lower_bound : int
        No complete array has fewer rows, since one set of parameters has this many valid combinations.
    missing_examples : list of dict
        Up to ten combinations that the table lacks.
    masked : int
        The combinations of positive levels that only rows with a negative level hold. A table is `complete` if none is
        missing or masked.

    Examples
    --------
    >>> import swathe
    >>> print(swathe.coverage({"a": [0, 1], "b": [0, 1]}, {"a": [0, 0, 1], "b": [0, 1, 0]}))
    Coverage:     75%, 3 of 4 valid combinations
    Rows:         3; complete coverage needs at least 4
    Invalid rows: 0
    Missing:      1, such as
        a = 1, b = 1
    """

    rows: int
    invalid_rows: list[int]
    combinations: int
    covered: int
    lower_bound: int
    missing_examples: list[dict[str, Any]]
    masked: int = 0

    @property
    def share(self) -> float:
        return self.covered / self.combinations

    @property
    def complete(self) -> bool:
        return self.covered == self.combinations and not self.masked

    def _summary(self) -> dict[str, str]:
        invalid = f"{len(self.invalid_rows):,}"
        if self.invalid_rows:
            listed = ", ".join(str(row + 1) for row in self.invalid_rows[:10]) + ", ..." * (len(self.invalid_rows) > 10)
            invalid += f" (row {listed}); they break a constraint or hold an unknown level, and cover nothing"
        masked = f"{self.masked:,} of the covered combinations occur only beside a negative value"
        return {
            "Coverage": f"{percent(self.share)}, {self.covered:,} of {self.combinations:,} valid combinations",
            "Rows": f"{self.rows:,}; complete coverage needs at least {self.lower_bound:,}",
            "Invalid rows": invalid,
            **({"Masked": masked} if self.masked else {}),
            "Missing": f"{self.combinations - self.covered:,}{', such as' * bool(self.missing_examples)}",
        }

    def _examples(self) -> list[str]:
        return [", ".join(f"{name} = {as_text(level)}" for name, level in row.items()) for row in self.missing_examples]

    def __str__(self) -> str:
        lines = [f"{label + ':':14}{text}" for label, text in self._summary().items()]
        return "\n".join([*lines, *(f"    {example}" for example in self._examples())])

    def _repr_html_(self) -> str:
        lines = "".join(f"<div><b>{label}:</b> {escape(text)}</div>" for label, text in self._summary().items())
        return f"{lines}<ul>{''.join(f'<li><code>{escape(example)}</code></li>' for example in self._examples())}</ul>"


def percent(fraction: float) -> str:
    """Rounded towards the middle, so that 100% and 0% are exact."""
    if math.isnan(fraction):
        return "none (no valid row)"
    return f"{(math.floor if fraction > 0.5 else math.ceil)(round(fraction * 1e6, 6)) / 1e4:g}%"


def read_codes(sheet: Sheet, space: Space, names: Sequence[str]) -> dict[str, NDArray[np.int16]]:
    """Each cell's level number, `FREE` for `*`, or `NO_LEVEL`."""
    codes, parameters = {}, space.discrete("coverage")
    for name in names:
        codes[name] = column = level_codes(sheet, name, parameters[name], space.aliases.get(name)).astype(np.int16)
        if (unknown := column < 0).any():
            column[unknown] = np.where(sheet.texts(name)[unknown] == "*", FREE, NO_LEVEL)
    return codes


def measure_coverage(space: Space, groups: Sequence[Group], codes: Columns, examples: int = 10) -> Coverage:
    problem = Problem(space, groups)
    rows, valid = _rows(problem, codes)
    measure, masked = problem.measure(rows[valid], examples), 0
    if problem.negatives:
        blanked = rows[valid].copy()
        for name, levels in problem.negatives.items():
            column = blanked[:, problem.names.index(name)]
            column[np.isin(column, levels)] = FREE
        positive = problem.positive
        beside, clean = (positive.measure(part[positive.valid(part)]).covered.sum() for part in (blanked, rows[valid]))
        masked = beside - clean
    return Coverage(
        len(rows),
        np.flatnonzero(~valid).tolist(),
        int(measure.valid.sum()),
        int(measure.covered.sum()),
        int(measure.valid.max()),
        list(map(problem.describe, measure.missing_examples)),
        int(masked),
    )


def set_difference(space: Space, groups: Sequence[Group], first: Columns, second: Columns) -> tuple[float, float]:
    """The share of the first table's combinations that the second lacks, and the reverse."""
    problem = Problem(space, groups)
    tables = []
    for which, codes in (("first", first), ("second", second)):
        rows, valid = _rows(problem, codes)
        tables.append(rows[valid])
        if not valid.all():
            log.warning("%s row(s) of the %s table are invalid, and cover nothing.", f"{(~valid).sum():,}", which)
    one, other, both = (int(problem.measure(rows).covered.sum()) for rows in (*tables, np.concatenate(tables)))
    return (both - other) / one if one else np.nan, (both - one) / other if other else np.nan


def _rows(problem: Problem, codes: Columns) -> tuple[Rows, np.ndarray]:
    rows = problem.rows_of(codes)
    valid = (rows != NO_LEVEL).all(axis=1)
    valid[valid] = problem.valid(rows[valid])
    return rows, valid

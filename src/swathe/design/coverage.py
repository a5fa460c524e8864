"""How much of a space's t-way combinations a table holds."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.design.covering.problem import Problem
from swathe.design.covering.request import Group
from swathe.design.covering.solver import FREE, Rows
from swathe.files.tables import Sheet
from swathe.space.expressions import Columns
from swathe.space.frames import level_codes
from swathe.space.region import Space

log = logging.getLogger(__name__)

NO_LEVEL = -2  # In a table of level numbers: a cell that is none of the levels. -1 is a cell that may be any.


@dataclass(frozen=True)
class Coverage:
    rows: int
    invalid_rows: list[int]  # Positions. These rows cover nothing.
    combinations: int  # The valid ones.
    covered: int
    lower_bound: int  # No array has fewer rows than one set of parameters has valid combinations.
    missing_examples: list[dict[str, Any]]
    masked: int = 0  # Combinations of positive levels that only rows with a negative level hold.

    @property
    def share(self) -> float:
        return self.covered / self.combinations

    @property
    def complete(self) -> bool:
        return self.covered == self.combinations and not self.masked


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
    found, masked = problem.measure(rows[valid], examples), 0
    if problem.negatives:
        blanked = rows[valid].copy()
        for name, levels in problem.negatives.items():
            column = blanked[:, problem.names.index(name)]
            column[np.isin(column, levels)] = -1
        positive = problem.positive
        clean = rows[valid][positive.valid(rows[valid])]
        masked = (
            positive.measure(blanked[positive.valid(blanked)]).covered.sum() - positive.measure(clean).covered.sum()
        )
    return Coverage(
        len(rows),
        np.flatnonzero(~valid).tolist(),
        int(found.valid.sum()),
        int(found.covered.sum()),
        int(found.valid.max()),
        list(map(problem.describe, found.missing_examples)),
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

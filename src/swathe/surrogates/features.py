"""Parameters as columns of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.space.expressions import Columns
from swathe.space.parameters import Continuous, Levels, Parameter, Values
from swathe.space.region import Space

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def is_named(parameter: Parameter) -> bool:
    """Whether its levels have no order."""
    return parameter.kind in ("text", "mixed")


def with_last_shares(space: Space) -> Space:
    """The axes of results, among which the last of a set of shares is like the others. It has no constraints."""
    lasts = {members[-2]: members[-1] for members in space.shares.values()}
    axes = {axis: p for name, p in space.parameters.items() for axis in (name, lasts.get(name, name))}
    return Space(axes, shares=space.shares)


def plain_columns(space: Space) -> list[tuple[str, Any]]:
    """For each column of `plain`, its parameter and, for named levels, the level that it flags."""
    return [
        (name, level)
        for name, parameter in space.parameters.items()
        for level in (parameter.levels if isinstance(parameter, Levels) and is_named(parameter) else [None])
    ]


def plain(space: Space, columns: Columns) -> Floats:
    """Numbers as they are, and a flag for each named level."""
    parts = [columns[name] if level is None else columns[name] == level for name, level in plain_columns(space)]
    return np.column_stack([np.asarray(part, float) for part in parts])


def on_log_scale(parameter: Parameter) -> bool:
    if isinstance(parameter, Continuous):
        return parameter.shape in ("log", "lognormal")
    if not isinstance(parameter, Levels) or parameter.kind != "number" or parameter.count < 3:
        return False
    levels = np.sort(parameter.values.astype(float))
    gaps = [np.diff(values) / np.ptp(values) for values in (np.log(np.abs(levels) + 1e-300), levels)]
    return bool(levels[0] > 0 and gaps[0].max() < gaps[1].max())


def natural(space: Space, name: str, values: Values) -> Floats:
    """A number parameter's values, or their logarithms if it is on a log scale."""
    numbers = np.asarray(values, float)
    return np.log(np.maximum(numbers, 1e-300)) if on_log_scale(space.parameters[name]) else numbers


def ranked(matrix: Floats) -> tuple[Floats, Sequence[Floats]]:
    """Each value's position among the distinct values of its column, and those values.

    scikit-learn's trees work in float32 and take values closer than 1e-7 for equal. Ranks are safe from both.
    """
    distinct, ranks = zip(*(np.unique(column, return_inverse=True) for column in matrix.T), strict=True)
    return np.transpose(ranks), distinct


def stacked(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values())))

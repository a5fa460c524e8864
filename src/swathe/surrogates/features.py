"""Settings as matrices of numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.space.expressions import Call, Columns, Expression, evaluate, kind_of
from swathe.space.parameters import Continuous, Levels, Parameter
from swathe.space.region import Space

Floats = NDArray[np.float64]
MAX_SLACKS = 20


def is_named(parameter: Parameter) -> bool:
    """Whether its levels have no order."""
    return parameter.kind in ("text", "mixed")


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


def spread_out(space: Space, columns: Columns) -> Floats:
    """As `plain`, with logarithms for the parameters whose range or levels are on a log scale."""
    matrix = plain(space, columns)
    for column, (name, _) in enumerate(plain_columns(space)):
        if _on_log_scale(space.parameters[name]):
            matrix[:, column] = np.log(np.maximum(matrix[:, column], 1e-300))
    return matrix


def _on_log_scale(parameter: Parameter) -> bool:
    if isinstance(parameter, Continuous):
        return parameter.shape == "log"
    if not isinstance(parameter, Levels) or parameter.kind != "number" or parameter.count < 3:
        return False
    levels = np.sort(parameter.values.astype(float))
    gaps = [np.diff(values) / np.ptp(values) for values in (np.log(np.abs(levels) + 1e-300), levels)]
    return bool(levels[0] > 0 and gaps[0].max() < gaps[1].max())


def _slacks(space: Space) -> Iterator[Expression]:
    """For each constraint `a < b` among several parameters, b - a. Models often turn on such a gap."""
    kinds = {name: parameter.kind for name, parameter in space.parameters.items()}
    for constraint in space.constraints:
        match constraint.expression:
            case Call("and", terms):
                pass
            case term:
                terms = (term,)
        for term in terms:
            match term:
                case Call("<" | "<=", (low, high)) | Call(">" | ">=", (high, low)) if len(constraint.names) > 1:
                    if kind_of(low, kinds) == kind_of(high, kinds) == "number":
                        yield Call("-", (high, low))


def measures(space: Space, columns: Columns) -> Floats:
    """`spread_out`, followed by the constraints' slacks."""
    matrix = spread_out(space, columns)
    slacks = [evaluate(slack, columns) for slack in list(_slacks(space))[:MAX_SLACKS]]
    return np.column_stack(
        [matrix, *(np.nan_to_num(np.broadcast_to(s, len(matrix)), posinf=0, neginf=0) for s in slacks)]
    )


@dataclass(frozen=True)
class Scaling:
    """Maps the training rows' `measures` to -1..1."""

    low: Floats
    span: Floats
    fine: NDArray[np.bool_]  # The columns with many values.

    @classmethod
    def of(cls, matrix: Floats) -> "Scaling":
        span = np.ptp(matrix, axis=0)
        fine = np.array([len(np.unique(column[:2000])) > 5 for column in matrix.T])
        return cls(matrix.min(axis=0), np.where(span > 0, span, 1.0), fine)

    def linear(self, matrix: Floats) -> Floats:
        return (2 * (matrix - self.low) / self.span - 1).clip(-1e6, 1e6)

    def with_edges(self, matrix: Floats) -> Floats:
        """Also magnifies both ends of each range, where a rate near 0 or 1 changes a model the fastest."""
        linear = self.linear(matrix)
        shares = (linear[:, self.fine].clip(-1, 1) + 1) / 2
        return np.column_stack([linear, *(np.log(near + 0.01) / 2 + 0.5 for near in (shares, 1 - shares))])

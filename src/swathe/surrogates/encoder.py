"""Settings as the inputs of every learner, and the polynomials that suit each parameter's distribution."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from swathe.space.expressions import Call, Columns, Expression, evaluate, kind_of
from swathe.space.parameters import Continuous
from swathe.space.region import Space
from swathe.surrogates.features import Floats, Mask, is_named, natural, plain_columns
from swathe.surrogates.functions import Basis

MAX_SLACKS = 20
MAX_GRID = 40
NODES = 2048
TAIL = 1e-6  # Of an unbounded distribution, the part at each end that counts as beyond its range.
MAX_DEGREE, TAIL_DEGREES = 16, {"normal": 7, "exponential": 5}  # Higher ones would explode in the tails.


@dataclass(frozen=True)
class Encoder:
    """Gives a column for each number, named level and constraint's slack, with the training settings in -1..1."""

    space: Space
    low: Floats
    span: Floats
    fine: Mask  # The columns with many values.
    grids: Mapping[str, Floats]  # Of each number that was run again and again at a few of its values, those values.

    @classmethod
    def of(cls, space: Space, columns: Columns) -> "Encoder":
        matrix, grids = unscaled(space, columns), {}
        for name, parameter in space.parameters.items():
            if parameter.kind == "number":
                values = np.unique(columns[name])
                if len(values) <= min(MAX_GRID, len(matrix) / 2, 0.75 * getattr(parameter, "count", np.inf)):
                    grids[name] = values.astype(float)
        span, fine = np.ptp(matrix, axis=0), np.array([len(np.unique(column)) > 5 for column in matrix.T])
        return cls(space, matrix.min(axis=0), np.where(span > 0, span, 1.0), fine, grids)

    def __call__(self, columns: Columns) -> Floats:
        return self._scaled(unscaled(self.space, columns), slice(None))

    def _scaled(self, values: Floats, column: int | slice) -> Floats:
        return (2 * (values - self.low[column]) / self.span[column] - 1).clip(-1e6, 1e6)

    @cached_property
    def bases(self) -> list[Basis]:
        """One for each parameter."""
        owners = [name for name, _ in plain_columns(self.space)]
        return [
            Basis(owners.index(name), owners.count(name), np.zeros((0, 2)), np.zeros(2))
            if is_named(parameter)
            else self._polynomials(name, owners.index(name))
            for name, parameter in self.space.parameters.items()
        ]

    def _polynomials(self, name: str, column: int) -> Basis:
        """By Stieltjes's procedure, over equally likely values."""
        parameter = self.space.parameters[name]
        count = NODES if isinstance(parameter, Continuous) else min(NODES, parameter.count)
        nodes = self._scaled(natural(self.space, name, parameter.quantile((np.arange(count) + 0.5) / count)), column)
        degree = min(TAIL_DEGREES.get(getattr(parameter, "shape", ""), MAX_DEGREE), len(np.unique(nodes)) - 1)
        if size := len(self.grids.get(name, ())):  # A higher degree could swing unseen between the values.
            degree = min(degree, size - 1, int(3 * size**0.5))
        before, current, norm, recurrence = np.zeros(count), np.ones(count), 0.0, np.zeros((degree, 2))
        for step in recurrence:
            centre = (nodes * current**2).mean()
            following = (nodes - centre) * current - norm * before
            norm = np.sqrt((following**2).mean())
            before, current, step[:] = current, following / norm, (centre, norm)
        ends = self._scaled(natural(self.space, name, parameter.quantile(np.array([TAIL, 1 - TAIL]))), column)
        return Basis(column, 0, recurrence, np.array([min(*ends, nodes.min()) - 0.01, max(*ends, nodes.max()) + 0.01]))


def unscaled(space: Space, columns: Columns) -> Floats:
    parts = [
        natural(space, name, columns[name]) if level is None else columns[name] == level
        for name, level in plain_columns(space)
    ]
    for slack in slacks(space):
        parts.append(np.nan_to_num(np.broadcast_to(evaluate(slack, columns), len(parts[0])), posinf=0, neginf=0))
    return np.column_stack(parts).astype(float)


def slacks(space: Space) -> list[Expression]:
    return list(_every_slack(space))[:MAX_SLACKS]


def _every_slack(space: Space) -> Iterator[Expression]:
    """For each constraint `a < b` among several parameters, b - a. Models often turn on such a gap."""
    kinds = {name: parameter.kind for name, parameter in space.parameters.items()}
    for constraint in space.constraints:
        whole = constraint.expression
        for term in whole.args if isinstance(whole, Call) and whole.function == "and" else [whole]:
            match term:
                case Call("<" | "<=", (low, high)) | Call(">" | ">=", (high, low)) if len(constraint.names) > 1:
                    if kind_of(low, kinds) == kind_of(high, kinds) == "number":
                        yield Call("-", (high, low))

"""Constraints over levels as truth tables, the form that solvers take.

A constraint on many parameters would need a huge table. Its parts then become helper variables, whose levels are the
values that those parts can take, each tied to its arguments by a small table.
"""

import math
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swathe.errors import SwatheError
from swathe.schema import at
from swathe.space.expressions import Call, Expression, Name, evaluate, names_in
from swathe.space.region import Space

SMALL_TABLE = 2**12
MAX_TABLE = 2**26


class Table(NamedTuple):
    variables: tuple[int, ...]
    allowed: NDArray[np.bool_]  # An axis a variable.


@dataclass
class Network:
    """The variables are the parameters, in order, and then the helpers."""

    values: dict[str, NDArray[Any]]
    tables: list[Table] = field(default_factory=list)

    @property
    def sizes(self) -> list[int]:
        return [len(values) for values in self.values.values()]

    def require(self, condition: Expression) -> None:
        if isinstance(condition, Call) and condition.function == "and":
            for term in condition.args:
                self.require(term)
            return
        condition = self._narrowed(condition)
        names = names_in(condition) or [next(iter(self.values))]
        allowed = self._tabulate(condition, names)
        if not allowed.all():
            self._add(names, allowed)

    def _narrowed(self, expression: Expression) -> Expression:
        """The same expression over few enough variables to tabulate."""
        names = names_in(expression)
        if not isinstance(expression, Call) or len(names) <= 2 or self._cells(names) <= SMALL_TABLE:
            return expression
        numeric = expression.function not in ("and", "or", "not")
        if numeric and len(names) == 3 and self._cells(names) <= MAX_TABLE:
            return expression
        if len(expression.args) == 1:
            return Call(expression.function, (self._narrowed(expression.args[0]),))
        if expression.function == "if":
            return Call("if", tuple(self._helper(arg, numeric=n > 0) for n, arg in enumerate(expression.args)))

        def joined(left: Expression, right: Expression) -> Expression:
            return Call(expression.function, (self._helper(left, numeric), self._helper(right, numeric)))

        return reduce(joined, expression.args)

    def _helper(self, expression: Expression, numeric: bool) -> Expression:
        if not isinstance(expression, Call) or (numeric and len(names_in(expression)) < 2) or not names_in(expression):
            return expression
        expression = self._narrowed(expression)
        names = names_in(expression)
        results = self._tabulate(expression, names)
        if results.dtype == float and (finite := results[np.isfinite(results)]).size:
            # Sums that differ only by rounding are one level.
            noise = 4e-15 * np.abs(finite).max()
            for digits in range(16):
                if np.abs(finite.round(digits) - finite).max() <= noise:
                    results = results.round(digits)
                    break
        levels, codes = np.unique(results, return_inverse=True)
        helper = f"\0{len(self.values)}"
        self.values[helper] = levels
        self._refuse_huge([*names, helper])
        self._add([*names, helper], codes.reshape(*results.shape, 1) == np.arange(len(levels)))
        return Name(helper)

    def _tabulate(self, expression: Expression, names: list[str]) -> NDArray[Any]:
        self._refuse_huge(names)
        axes = np.meshgrid(*(self.values[name] for name in names), indexing="ij", sparse=True)
        shape = [len(self.values[name]) for name in names]
        return np.broadcast_to(evaluate(expression, dict(zip(names, axes, strict=True))), shape)

    def _cells(self, names: list[str]) -> int:
        return math.prod(len(self.values[name]) for name in names)

    def _refuse_huge(self, names: list[str]) -> None:
        if (cells := self._cells(names)) > MAX_TABLE:
            raise SwatheError(
                f"one step of it relates {cells:,} combinations of values, and the limit is {MAX_TABLE:,}; "
                "give its parameters fewer levels."
            )

    def _add(self, names: list[str], allowed: NDArray[np.bool_]) -> None:
        order = list(self.values)
        self.tables.append(Table(tuple(map(order.index, names)), allowed))


def network_of(space: Space) -> Network:
    network = Network({name: parameter.values for name, parameter in space.discrete("solving constraints").items()})
    for constraint in space.constraints:
        with at(f'constraints: "{constraint.text}"'):
            network.require(constraint.expression)
    return network

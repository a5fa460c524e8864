"""Shares that sum to one.

All but the last are ordinary parameters from 0 to 1 whose sum is at most 1, and the last is derived. Uniform parameters
under that constraint are uniform on the simplex, so every design and prior has the right distribution as it is.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from swathe.errors import SwatheError
from swathe.schema import Number, Section
from swathe.space.expressions import Call, Expression, Name
from swathe.space.parameters import Parameter, Steps, Values

MAX_SHARES = 20
PRINTING_ERROR = 5.01e-4  # Of a share that a table gives to three decimals.


class Shares(Section):
    shares: Any
    step: Annotated[Number, Field(gt=0, le=0.5)] | None = None

    def members(self) -> list[str]:
        named = isinstance(self.shares, list | tuple) and all(isinstance(key, str) and key for key in self.shares)
        if not named and type(self.shares) is not int:
            raise SwatheError("shares: give their names, such as [young, adult, old], or their number.")
        if not 2 <= (count := len(self.shares) if named else self.shares) <= MAX_SHARES:
            raise SwatheError(f"shares: there must be 2 to {MAX_SHARES} of them, not {count}.")
        if named and len(set(self.shares)) < count:
            raise SwatheError("shares: a name is listed twice.")
        return list(self.shares) if named else [str(number) for number in range(1, count + 1)]

    def each(self) -> dict[str, Any]:
        """The entry of one share, as a parameter."""
        if self.step and abs(round(1 / self.step) * self.step - 1) > 1e-15:
            raise SwatheError(f"step: steps of {self.step:g} cannot sum to 1; use one such as 0.25, 0.1 or 0.05.")
        return {"min": 0, "max": 1, "step": self.step}


def is_whole(shares: Sequence[Any]) -> Any:
    """Whether these values or columns sum to 1, but for what printing leaves."""
    return abs(sum(shares) - 1) <= PRINTING_ERROR * len(shares)


def uniform_mixtures(points: Values, each: Parameter) -> Values:
    """From independent uniform numbers, a column for each share but the last, to quantiles whose sum is valid."""
    if not isinstance(each, Steps):  # The gaps between sorted points are uniform shares.
        return np.diff(np.sort(points), prepend=0)
    # Stars and bars: the steps between distinct dividers, which Floyd's algorithm draws.
    dividers, offsets = np.divmod(points * (each.count + np.arange(points.shape[1])), 1)
    for column in range(1, points.shape[1]):
        dividers[(dividers[:, :column] == dividers[:, [column]]).any(axis=1), column] = each.count - 1 + column
    return (np.diff(np.sort(dividers), prepend=-1) - 1 + offsets) / each.count


def total_of(names: Sequence[str]) -> Expression:
    terms: list[Expression] = list(map(Name, names))
    return reduce(lambda total, term: Call("+", (total, term)), terms)


def remainder_of(names: Sequence[str], each: Parameter) -> Expression:
    """What these shares leave. Rounding must take it neither below zero nor off the steps."""
    rest = Call("max", (Call("-", (1.0, total_of(names))), 0.0))
    if isinstance(each, Steps):
        return Call("/", (Call("round", (Call("*", (rest, float(each.scale))),)), float(each.scale)))
    return rest

"""A space: named parameters, and the constraints that carve its valid region out of their box."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.errors import SwatheError, suggest
from swathe.expressions import Call, Columns, Expression, Name, Scalar, evaluate, kind_of, names_in, parse, substitute
from swathe.schema import at
from swathe.space.parameters import Continuous, Discrete, Levels, Parameter, as_text, read_parameter


@dataclass(frozen=True)
class Constraint:
    text: str
    expression: Expression

    @cached_property
    def names(self) -> list[str]:
        return names_in(self.expression)


@dataclass(frozen=True)
class Space:
    parameters: Mapping[str, Parameter]
    constraints: Sequence[Constraint] = ()
    # What an ACTS or PICT file may add. Levels are given by position.
    strength: int | None = None  # Where none is asked for.
    strengths: Sequence[tuple[Sequence[str], int]] = ()  # Parameters with a further strength among them.
    bundles: Sequence[tuple[Sequence[str], int | None]] = ()  # PICT's sub-models, and their orders.
    negatives: Mapping[str, Sequence[int]] = field(default_factory=dict)  # Out-of-range levels.
    aliases: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # Every spelling of every level.
    weights: Mapping[str, Sequence[int]] = field(default_factory=dict)
    start: Sequence[Sequence[int]] = ()  # Rows to begin with; -1 is any level.

    @property
    def names(self) -> list[str]:
        return list(self.parameters)

    @property
    def box_size(self) -> float:
        """The number of combinations of levels, valid or not."""
        return math.prod(math.inf if isinstance(p, Continuous) else float(p.count) for p in self.parameters.values())

    def discrete(self, purpose: str) -> dict[str, Discrete]:
        found = {name: p for name, p in self.parameters.items() if not isinstance(p, Continuous)}
        for name in self.parameters:
            if name not in found:
                raise SwatheError(f"{purpose} needs levels, but '{name}' is continuous; give it a step or list levels.")
        return found

    def valid(self, columns: Columns) -> NDArray[np.bool_]:
        valid = np.ones(len(next(iter(columns.values()))), bool)
        for constraint in self.constraints:
            valid &= evaluate(constraint.expression, columns)
        return valid

    def at_quantiles(self, shares: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
        """Points of the unit cube, a column a parameter, as values."""
        return {name: p.quantile(shares[:, n]) for n, (name, p) in enumerate(self.parameters.items())}

    def part(self, names: Iterable[str]) -> "Space":
        """These parameters, with the constraints that concern no others."""
        kept = {name: self.parameters[name] for name in names}
        return Space(kept, [c for c in self.constraints if all(name in kept for name in c.names)])

    @cached_property
    def groups(self) -> list["Space"]:
        """The independent parts: parameters that constraints link, directly or not, share one."""
        group_of = {name: {name} for name in self.parameters}
        for constraint in self.constraints:
            merged = set().union(*(group_of[name] for name in constraint.names))
            group_of.update(dict.fromkeys(merged, merged))
        members: dict[int, list[str]] = {}
        for name, group in group_of.items():
            members.setdefault(id(group), []).append(name)
        return [self.part(names) for names in members.values()]


def read_space(
    parameters: Mapping[str, object], constraints: Iterable[str] = (), fixed: Mapping[str, object] | None = None
) -> Space:
    """A space from the entries of a study file. Constraints may also name `fixed` values."""
    if not parameters:
        raise SwatheError("parameters: name at least one.")
    read: dict[str, Parameter] = {}
    for name, given in parameters.items():
        with at(f"parameters.{name}"):
            read[name] = read_parameter(given)
    constants = {name: value for name, value in (fixed or {}).items() if isinstance(value, Scalar) and name not in read}
    return Space(read, [read_constraint(text, read, constants) for text in constraints])


def read_constraint(text: str, parameters: Mapping[str, Parameter], constants: Mapping[str, Scalar]) -> Constraint:
    with at(f'constraints: "{text}"'):
        expression = parse(text)
        check_condition(expression, parameters, constants)
        return Constraint(text, substitute(expression, constants))


def check_condition(
    expression: Expression, parameters: Mapping[str, Parameter], constants: Mapping[str, Scalar]
) -> None:
    kinds = {name: kind_of(value, {}) for name, value in constants.items()}
    if kind_of(expression, kinds | {name: p.kind for name, p in parameters.items()}) != "flag":
        raise SwatheError("this is a value, not a condition; compare it with something.")
    _check_levels_named(expression, parameters)


def _check_levels_named(expression: Expression, parameters: Mapping[str, Parameter]) -> None:
    """A misspelt level would quietly switch its constraint off."""
    match expression:
        case Call("==" | "!=", (Name(name), str(level)) | (str(level), Name(name))):
            parameter = parameters.get(name)
            if isinstance(parameter, Levels) and level not in parameter.levels:
                raise SwatheError(
                    f"'{level}' is no level of '{name}'. {suggest(level, map(as_text, parameter.levels))}"
                )
        case Call(_, args):
            for arg in args:
                _check_levels_named(arg, parameters)

"""A space: named parameters, and the constraints that carve its valid region out of their box."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.errors import SwatheError, suggest
from swathe.schema import at
from swathe.space import expressions
from swathe.space.declarations import Declarations
from swathe.space.expressions import Call, Columns, Expression, Kind, Scalar, evaluate, kind_of, parse, terms_in
from swathe.space.keys import Keys, setting_keys
from swathe.space.nesting import named_in
from swathe.space.parameters import Continuous, Discrete, Levels, Parameter, as_text, read_parameter, steadied
from swathe.space.shares import remainder_of, total_of, uniform_mixtures

MAX_ADDED_TERMS = 100_000


@dataclass(frozen=True)
class Constraint:
    text: str
    expression: Expression

    @cached_property
    def names(self) -> list[str]:
        return expressions.names_in(self.expression)


@dataclass(frozen=True)
class Space:
    parameters: Mapping[str, Parameter]
    constraints: Sequence[Constraint] = ()
    derived: Mapping[str, Expression] = field(default_factory=dict)  # Further values, in terms of the parameters.
    common_seeds: Sequence[str] = ()  # The parameters that enter no run's seed.
    # What an ACTS or PICT file may add. Levels are given by position.
    strength: int | None = None  # Where none is asked for.
    strengths: Sequence[tuple[Sequence[str], int]] = ()  # Parameters with a further strength among them.
    sub_models: Sequence[tuple[Sequence[str], int | None]] = ()  # Parameters, and their order.
    negatives: Mapping[str, Sequence[int]] = field(default_factory=dict)  # Out-of-range levels.
    aliases: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # Every spelling of every level.
    numerals: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Numeric levels as the file writes them.
    weights: Mapping[str, Sequence[int]] = field(default_factory=dict)
    start: Sequence[Sequence[int]] = ()  # Rows to begin with; -1 is any level.
    from_pict: bool = False  # Rows to extend then follow PICT's rules for seeding.
    # The members of each set of shares, whose last is derived. Its constraint stands for it in digests of the space.
    shares: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)

    @property
    def names(self) -> list[str]:
        return list(self.parameters)

    @property
    def inputs(self) -> list[str]:
        return [*self.parameters, *self.derived]

    @property
    def units(self) -> dict[str, list[str]]:
        """What can matter by itself, with its parameters. No share can change unless another does."""
        units: dict[str, list[str]] = {}
        for name in self.parameters:
            units.setdefault(self.unit_of(name), []).append(name)
        return units

    def unit_of(self, name: str) -> str:
        return next((unit for unit, members in self.shares.items() if name in members), name)

    @property
    def title(self) -> str:
        """For linked parameters in a table of results."""
        return " + ".join(self.units)

    @property
    def remainders(self) -> dict[str, Expression]:
        """The last of each set of shares."""
        return {last: remainder_of(free, self.parameters[free[0]]) for *free, last in self.shares.values()}

    def with_remainders(self, columns: Columns) -> Columns:
        return {**columns, **{name: evaluate(expression, columns) for name, expression in self.remainders.items()}}

    def members(self, names: Iterable[str]) -> list[str]:
        """The parameters that these names stand for, which may be those of groups, vectors or shares."""
        members = []
        for name in names:
            inside = [other for other in self.names if other.startswith(f"{name}.")]
            if (unit := self.unit_of(name)) != name:
                raise SwatheError(f"'{name}' cannot change without the other shares; name '{unit}' as a whole.")
            if name not in self.parameters and not inside:
                raise SwatheError(f"there is no parameter '{name}'. {suggest(name, self.units)}")
            members += [name] if name in self.parameters else inside
        return members

    @property
    def box_size(self) -> float:
        """The number of combinations of levels, valid or not."""
        return math.prod(math.inf if isinstance(p, Continuous) else float(p.count) for p in self.parameters.values())

    def discrete(self, purpose: str) -> dict[str, Discrete]:
        discrete = {name: p for name, p in self.parameters.items() if not isinstance(p, Continuous)}
        if name := next((name for name in self.parameters if name not in discrete), None):
            raise SwatheError(f"{purpose} needs levels, but '{name}' is continuous; give it a step or list levels.")
        return discrete

    def spellings(self) -> dict[str, dict[Scalar, str]]:
        """Each level's text in the model file, for the parameters where Python would print some level otherwise."""
        spellings = {}
        for name, numerals in self.numerals.items():
            parameter = self.parameters[name]
            assert isinstance(parameter, Levels)
            if list(map(as_text, parameter.values.tolist())) != list(numerals):
                spellings[name] = dict(zip(parameter.levels, numerals, strict=True))
        return spellings

    def valid(self, columns: Columns) -> NDArray[np.bool_]:
        valid = np.ones(len(next(iter(columns.values()))), bool)
        for constraint in self.constraints:
            valid &= evaluate(constraint.expression, columns)
        return valid

    def at_quantiles(self, quantiles: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
        """Points of the unit cube, a column a parameter, as values."""
        return {name: p.quantile(quantiles[:, n]) for n, (name, p) in enumerate(self.parameters.items())}

    def valid_at(self, quantiles: NDArray[np.float64]) -> NDArray[np.bool_]:
        return self.valid(self.at_quantiles(quantiles))

    def positions(self, names: Iterable[str]) -> list[int]:
        return list(map(self.names.index, names))

    def random_points(self, random: np.random.Generator, count: int) -> NDArray[np.float64]:
        """Quantiles to try against the constraints. Shares meet theirs, which few would by chance."""
        points = random.random((count, len(self.parameters)))
        for *free, _ in self.shares.values():
            columns = self.positions(free)
            points[:, columns] = uniform_mixtures(points[:, columns], self.parameters[free[0]])
        return points

    def with_derived(self, columns: Columns) -> Columns:
        rows = len(columns[self.names[0]])
        return {**columns, **{name: _derive(expression, columns, rows) for name, expression in self.derived.items()}}

    def policy(self, name: str) -> Discrete:
        """A parameter whose levels are compared."""
        return self.part([name]).discrete("a policy")[name]

    def block_keys(self, columns: Columns) -> Keys:
        """Equal for settings that share their seeds, and so are no independent evidence."""
        seeding = {name: columns[name] for name in self.names if name not in self.common_seeds}
        return setting_keys(seeding) if seeding else np.zeros(len(columns[self.names[0]]), np.uint64)

    def check_groups(self, groups: Mapping[str, Sequence[str]]) -> None:
        for group, names in groups.items():
            if group in (*self.parameters, *self.shares) or not names:
                raise SwatheError(f"groups.{group}: a group needs a name of its own and some parameters.")
            with at(f"groups.{group}"):
                self.members(names)

    def part(self, names: Iterable[str]) -> "Space":
        """These parameters, with the constraints that concern no others."""
        kept = {name: self.parameters[name] for name in names}
        shares = {unit: members for unit, members in self.shares.items() if kept.keys() >= {*members[:-1]}}
        return Space(kept, [c for c in self.constraints if all(name in kept for name in c.names)], shares=shares)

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


def _derive(expression: Expression, columns: Columns, rows: int) -> NDArray[Any]:
    values = np.broadcast_to(evaluate(expression, columns), rows)
    match expression:
        case Call("round" | "floor" | "ceil") if (np.abs(values) < 2**63).all():
            return values.astype(np.int64)
    return steadied(values) if expressions.functions_in(expression) & {"exp", "log", "log10", "**"} else values


def read_space(parameters: Mapping[str, object], constraints: Iterable[str] = ()) -> Space:
    """A space from the entries of a study file."""
    declared = Declarations(parameters)
    return extended(space_of(declared.parameters, declared.shares), constraints, {}, {})


def space_of(parameters: Mapping[str, object], shares: Mapping[str, Sequence[str]]) -> Space:
    """From the entries of plain parameters."""
    if not parameters:
        raise SwatheError("parameters: name at least one.")
    read: dict[str, Parameter] = {}
    for name, given in parameters.items():
        with at(f"parameters.{name}"):
            read[name] = read_parameter(given)
    sums = [
        Constraint(f"{' + '.join(map(expressions.as_name, free))} <= 1", Call("<=", (total_of(free), 1.0)))
        for *free, _ in shares.values()
        if len(free) > 1
    ]
    space = Space(read, sums, shares=shares)
    return replace(space, derived=space.remainders)


def extended(
    space: Space, constraints: Iterable[str], derived: Mapping[str, str], fixed: Mapping[str, object]
) -> Space:
    """With more constraints and derived values. Both may name fixed values, and derived ones given earlier."""
    known: dict[str, Expression] = {
        n: v for n, v in fixed.items() if isinstance(v, Scalar) and n not in space.parameters
    }
    known |= space.derived
    kinds = {name: parameter.kind for name, parameter in space.parameters.items()}
    kinds |= {name: kind_of(expression, kinds) for name, expression in known.items()}
    room = MAX_ADDED_TERMS

    def read(text: str) -> Expression:
        """An entry of a fixed dict or list becomes known when it is named."""
        for name in expressions.names_in(expression := parse(text)):
            if name not in kinds and (entry := named_in(fixed, name)) and isinstance(entry[0], Scalar):
                known[name], kinds[name] = entry[0], kind_of(entry[0], kinds)
        return expression

    def written_out(expression: Expression) -> Expression:
        """Derived values that each name an earlier one twice make a short study stand for a huge one."""
        nonlocal room
        whole = expressions.substitute(expression, known)
        room += sum(1 for _ in terms_in(expression))
        room -= sum(1 for _ in islice(terms_in(whole), room + 1))
        if room < 0:
            raise SwatheError(f"written out, the derived values add more than {MAX_ADDED_TERMS:,} terms; shorten them.")
        expressions.refuse_deep(whole)
        return whole

    for name, text in derived.items():
        with at(f"derived.{name}"):
            if name in space.parameters or name in fixed:
                raise SwatheError("a parameter or fixed value has this name; keep it in one place.")
            if (kind := kind_of(expression := read(text), kinds)) not in ("number", "flag"):
                raise SwatheError("this is text; a derived value is a number or a condition.")
            known[name], kinds[name] = written_out(expression), kind
    more = []
    for text in constraints:
        with at(f'constraints: "{text}"'):
            check_condition(expression := read(text), space.parameters, kinds)
            more.append(Constraint(text, written_out(expression)))
    return replace(
        space, constraints=[*space.constraints, *more], derived={n: known[n] for n in [*space.derived, *derived]}
    )


def check_condition(expression: Expression, parameters: Mapping[str, Parameter], others: Mapping[str, Kind]) -> None:
    """`others` has the kinds of any further names."""
    if kind_of(expression, {**others, **{name: p.kind for name, p in parameters.items()}}) != "flag":
        raise SwatheError("this is a value, not a condition; compare it with something.")
    for name, level in expressions.labels_named(expression):  # A misspelt level would quietly switch a constraint off.
        if isinstance(parameter := parameters.get(name), Levels) and level not in parameter.levels:
            raise SwatheError(f"'{level}' is no level of '{name}'. {suggest(level, map(as_text, parameter.levels))}")

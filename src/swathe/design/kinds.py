"""The kinds of design that a study can ask for."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainValidator, PrivateAttr

from swathe.design.covering.request import Group, groups_to_cover
from swathe.design.goals import Goal
from swathe.errors import SwatheError
from swathe.schema import Count, ExistingPath, Number, OneOrMore, Section, at, by_kind, refuse_unknown_keys
from swathe.space.expressions import Columns, Scalar
from swathe.space.feasibility import valid_share
from swathe.space.nested_rows import flat_rows
from swathe.space.parameters import Continuous
from swathe.space.region import Space
from swathe.space.shares import is_whole

MAX_ROWS = 20_000_000
MAX_CHUNKS = 10_000
MAX_ADAPTIVE_RUNS, MAX_ADAPTIVE_PARAMETERS, MAX_ROUNDS = 20_000, 30, 200
USUAL_BATCH, GROWTH = 8, 0.2
Chunks = Annotated[Count, Field(le=MAX_CHUNKS)]


def refuse_huge(rows: float, about: str = "") -> None:
    if rows > MAX_ROWS:
        raise SwatheError(
            f"this design has {about}{rows:,.0f} rows, and the limit is {MAX_ROWS:,}; "
            "use fewer levels, or a smaller design such as {kind: sobol, size: 10000}."
        )


class Design(Section):
    kind: str
    exclude: OneOrMore[str] = []
    sample: Count | None = None
    chunks: Chunks | None = None
    replicates: Count | None = None
    _bases: dict[str, "Design"] = PrivateAttr({})

    @property
    def builds_on(self) -> list[str]:
        """The other designs that this one needs."""
        return self.exclude

    @property
    def bases(self) -> Mapping[str, "Design"]:
        """Those that it builds on, once it is linked to its study's designs."""
        return self._bases

    def link(self, designs: Mapping[str, "Design"]) -> None:
        self._bases = {name: designs[name] for name in self.builds_on}

    @property
    def files(self) -> list[Path]:
        return []

    def check(self, space: Space) -> None:
        """Refuse what can be seen to fail without generating anything."""

    def estimated_rows(self, space: Space) -> int:
        """A closed-form guess, good enough to choose the number of chunks."""
        return int(min(self._full_rows(space), self.sample or MAX_ROWS))

    def _full_rows(self, space: Space) -> float:
        raise NotImplementedError


class StrengthGroup(Section):
    parameters: list[str]
    strength: Count


class Covering(Design):
    strength: Count | None = None
    objective: Literal["spread", "smallest"] = "spread"
    groups: list[StrengthGroup] = []
    extend: str | None = None

    @property
    def builds_on(self) -> list[str]:
        return [*self.exclude, *([self.extend] if self.extend else [])]

    @property
    def further_groups(self) -> list[Group]:
        return [(group.parameters, group.strength) for group in self.groups]

    def to_cover(self, space: Space) -> list[Group]:
        return groups_to_cover(space, self.strength, self.further_groups)

    def check(self, space: Space) -> None:
        self.to_cover(space)
        if self.extend in self.exclude:
            raise SwatheError(f"'{self.extend}' is both extended and excluded; drop one of the two.")

    def _full_rows(self, space: Space) -> float:
        counts = {name: float(parameter.count) for name, parameter in space.discrete("a covering array").items()}
        groups = self.to_cover(space)
        return max(math.prod(sorted(counts[name] for name in names)[-strength:]) for names, strength in groups)


class Sampled(Design):
    size: Count

    def check(self, space: Space) -> None:
        refuse_huge(self.size)

    def _full_rows(self, space: Space) -> float:
        return min(self.size, space.box_size)


class Factorial(Design):
    def check(self, space: Space) -> None:
        space.discrete("a factorial design")
        if space.box_size > MAX_ROWS:
            refuse_huge(self._full_rows(space), "about " if space.constraints else "")

    def _full_rows(self, space: Space) -> float:
        return space.box_size * valid_share(space)


class Saltelli(Design):
    """For Sobol indices without a metamodel. `size` counts base rows, each of which makes several settings."""

    size: Annotated[Count, Field(ge=16)]
    groups: dict[str, list[str]] = {}

    def check(self, space: Space) -> None:
        if self.exclude or self.sample:
            raise SwatheError("a saltelli design needs all its rows; drop 'exclude' and 'sample'.")
        space.check_groups(self.groups)
        refuse_huge(self._full_rows(space), "about ")

    def _full_rows(self, space: Space) -> float:
        linked = sum(len(group.units) + 1 for group in space.groups if len(group.units) > 1)
        return self.size * (2 + len(space.units) + linked + len(self.groups))


class Posterior(Design):
    """The first draws of the study's calibration."""

    size: Count

    def check(self, space: Space) -> None:
        if self.exclude or self.sample:
            raise SwatheError("a posterior design is a fair sample as it is; drop 'exclude' and 'sample'.")

    def _full_rows(self, space: Space) -> float:
        return self.size


class Adaptive(Design):
    """Runs chosen in rounds, each from what the earlier ones have shown about the goal."""

    runs: Annotated[Count, Field(le=MAX_ADAPTIVE_RUNS)]
    goal: Goal
    until: Annotated[Number, Field(gt=0)] | None = None
    batch: Count | None = None

    @property
    def confirming_runs(self) -> int:
        """Those at the end that measure the chosen settings on fresh seeds."""
        return [0, min(max(3, round(self.runs / 15)), 100), min(max(6, self.runs // 5), 300)][len(self.goal.objectives)]

    def round_ends(self, space: Space) -> list[int]:
        """The runs made by the end of each round of the search. A larger budget begins with a smaller one's rounds."""
        batch, last = self.batch or USUAL_BATCH, self.runs - self.confirming_runs
        ends = [batch * math.ceil(spread_runs(space) / batch)]
        while ends[-1] < last:
            ends.append(ends[-1] + batch * (1 if self.batch else max(1, round(GROWTH * ends[-1] / batch))))
        return [*ends[:-1], last]

    def check(self, space: Space) -> None:
        if self.sample or self.replicates:
            raise SwatheError("an adaptive design chooses its own rows and replicates; drop 'sample' and 'replicates'.")
        if len(space.names) > MAX_ADAPTIVE_PARAMETERS:
            raise SwatheError(
                f"there are {len(space.names):,} parameters, and an adaptive design takes {MAX_ADAPTIVE_PARAMETERS} at "
                "most; fix those that matter least."
            )
        if space.box_size == 1:
            raise SwatheError("the space has one setting, so there is nothing to choose; use {kind: point}.")
        if self.runs - self.confirming_runs < (least := len(space.names) + 3):
            confirming = f", and {self.confirming_runs} more to confirm" * bool(self.confirming_runs)
            raise SwatheError(
                f"runs: the search takes at least {least} runs{confirming}; {spread_runs(space) * 4} is a good start."
            )
        if self.goal.boundary and (self.until or 0) >= 0.5:
            raise SwatheError("until: for a boundary this is the share of the space that may be misjudged, like 0.01.")
        if (rounds := len(self.round_ends(space))) > MAX_ROUNDS:
            raise SwatheError(f"batch: this makes {rounds:,} rounds, and the limit is {MAX_ROUNDS}; raise or drop it.")

    def _full_rows(self, space: Space) -> float:
        return min(self.runs, space.box_size)


def spread_runs(space: Space) -> int:
    """How many an adaptive design spreads evenly before it begins to choose."""
    return 4 * len(space.names) + 8


class Point(Design):
    """One setting."""

    at: dict[str, Any]

    def check(self, space: Space) -> None:
        with at("at"):
            self.columns(space)

    def columns(self, space: Space) -> Columns:
        columns, given = {}, flat_rows(self.at, space)
        refuse_unknown_keys(given, [*space.names, *space.remainders])
        for name, parameter in space.parameters.items():
            if not isinstance(given.get(name), Scalar | np.generic):
                raise SwatheError(f"give a value for '{name}'.")
            value = np.array([given[name]], object if isinstance(given[name], str) else None)
            if parameter.kind == "number" and value.dtype.kind not in "if":
                raise SwatheError(f"'{name}' needs a number.")
            if isinstance(parameter, Continuous):
                columns[name], inside = value.astype(float), parameter.low <= value[0] <= parameter.high
            else:
                columns[name], inside = parameter.at(parameter.codes(value)), parameter.codes(value)[0] >= 0
            if not inside:
                raise SwatheError(f"{value[0]} is not among the values of '{name}'; change it or the parameter.")
        for unit, members in space.shares.items():
            shares = [given[name] for name in members if name in given]
            if members[-1] in given and not (isinstance(shares[-1], int | float) and is_whole(shares)):
                raise SwatheError(f"the shares of '{unit}' do not sum to 1.")
        if not space.valid(columns)[0]:
            raise SwatheError("this setting breaks a constraint.")
        return columns

    def _full_rows(self, space: Space) -> float:
        return 1


class Table(Design):
    """Settings to run, from a file."""

    path: ExistingPath

    @property
    def files(self) -> list[Path]:
        return sorted(self.path.rglob("*.parquet")) if self.path.is_dir() else [self.path]

    def _full_rows(self, space: Space) -> float:
        return sum(file.stat().st_size for file in self.files) / (6 * len(space.parameters))


class Runs(Table):
    """Runs made elsewhere, from a file. Nothing is simulated."""


KINDS: dict[str, type[Section]] = {
    "covering": Covering,
    "sobol": Sampled,
    "latin": Sampled,
    "random": Sampled,
    "factorial": Factorial,
    "saltelli": Saltelli,
    "posterior": Posterior,
    "adaptive": Adaptive,
    "point": Point,
    "table": Table,
    "runs": Runs,
}
AnyDesign = Annotated[Design, PlainValidator(by_kind(KINDS), json_schema_input_type=dict[str, Any])]

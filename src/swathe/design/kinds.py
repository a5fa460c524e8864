"""The kinds of design that a study can ask for."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainValidator

from swathe.design.covering.request import Group, groups_to_cover
from swathe.errors import SwatheError
from swathe.schema import Count, ExistingPath, OneOrMore, Section, at, by_kind, refuse_unknown_keys
from swathe.space.expressions import Columns, Scalar
from swathe.space.feasibility import valid_share
from swathe.space.parameters import Continuous
from swathe.space.region import Space

MAX_ROWS = 20_000_000
MAX_CHUNKS = 10_000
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

    @property
    def builds_on(self) -> list[str]:
        """The other designs that this one needs."""
        return self.exclude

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
        linked = sum(len(group.names) + 1 for group in space.groups if len(group.names) > 1)
        return self.size * (2 + len(space.names) + linked + len(self.groups))


class Posterior(Design):
    """The first draws of the study's calibration."""

    size: Count

    def check(self, space: Space) -> None:
        if self.exclude or self.sample:
            raise SwatheError("a posterior design is a fair sample as it is; drop 'exclude' and 'sample'.")

    def _full_rows(self, space: Space) -> float:
        return self.size


class Point(Design):
    """One setting."""

    at: dict[str, Scalar]

    def check(self, space: Space) -> None:
        with at("at"):
            refuse_unknown_keys(self.at, space.names)
            self.columns(space)

    def columns(self, space: Space) -> Columns:
        columns = {}
        for name, parameter in space.parameters.items():
            if name not in self.at:
                raise SwatheError(f"give a value for '{name}'.")
            value = np.array([self.at[name]], object if isinstance(self.at[name], str) else None)
            if parameter.kind == "number" and value.dtype.kind not in "if":
                raise SwatheError(f"'{name}' needs a number.")
            if isinstance(parameter, Continuous):
                columns[name], inside = value.astype(float), parameter.low <= value[0] <= parameter.high
            else:
                columns[name], inside = parameter.at(parameter.codes(value)), parameter.codes(value)[0] >= 0
            if not inside:
                raise SwatheError(f"{value[0]} is not among the values of '{name}'; change it or the parameter.")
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
    "point": Point,
    "table": Table,
    "runs": Runs,
}
AnyDesign = Annotated[Design, PlainValidator(by_kind(KINDS), json_schema_input_type=dict[str, Any])]

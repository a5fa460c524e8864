"""The `sensitivity` section of a study file."""

import math
from collections.abc import Mapping, Sequence

from swathe.design.kinds import Covering, Design, Point, Saltelli, Sampled
from swathe.errors import SwatheError, suggest
from swathe.schema import OneOrMore, Section, Share, at
from swathe.space.expressions import Call, Kind, Name, equalities_in, kind_of, names_in, parse
from swathe.space.feasibility import valid_share
from swathe.space.parameters import Levels
from swathe.space.region import Space, check_condition
from swathe.surrogates.features import is_named

MAX_PARAMETERS, MAX_NAMED_LEVELS = 100, 100


class SensitivityOptions(Section):
    design: str | None = None
    outputs: OneOrMore[str] = []
    baseline: str | None = None  # A design at fixed parameters, to set the outputs' spread against.
    groups: dict[str, list[str]] = {}
    boundaries: dict[str, str] = {}  # Conditions on a run, each to be separated by a pair of parameters.
    tolerance: Share = 0.05  # The share of variance that fixing parameters may cost.

    def chosen_design(self, designs: Mapping[str, Design]) -> str:
        """By default a Saltelli design, or else the first that is not a single point."""
        ranked = sorted(designs, key=lambda n: (not isinstance(designs[n], Saltelli), isinstance(designs[n], Point)))
        return self.design or ranked[0]

    def check(self, designs: Mapping[str, Design], outputs: Sequence[str] | None, space: Space) -> None:
        for key, name in (("design", self.design), ("baseline", self.baseline)):
            if name is not None and name not in designs:
                raise SwatheError(f"{key}: there is no design '{name}'. {suggest(name, designs)}")
        if self.groups and isinstance(designs[self.chosen_design(designs)], Saltelli):
            raise SwatheError("groups: each group needs runs of its own here, so list them in the saltelli design.")
        self.check_names(outputs, space)
        with at(f"design '{self.chosen_design(designs)}'"):
            _check_design(designs[self.chosen_design(designs)], space)

    def check_names(self, outputs: Sequence[str] | None, space: Space) -> None:
        space.check_groups(self.groups)
        for name in self.outputs:
            if name in space.parameters or (outputs and name not in outputs):
                raise SwatheError(f"outputs: there is no output '{name}'. {suggest(name, outputs or ())}")
        for name, text in self.boundaries.items():
            with at(f"boundaries.{name}"):
                check_boundary(text, outputs, space, {})


def check_boundary(text: str, outputs: Sequence[str] | None, space: Space, seen: Mapping[str, Kind]) -> None:
    """`seen` has the kinds of outputs that runs have shown. Any other is what the condition takes it for."""
    expression = parse(text)
    inputs = {name: parameter.kind for name, parameter in space.parameters.items()}
    inputs |= {name: kind_of(derived, inputs) for name, derived in space.derived.items()}
    kinds: dict[str, Kind] = dict.fromkeys(outputs or names_in(expression), "number")
    for one, other in equalities_in(expression):
        if isinstance(one, Name) and one.name in space.parameters and isinstance(other, str):
            check_condition(Call("==", (one, other)), space.parameters, {})
        elif isinstance(one, Name) and one.name in kinds and isinstance(other, str):
            kinds[one.name] = "text"
    if kind_of(expression, {**kinds, **seen, **inputs}) != "flag":
        raise SwatheError("this is a value, not a condition; compare it with something.")


def _named_levels(space: Space) -> dict[str, int]:
    return {name: p.count for name, p in space.parameters.items() if isinstance(p, Levels) and is_named(p)}


def least_settings(space: Space) -> int:
    """For a metamodel: two for each parameter, and one for each further named level."""
    further = sum(max(0, count - 2) for count in _named_levels(space).values())
    return int(min(max(12, 2 * len(space.names) + further), max(6, space.box_size)))


def check_metamodel_limits(space: Space) -> None:
    if len(space.names) > MAX_PARAMETERS:
        raise SwatheError(
            f"there are {len(space.names):,} parameters, and a metamodel takes {MAX_PARAMETERS} at most; use a "
            "saltelli design, or fix some."
        )
    for name, count in _named_levels(space).items():
        if count > MAX_NAMED_LEVELS:
            raise SwatheError(
                f"'{name}' has {count:,} named levels, and a metamodel takes {MAX_NAMED_LEVELS} at most; use a "
                "saltelli design, or fewer levels."
            )


def _check_design(design: Design, space: Space) -> None:
    if isinstance(design, Point) or space.box_size == 1:
        raise SwatheError("one setting shows no parameter's effect; add a design such as {kind: sobol, size: 200}.")
    if isinstance(design, Saltelli):
        return
    check_metamodel_limits(space)
    strengths = {strength for _, strength in design.to_cover(space)} if isinstance(design, Covering) else set()
    if strengths == {1} and not design.builds_on and len(space.names) > 1:
        raise SwatheError("at strength 1 the parameters' effects cannot be told apart; raise the strength.")
    most = min(design.size if isinstance(design, Sampled) else math.inf, design.sample or math.inf)
    if most < (least := least_settings(space)) and not _may_be_complete(space, most):
        raise SwatheError(
            f"{most} settings are too few for {len(space.names)} parameter(s); indices take at least {least}, and "
            f"about {max(100, 5 * least)} is a good start."
        )


def _may_be_complete(space: Space, settings: float) -> bool:
    """The share that constraints leave is an estimate, hence the margin."""
    if math.isinf(space.box_size):
        return False
    return settings >= space.box_size * (valid_share(space) / 2 if space.constraints else 1)

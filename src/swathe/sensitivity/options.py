"""The `sensitivity` section of a study file."""

import math
from collections.abc import Mapping, Sequence

from swathe.design.kinds import Adaptive, Covering, Design, Point, Saltelli, Sampled
from swathe.errors import SwatheError, counted, suggest
from swathe.schema import OneOrMore, Section, Share, at
from swathe.space.expressions import parse
from swathe.space.feasibility import valid_share
from swathe.space.region import Space
from swathe.surrogates.options import check_design_name, kind_over_runs, named_levels, require_fair, too_wide


class SensitivityOptions(Section):
    design: str | None = None
    outputs: OneOrMore[str] = []
    baseline: str | None = None  # A design at fixed parameters, to set the outputs' spread against.
    groups: dict[str, list[str]] = {}
    boundaries: dict[str, str] = {}  # Conditions on a run, each to be separated by a pair of parameters.
    tolerance: Share = 0.05  # The share of variance that fixing parameters may cost.

    def chosen_design(self, designs: Mapping[str, Design]) -> str:
        """By default a Saltelli design, or else the first that spreads over the space."""
        ranks = {name: isinstance(d, Point | Adaptive) - isinstance(d, Saltelli) for name, d in designs.items()}
        return self.design or min(ranks, key=ranks.__getitem__)

    def check(self, designs: Mapping[str, Design], outputs: Sequence[str] | None, space: Space) -> None:
        check_design_name("design", self.design, designs)
        check_design_name("baseline", self.baseline, designs)
        for name in filter(None, (self.chosen_design(designs), self.baseline)):
            require_fair(name, designs, "indices")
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
                if kind_over_runs(parse(text), space, outputs) != "flag":
                    raise SwatheError("this is a value, not a condition; compare it with something.")


def least_settings(space: Space) -> int:
    """For a metamodel: two for each parameter, and one for each further named level."""
    further = sum(max(0, count - 2) for count in named_levels(space).values())
    return int(min(max(12, 2 * len(space.names) + further), max(6, space.box_size)))


def check_metamodel_limits(space: Space) -> None:
    if reason := too_wide(space):
        raise SwatheError(f"{reason}; use a saltelli design, or fewer.")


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
            f"{most} settings are too few for {counted(len(space.names), 'parameter')}; indices take at least {least}, "
            f"and about {max(100, 5 * least)} is a good start."
        )


def _may_be_complete(space: Space, settings: float) -> bool:
    """The share that constraints leave is an estimate, hence the margin."""
    if math.isinf(space.box_size):
        return False
    return settings >= space.box_size * (valid_share(space) / 2 if space.constraints else 1)

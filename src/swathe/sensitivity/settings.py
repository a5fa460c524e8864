"""The `sensitivity` section of a study file."""

from collections.abc import Mapping, Sequence

from swathe.design.settings import Design, Point, Saltelli
from swathe.errors import SwatheError, suggest
from swathe.schema import OneOrMore, Section, Share, at
from swathe.space.region import Space


class SensitivitySettings(Section):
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

    def check_names(self, outputs: Sequence[str] | None, space: Space) -> None:
        space.check_groups(self.groups)
        for name in self.outputs:
            if name in space.parameters or (outputs and name not in outputs):
                raise SwatheError(f"outputs: there is no output '{name}'. {suggest(name, outputs or ())}")
        for name, text in self.boundaries.items():
            with at(f"boundaries.{name}"):
                if space.kind_over_runs(text, outputs) != "flag":
                    raise SwatheError("this is a value, not a condition; compare it with something.")

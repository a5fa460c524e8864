"""The rows of a table, grouped by setting and by the columns that label runs."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from swathe.errors import SwatheError
from swathe.files.tables import Sheet
from swathe.run_tables.exchangeability import Dependence, dependence
from swathe.run_tables.layout import Floats, Integers, Layout
from swathe.run_tables.roles import BATCH, Roles, codes_of, combined, is_named

# Small p-values that refuse a table: where a column already looks like time, and where only the rows' order does.
SUSPECT, CERTAIN = 0.02, 1e-5
ISO_DATE = r"\d{4}-\d\d-\d\d([ T].*)?"


@dataclass
class Runs:
    layout: Layout
    clock: list[str] = field(default_factory=list)  # The columns that give the time, if runs have steps.
    counters: list[str] = field(default_factory=list)  # Columns that only number the replicates.


@dataclass
class Grouping:
    sheet: Sheet
    roles: Roles
    setting: Integers

    def without(self, labels: list[str]) -> "Grouping":
        kept = [name for name in self.roles.labels if name not in labels]
        return replace(self, roles=replace(self.roles, labels=kept)) if labels else self

    @cached_property
    def labels(self) -> dict[str, Integers]:
        """A column with one value, such as a seed that was set once for the whole sweep, tells nothing."""
        codes = {name: codes_of(self.sheet, name) for name in self.roles.labels}
        return {name: code for name, code in codes.items() if code.any() or self.roles.step}

    @property
    def is_labelled(self) -> bool:
        return not all(is_named(name, BATCH) for name in self.labels)

    @cached_property
    def groups(self) -> Integers:
        """The rows of one group are of one run, unless tables were joined or nothing labels the runs."""
        experiment = np.searchsorted(self.sheet.experiments, self.sheet.cells.index, side="right")
        return combined(self.setting, experiment, *self.labels.values())

    def dependence_along(self, layout: Layout, clock: str) -> Dependence:
        return dependence(layout, (self.sheet.lenient_numbers(name)[0] for name in self.roles.others if name != clock))


def counts_up(distinct: Floats) -> bool:
    return bool(distinct[0] in (0, 1) and (np.diff(distinct) == 1).all())


def unexplained(name: str) -> SwatheError:
    return SwatheError(
        f"'{name}' goes through the same values at each setting, so these rows may be no replicates. If it is the "
        "time, rename it 'step'; if it numbers the replicates, rename it 'replicate'; if it was varied, add it to the "
        "parameters; and if it names outputs, give each its own column."
    )

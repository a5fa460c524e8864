"""Which series a study keeps, and how it reduces series to outputs."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from swathe.errors import SwatheError
from swathe.schema import Count, Number, OneOrMore, Section, Whole

SUMMARIES: dict[str, Callable[[Any], Any]] = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max}
SUMMARIES |= {"sum": np.sum, "last": lambda values: values[-1]}
CROSSINGS = ("first_above", "first_below")
KEYS = dict.fromkeys(CROSSINGS, ("level", "within")) | {"at": ("step",)}  # The other statistics take a window.
CENSORED = "_censored"
STEPS = " (steps)"  # Ends the name of the column that has a series' steps, where they are not 0, 1, 2 and so on.


def with_steps(names: Iterable[str], columns: Collection[str]) -> list[str]:
    """Of a table's columns, these series and the steps that any of them has."""
    return [column for name in names for column in (name, name + STEPS) if column in columns]


def courses_in(table: Any, name: str) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Each row's series and its steps, from a DataFrame. Both are empty where a run has none."""
    for values, steps in table.reindex(columns=[name, name + STEPS]).to_numpy(object):
        values = np.asarray(values if isinstance(values, np.ndarray | list) else [], float)
        steps = np.asarray(steps) if isinstance(steps, np.ndarray | list) else np.arange(len(values))
        yield values, steps if (steps % 1).any() else steps.astype(int)


def values_at(values: NDArray[Any], steps: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.float64]:
    """A series' latest value at each wanted step; NaN before it starts and after it ends."""
    places = np.where(wanted <= (steps[-1] if len(steps) else -1), steps.searchsorted(wanted, "right"), 0)
    return np.append(np.nan, values)[places]


class Reduction(Section):
    series: str
    statistic: Literal["mean", "std", "min", "max", "last", "sum", "step_of_max", "at", "first_above", "first_below"]
    window: Count | None = None
    step: Annotated[Whole, Field(ge=0)] | None = None
    level: Number | None = None
    within: Count | None = None  # A crossing is looked for before this step. A run without one counts as this.

    @model_validator(mode="after")
    def _has_its_keys(self) -> Self:
        needed = KEYS.get(self.statistic, ())
        for key in ("step", "level", "within", *["window"] * bool(needed)):
            if (getattr(self, key) is None) == (key in needed):
                hint = ": the number of steps to look at, and the value of a run that never crosses" * (key == "within")
                problem = f"needs the key '{key}'{hint}" if key in needed else f"takes no '{key}'"
                raise SwatheError(f"'{self.statistic}' {problem}.")
        return self

    @property
    def formula(self) -> str:
        """What is computed, whatever the study calls it."""
        details = [getattr(self, key) for key in KEYS.get(self.statistic, ())] or [self.window or "all"]
        return f"{self.statistic}({self.series},{','.join(map(str, details))})"

    def apply(self, values: NDArray[Any], steps: NDArray[Any] | None = None) -> float:
        """Unless the values' `steps` are given, they count from 0."""
        values = np.asarray(values, float)
        if not len(final := values[-(self.window or len(values)) :]):
            return np.nan
        if self.statistic in SUMMARIES:
            return float(SUMMARIES[self.statistic](final))
        steps = np.arange(len(values)) if steps is None else steps
        if self.step is not None:
            return float(next(iter(values[steps == self.step][::-1]), np.nan))
        if self.level is None:
            return np.nan if np.isnan(final).any() else float(steps[-len(final) :][final.argmax()])
        if not len(watched := values[steps < (self.within or 0)]):
            raise SwatheError(
                f"'{self.series}' starts at step {steps[0]:g}, so '{self.statistic}' needs a 'within' beyond that step."
            )
        short = watched <= self.level if self.statistic == "first_above" else watched >= self.level
        if short.all():
            return float(self.within or 0)
        return np.nan if np.isnan(watched[place := short.argmin()]) else float(steps[place])


class Censoring(Reduction):
    """1 where a run has no crossing."""

    @property
    def formula(self) -> str:
        return f"not {super().formula}"

    def apply(self, values: NDArray[Any], steps: NDArray[Any] | None = None) -> float:
        return np.nan if np.isnan(step := super().apply(values, steps)) else float(step == self.within)


class SeriesOptions(Section):
    keep: OneOrMore[str] = []
    reduce: dict[str, Reduction] = {}

    @field_validator("reduce")
    @classmethod
    def _with_censoring(cls, given: dict[str, Reduction]) -> dict[str, Reduction]:
        added = {name + CENSORED: Censoring(**dict(how)) for name, how in given.items() if how.statistic in CROSSINGS}
        if clashes := added.keys() & given.keys():
            raise SwatheError(f"'{min(clashes)}' is the column that tells which runs never cross; rename that output.")
        return given | added

    @property
    def needed(self) -> list[str]:
        return list(dict.fromkeys([*self.keep, *(reduction.series for reduction in self.reduce.values())]))

    @property
    def uses_steps(self) -> bool:
        return any(reduction.statistic not in SUMMARIES for reduction in self.reduce.values())

    @property
    def by_formula(self) -> dict[str, Reduction]:
        return {reduction.formula: reduction for reduction in self.reduce.values()}

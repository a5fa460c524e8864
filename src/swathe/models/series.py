"""Which series a study keeps, and how it reduces series to outputs."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from swathe.schema import Count, OneOrMore, Section

STATISTICS = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max, "last": lambda values: values[-1]}


class Reduction(Section):
    series: str
    statistic: Literal["mean", "std", "min", "max", "last"]
    window: Count | None = None

    @property
    def formula(self) -> str:
        """What is computed, whatever the study calls it."""
        return f"{self.statistic}({self.series},{self.window or 'all'})"

    def apply(self, values: NDArray[Any]) -> float:
        final = np.asarray(values, float)[-(self.window or len(values)) :]
        return float(STATISTICS[self.statistic](final)) if len(final) else np.nan  # type: ignore[operator]


class SeriesOptions(Section):
    keep: OneOrMore[str] = []
    reduce: dict[str, Reduction] = {}

    @property
    def needed(self) -> list[str]:
        return list(dict.fromkeys([*self.keep, *(reduction.series for reduction in self.reduce.values())]))

    @property
    def by_formula(self) -> dict[str, Reduction]:
        return {reduction.formula: reduction for reduction in self.reduce.values()}

"""Arithmetic that holds for values of any size and offset."""

from typing import NamedTuple

import numpy as np

from swathe.surrogates.features import Floats


class Units(NamedTuple):
    origin: float = 0.0
    size: float = 1.0

    @classmethod
    def of(cls, values: Floats) -> "Units":
        """In these, the usual differences among the finite values are near 1, and the square of none overflows."""
        if not len(values := values[np.isfinite(values)]):
            return cls()
        middle = float(np.quantile(values, 0.5, method="lower"))
        if not (distances := np.abs(values / 2 - middle / 2)).any():
            return cls(middle)
        size = float(max(np.quantile(distances[distances > 0], 0.5, method="lower"), 1e-60 * distances.max()))
        return cls(middle if abs(middle) > 2000 * size else 0.0, size)  # A small offset stays, so that 0 is exact.

    def standard(self, values: Floats) -> Floats:
        return (values - self.origin) / self.size

    def restored(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return values * self.size + self.origin


def mean_and_deviation(values: Floats, ddof: int = 0) -> tuple[float, float]:
    units = Units.of(values)
    standard = units.standard(values)
    deviation = float(standard.std(ddof=ddof)) * units.size if len(values) > ddof else np.nan
    return float(units.restored(standard.mean())), deviation

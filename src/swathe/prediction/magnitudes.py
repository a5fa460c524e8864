"""Arithmetic that holds for outputs of any size and offset."""

from typing import NamedTuple

import numpy as np

from swathe.surrogates.features import Floats

SWAMPING = 1e16  # A number added to one this many times larger is lost.
LARGEST = 1e306  # Leaves room for differences and intervals.


class Units(NamedTuple):
    origin: float = 0.0
    size: float = 1.0

    @classmethod
    def of(cls, values: Floats) -> "Units":
        """In these, the usual differences among finite values are near 1, and the square of none overflows."""
        middle = float(np.quantile(values, 0.5, method="lower"))
        distances = np.abs(values - middle)
        if not distances.any():
            return cls(middle)
        size = float(max(np.quantile(distances[distances > 0], 0.5, method="lower"), 1e-60 * distances.max()))
        return cls(middle if abs(middle) > 1000 * size else 0.0, size)  # A small offset stays, so that 0 is exact.

    def standard(self, values: Floats) -> Floats:
        return (values - self.origin) / self.size

    def restored(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return values * self.size + self.origin


def blow_up_limit(values: Floats) -> float:
    """The size past which a value is as good as infinite: in a sum with it, nine tenths of the others would vanish."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    usual = float(np.quantile(sizes, 0.9, method="lower")) if len(sizes) else 0.0
    return min(SWAMPING * max(usual, 1), LARGEST)  # Ordinary values do not blow up beside rounding errors.

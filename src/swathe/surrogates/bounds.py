"""The values that an output cannot pass, as its training runs show them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swathe.surrogates.features import Floats

CROWD, NEAR = 0.15, 0.05  # This share of the runs, within this share of their range from a bound, presses on it.
PILE, PILE_FRACTION = 5, 0.05  # The settings that must end at one extreme value for it to be a floor or a capacity.
OVERSHOOT = 0.01  # The share of the runs' range by which a fit may pass a bound in error.
ROUNDING = 1e-9


class Bound(NamedTuple):
    """An upper bound. An interval more than its width above `refuted` shows that it was only a coincidence."""

    value: float = np.inf
    refuted: float = np.inf

    def clip(self, estimate: Floats) -> Floats:
        if self.refuted == np.inf:
            return np.minimum(estimate, self.value)
        low, high = estimate.min(axis=1, keepdims=True), estimate.max(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return np.where(low - self.refuted > high - low, estimate, np.minimum(estimate, self.value))


class Bounds(NamedTuple):
    lower: Bound = Bound()  # Of the negated values.
    upper: Bound = Bound()

    def clip(self, estimate: Floats) -> Floats:
        """`estimate` has a row for each setting: a value, and the ends of its interval if it has one."""
        return self.upper.clip(0.0 - self.lower.clip(-estimate))


def natural_bounds(values: Floats, setting: NDArray[np.int64]) -> Bounds:
    """From each run's value and the number of its setting."""
    finite = np.isfinite(values)
    if not finite.any() or values[finite].min() == values[finite].max():
        return Bounds()
    lower, upper = (
        Bound() if (sign * values == np.inf).any() else _upper(sign * values[finite], setting[finite], sign < 0)
        for sign in (-1, 1)
    )
    return Bounds(lower, upper)


def _upper(values: Floats, setting: NDArray[np.int64], negated: bool) -> Bound:
    distinct = np.unique(values)
    bottom, top = float(distinct[0]), float(distinct[-1])
    span = top - bottom
    at_top, just_below = (len(np.unique(setting[values == value])) for value in distinct[:-3:-1])
    slack = ROUNDING * min(span, 1)
    # The nearest end of a sign, of a share or correlation, or of a percentage.
    ends = (end for end, least in ((0.0, -np.inf), (1.0, -1.0), (100.0, 0.0)) if bottom >= least - slack)
    end = next((end for end in ends if top <= end + slack), np.inf)
    whole = bool((distinct == np.rint(distinct)).all()) and max(-bottom, top) < 2**53
    if at_top >= max(PILE, PILE_FRACTION * len(np.unique(setting)), 2 * just_below):
        return Bound(end if abs(top - end) <= slack else top)
    if top >= end - slack and at_top > just_below:
        return Bound(end)
    if _crowded(values, end - NEAR * span) or (whole and (end == 0 or (bottom, top) == (0, 1))):
        return Bound(end)
    if at_top > 1 and top < end - slack and _crowded(values, top - NEAR * span):
        return Bound(top, top + OVERSHOOT * span)
    # A count is taken for a percentage, or negative values for shares, only if they do not thin out before the end.
    unusual = end and (whole or negated or bottom < -slack)
    if end == np.inf or (unusual and not _crowded(values, end - CROWD * span)):
        return Bound()
    return Bound(end, end + OVERSHOOT * span)


def _crowded(values: Floats, start: float) -> bool:
    """Whether many runs lie above `start`, and not all at one value, as the top of a grid would."""
    above = values[values >= start]
    return bool(len(above) >= CROWD * len(values) and above.min() < above.max())

"""Numbers in a user's table that miss a bound or a level only by rounding."""

import numpy as np

from swathe.space.parameters import Continuous, Steps, Values, nearest_positions

DRIFT = 1e-5  # Relative. A thousand steps summed in single precision drift this far.
MOST_MOVED = 0.05  # Of the distance to the next level, and of the value itself where digits were dropped.


def onto_bounds(values: Values, parameter: Continuous, *, printed: bool = True) -> Values:
    """Values within the range stay as they are, and so do those that are truly outside."""
    bounds = np.clip(values, parameter.low, parameter.high)
    if not (outside := np.isfinite(values) & (values != bounds)).any():
        return values
    width = parameter.high - parameter.low
    scale = width if np.isfinite(width) else np.ptp(parameter.quantile(np.array([0.16, 0.84]))) / 2
    spacing = np.abs(bounds) if parameter.shape in ("log", "lognormal") else scale
    return np.where(outside & _is_rounded(values, bounds, spacing, printed), bounds, values)


def onto_levels(values: Values, levels: Steps | Values, *, printed: bool = True) -> Values:
    if isinstance(levels, Steps):
        nearest, spacing = levels.at(levels.nearest(values)).astype(float), np.array(levels.step / levels.scale)
    else:
        ordered = np.sort(levels.astype(float))
        place = nearest_positions(ordered, values)
        with np.errstate(invalid="ignore"):
            gaps = np.diff(ordered, prepend=-np.inf, append=np.inf)
        nearest, spacing = ordered[place], np.fmin(gaps[:-1], gaps[1:])[place]
        spacing = np.where(np.isfinite(spacing), spacing, np.abs(nearest))
    if (values == nearest).all():
        return values
    return np.where(_is_rounded(values, nearest, spacing, printed), nearest, values)


def _is_rounded(values: Values, exact: Values, spacing: Values | float, printed: bool) -> Values:
    """With `printed`, a value may also be the exact one cut to as many digits as its column shows."""
    with np.errstate(invalid="ignore"):
        allowed = DRIFT * np.maximum(np.abs(exact), spacing / 10)
        # Whole numbers are exact, unless single precision or six printed digits cannot hold them.
        allowed = np.where((values % 1 == 0) & (exact % 1 == 0) & (np.abs(exact) < 1e6), 0, allowed)
        if printed:
            allowed = np.maximum(allowed, np.minimum(_printing_error(values, exact), MOST_MOVED * np.abs(exact)))
        return np.isfinite(exact) & (np.abs(values - exact) <= np.minimum(allowed, MOST_MOVED * spacing))


def _printing_error(values: Values, exact: Values) -> Values:
    """Half a unit in the last place, for a column with a fixed number of decimals or of significant digits."""
    shown = np.unique(values[np.isfinite(values) & (values != 0)])
    decimals, digits = _decimals(shown), _decimals(shown / _magnitude(shown)) + 1
    by_decimals = 10.0**-decimals if decimals >= 2 else 0.0
    by_digits = _magnitude(exact) * 10.0 ** (1 - digits) * (digits >= 3) * (exact % 1 != 0)
    return np.maximum(by_decimals, by_digits) * (0.5 + 1e-9)


def _decimals(values: Values) -> int:
    return next((n for n in range(15) if np.allclose(values, values.round(n), rtol=1e-15, atol=0)), 15)


def _magnitude(values: Values) -> Values:
    return 10.0 ** np.floor(np.log10(np.abs(values), where=values != 0, out=np.zeros(len(values))))


def to_digits(values: Values, digits: int) -> Values:
    return np.array([float(f"{value:.{digits}g}") for value in values])

"""Values of any size and offset, and the runs that dwarf all others."""

import numpy as np

from swathe.surrogates.features import Floats
from swathe.surrogates.gaps import shown
from swathe.surrogates.samples import Samples

MIN_COMPARED = 20


def unit_of(values: Floats) -> float:
    """A power of two near the largest value. Dividing by it is exact, and keeps squares from overflow and underflow."""
    return float(np.ldexp(0.5, np.frexp(np.nanmax(np.abs(values), initial=0))[1]))


def deviation(values: Floats) -> float:
    unit = unit_of(values)
    return float((values / unit).std() * unit)


def is_dominated(squares: Floats) -> bool:
    """Whether one of these squared deviations is over half of their sum, or three of many are nearly all of it."""
    largest = np.sort(squares)[::-1][:3] / (squares.sum() or 1)
    return bool(largest[0] > 0.5 or (len(squares) >= 3 * MIN_COMPARED and largest.sum() > 0.8))


def wild_runs(samples: Samples, values: Floats) -> str:
    """Words for the run or setting that holds most of the variance, if one does."""
    squares = np.nan_to_num((values / unit_of(values) - np.nanmean(values / unit_of(values))) ** 2)
    if np.count_nonzero(squares) < MIN_COMPARED or not is_dominated(
        np.bincount(samples.setting, squares).astype(float)
    ):
        return ""
    run = squares.argmax()
    setting = [f"{name} = {shown(column[samples.setting[run]])}" for name, column in samples.columns.items()]
    return (
        f"most of its variance comes from very few runs, such as {values[run]:.4g} at {', '.join(setting[:6])}"
        f"{', ...' * (len(setting) > 6)}; check those runs, or have the model return a logarithm or a capped value"
    )

"""Sound designs that are known by their pattern, whatever table they come in."""

from itertools import combinations

import numpy as np
import pandas as pd

from swathe.space.expressions import Columns
from swathe.space.parameters import Continuous
from swathe.space.region import Space
from swathe.surrogates.features import row_count

MAX_COVERING_EXCESS = 4  # Times the fewest rows that could hold every pair.


def is_sobol(space: Space, settings: Columns) -> bool:
    """A Sobol point's binary digits are linear, modulo 2, in those of its number, so their rank is low."""
    size = row_count(settings)
    most, digits = np.log2(size) + 4, 0
    basis: list[int] = []
    for name, parameter in space.parameters.items():
        if not isinstance(parameter, Continuous):
            continue
        slices = np.searchsorted(parameter.quantile(np.arange(1, 32) / 32), settings[name], side="right")
        if not space.constraints and abs((slices < 16).sum() - size / 2) > 2:  # A part of it has been cut out.
            return False
        for place in range(5):
            digit, digits = int.from_bytes(np.packbits(slices >> place & 1).tobytes()), digits + 1
            for vector in basis:
                digit = min(digit, digit ^ vector)
            basis += [digit] * bool(digit)
        if len(basis) > most:
            return False
    return bool(digits > most)


def is_covering(space: Space, settings: Columns, reference: Columns) -> bool:
    """Whether few settings hold every pair of levels that a sample of the valid region has."""
    counts = sorted(p.count for p in space.parameters.values() if not isinstance(p, Continuous))
    size = row_count(settings)
    if len(counts) < len(space.names) or size > MAX_COVERING_EXCESS * counts[-1] * counts[-2]:
        return False
    codes = [pd.factorize(np.concatenate([settings[name], reference[name]]))[0] for name in space.names]
    pairs = (one * len(one) + other for one, other in combinations(codes, 2))
    return all(np.isin(pair[size:], pair[:size]).all() for pair in pairs)

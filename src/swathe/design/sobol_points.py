"""Sobol's sequence with Joe and Kuo's (2008) directions, under Matousek's (1998) linear scrambling and a digital shift.

These are the points of `scipy.stats.qmc.Sobol`, which takes longer to import than a small campaign to run. Stored
runs are found by their values, so the points must never change.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from swathe.space.sampling import Quantiles


class SobolPoints:
    def __init__(self, dimensions: int, bits: int, random: np.random.Generator) -> None:
        [random], kind = random.spawn(1), np.uint32 if bits <= 32 else np.uint64
        powers = 2 ** np.arange(bits, dtype=np.uint64)
        self._shift = random.integers(2, size=(dimensions, bits), dtype=kind) @ powers
        mixing = np.tril(random.integers(2, size=(dimensions, bits, bits), dtype=kind), -1) + np.eye(bits)
        digits = _directions(dimensions, bits)[:, :, None] // powers[::-1] % 2  # The most significant first.
        self._directions = ((digits @ mixing.mT % 2).astype(np.uint64) @ powers[::-1]).T
        self._bits, self._drawn = bits, 0

    def draw(self, count: int) -> Quantiles:
        """The next points, in the order of the Gray code: each differs from the last in one direction."""
        numbers = np.arange(self._drawn + 1, self._drawn + count + 1)
        steps = self._directions[np.bitwise_count((numbers & -numbers) - 1)]
        points = np.bitwise_xor.accumulate(np.vstack([self._shift, steps]))
        self._shift, self._drawn = points[-1], self._drawn + count
        return points[:-1] / 2.0**self._bits


@cache
def _directions(dimensions: int, bits: int) -> NDArray[np.uint64]:
    with files("scipy").joinpath("stats", "_sobol_direction_numbers.npz").open("rb") as file:
        table = np.load(file)
        polynomials, starts = table["poly"][1:dimensions].tolist(), table["vinit"][1:dimensions].tolist()
    rows = [[1] * bits]
    for polynomial, start in zip(polynomials, starts, strict=True):
        row = start[: (degree := polynomial.bit_length() - 1)]
        while len(row) < bits:
            row.append(row[-degree])
            for lag in range(1, degree + 1):
                row[-1] ^= (polynomial >> (degree - lag) & 1) * row[-1 - lag] << lag
        rows.append(row)
    return np.array(rows, np.uint64) << np.arange(bits - 1, -1, -1, dtype=np.uint64)

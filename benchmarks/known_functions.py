"""Functions whose total Sobol indices are known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import qmc

from swathe.space.region import read_space


class Known(NamedTuple):
    parameters: dict
    function: Callable
    totals: list

    def runs(self, size, noise, seed):
        """A Latin hypercube; the noise is a share of the output's deviation."""
        random = np.random.default_rng(seed)
        shares = qmc.LatinHypercube(len(self.parameters), rng=random).random(size)
        table = pd.DataFrame(read_space(self.parameters).at_quantiles(shares))
        values = self.function(*table.to_numpy().T)
        return table.assign(y=values + noise * values.std() * random.normal(size=size))


def box(**ranges):
    return {name: {"min": low, "max": high} for name, (low, high) in ranges.items()}


def product_totals(shares):
    """For a product of factors with mean 1 and these variances."""
    return list(shares / (1 + shares) * np.prod(1 + shares) / (np.prod(1 + shares) - 1))


def borehole(rw, r, tu, hu, tl, hl, length, kw):
    return (
        2 * np.pi * tu * (hu - hl) / (np.log(r / rw) * (1 + 2 * length * tu / (np.log(r / rw) * rw**2 * kw) + tu / tl))
    )


G = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])
RATES = np.array([1.5, 1, 0.5, 0.25, 0])
FUNCTIONS = {
    "Ishigami": Known(
        box(**dict.fromkeys("abc", (-np.pi, np.pi))),
        lambda a, b, c: np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2,
        [0.5576, 0.4424, 0.2437],
    ),
    "g": Known(
        box(**dict.fromkeys("abcdefgh", (0, 1))),
        lambda *x: np.prod((np.abs(4 * np.transpose(x) - 2) + G) / (1 + G), axis=1),
        product_totals(1 / 3 / (1 + G) ** 2),
    ),
    "borehole": Known(
        box(rw=(0.05, 0.15), r=(100, 50_000), tu=(63_070, 115_600), hu=(990, 1110))
        | box(tl=(63.1, 116), hl=(700, 820), length=(1120, 1680), kw=(9855, 12_045)),
        borehole,
        [0.8668, 0, 0, 0.0541, 0, 0.0541, 0.0521, 0.0127],
    ),
    "jump": Known(box(**dict.fromkeys("abcd", (0, 1))), lambda a, b, c, d: (a > 0.3) * 1.0 + b, [0.7159, 0.2841, 0, 0]),
    "ridge": Known(box(**dict.fromkeys("abcd", (0, 1))), lambda a, b, c, d: (a + b > 1) * 1.0, [2 / 3, 2 / 3, 0, 0]),
    "corner": Known(
        box(**dict.fromkeys("abcd", (0, 1))),
        lambda a, b, c, d: np.prod(4.5 * np.maximum(np.array([a, b, c]) - 1 / 3, 0), axis=0),
        [4 / 7, 4 / 7, 4 / 7, 0],
    ),
    "lognormal": Known(
        {name: {"normal": {"mean": 0, "sd": 0.3}} for name in "abcde"},
        lambda *x: np.exp(np.transpose(x) @ RATES),
        product_totals(np.expm1((0.3 * RATES) ** 2)),
    ),
}

"""Valid settings to consider: spread over the space, or around others."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from swathe.design.sampled import first_of_each, take
from swathe.design.sobol_points import SobolPoints
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.space.parameters import DISTRIBUTIONS, Continuous, Parameter
from swathe.space.region import Space
from swathe.space.sampling import Quantiles, valid_blocks
from swathe.space.stored import to_stored
from swathe.surrogates.features import Floats, is_named, row_count, stacked, with_last_shares

# How near a quantile may come to 0 or 1. Many models break at the very end of a range, and a tail has no end.
EDGE, TAIL = 1e-5, 1e-3
FEW_LEVELS, JUMP = 12, 0.15  # A small step seldom reaches another of so few levels, so with this chance any is taken.
NO_KEYS = np.zeros(0, np.uint64)


class Sampler:
    def __init__(self, space: Space, seed: int) -> None:
        self.space, self.random = space, np.random.default_rng(seed)
        points = SobolPoints(len(space.names), 48, self.random)
        self._blocks: Iterator[Quantiles] = valid_blocks(space, points.draw, seed)
        self._ready = np.zeros((0, len(space.names)))
        parameters = space.parameters.values()
        self._margins = np.array([TAIL if getattr(p, "shape", "") in DISTRIBUTIONS else EDGE for p in parameters])
        self._jumps = JUMP * np.array([is_named(p) or getattr(p, "count", np.inf) <= FEW_LEVELS for p in parameters])

    def spread(self, count: int) -> Columns:
        """A fair sample of the space, which may repeat a setting."""
        while len(self._ready) < count:
            self._ready = np.concatenate([self._ready, next(self._blocks)])
        quantiles, self._ready = self._ready[:count], self._ready[count:]
        return self.space.at_quantiles(quantiles)

    def around(self, centres: Columns, count: int, shortest: float, longest: float) -> Columns:
        """At most `count`. Steps are fractions of each range, and many leave some parameters alone."""
        random, rows = self.random, self.random.integers(row_count(centres), size=count)
        points = self.quantiles(centres)[rows]
        lengths = shortest * (longest / shortest) ** random.random((count, 1))
        moved = random.random(points.shape) < random.uniform(0.3, 1.3, (count, 1))
        points += lengths * random.normal(size=points.shape) * moved
        points = np.where(random.random(points.shape) < self._jumps, random.random(points.shape), points)
        columns = self.space.at_quantiles(points.clip(self._margins, 1 - self._margins))
        return take(columns, self.space.valid(columns))

    def quantiles(self, columns: Columns) -> Quantiles:
        """Roughly where these settings lie in the unit cube."""
        return np.column_stack([_quantiles(p, columns[name]) for name, p in self.space.parameters.items()])

    def drawn(self, log_weights: Floats, count: int) -> np.ndarray:
        """Rows drawn by weight without replacement, the likeliest first (Efraimidis and Spirakis, 2006)."""
        rows = np.argsort(-log_weights - self.random.gumbel(size=len(log_weights)))[:count]
        return rows[np.isfinite(log_weights[rows])]


def _quantiles(parameter: Parameter, values: np.ndarray) -> Floats:
    if isinstance(parameter, Continuous):
        grid = np.linspace(0, 1, 257)
        return np.interp(values, parameter.quantile(grid), grid)
    return (parameter.codes(values) + 0.5) / parameter.count


def distinct(*parts: Columns) -> Columns:
    columns = stacked(parts)
    return take(columns, first_of_each(setting_keys(columns), NO_KEYS))


def settings_table(space: Space, columns: Columns) -> pd.DataFrame:
    """As an answer lists them, with the last of each set of shares."""
    return pd.DataFrame(to_stored(with_last_shares(space), space.with_remainders(columns)))

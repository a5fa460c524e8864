"""Random settings that follow the parameters' distributions inside the valid region."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from swathe.errors import SwatheError
from swathe.space.region import Space

Quantiles = NDArray[np.float64]  # Points of the unit cube: a row a setting, a column a parameter.
BLOCK = 2**14
MIN_ACCEPTANCE = 1e-5


def valid_blocks(space: Space, draw: Callable[[int], Quantiles], seed: int) -> Iterator[Quantiles]:
    """Endless blocks of valid points, whose sequence does not depend on how many are taken.

    Points from `draw` are rejected whole, which keeps a Sobol sequence even. Where that would leave few, only the
    groups of parameters that break a constraint are drawn again, at random.
    """
    block = draw(BLOCK)
    rejecting = space.valid_at(block).mean() >= 1 / 64
    spares = [(group, _Spares(group, [seed, n])) for n, group in enumerate(space.groups) if group.constraints]
    while True:
        if rejecting:
            yield block[space.valid_at(block)] if space.constraints else block
        else:
            for piece in np.split(block, 64):
                for group, spare in spares:
                    columns = space.positions(group.names)
                    broken = np.flatnonzero(~group.valid_at(piece[:, columns]))
                    piece[broken[:, None], columns] = spare.take(len(broken))
                yield piece
        block = draw(BLOCK)


def random_quantiles(space: Space, size: int, seed: int) -> Quantiles:
    """Independent valid points."""
    random = np.random.default_rng(seed)
    blocks = valid_blocks(space, lambda n: random.random((n, len(space.parameters))), seed)
    points, count = [], 0
    while count < max(size, 1):
        points.append(next(blocks))
        count += len(points[-1])
    return np.concatenate(points)[:size]


class _Spares:
    """Valid points of one group, by rejection."""

    def __init__(self, group: Space, seed: list[int]) -> None:
        self._group, self._random = group, np.random.default_rng([*seed, 1])
        self._ready = np.zeros((0, len(group.parameters)))
        self._tried = self._accepted = 0

    def take(self, count: int) -> Quantiles:
        while len(self._ready) < count:
            points = self._group.random_points(self._random, 4 * BLOCK)
            points = points[self._group.valid_at(points)]
            self._ready = np.concatenate([self._ready, points])
            self._tried, self._accepted = self._tried + 4 * BLOCK, self._accepted + len(points)
            if self._accepted + 30 < MIN_ACCEPTANCE * self._tried:
                raise SwatheError(
                    f"fewer than 1 in {1 / MIN_ACCEPTANCE:,.0f} settings of {', '.join(self._group.names)} meet the "
                    "constraints, too few to sample; narrow their ranges, or use a covering or factorial design."
                )
        points, self._ready = self._ready[:count], self._ready[count:]
        return points

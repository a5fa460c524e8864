"""How heat spreads, in place. Two ways to walk the grid give the same bits, and suit different processors."""

import numpy as np

from swathe.kernels.jit import Compiled, inline
from swathe.kernels.vectors import Vector, load, native_lanes, shuffler, store, zero_below
from swathe.models.heatbugs.grid import SIDE, STRIDE, Grid

COLDEST = np.float32(2.0**-80)  # Anything colder becomes 0, long before it would be a slow denormal number.
LAST_ROW, FIRST_ROW_COPY, ROW_ABOVE = ((SIDE + n) * STRIDE for n in (-1, 0, 1))

_from_west = shuffler([SIDE - 1, *range(STRIDE - 1)])
_from_east = shuffler([*range(1, SIDE), *[0] * (STRIDE - SIDE + 1)])


@inline
def _warmed(here: Vector, sides: Vector, vertical: Vector, keep: np.float32, share: np.float32) -> Vector:
    """`keep` times each cell plus `share` times its neighbours: the columns at its sides, and those above and below."""
    warmed: Vector = zero_below(here * keep + (sides + vertical) * share, COLDEST)
    return warmed


@inline
def by_rows(grid: Grid, keep: np.float32, share: np.float32) -> None:
    """For processors whose registers hold three whole rows."""
    above, here = load(grid, LAST_ROW, STRIDE), load(grid, 0, STRIDE)
    store(grid, FIRST_ROW_COPY, here)
    for start in range(0, SIDE * STRIDE, STRIDE):
        below = load(grid, start + STRIDE, STRIDE)
        vertical = above + below
        column = vertical + here
        store(
            grid, start, _warmed(here, _from_west(column, column) + _from_east(column, column), vertical, keep, share)
        )
        above, here = here, below


def by_blocks(lanes: int) -> Compiled:
    """Along each row, this many cells at a time."""
    last, end = (SIDE - 1) // lanes * lanes, (SIDE - 1) % lanes  # The last cell's block, and its lane there.
    west, east = shuffler(range(lanes - 1, 2 * lanes - 1)), shuffler(range(1, lanes + 1))
    wrap_west, wrap_east = shuffler([end] * lanes), shuffler([*range(1, end + 1), *[lanes] * (lanes - end)])

    @inline
    def look(grid: Grid, start: int, x: int) -> tuple[Vector, Vector, Vector]:
        here, vertical = (
            load(grid, start + x, lanes),
            load(grid, ROW_ABOVE + x, lanes) + load(grid, start + STRIDE + x, lanes),
        )
        return here, vertical, vertical + here

    @inline
    def diffuse(grid: Grid, keep: np.float32, share: np.float32) -> None:
        for x in range(0, SIDE, lanes):
            store(grid, FIRST_ROW_COPY + x, load(grid, x, lanes))
            store(grid, ROW_ABOVE + x, load(grid, LAST_ROW + x, lanes))
        for start in range(0, SIDE * STRIDE, STRIDE):
            left = look(grid, start, last)[2]
            left = wrap_west(left, left)
            here, vertical, column = look(grid, start, 0)
            first = column
            for x in range(0, last, lanes):
                following = look(grid, start, x + lanes)
                store(grid, ROW_ABOVE + x, here)
                store(
                    grid,
                    start + x,
                    _warmed(here, west(left, column) + east(column, following[2]), vertical, keep, share),
                )
                left, (here, vertical, column) = column, following
            store(grid, ROW_ABOVE + last, here)
            store(
                grid, start + last, _warmed(here, west(left, column) + wrap_east(column, first), vertical, keep, share)
            )

    return diffuse


diffuse = by_rows if native_lanes() == 16 else by_blocks(native_lanes())

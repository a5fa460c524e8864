"""The Heatbugs torus: its layout in memory, and each cell's neighbours.

The grid is one flat float32 array that fits a level-1 cache and is updated in place. A cell is an index into it.
"""

import numpy as np
from numpy.typing import NDArray

from swathe.kernels.jit import inline
from swathe.kernels.vectors import Vector, gather, load, shuffler

SIDE = 100
STRIDE = 112  # Rows are padded to whole cache lines.
STAY = 8  # The direction after the eight neighbours.
Grid = NDArray[np.float32]

_DIRECTIONS = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1), (0, 0)]
_KINDS = (1, 0, SIDE - 1)  # An inner row or column, the first, the last.
_STEPS = np.array(
    [[((y + dy) % SIDE - y) * STRIDE + (x + dx) % SIDE - x for dy, dx in _DIRECTIONS] for y in _KINDS for x in _KINDS],
    np.int32,
)
_kind = np.array([1] + [0] * (SIDE - 2) + [2] + [0] * (STRIDE - SIDE), np.uint8)
_BORDER = (3 * _kind[:SIDE, None] + _kind).ravel()  # A cell's row of _STEPS: 0 away from the border.

_join = shuffler(range(8))
_ring = shuffler([0, 1, 2, 8, 10, 4, 5, 6])


def cold_grid() -> Grid:
    """All zeros, starting on a cache line, with two spare rows after the last."""
    size = (SIDE + 2) * STRIDE
    memory = np.zeros(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size]


@inline
def neighbours(grid: Grid, cell: np.uint64) -> Vector:
    """The eight neighbours' values, in the order of the directions."""
    border, at = _BORDER[cell], np.int64(cell)
    if border:
        ring: Vector = gather(grid, at, _STEPS[border], 8)
    else:
        middle = load(grid, at - 1, 4)
        ring = _ring(_join(load(grid, at - STRIDE - 1, 4), load(grid, at + STRIDE - 1, 4)), _join(middle, middle))
    return ring


@inline
def step(cell: np.uint64, direction: np.uint64) -> np.uint64:
    return np.uint64(np.int64(cell) + _STEPS[_BORDER[cell], direction])

"""The torus. A cell is an index into a square with a border one cell wide; a step onto the border leads across."""

from typing import NamedTuple

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from swathe.kernels.bits import choose
from swathe.kernels.jit import inline

EMPTY, TAKEN, BORDER = range(3)
DIRECTIONS = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]
Ints = NDArray[np.int64]


class Lattice(NamedTuple):
    side: int
    cells: NDArray[np.uint8]
    steps: Ints  # By direction.
    across: NDArray[uint32]  # For a border cell, the cell that it stands for.
    jail: uint64  # A cell beyond the square, among taken ones. Prisoners try their steps there, which saves a branch.


def lattice_of(side: int) -> Lattice:
    cells = np.pad(np.zeros((side, side), np.uint8), 1, constant_values=BORDER).ravel()
    across = np.pad(np.flatnonzero(cells == EMPTY).reshape(side, side), 1, mode="wrap").ravel().astype(uint32)
    walled = np.append(cells, np.full(3 * (side + 2), TAKEN, np.uint8))
    return Lattice(side, walled, np.array(DIRECTIONS) @ [side + 2, 1], across, uint64(len(cells) + side + 3))


def offsets_within(reach: float, side: int) -> Ints:
    """The offsets along one axis, none of which wraps onto another."""
    line = np.arange(-((side - 1) // 2), side // 2 + 1)
    return line[np.abs(line) <= reach]


def nearest_first(radius: float, side: int) -> Ints:
    """The cells of a disc: down, right, and the squared distance."""
    line = offsets_within(radius, side)
    down, right = (axis.ravel() for axis in np.meshgrid(line, line, indexing="ij"))
    offsets = np.column_stack([down, right, down**2 + right**2])[down**2 + right**2 <= radius**2]
    return offsets[np.argsort(offsets[:, 2], kind="stable")]


@inline
def cell_at(side: int, place: int) -> uint64:
    """From a place in 0..side^2-1."""
    return uint64((place // side + 1) * (side + 2) + place % side + 1)


@inline
def step(lattice: Lattice, cell: uint64, direction: uint64) -> uint64:
    """Move to a neighbour if it is empty. Returns the cell where the agent ends."""
    target = uint64(np.int64(cell) + lattice.steps[direction])
    occupant = lattice.cells[target]
    if occupant == BORDER:
        target = uint64(lattice.across[target])
        occupant = lattice.cells[target]
    lattice.cells[cell], lattice.cells[target] = occupant, TAKEN  # A swap, which changes nothing if both are taken.
    return choose(occupant == EMPTY, target, cell)


@inline
def wrapped(side: int, coordinate: int) -> int:
    return coordinate + side * ((coordinate < 1) - (coordinate > side))


@inline
def row_and_column(side: int, cell: uint64) -> tuple[np.int64, np.int64]:
    row = np.int64(uint32(cell) // uint32(side + 2))
    return row, np.int64(cell) - row * (side + 2)

"""Who is in sight of each cell, kept up to date as agents move, so that a look is one load.

A cell's word packs three counts: the officers and the actives that a citizen there would see, and the actives that an
officer there would see. An event adds a stamp to the words around it: a disc, or for a step only the rim.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import uint64
from numpy.typing import NDArray

from swathe.kernels.jit import inline, routine
from swathe.models.civil_violence.lattice import DIRECTIONS, Ints, offsets_within, row_and_column, wrapped

COMES, GOES = 8, 9  # The stamps of one kind of agent, after those of its eight steps.
OFFICER, ACTIVE = 0, 10  # Where each kind's stamps start.
LANES = 4


class Sight(NamedTuple):
    side: int
    reach: int
    active_shift: uint64
    suspect_shift: uint64
    words: NDArray[Any]  # 32 bits where the counts fit, which keeps the lattice in the cache.
    starts: Ints  # By stamp, its first piece.
    offsets: NDArray[np.int32]  # By piece: both as one index, down, and right.
    amounts: NDArray[Any]  # By piece, what to add to four words in a row.


def sight_of(citizen_vision: float, leo_vision: float, side: int) -> Sight:
    line = offsets_within(max(citizen_vision, leo_vision) + 1, side)
    squares = line[:, None] ** 2 + line**2
    near, watched = (squares <= citizen_vision**2).astype(int), (squares <= leo_vision**2).astype(int)
    width = int(near.sum() + 1).bit_length()
    word = np.uint32 if 2 * width + int(watched.sum()).bit_length() <= 32 else np.uint64
    starts, offsets, amounts = [0], [], []
    for disc in (near, (near << width) + (watched << 2 * width)):
        for stamp in [*(np.roll(disc, direction, (0, 1)) - disc for direction in DIRECTIONS), disc, -disc]:
            padded, covered = np.pad(stamp, ((0, 0), (0, LANES))), (-1, 0)
            for row, column in np.argwhere(stamp).tolist():
                if (row, column) >= covered:
                    covered = row, column + LANES
                    offsets.append((line[row] * (side + 2) + line[column], line[row], line[column]))
                    amounts.append(padded[row, column : column + LANES])
            starts.append(len(offsets))
    words, reach = np.zeros((side + 2) ** 2 + LANES, word), int(np.abs(line).max())
    pieces = np.array(starts), np.array(offsets, np.int32).T.copy(), np.ravel(amounts).astype(word)
    return Sight(side, reach, uint64(width), uint64(2 * width), words, *pieces)


@inline
def officers_and_actives(sight: Sight, cell: uint64) -> tuple[np.int64, np.int64]:
    word, mask = uint64(sight.words[cell]), (uint64(1) << sight.active_shift) - uint64(1)
    return np.int64(word & mask), np.int64(word >> sight.active_shift & mask)


@inline
def has_suspect(sight: Sight, cell: uint64) -> bool:
    return bool(uint64(sight.words[cell]) >> sight.suspect_shift)


@routine
def stamp(sight: Sight, kind: int, cell: uint64) -> None:
    side, words, amounts = sight.side, sight.words, sight.amounts
    row, column = row_and_column(side, cell)
    if sight.reach < min(row, column) and max(row, column) <= side - sight.reach:
        for piece in range(uint64(sight.starts[kind]), uint64(sight.starts[kind + 1])):
            _add_lanes(words, np.int64(cell) + sight.offsets[0, piece], amounts, LANES * np.int64(piece))
        return
    for piece in range(uint64(sight.starts[kind]), uint64(sight.starts[kind + 1])):
        start = wrapped(side, row + sight.offsets[1, piece]) * (side + 2)
        first = wrapped(side, column + sight.offsets[2, piece])
        if first + LANES - 1 <= side:
            _add_lanes(words, start + first, amounts, LANES * np.int64(piece))
        else:
            for lane in range(LANES):
                words[start + wrapped(side, first + lane)] += amounts[LANES * np.int64(piece) + lane]


@intrinsic
def _add_lanes(_: Any, words: Any, at: Any, amounts: Any, start: Any) -> Any:
    """`words[at : at + LANES] += amounts[start : start + LANES]`, as one vector."""

    def emit(context: Any, builder: Any, __: Any, args: Any) -> None:
        vector = ir.VectorType(ir.IntType(words.dtype.bitwidth), LANES).as_pointer()
        target, source = (
            builder.bitcast(builder.gep(context.make_array(words)(context, builder, array).data, [index]), vector)
            for array, index in (args[:2], args[2:])
        )
        builder.store(builder.add(builder.load(target, align=4), builder.load(source, align=4)), target, align=4)

    return types.none(words, types.intp, amounts, types.intp), emit

"""An order for an array's rows in which any first part is balanced and covers much.

Each place goes to the best of some candidates among the rows left. A row scores for each tuple that it is the first to
hold, and for each level that has fallen behind its frequency in the whole array. Equal frequencies would be no better a
target: under `a < b` they would put the rows with a close to b first.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swathe.design.covering.levels import Ints, Row, Rows, Words, bit, has
from swathe.design.covering.tuples import row_hashes, tuple_index
from swathe.kernels.jit import inline, kernel
from swathe.kernels.streams import draw

EFFORT = 60_000_000  # Levels and tuples visited, unless the fewest candidates need more.
FEWEST_CANDIDATES, USUAL_CANDIDATES, MOST_CANDIDATES = 8, 32, 256
COVERAGE_WEIGHT = 2  # Against balance.


class Tally(NamedTuple):
    """What the rows placed so far hold."""

    sizes: Ints
    first_level: Ints  # By column.
    frequencies: NDArray[np.float64]  # By level, the fraction of all rows that have it.
    counts: Ints  # By level.
    sets: Rows
    first_tuple: Ints  # By set.
    covered: Words  # A bitset over tuples.
    tuple_score: float


def balanced_order(rows: Rows, sizes: Ints, sets: Rows, frozen: int, seed: int) -> Rows:
    """The same rows, with the first `frozen` in place. The order in which the others come makes no difference."""
    if len(rows) == frozen:
        return rows
    rows = rows[np.concatenate([np.arange(frozen), frozen + np.argsort(row_hashes(rows[frozen:]), kind="stable")])]
    # Millions of rows get no set: looking up their tuples would take as long as making them, and gain very little.
    if len(sets) > (most := EFFORT // (len(rows) * USUAL_CANDIDATES)):
        sets = sets[np.sort(np.argsort(row_hashes(sets), kind="stable")[:most])]
    candidates = min(max(EFFORT // (len(rows) * (len(sets) + len(sizes))), FEWEST_CANDIDATES), MOST_CANDIDATES)
    _place(_empty_tally(rows, sizes, sets), rows, frozen, candidates, np.array([seed % 2**64], np.uint64))
    return rows


def _empty_tally(rows: Rows, sizes: Ints, sets: Rows) -> Tally:
    totals = np.concatenate([np.bincount(rows[:, column], minlength=size) for column, size in enumerate(sizes)])
    padded = np.append(sizes, 1)
    first_tuple = np.concatenate([[0], np.cumsum(np.prod(padded[sets], axis=1))])
    return Tally(
        padded,
        np.cumsum(sizes) - sizes,
        totals / len(rows),
        np.zeros(len(totals), np.int64),
        sets,
        first_tuple,
        np.zeros(first_tuple[-1] // 64 + 1, np.uint64),
        # Between candidates, each of the two sums varies as the root of its number of terms.
        COVERAGE_WEIGHT * math.sqrt(sum(size**4 for size in sizes.tolist()) / max(len(sets), 1)),
    )


@kernel
def _place(tally: Tally, rows: Rows, frozen: int, candidates: int, random: Words) -> None:
    for place in range(len(rows)):
        if place >= frozen:
            count = min(candidates, len(rows) - place)
            first = place + draw(random, len(rows) - place - count + 1)  # Neighbours are quicker to read.
            best, highest = first, -math.inf
            for number in range(first, first + count):
                score = _score(tally, rows[number], place + 1)
                if score > highest:
                    best, highest = number, score
            for column in range(rows.shape[1]):
                rows[place, column], rows[best, column] = rows[best, column], rows[place, column]
        _record(tally, rows[place])


@inline
def _score(tally: Tally, row: Row, length: int) -> float:
    """What the row is worth as the last of this many."""
    behind, new = 0.0, 0
    for column in range(len(tally.first_level)):
        level = np.uint64(tally.first_level[column] + row[column])
        # A row matters more to a level that has few. Squaring keeps many small lags from outweighing a large one.
        lag = (tally.frequencies[level] * length - tally.counts[level] - 0.5) * tally.sizes[column]
        behind += lag * abs(lag)
    for number in range(len(tally.sets)):
        new += not has(tally.covered, 0, _tuple(tally, number, row))
    return behind + new * tally.tuple_score


@inline
def _record(tally: Tally, row: Row) -> None:
    for column in range(len(tally.first_level)):
        tally.counts[tally.first_level[column] + row[column]] += 1
    for number in range(len(tally.sets)):
        index = _tuple(tally, number, row)
        tally.covered[index >> 6] |= bit(index)


@inline
def _tuple(tally: Tally, number: int, row: Row) -> int:
    index: int = tally.first_tuple[number] + tuple_index(tally.sizes, tally.sets[number], row)
    return index

"""IPOG (Lei et al., 2007): add a column at a time, first to the rows there are, then in new rows.

Two things differ from the published algorithm. A tuple counts for more the fewer rows are left that could hold it. And
a level counts for more the fewer rows can take it.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from swathe.bars import step_bar
from swathe.design.covering import propagation
from swathe.design.covering.levels import FREE, YES, Ints, Row, Rows, Words, bit, count_levels, has, random_level
from swathe.design.covering.propagation import GROUP, IS_TREE, ROOT, SIZE, WORD, WORDS, Solver, open_levels
from swathe.design.covering.tuples import free_cells, tuple_count, tuple_index, write_last_levels, write_tuple
from swathe.kernels.bits import lowest_bit
from swathe.kernels.jit import inline, kernel, routine
from swathe.kernels.streams import draw

Floats = NDArray[np.float64]
LUCK = 2**14  # The number of places at which a row's run of random factors can start.


class Stage(NamedTuple):
    """The tuples that end in one column. A prefix is a tuple without that last cell."""

    column: int
    sets: Rows
    sizes: Ints
    first_prefix: Ints  # By set.
    needed: Words  # By prefix, the column's levels that no row yet holds beside it.


def grow(solver: Solver, sets: Rows, start: Rows, latitude: float) -> Rows:
    """Rows that begin with `start` and cover every tuple, unless its validity is hard to decide. Cells may be free.

    Each level's worth to a row is raised at random by a factor of up to 1 + `latitude`, which trades rows for spread.
    """
    rows, sizes = start.copy(), solver.variables[:, SIZE].copy()
    for column in step_bar(np.unique(sets[:, -1]).tolist(), "covering", unit="column", delay=2):
        ending = sets[sets[:, -1] == column]
        first_prefix = np.concatenate([[0], np.cumsum(np.prod(sizes[ending[:, :-1]], axis=1))])
        needed = np.empty((first_prefix[-1], solver.variables[column, WORDS]), uint64)
        stage = Stage(column, ending, sizes, first_prefix, needed)
        _list_needs(solver, stage, rows)
        _extend_rows(solver, stage, rows, 1 / (1 + _takers(solver, stage, rows)), latitude)
        rows = _add_rows(solver, stage, rows)
        _shuffle(rows[len(start) :], solver.random)  # Rows in order of creation lead the next column astray.
    return rows


@kernel
def _shuffle(rows: Rows, random: Words) -> None:
    for number in range(len(rows)):
        other = draw(random, number + 1)
        for column in range(rows.shape[1]):
            rows[number, column], rows[other, column] = rows[other, column], rows[number, column]


@inline
def _prefix(stage: Stage, number: int, row: Row) -> int:
    """Where the row stands in `needed` for one set of columns; -1 if a cell is free."""
    index: int = tuple_index(stage.sizes, stage.sets[number, :-1], row)
    return index + stage.first_prefix[number] if index >= 0 else -1


@routine
def _cover(stage: Stage, row: Row) -> None:
    level = row[stage.column]
    for number in range(len(stage.sets)):
        prefix = _prefix(stage, number, row)
        if prefix >= 0:
            stage.needed[prefix, level >> 6] &= ~bit(level)


@kernel
def _list_needs(solver: Solver, stage: Stage, rows: Rows) -> None:
    propagation.settle_roots(solver)
    probe = np.full(rows.shape[1], FREE, np.int16)
    for number in range(len(stage.sets)):
        columns = stage.sets[number]
        for index in range(tuple_count(stage.sizes, columns[:-1])):
            write_tuple(stage.sizes, columns[:-1], index, probe)
            write_last_levels(solver, columns, probe, stage.needed[stage.first_prefix[number] + index])
        free_cells(columns, probe)
    for number in range(len(rows)):
        if rows[number, stage.column] != FREE:
            _cover(stage, rows[number])


@kernel
def _takers(solver: Solver, stage: Stage, rows: Rows) -> Ints:
    """For each level of the column, how many of a sample of the rows could take it."""
    takers = np.zeros(stage.sizes[stage.column], np.int64)
    for _ in range(min(4096, 4 * len(rows))):
        domain = solver.domains[open_levels(solver, rows[draw(solver.random, len(rows))], stage.column)]
        for level in range(len(takers)):
            takers[level] += has(domain, solver.variables[stage.column, WORD], level)
    return takers


@kernel
def _extend_rows(solver: Solver, stage: Stage, rows: Rows, scarcity: Floats, latitude: float) -> None:
    """Give each row the level that is worth the most; a row that would cover nothing keeps its cell free."""
    chances = np.zeros(len(stage.needed), np.int32)
    for number in range(len(rows)):
        for place in range(len(stage.sets)):
            prefix = _prefix(stage, place, rows[number])
            if rows[number, stage.column] == FREE and prefix >= 0:
                chances[prefix] += 1
    worth, luck = np.empty(len(scarcity)), np.empty(LUCK + len(scarcity))
    for index in range(len(luck)):
        luck[index] = 1 + latitude * draw(solver.random, 2**24) / 2**24
    for number in range(len(rows)):
        if rows[number, stage.column] == FREE:
            _weigh_levels(stage, rows[number], chances, worth)
            lucky = luck[draw(solver.random, LUCK) :]
            for level in range(len(worth)):
                worth[level] *= scarcity[level] * lucky[level]
            _take_best(solver, stage, rows[number], worth)


@routine
def _weigh_levels(stage: Stage, row: Row, chances: NDArray[np.int32], worth: Floats) -> None:
    for level in range(len(worth)):
        worth[level] = 0
    for number in range(len(stage.sets)):
        prefix = _prefix(stage, number, row)
        if prefix < 0:
            continue
        needed = stage.needed[prefix]
        count = count_levels(needed, 0, len(needed))
        if count:
            urgency = min(1.0, count / chances[prefix])
            for word in range(len(needed)):
                bits, part = needed[word], worth[64 * word : 64 * word + 64]
                for level in range(len(part)):
                    part[level] += urgency * urgency if bits >> uint64(level) & uint64(1) else 0.0
        chances[prefix] -= 1


@routine
def _take_best(solver: Solver, stage: Stage, row: Row, worth: Floats) -> None:
    column = stage.column
    group, first_word = solver.variables[column, GROUP], solver.variables[column, WORD]
    if group >= 0:
        domain = solver.domains[open_levels(solver, row, column)]
        for level in range(len(worth)):
            worth[level] *= has(domain, first_word, level)
    while True:
        best, highest = FREE, 0.0
        for level in range(len(worth)):
            if worth[level] > highest:
                best, highest = level, worth[level]
        row[column] = best
        if best == FREE:
            return
        if group < 0 or solver.groups[group, IS_TREE] or propagation.completable(solver, row, column) == YES:
            _cover(stage, row)
            return
        worth[best] = 0


class Openings(NamedTuple):
    """The rows that still have free cells, each in a slot, indexed by the levels that they hold or could hold."""

    row_of: Ints
    slots: Words  # By column and level, a bitset over slots.
    first_level: Ints  # By column, where its levels start in `slots`.


def _add_rows(solver: Solver, stage: Stage, rows: Rows) -> Rows:
    """Put each tuple that is still needed into the first row with room for it, or else into a new row."""
    size = stage.sizes[stage.column]
    by_level = np.array([np.count_nonzero(stage.needed[:, n >> 6] & uint64(1 << n % 64)) for n in range(size)])
    if not by_level.any():
        return rows
    open_rows = np.flatnonzero((rows[:, : stage.column + 1] == FREE).any(axis=1))
    open_rows = open_rows[np.argsort(rows[open_rows, stage.column], kind="stable")]
    # Slots run: rows whose last cell is free, the rows of each level, and then the new rows of the level at hand.
    starts = np.searchsorted(rows[open_rows, stage.column], np.arange(size + 1))
    room = by_level.max() if len(stage.sets) > 1 or stage.sets.shape[1] <= stage.column else 0
    row_of = np.concatenate([open_rows, np.zeros(room, int)])
    first_level = np.concatenate([[0], np.cumsum(stage.sizes[: stage.column + 1])])
    openings = Openings(row_of, np.zeros((first_level[-1], len(row_of) // 64 + 1), uint64), first_level)
    grown = np.empty((len(rows) + by_level.sum(), rows.shape[1]), np.int16)
    grown[: len(rows)] = rows
    return grown[: _place_tuples(solver, stage, grown, len(rows), openings, starts)].copy()


@kernel
def _place_tuples(solver: Solver, stage: Stage, rows: Rows, count: int, openings: Openings, starts: Ints) -> int:
    column = stage.column
    probe, before = np.full(rows.shape[1], FREE, np.int16), np.empty(rows.shape[1], np.int16)
    for slot in range(starts[-1]):
        for other in range(column + 1):
            _index(solver, openings, slot, rows[openings.row_of[slot]], other, np.bool_(False))
    for level in range(stage.sizes[column]):
        end = starts[-1]
        for number in range(len(stage.sets)):
            columns = stage.sets[number]
            for prefix in range(stage.first_prefix[number], stage.first_prefix[number + 1]):
                if not has(stage.needed[prefix], 0, level):
                    continue
                write_tuple(stage.sizes, columns[:-1], prefix - stage.first_prefix[number], probe)
                probe[column], probe[-1] = level, 0
                if propagation.all_completable(solver, probe, columns) != YES:
                    continue
                for start, stop in ((starts[level], starts[level + 1]), (starts[-1], end), (np.int64(0), starts[0])):
                    slot = _fit(solver, openings, rows, columns, probe, before, start, stop)
                    if slot >= 0:
                        _cover(stage, rows[openings.row_of[slot]])
                        break
                else:
                    for other in range(len(probe)):
                        rows[count, other] = probe[other]
                    _cover(stage, probe)
                    if end < len(openings.row_of):
                        openings.row_of[end] = count
                        for other in range(column + 1):
                            _index(solver, openings, end, probe, other, np.bool_(True))
                        end += 1
                    count += 1
            free_cells(columns, probe)
    return count


@routine
def _index(solver: Solver, openings: Openings, slot: int, row: Row, column: int, used: bool) -> None:
    """Record the levels that a slot's row holds or could hold in one column."""
    first, word, flag = openings.first_level[column], slot >> 6, bit(slot)
    if used:
        for level in range(first, openings.first_level[column + 1]):
            openings.slots[level, word] &= ~flag
    if row[column] != FREE:
        openings.slots[first + row[column], word] |= flag
        return
    domain, first_word = solver.domains[open_levels(solver, row, column)], solver.variables[column, WORD]
    for level in range(solver.variables[column, SIZE]):
        if has(domain, first_word, level):
            openings.slots[first + level, word] |= flag


@routine
def _fit(
    solver: Solver, openings: Openings, rows: Rows, columns: Row, probe: Row, before: Row, start: int, stop: int
) -> int:
    """Write the probe's cells into the first row in these slots that stays valid with them. Returns its slot, or -1."""
    padding = len(probe) - 1
    lead = np.int64(columns[-2] if len(columns) > 1 and columns[-2] != padding else columns[-1])
    leading = openings.slots[openings.first_level[lead] + probe[lead]]
    for word in range(start >> 6, (stop + 63) >> 6):
        fitting = leading[word]
        if not fitting:
            continue
        for column in columns:
            if column != padding:
                fitting &= openings.slots[openings.first_level[column] + probe[column], word]
        while fitting:
            slot: int = 64 * word + lowest_bit(fitting)
            fitting &= fitting - uint64(1)
            if start <= slot < stop and _try(solver, rows[openings.row_of[slot]], columns, probe, before):
                row = rows[openings.row_of[slot]]
                for column in columns:
                    if before[column] == FREE:
                        _reindex(solver, openings, slot, row, np.int64(column))
                return slot
    return -1


@inline
def _try(solver: Solver, row: Row, columns: Row, probe: Row, before: Row) -> bool:
    for column in columns:
        before[column], row[column] = row[column], probe[column]
    if propagation.all_completable(solver, row, columns) == YES:
        return True
    for column in columns:
        row[column] = before[column]
    return False


@inline
def _reindex(solver: Solver, openings: Openings, slot: int, row: Row, filled: int) -> None:
    group = solver.variables[filled, GROUP]
    for column in range(len(openings.first_level) - 1):
        if column == filled or (group >= 0 and row[column] == FREE and solver.variables[column, GROUP] == group):
            _index(solver, openings, slot, row, column, np.bool_(True))


@kernel
def fill(solver: Solver, rows: Rows) -> None:
    """Choose free cells at random. Those that the search cannot complete stay free."""
    propagation.settle_roots(solver)
    for number in range(len(rows)):
        row = rows[number]
        for column in range(len(row)):
            if row[column] != FREE:
                continue
            info = solver.variables[column]
            if info[GROUP] < 0:
                row[column] = random_level(solver.domains[ROOT], info[WORD], info[WORDS], solver.random)
            elif propagation.restrict(solver, row, info[GROUP]):
                propagation.search(solver, info[GROUP], row, np.bool_(True))

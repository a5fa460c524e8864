"""Local search that takes rows out of a covering array.

Drop the row that alone covers least, then change cells until all is covered again. A tuple that stays uncovered gains
weight, which pushes the search out of local optima. Effort is counted in tuples visited, never in seconds, so that the
result is the same on every machine.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from swathe.bars import step_bar
from swathe.design.covering import holdings, propagation
from swathe.design.covering.holdings import DROPPED, EFFORT, MAX_UNCOVERED, STEP, UNCOVERED, State, change, drop
from swathe.design.covering.levels import FREE, YES, Ints, Row, Rows, Words, bit, has
from swathe.design.covering.propagation import CHECK_COST, GROUP, MEMBERS, MEMBERS_TO, ROOT, WORD, Solver
from swathe.design.covering.tuples import row_hash
from swathe.kernels.bits import lowest_bit
from swathe.kernels.jit import inline, kernel, routine
from swathe.kernels.streams import draw

SLICES = 100
FAR_ROWS = 6  # Tried at random where no row is one cell away from a tuple.
WEIGHT_ODDS = 10  # One fruitless step in this many raises a weight; more often, and large levels suffer.
WORST = -(2**62)


class Move(NamedTuple):
    """Room for weighing up changes."""

    rivals: Ints
    proposal: Row
    best: Row
    score: Ints


def shrink(solver: Solver, sets: Rows, rows: Rows, *, frozen: int, floor: int, effort: int, excluded: Words) -> Rows:
    """The smallest array found that covers all that `rows` cover and keeps the first `frozen` of them."""
    if len(rows) <= max(floor, frozen) or not (state := holdings.state_of(solver, sets, rows, excluded)):
        return rows
    best, kept = rows.copy(), np.ones(len(rows), bool)
    holdings.count_holders(solver, state, frozen)
    with step_bar(range(SLICES), "searching", unit="%", delay=2) as slices:
        for done in slices:  # Between slices, the bar moves and Ctrl-C is heard.
            if _search(solver, state, best, kept, frozen, max(floor, frozen), effort * (done + 1) // SLICES):
                break
    return best[kept]


def favour(
    solver: Solver, sets: Rows, rows: Rows, odds: Mapping[int, Sequence[int]], frozen: int, excluded: Words
) -> Rows:
    """Draw again, with these odds for each column's levels, the cells that coverage does not need."""
    if not odds or not (state := holdings.state_of(solver, sets, rows, excluded)):
        return rows
    holdings.count_holders(solver, state, frozen)
    for column, weights in odds.items():
        _redraw(solver, state, frozen, column, np.cumsum(weights))
    return state.rows


@kernel
def _redraw(solver: Solver, state: State, frozen: int, column: int, odds_up_to: Ints) -> None:
    for row in range(frozen, len(state.rows)):
        level, drawn = 0, draw(solver.random, odds_up_to[-1])
        while odds_up_to[level] <= drawn:
            level += 1
        live = has(solver.domains[ROOT], solver.variables[column, WORD], level)
        spare = state.losses[row, column] == 0 and level != state.rows[row, column]
        if live and spare and _allowed(solver, state, state.rows[row], column, level):
            change(state, row, column, level)


@kernel
def _search(
    solver: Solver, state: State, best: Rows, kept: NDArray[np.bool_], frozen: int, floor: int, effort: int
) -> bool:
    """Go on until this much effort has been spent in all. Returns whether the floor is reached."""
    move = Move(np.empty(MAX_UNCOVERED, np.int64), best[0].copy(), best[0].copy(), np.zeros(1, np.int64))
    while state.counters[EFFORT] < effort and state.counters[UNCOVERED] < MAX_UNCOVERED:
        if state.counters[UNCOVERED]:
            _step(solver, state, move)
            continue
        if state.counters[DROPPED] >= 0:
            kept[state.counters[DROPPED]] = False
        state.counters[DROPPED] = _keep_and_choose(state, best, kept, frozen)
        if np.count_nonzero(kept) <= floor:
            return True
        drop(state, state.counters[DROPPED])
    return False


@routine
def _keep_and_choose(state: State, best: Rows, kept: NDArray[np.bool_], frozen: int) -> int:
    """Save the rows, which cover everything, and choose the one that would be missed least."""
    choice, least = -1, 0
    for row in range(frozen, len(best)):
        loss = 0
        for column in range(best.shape[1] - 1):
            best[row, column] = state.rows[row, column]
            loss += state.losses[row, column]
        if kept[row] and (choice < 0 or loss < least):
            choice, least = row, loss
    state.counters[EFFORT] += best.size // 4
    return choice


@routine
def _step(solver: Solver, state: State, move: Move) -> None:
    """Cover one uncovered tuple, in the row where that does the most good."""
    state.counters[STEP] += 1
    entry = state.uncovered[draw(solver.random, state.counters[UNCOVERED])]
    columns, levels = state.sets[entry[1]], entry[2:]
    best_row, best_position, best_score, best_age, tried = -1, -1, 0, 0, 0
    tabu_since = state.counters[STEP] - draw(solver.random, 3)
    for position in range(len(columns)):
        column, level = np.int64(columns[position]), levels[position]
        gainful = _uncovered_with(state, column, level, move.rivals)
        for word in range(state.rows_with.shape[1]):
            near = _rows_lacking_only(state, columns, levels, position, word)
            while near:
                row = 64 * word + lowest_bit(near)
                near &= near - uint64(1)
                score, age = _gain(state, state.rows[row], column, move.rivals[:gainful]), state.changed[row, column]
                score, tried = score - state.losses[row, column], tried + 2 + gainful
                if age >= tabu_since or not (best_row < 0 or (score, -age) > (best_score, -best_age)):
                    continue
                if _allowed(solver, state, state.rows[row], column, level):
                    best_row, best_position, best_score, best_age = row, position, score, age
                elif _improve(solver, state, move, row, entry, best_score if best_row >= 0 else WORST):
                    best_row, best_position, best_score, best_age = row, -1, move.score[0], age
    for _ in range(FAR_ROWS * (best_row < 0)):
        row = draw(solver.random, len(state.rows))
        movable = state.rows_with[-1, row >> 6] & bit(row)
        if movable and _improve(solver, state, move, row, entry, best_score if best_row >= 0 else WORST):
            best_row, best_score = row, move.score[0]
    state.counters[EFFORT] += 40 + tried + (state.counters[UNCOVERED] + state.rows_with.shape[1]) * len(columns)
    if best_score <= 0 and draw(solver.random, WEIGHT_ODDS) == 0:
        state.weights[entry[0]] += 1
    if best_position >= 0:
        change(state, best_row, np.int64(columns[best_position]), levels[best_position])
    elif best_row >= 0 and best_score > -state.weights[entry[0]]:
        # A costly change of several cells uncovers tuples that each need another, so it waits until it is worth it.
        for cell in range(len(move.best)):
            if move.best[cell] != state.rows[best_row, cell]:
                change(state, best_row, cell, np.int64(move.best[cell]))
    else:
        state.weights[entry[0]] += 1


@inline
def _rows_lacking_only(state: State, columns: Row, levels: Ints, lacking: int, word: int) -> uint64:
    # Every row that may change holds the padding level, and no row holds the whole tuple.
    rows: uint64 = state.rows_with[-1, word]
    for position in range(len(columns)):
        if position != lacking:
            rows &= state.rows_with[state.first_level[columns[position]] + levels[position], word]
    return rows


@inline
def _uncovered_with(state: State, column: int, level: int, places: Ints) -> int:
    count = 0
    for place in range(state.counters[UNCOVERED]):
        for position in range(state.sets.shape[1]):
            if state.sets[state.uncovered[place, 1], position] == column:
                places[count] = place
                count += state.uncovered[place, 2 + position] == level
                break
    return count


@inline
def _gain(state: State, cells: Row, column: int, places: Ints) -> int:
    gain = 0
    for place in places:
        gain += state.weights[state.uncovered[place, 0]] * _holds(state, cells, place, column)
    return gain


@inline
def _holds(state: State, cells: Row, place: int, ignored: int) -> bool:
    """Whether the cells match an uncovered tuple in every column but one."""
    matches = True
    for position in range(state.sets.shape[1]):
        other = state.sets[state.uncovered[place, 1], position]
        matches &= (other == ignored) | (cells[other] == state.uncovered[place, 2 + position])
    return matches


@inline
def _allowed(solver: Solver, state: State, cells: Row, column: int, level: int) -> bool:
    before, cells[column] = cells[column], level
    allowed = propagation.still_valid(solver, cells, column) and not _is_excluded(state, cells)
    cells[column] = before
    state.counters[EFFORT] += solver.variables[column, CHECK_COST]
    return bool(allowed)


@inline
def _is_excluded(state: State, cells: Row) -> bool:
    if len(state.excluded) == 0:
        return False
    key, low, high = row_hash(cells), 0, len(state.excluded) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if state.excluded[middle] < key else (low, middle)
    return bool(state.excluded[low] == key)


@routine
def _improve(solver: Solver, state: State, move: Move, row: int, entry: Ints, to_beat: int) -> bool:
    """Try writing a tuple into a row and mending what that breaks. If it scores higher, it becomes the best move."""
    proposal, cells, columns = move.proposal, state.rows[row], state.sets[entry[1]]
    for column in range(len(proposal)):
        proposal[column] = FREE
    for position in range(len(columns)):
        proposal[columns[position]] = entry[2 + position]
    for column in columns:
        if not _mend(solver, state, proposal, cells, solver.variables[column, GROUP]):
            return False
    score = 0
    for column in range(len(proposal)):
        proposal[column] = cells[column] if proposal[column] == FREE else proposal[column]
        score -= state.losses[row, column] * (proposal[column] != cells[column])
    for place in range(state.counters[UNCOVERED]):
        score += state.weights[state.uncovered[place, 0]] * _holds(state, proposal, place, -1)
    state.counters[EFFORT] += len(proposal) + state.counters[UNCOVERED]
    if score <= to_beat or _is_excluded(state, proposal):
        return False
    for column in range(len(proposal)):
        move.best[column] = proposal[column]
    move.score[0] = score
    return True


@inline
def _mend(solver: Solver, state: State, proposal: Row, cells: Row, group: int) -> bool:
    """Complete one group of the proposed row, with the old cells where they still fit."""
    if group < 0:
        return True
    propagation.restrict(solver, proposal, group)
    members = solver.lists[solver.groups[group, MEMBERS] : solver.groups[group, MEMBERS_TO]]
    for member in members:
        if member < len(proposal) and proposal[member] == FREE:
            proposal[member] = cells[member]
    state.counters[EFFORT] += 40 * len(members)
    return bool(propagation.search(solver, group, proposal, np.bool_(True)) == YES)

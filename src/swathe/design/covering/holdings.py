"""Which rows hold each tuple and what each cell is worth, kept up to date as an array changes."""

from typing import NamedTuple

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from swathe.design.covering.levels import Ints, Row, Rows, Words, bit
from swathe.design.covering.propagation import SIZE, Solver, settle_roots
from swathe.design.covering.tuples import tuple_index
from swathe.kernels.jit import inline, kernel, routine

MAX_ROWS = 2**16 - 1  # A tuple's count and owner share 32 bits.
MAX_TUPLES = 2**27
MAX_UNCOVERED = 2**14
UNCOVERED, STEP, EFFORT, DROPPED = range(4)  # Entries of `State.counters`.


class State(NamedTuple):
    rows: Rows
    sets: Rows
    sizes: Ints
    first_tuple: Ints  # By set.
    sets_of: NDArray[np.int32]  # The sets that each column is in, one column after another.
    first_set_of: Ints
    holders: NDArray[uint32]  # By tuple: how many rows hold it, and above that the sum of their numbers.
    weights: NDArray[np.int32]  # By tuple. 0 for an invalid one, which a row may pass through between two changes.
    losses: Ints  # By cell, the weight of the tuples that changing it would uncover.
    changed: Ints  # By cell, the step of its last change.
    rows_with: Words  # By column and level, a bitset over the rows that may change.
    first_level: Ints
    uncovered: Ints  # Tuple, set, and then the levels.
    counters: Ints
    excluded: Words  # Sorted hashes of forbidden rows.


def state_of(solver: Solver, sets: Rows, rows: Rows, excluded: Words) -> State | None:
    """None for an array too large to search."""
    sizes = solver.variables[: rows.shape[1], SIZE].copy()
    first_tuple = np.concatenate([[0], np.cumsum(np.prod(sizes[sets], axis=1))])
    if len(rows) > MAX_ROWS or first_tuple[-1] > MAX_TUPLES:
        return None
    first_level = np.concatenate([[0], np.cumsum(sizes)])
    return State(
        rows.copy(),
        sets,
        sizes,
        first_tuple,
        (np.argsort(sets.ravel(), kind="stable") // sets.shape[1]).astype(np.int32),
        np.concatenate([[0], np.cumsum(np.bincount(sets.ravel(), minlength=len(sizes)))]),
        np.zeros(first_tuple[-1], uint32),
        np.zeros(first_tuple[-1], np.int32),
        np.zeros(rows.shape, np.int64),
        np.full(rows.shape, -100),
        np.zeros((first_level[-1], len(rows) // 64 + 1), uint64),
        first_level,
        np.zeros((MAX_UNCOVERED, 2 + sets.shape[1]), np.int64),
        np.array([0, 0, 0, -1]),
        excluded,
    )


@kernel
def count_holders(solver: Solver, state: State, frozen: int) -> None:
    settle_roots(solver)
    for number in range(len(state.sets)):
        columns = state.sets[number]
        for row in range(len(state.rows)):
            index = state.first_tuple[number] + tuple_index(state.sizes, columns, state.rows[row])
            state.holders[index] += _mark_of(row)
        for index in range(state.first_tuple[number], state.first_tuple[number + 1]):
            state.weights[index] = state.holders[index] & 0xFFFF > 0
            if state.holders[index] & 0xFFFF == 1:
                _add_loss(state, state.holders[index] >> 16, columns, 1)
    for row in range(frozen, len(state.rows)):
        _toggle_row(state, row)


@inline
def _mark_of(row: int) -> uint32:
    return uint32(row << 16 | 1)


@inline
def _toggle(state: State, row: int, column: int) -> None:
    state.rows_with[state.first_level[column] + state.rows[row, column], row >> 6] ^= bit(row)


@routine
def _toggle_row(state: State, row: int) -> None:
    for column in range(state.rows.shape[1]):
        _toggle(state, row, column)


@inline
def _add_loss(state: State, row: int, columns: Row, weight: int) -> None:
    for column in columns:
        state.losses[row, column] += weight


@routine
def drop(state: State, row: int) -> None:
    for number in range(len(state.sets)):
        index = state.first_tuple[number] + tuple_index(state.sizes, state.sets[number], state.rows[row])
        _release(state, row, number, index)
    _toggle_row(state, row)
    state.counters[EFFORT] += len(state.sets)


@inline
def _release(state: State, row: int, number: int, index: int) -> None:
    holders = uint32(state.holders[index] - _mark_of(row))
    state.holders[index] = holders
    if holders & 0xFFFF == 1:
        _add_loss(state, holders >> 16, state.sets[number], state.weights[index])
    elif holders & 0xFFFF == 0 and state.weights[index] and state.counters[UNCOVERED] < MAX_UNCOVERED:
        columns, entry = state.sets[number], state.uncovered[state.counters[UNCOVERED]]
        _add_loss(state, row, columns, -state.weights[index])
        entry[0], entry[1] = index, number
        for position in range(len(columns)):
            entry[2 + position] = state.rows[row, columns[position]]
        state.counters[UNCOVERED] += 1


@inline
def _hold(state: State, row: int, number: int, index: int) -> None:
    holders = state.holders[index]
    state.holders[index] = holders + _mark_of(row)
    if holders & 0xFFFF == 1:
        _add_loss(state, holders >> 16, state.sets[number], -state.weights[index])
    elif holders & 0xFFFF == 0:
        _add_loss(state, row, state.sets[number], state.weights[index])
        last = state.counters[UNCOVERED] - 1
        for place in range(last + 1):
            if state.uncovered[place, 0] == index and last < MAX_UNCOVERED - 1:
                for field in range(state.uncovered.shape[1]):
                    state.uncovered[place, field] = state.uncovered[last, field]
                state.counters[UNCOVERED] = last
                break


@routine
def change(state: State, row: int, column: int, level: int) -> None:
    cells, sizes, sets = state.rows[row], state.sizes, state.sets
    difference = level - cells[column]
    for number in state.sets_of[state.first_set_of[column] : state.first_set_of[column + 1]]:
        index, shift = 0, 0
        for position in range(sets.shape[1]):
            other = np.uint16(sets[uint32(number), position])
            index = index * sizes[other] + cells[other]
            shift = difference if other == column else shift * sizes[other]
        index += state.first_tuple[uint32(number)]
        _hold(state, row, number, uint64(index + shift))
        _release(state, row, number, uint64(index))
    _toggle(state, row, column)
    cells[column] = level
    _toggle(state, row, column)
    state.changed[row, column] = state.counters[STEP]
    state.counters[EFFORT] += 2 * (state.first_set_of[column + 1] - state.first_set_of[column])

"""Tabu search for starters: a few rows that hold a tuple of every orbit, so that their images cover every tuple."""

from typing import NamedTuple

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from swathe.design.covering.levels import Ints, Words
from swathe.kernels.jit import inline, kernel
from swathe.kernels.streams import draw

Indices = NDArray[uint32]  # Unsigned, which spares numba a test for a negative index.
UNCOVERED, FEWEST, STEP, EFFORT = range(4)  # Entries of `Starters.counters`.
TENURE = 3


class Starters(NamedTuple):
    """A tuple's orbit is given by the orbit of its set of columns and by the pattern, or orbit, of its levels."""

    rows: Ints
    levels: int
    sets: Ints  # By orbit and shift, the columns.
    patterns: Indices  # By the index of some levels.
    links: Indices  # The sets that each column is in, one column after another: number, first orbit and place value.
    first_link: Ints
    indices: Indices  # By row and set, the index of its levels.
    holders: Indices  # By orbit.
    changed: Ints  # By cell, the step of its last change.
    counters: Ints
    random: Words


def random_starters(count: int, levels: int, sets: Ints, patterns: Ints, waived: Ints, seed: int) -> Starters:
    """Other rows will hold the tuples of the `waived` patterns."""
    orbits, shifts, strength = sets.shape
    rows = np.random.PCG64(seed).random_raw((count, sets.max() + 1)).astype(np.int64) % levels
    place_values, pattern_count = levels ** np.arange(strength)[::-1], patterns.max() + 1
    numbers, positions = np.divmod(np.argsort(sets.ravel(), kind="stable"), strength)
    links = np.column_stack([numbers, numbers // shifts * pattern_count, place_values[positions]])
    indices = rows[:, sets] @ place_values
    row_orbits = patterns[indices] + pattern_count * np.arange(orbits)[:, None]
    holders = np.bincount(row_orbits.ravel(), minlength=orbits * pattern_count)
    holders.reshape(orbits, -1)[:, waived] += 1
    uncovered = np.count_nonzero(holders == 0)
    return Starters(
        rows,
        levels,
        sets,
        patterns.astype(uint32),
        links.astype(uint32),
        np.concatenate([[0], np.cumsum(np.bincount(sets.ravel()))]),
        indices.reshape(count, -1).astype(uint32, order="C"),  # A second layout would be compiled anew.
        holders.astype(uint32),
        np.full(rows.shape, -100),
        np.array([uncovered, uncovered, 0, 0]),
        np.array([seed % 2**64], np.uint64),
    )


@kernel
def search(state: Starters, effort: int) -> bool:
    """Go on for this much more effort, counted in tuples visited. Returns whether every orbit is held."""
    limit = state.counters[EFFORT] + effort
    while state.counters[UNCOVERED] and state.counters[EFFORT] < limit:
        _step(state)
        state.counters[FEWEST] = min(state.counters[FEWEST], state.counters[UNCOVERED])
    return bool(state.counters[UNCOVERED] == 0)


@inline
def _step(state: Starters) -> None:
    """Cover one uncovered orbit, by the change of a cell that leaves the fewest others uncovered."""
    state.counters[STEP] += 1
    shifts, strength = state.sets.shape[1:]
    orbit, pattern = divmod(_uncovered_orbit(state), len(state.holders) // len(state.sets))
    tabu_since = state.counters[STEP] - 1 - draw(state.random, TENURE)
    best, fewest, ties = (-1, 0, 0), len(state.holders), 0
    for row in range(len(state.rows)):
        for shift in range(shifts):
            index, place_value = state.indices[row, orbit * shifts + shift], 1
            for position in range(strength - 1, -1, -1):
                column = state.sets[orbit, shift, position]
                for level in range(state.levels * (state.changed[row, column] < tabu_since)):
                    if state.patterns[uint32(index + (level - state.rows[row, column]) * place_value)] == pattern:
                        left = _uncovered_after(state, row, column, level)
                        ties = 1 if left < fewest else ties + (left == fewest)
                        if left <= fewest and draw(state.random, ties) == 0:
                            best, fewest = (row, column, level), left
                place_value *= state.levels
    state.counters[EFFORT] += 20 + len(state.rows) * shifts * strength * state.levels // 4
    if best[0] < 0:
        best = (
            draw(state.random, len(state.rows)),
            draw(state.random, state.rows.shape[1]),
            draw(state.random, state.levels),
        )
    _change(state, best[0], best[1], best[2])


@inline
def _uncovered_orbit(state: Starters) -> int:
    orbit, skipped = 0, draw(state.random, state.counters[UNCOVERED])
    while skipped >= 0:
        skipped -= state.holders[uint32(orbit)] == 0
        orbit += 1
    state.counters[EFFORT] += orbit // 4
    return orbit - 1


@inline
def _orbit(state: Starters, row: int, link: int, difference: int) -> uint32:
    """The orbit that a row holds in a linked set, once this is added to the linked cell."""
    index = state.indices[uint32(row), state.links[uint32(link), 0]] + difference * state.links[uint32(link), 2]
    return uint32(state.links[uint32(link), 1] + state.patterns[uint32(index)])


@inline
def _move_holders(state: Starters, row: int, column: int, old: int, new: int) -> int:
    """Returns how many more orbits are uncovered. `old` and `new` are differences from the cell's level."""
    more = 0
    for link in range(state.first_link[column], state.first_link[column + 1]):
        lost, gained = _orbit(state, row, link, old), _orbit(state, row, link, new)
        state.holders[lost] -= 1
        more += int(state.holders[lost] == 0) - int(state.holders[gained] == 0)
        state.holders[gained] += 1
    state.counters[EFFORT] += state.first_link[column + 1] - state.first_link[column]
    return more


@inline
def _uncovered_after(state: Starters, row: int, column: int, level: int) -> int:
    difference = level - state.rows[row, column]
    left: int = state.counters[UNCOVERED] + _move_holders(state, row, column, 0, difference)
    _move_holders(state, row, column, difference, 0)
    return left


@inline
def _change(state: Starters, row: int, column: int, level: int) -> None:
    difference = level - state.rows[row, column]
    state.counters[UNCOVERED] += _move_holders(state, row, column, 0, difference)
    for link in range(state.first_link[column], state.first_link[column + 1]):
        state.indices[row, state.links[link, 0]] += difference * state.links[link, 2]
    state.rows[row, column], state.changed[row, column] = level, state.counters[STEP]

"""Other arrays for the local search to start from, where that of the greedy pass leads to more rows than need be.

Each method gives rows that may have free cells, or None if it has no prospect of fewer rows than the array at hand.
"""

from typing import NamedTuple

import numpy as np

from swathe.design.covering.algebra import cut_to, shift_register_rows
from swathe.design.covering.greedy import fill, grow
from swathe.design.covering.levels import FREE, Ints, Rows
from swathe.design.covering.problem import Problem
from swathe.design.covering.propagation import Solver, solver_of
from swathe.design.covering.shrink import shrink
from swathe.design.covering.symmetry import symmetric_rows
from swathe.design.covering.tuples import row_hashes

STAGE_GROWTH = 4  # A stage has at least this many times the sets of the one before, which is thus quicker to search.
STAGE_EFFORT_PER_TUPLE = 40_000
DECISIVE_FRACTION = 0.85  # Columns that need less than this fraction of the rows are not what holds the size up.


class Goal(NamedTuple):
    fewer_than: int
    floors: Ints  # By set, the tuples to cover.
    effort: int
    seed: int


def from_shift_register(problem: Problem, goal: Goal) -> Rows | None:
    if not problem.is_plain or problem.sets.shape[1] != 3:
        return None
    built = shift_register_rows(int(problem.sizes.max()), len(problem.sizes), goal.fewer_than)
    return None if built is None else relabelled(problem, cut_to(problem.sizes, built), goal.seed)


def from_starters(problem: Problem, goal: Goal) -> Rows | None:
    if not problem.is_plain:
        return None

    def rows_for(levels: int) -> int:
        solver = solver_of(problem.network, [np.arange(size) < levels for size in problem.sizes], goal.seed)
        return len(_searched(problem, solver, problem.sets, problem.no_rows, 1, goal.effort // 50))

    built = symmetric_rows(
        int(problem.sizes.max()),
        len(problem.sizes),
        problem.sets.shape[1],
        fewer_than=goal.fewer_than,
        rows_for=rows_for,
        effort=2 * goal.effort,
        seed=goal.seed,
    )
    if built is None:
        return None
    rows = relabelled(problem, cut_to(problem.sizes, built), goal.seed)
    return grow(problem.solver(goal.seed), problem.sets, rows, 0.0)


def largest_columns_first(problem: Problem, goal: Goal) -> Rows | None:
    """A few columns with many levels often decide the size, and alone they are searched many times as fast."""
    solver, rows, last = problem.solver(goal.seed), problem.no_rows, problem.sets[:, -1]
    for end in _stage_ends(problem):
        floors = goal.floors[last < end]
        effort = min(goal.effort // 2, STAGE_EFFORT_PER_TUPLE * int(floors.sum()))
        rows = _searched(problem, solver, problem.sets[last < end], rows, int(floors.max()), effort)
        rows[:, end:-1] = FREE
        if len(rows) >= goal.fewer_than:
            return None
    return grow(solver, problem.sets, rows, 0.0) if len(rows) >= DECISIVE_FRACTION * goal.fewer_than else None


def _stage_ends(problem: Problem) -> list[int]:
    """Some of the columns at which the number of levels falls."""
    ends, sets = [], len(problem.sets)
    for end in np.flatnonzero(np.diff(problem.sizes))[::-1] + 1:
        if 1 < (inside := int(np.count_nonzero(problem.sets[:, -1] < end))) <= sets // STAGE_GROWTH:
            ends.append(int(end))
            sets = inside
    return ends[::-1]


def _searched(problem: Problem, solver: Solver, sets: Rows, start: Rows, floor: int, effort: int) -> Rows:
    """A small array for part of the problem. The rows of `start` may change."""
    rows = grow(solver, sets, start, 0.0)
    fill(solver, rows)
    rows = rows[(rows != FREE).all(axis=1)]  # The tuples of a row that only SAT can complete are covered at the end.
    return shrink(solver, sets, rows, frozen=0, floor=floor, effort=effort, excluded=row_hashes(problem.no_rows))


def relabelled(problem: Problem, built: np.ndarray, seed: int) -> Rows:
    """A construction with each column's levels permuted, so that it follows the seed and lies on no diagonal."""
    codes = {}
    for column, (name, size) in enumerate(zip(problem.names, problem.sizes, strict=True)):
        tags = np.array([(*divmod(seed % 2**30, 2**15), column, level) for level in range(size)], np.int16)
        codes[name] = np.append(np.argsort(row_hashes(tags)), FREE)[built[:, column]]
    return problem.rows_of(codes)

"""Whether a partly filled row can be completed, asked millions of times from inside kernels.

Propagation keeps every table arc-consistent, which settles the question where a group's tables form a tree; elsewhere
a bounded search follows, and what it leaves `UNKNOWN` goes to the SAT solver.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from swathe.design.covering import levels
from swathe.design.covering.levels import FREE, NO, UNKNOWN, YES, Ints, Row, Words, bit, count_levels, has, next_level
from swathe.kernels.jit import inline, routine
from swathe.space.network import Network

DEAD_ENDS = 2000

# The columns of `Solver.variables`, `.arcs` and `.groups`. Each *_TO is the end of a range in `Solver.lists`.
SIZE, WORD, WORDS, GROUP, WATCHERS, WATCHERS_TO, CHECK_COST, QUEUED, QUEUE, CURSOR, BRANCH, TRIED = range(12)
TARGET, MASKS, OTHERS, OTHERS_TO = range(4)
MEMBERS, MEMBERS_TO, FIRST_WORD, END_WORD, IS_TREE, HAS_HELPERS = range(6)
ROOT, SUPPORTED, CURRENT = range(3)  # Rows of `Solver.domains`; the search uses those after them.


class Solver(NamedTuple):
    """A flattened `Network`. An arc gives the levels of a variable that a table allows for each choice of others."""

    variables: Ints  # Columns, the padding column, helpers.
    arcs: Ints
    groups: Ints  # Linked variables. A variable in no table has GROUP -1.
    lists: Ints
    masks: Words
    domains: Words
    random: Words


def solver_of(network: Network, live: Sequence[NDArray[np.bool_]], seed: int) -> Solver:
    """`live` flags the levels of each column that can occur at all; the network's other variables are helpers."""
    columns = len(live)
    roots = [*live, np.ones(1, bool), *(np.ones(size, bool) for size in network.sizes[columns:])]
    tables = [([v + (v >= columns) for v in t.variables], t.allowed) for t in network.tables if len(t.variables) > 1]
    for table in network.tables:
        if len(table.variables) == 1:
            variable = table.variables[0] + (table.variables[0] >= columns)
            roots[variable] = roots[variable] & table.allowed
    lists: list[int] = []

    def listed(items: Sequence[int]) -> tuple[int, int]:
        lists.extend(items)
        return len(lists) - len(items), len(lists)

    arcs: list[tuple[int, ...]] = []
    masks, offset = [np.zeros(0, uint64)], 0
    watchers: list[list[int]] = [[] for _ in roots]
    linked = DisjointSet(range(len(roots)))
    for members, allowed in tables:
        for position, target in enumerate(members):
            others = [other for other in members if other != target]
            for other in others:
                watchers[other].append(len(arcs))
            linked.merge(target, members[0])
            arcs.append((target, offset, *listed(others)))
            masks.append(levels.to_words(np.moveaxis(allowed, position, -1)))
            offset += len(masks[-1])

    variables = np.zeros((len(roots), 12), np.int64)
    groups: list[tuple[int, ...]] = []
    words: list[uint64] = []
    for group in sorted(map(sorted, linked.subsets())):
        first = len(words)
        for variable in group:
            bits, number = levels.to_words(roots[variable]), len(groups) if len(group) > 1 else -1
            variables[variable, :6] = len(roots[variable]), len(words), len(bits), number, *listed(watchers[variable])
            variables[variable, CHECK_COST] = 40 * len(group) if group[-1] > columns else len(watchers[variable])
            words.extend(bits)
        if len(group) > 1:
            links = sum(len(members) - 1 for members, _ in tables if linked.connected(members[0], group[0]))
            groups.append((*listed(group), first, len(words), links == len(group) - 1, group[-1] > columns))
    domains = np.tile(np.array(words, uint64), (CURRENT + 2 + max((g[1] - g[0] for g in groups), default=0), 1))
    return Solver(
        variables,
        np.array(arcs, np.int64).reshape(-1, 4),
        np.array(groups, np.int64).reshape(-1, 6),
        np.array(lists, np.int64),
        np.concatenate(masks),
        domains,
        np.array([seed % 2**64], uint64),
    )


@inline
def _keep_only(solver: Solver, domain: Words, variable: int, level: int) -> None:
    first = solver.variables[variable, WORD]
    for word in range(solver.variables[variable, WORDS]):
        domain[first + word] &= bit(level) if word == level >> 6 else uint64(0)


@inline
def _revise(solver: Solver, domain: Words, arc: int) -> bool:
    """Drop the levels of the arc's target that nothing supports; say whether any went."""
    info, lists, supported = solver.variables, solver.lists, solver.domains[SUPPORTED]
    first, words = info[solver.arcs[arc, TARGET], WORD], info[solver.arcs[arc, TARGET], WORDS]
    start, stop = solver.arcs[arc, OTHERS], solver.arcs[arc, OTHERS_TO]
    for word in range(first, first + words):
        supported[word] = 0
    turned = start
    while turned >= start:  # An odometer over the other variables' levels.
        index = 0
        for position in range(start, stop):
            other = lists[position]
            if position >= turned:
                info[other, CURSOR] = next_level(domain, info[other, WORD], info[other, WORDS], 0)
            index = index * info[other, SIZE] + info[other, CURSOR]
        lacking = uint64(0)
        for word in range(words):
            supported[first + word] |= solver.masks[solver.arcs[arc, MASKS] + index * words + word]
            lacking |= domain[first + word] & ~supported[first + word]
        if not lacking:
            return False
        turned = start - 1
        for position in range(stop - 1, start - 1, -1):
            other = lists[position]
            info[other, CURSOR] = next_level(domain, info[other, WORD], info[other, WORDS], info[other, CURSOR] + 1)
            if info[other, CURSOR] >= 0:
                turned = position + 1
                break
    for word in range(first, first + words):
        domain[word] &= supported[word]
    return True


@inline
def _enqueue(solver: Solver, variable: int, waiting: int) -> int:
    if solver.variables[variable, QUEUED]:
        return waiting
    solver.variables[variable, QUEUED], solver.variables[waiting, QUEUE] = 1, variable
    return waiting + 1


@routine
def _propagate(solver: Solver, depth: int, waiting: int) -> bool:
    info, domain, alive = solver.variables, solver.domains[depth], True
    while waiting:
        waiting -= 1
        variable = info[waiting, QUEUE]
        info[variable, QUEUED] = 0
        for position in range(info[variable, WATCHERS], info[variable, WATCHERS_TO]):
            arc = solver.lists[position]
            if alive and _revise(solver, domain, arc):
                target = solver.arcs[arc, TARGET]
                alive = count_levels(domain, info[target, WORD], info[target, WORDS]) > 0
                waiting = _enqueue(solver, target, waiting)
    return alive


@inline
def _copy_domains(solver: Solver, group: int, source: int, target: int) -> None:
    for word in range(solver.groups[group, FIRST_WORD], solver.groups[group, END_WORD]):
        solver.domains[target, word] = solver.domains[source, word]


@routine
def restrict(solver: Solver, row: Row, group: int) -> bool:
    """Make `CURRENT` the levels that the row's cells leave open in a group. False if they clash."""
    _copy_domains(solver, group, ROOT, CURRENT)
    domain, waiting, alive = solver.domains[CURRENT], 0, True
    for position in range(solver.groups[group, MEMBERS], solver.groups[group, MEMBERS_TO]):
        variable = solver.lists[position]
        if alive and variable < len(row) and row[variable] != FREE:
            alive = has(domain, solver.variables[variable, WORD], row[variable])
            if alive:
                _keep_only(solver, domain, variable, row[variable])
                waiting = _enqueue(solver, variable, waiting)
    return bool(_propagate(solver, np.int64(CURRENT), waiting) and alive)


@routine
def settle_roots(solver: Solver) -> None:
    """Make the unrestricted domains arc-consistent, as `restrict` assumes."""
    for variable in range(len(solver.variables)):
        _enqueue(solver, variable, variable)
    _propagate(solver, np.int64(ROOT), len(solver.variables))


@inline
def _narrowest_open(solver: Solver, domain: Words, group: int) -> int:
    best, fewest = -1, 0
    for position in range(solver.groups[group, MEMBERS], solver.groups[group, MEMBERS_TO]):
        variable = solver.lists[position]
        count = count_levels(domain, solver.variables[variable, WORD], solver.variables[variable, WORDS])
        if count > 1 and (best < 0 or count < fewest):
            best, fewest = variable, count
    return best


@routine
def search(solver: Solver, group: int, row: Row, write: bool) -> int:
    """Look for a completion of `CURRENT` that keeps the row's levels where it can, and is otherwise random.

    With `write`, the completion goes into the row.
    """
    info, depth, dead_ends = solver.variables, np.int64(CURRENT + 1), 0
    _copy_domains(solver, group, CURRENT, depth)
    while True:
        variable = _narrowest_open(solver, solver.domains[depth], group)
        if variable < 0:
            break
        domain, first = solver.domains[depth], info[variable, WORD]
        level = np.int64(row[variable]) if variable < len(row) else FREE
        if level == FREE or not has(domain, first, level):
            level = levels.random_level(domain, first, info[variable, WORDS], solver.random)
        info[depth - CURRENT - 1, BRANCH], info[depth - CURRENT - 1, TRIED] = variable, level
        _copy_domains(solver, group, depth, depth + 1)
        depth += 1
        _keep_only(solver, solver.domains[depth], variable, level)
        while not _propagate(solver, depth, _enqueue(solver, variable, 0)):
            depth, dead_ends = depth - 1, dead_ends + 1
            if depth == CURRENT or dead_ends > DEAD_ENDS:
                return NO if depth == CURRENT else UNKNOWN
            variable, level = info[depth - CURRENT - 1, BRANCH], info[depth - CURRENT - 1, TRIED]
            solver.domains[depth, info[variable, WORD] + (level >> 6)] &= ~bit(level)
    for position in range(solver.groups[group, MEMBERS], solver.groups[group, MEMBERS_TO]):
        variable = solver.lists[position]
        if write and variable < len(row):
            row[variable] = next_level(solver.domains[depth], info[variable, WORD], info[variable, WORDS], 0)
    return YES


@routine
def completable(solver: Solver, row: Row, column: int) -> int:
    """Whether the cells in this column's group can be part of a valid row."""
    group = solver.variables[column, GROUP]
    if group < 0:
        return YES if has(solver.domains[ROOT], solver.variables[column, WORD], row[column]) else NO
    if not restrict(solver, row, group):
        return NO
    return YES if solver.groups[group, IS_TREE] else search(solver, group, row, np.bool_(False))


@inline
def still_valid(solver: Solver, row: Row, column: int) -> bool:
    """Whether a full row that was valid still is, now that this column has another live level."""
    info = solver.variables
    if info[column, GROUP] >= 0 and solver.groups[info[column, GROUP], HAS_HELPERS]:
        return bool(completable(solver, row, column) == YES)
    for position in range(info[column, WATCHERS], info[column, WATCHERS_TO]):
        arc, index = solver.arcs[solver.lists[position]], 0
        for other in solver.lists[arc[OTHERS] : arc[OTHERS_TO]]:
            index = index * info[other, SIZE] + row[other]
        if not has(solver.masks, arc[MASKS] + index * info[arc[TARGET], WORDS], row[arc[TARGET]]):
            return False
    return True


@inline
def all_completable(solver: Solver, row: Row, columns: Row) -> int:
    answer = YES
    for position in range(len(columns)):
        if _first_of_group(solver, columns, position):
            outcome = completable(solver, row, np.int64(columns[position]))
            if outcome == NO:
                return NO
            answer = max(answer, outcome)
    return answer


@inline
def _first_of_group(solver: Solver, columns: Row, position: int) -> bool:
    group = solver.variables[columns[position], GROUP]
    for earlier in range(position):
        if group >= 0 and solver.variables[columns[earlier], GROUP] == group:
            return False
    return True


@inline
def linked_columns(solver: Solver, columns: Row) -> bool:
    """Whether two of the columns share a group. If none do, any combination of their live levels is valid."""
    for position in range(1, len(columns)):
        if not _first_of_group(solver, columns, position):
            return True
    return False


@inline
def open_levels(solver: Solver, row: Row, column: int) -> int:
    """The row of `domains` with what propagation leaves open in this column; the row's cells must not clash."""
    group = solver.variables[column, GROUP]
    if group >= 0:
        restrict(solver, row, group)
    return CURRENT if group >= 0 else ROOT

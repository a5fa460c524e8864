"""The combinations of columns to cover, and what a set of rows covers of them."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray

from swathe.design.covering import propagation
from swathe.design.covering.levels import FREE, NO, YES, Ints, Row, Rows, Words, has
from swathe.design.covering.propagation import GROUP, IS_TREE, ROOT, SIZE, WORD, WORDS, Solver
from swathe.kernels.jit import inline, kernel, routine
from swathe.kernels.streams import word


def column_sets(groups: Iterable[tuple[Sequence[int], int]], padding: int) -> Rows:
    """Each subset of each (columns, strength) once, in rising order, padded on the left."""
    groups = list(groups)
    width = max(strength for _, strength in groups)
    blocks = []
    for columns, strength in groups:
        block = np.full((math.comb(len(columns), strength), width), padding, np.int16)
        subsets = chain.from_iterable(combinations(sorted(columns), strength))
        block[:, width - strength :] = np.fromiter(subsets, np.int16, len(block) * strength).reshape(-1, strength)
        blocks.append(block)
    return blocks[0] if len(blocks) == 1 else np.unique(np.concatenate(blocks), axis=0)


@inline
def tuple_index(sizes: Ints, columns: Row, row: Row) -> int:
    """The row's levels in these columns as one number; negative if one is free."""
    index, signs = 0, 0
    for column in columns:
        level = row[np.uint16(column)]
        index, signs = index * sizes[np.uint16(column)] + level, signs | level
    return index if signs >= 0 else -1


@inline
def write_tuple(sizes: Ints, columns: Row, index: int, row: Row) -> None:
    for position in range(len(columns) - 1, -1, -1):
        index, row[columns[position]] = divmod(index, sizes[columns[position]])


@inline
def free_cells(columns: Row, row: Row) -> None:
    for column in columns:
        row[column] = FREE
    row[-1] = 0


@inline
def tuple_count(sizes: Ints, columns: Row) -> int:
    count = 1
    for column in columns:
        count *= sizes[column]
    return count


@inline
def row_hash(row: Row) -> np.uint64:
    key = np.uint64(0)
    for level in row:
        key = word(key, level + 2)
    return key


@kernel
def row_hashes(rows: Rows) -> Words:
    keys = np.empty(len(rows), np.uint64)
    for number in range(len(rows)):
        keys[number] = row_hash(rows[number])
    return keys


@routine
def write_last_levels(solver: Solver, columns: Row, row: Row, levels: Words) -> None:
    """The levels of the last column, which is free in `row`, that propagation allows beside the row's other cells."""
    info, last = solver.variables, np.int64(columns[-1])
    domain, possible = solver.domains[ROOT], True
    if propagation.linked_columns(solver, columns):
        possible = propagation.all_completable(solver, row, columns[:-1]) != NO
        domain = solver.domains[propagation.open_levels(solver, row, last)]
    else:
        for column in columns[:-1]:
            possible &= has(domain, info[column, WORD], row[column])
    for n in range(info[last, WORDS]):
        levels[n] = domain[info[last, WORD] + n] if possible else np.uint64(0)


def tally(solver: Solver, sets: Rows, rows: Rows, examples: int) -> tuple[Ints, Ints, Ints]:
    """By combination of columns, the tuples that valid rows hold, and the others that are not known to be invalid.

    Last comes every missing tuple of `UNKNOWN` validity and this many others, each as its combination of columns, its
    index and its validity.
    """
    sizes = solver.variables[:, SIZE].copy()
    seen = np.empty(int(np.prod(sizes[sets], axis=1).max()), np.bool_)
    return _tally(solver, sizes, sets, rows, seen, examples)


@kernel
def _tally(
    solver: Solver, sizes: Ints, sets: Rows, rows: Rows, seen: NDArray[np.bool_], to_list: int
) -> tuple[Ints, Ints, Ints]:
    propagation.settle_roots(solver)
    covered, missing = np.zeros(len(sets), np.int64), np.zeros(len(sets), np.int64)
    examples, listed = np.empty((16, 3), np.int64), 0
    probe, levels = np.full(rows.shape[1], FREE, np.int16), np.empty(solver.domains.shape[1], np.uint64)
    for number in range(len(sets)):
        columns = sets[number]
        last, total = columns[-1], tuple_count(sizes, columns)
        covered[number] = _mark(seen[:total], sizes, columns, rows)
        if covered[number] == total:
            continue
        # Single columns are what tells the live levels, so those cannot be taken on trust.
        doubtful = len(columns) == 1 or propagation.linked_columns(solver, columns)
        doubtful = doubtful and not _all_trees(solver, columns)
        for prefix in range(total // sizes[last]):
            free_cells(columns, probe)
            write_tuple(sizes, columns[:-1], prefix, probe)
            write_last_levels(solver, columns, probe, levels)
            for level in range(sizes[last]):
                if seen[prefix * sizes[last] + level] or not has(levels, 0, level):
                    continue
                probe[last] = level
                validity = propagation.all_completable(solver, probe, columns) if doubtful else YES
                missing[number] += validity != NO
                if validity != NO and (validity != YES or to_list > 0):
                    if listed == len(examples):
                        examples = np.concatenate((examples, examples))
                    examples[listed, 0], examples[listed, 1] = number, prefix * sizes[last] + level
                    examples[listed, 2] = validity
                    listed, to_list = listed + 1, to_list - (validity == YES)
        free_cells(columns, probe)
    return covered, missing, examples[:listed]


@routine
def _mark(seen: NDArray[np.bool_], sizes: Ints, columns: Row, rows: Rows) -> int:
    for index in range(len(seen)):
        seen[index] = False
    for number in range(len(rows)):
        index = tuple_index(sizes, columns, rows[number])
        if index >= 0:
            seen[index] = True
    count = 0
    for flag in seen:
        count += flag
    return count


@inline
def _all_trees(solver: Solver, columns: Row) -> bool:
    for column in columns:
        group = solver.variables[column, GROUP]
        if group >= 0 and not solver.groups[group, IS_TREE]:
            return False
    return True

"""A verified covering array: the greedy pass or a construction, then local search."""

import logging
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from swathe.design.covering import drafts
from swathe.design.covering.algebra import constructions
from swathe.design.covering.greedy import fill, grow
from swathe.design.covering.holdings import MAX_ROWS
from swathe.design.covering.levels import FREE, Row, Rows
from swathe.design.covering.ordering import balanced_order
from swathe.design.covering.problem import Problem, chosen_cells, extend_valid_rows
from swathe.design.covering.propagation import Solver
from swathe.design.covering.request import groups_to_cover, overall_strength
from swathe.design.covering.shrink import favour, shrink
from swathe.design.covering.sub_models import cover_by_sub_models
from swathe.design.covering.tuples import row_hashes
from swathe.design.kinds import Covering
from swathe.errors import SwatheError
from swathe.space.expressions import Columns
from swathe.space.parameters import as_text
from swathe.space.region import Space
from swathe.space.sat import SatSolver

log = logging.getLogger(__name__)

Tuples = list[dict[int, int]]  # Each maps columns to levels.


class Strategy(NamedTuple):
    latitude: float
    effort: int
    effort_per_tuple: int  # Small spaces are solved long before the full effort is spent.
    searches_up_to: int  # Rows. Squeezing a large array would crowd it into corners of the space.
    tries_drafts: bool = False

    def effort_for(self, tuples: int) -> int:
        return min(self.effort, self.effort_per_tuple * tuples)


STRATEGIES = {
    "spread": Strategy(latitude=1.6, effort=300_000_000, effort_per_tuple=40_000, searches_up_to=10_000),
    "smallest": Strategy(
        latitude=0.0, effort=3_500_000_000, effort_per_tuple=2_000_000, searches_up_to=2**31, tries_drafts=True
    ),
}
DRAFT_DIVISOR = 6  # A draft starts near its final size, so it gets this part of the effort.


def covering_array(
    space: Space,
    design: Covering,
    seed: int,
    start: Columns | None,
    excluded: Sequence[Columns],
    *,
    as_made: Columns | None = None,
    ordered: bool = True,
) -> Columns:
    """The array as values. `start` and `excluded` hold level numbers; `start` may have free cells.

    Under constraints the greedy pass depends on the order of the rows that it extends. Runs are stored by their values,
    so the ordering must not decide which rows an extension has: it begins with `as_made`, which is `start` unordered.
    """
    problem = Problem(space, design.to_cover(space))
    in_file = dict(zip(space.names, np.array(space.start, int).reshape(-1, len(space.names)).T, strict=True))
    given, tests = problem.no_rows if start is None else problem.rows_of(start), problem.rows_of(in_file)
    if not (valid := problem.valid(given)).all():
        raise SwatheError(f"row {np.argmin(valid) + 1} of those to extend breaks a constraint; mend or remove it.")
    if not (valid := problem.valid(tests)).all():
        listed = ", ".join(map(str, np.flatnonzero(~valid) + 1))
        log.warning("Left out row(s) %s of the file's test set, which break a constraint.", listed)
    tests = tests[valid]
    rows = np.concatenate([given, tests])
    forbidden = np.concatenate([problem.no_rows, *map(problem.rows_of, excluded)])
    if np.isin(row_hashes(rows), row_hashes(forbidden)).any():
        raise SwatheError("a row to extend is also excluded; drop it from one of the two.")
    origins = _likely_origins(space, problem, given, tests, seed) if as_made is None else [problem.rows_of(as_made)]
    frozen, origin = len(rows), next((origin for origin in origins if _same_rows(origin, given)), problem.no_rows)
    rows[: len(origin)] = origin
    rows, impossible = _unordered(space, problem, design, seed, rows, forbidden)
    rows[: len(origin)] = given[: len(origin)]
    if np.isin(row_hashes(rows), row_hashes(forbidden)).any():
        raise SwatheError("a row to extend can be completed only to excluded rows; drop it from one of the two.")
    if not ordered:
        return problem.columns_of(rows)
    if impossible:
        log.warning(
            "%s combination(s) occur only in excluded rows and stay uncovered, such as %s.",
            f"{len(impossible):,}",
            problem.describe(impossible[0]),
        )
    for name, levels in problem.dead_levels().items():
        listed = ", ".join(map(as_text, levels[:20])) + (f" and {len(levels) - 20} more" if len(levels) > 20 else "")
        log.warning("Under the constraints, %s can never be %s.", name, listed)
    return problem.columns_of(balanced_order(rows, problem.sizes, problem.sets, frozen, seed))


def _same_rows(one: Rows, other: Rows) -> bool:
    return np.array_equal(np.sort(row_hashes(one)), np.sort(row_hashes(other)))


def _likely_origins(space: Space, problem: Problem, given: Rows, tests: Rows, seed: int) -> Iterator[Rows]:
    """A table does not say how it was made. These are the unordered arrays of lower strength that it may be."""
    if not len(given) or (given == FREE).any() or not (problem.network.tables or space.sub_models):
        return
    for strength in range(1, problem.sets.shape[1]):
        base = Problem(space, groups_to_cover(space, strength))
        if not base.measure(given).complete:
            break
        if np.array_equal(given, balanced_order(given, base.sizes, base.sets, len(tests), seed)):
            for objective in STRATEGIES:
                design = Covering.model_validate({"kind": "covering", "strength": strength, "objective": objective})
                yield _unordered(space, base, design, seed, tests, base.no_rows)[0]


def _unordered(
    space: Space, problem: Problem, design: Covering, seed: int, start: Rows, excluded: Rows
) -> tuple[Rows, Tuples]:
    def search(problem: Problem, start: Rows, excluded: Rows) -> Rows:
        return generate(problem, design.objective, seed, start, excluded)[0]

    if space.sub_models and not (len(start) and problem.measure(start).complete):
        strength, further = overall_strength(space, design.strength), design.further_groups
        seeds, avoided = problem.codes_of(start), problem.codes_of(excluded)
        start = problem.rows_of(cover_by_sub_models(space, strength, further, seeds, avoided, search))
    rows, impossible = generate(problem, design.objective, seed, start, excluded)
    strategy = STRATEGIES[design.objective]
    if strategy.tries_drafts and not len(start) and not problem.negatives and len(rows) <= MAX_ROWS:
        rows = _smallest_from_drafts(problem, strategy, seed, rows, excluded)
    return rows, impossible


def _smallest_from_drafts(problem: Problem, strategy: Strategy, seed: int, rows: Rows, excluded: Rows) -> Rows:
    """Only a smaller array replaces `rows`, because other rows cost their user new runs."""
    floors = problem.measure(rows).covered
    brief = strategy._replace(effort=strategy.effort_for(int(floors.sum())) // DRAFT_DIVISOR)
    for method in (drafts.from_shift_register, drafts.from_starters, drafts.largest_columns_first):
        goal = drafts.Goal(len(rows), floors, brief.effort, seed)
        if len(rows) > floors.max() and (draft := method(problem, goal)) is not None:
            finished = _finished(problem, brief, problem.solver(seed), draft, problem.no_rows, excluded)[0]
            rows = min(rows, finished, key=len)
    return rows


def generate(problem: Problem, objective: str, seed: int, start: Rows, excluded: Rows) -> tuple[Rows, Tuples]:
    """Rows that begin with `start` and share none with `excluded`, and the valid tuples that only those could hold."""
    if problem.negatives:  # A negative level would mask what the others in its row do, so those are covered first.
        start = extend_valid_rows(
            problem.positive, start, excluded, lambda part, *rows: generate(part, objective, seed, *rows)[0]
        )
    strategy, sets, solver = STRATEGIES[objective], problem.sets, problem.solver(seed)
    rows = grow(solver, sets, start, strategy.latitude)
    if not len(start) and problem.is_plain:
        built = min(constructions(problem.sizes, sets.shape[1], len(rows)), key=len, default=rows)
        rows = drafts.relabelled(problem, built, seed) if len(built) < len(rows) else rows
    return _finished(problem, strategy, solver, rows, start, excluded)


def _finished(
    problem: Problem, strategy: Strategy, solver: Solver, rows: Rows, start: Rows, excluded: Rows
) -> tuple[Rows, Tuples]:
    """Complete the rows, take out what the local search can, and verify them."""
    sets = problem.sets
    fill(solver, rows)
    for number in np.flatnonzero((rows == FREE).any(axis=1)):
        _complete(problem.sat, rows[number], chosen_cells(rows[number]), ())

    forbidden = np.sort(row_hashes(excluded))
    if len(clashes := np.flatnonzero(np.isin(row_hashes(rows[: len(start)]), forbidden))):
        sat = SatSolver(problem.network)
        for number in clashes:  # Their free cells were filled so as to make excluded rows.
            _complete(sat, rows[number], chosen_cells(start[number]), forbidden)
    rows = _without_repeats(rows, forbidden, keep=len(start))
    rows, impossible = _cover_the_rest(problem, solver, rows, excluded)
    before = problem.measure(rows)
    if len(rows) <= strategy.searches_up_to:
        effort = strategy.effort_for(int(before.valid.sum()))
        floor = int(before.covered.max())
        rows = shrink(solver, sets, rows, frozen=len(start), floor=floor, effort=effort, excluded=forbidden)
        odds = {problem.names.index(name): weights for name, weights in problem.weights.items()}
        rows = _without_repeats(favour(solver, sets, rows, odds, len(start), forbidden), forbidden, keep=len(start))

    after = problem.measure(rows)
    if (rows == FREE).any() or not problem.valid(rows).all() or (after.valid - after.covered).sum() != len(impossible):
        raise AssertionError("the covering array failed its verification; please report this as a bug in swathe")
    return rows, impossible


def _complete(sat: SatSolver, row: Row, levels: Mapping[int, int], forbidden: Container[int]) -> bool:
    """Make the row a full one that has these levels and no forbidden hash. False if there is none."""
    while (has_gaps := (row == FREE).any()) or row_hashes(row[None])[0] in forbidden:
        if not has_gaps:
            sat.forbid(row[:-1].tolist())
        if (solution := sat.solve(levels)) is None:
            return False
        row[:-1] = solution[: len(row) - 1]
    return True


def _without_repeats(rows: Rows, forbidden: np.ndarray, keep: int) -> Rows:
    keys = row_hashes(rows)
    kept = np.zeros(len(rows), bool)
    kept[np.unique(keys, return_index=True)[1]] = True
    kept &= ~np.isin(keys, forbidden)
    kept[:keep] = True
    return rows[kept]


def _cover_the_rest(problem: Problem, solver: Solver, rows: Rows, excluded: Rows) -> tuple[Rows, Tuples]:
    """Add rows for tuples that lost theirs to exclusion or that only SAT can place. Also returns those with no row."""
    missing = problem.measure(rows, examples=2**62).missing_examples
    if not missing:
        return rows, []
    added, count, impossible = np.zeros((len(missing), rows.shape[1]), np.int16), 0, []
    forbidden, sat = set(row_hashes(excluded).tolist()), SatSolver(problem.network)
    for levels in missing:
        columns, values = list(levels), list(levels.values())
        if (added[max(0, count - 1000) : count, columns] == values).all(axis=1).any():
            continue
        added[count, :-1] = FREE
        added[count, columns] = values
        fill(solver, added[count : count + 1])
        if _complete(sat, added[count], levels, forbidden):
            count += 1
        else:
            impossible.append(levels)
    return np.concatenate([rows, added[:count]]), impossible

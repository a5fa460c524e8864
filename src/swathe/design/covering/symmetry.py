"""Covering arrays with a symmetry: a few starter rows, and their images under a group that moves columns and levels.

The group shifts the columns round in cycles, and maps the levels by x -> ax + b while it leaves a few of them fixed.
These are the cover starters of Meagher and Stevens (2005) and of Lobb et al. (2012), and the affine groups of
Chateauneuf, Colbourn and Kreher (1999). Which group suits a space is hard to foresee, so they compete for the effort.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from swathe.design.covering.algebra import field, prime_power
from swathe.design.covering.levels import Ints
from swathe.design.covering.starters import FEWEST, Starters, random_starters, search
from swathe.design.covering.tuples import column_sets

MAX_SETS, MAX_TUPLES, MAX_IMAGES = 20_000, 2_000_000, 5_000_000  # Beyond these, setting up outlasts the search.
MAX_FIXED_LEVELS = 4
SPARE_COLUMNS = 2  # A longer cycle may have a starter where a shorter one has none.
ROUNDS = 10
HOPELESS = 512  # Uncovered orbits after the first round, and half as many after each of the next.


@dataclass(frozen=True)
class Shifts:
    """The columns fall into blocks of one length, and any that are left over stay in place."""

    columns: int
    length: int
    strength: int
    in_field: bool = False  # Whether a shift adds in GF(length), and not modulo the length.

    @cached_property
    def images(self) -> Ints:
        """By shift, where each column goes."""
        column, sums = np.arange(self.columns), field(self.length)[0] if self.in_field else _sums_modulo(self.length)
        moved = column - column % self.length + sums[:, column % self.length]
        return np.where(column < self.columns - self.columns % self.length, moved, column)

    @cached_property
    def sets(self) -> Ints:
        """For one set of columns from each orbit, its image under each shift."""
        sets = column_sets([(range(self.columns), self.strength)], 0)
        place_values = self.columns ** np.arange(self.strength)
        for image in self.images:
            sets = sets[sets @ place_values <= np.sort(image[sets]) @ place_values]
        return np.ascontiguousarray(self.images[:, sets].swapaxes(0, 1))


@dataclass(frozen=True)
class LevelMaps:
    """The lowest levels stay fixed. The others are shifted, and if they form a field, may be multiplied too."""

    levels: int
    fixed: int
    multipliers: int
    strength: int

    @property
    def moving(self) -> int:
        return self.levels - self.fixed

    @cached_property
    def images(self) -> Ints:
        """By map, where each level goes."""
        moving = np.arange(self.moving)
        maps = _sums_modulo(self.moving)
        if self.multipliers > 1:
            add, multiply = field(len(moving))
            powers = np.ones_like(moving)
            for _ in range(self.multipliers):
                powers = multiply[powers, moving]
            maps = add[:, multiply[powers == 1]].reshape(-1, len(moving))
        return np.column_stack([np.tile(np.arange(self.fixed), (len(maps), 1)), self.fixed + maps])

    @cached_property
    def patterns(self) -> Ints:
        """By the index of a tuple of levels, the number of its orbit."""
        tuples = np.indices((self.levels,) * self.strength).reshape(self.strength, -1)
        lowest = np.arange(tuples.shape[1])
        for image in self.images:
            lowest = np.minimum(lowest, self.levels ** np.arange(self.strength)[::-1] @ image[tuples])
        return np.unique(lowest, return_inverse=True)[1]

    def waived(self, constant_rows: bool) -> Ints:
        """The patterns of fixed levels alone, and that of constant rows. Their orbits are too short for a starter."""
        patterns = self.patterns.reshape((self.levels,) * self.strength)
        fixed = patterns[(slice(self.fixed),) * self.strength].ravel()
        return np.append(fixed, patterns.flat[-1]) if constant_rows else fixed


@dataclass(eq=False)
class Attempt:
    """The search for the starters of one group."""

    shifts: Shifts
    maps: LevelMaps
    constant_rows: bool
    fixed_rows: int  # About how many rows the tuples of fixed levels will take.
    count: int = 0
    state: Starters | None = None

    @property
    def order(self) -> int:
        return self.shifts.length * self.maps.multipliers * self.maps.moving

    def size(self, count: int) -> int:
        """The rows that this many starters give."""
        return count * self.order + self.constant_rows * self.maps.moving + self.fixed_rows

    def aim_below(self, size: int) -> bool:
        """Take as many starters as give fewer rows than this. False if they are too few to hold every pattern."""
        count = (size - 1 - self.size(0)) // self.order
        if count != self.count:
            self.count, self.state = count, None
        return count > 0 and bool(
            count * self.shifts.length > self.maps.patterns.max() - len(self.maps.waived(self.constant_rows))
        )

    def advance(self, effort: int, seed: int) -> bool:
        if self.state is None:
            maps, waived = self.maps, self.maps.waived(self.constant_rows)
            self.state = random_starters(self.count, maps.levels, self.shifts.sets, maps.patterns, waived, seed)
        return bool(search(self.state, effort))

    def shortfall(self) -> int:
        """The fewest orbits that were ever uncovered."""
        assert self.state is not None
        return int(self.state.counters[FEWEST])

    def rows(self) -> Ints:
        assert self.state is not None
        shifted = self.state.rows[:, self.shifts.images]
        rows = self.maps.images[:, shifted].reshape(-1, self.shifts.columns)
        constants = np.arange(self.maps.fixed, self.maps.levels if self.constant_rows else 0)
        return np.concatenate([rows, np.tile(constants[:, None], self.shifts.columns)])


def symmetric_rows(
    levels: int, columns: int, strength: int, *, fewer_than: int, rows_for: Callable[[int], int], effort: int, seed: int
) -> Ints | None:
    """Rows that cover all but the tuples of a few levels, for which `rows_for` that many levels are allowed.

    After each round, the half of the groups that came least near to an array drop out.
    """
    if (sets := math.comb(columns, strength)) > MAX_SETS or sets * levels**strength > MAX_TUPLES:
        return None
    # Large groups succeed soonest, which spares the small ones the easy sizes.
    attempts, best = sorted(_attempts(levels, columns, strength, cache(rows_for)), key=lambda a: -a.order), None
    for done in range(ROUNDS):
        waiting = attempts = [attempt for attempt in attempts if attempt.aim_below(fewer_than)]
        allowance = effort // ROUNDS // max(len(attempts), 1)
        while waiting:
            attempt, *waiting = waiting
            if attempt.advance(allowance, seed):
                best, fewer_than = attempt.rows()[:, :columns], attempt.size(attempt.count)
                attempts = [attempt for attempt in attempts if attempt.aim_below(fewer_than)]
                waiting = [attempt for attempt in attempts if attempt.state is None or attempt in waiting]
        nearest = sorted(attempts, key=Attempt.shortfall)[: (len(attempts) + 1) // 2]
        attempts = [attempt for attempt in nearest if attempt.shortfall() <= max(HOPELESS >> done, 3)]
    return best


def _sums_modulo(number: int) -> Ints:
    return (np.arange(number)[:, None] + np.arange(number)) % number


def _attempts(levels: int, columns: int, strength: int, rows_for: Callable[[int], int]) -> Iterator[Attempt]:
    cycles = [(columns, length) for length in range(1, columns + 1) if columns % length <= 1]
    cycles += [(columns + spare, columns + spare - still) for spare in range(1, SPARE_COLUMNS + 1) for still in (0, 1)]
    all_shifts = [Shifts(width, length, strength) for width, length in cycles]
    all_shifts += [
        Shifts(width, q, strength, True) for width, q in cycles if q > 1 and (prime_power(q) or (q, 1))[1] > 1
    ]
    for fixed in range(min(MAX_FIXED_LEVELS, levels // 2, levels - 2) + 1):
        moving = levels - fixed
        for multipliers in range(1, moving if prime_power(moving) else 2):
            if (moving - 1) % multipliers == 0 and multipliers * moving * levels**strength <= MAX_IMAGES:
                maps = LevelMaps(levels, fixed, multipliers, strength)
                for shifts, constant_rows in product(all_shifts, (False, True)):
                    yield Attempt(shifts, maps, constant_rows, rows_for(fixed) if fixed > 1 else fixed)

"""The rows of a table, sorted into runs and by time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Layout:
    rows: Integers  # Positions in the table, run after run.
    is_first: NDArray[np.bool_]  # For each of them, whether it starts a run.
    times: Floats

    @classmethod
    def row_by_row(cls, count: int) -> "Layout":
        return cls(np.arange(count), np.ones(count, bool), np.zeros(count))

    @classmethod
    def as_listed(cls, groups: Integers, times: Floats) -> "Layout":
        """A run for each group, with its rows in the table's order."""
        rows = np.argsort(groups, kind="stable")
        return cls(rows, np.diff(groups[rows], prepend=-1) != 0, times[rows])

    def __len__(self) -> int:
        return len(self.firsts)

    @cached_property
    def firsts(self) -> Integers:
        return np.flatnonzero(self.is_first)

    @cached_property
    def lasts(self) -> Integers:
        return np.append(self.firsts[1:], len(self.rows))[: len(self)] - 1

    @cached_property
    def run(self) -> Integers:
        return np.cumsum(self.is_first) - 1

    @cached_property
    def lengths(self) -> Integers:
        return self.lasts - self.firsts + 1

    @cached_property
    def position(self) -> Integers:
        return np.arange(len(self.rows)) - self.firsts[self.run]

    @cached_property
    def gaps(self) -> Floats:
        """The time from each row to the next of its run."""
        return np.diff(self.times)[~self.is_first[1:]]

    @property
    def has_common_start(self) -> bool:
        return len(set(self.times[self.firsts].tolist())) == 1

    @property
    def mostly_advances(self) -> bool:
        return bool(2 * np.count_nonzero(self.times[self.lasts] > self.times[self.firsts]) >= len(self))

    @property
    def is_evenly_spaced(self) -> bool:
        if len(self.gaps) < 2 * len(self) or not (usual := np.median(self.gaps)):
            return False
        return bool(np.isclose(self.gaps, usual, rtol=1e-3, atol=0).mean() > 0.75)

    def by_time(self) -> "Layout":
        if (self.gaps >= 0).all():
            return self
        order = np.lexsort([self.times, self.run])
        return Layout(self.rows[order], self.is_first, self.times[order])

    def split_before(self, starts: NDArray[np.bool_]) -> "Layout":
        """`starts` has an entry for each row but the first."""
        return Layout(self.rows, self.is_first | np.append(True, starts), self.times)

    def keeping(self, kept: NDArray[np.bool_]) -> "Layout":
        return Layout(self.rows[kept], np.diff(self.run[kept], prepend=-1) != 0, self.times[kept])

    def with_restarts(self) -> "Layout":
        """Where a group has some time twice it may hold several runs, each starting where the time falls back."""
        ordered = self.by_time()
        return ordered if (ordered.gaps > 0).all() else self.split_before(np.diff(self.times) < 0)

"""Exact answers about a constraint network, from a SAT solver."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from pysat.card import CardEnc, EncType
from pysat.solvers import Solver

from swathe.space.network import Network, Table


class SatSolver:
    """One boolean a level of each variable."""

    def __init__(self, network: Network) -> None:
        self._first = np.cumsum([1, *network.sizes])
        self._solver = Solver(name="cadical195")
        top = int(self._first[-1]) - 1
        for start, stop in zip(self._first[:-1], self._first[1:], strict=True):
            exactly_one = CardEnc.equals(list(range(start, stop)), top_id=top, encoding=EncType.seqcounter)
            self._solver.append_formula(exactly_one.clauses)
            top = max(top, exactly_one.nv)
        for table in network.tables:
            for position in range(len(table.variables) if len(table.variables) == 2 else 1):
                self._solver.append_formula(self._supports(table, -1 - position))

    def _supports(self, table: Table, position: int) -> Iterable[list[int]]:
        """For each choice of the other variables: not that choice, or else a level that goes with it."""
        others = list(table.variables)
        first = self._first[others.pop(position)]
        allowed = np.moveaxis(table.allowed, position, -1)
        for choice in np.argwhere(~allowed.all(-1)):
            yield [
                *(-self._first[others] - choice).tolist(),
                *(first + np.flatnonzero(allowed[tuple(choice)])).tolist(),
            ]

    def forbid(self, row: Sequence[int]) -> None:
        """Rule out one choice of levels for the leading variables."""
        self._solver.add_clause([-int(self._first[variable] + level) for variable, level in enumerate(row)])

    def solve(self, levels: Mapping[int, int]) -> list[int] | None:
        """A level for every variable, agreeing with the given ones; None if there is no such solution."""
        if not self._solver.solve([int(self._first[variable] + level) for variable, level in levels.items()]):
            return None
        true = np.array([literal for literal in self._solver.get_model() if 0 < literal < self._first[-1]])
        return list((true - self._first[:-1]).tolist())

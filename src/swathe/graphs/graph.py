"""A simple undirected graph whose nodes have numbers and keep their names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swathe.errors import SwatheError, counted

MAX_NODES, MAX_ARCS = 2**28, 2**31 - 1
AS_FLOAT = re.compile(r"-?[0-9]{1,15}\.0+|-?[0-9](\.[0-9]+)?[eE]\+(0?[0-9]|1[0-4])")
Nodes = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Graph:
    """A simple undirected graph, as `swathe.read_graph` gives it.

    Attributes
    ----------
    starts, neighbours : ndarray
        The neighbours of node v are `neighbours[starts[v] : starts[v + 1]]`, in rising order.
    names : ndarray
        Each node's name, by its number. `numbers_of` is the reverse.
    notes : tuple of str
        What was dropped or ignored on reading.
    other_names : tuple of ndarray
        Further namings of all nodes, such as a file's ids beside its labels.

    Examples
    --------
    >>> import networkx, swathe
    >>> graph = swathe.read_graph(networkx.path_graph("cab"))
    >>> graph, graph.degrees.tolist(), graph.numbers_of(["c", "a"]).tolist()
    (Graph(3 nodes, 2 edges), [2, 1, 1], [2, 0])
    """

    starts: Nodes
    neighbours: Nodes
    names: NDArray[Any]
    notes: tuple[str, ...] = ()
    other_names: tuple[NDArray[Any], ...] = ()

    @property
    def node_count(self) -> int:
        return len(self.starts) - 1

    @property
    def edge_count(self) -> int:
        return len(self.neighbours) // 2

    @cached_property
    def degrees(self) -> Nodes:
        return np.diff(self.starts)

    @property
    def owners(self) -> Nodes:
        """For each entry of `neighbours`, the node that it is a neighbour of."""
        return np.repeat(np.arange(self.node_count, dtype=np.int32), self.degrees)

    @cached_property
    def edges(self) -> Nodes:
        """Each once, with the lower node first."""
        owners = self.owners
        return np.column_stack([owners, self.neighbours])[owners < self.neighbours]

    @property
    def adjacency(self) -> sparse.csr_array:
        entries = np.ones(len(self.neighbours), np.int32)
        return sparse.csr_array((entries, self.neighbours, self.starts), (self.node_count,) * 2)

    def numbers_of(self, names: Iterable[Any]) -> Nodes:
        wanted = np.asarray(names if isinstance(names, np.ndarray) else list(names))
        problems = []
        for known, order in self._sorted_namings:
            if known.dtype.kind == "i":
                values = wanted if wanted.dtype.kind in "iuf" else np.array([_number_or_nan(name) for name in wanted])
            else:
                values = wanted.astype(str)
            places = np.searchsorted(known, values).clip(max=len(known) - 1)
            if not (unknown := known[places] != values).any():
                return order[places]
            problem = f"the graph has no node '{wanted[unknown][0]}'; its names run from {known[0]} to {known[-1]}."
            problems.append((unknown.sum(), problem))
        raise SwatheError(min(problems, key=lambda counted: counted[0])[1])

    @cached_property
    def _sorted_namings(self) -> list[tuple[NDArray[Any], Nodes]]:
        namings = (names if names.dtype.kind == "i" else names.astype(str) for names in (self.names, *self.other_names))
        orders = ((names, np.argsort(names, kind="stable").astype(np.int32)) for names in namings)
        return [(names[order], order) for names, order in orders]

    def __repr__(self) -> str:
        return f"Graph({self.node_count:,} nodes, {self.edge_count:,} edges)"


def plain_name(name: Any) -> str:
    """A node's, state's or run's name, with a whole number that was saved as 7.0 or 1e+05 in plain digits."""
    text = str(name)
    return str(int(float(text))) if AS_FLOAT.fullmatch(text) and float(text) % 1 == 0 else text


def _number_or_nan(name: Any) -> float:
    return float(name) if plain_name(name).removeprefix("-").isdecimal() else np.nan


def graph_of(
    sources: NDArray[Any],
    targets: NDArray[Any],
    names: NDArray[Any],
    notes: Sequence[str] = (),
    *,
    mirrored: bool = False,
) -> Graph:
    """From node numbers. `mirrored` says that the source lists each edge in both directions as a matter of form."""
    count = len(names)
    if not 0 < count <= MAX_NODES or 2 * len(sources) > MAX_ARCS:
        raise SwatheError(f"a graph has 1 to {MAX_NODES:,} nodes and at most {MAX_ARCS // 2:,} edges.")
    plain = sources != targets
    arcs = sparse.csr_array((np.ones(plain.sum(), bool), (sources[plain], targets[plain])), (count, count))
    both = arcs + arcs.T
    both.sort_indices()
    merged = (arcs.nnz if mirrored else 2 * arcs.nnz) - both.nnz
    repairs = {
        ("self-loop", "dropped"): (~plain).sum(),
        ("duplicate edge", "dropped"): (plain.sum() - arcs.nnz) // (1 + mirrored),
        ("edge", "listed in both directions kept once"): max(merged, 0) // 2,
        ("one-way edge", "made undirected"): max(-merged, 0),
    }
    remarks = [f"{counted(number, what)} {fate}" for (what, fate), number in repairs.items() if number]
    if names.dtype.kind == "U":
        folded = [unicodedata.normalize("NFKC", name).casefold().strip(". ") for name in names.tolist()]
        if (most := Counter(folded).most_common(1)[0])[1] > 1:
            alike = " and ".join(f"'{name}'" for name in names[np.array(folded) == most[0]][:2])
            remarks.append(f"nearly equal names, such as {alike}, kept as different nodes")
    return Graph(both.indptr.astype(np.int32), both.indices.astype(np.int32), names, (*remarks, *notes))

"""Runs of a network model: whole, in parts within one process, or with a part on each MPI rank."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from swathe.errors import ImpossibleSettingError, SwatheError
from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.methods import TOPOLOGIES
from swathe.graphs.partitions import partition_of
from swathe.graphs.traces import Trace
from swathe.kernels.jit import Compiled
from swathe.models.networks import engine
from swathe.models.networks.engine import Law, Rank
from swathe.models.networks.fault import Fault
from swathe.models.networks.parts import Part, split

Params = Mapping[str, Any]


class Rule(NamedTuple):
    series: Sequence[str]  # A name for each state.
    law: Callable[[Params, Part, float, np.uint64, int], Law]  # Given the rate's factor, the seed and the top degree.
    advance: Compiled
    peak_of_new: bool = False


def graph_for(params: Params) -> Graph:
    given = params["graph"]
    if isinstance(given, Graph):
        return given
    if isinstance(given, str) and given in TOPOLOGIES:
        return _generated(given, *(params[name] for name in ("nodes", "degree", "rewiring", "graph_seed")))
    from swathe.graphs.reading import read_graph

    if isinstance(given, str | os.PathLike) and os.path.isfile(given):
        return _read(os.path.abspath(given), os.stat(given).st_ctime_ns)
    return read_graph(given)


@lru_cache(maxsize=8)
def _generated(*arguments: Any) -> Graph:
    from swathe.graphs.generators import generate

    return generate(*arguments)


@lru_cache(maxsize=8)
def _read(path: str, changed: int) -> Graph:
    from swathe.graphs.reading import read_graph

    return read_graph(path)


class _Worker:
    """One part during one run."""

    def __init__(self, part: Part, parts: int, steps: int, top_degree: int, mixed_until: float) -> None:
        size = len(part.nodes)
        self.part, self._mixed_until, self._late = part, mixed_until * size, np.zeros(0, np.int32)
        self.rank = Rank(
            np.zeros(size + len(part.halo), np.uint16 if top_degree < 2**14 else np.uint32),  # For the cache's sake.
            np.empty(size + 2 * (engine.SPAN + engine.LANES), np.int32),
            np.empty(size + 1, np.int64),
            np.zeros(-(-size // 64), np.uint64),
            np.empty(2 * size + 1, np.int32),
            np.zeros(steps + 1, np.int64),
            np.zeros((steps + 1, 3), np.int64),
        )
        sizes = np.bincount(part.watchers[:, 0], minlength=parts)
        self._outbox, self._starts, self._ends = np.empty(sizes.sum(), np.int32), np.cumsum(sizes) - sizes, sizes
        self._stale, self._was_mixed = bool(part.late.any()), False

    def mixed_exposure(self, step: int) -> float:
        """Negative unless the rank is still simulated as well mixed."""
        if not self._mixed_until:
            return -1.0
        size = len(self.part.nodes)
        mixed = size - self.rank.totals[step - 1, 0] < self._mixed_until
        if mixed or self._was_mixed:
            self.rank.awake[:] = np.packbits(np.arange(64 * len(self.rank.awake)) < size, bitorder="little").view(
                np.uint64
            )
        self._was_mixed = mixed
        return int((self.rank.conditions[:size] >> 2).sum()) / size if mixed else -1.0

    def letters(self, step: int) -> dict[int, Nodes]:
        """For each peer, this step's changes of the nodes in its halo."""
        changes = self.rank.changes[self.rank.ends[step - 1] if step else 0 : self.rank.ends[step]]
        engine.post(self.part, changes, self._outbox, self._starts, self._ends)
        return {peer: self._outbox[self._starts[peer] : self._ends[peer]] for peer in self.part.peers.tolist()}

    def read(self, letters: Sequence[Nodes], step: int) -> None:
        changes = np.concatenate([self._late[:0], *letters])
        if self._stale and step:
            late = self.part.late[(changes >> 2) - len(self.part.nodes)]
            changes, self._late = np.concatenate([self._late, changes[~late]]), changes[late]
        if len(changes):
            engine.receive(self.part, self.rank, changes)

    def changes(self) -> tuple[Nodes, Nodes, np.ndarray]:
        ends = self.rank.ends
        changes = self.rank.changes[: ends[-1]]
        steps = np.repeat(np.arange(len(ends), dtype=np.int32), np.diff(ends, prepend=0))
        return steps, self.part.nodes.take(changes >> 2), changes.astype(np.uint8) & 3


class Network:
    """A graph, split once for any number of runs.

    With an MPI communicator, every rank makes the same calls. Only rank 0 loads the graph, and it alone gets traces.
    """

    def __init__(self, load: Callable[[], Graph], partition: Any, parts: int, fault: Fault, comm: Any = None) -> None:
        self._fault, self._comm, self._count = fault, comm, parts
        made: list[Part] = []

        def prepare() -> tuple[int, int]:
            self._graph = graph = load()
            made.extend(split(graph, partition_of(graph, partition, parts), parts, fault))
            return graph.node_count, int(graph.degrees.max())

        self._nodes, self._top_degree = self._at_root(prepare)
        self._parts = {comm.rank: comm.scatter(made or None)} if comm else dict(enumerate(made))

    def _at_root(self, work: Callable[[], Any]) -> Any:
        """Every rank gets the result, or the error."""
        if not self._comm:
            return work()
        try:
            result = None if self._comm.rank else work()
        except SwatheError as error:
            result = error
        if isinstance(result := self._comm.bcast(result), SwatheError):
            raise result
        return result

    def run(self, rule: Rule, params: Params, seed: int, trace: bool) -> dict[str, Any]:
        steps, stream, fault = params["steps"], np.uint64(seed), self._fault
        initial = self._at_root(lambda: self._initial(params, stream))
        workers, laws = {}, {}
        for number, part in self._parts.items():
            workers[number] = _Worker(
                part, self._count, steps, self._top_degree, fault.well_mixed * (number == self._count - 1)
            )
            laws[number] = rule.law(params, part, 1 + fault.scaled_rate, stream, self._top_degree)
            places = np.searchsorted(part.nodes, initial)
            inside = places < len(part.nodes)
            places = places[inside][part.nodes[places[inside]] == initial[inside]]
            engine.begin(part, workers[number].rank, places.astype(np.int32))
        for step in range(1, steps + 1):
            if self._count > 1:
                self._exchange(workers, step - 1)
            for number, worker in workers.items():
                rule.advance(worker.part, worker.rank, laws[number], stream, step, worker.mixed_exposure(step))

        totals = np.sum([worker.rank.totals for worker in workers.values()], axis=0)
        totals = self._comm.allreduce(totals) if self._comm else totals
        curve = np.diff(totals[:, 1], prepend=0) if rule.peak_of_new else totals[:, 1]
        outputs = {"final_size": 1 - totals[-1, 0] / self._nodes, "peak": curve.max(), "peak_step": curve.argmax()}
        return (
            outputs
            | dict(zip(rule.series, totals.T, strict=False))
            | {"trace": self._trace(workers, steps) if trace else None}
        )

    def _initial(self, params: Params, seed: np.uint64) -> Nodes:
        given = params["initial"]
        if not isinstance(given, Real):
            try:
                return np.unique(self._graph.numbers_of(given)).astype(np.int32)
            except SwatheError as error:
                raise ImpossibleSettingError(f"initial: {error}") from None
        if (count := int(float(given))) > self._nodes:
            raise ImpossibleSettingError(f"initial: the graph has only {self._nodes:,} nodes, not {count:,}.")
        if params["initial_choice"] == "degree":
            return np.sort(np.argsort(-self._graph.degrees, kind="stable")[:count]).astype(np.int32)
        return np.flatnonzero(engine.random_nodes(count, self._nodes, seed)).astype(np.int32)

    def _exchange(self, workers: Mapping[int, _Worker], step: int) -> None:
        letters = {number: worker.letters(step) for number, worker in workers.items()}
        for number, worker in workers.items():
            if self._comm:
                worker.read(_swap(self._comm, letters[number], len(worker.part.halo)), step)
            else:
                worker.read([letters[peer][number] for peer in letters[number]], step)

    def _trace(self, workers: Mapping[int, _Worker], steps: int) -> Trace | None:
        pieces = [worker.changes() for worker in workers.values()]
        if self._comm and not (pieces := self._comm.gather(pieces[0])):
            return None
        if len(pieces) == 1:
            return Trace((steps + 1, self._nodes), *pieces[0])
        columns = list(map(np.concatenate, zip(*pieces, strict=True)))
        order = np.lexsort(columns[1::-1])
        return Trace((steps + 1, self._nodes), *(column[order] for column in columns))


def _swap(comm: Any, letters: Mapping[int, Nodes], most: int) -> list[Nodes]:
    from mpi4py import MPI

    inboxes, statuses = [np.empty(most, np.int32) for _ in letters], [MPI.Status() for _ in range(2 * len(letters))]
    requests = [comm.Irecv(inbox, peer) for peer, inbox in zip(letters, inboxes, strict=True)]
    requests += [comm.Isend(letter, peer) for peer, letter in letters.items()]
    while not MPI.Request.Testall(requests, statuses):
        os.sched_yield()  # MPI's own waiting would starve a peer that shares this core.
    return [inbox[: status.Get_count(MPI.INT32_T)] for inbox, status in zip(inboxes, statuses, strict=False)]


@lru_cache(maxsize=4)
def local_network(graph: Graph, partition: Any, parts: int, fault: Fault) -> Network:
    return Network(lambda: graph, partition, parts, fault)

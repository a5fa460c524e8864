"""What is measured of each run: how far it strays from the pooled law, in many groups of node-steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.traces import Trace
from swathe.verification import scans
from swathe.verification.law import walk_of
from swathe.verification.scans import Events, Floats, Law

SHOWN_STATES, PERIODS = 6, 10
GUESSED_PARTS = (2, 3, 4, 6, 8)
MAX_NODE_COLUMNS = 400_000


class Grouping(NamedTuple):
    family: str
    phrases: Sequence[str]  # For each group, what follows "nodes in state S".
    of: Callable[[Events], NDArray[np.integer]]


class Measured(NamedTuple):
    """By run and column: a sum that is near 0 under the law, its variance, and for transitions the number expected."""

    sums: NDArray[np.float32]
    variances: NDArray[np.float32]
    expected: NDArray[np.float32]


def _doublings(values: NDArray[np.integer]) -> NDArray[np.int64]:
    """0, 1, 2 to 3, 4 to 7, and so on, up to 128 or more."""
    return np.minimum(np.frexp(values)[1], 8)


DOUBLINGS = ["0", "1", *(f"{2**n} to {2 ** (n + 1) - 1}" for n in range(1, 7)), "128 or more"]


@dataclass
class Survey:
    graph: Graph
    ranks: Nodes | None
    states: Sequence[str]
    law: Law
    steps: int  # Of the longest run.
    _room: int = field(default=2**16, init=False)

    @cached_property
    def transitions(self) -> NDArray[np.int64]:
        """The pairs of a state and another that follows it in some open cell."""
        owners = np.nonzero(self.law.cell_of >= 0)[0]
        cells, afters = np.nonzero(self.law.chances * self.law.open[:, None])
        pairs = np.unique(np.column_stack([owners[cells], afters]), axis=0)
        return pairs[pairs[:, 0] != pairs[:, 1]]

    @cached_property
    def periods(self) -> NDArray[np.int64]:
        """The first step of each; step 1 is one of its own."""
        return np.unique(np.append(1, np.arange(PERIODS) * self.steps // PERIODS))

    @cached_property
    def groupings(self) -> list[Grouping]:
        nodes, ends = self.graph.node_count, [*self.periods[1:], self.steps]
        found = [
            Grouping("rates", [""], lambda e: np.zeros(len(e.nodes), int)),
            Grouping(
                "steps",
                [f"in steps {a + 1} to {b}" for a, b in zip(self.periods, ends, strict=True)],
                lambda e: np.searchsorted(self.periods, e.steps, "right") - 1,
            ),
            Grouping("steps", ["in odd steps", "in even steps"], lambda e: e.steps % 2),
            Grouping(
                "degrees",
                [f"with degree {text}" for text in DOUBLINGS],
                lambda e: _doublings(self.graph.degrees[e.nodes]),
            ),
            Grouping("history", [f"for {text} earlier steps" for text in DOUBLINGS], lambda e: _doublings(e.dwells)),
            Grouping("contexts", [f"in one context ({cell})" for cell in range(len(self.law.open))], lambda e: e.cells),
        ]
        if self.ranks is not None:
            ranks = self.ranks
            found.append(
                Grouping("ranks", [f"on rank {rank}" for rank in range(ranks.max() + 1)], lambda e: ranks[e.nodes])
            )
        for parts in (2, 4, 8) if self.ranks is None else ():
            phrases = [f"numbered {-(-n * nodes // parts)} to {-(-(n + 1) * nodes // parts) - 1}" for n in range(parts)]
            found.append(Grouping("ranks", phrases, lambda e, parts=parts: e.nodes.astype(np.int64) * parts // nodes))  # type: ignore[misc]
        for kind, name in enumerate(self.states[:SHOWN_STATES]):
            found += self._by_neighbours(kind, name)
        return found

    def _by_neighbours(self, kind: int, name: str) -> list[Grouping]:
        found = [
            Grouping(
                "exposure",
                [f"with {text} neighbour(s) in state {name}" for text in DOUBLINGS],
                lambda e: _doublings(e.now[:, kind]),
            ),
            Grouping(
                "timing",
                [f"whose neighbours in state {name} have just {how}" for how in ("fallen", "stayed", "risen")],
                lambda e: 1 + np.sign(e.lately[:, kind]),
            ),
            Grouping(
                "timing",
                [f"whose neighbours in state {name} {how} in the same step" for how in ("fall", "stay", "rise")],
                lambda e: 1 + np.sign(e.meanwhile[:, kind]),
            ),
        ]
        phrases = [f"with {how} neighbour in state {name} on another rank" for how in ("no", "a")]
        return found + [Grouping("boundary", phrases, lambda e: np.sign(e.foreign[:, kind]))] * (self.ranks is not None)

    @cached_property
    def _first_groups(self) -> NDArray[np.int64]:
        return np.cumsum([0, *(len(grouping.phrases) for grouping in self.groupings)])

    @cached_property
    def _rankings(self) -> list[NDArray[np.int64]]:
        count = self.graph.node_count
        return (
            [np.arange(count) * n // count for n in GUESSED_PARTS]
            if self.ranks is None
            else [self.ranks.astype(np.int64)]
        )

    @cached_property
    def _locals(self) -> list[NDArray[np.int64]]:
        """For each way to split the nodes, their numbers within their ranks."""
        return [
            ranks.argsort(kind="stable").argsort() - np.searchsorted(np.sort(ranks), ranks) for ranks in self._rankings
        ]

    @cached_property
    def dependences(self) -> list[str]:
        splits = ["ranks"] if self.ranks is not None else [f"{parts} blocks of nodes" for parts in GUESSED_PARTS]
        turns = ["the same place", *["the same turn"] * 3]
        return ["all nodes", *(f"nodes that have {turn} within their {split}" for split in splits for turn in turns)]

    def measure(self, run: Trace) -> tuple[dict[str, Measured], NDArray[np.float32]]:
        """Blocks of statistics by name, and each arc's evidence of being lost."""
        dense, events, evidence = self._events(run)
        states, afters = dense[events.steps, events.nodes], dense[events.steps + 1, events.nodes]
        kinds = np.full((len(self.states),) * 2, -1, np.int32)
        kinds[tuple(self.transitions.T)] = np.arange(len(self.transitions))
        groups = np.array(
            [first + own.of(events) for first, own in zip(self._first_groups, self.groupings, strict=False)], np.int32
        )
        found = {}
        node_kinds = kinds if len(self.transitions) * self.graph.node_count <= MAX_NODE_COLUMNS else kinds.clip(max=0)
        for name, own, numbers, size in (
            ("groups", groups.T.copy(), kinds, self._first_groups[-1]),
            ("nodes", events.nodes[:, None], node_kinds, self.graph.node_count),
        ):
            sums = np.zeros((numbers.max() + 1, size, 3))
            scans.add_residuals(own, events.cells, states, afters, self.law.chances, numbers, sums)
            found[name] = Measured(*sums.reshape(-1, 3).T.astype(np.float32))
        staying = self.law.chances[events.cells, states]
        residuals, variances = staying - (states == afters), staying * (1 - staying)
        found["dependence"] = self._dependence(events, states, residuals, variances)
        found["offsets"] = self._offsets(events, residuals, variances)
        return found | self._plain(dense), evidence

    def _events(self, run: Trace) -> tuple[scans.States, Events, NDArray[np.float32]]:
        shown = min(len(self.states), SHOWN_STATES)
        ranks = np.zeros(self.graph.node_count, np.int32) if self.ranks is None else self.ranks
        while True:
            walk, evidence = (
                walk_of(self.graph, run, len(self.states)),
                np.zeros(len(self.graph.neighbours), np.float32),
            )
            events = Events(*np.empty((4, self._room), np.int32), *np.empty((4, self._room, shown), np.int32))
            if (count := scans.list_events(walk, self.law, ranks, events, evidence)) >= 0:
                return walk.states, Events(*(own[:count] for own in events)), evidence
            self._room *= 4

    def _dependence(self, events: Events, states: scans.States, residuals: Floats, variances: Floats) -> Measured:
        """Ranks that draw the same numbers make events coincide, by a node's place in its rank or by its turn."""
        found = np.zeros((len(self.dependences), 2), np.float32)
        if len(residuals):
            steps, one_lane = events.steps.astype(np.int64), np.zeros(len(states), np.int64)
            keys = [steps]
            for ranks, places in zip(self._rankings, self._locals, strict=True):
                keys.append(steps * (places.max() + 1) + places[events.nodes])
                ways = ((one_lane, True), (states.astype(np.int64), True), (one_lane, False))
                keys += [scans.turn_keys(events.steps, ranks[events.nodes], *way) for way in ways]
            found[:] = [scans.coincidence(own, residuals, variances) for own in keys]
        return Measured(found[:, 0], found[:, 1], 0 * found[:, 0])

    def _offsets(self, events: Events, residuals: Floats, variances: Floats) -> Measured:
        """For each difference of node numbers up to half, the products of residuals within a step."""
        count = self.graph.node_count
        size, ends = (
            fft.next_fast_len(count + count // 2, real=True),
            np.searchsorted(events.steps, np.arange(self.steps + 1)),
        )
        found = np.zeros((2, count // 2), np.float32)
        for row, values, stride in ((0, residuals, 1), (1, variances, 4)):  # A quarter of the steps gives the variance.
            busy, power = np.flatnonzero(np.diff(ends) > 1)[::stride], np.zeros(size // 2 + 1)
            for block in np.array_split(busy, len(busy) * size // 2**21 + 1):
                field = np.zeros((len(block), size), np.float32)
                for line, step in zip(field, block.tolist(), strict=True):
                    line[events.nodes[ends[step] : ends[step + 1]]] = values[ends[step] : ends[step + 1]]
                power += (np.abs(fft.rfft(field)) ** 2).sum(axis=0)
            found[row] = stride * fft.irfft(power, size)[1 : count // 2 + 1]
        return Measured(found[0], found[1].clip(0), 0 * found[0])

    def _plain(self, dense: scans.States) -> dict[str, Measured]:
        """Counts that need no law: the curves, with a run's last states carried on, and where each state starts."""
        kinds = range(len(self.states))
        curves = np.array([np.count_nonzero(dense == kind, axis=1) for kind in kinds], np.float32)
        curves = np.pad(curves, ((0, 0), (0, self.steps + 1 - len(dense))), mode="edge").ravel()
        starts = np.array([dense[0] == kind for kind in kinds[:SHOWN_STATES]], np.float32).ravel()
        return {name: Measured(own, 0 * own, 0 * own) for name, own in (("curves", curves), ("starts", starts))}

"""Whether runs stop while their nodes could still change.

A run may end because it is at rest, a table of changes ends at its last change, and an array may repeat its last states
to fill its steps. So each run is judged from its last change on, as if it had stood still from there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swathe.graphs.graph import Graph
from swathe.graphs.traces import Trace
from swathe.kernels.jit import kernel
from swathe.verification.context import NEIGHBOURS
from swathe.verification.law import Law, place_of
from swathe.verification.runs import each_run
from swathe.verification.walk import Floats, Walk, reach, walk_of

ECHO = 2  # Steps in which neighbours may still respond to the last change.
LONG_SILENCE = 5  # Steps.
ALIVE = 0.01  # Changes a step. A law that is learnt from finite runs is seldom exactly 0.
MARGIN = 3  # Over what the other side's runs show, which is how far the law can be off.
IMPOSSIBLE = 20  # Changes that were due. If the law is right, none of them comes once in 500 million runs.
DRIVING = 0.98  # A state that is present at this fraction of all changes drives them, as the infected do.


class Ending(NamedTuple):
    last_change: int
    last_step: int
    due: float  # The changes that the law expects between the last change of this run and that of any run.
    rate: float  # The changes a step that it expects once the last change has died away.


class Endings:
    def __init__(self, graph: Graph, runs: Sequence[Trace], law: Law) -> None:
        self._graph, self._runs, self._law = graph, runs, law
        self.horizon = max(int(run.steps[-1]) for run in runs)
        self._resumes = any((np.diff(run.steps) > 1).any() for run in runs)
        self.endings = list(each_run(self._ending, runs, graph))

    @property
    def due(self) -> Floats:
        """By run. It does not depend on how the run's end is recorded, so runs can be relabelled."""
        return np.array([ending.due for ending in self.endings])

    def _ending(self, run: Trace) -> Ending:
        last_change, last_step = int(run.steps[-1]), run.shape[0] - 1
        if last_change == self.horizon and last_step < last_change + LONG_SILENCE:
            return Ending(last_change, last_step, 0, 0)
        steps = max(self.horizon, last_change + LONG_SILENCE)
        still = Trace((steps + 1, run.shape[1]), run.steps, run.nodes, run.states)
        rates = _rates_from(last_change, walk_of(self._graph, still, len(self._law.features)), self._law)
        # Where no run ever goes on after a quiet step, as in a cascade, neighbours cannot be trusted to restart one.
        rates[ECHO:, 1] *= self._resumes
        totals = rates.sum(axis=1)
        return Ending(last_change, last_step, totals[: self.horizon - last_change].sum(), totals[ECHO:].max())

    def cut_short(self, side: range, marked: Sequence[bool]) -> list[int]:
        """The runs of one side that surely stop early, where the other side's runs show nothing of the kind.

        `marked` says of each run whether its end is recorded, and not just the last row of a table of changes.
        """
        others = [(ending, marked[n]) for n, ending in enumerate(self.endings) if n not in side]
        quiet = [e for e, _ in others if e.last_step < self.horizon or e.last_step >= e.last_change + LONG_SILENCE]
        least_rate = max([ALIVE, *(MARGIN * ending.rate for ending in quiet)])
        least_due = IMPOSSIBLE + MARGIN * max(ending.due for ending, _ in others)
        # Both simulators may stop by a rule of their own, such as at a peak.
        others_stop = any(is_marked and e.last_step < self.horizon and e.rate > ALIVE for e, is_marked in others)

        def stops(number: int) -> bool:
            ending = self.endings[number]
            broken_off = marked[number] and ending.last_step < self.horizon and ending.rate > least_rate
            return (broken_off and not others_stop) or ending.due > least_due

        if not (suspects := list(filter(stops, side))):
            return []
        driving = self._driving_states()
        return [number for number in suspects if not (driving & self._died_out(self._runs[number])).any()]

    def _counts(self, run: Trace) -> np.ndarray:
        """The nodes, by step and state."""
        state_count = len(self._law.features)
        return np.array([np.bincount(states, minlength=state_count) for states in run.until(run.steps[-1]).frames()])

    def _died_out(self, run: Trace) -> np.ndarray:
        counts = self._counts(run)
        return counts.any(axis=0) & (counts[-1] == 0)

    def _driving_states(self) -> np.ndarray:
        """When one of these dies out, a simulator may rightly stop, whatever the law makes of it."""
        present, total = np.zeros(len(self._law.features)), 0
        for run in self._runs:
            changes = np.bincount(run.steps)[1:]
            present, total = present + changes @ (self._counts(run)[:-1] > 0), total + changes.sum()
        return present >= DRIVING * total


@kernel
def _rates_from(first: int, walk: Walk, law: Law) -> Floats:
    """The changes that the law expects in each step from `first` on: those that need no neighbour, and the others."""
    rates, social = np.zeros((len(walk.ends) - 2 - first, 2)), np.zeros(len(law.features), np.bool_)
    for state in range(len(social)):
        for row in law.features[state]:
            social[state] |= row >= NEIGHBOURS
    for step in range(len(walk.ends) - 2):
        reach(walk, step)
        for node in range(len(walk.now) if step >= first else 0):
            state, cell = walk.now[node], law.cell_of[walk.now[node], place_of(walk, law.features, node)]
            # A node among its like seems to change by itself where a step hides a chain of changes.
            among_its_like = social[state] and walk.counts[state, node] == walk.starts[node + 1] - walk.starts[node]
            if cell and not among_its_like:
                rates[step - first, int(social[state])] += 1 - law.chances[cell, 0]
    return rates

"""A run's node states over time, held as changes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Trace:
    """All nodes are in state 0 until a change says otherwise. `np.asarray(trace)` has the shape (steps + 1, nodes)."""

    shape: tuple[int, int]
    steps: NDArray[np.int32]  # Changes are in order of step, and then of node.
    nodes: NDArray[np.int32]
    states: NDArray[np.uint8]

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        """The states at each step in turn, in one array that is updated in place."""
        states, ends = np.zeros(self.shape[1], np.uint8), np.searchsorted(self.steps, np.arange(self.shape[0] + 1))
        for start, stop in pairwise(ends):
            states[self.nodes[start:stop]] = self.states[start:stop]
            yield states

    def until(self, step: int) -> "Trace":
        end = np.searchsorted(self.steps, step, "right")
        return Trace((int(step) + 1, self.shape[1]), self.steps[:end], self.nodes[:end], self.states[:end])

    def rows(self) -> list[np.ndarray]:
        """Every node at step 0, then the changes, and at least one row at the last step, so that they say it all."""
        last, later = self.shape[0] - 1, self.steps > 0
        first = [np.zeros(self.shape[1], np.int32), np.arange(self.shape[1]), next(self.frames())]
        closing = [[last], [0], np.append(np.uint8(0), self.states[self.nodes == 0])[-1:]]
        parts = [first, [self.steps[later], self.nodes[later], self.states[later]]]
        parts += [closing] * int(self.steps.max(initial=0) < last)
        return list(map(np.concatenate, zip(*parts, strict=True)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        dense = np.empty(self.shape, dtype or np.uint8)
        for row, states in zip(dense, self.frames(), strict=True):
            row[:] = states
        return dense

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and all(map(np.array_equal, vars(self).values(), vars(other).values()))

"""A pass over one run's changes that keeps every node's context up to date."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.traces import Trace
from swathe.kernels.jit import inline, routine
from swathe.verification.context import COUNT, DEGREE, DWELL, LATELY, MEANWHILE, NEIGHBOURS, STEADY, VALUES, row_of

States = NDArray[np.uint8]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Wholes = NDArray[np.int64]


class Walk(NamedTuple):
    ends: Wholes  # For each step, where its changes begin.
    changed: Nodes
    new_states: States
    starts: Nodes
    neighbours: Nodes
    before: States
    now: States
    after: States
    counts: Nodes  # By state and node, as `after` has them.
    rises: Nodes
    context: States  # By row and node.


def walk_of(graph: Graph, run: Trace, state_count: int) -> Walk:
    """The run must list every node at step 0."""
    count, ends = graph.node_count, np.searchsorted(run.steps, np.arange(run.shape[0] + 1))
    context = np.zeros((row_of(state_count, 0), count), np.uint8)
    context[DEGREE] = np.minimum(graph.degrees, VALUES - 1)
    before, now, after = np.tile(run.states[:count], (3, 1))
    counts, rises = np.zeros((2, state_count, count), np.int32)
    return Walk(ends, run.nodes, run.states, graph.starts, graph.neighbours, before, now, after, counts, rises, context)


@inline
def _spread(walk: Walk, node: int, state: int, rise: int, counts: Nodes) -> None:
    for other in walk.neighbours[walk.starts[node] : walk.starts[node + 1]]:
        counts[state, np.uint32(other)] += rise


@routine
def reach(walk: Walk, step: int) -> None:
    """Go on to the context in which this step's states lead to the next. Steps are taken in turn, from 0."""
    nodes, dwell = len(walk.now), walk.context[DWELL]
    if step == 0:
        for node in range(nodes):
            _spread(walk, node, walk.now[node], 1, walk.counts)
    for node in range(nodes):
        walk.before[node], walk.now[node] = walk.now[node], walk.after[node]
    for node in range(nodes if step else 0):
        dwell[node] = min(dwell[node] + 1, VALUES - 1) * (walk.before[node] == walk.now[node])
    for change in range(walk.ends[step + 1], walk.ends[step + 2]):
        node = walk.changed[change]
        walk.after[node] = walk.new_states[change]
        _spread(walk, node, walk.now[node], -1, walk.rises)
        _spread(walk, node, walk.after[node], 1, walk.rises)
    for state in range(len(walk.counts)):
        counts, rises, rows = walk.counts[state], walk.rises[state], walk.context[NEIGHBOURS + 3 * state :]
        count, lately, meanwhile = rows[COUNT], rows[LATELY], rows[MEANWHILE]
        for node in range(nodes):
            lately[node] = meanwhile[node] if step else STEADY
        for node in range(nodes):
            count[node] = min(counts[node], np.int32(VALUES - 1))
        for node in range(nodes):
            meanwhile[node] = min(max(rises[node], np.int32(-STEADY)), np.int32(STEADY)) + STEADY
        for node in range(nodes):
            counts[node] += rises[node]
            rises[node] = 0

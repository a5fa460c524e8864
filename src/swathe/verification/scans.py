"""Passes over one run, compiled.

A node's context at a step is its own state and some features: its degree, how long it has been in that state, and for
each state its number of neighbours in it and how that number has just changed.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from swathe.graphs.graph import Nodes
from swathe.jit import inline, kernel
from swathe.streams import below, word

States = NDArray[np.uint8]
Floats = NDArray[np.float64]
DEGREE, DWELL, COUNTS = range(3)  # Features. After a count for each state comes a change for each.
BINS, MAX_CHANGE, TOP = 32, 4, 1023
BIN_OF = np.array([n if n <= 12 else min(BINS - 1, 13 + int(np.log(n / 13) / np.log(1.25))) for n in range(TOP + 1)])


class Walk(NamedTuple):
    """A run, and what is known of each node at the step at hand."""

    states: States  # By step and node.
    starts: Nodes
    neighbours: Nodes
    now: Nodes  # By node and state, its neighbours.
    before: Nodes
    since: Nodes


class Law(NamedTuple):
    """For each own state, the features that tell what happens next. Their bins make a cell."""

    features: NDArray[np.int64]  # -1 for none.
    cell_of: NDArray[np.int32]  # By own state and bins; -1 where nothing was seen.
    chances: Floats  # By cell and next state.
    logs: Floats  # Of the chances, smoothed.
    open: NDArray[np.bool_]  # By cell, whether more than one thing can happen.


class Events(NamedTuple):
    """The node-steps whose outcome was open."""

    steps: Nodes
    nodes: Nodes
    cells: Nodes
    dwells: Nodes
    now: Nodes  # For each of the first few states, the neighbours in it,
    lately: Nodes  # how that number has just changed,
    meanwhile: Nodes  # how it changes in this same step,
    foreign: Nodes  # and how many of them other ranks own.


@inline
def _reach(walk: Walk, step: int) -> None:
    """Bring the counts from the step before to this one."""
    for node in range(len(walk.since)):
        for kind in range(walk.now.shape[1]):
            walk.before[node, kind] = walk.now[node, kind]
    for node in range(len(walk.since)):
        state, old = walk.states[step, node], walk.states[max(step - 1, 0), node]
        if state != old or step == 0:
            walk.since[node] = step
            for other in walk.neighbours[walk.starts[node] : walk.starts[node + 1]]:
                walk.now[other, state] += 1
                walk.now[other, old] -= step > 0
                walk.before[other, state] += step == 0


@inline
def _feature(walk: Walk, feature: int, step: int, node: int, gone_now: int, gone_before: int) -> int:
    """Its bin, as if a neighbour in these states were not there; -1 takes none away."""
    kinds = walk.now.shape[1]
    if feature == DEGREE:
        value = walk.starts[node + 1] - walk.starts[node] - (gone_now >= 0)
    elif feature == DWELL:
        value = step - walk.since[node]
    elif feature < COUNTS + kinds:
        value = walk.now[node, feature - COUNTS] - (gone_now == feature - COUNTS)
    else:
        kind = feature - COUNTS - kinds
        change = walk.now[node, kind] - (gone_now == kind) - walk.before[node, kind] + (gone_before == kind)
        value = MAX_CHANGE + max(-MAX_CHANGE, min(MAX_CHANGE, change))
    return BIN_OF[min(value, TOP)]


@inline
def _place(walk: Walk, features: NDArray[np.int64], step: int, node: int, gone_now: int, gone_before: int) -> int:
    state, place = walk.states[step, node], 0
    for n in range(features.shape[1]):
        if features[state, n] >= 0:
            place = place * BINS + _feature(walk, features[state, n], step, node, gone_now, gone_before)
    return place


@kernel
def sample_contexts(walk: Walk, stream: uint64, odds: NDArray[np.int64], rows: States) -> int:
    """Own state, next state and every feature, of one node-step in `odds[changed]`. Returns the rows filled."""
    count, nodes = 0, len(walk.since)
    for step in range(len(walk.states) - 1):
        _reach(walk, step)
        for node in range(nodes):
            state, after = walk.states[step, node], walk.states[step + 1, node]
            if below(word(stream, step * nodes + node), odds[np.int64(state != after)]) == 0 and count < len(rows):
                rows[count, 0], rows[count, 1] = state, after
                for feature in range(rows.shape[1] - 2):
                    rows[count, 2 + feature] = _feature(walk, feature, step, node, -1, -1)
                count += 1
    return count


@kernel
def count_outcomes(walk: Walk, features: NDArray[np.int64], counts: NDArray[np.int64]) -> None:
    """By own state, bins and next state."""
    for step in range(len(walk.states) - 1):
        _reach(walk, step)
        for node in range(len(walk.since)):
            counts[
                walk.states[step, node], _place(walk, features, step, node, -1, -1), walk.states[step + 1, node]
            ] += 1


@kernel
def list_events(walk: Walk, law: Law, ranks: Nodes, events: Events, evidence: NDArray[np.float32]) -> int:
    """Also adds up, for each entry of `neighbours`, the log likelihood ratio that the node is deaf to it."""
    count, kinds, shown = 0, walk.now.shape[1], events.now.shape[1]
    for step in range(len(walk.states) - 1):
        _reach(walk, step)
        for node in range(len(walk.since)):
            state, after = walk.states[step, node], walk.states[step + 1, node]
            cell = law.cell_of[state, _place(walk, law.features, step, node, -1, -1)]
            if not law.open[cell]:
                continue
            if count == len(events.steps):
                return -1
            events.steps[count], events.nodes[count], events.cells[count] = step, node, cell
            events.dwells[count] = step - walk.since[node]
            for kind in range(shown):
                events.now[count, kind] = walk.now[node, kind]
                events.lately[count, kind] = walk.now[node, kind] - walk.before[node, kind]
                events.meanwhile[count, kind], events.foreign[count, kind] = -walk.now[node, kind], 0
            last, ratio = -1, 0.0
            for arc in range(walk.starts[node], walk.starts[node + 1]):
                other = walk.neighbours[arc]
                now, before, soon = (
                    walk.states[step, other],
                    walk.states[max(step - 1, 0), other],
                    walk.states[step + 1, other],
                )
                if soon < shown:
                    events.meanwhile[count, soon] += 1
                if now < shown:
                    events.foreign[count, now] += ranks[other] != ranks[node]
                if now * kinds + before != last:
                    last = now * kinds + before
                    without = law.cell_of[
                        state, _place(walk, law.features, step, node, np.int64(now), np.int64(before))
                    ]
                    ratio = law.logs[without, after] - law.logs[cell, after] if without >= 0 else 0.0
                evidence[arc] += ratio
            count += 1
    return count


@kernel
def add_residuals(
    groups: Nodes, cells: Nodes, states: States, afters: States, chances: Floats, kinds: Nodes, sums: Floats
) -> None:
    """For each kind of transition and group: observed less expected, its variance, and the expected."""
    for event in range(len(cells)):
        for after in range(chances.shape[1]):
            kind, chance = kinds[states[event], after], chances[cells[event], after]
            if kind >= 0 and chance > 0:
                residual = (afters[event] == after) - chance
                for group in groups[event]:
                    sums[kind, group, 0] += residual
                    sums[kind, group, 1] += chance * (1 - chance)
                    sums[kind, group, 2] += chance


@kernel
def coincidence(keys: NDArray[np.int64], residuals: Floats, variances: Floats) -> tuple[float, float]:
    """The sum, over pairs of events with one key, of the product of their residuals; and its variance."""
    seen, total, variance = np.zeros((keys.max() + 1, 2)), 0.0, 0.0
    for event in range(len(keys)):
        total += residuals[event] * seen[keys[event], 0]
        variance += variances[event] * seen[keys[event], 1]
        seen[keys[event], 0] += residuals[event]
        seen[keys[event], 1] += variances[event]
    return total, variance


@kernel
def turn_keys(steps: Nodes, queues: NDArray[np.int64], lanes: NDArray[np.int64], restart: bool) -> NDArray[np.int64]:
    """Events share a key if they come at the same turn in their queues, in one lane, and with `restart` in one step."""
    width = lanes.max() + 1
    turns, keys, base, top = np.zeros((queues.max() + 1, width), np.int64), np.empty(len(steps), np.int64), 0, 0
    for event in range(len(steps)):
        if restart and event and steps[event] != steps[event - 1]:
            turns[:], base = 0, top + 1
        turn = base + turns[queues[event], lanes[event]]
        turns[queues[event], lanes[event]] += 1
        keys[event], top = turn * width + lanes[event], max(top, turn)
    return keys

"""One rank's step, compiled.

Each node's exposure, the number of its neighbours in state 1, is kept up to date as states change, and only nodes that
might change are awake. A node's random number depends on the step and its key, so no partition can alter it.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from swathe.graphs.graph import Nodes
from swathe.kernels.bits import lowest_bit
from swathe.kernels.jit import Compiled, inline, kernel
from swathe.kernels.prefetch import prefetch
from swathe.kernels.streams import below, substream, word
from swathe.models.networks.parts import IN_SEQUENCE, Part

Floats = NDArray[np.float64]
STEPS, TRAITS, INITIAL = range(3)  # The random streams.
AHEAD = 8


class Law(NamedTuple):
    """A model's parameters, as its rule wants them."""

    rates: Floats
    by_exposure: Floats
    by_node: Floats


class Rank(NamedTuple):
    """A change is a local number times four, plus the new state."""

    states: NDArray[np.uint8]  # Of local and halo nodes.
    exposures: Nodes
    awake: NDArray[uint64]  # A bitset.
    changes: Nodes  # Of local nodes, one step after another. No node changes more than twice.
    ends: NDArray[np.int64]  # For each step, where its changes end.
    totals: NDArray[np.int64]  # For each step, the local nodes in each state.


@inline
def uniform_of(bits: uint64) -> float:
    """A uniform number between 0 and 1, from all but the lowest 24 bits."""
    return (np.int64(bits >> uint64(24)) + 0.5) / 2.0**40


@inline
def second_uniform_of(bits: uint64) -> float:
    return (np.int64(bits & uint64(2**24 - 1)) + 0.5) / 2.0**24


@inline
def chance_at(table: Floats, exposure: float) -> float:
    """Between whole exposures, as in a well-mixed rank, the chance is interpolated."""
    whole = uint64(np.int64(exposure))
    return float(table[whole] + (exposure - np.int64(whole)) * (table[whole + uint64(1)] - table[whole]))


def chances(rate: float, most: int) -> Floats:
    """For k neighbours, 1 - (1 - rate)^k, by multiplication alone so that every processor agrees."""
    return 1 - np.cumprod([1, *np.full(most + 1, 1 - min(rate, 1.0))])


def deciding(rule: Compiled) -> Compiled:
    """`rule(law, node, state, exposure, degree, bits)` gives the next state, and whether the node must stay awake."""

    @inline
    def decide(part: Part, rank: Rank, law: Law, seed: uint64, step: int, mixed: float) -> None:
        """List the changes that lead to this step. If `mixed` is not negative, it is every node's exposure."""
        stream, end, drawn = word(substream(seed, STEPS), step), rank.ends[step - 1], 0
        for block in range(len(rank.awake)):
            waiting, staying = rank.awake[block], uint64(0)
            while waiting:
                place = uint64(lowest_bit(waiting))
                node, waiting = uint64(64 * block) + place, waiting & (waiting - uint64(1))
                state, key = np.int64(rank.states[node]), np.int64(part.keys[node])
                exposure = float(rank.exposures[node]) if mixed < 0 else mixed
                if key == IN_SEQUENCE:
                    key, drawn = np.int64(2**32 + drawn), drawn + ((state == 1) | (state == 0) & (exposure > 0))
                after, restless = rule(law, node, state, exposure, part.degrees, word(stream, key))
                rank.changes[end] = np.int64(node) << 2 | after
                end += after != state
                staying |= uint64(restless) << place
            rank.awake[block] = staying
        rank.ends[step] = end
        settle(part, rank, step)

    return decide


@inline
def settle(part: Part, rank: Rank, step: int) -> None:
    """Carry out a step's changes of local nodes."""
    start, stop = rank.ends[step - 1] if step else 0, rank.ends[step]
    for state in range(3):
        rank.totals[step, state] = rank.totals[step - 1, state] if step else len(part.nodes) * (state == 0)
    for change in rank.changes[start:stop]:
        rank.totals[step, rank.states[change >> 2]] -= 1
        rank.totals[step, change & 3] += 1
    _apply(part, rank, rank.changes[start:stop])


@inline
def _apply(part: Part, rank: Rank, changes: Nodes) -> None:
    last = len(changes) - 1
    for n in range(len(changes)):
        prefetch(part.starts, uint64(changes[min(n + 2 * AHEAD, last)] >> 2))
        prefetch(part.neighbours, uint64(part.starts[changes[min(n + AHEAD, last)] >> 2]))
        node, state = uint64(changes[n] >> 2), changes[n] & 3
        rise, rank.states[node] = np.int32(state == 1) - np.int32(rank.states[node] == 1), state
        others = part.neighbours[part.starts[node] : part.starts[node + uint64(1)] if rise else 0]
        for other in others:
            rank.exposures[uint64(other)] += rise
        for other in others[: len(others) * (rise > 0)]:
            rank.awake[uint64(other) >> uint64(6)] |= uint64(rank.states[uint64(other)] == 0) << (
                uint64(other) & uint64(63)
            )


@kernel
def begin(part: Part, rank: Rank, initial: Nodes) -> None:
    """Put these local nodes in state 1."""
    for n in range(len(initial)):
        rank.changes[n] = initial[n] << 2 | 1
        rank.awake[initial[n] >> 6] |= uint64(1) << uint64(initial[n] & 63)
    rank.ends[0] = len(initial)
    settle(part, rank, 0)


@kernel
def receive(part: Part, rank: Rank, changes: Nodes) -> None:
    """Carry out changes of halo nodes."""
    _apply(part, rank, changes)


@kernel
def post(part: Part, changes: Nodes, outbox: Nodes, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> None:
    """Address the changes of boundary nodes to the ranks that see them, each from its start in the outbox."""
    for rank in range(len(starts)):
        ends[rank] = starts[rank]
    for change in changes:
        for n in range(part.watcher_starts[change >> 2], part.watcher_starts[(change >> 2) + 1]):
            outbox[ends[part.watchers[n, 0]]] = part.watchers[n, 1] << 2 | change & 3
            ends[part.watchers[n, 0]] += 1


@kernel
def node_uniforms(keys: Nodes, seed: uint64) -> Floats:
    """A uniform number for each node, fixed for the run."""
    uniforms = np.empty(len(keys))
    for n in range(len(keys)):
        uniforms[n] = uniform_of(word(substream(seed, TRAITS), 2**32 + n if keys[n] == IN_SEQUENCE else keys[n]))
    return uniforms


@kernel
def random_nodes(count: int, nodes: int, seed: uint64) -> NDArray[np.bool_]:
    """Floyd's algorithm for a subset."""
    chosen = np.zeros(nodes, np.bool_)
    for top in range(nodes - count, nodes):
        node = below(word(substream(seed, INITIAL), top), top + 1)
        chosen[top if chosen[node] else node] = True
    return chosen

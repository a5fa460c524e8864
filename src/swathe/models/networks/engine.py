"""One rank's step, compiled.

Each node's exposure, the number of its neighbours in state 1, is kept up to date as states change, and only nodes that
might change are awake. A node's random number depends on the step and its key, so no partition can alter it.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from swathe.graphs.graph import Nodes
from swathe.kernels.bits import choose, lowest_bit
from swathe.kernels.jit import Compiled, inline, kernel, routine
from swathe.kernels.prefetch import prefetch
from swathe.kernels.streams import below, substream, word
from swathe.kernels.vectors import load, store
from swathe.models.networks.parts import IN_SEQUENCE, Part

Floats = NDArray[np.float64]
STEPS, TRAITS, INITIAL = range(3)  # The random streams.
AHEAD, LANES, SPAN = 8, 16, 2048
ALWAYS = 2**40


class Law(NamedTuple):
    """A model's parameters, as its rule wants them."""

    rates: Floats
    by_exposure: Floats
    by_node: Floats
    # By condition, a bound on the top 40 random bits of a node that changes. It spares most nodes the rule.
    ceilings: NDArray[np.int64]


class Rank(NamedTuple):
    """A change is a local number times four, plus the new state."""

    conditions: NDArray[np.unsignedinteger]  # Of local and halo nodes: the exposure times four, plus the state.
    scratch: Nodes  # Room for each local node, or for two spans of neighbours.
    keys: NDArray[np.int64]  # Of the nodes in `scratch`.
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


def ceilings_of(by_exposure: Floats, recovery: float) -> NDArray[np.int64]:
    """For a model in which exposed nodes leave state 0 by chance, and all leave state 1 by chance."""
    ceilings = np.zeros((len(by_exposure), 4), np.int64)
    ceilings[1:, 0], ceilings[:, 1] = by_exposure[1:] * ALWAYS + 1, min(recovery, 1) * ALWAYS + 1
    return ceilings.ravel()


def deciding(rule: Compiled) -> Compiled:
    """`rule(law, node, state, exposure, degree, bits)` gives the next state, and whether the node must stay awake."""

    @inline
    def decide(part: Part, rank: Rank, law: Law, seed: uint64, step: int, mixed: float) -> None:
        """List the changes that lead to this step. If `mixed` is not negative, it is every node's exposure."""
        stream, end = word(substream(seed, STEPS), step), rank.ends[step - 1]
        for n in range(_sift(part, rank, law, stream, mixed)):
            node = uint64(rank.scratch[n])
            state, exposure = np.int64(rank.conditions[node] & 3), float(rank.conditions[node] >> 2)
            bits = word(stream, rank.keys[n])
            after, restless = rule(law, node, state, exposure if mixed < 0 else mixed, part.degrees, bits)
            rank.changes[end] = np.int64(node) << 2 | after
            end += after != state
            rank.awake[node >> uint64(6)] ^= uint64(not restless) << (node & uint64(63))
        rank.ends[step] = end
        settle(part, rank, step)

    return decide


@inline
def _sift(part: Part, rank: Rank, law: Law, stream: uint64, mixed: float) -> int:
    """List the waking nodes that might change, and count them. Those that no draw could change fall asleep."""
    count, drawn, least = uint64(0), 0, ALWAYS * (mixed >= 0)
    for block in range(len(rank.awake)):
        waiting, staying = rank.awake[block], uint64(0)
        while waiting:
            node = uint64(64 * block + lowest_bit(waiting))
            condition, key = uint64(rank.conditions[node]), np.int64(part.keys[node])
            if key == IN_SEQUENCE:
                state, exposed = condition & uint64(3), (condition > 3 if mixed < 0 else mixed > 0)
                key, drawn = np.int64(2**32 + drawn), drawn + ((state == 1) | (state == 0) & exposed)
            ceiling, others = law.ceilings[condition] | least, waiting & (waiting - uint64(1))
            rank.scratch[count], rank.keys[count] = node, key
            count += uint64(np.int64(word(stream, key) >> uint64(24)) < ceiling)
            staying, waiting = staying | choose(ceiling > 0, waiting ^ others, uint64(0)), others
        rank.awake[block] = staying
    return int(count)


@inline
def settle(part: Part, rank: Rank, step: int) -> None:
    """Carry out a step's changes of local nodes."""
    start, stop = rank.ends[step - 1] if step else 0, rank.ends[step]
    left = ended = 0
    for change in rank.changes[start:stop]:
        before = rank.conditions[uint64(change >> 2)] & 3
        left, ended = left + (before == 0), ended + (change & 3 == 2)
    rank.totals[step, 0] = (rank.totals[step - 1, 0] if step else len(part.nodes)) - left
    rank.totals[step, 2] = (rank.totals[step - 1, 2] if step else 0) + ended
    rank.totals[step, 1] = len(part.nodes) - rank.totals[step, 0] - rank.totals[step, 2]
    _apply(part, rank, rank.changes[start:stop])


@routine
def _apply(part: Part, rank: Rank, changes: Nodes) -> None:
    """Neighbours are first copied into long spans. A loop over each node's own few would mostly be mispredicted."""
    last, gained, lost = len(changes) - 1, 0, SPAN + LANES
    for n in range(len(changes)):
        prefetch(part.starts, uint64(changes[min(n + 2 * AHEAD, last)] >> 2))
        coming = part.starts[uint64(changes[min(n + AHEAD, last)] >> 2)]
        prefetch(part.neighbours, uint64(coming))
        prefetch(part.neighbours, uint64(coming + LANES - 1))
        node, state = uint64(changes[n] >> 2), changes[n] & 3
        before = np.int64(rank.conditions[node] & 3)
        rank.conditions[node] = np.int64(rank.conditions[node]) + state - before
        start = np.int64(part.starts[node])
        stop = np.int64(part.starts[node + uint64(1)]) if (state == 1) | (before == 1) else start
        while start < stop:
            end, taken = lost + (gained - lost) * (state == 1), min(LANES, int(stop - start))
            if start + LANES <= len(part.neighbours):
                store(rank.scratch, end, load(part.neighbours, start, LANES))
            else:
                for lane in range(taken):
                    rank.scratch[end + lane] = part.neighbours[start + lane]
            start, gained, lost = start + taken, gained + taken * (state == 1), lost + taken * (state != 1)
            if gained > SPAN or lost > 2 * SPAN:
                _expose(rank, gained, lost)
                gained, lost = 0, SPAN + LANES
    _expose(rank, gained, lost)


@inline
def _expose(rank: Rank, gained: int, lost: int) -> None:
    for other in rank.scratch[:gained]:
        node = uint64(other)
        rank.conditions[node] = condition = rank.conditions[node] + 4
        rank.awake[node >> uint64(6)] |= uint64(condition & 3 == 0) << (node & uint64(63))
    for other in rank.scratch[SPAN + LANES : lost]:
        rank.conditions[uint64(other)] -= 4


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

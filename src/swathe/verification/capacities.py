"""Faults that show only when something of a fixed size is full: a buffer of messages, or a list of neighbours."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import uint32

from swathe.graphs.graph import Graph, Nodes
from swathe.kernels.jit import inline
from swathe.verification.context import COUNT, DEGREE, NEIGHBOURS
from swathe.verification.groups import LIST_LENGTHS, places_within
from swathe.verification.law import FRACTION_BINS, Law
from swathe.verification.walk import Floats, Singles, States, Walk

SHORTEST_LIST = LIST_LENGTHS[0]  # Each further length is twice the last.


class Queues(NamedTuple):
    """The order in which each rank would take its messages, for each way in which the nodes might be split."""

    crossings: States  # By arc, a bit for each split in which it leads from one rank to another.
    ranks: Nodes  # By node and split.
    places: Singles  # By node and split, from 0 for a rank's first node to 1 for its last.


def queues_of(graph: Graph, partitions: Mapping[str, np.ndarray]) -> Queues:
    ranks = np.column_stack(list(partitions.values())).astype(np.int32)
    crossings = np.packbits(ranks[graph.neighbours] != ranks[graph.owners], axis=1, bitorder="little").ravel()
    return Queues(crossings, ranks, np.column_stack([*map(places_within, ranks.T)]).astype(np.float32))


def phrases_of(partitions: Mapping[str, np.ndarray]) -> list[str]:
    """A finding for each tally."""
    return [
        *(
            f"nodes with over {length} neighbours act as if they had only their first {length}; is a list cut short?"
            for length in LIST_LENGTHS
        ),
        *(
            f"edges between {name} carry less in a step once many others have carried; is a buffer full?"
            for name in partitions
        ),
    ]


@inline
def tally_backlog(queues: Queues, node: int, by_crossing: Singles, loads: Singles, sums: Floats) -> None:
    """Weighs the scores of arcs from other ranks by how much the node's rank has already taken in this step."""
    for split in range(queues.ranks.shape[1]):
        score, rank = by_crossing[split], uint32(queues.ranks[node, split])
        sums[len(LIST_LENGTHS) + split] -= score * (loads[split, rank] * queues.places[node, split]) ** 2
        loads[split, rank] += max(score, np.float32(0))


@inline
def tally_short_lists(walk: Walk, law: Law, node: int, outcome: int, sums: Floats) -> None:
    """For a node that heeds a fraction of its neighbours, the score that it takes the fraction among the first few."""
    state, first = walk.now[node], uint32(walk.starts[node])
    heeded, degree = law.heeded[state], walk.context[DEGREE, node]
    whole = FRACTION_BINS * np.int64(walk.context[NEIGHBOURS + 3 * heeded + COUNT, node]) // degree
    count, place, length = 0, 0, SHORTEST_LIST
    for n in range(len(LIST_LENGTHS)):
        if length >= degree:
            break
        for arc in range(first + place, first + length):
            count += walk.now[uint32(walk.neighbours[arc])] == heeded
        sums[n] += law.fraction_scores[state, whole, FRACTION_BINS * count // length, outcome]
        place, length = length, 2 * length

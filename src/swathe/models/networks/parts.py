"""What one rank holds of a graph: its local nodes, and a halo of their neighbours on other ranks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swathe.graphs.graph import Graph, Nodes
from swathe.models.networks.fault import Fault
from swathe.space.keys import scramble

IN_SEQUENCE = -1


class Part(NamedTuple):
    """Own nodes have local numbers from 0, in the order of their numbers in the graph. The halo's follow."""

    nodes: Nodes  # The local nodes' numbers in the graph.
    degrees: Nodes
    keys: Nodes  # What each local node's random numbers are drawn by.
    starts: Nodes  # For local and halo nodes, their neighbours among the local nodes.
    neighbours: Nodes
    halo: Nodes  # Numbers in the graph.
    late: NDArray[np.bool_]  # By halo node.
    watcher_starts: Nodes  # For local nodes, the ranks that have them in their halos, and their local numbers there.
    watchers: Nodes
    peers: Nodes  # The ranks that share an edge with this one.


def _picked(identities: NDArray[np.integer], purpose: int, share: float) -> NDArray[np.bool_]:
    if not share:
        return np.zeros(len(identities), bool)
    return (scramble(scramble(identities.astype(np.uint64)) + np.uint64(purpose)) >> np.uint64(11)) < share * 2.0**53


def lost_arcs(graph: Graph, ranks: Nodes, fault: Fault) -> np.ndarray:
    """Their places among the graph's `neighbours`."""
    owners, others = graph.owners, graph.neighbours
    cut = np.flatnonzero(ranks[owners] != ranks[others])
    ends = np.sort([owners[cut], others[cut]], axis=0).astype(np.int64)
    return cut[_picked(ends[0] * graph.node_count + ends[1], 1, fault.lost_edges)]


def split(graph: Graph, ranks: Nodes, parts: int, fault: Fault) -> Iterator[Part]:
    count, empty = graph.node_count, np.zeros(0, np.int32)
    if parts == 1:
        nodes, unwatched = np.arange(count, dtype=np.int32), np.zeros(count + 1, np.int32)
        keys = _keys(nodes, fault)
        yield Part(
            nodes,
            graph.degrees,
            keys,
            graph.starts,
            graph.neighbours,
            empty,
            empty > 0,
            unwatched,
            empty.reshape(0, 2),
            empty,
        )
        return
    owners, others = graph.owners, graph.neighbours
    lost = lost_arcs(graph, ranks, fault)
    owners, others = np.delete(owners, lost), np.delete(others, lost)
    degrees, seen_by = np.bincount(owners, minlength=count).astype(np.int32), ranks[others]

    members = [np.flatnonzero(ranks == rank).astype(np.int32) for rank in range(parts)]
    local = np.empty(count, np.int32)
    for nodes in members:
        local[nodes] = np.arange(len(nodes))
    # Each pair of a node and another rank that sees it, by rank and then by node.
    crossing = ranks[owners] != seen_by
    watching, watched = np.divmod(np.unique(seen_by[crossing].astype(np.int64) * count + owners[crossing]), count)
    slots = np.arange(len(watched)) - np.searchsorted(watching, watching) + np.array(list(map(len, members)))[watching]

    for rank, nodes in enumerate(members):
        halo, inward = watched[watching == rank].astype(np.int32), seen_by == rank
        rows = np.where(crossing[inward], len(nodes) + np.searchsorted(halo, owners[inward]), local[owners[inward]])
        exported = np.flatnonzero(ranks[watched] == rank)
        exported = exported[np.argsort(watched[exported], kind="stable")]
        yield Part(
            nodes,
            degrees[nodes],
            _keys(nodes, fault),
            _starts(rows, len(nodes) + len(halo)),
            local[others[inward]][np.argsort(rows, kind="stable")],
            halo,
            _picked(halo, 2, fault.stale_halo),
            _starts(local[watched[exported]], len(nodes)),
            np.column_stack([watching[exported], slots[exported]]).astype(np.int32),
            np.unique(watching[exported]).astype(np.int32),
        )


def _starts(rows: NDArray[np.integer], count: int) -> Nodes:
    return np.append(0, np.cumsum(np.bincount(rows, minlength=count))).astype(np.int32)


def _keys(nodes: Nodes, fault: Fault) -> Nodes:
    numbers = np.arange(len(nodes), dtype=np.int32)
    keys = np.where(_picked(numbers, 3, fault.shared_stream), numbers, nodes)
    keys[_picked(numbers, 4, fault.shared_sequence)] = IN_SEQUENCE
    return keys

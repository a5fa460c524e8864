"""Parts of equal size with few edges between them, where METIS is not installed."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swathe.graphs.graph import Graph, Nodes

SMOOTHING_STEPS, SWAP_ROUNDS = 200, 30
SMOOTHED_BELOW = 0.5  # The eigenvalues that are damped.
JUMP_PROBABILITY = 0.02  # That a step of the random walk goes to any node.


def spectral_parts(graph: Graph, parts: int) -> Nodes:
    """Recursive spectral bisection (Pothen, Simon and Liou 1990), with each cut improved by swapping nodes."""
    count, adjacency = graph.node_count, graph.adjacency.astype(float)
    ranks, random = np.zeros(count, np.int32), np.random.default_rng(0)
    pending = [(np.arange(count), 0, parts)]
    while pending:
        nodes, first, number = pending.pop()
        ranks[nodes] = first
        if number > 1:
            half, within = number // 2, adjacency[nodes][:, nodes]
            lower = _smoothest(within, random).argsort(kind="stable").argsort() < len(nodes) * half // number
            lower = _swapped(within, lower, random)
            pending += [(nodes[lower], first, half), (nodes[~lower], first + half, number - half)]
    return ranks


def _smoothest(adjacency: sparse.csr_array, random: np.random.Generator) -> NDArray[np.float64]:
    """Near the Fiedler vector, by a Chebyshev filter: unlike an eigensolver, it takes a fixed time and cannot fail."""
    degrees = adjacency.sum(axis=1)
    jumps = JUMP_PROBABILITY * degrees.mean() + 1e-9  # Or a small piece that hangs by one edge would take the vector.
    weights = degrees + jumps
    earlier, vector = np.zeros(len(degrees)), random.normal(size=len(degrees))
    for _ in range(SMOOTHING_STEPS):
        walked = (adjacency @ vector + jumps * vector.mean()) / weights
        following = 2 * (2 * walked + (1 - SMOOTHED_BELOW) * vector) / (1 + SMOOTHED_BELOW) - earlier
        following -= weights @ following / weights.sum()
        scale = np.abs(following).max() or 1.0
        earlier, vector = vector / scale, following / scale
    return vector


def _swapped(adjacency: sparse.csr_array, lower: NDArray[np.bool_], random: np.random.Generator) -> NDArray[np.bool_]:
    """Only a random half may move in each round, since neighbours that move together undo each other's gain."""
    sides = best = np.where(lower, 1.0, -1.0)
    most = -np.inf
    for _ in range(SWAP_ROUNDS):
        gains = -sides * (adjacency @ sides)
        if (agreement := -gains.sum()) > most:
            best, most = sides.copy(), agreement
        order = random.permutation(len(sides))[: len(sides) // 2]
        order = order[np.argsort(-gains[order], kind="stable")]
        one, other = order[sides[order] > 0], order[sides[order] < 0]
        pairs = min(len(one), len(other))
        worth = gains[one[:pairs]] + gains[other[:pairs]] >= 0
        sides[np.concatenate([one[:pairs][worth], other[:pairs][worth]])] *= -1
    return best > 0

"""Traces as the paper's pictures of the adjacency matrix, scaled down, and worked out from the edges alone.

At full size a new order would only permute a tree's features. Scaled down, it decides which edges share a pixel.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from swathe.graphs.graph import Graph
from swathe.graphs.traces import Trace
from swathe.verification.orders import Order

GREEN, YELLOW, RED = range(3)
# By the states of an edge's two ends.
SPREADING = np.array([[GREEN, RED, YELLOW], [RED, RED, RED], [YELLOW, RED, YELLOW]])
FAILING = np.array([[GREEN, YELLOW], [YELLOW, RED]])


def pixels_of(graph: Graph, order: Order, size: int) -> NDArray[np.int64]:
    """For each edge, row x size + column in the upper triangle."""
    ends = np.sort(np.argsort(order)[graph.edges], axis=1) * size // graph.node_count
    return ends[:, 0] * size + ends[:, 1]


def frame_steps(steps: int, count: int) -> list[int]:
    """Evenly spaced, after step 0, at which no fault can show."""
    return np.unique(np.ceil(np.arange(1, count + 1) * steps / count).astype(int)).tolist()


def pictures(
    graph: Graph,
    trace: Trace,
    palette: NDArray[np.int64],
    columns: NDArray[np.int64],
    width: int,
    steps: Sequence[int],
    drawn: NDArray[np.bool_] | None = None,
) -> NDArray[np.float32]:
    """By step, pixel and colour, the number of edges. `columns` gives each edge's pixel, out of `width`.

    The edges that are not `drawn` stay black.
    """
    drawn = np.ones(graph.edge_count, bool) if drawn is None else drawn
    pictured, (one, other), columns = set(steps), graph.edges[drawn].T, columns[drawn]
    colours = (palette[states[one], states[other]] for step, states in enumerate(trace.frames()) if step in pictured)
    return np.array([np.bincount(3 * columns + frame, minlength=3 * width) for frame in colours], np.float32)

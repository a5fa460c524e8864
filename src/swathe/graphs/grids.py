"""The cells of a rectangular grid as a graph."""

from dataclasses import replace

import numpy as np

from swathe.graphs.graph import Graph, graph_of

STEPS = {4: [(0, 1), (1, 0)], 8: [(0, 1), (1, 0), (1, 1), (1, -1)]}  # By the number of neighbours, one of each pair.


def grid_graph(shape: tuple[int, int], neighbours: int, *, wrapped: bool) -> Graph:
    """Cells are numbered row by row, and named as "(row, column)"."""
    rows, columns = np.indices(shape).reshape(2, -1)
    cells, sources, targets = np.arange(len(rows)), [], []
    for down, across in STEPS[neighbours]:
        kept = wrapped | ((rows + down < shape[0]) & (columns + across >= 0) & (columns + across < shape[1]))
        sources.append(cells[kept])
        targets.append(np.ravel_multi_index((rows + down, columns + across), shape, "wrap")[kept])
    names = np.array([f"({row}, {column})" for row, column in zip(rows.tolist(), columns.tolist(), strict=True)])
    graph = graph_of(np.concatenate(sources), np.concatenate(targets), cells)
    return replace(graph, names=names, notes=(), other_names=(cells,))

"""Comparing two simulators by their traces."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from swathe.errors import SwatheError
from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.partitions import partition_of
from swathe.graphs.reading import read_graph
from swathe.schema import at
from swathe.verification.grids import likeliest_grid, read_grid_side
from swathe.verification.sides import read_side
from swathe.verification.verdict import Verdict, judge


def verify(
    graph: Any,
    reference: Any,
    candidate: Any,
    partition: Any = None,
    *,
    level: float = 0.05,
    paired: bool = True,
    seed: int = 0,
) -> Verdict:
    """Test whether a candidate simulator's runs follow the same law as a reference's, and if not, say where.

    Parameters
    ----------
    graph
        The network of both simulators, as `read_graph` takes it. None, or "grid", for a model on a grid.
    reference, candidate
        An array of states with the shape (runs, steps + 1, nodes), a list of each run's array, a .npy or .npz file, or
        a table with the columns `run`, `step`, `node` and `state`. On a grid, the nodes are an array's last two
        axes, or a table's columns `x` and `y`.
    partition : array, mapping or path, optional
        Each node's rank in the candidate.
    level : float
        The chance of a false alarm.
    paired : bool
        Pairing runs is valid with the same seeds or different ones. False is for independent runs only, and also uses
        those without a partner.
    seed : int
        For the relabellings of the runs.

    Returns
    -------
    Verdict
        Runs that stop early on one side, while their nodes could still change, fail.

    References
    ----------
    Westfall and Young (1993). Resampling-based multiple testing.

    Examples
    --------
    >>> import networkx, swathe
    >>> graph = networkx.watts_strogatz_graph(200, 6, 0.1, seed=1)
    >>> def runs(beta):
    ...     return [swathe.simulate("sir", {"graph": graph, "beta": beta, "initial": 5}, n).trace for n in range(12)]
    >>> verdict = verify(graph, runs(0.1), runs(0.13))
    >>> verdict.passed, verdict.findings[0]
    (False, 'nodes in state 0 change 27% more often to state 1 than in the reference')
    """
    return verify_on_graph(graph, reference, candidate, partition, level=level, paired=paired, seed=seed)[2]


def verify_on_graph(
    graph: Any, reference: Any, candidate: Any, partition: Any, **options: Any
) -> tuple[Graph, Nodes | None, Verdict]:
    """With the graph and the ranks, which a report draws."""
    on_grid, sides, notes = graph is None or (isinstance(graph, str) and graph == "grid"), list[Any](), list[str]()
    graph = None if on_grid else read_graph(graph)
    if isinstance(partition, str) and not os.path.exists(partition):
        raise SwatheError(f"partition: there is no file '{partition}'.")
    for name, source in (("reference", reference), ("candidate", candidate)):
        with at(os.fspath(source) if isinstance(source, str | os.PathLike) else name):
            sides.append(read_grid_side(source) if on_grid else read_side(source, graph))
    if on_grid:
        graph, *notes = likeliest_grid(*sides)
        partition = (
            np.ravel(partition) if np.ndim(partition) == 2 and np.shape(partition) == sides[0].shape else partition
        )
        sides = [each.side for each in sides]
    ranks = None if partition is None else partition_of(graph, partition)
    verdict = judge(graph, sides[0], sides[1], ranks, **options)
    return graph, ranks, replace(verdict, notes=[*verdict.notes, *notes])

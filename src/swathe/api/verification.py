"""Comparing two simulators by their traces."""

import os
from typing import Any

from swathe.errors import SwatheError
from swathe.graphs.partitions import partition_of
from swathe.graphs.reading import read_graph
from swathe.schema import at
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
    """Whether the candidate's runs follow the same law as the reference's, and if not, where they differ.

    Each side is an array of states with the shape (runs, steps + 1, nodes), a list of each run's array, a .npy or .npz
    file, or a table of run, step, node and state. `partition` gives each node's rank in the candidate. Runs are paired
    in order, which is valid with the same seeds or different ones; `paired=False` is for independent runs only, and
    also uses those without a partner. Runs that stop early on one side, while their nodes could still change, fail.
    """
    graph, sides = read_graph(graph), []
    if isinstance(partition, str) and not os.path.exists(partition):
        raise SwatheError(f"partition: there is no file '{partition}'.")
    ranks = None if partition is None else partition_of(graph, partition)
    for name, source in (("reference", reference), ("candidate", candidate)):
        with at(os.fspath(source) if isinstance(source, str | os.PathLike) else name):
            sides.append(read_side(source, graph))
    return judge(graph, sides[0], sides[1], ranks, level=level, paired=paired, seed=seed)

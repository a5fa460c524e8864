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
    """Test whether a candidate simulator's runs follow the same law as a reference's, and if not, say where.

    Parameters
    ----------
    graph
        The network of both simulators, as `read_graph` takes it.
    reference, candidate
        An array of states with the shape (runs, steps + 1, nodes), a list of each run's array, a .npy or .npz file, or
        a table with the columns `run`, `step`, `node` and `state`.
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
    graph, sides = read_graph(graph), []
    if isinstance(partition, str) and not os.path.exists(partition):
        raise SwatheError(f"partition: there is no file '{partition}'.")
    ranks = None if partition is None else partition_of(graph, partition)
    for name, source in (("reference", reference), ("candidate", candidate)):
        with at(os.fspath(source) if isinstance(source, str | os.PathLike) else name):
            sides.append(read_side(source, graph))
    return judge(graph, sides[0], sides[1], ranks, level=level, paired=paired, seed=seed)

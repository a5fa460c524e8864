"""Making two sides' runs comparable, and working through them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from joblib import cpu_count
from tqdm import tqdm

from swathe.errors import SwatheError
from swathe.graphs.graph import Graph
from swathe.graphs.traces import Trace
from swathe.verification.sides import Side

T = TypeVar("T")
U = TypeVar("U")
THREADED_NODES, MAX_THREADS = 5000, 8
TELLING_CHANGES = 100  # Two runs with this many changes are not equal by chance.


def each_run(work: Callable[[T], U], runs: Sequence[T], graph: Graph) -> Iterator[U]:
    if graph.node_count < THREADED_NODES:
        yield from map(work, runs)
        return
    with ThreadPoolExecutor(min(cpu_count(), MAX_THREADS)) as pool:
        yield from tqdm(pool.map(work, runs), "runs", len(runs), delay=2, leave=False, disable=None)


def in_pairs(reference: Side, candidate: Side) -> tuple[list[str], list[Trace], list[Trace]]:
    """The states of both, and each side's runs in their numbers. Runs whose label both sides have come first."""
    states, shared = sorted({*reference.states, *candidate.states}), set(reference.labels) & set(candidate.labels)
    if len(states) > 1 and not set(reference.states) & set(candidate.states):
        raise SwatheError(
            f"the sides name their states differently: {reference.states[:5]} and {candidate.states[:5]}."
        )
    sides = []
    for side in (reference, candidate):
        runs = dict(zip(side.labels, side.renumbered(states), strict=True))
        sides.append([runs[label] for label in [*sorted(shared), *(own for own in runs if own not in shared)]])
    return states, sides[0], sides[1]


def repeats(name: str, runs: Sequence[Trace]) -> Iterator[str]:
    """Refuses runs that are all the same, and remarks on some that are."""
    if all(run == runs[0] for run in runs[1:]):
        raise SwatheError(f"all runs of the {name} are identical. Was one seed used for them all?")
    long = [run for run in runs if len(run.steps) - run.shape[1] >= TELLING_CHANGES]
    distinct = Counter(hash((run.steps.tobytes(), run.nodes.tobytes(), run.states.tobytes())) for run in long)
    if count := len(long) - len(distinct):
        yield f"{count} run(s) of the {name} repeat another. If seeds were reused, the p-value does not hold."


def cut_alike(runs: Sequence[Trace], resting: Sequence[bool], paired: bool) -> tuple[list[Trace], list[str]]:
    """Cut runs to the steps that their partners have too, so that a side's length alone is no difference.

    A run at rest holds for any later step. Another counts up to its last change, where a table of changes would end.
    """
    own = np.array([run.steps[-1] for run in runs])
    known = np.where(resting, own.max(), own).reshape(2 if paired else len(runs), -1)
    lasts = np.broadcast_to(known.min(axis=0), known.shape).ravel().tolist()
    cut = [run.until(min(last, run.steps[-1])) for run, last in zip(runs, lasts, strict=True)]
    whole, kept = (sum(len(run.steps) - run.shape[1] for run in some) for some in (runs, cut))
    note = (
        f"{1 - kept / max(whole, 1):.0%} of the changes were not compared, because the other side's run had ended or "
        "stopped changing while its nodes could still change."
    )
    return cut, [note] * (kept < 0.99 * whole)

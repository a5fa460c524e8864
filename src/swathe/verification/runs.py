"""Making two sides' runs comparable, and working through them."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd
from joblib import cpu_count

from swathe.bars import step_bar
from swathe.errors import SwatheError, counted
from swathe.graphs.graph import Graph
from swathe.graphs.traces import Trace
from swathe.verification.sides import Side

T = TypeVar("T")
U = TypeVar("U")
THREADED_NODES, MAX_THREADS = 5000, 8
TELLING_CHANGES = 30  # Two runs with this many changes are not equal by chance.


def each_run(work: Callable[[T], U], runs: Sequence[T], graph: Graph) -> Iterator[U]:
    if graph.node_count < THREADED_NODES:
        yield from map(work, runs)
        return
    with ThreadPoolExecutor(min(cpu_count(), MAX_THREADS)) as pool:
        yield from step_bar(pool.map(work, runs), "runs", total=len(runs), delay=2)


def in_pairs(reference: Side, candidate: Side) -> tuple[list[str], dict[str, Trace], dict[str, Trace]]:
    """The states of both, and each side's runs by label, in those states' numbers. Shared labels come first."""
    states, shared = sorted({*reference.states, *candidate.states}), set(reference.labels) & set(candidate.labels)
    if (old := _only_in(reference, candidate)) and (new := _only_in(candidate, reference)):
        raise SwatheError(
            f"the sides name their states differently: every run of the reference has '{old[0]}', and every run of "
            f"the candidate '{new[0]}', which the other side never has."
        )
    count = len(reference.labels)
    if sorted([reference.labels, candidate.labels]) == [list(map(str, range(n, n + count))) for n in (0, 1)]:
        shared = set()  # One side counts from 0 and the other from 1.
    sides = []
    for side in (reference, candidate):
        runs = dict(zip(side.labels, side.renumbered(states), strict=True))
        sides.append({label: runs[label] for label in [*sorted(shared), *runs]})
    return states, sides[0], sides[1]


def _only_in(side: Side, other: Side) -> list[str]:
    lacking = [(number, name) for number, name in enumerate(side.states) if name not in other.states]
    return [name for number, name in lacking if all(number in run.states for run in side.runs)]


def on_one_clock(reference: Side, candidate: Side) -> tuple[Side, Side, list[str]]:
    """Without the steps at which neither side ever changes, as when every tenth is recorded."""
    sides, notes = (reference, candidate), []
    old, new = (math.gcd(*(math.gcd(*pd.unique(run.steps).tolist()) for run in side.runs)) for side in sides)
    if old and new and old != new:
        gaps = f"reference changes every {counted(old, 'step')}, and the candidate every {new}."
        if reference.skips_steps or candidate.skips_steps:
            raise SwatheError(f"the {gaps} Record and number both sides' steps alike.")
        notes.append(f"The {gaps} Are their steps recorded and numbered alike?")
    if reference.first_step != candidate.first_step:
        notes.append(
            f"The reference's step {reference.first_step} is set against the candidate's step {candidate.first_step}. "
            "Both must hold the initial states."
        )
    if (interval := math.gcd(old, new)) > 1:
        notes.append(f"Here a step stands for {interval} of the traces' steps.")
        reference, candidate = (replace(side, runs=[_every(run, interval) for run in side.runs]) for side in sides)
    return reference, candidate, notes


def _every(run: Trace, interval: int) -> Trace:
    return Trace(((run.shape[0] - 1) // interval + 1, run.shape[1]), run.steps // interval, run.nodes, run.states)


def changes_key(run: Trace) -> int:
    return hash((run.steps.tobytes(), run.nodes.tobytes(), run.states.tobytes()))


def repeats(name: str, runs: Sequence[Trace], needed: int) -> Iterator[str]:
    """Refuses runs of which fewer than are needed differ, and remarks on any that repeat another."""
    if all(run == runs[0] for run in runs[1:]):
        raise SwatheError(f"all runs of the {name} are identical. Was one seed used for them all?")
    long = [run for run in runs if change_count(run) >= TELLING_CHANGES]
    if count := len(long) - len(set(map(changes_key, long))):
        if len(runs) - count < needed:
            raise SwatheError(
                f"only {len(runs) - count} runs of the {name} differ, and the test needs {needed}. Give each run its "
                "own seed."
            )
        yield (
            f"{counted(count, 'run')} of the {name} repeated another. If seeds were reused, the p-value does not hold."
        )


def change_count(run: Trace) -> int:
    return len(run.steps) - run.shape[1]


def cut_alike(runs: Sequence[Trace], resting: Sequence[bool], paired: bool) -> list[Trace]:
    """Cut runs to the steps that their partners have too, so that how a side records its ends is no difference.

    A run at rest holds for any later step. Another counts up to its last change, where a table of changes would end.
    """
    ends = np.array([run.steps[-1] for run in runs])
    known = np.where(resting, ends.max(), ends).reshape(2 if paired else len(runs), -1)
    lasts = np.broadcast_to(known.min(axis=0), known.shape).ravel().tolist()
    return [run.until(min(last, run.steps[-1])) for run, last in zip(runs, lasts, strict=True)]

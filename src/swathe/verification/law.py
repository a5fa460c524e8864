"""The transition law, learnt from both sides' runs without their labels. A poor law costs power, never validity."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from swathe.graphs.graph import Graph
from swathe.graphs.traces import Trace
from swathe.verification.scans import BINS, COUNTS, Law, States, Walk, count_outcomes, sample_contexts

SAMPLES = (50_000, 20_000)  # Of node-steps without and with a change.
SAMPLED_CELLS = 30_000_000
CELL_CHARGE = 1.5  # In log likelihood, for each further cell and outcome.
MAX_TABLE = 2**22


def walk_of(graph: Graph, run: Trace, kinds: int) -> Walk:
    now, before = np.zeros((2, graph.node_count, kinds), np.int32)
    return Walk(np.asarray(run), graph.starts, graph.neighbours, now, before, np.zeros(graph.node_count, np.int32))


def learn_law(graph: Graph, runs: Sequence[Trace], kinds: int, random: np.random.Generator) -> Law:
    rows = _sample(graph, runs, kinds, random)
    most = next(n for n in (3, 2, 1) if kinds**2 * BINS**n <= MAX_TABLE)
    features = np.array([_telling_features(rows[rows[:, 0] == state], most) for state in range(kinds)])
    counts = np.zeros((kinds, BINS ** int((features >= 0).sum(axis=1).max()), kinds), np.int64)
    for run in runs:
        count_outcomes(walk_of(graph, run, kinds), features, counts)
    seen = counts.any(axis=2)
    cell_of, counts = np.where(seen, np.cumsum(seen).reshape(seen.shape) - 1, -1).astype(np.int32), counts[seen]
    totals = counts.sum(axis=1, keepdims=True)
    logs = np.log((counts + 0.05) / (totals + 0.05 * kinds))
    return Law(features, cell_of, counts / totals, logs, np.count_nonzero(counts, axis=1) > 1)


def _sample(graph: Graph, runs: Sequence[Trace], kinds: int, random: np.random.Generator) -> States:
    shuffled = [runs[n] for n in random.permutation(len(runs))]
    cells = np.cumsum([np.prod(run.shape) for run in shuffled])
    chosen = shuffled[: np.searchsorted(cells, SAMPLED_CELLS) + 1]
    odds = 1 + np.array([cells[len(chosen) - 1], sum(len(run.steps) for run in chosen)]) // SAMPLES
    rows, count = np.zeros((3 * sum(SAMPLES), 2 + COUNTS + 2 * kinds), np.uint8), 0
    for run in chosen:
        count += sample_contexts(
            walk_of(graph, run, kinds), random.integers(2**63, dtype=np.uint64), odds, rows[count:]
        )
    return rows[:count]


def _telling_features(rows: States, most: int) -> list[int]:
    """Greedily, while a feature raises the likelihood by more than its cells cost."""
    outcomes, afters = np.unique(rows[:, 1], return_inverse=True)
    cells, chosen, columns = np.zeros(len(rows), np.int64), list[int](), rows[:, 2:].T.astype(np.int64)

    def merit(cells: NDArray[np.int64]) -> float:
        counts = np.bincount(cells * len(outcomes) + afters, minlength=(cells.max() + 1) * len(outcomes))
        counts = counts.reshape(-1, len(outcomes))
        counts = counts[counts.any(axis=1)]
        likelihood = xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum()
        return float(likelihood - CELL_CHARGE * len(counts) * (len(outcomes) - 1))

    while len(outcomes) > 1 and len(chosen) < most:
        merits = [merit(cells * BINS + column) for column in columns]
        if max(merits) <= merit(cells) + 3:
            break
        chosen.append(int(np.argmax(merits)))
        cells = np.unique(cells * BINS + columns[chosen[-1]], return_inverse=True)[1]
    return chosen + [-1] * (most - len(chosen))

"""The transition law, learnt from both sides' runs without their labels. A poor law costs power, never validity.

For each state of a node, up to three rows of its context tell what happens next. Their bins make a cell.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray
from scipy.special import xlogy

from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.traces import Trace
from swathe.kernels.jit import inline, kernel
from swathe.kernels.streams import below, word
from swathe.verification.context import COUNT, DEGREE, DWELL, LATELY, NEIGHBOURS, NOTHING, STEADY, VALUES, row_of
from swathe.verification.runs import each_run
from swathe.verification.walk import Floats, Singles, States, Walk, Wholes, reach, walk_of

FEATURES, BINS, EXACT = 3, 32, 12  # Values up to EXACT have a bin each.
BIN_OF = np.array([n if n <= EXACT else EXACT + 1 + int(np.log(n / 13) / np.log(1.2)) for n in range(VALUES)], np.uint8)
MAX_DESTINATIONS = 6  # Of one state. The last stands for all the rarer ones.
SAMPLES = (40_000, 15_000)  # Of node-steps without and with a change.
SAMPLED_CELLS = 30_000_000
CELL_CHARGE = 1.5  # In log likelihood, for each further cell and outcome.
FRACTION_BINS = 20
FEW = 20  # Node-steps in a cell.
SHIFTS = np.array(list(product((0, -1, 1), repeat=FEATURES)))  # Of the features, when a neighbour is taken away.


class Law(NamedTuple):
    """An outcome is 0 for staying, and from 1 a state's destinations, the commonest first."""

    outcome_of: States  # By state and next state.
    firsts: Wholes  # By state, the number of its first transition.
    features: Wholes  # By state.
    cell_of: Nodes  # By state and bins. Cell 0 is any that was never seen.
    chances: Floats  # By cell and outcome.
    open: NDArray[np.bool_]  # By cell, whether more than one thing may happen.
    shift_of: States  # By state, and a neighbour's state now and before: a row of SHIFTS.
    # By cell, outcome and shift: the log likelihood ratio that the node is deaf to that neighbour, and the score for
    # how much it heeds it.
    effects: Singles
    social: NDArray[np.bool_]  # By cell, whether any neighbour has an effect.
    heeded: Wholes  # By state, the state whose fraction of a node's neighbours matters to it, or -1.
    fraction_scores: (
        Singles  # By state, two bins of that fraction and outcome: the score that the node acted on the second.
    )
    merit: float  # The log likelihood of the runs, less what its cells cost.


@inline
def place_of(walk: Walk, features: Wholes, node: int) -> uint64:
    state, place = walk.now[node], 0
    for n in range(FEATURES):
        place = place * BINS + BIN_OF[walk.context[uint64(features[state, n]), node]]
    return uint64(place)


def learn_law(graph: Graph, runs: Sequence[Trace], state_count: int, random: np.random.Generator) -> Law:
    moves = (_count_moves(run.nodes, run.states, run.shape[1], state_count) for run in runs)
    outcome_of = _outcomes(reduce(np.add, moves))
    destinations, samples = outcome_of.max(axis=1), _sample(graph, runs, outcome_of, random)
    features = np.array([_telling_features(samples[samples[:, 0] == n], state_count) for n in range(state_count)])

    def count(some: Sequence[Trace]) -> Wholes:
        counts = np.zeros((state_count, BINS**FEATURES, destinations.max() + 1), np.int64)
        for run in some:
            _count_outcomes(walk_of(graph, run, state_count), outcome_of, features, counts)
        return counts

    batches = [runs[first::4] for first in range(4)] if graph.node_count > 10_000 else [runs]
    counts = reduce(np.add, each_run(count, batches, graph))
    states, places = np.nonzero(counts.sum(axis=2))
    cell_of = np.zeros(counts.shape[:2], np.int32)
    cell_of[states, places] = 1 + np.arange(len(states))
    counts = np.pad(counts[states, places], ((1, 0), (0, 0)))
    states, places = np.append(0, states), np.append(0, places)
    totals, mixed = counts.sum(axis=1), np.count_nonzero(counts, axis=1) > 1
    effects = _effects(counts, _cells_without(cell_of, features, states, places))
    return Law(
        outcome_of,
        np.append(0, np.cumsum(destinations, dtype=np.int64)),
        features,
        cell_of,
        counts / totals.clip(1)[:, None],
        mixed | (totals < FEW) & (destinations[states] > 0),
        np.array([_shifts(rows, state_count) for rows in features], np.uint8),
        effects,
        mixed & effects.any(axis=(1, 2, 3)),
        *_by_fraction(counts, features, states, places),
        float(xlogy(counts, counts / totals.clip(1)[:, None]).sum() - CELL_CHARGE * mixed @ destinations[states]),
    )


def at_rest(graph: Graph, run: Trace, law: Law) -> bool:
    """Whether no node could change after the run's last step."""
    longer = Trace((run.shape[0] + 1, run.shape[1]), run.steps, run.nodes, run.states)
    return bool((law.chances[_last_cells(walk_of(graph, longer, len(law.features)), law), 0] == 1).all())


def _outcomes(moves: Wholes) -> States:
    np.fill_diagonal(moves, 0)
    places = np.argsort(-moves, axis=1, kind="stable").argsort(axis=1)
    return np.where(moves > 0, np.minimum(1 + places, MAX_DESTINATIONS), 0).astype(np.uint8)


def _sample(graph: Graph, runs: Sequence[Trace], outcome_of: States, random: np.random.Generator) -> States:
    shuffled = [runs[n] for n in random.permutation(len(runs))]
    cells, changes = np.cumsum([(np.prod(run.shape), len(run.steps) - run.shape[1]) for run in shuffled], axis=0).T
    last = min(int(((cells < SAMPLED_CELLS) & (changes < 2 * SAMPLES[1])).sum()), len(runs) - 1)
    odds = 1 + np.array([cells[last], changes[last]]) // SAMPLES
    rows, count = np.zeros((2 * sum(SAMPLES), 1 + row_of(len(outcome_of), 0)), np.uint8), 0
    for run in shuffled[: last + 1]:
        stream = random.integers(2**63, dtype=np.uint64)
        count += _sample_contexts(walk_of(graph, run, len(outcome_of)), outcome_of, stream, odds, rows[count:])
    return rows[:count]


def _telling_features(samples: States, state_count: int) -> list[int]:
    """Greedily, while a feature raises the likelihood by more than its cells cost."""
    outcomes, cells, chosen = samples[:, -1].astype(np.int64), np.zeros(len(samples), np.int64), list[int]()
    width = outcomes.max(initial=0) + 1
    rows = [DEGREE, DWELL, *(row_of(state, what) for what in (COUNT, LATELY) for state in range(state_count))]

    def merit(row: int) -> float:
        keys = scaled + samples[:, row] * width * (row != NOTHING)
        counts = np.bincount(keys, minlength=(cells.max() + 1) * BINS * width).reshape(-1, width)
        counts = counts[counts.any(axis=1)]
        likelihood = xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum()
        return float(likelihood - CELL_CHARGE * len(counts) * (width - 1))

    while width > 1 and len(chosen) < FEATURES:
        scaled = cells * BINS * width + outcomes
        merits = list(map(merit, rows))
        if max(merits) <= merit(NOTHING) + 3:
            break
        chosen.append(rows.pop(int(np.argmax(merits))))
        cells = cells * BINS + samples[:, chosen[-1]]
        cells = np.cumsum(np.bincount(cells) > 0)[cells] - 1
    return [NOTHING] * (FEATURES - len(chosen)) + chosen


def _shifts(features: Wholes, state_count: int) -> Wholes:
    now, before = np.indices((state_count, state_count))
    shifts = np.zeros((state_count, state_count), np.int64)
    for row in features:
        state, what = divmod(row - NEIGHBOURS, 3)
        shift = -(row == DEGREE).astype(int) - (now == state) + (before == state) * (what == LATELY)
        shifts = 3 * shifts + -shift % 3
    return shifts


def _cells_without(cell_of: Nodes, features: Wholes, states: Wholes, places: Wholes) -> Nodes:
    """By cell and shift. A bin of many values stays as it is."""
    bins, rows = np.column_stack(np.unravel_index(places, (BINS,) * FEATURES)), features[states]
    is_change = (rows >= NEIGHBOURS) & ((rows - NEIGHBOURS) % 3 == LATELY)
    exact = np.where(is_change, np.abs(bins - STEADY) < STEADY, bins <= EXACT) & (rows != NOTHING) & (rows != DWELL)
    shifted = (bins[:, None] + SHIFTS * exact[:, None]).clip(0, BINS - 1)
    return cell_of[states[:, None], shifted @ BINS ** np.arange(FEATURES)[::-1]]


def _effects(counts: Wholes, without: Nodes) -> Singles:
    """A cell that was seldom seen borrows from the one that it is compared with."""
    totals = counts.sum(axis=1, keepdims=True)
    chances = (counts + 0.05) / (totals + 0.05 * counts.shape[1])
    borrowed = (counts[without] + 0.05 + 2 * chances[:, None]) / (totals[without] + 0.05 * counts.shape[1] + 2)
    ratios = borrowed / chances[:, None]
    trust = (totals / (totals + FEW) * (without != np.arange(len(counts))[:, None]) * (without > 0))[..., None]
    effects = np.stack([trust * np.log(ratios), trust * (1 - ratios).clip(-5)], axis=-1)
    return np.ascontiguousarray(effects.transpose(0, 2, 1, 3), np.float32)


def _by_fraction(counts: Wholes, features: Wholes, states: Wholes, places: Wholes) -> tuple[Wholes, Singles]:
    """Where both a count of neighbours and the degree tell, their ratio carries the law over to the rare hubs."""
    is_count = (features >= NEIGHBOURS) & ((features - NEIGHBOURS) % 3 == COUNT)
    columns = is_count.argmax(axis=1), (features == DEGREE).argmax(axis=1)
    applies = is_count.any(axis=1) & (features == DEGREE).any(axis=1)
    heeded = np.where(applies, (features[np.arange(len(features)), columns[0]] - NEIGHBOURS) // 3, -1)
    middles = np.bincount(BIN_OF, np.arange(VALUES)) / np.bincount(BIN_OF)
    bins = np.column_stack(np.unravel_index(places, (BINS,) * FEATURES))
    count, degree = (middles[bins[np.arange(len(states)), column[states]]] for column in columns)
    table = np.zeros((len(features), FRACTION_BINS + 1, counts.shape[1]))
    np.add.at(table, (states, (FRACTION_BINS * count // degree.clip(1)).clip(max=FRACTION_BINS).astype(int)), counts)
    table += (table.sum(axis=1, keepdims=True) + 1) / (table.sum(axis=(1, 2), keepdims=True) + 1)
    chances = table / table.sum(axis=2, keepdims=True)
    ratios = np.log(chances[:, None] / chances[:, :, None])
    return heeded, (ratios - (ratios * chances[:, :, None]).sum(axis=3, keepdims=True)).astype(np.float32)


@kernel
def _count_moves(nodes: Nodes, states: States, count: int, state_count: int) -> Wholes:
    moves, now = np.zeros((state_count, state_count), np.int64), states[:count].copy()
    for change in range(count, len(nodes)):
        moves[now[nodes[change]], states[change]] += 1
        now[nodes[change]] = states[change]
    return moves


@kernel
def _sample_contexts(walk: Walk, outcome_of: States, stream: uint64, odds: Wholes, rows: States) -> int:
    """One node-step in `odds[changed]`: its state, the bins of its context, and its outcome. Returns their number."""
    count, nodes = 0, len(walk.now)
    for step in range(len(walk.ends) - 2):
        reach(walk, step)
        for node in range(nodes):
            outcome = outcome_of[walk.now[node], walk.after[node]]
            if below(word(stream, step * nodes + node), odds[np.int64(outcome > 0)]) == 0 and count < len(rows):
                for row in range(len(walk.context)):
                    rows[count, row] = BIN_OF[walk.context[row, node]]
                rows[count, NOTHING], rows[count, -1] = walk.now[node], outcome
                count += 1
    return count


@kernel
def _count_outcomes(walk: Walk, outcome_of: States, features: Wholes, counts: Wholes) -> None:
    for step in range(len(walk.ends) - 2):
        reach(walk, step)
        for node in range(len(walk.now)):
            state = walk.now[node]
            counts[state, place_of(walk, features, node), outcome_of[state, walk.after[node]]] += 1


@kernel
def _last_cells(walk: Walk, law: Law) -> Nodes:
    for step in range(len(walk.ends) - 2):
        reach(walk, step)
    cells = np.empty(len(walk.now), np.int32)
    for node in range(len(cells)):
        cells[node] = law.cell_of[walk.now[node], place_of(walk, law.features, node)]
    return cells

"""The learner `temporal`: whether one run is faulty, judged from its transitions against the law of correct runs."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.ensemble import ExtraTreesClassifier

from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.traces import Trace
from swathe.verification.detector import Examples, scores_of, splits
from swathe.verification.law import learn_law
from swathe.verification.residuals import Measures, ResidualStatistics
from swathe.verification.sides import read_side
from swathe.verification.walk import Floats

TRANSITIONS = 3  # The commonest, each with scores of its own.
FAMILIES = ("exposure", "timing", "history", "degrees", "ranks", "steps")
LINKS = ("", "between ranks", "within ranks")
UNHEARD_OF = 2  # Times the largest score of any correct run. No kind of fault need have been seen for that to count.
POOLED = (1, 2, 5, 10)


class RunScores:
    """The statistics of `verify`, as z-scores of single runs. `correct` are runs that no classifier is scored on."""

    def __init__(self, graph: Graph, ranks: Nodes, correct: Sequence[Trace], state_count: int) -> None:
        self._graph, self._states = graph, list(map(str, range(state_count)))
        runs = self._listed(correct)
        law = learn_law(graph, runs, state_count, np.random.default_rng(0))
        # What correct runs never do is just what must be counted.
        self._certain = (~law.open).repeat(law.chances.shape[1] - 1)
        law = law._replace(open=np.ones_like(law.open))
        self._statistics = ResidualStatistics(graph, ranks, self._states, law, max(run.shape[0] for run in runs) - 1)
        self._families = np.array([group.family for group in self._statistics.groups])
        cut = ranks[graph.neighbours] != ranks[graph.owners]
        self._opposite, self._cut = graph.neighbours.argsort(kind="stable"), cut & (graph.owners < graph.neighbours)

    def _listed(self, runs: Sequence[Trace]) -> list[Trace]:
        return read_side(runs, self._graph).renumbered(self._states)

    def __call__(self, runs: Sequence[Trace]) -> NDArray[np.float32]:
        measures = self._statistics.measure_all(self._listed(runs))
        return np.arcsinh(np.column_stack(list(self._scores(measures)))).astype(np.float32)

    def _scores(self, measures: Measures) -> Iterator[Floats]:
        groups = measures.groups / np.sqrt(measures.groups_due + 0.25)
        groups = np.pad(groups, ((0, 0), (0, 0), (0, TRANSITIONS)))[..., :TRANSITIONS]
        yield from (groups[:, 0], 3 * np.abs(measures.contexts[:, self._certain]).sum(axis=1))
        for family in FAMILIES:
            part = groups[:, self._families == family]
            yield from (part.max(axis=1), part.min(axis=1))
        links = measures.links / np.sqrt(measures.links_due + 1)
        yield links[:, [self._statistics.links.index(name) for name in LINKS]]
        yield from (links.min(axis=1), links.max(axis=1))
        lost = (measures.evidence + measures.evidence[:, self._opposite])[:, self._cut]
        for fraction in (0.05, 0.5):  # The log likelihood ratio that this fraction of the edges between ranks is lost.
            yield logsumexp([np.log(1 - fraction) + 0 * lost, np.log(fraction) + lost], axis=0).sum(axis=1)
        changes = measures.groups_due[:, 0].sum(axis=1, keepdims=True)
        yield measures.dependence / np.sqrt(changes + 1)


def judge_runs(known: Examples, withheld: Examples, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """The scores by outer fold, as `detect` gives them, and the accuracy by slot."""
    rows, judged = [], []
    for fold, (train, held_out) in enumerate(splits(known.slots, seed)):
        training = known.take(train)
        forest = ExtraTreesClassifier(100, min_samples_leaf=3, max_features=0.3, random_state=seed).fit(*training[:2])
        usual = np.sinh(np.abs(training.features[~training.faulty])).max(axis=0)
        for test, (features, faulty, slots) in (("in sample", known.take(held_out)), ("withheld", withheld)):
            if len(faulty):
                unheard_of = (np.sinh(np.abs(features)) > UNHEARD_OF * usual + 1).any(axis=1)
                called = unheard_of | forest.predict(features)
                rows.append({"learner": "temporal", "test": test, "fold": fold} | scores_of(faulty, called))
                judged.append(pd.Series(called == faulty, slots))
    return pd.DataFrame(rows), pd.concat(judged).groupby(level=0).mean()


def pooled_accuracy(known: Examples, withheld: Examples, seed: int) -> pd.DataFrame:
    """By test and number of runs, when so many of one simulator are judged together, by classifiers of their own."""
    tables, each = [], np.unique(2 * known.slots + known.faulty, return_counts=True)[1].min()
    for runs in (count for count in POOLED if count <= each):
        folds = judge_runs(_pooled(known, runs), _pooled(withheld, runs), seed)[0]
        tables.append(folds.groupby("test", sort=False)["accuracy"].mean().reset_index().assign(runs=runs))
    return pd.concat(tables, ignore_index=True)[["test", "runs", "accuracy"]]


def _pooled(examples: Examples, runs: int) -> Examples:
    """Each run with those that follow it, round its side of its slot. Scaled so that a z-score stays one."""
    sides, features = 2 * examples.slots + examples.faulty, np.sinh(examples.features)
    for rows in (np.flatnonzero(sides == side) for side in np.unique(sides)):
        features[rows] = sum(features[np.roll(rows, shift)] for shift in range(runs)) / np.sqrt(runs)
    return examples._replace(features=np.arcsinh(features))

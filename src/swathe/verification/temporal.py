"""The learner `temporal`: whether one run is faulty, judged from its transitions against the law of correct runs."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit, logsumexp
from sklearn.ensemble import ExtraTreesClassifier

from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.traces import Trace
from swathe.verification.detector import Examples, scores_of, splits
from swathe.verification.law import learn_law
from swathe.verification.residuals import Measures, ResidualStatistics
from swathe.verification.sides import Side, read_side
from swathe.verification.walk import Floats

TRANSITIONS = 3  # The commonest, each with scores of its own.
FAMILIES = ("exposure", "timing", "history", "degrees", "ranks", "steps")
LINKS = ("", "between ranks", "within ranks")
UNHEARD_OF = 2  # Times the largest score of any correct run. No kind of fault need have been seen for that to count.
POOLED = (1, 2, 3, 5, 10, 20)


class RunScores:
    """The statistics of `verify`, as z-scores of single runs. `correct` are runs that no classifier is scored on."""

    def __init__(self, graph: Graph, ranks: Nodes, correct: Sequence[Trace], state_count: int) -> None:
        self._graph, self._states = graph, list(map(str, range(state_count)))
        runs = self._listed(correct)
        law = learn_law(graph, runs, state_count, np.random.default_rng(0))
        # What correct runs never do is just what must be counted.
        law = law._replace(open=np.ones_like(law.open))
        self._statistics = ResidualStatistics(graph, ranks, self._states, law, max(run.shape[0] for run in runs) - 1)
        self._families = np.array([group.family for group in self._statistics.groups])
        cut = ranks[graph.neighbours] != ranks[graph.owners]
        self._opposite, self._cut = graph.neighbours.argsort(kind="stable"), cut & (graph.owners < graph.neighbours)

    def _listed(self, runs: Sequence[Trace]) -> list[Trace]:
        side: Side = read_side(runs, self._graph)
        return side.renumbered(self._states)

    def __call__(self, runs: Sequence[Trace]) -> NDArray[np.float32]:
        measures = self._statistics.measure_all(self._listed(runs))
        return np.arcsinh(np.column_stack(list(self._scores(measures)))).astype(np.float32)

    def _scores(self, measures: Measures) -> Iterator[Floats]:
        groups = measures.groups / np.sqrt(measures.groups_due + 0.25)
        groups = np.pad(groups, ((0, 0), (0, 0), (0, TRANSITIONS)))[..., :TRANSITIONS]
        yield groups[:, 0]
        for family in FAMILIES:
            part = groups[:, self._families == family]
            yield from (part.max(axis=1), part.min(axis=1))
        links = measures.links / np.sqrt(measures.links_due + 1)
        yield links[:, [self._statistics.links.index(name) for name in LINKS]]
        yield from (links.min(axis=1), links.max(axis=1))
        lost = (measures.evidence + measures.evidence[:, self._opposite])[:, self._cut]
        for share in (0.05, 0.5):  # The log likelihood ratio that this share of the edges between ranks is lost.
            yield logsumexp([np.log(1 - share) + 0 * lost, np.log(share) + lost], axis=0).sum(axis=1)
        changes = measures.groups_due[:, 0].sum(axis=1, keepdims=True)
        yield measures.dependence / np.sqrt(changes + 1)


def judge_runs(known: Examples, withheld: Examples, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores by outer fold, as `detect` gives them, and each judged run's log odds of being faulty."""
    rows, judged = [], []
    for fold, (train, held_out) in enumerate(splits(known.slots, seed)):
        training = known.take(train)
        forest = ExtraTreesClassifier(200, min_samples_leaf=3, max_features=0.3, random_state=seed).fit(*training[:2])
        usual = np.sinh(np.abs(training.features[~training.faulty])).max(axis=0)
        for test, (features, faulty, slots) in (("in sample", known.take(held_out)), ("withheld", withheld)):
            if len(faulty):
                unheard_of = (np.sinh(np.abs(features)) > UNHEARD_OF * usual + 1).any(axis=1)
                odds = logit(np.where(unheard_of, 1, forest.predict_proba(features)[:, 1]).clip(0.01, 0.99))
                rows.append({"learner": "temporal", "test": test, "fold": fold} | scores_of(faulty, odds > 0))
                judged.append(pd.DataFrame({"test": test, "fold": fold, "slot": slots, "faulty": faulty, "odds": odds}))
    return pd.DataFrame(rows), pd.concat(judged, ignore_index=True)


def pooled_accuracy(judged: pd.DataFrame) -> pd.DataFrame:
    """By test and number of runs, when so many of one simulator are judged together by their mean log odds."""
    sides, rows = judged.groupby(["test", "fold", "slot", "faulty"], sort=False), []
    for runs in (count for count in POOLED if count <= sides.size().min()):
        pools = judged.groupby([*sides.keys, sides.cumcount() // runs], sort=False)["odds"].agg(["mean", "size"])
        whole = pools[pools["size"] == runs].reset_index(["test", "faulty"])
        accuracy = ((whole["mean"] > 0) == whole["faulty"]).groupby(whole["test"], sort=False).mean()
        rows += [(test, runs, value) for test, value in accuracy.items()]
    return pd.DataFrame(rows, columns=["test", "runs", "accuracy"])

"""The families of statistics that compare the two sides."""

import math

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, stdtrit

from swathe.verification import context, dependence
from swathe.verification.groups import clusters_of
from swathe.verification.permutation import combine, highest, largest, mixture, spread, standardised, surprise_of
from swathe.verification.residuals import Measures, ResidualStatistics
from swathe.verification.walk import Floats, Singles, Wholes

# Each family's part of the false alarms, about in percent. Faults in a rate or between ranks are common and faint.
ALPHAS = {"rates": 24, "cut edges": 14, "links": 9, "edges": 5, "exposure": 5, "timing": 5, "ranks": 4, "steps": 4}
ALPHAS |= dict.fromkeys(("contexts", "history", "dependence", "curves"), 3)
ALPHAS |= dict.fromkeys(("degrees", "nodes", "single nodes", "sources", "one-way edges", "edge rates", "offsets"), 2)
ALPHAS |= {"stuck nodes": 2, "pairs": 2, "lasting pairs": 2, "starts": 1, "endings": 2, "capacities": 8}
LOST_FRACTIONS = {"edges": 0.005, "cut edges": 0.06, "one-way edges": 0.03}
MAX_EDGES = 60_000  # The most suspect, of a large graph.
PROFILE_WINDOWS, PROFILE_ROWS, STUCK_RATE = 16, 400, 0.02


class FamilyTests:
    """A permutation test for each family. `overdue` has the changes that were due after each run's last."""

    def __init__(self, statistics: ResidualStatistics, measures: Measures, weights: Singles, overdue: Floats) -> None:
        self.statistics, self.measures, self.overdue = statistics, measures, overdue
        self.weights, self.candidate = weights, weights[0] > 0
        self.families = np.array([group.family for group in statistics.groups])
        graph = statistics.graph
        sources, targets = graph.neighbours, graph.owners
        ranks = clusters_of(graph) if statistics.ranks is None else statistics.ranks
        # Arcs are sorted by target and then source, so sorting by source alone lists each one's opposite.
        arcs = np.column_stack([np.arange(len(sources)), sources.argsort(kind="stable")])
        cut = ranks[sources] != ranks[targets]
        self._edges = arcs[targets < sources]
        inner, crossing = arcs[(targets < sources) & ~cut], arcs[(targets < sources) & cut]
        self.arc_sets = {"edges": inner, "cut edges": crossing, "one-way edges": arcs[cut, :1]}

    def z_scores(self, name: str) -> Singles:
        return np.tensordot(self.weights[0], standardised(getattr(self.measures, name)), 1)

    def stuck_evidence(self) -> Singles:
        """By run, node and transition, the log likelihood ratio that the node has all but stopped making it."""
        due = self.measures.nodes_due
        return (1 - STUCK_RATE) * due + math.log(STUCK_RATE) * (due + self.measures.nodes)

    def p_values(self, random: np.random.Generator) -> dict[str, float]:
        """Adjusted for all families, from each one's statistic under every relabelling."""
        weights, measures, values = self.weights, self.measures, dict[str, Floats | Singles]()
        groups, nodes = standardised(measures.groups), standardised(measures.nodes)
        for family in dict.fromkeys(self.families.tolist()):
            values[family] = largest(weights, groups[:, self.families == family].reshape(len(groups), -1))
        for family in ("contexts", "sources", "dependence", "offsets", "curves", "starts"):
            values[family] = largest(weights, standardised(getattr(measures, family)))
        values["endings"] = largest(weights, standardised(np.log1p(self.overdue, dtype=np.float32)[:, None]))
        values["capacities"] = highest(weights, standardised(measures.capacities))
        values["links"] = largest(weights, standardised(measures.links[:, 1:]))
        values["single nodes"], values["nodes"] = largest(weights, nodes), spread(weights, nodes @ nodes.T)
        values["stuck nodes"] = mixture(weights, self.stuck_evidence(), 0.5 / nodes.shape[1])
        edges = standardised(by_edge(measures.arcs, self._edges))
        values["edge rates"] = spread(weights, edges @ edges.T)
        for family, arcs in self.arc_sets.items():
            evidence = by_edge(measures.evidence, arcs)
            if len(arcs) > MAX_EDGES:
                evidence = evidence[:, np.argsort(-evidence.clip(0).sum(axis=0))[:MAX_EDGES]]
            values[family] = mixture(weights, evidence, LOST_FRACTIONS[family])
        some = random.permutation(len(nodes))[: dependence.PAIR_RUNS]
        for family, lines in (("pairs", slice(-1)), ("lasting pairs", slice(-1, None))):
            values[family] = spread(weights[:, some], dependence.pair_likeness(measures.field[some, lines]))
        surprises = {family: surprise_of(values[family]) for family in values}
        # A true difference widens the relabellings' own spread, so the normal tail is the sharper measure of it.
        normal = -np.log(2 * max(1, groups.shape[2])) - log_ndtr(-np.sqrt(values["rates"].round(3)))
        return combine(surprises | {"rates": np.maximum(surprises["rates"], normal)}, ALPHAS)

    def detectable(self, level: float, paired: bool) -> dict[str, float]:
        """From the t-test that the family of rates amounts to, at its part of the level and a power of 0.8."""
        residuals, due, weights = self.measures.groups[:, 0], self.measures.groups_due[:, 0], self.weights[0]
        freedom, tested = (len(weights) // 2 - 1 if paired else len(weights) - 2), max(1, residuals.shape[1])
        needed = stdtrit(freedom, 1 - level * ALPHAS["rates"] / 200 / tested) + stdtrit(freedom, 0.8)
        errors, expected = residuals.std(axis=0, ddof=1) * np.linalg.norm(weights), weights.clip(0) @ due
        return {
            f"state {state} to {after}": float(needed * error / count)
            for (state, after), error, count in zip(self.statistics.transitions, errors, expected, strict=True)
            if error > 0 and count > 0
        }

    def profile(self) -> pd.DataFrame:
        """Each transition's z-score by rank or block of nodes, and in windows of steps that do not overlap."""
        statistics, scores = self.statistics, standardised(self.measures.groups)
        # Against the relabellings' spread, which shared seeds narrow.
        z = self.z_scores("groups") / (np.tensordot(self.weights[1:PROFILE_ROWS], scores, 1).std(axis=0) + 1e-6)
        width = 2 ** int(np.ceil(np.log2(max(1, min(statistics.steps, context.VALUES) / PROFILE_WINDOWS))))
        places = {row: dict[int, int]() for row in (context.BLOCK, context.PERIOD)}
        for number, group in enumerate(statistics.groups):
            values = np.asarray(group.values)
            span = width if group.row == context.PERIOD else 1 + 2 * (statistics.ranks is None)
            if group.row in places and len(values) <= span and values[0] % span == 0:
                places[group.row][values[0]] = number
        rows = [
            (self.families[number], f"{state} to {after}", statistics.groups[number].phrase, z[number, transition])
            for transition, (state, after) in enumerate(statistics.transitions)
            for numbers in places.values()
            for _, number in sorted(numbers.items())
        ]
        return pd.DataFrame(rows, columns=["family", "transition", "group", "z"])


def by_edge(by_arc: Singles, arcs: Wholes) -> Singles:
    total = by_arc.take(arcs[:, 0], axis=1)
    for column in arcs.T[1:]:
        total += by_arc.take(column, axis=1)
    return total

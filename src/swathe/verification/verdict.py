"""The test of whether two simulators are the same model, and its findings in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit
from tqdm import tqdm

from swathe.errors import SwatheError
from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.traces import Trace
from swathe.verification import permutation
from swathe.verification.law import learn_law
from swathe.verification.sides import Side
from swathe.verification.statistics import Measured, Survey

MAX_EDGES = 60_000  # The most suspect, of a large graph.
LOST_SHARES = {"edges": 0.005, "cut edges": 0.08}
SURE = 0.8


@dataclass(frozen=True)
class Verdict:
    p_value: float
    level: float
    findings: list[str]  # Empty for a pass.
    detectable: dict[str, float]  # By transition, the relative change of its rate that would be found 4 times in 5.
    suspects: pd.DataFrame = field(repr=False)  # Edges, nodes, ranks and steps, in the columns what, one and other.
    families: dict[str, float] = field(repr=False)  # The adjusted p-value of each family of statistics.
    profile: pd.DataFrame = field(repr=False)  # For each transition, its z-score by period and by rank.

    @property
    def passed(self) -> bool:
        return self.p_value > self.level

    def tables(self) -> dict[str, pd.DataFrame]:
        families = pd.DataFrame(self.families.items(), columns=["family", "p_value"])
        summary = pd.DataFrame(
            [{"p_value": self.p_value, "level": self.level, "passed": self.passed, "note": str(self)}]
        )
        return {
            "verdict": summary,
            "families": families,
            "suspects": self.suspects.astype(str),
            "profile": self.profile,
        }

    def __str__(self) -> str:
        if not self.passed:
            return "\n".join(
                [f"FAIL: the simulators differ (p = {self.p_value:.3g}).", *(f"- {f}" for f in self.findings)]
            )
        rates = [f"- {share:.1%} in the rate from {name}" for name, share in self.detectable.items()]
        found = ["It would most likely have found a change of:", *rates] if rates else []
        return "\n".join([f"PASS: no difference found (p = {self.p_value:.3g}).", *found])


def judge(
    graph: Graph, reference: Side, candidate: Side, ranks: Nodes | None, *, level: float, paired: bool, seed: int
) -> Verdict:
    random = np.random.default_rng(seed)
    weights = permutation.relabellings(len(reference.runs), len(candidate.runs), level, paired, random)
    states = sorted({*reference.states, *candidate.states})
    if len(states) > 1 and not set(reference.states) & set(candidate.states):
        raise SwatheError(
            f"the sides name their states differently: {reference.states[:5]} and {candidate.states[:5]}."
        )
    runs = [*reference.renumbered(states), *candidate.renumbered(states)]
    for name, own in (("reference", runs[: len(reference.runs)]), ("candidate", runs[len(reference.runs) :])):
        if all(run == own[0] for run in own[1:]):
            raise SwatheError(f"all runs of the {name} are identical. Was one seed used for them all?")
    if (steps := max(run.shape[0] for run in runs) - 1) < 1:
        raise SwatheError("the runs have no step after their first.")
    survey = Survey(graph, ranks, states, learn_law(graph, runs, len(states), random), steps)
    used = weights[0] != 0
    return _Trial(survey, [run for run, wanted in zip(runs, used, strict=True) if wanted], weights[:, used]).verdict(
        level
    )


class _Trial:
    def __init__(self, survey: Survey, runs: Sequence[Trace], weights: permutation.Singles) -> None:
        self.survey, self.weights, self.candidate = survey, weights, weights[0] > 0
        graph = survey.graph
        ends = np.sort([graph.owners, graph.neighbours], axis=0).astype(np.int64)
        arcs = np.argsort(ends[0] * graph.node_count + ends[1], kind="stable").reshape(
            -1, 2
        )  # In the order of `edges`.
        measured, evidence = [], []
        for run in tqdm(runs, "runs", delay=2, leave=False, disable=None):
            blocks, by_arc = survey.measure(run)
            measured.append(blocks)
            evidence.append(by_arc[arcs].sum(axis=1))
        self.evidence = np.array(evidence)
        self.blocks = {
            name: Measured(*map(np.array, zip(*(own[name] for own in measured), strict=True))) for name in blocks
        }
        self.scores = {name: permutation.standardised(own.sums, own.variances) for name, own in self.blocks.items()}
        self.phrases = [phrase for grouping in survey.groupings for phrase in grouping.phrases]
        families = [grouping.family for grouping in survey.groupings for _ in grouping.phrases]
        self.families = np.array(families * len(survey.transitions))
        cut = (
            np.zeros(graph.edge_count, bool) if survey.ranks is None else np.diff(survey.ranks[graph.edges])[:, 0] != 0
        )
        self.edge_sets = {name: np.flatnonzero(own) for name, own in (("edges", ~cut), ("cut edges", cut)) if own.any()}
        self.suspects: list[tuple[str, object, object]] = []

    def verdict(self, level: float) -> Verdict:
        weights, scores = self.weights, self.scores
        found = {
            str(name): permutation.largest(weights, scores["groups"][:, self.families == name])
            for name in np.unique(self.families)
        }
        found |= {
            name: permutation.largest(weights, scores[name]) for name in ("dependence", "offsets", "curves", "starts")
        }
        found["nodes"], found["single nodes"] = (
            how(weights, scores["nodes"]) for how in (permutation.excess, permutation.largest)
        )
        for name, edges in self.edge_sets.items():
            edges = edges[np.argsort(-self.evidence[:, edges].clip(0).sum(axis=0))[:MAX_EDGES]]
            found[name] = permutation.mixture(weights, self.evidence[:, edges], LOST_SHARES[name])
        families = permutation.combine(found)
        failed = [name for name in families if families[name] <= level]
        failed.sort(
            key=lambda name: (name not in self.edge_sets, families[name], -found[name][0] / (found[name].std() + 1e-9))
        )
        texts = {name: list(self._explain(name, alone=len(failed) == 1)) for name in failed}
        if any(own for name, own in texts.items() if name != "contexts"):
            texts.pop("contexts", None)  # It names no cause.
        findings = list(dict.fromkeys(text for own in texts.values() for text in own))
        findings = findings or [f"the statistics of the {name} differ, but too faintly to say where" for name in failed]
        suspects = pd.DataFrame(self.suspects, columns=["what", "one", "other"])
        return Verdict(min(families.values()), level, findings, self._detectable(), suspects, families, self._profile())

    def _profile(self) -> pd.DataFrame:
        z = self.weights[0] @ self.scores["groups"]
        places = [
            (n, *divmod(n, len(self.phrases))) for n in np.flatnonzero(np.isin(self.families, ["steps", "ranks"]))
        ]
        rows = [
            (self.families[n], "{} to {}".format(*self._name(kind)), self.phrases[group], z[n])
            for n, kind, group in places
        ]
        return pd.DataFrame(rows, columns=["family", "transition", "group", "z"])

    def _name(self, transition: int | np.integer) -> tuple[str, str]:
        state, after = (self.survey.states[number] for number in self.survey.transitions[transition])
        return state, after

    def _detectable(self) -> dict[str, float]:
        """Twenty families at the 5% level need a z of about 3, and a power of 0.8 needs 0.84 more."""
        block, columns = self.blocks["groups"], np.flatnonzero(self.families == "rates")
        sizes = np.sqrt(block.variances[:, columns].sum(axis=0) + 2) / (
            self.weights[0].clip(0) @ block.expected[:, columns]
        )
        return {"state {} to {}".format(*self._name(n)): float(3.9 * size) for n, size in enumerate(sizes)}

    def _explain(self, family: str, *, alone: bool) -> Iterator[str]:
        names = self.survey.graph.names
        if family in self.edge_sets:
            yield from self._lost_edges(self.edge_sets[family])
            return
        family = family.removeprefix("single ")
        grouped = family not in self.scores
        z = self.weights[0] @ self.scores["groups" if grouped else family]
        z = z * (self.families == family) if grouped else z
        column = int(np.abs(z).argmax())
        more = "more" if z[column] > 0 else "less"
        if grouped:
            yield from self._odd_rate(family, column, alone=alone)
        elif family == "dependence":
            yield (
                f"{self.survey.dependences[column]} change together {more} often than chance; are random "
                "numbers shared?"
            )
        elif family == "offsets":
            yield (
                f"nodes whose numbers differ by {column + 1} change together {more} often than chance; are random "
                "numbers shared?"
            )
        elif family == "curves":
            state, step = divmod(column, self.survey.steps + 1)
            means = [self.blocks["curves"].sums[side, column].mean() for side in (self.candidate, ~self.candidate)]
            yield (
                f"at step {step}, {means[0]:.4g} nodes are in state {self.survey.states[state]} on average, against "
                f"{means[1]:.4g}"
            )
        elif family == "starts":
            state, node = divmod(column, len(names))
            yield f"node {names[node]} starts in state {self.survey.states[state]} {more} often"
        elif len(odd := pd.unique(np.argsort(-np.abs(z))[: np.count_nonzero(np.abs(z) > 3.7)] % len(names))):
            self.suspects += [("node", name, "") for name in names[odd].tolist()]
            yield f"{len(odd):,} node(s) change at odd rates, most of all {', '.join(map(str, names[odd[:5]]))}"

    def _odd_rate(self, family: str, column: int, *, alone: bool) -> Iterator[str]:
        (transition, group), block = divmod(column, len(self.phrases)), self.blocks["groups"]

        def ratio(column: int) -> tuple[float, float]:
            """Of the candidate's rate to the reference's, and the standard error of its logarithm."""
            seen, due = (
                np.array([own[side, column].sum() for side in (self.candidate, ~self.candidate)])
                for own in (block.sums + block.expected, block.expected)
            )
            seen = seen.round()
            with np.errstate(all="ignore"):
                return float(seen[0] / due[0] / (seen[1] / due[1])), float(np.sqrt((1 / (seen + 0.5)).sum()))

        (own, error), (overall, _) = ratio(column), ratio(transition * len(self.phrases))
        state, after = self._name(transition)
        # A change of the overall rate shows in every group too, and is said once.
        if np.isnan(own) or (family != "rates" and not alone and own > 0 and abs(np.log(own / overall)) < 3 * error):
            return
        phrase = "in some contexts" if family == "contexts" else self.phrases[group]
        how = f"{abs(own - 1):.0%} {'more' if own > 1 else 'less'} often than in the reference"
        how = "although they never do in the reference" if np.isinf(own) else how
        self.suspects += [(family, phrase, "")] * (family in ("ranks", "steps"))
        yield " ".join(filter(None, [f"nodes in state {state}", phrase, f"change to {after} {how}"]))

    def _lost_edges(self, edges: np.ndarray) -> Iterator[str]:
        ratios, in_reference = (
            self.evidence[side][:, edges].sum(axis=0, dtype=float) for side in (self.candidate, ~self.candidate)
        )
        share = 0.05
        for _ in range(50):  # Expectation maximisation of the share lost.
            chances = expit(ratios + np.log(share / (1 - share)))
            share = float(np.clip(chances.mean(), 1e-9, 1 - 1e-9))
        named = np.flatnonzero((chances > SURE) & (ratios > 1) & (in_reference < ratios - 1))
        lost = self.survey.graph.edges[edges[named[np.argsort(-ratios[named])]]]
        names = self.survey.graph.names[lost].tolist()
        self.suspects += [("edge", one, other) for one, other in names]
        if not names:
            return
        where = ""
        if self.survey.ranks is not None:
            pairs = np.unique(np.sort(self.survey.ranks[lost], axis=1), axis=0)
            between = f"between ranks {pairs[0, 0]} and {pairs[0, 1]}" if len(pairs) == 1 else "between ranks"
            where = f", all {'within ranks' if pairs[0, 0] == pairs[0, 1] else between},"
        yield (
            f"{len(names):,} edge(s){where} seem to carry nothing, such as "
            f"{', '.join(f'{a} - {b}' for a, b in names[:3])}"
        )

"""The test of whether two simulators are the same model."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from swathe.errors import SwatheError
from swathe.graphs.graph import Graph, Nodes
from swathe.verification import permutation
from swathe.verification.findings import Findings
from swathe.verification.law import at_rest, learn_law
from swathe.verification.runs import cut_alike, in_pairs, on_one_clock, repeats
from swathe.verification.sides import Side
from swathe.verification.survey import Survey
from swathe.verification.trial import Trial
from swathe.verification.walk import NEIGHBOURS


@dataclass(frozen=True)
class Verdict:
    p_value: float
    level: float
    findings: list[str]  # Empty for a pass.
    detectable: dict[str, float]  # By transition, the relative change of its rate that would be found 4 times in 5.
    notes: list[str]  # What limits the comparison.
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
        if self.passed:
            lines = [f"PASS: no difference found (p = {self.p_value:.3g})."]
            lines += ["It would most likely have found a change of:"] * bool(self.detectable)
            lines += [f"- {share:.1%} in the rate from {name}" for name, share in self.detectable.items()]
        else:
            lines = [f"FAIL: the simulators differ (p = {self.p_value:.3g}).", *(f"- {f}" for f in self.findings)]
        return "\n".join([*lines, *self.notes])


def judge(
    graph: Graph, reference: Side, candidate: Side, ranks: Nodes | None, *, level: float, paired: bool, seed: int
) -> Verdict:
    random = np.random.default_rng(seed)
    weights = permutation.relabellings(len(reference.runs), len(candidate.runs), level, paired, random)
    reference, candidate, notes = on_one_clock(reference, candidate)
    states, trusted, new = in_pairs(reference, candidate)
    notes, runs = [*notes, *repeats("reference", trusted), *repeats("candidate", new)], [*trusted, *new]
    if max(run.shape[0] for run in runs) < 2:
        raise SwatheError("the runs have no step after their first.")
    law, used = learn_law(graph, runs, len(states), random), np.flatnonzero(weights[0])
    if law.firsts[-1] and (law.features < NEIGHBOURS).all():
        notes.append("No node's changes depend on its neighbours. Is this the graph, and the order of its nodes?")
    runs = [runs[number] for number in used]
    if len({run.shape for run in runs}) > 1:
        runs, remarks = cut_alike(runs, [at_rest(graph, run, law) for run in runs], paired)
        notes += remarks
    with threadpool_limits(1):
        survey = Survey(graph, ranks, states, law, max(1, *(run.shape[0] - 1 for run in runs)))
        trial = Trial(survey, survey.measure_all(runs), weights[:, used])
        families = trial.p_values(random)
    found = Findings(trial, {name: p for name, p in families.items() if p <= level})
    detectable = trial.detectable(level, paired)
    return Verdict(
        min(families.values()), level, found.texts, detectable, notes, found.suspects, families, trial.profile()
    )

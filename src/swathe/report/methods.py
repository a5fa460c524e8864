"""The paragraph on methods, for a user to put in a paper."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from swathe.design.kinds import Adaptive
from swathe.errors import counted
from swathe.report.campaign import DesignFacts
from swathe.report.page import Section
from swathe.report.words import listed
from swathe.study.study import Study
from swathe.version import VERSION

Tables = Mapping[str, pd.DataFrame]
KINDS = {
    "sobol": "a scrambled Sobol sequence",
    "latin": "a Latin hypercube",
    "random": "a random sample",
    "factorial": "a full factorial",
    "covering": "a covering array",
    "saltelli": "a Saltelli design",
    "posterior": "a sample of the posterior",
    "adaptive": "adaptive",
    "point": "a single point",
    "table": "a given table",
    "runs": "runs made elsewhere",
}


def methods_section(study: Study, designs: Sequence[DesignFacts], analyses: Mapping[str, Tables]) -> Section:
    """`analyses` has the tables of those that gave an answer, by their key in the study."""
    sentences = list(_campaign(study, designs))
    for key, describe in (
        ("calibration", _calibration),
        ("scenarios", _scenarios),
        ("sensitivity", _sensitivity),
        ("prediction", _prediction),
    ):
        sentences += describe(study, analyses[key]) if key in analyses else ()
    if compare := "verification" in analyses and study.options.verification.compare:
        compared = "the transitions of their nodes" if study.compares_traces else "their outputs"
        sentences.append(
            f"The two simulators were compared by a permutation test on {compared}, with "
            f"{counted(study.compared_replicates, 'run')} of each at each setting, at the level {compare.level:g}"
        )
    if "the fault detector" in analyses:
        sentences.append(
            "Decision trees and random forests were trained to tell pictures of faulty runs from those of correct "
            "ones, and extremely randomised trees to tell whole runs by their transitions. All were scored by "
            "cross-validation over configurations"
        )
    return Section("Methods", [], [" ".join(f"{sentence}." for sentence in sentences)])


def _campaign(study: Study, designs: Sequence[DesignFacts]) -> Iterator[str]:
    space, options = study.space, study.options
    limits = f", subject to {listed([constraint.text for constraint in space.constraints], most=5)}" * bool(
        space.constraints
    )
    yield (
        f"We studied {study.model.label if options.model else 'the model'} with swathe {VERSION}, varying "
        f"{counted(len(space.names), 'parameter')} ({listed(space.names, most=8)}){limits}"
    )
    for design in designs:
        yield (
            f"The design '{design.name}' was {KINDS[design.kind]}, with {counted(design.rows, 'setting')} and "
            f"{counted(design.statuses.total(), 'run')}"
        )
    for name, options_of_design in study.adaptive.items():
        yield from _adaptive(name, options_of_design)
    if study.makes_runs:
        common = f", apart from {listed(list(space.common_seeds))} (common random numbers)" * bool(space.common_seeds)
        yield f"Each run's seed followed from the study's seed ({options.seed}), its replicate and its values{common}"
    if failed := sum(design.statuses.total() - design.statuses["ok"] for design in designs):
        yield f"We left out {counted(failed, 'run')} that failed"


def _adaptive(name: str, design: Adaptive) -> Iterator[str]:
    aim = (
        "over the space" if design.goal.fit else "near the boundary" if design.goal.boundary else "among likely optima"
    )
    yield (
        f"The runs of '{name}' were chosen in rounds, after a start that was spread evenly, to reduce the variance "
        f"{aim} of a Gaussian process whose roughness and noise vary from place to place (Binois et al., 2019)"
    )
    if design.confirming_runs:
        yield "Its last round measured the chosen settings on seeds that the search had not used"


def _calibration(study: Study, tables: Tables) -> Iterator[str]:
    own = f"; {sum(study.round_sizes):,} were chosen for it, in {counted(len(study.round_sizes), 'round')}" * bool(
        study.round_sizes
    )
    yield (
        f"The parameters were calibrated to {counted(len(tables['fitted']), 'observed value')} by sequential "
        "likelihood estimation (Papamakarios et al., 2019) from "
        f"{counted(tables['rounds']['runs'].sum(), 'run')}{own}. The likelihood was learnt by sparse regressions and "
        "mixtures of normals, chosen on held-out runs, and included the chance that a run fails. "
        f"{counted(len(tables['posterior']), 'draw')} from the posterior were made by sequential Monte Carlo (Del "
        "Moral et al., 2006)"
    )


def _scenarios(study: Study, tables: Tables) -> Iterator[str]:
    winner = tables["winners"].iloc[0]
    yield (
        f"The levels of {winner['policy']} were compared with {winner['baseline']} by paired differences at "
        f"{counted(winner['settings'], 'setting')} of the other parameters. Each 95% interval is the wider of "
        f"Student's and the studentised bootstrap's, taken over {winner['varies']}"
    )


def _sensitivity(study: Study, tables: Tables) -> Iterator[str]:
    fits = tables["fits"].query("note == ''")
    if len(fitted := fits.dropna(subset="q2")):
        low, high = (f"{q2:.2f}" for q2 in fitted["q2"].agg(["min", "max"]))
        yield (
            "Sobol indices of the mean response were estimated (Jansen, 1999; Saltelli et al., 2010) on a metamodel "
            f"chosen by cross-validation ({listed(list(fitted['metamodel'].unique()), 'or')}; Q\u00b2 "
            f"{low if low == high else f'{low} to {high}'}), with 95% intervals that include its error"
        )
    if len(fitted) < len(fits):
        yield (
            "Sobol indices of the mean response were estimated from the runs themselves (Jansen, 1999; Saltelli et "
            "al., 2010), less the variance between replicates, with 95% bootstrap intervals"
        )
    if len(tables["effects"]):
        yield "Effect curves are means over the other parameters' valid values, with pointwise 95% bands"
    if len(tables["over_time"]):
        yield "Indices over time come from a metamodel of each series' principal components"
    if len(tables["tipping"]):
        yield (
            "Tipping points come from isotonic regression, with likelihood-ratio intervals (Banerjee and Wellner, 2001)"
        )


def _prediction(study: Study, tables: Tables) -> Iterator[str]:
    chosen = tables["selection"].query("chosen == True")["candidate"].unique()
    learners = [f"the learner chosen by cross-validation ({listed(list(chosen), 'or')})"] * bool(len(chosen))
    learners += ["a random forest"] * ("forest" in set(tables["scores"]["learner"]))
    tests = [
        "a held-out fifth of the settings" if name == "holdout" else f"'{name}'"
        for name in tables["scores"]["test"].unique()
    ]
    if learners and not tables["scores"]["settings"].any():
        yield f"Outcomes were predicted by {listed(learners)}, and not scored"
    elif learners:
        yield f"Outcomes were predicted by {listed(learners)}, and scored on {listed(tests)}, which no fit had seen"

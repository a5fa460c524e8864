"""The test of whether two tables of outputs come from the same model."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from swathe.errors import counted
from swathe.surrogates.features import Mask
from swathe.surrogates.magnitudes import Units
from swathe.surrogates.threads import one_thread
from swathe.verification.judgement import Judgement
from swathe.verification.outputs.families import FamilyTests
from swathe.verification.outputs.findings import Findings
from swathe.verification.outputs.identity import agreement, divergence
from swathe.verification.outputs.matching import Matching, Relabellings, at_shared_settings, group_means
from swathe.verification.outputs.reading import Runs
from swathe.verification.outputs.scores import Scores
from swathe.verification.outputs.words import digits_of
from swathe.verification.permutation import relabellings_for

MAX_LISTED, MAX_PROFILED, PROFILE_POINTS = 8, 12, 99
MOSTLY_PAIRED, FEW_DIFFER = 0.95, 0.25  # Fractions of the runs, and of the pairs.
PROFILE = ["output", "along", "place", "reference", "candidate"]


@dataclass(frozen=True)
class Comparison(Judgement):
    """What `swathe.compare` concludes. Printed, or shown in a notebook, it says so in words.

    Attributes
    ----------
    p_value, level : float
        The comparison has `passed` if its p-value is above the level.
    findings : list of str
        How the models differ, and at which settings; empty for a pass.
    detectable : dict
        By output, the shift of its mean that the test would detect four times in five, in the output's units.
    identical : bool or None
        Whether runs with the same seed gave the same results, but for rounding. None if the sides share no seeds.
    caveat : str
        Set if a pass needs a look: most runs are identical and a few are not, or some runs failed.
    notes : list of str
        Where such runs first diverge, and what limits the comparison.
    evidence : str
        The runs and settings that were compared.
    families : dict
        The adjusted p-value of each family of statistics.
    profile : DataFrame
        Both sides' quantiles of each output, and their means of each series by step.
    """

    identical: bool | None
    caveat: str
    profile: pd.DataFrame = field(repr=False)
    deviations: dict[str, float] = field(repr=False)
    binary: Collection[str] = field(default=(), repr=False)  # The outputs that are true or false.

    def tables(self) -> dict[str, pd.DataFrame]:
        detectable = pd.DataFrame(self.detectable.items(), columns=["output", "shift"])
        return super().tables() | {"detectable": detectable, "profile": self.profile}

    def _statement(self) -> tuple[list[str], list[str]]:
        if not self.passed:
            return [f"FAIL: the models differ (p = {self.p_value:.3g}) {self.evidence}."], self.findings
        if self.identical and not self.families:
            return [f"PASS: the results are identical, {self.evidence}. {self.caveat}".strip()], []
        headline = f"PASS: no difference found (p = {self.p_value:.3g}) {self.evidence}. {self.caveat}".strip()
        sizes = {name: shift / self.deviations[name] for name, shift in self.detectable.items()}
        if min(sizes.values(), default=0) >= 1:
            headline += " That says little: these runs could have missed a shift of a whole standard deviation."
        items = [self._shift(name, size) for name, size in sizes.items()]
        rest = [f"and so on for {counted(len(items) - MAX_LISTED, 'more output')}"] * (len(items) > MAX_LISTED)
        lead = "If it applied at every setting, it would most likely have detected a shift of:"
        return [headline, *[lead] * bool(items)], items[:MAX_LISTED] + rest

    def _shift(self, name: str, deviations: float) -> str:
        shift = self.detectable[name]
        if deviations <= 1e-9:
            return f"any size in {name}, which is the same on both sides"
        if name in self.binary:
            return f"{digits_of(100 * min(shift, 1), 2)} percentage points in how often {name} is 1 (true)"
        return f"{digits_of(shift, 2)} in the mean of {name}, which is {deviations:.2g} times its standard deviation"


@one_thread()
def judge_outputs(runs: Runs, notes: list[str], *, level: float, seed: int) -> Comparison:
    relabellings_for(level)  # Refuses a wrong level, even where the runs are identical.
    runs, remarks = at_shared_settings(runs)
    matching, notes = Matching(runs, np.random.default_rng(seed)), [*notes, *remarks]
    setting, pairs = matching.setting, matching.pairs
    runs, differs, rounded = agreement(runs, pairs)
    settings = f" at {counted(setting.max() + 1, 'setting')}" * bool(setting.any())
    evidence = f"in {(~runs.candidate).sum():,} and {runs.candidate.sum():,} runs{settings}"
    are_equal = not differs.any() and (pairs.size == len(setting) or matching.shares_seeds)
    if are_equal and pairs.size >= MOSTLY_PAIRED * len(setting):
        notes += ["Some values differ, but only by rounding in their sixth digit or later."] * rounded
        notes += _unpaired(len(setting) - pairs.size)
        numbers = dict.fromkeys(runs.outputs.select_dtypes("number"), 0.0)
        return Comparison(
            1.0, level, [], numbers, notes, evidence, {}, True, _failures(runs), _profile(runs, []), numbers
        )

    scores = Scores(runs, setting)
    noise = scores.leading.scores if scores.leading.measures else np.zeros((len(setting), 1))
    seeds, shares_noise = matching.reused_seeds(noise), matching.shares_noise(noise)
    # Equal pairs say nothing of the many runs beside them, and only make a test of all runs more lenient.
    unpaired = None if seeds is not None or (shares_noise and not are_equal) else matching.within_settings(level)
    relabellings = unpaired or matching.within_pairs(seeds, level)
    findings = Findings(runs, setting, relabellings.weights[0] @ relabellings.rows, None if unpaired else pairs)
    tests = FamilyTests(scores, relabellings, setting, findings.settings)
    p_value = min(tests.p_values.values(), default=1.0)

    has_partners = matching.shares_seeds or (not differs.all() and (shares_noise or _is_no_chance(runs, differs)))
    caveat = _failures(runs)
    if has_partners and not differs.any():
        notes.insert(0, f"Identical in {counted(len(differs), 'pair')} of runs; the others have no partner.")
    elif has_partners:
        if differs.mean() <= FEW_DIFFER:
            caveat += (
                f" But {differs.sum():,} of {len(differs):,} pairs of runs differ where the rest are identical. If "
                "chance plays no part in those, the models differ."
            )
        notes.insert(0, divergence(runs, pairs, differs) + findings.place_of(differs, pairs))
    notes += [*_unpaired(0 if unpaired else len(setting) - pairs.size), *_repeats(runs, setting)]
    shifts = dict(_detectable(runs, matching, relabellings, tests, level, paired=not unpaired))
    leading = [
        measure.output
        for measure, _ in sorted((item for each in tests.z.values() for item in each), key=lambda item: -abs(item[1]))
    ]
    return Comparison(
        p_value=p_value,
        level=level,
        findings=findings.texts(tests, level) if p_value <= level else [],
        detectable={name: shift for name, (shift, _) in shifts.items()},
        notes=notes,
        evidence=evidence,
        families=tests.p_values,
        identical=not differs.any() if has_partners else None,
        caveat=caveat.strip(),
        profile=_profile(runs, leading),
        deviations={name: deviation for name, (_, deviation) in shifts.items()},
        binary=list(filter(runs.is_binary, shifts)),
    )


def _is_no_chance(runs: Runs, differs: Mask) -> bool:
    """Whether equal results show that the runs are partners: the values are continuous, or varied and mostly equal."""
    reference = runs.outputs[~runs.candidate].select_dtypes("number")
    return len(reference) > 5 and any(
        (column.nunique() == len(column) and (column % 1).any())
        or (column.nunique() > len(column) / 2 and differs.mean() <= FEW_DIFFER)
        for _, column in reference.items()
    )


def _failures(runs: Runs) -> str:
    old, new = (runs.failed[side].sum() for side in (~runs.candidate, runs.candidate))
    return f"Of these, {old:,} of the reference's and {new:,} of the candidate's failed." * bool(old + new)


def _unpaired(count: int) -> list[str]:
    return [f"Left out: {counted(count, 'run')} without a partner on the other side."] * bool(count)


def _repeats(runs: Runs, setting: np.ndarray) -> Iterator[str]:
    if (
        runs.has_seeds
        and runs.labels is not None
        and len(setting) > 2
        and len(pd.unique(runs.labels[runs.candidate])) == 1
    ):
        yield "All the candidate's runs have one seed. If it brings them the same luck, the p-value does not hold."
    for name, side in (("reference", ~runs.candidate), ("candidate", runs.candidate)):
        table = runs.outputs[side & ~runs.failed].select_dtypes("number")
        exact = table[(np.nan_to_num(table.to_numpy().clip(-1e16, 1e16) * 1e4).round(6) % 1 != 0).any(axis=1)]
        if (count := exact.assign(**{"(setting)": setting[exact.index]}).duplicated().sum()) > 0.3 * side.sum():
            yield (
                f"{counted(count, 'run')} of the {name} repeated another at its setting. If the model has noise and "
                "seeds were reused, the p-value does not hold."
            )


def _detectable(
    runs: Runs, matching: Matching, relabellings: Relabellings, tests: FamilyTests, level: float, *, paired: bool
) -> Iterator[tuple[str, tuple[float, float]]]:
    """From the t-test that the family of means amounts to. With each shift comes the output's deviation."""
    weights, setting = relabellings.weights[0] @ relabellings.rows, matching.setting
    for name, column in runs.outputs.select_dtypes("number").items() if "means" in tests.statistics else ():
        units = Units.of(values := column.to_numpy())
        values = np.where(np.isfinite(values), units.standard(values), np.nan)[:, None]
        noise, groups = values - group_means(values, setting), setting.max() + 1
        deviation = np.sqrt(np.nansum(noise**2) / max(1, np.count_nonzero(~np.isnan(values)) - groups))
        if paired:
            gaps = relabellings.rows @ np.nan_to_num(noise)[:, 0]
            freedom, error = len(gaps) - 1, np.std(gaps, ddof=1) * len(gaps) ** 0.5
        else:
            freedom, error = np.count_nonzero(weights) - groups - 1, deviation * np.linalg.norm(weights)
        # A relabelled z-score is bounded by the number of runs, as Student's t is not.
        explained = tests.critical_z("means", level) ** 2 / (freedom + 1)
        needed = np.sqrt(freedom * explained / max(1 - explained, 0.02)) * (1 + 0.3 / max(1, freedom)) + stdtrit(
            max(1, freedom), 0.8
        )
        if deviation > 0 and (compared := weights.clip(0) @ ~np.isnan(values[:, 0])):
            yield name, (float(needed * error / compared * units.size), float(deviation * units.size))


def _profile(runs: Runs, leading: list[str]) -> pd.DataFrame:
    parts, places = [], np.arange(1, PROFILE_POINTS + 1) / (PROFILE_POINTS + 1)
    numbers = list(runs.outputs.select_dtypes("number"))
    for name in [name for name in dict.fromkeys([*leading, *numbers]) if name in numbers][:MAX_PROFILED]:
        if name in runs.series:
            shown = slice(None, None, len(runs.series[name].steps) // 500 + 1)
            table = pd.DataFrame(runs.series[name].values[:, shown], columns=runs.series[name].steps[shown])
            sides = table.replace([np.inf, -np.inf], np.nan).groupby(runs.candidate).mean().T
        else:
            sides = (
                runs.outputs[name]
                .replace([np.inf, -np.inf], np.nan)
                .groupby(runs.candidate)
                .quantile(places)
                .unstack(0)
            )
        sides = sides.set_axis(PROFILE[-2:], axis=1).rename_axis("place").reset_index()
        parts.append(sides.assign(output=name, along="step" if name in runs.series else "quantile"))
    return pd.concat(parts, ignore_index=True)[PROFILE] if parts else pd.DataFrame(columns=PROFILE)

"""How two sides' outputs differ, and at which settings, in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from swathe.errors import counted
from swathe.surrogates.features import Floats, Mask
from swathe.surrogates.magnitudes import Units
from swathe.verification.outputs.families import FamilyTests
from swathe.verification.outputs.matching import Numbers, group_means
from swathe.verification.outputs.reading import Runs
from swathe.verification.outputs.regions import MAX_ALIASES, Region, best_region, conditions_of, with_exceptions
from swathe.verification.outputs.scores import Measure
from swathe.verification.outputs.words import apart

MAX_FINDINGS, MAX_REGIONS, MAX_SEARCHED, FINE_PARTS = 8, 3, 12, 20
SUMMARIES = {
    "length": "number of compared steps",
    "peak": "highest value",
    "trough": "lowest value",
    "peak step": "step of the peak",
}
ORDER = (
    "failures",
    "means",
    "courses",
    "spreads",
    "dynamics",
    "shapes",
    "dependence",
    "curved dependence",
    "whole courses",
)


class Findings:
    """`weights` are the true labelling's, by run. `pairs` are given where runs were relabelled within them."""

    def __init__(self, runs: Runs, setting: Numbers, weights: Floats, pairs: Numbers | None) -> None:
        self._runs, self._setting, self._weights, self._pairs = runs, setting, weights, pairs
        self.settings = runs.settings.iloc[np.unique(setting, return_index=True)[1]]
        self._conditions = with_exceptions(conditions_of(self.settings, FINE_PARTS))
        self._everywhere = np.ones(len(setting), bool)

    def texts(self, tests: FamilyTests, level: float) -> list[str]:
        """A cause shows in many measures, so an output is named once for each kind of difference that stands alone."""
        reported, texts = set[tuple[str, bool]](), []
        for measure, text in self._places(tests):
            reported |= {(measure.output, True), (measure.output, measure.aspect != "spread")}
            texts.append(text)
        local = {output for output, _ in reported}
        failed = [family for family in ORDER if tests.p_values.get(family, 1) <= level]
        for family in failed:
            bar = min(tests.critical_z(family, level), max(abs(z) for _, z in tests.z[family]))
            for measure, z in sorted(tests.z[family], key=lambda item: -abs(item[1])):
                outputs = {measure.output, measure.detail} if measure.aspect == "dependence" else {measure.output}
                is_second = family == "spreads" and self._spread_differs(measure.output) and measure.output not in local
                if (
                    abs(z) >= bar - 1e-4
                    and (is_second or not outputs & {o for o, _ in reported})
                    and (measure.output, False) not in reported
                ):
                    texts.append(self.describe(self._aptest(measure), self._everywhere))
                    reported.add((measure.output, family != "spreads"))
        if not texts:
            family = min(tests.p_values, key=tests.p_values.__getitem__)
            among = tests.z.get(family.removeprefix("all ")) or [item for each in tests.z.values() for item in each]
            largest = self.describe(max(among, key=lambda item: abs(item[1]))[0], self._everywhere)
            where = " in ways that change with the setting" * ("setting" in family or "parameter" in family)
            texts = [f"the outputs differ when taken together{where}, though none does clearly by itself; {largest}"]
        texts = list(dict.fromkeys(texts))  # A true or false output has only one way to differ.
        rest = [f"and {counted(len(texts) - MAX_FINDINGS, 'more difference')}"] * (len(texts) > MAX_FINDINGS)
        return texts[:MAX_FINDINGS] + rest

    def _aptest(self, measure: Measure) -> Measure:
        """Scores by rank also answer to a new shape, where the mean and the deviation stay as they were."""
        if measure.aspect not in ("mean", "spread") or self._pairs is not None:
            return measure
        values, error = self._runs.outputs[measure.output].to_numpy(), np.hypot(*(s.sum() ** -0.5 for s in self._sides))
        deviations = np.array(self._deviations(values, self._everywhere))
        gap = np.ptp(self._means(values, self._everywhere)) if measure.aspect == "mean" else np.ptp(deviations) * 2**0.5
        return measure._replace(aspect="shape") if gap < error * deviations.mean() else measure

    def _evidence(self, scores: Floats, among: Mask) -> tuple[Floats, Floats, float, int]:
        weights, count = self._weights * among, len(self.settings)
        scores = np.where(weights != 0, scores, np.nan)
        groups = self._setting
        if self._pairs is not None:
            groups = np.full(len(scores), self._pairs.shape[1])
            groups[self._pairs] = np.arange(self._pairs.shape[1])
        residuals = np.nan_to_num(scores - group_means(scores[:, None], groups)[:, 0])
        freedom = np.count_nonzero(weights) - len(np.unique(groups[weights != 0]))
        sums, sizes = (np.bincount(self._setting, part, count) for part in (weights * residuals, weights**2))
        return sums.astype(float), sizes.astype(float) + 1e-12, float(residuals @ residuals), int(freedom)

    def _places(self, tests: FamilyTests) -> Iterator[tuple[Measure, str]]:
        """The strongest first. Once a combination is named, the search goes on outside it."""
        if len(self.settings) < 2 or not tests.local.measures:
            return
        left, columns = self._everywhere.copy(), dict(zip(tests.local.measures, tests.local.scores.T, strict=True))
        for number in range(MAX_REGIONS):
            evidence = {measure: self._evidence(scores, left) for measure, scores in columns.items()}
            promise = {
                m: (sums**2 / sizes).sum() / (squares + 1e-9) for m, (sums, sizes, squares, _) in evidence.items()
            }
            regions = {
                m: best_region(self._conditions, *evidence[m])
                for m in sorted(promise, key=lambda m: -promise[m])[:MAX_SEARCHED]
            }
            measure = max(regions, key=lambda m: regions[m][1] - 3 * (m.aspect == "spread"))
            region, merit = regions[measure]
            if number and merit < 8 + 2 * np.log(len(columns)):
                return
            if not region.text:
                if number:
                    yield measure, f"at the other settings too, {self.describe(measure, left)}"
                return
            inside = region.holds[self._setting]
            if merit < 0:
                return
            yield measure, f"where {self._named(region)}, {self.describe(measure, inside & left)}"
            if not (left := left & ~inside).any():
                return

    def _named(self, region: Region) -> str:
        if not region.aliases:
            return region.text
        more = f", or {len(region.aliases) - MAX_ALIASES} more" * (len(region.aliases) > MAX_ALIASES)
        return (
            f"{region.text} (these settings cannot tell that from {', or '.join(region.aliases[:MAX_ALIASES])}{more})"
        )

    def place_of(self, differs: Mask, pairs: Numbers) -> str:
        """Of the pairs that are not identical, if one combination holds nearly all of them and few others."""
        setting, count = self._setting[pairs[0]], len(self.settings)
        sums, sizes = np.bincount(setting, differs, count), np.bincount(setting, minlength=count) + 1e-12
        region, _ = best_region(
            self._conditions, sums.astype(float), sizes.astype(float), float(differs.sum()), len(differs)
        )
        if not region.text or sums[region.holds].sum() < 0.95 * differs.sum() or np.count_nonzero(sums) < 2:
            return ""
        return f" {'All' if not sums[~region.holds].any() else 'Nearly all'} of those are where {self._named(region)}."

    def _means(self, values: Floats, among: Mask) -> tuple[float, float]:
        """Each setting counts alike on both sides, however many runs it has on each."""
        units, weights = Units.of(values), np.abs(self._weights) * (among & np.isfinite(values))
        values = np.where(weights > 0, units.standard(values), 0)
        with np.errstate(invalid="ignore"):
            old, new = (units.restored(values @ (weights * side) / (weights @ side)) for side in self._sides)
        return float(old), float(new)

    @property
    def _sides(self) -> tuple[Mask, Mask]:
        return ~self._runs.candidate, self._runs.candidate

    def _noise(self, values: Floats, among: Mask) -> tuple[Floats, float]:
        """Less the mean of their side and setting where that has replicates, in a unit that is returned too."""
        units = Units.of(values)
        values = np.where(among & np.isfinite(values), units.standard(values), np.nan)
        cells = 2 * self._setting + self._runs.candidate
        cells = cells if np.median(np.bincount(cells)) > 1 else 1 * self._runs.candidate
        sizes = np.bincount(cells, ~np.isnan(values))[cells]
        return (values - group_means(values[:, None], cells)[:, 0]) * np.sqrt(
            sizes / np.maximum(sizes - 1, 1)
        ), units.size

    def _deviations(self, values: Floats, among: Mask) -> tuple[float, float]:
        noise, unit = self._noise(values, among)
        old, new = np.sqrt(self._means(noise**2, among)) * unit
        return old, new

    def _spread_differs(self, name: str) -> bool:
        sizes = np.abs(self._noise(self._runs.outputs[name].to_numpy(), self._everywhere)[0])
        old, new = (pd.Series(sizes[side]) for side in self._sides)
        return bool(abs(old.mean() - new.mean()) > 3.5 * np.hypot(old.sem(), new.sem()))

    def _percentages(self, flags: pd.Series | Mask, among: Mask) -> str:
        old, new = self._means(pd.Series(flags).astype(float).to_numpy(), among)
        return f"{100 * new:.3g}% of the candidate's runs, against {100 * old:.3g}% of the reference's"

    def describe(self, measure: Measure, among: Mask) -> str:
        (name, aspect, detail), runs = measure, self._runs
        if aspect == "failure":
            return f"there is a failure in {self._percentages(runs.failed, among)}"
        column = runs.outputs[name]
        if aspect in ("mean", "spread", "shape") and runs.is_binary(name):
            return f"{name} is 1 (true) in {self._percentages(column, among)}"
        match aspect:
            case "missing":
                return f"{name} has no value in {self._percentages(column.isna() & ~runs.failed, among)}"
            case "infinite":
                return f"{name} is infinite in {self._percentages(np.isinf(column), among)}"
            case "label":
                return f"{name} is '{detail}' in {self._percentages(column == detail, among)}"
            case "whole":
                return f"{name} is a whole number in {self._percentages(column % 1 == 0, among)}"
            case "mean":
                return f"the mean of {name} is {apart(*self._means(column.to_numpy(), among))}"
            case "spread":
                deviations = self._deviations(column.to_numpy(), among)
                return f"the spread of {name} (its standard deviation) is {apart(*deviations)}"
            case "shape":
                return self._shape(name, column.to_numpy())
            case "dependence":
                noises = pd.DataFrame(
                    [self._noise(runs.outputs[each].to_numpy(), among)[0] for each in (name, detail)]
                ).T
                old, new = np.nan_to_num([noises[side].corr().iloc[0, 1] for side in self._sides])
                return f"{name} and {detail} go together otherwise: their correlation is {apart(old, new)}"
        return self._course(measure, among)

    def _shape(self, name: str, values: Floats) -> str:
        """By the cut at which the sides' fractions differ most clearly."""
        cuts = np.unique(np.quantile(values[np.isfinite(values)], np.linspace(0, 1, 501), method="lower"))
        old, new = (np.sort(values[side & ~np.isnan(values)]) for side in self._sides)
        fractions = np.array([np.searchsorted(part, cuts, "right") / max(1, len(part)) for part in (old, new)])
        pooled = fractions.mean(axis=0)
        cut = cuts[
            best := np.argmax(np.abs(fractions[1] - fractions[0]) / np.sqrt(pooled * (1 - pooled) + 2 / len(values)))
        ]
        flags = pd.Series(values > cut if pooled[best] > 0.5 else values <= cut).where(~np.isnan(values))
        where = f"{'above' if pooled[best] > 0.5 else 'at most'} {cut:.4g}"
        how_often = self._percentages(flags, self._everywhere)
        return f"the distribution of {name} has another shape: it is {where} in {how_often}"

    def _course(self, measure: Measure, among: Mask) -> str:
        name, aspect, detail = measure
        steps, values, _ = self._runs.series[name]
        table = pd.DataFrame(np.where(np.isinf(values), np.nan, values))
        if aspect in SUMMARIES:
            peaks = steps[table.fillna(-np.inf).to_numpy().argmax(axis=1)]
            summary = {"length": table.count(axis=1), "peak": table.max(axis=1), "trough": table.min(axis=1)}.get(
                aspect, peaks
            )
            means = self._means(np.where(self._runs.failed, np.nan, summary), among)
            return f"in the series {name}, the mean {SUMMARIES[aspect]} is {apart(*means)}"
        if not isinstance(detail, tuple):
            return f"in the series {name}, a step follows from those before it in another way than in the reference"
        first, last = detail
        when = (
            f"at step {steps[first]:g}" if last - first == 1 else f"over steps {steps[first]:g} to {steps[last - 1]:g}"
        )
        window, changes = table.iloc[:, first:last], table.diff(axis=1).iloc[:, first:last]
        if aspect == "course spread":
            sizes = np.array(
                [self._deviations(window[n].to_numpy(), among) for n in window.columns[:: len(window.columns) // 8 + 1]]
            )
            return f"{when}, the standard deviation of the series {name} is {apart(*np.nanmean(sizes, axis=0))}"
        what, part = {
            "course": ("mean", window),
            "change": ("mean change a step", changes),
            "roughness": ("mean size of a step", changes.abs()),
        }[aspect]
        return f"{when}, the {what} of the series {name} is {apart(*self._means(part.mean(axis=1).to_numpy(), among))}"

"""The indices and effects of one output, directly from its runs or from a surrogate, or the reason why it has none."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from swathe.design.saltelli import Plan, saltelli_plan, units_of
from swathe.errors import SwatheError, counted
from swathe.sensitivity.derivatives import derivative_indices
from swathe.sensitivity.effects import Effects
from swathe.sensitivity.evidence import Evidence, NoIndices, Verdict, too_few_seeds
from swathe.sensitivity.grids import MAX_OPEN_COARSE, aliasing_caveat, grid_caveat, interpolation_errors
from swathe.sensitivity.interactions import second_order
from swathe.sensitivity.metamodel import POOR_FIT, Metamodel, fit_metamodel, look_up
from swathe.sensitivity.options import SensitivityOptions, check_metamodel_limits, least_settings
from swathe.sensitivity.over_time import indices_over_time, read_course
from swathe.sensitivity.reduction import fixing_costs
from swathe.sensitivity.sobol import Indices, direct_indices, metamodel_indices, widened
from swathe.sensitivity.subject import ONLY_NOISE, Subject, is_dominated, noise_likeness, standard_response, wild_runs
from swathe.space.expressions import Columns
from swathe.space.keys import Keys, scramble, setting_keys
from swathe.space.region import Space
from swathe.surrogates.features import Floats
from swathe.surrogates.gaps import describe
from swathe.surrogates.results import Row
from swathe.surrogates.samples import Response, fold_keys
from swathe.surrogates.support import Support
from swathe.surrogates.threads import one_thread

EVALUATIONS, SIDE_SAMPLE = 100_000, 2048
FEW_SETTINGS = 200
MAX_FITTED, FEWER_TESTED = 2000, 400  # The settings for a series, and for the effects of a Saltelli design.
SERIES = "series: "  # Keeps a series' name apart from the outputs'.
Tables = dict[str, list[Row]]


def _about_shares(space: Space) -> list[str]:
    return [
        f"The shares of {unit} sum to 1, so they have one index together; along the curve of one, the rest give way"
        for unit in space.shares
    ]


class Estimator:
    """Refuses a design that supports the indices of no output. `direct` is the plan that the runs follow, if any."""

    def __init__(self, evidence: Evidence, options: SensitivityOptions, direct: Plan | None, *, effects: bool) -> None:
        self._evidence, self._space, self._samples = evidence, evidence.space, evidence.samples
        self._tolerance, self._direct, self._with_effects = options.tolerance, direct, effects
        if not direct:
            check_metamodel_limits(self._space)
            if len(self._samples) >= least_settings(self._space) and (flaws := evidence.flaws()):
                raise SwatheError(describe(flaws) + ".")
        self._units = units_of(self._space, options.groups)
        self._plan = direct or self._sampled_plan

    @cached_property
    def _sampled_plan(self) -> Plan:
        size = np.clip(2 ** int(np.log2(EVALUATIONS / (2 + len(self._units)))), 1024, 8192)
        return saltelli_plan(self._space, self._units, int(size), seed=0)

    @cached_property
    def _plan_keys(self) -> Keys:
        return setting_keys(self._plan.columns(self._space))

    @cached_property
    def _has_every_setting(self) -> bool:
        return bool(np.isin(setting_keys(self._sampled_plan.columns(self._space)), self._samples.keys).all())

    def _is_complete(self, output: str) -> bool:
        """Whether every setting of a small space has replicates, whose means then need no surrogate."""
        small = len(self._samples) <= FEW_SETTINGS and self._samples.counts(output).min() > 1
        return bool(small and self._has_every_setting)

    def _is_direct(self, output: str) -> bool:
        return bool(self._direct) or self._is_complete(output)

    def verdict(self, output: str, max_missing: float) -> Verdict:
        return self._evidence.verdict(output, max_missing, direct=self._is_direct(output))

    @one_thread()
    def tables(self, output: str, label: str | None, verdict: Verdict, cores: int) -> Tables:
        values = self._evidence.values(output, label)
        fit: Row = {"settings": np.count_nonzero(self._samples.counts(output)), "caveat": verdict.caveat}
        tables: Tables = {"fits": [fit]}  # Filled step by step, so that a refusal keeps what was learnt of the fit.
        try:
            if verdict.refusal:
                raise NoIndices(verdict.refusal)
            response, restore = standard_response(self._samples, values, analyse_noise=not self._space.common_seeds)
            self._require_seeds(output, response)
            estimate = self._directly if self._is_direct(output) else self._by_surrogate
            estimate(tables, Subject(output, values, response, restore, verdict.unseen, label is not None, cores))
        except NoIndices as reason:
            wild = not verdict.refusal and label is None and wild_runs(self._samples, values)
            fit |= {"note": wild or str(reason), "caveat": ""}
            tables["indices"] = [{"parameter": unit} for unit in self._plan.variants]
        else:
            fit["caveat"] = ". ".join(filter(None, [fit["caveat"], *_about_shares(self._space)]))
        return tables

    def _require_seeds(self, output: str, response: Response) -> None:
        if (seeds := too_few_seeds(self._space, response)) and not self._is_complete(output):
            raise NoIndices(
                f"all its runs come from {seeds} seeds, whose noise would pass for the parameters' effects; list fewer "
                "parameters under common_seeds"
            )

    def _rows(self, indices: Indices, unseen: float) -> list[Row]:
        table = pd.DataFrame({"parameter": list(self._plan.variants), **widened(indices, unseen)._asdict()})
        return list(table.to_dict("records"))

    def over_time(
        self, name: str, blocks: Iterable[pd.DataFrame], verdict: Verdict, cores: int
    ) -> tuple[pd.DataFrame, Row]:
        """A series' total indices at each step, and a row on how far to trust them."""
        training = self._samples.take(np.isin(self._samples.keys, self._fitted_settings.index)).at_most(MAX_FITTED)

        def metamodel_of(response: Response) -> Metamodel:
            smooth = ["Gaussian process", "product-kernel process", *["sparse chaos"] * (response.means.shape[1] <= 4)]
            return self._metamodel(SERIES + name, response, cores, first=smooth, reserve=["neural network"])

        try:
            if verdict.refusal:
                raise NoIndices(verdict.refusal)
            with one_thread():
                course = read_course(self._space, name, blocks, training)
                self._require_seeds(SERIES + name, course.response)
                table, q2 = indices_over_time(self._space, course, self._sampled_plan, metamodel_of)
        except NoIndices as reason:
            return pd.DataFrame(), {"series": name, "note": str(reason)}
        if poor := np.count_nonzero(q2 < POOR_FIT):
            course.remarks.append(
                f"The runs explain too little of it at {counted(poor, 'step')}, and those have no indices"
            )
        row = {"series": name, "steps": len(q2) - poor, "q2": np.median(q2), "settings": len(course.response.keys)}
        return table.assign(series=name), row | {"caveat": ". ".join(filter(None, [verdict.caveat, *course.remarks]))}

    @cached_property
    def _fitted_settings(self) -> "pd.Series[Any]":
        """By key, the block of each setting that a metamodel may learn from, such as a Saltelli design's base row."""
        if not self._direct:
            return pd.Series(fold_keys(self._space, self._samples.columns), self._samples.keys)
        keys = self._plan_keys.reshape(self._plan.quantiles.shape[:2])
        keys = keys[:, : max(2, MAX_FITTED // len(keys))]
        blocks = pd.Series(scramble(np.arange(len(keys), dtype=np.uint64)).repeat(len(keys[0])), keys.ravel())
        return blocks[~blocks.index.duplicated()][:MAX_FITTED]

    def _metamodel(self, output: str, response: Response, cores: int, **learners: Any) -> Metamodel:
        if self._is_complete(output):
            return look_up(self._space, response)
        if not self._direct:
            return fit_metamodel(self._space, response, cores, **learners)
        response = response.take(np.isin(response.keys, self._fitted_settings.index))
        if len(response.keys) < least_settings(self._space):
            raise NoIndices("too few of its settings have a value")
        blocks, learners = self._fitted_settings[response.keys].to_numpy(), {"first": ["sparse chaos"]} | learners
        return fit_metamodel(self._space, response, cores, blocks=blocks, enough=FEWER_TESTED, **learners)

    def _effects(self, tables: Tables, subject: Subject, metamodel: Metamodel, *, well_fitted: bool) -> None:
        """The curves' bands hold whatever the fit. Second-order indices and maps need a good one."""
        if not self._with_effects:
            return
        lacks = np.isnan(subject.values).any()
        support = self._evidence.support(subject.output) if lacks else Support(self._space, [], 0)
        effects = Effects(self._space, metamodel, support, subject.restore)
        tables["effects"] = list(effects.curves())
        if well_fitted:
            tables["interactions"] = second_order(self._space, metamodel, subject.response.blur)
            totals = {row["parameter"]: row["total"] for row in tables["indices"]}
            tables["maps"] = list(effects.maps(tables["interactions"], totals, always=subject.is_class))

    def _directly(self, tables: Tables, subject: Subject) -> None:
        response, unseen = subject.response, subject.unseen
        places = pd.Index(response.keys).get_indexer(self._plan_keys).reshape(self._plan.quantiles.shape[:2])
        places = places[(places >= 0).all(axis=1)]
        if len(places) < max(len(self._plan.quantiles) / 2, 8):
            raise NoIndices("over half of the base rows have a setting without a value")
        variances = np.nan_to_num(response.variances[:, 0], nan=np.nan_to_num(response.noise)) / response.counts
        means, variances = response.means[places, 0], variances[places]
        squares = (means - means[:, :2].mean()) ** 2
        if is_dominated(squares.sum(axis=1)):
            raise NoIndices("most of its variance comes from very few base rows; raise the design's size")
        indices = direct_indices(
            self._plan, means, variances, places, noise_likeness(self._space, self._samples, subject, places)
        )
        if np.isnan(indices.total).any():
            raise NoIndices(ONLY_NOISE)
        noise_share = response.noise / (response.noise + max((squares - variances)[:, :2].mean(), 0))
        tables["fits"][0] |= {"metamodel": "none", "noise_share": noise_share, "noise_from": "replicates"}
        tables["indices"] = self._rows(indices, unseen)
        if not self._with_effects:
            return
        with suppress(NoIndices):
            metamodel = self._metamodel(subject.output, response, subject.cores)
            misfit = (metamodel.errors**2).mean() - response.blur if metamodel.validation else 0
            self._effects(tables, subject, metamodel, well_fitted=misfit < POOR_FIT * (1 - response.blur))

    def _by_surrogate(self, tables: Tables, subject: Subject) -> None:
        response, unseen = subject.response, subject.unseen
        space, [fit] = self._space, tables["fits"]
        typical = space.at_quantiles(self._plan.quantiles[:SIDE_SAMPLE, 0])
        aliasing = aliasing_caveat(space, response, typical)
        metamodel = self._metamodel(subject.output, response, subject.cores)
        validation = metamodel.validation
        assert validation
        best = validation.best
        error, noise, signal = validation.error(best), response.noise, max(1 - response.blur, 0)
        q2 = {name: min(1, (1 - validation.error(name)) / signal) if signal else 0 for name in validation.predictions}
        fit |= {"metamodel": best, "q2": q2[best], "noise_share": min(error, 1), "noise_from": "residuals"}
        if not np.isnan(noise):
            fit |= {"noise_share": noise / (noise + signal), "noise_from": "replicates"}
        tables["candidates"] = [{"metamodel": n, "q2": q2[n], "settings": validation.tested(n).sum()} for n in q2]

        def mean(columns: Columns) -> Floats:
            return validation.mean(best, columns)[:, 0]

        values = mean(self._plan.columns(space)).reshape(self._plan.quantiles.shape[:2])
        between = interpolation_errors(validation.encoder, mean, typical)
        steady = 0.1 * (1 - error) < values[:, :2].var() < 10
        if q2[best] < POOR_FIT or not steady:
            if steady and not between:
                self._effects(tables, subject, metamodel, well_fitted=False)
            problem = "explains too little" if q2[best] < POOR_FIT else "is unreliable between and beyond the runs"
            raise NoIndices(
                f"the best metamodel {problem} (cross-validated Q2 {q2[best]:.2f}); add settings or replicates"
            )
        caveats = [fit["caveat"], aliasing, grid_caveat(between, self._evidence.support().gaps)]
        misfit, bias = validation.misfit(best), sum(between.values())
        indices = metamodel_indices(self._plan, values, metamodel, blur=response.blur, bias=bias)
        tables["indices"], fit["caveat"] = self._rows(indices, unseen), ". ".join(filter(None, caveats))
        if q2[validation.best_smooth] >= POOR_FIT:
            fit["derivatives_from"] = validation.best_smooth
            derivatives = derivative_indices(space, partial(validation.mean, validation.best_smooth), typical)
            for row in tables["indices"]:
                if between.get(row["parameter"], 0) <= MAX_OPEN_COARSE:  # Slopes are less well known than values.
                    row |= derivatives.get(row["parameter"], {})
                if "dgsm_l2" in row:  # The true one bounds the total index, so this brings its estimate nearer.
                    row["dgsm_l2"] = max(row["dgsm_l2"], row["total"])
        self._effects(tables, subject, metamodel, well_fitted=True)
        totals = {row["parameter"]: row["total"] for row in tables["indices"]}
        tables["reduction"] = steps = list(fixing_costs(space, mean, typical, totals))
        for step, worst in zip(steps, np.maximum.accumulate([step["cost"] for step in steps]), strict=True):
            step["fixable"] = bool(worst <= self._tolerance and misfit + bias + unseen <= 2 * self._tolerance)

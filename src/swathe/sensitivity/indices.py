"""The indices of one output, directly from its runs or from a surrogate, or the reason why it has none."""

from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from swathe.design.saltelli import Plan, saltelli_plan, units_of
from swathe.errors import SwatheError
from swathe.sensitivity.derivatives import derivative_indices
from swathe.sensitivity.evidence import Evidence, NoIndices, Verdict
from swathe.sensitivity.grids import MAX_OPEN_COARSE, aliasing_caveat, grid_caveat, open_shares
from swathe.sensitivity.options import SensitivityOptions, check_metamodel_limits, least_settings
from swathe.sensitivity.reduction import fixing_costs
from swathe.sensitivity.sobol import Indices, direct_indices, metamodel_indices, widened
from swathe.space.expressions import Columns
from swathe.space.keys import Keys, setting_keys
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.gaps import describe, shown
from swathe.surrogates.magnitudes import Units
from swathe.surrogates.results import Row
from swathe.surrogates.samples import Response, Samples
from swathe.surrogates.threads import one_thread

POOR_FIT = 0.5
MIN_REPEATS = 4  # With fewer, noise is too poorly known to test against.
EVALUATIONS, SIDE_SAMPLE = 100_000, 2048
FEW_SETTINGS = 200
ENOUGH_TESTED = 1500  # To tell how good a fit is.
MIN_COMPARED = 20
ONLY_NOISE = "the parameters' effect cannot be told from seed noise"
Tables = dict[str, list[Row]]


class Estimator:
    """Refuses a design that supports the indices of no output. `direct` is the plan that the runs follow, if any."""

    def __init__(self, evidence: Evidence, options: SensitivityOptions, direct: Plan | None) -> None:
        self._evidence, self._space, self._samples = evidence, evidence.space, evidence.samples
        self._tolerance, self._direct = options.tolerance, direct
        if not direct:
            check_metamodel_limits(self._space)
            if len(self._samples) >= least_settings(self._space) and (flaws := evidence.flaws()):
                raise SwatheError(describe(flaws) + ".")
        units = units_of(self._space, options.groups)
        size = np.clip(2 ** int(np.log2(EVALUATIONS / (2 + len(units)))), 1024, 8192)
        self._plan = direct or saltelli_plan(self._space, units, int(size), seed=0)

    @cached_property
    def _plan_keys(self) -> Keys:
        return setting_keys(self._plan.columns(self._space))

    def _is_direct(self, output: str) -> bool:
        """Also where every setting of a small space has replicates, since their means then need no surrogate."""
        small = len(self._samples) <= FEW_SETTINGS and self._samples.counts(output).min() > 1
        return bool(self._direct or (small and np.isin(self._plan_keys, self._samples.keys).all()))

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
            response = _standard_response(self._samples, values)
            if self._is_direct(output):
                self._directly(tables, response, verdict.unseen)
            else:
                self._by_surrogate(tables, response, verdict.unseen, cores)
        except NoIndices as reason:
            wild = not verdict.refusal and label is None and _wild_runs(self._samples, values)
            fit |= {"note": wild or str(reason), "caveat": ""}
            tables["indices"] = [{"parameter": unit} for unit in self._plan.variants]
        return tables

    def _rows(self, indices: Indices, unseen: float) -> list[Row]:
        table = pd.DataFrame({"parameter": list(self._plan.variants), **widened(indices, unseen)._asdict()})
        return list(table.to_dict("records"))

    def _directly(self, tables: Tables, response: Response, unseen: float) -> None:
        places = pd.Index(response.keys).get_indexer(self._plan_keys).reshape(self._plan.quantiles.shape[:2])
        places = places[(places >= 0).all(axis=1)]
        if len(places) < max(len(self._plan.quantiles) / 2, 8):
            raise NoIndices("over half of the base rows have a setting without a value")
        variances = np.nan_to_num(response.variances[:, 0], nan=np.nan_to_num(response.noise)) / response.counts
        means, variances = response.means[places, 0], variances[places]
        squares = (means - means[:, :2].mean()) ** 2
        if _is_dominated(squares.sum(axis=1)):
            raise NoIndices("most of its variance comes from very few base rows; raise the design's size")
        indices = direct_indices(self._plan, means, variances, places)
        if np.isnan(indices.total).any():
            raise NoIndices(ONLY_NOISE)
        noise_share = response.noise / (response.noise + max((squares - variances)[:, :2].mean(), 0))
        tables["fits"][0] |= {"metamodel": "none", "noise_share": noise_share, "noise_from": "replicates"}
        tables["indices"] = self._rows(indices, unseen)

    def _by_surrogate(self, tables: Tables, response: Response, unseen: float, cores: int) -> None:
        from swathe.surrogates.validation import CrossValidation, cross_validate  # Direct indices need no learner.

        space, [fit] = self._space, tables["fits"]
        typical = space.at_quantiles(self._plan.quantiles[:SIDE_SAMPLE, 0])
        aliasing = aliasing_caveat(space, response, typical)
        validation = CrossValidation(Encoder.of(space, response.columns), response, enough=ENOUGH_TESTED, effects=True)
        cross_validate([validation], cores)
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
        if q2[best] < POOR_FIT or not 0.1 * (1 - error) < values[:, :2].var() < 10:
            problem = "explains too little" if q2[best] < POOR_FIT else "is unreliable between and beyond the runs"
            raise NoIndices(
                f"the best metamodel {problem} (cross-validated Q2 {q2[best]:.2f}); add settings or replicates"
            )
        between = open_shares(validation.encoder, mean, typical)
        caveats = [fit["caveat"], aliasing, grid_caveat(between, self._evidence.support().gaps)]
        misfit, bias = validation.misfit(best), sum(between.values())
        observed, predicted = response.means[:, 0], validation.predictions[best][:, 0]
        indices = metamodel_indices(self._plan, values, observed, predicted, misfit=misfit, bias=bias)
        tables["indices"], fit["caveat"] = self._rows(indices, unseen), ". ".join(filter(None, caveats))
        if q2[validation.best_smooth] >= POOR_FIT:
            fit["derivatives_from"] = validation.best_smooth
            derivatives = derivative_indices(space, partial(validation.mean, validation.best_smooth), typical)
            for row in tables["indices"]:
                if between.get(row["parameter"], 0) <= MAX_OPEN_COARSE:  # Slopes are less well known than values.
                    row |= derivatives.get(row["parameter"], {})
        totals = {row["parameter"]: row["total"] for row in tables["indices"]}
        tables["reduction"] = steps = list(fixing_costs(space, mean, typical, totals))
        for step, worst in zip(steps, np.maximum.accumulate([step["cost"] for step in steps]), strict=True):
            step["fixable"] = bool(worst <= self._tolerance and misfit + bias + unseen <= 2 * self._tolerance)


def _standard_response(samples: Samples, values: Floats) -> Response:
    """Its means have mean 0 and variance 1."""
    units = Units.of(values)
    means = samples.response(values := units.standard(values)).means
    if np.ptp(means) <= 1e-13 * np.abs(means + units.origin / units.size).max():
        raise NoIndices("its mean is the same at every setting that was run")
    response = samples.response((values - means.mean()) / means.std())
    means, counts = response.means[:, 0], response.counts
    if response.noise > 0 and (repeats := (counts - 1).sum()) >= MIN_REPEATS:  # A one-way analysis of variance.
        between = counts @ (means - np.average(means, weights=counts)) ** 2 / (len(means) - 1)
        if fdtrc(len(means) - 1, repeats, between / response.noise) > 0.001:
            raise NoIndices(ONLY_NOISE)
    return response


def _is_dominated(squares: np.ndarray) -> bool:
    """Whether one of these squared deviations is over half of their sum, or three of many are nearly all of it."""
    largest = np.sort(squares)[::-1][:3] / (squares.sum() or 1)
    return bool(largest[0] > 0.5 or (len(squares) >= 3 * MIN_COMPARED and largest.sum() > 0.8))


def _wild_runs(samples: Samples, values: Floats) -> str:
    """Words for the run or setting that holds most of the variance, if one does."""
    standard = Units.of(values).standard(values)
    squares = np.nan_to_num((standard - np.nanmean(standard)) ** 2)
    if np.count_nonzero(squares) < MIN_COMPARED or not _is_dominated(np.bincount(samples.setting, squares)):
        return ""
    run = squares.argmax()
    setting = [f"{name} = {shown(column[samples.setting[run]])}" for name, column in samples.columns.items()]
    return (
        f"most of its variance comes from very few runs, such as {values[run]:.4g} at {', '.join(setting[:6])}"
        f"{', ...' * (len(setting) > 6)}; check those runs, or have the model return a logarithm or a capped value"
    )

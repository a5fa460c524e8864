"""The whole sensitivity analysis of a table of runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import fdtrc
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from swathe.design.saltelli import Plan, Units, saltelli_plan, units_of
from swathe.design.sampled import take
from swathe.sensitivity.boundary import find_boundary
from swathe.sensitivity.coordinates import Coordinates
from swathe.sensitivity.derivatives import derivative_indices
from swathe.sensitivity.gathering import CONDITION
from swathe.sensitivity.grids import aliased_terms, grid_values, open_shares, term_in_words
from swathe.sensitivity.grounds import Grounds, Verdict
from swathe.sensitivity.magnitudes import is_dominated, unit_of, wild_runs
from swathe.sensitivity.metamodels import choose_metamodel
from swathe.sensitivity.options import SensitivityOptions, check_metamodel_limits, least_settings
from swathe.sensitivity.reduction import fixing_costs
from swathe.sensitivity.sobol import Indices, direct_indices, metamodel_indices, widened
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.space.parameters import Continuous
from swathe.space.region import Space
from swathe.surrogates.features import Floats
from swathe.surrogates.gaps import Gap, quoted
from swathe.surrogates.samples import Samples
from swathe.surrogates.support import describe

POOR_FIT = 0.5
MIN_REPEATS = 4  # With fewer, noise is too poorly known to test against.
EVALUATIONS, SIDE_SAMPLE = 100_000, 2048
FEW_SETTINGS = 200
MAX_OPEN_COARSE, MAX_OPEN_FINE = 0.02, 0.5  # The shares of the variance that a grid may leave open.
Rows = dict[str, list[dict[str, Any]]]
COLUMNS = {
    "indices": ["output", "parameter", "total", "total_low", "total_high", "first", "dgsm_l2", "dgsm_l1"],
    "fits": [
        "output",
        "metamodel",
        "q2",
        "noise_share",
        "noise_from",
        "derivatives_from",
        "settings",
        "note",
        "caveat",
    ],
    "candidates": ["output", "metamodel", "q2", "settings"],
    "reduction": ["output", "parameter", "value", "cost", "fixable"],
    "boundaries": [
        "boundary",
        "condition",
        "share",
        "formula",
        "balanced_accuracy",
        "low",
        "high",
        "x",
        "y",
        "curve",
        "note",
        "caveat",
    ],
    "boundary_points": ["boundary", "across", "up", "holds"],
}


class NoIndices(Exception):
    """Why one output gets none. The other outputs go on."""


@dataclass(frozen=True)
class Analysis:
    grounds: Grounds
    settings: SensitivityOptions
    max_missing: float
    direct: Plan | None = None  # Given if the runs are those of this plan.

    @property
    def space(self) -> Space:
        return self.grounds.space

    @property
    def samples(self) -> Samples:
        return self.grounds.gathered.samples

    def tables(self, outputs: Sequence[str], cores: int) -> dict[str, pd.DataFrame]:
        if not self.direct:
            check_metamodel_limits(self.space)
            if len(self.samples) >= least_settings(self.space):
                self.grounds.require_sound_design()
        verdicts = {output: self._verdict(output) for output in outputs}
        targets = [
            (name, output, label)
            for output in outputs
            for name, label in self.grounds.gathered.analysed(output).items()
        ]
        jobs = Parallel(min(cores, len(targets)), return_as="generator")(
            delayed(self._one_output)(output, label, verdicts[output]) for _, output, label in targets
        )
        rows: Rows = {table: [] for table in COLUMNS}
        results = list(tqdm(jobs, total=len(targets), desc="outputs", leave=False, disable=None))
        for (name, _, _), result in zip(targets, results, strict=True):
            for table, part in result.items():
                rows[table] += [{"output": name} | row for row in part]
        for name, text in self.settings.boundaries.items():
            row, points = find_boundary(self.space, self.samples, CONDITION + name)
            rows["boundaries"].append(row | {"condition": text, "boundary": name, "caveat": self._scope(name, text)})
            rows["boundary_points"] += points.assign(boundary=name).to_dict("records")
        return {name: pd.DataFrame(rows[name], columns=columns) for name, columns in COLUMNS.items()}

    def _verdict(self, output: str) -> Verdict:
        counts, least = self.samples.counts(output), least_settings(self.space)
        direct = bool(self.direct) or self._is_complete(counts)
        if refusal := self.grounds.gathered.too_many_classes(output):
            return Verdict(refusal)
        if (share := (counts == 0).mean()) > self.max_missing:
            where = "".join(f", above all where {rule}" for rule in self.grounds.gathered.omissions.regions(output)[:1])
            return Verdict(f"{share:.0%} of the settings have no value{where}, which is more than max_failed_share")
        if (settings := np.count_nonzero(counts)) < (2 if direct else least):
            return Verdict(f"{settings} settings are too few; it takes {least}, or replicates of every possible one")
        return self.grounds.verdict(output, direct=direct)

    def _scope(self, name: str, condition: str) -> str:
        """A boundary is drawn and scored among the runs, so it holds where they are and nowhere else."""
        remarks = [f"No run has {label}" for label in self.grounds.gathered.unseen_labels(condition)]
        missing = np.isnan(self.samples.values[CONDITION + name])
        if missing.any():
            remarks.append(f"This is for the runs that have a value; {missing.sum():,} of {len(missing):,} have none")
        if not missing.all() and (missing.any() or not self.direct):
            gaps = sorted(self.grounds.support(CONDITION + name).gaps, key=lambda gap: -gap.share)
            remarks += [f"It holds only where the runs are, and {gap.cause}" for gap in gaps[:1]]
        return ". ".join(remarks)

    @cached_property
    def _units(self) -> Units:
        return units_of(self.space, self.settings.groups)

    @cached_property
    def _plan(self) -> Plan:
        size = np.clip(2 ** int(np.log2(EVALUATIONS / (2 + len(self._units)))), 1024, 8192)
        return self.direct or saltelli_plan(self.space, self._units, int(size), seed=0)

    @cached_property
    def _typical(self) -> Columns:
        return self.space.at_quantiles(self._plan.quantiles[:SIDE_SAMPLE, 0])

    def _one_output(self, output: str, label: str | None, verdict: Verdict) -> Rows:
        values, counts = self.grounds.gathered.values(output, label), self.samples.counts(output)
        fit = {"settings": int(np.count_nonzero(counts)), "note": "", "caveat": verdict.caveat}
        rows: Rows = {"fits": [fit]}
        try:
            if verdict.refusal:
                raise NoIndices(verdict.refusal)
            with threadpool_limits(1):
                self._analyse(rows, values, counts, verdict.unseen)
        except NoIndices as reason:
            wild = not verdict.refusal and label is None and wild_runs(self.samples, values)
            fit |= {"note": wild or str(reason), "caveat": ""}
            rows["indices"] = [{"parameter": unit} for unit in self._plan.variants]
        return rows

    def _analyse(self, rows: Rows, values: Floats, counts: np.ndarray, unseen: float) -> None:
        """Adds to `rows` as it goes, so that a refused output keeps what was learnt of its fit."""
        values = values / unit_of(values)
        means = self.samples.means(values)
        if np.nanmax(means) - np.nanmin(means) <= 1e-13 * np.nanmax(np.abs(means)):
            raise NoIndices("its mean is the same at every setting that was run")
        values = (values - np.nanmean(means)) / np.nanstd(means)
        means = self.samples.means(values)
        with np.errstate(all="ignore"):
            spreads = self.samples.means((values - means[self.samples.setting]) ** 2) * counts / (counts - 1)
        noise = float(np.average(spreads[counts > 1], weights=counts[counts > 1] - 1)) if counts.max() > 1 else np.nan
        if (
            noise > 0
            and (counts - 1).clip(0).sum() >= MIN_REPEATS
            and _only_noise(means[counts > 0], counts[counts > 0], noise)
        ):
            raise NoIndices("the parameters' effect cannot be told from seed noise")
        if self.direct or self._is_complete(counts):
            variances = np.where(counts > 1, spreads, np.nan_to_num(noise)) / counts.clip(1)
            self._directly(rows, means, variances, noise, unseen)
        else:
            self._by_metamodel(rows, means, counts, noise, unseen)

    def _is_complete(self, counts: np.ndarray) -> bool:
        """Whether every setting of a small space has replicates. Their means then need no metamodel."""
        if len(counts) > FEW_SETTINGS or counts.min() < 2:
            return False
        return bool(np.isin(setting_keys(self._plan.columns(self.space)), self.samples.keys).all())

    def _index_rows(self, indices: Indices) -> list[dict[str, Any]]:
        return list(pd.DataFrame({"parameter": list(self._plan.variants), **indices._asdict()}).to_dict("records"))

    def _directly(self, rows: Rows, means: Floats, variances: Floats, noise: float, unseen: float) -> None:
        keys = setting_keys(self._plan.columns(self.space))
        places = pd.Index(self.samples.keys).get_indexer(keys).reshape(self._plan.quantiles.shape[:2])
        places = places[((places >= 0) & ~np.isnan(means[places])).all(axis=1)]
        if len(places) < max(len(self._plan.quantiles) / 2, 8):
            raise NoIndices("over half of the base rows have a setting without a value")
        squares = (means[places] - means[places[:, :2]].mean()) ** 2
        if is_dominated(squares.sum(axis=1)):
            raise NoIndices("most of its variance comes from very few base rows; raise the design's size")
        indices = direct_indices(self._plan, means[places], variances[places], places)
        if np.isnan(indices.total).any():
            raise NoIndices("the parameters' effect cannot be told from seed noise")
        signal = max((squares - variances[places])[:, :2].mean(), 0)
        rows["fits"][0] |= {"metamodel": "none", "noise_share": noise / (noise + signal), "noise_from": "replicates"}
        rows["indices"] = self._index_rows(widened(indices, unseen))

    def _by_metamodel(self, rows: Rows, means: Floats, counts: np.ndarray, noise: float, unseen: float) -> None:
        order = np.argsort(self.samples.keys)  # A random order that the table's own order cannot change.
        order = order[counts[order] > 0]
        columns, means, [fit] = take(self.samples.columns, order), means[order], rows["fits"]
        caveats = [fit["caveat"], self._aliasing(columns, means)]
        coordinates = Coordinates(self.space, grid_values(self.space, columns, self._typical))
        model = choose_metamodel(coordinates, coordinates.points(columns), means)
        error, tested = model.errors[model.name]
        blur = np.nan_to_num(noise) * (1 / counts[order]).mean()  # The part of the means' variance, 1, that is noise.

        def q2(squared_error: float) -> float:
            return float(min(1, (1 - squared_error) / (1 - blur))) if blur < 1 else 0.0

        if np.isnan(noise):
            fit |= {"noise_share": min(error, 1), "noise_from": "residuals"}
        else:
            fit |= {"noise_share": noise / (noise + max(1 - blur, 0)), "noise_from": "replicates"}
        fit |= {"metamodel": model.name, "q2": q2(error)}
        rows["candidates"] = [
            {"metamodel": name, "q2": q2(mse), "settings": n} for name, (mse, n) in model.errors.items()
        ]
        values = model.function(coordinates.points(self._plan.columns(self.space)))
        values = values.reshape(self._plan.quantiles.shape[:2])
        if q2(error) < POOR_FIT or not 0.1 * (1 - error) < values[:, :2].var() < 10:
            problem = "explains too little" if q2(error) < POOR_FIT else "is unreliable between and beyond the runs"
            raise NoIndices(
                f"the best metamodel {problem} (cross-validated Q2 {q2(error):.2f}); add settings or replicates"
            )
        between = open_shares(coordinates, model.function, self._typical) if coordinates.grids else {}
        caveats.append(self._between_grid_values(between))

        # With replicates, the misfit is a difference of two estimates, and so gets a margin.
        misfit, bias = min(error, max(0, error - blur) + error * np.sqrt(2 / tested)), sum(between.values())
        indices = metamodel_indices(
            self._plan, values, observed=means, residuals=model.residuals, misfit=misfit, bias=bias
        )
        rows["indices"], fit["caveat"] = self._index_rows(widened(indices, unseen)), ". ".join(filter(None, caveats))
        if q2(model.smooth_error) >= POOR_FIT:
            fit["derivatives_from"] = model.smooth_name
            derivatives = derivative_indices(coordinates, model.smooth, self._typical)
            for row in rows["indices"]:
                if between.get(row["parameter"], 0) <= MAX_OPEN_COARSE:  # Slopes are less well known than values.
                    row["dgsm_l2"], row["dgsm_l1"] = derivatives.get(row["parameter"], (np.nan, np.nan))
        totals = {row["parameter"]: row["total"] for row in rows["indices"]}
        rows["reduction"] = steps = list(fixing_costs(coordinates, model.function, self._typical, totals))
        tolerance = self.settings.tolerance
        for step, worst in zip(steps, np.maximum.accumulate([step["cost"] for step in steps]), strict=True):
            step["fixable"] = bool(worst <= tolerance and misfit + bias + unseen <= 2 * tolerance)

    def _between_grid_values(self, shares: dict[str, float]) -> str:
        """Refuses a response that its grid does not resolve, and otherwise says what is assumed of a coarse one."""
        coarse: dict[str, Gap] = {gap.names[0]: gap for gap in self.grounds.support().gaps if gap.kind == "coarse"}
        if rough := [gap for name, gap in coarse.items() if shares.get(name, 0) > MAX_OPEN_COARSE]:
            raise NoIndices(f"it changes sharply from one value to the next, and {describe(rough)}")
        if names := [name for name, share in shares.items() if share > MAX_OPEN_FINE]:
            raise NoIndices(
                f"it changes faster than the grid of {quoted(names)} can follow; declare those values as levels, or "
                "add runs between them"
            )
        return (
            f"It is taken to be as smooth between the few values of {quoted(list(coarse))} as at them" if coarse else ""
        )

    def _aliasing(self, columns: Columns, means: Floats) -> str:
        """A fractional factorial fits equally well whichever of two terms is given their common effect."""
        run, typical = (
            {
                name: np.where(part[name] == parameter.values[0], 1.0, -1.0)
                for name, parameter in self.space.parameters.items()
                if not isinstance(parameter, Continuous) and parameter.count == 2
            }
            for part in (columns, self._typical)
        )
        caveats = []
        for first, second, *_ in aliased_terms(run, typical, means):
            words = f"cannot tell {term_in_words(first)} from {term_in_words(second)}"
            if len(first) == len(second):
                raise NoIndices(f"the runs {words}; add runs, such as a covering design of higher strength")
            caveats.append(f"The runs {words}, which is taken to be absent")
        return "".join(caveats[:1])


def _only_noise(means: Floats, counts: np.ndarray, noise: float) -> bool:
    """A one-way analysis of variance, at the 0.1% level."""
    between = counts @ (means - np.average(means, weights=counts)) ** 2 / (len(means) - 1)
    return bool(fdtrc(len(means) - 1, counts.sum() - len(means), between / noise) > 0.001)

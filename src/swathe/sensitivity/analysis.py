"""The whole sensitivity analysis of a table of runs."""

from collections.abc import Iterable, Mapping, Sequence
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
from swathe.errors import SwatheError
from swathe.expressions import Call, Columns, Expression, Name, parse
from swathe.learning.features import Floats
from swathe.learning.omissions import Omissions
from swathe.learning.samples import Samples, joined, samples_of
from swathe.sensitivity.boundary import find_boundary
from swathe.sensitivity.coordinates import Coordinates
from swathe.sensitivity.derivatives import derivative_indices
from swathe.sensitivity.metamodels import choose_metamodel
from swathe.sensitivity.reduction import fixing_costs
from swathe.sensitivity.settings import SensitivitySettings
from swathe.sensitivity.sobol import Indices, direct_indices, metamodel_indices
from swathe.space.keys import setting_keys
from swathe.space.region import Space

POOR_FIT = 0.5
MIN_REPEATS = 4  # With fewer, noise is too poorly known to test against.
EVALUATIONS, SIDE_SAMPLE = 100_000, 2048
MAX_PARAMETERS, FEW_SETTINGS = 100, 200
CONDITION = "condition: "  # Keeps a boundary's name apart from the outputs'.
Rows = dict[str, list[dict[str, Any]]]
COLUMNS = {
    "indices": ["output", "parameter", "total", "total_low", "total_high", "first", "dgsm_l2", "dgsm_l1"],
    "fits": ["output", "metamodel", "q2", "noise_share", "noise_from", "derivatives_from", "settings", "note"],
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
    ],
    "boundary_points": ["boundary", "across", "up", "holds"],
}


def gather(
    space: Space, blocks: Iterable[pd.DataFrame], runs: int, outputs: Sequence[str], conditions: Mapping[str, str]
) -> tuple[Samples, Omissions]:
    """An infinite value counts as missing, since it has no variance."""
    # The difference is 0, or NaN for infinity.
    values: dict[str, Expression] = {
        name: Call("+", (Name(name), Call("-", (Name(name), Name(name))))) for name in outputs
    }
    values |= {CONDITION + name: parse(text) for name, text in conditions.items()}
    omissions = Omissions(space, runs)
    return joined([samples_of(block, space, values, omissions) for block in blocks]), omissions


@dataclass(frozen=True)
class Analysis:
    space: Space
    samples: Samples
    settings: SensitivitySettings
    max_missing: float
    direct: Plan | None = None  # Given if the runs are those of this plan.

    def tables(self, outputs: Sequence[str], cores: int) -> dict[str, pd.DataFrame]:
        if len(self.space.names) > MAX_PARAMETERS and not self.direct:
            raise SwatheError(f"a metamodel takes {MAX_PARAMETERS} parameters at most; use a saltelli design.")
        if not self.direct and len(self.samples) >= self._least_settings:
            self._coordinates.require_spanned(self.samples.columns, self._typical)
        jobs = Parallel(min(cores, len(outputs)), return_as="generator")(
            delayed(self._one_output)(name) for name in outputs
        )
        found = list(tqdm(jobs, total=len(outputs), desc="outputs", leave=False, disable=None))
        rows = {
            name: [
                {"output": output} | row
                for output, own in zip(outputs, found, strict=True)
                for row in own.get(name, [])
            ]
            for name in COLUMNS
        }
        for name, text in self.settings.boundaries.items():
            row, points = find_boundary(self.space, self.samples, CONDITION + name)
            rows["boundaries"].append(row | {"boundary": name, "condition": text})
            rows["boundary_points"] += points.assign(boundary=name).to_dict("records")
        return {name: pd.DataFrame(rows[name], columns=columns) for name, columns in COLUMNS.items()}

    @property
    def _least_settings(self) -> int:
        return int(min(max(12, 2 * len(self.space.names)), max(6, self.space.box_size)))

    @cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates(self.space)

    @cached_property
    def _units(self) -> Units:
        return units_of(self.space, self.settings.groups)

    @cached_property
    def _plan(self) -> Plan:
        size = np.clip(2 ** int(np.log2(EVALUATIONS / (2 + len(self._units)))), 1024, 8192)
        return self.direct or saltelli_plan(self.space, self._units, int(size), seed=0)

    @cached_property
    def _typical(self) -> Columns:
        return self.space.at_quantiles(self._plan.shares[:SIDE_SAMPLE, 0])

    def _one_output(self, name: str) -> Rows:
        values, counts = self.samples.values[name], self.samples.counts(name)
        means, fit = self.samples.means(values), {"settings": int(np.count_nonzero(counts))}
        if (counts == 0).mean() > self.max_missing:
            return self._refused(
                fit, f"{(counts == 0).mean():.0%} of the settings have no value, more than max_failed_share"
            )
        direct = bool(self.direct) or self._is_complete(counts)
        if fit["settings"] < (2 if direct else self._least_settings):
            return self._refused(
                fit,
                f"{fit['settings']} settings are too few; it takes {self._least_settings}, or replicates of every "
                "possible one",
            )
        if np.nanmax(means) - np.nanmin(means) <= 1e-13 * np.nanmax(np.abs(means)):
            return self._refused(fit, "its mean is the same at every setting")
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
            return self._refused(fit, "the parameters' effect cannot be told from seed noise")
        with threadpool_limits(1):
            if direct:
                return self._directly(
                    fit, means, np.where(counts > 1, spreads, np.nan_to_num(noise)) / counts.clip(1), noise
                )
            return self._by_metamodel(fit, means, counts, noise)

    def _is_complete(self, counts: np.ndarray) -> bool:
        """Whether every setting of a small space has replicates. Their means then need no metamodel."""
        if len(counts) > FEW_SETTINGS or counts.min() < 2:
            return False
        return bool(np.isin(setting_keys(self._plan.columns(self.space)), self.samples.keys).all())

    def _refused(self, fit: dict[str, Any], note: str) -> Rows:
        return {"indices": [{"parameter": unit} for unit in self._plan.variants], "fits": [fit | {"note": note}]}

    def _index_rows(self, indices: Indices) -> list[dict[str, Any]]:
        return list(pd.DataFrame({"parameter": list(self._plan.variants), **indices._asdict()}).to_dict("records"))

    def _directly(self, fit: dict[str, Any], means: Floats, variances: Floats, noise: float) -> Rows:
        keys = setting_keys(self._plan.columns(self.space))
        rows = pd.Index(self.samples.keys).get_indexer(keys).reshape(self._plan.shares.shape[:2])
        rows = rows[((rows >= 0) & ~np.isnan(means[rows])).all(axis=1)]
        if len(rows) < len(self._plan.shares) / 2:
            return self._refused(fit, "over half of the base rows have a setting without a value")
        indices = direct_indices(self._plan, means[rows], variances[rows], rows)
        squares = (means[rows[:, :2]] - means[rows[:, :2]].mean()) ** 2 - variances[rows[:, :2]]
        fit |= {
            "metamodel": "none",
            "noise_share": noise / (noise + max(squares.mean(), 0)),
            "noise_from": "replicates",
        }
        return {"indices": self._index_rows(indices), "fits": [fit | {"note": ""}]}

    def _by_metamodel(self, fit: dict[str, Any], means: Floats, counts: np.ndarray, noise: float) -> Rows:
        rows = np.argsort(self.samples.keys)  # A random order that the table's own order cannot change.
        rows = rows[counts[rows] > 0]
        model = choose_metamodel(self._coordinates, self._coordinates.points(self.samples.columns)[rows], means[rows])
        error, tested = model.errors[model.name]
        blur = np.nan_to_num(noise) * (1 / counts[rows]).mean()  # The part of the means' variance, 1, that is noise.

        def q2(squared_error: float) -> float:
            return float(min(1, (1 - squared_error) / (1 - blur))) if blur < 1 else 0.0

        if np.isnan(noise):
            fit |= {"noise_share": min(error, 1), "noise_from": "residuals"}
        else:
            fit |= {"noise_share": noise / (noise + max(1 - blur, 0)), "noise_from": "replicates"}
        fit |= {"metamodel": model.name, "q2": q2(error)}
        candidates = [{"metamodel": name, "q2": q2(own), "settings": n} for name, (own, n) in model.errors.items()]
        values = model.function(self._coordinates.points(self._plan.columns(self.space)))
        values = values.reshape(self._plan.shares.shape[:2])
        if q2(error) < POOR_FIT or not 0.1 * (1 - error) < values[:, :2].var() < 10:
            problem = "explains too little" if q2(error) < POOR_FIT else "is unreliable between and beyond the runs"
            note = f"the best metamodel {problem} (cross-validated Q2 {q2(error):.2f}); add settings or replicates"
            return self._refused(fit, note) | {"candidates": candidates}

        # With replicates, the misfit is a difference of two estimates, and so gets a margin.
        misfit = min(error, max(0, error - blur) + error * np.sqrt(2 / tested))
        found = metamodel_indices(self._plan, values, observed=means[rows], residuals=model.residuals, misfit=misfit)
        indices = self._index_rows(found)
        if q2(model.smooth_error) >= POOR_FIT:
            fit["derivatives_from"], derivatives = (
                model.smooth_name,
                derivative_indices(self._coordinates, model.smooth, self._typical),
            )
            for row in indices:
                row["dgsm_l2"], row["dgsm_l1"] = derivatives.get(row["parameter"], (np.nan, np.nan))
        totals = {row["parameter"]: row["total"] for row in indices}
        steps = list(fixing_costs(self._coordinates, model.function, self._typical, totals))
        for step, worst in zip(steps, np.maximum.accumulate([step["cost"] for step in steps]), strict=True):
            step["fixable"] = bool(worst <= self.settings.tolerance and misfit <= 2 * self.settings.tolerance)
        return {"indices": indices, "fits": [fit | {"note": ""}], "candidates": candidates, "reduction": steps}


def _only_noise(means: Floats, counts: np.ndarray, noise: float) -> bool:
    """A one-way analysis of variance, at the 0.1% level."""
    between = counts @ (means - np.average(means, weights=counts)) ** 2 / (len(means) - 1)
    return bool(fdtrc(len(means) - 1, counts.sum() - len(means), between / noise) > 0.001)


def output_spread(designs: Mapping[str, Samples], outputs: Sequence[str]) -> pd.DataFrame:
    """The distribution of each output over the runs of each design."""
    rows = []
    for output in outputs:
        for design, samples in designs.items():
            values = pd.Series(samples.values[output]).dropna()
            quantiles = dict(zip(("q05", "median", "q95"), values.quantile([0.05, 0.5, 0.95]), strict=True))
            rows.append(
                {"output": output, "design": design, "runs": len(values), "mean": values.mean(), "sd": values.std()}
                | quantiles
            )
    return pd.DataFrame(rows)

"""The families of statistics on two sides' outputs, each under every relabelling."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from swathe.surrogates.features import Floats
from swathe.verification.outputs.matching import Numbers, Relabellings, Singles
from swathe.verification.outputs.regions import cells_of, conditions_of
from swathe.verification.outputs.scores import Block, Measure, Scores, whitening
from swathe.verification.permutation import combine, surprise_of

# Each family's part of the false alarms, among those that the outputs allow. "All" adds up small differences.
ALPHAS = {"means": 22, "all means": 6, "joint means": 8, "spreads": 10, "all spreads": 3, "shapes": 8, "failures": 8}
ALPHAS |= {"dependence": 6, "all dependence": 2, "curved dependence": 2}
ALPHAS |= {"courses": 18, "whole courses": 6, "all whole courses": 5, "dynamics": 10, "all dynamics": 2}
ALPHAS |= {
    "one parameter": 12,
    "two parameters": 14,
    "three parameters": 5,
    "single settings": 3,
    "all single settings": 4,
}
REGIONS = ("one parameter", "two parameters", "three parameters")
MAX_JOINT, MAX_LOCAL = 400, 40  # Of the leading scores.
REGION_WORK = 4e10  # Multiplications for one strength.


class FamilyTests:
    """`z` has, by family, the true labelling's z-score of each measure."""

    def __init__(self, scores: Scores, relabellings: Relabellings, setting: Numbers, settings: pd.DataFrame) -> None:
        self._rows, self._weights, self._setting = *relabellings, setting
        self.statistics: dict[str, Singles] = {}
        self.z: dict[str, list[tuple[Measure, float]]] = {}
        for block in scores.blocks():
            z = self._add(block.family, self._weights @ self._summed(block.scores))
            self.z.setdefault(block.family, []).extend(zip(block.measures, z.tolist(), strict=True))
        if (leading := scores.leading.scores[:, :MAX_JOINT]).shape[1] > 1:
            rows = self._summed(leading)
            self.statistics["joint means"] = (
                (self._weights @ (rows @ whitening(rows.astype(float))).astype(np.float32)) ** 2
            ).sum(axis=1)
        parts = scores.leading, scores.spreads
        self.local = Block("", [m for part in parts for m in part.measures], np.hstack([part.scores for part in parts]))
        if len(settings) > 1:
            self._search(settings)

    def _summed(self, scores: Floats) -> Singles:
        return (self._rows @ scores).astype(np.float32)

    def _add(self, family: str, sums: Singles, weight: float = 1) -> Singles:
        """By relabelling and measure. A measure that no relabelling changes but by rounding counts for nothing."""
        sums /= np.sqrt(np.einsum("ij,ij->j", sums, sums) / len(sums) + 1e-6)
        if sums.any():
            squares = np.square(sums)
            self.statistics[family] = np.maximum(self.statistics.get(family, 0), weight * squares.max(axis=1))
            if f"all {family}" in ALPHAS:
                self.statistics[f"all {family}"] = self.statistics.get(f"all {family}", 0) + squares.sum(axis=1)
        return sums[0]

    def _search(self, settings: pd.DataFrame) -> None:
        columns = self.local.scores[:, :MAX_LOCAL].T
        conditions, narrowest = conditions_of(settings, 4), min(len(settings), self._rows.shape[0])
        work = len(columns) * (len(self._weights) * narrowest + 50 * len(settings)) + 1
        most = min(REGION_WORK / work, 3e7 / len(settings), 30_000)
        cells = {family: cells_of(conditions, strength, most) for strength, family in enumerate(REGIONS, 1)}
        cells = {family: flags.T.astype(np.float32) for family, flags in cells.items() if flags is not None}
        for measure, column in zip(self.local.measures, columns, strict=False):
            runs = np.arange(len(column))
            by_setting = (self._rows @ sparse.csr_array((column, (runs, self._setting)))).astype(np.float32)
            sums = self._weights @ by_setting if len(settings) == narrowest else None
            weight = 0.85 if measure.aspect == "spread" else 1
            for family, flags in cells.items():
                self._add(family, self._weights @ (by_setting @ flags) if sums is None else sums @ flags, weight)
            if sums is not None:
                self._add("single settings", sums, weight)

    @cached_property
    def p_values(self) -> dict[str, float]:
        """Adjusted for all families."""
        return (
            combine({name: surprise_of(values) for name, values in self.statistics.items()}, ALPHAS)
            if self.statistics
            else {}
        )

    def critical_z(self, family: str, level: float) -> float:
        """That at which one of the family's measures would fail the test by itself."""
        keys = {name: surprise_of(values) + np.log(ALPHAS[name]) for name, values in self.statistics.items()}
        failing = keys[family] > np.quantile(np.max(list(keys.values()), axis=0), 1 - level)
        return float(np.sqrt(self.statistics[family][failing].min(initial=self.statistics[family].max())))

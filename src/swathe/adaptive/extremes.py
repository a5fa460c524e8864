"""Runs far from the usual values. A steep response gives them, and so do rare events, which need other treatment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from swathe.surrogates.features import Floats
from swathe.surrogates.process import Compressed
from swathe.surrogates.samples import Samples

EXTREME, SWAMPING = 8, 30  # Distances from the usual value, in units of the usual differences.
MAX_RECHECKED = 3


@dataclass(frozen=True)
class Extremes:
    """What is usual is judged from the first `spread` settings, since later ones crowd."""

    samples: Samples
    values: Floats
    spread: int

    @cached_property
    def _first(self) -> Floats:
        usable = ~np.isnan(self.values)
        setting = self.samples.setting[usable]
        return self.values[usable][np.unique(setting, return_inverse=True)[1] < self.spread]

    @cached_property
    def _sizes(self) -> tuple[Floats, Floats]:
        """By setting, the least and the greatest distance of its runs from the usual value, in usual differences."""
        middle = np.median(self._first)
        distances = np.abs(self.values - middle)
        unit = np.quantile(np.abs(self._first - middle), 0.6) * 2 or np.nanmax(distances) * 1e-9 or 1
        starts = np.searchsorted(self.samples.setting, np.arange(len(self.samples)))
        return np.fmin.reduceat(distances, starts) / unit, np.fmax.reduceat(distances, starts) / unit

    @property
    def are_chance(self) -> bool:
        """Whether some setting gave both an extreme run and an ordinary one."""
        least, most = self._sizes
        return bool(((most > EXTREME) & (least < np.minimum(most / 4, EXTREME))).any())

    @property
    def to_recheck(self) -> np.ndarray:
        """Settings whose one run was extreme, until a few have shown whether that is chance."""
        most, counts = self._sizes[1], np.bincount(self.samples.setting)
        due = 0 if self.are_chance else MAX_RECHECKED - np.count_nonzero((most > EXTREME) & (counts > 1))
        lone = np.flatnonzero((most > EXTREME) & (counts == 1))
        return lone[np.argsort(-most[lone])][: int(np.clip(due, 0, 2))]

    def scale_for_optimum(self, sign: int) -> Compressed | None:
        """Where the bad values would swamp the differences among the good. Rare events must keep their weight."""
        first = np.unique(sign * self._first)
        best, quarter, middle = np.quantile(first, [0, 0.25, 0.5])
        swamped = np.nanmax(sign * self.values) - middle > SWAMPING * (middle - best) > 0
        return Compressed(sign * best, 2 * (quarter - best), sign) if swamped and not self.are_chance else None

    def scale_for_level(self, level: float) -> Compressed | None:
        quarter, middle = np.quantile(np.abs(self._first - level), [0.25, 0.5])
        swamped = np.nanmax(np.abs(self.values - level)) > SWAMPING * middle and quarter > 0
        return Compressed(level, 2 * quarter, 0) if swamped and not self.are_chance else None

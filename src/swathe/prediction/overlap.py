"""Which test settings the fit has seen."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from swathe.space.keys import setting_keys
from swathe.space.parameters import Continuous
from swathe.space.region import Space
from swathe.surrogates.features import Floats, spread_out
from swathe.surrogates.samples import Samples

CLOSENESS = 1e-3  # As a share of the usual spacing of the training settings.


class Overlap:
    """A table that was saved with fewer digits holds the same settings as before, so near enough is the same."""

    def __init__(self, space: Space, training: Samples) -> None:
        self._keys = training.keys
        continuous = {name: p for name, p in space.parameters.items() if isinstance(p, Continuous)}
        self._continuous, self._others = Space(continuous), [name for name in space.names if name not in continuous]
        if continuous:
            matrix = spread_out(self._continuous, training.columns)
            self._low, self._span = matrix.min(axis=0), np.ptp(matrix, axis=0)
            self._tree = KDTree(self._points(training))
            self._radius = CLOSENESS * len(training) ** (-1 / len(continuous))

    def seen(self, samples: Samples) -> NDArray[np.bool_]:
        if not self._continuous.parameters or not len(samples):
            return np.isin(samples.keys, self._keys)
        return np.isfinite(self._tree.query(self._points(samples), p=np.inf, distance_upper_bound=self._radius)[0])

    def _points(self, samples: Samples) -> Floats:
        """One more coordinate parts the settings that differ in a level."""
        offsets = spread_out(self._continuous, samples.columns) - self._low
        shares = np.divide(offsets, self._span, out=np.sign(offsets), where=self._span > 0)
        if not self._others:
            return np.asarray(shares)
        levels = setting_keys({name: samples.columns[name] for name in self._others}) >> np.uint64(11)
        return np.column_stack([shares, levels.astype(float)])

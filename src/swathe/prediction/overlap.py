"""Which test settings the fit has seen."""

import numpy as np
from scipy.spatial import KDTree

from swathe.space.keys import setting_keys
from swathe.space.parameters import Continuous
from swathe.space.region import Space
from swathe.surrogates.features import Floats, Mask, natural
from swathe.surrogates.samples import Samples

CLOSENESS = 1e-3  # As a share of the usual spacing of the training settings.


class Overlap:
    """A table that was saved with fewer digits holds the same settings as before, so near enough is the same."""

    def __init__(self, space: Space, training: Samples) -> None:
        self._space, self._keys = space, training.keys
        self._continuous = [name for name, p in space.parameters.items() if isinstance(p, Continuous)]
        if self._continuous:
            numbers = self._numbers(training)
            self._low, self._span = numbers.min(axis=0), np.ptp(numbers, axis=0)
            self._tree = KDTree(self._points(training))
            self._radius = CLOSENESS * len(training) ** (-1 / len(self._continuous))

    def seen(self, samples: Samples) -> Mask:
        if not self._continuous or not len(samples):
            return np.isin(samples.keys, self._keys)
        return np.isfinite(self._tree.query(self._points(samples), p=np.inf, distance_upper_bound=self._radius)[0])

    def _numbers(self, samples: Samples) -> Floats:
        return np.column_stack([natural(self._space, name, samples.columns[name]) for name in self._continuous])

    def _points(self, samples: Samples) -> Floats:
        """One more coordinate parts the settings that differ in a level."""
        offsets = self._numbers(samples) - self._low
        places = np.divide(offsets, self._span, out=np.sign(offsets), where=self._span > 0)
        levels = {name: values for name, values in samples.columns.items() if name not in self._continuous}
        return np.column_stack([places, setting_keys(levels) >> np.uint64(11)]) if levels else places

"""Changes of scale under which a summary's noise may be even: none, a square root, or a logarithm."""

from typing import NamedTuple

import numpy as np

from swathe.surrogates.features import Floats


class Transform(NamedTuple):
    """It is defined on both sides of 0 and straight near it, since the data may lie where no run does."""

    power: float  # 1, 0.5, or 0 for the logarithm.
    knee: float
    centre: float = 0.0
    spread: float = 1.0

    def __call__(self, values: Floats) -> Floats:
        ratios = values / self.knee
        if self.power != 1:
            ratios = np.sign(ratios) * (np.sqrt(np.abs(ratios) + 1) - 1) if self.power else np.arcsinh(ratios)
        return (ratios - self.centre) / self.spread

    def log_slope(self, values: Floats) -> Floats:
        sizes = np.abs(values) / self.knee
        runs = np.ones(len(values)) if self.power == 1 else 2 * np.sqrt(sizes + 1) if self.power else np.hypot(sizes, 1)
        return -np.log(runs) - np.log(self.knee) - np.log(self.spread)

    def standard_for(self, values: Floats) -> "Transform":
        changed = self(values)
        return self._replace(centre=changed.mean(), spread=changed.std() or 1e-9 * (abs(changed[0]) or 1))


def candidates(values: Floats) -> list[Transform]:
    """The plain one first. Each gives the values a mean of 0 and a variance of 1."""
    sizes = np.abs(values[values != 0]) if values.any() else np.ones(1)
    transforms, (least, usual) = [Transform(1, sizes.max())], np.quantile(sizes, [0.02, 0.5])
    if min((values < 0).mean(), (values > 0).mean()) == 0:
        transforms += [Transform(0.5, least / 10), Transform(0, least / 10)] * bool(sizes.max() > 1.3 * least)
    elif values.min() > -1 and sizes.max() > 1:  # Counts, each spread over the numbers nearest to it.
        transforms += [Transform(0.5, 1), Transform(0, 2)]
    if sizes.max() > 30 * usual:
        transforms.append(Transform(0, usual))
    return [transform.standard_for(values) for transform in transforms]

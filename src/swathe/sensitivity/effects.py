"""How an output's mean moves with each parameter, with a band that allows for seed noise and for the fit's error.

A fit's held-out errors near a value average to the error of its curve there. The band spans the curve, the curve
corrected by that average, and twice the average's standard error beyond both. It thus assumes nothing of the learner.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

from swathe.sensitivity.interactions import pairs_to_map
from swathe.sensitivity.metamodel import Metamodel
from swathe.space.expressions import Columns
from swathe.space.parameters import Values, written
from swathe.space.region import Space
from swathe.surrogates.averages import MAX_UNSUPPORTED, Averages
from swathe.surrogates.features import Floats, natural, row_count
from swathe.surrogates.results import Row
from swathe.surrogates.support import Support

POINTS, ROWS = 21, 128
BANDWIDTH, NEIGHBOURS = 0.07, 6  # A fraction of the range, and the runs that it must reach.
POOLED = 0.5  # The errors near a value are taken to have at least this fraction of the variance of all.
Restore = Callable[[Floats], Floats]  # To the output's units. The columns are a value, and any ends of its interval.


class Effects:
    def __init__(self, space: Space, metamodel: Metamodel, support: Support, restore: Restore) -> None:
        self._space, self._metamodel, self._restore = space, metamodel, restore
        gaps = [gap for gap in support.gaps if gap.kind != "coarse"]

        def mean_and_gap(columns: Columns) -> Floats:
            inside = np.any([np.zeros(row_count(columns)), *(gap.contains(space, columns) for gap in gaps)], axis=0)
            return np.column_stack([metamodel.mean(columns), inside])

        self._averages = Averages(space, mean_and_gap, metamodel.tested, metamodel.grids)

    def curves(self) -> Iterator[Row]:
        """A value is left out where no valid setting has it, or where the runs support too few that do."""
        for name in self._averages.axes.names:
            values = self._averages.grid(name, POINTS)
            average = self._averages.at({name: values}, ROWS)
            (mean, unsupported), (bias, error) = average.mean.T, self._error_at(name, values)
            margin = np.hypot(error, 2 * average.error[:, 0]) + 3 * unsupported.clip(0)  # In deviations of the means.
            ends = self._restore(
                np.column_stack([mean, mean + bias.clip(max=0) - margin, mean + bias.clip(0) + margin])
            )
            for value, (middle, low, high) in zip(
                *(part[unsupported < MAX_UNSUPPORTED] for part in (values, ends)), strict=True
            ):
                yield {"parameter": name, "value": written(value), "mean": middle, "low": low, "high": high}

    def maps(self, interactions: Sequence[Row], totals: Mapping[str, float], *, always: bool) -> Iterator[Row]:
        """`totals` are by unit. `always` falls back on the two leaders where no pair interacts."""
        for one, other in pairs_to_map(
            self._space, interactions, self._averages.ranking(totals, slice(1)), always=always
        ):
            cells, means = self._averages.over_pair(one, other)
            shown = np.where(means[:, 1] < MAX_UNSUPPORTED, self._restore(means[:, :1])[:, 0], np.nan)
            for across, up, mean in zip(cells[one], cells[other], shown, strict=True):
                yield {
                    "parameter": one,
                    "other": other,
                    "value": written(across),
                    "other_value": written(up),
                    "mean": mean,
                }

    def _error_at(self, name: str, values: Values) -> tuple[Floats, Floats]:
        """The mean of the errors near each value, and the half-width of its interval."""
        metamodel, axes = self._metamodel, self._averages.axes
        run = self._space.with_remainders(metamodel.tested)[name]
        errors, block = metamodel.errors[:, 0], np.unique(metamodel.blocks, return_inverse=True)[1]
        weights = (values[:, None] == run).astype(float)
        repeated = weights.any(axis=0).all() and min(len(set(block[row > 0])) for row in weights) >= NEIGHBOURS
        if axes.parameters[name].kind == "number" and metamodel.validation and not repeated:
            weights = _local_lines(*(natural(axes, name, part) for part in (values, run)))
        weights /= weights.sum(axis=1, keepdims=True).clip(1e-300)
        sums = np.array([np.bincount(block, row * errors) for row in weights])
        pooled = (errors**2).mean() * np.where(weights.any(axis=1), (weights**2).sum(axis=1), 1 / POOLED)
        variance = np.maximum((sums**2).sum(axis=1), POOLED * pooled)
        if not metamodel.validation:
            return np.zeros(len(values)), 2.3 * np.sqrt(variance)
        freedom = np.clip(1 / (weights**2).sum(axis=1).clip(1e-9), 3, block.max() + 3)
        return weights @ errors, stdtrit(freedom, 0.975) * np.sqrt(variance)


def _local_lines(places: Floats, run: Floats) -> Floats:
    """For each place, the weights of the runs in a line fitted near it."""
    distances = (run - places[:, None]) / (np.ptp(places) or 1)
    reach = np.sort(np.abs(distances), axis=1)[:, min(NEIGHBOURS, len(run) - 1), None]
    nearness = np.exp(-((distances / np.maximum(reach, BANDWIDTH)) ** 2) / 2)
    first, second = ((nearness * distances**power).sum(axis=1, keepdims=True) for power in (1, 2))
    return nearness * (second + 1e-6 * nearness.sum(axis=1, keepdims=True) - first * distances)

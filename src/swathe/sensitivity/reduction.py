"""Which parameters can be fixed, and what that costs."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from swathe.space.expressions import Columns
from swathe.space.parameters import Values, as_text
from swathe.space.region import Space
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.results import Row


def fixing_costs(
    space: Space, mean: Callable[[Columns], Floats], columns: Columns, totals: Mapping[str, float]
) -> Iterator[Row]:
    """Fix parameters one after another at a central value, the least important first; linked ones go together.

    A step's cost is the mean squared change of the output with all so far fixed, as a share of its variance.
    """
    before, fixed = mean(columns), dict(columns)
    groups = sorted(space.groups, key=lambda group: totals.get(group.title, np.inf))
    for group in groups[:-1]:
        centre = _centre(group, columns)
        fixed |= {name: np.repeat(value, len(before)) for name, value in centre.items()}
        cost = ((mean(fixed) - before) ** 2).mean() / before.var()
        values, among = group.with_remainders(centre), group.with_remainders(columns)
        names = [name for unit, members in group.units.items() for name in group.shares.get(unit, members)]
        at = ", ".join(_written(values[name], among[name]) for name in names)
        yield {"parameter": group.title, "value": at, "cost": cost}


def _written(value: Values, among: Values) -> str:
    """With more digits where the range is narrow for its distance from zero."""
    if value.dtype != float:
        return as_text(value.tolist()[0])
    digits = 4 + int(np.log10(np.clip(abs(value[0]) / (np.ptp(among) or 1e-300), 1, 1e11)))
    return f"{value[0]:.{digits}g}"


def _centre(group: Space, columns: Columns) -> Columns:
    """Each parameter's median, or under constraints the valid sample nearest to the medians."""
    if not group.constraints:
        return group.at_quantiles(np.full((1, 1), 0.5))
    points = Encoder.of(group, columns)(columns)
    row = np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()
    return {name: columns[name][row : row + 1] for name in group.names}

"""What a grid leaves open: the response between its values, and terms that it cannot tell apart."""

from collections.abc import Mapping
from itertools import combinations, product

import numpy as np
from scipy.interpolate import BarycentricInterpolator, CubicSpline

from swathe.sensitivity.coordinates import Coordinates
from swathe.sensitivity.metamodels import Function
from swathe.space.expressions import Columns
from swathe.space.region import Space
from swathe.surrogates.features import Floats
from swathe.surrogates.gaps import quoted

MAX_VALUES, LINES = 40, 256
HALVING = 4  # Halving the spacing cuts a squared error of interpolation by this much at a jump, and by more elsewhere.
MAX_TWO_LEVEL, NOTABLE = 30, 0.02


def grid_values(space: Space, columns: Columns, typical: Columns) -> dict[str, Floats]:
    """For each number that was run again and again at a few of its possible values, those values."""
    grids = {}
    for name, parameter in space.parameters.items():
        if parameter.kind == "number" and len(np.unique(columns[name][: 50 * MAX_VALUES])) <= MAX_VALUES:
            values = np.unique(columns[name])
            skips = np.isin(typical[name], values).mean() < 0.75
            if skips and 3 <= len(values) <= min(MAX_VALUES, len(columns[name]) / 2):
                grids[name] = values.astype(float)
    return grids


def open_shares(coordinates: Coordinates, function: Function, typical: Columns) -> dict[str, float]:
    """For each parameter on a grid, the mean squared error to expect between its values, as a share of the variance.

    Cross-validation over settings sees none of it, since a held-out setting's values are all in the training set. One
    part is how badly each value is told from its neighbours, and the other how far the metamodel strays from a spline.
    """
    points, shares = coordinates.points(typical), {}
    for number, axis in enumerate(coordinates.axes):
        if (values := coordinates.grids.get(axis.name)) is not None:
            nodes, lines = axis.place(values), np.tile(points[:LINES], (len(values), 1))
            lines[:, number] = nodes.repeat(len(lines) // len(nodes))
            heights = function(lines).reshape(len(nodes), -1)
            spline = CubicSpline(nodes, np.eye(len(nodes)))(points[:LINES, number])
            straying = ((function(points[:LINES]) - (spline * heights.T).sum(axis=1)) ** 2).mean()
            shares[axis.name] = float((_held_out_error(nodes, heights) / HALVING + straying) / heights.var())
    return shares


def _held_out_error(nodes: Floats, heights: Floats) -> float:
    """Of each value, from a line through two neighbours or a curve through four, whichever is better."""
    count = len(nodes)
    errors = np.zeros((2, count))
    for held, (way, width) in product(range(count), enumerate((3, min(5, count)))):
        start = min(max(0, held - width // 2), count - width)
        others = [node for node in range(start, start + width) if node != held]
        guess = BarycentricInterpolator(nodes[others], heights[others], rng=0)(nodes[held])
        errors[way, held] = ((guess - heights[held]) ** 2).mean()
    errors[:, [0, -1]] /= 3  # An end value bears on one interval only, and is extrapolated.
    return float(errors.sum(axis=1).min() / (count - 1))


def aliased_terms(points: Mapping[str, Floats], typical: Mapping[str, Floats], means: Floats) -> list[list[list[str]]]:
    """The sets of effects and pairwise interactions that are one column in these runs, and that the response follows.

    The parameters have two levels, at -1 and 1, and `means` are standardised. Each set starts with its simplest terms.
    """
    names = list(points)[:MAX_TWO_LEVEL]
    terms = [*combinations(names, 1), *combinations(names, 2)]
    alike: dict[bytes, list[tuple[str, ...]]] = {}
    for term in terms:
        column = np.prod([points[name] for name in term], axis=0)
        if np.ptp(column) > 0 and np.corrcoef(column, means)[0, 1] ** 2 > NOTABLE:
            alike.setdefault(np.packbits(column == column[0]).tobytes(), []).append(term)

    def differ(group: list[tuple[str, ...]]) -> bool:
        """Constraints may make them one column in the whole space."""
        return bool(np.ptp(np.prod([typical[name] for name in (*group[0], *group[1])], axis=0)) > 0)

    return [list(map(list, group)) for group in alike.values() if len(group) > 1 and differ(group)]


def term_in_words(names: list[str]) -> str:
    return f"the {'effect' if len(names) == 1 else 'interaction'} of {quoted(names)}"

"""The settings that estimate Sobol indices (Saltelli et al., 2010), drawn inside the valid region.

Each row of `first` has a partner in `second`. For every unit of parameters there are two mixtures: one that differs
from `first` in the unit alone, for its total index, and one that shares only the unit with `second`, for its
first-order index. Where no constraint links the unit to other parameters, the two are the same.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from swathe.design.sobol_points import SobolPoints
from swathe.space.expressions import Columns
from swathe.space.region import Space
from swathe.space.sampling import Quantiles, random_quantiles

Units = Mapping[str, Sequence[str]]
MAX_TRIES = 2**14
SWEEPS, MAX_SHRINKS = 32, 24


class Plan(NamedTuple):
    quantiles: Quantiles  # By base row, variant and parameter. Variants 0 and 1 are `first` and `second`.
    variants: dict[str, tuple[int, int]]  # By unit, those for its total and first-order indices.

    def columns(self, space: Space) -> Columns:
        return space.at_quantiles(self.quantiles.reshape(-1, len(space.names)))


def units_of(space: Space, groups: Units) -> Units:
    """Each parameter or set of shares, each set of those that constraints link, and the user's groups."""
    units = space.units
    linked = {group.title: group.names for group in space.groups if 1 < len(group.units) < len(units)}
    return units | linked | {group: space.members(names) for group, names in groups.items()}


def saltelli_plan(space: Space, units: Units, size: int, seed: int) -> Plan:
    random = np.random.default_rng(seed)
    points = SobolPoints(2 * len(space.names), 30, random).draw(size)
    # Neighbouring dimensions of a Sobol sequence are the most even, and each estimate pairs a parameter with its twin.
    first, second = points[:, ::2].copy(), points[:, 1::2].copy()
    for number, group in enumerate(space.groups):
        columns = space.positions(group.names)
        for side, quantiles in enumerate((first, second)):
            broken = np.flatnonzero(~group.valid_at(quantiles[:, columns]))
            if len(broken):
                quantiles[broken[:, None], columns] = random_quantiles(group, len(broken), seed + 2 * number + side + 1)
    matrices, variants = [first, second], {}
    for unit, names in units.items():
        linked = {name for group in space.groups if set(names) & set(group.names) for name in group.names}
        mixed = np.where([name in linked for name in space.names], second, first)
        if partners := linked - set(names):
            changed = np.where([name in names for name in space.names], second, first)
            matrices.append(_mended(space, changed, set(names), first, random))
            matrices.append(_mended(space, changed, partners, mixed, random))
        else:
            matrices.append(mixed)
        variants[unit] = (len(matrices) - 1 - bool(partners), len(matrices) - 1)
    return Plan(np.stack(matrices, axis=1), variants)


def _mended(
    space: Space, points: Quantiles, free: set[str], fallback: Quantiles, random: np.random.Generator
) -> Quantiles:
    """Redraw the free parameters, given the others, by rejection. Where that fails, walk from the valid fallback."""
    points = points.copy()
    for group in space.groups:
        columns = np.array(space.positions(group.names))
        drawn = np.array([name in free for name in group.names])
        part = group.part(name for name in group.names if name in free)
        waiting, tries, tried = np.arange(len(points) * drawn.any()), 1, 0
        while len(waiting) and tried < MAX_TRIES and (tried < 256 or len(waiting) * tries < 2**21):
            attempts = np.repeat(points[waiting[:, None], columns], tries, axis=0)
            attempts[:, drawn] = part.random_points(random, len(attempts))
            valid = group.valid_at(attempts).reshape(-1, tries)
            mended = valid.any(axis=1)
            points[waiting[mended, None], columns] = attempts[
                np.flatnonzero(mended) * tries + valid[mended].argmax(axis=1)
            ]
            waiting, tried, tries = waiting[~mended], tried + tries, 2 * tries
        if len(waiting):  # On another stream, so that the other rows, and so their stored runs, stay the same.
            cells = waiting[:, None], columns
            points[cells] = _walked(group, fallback[cells], np.flatnonzero(drawn), *random.spawn(1))
    return points


def _walked(group: Space, points: Quantiles, free: np.ndarray, random: np.random.Generator) -> Quantiles:
    """Gibbs sweeps over the free columns, each step by Neal's (2003) shrinking interval.

    Valid points keep their distribution and forget where they began, however small the valid region is.
    """
    for column in np.tile(free, SWEEPS):
        waiting, low, high = np.arange(len(points)), np.zeros(len(points)), np.ones(len(points))
        for _ in range(MAX_SHRINKS):
            attempts = points[waiting]
            attempts[:, column] = proposed = low + (high - low) * random.random(len(waiting))
            valid, below = group.valid_at(attempts), proposed < points[waiting, column]
            points[waiting[valid]] = attempts[valid]
            low, high = np.where(below, proposed, low)[~valid], np.where(below, high, proposed)[~valid]
            if not len(waiting := waiting[~valid]):
                break
    return points

"""A function's mean over the valid settings, with some parameters held at given values."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from swathe.design.saltelli import saltelli_plan
from swathe.design.sampled import take
from swathe.design.sobol_points import SobolPoints
from swathe.space.expressions import Columns
from swathe.space.feasibility import valid_share
from swathe.space.parameters import Continuous, Levels, Parameter, Values
from swathe.space.region import Space
from swathe.surrogates.features import Floats, on_log_scale, row_count

BASE_ROWS, BLOCKS = 2048, 4
POOL_ROWS = 2**11, 2**17
MIN_VALID = 8  # With fewer in the pool, a value counts as ruled out by the constraints.
MAP_SIDE, MAP_ROWS = 15, 32
TAIL = 0.01
MAX_UNSUPPORTED = 0.25  # An average is not shown if this share of its settings lies in gaps of the runs.


class Average(NamedTuple):
    """A row for each held setting, and a column for each target. NaN where no valid setting has those values."""

    mean: Floats
    error: Floats  # The standard error of the sampling.


def grid_of(parameter: Parameter, count: int) -> Values:
    """About so many values across its range, in rising order; every level where they have no order."""
    if isinstance(parameter, Continuous):
        if parameter.shape in ("uniform", "log"):
            return (np.geomspace if parameter.shape == "log" else np.linspace)(parameter.low, parameter.high, count)
        low, high = parameter.quantile(np.array([TAIL, 1 - TAIL]))
        return (np.geomspace if on_log_scale(parameter) else np.linspace)(low, high, count)
    if parameter.kind != "number":
        return parameter.values
    places = np.unique(np.linspace(0, parameter.count - 1, min(count, parameter.count)).round().astype(int))
    return np.sort(parameter.values)[places] if isinstance(parameter, Levels) else parameter.at(places)


class Averages:
    """The other parameters follow their distributions, given that the setting is valid."""

    def __init__(self, space: Space, function: Callable[[Columns], Floats]) -> None:
        self.space, self._function = space, function
        self._base = space.at_quantiles(saltelli_plan(space, {}, BASE_ROWS, seed=1).quantiles[:, 0])
        self._values = function(self._base)

    def at(self, held: Columns, rows: int) -> Average:
        """From so many settings for each. Only their changes are averaged, so what is merely added cancels."""
        count = row_count(held)
        columns = {name: np.tile(values[:rows], (count, 1)) for name, values in self._base.items()}
        columns |= {name: values[:, None].repeat(rows, axis=1) for name, values in held.items()}
        distinct, linked = np.full(count, rows), list[str]()
        for group in self.space.groups:
            if group.constraints and held.keys() & set(group.names):
                distinct = np.minimum(distinct, _redraw(group, held, columns))
                linked += group.names
        # What is drawn afresh would not cancel, so the changes are taken from one valid value of it.
        pinned = {name: self._base[name][:1].repeat(BASE_ROWS) for name in linked}
        origins = self._function({**self._base, **pinned}) if pinned else self._values
        changes = np.full((count, rows, origins.shape[1]), np.nan)
        if (valid := distinct > 0).any():
            values = self._function({name: column[valid].ravel() for name, column in columns.items()})
            changes[valid] = values.reshape(valid.sum(), rows, -1) - origins[:rows]
        scarcity = np.where(distinct < rows, 1 / np.maximum(distinct, 1), 0)[:, None]
        variance = _variance_of_mean(changes) + _variance_of_mean(origins[None]) + scarcity * changes.var(axis=1)
        return Average(changes.mean(axis=1) + origins.mean(axis=0), np.sqrt(variance))

    def over_pair(self, one: str, other: str, grids: Mapping[str, Values]) -> tuple[Columns, Floats]:
        """The cells of a map, and the mean in each. `grids` has the values of parameters that were run at few."""
        across, up = (grids.get(name, grid_of(self.space.parameters[name], MAP_SIDE)) for name in (one, other))
        cells = {one: np.tile(across, len(up)), other: up.repeat(len(across))}
        return cells, self.at(cells, MAP_ROWS).mean


def _variance_of_mean(values: Floats) -> Floats:
    """Along the second axis, from its consecutive blocks, each of which is an even sample."""
    return values.reshape(len(values), BLOCKS, -1, values.shape[2]).mean(axis=2).var(axis=1, ddof=1) / BLOCKS


def _redraw(group: Space, held: Columns, columns: dict[str, Values]) -> np.ndarray:
    """Gives the group's other members values that are valid beside those held. Returns how many differ in each row."""
    count, rows = columns[group.names[0]].shape
    if not (free := [name for name in group.names if name not in held]):
        return rows * group.valid(held)
    size = int(np.clip(4 * rows / max(valid_share(group), 1e-9), *POOL_ROWS))
    pool = group.part(free).at_quantiles(SobolPoints(len(free), 30, np.random.default_rng(2)).draw(size))
    distinct = np.zeros(count, int)
    for row in range(count):
        valid = np.flatnonzero(group.valid({**pool, **take(held, slice(row, row + 1))}))
        if len(valid) >= MIN_VALID:
            distinct[row], chosen = min(rows, len(valid)), np.resize(valid, rows)
            for name in free:
                columns[name][row] = pool[name][chosen]
    return distinct

"""A function's mean over the valid settings, with some parameters held at given values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from swathe.design.saltelli import saltelli_plan
from swathe.design.sampled import take
from swathe.design.sobol_points import SobolPoints
from swathe.space.expressions import Columns
from swathe.space.parameters import Continuous, Levels, Parameter, Steps, Values
from swathe.space.region import Space
from swathe.space.shares import uniform_mixtures
from swathe.surrogates.features import Floats, on_log_scale, row_count, with_last_shares

BASE_ROWS, BLOCKS = 2048, 4
POOL_ROWS, TRIAL_ROWS, TRADED_ROWS = (2**11, 2**17), 2**13, 512
MIN_VALID = 8  # With fewer in the pool, a value counts as ruled out by the constraints.
MAP_SIDE, MAP_ROWS = 15, 32
TAIL = 0.01
MAX_UNSUPPORTED = 0.25  # An average is not shown if this fraction of its settings lies in gaps of the runs.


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
    """The other parameters follow their distributions, given that the setting is valid.

    `run` has settings that were run, and `grids` the values of each parameter that was run at only a few.
    """

    def __init__(
        self, space: Space, function: Callable[[Columns], Floats], run: Columns, grids: Mapping[str, Values]
    ) -> None:
        self.space, self.axes, self._function = space, with_last_shares(space), function
        self._run, self._grids = space.with_remainders(run), grids
        self._base = space.at_quantiles(saltelli_plan(space, {}, BASE_ROWS, seed=1).quantiles[:, 0])
        self._values = function(self._base)

    def grid(self, name: str, count: int) -> Values:
        """A share's goes as far as its runs do, since one of many is hardly ever large."""
        parameter, run = self.axes.parameters[name], self._run[name]
        if name in self._grids or self.space.unit_of(name) not in self.space.shares:
            return self._grids.get(name, grid_of(parameter, count))
        if isinstance(parameter, Continuous):
            return np.linspace(np.floor(20 * run.min()) / 20, np.ceil(20 * run.max()) / 20, count).round(6)
        levels = parameter.values[(run.min() <= parameter.values) & (parameter.values <= run.max())]
        return grid_of(Levels(tuple(levels.tolist())), count)

    def ranking(self, importances: Mapping[str, float], targets: slice) -> dict[str, float]:
        """The importance of each axis for these targets, the highest first, from that of each unit.

        A set's is that of its leading share. The others get less, by how little it matters that they trade values.
        """
        weights = dict.fromkeys(self.space.names, 1.0)
        for members, changes in self._trades:
            excess = changes[:, targets].sum(axis=1) - changes[:, targets].sum(axis=1).min()
            excess **= 2  # Or its sampling error could pass for an effect.
            weights |= zip(members, excess / excess.max() if excess.any() else np.ones(len(members)), strict=True)
        units = {name: importances.get(self.space.unit_of(name), 0) for name in weights}
        scores = {name: min(units[name], units[name] * weight) for name, weight in weights.items()}
        return {name: scores[name] for name in sorted(scores, key=lambda name: (-scores[name], -weights[name]))}

    @cached_property
    def _trades(self) -> list[tuple[Sequence[str], Floats]]:
        """For each set of three or more, by share and target, the squared change if it trades values with another."""
        base, rows, trades = take(self._base, slice(TRADED_ROWS)), np.arange(TRADED_ROWS), []
        for members in (members for members in self.space.shares.values() if len(members) > 2):
            shares, changes = np.array([self.space.with_remainders(base)[name] for name in members]), []
            for one in range(len(members)):
                traded, other = shares.copy(), (one + 1 + rows % (len(members) - 1)) % len(members)
                traded[one], traded[other, rows] = shares[other, rows], shares[one]
                columns = {**base, **dict(zip(members[:-1], traded, strict=False))}
                changes.append(self.space.valid(columns) @ (self._function(columns) - self._values[rows]) ** 2)
            trades.append((members, np.array(changes)))
        return trades

    def at(self, fixed: Columns, rows: int) -> Average:
        """From so many settings for each. Only their changes are averaged, so what is merely added cancels."""
        count = row_count(fixed)
        columns = {name: np.tile(values[:rows], (count, 1)) for name, values in self._base.items()}
        columns |= {name: values[:, None].repeat(rows, axis=1) for name, values in fixed.items() if name in columns}
        distinct, linked = np.full(count, rows), list[str]()
        for group in self.space.groups:
            if fixed.keys() & {*group.remainders, *(group.names if group.constraints else ())}:
                distinct = np.minimum(distinct, _redraw(group, fixed, columns))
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

    def over_pair(self, one: str, other: str) -> tuple[Columns, Floats]:
        """The cells of a map, and the mean in each."""
        across, up = self.grid(one, MAP_SIDE), self.grid(other, MAP_SIDE)
        cells = {one: np.tile(across, len(up)), other: up.repeat(len(across))}
        return cells, self.at(cells, MAP_ROWS).mean


def _variance_of_mean(values: Floats) -> Floats:
    """Along the second axis, from its consecutive blocks, each of which is an even sample."""
    return values.reshape(len(values), BLOCKS, -1, values.shape[2]).mean(axis=2).var(axis=1, ddof=1) / BLOCKS


def _redraw(group: Space, fixed: Columns, columns: dict[str, Values]) -> np.ndarray:
    """Gives the group's other members values that are valid beside those held. Returns how many differ in each row."""
    count, rows = columns[group.names[0]].shape
    if not (free := [name for name in group.names if name not in fixed]):
        return rows * group.valid(fixed)
    valid_fraction = group.valid_at(group.random_points(np.random.default_rng(0), TRIAL_ROWS)).mean()
    size = int(np.clip(4 * rows / max(valid_fraction, 1e-9), *POOL_ROWS))
    points = SobolPoints(len(free), 30, np.random.default_rng(2)).draw(size)
    pool, distinct = group.part(free).at_quantiles(points), np.zeros(count, int)
    for row in range(count):
        setting = take(fixed, slice(row, row + 1))
        if (mixtures := _mixtures(group, setting, dict(zip(free, points.T, strict=True)))) is None:
            continue
        pool |= mixtures
        if len(valid := np.flatnonzero(group.valid({**pool, **setting}))) >= MIN_VALID:
            distinct[row], chosen = min(rows, len(valid)), np.resize(valid, rows)
            for name in free:
                columns[name][row] = pool[name][chosen]
    return distinct


def _mixtures(group: Space, setting: Columns, quantiles: Columns) -> dict[str, Values] | None:
    """The other shares divide what those of one setting leave, every way being as likely. None if those exceed 1."""
    mixtures: dict[str, Values] = {}
    for members in group.shares.values():
        others, each = [name for name in members if name not in setting], group.parameters[members[0]]
        if (rest := round(1 - sum(setting[name].item() for name in members if name in setting), 12)) < 0:
            return None
        points = np.reshape([quantiles[name] for name in others[:-1]], (len(others) - 1, row_count(quantiles))).T
        if isinstance(each, Steps):
            steps = round(rest * (each.count - 1))
            codes = (uniform_mixtures(points, replace(each, count=steps + 1)) * (steps + 1)).astype(int).T
            shares = each.at(np.vstack([codes, steps - codes.sum(axis=0)]))
        else:
            fractions = uniform_mixtures(points, each).T
            shares = rest * np.vstack([fractions, 1 - fractions.sum(axis=0)])
        mixtures |= zip(others, shares, strict=True)
    return mixtures

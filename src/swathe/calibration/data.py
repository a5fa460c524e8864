"""The observed data, the values of a run that answer to them, and the summaries by which the two are compared."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from swathe.calibration.options import Noise, Observation, Series
from swathe.errors import SwatheError, suggest
from swathe.models.series import courses_in, values_at
from swathe.space.columns import OK
from swathe.space.keys import Keys, scramble, setting_keys, text_key
from swathe.surrogates.features import Floats, Mask

FEW_POINTS = 24  # Series with no more between them are compared point by point.
BLOCKS, LEAST_BLOCKS = 14, 4
LAGS = (1, 4, 16)
TOLERANCE = 0.01


class Summary(NamedTuple):
    name: str
    meaning: str  # In words.
    values: Floats  # For each run.


class Comparison(NamedTuple):
    """The summaries of runs and of the data, with a column for each."""

    summaries: Floats
    observed: Floats
    labels: Mask  # Which must be matched exactly.
    tolerances: Floats  # The least noise. Without it, a model that has none would have a posterior of no width.

    def blurs(self) -> Floats:
        """That noise for each run, and last for the data. Values of a lattice, such as counts, also fill its gaps."""
        random, steps = np.random.default_rng(1), np.zeros(len(self.observed))
        for column, values in enumerate(self.summaries.T):
            if 1 < len(distinct := np.unique(values := values[np.isfinite(values)])) < 0.9 * len(values):
                steps[column] = np.quantile(np.diff(distinct), 0.1)
        shape = len(self.summaries) + 1, len(steps)
        return self.tolerances * random.normal(size=shape) + steps * (random.random(shape) - 0.5)


@dataclass(frozen=True)
class Data:
    observed: Mapping[str, Observation]
    noise: Mapping[str, Noise]

    @cached_property
    def points(self) -> pd.DataFrame:
        """A row for each observed value, with its `name` and any `step`. A label's `value` is 1."""
        parts = [
            {"name": name, "step": np.array(given.steps, float), "value": np.array(given.values)}
            if isinstance(given, Series)
            else {"name": name, "step": [np.nan], "value": 1.0 if isinstance(given, str) else float(given)}
            for name, given in self.observed.items()
        ]
        return pd.concat(map(pd.DataFrame, parts), ignore_index=True)

    def values_of(self, runs: pd.DataFrame, keys: Keys) -> Floats:
        """Each run's value at each point, as if measured, or NaN. The cells of a series are arrays."""
        parts, succeeded = [], (runs["status"] == OK).to_numpy(bool)
        for name, given in self.observed.items():
            cells = runs[name] if name in runs else pd.Series(np.nan, runs.index)
            if isinstance(given, Series):
                values = np.array([_at_steps(*course, np.array(given.steps)) for course in courses_in(runs, name)])
            else:
                values = _as_numbers(name, cells, given)[:, None]
            parts.append(_measured(values, self.noise[name], keys, name) if name in self.noise else values)
        values = np.hstack(parts)
        return np.where(succeeded[:, None] & (np.abs(values) < 1e150), values, np.nan)

    def summaries(self, values: Floats) -> list[Summary]:
        """The data's own come last."""
        values, names = np.vstack([values, self.points["value"]]), self.points["name"].to_numpy()
        lengths = [len(given.steps) for given in self.observed.values() if isinstance(given, Series)]
        blocks = max(LEAST_BLOCKS, BLOCKS // max(1, len(lengths))) if sum(lengths) > FEW_POINTS else FEW_POINTS
        summaries: list[Summary] = []
        for name, given in self.observed.items():
            if isinstance(given, Series):
                summaries += _of_series(name, np.array(given.steps), values[:, names == name], blocks)
            else:
                meaning = f'{name} == "{given}"' if isinstance(given, str) else name
                summaries.append(Summary(name, meaning, values[:, names == name][:, 0]))
        return summaries

    def comparison(self, summaries: list[Summary], from_prior: Mask) -> Comparison:
        """A tolerance is a small fraction of how far the nearer runs from the prior miss the data."""
        table, tolerances = np.column_stack([summary.values for summary in summaries]), []
        for misses in np.abs(table[:-1][from_prior] - table[-1]).T:
            tolerances.append(TOLERANCE * np.quantile(misses[misses > 0], 0.25) if (misses > 0).any() else 0)
        labels = np.array([isinstance(self.observed[summary.name], str | bool) for summary in summaries])
        return Comparison(table[:-1], table[-1], labels, np.array(tolerances))

    def require_in(self, runs: pd.DataFrame, outputs: list[str]) -> None:
        """Refuses data to which no successful run has an answer."""
        succeeded = runs[runs["status"] == OK]
        for name, given in self.observed.items() if len(succeeded) else ():
            if name not in runs or (isinstance(given, Series) and succeeded[name].isna().all()):
                kind = "series" if isinstance(given, Series) else "output"
                raise SwatheError(f"observed: the runs have no {kind} '{name}'. {suggest(name, outputs)}")
            if isinstance(given, Series):
                _require_steps(name, given, [steps for _, steps in courses_in(succeeded, name)])


def _at_steps(values: Floats, steps: Floats, observed: np.ndarray) -> Floats:
    return np.where(values_at(steps, steps, observed) == observed, values_at(values, steps, observed), np.nan)


def _require_steps(name: str, given: Series, runs: list[Floats]) -> None:
    reported = np.unique(np.concatenate(runs))
    if len(lacking := np.setdiff1d(given.steps, reported)):
        listed = [f"{step:,.10g}" for step in (*reported[:3], *reported[3:][-1:])]
        raise SwatheError(
            f"observed: '{name}' has a value at step {lacking[0]:,}, and no run has. The model gives it at the steps "
            f"{', '.join([*listed[:3], *['...'] * (len(reported) > 4), *listed[3:]])}."
        )


def _as_numbers(name: str, cells: pd.Series, given: Observation) -> Floats:
    is_text = not pd.api.types.is_numeric_dtype(cells) and cells.notna().any()
    if cells.notna().any() and is_text != isinstance(given, str):
        raise SwatheError(f"observed: '{name}' is {given!r}, but the model gives {'text' if is_text else 'numbers'}.")
    return (
        np.where(cells.isna(), np.nan, cells.fillna("") == given) if is_text else cells.to_numpy(float, na_value=np.nan)
    )


def _measured(values: Floats, noise: Noise, runs: Keys, name: str) -> Floats:
    """A run's errors follow from its key, so they are the same in every round."""
    points: Keys = setting_keys({"point": np.arange(values.shape[1])}) ^ np.uint64(text_key(name))
    keys = scramble((runs[:, None] ^ points).ravel()).reshape(values.shape)
    errors = ndtri(((keys >> np.uint64(12)) + 0.5) / 2.0**52)
    return values + errors * np.hypot(noise.sd, noise.relative * values)


def _of_series(name: str, steps: np.ndarray, values: Floats, blocks: int) -> Iterator[Summary]:
    """A long one has its means over stretches, which are shorter where the data stand out, and how rough it is."""
    if len(steps) <= blocks + len(LAGS):
        yield from (Summary(name, f"{name} at step {step}", x) for step, x in zip(steps, values.T, strict=True))
        return
    excess = np.abs(values[-1] - np.median(values[-1]))
    progress = np.cumsum(1 / len(steps) + excess / (excess.sum() or 1))
    starts = np.unique([0, *np.searchsorted(progress, progress[-1] * np.arange(1, blocks) / blocks)])
    for stretch, part in zip(np.split(steps, starts[1:]), np.hsplit(values, starts[1:]), strict=True):
        yield Summary(name, f"the mean of {name} over steps {stretch[0]} to {stretch[-1]}", part.mean(axis=1))
    for lag in (lag for lag in LAGS if 4 * lag < len(steps)):
        # Second differences, since a trend is in the means already.
        bends = np.abs(values[:, 2 * lag :] - 2 * values[:, lag:-lag] + values[:, : -2 * lag])
        yield Summary(name, f"the roughness of {name} at a lag of {lag}", bends.mean(axis=1))

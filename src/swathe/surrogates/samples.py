"""A table of runs as the learners see it: a row for each setting, with all its replicates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.space.columns import OK
from swathe.space.expressions import Columns, Expression, evaluate, names_in
from swathe.space.keys import Keys, setting_keys
from swathe.space.region import Space
from swathe.space.stored import to_columns
from swathe.surrogates.features import Floats
from swathe.surrogates.omissions import Omissions


class Statistic(NamedTuple):
    """One number from a setting's replicates: their mean, or the value that a share of them reach from one side."""

    value: str
    share: float | None = None
    from_below: bool = True


@dataclass
class Samples:
    columns: Columns
    keys: Keys
    setting: NDArray[np.int64]  # For each run, in rising order.
    values: dict[str, Floats]  # For each expression and run; NaN where the run failed or has no value.
    _known: dict[Statistic, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.keys)

    def counts(self, value: str) -> NDArray[np.int64]:
        return np.bincount(self.setting[~np.isnan(self.values[value])], minlength=len(self))

    def means(self, values: Floats) -> Floats:
        usable = ~np.isnan(values)
        sums, counts = (np.bincount(self.setting[usable], w, len(self)) for w in (values[usable], None))
        starts = np.searchsorted(self.setting, np.arange(len(self)))
        low, high = (extreme.reduceat(values, starts) for extreme in (np.fmin, np.fmax))
        with np.errstate(invalid="ignore"):
            return np.clip(sums / counts, low, high)  # Rounding must not lift the mean of 0.1s above 0.1.

    def statistic(self, wanted: Statistic) -> Floats:
        """NaN for a setting without a usable run."""
        if wanted not in self._known:
            values = self.values[wanted.value]
            if wanted.share is None:
                self._known[wanted] = self.means(values)
            else:
                counts, ordered = self.counts(wanted.value), values[np.lexsort([values, self.setting])]
                needed = needed_of(wanted.share, counts)
                place = np.maximum(needed - 1 if wanted.from_below else counts - needed, 0)
                self._known[wanted] = ordered[np.searchsorted(self.setting, np.arange(len(self))) + place]
        return self._known[wanted]

    def take(self, kept: NDArray[np.bool_]) -> "Samples":
        runs = kept[self.setting]
        return Samples(
            {name: values[kept] for name, values in self.columns.items()},
            self.keys[kept],
            (np.cumsum(kept) - 1)[self.setting[runs]],
            {name: values[runs] for name, values in self.values.items()},
        )


def needed_of(share: float, counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """The fewest runs that make up at least this share."""
    return np.ceil(share * counts - 1e-9).astype(np.int64)


def samples_of(
    runs: pd.DataFrame, space: Space, values: Mapping[str, Expression], omissions: Omissions | None = None
) -> Samples:
    """Runs are matched by their settings' values, whatever their order."""
    columns, failed = to_columns(space, runs), (runs["status"] != OK).to_numpy(bool)
    computed = {
        text: np.where(failed, np.nan, _value(expression, runs, columns)) for text, expression in values.items()
    }
    if omissions:
        omissions.add(columns, failed, {text: np.isnan(numbers) for text, numbers in computed.items()})
    return by_setting(columns, computed)


def by_setting(columns: Columns, values: Mapping[str, Floats]) -> Samples:
    """Both have an entry for each run."""
    setting, keys = pd.factorize(setting_keys(columns))
    order = np.argsort(setting, kind="stable")
    firsts = order[np.searchsorted(setting[order], np.arange(len(keys)))]
    return Samples(
        {name: column[firsts] for name, column in columns.items()},
        keys,
        setting[order],
        {text: numbers[order] for text, numbers in values.items()},
    )


def _value(expression: Expression, runs: pd.DataFrame, columns: Columns) -> Floats:
    outputs = {
        name: runs[name].to_numpy(float, na_value=np.nan) for name in names_in(expression) if name not in columns
    }
    values = np.broadcast_to(evaluate(expression, {**columns, **outputs}), len(runs)).astype(float)
    for output in outputs.values():  # A comparison would turn a missing value into "false".
        values[np.isnan(output)] = np.nan
    return values


def joined(parts: Sequence[Samples]) -> Samples:
    """The parts must share no setting."""
    starts = np.cumsum([0, *map(len, parts[:-1])])
    return Samples(
        {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns},
        np.concatenate([part.keys for part in parts]),
        np.concatenate([part.setting + start for part, start in zip(parts, starts, strict=True)]),
        {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values},
    )

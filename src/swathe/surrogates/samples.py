"""Runs as the learners see them: a row for each setting, with all its replicates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.design.sampled import take
from swathe.space.expressions import Columns
from swathe.space.keys import Keys, scramble, setting_keys, text_key
from swathe.space.region import Space
from swathe.surrogates.features import Floats, Mask, stacked

Counts = NDArray[np.int64]
MIN_BY_LOT, MIN_BLOCKS = 30, 10


def lots(keys: Keys, purpose: str) -> Floats:
    """A number in 0..1 for each setting, as if drawn at random, that no other setting can change."""
    return (scramble(keys ^ np.uint64(text_key(purpose))) >> np.uint64(11)) / 2.0**53


def fold_keys(space: Space, columns: Columns) -> Keys:
    """Settings that share their seeds are held out together, unless that would leave too few to learn from."""
    blocks = space.block_keys(columns)
    return blocks if not space.common_seeds or len(np.unique(blocks)) >= MIN_BLOCKS else setting_keys(columns)


def folds_of(keys: Keys, count: int) -> Counts:
    """Each setting's fold. Folds are stretches of the order of `lots(keys, "folds")`."""
    distinct, ranks = np.unique(places := lots(keys, "folds"), return_inverse=True)
    if len(distinct) < MIN_BY_LOT:  # By chance, one fold could hold most of so few.
        places = (ranks + 0.5) / len(distinct)
    return (places * count).astype(np.int64)


def held_out(keys: Keys, parts: int) -> Mask:
    """About one part of the settings. Only where chance would leave a small design too few on a side is that mended."""
    places, ranks = np.unique(lots(keys, "holdout"), return_inverse=True)
    due = len(places) // parts
    return ranks < np.clip((places < 1 / parts).sum(), min(due, 5), max(due, (len(places) - 5) // 2))


def label_code(label: str) -> float:
    """The number that stands for a label among the values of `Samples`, the same in every table."""
    return float(text_key(label) >> 11)


@dataclass(frozen=True)
class Response:
    """What a surrogate is fitted to: for each setting, the means of one or more targets over its replicates."""

    columns: Columns
    keys: Keys
    means: Floats
    variances: Floats  # Between the replicates; NaN where there is only one.
    counts: Counts

    @classmethod
    def without_replicates(cls, samples: "Samples", values: Floats) -> "Response":
        return cls(samples.columns, samples.keys, values, np.full(values.shape, np.nan), np.ones(len(values), np.int64))

    def take(self, kept: Mask) -> "Response":
        return Response(
            take(self.columns, kept), self.keys[kept], self.means[kept], self.variances[kept], self.counts[kept]
        )

    @property
    def noise(self) -> float:
        """The pooled variance between seeds."""
        if not (repeated := self.counts > 1).any():
            return np.nan
        return float(np.average(self.variances[repeated].mean(axis=1), weights=self.counts[repeated] - 1))

    @property
    def blur(self) -> float:
        """The part of the means' variance that is known to be noise."""
        return float(np.nan_to_num(self.noise) * (1 / self.counts).mean())


class Statistic(NamedTuple):
    """One number from a setting's replicates: their mean, or the value that a share of them reach from one side."""

    value: str
    share: float | None = None
    from_below: bool = True


@dataclass(frozen=True)
class Samples:
    columns: Columns
    keys: Keys
    setting: Counts  # For each run, in rising order.
    values: Mapping[str, Floats]  # For each expression and run; NaN where the run failed or has no value.
    texts: Mapping[str, set[str]]  # For each expression that is text, the labels that its codes may stand for.
    _statistics: dict[Statistic, Floats] = field(default_factory=dict)

    @classmethod
    def of_runs(cls, columns: Columns, values: Mapping[str, Floats], texts: Mapping[str, set[str]]) -> "Samples":
        """Runs are matched by their settings' values, whatever their order."""
        setting, keys = pd.factorize(setting_keys(columns))
        order = np.argsort(setting, kind="stable")
        firsts = order[np.searchsorted(setting[order], np.arange(len(keys)))]
        return cls(take(columns, firsts), keys, setting[order], take(values, order), texts)

    def __len__(self) -> int:
        return len(self.keys)

    def labels(self, value: str) -> list[str]:
        """Those that these runs have, if the value is text."""
        codes = set(self.values[value].tolist()) if value in self.texts else ()
        return sorted(label for label in self.texts.get(value, ()) if label_code(label) in codes)

    def counts(self, value: str) -> Counts:
        return np.bincount(self.setting[~np.isnan(self.values[value])], minlength=len(self))

    def means(self, values: Floats) -> Floats:
        """From a value for each run."""
        usable = ~np.isnan(values)
        sums, counts = (np.bincount(self.setting[usable], w, len(self)) for w in (values[usable], None))
        starts = np.searchsorted(self.setting, np.arange(len(self)))
        low, high = (extreme.reduceat(values, starts) for extreme in (np.fmin, np.fmax))
        with np.errstate(invalid="ignore"):
            return np.clip(sums / counts, low, high)  # Rounding must not lift the mean of 0.1s above 0.1.

    def response(self, values: Floats) -> Response:
        """From a value for each run. It leaves out the settings that have none."""
        counts, means = np.bincount(self.setting[~np.isnan(values)], minlength=len(self)), self.means(values)
        with np.errstate(invalid="ignore"):
            variances = self.means((values - means[self.setting]) ** 2) * counts / (counts - 1)
        kept = counts > 0
        return Response(
            take(self.columns, kept), self.keys[kept], means[kept, None], variances[kept, None], counts[kept]
        )

    def statistic(self, statistic: Statistic) -> Floats:
        """NaN for a setting without a usable run."""
        if statistic not in self._statistics:
            values = self.values[statistic.value]
            if statistic.share is None:
                self._statistics[statistic] = self._decimal_means(statistic.value)
            else:
                counts, ordered = self.counts(statistic.value), values[np.lexsort([values, self.setting])]
                needed = needed_of(statistic.share, counts)
                place = np.maximum(needed - 1 if statistic.from_below else counts - needed, 0)
                self._statistics[statistic] = ordered[np.searchsorted(self.setting, np.arange(len(self))) + place]
        return self._statistics[statistic]

    def _decimal_means(self, value: str) -> Floats:
        """Rounding must not part equal means, nor take that of 0.1, 0.2 and 0.3 past a threshold of 0.2.

        Where a sum has twelve decimal digits but for rounding, its mean is the quotient of two whole numbers.
        """
        values, counts = self.values[value], self.counts(value)
        with np.errstate(all="ignore"):
            means, sizes = self.means(values), self.means(np.abs(values)) * counts
            scales = 10.0 ** np.clip(12 - np.ceil(np.log10(sizes)), 0, 18)
            sums, rounding = means * counts * scales, (2 + np.sqrt(counts)) * np.spacing(sizes * scales)
            is_decimal = (counts > 1) & (np.abs(sums - np.rint(sums)) <= rounding)
            return np.where(is_decimal, np.rint(sums) / (scales * counts), means)

    def take(self, kept: Mask) -> "Samples":
        runs = kept[self.setting]
        setting = (np.cumsum(kept) - 1)[self.setting[runs]]
        return Samples(take(self.columns, kept), self.keys[kept], setting, take(self.values, runs), self.texts)

    def at_most(self, count: int) -> "Samples":
        """A random sample that the order of the settings cannot change."""
        return self.take(self.keys.argsort().argsort() < count)


def needed_of(share: float, counts: Counts) -> Counts:
    """The fewest runs that make up at least this share."""
    return np.ceil(share * counts - 1e-9).astype(np.int64)


def joined(parts: Sequence[Samples]) -> Samples:
    """The parts must share no setting, and the last must know the labels of all."""
    starts = np.cumsum([0, *map(len, parts[:-1])])
    return Samples(
        stacked([part.columns for part in parts]),
        np.concatenate([part.keys for part in parts]),
        np.concatenate([part.setting + start for part, start in zip(parts, starts, strict=True)]),
        stacked([part.values for part in parts]),
        parts[-1].texts,
    )

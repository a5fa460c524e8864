"""The runs of one design, and whether those that have a value of an output can speak for the declared space."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from swathe.sensitivity.options import least_settings
from swathe.space.region import Space
from swathe.surrogates.features import Floats, with_last_shares
from swathe.surrogates.gaps import Gap, as_condition, describe, in_boxes
from swathe.surrogates.omissions import Omissions
from swathe.surrogates.results import Row
from swathe.surrogates.samples import MIN_BLOCKS, Response, Samples, label_code
from swathe.surrogates.support import SMALL_GAP, Support, find_support
from swathe.surrogates.tipping import independent_cases, tipping_points

MAX_CLASSES = 12
MIN_GRID = 5  # With fewer values, a wave can pass for a line or for no effect.
MAX_COMMON_NOISE = 1e-4  # Of the variance. That moves an index by about 0.01.
UNSEEN_WEIGHT = 3  # How many times its share of the variance a small gap is taken to hold.


class NoIndices(Exception):
    """Why one output gets none. The other outputs go on."""


class Verdict(NamedTuple):
    refusal: str = ""
    caveat: str = ""
    unseen: float = 0.0  # The share of the variance that may lie where no run has a value.


@dataclass(frozen=True)
class Evidence:
    space: Space
    samples: Samples
    omissions: Omissions
    generated: bool  # Whether swathe drew the settings from the declared space.
    _supports: dict[bytes, Support] = field(default_factory=dict)

    def classes(self, output: str) -> dict[str, str | None]:
        """The names under which an output is analysed, each with the label that it indicates, if any."""
        labels = self.samples.labels(output)
        return {f"{output} = {label}": label for label in labels} if 0 < len(labels) <= MAX_CLASSES else {output: None}

    def values(self, output: str, label: str | None) -> Floats:
        values = self.samples.values[output]
        return values if label is None else np.where(np.isnan(values), np.nan, values == label_code(label))

    def tipping(self, value: str, label: str | None) -> Iterator[Row]:
        """Of a condition, a class or an output that is 0 or 1. None where failed runs could have moved it."""
        values = self.values(value, label)
        if set(np.unique(values[~np.isnan(values)])) == {0, 1} and np.isnan(values).mean() < SMALL_GAP:
            response = self.samples.response(values)
            # With other parameters, replicates are alike for more reasons than this one's value.
            alone = len(self.space.names) == 1 and not self.space.common_seeds
            cases = response.counts.astype(float) if alone else independent_cases(self.space, response.columns)
            if seeds := too_few_seeds(self.space, response):
                cases = cases * min(1, seeds / cases.sum())
            yield from tipping_points(self.space, response.columns, response.means[:, 0], cases)

    def too_many_classes(self, output: str) -> str:
        count = len(self.samples.labels(output))
        text = f"it is text with {count:,} different values, and at most {MAX_CLASSES} classes are analysed"
        return text * (count > MAX_CLASSES)

    def support(self, value: str | None = None) -> Support:
        """That of the settings which have this value, or by default of all that were run."""
        usable = self.samples.counts(value) > 0 if value else np.ones(len(self.samples), bool)
        if (key := usable.tobytes()) not in self._supports:
            self._supports[key] = find_support(self.space, self.samples.columns, usable, generated=self.generated)
        return self._supports[key]

    def flaws(self, value: str | None = None) -> list[Gap]:
        """The gaps, but for grids that a plain response can be followed across."""
        return [gap for gap in self.support(value).gaps if gap.kind != "coarse" or len(gap.boxes) - 1 < MIN_GRID]

    def verdict(self, output: str, max_missing: float, *, direct: bool) -> Verdict:
        """A `direct` estimate samples the space itself, so only the runs without a value can bias it."""
        samples, missing = self.samples, np.isnan(self.samples.values[output])
        lacking, least = samples.counts(output) == 0, least_settings(self.space)
        regions = {as_condition(with_last_shares(self.space), box): box for box in self.omissions.regions(output)}
        where = "".join(f", above all where {region}" for region in list(regions)[:1])
        if refusal := self.too_many_classes(output):
            return Verdict(refusal)
        if lacking.mean() > max_missing:
            percentage = f"{lacking.mean():.0%}"
            return Verdict(f"{percentage} of the settings have no value{where}, which is more than max_failed_share")
        if (settings := (~lacking).sum()) < (2 if direct else least):
            return Verdict(f"{settings} settings are too few; it takes {least}, or replicates of every possible one")
        if not missing.any():
            return Verdict()
        gaps = [gap for gap in self.support(output).gaps if gap.lacking] if direct else self.flaws(output)
        unseen = max(self.support(output).share * (not direct), lacking.mean()) if gaps else 0
        if unseen >= SMALL_GAP or any(gap.kind in ("level", "coarse") for gap in gaps):
            return Verdict(describe(gaps))
        for region, box in regions.items():
            inside = in_boxes([box], self.space.with_remainders(samples.columns))[samples.setting]
            lost = missing & inside
            # In a continuous space, one setting whose replicates all fail may be an accident.
            repeated = len(np.unique(samples.setting[lost])) >= 3 or self.space.box_size <= len(samples)
            if repeated and lost.sum() >= 0.5 * inside.sum() and lost.mean() >= SMALL_GAP:
                return Verdict(
                    f"{lost.sum() / inside.sum():.0%} of the runs where {region} failed or have no value, so the rest "
                    "cannot stand for them; mend the model there, or exclude that part with a constraint"
                )
        return Verdict("", _of_those_with_a_value(missing) + where, UNSEEN_WEIGHT * float(unseen))

    def reservations(self, condition: str, *, direct: bool) -> list[str]:
        """A boundary is drawn and scored among the runs, so it holds where they are and nowhere else."""
        missing = np.isnan(self.samples.values[condition])
        remarks = [_of_those_with_a_value(missing)] * bool(missing.any())
        if not missing.all() and (missing.any() or not direct):
            gaps = sorted(self.support(condition).gaps, key=lambda gap: -gap.share)
            remarks += [f"It holds only where the runs are, and {gap.cause}" for gap in gaps[:1]]
        return remarks


def too_few_seeds(space: Space, response: Response) -> int:
    """Their number, if the settings have so few in common that their noise would pass for an effect. Otherwise 0."""
    blocks = len(np.unique(space.block_keys(response.columns))) if space.common_seeds else MIN_BLOCKS
    is_noisy = response.blur / blocks > MAX_COMMON_NOISE * response.means.var(axis=0).mean()
    return blocks * int(response.counts.max()) if blocks < MIN_BLOCKS and is_noisy else 0


def _of_those_with_a_value(missing: np.ndarray) -> str:
    return f"This is for the runs that have a value; {missing.sum():,} of {len(missing):,} have none"

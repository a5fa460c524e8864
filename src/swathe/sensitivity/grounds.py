"""Whether the runs that have a value of an output give grounds to speak of the declared space."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from swathe.errors import SwatheError
from swathe.sensitivity.gathering import Gathered
from swathe.space.region import Space
from swathe.surrogates.gaps import Gap, Mask
from swathe.surrogates.support import Support, describe, find_support

MIN_GRID = 5  # With fewer values, a wave can pass for a line or for no effect.
SMALL_GAP = 0.03  # Of the space. A smaller one widens the intervals.
UNSEEN_WEIGHT = 3  # How many times its share of the variance such a gap is taken to hold.


class Verdict(NamedTuple):
    refusal: str = ""
    caveat: str = ""
    unseen: float = 0.0  # The share of the variance that may lie where no run has a value.


@dataclass(frozen=True)
class Grounds:
    space: Space
    gathered: Gathered
    generated: bool  # Whether swathe drew the settings from the declared space.
    _supports: dict[bytes, Support] = field(default_factory=dict)

    def support(self, value: str | None = None) -> Support:
        """That of the settings which have this value, or by default of all that were run."""
        samples = self.gathered.samples
        usable: Mask = samples.counts(value) > 0 if value else np.ones(len(samples), bool)
        if (key := np.packbits(usable).tobytes()) not in self._supports:
            self._supports[key] = find_support(self.space, samples.columns, usable, generated=self.generated)
        return self._supports[key]

    def require_sound_design(self) -> None:
        if flaws := [gap for gap in self.support().gaps if not self._may_be_bridged(gap)]:
            raise SwatheError(describe(flaws) + ".")

    def verdict(self, value: str, *, direct: bool) -> Verdict:
        """A `direct` estimate samples the space itself, so only the runs without a value can bias it."""
        samples = self.gathered.samples
        missing = np.isnan(samples.values[value])
        if not missing.any():
            return Verdict()
        gaps = [gap for gap in self.support(value).gaps if gap.lacking or not (direct or self._may_be_bridged(gap))]
        unseen = max(self.support(value).share * (not direct), (samples.counts(value) == 0).mean()) if gaps else 0
        if unseen >= SMALL_GAP or any(gap.kind in ("level", "coarse") for gap in gaps):
            return Verdict(describe(gaps))
        rules = self.gathered.omissions.regions(value)
        for rule in rules:
            inside = rule.holds(samples.columns)[samples.setting]
            lost = missing & inside
            # In a continuous space, one setting whose replicates all fail may be an accident.
            repeated = len(np.unique(samples.setting[lost])) >= 3 or self.space.box_size <= len(samples)
            if repeated and lost.sum() >= 0.5 * inside.sum() and lost.mean() >= SMALL_GAP:
                return Verdict(
                    f"{lost.sum() / inside.sum():.0%} of the runs where {rule} failed or have no value, so the rest "
                    "cannot stand for them; mend the model there, or exclude that part with a constraint"
                )
        where = f", above all where {rules[0]}" if rules else ""
        caveat = f"This is for the runs that have a value; {missing.sum():,} of {len(missing):,} have none{where}"
        return Verdict("", caveat, UNSEEN_WEIGHT * float(unseen))

    def _may_be_bridged(self, gap: Gap) -> bool:
        """Whether it is a grid that a plain response can be followed across."""
        return gap.kind == "coarse" and len(gap.boxes) - 1 >= MIN_GRID

"""The runs that an analysis cannot use: how many, where in the space, and when they are too many."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from swathe.design.sampled import take
from swathe.errors import SwatheError
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.space.region import Space
from swathe.surrogates.features import Mask, stacked, with_last_shares
from swathe.surrogates.gaps import Box, as_condition, in_boxes
from swathe.surrogates.rules import MAX_ROWS, chance_of, find_rules

COLUMNS = ["output", "runs", "failed", "no_value", "where"]
BOUNDS_TRIED = 20  # In effect, for each parameter.


class Omissions:
    """Takes a table of runs in blocks, and keeps a sample of them to locate the gaps."""

    def __init__(self, space: Space, total: int) -> None:
        self._space = with_last_shares(space)
        self._rate, self._random = MAX_ROWS / max(1, total), np.random.default_rng(0)
        self.runs = self.failed = 0
        self._lacking: Counter[str] = Counter()
        self._sample: list[tuple[Columns, Columns]] = []

    def add(self, columns: Columns, failed: Mask, lacking: Mapping[str, Mask]) -> None:
        """`lacking` flags, for each output, the runs without a usable value, the failed ones included."""
        self.runs, self.failed = self.runs + len(failed), self.failed + int(failed.sum())
        self._lacking.update({name: int(flags.sum()) for name, flags in lacking.items()})
        kept = self._random.random(len(failed)) < self._rate
        self._sample.append((take(self._space.with_remainders(columns), kept), take(lacking, kept)))

    def table(self) -> pd.DataFrame:
        """A row for each output. `no_value` counts successful runs whose value is missing."""
        lacking = stacked([flags for _, flags in self._sample])
        alike = {flags.tobytes(): name for name, flags in lacking.items()}
        places = {key: self._where(name) for key, name in alike.items()}
        rows = [
            (name, self.runs, self.failed, self._lacking[name] - self.failed, places[flags.tobytes()])
            for name, flags in lacking.items()
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    def regions(self, name: str) -> list[Box]:
        """The boxes in which this value is lacking more often than chance explains. They may name any share."""
        columns, flags = self._sample_of(name)
        boxes = find_rules(self._space, columns, flags, depth=3, count=2)
        boxes = [box for box in boxes if _beyond_chance(box, columns, flags)]
        if len(boxes) == 2 and in_boxes(boxes[1:], columns)[in_boxes(boxes[:1], columns)].all():
            del boxes[0]  # A corner of the other.
        return boxes

    def _sample_of(self, name: str) -> tuple[Columns, Mask]:
        settings, flags = zip(*self._sample, strict=True)
        return stacked(settings), np.concatenate([part[name] for part in flags])

    def refuse_beyond(self, limit: float) -> None:
        if self.failed > limit * self.runs:
            table = self.table()
            raise SwatheError(
                f"{self.failed:,} of {self.runs:,} runs ({self.failed / self.runs:.1%}) failed, which is more than "
                f"max_failed_share ({limit:g}), so an analysis of the rest could mislead. They lie "
                f"{table['where'][table['no_value'].idxmin()] or 'in no clear region'}. Mend the model, exclude "
                "that region with a constraint, or raise max_failed_share."
            )

    def _where(self, name: str) -> str:
        columns, flags = self._sample_of(name)
        if flags.all() or not flags.any():
            return "everywhere" if len(flags) and flags.all() else ""
        parts = []
        for box in self.regions(name):
            inside = flags[in_boxes([box], columns)]
            extent = f"{inside.sum() / flags.sum():.0%} of them; {inside.mean():.0%} of the runs there"
            parts.append(f"where {as_condition(self._space, box)} ({extent})")
        return ", and ".join(parts) or "in no clear region"


def _beyond_chance(box: Box, columns: Columns, flags: Mask) -> bool:
    """Allowing for all boxes of as many conditions, and for replicates that fail together."""
    inside, boxes = in_boxes([box], columns), (BOUNDS_TRIED * len(columns)) ** len(box)
    # A box that holds nearly all tells where they are, even if that is one setting.
    if flags[inside].sum() < 0.9 * flags.sum():
        _, firsts, setting = np.unique(setting_keys(columns), return_index=True, return_inverse=True)
        rates = np.bincount(setting, flags) / np.bincount(setting)
        flags, inside = rates > rates.mean(), inside[firsts]
    return chance_of(flags[inside].sum(), inside.sum(), flags) * boxes < 0.05

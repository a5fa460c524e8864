"""The runs that an analysis cannot use: how many, where in the space, and when they are too many."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.errors import SwatheError
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.space.region import Space
from swathe.surrogates.rules import MAX_ROWS, Rule, chance_of, find_rules

COLUMNS = ["output", "runs", "failed", "no_value", "where"]
BOUNDS_TRIED = 20  # In effect, for each parameter.


class Omissions:
    """Takes a table of runs in blocks, and keeps a sample of them to locate the gaps."""

    def __init__(self, space: Space, total: int) -> None:
        self._space, self._rate, self._random = space, MAX_ROWS / max(1, total), np.random.default_rng(0)
        self.runs = self.failed = 0
        self._lacking: Counter[str] = Counter()
        self._sample: list[tuple[Columns, Columns]] = []

    def add(self, columns: Columns, failed: NDArray[np.bool_], lacking: Mapping[str, NDArray[np.bool_]]) -> None:
        """`lacking` flags, for each output, the runs without a usable value, the failed ones included."""
        self.runs, self.failed = self.runs + len(failed), self.failed + int(failed.sum())
        self._lacking.update({name: int(flags.sum()) for name, flags in lacking.items()})
        kept = self._random.random(len(failed)) < self._rate
        settings, flags = ({name: values[kept] for name, values in part.items()} for part in (columns, lacking))
        self._sample.append((settings, flags))

    def table(self) -> pd.DataFrame:
        """A row for each output. `no_value` counts successful runs whose value is missing."""
        columns, lacking = self._joined_sample()
        places: dict[bytes, str] = {}
        for flags in lacking.values():
            if flags.tobytes() not in places:
                places[flags.tobytes()] = self._where(columns, flags)
        rows = [
            (name, self.runs, self.failed, self._lacking[name] - self.failed, places[flags.tobytes()])
            for name, flags in lacking.items()
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    def regions(self, name: str) -> list[Rule]:
        """The boxes in which this value is lacking more often than chance explains."""
        columns, lacking = self._joined_sample()
        return self._rules(columns, lacking[name])

    def _joined_sample(self) -> list[Columns]:
        return [
            {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            for parts in zip(*self._sample, strict=True)
        ]

    def _rules(self, columns: Columns, flags: NDArray[np.bool_]) -> list[Rule]:
        rules = find_rules(self._space, columns, flags, depth=3, count=2)
        rules = [rule for rule in rules if _beyond_chance(rule, columns, flags)]
        if len(rules) == 2 and rules[1].holds(columns)[rules[0].holds(columns)].all():
            del rules[0]  # A corner of the other.
        return rules

    def refuse_beyond(self, limit: float) -> None:
        if self.failed > limit * self.runs:
            table = self.table()
            raise SwatheError(
                f"{self.failed:,} of {self.runs:,} runs ({self.failed / self.runs:.1%}) failed, which is more than "
                f"max_failed_share ({limit:g}), so an analysis of the rest could mislead. They lie "
                f"{table['where'][table['no_value'].idxmin()] or 'in no clear region'}. Mend the model, exclude "
                "that region with a constraint, or raise max_failed_share."
            )

    def _where(self, columns: Columns, flags: NDArray[np.bool_]) -> str:
        if flags.all() or not flags.any():
            return "everywhere" if len(flags) and flags.all() else ""
        parts = []
        for rule in self._rules(columns, flags):
            inside = rule.holds(columns)
            parts.append(
                f"where {rule} ({flags[inside].sum() / flags.sum():.0%} of them; {flags[inside].mean():.0%} of "
                "the runs there)"
            )
        return ", and ".join(parts) or "in no clear region"


def _beyond_chance(rule: Rule, columns: Columns, flags: NDArray[np.bool_]) -> bool:
    """Allowing for all boxes of as many conditions, and for replicates that fail together."""
    inside, boxes = rule.holds(columns), (BOUNDS_TRIED * len(columns)) ** len(rule.bounds)
    # A box that holds nearly all tells where they are, even if that is one setting.
    if flags[inside].sum() < 0.9 * flags.sum():
        _, firsts, setting = np.unique(setting_keys(columns), return_index=True, return_inverse=True)
        shares = np.bincount(setting, flags) / np.bincount(setting)
        flags, inside = shares > shares.mean(), inside[firsts]
    return chance_of(flags[inside].sum(), inside.sum(), flags) * boxes < 0.05


def left_out(designs: Mapping[str, Omissions]) -> pd.DataFrame:
    return pd.concat({name: omissions.table() for name, omissions in designs.items()}, names=["design"]).reset_index(0)

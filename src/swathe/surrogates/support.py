"""Which part of the declared space the runs support. Every analysis asks here.

Cross-validation cannot tell, since the settings that it holds out share the gaps of the rest.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.errors import SwatheError
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.space.parameters import Continuous
from swathe.space.region import Space
from swathe.space.sampling import random_quantiles
from swathe.surrogates.gaps import Band, Comparison, Gap, Mask, row_count, shown

REFERENCE_SIZE = 8192
MAX_DESCRIBED = 3


@dataclass(frozen=True)
class Support:
    """The runs support the declared space but for the `gaps`."""

    space: Space
    gaps: Sequence[Gap]
    share: float  # Of the declared distribution, in some gap.
    reach: dict[str, Sequence[float]]  # For a parameter with a long tail, how far out the runs speak for it.

    def describe(self) -> str:
        """The largest gaps and what to do about them, without a full stop. Empty if there is no gap."""
        return describe(self.gaps)

    def reasons(self, columns: Columns) -> NDArray[np.object_]:
        """For each setting, why the runs do not support it, or an empty text if they do.

        Whether a setting lies in the declared space at all is not checked.
        """
        reasons = np.full(row_count(columns), "", object)
        for name, (low, high) in self.reach.items():
            reasons[columns[name] < low] = f"no run has '{name}' near or below {shown(low)}"
            reasons[columns[name] > high] = f"no run has '{name}' near or above {shown(high)}"
        for gap in self.gaps[::-1]:
            reasons[gap.contains(self.space, columns)] = gap.cause
        return reasons

    def supports(self, columns: Columns) -> Mask:
        return np.asarray(self.reasons(columns) == "")

    def to_data(self) -> dict[str, Any]:
        """For JSON, without the space."""
        return {"gaps": list(map(asdict, self.gaps)), "share": self.share, "reach": self.reach}

    @classmethod
    def from_data(cls, space: Space, data: dict[str, Any]) -> "Support":
        gaps = [
            gap
            | {"boxes": [[Comparison(*term) for term in box] for box in gap["boxes"]]}
            | {"band": gap["band"] and Band(*gap["band"])}
            for gap in data["gaps"]
        ]
        return cls(space, [Gap(**gap) for gap in gaps], data["share"], data["reach"])


def describe(gaps: Sequence[Gap]) -> str:
    """Gaps among the same parameters are told once."""
    told: dict[frozenset[str], Gap] = {}
    for gap in sorted(gaps, key=lambda gap: -round(gap.share, 2)):
        told.setdefault(frozenset(gap.names), gap)
    text = ". Also, ".join(map(str, list(told.values())[:MAX_DESCRIBED]))
    return text + f". There are {len(told) - MAX_DESCRIBED} more such gaps" * (len(told) > MAX_DESCRIBED)


def find_support(space: Space, columns: Columns, usable: Mask | None = None, *, generated: bool = False) -> Support:
    """`columns` has the settings that were run, in any order and with any repeats.

    `usable` flags the rows that have a value of the output, by default all. Give the other rows too: where runs
    failed, a smaller gap can be told from chance, and its cause is named. `generated` says that swathe drew the
    settings from the declared space itself, so that a pattern among them is the design's and no flaw.
    """
    from swathe.surrogates.gap_search import GapSearch  # Reading a stored support needs none of its imports.

    columns = {name: np.asarray(columns[name]) for name in space.names}
    usable = np.ones(row_count(columns), bool) if usable is None else usable
    if not usable.any():
        everywhere = [[Comparison(space.names[0], "!=", None)]]
        gap = Gap("range", space.names, 1.0, "no run has a value", "mend the model", len(usable), everywhere)
        return Support(space, [gap], 1.0, {})
    # The order of the keys is random, and the table's own order cannot change it.
    rows = np.concatenate([np.flatnonzero(usable), np.flatnonzero(~usable)])
    rows = rows[np.unique(setting_keys(columns)[rows], return_index=True)[1]]
    valued, lacking = (
        {name: values[part] for name, values in columns.items()} for part in (rows[usable[rows]], rows[~usable[rows]])
    )
    reference = reference_sample(space, {name: values[rows[:REFERENCE_SIZE]] for name, values in columns.items()})
    gaps = GapSearch(space, valued, lacking, reference, generated=generated).run()
    share = np.any([gap.contains(space, reference) for gap in gaps], axis=0).mean() if gaps else 0
    return Support(space, gaps, float(share), _reach(space, valued))


def reference_sample(space: Space, run: Columns) -> Columns:
    """Of the declared distribution. Where constraints leave too little to sample, the settings run stand for it."""
    try:
        return space.at_quantiles(random_quantiles(space, REFERENCE_SIZE, 0))
    except SwatheError:
        return run


def _reach(space: Space, columns: Columns) -> dict[str, Sequence[float]]:
    """A far tail is too small a share to be a gap, and yet a setting there is far from every run."""
    reach: dict[str, Sequence[float]] = {}
    for name, parameter in space.parameters.items():
        if isinstance(parameter, Continuous) and parameter.shape in ("normal", "exponential"):
            values, tail = columns[name], 0.1 / len(columns[name])
            low, high = parameter.quantile(np.array([tail, 1 - tail]))
            margin = 0.1 * np.ptp(values)
            reach[name] = [float(min(low, values.min()) - margin), float(max(high, values.max()) + margin)]
    return reach

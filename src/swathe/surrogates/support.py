"""Which part of the declared space the runs support. Every analysis asks here.

Cross-validation cannot tell, since the settings that it holds out share the gaps of the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from swathe.design.sampled import take
from swathe.errors import SwatheError
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.space.region import Space
from swathe.space.sampling import random_quantiles
from swathe.surrogates.features import Mask, row_count
from swathe.surrogates.gaps import Comparison, Gap

REFERENCE_SIZE = 8192
SMALL_GAP = 0.03  # Of the space. With more unsupported, the runs could misplace an index or a tipping point.


@dataclass(frozen=True)
class Support:
    """The runs support the declared space but for the `gaps`."""

    space: Space
    gaps: Sequence[Gap]
    share: float  # Of the declared distribution, in some gap.

    def reasons(self, columns: Columns) -> NDArray[np.object_]:
        """For each setting, why the runs do not support it, or an empty text if they do.

        Whether a setting lies in the declared space at all is not checked.
        """
        reasons = np.full(row_count(columns), "", object)
        for gap in self.gaps[::-1]:
            reasons[gap.contains(self.space, columns)] = gap.cause
        return reasons

    def supports(self, columns: Columns) -> Mask:
        return np.asarray(self.reasons(columns) == "")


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
        return Support(space, [gap], 1.0)
    # The order of the keys is random, and the table's order cannot change it.
    rows = np.concatenate([np.flatnonzero(usable), np.flatnonzero(~usable)])
    rows = rows[np.unique(setting_keys(columns)[rows], return_index=True)[1]]
    valued, lacking = take(columns, rows[usable[rows]]), take(columns, rows[~usable[rows]])
    reference = reference_sample(space, take(columns, rows[:REFERENCE_SIZE]))
    gaps = GapSearch(space, valued, lacking, reference, generated=generated).run()
    share = np.any([gap.contains(space, reference) for gap in gaps], axis=0).mean() if gaps else 0
    return Support(space, gaps, float(share))


def reference_sample(space: Space, run: Columns) -> Columns:
    """Of the declared distribution. Where constraints leave too little to sample, the settings run stand for it."""
    try:
        return space.at_quantiles(random_quantiles(space, REFERENCE_SIZE, 0))
    except SwatheError:
        return run

"""Two sides' series at the same steps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swathe.errors import SwatheError, counted
from swathe.space.parameters import nearest_positions
from swathe.surrogates.features import Floats, Mask

PRINTED = 5e-6  # The relative error of a number that was saved with six digits.


class Points(NamedTuple):
    runs: NDArray[np.int64]
    steps: Floats
    values: Floats


class Course(NamedTuple):
    steps: Floats
    values: Floats  # By run and step; NaN where a run has none.
    is_cut_short: bool = False  # Whether one side's last steps were left out.

    def last_values(self) -> Floats:
        return self.values[np.arange(len(self.values)), -1 - (~np.isnan(self.values))[:, ::-1].argmax(axis=1)]


def unrounded(values: Floats, levels: Floats, most: float = np.inf) -> Floats:
    """Each value as the one of the sorted `levels` that it is but for rounding, since a side may save fewer digits."""
    if not len(levels):
        return values
    nearest = levels[nearest_positions(levels, values)]
    return np.where(np.abs(values - nearest) <= np.minimum(PRINTED * np.abs(nearest), most), nearest, values)


def joined_course(name: str, old: Points, new: Points, offset: int, failed: Mask, notes: list[str]) -> Course | None:
    """At the steps that both sides record, or None if each run has times of its own."""
    times = [old.steps.round(9), new.steps.round(9)]
    grid = np.unique(times[0])
    times[1] = unrounded(times[1], grid, np.diff(grid).min(initial=np.inf) / 4)
    grids, longest = [grid, np.unique(times[1])], max(np.bincount(side.runs).max(initial=1) for side in (old, new))
    if max(map(len, grids)) > 3 * longest:
        notes.append(f"The runs have {name} at times of their own, so only its last value was compared.")
        return None
    steps = np.union1d(*grids)
    shared = np.isin(steps, np.intersect1d(grids[0], grids[1]))
    if all(map(len, grids)):
        _refuse_other_numbering(name, grids[0], grids[1])
        shorter = min(grids, key=lambda each: each[-1])
        # Ending sooner is a difference, unless the other side ends before this one's next record was due.
        if steps[-1] - shorter[-1] >= 0.999 * np.diff(shorter)[-1:].sum():
            shared |= steps > shorter[-1]
    else:
        shared[:] = True
    remark = f"{counted((~shared).sum(), 'step')}, such as {steps[~shared][:1].sum():g}, that only one table records"
    if not shared.all() and (note := f"Left out: {remark}. Are both tables' steps numbered alike?") not in notes:
        notes.append(note)
    values = np.full((len(failed), len(steps)), np.nan)
    for start, side, when in zip((0, offset), (old, new), times, strict=True):
        values[start + side.runs, np.searchsorted(steps, when)] = side.values
    values[failed] = np.nan
    return Course(steps[shared], values if shared.all() else values[:, shared], not shared[-1:].all())


def _refuse_other_numbering(name: str, old: Floats, new: Floats) -> None:
    if not len(np.intersect1d(old, new)):
        raise SwatheError(f"the tables have '{name}' at no step in common; number and record their steps alike.")
    if len(old) == len(new) and old[0] != new[0] and np.allclose(old - old[0], new - new[0]):
        raise SwatheError(
            f"the reference has '{name}' at steps {old[0]:g} to {old[-1]:g}, and the candidate at {new[0]:g} to "
            f"{new[-1]:g}. Number them alike if they are the same steps, or else keep only the steps that both have."
        )

"""Other settings that the fit cannot tell from the one that was chosen."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from swathe.adaptive.beliefs import Beliefs
from swathe.adaptive.optimum import Optimum
from swathe.adaptive.settings import distinct, settings_table
from swathe.design.sampled import take
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.surrogates.features import Floats, Mask, stacked
from swathe.surrogates.intervals import Z_95

MAX_TIES, APART = 9, 0.2  # A tie differs from the others by a level, or by this fraction of some parameter's range.
TIED = 2.5  # The deviations by which a setting may trail. The leader was chosen for being ahead, hence the margin.
PROBIT_ERROR = 0.25  # Near a chance of 0 or 1 the probit's error is large, and says nothing of what ties.
TIE, BETTER = "ties with the first row", "seems better than the first row, but has no fresh runs"


def rivals_of(optimum: Optimum, chosen: Columns, measured: Floats) -> Iterator[pd.DataFrame]:
    """Its ties, or the leader if that is clearly better. A value is the `measured` one plus their fitted gap."""
    beliefs, [sign], [process] = optimum.beliefs, optimum.signs, optimum.beliefs.processes
    others = stacked([optimum.contest.candidates, take(beliefs.fair, slice(256))])
    columns = distinct(chosen, take(others, optimum.shortfalls(others) == 0))
    (means, covariance, _), (mean, low, high) = process.joint(columns), measured
    spreads = np.sqrt((np.diag(covariance) + covariance[0, 0] - 2 * covariance[0]).clip(0))
    behind = sign * (means - means[0])
    leader = int(np.isin(setting_keys(columns), setting_keys(take(optimum.leaders, slice(1)))).argmax())
    if is_beaten := behind[leader] < -TIED * spreads[leader] - 0.01:
        rows = [leader]
    else:
        # A setting is no tie merely because little is known of it, so its gap must be small beside the best's error.
        error = min(np.sqrt(covariance[0, 0]), np.inf if process.units else PROBIT_ERROR)
        rows = _far_apart(beliefs, columns, behind <= TIED * np.minimum(spreads, 2 * error) + 1e-4, behind)
    if not rows or not np.isfinite(mean):
        return
    centres = means[0] + sign * (behind[rows] if is_beaten else behind[rows].clip(0))
    values = mean + process.restored(centres) - process.restored(means[:1])
    doubts = np.ptp([process.restored(centres + way * Z_95 * spreads[rows]) for way in (-1, 1)], axis=0) / 2
    ends = np.array([values, values - np.hypot(mean - low, doubts), values + np.hypot(high - mean, doubts)])
    table = settings_table(beliefs.space, take(columns, np.array(rows)))
    table[["mean", "low", "high"]] = (ends if process.units else ends.clip(0, 1)).T
    yield table.assign(fresh_runs=0, note=BETTER if is_beaten else TIE)


def _far_apart(beliefs: Beliefs, columns: Columns, close: Mask, behind: Floats) -> list[int]:
    """Of the `close` settings, some that lie apart from the first and from each other, the best first."""
    parameters = beliefs.space.parameters.values()
    reach = [APART - 1e-9 if p.kind == "number" else min(APART, 0.5 / getattr(p, "count", 1)) for p in parameters]
    places, rows = beliefs.sampler.quantiles(columns) / reach, list[int]()
    distances = np.where(close, np.abs(places - places[0]).max(axis=1), 0)
    while distances.max() >= 1 and len(rows) < MAX_TIES:
        far = np.flatnonzero(distances >= max(1, 0.7 * distances.max()))
        rows.append(int(far[behind[far].argmin()]))
        distances = np.minimum(distances, np.abs(places - places[rows[-1]]).max(axis=1))
    return sorted(rows, key=behind.__getitem__)

"""What a run must share with the data for its summaries to be compared with them.

For any such event, the likelihood is the event's chance times the density of the data among the runs that have it.
The event takes in what no smooth density could: failing, a label, a value that many runs hit exactly, and a regime.
"""

import numpy as np

from swathe.surrogates.features import Floats, Mask

LEAST_FRACTION, LEAST_RUNS, ENOUGH_RUNS = 0.3, 15, 1000
SEPARATED, VALLEY = 0.8, 0.03  # The variance between two regimes, and the runs that may lie midway, as fractions.


def shared_event(summaries: Floats, observed: Floats, labels: Mask) -> tuple[Mask, Mask]:
    """The runs that have it, and the summaries that are left to compare. A failed run's are NaN."""
    alike = np.isfinite(summaries).all(axis=1) & (summaries == observed)[:, labels].all(axis=1)
    least, left = np.clip(LEAST_FRACTION * alike.sum(), LEAST_RUNS, ENOUGH_RUNS), ~labels
    hits = summaries == observed
    for column in np.argsort(-hits[alike].sum(axis=0), kind="stable"):
        if (narrowed := alike & hits[:, column]).sum() >= min(least, alike.sum()):
            alike, left[column] = narrowed, False
    splits = [_regime(summaries[alike, column], observed[column]) for column in np.flatnonzero(left)]
    if splits := [split for split in splits if split[0] and split[1].sum() >= LEAST_RUNS]:
        alike[alike] = max(splits, key=lambda split: split[0])[1]
    return alike, left


def _regime(values: Floats, observed: float) -> tuple[float, Mask]:
    """How clearly the values fall into two groups, or 0, and which of them are in that of the data."""
    if len(values) < 2 * LEAST_RUNS or not np.ptp(values):
        return 0, np.ones(len(values), bool)
    pooled = np.append(values, observed)
    sizes, size = np.abs(pooled[pooled != 0]), len(pooled)
    places = np.arcsinh(pooled / np.quantile(sizes, 0.05)) if pooled.min() >= 0 else pooled / sizes.max()
    ordered = np.sort(places) - places.mean()
    between = ordered.cumsum()[:-1] ** 2 * size / (np.arange(1, size) * np.arange(size - 1, 0, -1))
    count = int(between.argmax()) + 1
    lower, upper = ordered[:count].mean(), ordered[count:].mean()
    distances = (places - places.mean() - (lower + upper) / 2) / (upper - lower or 1)
    clarity = between.max() / (ordered @ ordered or 1)
    clear = clarity > SEPARATED and (np.abs(distances) < 0.1).mean() < VALLEY and abs(distances[-1]) > 0.1
    return clarity * clear, (distances[:-1] > 0) == (distances[-1] > 0)

"""Where, along one parameter, something turns from less to more likely than not. It needs no fitted model."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import scipy  # Its parts load on first use.

from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.space.region import Space
from swathe.surrogates.features import Floats, on_log_scale, with_last_shares
from swathe.surrogates.results import Row
from swathe.surrogates.samples import fold_keys

COLUMNS = "parameter direction point low high share_before share_after"
LIKELIHOOD_RATIO = 2.29  # The 95% point of its limit under a monotone law (Banerjee and Wellner, 2001).
BINS, CASES_A_BIN, CLEAR_Z = 10, 8, 2.8


def tipping_points(space: Space, columns: Columns, proportions: Floats, cases: Floats) -> Iterator[Row]:
    """Each setting has the share of its runs in which it happens, and counts as so many independent `cases`."""
    columns = space.with_remainders(columns)
    for name, parameter in with_last_shares(space).parameters.items():
        if parameter.kind == "number":
            values, place = np.unique(columns[name], return_inverse=True)
            weights = np.bincount(place, cases).astype(float)
            means = np.bincount(place, cases * proportions) / weights
            for stretch, rising in _stretches(means, weights):
                turned = means[stretch] if rising else 1 - means[stretch]
                low, middle, high = np.add(_crossing(turned, weights[stretch]), stretch.start)
                pair = values[middle - 1 : middle + 1].astype(float)
                sides = [slice(stretch.start, middle), slice(middle, stretch.stop)]
                before, after = (np.average(means[side], weights=weights[side]) for side in sides)
                yield {
                    "parameter": name,
                    "direction": "rises" if rising else "falls",
                    "point": np.sqrt(pair).prod() if on_log_scale(parameter) else (pair / 2).sum(),
                    "low": values[low - 1],
                    "high": values[high],
                    "share_before": before,
                    "share_after": after,
                }


def independent_cases(space: Space, columns: Columns) -> Floats:
    """Settings count as one case between them if they share their seeds, or are variants of a Saltelli design's row."""
    seeded = _class_sizes(fold_keys(space, columns))
    keys = {name: setting_keys({name: columns[name]}) for name in space.names}
    parts = {tuple(names) for names in (*space.units.values(), *(group.names for group in space.groups))}
    whole, rows, firsts = sum(keys.values()), np.arange(len(seeded)), []
    for names in parts:  # Each setting is linked to the first that differs from it in no other parameter.
        _, first, place = np.unique(whole - sum(keys[name] for name in names), return_index=True, return_inverse=True)
        firsts.append(first[place])
    ends = np.tile(rows, len(parts)), np.concatenate(firsts)
    links = scipy.sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(rows),) * 2)
    variants = _class_sizes(scipy.sparse.csgraph.connected_components(links, directed=False)[1])
    is_grid = variants > (2 + 2 * len(parts)) * seeded  # There such links join all, and are no sign of likeness.
    return 1 / np.where(is_grid, seeded, np.maximum(variants, seeded))


def _class_sizes(keys: np.ndarray) -> np.ndarray:
    _, place, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes[place]


def _stretches(means: Floats, weights: Floats) -> Iterator[tuple[slice, bool]]:
    """Those that lead from clearly under a half to clearly over it, or back."""
    count = int(np.clip(weights.sum() // CASES_A_BIN, 2, BINS))
    bins = np.unique((count * (weights.cumsum() - weights / 2) / weights.sum()).astype(int), return_inverse=True)[1]
    excess, sizes = np.bincount(bins, weights * (means - 0.5)), np.bincount(bins, weights)
    starts = np.flatnonzero(np.diff(excess > 0, prepend=excess[0] <= 0))
    z = 2 * np.add.reduceat(excess, starts) / np.sqrt(np.add.reduceat(sizes, starts))
    clear = np.flatnonzero(np.abs(z) > CLEAR_Z)
    edges = np.searchsorted(bins, [*starts, len(sizes)])
    for one, other in pairwise(clear):
        if z[one] * z[other] < 0:
            # A side that turns again beyond is used up to its middle.
            start = (edges[one] + edges[one + 1]) // 2 if (z[clear[clear < one]] * z[one] < 0).any() else 0
            stop = (
                (edges[other] + edges[other + 1] + 1) // 2 if (z[clear[clear > other]] * z[other] < 0).any() else None
            )
            yield slice(min(start, edges[one + 1] - 1), stop or len(means)), bool(z[other] > 0)


def _crossing(means: Floats, weights: Floats) -> tuple[int, int, int]:
    """The first, likeliest and last numbers of values that can lie before a rising share passes a half."""

    def likelihood(count: int) -> float:
        before, after = (
            scipy.optimize.isotonic_regression(means[side], weights=weights[side]).x
            for side in (slice(count), slice(count, None))
        )
        proportions = np.concatenate([before.clip(max=0.5), after.clip(min=0.5)]).clip(1e-12, 1 - 1e-12)
        return float(weights @ (means * np.log(proportions) + (1 - means) * np.log1p(-proportions)))

    best = 1 + int(np.cumsum(weights * (0.5 - means))[:-1].argmax())
    least = likelihood(best) - LIKELIHOOD_RATIO / 2
    first = bisect_left(range(best), True, lo=1, key=lambda count: likelihood(count) >= least)
    last = bisect_left(range(len(means)), True, lo=best, key=lambda count: likelihood(count) < least) - 1
    return first, best, last

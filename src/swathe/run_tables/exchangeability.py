"""Whether the rows of one setting can be replicates: chance gives their values, and their order means nothing."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from swathe.run_tables.layout import Floats, Layout

BEYOND_CHANCE = 8  # Coincidences, each at most as likely as a coin's heads.


def is_crossed(ordered: Layout, coincidences: int = BEYOND_CHANCE) -> bool:
    """Whether each group has each of several values equally often."""
    count, length = len(ordered), ordered.lengths[0]
    if (ordered.lengths != length).any():
        return False
    table = ordered.times.reshape(count, length)
    repeats = np.unique(table[0], return_counts=True)[1]
    is_balanced = len(repeats) > 1 and (repeats == repeats[0]).all() and (table == table[0]).all()
    return bool(is_balanced and count > 1 and count * (len(repeats) - 1) >= coincidences)


def is_designed(listed: Layout) -> bool:
    """Whether values are too regular to have been measured, in whatever order the rows are."""
    ordered, in_turn = listed.by_time(), listed.with_restarts()
    at_start = np.bincount(ordered.run, ordered.times == ordered.times.min())
    start_alike = len(ordered) >= BEYOND_CHANCE and (at_start == at_start[0]).all() and ordered.mostly_advances
    if (start_alike and 2 * at_start[0] <= np.median(ordered.lengths)) or is_crossed(ordered):
        return True
    if len(in_turn.gaps) < BEYOND_CHANCE or not in_turn.mostly_advances:
        return False
    # Numbers that run through the whole table, such as the day on which each run was made, are no steps.
    is_shared = 4 * len(np.unique(listed.times)) <= 3 * len(listed.times)
    rises = (in_turn.gaps > 0).all() and (in_turn.rows == listed.rows).all() and len(in_turn) > 1
    return bool((rises and in_turn.has_common_start) or (in_turn.is_evenly_spaced and is_shared))


class Dependence(NamedTuple):
    """How the outputs follow the order of a group's rows."""

    p_value: float  # Of the hypothesis that they do not. Seeds that all settings share can make it small too.
    p_serial: float  # Of the hypothesis that a row is no more like its neighbour than like any other.
    smooth: bool  # More so than shared seeds would make likely.


def dependence(layout: Layout, columns: Iterable[Floats]) -> Dependence:
    tests = [test for values in columns if (test := _tests(layout, values[layout.rows]))]
    if not tests:
        return Dependence(1, 1, smooth=False)
    p_values, p_serials, smooth = zip(*tests, strict=True)
    return Dependence(min(p_values) * len(tests), min(p_serials) * len(tests), any(smooth))


def _tests(layout: Layout, values: Floats) -> Dependence | None:
    from scipy.special import chdtrc, ndtr

    if not (usable := np.isfinite(values)).any():
        return None
    layout, values = layout.keeping(usable), values[usable]
    varies = np.maximum.reduceat(values, layout.firsts) > np.minimum.reduceat(values, layout.firsts)
    if not varies.any():
        return None
    layout, values = layout.keeping(varies[layout.run]), values[varies[layout.run]]
    run, lengths = layout.run, layout.lengths
    centred = values - (np.bincount(run, values) / lengths)[run]
    centred /= np.maximum.reduceat(np.abs(centred), layout.firsts)[run]
    scores = centred / np.sqrt(np.bincount(run, centred**2) / lengths)[run]

    # Friedman's test, on standard scores in place of ranks.
    squares = (np.bincount(layout.position, scores) ** 2 / np.bincount(layout.position)).sum()
    p_position = chdtrc(lengths.max() - 1, squares * (1 - 1 / lengths.max()))
    # In a random order the products of neighbours sum to -1 a group, with about this variance.
    within, variance = ~layout.is_first[1:], ((lengths - 2) ** 2 / (lengths - 1)).sum()
    p_serial = ndtr(-((scores[1:] * scores[:-1])[within].sum() + len(layout)) / np.sqrt(max(variance, 1)))
    # Von Neumann's ratio, judged as that of a single series, since shared seeds give every group one pattern.
    ratio = (np.diff(scores)[within] ** 2).sum() / (2 * lengths.sum())
    p_value = 2 * min(p_position, p_serial)
    return Dependence(p_value, p_serial, bool(p_value < 0.01 and (1 - ratio) * np.sqrt(np.median(lengths)) > 1.5))

"""Whether the rows of one setting can be replicates: the order of replicates means nothing, and that of steps does."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from swathe.run_tables.layout import Floats, Layout


class Dependence(NamedTuple):
    """Each is true by chance in fewer than about one table in a thousand, unless replicates share their seeds."""

    on_position: bool  # The first rows of all groups differ from their second rows, and so on.
    on_previous: bool  # A row is like the one before it.
    smooth: bool  # More so than seeds that all settings share would make likely.


def dependence(layout: Layout, columns: Iterable[Floats]) -> Dependence:
    tests = [_tests(layout, values[layout.rows]) for values in columns]
    return Dependence(*(any(test[n] for test in tests) for n in range(3)))


def _tests(layout: Layout, values: Floats) -> Dependence:
    usable = np.isfinite(values)
    layout, values = layout.keeping(usable), values[usable]
    if not len(layout):
        return Dependence(False, False, False)
    varies = np.maximum.reduceat(values, layout.firsts) > np.minimum.reduceat(values, layout.firsts)
    if not varies.any():
        return Dependence(False, False, False)
    layout, values = layout.keeping(varies[layout.run]), values[varies[layout.run]]
    run, lengths = layout.run, layout.lengths
    centred = values - (np.bincount(run, values) / lengths)[run]
    centred /= np.maximum.reduceat(np.abs(centred), layout.firsts)[run]
    scores = centred / np.sqrt(np.bincount(run, centred**2) / lengths)[run]

    longest = lengths.max()
    chi_square = (np.bincount(layout.position, scores) ** 2 / np.bincount(layout.position)).sum()
    # In a random order the products of neighbours sum to -1 a group, with a variance below its length less two.
    within = ~layout.is_first[1:]
    serial = ((scores[1:] * scores[:-1])[within].sum() + len(layout)) / np.sqrt(max((lengths - 2).sum(), 1))
    # Von Neumann's ratio, judged as that of a single series, since shared seeds give every group one pattern.
    ratio = (np.diff(scores)[within] ** 2).sum() / (2 * lengths.sum())
    on_position, on_previous = chi_square > longest + 6 * np.sqrt(2 * longest) + 12, serial > 4.5
    smooth = (on_position or on_previous) and (1 - ratio) * np.sqrt(np.median(lengths)) > 1.5
    return Dependence(bool(on_position), bool(on_previous), bool(smooth))

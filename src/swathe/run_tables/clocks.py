"""Runs whose rows are steps, by a column that is named like time."""

from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.errors import SwatheError
from swathe.run_tables.exchangeability import BEYOND_CHANCE, is_crossed, is_designed
from swathe.run_tables.grouping import ISO_DATE, SUSPECT, Grouping, Runs, counts_up, unexplained
from swathe.run_tables.layout import Floats, Layout
from swathe.run_tables.roles import codes_of


def by_named_clock(table: Grouping) -> Runs | None:
    times = {name: values for name in table.roles.clocks if (values := times_in(table, name)) is not None}
    clocks = [[name] for name in times]
    if len(times) <= 4:  # Days may start again with each year.
        clocks += [list(names) for count in (2, 3) for names in permutations(times, count)]
    best, refusals = None, []
    for clock in clocks:
        if best and (len(best.layout) == table.groups.max() + 1):
            break
        try:
            layout = runs_along(table, clock[-1], _lexical([times[name] for name in clock]))
        except SwatheError as error:
            refusals.append(error)
            continue
        if layout and (best is None or len(layout) < len(best.layout)):
            best = Runs(layout, clock)
    if best is None and refusals:
        raise refusals[0]
    if best:
        _refuse_hidden_factor(table, best)
    return best


def times_in(table: Grouping, name: str) -> Floats | None:
    values, unreadable = table.sheet.lenient_numbers(name)
    if not unreadable.all():
        return values if 2 * np.isfinite(values).sum() > len(values) else None
    texts = table.sheet.texts(name)
    if texts.str.fullmatch(ISO_DATE).all():
        return pd.factorize(texts, sort=True)[0].astype(float)
    # Other dates, and names of months, have only the order in which they are listed.
    order = pd.factorize(texts)[0].astype(float)
    gaps = Layout.as_listed(table.groups, order).gaps
    return order if len(gaps) and (gaps == 1).mean() >= 0.5 and order.max() > 1 else None


def runs_along(table: Grouping, name: str, times: Floats) -> Layout | None:
    """The runs, if this is their time. It may also say only when each run ended, or be an output."""
    timeless = np.isnan(times)
    # A run that failed may have one row, without a time.
    groups = np.where(timeless, table.groups.max() + 1 + np.arange(len(times)), table.groups)
    listed = Layout.as_listed(groups, times)
    listed = listed.keeping(~timeless[listed.rows])
    if not listed.gaps.any() and not table.roles.from_mesa:
        return None
    listed = _without_repeats(table, listed)
    layout = _mesa_blocks(table, listed) or _series(table, name, listed)
    if layout is None:
        return None
    may_have_failed = not table.is_labelled and (table.sheet.find("status") or table.sheet.find("error"))
    if not may_have_failed and (stray := timeless & np.isin(table.groups, table.groups[~timeless])).any():
        raise table.sheet.complaint(name, stray, "is no time, though the run's other rows have one.")
    if not layout.has_common_start:
        _refuse_damaged_labels(table, ~timeless)
    alone = np.flatnonzero(timeless)
    is_first = np.append(layout.is_first, np.ones(len(alone), bool))
    return Layout(np.append(layout.rows, alone), is_first, np.append(layout.times, times[alone]))


def _refuse_damaged_labels(table: Grouping, timed: NDArray[np.bool_]) -> None:
    """A step that has lost its run's number would pass for a run."""
    for name in table.labels:
        is_number = np.isfinite(table.sheet.lenient_numbers(name)[0])
        if is_number.any() and (damaged := timed & ~is_number).any():
            raise table.sheet.complaint(name, damaged, "does not say which run this step is of.")


def _without_repeats(table: Grouping, layout: Layout) -> Layout:
    """A model that collects its data twice in a step lists the step twice."""
    repeats = np.flatnonzero(np.diff(layout.times) == 0) + 1
    repeats = repeats[~layout.is_first[repeats]]
    if table.roles.from_mesa and not (layout.is_first[1:] | (np.diff(layout.rows) == 1)).all():
        # Joined batches number their runs alike, and two runs can end alike.
        is_apart = layout.rows[repeats] - layout.rows[repeats - 1] > 1
        repeats = repeats[~is_apart] if _is_run_by_run(table, layout) else repeats
    for name in table.roles.others:
        if len(repeats):
            codes = codes_of(table.sheet, name)
            repeats = repeats[codes[layout.rows[repeats]] == codes[layout.rows[repeats - 1]]]
    kept = np.ones(len(layout.rows), bool)
    kept[repeats] = False
    return layout.keeping(kept)


def _is_run_by_run(table: Grouping, layout: Layout) -> bool:
    """Whether a run's steps are on neighbouring lines, as before any sorting."""
    advances = (np.diff(layout.times) > 0) & ~layout.is_first[1:]
    return not advances.any() or bool((np.diff(layout.rows)[advances] == 1).mean() > 0.5)


def _mesa_blocks(table: Grouping, listed: Layout) -> Layout | None:
    """batch_run lists a run's rows together. In joined batches some runs may have only their last step."""
    if not table.roles.from_mesa:
        return None
    block = np.cumsum(np.diff(table.groups, prepend=-1) != 0)[listed.rows]
    layout = listed.split_before((np.diff(block) != 0) | (np.diff(listed.times) < 0))
    starts = layout.times[layout.firsts[layout.lengths > 1]]
    if not listed.gaps.any():
        return layout.split_before(np.ones(len(block) - 1, bool))
    if len(starts) and (starts == 0).all() and (layout.gaps > 0).all() and 2 * len(starts) > np.sqrt(len(layout)):
        return layout if _is_run_by_run(table, listed) else None
    return None


def _series(table: Grouping, name: str, listed: Layout) -> Layout | None:
    labelled, layout = table.is_labelled, listed.with_restarts()
    if not layout.gaps.any():
        return None
    tied = (layout.gaps == 0).any()
    # What rises through the whole table may be when each run was made, or an output that it was sorted by.
    is_sorted = not table.roles.step and (np.diff(listed.times[np.argsort(listed.rows)]) >= 0).all()
    if layout.has_common_start:
        is_series = layout.mostly_advances or labelled
        is_series &= len(layout) > 1 or labelled or layout.times[0] in (0, 1) or layout.is_evenly_spaced
    else:  # After a burn-in of its own, or at its first event, each run starts at another time.
        if labelled:
            rises = (listed.gaps > 0).all() or (layout.mostly_advances and (listed.gaps >= 0).all())
            is_series = bool(rises and not is_sorted) or (not tied and is_designed(listed))
        else:
            is_series = is_designed(listed) and np.allclose(layout.gaps, layout.gaps[0], atol=0)
        is_series &= len(layout) == len(listed)
    if is_series and not (tied and _are_ties_unclear(table, layout)):
        return layout.keeping(np.append((np.diff(layout.times) != 0) | layout.is_first[1:], True))
    if is_series:
        row = layout.rows[1:][(np.diff(layout.times) == 0) & ~layout.is_first[1:]][0]
        raise SwatheError(
            f"line {table.sheet.cells.index[row]} has the same '{name}' as another row of its "
            f"{'run' if labelled else 'setting'}, with other values. Keep one row for each run and '{name}', and "
            "tell the runs apart by a column 'run'."
        )
    rises = (listed.gaps > 0).mean() > 0.75
    may_be_steps = rises and not is_sorted and len(listed.gaps) >= BEYOND_CHANCE
    depends = may_be_steps and table.dependence_along(listed, name).p_value < SUSPECT
    if is_designed(listed) or depends or (rises and labelled):
        raise SwatheError(
            f"the rows could be runs, or steps of runs. Give each run its own number in a column 'run', or "
            f"rename '{name}' if it is an output."
        )
    return None


def _are_ties_unclear(table: Grouping, layout: Layout) -> bool:
    """Now and then two events share a time. If most times are shared, the rows are of agents or of several runs."""
    is_tie = np.append(False, np.diff(layout.times) == 0) & ~layout.is_first
    shared = np.count_nonzero(is_tie[1:] & ~is_tie[:-1])
    if 2 * np.count_nonzero(is_tie & (layout.position == 1)) > len(layout) and not table.is_labelled:
        return True
    return bool(2 * shared >= np.count_nonzero(~is_tie) - len(layout) or table.roles.step)


def _refuse_hidden_factor(table: Grouping, runs: Runs) -> None:
    """The series of one run, such as one for each species, must not pass for as many runs."""
    layout = runs.layout
    firsts = layout.rows[layout.firsts]
    if len(set(table.groups[firsts].tolist())) == len(layout) or table.roles.netlogo_run or table.roles.from_mesa:
        return
    for name in table.roles.others:
        codes = codes_of(table.sheet, name)
        if name in runs.clock or (codes[layout.rows] != codes[firsts][layout.run]).any():
            continue
        levels = Layout.as_listed(table.groups[firsts], codes[firsts].astype(float))
        if not is_crossed(levels.by_time(), coincidences=2):
            continue
        if table.is_labelled or not counts_up(np.unique(table.sheet.lenient_numbers(name)[0])):
            raise unexplained(name)
        runs.counters.append(name)


def _lexical(columns: list[Floats]) -> Floats:
    if len(columns) == 1:
        return columns[0]
    ranks = np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()
    return np.where(np.isnan(columns).any(axis=0), np.nan, ranks)

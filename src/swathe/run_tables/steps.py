"""Which rows of a table are the steps of one run. Steps must never pass for replicates."""

import logging

import numpy as np
import pandas as pd

from swathe.errors import SwatheError
from swathe.files.tables import Sheet
from swathe.run_tables.clocks import by_named_clock, runs_along, times_in
from swathe.run_tables.exchangeability import BEYOND_CHANCE, is_crossed, is_designed
from swathe.run_tables.grouping import CERTAIN, ISO_DATE, SUSPECT, Grouping, Runs, counts_up, unexplained
from swathe.run_tables.layout import Integers, Layout
from swathe.run_tables.roles import ITERATION, Roles, codes_of, combined, is_named

log = logging.getLogger(__name__)

ROWS_EXAMINED = 20_000  # To tell what a column of unknown name is for.


def runs_in(sheet: Sheet, roles: Roles, setting: Integers) -> Runs:
    table = Grouping(sheet, roles, setting)
    if table.groups.max() + 1 < len(sheet) and (runs := by_named_clock(table)):
        return runs
    iteration = next((name for name in roles.labels if is_named(name, ITERATION) and not roles.step), None)
    if iteration and (runs := _by_iteration(table.without([iteration]), iteration)):
        return runs
    return _by_unknown_columns(table)


def _with_inferred_clock(layout: Layout, name: str) -> Runs:
    log.warning("'%s' is taken for the time, and the last row of each run counts.", name)
    return Runs(layout, [name])


def _by_iteration(table: Grouping, name: str) -> Runs | None:
    times = table.sheet.lenient_numbers(name)[0]
    if np.isnan(times).any() or table.groups.max(initial=-1) + 1 == len(times):
        return None
    layout = Layout.as_listed(table.groups, times).with_restarts()
    if not (layout.has_common_start and layout.mostly_advances and (layout.gaps > 0).all()):
        return None
    depends = table.dependence_along(layout, name)
    if table.is_labelled and depends.p_value < SUSPECT:
        return _with_inferred_clock(layout, name)
    if depends.smooth:
        raise unexplained(name)
    return None


def _by_unknown_columns(table: Grouping) -> Runs:
    """No column is named like time, so the rows of a group are replicates unless they behave otherwise."""
    runs = Runs(Layout.row_by_row(len(table.sheet)))
    sizes = np.bincount(table.groups)
    if table.roles.step or not (sizes > 1).any():
        return runs
    examined = np.flatnonzero(table.groups <= np.searchsorted(np.cumsum(sizes), ROWS_EXAMINED))
    part = Grouping(table.sheet.take(examined), table.roles, table.setting[examined])
    unknown = [name for name in table.roles.others if name not in table.roles.clocks]
    for name in sorted(unknown, key=lambda name: codes_of(part.sheet, name).max()):
        role = _role_of(part, name)
        times = times_in(table, name) if role == "time" else None
        if times is not None and (layout := runs_along(table, name, times)):
            return _with_inferred_clock(layout, name)
        if role == "replicate":
            runs.counters.append(name)
        elif role:
            raise unexplained(name)
    listed = Layout.as_listed(part.groups, np.zeros(len(examined)))
    if table.is_labelled and not runs.counters and part.dependence_along(listed, "").p_serial < CERTAIN:
        raise SwatheError(
            f"several rows have the same '{next(iter(table.labels))}' and setting, and follow each other like "
            "steps. Add a column 'step', or give each run its own number."
        )
    return runs


def _role_of(table: Grouping, name: str) -> str | None:
    """Whether a column holds the `time`, the `replicate` or something `unclear`; None for an ordinary output."""
    values, unreadable = table.sheet.lenient_numbers(name)
    is_text, is_date = unreadable.all(), False
    if is_text:
        is_date = table.sheet.texts(name).str.fullmatch(ISO_DATE).all()
        values = pd.factorize(table.sheet.texts(name), sort=True)[0].astype(float)
    if not np.isfinite(values).all() or len(table.roles.others) < 2:
        return None
    listed, grid = Layout.as_listed(table.groups, values), np.unique(values)
    layout = listed.with_restarts()
    is_sequence = layout.mostly_advances and (layout.gaps > 0).all() and (is_date or not is_text)
    is_counter = not is_text and counts_up(grid)
    # A small table has too few rows for anything to be beyond chance.
    is_short_count = is_sequence and is_counter and layout.has_common_start and layout.lengths.max() > 2
    is_short_count &= len(layout) > 1
    if not (is_designed(listed) or is_short_count):
        is_even = is_sequence and layout.is_evenly_spaced
        return "unclear" if is_even and table.dependence_along(layout, name).smooth else None
    if is_sequence and table.is_labelled:
        # A run's own label cannot span the values of a parameter that the study forgot, as a replicate's can.
        is_run = any(combined(code, table.setting).max() == code.max() for code in table.labels.values())
        return "time" if is_run or is_counter or grid[0] == 0 else "unclear"
    if is_date or not (is_counter or is_text) or not (is_sequence or is_crossed(listed.by_time())):
        return "unclear"
    layout = layout if is_sequence else listed.by_time()
    has_power = len(layout.gaps) >= 3 * BEYOND_CHANCE
    return "replicate" if has_power and table.dependence_along(layout, name).p_value >= SUSPECT else "unclear"

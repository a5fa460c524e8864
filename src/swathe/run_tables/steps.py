"""Which rows of a table are the steps of one run. Steps must never pass for replicates."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd

from swathe.errors import SwatheError
from swathe.run_tables.exchangeability import Dependence, dependence
from swathe.run_tables.layout import Floats, Integers, Layout
from swathe.run_tables.roles import ITERATION, Roles, codes_of, combined, is_named, words
from swathe.tables import Sheet

log = logging.getLogger(__name__)

ROWS_EXAMINED = 20_000  # To tell what a column of unknown name is for.
ISO_DATE = r"\d{4}-\d\d-\d\d([ T].*)?"


@dataclass
class Runs:
    layout: Layout
    clock: list[str] = field(default_factory=list)  # The columns that give the time, if runs have steps.
    counters: list[str] = field(default_factory=list)  # Columns that only number the replicates.


def runs_in(sheet: Sheet, roles: Roles, setting: Integers) -> Runs:
    rows = _Rows(sheet, roles, setting)
    if rows.groups.max() + 1 < len(sheet) and (runs := rows.by_named_clock()):
        return runs
    iteration = next((name for name in roles.labels if is_named(name, ITERATION) and not roles.step), None)
    if iteration and (runs := rows.without([iteration]).by_iteration(iteration)):
        return runs
    return rows.by_unknown_columns()


@dataclass
class _Rows:
    sheet: Sheet
    roles: Roles
    setting: Integers

    def without(self, labels: list[str]) -> "_Rows":
        kept = [name for name in self.roles.labels if name not in labels]
        return replace(self, roles=replace(self.roles, labels=kept)) if labels else self

    @cached_property
    def _labels(self) -> dict[str, Integers]:
        """A column with one value, such as a seed that was set once for the whole sweep, tells nothing."""
        codes = {name: codes_of(self.sheet, name) for name in self.roles.labels}
        return {name: code for name, code in codes.items() if code.any() or self.roles.step}

    @cached_property
    def groups(self) -> Integers:
        """The rows of one group are of one run, unless tables were joined or nothing labels the runs."""
        experiment = np.searchsorted(self.sheet.experiments, self.sheet.cells.index, side="right")
        return combined(self.setting, experiment, *self._labels.values())

    def by_named_clock(self) -> Runs | None:
        times = {name: values for name in self.roles.clocks if (values := self._times(name)) is not None}
        clocks = [[name] for name in times]
        if len(times) <= 4:  # Days may start again with each year.
            clocks += [list(names) for count in (2, 3) for names in permutations(times, count)]
        best, refusals = None, []
        for clock in clocks:
            if best and (len(best.layout) == self.groups.max() + 1):
                break
            try:
                layout = self._along(clock[-1], _lexical([times[name] for name in clock]))
            except SwatheError as error:
                refusals.append(error)
                continue
            if layout and (best is None or len(layout) < len(best.layout)):
                best = Runs(layout, clock)
        if best is None and refusals:
            raise refusals[0]
        if best:
            self._refuse_hidden_factor(best)
        return best

    def _times(self, name: str) -> Floats | None:
        values, unreadable = self.sheet.lenient_numbers(name)
        if not unreadable.any() or name == self.roles.step:
            return self.sheet.numbers(name) if np.isfinite(values).any() else None
        if np.isfinite(values).any():
            raise self.sheet.complaint(name, unreadable, "is not a plain number.")
        texts = self.sheet.texts(name)
        if texts.str.fullmatch(ISO_DATE).all():
            return pd.factorize(texts, sort=True)[0].astype(float)
        # Other dates, and names of months, have only the order in which they are listed.
        order = pd.factorize(texts)[0].astype(float)
        gaps = Layout.as_listed(self.groups, order).gaps
        if len(gaps) and (gaps == 1).mean() >= 0.5 and words(name) != "tag":
            return order
        return None

    def _along(self, name: str, times: Floats) -> Layout | None:
        """The runs, if this is their time. It may also say only when each run ended, or be an output."""
        labelled, timeless = bool(self._labels), np.isnan(times)
        # A run that failed may have one row, without a time.
        groups = np.where(timeless, self.groups.max() + 1 + np.arange(len(times)), self.groups)
        listed = Layout.as_listed(groups, times)
        listed = listed.keeping(~timeless[listed.rows])
        if not listed.gaps.any() and not self.roles.from_mesa:
            return None
        listed = self._without_repeats(listed)
        layout = self._mesa_blocks(listed) or self._series(name, listed)
        if layout is None:
            return None
        if labelled and (stray := timeless & np.isin(self.groups, self.groups[~timeless])).any():
            raise self.sheet.complaint(name, stray, "is no time, though the run's other rows have one.")
        alone = np.flatnonzero(timeless)
        return Layout(
            np.append(layout.rows, alone),
            np.append(layout.is_first, np.ones(len(alone), bool)),
            np.append(layout.times, times[alone]),
        )

    def _without_repeats(self, layout: Layout) -> Layout:
        """A model that collects its data twice in a step lists the step twice."""
        repeats = np.flatnonzero(np.diff(layout.times) == 0) + 1
        repeats = repeats[~layout.is_first[repeats]]
        if self.roles.from_mesa and not (layout.is_first[1:] | (np.diff(layout.rows) == 1)).all():
            # Joined batches number their runs alike, and two runs can end alike.
            is_apart = layout.rows[repeats] - layout.rows[repeats - 1] > 1
            repeats = repeats[~is_apart] if self._is_run_by_run(layout) else repeats
        for name in self.roles.others:
            if len(repeats):
                codes = codes_of(self.sheet, name)
                repeats = repeats[codes[layout.rows[repeats]] == codes[layout.rows[repeats - 1]]]
        kept = np.ones(len(layout.rows), bool)
        kept[repeats] = False
        return layout.keeping(kept)

    def _is_run_by_run(self, layout: Layout) -> bool:
        """Whether a run's steps are on neighbouring lines, as before any sorting."""
        advances = (np.diff(layout.times) > 0) & ~layout.is_first[1:]
        return not advances.any() or bool((np.diff(layout.rows)[advances] == 1).mean() > 0.5)

    def _mesa_blocks(self, listed: Layout) -> Layout | None:
        """batch_run lists a run's rows together. In joined batches some runs may have only their last step."""
        if not self.roles.from_mesa:
            return None
        block = np.cumsum(np.diff(self.groups, prepend=-1) != 0)[listed.rows]
        layout = listed.split_before((np.diff(block) != 0) | (np.diff(listed.times) < 0))
        starts = layout.times[layout.firsts[layout.lengths > 1]]
        if not listed.gaps.any():
            return layout.split_before(np.ones(len(block) - 1, bool))
        if len(starts) and (starts == 0).all() and (layout.gaps > 0).all() and 2 * len(starts) > np.sqrt(len(layout)):
            return layout if self._is_run_by_run(listed) else None
        return None

    def _series(self, name: str, listed: Layout) -> Layout | None:
        labelled, layout = bool(self._labels), listed.with_restarts()
        if not layout.gaps.any():
            return None
        tied = (layout.gaps == 0).any()
        if layout.has_common_start:
            is_series = layout.mostly_advances or labelled
            is_series &= len(layout) > 1 or labelled or layout.times[0] in (0, 1) or layout.is_evenly_spaced
        else:  # After a burn-in of its own, or at its first event, each run starts at another time.
            is_series = labelled and len(layout) == len(listed) and layout.mostly_advances
            is_series &= bool((listed.gaps >= 0).all()) or layout.is_evenly_spaced
        if is_series and not (tied and self._are_ties_unclear(layout)):
            return layout.keeping(np.append((np.diff(layout.times) != 0) | layout.is_first[1:], True))
        if is_series:
            row = layout.rows[1:][(np.diff(layout.times) == 0) & ~layout.is_first[1:]][0]
            raise SwatheError(
                f"line {self.sheet.cells.index[row]} has the same '{name}' as another row of its "
                f"{'run' if labelled else 'setting'}, with other values. Keep one row for each run and '{name}', and "
                "tell the runs apart by a column 'run'."
            )
        ordered = listed.by_time()
        rises = len(listed.gaps) >= 8 and (listed.gaps > 0).mean() > 0.75
        if _is_crossed(ordered) or (rises and any(self._dependence(listed, name))):
            raise SwatheError(
                f"the rows could be runs, or steps of runs. Give each run its own number in a column 'run', or "
                f"rename '{name}' if it is an output."
            )
        return None

    def _are_ties_unclear(self, layout: Layout) -> bool:
        """Now and then two events share a time. If most times are shared, the rows are of agents or of several runs."""
        is_tie = np.append(False, np.diff(layout.times) == 0) & ~layout.is_first
        shared = np.count_nonzero(is_tie[1:] & ~is_tie[:-1])
        return bool(2 * shared >= np.count_nonzero(~is_tie) - len(layout) or self.roles.step)

    def _refuse_hidden_factor(self, runs: Runs) -> None:
        """The series of one run, such as one for each species, must not pass for as many runs."""
        layout = runs.layout
        firsts = layout.rows[layout.firsts]
        if len(set(self.groups[firsts].tolist())) == len(layout) or self.roles.netlogo_run or self.roles.from_mesa:
            return
        for name in self.roles.others:
            codes = codes_of(self.sheet, name)
            if name in runs.clock or (codes[layout.rows] != codes[firsts][layout.run]).any():
                continue
            levels = Layout.as_listed(self.groups[firsts], codes[firsts].astype(float))
            if not _is_crossed(levels.by_time(), fewest=2):
                continue
            if not self._labels and _counts(np.unique(self.sheet.lenient_numbers(name)[0])):
                runs.counters.append(name)
            else:
                raise _unexplained(name)

    def by_iteration(self, name: str) -> Runs | None:
        times = self.sheet.lenient_numbers(name)[0]
        if np.isnan(times).any() or self.groups.max(initial=-1) + 1 == len(times):
            return None
        layout = Layout.as_listed(self.groups, times).with_restarts()
        if not (layout.has_common_start and layout.mostly_advances and (layout.gaps > 0).all()):
            return None
        depends = self._dependence(layout, name)
        # Numbers within a run that has its own label are hardly replicates.
        if self._labels and (any(depends) or len(layout) > self.setting.max() + 1):
            log.warning("'%s' is taken for the time, and the last row of each run counts.", name)
            return Runs(layout, [name])
        if depends.smooth:
            raise _unexplained(name)
        return None

    def by_unknown_columns(self) -> Runs:
        """No column is named like time, so the rows of a group are replicates unless they behave otherwise."""
        runs = Runs(Layout.row_by_row(len(self.sheet)))
        sizes = np.bincount(self.groups)
        if self.roles.step or not (sizes > 1).any():
            return runs
        examined = np.flatnonzero(self.groups <= np.searchsorted(np.cumsum(sizes), ROWS_EXAMINED))
        part = _Rows(self.sheet.take(examined), self.roles, self.setting[examined])
        for name in sorted(self.roles.others, key=lambda name: codes_of(part.sheet, name).max()):
            if name in self.roles.clocks:
                continue
            verdict = part._judge(name)
            if verdict == "time" and (times := self._times(name)) is not None and (layout := self._along(name, times)):
                log.warning("'%s' is taken for the time, and the last row of each run counts.", name)
                return Runs(layout, [name])
            if verdict == "replicate":
                runs.counters.append(name)
            elif verdict:
                raise _unexplained(name)
        listed = Layout.as_listed(part.groups, np.zeros(len(examined)))
        if self._labels and not runs.counters and part._dependence(listed, "").on_previous:
            raise SwatheError(
                f"several rows have the same '{next(iter(self._labels))}' and setting, and follow each other like "
                "steps. Add a column 'step', or give each run its own number."
            )
        return runs

    def _judge(self, name: str) -> str | None:
        """Whether a column holds the `time`, the `replicate` or something `unclear`; None for an ordinary output."""
        values, unreadable = self.sheet.lenient_numbers(name)
        if is_text := unreadable.all():
            values = pd.factorize(self.sheet.texts(name), sort=True)[0].astype(float)
        if np.isnan(values).any() or len(self.roles.others) < 2:
            return None
        listed = Layout.as_listed(self.groups, values)
        layout = listed.with_restarts()
        if not layout.gaps.any():
            return None
        advances = layout.mostly_advances and (layout.gaps > 0).all()
        is_sequence = advances and not is_text and layout.has_common_start and len(layout) > 1
        grid = np.unique(values)
        on_grid = is_sequence and len(grid) <= layout.lengths.max()
        if not (on_grid or is_sequence or _is_crossed(listed.by_time())):
            is_even = advances and not is_text and layout.is_evenly_spaced
            return "unclear" if is_even and self._dependence(layout, name).smooth else None
        depends = any(self._dependence(layout if is_sequence else listed.by_time(), name))
        is_counter = not is_text and _counts(grid)
        # Random outputs do not rise together so often.
        is_regular = _is_crossed(listed.by_time()) or (on_grid and len(layout.gaps) >= 10)
        # A label that no other setting has cannot span the values of a parameter that the study forgot.
        spans_one_setting = any(
            len(set(combined(code, self.setting))) == code.max() + 1 for code in self._labels.values()
        )
        if is_sequence and self._labels and (depends or is_regular or layout.lengths.max() > 2):
            is_date = unreadable.any()
            return "time" if spans_one_setting or is_counter or grid[0] == 0 or is_date else "unclear"
        if depends:
            return "unclear"
        if is_counter and (is_regular or (on_grid and len(layout.gaps) >= 4 and len(grid) > 2)):
            # With few rows the tests above would miss even a plain trend.
            return "replicate" if len(layout.gaps) >= 24 or len(grid) == 2 else "unclear"
        return "unclear" if is_regular and on_grid and grid[0] == 0 else None

    def _dependence(self, layout: Layout, clock: str) -> Dependence:
        return dependence(layout, (self.sheet.lenient_numbers(name)[0] for name in self.roles.others if name != clock))


def _lexical(columns: list[Floats]) -> Floats:
    if len(columns) == 1:
        return columns[0]
    ranks = np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()
    return np.where(np.isnan(columns).any(axis=0), np.nan, ranks)


def _counts(distinct: Floats) -> bool:
    return bool(distinct[0] in (0, 1) and (np.diff(distinct) == 1).all())


def _is_crossed(ordered: Layout, fewest: int = 10) -> bool:
    """Whether each group has each of several values equally often, as a design gives and chance does not."""
    count, length = len(ordered), ordered.lengths[0]
    if (ordered.lengths != length).any():
        return False
    table = ordered.times.reshape(count, length)
    repeats = np.unique(table[0], return_counts=True)[1]
    is_balanced = len(repeats) > 1 and (repeats == repeats[0]).all() and (table == table[0]).all()
    return bool(is_balanced and count > 1 and count * (len(repeats) - 1) >= fewest)


def _unexplained(name: str) -> SwatheError:
    return SwatheError(
        f"'{name}' goes through the same values at each setting, so these rows may be no replicates. If it is the "
        "time, rename it 'step'; if it numbers the replicates, rename it 'replicate'; if it was varied, add it to the "
        "study's parameters; and if it names outputs, give each its own column."
    )

"""From a table that was made elsewhere to swathe's table of runs."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swathe.errors import SwatheError
from swathe.files.tables import Sheet, TableSource, read_sheet
from swathe.models.series import STEPS, SeriesOptions
from swathe.run_tables.agents import model_rows
from swathe.run_tables.exchangeability import BEYOND_CHANCE
from swathe.run_tables.grouping import Runs, counts_up
from swathe.run_tables.layout import Floats, Integers, Layout
from swathe.run_tables.outputs import all_outputs, named_outputs, with_items
from swathe.run_tables.roles import STEP_COUNTER, Roles, codes_of, combined, is_named, names_time, roles_of
from swathe.run_tables.simulators import fixed_inputs, mesa_arguments, refuse_survivors_means
from swathe.run_tables.steps import runs_in
from swathe.run_tables.unfinished import unfinished_runs
from swathe.space.columns import ERROR, OK, ROUND, STATUSES, chosen_in_rounds
from swathe.space.frames import read_settings, to_frame
from swathe.space.keys import setting_keys
from swathe.space.region import Space

log = logging.getLogger(__name__)

SUCCESS = (OK, "success", "successful", "succeeded", "done", "completed", "complete", "finished", "true")
FAILURE = (*STATUSES[1:], "failed", "fail", "failure", "false")


class ImportedRuns(NamedTuple):
    """Each setting's runs are together, and settings are in the order of their first rows."""

    runs: pd.DataFrame
    series: dict[str, list[Any]]


class SortedRuns(NamedTuple):
    """The runs of a sheet, and where its rows went."""

    runs: pd.DataFrame
    sheet: Sheet  # Without any rows of agents.
    layout: Layout
    kept: Integers  # For each run, its number in the layout.
    labels: list[str]  # The columns that tell a setting's runs apart.


def read_runs(
    source: TableSource,
    space: Space,
    outputs: Sequence[str] = (),
    series: SeriesOptions | None = None,
) -> ImportedRuns:
    """Without `outputs`, every other column is one, apart from step counters and bookkeeping."""
    series = series or SeriesOptions()
    named = [name for name in outputs if name not in series.reduce]
    sheet = read_sheet(source, [*space.names, *named], columns=len(space.names) + 1)
    runs, sheet, layout, kept, _ = sort_into_runs(sheet, space, outputs, series)
    histories, succeeded = _on_one_grid(_histories(sheet, layout, series.keep), layout), runs["status"] == OK
    stored = {
        name: [values[run] if ok else None for run, ok in zip(kept, succeeded, strict=True)]
        for name, values in histories.items()
    }
    return ImportedRuns(runs, stored)


def sort_into_runs(sheet: Sheet, space: Space, outputs: Sequence[str], series: SeriesOptions) -> SortedRuns:
    named = [name for name in outputs if name not in series.reduce]
    if not len(sheet):
        raise SwatheError("the table has no rows.")
    rounds = sheet.numbers(ROUND) if chosen_in_rounds(sheet.names, space.inputs) else None
    sheet = sheet if rounds is None else replace(sheet, cells=sheet.cells.drop(columns=ROUND))
    settings = read_settings(sheet, space)
    setting = pd.factorize(setting_keys(settings))[0]
    asked = [*named, *series.needed]
    rows, roles = model_rows(sheet, roles_of(sheet, space, asked), setting, asked)
    sheet = sheet.take(rows) if len(rows) < len(sheet) else sheet
    grouped = runs_in(sheet, roles, setting[rows])
    layout = grouped.layout
    inputs = fixed_inputs(sheet, roles, layout, [sheet.find(name) for name in asked])
    refuse_survivors_means(sheet, roles, layout, space)

    last_rows = layout.rows[layout.lasts]
    finals, setting = sheet.take(last_rows), setting[rows[last_rows]]
    settings = {name: column[rows[last_rows]] for name, column in settings.items()}
    inputs += mesa_arguments(finals, roles, setting, space)
    status, error = _statuses(finals)
    if grouped.clock and not sheet.find("status"):
        _fail_unfinished(status, error, unfinished_runs(sheet, roles, layout, space.names) & (status == OK), finals)
    histories = _histories(sheet, layout, [how.series for how in series.reduce.values()])
    values = named_outputs(finals, named) if outputs else _unnamed_outputs(sheet, finals, roles, grouped, inputs)
    steps = (
        np.split(np.where(np.isnan(layout.times), layout.position, layout.times), layout.firsts[1:])
        if series.reduce
        else []
    )
    values |= {name: np.array([*map(how.apply, histories[how.series], steps)]) for name, how in series.reduce.items()}
    if not values:
        hint = f" To study how long runs last, name the output '{roles.step}'." if roles.step else ""
        raise SwatheError(f"there is no column of numbers beside the parameters, so no output.{hint}")

    seeds = pd.Series(finals.column(roles.seed).to_numpy(object) if roles.seed else [pd.NA] * len(finals))
    runs = to_frame(space, settings).assign(
        **{name: column for name, column in space.with_derived(settings).items() if name in space.derived},
        **{} if rounds is None else {ROUND: rounds[rows[last_rows]]},
        replicate=0,
        seed=pd.to_numeric(seeds, errors="coerce", dtype_backend="numpy_nullable"),
        status=status,
        error=error,
        seconds=finals.numbers("seconds") if finals.find("seconds") else np.nan,
    )
    runs = pd.concat([runs, pd.DataFrame(values).where(pd.Series(status == OK))], axis=1)

    kept = np.flatnonzero(~_repeated(finals, roles, setting, runs[["status", *values]]))
    order = finals.lenient_numbers(roles.netlogo_run)[0] if roles.netlogo_run and not roles.from_nlrx else last_rows
    kept = kept[np.argsort(order[kept], kind="stable")]
    kept = kept[np.argsort(pd.factorize(setting[kept])[0], kind="stable")]
    runs = runs.iloc[kept].reset_index(drop=True)
    runs["replicate"] = runs.groupby(setting[kept]).cumcount()
    return SortedRuns(runs, sheet, layout, kept, roles.labels)


def _statuses(sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
    """Each run's status, and the reason for its failure."""
    if not sheet.find("status"):
        status = np.where(_reports_error(sheet) if sheet.find("error") else np.zeros(len(sheet), bool), ERROR, OK)
    else:
        texts = sheet.texts("status").str.lower()
        if (unknown := ~texts.isin([*SUCCESS, *FAILURE])).any():
            problem = f"is not a status; use {', '.join(STATUSES)}, or rename the column if it is an output."
            raise sheet.complaint("status", unknown.to_numpy(), problem)
        status = np.where(texts.isin(SUCCESS), OK, np.where(texts.isin(STATUSES), texts, ERROR))
    error = np.where(status == OK, "", sheet.texts("error") if sheet.find("error") else "failed")
    return status.astype(object), error.astype(object)


def _reports_error(sheet: Sheet) -> np.ndarray:
    """By a reason, or by true. A number may be a measured error."""
    return sheet.lenient_numbers("error")[1] | (sheet.texts("error").str.lower() == "true").to_numpy(bool)


def _fail_unfinished(status: np.ndarray, error: np.ndarray, unfinished: np.ndarray, finals: Sheet) -> None:
    if unfinished.any():
        status[unfinished], error[unfinished] = ERROR, "unfinished: the experiment was stopped during this run"
        log.warning(
            "The experiment was stopped during its last %s run(s), which count as failed (line %s). If they did "
            "finish, add a column 'status' that says ok.",
            unfinished.sum(),
            ", ".join(map(str, sorted(finals.cells.index[unfinished])[:8])),
        )


def _histories(sheet: Sheet, layout: Layout, names: Sequence[str]) -> dict[str, list[Floats]]:
    if names and (layout.lengths == 1).all():
        raise SwatheError(
            f"the table has one row for each run, so no series; '{names[0]}' needs a row for each step of each run."
        )
    sheet = with_items(sheet, names)
    return {name: np.split(sheet.numbers(name)[layout.rows], layout.firsts[1:]) for name in names}


def _on_one_grid(histories: dict[str, list[Floats]], layout: Layout) -> dict[str, list[Floats]]:
    """The series and their steps. Where runs were measured at different steps, gaps are NaN."""
    times = np.where(np.isnan(layout.times), layout.position, layout.times)
    if not histories or (times == layout.position).all():
        return histories
    inner = np.ones(len(times), bool)
    inner[layout.lasts] = False  # A run's last step is measured whatever the period.
    grid = np.unique(times[inner])
    places, steps = np.searchsorted(grid, times), np.split(times, layout.firsts[1:])
    if (places != layout.position).any() and not (times % 1).any() and len(grid) <= 10 * layout.lengths.max():
        histories = {name: _spread(each, places, layout) for name, each in histories.items()}
        steps = [
            np.append(grid[:place], last) for place, last in zip(places[layout.lasts], times[layout.lasts], strict=True)
        ]
    return histories | {name + STEPS: steps for name in histories}


def _spread(histories: list[Floats], places: np.ndarray, layout: Layout) -> list[Floats]:
    spread = []
    for values, run_places in zip(histories, np.split(places, layout.firsts[1:]), strict=True):
        spread.append(np.full(run_places[-1] + 1, np.nan))
        spread[-1][run_places] = values
    return spread


def _unnamed_outputs(sheet: Sheet, finals: Sheet, roles: Roles, runs: Runs, inputs: list[str]) -> dict[str, Any]:
    if finals.find("error") and np.nan_to_num(finals.lenient_numbers("error")[0][~_reports_error(finals)]).any():
        raise SwatheError("the column 'error' is for the reasons of failures; rename it, or name the other outputs.")
    names = [name for name in roles.others if name not in [*runs.clock, *runs.counters, *inputs, roles.step]]
    names = [name for name in names if not (name == sheet.names[0] and _numbers_the_runs(finals, name))] or names
    counters = [name for name in names if _tells_the_time(sheet, name, runs.clock or [roles.step])]
    return all_outputs(finals, [name for name in names if name not in counters] or counters)


def _numbers_the_runs(finals: Sheet, name: str) -> bool:
    return len(finals) >= BEYOND_CHANCE and counts_up(np.sort(finals.lenient_numbers(name)[0]))


def _tells_the_time(sheet: Sheet, name: str, clock: Sequence[str | None]) -> bool:
    """Such as NetLogo's `ticks` beside `[step]`, or a `time` that is the same in every row."""
    if is_named(name, STEP_COUNTER):
        return True
    if not names_time(name):
        return False
    steps = [codes_of(sheet, column) for column in clock if column] or [np.zeros(len(sheet), np.int64)]
    return bool(combined(*steps, codes_of(sheet, name)).max() == combined(*steps).max())


def _repeated(sheet: Sheet, roles: Roles, setting: Integers, results: pd.DataFrame) -> np.ndarray:
    """Rows that list the same run again. Only a seed or a replicate number can show that."""
    labels = sheet.cells[[name for name in (roles.seed, sheet.find("replicate")) if name]]
    if labels.empty:
        return np.zeros(len(sheet), bool)
    is_labelled = (labels.notna() & (labels != "")).any(axis=1).to_numpy(bool)
    run = combined(setting, *(codes_of(sheet, name) for name in labels))
    repeated = results.assign(replicate=run).duplicated().to_numpy() & is_labelled
    # Where one seed has two results it does not fix the run, and equal results are chance.
    distinct = run[~repeated & is_labelled & (results["status"] == OK).to_numpy()]
    return repeated & pd.Index(distinct).is_unique

"""Runs made elsewhere: a CSV or parquet table, or the table that NetLogo's BehaviorSpace writes."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swathe.columns import ERROR, OK, RUN_COLUMNS, STATUSES
from swathe.errors import SwatheError
from swathe.models.series import SeriesSettings
from swathe.space.frames import read_settings, to_frame
from swathe.space.keys import setting_keys
from swathe.space.region import Space
from swathe.tables import Sheet, TableSource, fold, read_sheet

log = logging.getLogger(__name__)

RUN_NUMBER, STEP = "[run number]", "[step]"
SUCCESS = (OK, "success", "successful", "succeeded", "done", "completed", "complete", "finished", "true")
FAILURE = (*STATUSES[1:], "failed", "fail", "failure", "false")
STEPS = ("step", "tick", "timestep", "time_step")
RUN_LABELS = ("run", "run_id", "runid", "run_number", "iteration", "seed", "replicate")
BOOKKEEPING = ("id", "index", "unnamed:_0", *RUN_LABELS)


class ImportedRuns(NamedTuple):
    """Each setting's runs are together, and settings are in the order of their first rows."""

    runs: pd.DataFrame
    series: dict[str, list[Any]]


def read_runs(
    source: TableSource, space: Space, outputs: Sequence[str] = (), series: SeriesSettings | None = None
) -> ImportedRuns:
    """Without `outputs`, every other column of numbers is one."""
    series = series or SeriesSettings()
    sheet = read_sheet(source, [*space.names, *outputs])
    histories: dict[str, list[Any]] = {}
    if RUN_NUMBER in sheet.names and STEP in sheet.names:
        sheet, histories = _last_steps(sheet, space, series.needed)
    elif series.needed:
        raise SwatheError("only a BehaviorSpace table has series; drop 'series' from the study.")
    else:
        sheet = _final_rows(sheet, space, outputs)
    settings = read_settings(sheet, space)
    values = {name: sheet.numbers(name) for name in outputs or _other_numbers(sheet, space)}
    values |= {name: np.array([*map(how.apply, histories[how.series])]) for name, how in series.reduce.items()}
    if not values:
        raise SwatheError("there is no column of numbers beside the parameters, so no output.")

    status = _statuses(sheet)
    runs = to_frame(space, settings).assign(
        **{name: column for name, column in space.with_derived(settings).items() if name in space.derived},
        replicate=0,
        seed=sheet.texts("seed").to_numpy() if sheet.find("seed") else pd.NA,
        status=status,
        error=np.where(status == OK, "", sheet.texts("error") if sheet.find("error") else "failed"),
        seconds=sheet.numbers("seconds") if sheet.find("seconds") else np.nan,
    )
    runs["seed"] = pd.to_numeric(runs["seed"], errors="coerce", dtype_backend="numpy_nullable")
    runs = pd.concat([runs, pd.DataFrame(values).where(pd.Series(status == OK))], axis=1)

    setting = pd.factorize(setting_keys(settings))[0]
    rows = np.flatnonzero(~_repeated(sheet, setting, runs[list(values)]))
    rows = rows[np.argsort(setting[rows], kind="stable")]
    runs = runs.iloc[rows].reset_index(drop=True)
    runs["replicate"] = runs.groupby(setting[rows]).cumcount()
    return ImportedRuns(runs, {name: [histories[name][row] for row in rows] for name in series.keep})


def _last_steps(sheet: Sheet, space: Space, series: Sequence[str]) -> tuple[Sheet, dict[str, list[Any]]]:
    """BehaviorSpace has a row for each step, and interleaves runs. Its inputs are the columns before the step."""
    own = {sheet.find(name) for name in [*space.names, "seed"]}
    unused = [name for name in sheet.names[1 : sheet.names.index(STEP)] if name not in own]
    for name in unused:
        if sheet.texts(name).nunique() > 1 and "seed" not in name.lower():
            raise SwatheError(f"the experiment also varies '{name}'; add it to the study's parameters.")
    numbers = sheet.numbers(RUN_NUMBER)
    order = np.lexsort([sheet.numbers(STEP), numbers])
    ends = np.flatnonzero(np.diff(numbers[order], append=np.inf))
    histories = {name: np.split(sheet.numbers(name)[order], ends[:-1] + 1) for name in series}
    return Sheet(sheet.cells.iloc[order[ends]].drop(columns=[RUN_NUMBER, *unused]), sheet.delimiter), histories


def _final_rows(sheet: Sheet, space: Space, outputs: Sequence[str]) -> Sheet:
    """Mesa's batch_run and others can write a row for each step, and those are no replicates."""
    declared = {sheet.find(name) for name in [*space.names, *outputs]}
    others = {fold(name): name for name in sheet.names if name not in declared}
    if "agentid" in others:
        raise SwatheError("the table has a row for each agent; keep one for each run, with the model's own reporters.")
    if not (step := next((others[name] for name in STEPS if name in others), None)):
        return sheet
    labels = [sheet.texts(others[name]).to_numpy() for name in RUN_LABELS if name in others]
    steps = pd.Series(sheet.numbers(step))
    runs = steps.groupby([setting_keys(read_settings(sheet, space)), *labels])
    if runs.nunique().max() < 2 or runs.min().nunique() > 1:  # It only says when each run ended.
        return sheet
    if not labels:
        raise SwatheError(
            f"the rows could be runs, or steps of runs. Add a column 'run', or rename '{step}' if it is an output."
        )
    return Sheet(sheet.cells[(steps == runs.transform("max")).to_numpy()], sheet.delimiter)


def _other_numbers(sheet: Sheet, space: Space) -> list[str]:
    taken = {sheet.find(name) for name in [*space.names, *space.derived, *RUN_COLUMNS]}
    others = [name for name in sheet.names if name not in taken and fold(name) not in BOOKKEEPING]
    if sheet.find("error") and np.nan_to_num(sheet.lenient_numbers("error")[0]).any():
        raise SwatheError("the column 'error' is for the reasons of failures; rename it, or name the outputs.")
    numbers = {name: sheet.lenient_numbers(name)[0] for name in others}
    if (first := sheet.names[0]) in ("X", "...1") and first in numbers and (np.diff(numbers[first]) == 1).all():
        del numbers[first]  # R's row numbers.
    # One stray word in a column of numbers is a mistake to report, not a reason to drop the column.
    if skipped := [name for name, values in numbers.items() if not np.isfinite(values).any()]:
        log.warning("The column(s) %s hold no plain number, and are no outputs.", ", ".join(map(repr, skipped)))
    return [name for name in numbers if name not in skipped]


def _statuses(sheet: Sheet) -> np.ndarray:
    if not sheet.find("status"):
        failed = sheet.lenient_numbers("error")[1] if sheet.find("error") else np.zeros(len(sheet), bool)
        return np.where(failed, ERROR, OK).astype(object)
    texts = sheet.texts("status").str.lower()
    if (unknown := ~texts.isin([*SUCCESS, *FAILURE])).any():
        raise sheet.complaint("status", unknown.to_numpy(), f"is not a status; use {', '.join(STATUSES)}.")
    return np.where(texts.isin(SUCCESS), OK, np.where(texts.isin(STATUSES), texts, ERROR))


def _repeated(sheet: Sheet, setting: np.ndarray, outputs: pd.DataFrame) -> np.ndarray:
    """Rows that list the same run again. Only a seed or a replicate number can show that."""
    labels = [sheet.texts(name).to_numpy() for name in ("seed", "replicate") if sheet.find(name)]
    if not labels:
        return np.zeros(len(sheet), bool)
    identity = pd.DataFrame(dict(enumerate([setting, *labels, *outputs.to_numpy().T])))
    return identity.duplicated().to_numpy() & np.any([label != "" for label in labels], axis=0)

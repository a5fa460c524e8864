"""Two tables of runs, as the same outputs and series at the same settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.errors import SwatheError, suggest
from swathe.files.tables import Sheet, fold
from swathe.files.tables.sheet import MISSING
from swathe.models.series import SeriesOptions
from swathe.run_tables.outputs import holds_lists, items_of
from swathe.run_tables.reading import SortedRuns, sort_into_runs
from swathe.run_tables.roles import roles_of
from swathe.schema import at
from swathe.space.columns import OK, ROUND, RUN_COLUMNS, STATUSES
from swathe.space.parameters import Continuous, Levels, Parameter
from swathe.space.region import Space
from swathe.surrogates.features import Floats, Mask
from swathe.verification.outputs.courses import Course, Points, joined_course, unrounded

SIDES = ("reference", "candidate")
MAX_CELLS = 300_000_000  # Runs times steps, over all series.
NO_PARAMETER = "(no parameter)"
ABSENT = ("", "na", "nan")


@dataclass(frozen=True)
class Runs:
    """Those of both sides, the reference's first."""

    candidate: Mask
    settings: pd.DataFrame
    labels: NDArray[Any] | None  # Seeds, or whatever else both tables number their runs by.
    has_seeds: bool
    failed: Mask
    outputs: pd.DataFrame  # Numbers or text.
    series: dict[str, Course]

    def is_binary(self, name: str) -> bool:
        """Whether an output is true or false. Tables and the store hold those as 1 and 0."""
        return name in self.outputs and name not in self.series and set(self.outputs[name].dropna().unique()) <= {0, 1}

    def take(self, rows: NDArray[Any]) -> "Runs":
        series = {name: course._replace(values=course.values[rows]) for name, course in self.series.items()}
        settings, outputs = (table.iloc[rows].reset_index(drop=True) for table in (self.settings, self.outputs))
        labels = self.labels if self.labels is None else self.labels[rows]
        return Runs(self.candidate[rows], settings, labels, self.has_seeds, self.failed[rows], outputs, series)


class _Side:
    def __init__(self, sheet: Sheet, space: Space, outputs: Sequence[str], other: Sheet) -> None:
        lists = {n: _arrays(sheet, n) for n in sheet.names if n not in space.names and _has_lists(sheet, n)}
        self._lists = {n: pd.Series(cells, sheet.cells.index, object) for n, cells in lists.items() if cells}
        lasts = {n: [cell[-1] if len(cell) else np.nan for cell in cells] for n, cells in self._lists.items()}
        sheet = _assigned(sheet, lasts | ({NO_PARAMETER: 0} if NO_PARAMETER in space.names else {}))
        if not outputs and (filled := _gaps_filled(sheet, space, other)):
            outputs = _outputs_in(sort_into_runs(_assigned(sheet, filled), space, (), SeriesOptions()).runs)
        self._sorted: SortedRuns = sort_into_runs(sheet, space, outputs, SeriesOptions())
        self.runs, sheet, layout, kept, self._label_names = self._sorted
        self.outputs = _outputs_in(self.runs)
        self._finals = sheet.take(layout.rows[layout.lasts][kept])
        self.has_steps = bool((layout.lengths > 1).any())

    @property
    def labels(self) -> pd.Series | None:
        """Other than seeds."""
        return self._finals.texts(self._label_names[0]) if self._label_names else None

    def points(self, name: str) -> Points | None:
        """None for an output that is no series."""
        _, sheet, layout, kept, _ = self._sorted
        if (column := sheet.find(name)) in self._lists:
            cells = self._lists[column][self._finals.cells.index].tolist()
            runs = np.repeat(np.arange(len(cells)), lengths := np.array(list(map(len, cells))))
            return Points(
                runs, 1.0 * (np.arange(len(runs)) - (lengths.cumsum() - lengths)[runs]), np.concatenate(cells)
            )
        if not column or not self.has_steps or not pd.api.types.is_numeric_dtype(self.runs[name]):
            return None
        numbers = np.full(len(layout), -1)
        numbers[kept] = np.arange(len(kept))
        listed, steps = numbers[layout.run] >= 0, np.where(np.isnan(layout.times), layout.position, layout.times)
        return Points(numbers[layout.run][listed], steps[listed], sheet.lenient_numbers(name)[0][layout.rows][listed])


def _assigned(sheet: Sheet, columns: Mapping[str, Any]) -> Sheet:
    return replace(sheet, cells=sheet.cells.assign(**columns))


def _outputs_in(runs: pd.DataFrame) -> list[str]:
    return list(runs.columns[runs.columns.get_loc(RUN_COLUMNS[-1]) + 1 :])


def _has_lists(sheet: Sheet, name: str) -> bool:
    column = sheet.column(name)
    return holds_lists(sheet, name) or (
        column.dtype == object and any(isinstance(c, list | np.ndarray) for c in column)
    )


def _arrays(sheet: Sheet, name: str) -> list[Floats]:
    """Empty unless every list holds numbers alone. A number among lists is a series of one step."""
    cells = zip(sheet.column(name), items_of(sheet, name), strict=True)
    try:
        return [np.asarray([c] if isinstance(c, Real) and pd.notna(c) else items, float) for c, items in cells]
    except ValueError:
        return []


def _gaps_filled(sheet: Sheet, space: Space, other: Sheet) -> dict[str, Floats]:
    """A column that always ends in NaN or infinity would pass for no output, whatever the other side has in it."""
    roles, filled = roles_of(sheet, space, ()), {}
    for name in (name for name in roles.others if name not in roles.clocks and other.find(name)):
        values, unreadable = sheet.lenient_numbers(name)
        if unreadable.any() or np.isfinite(values).all():
            continue
        if not np.isnan(values).all() or not other.texts(name).str.lower().isin(MISSING).all():
            filled[name] = np.where(np.isfinite(values), values, 0.5)
    return filled


def read_both(
    sheets: dict[str, Sheet], parameters: Sequence[str] | None, outputs: Sequence[str]
) -> tuple[Runs, list[str]]:
    """With notes. `sheets` has the reference and then the candidate, by what a message calls them."""
    leading, trailing = _around_bookkeeping(next(iter(sheets.values())))
    if parameters is not None or leading or trailing:
        parameters = leading if parameters is None else parameters
        return _read(sheets, parameters, outputs or [n for n in trailing if n not in parameters], bool(outputs))
    try:
        return _read(sheets, [], outputs, bool(outputs))
    except SwatheError:
        if not (alike := [name for name in _designed_columns(*sheets.values()) if name not in outputs]):
            raise
    runs, notes = _read(sheets, alike, outputs, bool(outputs))
    return runs, [f"Taken for parameters, as both tables go through their values alike: {', '.join(alike)}.", *notes]


def _around_bookkeeping(sheet: Sheet) -> tuple[list[str], list[str]]:
    """swathe's own tables have the parameters before their bookkeeping, and the outputs after it."""
    names = sheet.names
    start = names.index(RUN_COLUMNS[0]) if RUN_COLUMNS[0] in names else len(names)
    if tuple(names[start : (end := start + len(RUN_COLUMNS))]) != RUN_COLUMNS:
        return [], []
    return [name for name in names[:start] if name != ROUND], names[end:]


def _designed_columns(reference: Sheet, candidate: Sheet) -> list[str]:
    roles = roles_of(reference, Space({}), ())
    names = [name for name in roles.others if name not in roles.clocks and candidate.find(name)]
    counts = {
        name: [sheet.texts(name).value_counts(normalize=True) for sheet in (reference, candidate)] for name in names
    }
    alike = [
        n for n, (old, new) in counts.items() if 1 < len(old) <= len(reference) / 2 and old.to_dict() == new.to_dict()
    ]
    return alike if len(alike) < len(names) else []


def _read(
    sheets: dict[str, Sheet], parameters: Sequence[str], named: Sequence[str], chosen: bool
) -> tuple[Runs, list[str]]:
    if reserved := [name for name in named if fold(name) in RUN_COLUMNS]:
        raise SwatheError(f"the name '{reserved[0]}' is kept for bookkeeping; rename that column to compare it.")
    declared = {}
    for name in parameters:
        declared[name], sheets = _parameter(sheets, name)
    space = Space(declared or {NO_PARAMETER: Levels((0,))})
    (old_name, old_sheet), (new_name, new_sheet) = sheets.items()
    with at(old_name):
        old = _Side(old_sheet, space, named, new_sheet)
    with at(new_name):
        if new_sheet.find("status") and new_sheet.texts("status").isin(STATUSES[1:]).all():  # None could give outputs.
            new_sheet = _assigned(new_sheet, dict.fromkeys(old.outputs, np.nan))
        if absent := [
            name for name in old.outputs if not new_sheet.find(name.partition("[")[0]) and not new_sheet.find(name)
        ]:
            raise SwatheError(
                f"it has no column '{absent[0]}', which the reference has. {suggest(absent[0], new_sheet.names)} To "
                "compare only some outputs, name them."
            )
        new = _Side(new_sheet, space, old.outputs, old_sheet)
    known = {fold(name) for name in (*old_sheet.names, *space.names)}
    extra = [n for n in roles_of(new_sheet, space, ()).others if fold(n) not in known and not chosen]
    notes = [f"Only the candidate has {', '.join(extra)}, which was not compared."] * bool(extra)

    failed = np.concatenate([side.runs["status"] != OK for side in (old, new)])
    if failed.all():
        raise SwatheError(f"every run of both sides failed, so there is nothing to compare: {old.runs['error'][0]}")
    outputs = pd.DataFrame({name: _output(name, old.runs[name], new.runs[name]) for name in old.outputs})
    series = {}
    for name in old.outputs:
        points = [side.points(name) for side in (old, new)]
        if points[0] and points[1]:
            if course := joined_course(name, points[0], points[1], len(old.runs), failed, notes):
                series[name] = course
                if course.is_cut_short:
                    outputs[name] = course.last_values()
        elif any(points) and not failed[len(old.runs) :].all():
            notes.append(f"Only one table has {name} at every step, so only its last value was compared.")
        elif old.has_steps and not pd.api.types.is_numeric_dtype(outputs[name]):
            notes.append(f"As {name} is text, only its last value was compared.")
    if not named and (passed_over := _passed_over(old_sheet, new_sheet, [*parameters, *old.outputs], old.has_steps)):
        notes.append(f"Not compared, though the tables differ in it: {', '.join(passed_over)}.")
    if sum(course.values.size for course in series.values()) > MAX_CELLS:
        raise SwatheError(f"the series have more than {MAX_CELLS:,} values, which is the limit; record fewer steps.")
    settings = pd.DataFrame({name: _setting(old.runs[name], new.runs[name]) for name in parameters}, range(len(failed)))
    has_seeds = all(side.runs["seed"].notna().all() for side in (old, new))
    labels = [side.runs["seed"] if has_seeds else side.labels for side in (old, new)]
    joined = None if any(part is None for part in labels) else np.concatenate([np.asarray(part) for part in labels])
    return Runs(np.arange(len(failed)) >= len(old.runs), settings, joined, has_seeds, failed, outputs, series), notes


def _passed_over(old: Sheet, new: Sheet, used: Sequence[str], has_steps: bool) -> list[str]:
    """Columns that were taken for bookkeeping or could not be read, and that might yet be results."""
    roles = roles_of(old, Space({}), ())
    known = {fold(name.partition("[")[0]) for name in [*used, "status", "error", "replicate", roles.seed or ""]}
    known |= {fold(name) for name in [*used, *roles.clocks * has_steps]}
    names = [name for name in old.names if fold(name) not in known and new.find(name)]
    return [name for name in names if set(old.texts(name).unique()) != set(new.texts(name).unique())]


def _parameter(sheets: dict[str, Sheet], name: str) -> tuple[Parameter, dict[str, Sheet]]:
    """With the sheets, which spell each of its numbers alike where it mixes numbers and words."""
    columns = {}
    for label, sheet in sheets.items():
        with at(label):
            columns[label] = sheet.lenient_numbers(name)[0]
    if all(np.isfinite(numbers).all() for numbers in columns.values()):
        words = {str(cell).lower() for sheet in sheets.values() for cell in sheet.column(name).unique()}
        return Levels((False, True)) if words <= {"true", "false"} else Continuous("uniform", -np.inf, np.inf), sheets
    levels, respelt = dict[str, str](), {}
    for label, numbers in columns.items():
        texts = sheets[label].texts(name)
        spelt = texts.mask(~np.isnan(numbers), np.char.mod("%.15g", numbers)).mask(texts.str.lower().isin(ABSENT), "NA")
        spellings = {text.casefold(): text for text in spelt.unique()}
        if twin := next((text for text in spelt.unique() if spellings[text.casefold()] != text), None):
            raise SwatheError(
                f"{label}: '{name}' has both '{twin}' and '{spellings[twin.casefold()]}'; spell them alike or apart."
            )
        levels, respelt[label] = spellings | levels, _assigned(sheets[label], {str(sheets[label].find(name)): spelt})
    return Levels(tuple(levels.values())), respelt


def _setting(old: pd.Series, new: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(old):
        new = pd.Series(unrounded(new.to_numpy(), np.unique(old)))
    return pd.concat([old, new], ignore_index=True)


def _output(name: str, old: pd.Series, new: pd.Series) -> pd.Series:
    texts = [not pd.api.types.is_numeric_dtype(side) for side in (old, new)]
    if not any(texts):
        return pd.concat([old, new], ignore_index=True).astype(float)
    if any(not is_text and side.notna().any() for is_text, side in zip(texts, (old, new), strict=True)):
        raise SwatheError(f"'{name}' is text in one table and a number in the other; write it alike in both.")
    return pd.concat([side.astype("string") for side in (old, new)], ignore_index=True)

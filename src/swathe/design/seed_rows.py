"""A user's table of rows for a covering array to begin with: its levels, its gaps and its other columns."""

import csv
import difflib
import io
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.design.coverage import NO_LEVEL, read_codes
from swathe.design.covering.levels import FREE
from swathe.design.covering.problem import Problem
from swathe.errors import SwatheError
from swathe.files.contents import read_text
from swathe.files.tables import Sheet, TableSource, describe_source, fold, parse_sheet, read_sheet
from swathe.files.tables.writing import PARQUET_ENDINGS
from swathe.space.region import Space

log = logging.getLogger(__name__)

TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".tab", ".seed", ".sed", "")
NO_QUANTITY = r"[+-]?(0\d+|\d{16,})"  # As a number, 007 or a long seed would lose digits.


@dataclass(frozen=True)
class SeedRows:
    sheet: Sheet
    codes: dict[str, NDArray[np.int16]]  # Of the rows that are used; `FREE` where the array chooses.
    used: NDArray[np.bool_]  # By row of the sheet.
    altered: NDArray[np.bool_]  # By row of the sheet: it held a value that is no level.
    typed: bool  # Whether the cells came with their types, and not from text.

    @property
    def whole(self) -> bool:
        return bool(self.used.all() and not self.altered.any())

    def cells(self, name: str) -> NDArray[Any]:
        """Of one parameter, as written."""
        texts = self.sheet.texts(name).to_numpy(object) if self.sheet.find(name) else np.full(len(self.used), "")
        return texts[self.used]

    def beside(self, array: pd.DataFrame, *, as_text: bool) -> pd.DataFrame:
        """The array with the table's other columns, in their places. They are empty in new and altered rows."""
        parameter_of = {self.sheet.find(name): name for name in array.columns}
        if not (others := [name for name in self.sheet.names if name not in parameter_of]):
            return array
        kept = {}
        for name in others:
            column = self.sheet.cells[name] if as_text or self.typed else _typed(self.sheet, name)
            if column.dtype.kind in "iub":  # Beside empty cells, these would turn into floats and objects.
                column = column.convert_dtypes()
            kept[name] = column[self.used].reset_index(drop=True)[~self.altered[self.used]].reindex(array.index)
        order = dict.fromkeys([*(parameter_of.get(name, name) for name in self.sheet.names), *array.columns])
        return pd.concat([array, pd.DataFrame(kept)], axis=1)[list(order)]


def read_seed_rows(source: TableSource, space: Space) -> SeedRows:
    """An empty cell, `*` or an absent column may be any level. A PICT model also passes over what no longer fits it."""
    sheet, place = _sheet_of(source, space), describe_source(source)
    absent = _absent_parameters(sheet, space)
    codes = {name: np.full(len(sheet), FREE, np.int16) for name in absent}
    codes |= read_codes(sheet, space, [name for name in space.names if name not in absent])
    altered, gaps = np.zeros(len(sheet), bool), 0
    for name in (name for name in space.names if (codes[name] == NO_LEVEL).any()):
        texts = sheet.texts(name).to_numpy(object)
        for code in space.negatives.get(name, ()):  # PICT matches a negative value without its mark too.
            level = str(space.discrete("extending")[name].values[code]).removeprefix("~").casefold()
            codes[name][(codes[name] == NO_LEVEL) & [text.casefold() == level for text in texts]] = code
        unknown = codes[name] == NO_LEVEL
        codes[name][unknown], gaps = FREE, gaps + int((unknown & (texts == "")).sum())
        if (unknown := unknown & (texts != "")).any():
            if not space.from_pict:
                raise sheet.complaint(name, unknown, "is none of its levels.")
            problem = f"is none of its levels. As in PICT, {unknown.sum():,} such cell(s) get another."
            log.warning("%s: %s", place, sheet.complaint(name, unknown, problem))
            altered |= unknown
    if absent:
        log.warning("%s has no column for %s, so the array chooses those levels.", place, ", ".join(absent))
    if gaps:
        log.warning("%s has %s empty cell(s), whose levels the array chooses.", place, f"{gaps:,}")

    used = np.ones(len(sheet), bool)
    if space.from_pict:
        rules = Problem(space, [])
        if not (used := rules.valid(rules.rows_of(codes))).all():
            lines = ", ".join(map(str, sheet.cells.index[~used][:10])) + ", ..." * bool((~used).sum() > 10)
            log.warning("%s: as in PICT, left out line(s) %s, which break a constraint.", place, lines)
    typed = not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() in PARQUET_ENDINGS
    return SeedRows(sheet, {name: column[used] for name, column in codes.items()}, used, altered, typed)


def _sheet_of(source: TableSource, space: Space) -> Sheet:
    if space.from_pict and isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in TEXT_ENDINGS:
        lines = [] if Path(source).is_dir() else read_text(Path(source)).split("\n")
        if lines and (tabs := lines[0].count("\t")) and not any('"' in line for line in lines):
            # A seeding row may leave off its last cells.
            return parse_sheet("\n".join(line + "\t" * (tabs - line.count("\t")) for line in lines), space.names)
    return read_sheet(source, space.names)


def _absent_parameters(sheet: Sheet, space: Space) -> list[str]:
    columns = {name: sheet.find(name) for name in space.names}
    absent = [name for name, column in columns.items() if column is None]
    spare = {fold(column): column for column in sheet.names if column not in columns.values()}
    if len(absent) == len(columns):
        raise SwatheError(f"no column is named after a parameter, such as '{absent[0]}'.")
    for name in absent:
        if close := difflib.get_close_matches(fold(name), spare, n=1, cutoff=0.8):
            raise SwatheError(
                f"there is no column '{name}'. Did you mean '{spare[close[0]]}'? Rename it, or add an empty '{name}'."
            )
    return absent


def _typed(sheet: Sheet, name: str) -> "pd.Series[Any]":
    """A column of text as numbers or flags, where nothing is lost by it."""
    if not pd.api.types.is_string_dtype(column := sheet.cells[name]):
        return column
    texts = sheet.texts(name)
    try:
        numbers = pd.Series(sheet.numbers(name), texts.index)
    except SwatheError:
        return column
    if numbers.isna().all() or texts.str.fullmatch(NO_QUANTITY).any():
        return column
    if (flags := texts[numbers.notna()].str.lower().isin(["true", "false"])).any():
        return numbers.astype("boolean") if flags.all() else column
    return numbers.astype("Int64") if texts[numbers.notna()].str.fullmatch(r"[+-]?\d+").all() else numbers


def can_replace(path: Path, sheet: Sheet) -> bool:
    """Whether writing the sheet over its file loses nothing but comments and row numbers."""
    if path.suffix.lower() not in TEXT_ENDINGS or path.is_dir():
        return path.suffix.lower() in PARQUET_ENDINGS
    rows = csv.reader(io.StringIO(read_text(path)), delimiter=sheet.delimiter)
    read = {cell for name in sheet.names for cell in (name, *sheet.texts(name).unique())}
    for row in rows:
        cells = [cell.strip() for cell in row]
        if cells and not cells[0].startswith("#") and set(cells[cells[0].isdecimal() :]) - read - {""}:
            return False
    return True

"""A table whose cells may still be text, and the numbers in it."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from swathe.errors import SwatheError, suggest

MISSING = ("", "na", "nan", "-nan", "n/a", "#n/a", "null", "none")
NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"
# A mark that can only be decimal, and the numbers that use the other mark to group thousands.
DECIMAL = {mark: rf"[+-]?(\d*|\d{{1,3}}([{other}]\d{{3}})+)[{mark}]\d+(e[+-]?\d+)?" for mark, other in (".,", ",.")}
# More than four groups are the digits of a fraction, whose point a spreadsheet took for a thousands separator.
GROUPED = {mark: rf"[+-]?[1-9]\d{{0,2}}([{other} ']\d{{3}}){{1,3}}([{mark}]\d+)?" for mark, other in (".,", ",.")}


def fold(name: object) -> str:
    """A name without the differences that typing brings: letter case, and spaces or hyphens for underscores."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def r_name(name: str) -> str:
    """A column's name after R's read.csv, which writes `[step]` as `X.step.`."""
    return ("" if re.match(r"[^\W\d_]|\.(?!\d)", name) else "X") + re.sub(r"[^\w.]", ".", name)


def as_frame(source: Any, columns: Any = None) -> pd.DataFrame:
    """Records, a mapping of columns in which a single value fills its column, or one row."""
    try:
        if isinstance(source, Mapping | pd.Series):
            source = dict(source) if any(map(pd.api.types.is_list_like, dict(source).values())) else [dict(source)]
        return pd.DataFrame(source, columns=columns)
    except ValueError as error:
        raise SwatheError(f"this is no table: {error}") from None


@dataclass
class Sheet:
    """A table whose cells may still be text. Its index holds each row's line number, for messages."""

    cells: pd.DataFrame
    delimiter: str = ","
    expected: Collection[str] = ()  # These are not offered in place of an absent column.
    experiments: tuple[int, ...] = ()  # The first line of each BehaviorSpace experiment in the file.
    cut_off: bool = False  # Whether the file ended within a row.
    runs_ended: bool = False  # Whether the format holds finished runs only.
    whole: "Sheet | None" = None  # The table that these rows are from, which may show the decimal mark.

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, name: str) -> str | None:
        """The column that is meant by `name`."""
        if name in self.cells:
            return name
        columns = [column for column in self.names if fold(column) == fold(name)]
        if len(columns) > 1:
            raise SwatheError(f"the columns '{columns[0]}' and '{columns[1]}' could both be '{name}'; rename one.")
        if not columns and r_name(name) in self.cells and r_name(name) not in self.expected:
            return r_name(name)
        return columns[0] if columns else None

    def take(self, rows: NDArray[Any]) -> "Sheet":
        return replace(self, cells=self.cells.iloc[rows], whole=self if self.whole is None else self.whole)

    def column(self, name: str) -> "pd.Series[Any]":
        column = self.find(name)
        if column is None:
            spare = [other for other in self.names if fold(other) not in map(fold, self.expected)]
            raise SwatheError(f"there is no column '{name}'. {suggest(name, spare) or 'Add one.'}")
        return self.cells[column]

    def texts(self, name: str) -> "pd.Series[str]":
        return self.column(name).astype("string").fillna("")

    def complaint(self, name: str, wrong: NDArray[np.bool_], problem: str) -> SwatheError:
        """An error about the first wrong cell of a column."""
        row = int(np.argmax(wrong))
        return SwatheError(f"line {self.cells.index[row]}, column '{name}': '{self.texts(name).iloc[row]}' {problem}")

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Empty cells, NA and the like are NaN; anything else that is no number is an error."""
        values, unreadable = self.lenient_numbers(name)
        if unreadable.any():
            raise self.complaint(name, unreadable, "is not a plain number.")
        return values

    def lenient_numbers(self, name: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The numbers, with true and false as 1 and 0, and which cells hold something else."""
        if pd.api.types.is_numeric_dtype(column := self.column(name)):
            return column.to_numpy(float, na_value=np.nan), np.zeros(len(self), bool)
        if self.delimiter == ",":  # Beside other delimiters, a point may group thousands.
            with suppress(pa.ArrowInvalid):
                return np.array(pa.array(self.texts(name)).cast(pa.float64())), np.zeros(len(self), bool)
        codes, distinct = pd.factorize(self.texts(name))
        texts = _tidy(pd.Series(distinct)).replace({"true": "1", "false": "0"})
        if self.delimiter != "," or texts.str.contains(",", regex=False).any():
            texts = self._with_decimal_points(name, texts, codes)
        readable = texts.str.fullmatch(NUMBER)
        values = pa.array(texts.where(readable, "nan")).cast(pa.float64()).to_numpy(zero_copy_only=False)
        return values[codes], ~(readable | texts.isin(MISSING)).to_numpy(bool)[codes]

    def _with_decimal_points(self, name: str, texts: "pd.Series[str]", codes: NDArray[Any]) -> "pd.Series[str]":
        marks = _decimal_marks(texts) or self._table_marks
        usual = "," if self.delimiter == ";" else "."
        mark = next(iter(marks)) if len(marks) == 1 else usual
        grouped = texts.str.fullmatch(GROUPED[mark])
        if len(marks) != 1 and (unsure := grouped & texts.str.fullmatch(r"[+-]?\d+[.,]\d+")).any():
            problem = "could have a decimal mark or a thousands separator; save numbers without grouping, with a point."
            raise self.complaint(name, unsure.to_numpy(bool)[codes], problem)
        texts = texts.mask(grouped, texts.str.replace(rf"[^\d{mark}+-]", "", regex=True))
        return texts.str.replace(",", ".") if mark == "," else texts

    @cached_property
    def _table_marks(self) -> set[str]:
        if self.whole is not None:
            return self.whole._table_marks
        columns = (self.texts(name) for name in self.names if not pd.api.types.is_numeric_dtype(self.cells[name]))
        return {mark for column in columns for mark in _decimal_marks(_tidy(column.drop_duplicates()))}


def _tidy(texts: "pd.Series[str]") -> "pd.Series[str]":
    return texts.str.lower().str.replace("\u2212", "-").str.replace("[\u00a0\u202f]", " ", regex=True)


def _decimal_marks(texts: "pd.Series[str]") -> set[str]:
    """The marks that some cell proves to be decimal: 0,5 does, and 1,234 does not."""
    unsure = texts.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    return {mark for mark, pattern in DECIMAL.items() if (texts.str.fullmatch(pattern) & ~unsure).any()}

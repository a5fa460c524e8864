"""Tables as people save them, in and out: parquet, or text with commas, semicolons or tabs."""

import csv
import io
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from swathe.errors import SwatheError, suggest
from swathe.files import read_text, replacing

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]
DELIMITERS = ",;\t|"
HEADER_WITHIN = 1000  # Lines. ACTS writes a comment for each parameter above its header.
MISSING = ("", "na", "nan", "-nan", "n/a", "#n/a", "null", "none")
NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"
# A mark that can only be decimal, and the numbers that use the other mark to group thousands.
DECIMAL = {mark: rf"[+-]?(\d*|\d{{1,3}}([{other}]\d{{3}})+)[{mark}]\d+(e[+-]?\d+)?" for mark, other in (".,", ",.")}
GROUPED = {mark: rf"[+-]?[1-9]\d{{0,2}}([{other} ']\d{{3}})+([{mark}]\d+)?" for mark, other in (".,", ",.")}


def fold(name: object) -> str:
    """A name without the differences that typing brings: letter case, and spaces or hyphens for underscores."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


@dataclass
class Sheet:
    """A table whose cells may still be text. Its index holds each row's line number, for messages."""

    cells: pd.DataFrame
    delimiter: str = ","
    expected: Collection[str] = ()  # These are not offered in place of an absent column.

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, name: str) -> str | None:
        """The column that is meant by `name`."""
        found = [name] if name in self.names else [column for column in self.names if fold(column) == fold(name)]
        if len(found) > 1:
            raise SwatheError(f"the columns '{found[0]}' and '{found[1]}' could both be '{name}'; rename one.")
        return found[0] if found else None

    def column(self, name: str) -> "pd.Series[Any]":
        found = self.find(name)
        if found is None:
            spare = [own for own in self.names if fold(own) not in map(fold, self.expected)]
            raise SwatheError(f"there is no column '{name}'. {suggest(name, spare) or 'Add one.'}")
        return self.cells[found]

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
        columns = (self.texts(name) for name in self.names if not pd.api.types.is_numeric_dtype(self.cells[name]))
        return {mark for column in columns for mark in _decimal_marks(_tidy(column.drop_duplicates()))}


def _tidy(texts: "pd.Series[str]") -> "pd.Series[str]":
    return texts.str.lower().str.replace("\u2212", "-").str.replace("[\u00a0\u202f]", " ", regex=True)


def _decimal_marks(texts: "pd.Series[str]") -> set[str]:
    """The marks that some cell proves to be decimal: 0,5 does, and 1,234 does not."""
    unsure = texts.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    return {mark for mark, pattern in DECIMAL.items() if (texts.str.fullmatch(pattern) & ~unsure).any()}


def describe_source(source: TableSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "table"


def _as_frame(source: Any) -> pd.DataFrame:
    """Records, a mapping of columns in which a single value fills its column, or one row."""
    try:
        if isinstance(source, Mapping | pd.Series):
            return pd.DataFrame(dict(source), index=None if any(map(np.ndim, dict(source).values())) else [0])
        return pd.DataFrame(source)
    except ValueError as error:
        raise SwatheError(f"this is no table: {error}") from None


def read_sheet(source: TableSource, expected: Collection[str]) -> Sheet:
    """Read a table. Its header is the first line that has the most of the `expected` names."""
    if not isinstance(source, str | os.PathLike):
        source = _as_frame(source)
    else:
        source = Path(source)
        if source.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise SwatheError("spreadsheet files are not read; save the sheet as CSV.")
        if source.suffix.lower() not in (".parquet", ".pq") and not source.is_dir():
            return parse_sheet(read_text(source), expected)
        try:
            source = pd.read_parquet(source)
        except (OSError, pa.ArrowException) as error:
            raise SwatheError(f"cannot be read as parquet: {error}") from None
    if labels := [name for name in source.index.names if name is not None and name not in source]:
        source = source.reset_index(labels)
    return Sheet(source.rename(columns=str).set_axis(range(1, len(source) + 1)), expected=expected)


def parse_sheet(text: str, expected: Collection[str] = (), first_line: int = 1) -> Sheet:
    """As `read_sheet`. With no names to expect, the header is the line above the first that has a number."""
    stream = io.StringIO(text, newline=None)
    lines = list(islice(stream, HEADER_WITHIN))
    line, delimiter, header = _named_header(lines, expected) if expected else _unnamed_header(lines)
    for name in header:
        if name and header.count(name) > 1:
            raise SwatheError(f"line {line + 1}: there are two columns named '{name}'.")
    body = "".join(lines[line + 1 :]) + stream.read()
    cells = _read_cells(body, delimiter, len(header), first_line=first_line + line + 1).set_axis(header, axis=1)
    cells = cells.loc[(cells != "").any(axis=1) & (cells != header).any(axis=1), [bool(name) for name in header]]
    if cells.empty:
        raise SwatheError("the table has no rows below its header.")
    return Sheet(cells, delimiter, expected)


def _read_cells(body: str, delimiter: str, width: int, first_line: int) -> pd.DataFrame:
    skipped: list[int] = []
    uneven: list[Any] = []

    def on_uneven_row(row: Any) -> str:
        skipped.append(row.number - 1)
        if row.text.strip(f" \t{delimiter}\x1a") and not row.text.startswith("#"):
            uneven.append(row)
        return "error" if uneven else "skip"

    names = [str(n) for n in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(body.encode() or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not uneven:
            raise SwatheError(f"cannot be read as a table: {error}") from None
        row = uneven[0]
        raise SwatheError(
            f"line {first_line + row.number - 1} has {row.actual_columns} cell(s), but the header has {width}: "
            f"'{row.text[:60]}'. Name every column, remove the line, or quote cells that hold a '{delimiter}'."
        ) from None
    lines = first_line + np.delete(np.arange(len(table) + len(skipped)), skipped)
    return pd.DataFrame({name: table[name].to_pandas().str.strip() for name in names}).set_axis(lines)


def cells_of(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _splits(line: str) -> Iterator[tuple[str, list[str]]]:
    return ((delimiter, cells_of(line, delimiter)) for delimiter in DELIMITERS)


def _named_header(lines: list[str], expected: Collection[str]) -> tuple[int, str, list[str]]:
    wanted, best, found = set(map(fold, expected)), 0, None
    commented = [(number, line[1:]) for number, line in enumerate(lines) if line.startswith("#")]  # As numpy writes it.
    for number, line in [*enumerate(lines), *commented]:
        for delimiter, cells in _splits(line):
            if (matches := len(wanted & set(map(fold, cells)))) > best:
                best, found = matches, (number, delimiter, cells)
        if best == len(wanted):
            break
    if found is None:
        raise SwatheError(
            f"no line names the columns ({', '.join(list(expected)[:5])}); add a header, with commas, semicolons or "
            "tabs between the names."
        )
    return found


def _unnamed_header(lines: list[str]) -> tuple[int, str, list[str]]:
    header = None
    for number, line in enumerate(lines):
        if not line.strip() or line.startswith("#"):
            continue
        cells = cells_of(line, header[1]) if header else []
        if header and any(re.fullmatch(f"{NUMBER}|nan", cell.lower().replace(",", ".")) for cell in cells):
            return header
        header = (number, *max(_splits(line), key=lambda split: len(split[1])))
    raise SwatheError("found no header line with a line of numbers below it.")


def write_table(table: pd.DataFrame, path: Path | None, inputs: Collection[Path | None] = ()) -> None:
    """Parquet or CSV, by the file's ending; with no path, CSV on standard output. It never replaces an input."""
    if path and path.resolve() in (source.resolve() for source in inputs if source):
        raise SwatheError(f"{path} is one of the inputs and would be lost; write to another file.")
    if path is None:
        _write_text(table, sys.stdout.buffer, ",")
        return
    with replacing(path) as draft:
        if path.suffix.lower() in (".parquet", ".pq"):
            table.to_parquet(draft, index=False)
        else:
            _write_text(table, draft, "\t" if path.suffix.lower() == ".tsv" else ",")


def _write_text(table: pd.DataFrame, target: Any, delimiter: str) -> None:
    cells = {guard_text(str(name)): _guarded(column) for name, column in table.items()}
    options = pyarrow.csv.WriteOptions(
        delimiter=delimiter, quoting_header=_quoting(cells), quoting_style=_quoting_of(cells)
    )
    pyarrow.csv.write_csv(pa.Table.from_pandas(pd.DataFrame(cells), preserve_index=False), target, options)


def guard_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = len(text) > 1 and text[0] in "=+-@\t\r" and not re.fullmatch(NUMBER, text.lower())
    return f"'{text}" if risky else text


def unguard_text(text: str) -> str:
    return text[1:] if guard_text(text[1:]) == text else text


def _guarded(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.map({text: guard_text(str(text)) for text in column.dropna().unique()}).astype("string")


def _quoting(texts: Collection[str]) -> str:
    """Arrow quotes all text or none."""
    return "needed" if any(re.search(r'[",\t\r\n]|^$', text) for text in texts) else "none"


def _quoting_of(cells: dict[str, "pd.Series[Any]"]) -> str:
    return _quoting(
        [text for column in cells.values() if column.dtype == "string" for text in column.dropna().unique()]
    )

"""The cells of a table that is text, with commas, semicolons, tabs, bars or blanks between them."""

import csv
import io
import logging
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from swathe.errors import SwatheError, counted
from swathe.files.tables import headers
from swathe.files.tables.headers import DELIMITERS, QUOTED_NAMES, SPACES, Header, best_header, cells_of, first_lines
from swathe.files.tables.sheet import Sheet

log = logging.getLogger(__name__)

WRAPPED_LINE = r'"(?:[^",;\t]|"")*+[,;\t](?:[^"]|"")*+"([,;\t])*\s*'


def parse_sheet(text: str, expected: Collection[str] = (), first_line: int = 1) -> Sheet:
    """As `read_sheet`. With no names to expect, the header is the line above the first that has a number."""
    lines = first_lines(text)
    if not (header := best_header(lines, expected) if expected else headers.unnamed_header(lines)):
        raise SwatheError(
            f"no line names the columns ({', '.join(list(expected)[:5])}); add a header, with commas, semicolons, tabs "
            "or spaces between the names."
        )
    cells = _without_copies(cells_below(header, text, first_line), first_line + header.line)
    if cells.empty:
        raise SwatheError("the table has no rows below its header.")
    return Sheet(cells, "," if header.delimiter == SPACES else header.delimiter, expected)


def cells_below(header: Header, text: str, first_line: int) -> pd.DataFrame:
    """The named columns, without empty rows and repeats of the header."""
    text = re.sub("\r\n?", "\n", text) if "\r" in text else text
    heading, body = [*text.split("\n", header.line + 1), ""][header.line : header.line + 2]
    names, delimiter, first_line = header.names, header.delimiter, first_line + header.line + 1
    if heading.startswith('"') and '\\"' in body and re.search(rf'\\"[^"\n{delimiter}]', body):
        body = body.replace('\\"', '""')  # As R's write.table escapes a quote.
    if delimiter == SPACES:
        heading, body = heading.strip(), _single_spaced(body, heading)
    if "\ufeff" in body:  # Each of several joined files brings its own byte order mark.
        body = body.replace("\n\ufeff", "\n")
    start = re.search(rf"^(?!#).*[^\s{delimiter}].*", body, re.MULTILINE)
    row = start[0] if start else ""
    spare = max(len(_split(row, delimiter)) - len(names), 0)
    try:
        cells = _read_cells(body, delimiter, len(names), first_line, heading)
    except SwatheError as uneven:
        try:
            cells = _read_cells(body, delimiter, len(names) + spare, first_line, heading)
        except SwatheError:
            raise uneven from None
        if spare == 1 and _has_row_names(cells, delimiter, row):
            names = ["", *names]
        elif (cells.iloc[:, -spare:] == "").all(axis=None):
            names = [*names, *[""] * spare]
        else:
            raise
    cells = cells.set_axis(names, axis=1)
    if not (is_data := (cells != "").any(axis=1) & (cells != names).any(axis=1)).all():
        cells = cells.loc[is_data]
    unnamed = [place for place, name in enumerate(names) if place and not name and (cells.iloc[:, place] != "").any()]
    if unnamed := [place for place in unnamed if any(names[:place])]:
        log.warning("Column %s has no name in the header, and is left out.", ", ".join(str(n + 1) for n in unnamed))
    return cells.loc[:, [bool(name) for name in names]]


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), [])


def _single_spaced(body: str, heading: str) -> str:
    if re.fullmatch(QUOTED_NAMES, heading):
        spare = len(_split(body.partition("\n")[0], SPACES)) - len(cells_of(heading, SPACES))
        if spare in (0, 1):  # From R, where two blanks have an empty cell between them.
            return body
    if '"' in body:
        return "\n".join(" ".join(re.findall(r'"(?:[^"]|"")*"|\S+', line)) for line in body.split("\n"))
    return "\n".join(" ".join(line.split()) for line in body.split("\n"))


def _has_row_names(cells: pd.DataFrame, delimiter: str, first_row: str) -> bool:
    """R's write.table gives the column of row names no heading."""
    cells = cells[(cells != "").any(axis=1)]
    labels = cells.iloc[:, 0]
    if (labels == "").any() or ((cells.iloc[:, -1] == "").all() and delimiter != SPACES):
        return False
    if first_row.startswith('"') and labels.is_unique:
        return True
    # Among commas, the cell too many could be the fraction of a number with a decimal comma.
    if delimiter == "," and not any(cells[name].str.contains(".", regex=False).any() for name in cells):
        return False
    if not labels.str.fullmatch(r"\d{1,15}").all():
        return False
    numbers = labels.to_numpy(np.int64)
    restarts = (numbers == 1) & (len(set(numbers)) > 1)  # Where tables were appended.
    counts_up = ((np.diff(numbers) == 1) | restarts[1:]).all() and numbers[0] <= 1
    return bool(counts_up or (delimiter != "," and labels.is_unique and len(labels) > 2))


def _without_copies(cells: pd.DataFrame, line: int) -> pd.DataFrame:
    repeated = cells.columns.duplicated()
    for name in cells.columns[repeated]:
        if not cells[name].eq(cells[name].iloc[:, 0], axis=0).all(axis=None):
            raise SwatheError(f"line {line}: there are two columns named '{name}'.")
    return cells.loc[:, ~repeated]


def _read_cells(body: str, delimiter: str, width: int, first_line: int, heading: str) -> pd.DataFrame:
    skipped: list[int] = []
    uneven: list[Any] = []

    def on_uneven_row(row: Any) -> str:
        skipped.append(row.number - 1)
        is_header = row.text.split() == heading.split()
        if row.text.strip(f" \t{delimiter}\x1a") and not row.text.startswith("#") and not is_header:
            uneven.append(row)
        return "error" if uneven else "skip"

    if heading.startswith(("#", "%")):  # Its repeats would not equal the names, which have lost this mark.
        body = body.replace(f"\n{' '.join(heading.split())}\n", "\n\n")
    names = [str(n) for n in range(width)]
    parsing = {"delimiter": delimiter, "newlines_in_values": True, "ignore_empty_lines": False}
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(body.encode() or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(**parsing, invalid_row_handler=on_uneven_row),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not uneven:
            raise SwatheError(f"cannot be read as a table: {error}") from None
        row = uneven[0]
        raise SwatheError(
            f"line {first_line + row.number - 1} has {counted(row.actual_columns, 'cell')}, but the header "
            f"has {width}: "
            f"'{row.text[:60]}'. Name every column, remove the line, or quote cells that hold a '{delimiter}'."
        ) from None
    lines = first_line + np.delete(np.arange(len(table) + len(skipped)), skipped)
    return pd.DataFrame({name: table[name].to_pandas().str.strip() for name in names}).set_axis(lines)


def ragged_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    """For layouts whose rows differ in length."""
    try:
        yield from csv.reader(io.StringIO(text), delimiter=delimiter)
    except csv.Error as error:
        raise SwatheError(f"cannot be read as a table: {error}.") from None


def with_outer_quotes(line: str) -> str:
    """LibreOffice, taking a line of quoted cells for one cell, drops its first quote and its last."""
    if re.match(r'[^"]*[^",;]"[,;]|"[,;]"', line):
        line = f'"{line}'
        return f'{line}"' if line.count('"') % 2 else line
    return line


def unwrapped(text: str, expected: Collection[str]) -> str:
    """A spreadsheet that expects another delimiter takes each line for one cell, and saves it quoted or padded."""
    lines = first_lines(text)
    if quoted := next(filter(None, (re.fullmatch(WRAPPED_LINE, line) for line in lines)), None):
        outer = quoted[1] or ";"
        inner = [with_outer_quotes(next(iter(cells_of(line, outer)), "")) for line in lines]
        before, after = best_header(lines, expected), best_header(inner, expected)
        if after and after.delimiter != SPACES and after.matches > (before.matches if before else 0):
            return "\n".join(with_outer_quotes(outer.join(row).rstrip(outer)) for row in ragged_rows(text, outer))
    if (header := best_header(lines, expected)) and header.delimiter in DELIMITERS:
        padding = lines[header.line].rstrip("\n")[-1]
        if padding in ",;" and padding != header.delimiter:
            return re.sub(rf"(?<!{padding}){padding}+$", "", text, flags=re.MULTILINE)
    return text

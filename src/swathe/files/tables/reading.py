"""From a file or an object in memory to a sheet."""

import bz2
import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.errors import SwatheError
from swathe.files.atomic import read_text
from swathe.files.tables.behaviorspace import is_behaviorspace, parse_experiments, with_plain_values
from swathe.files.tables.headers import best_header, cells_of, first_lines
from swathe.files.tables.json_tables import is_json, parse_json
from swathe.files.tables.sheet import Sheet, fold
from swathe.files.tables.text import parse_sheet, unwrapped
from swathe.files.tables.workbooks import WORKBOOKS, sheet_texts
from swathe.schema import at

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def describe_source(source: TableSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "table"


def read_sheet(source: TableSource, expected: Collection[str], *, columns: int = 0) -> Sheet:
    """Read a table. Its header is the first line that has the most of the `expected` names.

    Of a workbook's sheets, those with fewer than `columns` columns are passed over.
    """
    if not isinstance(source, str | os.PathLike):
        return with_plain_values(_from_frame(_as_frame(source), expected))
    path = Path(source)
    if path.suffix.lower() in WORKBOOKS:
        sheet = _from_workbook(path, expected, columns)
    elif path.suffix.lower() in (".parquet", ".pq") or path.is_dir():
        try:
            sheet = _from_frame(pd.read_parquet(path), expected)
        except (OSError, pa.ArrowException) as error:
            raise SwatheError(f"cannot be read as parquet: {error}") from None
    else:
        text = _unpacked(path) if path.suffix.lower() in OPENERS else read_text(path)
        sheet = _from_frame(parse_json(text), expected) if is_json(text) else _from_text(text, expected)
    return with_plain_values(sheet)


def _as_frame(source: Any) -> pd.DataFrame:
    """Records, a mapping of columns in which a single value fills its column, or one row."""
    try:
        if isinstance(source, Mapping | pd.Series):
            return pd.DataFrame(dict(source), index=None if any(map(np.ndim, dict(source).values())) else [0])
        return pd.DataFrame(source)
    except ValueError as error:
        raise SwatheError(f"this is no table: {error}") from None


def _from_frame(frame: pd.DataFrame, expected: Collection[str]) -> Sheet:
    if labels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(labels)
    frame = frame.rename(columns=str).set_axis(range(1, len(frame) + 1))
    if frame.columns.has_duplicates:
        raise SwatheError(f"there are two columns named '{frame.columns[frame.columns.duplicated()][0]}'.")
    return Sheet(frame, expected=expected)


def _from_text(text: str, expected: Collection[str]) -> Sheet:
    if is_behaviorspace(text):
        return parse_experiments(text, expected)
    return parse_sheet(unwrapped(text, expected) if expected else text, expected)


def _from_workbook(path: Path, expected: Collection[str], columns: int) -> Sheet:
    texts = sheet_texts(path)
    if not texts:
        raise SwatheError("the workbook has no sheet with anything in it.")
    ranks = {name: _rank(text, expected, columns) for name, text in texts.items()}
    first, *rivals = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if rivals and (ranks[first][0] or not expected):
        raise SwatheError(f"the sheets '{first}' and '{rivals[0]}' could both be the table; hide all sheets but one.")
    with at(f"sheet '{first}'"):
        return _from_text(texts[first], expected or _first_full_row(texts[first]))


def _rank(text: str, expected: Collection[str], columns: int) -> tuple[int, bool]:
    lines = first_lines(text)
    if is_behaviorspace(text):  # Its spreadsheet form has the names down the side.
        return sum(fold(name) in fold("".join(lines)) for name in expected), True
    header = best_header(lines, expected)
    return (header.matches, sum(map(bool, header.names)) >= columns) if header else (0, False)


def _first_full_row(text: str) -> list[str]:
    return max((list(filter(None, cells_of(line, ","))) for line in first_lines(text)), key=len)


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise SwatheError(f"the archive holds {len(names)} files; unpack it, and name the table's file.")
        return archive.open(names[0])


OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": _only_member,
}


def _unpacked(path: Path) -> str:
    if Path(path.stem).suffix.lower() in (".tar", ".parquet", *WORKBOOKS):
        raise SwatheError("only text is read from a compressed file; unpack it, and name the table's file.")
    try:
        with OPENERS[path.suffix.lower()](path) as file:
            return file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SwatheError("this is not UTF-8 text; save it with the encoding UTF-8.") from None
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise SwatheError(f"cannot be unpacked: {error}.") from None

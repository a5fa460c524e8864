"""From a file or an object in memory to a sheet."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from swathe.errors import SwatheError
from swathe.files.contents import read_text
from swathe.files.tables.behaviorspace import is_behaviorspace, parse_experiments, with_plain_values
from swathe.files.tables.headers import best_header, first_lines
from swathe.files.tables.json_tables import JSON_START, parse_json
from swathe.files.tables.sheet import Sheet, as_frame, fold
from swathe.files.tables.text import parse_sheet, unwrapped
from swathe.files.tables.workbooks import WORKBOOKS, sheet_texts
from swathe.files.tables.writing import PARQUET_ENDINGS
from swathe.schema import at

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def describe_source(source: TableSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "table"


def read_sheet(source: TableSource, expected: Collection[str], *, columns: int = 0) -> Sheet:
    """Read a table. Its header is the first line that has the most of the `expected` names.

    Of a workbook's sheets, those with fewer than `columns` columns are passed over.
    """
    if not isinstance(source, str | os.PathLike):
        return with_plain_values(_from_frame(as_frame(source), expected))
    path = Path(source)
    if path.suffix.lower() in WORKBOOKS:
        sheet = _from_workbook(path, expected, columns)
    elif path.suffix.lower() in PARQUET_ENDINGS or path.is_dir():
        try:
            sheet = _from_frame(pd.read_parquet(path), expected)
        except (OSError, pa.ArrowException) as error:
            raise SwatheError(f"cannot be read as parquet: {error}") from None
    else:
        text = read_text(path)
        sheet = _from_frame(parse_json(text), expected) if JSON_START.match(text) else _from_text(text, expected)
    return with_plain_values(sheet)


def _from_frame(frame: pd.DataFrame, expected: Collection[str]) -> Sheet:
    if labels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(labels)
    frame = frame.rename(columns=str).set_axis(range(1, len(frame) + 1))
    if frame.columns.has_duplicates:
        raise SwatheError(f"there are two columns named '{frame.columns[frame.columns.duplicated()][0]}'.")
    return Sheet(frame.infer_objects(), expected=expected)


def _from_text(text: str, expected: Collection[str]) -> Sheet:
    if is_behaviorspace(text):
        return parse_experiments(text, expected)
    return parse_sheet(unwrapped(text, expected), expected)


def _from_workbook(path: Path, expected: Collection[str], columns: int) -> Sheet:
    texts = sheet_texts(path)
    ranks = {name: _rank(text, expected, columns) for name, text in texts.items()}
    first, *rivals = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if rivals and ranks[first][0]:
        raise SwatheError(f"the sheets '{first}' and '{rivals[0]}' could both be the table; hide all sheets but one.")
    with at(f"sheet '{first}'"):
        return _from_text(texts[first], expected)


def _rank(text: str, expected: Collection[str], columns: int) -> tuple[int, bool]:
    lines = first_lines(text)
    if is_behaviorspace(text):  # Its spreadsheet form has the names down the side.
        return sum(fold(name) in fold("".join(lines)) for name in expected), True
    header = best_header(lines, expected)
    return (header.matches, sum(map(bool, header.names)) >= columns) if header else (0, False)

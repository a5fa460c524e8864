"""Writing tables, with text that a spreadsheet cannot take for a formula."""

import re
import sys
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from swathe.errors import SwatheError
from swathe.files.atomic import replacing
from swathe.files.tables.sheet import NUMBER

PARQUET_ENDINGS = (".parquet", ".pq")
BLOCK_ROWS = 2**14


def write_table(table: pd.DataFrame, path: Path | None, inputs: Collection[Path | None] = ()) -> None:
    """Parquet or CSV, by the file's ending; with no path, CSV on standard output. It never replaces an input."""
    if path and path.resolve() in (source.resolve() for source in inputs if source):
        raise SwatheError(f"{path} is one of the inputs and would be lost; write to another file.")
    if path is None:
        _write_text(table, sys.stdout.buffer, ",")
        return
    with replacing(path) as draft:
        if path.suffix.lower() in PARQUET_ENDINGS:
            table.to_parquet(draft, index=False)
        else:
            with draft.open("wb") as file:
                _write_text(table, file, "\t" if path.suffix.lower() == ".tsv" else ",")


def _write_text(table: pd.DataFrame, target: Any, delimiter: str) -> None:
    cells = {guard_text(str(name)): _guarded(column) for name, column in table.items()}
    texts = [text for cell in cells.values() if cell.type == pa.string() for text in cell.unique().drop_null().tolist()]
    quoting = {"quoting_header": _quoting(cells), "quoting_style": _quoting(texts)}
    whole = pa.table(cells)

    def block(start: int) -> pa.Buffer:
        options = pyarrow.csv.WriteOptions(include_header=not start, delimiter=delimiter, **quoting)
        pyarrow.csv.write_csv(whole[start : start + BLOCK_ROWS], text := pa.BufferOutputStream(), options)
        return text.getvalue()

    with ThreadPoolExecutor(pa.cpu_count()) as threads:  # Printing numbers takes longer than predicting them.
        target.writelines(threads.map(block, range(0, len(whole) or 1, BLOCK_ROWS)))


def guard_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = len(text) > 1 and text[0] in "=+-@\t\r" and not re.fullmatch(NUMBER, text.lower())
    return f"'{text}" if risky else text


def unguard_text(text: str) -> str:
    return text[1:] if guard_text(text[1:]) == text else text


def _guarded(column: "pd.Series[Any]") -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column)
    positions, distinct = pd.factorize(column)
    return pa.array([guard_text(str(text)) for text in distinct], pa.string()).take(
        pa.array(positions, mask=positions < 0)
    )


def _quoting(texts: Collection[str]) -> str:
    """Arrow quotes all text or none."""
    return "needed" if any(re.search(r'[",\t\r\n]|^$', text) for text in texts) else "none"

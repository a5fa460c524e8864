"""The sheets of an Excel or OpenDocument workbook, each as the text that saving it as CSV would give."""

import csv
import io
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError
from swathe.files.tables.text import with_outer_quotes

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def sheet_texts(path: Path) -> dict[str, str]:
    """Hidden and empty sheets are passed over. Numbers keep all their digits, whatever their cells show."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            texts = {
                sheet.name: _as_text(_cells(workbook, sheet.name, merges=path.suffix.lower() != ".ods"))
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
            }
    except (CalamineError, OSError) as error:
        raise SwatheError(f"cannot be read as a workbook: {error}") from None
    if not (texts := {name: text for name, text in texts.items() if text.strip(",\n")}):
        raise SwatheError("the workbook has no sheet with anything in it.")
    return texts


def _cells(workbook: Any, name: str, *, merges: bool) -> list[list[str]]:
    """Cells that are merged down a column, as pandas writes an index, all hold the value."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=merges)
    rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1] if left == right else ():
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _cell_text(cell: object) -> str:
    # A line break within a cell would put the rows' numbers out of step with the lines'.
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).splitlines())


def _as_text(rows: list[list[str]]) -> str:
    if all(len(row) == 1 for row in rows):  # Whole lines, from a file that was opened with the wrong delimiter.
        return "\n".join(with_outer_quotes(row[0]) for row in rows)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()

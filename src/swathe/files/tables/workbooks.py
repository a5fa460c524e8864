"""The sheets of an Excel or OpenDocument workbook, each as the text that saving it as CSV would give."""

import csv
import io
from pathlib import Path

from swathe.errors import SwatheError
from swathe.files.tables.text import with_outer_quotes

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def sheet_texts(path: Path) -> dict[str, str]:
    """Hidden and empty sheets are passed over. Numbers keep all their digits, whatever their cells show."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = {
                sheet.name: workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
            }
    except (CalamineError, OSError) as error:
        raise SwatheError(f"cannot be read as a workbook: {error}") from None
    texts = {name: _as_text([list(map(_cell_text, row)) for row in rows]) for name, rows in sheets.items()}
    return {name: text for name, text in texts.items() if text.strip(",\n")}


def _cell_text(cell: object) -> str:
    # A line break within a cell would put the rows' numbers out of step with the lines'.
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).splitlines())


def _as_text(rows: list[list[str]]) -> str:
    if all(len(row) == 1 for row in rows):  # Whole lines, from a file that was opened with the wrong delimiter.
        return "\n".join(with_outer_quotes(row[0]) for row in rows)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()

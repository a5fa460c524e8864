"""Observed data from a table: outputs in one row, or series with a `step` column."""

from typing import Any

import numpy as np

from swathe.errors import SwatheError
from swathe.files.tables import Sheet, TableSource, describe_source, read_sheet
from swathe.schema import at


def read_observations(source: TableSource) -> dict[str, Any]:
    """A series is a mapping from steps to values."""
    with at(describe_source(source)):
        if not len(sheet := read_sheet(source, ())):
            raise SwatheError("the table has no rows.")
        if not (clock := sheet.find("step")):
            if len(sheet) > 1:
                raise SwatheError(
                    "with more than one row, the table needs a column 'step' with the model's step of each row."
                )
            return {name: _single(sheet, name) for name in sheet.names}
        steps = sheet.numbers(clock)
        if (wrong := ~((steps >= 0) & (steps == np.floor(steps)) & (steps < 2**40))).any():
            raise sheet.complaint(clock, wrong, "is no step; steps are whole numbers from 0 up.")
        if (wrong := ~np.isin(np.arange(len(steps)), np.unique(steps, return_index=True)[1])).any():
            raise sheet.complaint(clock, wrong, "comes twice; give each step one row.")
        names = [name for name in sheet.names if name != clock]
        return {name: dict(zip(steps.tolist(), sheet.numbers(name).tolist(), strict=True)) for name in names}


def _single(sheet: Sheet, name: str) -> float | str:
    [number], [is_text] = sheet.lenient_numbers(name)
    return sheet.texts(name).iloc[0] if is_text else float(number)

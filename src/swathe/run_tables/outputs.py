"""The outputs in a table of runs: numbers, categories, and the items of NetLogo's lists."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from swathe.errors import SwatheError
from swathe.files.tables import Sheet, unguard_text
from swathe.files.tables.sheet import MISSING

log = logging.getLogger(__name__)

MOST_ITEMS = 100  # Of a list whose items become outputs unasked.
LIST = r"\[[^\[\]]*\]"
ITEM = r'"[^"]*"|[^\s,]+'
# Percentages, money and garbled numbers are no categories.
DRESSED_NUMBER = r"[-+(]?[$€£]? ?\d[\d.,' ]*([de][+-]?\d+)? ?[-%$€£)]?"


def with_items(sheet: Sheet, names: Sequence[str]) -> Sheet:
    """Add the columns named like `ages[0]`, from a column `ages` of lists."""
    items: dict[str, list[Any]] = {}
    columns = {}
    for name in names:
        match = re.fullmatch(r"(.+)\[(\d+)\]", name)
        if match and not sheet.find(name) and sheet.find(match[1]) and holds_lists(sheet, match[1]):
            if match[1] not in items:
                items[match[1]] = items_of(sheet, match[1])
            place = int(match[2])
            if place < max(map(len, items[match[1]])):
                columns[name] = [str(row[place]).strip("\"'") if place < len(row) else "" for row in items[match[1]]]
    if not columns:
        return sheet
    added = pd.DataFrame(columns, sheet.cells.index, dtype="string")
    return replace(sheet, cells=pd.concat([sheet.cells, added], axis=1))


def holds_lists(sheet: Sheet, name: str) -> bool:
    if pd.api.types.is_numeric_dtype(sheet.column(name)):
        return False
    if any(isinstance(cell, list | np.ndarray) for cell in sheet.column(name).dropna()[:1]):
        return True
    texts = sheet.texts(name)
    return bool((lists := texts.str.startswith("[")).any() and (lists | texts.str.lower().isin(MISSING)).all())


def items_of(sheet: Sheet, name: str) -> list[Any]:
    """Of each cell, which is a list in memory or as text."""
    return [
        cell
        if isinstance(cell, list | np.ndarray)
        else re.findall(ITEM, cell[1:-1] if re.fullmatch(LIST, str(cell)) else "")
        for cell in sheet.column(name)
    ]


def named_outputs(sheet: Sheet, names: Sequence[str]) -> dict[str, Any]:
    sheet = with_items(sheet, names)
    for name in names:
        if holds_lists(sheet, name):
            raise SwatheError(f"'{name}' holds lists; name an item of it, such as '{name}[0]'.")
    return {name: _categories(sheet, name) if _holds_categories(sheet, name) else sheet.numbers(name) for name in names}


def all_outputs(sheet: Sheet, names: Sequence[str]) -> dict[str, Any]:
    """Each of these columns that holds anything usable, and each item of its lists."""
    candidates, skipped = [], []
    for name in names:
        if not holds_lists(sheet, name):
            candidates.append(name)
        elif 0 < (count := max(map(len, items_of(sheet, name)))) <= MOST_ITEMS:
            candidates += [f"{name}[{place}]" for place in range(count)]
        else:
            skipped.append(name)
    sheet, outputs = with_items(sheet, candidates), {}
    for name in candidates:
        values, unreadable = sheet.lenient_numbers(name)
        if unreadable.any() and _holds_categories(sheet, name):
            outputs[name] = _categories(sheet, name)
        elif np.isfinite(values).any():
            outputs[name] = sheet.numbers(name) if unreadable.any() else values
        else:
            skipped.append(name)
    if skipped:
        listed = ", ".join(map(repr, skipped))
        log.warning("The column(s) %s hold no plain numbers or words, and are no outputs.", listed)
    return outputs


def _holds_categories(sheet: Sheet, name: str) -> bool:
    """A few words among numbers are a mistake to report. A number among more kinds of word is one more category."""
    if pd.api.types.is_numeric_dtype(sheet.column(name)):
        return False
    values, unreadable = sheet.lenient_numbers(name)
    if not unreadable.any():
        return False
    texts = sheet.texts(name).str.lower()
    is_word = unreadable | texts.isin(["true", "false", "none"]).to_numpy(bool)
    words, numbers = texts[is_word], texts[~np.isnan(values) & ~is_word]
    if texts[unreadable].str.fullmatch(DRESSED_NUMBER).all() or np.nan_to_num(np.modf(values)[0]).any():
        return False
    return len(numbers) < len(words) and numbers.nunique() < words.nunique()


def _categories(sheet: Sheet, name: str) -> Any:
    texts = sheet.texts(name)
    missing = texts.str.lower().isin([word for word in MISSING if word != "none"])
    texts = texts.map({text: unguard_text(text) for text in texts.unique()})
    return pd.array(texts.mask(missing), "string[pyarrow]")

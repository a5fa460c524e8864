"""Tables in JSON, by rows or by columns, as R's jsonlite and pandas write them."""

import json
import re
from typing import Any

import pandas as pd

from swathe.errors import SwatheError
from swathe.files.tables.sheet import as_frame

JSON_START = re.compile(r'\s*(\[\s*[\[\]{]|\{\s*["}]|\["\[\{)')


def parse_json(text: str) -> pd.DataFrame:
    """Nested objects give columns named like `peak.size`."""
    documents = json_documents(text)
    if len(documents) == 1:
        return _table(documents[0])
    return _table([row for document in documents for row in (document if isinstance(document, list) else [document])])


def json_documents(text: str) -> list[Any]:
    """One, or several that follow each other, as in a file with a row on each line."""
    documents, decoder, content, place = [], json.JSONDecoder(), re.compile(r"\S"), 0
    try:
        while start := content.search(text, place):
            document, place = decoder.raw_decode(text, start.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        raise SwatheError(f"line {error.lineno}: this is not valid JSON: {error.msg}.") from None
    return documents


def _table(content: Any) -> pd.DataFrame:
    if isinstance(content, list):
        if len(content) == 1 and isinstance(content[0], str):  # write_json was given the result of toJSON.
            return parse_json(content[0])
        if not _is_rows(content):
            raise SwatheError("this JSON names no columns; save the table by rows or by columns, with its names.")
        return pd.DataFrame([{name: _unboxed(value) for name, value in _flat(row).items()} for row in content])
    if {"columns", "data"} <= content.keys() <= {"columns", "data", "index"}:
        return as_frame(content["data"], content["columns"])
    if len(tables := [value for value in content.values() if _is_rows(value)]) == 1 and not any(
        isinstance(value, list) and len(value) == len(tables[0]) and value is not tables[0]
        for value in content.values()
    ):
        return _table(tables[0])
    if content and all(isinstance(value, dict) for value in content.values()):
        if all(str(key).isdigit() for key in content):
            return _table(list(content.values()))
        if not any(isinstance(cell, list | dict) for value in content.values() for cell in value.values()):
            return pd.DataFrame(content)
    return as_frame({name: _unboxed(values) for name, values in _flat(content).items()})


def _is_rows(content: Any) -> bool:
    return isinstance(content, list) and bool(content) and all(isinstance(row, dict) for row in content)


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _unboxed(value: Any) -> Any:
    """R has no single values, so jsonlite writes a number as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value

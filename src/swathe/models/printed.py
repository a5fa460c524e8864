"""The outputs in what a program prints or writes: a JSON object or a table, perhaps among much else."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from swathe.errors import SwatheError
from swathe.models.outputs import STEP_COLUMNS, Run, RunFailedError, as_run
from swathe.models.placeholders import JSON_TEXT

MAX_RESULT_BYTES = 2**24
BYTE_ORDER_MARK = "\ufeff".encode()
# An object, or a list of them as R's jsonlite prints a data frame.
JSON_START = re.compile(rb"^(?:\{|\[\s*\{)|\A\s*\{", re.MULTILINE)
NUMBER_CELL = re.compile(r"(^|[,;\t])\s*[-+.\d]+\s*($|[,;\t])")
R_NUMBERS = {"NA": None, "NaN": np.nan, "Inf": np.inf, "-Inf": -np.inf}
# As Julia, R and C print them. Texts are matched too, so that nothing inside one is.
BARE_WORDS = re.compile(rf"{JSON_TEXT}|(?P<infinite>\b[Ii]nf\b)|(?P<missing>-?\b(?:nan|NA)\b)")
NAME_COLUMNS = ("variable", "name", "output", "metric", "measure", "key", "statistic", "compartment", "state")


class Printed:
    """The end of a stream, and the last JSON before that, in bounded memory."""

    def __init__(self) -> None:
        self.tail, self._earlier_json, self._cut = bytearray(), b"", False

    def add(self, data: bytes) -> None:
        self.tail += data
        if len(self.tail) > 2 * MAX_RESULT_BYTES:
            end = self.tail.find(b"\n", len(self.tail) - MAX_RESULT_BYTES) + 1 or len(self.tail) - MAX_RESULT_BYTES
            if self.tail.find(b"{", 0, end) >= 0 and 0 <= (start := _last_json(self.tail)) < end:
                self._earlier_json = bytes(self.tail[start : start + MAX_RESULT_BYTES])
            del self.tail[:end]
            self._cut = True

    def has_json(self) -> bool:
        return bool(self._earlier_json) or _last_json(self.tail.removeprefix(BYTE_ORDER_MARK)) >= 0

    def run(self) -> Run:
        if not self._cut:
            return read_outputs(self.tail)
        if self.has_json():
            return read_outputs(self.tail if _last_json(self.tail) >= 0 else self._earlier_json)
        if len(table := _last_table(self.tail.decode(errors="replace"))) > MAX_RESULT_BYTES // 2:
            raise RunFailedError("the program printed no JSON, and too much for a table; name a file under 'output'")
        return read_outputs(table.encode())


def read_outputs(data: bytes | bytearray) -> Run:
    """The last JSON object that starts a line, or else a table."""
    data = data.removeprefix(BYTE_ORDER_MARK)
    try:
        if starts := _json_starts(data):
            return as_run(_from_json(_last_outermost(data, starts)))
        text = data.decode(errors="replace")
        try:
            return _from_table(text)
        except SwatheError:
            with suppress(SwatheError):  # Lines of progress can pass for the start of a table.
                if not NUMBER_CELL.search((table := _last_table(text)).partition("\n")[0]):
                    return _from_table(table)
            raise
    except (json.JSONDecodeError, SwatheError) as error:
        last_words = data[-300:].decode(errors="replace")
        raise RunFailedError(f"no outputs in JSON or CSV ({str(error).rstrip('.')}); got {last_words!r}") from None


def _last_outermost(data: bytes | bytearray, starts: list[int]) -> Any:
    """Unless JSON is indented, an object inside another can start a line too."""
    last, rest = _decoded(data[starts[-1] :])
    if rest.lstrip().startswith((",", "]", "}")):
        for start, end in pairwise(starts):
            if data.startswith(b"[", start) or data.count(b"{", start, end) > data.count(b"}", start, end):
                with suppress(json.JSONDecodeError):
                    outer, after = _decoded(data[start:])
                    if after.count("\n") <= rest.count("\n"):  # It reaches as far as the last.
                        return outer
    return last


def _decoded(data: bytes | bytearray) -> tuple[Any, str]:
    """The value at the start, and the text after it."""

    def standard(match: re.Match[str]) -> str:
        return "Infinity" if match["infinite"] else "NaN" if match["missing"] else match[0]

    decode, text = json.JSONDecoder().raw_decode, data.decode(errors="replace").lstrip()
    try:
        value, end = decode(text)
    except json.JSONDecodeError:
        value, end = decode(text := BARE_WORDS.sub(standard, text))
    return value, text[end:]


def _json_starts(data: bytes | bytearray) -> list[int]:
    return [match.start() for match in JSON_START.finditer(data)] if b"{" in data else []


def _last_json(data: bytes | bytearray) -> int:
    return max(_json_starts(data), default=-1)


def _last_table(text: str) -> str:
    """The final lines that have as many delimiters as the last one."""
    text = text.rstrip()
    last = text[text.rfind("\n") + 1 :]
    delimiter, start = max(",;\t", key=last.count), len(text) + 1
    while start and text.count(delimiter, above := text.rfind("\n", 0, start - 1) + 1, start) == last.count(delimiter):
        start = above
    return text[start:]


def _from_json(value: Any) -> Any:
    """R has no scalars: jsonlite prints a text as a list of one, a missing number as "NA" and a table by rows."""
    if isinstance(value, Mapping):
        return {name: part if name == "trace" else _from_json(part) for name, part in value.items()}
    if isinstance(value, str):
        return R_NUMBERS.get(value, value)
    if not isinstance(value, list) or not value:
        return value
    if all(isinstance(row, Mapping) for row in value):
        columns = {name: [row.get(name) for row in value] for name in dict.fromkeys(n for row in value for n in row)}
        texts = [name for name, column in columns.items() if all(isinstance(item, str) for item in column)]
        return _from_json(columns | {name: columns[name][:1] for name in texts if len(set(columns[name])) == 1})
    items = [R_NUMBERS.get(item, item) if isinstance(item, str) else item for item in value]
    return items[0] if len(items) == 1 and isinstance(items[0], str) else items


def _from_table(text: str) -> Run:
    """Each column of numbers is a series. In the long form, with a column of names, each name has its own."""
    from swathe.files.tables import fold, parse_sheet

    sheet = parse_sheet(text)
    texts = {name: sheet.texts(name).to_numpy(object) for name in sheet.names if _is_text(sheet, name)}
    numbers = {name: sheet.numbers(name) for name in sheet.names if name not in texts}
    steps = [name for name in numbers if fold(name) in STEP_COLUMNS]
    varying = [name for name, values in texts.items() if len(set(values)) > 1]
    stepped = bool(steps) and len(set(numbers[steps[0]])) == len(sheet)
    repeated_steps = bool(steps) and not stepped
    labels = [name for name in varying if repeated_steps or (not stepped and fold(name) in NAME_COLUMNS)]
    if not labels and not stepped and varying == sheet.names[:1] and len(sheet.names) == 2:
        labels = varying
    last_texts = {name: values[-1] or None for name, values in texts.items() if name not in labels}
    if not labels:
        return as_run(numbers | last_texts)

    names = np.array([".".join(row) for row in zip(*(texts[name] for name in labels), strict=True)])
    measured = [name for name in numbers if name not in steps]
    all_steps = {name: np.unique(numbers[name][~np.isnan(numbers[name])]) for name in steps}
    series: dict[str, Any] = {}
    for name in dict.fromkeys(names.tolist()):
        rows = np.flatnonzero(names == name)
        places, length = np.arange(len(rows)), len(rows)
        if steps and not np.isnan(its_steps := numbers[steps[0]][rows]).any():
            if len(set(its_steps)) < len(rows):
                raise SwatheError(
                    f"in this long table '{name}' has two rows at one {steps[0]}; write a column for each"
                )
            # A table of counts often leaves out its zeros, which must not shift the other steps.
            places, length = np.searchsorted(all_steps[steps[0]], its_steps), len(all_steps[steps[0]])
        for column in measured:
            values = np.full(length, np.nan)
            values[places] = numbers[column][rows]
            series[name if len(measured) == 1 else f"{name}.{column}"] = values
    return as_run(all_steps | series | last_texts)


def _is_text(sheet: Any, name: str) -> bool:
    """One stray word among numbers is a mistake, which reading them reports."""
    values, unreadable = sheet.lenient_numbers(name)
    return bool(unreadable.any() and np.isnan(values).all())

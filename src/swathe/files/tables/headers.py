"""Which line of a text names a table's columns, and what stands between the cells."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from swathe.errors import SwatheError
from swathe.files.tables.sheet import MISSING, NUMBER, fold, r_name

DELIMITERS = ",;\t|"
SPACES = " "  # As a delimiter: any run of blanks.
HEADER_WITHIN = 1000  # Lines. ACTS writes a comment for each parameter above its header.
QUOTED_NAMES = r'"[^"]*"( "[^"]*")*\s*'  # As R's write.table writes a header.


class Header(NamedTuple):
    line: int  # Counted from 0.
    delimiter: str
    names: list[str]
    matches: int = 0  # How many of the expected names it has.


def first_lines(text: str) -> list[str]:
    ends = [match.end() for match in islice(re.finditer(r"\r\n?|\n", text), HEADER_WITHIN)]
    return list(io.StringIO(text[: ends[-1]] if len(ends) == HEADER_WITHIN else text, newline=None))


def cells_of(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def best_header(lines: list[str], expected: Collection[str]) -> Header | None:
    """The first line that has the most of the expected names."""
    spellings = {fold(spell(name)): fold(name) for spell in (r_name, str) for name in expected}
    best, most = None, 0
    for number, delimiter, names in _candidates(lines):
        matches = len({spellings[name] for name in map(fold, names) if name in spellings})
        # Blanks also part the words of a title, which no row of its length follows.
        if matches > most and (delimiter != SPACES or len(_row_below(lines, number)) - len(names) in (0, 1)):
            best, most = Header(number, delimiter, names, matches), matches
            if matches == len(set(spellings.values())):
                break
    return best


def _candidates(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    # numpy starts its header with #, and Dakota with %.
    commented = [(number, line[1:]) for number, line in enumerate(lines) if line.startswith(("#", "%"))]
    for number, line in [*enumerate(lines), *commented]:
        yield from ((number, delimiter, cells_of(line, delimiter)) for delimiter in DELIMITERS)
    for number, line in [*commented, *enumerate(lines)]:
        yield number, SPACES, cells_of(line, SPACES)


def _row_below(lines: list[str], number: int) -> list[str]:
    below = (lines[later] for later in range(number + 1, len(lines)))
    row = next((line for line in below if line.strip() and not line.startswith("#")), "")
    return cells_of(row.replace('\\"', ""), SPACES)


def unnamed_header(lines: list[str]) -> Header:
    """The line above the first that has a number."""
    filled = [(number, line) for number, line in enumerate(lines) if line.strip() and not line.startswith("#")]
    header = None
    for number, line in filled:
        if header and any(map(_is_number, cells_of(line, header.delimiter))):
            return header
        splits = (Header(number, delimiter, cells_of(line, delimiter)) for delimiter in DELIMITERS)
        header = max(splits, key=lambda split: len(split.names))
    # Any sentence has blanks, so more is asked of a table that has nothing else between its cells.
    for number, line in filled:
        names, row = cells_of(line, SPACES), _row_below(lines, number)
        if len(row) - len(names) in (0, 1) and not any(map(_is_number, names)):
            values = [cell for cell in row if cell.lower() not in (*MISSING, "true", "false")]
            if re.fullmatch(QUOTED_NAMES, line) or (values and all(map(_is_number, values))):
                return Header(number, SPACES, names)
    raise SwatheError("found no header line with a line of numbers below it.")


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(f"{NUMBER}|nan", cell.lower().replace(",", ".")))

"""Edge lists as text, turned into a table whose columns are named."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from swathe.errors import SwatheError
from swathe.files.tables import fold, parse_sheet
from swathe.files.tables.headers import DELIMITERS, HEADER_WITHIN, cells_of

ENDS = [("source", "target"), ("from", "to"), ("src", "dst"), ("src", "dest"), ("node1", "node2"), ("node_1", "node_2")]
ENDS += [("u", "v"), ("i", "j"), ("start", "end"), ("origin", "destination"), ("id1", "id2"), ("ego", "alter")]
ENDS += [("fromnodeid", "tonodeid"), ("head", "tail"), ("source_id", "target_id")]
COMMENT = re.compile(r"^[ \t\"]*[#%].*", re.MULTILINE)
ENCLOSED = r'"[^"\n]*"|\([^)\n]*\)'  # A name in quotes, or a tuple as networkx writes it.
ADD_HEADER = "Name the columns of an edge's nodes source and target, in a header."


def read_edge_list(text: str) -> pd.DataFrame:
    comments, text = COMMENT.findall(text[: 200 * HEADER_WITHIN]), COMMENT.sub("", text)
    if not (lines := _first_lines(text)):
        raise SwatheError("the file has no edges.")
    body = re.sub(rf"{ENCLOSED}|\{{.*|\s#\s.*", "", lines[len(lines) // 2])  # Past any title and header.
    has_data = bool(re.search(r" \{.+\}", text))
    if not (delimiter := next((mark for mark in "\t;,|" if mark in body), "")):
        text, comments, delimiter = _with_commas(text), [_with_commas(line.lstrip(" #%")) for line in comments], ","
    cells = _named_cells(text, delimiter, comments)
    if cells.iloc[:, :2].apply(lambda column: column.str.startswith(("#", "%"))).any(axis=None) and comments:
        raise SwatheError("lines that start with # or % are comments, but so do some nodes' names; rename those.")
    return cells.assign(data="") if has_data and cells.shape[1] == 2 else cells


def _first_lines(text: str) -> list[str]:
    return [line for line in text[: 200 * HEADER_WITHIN].split("\n")[:HEADER_WITHIN] if line.strip(f" {DELIMITERS}")]


def _with_commas(text: str) -> str:
    """From spaces, and without the data that networkx writes in braces."""
    text = re.sub(r"[ \t]+(\{.*\}|# .*)?$|^[ \t]+", "", text, flags=re.MULTILINE)
    if '"' not in text and "(" not in text:
        return re.sub(r"[ \t]+", ",", text)
    return re.sub(rf"({ENCLOSED})|[ \t]+", lambda match: '"{}"'.format(match[1].strip('"')) if match[1] else ",", text)


def ends_in(row: Collection[str]) -> tuple[str, str] | None:
    """The names in a header that say which columns hold an edge's nodes."""
    return next((pair for pair in ENDS if set(map(fold, row)) >= set(pair)), None)


def _named_cells(text: str, delimiter: str, comments: list[str]) -> pd.DataFrame:
    lines = _first_lines(text)
    rows = [cells_of(line, delimiter) for line in lines]
    for row in rows[:20]:
        if ends := ends_in(row):
            if ends != ENDS[0] and any(fold(cell) in ends for other in rows if other != row for cell in other[:2]):
                raise SwatheError(f"'{' '.join(row)}' could be a header or an edge. {ADD_HEADER}")
            return parse_sheet(text, ends).cells
    if (width := len(rows[0])) < 2:
        raise SwatheError(f"expected two nodes on each line, not '{lines[0][:40]}'; start a comment with #.")
    for header in (comment.lstrip(" #%") for comment in comments):
        if len(row := header.split(delimiter)) == width and (ends := ends_in(row)):
            return parse_sheet(f"{header}\n{text}", ends, first_line=0).cells
    names = [*ENDS[0], *(f"column {n + 1}" for n in range(2, width))]
    cells = parse_sheet(f"{delimiter.join(names)}\n{text}", ENDS[0], first_line=0).cells
    if problem := _odd_first_line(cells) or _odd_columns(cells):
        raise SwatheError(f"{problem} {ADD_HEADER}")
    return cells


def _odd_first_line(cells: pd.DataFrame) -> str:
    """Taken as an edge, a header or a line of counts would add to the graph."""
    if len(cells) <= 3:
        return ""
    (one, other), rest = cells.iloc[0, :2], cells.iloc[1:, :2]
    worded = cells.iloc[:1000].apply(lambda column: ~column.str.fullmatch(r"[\d.,+eE-]*"))
    place = f"line {cells.index[0]}: '{' '.join(cells.iloc[0]).strip()}' could be"
    # pandas numbers its columns, but so may a graph its first nodes.
    numbered = (one, other) in (("0", "1"), ("", "0")) and not (rest == "2").any(axis=None)
    like_header = worded.iloc[0, :2].all() or numbered
    if (worded.iloc[0] & ~worded.iloc[1:].any()).any() or (like_header and not rest.isin([one, other]).any(axis=None)):
        return f"{place} a header or an edge."
    if other == str(len(rest)) and one.isdecimal() and int(one) >= rest.stack().nunique():
        return f"{place} an edge, or the numbers of nodes and edges."
    return ""


def _odd_columns(cells: pd.DataFrame) -> str:
    """The first two columns need not be the nodes, as where row numbers or times come first."""
    if (width := cells.shape[1]) < 3:
        return ""
    if len(cells) == width and (width > 3 or cells.isin(["0", "1"]).all(axis=None)):
        return "this could be an adjacency matrix; if so, end the file's name with .adj."
    first, second, third = (set(cells.iloc[:, n].unique()) for n in range(3))
    usual, *others = (len(a & b) / len(a | b) for a, b in ((first, second), (second, third), (first, third)))
    counts_rows = (np.diff(pd.to_numeric(cells.iloc[:1000, 0], errors="coerce")) == 1).all()
    if max(others) > max(0.4, 0 if counts_rows and len(cells) > 10 else 2 * usual):
        return "the third column could hold nodes, in place of one of the first two."
    return ""

"""Formats with blanks between nodes and no header: KONECT's, igraph's NCOL and LGL, and lists of neighbours."""

import csv
import io
import re
from typing import Any

import numpy as np
import pandas as pd

from swathe.errors import SwatheError, counted
from swathe.files.tables import fold
from swathe.graphs.edge_lists import ENDS
from swathe.graphs.graph import MAX_NODES, Graph, graph_of
from swathe.graphs.naming import graph_by_names, numbered

KONECT = re.compile(
    r"\s*%[ \t]*(?P<structure>sym|asym|bip)\b(?:[ \t,;]+(?P<weights>\w+))?[ \t,;\w]*\n"
    r"(?:%[ \t]*(?P<counts>\d{1,12}(?:[ \t]+\d{1,12}){0,2})[ \t,;]*\n)?"
)


def read_konect(text: str) -> Graph:
    """The first line names the structure, and a second may count the edges and the nodes of each column."""
    header = KONECT.match(text)
    assert header
    body = re.sub(r"^[ \t]*[%#].*", "", text, flags=re.MULTILINE).translate({ord(","): " ", ord(";"): " "})
    sources, targets = _two_columns(body)
    if header["weights"] == "dynamic" and re.search(r"^\s*\S+[ \t]+\S+[ \t]+-1\b", body, re.MULTILINE):
        raise SwatheError("this network gains and loses edges over time; list the edges of one moment.")
    notes = ["directions ignored"] * (header["structure"] == "asym")
    notes += ["weights and times ignored"] * _has_third_column(body)
    edges, *sizes = map(int, (header["counts"] or str(len(sources))).split())
    if edges != len(sources):
        notes, sizes = [*notes, f"{counted(len(sources), 'edge')} read, where the header counts {edges:,}"], []
    if sum(sizes) > 2 * MAX_NODES:
        raise SwatheError(f"a graph has at most {MAX_NODES:,} nodes.")
    if header["structure"] == "bip":
        return _two_mode(sources, targets, sizes if len(sizes) == 2 else [0, 0], notes)
    numbers, names = _with_lone_nodes(pd.concat([sources, targets]), max(sizes, default=0))
    return graph_of(numbers[: len(sources)], numbers[len(sources) :], names, notes)


def _two_mode(sources: "pd.Series[str]", targets: "pd.Series[str]", sizes: list[int], notes: list[str]) -> Graph:
    """Each column numbers its own nodes, so the names of the second go on from those of the first."""
    (rows, left), (columns, right) = _with_lone_nodes(sources, sizes[0]), _with_lone_nodes(targets, sizes[1])
    if left.dtype.kind != "i" or right.dtype.kind != "i":
        if shared := set(sources) & set(targets):
            raise SwatheError(f"'{min(shared)}' names a node in both columns of a bipartite graph; rename one.")
        return graph_by_names(sources, targets, [], notes)
    if right[0] <= left[-1]:
        shift = left[-1] + (1 - min(right[0], 1))
        notes, right = [*notes, f"node k of the second column is named k + {shift}"], right + shift
    return graph_of(rows, len(left) + columns, np.concatenate([left, right]), notes)


def _with_lone_nodes(nodes: "pd.Series[str]", count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `numbered`, with all of 1 to `count` where the names lie among those."""
    numbers, names = numbered(nodes)
    if names.dtype.kind == "i" and names[0] >= 1 and names[-1] <= count:
        return names[numbers] - 1, np.arange(1, count + 1)
    return numbers, names


def read_ncol(text: str) -> Graph:
    body = re.sub(r"^[ \t]*#.*", "", text, flags=re.MULTILINE)
    return graph_by_names(*_two_columns(body), [], ["weights ignored"] * _has_third_column(body))


def _has_third_column(body: str) -> bool:
    return bool(re.search(r"^[ \t]*\S+[ \t]+\S+[ \t]+\S", body, re.MULTILINE))


def _two_columns(body: str) -> tuple["pd.Series[str]", "pd.Series[str]"]:
    if not body.strip():
        raise SwatheError("the file has no edges.")
    if lone := re.search(r"^[ \t]*\S+[ \t]*$", body, re.MULTILINE):
        raise SwatheError(f"line {body.count(chr(10), 0, lone.start()) + 1}: an edge needs two nodes.")
    as_written: dict[str, Any] = {"dtype": "string", "na_filter": False, "quoting": csv.QUOTE_NONE}
    table = pd.read_csv(io.StringIO(body), sep=r"\s+", header=None, usecols=[0, 1], **as_written)
    if tuple(map(fold, table.iloc[0])) in ENDS[:2]:
        table = table.iloc[1:]
    return table[0], table[1]


def read_lgl(text: str) -> Graph:
    """A line `# node` is followed by a line for each of its neighbours."""
    nodes: list[str] = []
    sources, targets, weighted = [], [], False
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        cells = line.removeprefix("#").split()
        if line.startswith("#") and len(cells) == 1:
            nodes.append(cells[0])
        elif line and (line.startswith("#") or not nodes or len(cells) > 2):
            raise SwatheError(f"line {number}: expected '# node', or below that a neighbour and any weight.")
        elif line:
            sources.append(nodes[-1])
            targets.append(cells[0])
            weighted |= len(cells) == 2
    return graph_by_names(sources, targets, nodes, ["weights ignored"] * weighted)


def read_neighbour_lists(text: str) -> Graph:
    """Each line has a node and then its neighbours, as networkx's `write_adjlist` writes them."""
    if "{" in text:
        raise SwatheError("lists of neighbours over several lines are not read; save the graph as GraphML.")
    rows = [cells for line in text.split("\n") if (cells := line.partition("#")[0].split())]
    sources, targets = [row[0] for row in rows for _ in row[1:]], [cell for row in rows for cell in row[1:]]
    return graph_by_names(sources, targets, [row[0] for row in rows], [])

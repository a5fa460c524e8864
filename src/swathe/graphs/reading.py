"""Users' graphs: files, and networkx and SciPy objects."""

import io
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from swathe.errors import SwatheError
from swathe.files.tables import fold, read_sheet
from swathe.graphs import markup, pajek, plain_lists
from swathe.graphs.edge_lists import ENDS, read_edge_list
from swathe.graphs.graph import Graph, graph_of
from swathe.graphs.naming import numbered
from swathe.graphs.packed import inner_ending, unpacked
from swathe.schema import at

log = logging.getLogger(__name__)


def read_graph(source: Any) -> Graph:
    """A file of a graph, which may be compressed, a table of edges, a networkx graph or a SciPy sparse matrix.

    A file is an edge list or table, GML, GraphML, GEXF, Pajek, KONECT, Matrix Market, NCOL, LGL, or an adjacency list
    or matrix. Nodes are numbered in the order of their names, so names 0..n-1 keep those numbers; where igraph or Pajek
    has numbered them, they keep that order. Whatever a simple undirected graph cannot hold is logged, and kept in
    `notes`.
    """
    if isinstance(source, Graph):
        return source
    is_file = isinstance(source, str | os.PathLike)
    with at(place := os.fspath(source) if is_file else "graph"):
        graph = _read_file(Path(source)) if is_file else _convert(source)
    if graph.notes:
        log.warning("%s: %s.", place, "; ".join(graph.notes))
    return graph


def _convert(source: Any) -> Graph:
    if sparse.issparse(source):
        return _from_matrix(source, first=0)
    if isinstance(source, pd.DataFrame):
        return _from_table(source)
    if hasattr(source, "is_directed"):
        return markup.from_networkx(source)
    raise SwatheError(
        f"expected a file, a table of edges, a networkx graph or a sparse matrix, not {type(source).__name__}."
    )


def _read_file(path: Path) -> Graph:
    ending = inner_ending(path)
    if ending in (".parquet", ".pq", ".xlsx", ".xls", ".ods"):
        return _from_table(read_sheet(path, ()).cells)
    if ending in (".npy", ".npz"):
        raise SwatheError("this is an array, where a graph is expected. The graph comes before the traces.")
    try:
        text = unpacked(path).decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise SwatheError("this is not UTF-8 text; save it with the encoding UTF-8.") from None
    return _reader(text, ending)(text)


def _reader(text: str, ending: str) -> Callable[[str], Graph]:
    """By what the text begins with where a format has a mark, and otherwise by the file's ending."""
    for mark, reader in MARKS:
        if mark.match(text):
            return reader
    for name, mark in UNREAD.items():
        if mark.match(text):
            raise SwatheError(f"{name} files are not read; save the graph as GraphML, GML or Pajek.")
    return ENDINGS.get(ending, _read_edges)


def _read_edges(text: str) -> Graph:
    return _from_table(read_edge_list(text))


def _read_matrix_market(text: str) -> Graph:
    try:
        return _from_matrix(scipy.io.mmread(io.StringIO(text)), first=1)
    except ValueError as error:
        raise SwatheError(f"cannot be read as Matrix Market: {error}") from None


def _read_adjacency(text: str) -> Graph:
    """These endings are used for edge lists too."""
    rows = [cells for line in text.replace(",", " ").split("\n") if (cells := line.partition("#")[0].split())]
    if len(rows) < 4 or any(len(row) != len(rows) for row in rows):
        return _read_edges(text)
    try:
        return _from_matrix(np.array(rows, float), first=0)
    except ValueError as error:
        raise SwatheError(f"cannot be read as an adjacency matrix: {error}") from None


def _from_matrix(matrix: Any, first: int) -> Graph:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise SwatheError(f"an adjacency matrix is square, and this has the shape {matrix.shape}.")
    entries = sparse.coo_array(matrix)
    present = entries.data != 0
    notes = ["weights ignored"] * bool((entries.data[present] != 1).any())
    return graph_of(
        entries.row[present], entries.col[present], first + np.arange(matrix.shape[0]), notes, mirrored=True
    )


def _from_table(table: pd.DataFrame) -> Graph:
    named = {fold(name): name for name in table.columns}
    ends = next(([named[end] for end in pair] for pair in ENDS if named.keys() >= set(pair)), None)
    if ends is None and table.shape[1] != 2:
        raise SwatheError("name the columns of an edge's two nodes source and target.")
    ends = ends or list(table.columns)
    nodes = pd.concat([table[end].convert_dtypes().astype("string") for end in ends]).fillna("")
    if (empty := (nodes == "").to_numpy(bool)).any():
        raise SwatheError(f"line {nodes.index[empty].min()}: an edge needs two nodes.")
    numbers, names = numbered(nodes)
    ignored = ", ".join(f"'{name}'" for name in table.columns if name not in ends)
    return graph_of(numbers[: len(table)], numbers[len(table) :], names, [f"{ignored} ignored"] * bool(ignored))


PROLOGUE = r"\s*(?:(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)\s*)*+"
MARKS: list[tuple[re.Pattern[str], Callable[[str], Graph]]] = [
    (re.compile("%%MatrixMarket"), _read_matrix_market),
    (re.compile(PROLOGUE + "<graphml", re.DOTALL), markup.read_graphml),
    (re.compile(PROLOGUE + "<gexf", re.DOTALL), markup.read_gexf),
    (re.compile(r'\s*(Creator\s+".*\s+)?(Version\s.*\s+)?graph\s*\['), markup.read_gml),
    (pajek.START, pajek.read_pajek),
    (plain_lists.KONECT, plain_lists.read_konect),
]
ENDINGS: dict[str, Callable[[str], Graph]] = {
    ".mtx": _read_matrix_market,
    ".graphml": markup.read_graphml,
    ".gexf": markup.read_gexf,
    ".gml": markup.read_gml,
    ".ncol": plain_lists.read_ncol,
    ".lgl": plain_lists.read_lgl,
    ".adjlist": plain_lists.read_neighbour_lists,
    ".adj": _read_adjacency,
    ".adjacency": _read_adjacency,
}
UNREAD = {
    "DOT": re.compile(r"\s*(/\*.*\*/\s*)?(strict\s+)?(di)?graph\b[^\n,;{]*\s*\{(?!['}])"),
    "LEDA": re.compile(r"(#.*\n)*+LEDA\.GRAPH"),
    "DIMACS": re.compile(r"(c\b.*\n)*+p (edge|col|max|sp) \d+ \d+"),
    "UCINET DL": re.compile(r"\s*dl[\s,]+n[mr]?\s*=", re.IGNORECASE),
}

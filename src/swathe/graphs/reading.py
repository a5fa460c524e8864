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
from swathe.files.contents import inner_ending, read_text
from swathe.files.tables import fold, read_sheet
from swathe.files.tables.json_tables import JSON_START, json_documents, parse_json
from swathe.files.tables.workbooks import WORKBOOKS, sheet_texts
from swathe.files.tables.writing import PARQUET_ENDINGS
from swathe.graphs import markup, pajek, plain_lists
from swathe.graphs.edge_lists import ends_in, read_edge_list
from swathe.graphs.graph import Graph, graph_of
from swathe.graphs.naming import numbered
from swathe.schema import at

log = logging.getLogger(__name__)


def read_graph(source: Any) -> Graph:
    """Read a network as a simple undirected graph.

    Parameters
    ----------
    source : path, DataFrame, networkx graph or SciPy sparse matrix
        A file is an edge list or table, GML, GraphML, GEXF, Pajek, KONECT, Matrix Market, NCOL, LGL, node-link JSON, or
        an adjacency list or matrix, and may be compressed. A table has the columns `source` and `target`.

    Returns
    -------
    Graph
        Nodes are numbered in the order of their names, so names 0..n-1 keep those numbers. Where igraph or Pajek has
        numbered them, they keep that order. Whatever the graph cannot hold is logged, and listed in its `notes`.

    Examples
    --------
    >>> graph = read_graph(pd.DataFrame({"source": ["cy", "al", "bo"], "target": ["al", "bo", "bo"]}))
    >>> graph.names[graph.edges].tolist()
    [['al', 'bo'], ['al', 'cy']]
    >>> graph.notes
    ('1 self-loop dropped',)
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
    if path.suffix.lower() in PARQUET_ENDINGS:
        return _from_table(read_sheet(path, ()).cells)
    if path.suffix.lower() in WORKBOOKS:
        text, *others = sheet_texts(path).values()
        if others:
            raise SwatheError("the workbook has several sheets; hide all but the one with the edges.")
        return _read_edges(text)
    if ending in (".npy", ".npz"):
        raise SwatheError("this is an array, where a graph is expected. The graph comes before the traces.")
    text = read_text(path)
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


def _read_json(text: str) -> Graph:
    content = json_documents(text)[0]
    return markup.read_node_links(content) if "nodes" in content else _from_table(parse_json(text))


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
    if not np.isfinite(entries.data).all():
        raise SwatheError("the matrix holds NaN or an infinite value; write 0 where there is no edge.")
    present = entries.data != 0
    notes = ["weights ignored"] * bool((entries.data[present] != 1).any())
    names = first + np.arange(matrix.shape[0])
    return graph_of(entries.row[present], entries.col[present], names, notes, mirrored=True)


def _from_table(table: pd.DataFrame) -> Graph:
    named = {fold(name): name for name in table.columns}
    ends = [named[end] for end in ends_in(named) or ()] or list(table.columns)
    if len(ends) != 2:
        raise SwatheError("name the columns of an edge's two nodes source and target.")
    nodes = pd.concat([table[end].convert_dtypes() for end in ends])
    if (empty := (nodes.isna() | (nodes == "")).to_numpy(bool)).any():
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
    (JSON_START, _read_json),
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

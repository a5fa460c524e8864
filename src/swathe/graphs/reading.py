"""Users' graphs: files, and networkx and SciPy objects."""

import io
import logging
import os
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from swathe.errors import SwatheError
from swathe.files import read_text
from swathe.graphs.edge_lists import ENDS, read_edge_list
from swathe.graphs.graph import Graph, graph_of, plain_name
from swathe.schema import at
from swathe.tables import MISSING, fold, read_sheet

log = logging.getLogger(__name__)

WHOLE = r"0|-?[1-9]\d{0,17}"


def read_graph(source: Any) -> Graph:
    """An edge list, CSV, parquet, GML, GraphML or Matrix Market file, a networkx graph or a SciPy sparse matrix.

    Nodes with whole numbers as names are numbered in rising order, so names 0..n-1 keep those numbers; others are
    numbered in the order of their names. Whatever a simple undirected graph cannot hold is logged, and kept in `notes`.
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
        return from_networkx(source)
    raise SwatheError(
        f"expected a file, a table of edges, a networkx graph or a sparse matrix, not {type(source).__name__}."
    )


def _read_file(path: Path) -> Graph:
    ending = path.suffix.lower()
    if ending in (".parquet", ".pq", ".xlsx", ".xls", ".ods"):
        return _from_table(read_sheet(path, ()).cells)
    if ending == ".npy":
        raise SwatheError("this is an array, where a graph is expected. The graph comes before the traces.")
    text = read_text(path)
    if ending in (".gml", ".graphml"):
        return _from_markup(text, ending)
    if ending == ".mtx" or text.startswith("%%MatrixMarket"):
        try:
            return _from_matrix(scipy.io.mmread(io.StringIO(text)), first=1)
        except ValueError as error:
            raise SwatheError(f"cannot be read as Matrix Market: {error}") from None
    return _from_table(read_edge_list(text))


def _from_markup(text: str, ending: str) -> Graph:
    import networkx as nx

    try:
        if ending == ".graphml":
            return from_networkx(nx.parse_graphml(text))
        # networkx refuses a repeated edge unless the file calls itself a multigraph.
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", re.sub(r"\bmultigraph\s+\d", "", text), count=1)
        graph = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, ParseError, KeyError, ValueError) as error:
        raise SwatheError(f"cannot be read as {'GML' if ending == '.gml' else 'GraphML'}: {error}") from None
    labels = nx.get_node_attributes(graph, "label")
    return from_networkx(nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph)


def from_networkx(graph: Any) -> Graph:
    position = {node: number for number, node in enumerate(graph)}
    ends = np.fromiter((position[node] for edge in graph.edges() for node in edge), np.int64).reshape(-1, 2)
    numbers, names = _numbered(pd.Series(list(map(str, graph)), dtype="string"))
    if len(names) < len(position):
        raise SwatheError("two nodes have names that read the same, such as 1 and '1'; rename one.")
    notes = ["directions ignored"] * graph.is_directed()
    notes += ["weights ignored"] * any("weight" in data or "value" in data for *_, data in graph.edges(data=True))
    return graph_of(numbers[ends[:, 0]], numbers[ends[:, 1]], names, notes)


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
    numbers, names = _numbered(nodes)
    ignored = ", ".join(f"'{name}'" for name in table.columns if name not in ends)
    return graph_of(numbers[: len(table)], numbers[len(table) :], names, [f"{ignored} ignored"] * bool(ignored))


def _numbered(nodes: "pd.Series[str]") -> tuple[np.ndarray, np.ndarray]:
    """Each entry's node number, and the nodes' names."""
    codes, distinct = pd.factorize(nodes)
    texts = pd.Series(distinct)
    bare = texts if texts.str.fullmatch(WHOLE).all() else texts.map(plain_name).astype("string")
    words = texts[~bare.str.fullmatch(WHOLE)]
    if 0 < len(words) < len(texts) - 1 and words.str.lower().isin([*MISSING, "-", "?"]).all():
        raise SwatheError(f"'{words.iloc[0]}' stands among numbered nodes; remove the edges that lack a node.")
    names, numbers = np.unique(texts.to_numpy(str) if len(words) else bare.to_numpy(np.int64), return_inverse=True)
    return numbers[codes], names

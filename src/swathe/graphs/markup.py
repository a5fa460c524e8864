"""networkx graphs, and the files that networkx reads: GML, GraphML, GEXF and node-link JSON."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.errors import SwatheError, counted
from swathe.graphs.graph import Graph, graph_of
from swathe.graphs.naming import as_names, numbered

# igraph, graph-tool and yEd write such a graph, and number its nodes n0, n1 and so on.
COUNTS_NODES = re.compile(r"""<graph\s[^>]*\b(id=["']G["']|parse\.nodeids=["']canonical)|<!-- Created by igraph""")


def from_networkx(graph: Any) -> Graph:
    numbers, names = numbered(pd.Series(list(map(str, graph)), dtype="string"))
    if len(names) < len(graph):
        raise SwatheError("two nodes have names that read the same, such as 1 and '1'; rename one.")
    return _with_numbers(graph, dict(zip(graph, numbers.tolist(), strict=True)), names)


def _with_numbers(graph: Any, number_of: dict[Any, int], names: NDArray[Any]) -> Graph:
    ends = np.fromiter((number_of[node] for edge in graph.edges() for node in edge), np.int64).reshape(-1, 2)
    notes = ["directions ignored"] * graph.is_directed()
    notes += ["weights ignored"] * any("weight" in data or "value" in data for *_, data in graph.edges(data=True))
    return graph_of(ends[:, 0], ends[:, 1], names, notes)


def _in_order(graph: Any, nodes: Sequence[Any], namings: Sequence[Sequence[Any]]) -> Graph:
    """The first naming that tells all nodes apart gives their names. The later ones find them too."""
    names, *others = (names for names in map(as_names, namings) if names is not None)
    return replace(_with_numbers(graph, {node: n for n, node in enumerate(nodes)}, names), other_names=tuple(others))


def _attribute(graph: Any, nodes: Sequence[Any], key: str) -> list[Any]:
    return [graph.nodes[node].get(key) for node in nodes]


@contextmanager
def _networkx_reading(format_name: str) -> Iterator[Any]:
    import networkx as nx

    try:
        yield nx
    except (nx.NetworkXError, ParseError, KeyError, ValueError, TypeError) as error:
        raise SwatheError(f"cannot be read as {format_name}: {error}") from None


def read_graphml(text: str) -> Graph:
    with _networkx_reading("GraphML") as nx:
        graphs = list(nx.readwrite.graphml.GraphMLReader()(string=text))
        graph = graphs[0] if graphs else nx.parse_graphml(text)  # That also takes a file without a namespace.
    ids = [f"n{number}" for number in range(len(graph))]
    if ids and set(ids) == set(graph) and COUNTS_NODES.search(text):
        read = _in_order(graph, ids, [_attribute(graph, ids, "name"), ids, range(len(ids))])
    else:
        read = from_networkx(graph)
    ignored = [f"{counted(len(graphs) - 1, 'further graph')} ignored"] * (len(graphs) > 1)
    return replace(read, notes=(*read.notes, *ignored))


def read_gml(text: str) -> Graph:
    # networkx refuses a repeated edge unless the file calls itself a multigraph.
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", re.sub(r"\bmultigraph\s+\d", "", text), count=1)
    with _networkx_reading("GML") as nx:
        graph = nx.parse_gml(text, label=None)
    if re.match(r'\s*Creator\s+"igraph', text) and len(graph) and all(isinstance(node, int) for node in graph):
        ids = sorted(graph)
        return _in_order(graph, ids, [_attribute(graph, ids, "label"), ids, _attribute(graph, ids, "name")])
    labels = nx.get_node_attributes(graph, "label")
    return from_networkx(nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph)


def read_gexf(text: str) -> Graph:
    with _networkx_reading("GEXF") as nx:
        graph = nx.read_gexf(io.StringIO(text))
    return from_networkx(graph)


def read_node_links(content: dict[str, Any]) -> Graph:
    with _networkx_reading("node-link JSON") as nx:
        graph = nx.node_link_graph(content, edges="links" if "links" in content else "edges")
    if len(graph) != len(content["nodes"]):
        raise SwatheError("each entry of 'nodes' needs an 'id' of its own, and edges must name those ids.")
    return from_networkx(graph)

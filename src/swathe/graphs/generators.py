"""Random graphs, from networkx."""

from swathe.errors import ImpossibleSettingError
from swathe.graphs.graph import Graph
from swathe.graphs.markup import from_networkx


def generate(topology: str, nodes: int, degree: int, rewiring: float, seed: int) -> Graph:
    """`degree` is the mean. Watts-Strogatz, Barabasi-Albert, or Erdos-Renyi with a fixed number of edges."""
    import networkx as nx

    if degree >= nodes or (topology != "random" and degree % 2):
        raise ImpossibleSettingError(
            f"degree ({degree}) must be below nodes ({nodes}), and even unless the graph is random."
        )
    if topology == "small_world":
        return from_networkx(nx.watts_strogatz_graph(nodes, degree, rewiring, seed))
    if topology == "scale_free":
        return from_networkx(nx.barabasi_albert_graph(nodes, degree // 2, seed))
    return from_networkx(nx.gnm_random_graph(nodes, nodes * degree // 2, seed))

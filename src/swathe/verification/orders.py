"""Orders of a graph's nodes that bring alike rows of its adjacency matrix together (Hahsler et al., 2008)."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from swathe.errors import SwatheError
from swathe.graphs.graph import Graph
from swathe.kernels.jit import kernel

Order = NDArray[np.int64]
Bonds = NDArray[np.int32]
MAX_NODES, TOURS = 10_000, 10


def order_of(graph: Graph, method: str, seed: int = 0) -> Order:
    if method == "original" or graph.node_count < 3:
        return np.arange(graph.node_count)
    if graph.node_count > MAX_NODES:
        raise SwatheError(
            f"{method} orders at most {MAX_NODES:,} nodes, not {graph.node_count:,}; use the order 'original'."
        )
    shared, random = (graph.adjacency @ graph.adjacency).toarray(), np.random.default_rng(seed)
    if method in ("PCA", "PCA_angle"):
        return _by_components(graph, shared, by_angle=method == "PCA_angle")
    bonds = np.pad(shared, (0, 1)).astype(np.int32)  # A last city without bonds turns the tour into a path.
    if method == "BEA":
        tours = [_cheapest_insertion(bonds, random.permutation(len(bonds)))]
    else:
        tours = [_two_opt(bonds, _arbitrary_insertion(bonds, random.permutation(len(bonds)))) for _ in range(TOURS)]
    paths = [np.roll(tour, -tour.argmax())[1:] for tour in tours]
    return max(paths, key=lambda path: shared[path[:-1], path[1:]].sum())


def effectiveness(graph: Graph, order: Order) -> int:
    """The sum of products of adjacent cells, with this order on both axes."""
    matrix = graph.adjacency
    return 2 * int((matrix[order[:-1]] * matrix[order[1:]]).sum())


def _by_components(graph: Graph, shared: Bonds, *, by_angle: bool) -> Order:
    count, means = graph.node_count, graph.degrees / graph.node_count
    second, first = eigh(shared - count * np.outer(means, means), subset_by_index=[count - 2, count - 1])[1].T
    # A component's sign is arbitrary, and alike rows must tie exactly.
    across, up = ((graph.adjacency @ v - means @ v).round(9) * np.sign(v[np.abs(v).argmax()]) for v in (first, second))
    if not by_angle:
        return np.argsort(across, kind="stable")
    angles = np.arctan2(across, up)
    order = np.argsort(angles, kind="stable")
    return np.roll(order, -1 - np.diff(angles[order], append=angles.min() + 2 * np.pi).argmax())


@kernel
def _cheapest_insertion(bonds: Bonds, cities: Order) -> Order:
    """Each time, insert the city that adds the most bond energy anywhere. Ties go by the order of `cities`."""
    following, after, gain = np.full(len(bonds), cities[0]), np.full(len(bonds), cities[0]), 2 * bonds[cities[0]]
    for placed in range(1, len(cities)):
        pick = placed
        for n in range(placed, len(cities)):
            pick = n if gain[cities[n]] > gain[cities[pick]] else pick
        new, cities[pick] = cities[pick], cities[placed]
        cities[placed], left = new, after[new]
        following[new], following[left] = following[left], new
        for city in cities[placed + 1 :]:
            broken = after[city] == left  # Its best place is gone, so it looks at all.
            gain[city] = -(2**30) if broken else gain[city]
            for n in range(placed + 1 if broken else 2):
                at = cities[n] if broken else left if n else new
                more = bonds[city, at] + bonds[city, following[at]] - bonds[at, following[at]]
                if more > gain[city]:
                    gain[city], after[city] = more, at
    for n in range(1, len(cities)):
        cities[n] = following[cities[n - 1]]
    return cities


@kernel
def _arbitrary_insertion(bonds: Bonds, tour: Order) -> Order:
    for placed in range(2, len(tour)):
        city, place, gain = tour[placed], 0, -(2**30)
        for n in range(placed):
            left, right = tour[n], tour[n + 1 if n + 1 < placed else 0]
            more = bonds[city, left] + bonds[city, right] - bonds[left, right]
            if more > gain:
                gain, place = more, n + 1
        for n in range(placed, place, -1):
            tour[n] = tour[n - 1]
        tour[place] = city
    return tour


@kernel
def _two_opt(bonds: Bonds, tour: Order) -> Order:
    improved = True
    while improved:
        improved = False
        for first in range(1, len(tour) - 1):
            for last in range(first + 1, len(tour)):
                a, b, c, d = tour[first - 1], tour[first], tour[last], tour[last + 1 if last + 1 < len(tour) else 0]
                if a != d and bonds[a, c] + bonds[b, d] > bonds[a, b] + bonds[c, d]:
                    for n in range((last - first + 1) // 2):
                        tour[first + n], tour[last - n] = tour[last - n], tour[first + n]
                    improved = True
    return tour

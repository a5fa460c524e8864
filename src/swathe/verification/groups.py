"""The groups of node-steps and of edges whose rates are compared, each with the words that name it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from swathe.graphs.bisection import spectral_parts
from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.partitions import has_metis, partition_of
from swathe.verification import context
from swathe.verification.context import PHASES, STEADY, VALUES, row_of
from swathe.verification.walk import States

GUESSED_PARTS = (2, 3, 4, 6, 8)
BLOCKS = 24  # Each guessed part is a whole number of these.
THRESHOLDS = (2, 3, 4, 6, 8, 12, 16, 32, 64, 128)
LIST_LENGTHS, QUEUE_ENDS = (4, 8, 16, 32, 64, 128, 256), {"quarter": 1 / 4, "tenth": 1 / 10}
MAX_RANK_PAIRS = 256
Flags = NDArray[np.bool_]


class Group(NamedTuple):
    family: str
    phrase: str  # What follows "nodes in state S".
    row: int
    values: ArrayLike


def _ranges(family: str, words: str, row: int) -> Iterator[Group]:
    for value in (0, 1):
        yield Group(family, words.format(value), row, [value])
    for value in THRESHOLDS:
        yield Group(family, words.format(f"{value} or more"), row, range(value, VALUES))
        yield Group(family, words.format(f"at most {value}"), row, range(value + 1))


def neighbour_groups(state: int, name: str) -> Iterator[Group]:
    name = name.replace("{", "{{").replace("}", "}}")
    yield from _ranges("exposure", f"with {{}} of their neighbours in state {name}", row_of(state, context.COUNT))
    for values, lately, meanwhile in (
        (range(STEADY), "have just become fewer", "become fewer in the same step"),
        (range(STEADY + 1, 2 * STEADY + 1), "have just become more", "become more in the same step"),
        ([STEADY], "have stayed as many", "stay as many in the same step"),
    ):
        for what, how in ((context.LATELY, lately), (context.MEANWHILE, meanwhile)):
            yield Group("timing", f"whose neighbours in state {name} {how}".format(), row_of(state, what), values)


def node_groups() -> Iterator[Group]:
    yield Group("rates", "", context.DEGREE, range(VALUES))
    yield from _ranges("degrees", "with a degree of {}", context.DEGREE)
    yield from _ranges("history", "for {} of the steps before", context.DWELL)


def periods_of(steps: int) -> States:
    return (np.arange(steps) * min(steps, VALUES) // steps).astype(np.uint8)


def step_groups(steps: int) -> Iterator[Group]:
    """Windows of every width, and steps that recur."""
    count = min(steps, VALUES)
    firsts = np.searchsorted(periods_of(steps), np.arange(count + 1)).tolist()
    for width in (2**n for n in range((count - 1).bit_length())):
        for start in range(0, count - width // 2, max(1, width // 2)):
            first, last = firsts[start] + 1, firsts[stop := min(start + width, count)]
            phrase = f"in steps {first} to {last}" if last > first else f"in step {last}"
            yield Group("steps", phrase, context.PERIOD, range(start, stop))
    for gap in (2, 3, 4, 5, 10):
        for n in range(gap if steps > 2 * gap else 0):
            phrase = f"in steps {n + 1}, {n + 1 + gap}, {n + 1 + 2 * gap} and so on"
            yield Group("steps", phrase, context.PHASE, range(n, PHASES, gap))


def blocks_of(count: int, ranks: Nodes | None) -> States:
    if ranks is None:
        return (np.arange(count) * BLOCKS // count).astype(np.uint8)
    return (ranks // (ranks.max() // VALUES + 1)).astype(np.uint8)


def rank_groups(names: NDArray[np.generic], ranks: Nodes | None) -> Iterator[Group]:
    if ranks is not None:
        width = ranks.max() // VALUES + 1
        for block in range(ranks.max() // width + 1):
            phrase = f"on rank {block}" if width == 1 else f"on ranks {block * width} to {(block + 1) * width - 1}"
            yield Group("ranks", phrase, context.BLOCK, [block])
        return
    firsts = np.searchsorted(blocks_of(len(names), None), np.arange(BLOCKS + 1))
    for parts in GUESSED_PARTS if len(names) >= BLOCKS else ():
        for start in range(0, BLOCKS, width := BLOCKS // parts):
            phrase = f"from node {names[firsts[start]]} to node {names[firsts[start + width] - 1]}"
            yield Group("ranks", phrase, context.BLOCK, range(start, start + width))
        for n in range(parts):
            phrase = f"among nodes {', '.join(map(str, names[n::parts][:3]))} and so on"
            yield Group("ranks", phrase, context.LANE, range(n, BLOCKS, parts))


def guessed_partitions(count: int) -> dict[str, np.ndarray]:
    return {f"{parts} blocks of node numbers": np.arange(count) * parts // count for parts in GUESSED_PARTS}


@lru_cache(maxsize=1)
def clusters_of(graph: Graph) -> Nodes:
    """Stands in for an unknown partition: any good one cuts mostly the same edges."""
    parts = max(1, min(8, graph.node_count // 8))
    return partition_of(graph, "metis", parts) if has_metis() else spectral_parts(graph, parts)


def link_groups(graph: Graph, ranks: Nodes | None) -> Iterator[tuple[str, Flags]]:
    """Sets of arcs, each with what follows "edges". An arc leads from a neighbour to the node that heeds it."""
    sources, targets = graph.neighbours, graph.owners
    yield "", np.ones(len(sources), bool)
    yield "from a lower node number to a higher", sources < targets
    yield "from a higher node number to a lower", sources > targets
    for which, order in (("first", graph.starts[:-1]), ("last", graph.starts[1:] - 1)):
        yield f"from a node's {which} neighbour", np.arange(len(sources)) == order[targets]
        yield f"to a node's {which} neighbour", targets == sources[order[sources]]
    for degree in THRESHOLDS[2::2]:
        yield f"from nodes with a degree of {degree} or more", graph.degrees[sources] >= degree
    places = np.arange(len(sources)) - graph.starts[targets]
    for length in (n for n in LIST_LENGTHS if n < graph.degrees.max()):  # A list of fixed length loses its tail.
        yield f"from a node's neighbours after its first {length}", (late := places >= length)
        yield f"to a node's neighbours after its first {length}", late[sources.argsort(kind="stable")]
    for name, parts in (guessed_partitions(graph.node_count) if ranks is None else {"ranks": ranks}).items():
        yield from _queue_ends(graph, name, parts)
    if ranks is None:
        yield "between the graph's clusters", clusters_of(graph)[sources] != clusters_of(graph)[targets]
        for name, blocks in guessed_partitions(graph.node_count).items():
            yield f"between {name}", blocks[sources] != blocks[targets]
        return
    senders, receivers, count = ranks[sources], ranks[targets], ranks.max() + 1
    yield "between ranks", (cut := senders != receivers)
    yield "within ranks", ~cut
    yield "from a lower rank to a higher", senders < receivers
    yield "from a higher rank to a lower", senders > receivers
    for one in range(count if count <= MAX_RANK_PAIRS else 0):
        yield f"out of rank {one}", cut & (senders == one)
        yield f"into rank {one}", cut & (receivers == one)
        for other in range(one if count**2 <= MAX_RANK_PAIRS else 0):
            yield f"from rank {one} to rank {other}", (senders == one) & (receivers == other)
            yield f"from rank {other} to rank {one}", (senders == other) & (receivers == one)


def positions_within(ranks: np.ndarray) -> np.ndarray:
    """By node, how many of its rank's nodes come before it."""
    return ranks.argsort(kind="stable").argsort() - np.searchsorted(np.sort(ranks), ranks)


def places_within(ranks: np.ndarray) -> np.ndarray:
    """By node, from 0 for a rank's first node to 1 for its last."""
    return (positions_within(ranks) + 0.5) / np.bincount(ranks)[ranks]


def _queue_ends(graph: Graph, name: str, ranks: np.ndarray) -> Iterator[tuple[str, Flags]]:
    """A buffer that fills loses the messages of the nodes that come last, or overwrites those that come first."""
    from_first, cut = places_within(ranks), ranks[graph.neighbours] != ranks[graph.owners]
    for (way, ends), (end, places), (part, fraction) in product(
        (("into", graph.owners), ("out of", graph.neighbours)),
        (("first", from_first), ("last", 1 - from_first)),
        QUEUE_ENDS.items(),
    ):
        yield f"between {name}, {way} the {end} {part} of the nodes of each,", cut & (places[ends] < fraction)


def pooling(members: Iterable[Sequence[int] | NDArray[np.integer]], width: int) -> sparse.csr_array:
    """The matrix that adds up each group's members."""
    lists = [np.asarray(group, np.int32) for group in members]
    ends = np.cumsum([0, *map(len, lists)])
    return sparse.csr_array((np.ones(ends[-1], np.float32), np.concatenate(lists), ends), (len(lists), width))

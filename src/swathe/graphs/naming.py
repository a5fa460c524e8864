"""How the nodes that a source names get their numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.errors import SwatheError
from swathe.files.tables.sheet import MISSING
from swathe.graphs.graph import Graph, graph_of, plain_name

WHOLE = r"0|-?[1-9]\d{0,17}"


def numbered(nodes: "pd.Series[Any]") -> tuple[np.ndarray, np.ndarray]:
    """Each entry's node number, and the nodes' names, which are in rising order."""
    codes, distinct = pd.factorize(nodes)
    texts = pd.Series(distinct).astype("string")
    bare = texts if texts.str.fullmatch(WHOLE).all() else texts.map(plain_name).astype("string")
    words = texts[~bare.str.fullmatch(WHOLE)]
    if 0 < len(words) < len(texts) - 1 and words.str.lower().isin([*MISSING, "-", "?"]).all():
        raise SwatheError(f"'{words.iloc[0]}' stands among numbered nodes; remove the edges that lack a node.")
    names, numbers = np.unique(texts.to_numpy(str) if len(words) else bare.to_numpy(np.int64), return_inverse=True)
    return numbers[codes], names


def as_names(labels: Sequence[Any]) -> NDArray[Any] | None:
    """A label for each node as its name, in the same order; None if one is absent or repeated."""
    texts = pd.Series(["" if label is None else str(label) for label in labels], dtype="string")
    bare = texts.map(plain_name).astype("string")
    names = bare.to_numpy(np.int64) if bare.str.fullmatch(WHOLE).all() else texts.to_numpy(str)
    return names if (texts != "").all() and len(np.unique(names)) == len(names) else None


def graph_by_names(sources: Sequence[str], targets: Sequence[str], more: Sequence[Any], notes: Sequence[str]) -> Graph:
    """`more` are nodes that need not have an edge."""
    numbers, names = numbered(pd.concat([pd.Series(part, dtype="string") for part in (sources, targets, more)]))
    return graph_of(numbers[: len(sources)], numbers[len(sources) : 2 * len(sources)], names, notes)

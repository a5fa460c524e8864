"""Boxes of the space in which something tends to happen, in words that are also a study's constraints."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from swathe.space.expressions import Columns, as_name
from swathe.space.region import Space
from swathe.surrogates.features import Floats, plain, plain_columns

Bounds = dict[tuple[int, bool], float]  # By column of `plain` and side (True: upper), a bound.
MAX_ROWS = 50_000
BY_CHANCE = 3e-5  # Small, because the tree has searched many boxes.


@dataclass(frozen=True)
class Rule:
    space: Space
    bounds: Bounds

    def holds(self, columns: Columns) -> NDArray[np.bool_]:
        return _inside(self.bounds, plain(self.space, columns))

    def __str__(self) -> str:
        terms, described = [], plain_columns(self.space)
        for (column, upper), bound in sorted(self.bounds.items()):
            name, level = described[column]
            written = as_name(name)
            if level is not None:
                terms.append(f"{written} {'!=' if upper else '=='} {json.dumps(level, ensure_ascii=False)}")
            elif self.space.parameters[name].kind == "flag":
                terms.append(f"not {written}" if upper else written)
            else:
                terms.append(f"{written} {'<=' if upper else '>'} {bound:.15g}")
        return " and ".join(terms)


def find_rules(space: Space, columns: Columns, happens: NDArray[np.bool_], *, depth: int, count: int) -> list[Rule]:
    """Boxes where it is clearly likelier than elsewhere, from a shallow tree, the most telling first."""
    if happens.all() or not happens.any():
        return []
    from sklearn.tree import DecisionTreeClassifier  # A second to import, which a report without failures can save.

    rows = np.random.default_rng(0).permutation(len(happens))[:MAX_ROWS]
    matrix, happens = plain(space, {name: values[rows] for name, values in columns.items()}), happens[rows]
    # Trees work in float32 and take values closer than 1e-7 for equal; ranks are safe from both.
    levels, ranks = zip(*(np.unique(column, return_inverse=True) for column in matrix.T), strict=True)
    leaf = max(2, min(len(rows) // 50, happens.sum() // 10))
    tree = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=leaf, random_state=0)
    nodes, usual = tree.fit(np.transpose(ranks), happens).tree_, happens.mean()

    def best_below(node: int, bounds: Bounds) -> Iterator[tuple[float, Bounds]]:
        share, size = nodes.value[node, 0, 1], nodes.n_node_samples[node]
        left, right = nodes.children_left[node], nodes.children_right[node]
        if left < 0 or (bounds and min(nodes.value[[left, right], 0, 1]) > max(usual, 0.95 * share)):
            if chance_of(round(share * size), size, happens) < BY_CHANCE:
                yield size * share * (share - usual), bounds
            return
        column, rank = int(nodes.feature[node]), int(nodes.threshold[node])
        bound = _short_number(levels[column][rank : rank + 2])
        yield from best_below(left, bounds | {(column, True): bound})
        yield from best_below(right, bounds | {(column, False): bound})

    rules: list[Rule] = []
    explained = np.zeros(len(rows), bool)
    for _, bounds in sorted(best_below(0, {}), key=lambda found: -found[0]):
        inside = _inside(bounds := _shortened(bounds, matrix, happens), matrix)
        if len(rules) < count and explained[inside].mean() < 0.5:
            rules.append(Rule(space, bounds))
            explained |= inside
    return rules


def chance_of(hits: int, size: int, happens: NDArray[np.bool_]) -> float:
    """That it happens this often or more in so many rows drawn at random."""
    from scipy.stats import hypergeom

    return float(hypergeom.sf(hits - 1, len(happens), happens.sum(), size))


def _inside(bounds: Bounds, matrix: Floats) -> NDArray[np.bool_]:
    inside = np.ones(len(matrix), bool)
    for (column, upper), bound in bounds.items():
        inside &= (matrix[:, column] <= bound) == upper
    return inside


def _shortened(bounds: Bounds, matrix: Floats, happens: NDArray[np.bool_]) -> Bounds:
    """Without the conditions that add under two points of precision."""
    wanted = 0.98 * happens[_inside(bounds, matrix)].mean()
    for key in list(bounds)[::-1]:
        fewer = {other: bound for other, bound in bounds.items() if other != key}
        if fewer and happens[_inside(fewer, matrix)].mean() >= wanted:
            bounds = fewer
    return bounds


def _short_number(pair: Floats) -> float:
    """A number of few digits that is at least the first and below the second."""
    for digits in range(15):
        for near in (pair[0], pair.mean()):
            if pair[0] <= (short := float(f"{near:.{digits}e}")) < pair[1]:
                return short
    return float(pair[0])

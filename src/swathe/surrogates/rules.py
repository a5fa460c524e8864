"""Boxes of the space in which something tends to happen."""

from collections.abc import Iterator

import numpy as np

from swathe.design.sampled import take
from swathe.space.expressions import Columns
from swathe.space.region import Space
from swathe.surrogates.features import Floats, Mask, plain, plain_columns, ranked
from swathe.surrogates.gaps import Box, Comparison, in_boxes

Sides = dict[tuple[int, bool], Comparison]  # By column of `plain`, and whether it is bounded from above.
MAX_ROWS = 50_000
BY_CHANCE = 3e-5  # Small, because the tree has searched many boxes.


def find_rules(space: Space, columns: Columns, happens: Mask, *, depth: int, count: int) -> list[Box]:
    """Boxes where it is clearly likelier than elsewhere, from a shallow tree, the most telling first."""
    if happens.all() or not happens.any():
        return []
    from sklearn.tree import DecisionTreeClassifier  # A second to import, which a report without failures can save.

    rows = np.random.default_rng(0).permutation(len(happens))[:MAX_ROWS]
    columns, happens = take(columns, rows), happens[rows]
    (ranks, distinct), described = ranked(plain(space, columns)), plain_columns(space)
    leaf = max(2, min(len(rows) // 50, happens.sum() // 10))
    tree = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=leaf, random_state=0)
    nodes, usual = tree.fit(ranks, happens).tree_, happens.mean()

    def best_below(node: int, sides: Sides) -> Iterator[tuple[float, Sides]]:
        precision, size = nodes.value[node, 0, 1], nodes.n_node_samples[node]
        left, right = nodes.children_left[node], nodes.children_right[node]
        if left < 0 or (sides and min(nodes.value[[left, right], 0, 1]) > max(usual, 0.95 * precision)):
            if chance_of(round(precision * size), size, happens) < BY_CHANCE:
                yield size * precision * (precision - usual), sides
            return
        column, rank = int(nodes.feature[node]), int(nodes.threshold[node])
        name, level = described[column]
        if space.parameters[name].kind == "number":
            signs, value = ("<=", ">"), short_number(distinct[column][rank : rank + 2])
        else:
            signs, value = ("!=", "=="), True if level is None else level
        yield from best_below(left, sides | {(column, True): Comparison(name, signs[0], value)})
        yield from best_below(right, sides | {(column, False): Comparison(name, signs[1], value)})

    rules: list[Box] = []
    explained = np.zeros(len(rows), bool)
    for _, sides in sorted(best_below(0, {}), key=lambda pair: -pair[0]):
        inside = in_boxes([box := _shortened(sides, columns, happens)], columns)
        if len(rules) < count and explained[inside].mean() < 0.5:
            rules.append(box)
            explained |= inside
    return rules


def chance_of(hits: int, size: int, happens: Mask) -> float:
    """That it happens this often or more in so many rows drawn at random."""
    from scipy.stats import hypergeom

    return float(hypergeom.sf(hits - 1, len(happens), happens.sum(), size))


def _shortened(sides: Sides, columns: Columns, happens: Mask) -> Box:
    """Without the conditions that add under two points of precision."""
    box = [sides[key] for key in sorted(sides)]
    least_precision = 0.98 * happens[in_boxes([box], columns)].mean()
    for side in reversed(sides.values()):
        fewer = [other for other in box if other != side]
        if fewer and happens[in_boxes([fewer], columns)].mean() >= least_precision:
            box = fewer
    return box


def short_number(pair: Floats) -> float:
    """A number of few digits that is at least the first and below the second."""
    for digits in range(15):
        for near in (pair[0], pair.mean()):
            if pair[0] <= (short := float(f"{near:.{digits}e}")) < pair[1]:
                return short
    return float(pair[0])

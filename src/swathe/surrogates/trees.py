"""Ensembles of decision trees as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.kernels.jit import kernel
from swathe.surrogates.features import Floats

Indices = NDArray[np.int32]
BLOCK = 256


@dataclass(frozen=True)
class Trees:
    """A setting's value is the sum of its leaves over the divisor, plus the offset.

    Splits are numbered from 0 up and leaves from -1 down.
    """

    roots: Indices
    columns: Indices
    thresholds: Floats  # A value up to its split's goes to the first child.
    children: Indices
    leaves: Floats
    divisor: float
    offset: float = 0.0

    def __call__(self, inputs: Floats) -> Floats:
        sums, inputs = np.zeros((len(inputs), self.leaves.shape[1])), np.ascontiguousarray(inputs, float)
        _add_leaves(sums, inputs, self.roots, self.columns, self.thresholds, self.children, self.leaves)
        return sums / self.divisor + self.offset

    @classmethod
    def of_trees(cls, trees: Sequence[Any]) -> "Trees":
        """The mean of scikit-learn's trees."""
        nodes = [(t.feature, _before_rounding(t.threshold), t.children_left, t.children_right, t.value) for t in trees]
        return cls._of_nodes(nodes, len(trees), 0)

    @classmethod
    def of_boosting(cls, model: Any) -> "Trees":
        """From scikit-learn's histogram gradient boosting, which has no public view of its trees."""
        names = ("feature_idx", "num_threshold", "left", "right", "value")
        nodes = [[tree.nodes[name] for name in names] for [tree] in model._predictors]
        return cls._of_nodes(nodes, 1, model._baseline_prediction.item())

    @classmethod
    def _of_nodes(cls, trees: Sequence[Sequence[Any]], divisor: float, offset: float) -> "Trees":
        sizes = [len(tree[0]) for tree in trees]
        starts = np.cumsum([0, *sizes[:-1]])
        columns, thresholds, left, right, values = map(np.concatenate, zip(*trees, strict=True))
        splits = left > 0
        numbers = np.where(splits, splits.cumsum() - 1, -(~splits).cumsum()).astype(np.int32)
        children = numbers[(np.column_stack([left, right]) + starts.repeat(sizes)[:, None])[splits]]
        leaves = values.reshape(len(values), -1)[~splits]
        return cls(
            numbers[starts], columns[splits].astype(np.int32), thresholds[splits], children, leaves, divisor, offset
        )


def _before_rounding(thresholds: Floats) -> Floats:
    """These trees round their inputs to float32. Gives the largest inputs that then do not pass the thresholds."""
    below = thresholds.astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, -np.inf), below)
    middle = below.astype(float) / 2 + np.nextafter(below, np.inf).astype(float) / 2
    return np.where(middle.astype(np.float32) > thresholds, np.nextafter(middle, -np.inf), middle)


@kernel
def _add_leaves(
    sums: Floats,
    inputs: Floats,
    roots: Indices,
    columns: Indices,
    thresholds: Floats,
    children: Indices,
    leaves: Floats,
) -> None:
    """Many rows go down a tree together, so that none waits for the step before, or for a wrongly guessed branch."""
    rows, nodes, reached = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.int32), np.empty(BLOCK, np.int32)
    for start in range(0, len(inputs), BLOCK):
        block, totals = inputs[start : start + BLOCK], sums[start : start + BLOCK]
        for root in roots:
            for place in range(len(block)):
                rows[place], nodes[place], reached[place] = place, root, root
            descending = len(block) * (root >= 0)
            while descending:
                count, descending = descending, 0
                for place in range(count):
                    row, split = rows[np.uint32(place)], np.uint32(nodes[np.uint32(place)])
                    child = children[split, np.uint32(block[row, np.uint32(columns[split])] > thresholds[split])]
                    rows[np.uint32(descending)], nodes[np.uint32(descending)], reached[row] = row, child, child
                    descending += child >= 0
            for target in range(sums.shape[1]):
                for place in range(len(block)):
                    totals[place, target] += leaves[np.uint32(-1 - reached[place]), target]

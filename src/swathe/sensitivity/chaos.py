"""Sparse polynomial chaos: a few products of orthonormal polynomials, chosen greedily from many."""

import heapq
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import orthogonal_mp_gram

from swathe.sensitivity.coordinates import Axis
from swathe.surrogates.features import Floats

Term = tuple[tuple[int, int], ...]  # Pairs of an axis and one of its basis functions, counted from 0.
MAX_ROWS, MAX_TERMS, MAX_CANDIDATES = 4000, 200, 1200
ROUNDS = 4


@dataclass(frozen=True)
class Chaos:
    axes: Sequence[Axis]
    terms: list[Term]
    weights: Floats
    constant: float
    cost: float

    def __call__(self, points: Floats) -> Floats:
        blocks = np.array_split(points, len(points) // 2**13 + 1)
        return np.concatenate(
            [self.weights @ _values(self.terms, _bases(self.axes, b)) + self.constant for b in blocks]
        )


def fit_chaos(axes: Sequence[Axis], points: Floats, values: Floats) -> Chaos:
    """Start from sets that favour interactions more or less, and then try the neighbours of the terms kept."""
    bases, values = _bases(axes, points[:MAX_ROWS]), values[:MAX_ROWS]
    sizes = {min(size, MAX_CANDIDATES) for size in (len(values) // 2, 2 * len(values), 6 * len(values))}
    orders = [_lowest_terms(axes, max(sizes), norm) for norm in (0.5, 1.0)]
    starts = [terms[: max(size, len(axes))] for terms in orders for size in sorted(sizes)]
    best = min((_select(axes, terms, bases, values) for terms in starts), key=lambda fit: fit.cost)
    for _ in range(ROUNDS):
        near = {other for term in [(), *best.terms] for other in _neighbours(axes, term, (-2, -1, 1, 2))}
        near = set(sorted(near - set(best.terms), key=lambda term: (_size(axes, term, 0.75), term))[:MAX_CANDIDATES])
        if (grown := _select(axes, [*best.terms, *sorted(near)], bases, values)).cost >= best.cost:
            break
        best = grown
    return best


def _bases(axes: Sequence[Axis], points: Floats) -> list[Floats]:
    return [np.ascontiguousarray(axis.basis(places).T) for axis, places in zip(axes, points.T, strict=True)]


def _values(terms: Sequence[Term], bases: Sequence[Floats]) -> Floats:
    values = np.ones((len(terms), bases[0].shape[1]))
    for row, term in zip(values, terms, strict=True):
        for axis, function in term:
            row *= bases[axis][function]
    return values


def _size(axes: Sequence[Axis], term: Term, norm: float) -> float:
    return sum(axes[axis].degrees.item(function) ** norm for axis, function in term)


def _neighbours(axes: Sequence[Axis], term: Term, steps: Sequence[int]) -> Iterable[Term]:
    held = dict(term)
    for number, axis in enumerate(axes):
        count = len(axis.degrees)
        for function in range(count) if axis.named else (held.get(number, -1) + step for step in steps):
            other = tuple(sorted(pair for pair in (held | {number: function}).items() if pair[1] >= 0))
            if other and -1 <= function < count:
                yield other


def _lowest_terms(axes: Sequence[Axis], count: int, norm: float) -> list[Term]:
    """The terms of smallest hyperbolic norm (Blatman and Sudret, 2011)."""
    waiting: list[tuple[float, Term]] = [(0, ())]
    seen: set[Term] = set()
    terms: list[Term] = []
    while waiting and len(terms) <= max(count, len(axes)):
        terms.append(heapq.heappop(waiting)[1])
        for other in _neighbours(axes, terms[-1], (1,)):
            if other not in seen:
                seen.add(other)
                heapq.heappush(waiting, (_size(axes, other, norm), other))
    return terms[1:]


def _select(axes: Sequence[Axis], terms: list[Term], bases: Sequence[Floats], values: Floats) -> Chaos:
    """Matching pursuit, stopped by an information criterion that charges for having had many terms to choose from."""
    rows, matrix, centred = len(values), _values(terms, bases), values - values.mean()
    means = matrix.mean(axis=1)
    matrix -= means[:, None]
    norms = np.maximum(np.linalg.norm(matrix, axis=1), 1e-6)
    matrix /= norms[:, None]
    most = max(1, min(len(terms), MAX_TERMS, int(0.6 * rows)))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # An exact fit ends the path early.
        path = orthogonal_mp_gram(matrix @ matrix.T, matrix @ centred, n_nonzero_coefs=most, return_path=True)
    path = np.column_stack([np.zeros(len(terms)), path.reshape(len(terms), -1)])
    errors = ((centred[:, None] - matrix.T @ path) ** 2).mean(axis=0) + 1e-13 * centred.var() + 1e-300
    counts = np.arange(path.shape[1])
    charge = 2 * np.log(np.e * len(terms) / np.maximum(counts, 1)) + 1
    costs = rows * np.log(errors) + charge * counts * rows / np.maximum(rows - counts - 2, 0.5)
    weights = path[:, costs.argmin()] / norms
    kept = np.flatnonzero(weights)
    return Chaos(axes, [terms[n] for n in kept], weights[kept], values.mean() - weights @ means, costs.min())

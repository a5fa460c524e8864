"""Sparse polynomial chaos: a few products of orthonormal polynomials, chosen greedily from many."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.functions import Basis, Chaos, Term, basis_values, term_values

MAX_TERMS, MAX_CANDIDATES = 200, 1200
ROUNDS = 4
PATIENCE = 30  # The further terms that are tried when none has helped.
Shape = tuple[tuple[int, bool], ...]  # For each basis, its number of functions, and whether it has named levels.


class Candidates(NamedTuple):
    terms: Sequence[Term]
    matrix: Floats  # A row for each term: its values, less their mean and over their norm.
    means: Floats
    norms: Floats

    @classmethod
    def of(cls, terms: Sequence[Term], values: Sequence[Floats]) -> "Candidates":
        means = (matrix := term_values(terms, values)).mean(axis=1)
        matrix -= means[:, None]
        norms = np.maximum(np.sqrt(np.vecdot(matrix, matrix)), 1e-6)
        matrix /= norms[:, None]
        return cls(terms, matrix, means, norms)

    def first(self, count: int) -> "Candidates":
        return Candidates(self.terms[:count], self.matrix[:count], self.means[:count], self.norms[:count])


def fit_chaos(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Chaos:
    """Start from sets that favour interactions more or less, and then try the neighbours of the terms kept."""
    bases, rows = encoder.bases, len(targets)
    shape = tuple((len(basis.degrees), bool(basis.levels)) for basis in bases)
    values, target = basis_values(bases, inputs), targets[:, 0]
    sizes = sorted({min(max(size, len(bases)), MAX_CANDIDATES) for size in (rows // 2, 2 * rows, 6 * rows)})
    orders = [Candidates.of(_lowest_terms(shape, sizes[-1], norm), values) for norm in (0.5, 1.0)]
    starts = {tuple(order.terms[:size]): order.first(size) for order in orders for size in sizes}
    cost, best = min((_select(bases, start, target) for start in starts.values()), key=lambda pair: pair[0])
    for _ in range(ROUNDS):
        near = {other for term in [(), *best.terms] for other in _neighbours(shape, term, (-2, -1, 1, 2))}
        near = set(sorted(near - set(best.terms), key=lambda term: (_size(shape, term, 0.75), term))[:MAX_CANDIDATES])
        if (grown := _select(bases, Candidates.of([*best.terms, *sorted(near)], values), target))[0] >= cost:
            break
        cost, best = grown
    return best


def _size(shape: Shape, term: Term, norm: float) -> float:
    return sum(1 if shape[basis][1] else (function + 1) ** norm for basis, function in term)


def _neighbours(shape: Shape, term: Term, steps: Sequence[int]) -> Iterable[Term]:
    factors = dict(term)
    for number, (count, named) in enumerate(shape):
        place = bisect_left(term, (number, 0))
        before, after = term[:place], term[place + (number in factors) :]
        for function in range(count) if named else (factors.get(number, -1) + step for step in steps):
            if 0 <= function < count:
                yield (*before, (number, function), *after)
            elif function == -1 and (before or after):
                yield before + after


@lru_cache(maxsize=16)
def _lowest_terms(shape: Shape, count: int, norm: float) -> list[Term]:
    """The terms of smallest hyperbolic norm (Blatman and Sudret, 2011)."""
    waiting: list[tuple[float, Term]] = [(0, ())]
    seen: set[Term] = set()
    terms: list[Term] = []
    while waiting and len(terms) <= count:
        terms.append(heapq.heappop(waiting)[1])
        for other in set(_neighbours(shape, terms[-1], (1,))) - seen:
            seen.add(other)
            heapq.heappush(waiting, (_size(shape, other, norm), other))
    return terms[1:]


def _select(bases: Sequence[Basis], candidates: Candidates, target: Floats) -> tuple[float, Chaos]:
    """Matching pursuit, stopped by an information criterion that charges for having had many terms to choose from."""
    (terms, matrix, means, norms), rows, centred = candidates, len(target), target - target.mean()
    most = max(1, min(len(terms), MAX_TERMS, int(0.6 * rows)))
    residuals, floor = centred.copy(), 1e-13 * centred.var() + 1e-300
    directions, chosen, costs = np.zeros((most, rows)), list[int](), [rows * np.log(centred.var() + floor)]
    while (count := len(chosen)) < min(most, 2 * costs.index(min(costs)) + PATIENCE):
        term = int(np.abs(matrix @ residuals).argmax())
        direction = matrix[term] - (directions[:count] @ matrix[term]) @ directions[:count]
        if (length := np.sqrt(direction @ direction)) < 1e-6:  # The fit is exact, or no term is left.
            break
        directions[count] = direction = direction / length
        residuals -= (direction @ residuals) * direction
        chosen.append(term)
        charge = (2 * np.log(np.e * len(terms) / (count + 1)) + 1) * (count + 1) * rows / max(rows - count - 3, 0.5)
        costs.append(rows * np.log(residuals @ residuals / rows + floor) + charge)
    kept = sorted(chosen[: costs.index(min(costs))])
    weights = np.linalg.lstsq(matrix[kept].T, centred)[0] / norms[kept]
    return min(costs), Chaos(bases, [terms[n] for n in kept], weights, target.mean() - weights @ means[kept])

"""Sparse polynomial chaos: a few products of orthonormal polynomials, chosen greedily from many."""

import heapq
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.linear_model import orthogonal_mp_gram

from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.functions import Basis, Chaos, Term, basis_values, term_values

MAX_TERMS, MAX_CANDIDATES = 200, 1200
ROUNDS = 4


def fit_chaos(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Chaos:
    """Start from sets that favour interactions more or less, and then try the neighbours of the terms kept."""
    bases, rows = encoder.bases, len(targets)
    data = basis_values(bases, inputs), targets[:, 0]
    sizes = sorted({min(max(size, len(bases)), MAX_CANDIDATES) for size in (rows // 2, 2 * rows, 6 * rows)})
    orders = [_lowest_terms(bases, sizes[-1], norm) for norm in (0.5, 1.0)]
    starts = dict.fromkeys(tuple(terms[:size]) for terms in orders for size in sizes)
    cost, best = min((_select(bases, terms, *data) for terms in starts), key=lambda pair: pair[0])
    for _ in range(ROUNDS):
        near = {other for term in [(), *best.terms] for other in _neighbours(bases, term, (-2, -1, 1, 2))}
        near = set(sorted(near - set(best.terms), key=lambda term: (_size(bases, term, 0.75), term))[:MAX_CANDIDATES])
        if (grown := _select(bases, [*best.terms, *sorted(near)], *data))[0] >= cost:
            break
        cost, best = grown
    return best


def _size(bases: Sequence[Basis], term: Term, norm: float) -> float:
    return sum(1 if bases[basis].levels else (function + 1) ** norm for basis, function in term)


def _neighbours(bases: Sequence[Basis], term: Term, steps: Sequence[int]) -> Iterable[Term]:
    held = dict(term)
    for number, basis in enumerate(bases):
        count = len(basis.degrees)
        for function in range(count) if basis.levels else (held.get(number, -1) + step for step in steps):
            other = tuple(sorted(pair for pair in (held | {number: function}).items() if pair[1] >= 0))
            if other and -1 <= function < count:
                yield other


def _lowest_terms(bases: Sequence[Basis], count: int, norm: float) -> list[Term]:
    """The terms of smallest hyperbolic norm (Blatman and Sudret, 2011)."""
    waiting: list[tuple[float, Term]] = [(0, ())]
    seen: set[Term] = set()
    terms: list[Term] = []
    while waiting and len(terms) <= count:
        terms.append(heapq.heappop(waiting)[1])
        for other in set(_neighbours(bases, terms[-1], (1,))) - seen:
            seen.add(other)
            heapq.heappush(waiting, (_size(bases, other, norm), other))
    return terms[1:]


def _select(
    bases: Sequence[Basis], terms: Sequence[Term], values: Sequence[Floats], target: Floats
) -> tuple[float, Chaos]:
    """Matching pursuit, stopped by an information criterion that charges for having had many terms to choose from."""
    rows, matrix, centred = len(target), term_values(terms, values), target - target.mean()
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
    return costs.min(), Chaos(bases, [terms[n] for n in kept.tolist()], weights[kept], target.mean() - weights @ means)

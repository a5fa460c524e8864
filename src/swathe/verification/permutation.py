"""One p-value for many statistics, by relabelling whole runs."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from swathe.errors import SwatheError
from swathe.kernels.jit import kernel
from swathe.verification.walk import Floats, Singles

PERMUTATIONS, MIN_LEVEL = 1000, 1e-4
COLUMNS_AT_ONCE, TAIL = 128, 0.2


def relabellings(reference: int, candidate: int, level: float, paired: bool, random: np.random.Generator) -> Singles:
    """Weights by relabelling and run: positive for the candidate's side. The first row is the true labelling.

    Swapping only within pairs is valid whether or not a pair shares its seed. Runs without a partner get no weight.
    """
    pairs, count = min(reference, candidate), relabellings_for(level)
    distinct = 2 ** (pairs - 1) if paired else math.comb(reference + candidate, pairs) // (1 + (reference == candidate))
    if pairs < 2 or distinct * level < 1.25:
        raise SwatheError(
            f"{reference} and {candidate} runs are too few for the level {level:g}: no outcome could fail. "
            f"Give each side at least {runs_needed(level)}."
        )
    if not paired:
        weights = np.repeat([-np.sqrt(candidate / reference), np.sqrt(reference / candidate)], [reference, candidate])
        return np.vstack([weights, random.permuted(np.tile(weights, (count - 1, 1)), axis=1)]).astype(np.float32)
    signs = np.vstack([np.ones(pairs), random.choice([-1, 1], (count - 1, pairs))])
    table = np.zeros((count, reference + candidate), np.float32)
    table[:, :pairs], table[:, reference : reference + pairs] = -signs, signs
    return table


def relabellings_for(level: float) -> int:
    if not MIN_LEVEL <= level < 1:
        raise SwatheError(f"the level must be from {MIN_LEVEL:g} to below 1, such as 0.05.")
    return max(PERMUTATIONS, math.ceil(20 / level))


def runs_needed(level: float) -> int:
    """The fewest pairs of runs that can give a p-value below the level."""
    return math.ceil(math.log2(1.25 / level)) + 1


def standardised(sums: Singles) -> Singles:
    """Scaled so that a weighted sum is a z-score. The 2 keeps the rarest events from dominating."""
    centred = sums - sums.mean(axis=0)
    centred /= np.sqrt(np.einsum("r...,r...->...", centred, centred) + 2)
    return centred


def _sums(weights: Singles, columns: Singles) -> Iterator[Singles]:
    """By column and relabelling, in blocks that stay in the cache."""
    rows, across = columns.T[columns.any(axis=0)], np.ascontiguousarray(weights.T)
    return (rows[first : first + COLUMNS_AT_ONCE] @ across for first in range(0, len(rows), COLUMNS_AT_ONCE))


def largest(weights: Singles, scores: Singles) -> Singles:
    """The largest squared z-score, for a few columns that are far off."""
    maxima = np.zeros(len(weights), np.float32)
    for block in _sums(weights, scores):
        np.maximum(maxima, np.square(block, out=block).max(axis=0), out=maxima)
    return maxima


def highest(weights: Singles, scores: Singles) -> Singles:
    """As `largest`, for a few columns that a fault can only raise."""
    return (weights @ scores).max(axis=1).clip(0) ** 2


def spread(weights: Singles, likeness: Singles) -> Floats:
    """The sum of squared z-scores, for many columns that are each a little off, from the runs' inner products."""
    centred = likeness - likeness.mean(axis=0, dtype=float)
    centred -= centred.mean(axis=1, keepdims=True)
    np.fill_diagonal(centred, 0)
    return ((weights @ centred) * weights).sum(axis=1)


def mixture(weights: Singles, evidence: Singles, fraction: float) -> Singles:
    """The log likelihood ratio that about this fraction of the edges is lost in the candidate, but for a constant."""
    total = np.zeros(len(weights), np.float32)
    for block in _sums((weights > 0).astype(np.float32), evidence):
        _add_softplus(block, np.float32(np.log(fraction / (1 - fraction))), total)
    return total


@kernel
def _add_softplus(block: Singles, shift: np.float32, total: Singles) -> None:
    """Nearly log(1 + exp(x)), in a form that vectorises."""
    zero, one = np.float32(0), np.float32(1)
    for row in range(len(block)):
        for n in range(len(total)):
            x = block[row, n] + shift
            small = max(one - abs(x) * np.float32(1 / 32), zero)
            for _ in range(5):
                small *= small
            total[n] += max(x, zero) + small * (one - np.float32(0.31) * small)


def combine(surprises: Mapping[str, Floats], alphas: Mapping[str, float]) -> dict[str, float]:
    """Each family's p-value, adjusted for all of them by the smallest (Westfall and Young, 1993).

    Families get false alarms about in proportion to `alphas`. Any function of a relabelling would give a valid test.
    """
    keys = np.array([surprise + np.log(alphas[name]) for name, surprise in surprises.items()])
    return {name: float((keys.max(axis=0) >= key).mean()) for name, key in zip(surprises, keys[:, 0], strict=True)}


def surprise_of(values: Floats | Singles) -> Floats:
    """About -log p. An exponential tail tells apart the values that lie beyond all relabellings."""
    # Rounding keeps sums that differ only by their order of addition from being ranked.
    values = (values.astype(float) / max(np.abs(values).max(), 1)).round(5)
    ordered = np.sort(values)
    surprise = -np.log(1 - np.searchsorted(ordered, values) / len(values))
    excess = values - ordered[int((1 - TAIL) * len(values))]
    if (beyond := excess > 0).any():
        surprise[beyond] = excess[beyond] / excess[beyond].mean() - np.log(beyond.mean())
    return surprise

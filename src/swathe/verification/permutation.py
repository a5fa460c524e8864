"""One p-value for many statistics, by relabelling whole runs."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from swathe.errors import SwatheError
from swathe.verification.scans import Floats

Singles = NDArray[np.float32]
PERMUTATIONS, MIN_LEVEL = 1000, 1e-4
COLUMNS_AT_ONCE = 4096


def relabellings(reference: int, candidate: int, level: float, paired: bool, random: np.random.Generator) -> Singles:
    """Weights by relabelling and run: positive for the candidate's side. The first row is the true labelling.

    Swapping only within pairs is valid whether or not a pair shares its seed. Runs without a partner get no weight.
    """
    if not MIN_LEVEL <= level < 1:
        raise SwatheError(f"the level must be from {MIN_LEVEL:g} to below 1, such as 0.05.")
    pairs, count = min(reference, candidate), max(PERMUTATIONS, math.ceil(20 / level))
    distinct = 2 ** (pairs - 1) if paired else math.comb(reference + candidate, pairs) // (1 + (reference == candidate))
    if pairs < 2 or distinct * level < 1.25:
        raise SwatheError(
            f"{reference} and {candidate} runs are too few for the level {level:g}: no outcome could fail. "
            f"Give each side at least {math.ceil(math.log2(1.25 / level)) + 1}."
        )
    if not paired:
        weights = np.repeat([-np.sqrt(candidate / reference), np.sqrt(reference / candidate)], [reference, candidate])
        return np.vstack([weights, random.permuted(np.tile(weights, (count - 1, 1)), axis=1)]).astype(np.float32)
    signs = np.vstack([np.ones(pairs), random.choice([-1, 1], (count - 1, pairs))])
    table = np.zeros((count, reference + candidate), np.float32)
    table[:, :pairs], table[:, reference : reference + pairs] = -signs, signs
    return table


def standardised(sums: Singles, variances: Singles) -> Singles:
    """Scaled so that a weighted sum is a z-score. The 2 keeps the rarest events from dominating."""
    centred = sums - sums.mean(axis=0)
    return centred / np.sqrt(np.maximum(variances.sum(axis=0), (centred**2).sum(axis=0)) + 2)


def largest(weights: Singles, scores: Singles) -> Floats:
    scores = scores[:, scores.any(axis=0)]
    blocks = np.array_split(scores, scores.shape[1] // COLUMNS_AT_ONCE + 1, axis=1)
    return np.max([np.abs(weights @ block).max(axis=1, initial=0) for block in blocks], axis=0)


def excess(weights: Singles, scores: Singles) -> Floats:
    """For many columns that are each a little off."""
    blocks = np.array_split(scores, scores.shape[1] // COLUMNS_AT_ONCE + 1, axis=1)
    return np.sum([(np.maximum((weights @ block) ** 2, 2) - 2).sum(axis=1, dtype=float) for block in blocks], axis=0)


def mixture(weights: Singles, evidence: Singles, share: float) -> Floats:
    """The log likelihood ratio that about this share of the edges is lost on the candidate's side, less the other's."""
    total, odds = np.zeros(len(weights)), np.float32(np.log(share / (1 - share)))
    for block in np.array_split(evidence, evidence.shape[1] // COLUMNS_AT_ONCE + 1, axis=1):
        for sign in (1, -1):
            ratios = (sign * weights > 0).astype(np.float32) @ block + odds
            total += sign * np.log(1 + np.exp(ratios.clip(-30, 30))).sum(axis=1, dtype=float)
    return total


def combine(statistics: Mapping[str, Floats]) -> dict[str, float]:
    """Each family's p-value, adjusted for all of them by the smallest (Westfall and Young, 1993)."""
    table = np.array(list(statistics.values()), float)
    # Rounding keeps sums that differ only by their order of addition from being ranked.
    scale = np.maximum(np.abs(table).max(axis=1, keepdims=True), 1)
    table = (table / scale).round(5)
    sizes = (table - table.mean(axis=1, keepdims=True)) / (table.std(axis=1, keepdims=True) + 1e-9)
    # Equal ranks in different families are told apart by how far out they lie.
    keys = rankdata(-table, "max", axis=1) - 0.3 * np.arctan(sizes)
    smallest = keys.min(axis=0)
    return {name: float((smallest <= key).mean()) for name, key in zip(statistics, keys[:, 0], strict=True)}

"""Sobol indices from the values at a Saltelli plan's settings, and their 95% intervals."""

from typing import NamedTuple

import numpy as np

from swathe.design.saltelli import Plan
from swathe.surrogates.features import Floats

BLOCKS, T_95 = 8, 2.365  # Student's t for that many blocks.
RESAMPLES = 400
RESOLUTION = 2e-4  # Of sampling, for an index so small that the blocks agree.
SPURIOUS_TERMS = 15  # How many terms in one parameter may be fitting noise.


class Indices(NamedTuple):
    """An entry for each unit of the plan."""

    total: Floats
    total_low: Floats
    total_high: Floats
    first: Floats


def _terms(plan: Plan, values: Floats, noise: Floats, same: np.ndarray | None = None) -> Floats:
    """For each base row, the terms whose means give the indices, by Saltelli et al. (2010) and Jansen (1999).

    `values` are by base row and variant, and `noise` is the variance of each. `same` numbers the settings, since a
    variant that equals another shares its noise.
    """
    values, (totals, firsts) = values - values[:, :2].mean(), np.array(list(plan.variants.values())).T
    total, change = (values[:, :1] - values[:, totals]) ** 2 / 2, values[:, firsts] - values[:, :1]
    first = values[:, 1:2] * change
    if same is not None:
        total -= (noise[:, :1] + noise[:, totals]) / 2 * (same[:, totals] != same[:, :1])
        first -= noise[:, 1:2] * (1.0 * (same[:, firsts] == same[:, 1:2]) - (same[:, :1] == same[:, 1:2]))
    moments = [part[:, :2].mean(axis=1) for part in (values, values**2, noise)]
    return np.column_stack([*moments, total, first])


def _indices(means: Floats) -> Floats:
    """Total and first-order, from the means of the terms."""
    centre, square, noise = means[:3]
    variance = square - centre**2 - noise
    return means[3:].reshape(2, -1) / (variance if variance > 1e-12 * square else np.nan)


def direct_indices(plan: Plan, means: Floats, noise: Floats, same: np.ndarray) -> Indices:
    """From the model's runs, with the noise of each mean subtracted, and intervals by the bootstrap."""
    total, first = _indices((terms := _terms(plan, means, noise, same)).mean(axis=0))
    random, again, rows = np.random.default_rng(0), [], len(means)
    # Resampling rows does not renew the noise of a setting that many of them share, so that is drawn afresh.
    shared = noise * (np.bincount(same.ravel())[same] > 1)
    for _ in range(RESAMPLES if rows < 5000 else RESAMPLES // 2):
        if shared.any():
            shaken = means + np.sqrt(shared) * random.normal(size=same.max() + 1)[same]
            terms = _terms(plan, shaken, noise + shared, same)
        again.append(_indices(np.bincount(random.integers(rows, size=rows), minlength=rows) / rows @ terms)[0])
    low, high = (np.quantile(np.nan_to_num(again, nan=end), 0.025 + 0.95 * end, axis=0) for end in (0, 1))
    return Indices(*np.clip([total, np.minimum(low, total), np.maximum(high, total), first], 0, 1))


def widened(indices: Indices, unseen: float) -> Indices:
    """For a share of the variance that the runs do not show, and that might belong to any unit wholly."""
    low, high = indices.total_low, indices.total_high
    return indices._replace(total_low=low * (1 - unseen), total_high=high + unseen * (1 - high))


def metamodel_indices(
    plan: Plan, values: Floats, observed: Floats, predicted: Floats, *, misfit: float, bias: float
) -> Indices:
    """From a metamodel's values. `predicted` is cross-validated, and `misfit` is its squared error less the noise.

    The intervals add the squares of three errors. Sampling's comes from blocks of the plan. To first order, the fit's
    error moves the angle arcsin(sqrt(index)) with a variance of mean(residuals^2) / (variance x settings), and more
    where the large residuals are at the extreme values. And the variance that the metamodel misses might belong to this
    unit wholly, or not at all. `bias` is a mean squared error, as a share of the variance, that no residual shows and
    that more settings would not average away.
    """
    terms, variance, residuals = _terms(plan, values, 0 * values), values[:, :2].var(), observed - predicted
    total, first = _indices(terms.mean(axis=0)).clip(0, 1)
    blocks = [_indices(block.mean(axis=0))[0] for block in np.array_split(terms, BLOCKS)]
    sampling = T_95 * np.nanstd(blocks, axis=0, ddof=1) / np.sqrt(BLOCKS) + RESOLUTION
    error = max(np.nanmean(residuals**2), np.nanmean((residuals * predicted) ** 2) / variance)
    swing, missed = error / variance / len(observed), misfit / (variance + misfit)
    angles = np.arcsin(np.sqrt(total)) + np.array([[-1], [1]]) * np.sqrt(1.96**2 * swing + bias)
    moved = np.sin(angles.clip(0, np.pi / 2)) ** 2 - total
    down, up = np.sqrt(sampling**2 + moved**2 + (missed * np.array([total, 1 - total])) ** 2)
    low, high = total - np.hypot(down, SPURIOUS_TERMS * swing), total + up
    return Indices(total, low.clip(0, 1), high.clip(0, 1), first)

"""Sobol indices from the values at a Saltelli plan's settings, and their 95% intervals."""

from typing import NamedTuple

import numpy as np
from SALib.analyze.sobol import first_order, total_order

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


def _estimate(plan: Plan, values: Floats, noise: Floats, same: np.ndarray | None = None) -> Floats:
    """Total and first-order indices. `values` are by base row and variant, and `noise` is the variance of each.

    `same` numbers the settings, since a variant that equals another shares its noise.
    """
    raw = values[:, :2].var()
    variance = raw - noise[:, :2].mean()
    if not variance > 1e-12 * raw:
        return np.full((2, len(plan.variants)), np.nan)
    scaled, (totals, firsts) = (values - values[:, :2].mean()) / np.sqrt(raw), np.array(list(plan.variants.values())).T
    total, first = (
        np.array([estimator(scaled[:, 0], scaled[:, variant], scaled[:, 1]) for variant in variants])
        for estimator, variants in ((total_order, totals), (first_order, firsts))
    )
    if same is not None:
        total = total - ((noise[:, :1] + noise[:, totals]) / 2 * (same[:, totals] != same[:, :1])).mean(axis=0) / raw
        shared = 1.0 * (same[:, firsts] == same[:, 1:2]) - (same[:, :1] == same[:, 1:2])
        first = first - (noise[:, 1:2] * shared).mean(axis=0) / raw
    return np.array([total, first]) * raw / variance


def direct_indices(plan: Plan, means: Floats, noise: Floats, same: np.ndarray) -> Indices:
    """From the model's runs, with the noise of each mean subtracted, and intervals by the bootstrap."""
    total, first = _estimate(plan, means, noise, same)
    random, again = np.random.default_rng(0), []
    # Resampling rows does not renew the noise of a setting that many of them share, so that is drawn afresh.
    shared = noise * (np.bincount(same.ravel())[same] > 1)
    for _ in range(RESAMPLES if len(means) < 5000 else RESAMPLES // 2):
        rows = random.integers(len(means), size=len(means))
        shaken = means + np.sqrt(shared) * random.normal(size=same.max() + 1)[same]
        again.append(_estimate(plan, shaken[rows], (noise + shared)[rows], same[rows])[0])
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
    quiet, variance, residuals = np.zeros(values.shape), values[:, :2].var(), observed - predicted
    total, first = _estimate(plan, values, quiet).clip(0, 1)
    blocks = [_estimate(plan, block, quiet[: len(block)])[0] for block in np.array_split(values, BLOCKS)]
    sampling = T_95 * np.nanstd(blocks, axis=0, ddof=1) / np.sqrt(BLOCKS) + RESOLUTION
    error = max(np.nanmean(residuals**2), np.nanmean((residuals * predicted) ** 2) / variance)
    swing, missed = error / variance / len(observed), misfit / (variance + misfit)
    angles = np.arcsin(np.sqrt(total)) + np.array([[-1], [1]]) * np.sqrt(1.96**2 * swing + bias)
    moved = np.sin(angles.clip(0, np.pi / 2)) ** 2 - total
    down, up = np.sqrt(sampling**2 + moved**2 + (missed * np.array([total, 1 - total])) ** 2)
    low, high = total - np.hypot(down, SPURIOUS_TERMS * swing), total + up
    return Indices(total, low.clip(0, 1), high.clip(0, 1), first)

"""Sobol indices from the values at a Saltelli plan's settings, and their 95% intervals."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from swathe.design.saltelli import Plan
from swathe.sensitivity.metamodel import Metamodel
from swathe.surrogates.features import Floats
from swathe.surrogates.intervals import misfit_of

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


def _terms(plan: Plan, values: Floats, noise: Floats, likeness: Floats | None = None) -> Floats:
    """For each base row, the terms whose means give the indices, by Saltelli et al. (2010) and Jansen (1999).

    `values` are by base row and variant, and `noise` is the variance of each. `likeness` has the correlations of that
    noise with the noise of the row's first and of its second variant.
    """
    values, (totals, firsts) = values - values[:, :2].mean(), np.array(list(plan.variants.values())).T
    total, change = (values[:, :1] - values[:, totals]) ** 2 / 2, values[:, firsts] - values[:, :1]
    first = values[:, 1:2] * change
    if likeness is not None:
        with_first, with_second = likeness * np.sqrt(noise * noise.T[:2, :, None])
        total -= (noise[:, :1] + noise[:, totals]) / 2 - with_first[:, totals]
        first -= with_second[:, firsts] - with_second[:, :1]
    moments = [part[:, :2].mean(axis=1) for part in (values, values**2, noise)]
    return np.column_stack([*moments, total, first])


def _indices(means: Floats) -> Floats:
    """Total and first-order, from the means of the terms."""
    centre, square, noise = means[:3]
    variance = square - centre**2 - noise
    return means[3:].reshape(2, -1) / (variance if variance > 1e-12 * square else np.nan)


def direct_indices(plan: Plan, means: Floats, noise: Floats, same: np.ndarray, likeness: Floats) -> Indices:
    """From the model's runs, with the noise of each mean subtracted, and intervals by the bootstrap.

    `same` numbers the settings, and the other arguments are as for `_terms`.
    """
    total, first = _indices((terms := _terms(plan, means, noise, likeness)).mean(axis=0))
    random, again, rows = np.random.default_rng(0), [], len(means)
    # Resampling rows does not renew the noise of a setting that many of them share, so that is drawn afresh.
    shared = noise * (np.bincount(same.ravel())[same] > 1)
    for _ in range(RESAMPLES if rows < 5000 else RESAMPLES // 2):
        if shared.any():
            shaken = means + np.sqrt(shared) * random.normal(size=same.max() + 1)[same]
            terms = _terms(plan, shaken, noise + shared, (likeness + (same == same.T[:2, :, None])) / 2)
        again.append(_indices(np.bincount(random.integers(rows, size=rows), minlength=rows) / rows @ terms)[0])
    low, high = (np.quantile(np.nan_to_num(again, nan=end), 0.025 + 0.95 * end, axis=0) for end in (0, 1))
    return Indices(*np.clip([total, np.minimum(low, total), np.maximum(high, total), first], 0, 1))


def widened(indices: Indices, unseen: float) -> Indices:
    """For a share of the variance that the runs do not show, and that might belong to any unit wholly."""
    low, high = indices.total_low, indices.total_high
    return indices._replace(total_low=low * (1 - unseen), total_high=high + unseen * (1 - high))


def metamodel_indices(plan: Plan, values: Floats, metamodel: Metamodel, *, blur: float, bias: float) -> Indices:
    """From a metamodel's values at the plan."""
    total, first = _indices((terms := _terms(plan, values, 0 * values)).mean(axis=0)).clip(0, 1)
    blocks = np.array([_indices(block.mean(axis=0))[0] for block in np.array_split(terms, BLOCKS)])
    typical, centre = values[:, :2], values[:, :2].mean()
    tails = max(1.0, ((typical - centre) ** 4).mean() / ((metamodel.observed - centre) ** 4).mean())
    total, low, high = intervals(total[:, None], blocks[..., None], typical.var(), metamodel, blur, bias, tails)[..., 0]
    return Indices(total, low, high, first)


def intervals(
    indices: Floats,
    blocks: Floats,
    variance: Any,
    metamodel: Metamodel,
    blur: Any = 0.0,
    bias: float = 0.0,
    tails: float = 1.0,
) -> Floats:
    """The indices of a metamodel, with a column for each target, stacked on the low and high ends of their intervals.

    The intervals add the squares of three errors. Sampling's comes from the indices of `blocks` of the plan. To first
    order, the fit's error moves the angle arcsin(sqrt(index)) with a variance of mean(errors^2) / (variance x
    settings), and more where the large errors are at the extreme values. That is known only from the runs that carry
    the output's variance, so their number gives Student's t its degrees of freedom. And the variance that the metamodel
    misses, which is its squared error less the `blur` of noise, might belong to this unit wholly, or not at all. `bias`
    is a mean squared error, as a share of the variance, that no residual shows and more settings would not remove.
    `tails` is how much more of the extreme values the space has than the runs, by their fourth moments.
    """
    indices, errors, settings = indices.clip(0, 1), metamodel.errors, metamodel.settings
    sampling = T_95 * np.nanstd(blocks, axis=0, ddof=1) / np.sqrt(BLOCKS) + RESOLUTION
    squared = (errors**2).mean(axis=0)
    misfit = misfit_of(squared, blur, len(errors))
    error = np.maximum(squared, ((errors * (metamodel.observed - errors)) ** 2).mean(axis=0) / variance)
    swing, missed = tails * error / variance / settings, misfit / (variance + misfit)
    reach = np.sqrt(stdtrit(_telling_runs(metamodel.observed) * settings / len(errors), 0.975) ** 2 * swing + bias)
    moved = [np.sin((np.arcsin(np.sqrt(indices)) + side * reach).clip(0, np.pi / 2)) ** 2 - indices for side in (-1, 1)]
    down, up = np.sqrt(sampling**2 + np.square(moved) + (missed * np.array([indices, 1 - indices])) ** 2)
    return np.clip([indices, indices - np.hypot(down, SPURIOUS_TERMS * swing), indices + up], 0, 1)


def _telling_runs(values: Floats) -> Floats:
    """How many runs in effect carry the variance of each column: their number over its kurtosis."""
    squares = (values - values.mean(axis=0)) ** 2 + 1e-30
    return squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0)

"""The best score that seed noise allows: that of a learner who knew each setting's true distribution.

That distribution is taken to be normal, with the mean and spread of the setting's replicates; for shares of replicates,
on the scale of ranks. It is an estimate, and rough for outputs that take only a few values.
"""

import numpy as np
from scipy.special import bdtrc, gammaln, ndtr, ndtri
from scipy.stats import rankdata

from swathe.prediction.targets import Target, balanced_choice
from swathe.surrogates.features import Floats
from swathe.surrogates.magnitudes import Units
from swathe.surrogates.samples import Samples, needed_of


def ceiling(target: Target, samples: Samples) -> float:
    """NaN without replicates, and for labels."""
    if target.names:
        return np.nan
    value, share = target.outcome.value, target.outcome.share
    samples = samples.take((samples.counts(value) > 1) & (np.abs(samples.means(samples.values[value])) < target.limit))
    if len(samples) < 2:
        return np.nan
    values, counts, edges = samples.values[value], samples.counts(value), np.array(target.edges)
    if share:
        usable = values[~np.isnan(values)]
        edges = ndtri((usable[:, None] <= edges).mean(axis=0))
        values = ndtri((rankdata(values, nan_policy="omit") - 0.5) / len(usable))
    else:
        units = Units.of(values)
        values, edges = units.standard(values), units.standard(edges)
    response = samples.response(values)
    means, variances = response.means[:, 0], response.variances[:, 0]
    reliability = max(0.0, 1 - (variances / counts).mean() / means.var()) if means.var() else np.nan
    if target.is_number or np.isnan(reliability):
        return reliability
    # Observed means are spread wider than the true ones, and a sample's deviation is too small on average.
    means = means.mean() + np.sqrt(reliability) * (means - means.mean())
    bias = np.sqrt(2 / (counts - 1)) * np.exp(gammaln(counts / 2) - gammaln((counts - 1) / 2))
    deviations = np.sqrt(variances / (1 if share else counts)) / bias
    with np.errstate(divide="ignore", invalid="ignore"):
        above: Floats = np.nan_to_num(ndtr((means[:, None] - edges) / deviations[:, None]))
    if share:
        needed = needed_of(share, counts)
        exceeding = counts - needed + 1 if target.statistic.from_below else needed
        above = bdtrc(exceeding[:, None] - 1, counts[:, None], above)
    probabilities = target.class_probabilities(above)
    sizes = probabilities.sum(axis=0)
    sizes[sizes < 0.5] = 0
    chosen = balanced_choice(probabilities, sizes)
    hits = np.bincount(chosen, probabilities[np.arange(len(chosen)), chosen], len(sizes))
    return float((hits[sizes > 0] / sizes[sizes > 0]).mean()) if np.count_nonzero(sizes) > 1 else np.nan

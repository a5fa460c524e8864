"""The chance of summaries that are all counts, if they are independent given the parameters.

That is the law of a smooth model seen through reporting. Where it holds, small counts and zeros tell much more than
any normal law could take from them.
"""

import numpy as np
from scipy.special import gammaln

from swathe.calibration.terms import Line, Terms, select
from swathe.surrogates.features import Floats

# A count's variance is mean x (1 + dispersion x mean). Below 0, the count is binomial.
DISPERSIONS = np.append(0, 2.0 ** np.arange(-11, 4))
LEAST_LOG_MEAN, STEPS = -14, 5
STRAY = 1e-4  # The chance of a count from a far wider law.


def are_counts(summaries: Floats) -> bool:
    values = summaries[np.isfinite(summaries)]
    return bool(len(values) and (values >= 0).all() and not (values % 1).any() and values.max() < 1e9)


class Counts:
    def __init__(self, inputs: Floats, summaries: Floats) -> None:
        self._terms = Terms(inputs)
        terms = self._terms(inputs)
        self._fits = [_fit(terms, counts) for counts in summaries.T]
        self._used_terms = np.unique(np.concatenate([line.rows for line, _ in self._fits]))

    def __call__(self, inputs: Floats, summaries: Floats) -> Floats:
        """The logarithm. `summaries` may have one row for all."""
        terms, logs = self._terms(inputs, self._used_terms), np.zeros(len(inputs))
        for (line, dispersion), counts in zip(self._fits, summaries.T, strict=True):
            log_means, errors = line.with_variance(terms)
            means = np.exp(log_means.clip(LEAST_LOG_MEAN, 22))
            usual = _log_chance(counts, means, dispersion + errors.clip(max=2))
            logs += np.logaddexp(usual, np.log(STRAY) + counts * np.log(means / (1 + means)) - np.log1p(means))
        return logs


def _fit(terms: Floats, counts: Floats) -> tuple[Line, float]:
    """By reweighted least squares on the logarithm of the mean."""
    log_means, dispersion = np.log(counts + 0.3), 0.1
    for _ in range(STEPS):
        means = np.exp(log_means)
        target = log_means + ((counts - means) / means).clip(max=4)
        line = select(terms, target, means / (1 + max(dispersion, 0) * means) + 1e-9, known_variance=True).line
        log_means = line(terms).clip(LEAST_LOG_MEAN, np.log(10 * counts.max() + 1))
        choices = [*DISPERSIONS, *(-fraction / (counts.max() + 1) for fraction in (0.2, 0.4, 0.7))]
        chances = _log_chance(counts, np.exp(log_means), np.array(choices)[:, None]).clip(-30)
        dispersion = choices[int(chances.sum(axis=1).argmax())]
    return line, dispersion


def _log_chance(counts: Floats, means: Floats, dispersions: Floats) -> Floats:
    """The negative binomial's, which for a negative dispersion goes on into the binomial's."""
    sizes = 1 / np.where(np.abs(dispersions) < 1e-7, 1e-7, dispersions)
    sizes = np.where(sizes > 0, sizes, np.minimum(sizes, -1.01 * np.maximum(means, counts)))
    top = np.where(sizes > 0, sizes + counts, 1 - sizes)
    ways = gammaln(top) - gammaln(top - counts) - gammaln(counts + 1)
    return ways + counts * np.log(means / np.abs(sizes + means)) - sizes * np.log1p(means / sizes)

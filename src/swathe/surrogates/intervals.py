"""The parts of 95% intervals that several analyses share."""

from typing import Any

import numpy as np

from swathe.surrogates.features import Floats

Z_95 = 1.959964
RESAMPLES, MAX_RESAMPLED = 1000, 2000


def wilson_interval(hits: int, cases: int) -> tuple[float, float]:
    if not cases:
        return np.nan, np.nan
    half = Z_95 * np.sqrt(hits * (1 - hits / cases) + Z_95**2 / 4)
    return (hits + Z_95**2 / 2 - half) / (cases + Z_95**2), (hits + Z_95**2 / 2 + half) / (cases + Z_95**2)


def misfit_of(error: Any, blur: Any, settings: int) -> Any:
    """A mean squared error less the noise of the means. That is a difference of two estimates, and so gets a margin."""
    return np.minimum(error, np.maximum(error - blur, 0) + error * np.sqrt(2 / settings))


def skewed_quantiles(deviations: Floats) -> Floats:
    """By the studentised bootstrap, how many standard errors the interval reaches below and above the mean."""
    if not 5 <= len(deviations) <= MAX_RESAMPLED:
        return np.zeros(2)
    samples = np.random.default_rng(0).choice(deviations, (RESAMPLES, len(deviations)))
    spread = np.maximum(samples.std(axis=1, ddof=1), 0.2 * deviations.std())
    return np.quantile(samples.mean(axis=1) / spread * len(deviations) ** 0.5, [0.975, 0.025]) * [1, -1]

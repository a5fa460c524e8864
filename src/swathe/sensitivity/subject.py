"""One output as it is analysed: its standardised means, the noise in them, and whether a few runs dominate."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from swathe.sensitivity.effects import Restore
from swathe.sensitivity.evidence import NoIndices
from swathe.space.region import Space
from swathe.surrogates.bounds import natural_bounds
from swathe.surrogates.features import Floats
from swathe.surrogates.gaps import shown_setting
from swathe.surrogates.magnitudes import Units
from swathe.surrogates.samples import Response, Samples

MIN_REPEATS = 4  # With fewer, noise is too poorly known to test against.
MIN_COMPARED = 20
ONLY_NOISE = "the parameters' effect cannot be told from seed noise"


class Subject(NamedTuple):
    """An output, or one class of it."""

    output: str
    values: Floats  # Of each run.
    response: Response  # Standardised.
    restore: Restore
    unseen: float
    is_class: bool
    cores: int


def standard_response(samples: Samples, values: Floats, *, analyse_noise: bool) -> tuple[Response, Restore]:
    """Its means have mean 0 and variance 1."""
    units, bounds = Units.of(values), natural_bounds(values, samples.setting)
    means = samples.response(values := units.standard(values)).means
    if np.ptp(means) <= 1e-13 * np.abs(means + units.origin / units.size).max():
        raise NoIndices("its mean is the same at every setting that was run")
    centre, deviation = means.mean(), means.std()
    response = samples.response((values - centre) / deviation)
    means, counts = response.means[:, 0], response.counts
    if analyse_noise and response.noise > 0 and (repeats := (counts - 1).sum()) >= MIN_REPEATS:
        # A one-way analysis of variance.
        between = counts @ (means - np.average(means, weights=counts)) ** 2 / (len(means) - 1)
        if fdtrc(len(means) - 1, repeats, between / response.noise) > 0.001:
            raise NoIndices(ONLY_NOISE)
    return response, lambda standard: bounds.clip(units.restored(standard * deviation + centre))


def is_dominated(squares: np.ndarray) -> bool:
    """Whether one of these squared deviations is over half of their sum, or three of many are nearly all of it."""
    largest = np.sort(squares)[::-1][:3] / (squares.sum() or 1)
    return bool(largest[0] > 0.5 or (len(squares) >= 3 * MIN_COMPARED and largest.sum() > 0.8))


def wild_runs(samples: Samples, values: Floats) -> str:
    """Words for the run or setting that holds most of the variance, if one does."""
    standard = Units.of(values).standard(values)
    squares = np.nan_to_num((standard - np.nanmean(standard)) ** 2)
    if np.count_nonzero(squares) < MIN_COMPARED or not is_dominated(np.bincount(samples.setting, squares)):
        return ""
    run = squares.argmax()
    setting = shown_setting(samples.columns, samples.setting[run])
    return (
        f"most of its variance comes from very few runs, such as {values[run]:.4g} at {setting}; "
        "check those runs, or have the model return a logarithm or a capped value"
    )


def noise_likeness(space: Space, samples: Samples, subject: Subject, places: np.ndarray) -> Floats:
    """How the noise of each variant goes with that of its row's first two: fully where they are one setting."""
    likeness = (places == places.T[:2, :, None]).astype(float)
    if space.common_seeds:
        deviations = np.nan_to_num(subject.values - samples.means(subject.values)[samples.setting])
        deviations /= np.abs(deviations).max() or 1
        by_setting = np.split(deviations, np.flatnonzero(np.diff(samples.setting)) + 1)
        runs = [by_setting[row] for row in pd.Index(samples.keys).get_indexer(subject.response.keys)]
        blocks = space.block_keys(subject.response.columns)[places]
        sides, rows, variants = np.nonzero((blocks == blocks.T[:2, :, None]) & (likeness == 0))
        pairs, which = np.unique([places[rows, sides], places[rows, variants]], axis=1, return_inverse=True)
        cosines = np.array([_cosine(runs[one], runs[other]) for one, other in pairs.T])
        likeness[sides, rows, variants] = cosines[which.ravel()]
    return likeness


def _cosine(one: Floats, other: Floats) -> float:
    size = min(len(one), len(other))
    return float(one[:size] @ other[:size] / (np.sqrt((one @ one) * (other @ other)) or 1))

"""An answer to a goal, and draws from a posterior for measuring its uncertainty."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from swathe.surrogates.features import Floats
from swathe.surrogates.process import Joint

DRAWS = 300


class Answer(NamedTuple):
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    uncertainty: float = np.nan  # What `until` is set against.


def draws_of(joint: Joint, random: np.random.Generator) -> Floats:
    """By draw and setting. The pivots cope with settings so close that their covariance is singular."""
    deviations = np.sqrt(np.diag(joint.covariance))
    correlations = (joint.covariance / np.outer(deviations, deviations)).clip(-1, 1)
    factor, pivots, rank, _ = lapack.dpstrf(correlations, 1e-5, lower=True)
    scores = random.normal(size=(DRAWS, rank)) @ np.tril(factor)[np.argsort(pivots), :rank].T
    return joint.mean + deviations * scores

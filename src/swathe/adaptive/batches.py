"""Choosing a round's runs one after another, each for the uncertainty that it removes where that matters.

A normal posterior's covariance does not depend on what a run returns, so each choice can allow for those before it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas
from scipy.spatial.distance import cdist

from swathe.adaptive.beliefs import Beliefs
from swathe.design.sampled import take
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.surrogates.features import Floats, stacked
from swathe.surrogates.process import Joint

REPLICATE_WORTH = 0.95  # A replicate also measures the noise, so it is taken if it removes this fraction of the most.
MAX_SETTINGS = 2500  # A fit's time grows with their cube. Past these, every run is a replicate.
LONELY_POOL = 48
CAUTION = 4  # The power of a setting's reliability by which its worth is discounted.


class Interest(NamedTuple):
    """Some quantities whose variances are to be cut, and how a run at each candidate bears on them."""

    joint: Joint  # At the candidates.
    covariances: Floats  # By quantity and candidate, times the root of the quantity's weight.

    @classmethod
    def in_means(cls, joint: Joint, rows: np.ndarray, weights: Floats) -> "Interest":
        return cls(joint, joint.covariance[rows] * np.sqrt(weights)[:, None])


class Plan(NamedTuple):
    candidates: Columns
    interests: Sequence[Interest]
    exploring: int  # One run in so many goes where there is none near.
    checking: int = 0  # And one in so many goes to the first candidate.


class _Remaining:
    """An interest after the runs chosen so far."""

    def __init__(self, interest: Interest) -> None:
        self._covariance, self._noise = np.asfortranarray(interest.joint.covariance.copy()), interest.joint.noise
        self._bearing = np.asfortranarray(interest.covariances.copy())

    def worths(self) -> Floats:
        return np.einsum("ij,ij->j", self._bearing, self._bearing) / self._variances()

    def _variances(self) -> Floats:
        return np.diag(self._covariance).clip(0) + self._noise

    def observe(self, candidate: int) -> None:
        rate, column = -1 / self._variances()[candidate], self._covariance[:, candidate].copy()
        blas.dger(rate, self._bearing[:, candidate].copy(), column, a=self._bearing, overwrite_a=True)
        blas.dger(rate, column, column, a=self._covariance, overwrite_a=True)


def choose_batch(beliefs: Beliefs, plan: Plan, count: int) -> Columns:
    """A setting that comes again is a replicate. A larger count begins with a smaller one's runs."""
    turns = np.arange(count) % plan.exploring == plan.exploring - 1
    turns &= len(beliefs.samples) + np.arange(count) < MAX_SETTINGS
    targeted = take(
        stacked([beliefs.to_recheck, _worthiest(beliefs, plan, count - turns.sum())]), slice(count - turns.sum())
    )
    chosen = stacked([targeted, _loneliest(beliefs, turns.sum())])
    return take(chosen, np.argsort(np.argsort(turns, kind="stable")))


def _loneliest(beliefs: Beliefs, count: int) -> Columns:
    """Those farthest from every run, whatever the fit believes of them, since it may be wrong."""
    pool = beliefs.reliable(beliefs.sampler.spread(LONELY_POOL + len(beliefs.samples) // 2))
    inputs, trust, chosen = beliefs.encoder(pool), beliefs.reliability(pool) ** CAUTION, []
    distances = cdist(inputs, beliefs.encoder(beliefs.samples.columns)).min(axis=1)
    for _ in range(count):
        chosen.append(int(np.argmax((distances + 1e-9) * trust * beliefs.sampler.random.uniform(0.9, 1, len(trust)))))
        distances = np.minimum(distances, cdist(inputs, inputs[chosen[-1:]])[:, 0])
    return take(pool, np.array(chosen, int))


def _worthiest(beliefs: Beliefs, plan: Plan, count: int) -> Columns:
    remaining, chosen = list(map(_Remaining, plan.interests)), []
    discounts = beliefs.reliability(plan.candidates) ** CAUTION
    known, room = np.isin(setting_keys(plan.candidates), beliefs.samples.keys), MAX_SETTINGS - len(beliefs.samples)
    for turn in range(count):
        worths = (sum(part.worths() for part in remaining) + 1e-300) * discounts
        best = int(np.argmax(worths * np.where(known, 1, REPLICATE_WORTH if room > 0 else 1e-9)))
        chosen.append(best := 0 if plan.checking and turn % plan.checking == 0 else best)
        room, known[best] = room - (not known[best]), True
        for part in remaining:
            part.observe(best)
    return take(plan.candidates, np.array(chosen, int))

"""The goals that concern the whole space: an output's mean everywhere, and where a condition holds."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from swathe.adaptive.answers import Answer, draws_of
from swathe.adaptive.batches import Interest, Plan
from swathe.adaptive.beliefs import Beliefs
from swathe.adaptive.settings import settings_table
from swathe.design.sampled import take
from swathe.surrogates.features import row_count, stacked
from swathe.surrogates.intervals import Z_95
from swathe.surrogates.process import Process, density

REFERENCES, NEARBY, REPEATS, LISTED = 400, 300, 150, 1024
FIT_EXPLORING, BOUNDARY_EXPLORING = 8, 16
HOLDS, JUDGED_BY = "(chance that it holds)", "(judged by)"
DOUBT = 1.1  # A fitted deviation is taken to be this much too small, lest a stretch of the boundary be overlooked.


class Fit:
    """The least integrated variance (Cohn, 1996; Binois et al., 2019)."""

    def __init__(self, beliefs: Beliefs) -> None:
        self._beliefs, [self._process] = beliefs, beliefs.processes

    def answer(self) -> Answer:
        """Its uncertainty is the root mean square error of the fitted mean."""
        uncertainty = self._process.predict(self._beliefs.reliable(take(self._beliefs.fair, slice(LISTED)))).uncertainty
        scale = np.abs(uncertainty).max() or 1
        return Answer(uncertainty=scale * np.sqrt(np.mean((uncertainty / scale) ** 2)))

    def plan(self) -> Plan:
        beliefs, sampler = self._beliefs, self._beliefs.sampler
        references = take(beliefs.reliable(sampler.spread(4 * REFERENCES)), slice(512))
        repeats = take(beliefs.worked, sampler.random.permutation(row_count(beliefs.worked))[:REPEATS])
        candidates = stacked([references, sampler.around(references, NEARBY, 0.05, 0.2), repeats])
        joint, rows = self._process.joint(candidates), np.arange(row_count(references))
        slopes = np.ones(len(rows)) if self._process.units else density(joint.mean[rows] / DOUBT)
        return Plan(candidates, [Interest.in_means(joint, rows, slopes**2)], FIT_EXPLORING)

    def estimates(self) -> pd.DataFrame:
        return _estimates(self._beliefs, self._process)


class Boundary:
    """The least variance at settings drawn by their chance of being misjudged."""

    def __init__(self, beliefs: Beliefs) -> None:
        self._beliefs, [self._process], [self._threshold] = beliefs, beliefs.conditions, beliefs.thresholds

    def answer(self) -> Answer:
        """The fraction of the space where the condition holds. Its uncertainty is the fraction that is misjudged."""
        beliefs, process = self._beliefs, self._process
        [margins] = beliefs.margins(fair := beliefs.reliable(beliefs.fair))
        rows, weights = self._doubtful(margins)
        joint, chances = process.joint(take(fair, rows)), ndtr(margins)
        holds = self._threshold.sign * (draws_of(joint, beliefs.sampler.random) - beliefs.levels[0])
        swings = ((holds > 0) - chances[rows]) @ weights / len(margins)
        fraction = chances.mean()
        deviation = np.hypot(swings.std(), 0.5 * np.sqrt(fraction * (1 - fraction) / len(margins)))
        low, high = np.clip(fraction + np.array([-Z_95, Z_95]) * deviation, 0, 1)
        uncertainty = ndtr(-np.abs(margins)).mean()
        if np.ptp(np.sign(margins)) == 0:
            # No run has found the other side. By the rule of three, this much could lie between those that were spread.
            uncertainty = max(uncertainty, min(0.5, 3 / len(beliefs.samples)))
            low, high = max(0, min(low, fraction - uncertainty)), min(1, max(high, fraction + uncertainty))
        return Answer(fraction, low, high, uncertainty)

    def _doubtful(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some of the rows, and how many each stands for."""
        logs = -((margins / DOUBT) ** 2) / 2
        rows, likelihoods = self._beliefs.sampler.drawn(logs, REFERENCES), np.exp(logs - logs.max())
        return rows, np.clip(likelihoods.sum() / len(rows) / (likelihoods[rows] + 1e-9), 1, 100)

    def plan(self) -> Plan:
        beliefs, sampler = self._beliefs, self._beliefs.sampler
        [margins] = beliefs.margins(pool := beliefs.reliable(sampler.spread(4096)))
        rows, weights = self._doubtful(margins)
        references = take(pool, rows)
        repeats = take(beliefs.repeatable, np.argsort(np.abs(beliefs.margins(beliefs.repeatable)[0]))[:REPEATS])
        candidates = stacked([references, sampler.around(references, NEARBY, 0.015, 0.2), repeats])
        joint, squares = self._process.joint(candidates), (margins[rows] / DOUBT) ** 2
        weights = weights * np.exp((squares.min() - squares) / 2) / np.diag(joint.covariance)[: len(rows)]
        return Plan(candidates, [Interest.in_means(joint, np.arange(len(rows)), weights)], BOUNDARY_EXPLORING)

    def estimates(self) -> pd.DataFrame:
        table = _estimates(self._beliefs, self._process)
        chances = ndtr(self._beliefs.margins(self._beliefs.reliable(take(self._beliefs.fair, slice(LISTED))))[0])
        return table.assign(
            **{HOLDS: chances, JUDGED_BY: "the share of runs" if self._threshold.is_frequency else "the mean"}
        )


def _estimates(beliefs: Beliefs, process: Process) -> pd.DataFrame:
    columns = beliefs.reliable(take(beliefs.fair, slice(LISTED)))
    mean, deviation = process.marginal(columns)
    ends = {"low": process.restored(mean - Z_95 * deviation), "high": process.restored(mean + Z_95 * deviation)}
    return settings_table(beliefs.space, columns).assign(mean=process.predict(columns).mean[:, 0], **ends)

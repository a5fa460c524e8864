"""The search for the best setting by one objective, or for the Pareto front of two, within limits on other outputs."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri

from swathe.adaptive.answers import DRAWS, Answer, draws_of
from swathe.adaptive.batches import Interest, Plan
from swathe.adaptive.beliefs import Beliefs
from swathe.adaptive.settings import distinct
from swathe.design.sampled import take
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.surrogates.features import Floats, row_count
from swathe.surrogates.intervals import Z_95
from swathe.surrogates.process import Joint, density

SURE = float(ndtri(0.95))  # The deviations by which a setting must be within a limit to be named the best.
RELIABLE = 0.9  # Below this reliability, only a setting that has worked can be named.
STEPS, LEADERS, FRONT, CONTENDERS, REPEATS = (0.1, 0.05, 0.015, 0.004), 6, 60, 500, 100
LEAST_RETURN = 0.02  # A gain in one objective is none if it is less than this fraction of its cost in the other.
FLANKS = 200  # Settings with no hope of their own, which can be the best at showing which way an optimum lies.
EXPLORING = 8
CHECKING = 8  # The leader is run again and again, however sure the fit is, since it may lead by a lucky streak.


class Contest(NamedTuple):
    """The settings that may be best, the leaders first."""

    candidates: Columns
    objectives: list[Joint]
    limits: list[Joint]
    draws: Floats  # By objective, draw and candidate; less is better.
    winners: np.ndarray  # By draw.


class Optimum:
    """It cuts the variance of the differences among settings drawn by their chance of being the best."""

    def __init__(self, beliefs: Beliefs, named: Columns | None = None) -> None:
        """With a setting that has been `named` the best, the answer is about that one."""
        self._named = [named] if named else []
        self.beliefs, self._sampler = beliefs, beliefs.sampler
        self.signs = np.array([objective.sign for objective in beliefs.goal.objectives])

    def losses(self, columns: Columns) -> Floats:
        """By objective and setting, on the processes' scales."""
        return self.signs[:, None] * [process.mean(columns) for process in self.beliefs.processes]

    def shortfalls(self, columns: Columns) -> Floats:
        """How far each setting is from being fit to name: 0 if it surely works and keeps the limits."""
        reliability, tried = self.beliefs.reliability(columns), setting_keys(self.beliefs.worked)
        works = (reliability >= RELIABLE) | ((reliability > 0) & np.isin(setting_keys(columns), tried))
        return self.beliefs.excesses(columns, SURE) + 1e9 * ~works

    @cached_property
    def _tried(self) -> Columns:
        """The latest settings, and the best of all that have worked."""
        worked = self.beliefs.worked
        return distinct(self.beliefs.repeatable, take(worked, np.argsort(self.losses(worked))[:, :REPEATS].ravel()))

    @cached_property
    def leaders(self) -> Columns:
        """The best first, or the front in the order of the first objective.

        They are sought from settings that have been run, since far from those a fit can promise anything.
        """
        columns = self._leading(self._tried)
        for step in STEPS:
            columns = self._leading(distinct(columns, self._sampler.around(columns, 250, step / 4, step)))
        return columns

    def _leading(self, columns: Columns) -> Columns:
        losses, shortfalls = self.losses(columns), self.shortfalls(columns)
        if len(losses) == 1:
            return take(columns, np.lexsort([losses[0], shortfalls])[:LEADERS])
        losses = losses + LEAST_RETURN * losses[::-1]
        order = np.lexsort([*losses[::-1], shortfalls])
        order = order[shortfalls[order] == shortfalls.min()]
        front = order[losses[1, order] < np.minimum.accumulate(np.append(np.inf, losses[1, order]))[:-1]]
        return take(columns, front[evenly_along(losses[:, front], FRONT)])

    @cached_property
    def contest(self) -> Contest:
        beliefs, sampler, leaders = self.beliefs, self._sampler, self.leaders
        tried = take(self._tried, np.argsort(-self._hope(self._tried)))
        promising = take(tried, slice(max(5, min(REPEATS, row_count(beliefs.worked) // 5))))
        pool = distinct(
            sampler.around(leaders, 500, 0.01, 0.5), sampler.around(promising, 500, 0.025, 0.5), sampler.spread(1024)
        )
        hopes = self._hope(pool)
        further = sampler.around(distinct(leaders, take(pool, sampler.drawn(hopes, 60))), 400, 0.025, 0.3)
        further = distinct(leaders, further)
        hopeful = (
            take(part, sampler.drawn(hope / 2, CONTENDERS // 2))
            for part, hope in ((pool, hopes), (further, self._hope(further)))
        )
        candidates = distinct(*self._named, leaders, *hopeful, promising, sampler.around(leaders, FLANKS, 0.05, 0.4))
        objectives, limits = ([p.joint(candidates) for p in kind] for kind in (beliefs.processes, beliefs.conditions))
        draws = self.signs[:, None, None] * [draws_of(joint, sampler.random) for joint in objectives]
        excess = np.zeros((DRAWS, row_count(candidates))) + 1e9 * (beliefs.reliability(candidates) == 0)
        for joint, level, limit in zip(limits, beliefs.levels, beliefs.thresholds, strict=True):
            excess += np.maximum(limit.sign * (level - draws_of(joint, sampler.random)), 0)
        costs = np.where(excess > excess.min(axis=1, keepdims=True), np.inf, self._compromises(draws))
        return Contest(candidates, objectives, limits, draws, costs.argmin(axis=1))

    def _hope(self, columns: Columns) -> Floats:
        """Roughly the logarithm of the chance that each setting is allowed, and that no leader beats it."""
        means, deviations = np.swapaxes([process.marginal(columns) for process in self.beliefs.processes], 0, 1)
        behind = (self.signs[:, None] * means)[:, None] - self.losses(self.leaders)[:, :, None]
        scores = (behind / deviations[:, None]).min(axis=0).max(axis=0).clip(0) * self._has_allowed
        with np.errstate(divide="ignore"):
            allowed = log_ndtr(self.beliefs.margins(columns)).sum(axis=0) + np.log(self.beliefs.reliability(columns))
        return allowed - scores**2 / 2

    @cached_property
    def _has_allowed(self) -> bool:
        return bool(self.shortfalls(take(self.leaders, slice(1)))[0] == 0)

    def _compromises(self, draws: Floats) -> Floats:
        """Each draw weighs two objectives in its own way, by Chebyshev's rule, which reaches every part of a front."""
        if len(draws) == 1:
            return draws[0]
        front, weights = self.losses(self.leaders), np.linspace(0, 1, DRAWS)
        spans = np.maximum(np.ptp(front, axis=1), 0.05)
        relative = (draws - front.min(axis=1)[:, None, None]) / spans[:, None, None]
        return (relative - np.array([weights, 1 - weights])[:, :, None]).max(axis=0) + 0.01 * relative.sum(axis=0)

    def answer(self) -> Answer:
        """The best value, and the most that another setting may well gain on it.

        For two objectives, the half-width of the front's intervals, as a fraction of its span.
        """
        contest, process, sign = self.contest, self.beliefs.processes[0], self.signs[0]
        if len(self.signs) == 2:
            parts = (process.marginal(self.leaders) for process in self.beliefs.processes)
            return Answer(uncertainty=max(Z_95 * spread.mean() / max(np.ptp(mean), 0.05) for mean, spread in parts))
        values = process.restored(sign * contest.draws[0])
        regrets = sign * (values[:, 0] - values[np.arange(DRAWS), contest.winners])
        uncertainty = np.quantile(regrets.clip(0), 0.95) if self._has_allowed else np.nan
        estimate, low, high = np.quantile(values[:, 0], [0.5, 0.025, 0.975])
        return Answer(estimate, low, high, uncertainty)

    def plan(self) -> Plan:
        beliefs, contest = self.beliefs, self.contest
        rows, chances = np.unique(np.append(contest.winners, [0] * (DRAWS // 20)), return_counts=True)
        chances, interests = chances / chances.sum(), []
        for joint in contest.objectives:
            covariances, variances = joint.covariance[rows], np.diag(joint.covariance)[rows]
            if len(self.signs) == 1:  # An error that all contenders share changes no choice.
                common = chances @ covariances
                covariances, variances = (
                    covariances - common,
                    variances - 1.999 * common[rows] + 0.999 * chances @ common[rows],
                )
            deviations = np.sqrt(variances.clip(1e-300))
            weights = chances / deviations / (chances @ deviations)
            interests.append(Interest(joint, covariances * np.sqrt(weights)[:, None]))
        for joint, margins in zip(contest.limits, beliefs.margins(take(contest.candidates, rows)), strict=True):
            doubts = density(margins / 1.5 * self._has_allowed) / density(np.zeros(1))
            interests.append(Interest.in_means(joint, rows, chances * doubts / np.diag(joint.covariance)[rows]))
        return Plan(contest.candidates, interests, EXPLORING, CHECKING)


def evenly_along(front: Floats, count: int) -> np.ndarray:
    """At most this many of a front's points, with both its ends. It has a row for each objective."""
    steps = np.hypot(*(np.diff(front, axis=1) / (np.ptp(front, axis=1, keepdims=True) + 1e-300)))
    lengths = np.append(0, np.cumsum(steps))
    if len(lengths) <= count:
        return np.arange(len(lengths))
    return np.unique(np.abs(lengths - np.linspace(0, lengths[-1], count)[:, None]).argmin(axis=1))

"""One fit of the likelihood, to the runs of one window."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple, cast

import numpy as np
from scipy.special import log_expit

from swathe.calibration.counts import Counts
from swathe.calibration.mixtures import JointMixtures, log_sum
from swathe.calibration.regression import Regression
from swathe.calibration.terms import Terms, log_odds, select
from swathe.calibration.transforms import Transform
from swathe.surrogates.features import Floats, Mask
from swathe.surrogates.functions import in_blocks

MIN_RUNS, MAX_FITTED, MAX_JOINT_WIDTH = 10, 6000, 10
POWERS, BLENDS = 0.87 ** np.arange(24), (0, 0.25, 0.5, 0.75, 1)
CAUTION = 6  # The held-out runs at which a power is halved, for how poorly so few can tell it.
DOUBT = 0.75
WILD = 0.01  # The fraction of held-out runs that may be placed anywhere, so that a few cannot decide the powers.
Density = Callable[[Floats, Floats], Floats]


class Examples(NamedTuple):
    """A row for each run."""

    inputs: Floats
    summaries: Floats
    alike: Mask  # Whether it has the event that the data have.
    held_out: Mask

    def take(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(self.inputs[rows], self.summaries[rows], self.alike[rows], self.held_out[rows])


class Stack:
    """The log density of the summaries: a weighted sum of a regression's and of some mixtures'."""

    def __init__(self, runs: Examples, held_out: Examples | None, like: "Stack | None") -> None:
        """The weights are those that suit the `held_out` runs, or those of a stack that it is `like`."""
        self.regression: Regression = Regression(runs.inputs, runs.summaries, like.regression if like else None)
        self._counts: list[int] = like._counts if like else _mixture_sizes(runs)
        self._weights: Floats = like._weights if like else np.ones(1)
        self._densities: list[Density] = [self.regression]
        for count in self._counts:
            fits = 16 if like else 2
            self._densities.append(JointMixtures(runs.inputs, runs.summaries, self.regression.transforms, count, fits))
        if held_out:
            self.regression.widen_to(held_out.inputs, held_out.summaries)
            weights = _stacking_weights(
                np.array([each(held_out.inputs, held_out.summaries) for each in self._densities])
            )
            kept = np.flatnonzero(weights)
            self._densities, self._weights = [self._densities[n] for n in kept], weights[kept]
            self._counts = [self._counts[n - 1] for n in kept[1:]]

    def __call__(self, inputs: Floats, summaries: Floats) -> Floats:
        parts = np.array([density(inputs, summaries) for density in self._densities])
        return log_sum(parts + np.log(self._weights)[:, None])


class Condensed:
    """The log density of an estimate of each parameter from the summaries (Fearnhead and Prangle, 2012).

    Where many summaries have an awkward joint law, these few are simpler, and leave less room for error.
    """

    def __init__(
        self, runs: Examples, held_out: Examples | None, like: "Condensed | None", changes: list[Transform]
    ) -> None:
        self._changes = changes
        self._terms = Terms(changed := self._changed(runs.summaries))
        terms, varied = self._terms(changed), runs.inputs[:, np.ptp(runs.inputs, axis=0) > 0]
        fits = [select(terms, (column - column.mean()) / column.std()) for column in varied.T]
        self._lines = [fit.line for fit in fits if len(fit.line.rows) > 1]
        self._regression: Regression | None = None
        if self._lines:
            estimates = np.column_stack([fit.left_out for fit in fits if len(fit.line.rows) > 1])
            self._regression = Regression(runs.inputs, estimates)
            if held_out:
                self._regression.widen_to(held_out.inputs, self._estimates(held_out.summaries))
            elif like and like._regression:
                self._regression.inflation = like._regression.inflation

    def _changed(self, summaries: Floats) -> Floats:
        return np.column_stack([change(x) for change, x in zip(self._changes, summaries.T, strict=True)])

    def _estimates(self, summaries: Floats) -> Floats:
        terms = self._terms(self._changed(summaries), np.concatenate([line.rows for line in self._lines]))
        return np.column_stack([line(terms) for line in self._lines])

    def make_room(self, inputs: Floats, observed: Floats) -> bool:
        return bool(self._regression and self._regression.make_room(inputs, self._estimates(observed)))

    def __call__(self, inputs: Floats, summaries: Floats) -> Floats:
        return self._regression(inputs, self._estimates(summaries)) if self._regression else np.zeros(len(inputs))


class Fit:
    """The chance of the event, times a power of each density.

    A density may predict runs well and still be too sure of where they came from. So the powers are those under which
    held-out runs best pick out their own settings from among the other runs'.
    """

    def __init__(
        self, examples: Examples, held_out: Examples | None, like: "Fit | None", *, quick: bool, counts: bool
    ) -> None:
        """The `held_out` runs make its choices, or else it takes those of a fit that it is `like`.

        With `counts`, the density is that of independent counts.
        """
        examples = examples.take(slice(MAX_FITTED))
        self._terms, runs = Terms(examples.inputs), examples.take(examples.alike)
        self._odds = None if examples.alike.all() else log_odds(self._terms(examples.inputs), examples.alike)
        self._stack: Stack | Counts | None = None
        self._condensed: Condensed | None = None
        self.powers: tuple[float, float] = like.powers if like else (0, 0)
        held_out = held_out and held_out.take(held_out.alike)
        if held_out and not (runs.summaries.shape[1] and len(runs.held_out) >= MIN_RUNS and len(held_out.held_out) > 1):
            return
        if like and not like._stack:
            return
        if counts:
            self._stack = Counts(runs.inputs, runs.summaries)
        else:
            self._stack = stack = Stack(runs, held_out, cast(Stack | None, like and like._stack))
            if self.powers[1] or (held_out and runs.summaries.shape[1] > runs.inputs.shape[1] + 1):
                self._condensed = Condensed(
                    runs, held_out, like._condensed if like else None, stack.regression.transforms
                )
        if held_out:
            cases, others = (40, 30) if quick else (250, 80)
            self.powers = self._best_powers(held_out.take(slice(cases)), runs.inputs[:others], quick=quick)

    def _best_powers(self, held_out: Examples, others: Floats, *, quick: bool) -> tuple[float, float]:
        count, logs = len(held_out.held_out), []
        settings = np.vstack([held_out.inputs, others.repeat(count, axis=0)])
        pairs = np.hstack([settings, np.tile(held_out.summaries, (len(others) + 1, 1))])
        for density in filter(None, (self._stack, self._condensed)):
            table = in_blocks(lambda rows, f=density: f(*np.hsplit(rows, [others.shape[1]])), pairs, 2048)  # type: ignore[misc]
            logs.append((table.reshape(-1, count) - table[:count]).clip(-200, 200))

        def loss(choice: tuple[float, float]) -> float:
            power, blend = choice
            chances = np.exp(-log_sum(power * ((1 - blend) * logs[0] + blend * logs[-1])))
            return float(-np.log(chances + WILD / len(others)).sum() + 2 * (blend > 0))

        power, blend = min(product(POWERS, BLENDS[: len(BLENDS) if self._condensed else 1]), key=loss)
        if quick:  # The rounds have their own margin, and must not dwell on the prior.
            power = np.sqrt(power)
        else:  # A density that is too sure on average is more so for some data than for others.
            power *= count / (count + CAUTION) * (DOUBT if blend or power < POWERS[1] else 1)
        return power * (1 - blend), power * blend

    def make_room(self, inputs: Floats, observed: Floats) -> bool:
        widened = isinstance(self._stack, Stack) and self._stack.regression.make_room(inputs, observed)
        return bool(self._condensed and self._condensed.make_room(inputs, observed)) or widened

    def _log_chance(self, inputs: Floats, alike: Mask | bool) -> Floats:
        if not self._odds:
            return np.zeros(len(inputs))
        return log_expit(np.where(alike, 1, -1) * self._odds(self._terms(inputs, self._odds.rows)))

    def log_density(self, runs: Examples) -> Floats:
        """Without the powers, so that two fits can be compared."""
        logs = self._stack(runs.inputs, runs.summaries) * runs.alike if self._stack else 0
        return logs + self._log_chance(runs.inputs, runs.alike)

    def log_likelihood(self, inputs: Floats, observed: Floats) -> Floats:
        """Up to a constant."""
        parts = zip(self.powers, (self._stack, self._condensed), strict=True)
        logs = sum(power * density(inputs, observed) for power, density in parts if power and density)
        return np.nan_to_num(logs + self._log_chance(inputs, True), nan=-1e300, neginf=-1e300)


def _mixture_sizes(runs: Examples) -> list[int]:
    width = runs.inputs.shape[1] + runs.summaries.shape[1]
    most = min(len(runs.inputs) // (6 * width), 48) * (width <= MAX_JOINT_WIDTH)
    return [count for count in (most // 3, most) if count > 1]


def _stacking_weights(logs: Floats) -> Floats:
    """The first density keeps all the weight unless the others clearly help, and always some, for its tails."""
    alone, weights = np.eye(len(logs))[0], np.full(len(logs), 1 / len(logs))
    if len(logs) == 1 or logs.shape[1] < MIN_RUNS:
        return alone
    for _ in range(30):
        parts = logs + np.log(weights + 1e-12)[:, None]
        weights = np.exp(parts - log_sum(parts)).mean(axis=1)
    if (log_sum(parts) - logs[0]).sum() < 4:
        return alone
    weights = np.maximum(weights * (weights > 0.1), 0.002 * alone)
    return weights / weights.sum()

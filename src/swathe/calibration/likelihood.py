"""The likelihood of the data, learnt from runs.

A first fit sees all the runs. Each further one sees only a window around the settings that the fit before leaves
plausible, and speaks only for that. It is kept if it predicts held-out runs better there. Runs are chosen by their
settings alone, so it does not matter how those were drawn.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from swathe.calibration.counts import are_counts
from swathe.calibration.data import Comparison
from swathe.calibration.events import shared_event
from swathe.calibration.fits import Examples, Fit
from swathe.calibration.mixtures import Mixture, log_sum
from swathe.surrogates.features import Floats, Mask
from swathe.surrogates.functions import in_blocks

HELD_OUT = 0.25
MIN_WINDOW, MAX_WINDOWS, MAX_REFUSED, BLOCK_ROWS = 50, 8, 2, 2048
IMPLAUSIBLE = 1e-4  # The fraction of a normal posterior that a window may leave out.
NARROWING = 0.45, 0.65  # The least and the greatest fraction of the runs that count as plausible.
STRAYS, VERGE = 0.05, 2  # The plausible runs left outside a window, and the depth beyond it for which its fit speaks.


class Window:
    """A smooth region around some settings. A rough fit's own contours could cut through the true posterior."""

    def __init__(self, inputs: Floats, plausible: Mask) -> None:
        self._centre, self._spread = inputs.mean(axis=0), inputs.std(axis=0) + (np.ptp(inputs, axis=0) == 0)
        points = ((inputs - self._centre) / self._spread)[plausible]
        count = int(np.clip(len(points) // (40 * inputs.shape[1]), 1, 4))
        self._mixture = Mixture.fit(points, count, np.random.default_rng(0), 10)
        self._edge = np.quantile(self._mixture.log_density(points), STRAYS)

    def depth(self, inputs: Floats) -> Floats:
        """It is positive inside."""
        return self._mixture.log_density((inputs - self._centre) / self._spread) - self._edge


class Level(NamedTuple):
    window: Window | None
    fit: Fit
    inputs: Floats  # Of the runs in the window.


def learn_likelihood(inputs: Floats, comparison: Comparison, lots: Floats, *, quick: bool) -> "Likelihood":
    """`lots` lie between 0 and 1, and decide which runs are held out. A `quick` one is only to choose further runs."""
    (summaries, observed, labels, _), held_out = comparison, lots < HELD_OUT
    order = np.argsort(lots * 4096 % 1, kind="stable")  # Any start of this order is a fair sample.
    alike, left = shared_event(summaries, observed, labels)
    spread = np.where(alike[:, None], summaries + comparison.blurs()[:-1], observed)
    general = Likelihood(
        Examples(inputs, spread[:, left], alike, held_out), order, observed[left], quick=quick, counts=False
    )
    if labels.any() or not are_counts(np.vstack([summaries, observed])):
        return general
    complete = np.asarray(np.isfinite(summaries).all(axis=1))
    examples = Examples(inputs, np.nan_to_num(summaries), complete, held_out)
    special = Likelihood(examples, order, observed, quick=quick, counts=True)
    # The law of counts assumes more, and so learns more from each run, unless they show it to be wrong.
    return general if _is_better((general.scores - special.scores)[alike & held_out]) else special


class Likelihood:
    def __init__(self, examples: Examples, order: np.ndarray, observed: Floats, *, quick: bool, counts: bool) -> None:
        self._observed, self._levels, self.compared = observed[None], list[Level](), examples.alike
        self.scores = np.zeros(len(order))  # The log density of each run that was held out.
        inputs, rows, examples = examples.inputs, order, examples.take(order)
        margin = chdtri(max(1, inputs.shape[1]), IMPLAUSIBLE) / 2
        window, refused, logs = None, 0, np.zeros(0)
        for _ in range(MAX_WINDOWS if (~examples.held_out).sum() > 2 else 0):
            held_out, held_out_rows = examples.take(examples.held_out), rows[examples.held_out]
            fit = Fit(examples.take(~examples.held_out), held_out, None, quick=quick, counts=counts)
            scores = fit.log_density(held_out)
            gains = scores - self.scores[held_out_rows]
            surer = window and sum(fit.powers) > sum(self._levels[-1].fit.powers)
            if not window or _is_better(gains) or (surer and not _is_better(-gains)):
                self.scores[held_out_rows], refused = scores, 0
                fit = fit if quick and len(rows) > 300 else Fit(examples, None, fit, quick=quick, counts=counts)
                self._levels.append(Level(window, fit, examples.inputs))
                logs = self._logs(fit, examples.inputs)
            elif (refused := refused + 1) == MAX_REFUSED:
                break
            fraction = np.clip((logs > logs.max() - margin).mean(), *NARROWING)
            window = Window(examples.inputs, logs >= np.quantile(logs, 1 - fraction))
            inside = window.depth(examples.inputs) >= 0
            examples, rows, logs = examples.take(inside), rows[inside], logs[inside]
            if inside.all() or examples.alike.sum() < MIN_WINDOW + 5 * inputs.shape[1]:
                break
        self._log_bayes_factors = [self._log_bayes_factor(level, wider) for wider, level in pairwise(self._levels)]
        self._offsets = self._aligned()

    def _log_bayes_factor(self, level: Level, wider: Level) -> float:
        """How much likelier the data turn out to be in a window, on a closer look. It is a logarithm."""
        inputs = level.inputs[:BLOCK_ROWS]
        runs = Examples(inputs, self._observed, np.ones(len(inputs), bool), np.zeros(len(inputs), bool))
        return float(
            sum(level.fit.powers) * (log_sum(level.fit.log_density(runs)) - log_sum(wider.fit.log_density(runs)))
        )

    def _logs(self, fit: Fit, inputs: Floats) -> Floats:
        return in_blocks(partial(fit.log_likelihood, observed=self._observed), inputs, BLOCK_ROWS)

    def _aligned(self) -> Floats:
        """Each fit is known up to a constant. Its window keeps its weight from the fit before, times a Bayes factor."""
        steps = [
            log_sum(self._logs(wider.fit, level.inputs)) - log_sum(self._logs(level.fit, level.inputs))
            for wider, level in pairwise(self._levels)
        ]
        return np.cumsum([0, *np.add(steps, self._log_bayes_factors)])

    def _by_level(self, inputs: Floats) -> Iterator[tuple[int, Mask]]:
        within, chosen = np.ones(len(inputs), bool), np.zeros(len(inputs), int)
        for window in filter(None, (level.window for level in self._levels)):
            chosen += (within := within & (window.depth(inputs) >= -VERGE))
        return ((number, rows) for number in range(len(self._levels)) if (rows := chosen == number).any())

    def make_room(self, inputs: Floats) -> bool:
        """Widens the fit if the data are an outlier even at these, the likeliest settings. Returns whether it did.

        Far out in its tails, a fit's small errors would otherwise decide where the posterior goes.
        """
        levels = sorted(self._by_level(inputs), key=lambda level: -level[1].sum())[:1]
        if widened := any(self._levels[n].fit.make_room(inputs[rows], self._observed) for n, rows in levels):
            self._offsets = self._aligned()
        return widened

    def __call__(self, inputs: Floats) -> Floats:
        """Its logarithm, up to a constant."""
        logs = np.zeros(len(inputs))
        for number, rows in self._by_level(inputs):
            logs[rows] = self._logs(self._levels[number].fit, inputs[rows]) + self._offsets[number]
        return logs


def _is_better(gains: Floats) -> bool:
    gains = gains.clip(-20, 20)
    return bool(len(gains) > 4 and gains.mean() > gains.std() / np.sqrt(len(gains)))

"""The likelihood of the data, learnt from runs.

A first fit sees all the runs. Each further one sees only a window around the settings that the fit before leaves
plausible, and speaks only for that. It is kept if it predicts held-out runs better there. Runs are chosen by their
settings alone, so it does not matter how those were drawn.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from swathe.calibration.events import shared_event
from swathe.calibration.fits import Examples, Fit
from swathe.calibration.mixtures import Mixture, log_sum
from swathe.surrogates.features import Floats, Mask
from swathe.surrogates.functions import in_blocks

HELD_OUT = 0.25
MIN_WINDOW, MAX_WINDOWS, BLOCK_ROWS = 50, 7, 2048
IMPLAUSIBLE = 1e-4  # The share of a normal posterior that a window may leave out.
NARROWING = 0.3, 0.85  # The least and the greatest share of the runs that count as plausible.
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
    offset: float  # It gives the window's settings the same likelihood in all as the level before does.


class Likelihood:
    """`lots` lie between 0 and 1, and follow from each run alone. A `quick` one is only to choose further runs."""

    def __init__(
        self, inputs: Floats, summaries: Floats, observed: Floats, labels: Mask, lots: Floats, *, quick: bool
    ) -> None:
        alike, left = shared_event(summaries, observed, labels)
        summaries = np.where(alike[:, None], _spread_out(summaries[:, left], observed[left], alike), observed[left])
        order = np.argsort(lots * 4096 % 1, kind="stable")  # Any start of this order is a fair sample.
        examples = Examples(inputs, summaries, alike, lots < HELD_OUT).take(order)
        self._observed, self._levels, self.compared = observed[None, left], list[Level](), alike
        margin = chdtri(max(1, inputs.shape[1]), IMPLAUSIBLE) / 2
        window, scores, before = None, np.zeros(len(inputs)), np.zeros(len(inputs))
        for _ in range(MAX_WINDOWS):
            held = examples.take(examples.held)
            fit = Fit(examples.take(~examples.held), held, None, 60 if quick else 250)
            own = np.zeros(len(scores))
            own[examples.held] = fit.log_density(held)
            if window and not _is_better((own - scores)[examples.held]):
                break
            fit = fit if quick and len(scores) > 300 else Fit(examples, None, fit)
            logs = in_blocks(partial(fit.log_likelihood, observed=self._observed), examples.inputs, BLOCK_ROWS)
            logs += (offset := float(log_sum(before) - log_sum(logs)))
            self._levels.append(Level(window, fit, offset))
            share = np.clip((logs > logs.max() - margin).mean(), *NARROWING)
            window = Window(examples.inputs, logs >= np.quantile(logs, 1 - share))
            inside = window.depth(examples.inputs) >= 0
            examples, scores, before = examples.take(inside), own[inside], logs[inside]
            if inside.all() or examples.alike.sum() < MIN_WINDOW + 5 * inputs.shape[1]:
                break

    def __call__(self, inputs: Floats) -> Floats:
        """Its logarithm, up to a constant."""
        return in_blocks(self._block, inputs, BLOCK_ROWS) if len(inputs) else np.zeros(0)

    def _block(self, inputs: Floats) -> Floats:
        logs, within, chosen = np.zeros(len(inputs)), np.ones(len(inputs), bool), np.zeros(len(inputs), int)
        for window in filter(None, (level.window for level in self._levels)):
            chosen += (within := within & (window.depth(inputs) >= -VERGE))
        for number, (_, fit, offset) in enumerate(self._levels):
            if (rows := chosen == number).any():
                logs[rows] = fit.log_likelihood(inputs[rows], self._observed) + offset
        return logs


def _spread_out(summaries: Floats, observed: Floats, alike: Mask) -> Floats:
    """A summary that takes few values has each spread over the gap to the next, so that it has a density."""
    steps = np.zeros(len(observed))
    for column, values in enumerate(summaries[alike].T):
        if len(distinct := np.unique(values)) < 0.9 * len(values):
            gaps = np.diff(np.unique(np.append(distinct, observed[column])))
            steps[column] = np.quantile(gaps, 0.1) if len(gaps) else 0
    return summaries + steps * (np.random.default_rng(0).random(summaries.shape) - 0.5)


def _is_better(gains: Floats) -> bool:
    gains = gains.clip(-20, 20)
    return bool(len(gains) > 4 and gains.mean() > gains.std() / np.sqrt(len(gains)))

"""An adaptive design's runs so far: the answer that they give, and which runs to make next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from swathe.adaptive.answers import Answer
from swathe.adaptive.batches import choose_batch
from swathe.adaptive.beliefs import MIN_VALUES, SIDE, Beliefs, complete, read_samples
from swathe.adaptive.confirmation import COLUMNS, confirmed, finalists
from swathe.adaptive.optimum import Optimum
from swathe.adaptive.surfaces import Boundary, Fit
from swathe.design.goals import Goal
from swathe.design.kinds import spread_runs
from swathe.design.sampled import sequence, take
from swathe.errors import SwatheError, counted
from swathe.space.columns import OK
from swathe.space.expressions import Columns
from swathe.space.keys import Keys, setting_keys, text_key
from swathe.space.region import Space
from swathe.space.stored import to_columns
from swathe.surrogates.features import Floats, row_count, with_last_shares
from swathe.surrogates.threads import one_thread

FORESEEN = 0.7  # The fraction of a round's runs that must fall within their forecasts for the fit to be believed.
WILD_MISS = 10  # Times the reach of a forecast.
ALLOWANCE = 2  # A fit knows nothing of how wrong its own form is, so its reckoning of its error is raised this much.
HISTORY = ["round", "runs", "warm_runs", *Answer._fields, "foreseen", "no_value", "avoided", "erratic"]


@dataclass(frozen=True)
class Evidence:
    """`runs` has those of the warm start, and `made` of the design's own. `avoided` are keys of settings."""

    space: Space
    goal: Goal
    runs: pd.DataFrame
    made: int
    seed: int
    avoided: Keys

    @cached_property
    def _beliefs(self) -> Beliefs | None:
        """None while too few runs have a value."""
        if not len(self.runs):
            return None
        samples = read_samples(self.space, self.goal, self.runs)
        if self.made and not complete(samples).any():
            lacking = next(name for name, values in samples.values.items() if np.isnan(values).mean() >= 0.2)
            raise SwatheError(f"no run so far gave a finite value of {lacking.removeprefix(SIDE)}; mend the model.")
        beliefs = Beliefs(self.space, self.goal, samples, text_key(f"{self.seed} {self.made}"), self.avoided)
        enough = self.made or len(samples) >= min(spread_runs(self.space), self.space.box_size)
        return beliefs if enough and complete(samples).sum() >= MIN_VALUES else None

    @cached_property
    def _seeker(self) -> Fit | Boundary | Optimum:
        if self._beliefs is None:
            raise SwatheError(
                f"fewer than {MIN_VALUES} of {counted(len(self.runs), 'run')} gave a value; mend the model, exclude "
                "where it fails with a constraint, or raise 'runs'."
            )
        return (Fit if self.goal.fit else Boundary if self.goal.boundary else Optimum)(self._beliefs)

    @cached_property
    @one_thread()
    def answer(self) -> Answer:
        """Runs that all gave the same value say nothing of how uncertain it is."""
        if self._beliefs is None:
            return Answer()
        answer, unknown = self._seeker.answer(), self._beliefs.is_flat and not self.goal.boundary
        return answer._replace(uncertainty=np.nan if unknown else ALLOWANCE * answer.uncertainty)

    @one_thread()
    def next_settings(self, count: int) -> Columns:
        """They go on with a Sobol sequence until there is something to follow."""
        if self._beliefs is None or self._beliefs.is_flat:
            spread = sequence(self.space, "sobol", self.made + count, self.seed, self.avoided)
            if not row_count(spread):
                raise SwatheError("its tests and 'exclude' leave it no setting; use smaller ones.")
            return take(spread, np.arange(self.made, self.made + count) % row_count(spread))
        _ = self.answer  # It draws its random numbers first, whoever asks.
        return choose_batch(self._beliefs, self._seeker.plan(), count)

    @one_thread()
    def finalists(self, runs: int) -> Columns:
        assert isinstance(self._seeker, Optimum)
        return finalists(self._seeker, runs)

    @one_thread()
    def forecast(self, columns: Columns) -> Floats:
        """The ends of the 95% interval of a run at each setting, for the goal's first value. NaN for a 0 or a 1."""
        if self._beliefs is None:
            return np.full((2, row_count(columns)), np.nan)
        return (self._beliefs.processes or self._beliefs.conditions)[0].forecast(columns)

    @property
    @one_thread()
    def troubles(self) -> tuple[int, float, bool]:
        """The runs without a value, the fraction of the space that is avoided, and whether rare extremes dominate."""
        if (beliefs := self._beliefs) is None:
            return int((self.runs["status"] != OK).sum()), 0.0, False
        avoided = (
            (beliefs.reliability(take(beliefs.fair, slice(1024))) == 0).mean()
            if (lacking := int((~complete(beliefs.samples)).sum()))
            else 0
        )
        return lacking, float(avoided), bool(beliefs.erratic)

    def coverage(self, rows: np.ndarray, forecast: Floats) -> float:
        """Of these runs, which had this forecast before they were made. It is 0 if any missed it wildly."""
        if self._beliefs is None:
            return np.nan
        samples, values = self._beliefs.samples, np.empty(len(self.runs))
        settings = pd.Index(samples.keys).get_indexer(setting_keys(to_columns(self.space, self.runs)))
        name = self.goal.values[0] if self.goal.values else f"{SIDE}{self.goal.boundary}"
        values[np.argsort(settings, kind="stable")] = samples.values.get(name, np.nan)
        misses = np.abs(values[rows] - forecast.mean(axis=0)) / (np.ptp(forecast, axis=0) / 2 + 1e-300)
        if not len(misses := misses[~np.isnan(misses)]):
            return np.nan
        return float((misses <= 1).mean()) if misses.max() < WILD_MISS else 0.0

    @one_thread()
    def tables(self, fresh: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """`fresh` has the runs that confirm an optimum."""
        blank = pd.DataFrame(columns=list(dict.fromkeys([*with_last_shares(self.space).names, "mean", "low", "high"])))
        if isinstance(seeker := self._seeker, Optimum):
            samples = read_samples(self.space, self.goal, fresh)
            return confirmed(Optimum(seeker.beliefs, samples.columns), samples) | {"estimates": blank}
        return {"estimates": seeker.estimates(), "best": blank, "confirmation": pd.DataFrame(columns=COLUMNS.split())}


def kept_precision(history: pd.DataFrame) -> float:
    """The largest uncertainty since half of the runs were made. A fit to few runs is often sure, and wrong."""
    runs = history["runs"].to_numpy()
    early = np.flatnonzero(runs <= runs.max(initial=0) / 2)
    return float(history["uncertainty"].to_numpy()[early[-1] :].max()) if len(early) else np.nan


def has_settled(history: pd.DataFrame, until: float | None) -> bool:
    """It must have kept the precision, and its last round must have come out as was foreseen."""
    return until is not None and kept_precision(history) <= until and not history["foreseen"].iloc[-1] < FORESEEN

"""Cross-validation over settings, which chooses the learner of a surrogate and measures its error."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, product, zip_longest
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from swathe.bars import step_bar
from swathe.space.expressions import Columns
from swathe.space.keys import Keys
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats, Mask
from swathe.surrogates.functions import Regression
from swathe.surrogates.intervals import misfit_of
from swathe.surrogates.learners import LEARNERS, Tunings, fit
from swathe.surrogates.options import too_wide
from swathe.surrogates.samples import Response, fold_keys, folds_of, lots
from swathe.surrogates.threads import in_threads, one_thread

if TYPE_CHECKING:
    from swathe.surrogates.surrogate import Surrogate
    from swathe.surrogates.trees import Trees

NO_FOLD = -1
FIRST_FOR_EFFECTS = ("product-kernel process", "sparse chaos", "Gaussian process")
WILD = 1e50  # A learner that breaks down loses, and its squared errors still have a variance.
FEW_SETTINGS = 150
MAX_NARROW_TARGETS = 8
AVERAGED_ROWS = 1000
ROOM = 0.03  # The share of the variance that must be left to explain for the learners in reserve to enter.
ALIKE = 0.3  # Learners whose squared differences are under this share of the leader's error are as good as each other.
CURVE_FRACTIONS, CURVE_ROWS = (1 / 8, 1 / 4, 1 / 2, 1), 250


class Fit(NamedTuple):
    """A learner on this fraction of the settings outside a fold."""

    validation: "CrossValidation"
    learner: str
    fold: int
    fraction: float = 1

    @property
    def rows(self) -> np.ndarray:
        order = self.validation.order
        rows = order[self.validation.fold[order] != self.fold]
        return rows[: min(round(self.fraction * len(rows)), LEARNERS[self.learner].most_rows)]

    @property
    def key(self) -> tuple[str, bytes]:
        return self.learner, self.rows.tobytes()

    @property
    def function(self) -> Regression:
        return self.validation.fits[self.key]

    def make(self) -> None:
        race, rows = self.validation, self.rows
        data = race.encoder, race.inputs[rows], race.targets[rows]
        replicates = race.response.counts[rows], race.response.variances[rows]
        race.fits[self.key] = fit(LEARNERS[self.learner], *data, race.seed + self.fold + 1, race.tunings, replicates)


class CrossValidation:
    """A race among the learners, each tuned afresh in every fold. One drops out as soon as it has clearly lost.

    A setting's fold follows from its key. The race ends once `enough` settings have been held out. With `effects` the
    surrogate is to show how parameters act, so no learner that flattens them enters, and the best smooth one stays in.
    If some learners go `first`, those in `reserve` (by default the rest) enter only if much is left unexplained.
    Settings with equal `blocks` are held out together.
    """

    def __init__(
        self,
        encoder: Encoder,
        response: Response,
        *,
        seed: int = 0,
        enough: float = np.inf,
        effects: bool = False,
        blocks: Keys | None = None,
        first: Sequence[str] = (),
        reserve: Sequence[str] | None = None,
    ) -> None:
        self.encoder, self.response, self.seed, self._effects = encoder, response, seed, effects
        self.inputs, self.targets = encoder(response.columns), response.means
        # Folds are stretches of this order, so where a learner takes only its start, several folds share one fit.
        self.blocks, rows = fold_keys(encoder.space, response.columns) if blocks is None else blocks, len(self.inputs)
        self.order = np.lexsort([response.keys, lots(self.blocks, "folds")])
        self.fold = folds_of(self.blocks, 10 if rows <= FEW_SETTINGS else 5)
        self._folds = self._folds_holding(enough)
        wide = self.targets.shape[1] > MAX_NARROW_TARGETS or too_wide(encoder.space)
        able = [
            name
            for name, kind in LEARNERS.items()
            if rows >= kind.least_rows and not (kind.narrow and wide) and not (kind.flattens and effects)
            if name in first or not kind.on_request
        ]
        self.running = [name for name in able if name in first] or able
        self._reserve = [name for name in able if name not in self.running and (reserve is None or name in reserve)]
        self.predictions: dict[str, Floats] = {}  # Where held out.
        self.fits: dict[tuple[str, bytes], Regression] = {}
        self.tunings: Tunings = {}

    def _folds_holding(self, enough: float) -> list[int]:
        folds = np.unique(self.fold)[::-1]
        return [int(fold) for fold in folds if (self.fold > fold).sum() < enough]

    def race(self) -> Iterator[list[Fit]]:
        """Yields the fits that it needs to go on. `cross_validate` makes them."""
        for count in range(1, len(self._folds) + 1):
            folds, entrants = self._folds[:count], self.running
            while entrants:
                ahead = self._folds if len(entrants) == len(self.running) == 1 else folds
                yield [Fit(self, name, fold) for name in entrants for fold in ahead]
                for name, fold in product(entrants, folds):
                    self.predictions.setdefault(name, np.full(self.targets.shape, np.nan))
                    if not self.tested(name)[in_fold := self.fold == fold].any():
                        self.predictions[name][in_fold] = self._held_out(Fit(self, name, fold))
                self._thin(list(dict.fromkeys([*self.running, *entrants])))
                # A leader may owe its place to an easy fold.
                entrants = [name for name in self.predictions if self.error(name) < self.error(self.best) / 2]
                if self.error(self.best) - self.response.blur > ROOM * self.targets.var():
                    entrants, self._reserve = [*entrants, *self._reserve], []
        finalists = [self.best, self.best_smooth] if self._effects else [self.best]
        yield [member for name in finalists for member in self._members(name)]

    def _thin(self, names: Sequence[str]) -> None:
        rows = self.order[self.tested(names[0])[self.order]]
        losses = {name: self._losses(name)[rows] for name in sorted(names, key=self.error)}
        smooth = [name for name in losses if self._effects and LEARNERS[name].smooth]
        least, to_come = min(losses.values(), key=np.mean), 1 - len(rows) / np.isin(self.fold, self._folds).sum()
        leader, *others = losses
        differences = {n: ((self.predictions[n] - self.predictions[leader])[rows] ** 2).mean() for n in others}
        rivals = [n for n in others if len(rows) < 30 or differences[n] > ALIKE * least.mean()]
        rivals = [n for n in rivals if not _has_lost(losses[n], least, to_come)]
        self.running = [n for n in losses if n in (leader, *smooth[:1], *rivals)]

    @one_thread()
    def _held_out(self, fit: Fit) -> Floats:
        return np.nan_to_num(fit.function(self.inputs[self.fold == fit.fold]), nan=WILD).clip(-WILD, WILD)

    def _losses(self, learner: str) -> Floats:
        return ((self.predictions[learner] - self.targets) ** 2).mean(axis=1)

    def _members(self, learner: str) -> list[Fit]:
        """The mean of the folds' fits predicts better than one fit to all settings, but is as many times slower."""
        averaged = not self._effects and (LEARNERS[learner].averaged or len(self.fold) <= AVERAGED_ROWS)
        return [Fit(self, learner, fold) for fold in (self._folds if averaged else [NO_FOLD])]

    @property
    def best(self) -> str:
        return self.running[0]

    @property
    def best_smooth(self) -> str:
        return next(name for name in self.running if LEARNERS[name].smooth)

    def tested(self, learner: str) -> Mask:
        return ~np.isnan(self.predictions[learner][:, 0])

    def error(self, learner: str) -> float:
        """The mean squared error on the settings held out."""
        return float(np.nanmean(self._losses(learner)))

    def misfit(self, learner: str) -> float:
        return float(misfit_of(self.error(learner), self.response.blur, self.tested(learner).sum()))

    def surrogate(self) -> "Surrogate":
        from swathe.surrogates.surrogate import Surrogate

        members = [member.function for member in self._members(self.best)]
        noise = None if np.isnan(self.response.noise) else self._local_mean(self.response.variances)[0]
        return Surrogate(self.encoder, members, self._uncertainty[0], noise)

    def mean(self, learner: str, columns: Columns) -> Floats:
        """As the surrogate's, for the best learner or the best smooth one."""
        inputs = self.encoder(columns)
        return np.mean([member.function(inputs) for member in self._members(learner)], axis=0)

    @property
    def uncertainties(self) -> Floats:
        """Of the held-out predictions, each judged without sight of its error."""
        return self._uncertainty[1]

    @cached_property
    def _uncertainty(self) -> tuple["Trees", Floats]:
        errors = np.abs(self.predictions[self.best] - self.targets)
        # From a mean absolute error to a deviation, less the part that is noise.
        errors *= np.sqrt(np.pi / 2 * (self.misfit(self.best) + 1e-300) / (self.error(self.best) + 1e-300))
        return self._local_mean(errors + 0.02 * np.nanmean(errors, axis=0) + 1e-9 * self.targets.std())

    def _local_mean(self, sizes: Floats) -> tuple["Trees", Floats]:
        """A model of sizes from the inputs and the mean, and what its trees say of each row that they did not see."""
        from swathe.surrogates.general import fit_sizes

        rows, unseen = self.order[~np.isnan(sizes[self.order, 0])], np.full(sizes.shape, np.nan)
        means = np.where(self.tested(self.best)[:, None], self.predictions[self.best], self.targets)
        inputs = np.column_stack([self.inputs, self._members(self.best)[0].function.standardised(means)])
        model, unseen[rows] = fit_sizes(inputs[rows], sizes[rows], self.seed)
        return model, unseen

    def learning_curve(self, cores: int) -> Iterator[tuple[int, dict[int, Floats]]]:
        """For ever larger parts of the training settings, their number and the best learner's predictions by fold."""
        folds = self._folds_holding(CURVE_ROWS)
        training = len(self.fold) - np.isin(self.fold, folds).sum() / len(folds)
        fractions = [fraction for fraction in CURVE_FRACTIONS if fraction * training >= 8 or fraction == 1]
        _make((Fit(self, self.best, fold, fraction) for fraction in fractions for fold in folds), cores)
        for fraction in fractions:
            yield round(fraction * training), {n: self._held_out(Fit(self, self.best, n, fraction)) for n in folds}


def cross_validate(validations: Sequence[CrossValidation], cores: int = 1) -> None:
    """The races go in step, so that their fits fill the cores together. The results do not depend on the cores."""
    rounds = zip_longest(*(validation.race() for validation in validations), fillvalue=[])
    for fits in step_bar(rounds, "fitting", unit=" folds", shown=cores > 1):
        _make(chain(*fits), cores)


def _make(fits: Iterable[Fit], cores: int) -> None:
    """Those that have not been made."""
    new = {(one.validation, one.key): one for one in fits if one.key not in one.validation.fits}
    in_threads(Fit.make, new.values(), cores)


def _has_lost(losses: Floats, least: Floats, to_come: float) -> bool:
    """Whether it can hardly overtake the leader on the share of the settings that is still to come."""

    def clearly_positive(values: Floats, standard_errors: float) -> bool:
        return bool(values.mean() >= standard_errors * values.std() / np.sqrt(len(values) - 1))

    if len(losses) >= 30 and clearly_positive(losses - least, 2.5 * np.sqrt(to_come)):
        return True
    # A few large losses hide a difference from that test. Ratios show a rout on far fewer settings.
    ratios = np.log((losses + 1e-20) / (least + 1e-20))
    return len(losses) >= 6 and losses.mean() > 5 * least.mean() and clearly_positive(ratios, 3)

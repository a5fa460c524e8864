"""Which runs could have changed sides without anyone being able to tell, if the two models are the same.

Runs change sides only within their setting. Where the sides share their noise, they do so only within pairs. Where a
side uses one seed at many settings, all the runs of that seed change together.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import chdtrc, gammaln, stdtr

from swathe.errors import SwatheError, counted
from swathe.surrogates.features import Floats, Mask
from swathe.verification.outputs.reading import Runs
from swathe.verification.outputs.words import setting_of
from swathe.verification.permutation import relabellings_for, runs_needed

Numbers = NDArray[np.int64]
Singles = NDArray[np.float32]
MAX_ROWS, MAX_PAIRED_ROWS, FEWEST_GROUPS = 3000, 400, 25
SURE_SEEDS = 12  # With so many, keeping each seed's runs together costs too little to ask whether it is needed.
SHARED_NOISE, REUSED_NOISE = 0.01, 0.001  # The p-values at which each is believed.


class Relabellings(NamedTuple):
    """A statistic is `weights @ rows @ scores`: the candidate's sum less the reference's. The first is the true one."""

    rows: sparse.csr_array  # Adds up the runs that change sides together.
    weights: Singles


def setting_numbers(settings: pd.DataFrame) -> Numbers:
    if not settings.shape[1]:
        return np.zeros(len(settings), np.int64)
    return settings.groupby(list(settings), sort=False, dropna=False).ngroup().to_numpy()


def group_means(values: Floats, groups: Numbers) -> Floats:
    """For each run, the mean of each column over its group's runs that have a value."""
    adding = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    present = ~np.isnan(values)
    return ((adding @ np.where(present, values, 0)) / np.maximum(adding @ present, 1))[groups]


@dataclass(frozen=True)
class Matching:
    runs: Runs
    random: np.random.Generator

    @cached_property
    def setting(self) -> Numbers:
        return setting_numbers(self.runs.settings)

    @cached_property
    def _cell(self) -> Numbers:
        return 2 * self.setting + self.runs.candidate

    @cached_property
    def _order(self) -> Numbers:
        """By label or as listed. Tables that were both sorted by an output would only seem to share their noise."""
        if self.runs.labels is not None:
            labels = pd.Series(self.runs.labels)
            numbers = pd.to_numeric(labels, errors="coerce")
            return pd.factorize(labels if numbers.isna().any() else numbers, sort=True)[0]
        halves = np.split(
            numbers := self.runs.outputs.select_dtypes("number").to_numpy(), [(~self.runs.candidate).sum()]
        )
        differing = [not np.array_equal(*pair, equal_nan=True) for pair in zip(halves[0].T, halves[1].T, strict=True)]
        order = np.argsort(self._cell, kind="stable")
        with np.errstate(invalid="ignore"):
            steps = np.diff(numbers[order][:, differing], axis=0)[np.diff(self._cell[order]) == 0]
        rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
        is_sorted = ((np.minimum(rises, falls) == 0) & (rises + falls >= min(6, len(steps)))).any()
        return self.random.permutation(len(order)) if is_sorted else np.arange(len(order))

    @cached_property
    def _turn(self) -> Numbers:
        """Each run's place among its side's at its setting."""
        return pd.Series(self._order).groupby(self._cell).rank(method="first").to_numpy(np.int64) - 1

    def _pairs_by(self, key: Numbers) -> Numbers:
        table = pd.DataFrame({"setting": self.setting, "key": key, "run": np.arange(len(key))})
        table["again"] = table.groupby([self._cell, key]).cumcount()
        both = table[~self.runs.candidate].merge(table[self.runs.candidate], on=["setting", "key", "again"])
        return both[["run_x", "run_y"]].to_numpy().T

    @cached_property
    def _labelled_pairs(self) -> Numbers | None:
        """If the sides share most of their labels. One side's 1 to n against the other's 0 to n - 1 is no sharing."""
        if self.runs.labels is None:
            return None
        pairs, by_turn = self._pairs_by(self._order), self._pairs_by(self._turn)
        is_shifted = not self.runs.has_seeds and pairs.shape[1] < by_turn.shape[1] == len(self.setting) / 2
        return pairs if pairs.shape[1] > by_turn.shape[1] / 2 and not is_shifted else None

    @cached_property
    def pairs(self) -> Numbers:
        """A row of the reference's runs, and one of their partners."""
        return self._pairs_by(self._turn) if self._labelled_pairs is None else self._labelled_pairs

    @property
    def shares_seeds(self) -> bool:
        return self.runs.has_seeds and self._labelled_pairs is not None

    def shares_noise(self, scores: Floats) -> bool:
        """Whether partners' scores go together."""
        old, new = (part - group_means(part, self.setting[self.pairs[0]]) for part in scores[self.pairs])
        freedom = self.pairs.shape[1] - len(np.unique(self.setting[self.pairs[0]])) - 1
        sizes = np.sqrt((old**2).sum(axis=0) * (new**2).sum(axis=0))
        strongest = min(np.abs((old * new).sum(axis=0) / (sizes + 1e-9)).max(), 1 - 1e-12)
        score = strongest * np.sqrt(max(freedom, 0) / (1 - strongest**2))
        return bool(freedom > 0 and 2 * stdtr(freedom, -score) * scores.shape[1] < SHARED_NOISE)

    def reused_seeds(self, scores: Floats) -> Numbers | None:
        """For each pair its seed's number, if one seed brings the same luck at different settings."""
        seed = pd.factorize(self._order if self.runs.has_seeds else self._turn)[0]
        seeds = pd.factorize(seed[self.pairs[0]])[0]
        groups = pd.factorize(2 * seed + self.runs.candidate)[0]
        if groups.max() + 1 == len(groups) or not seeds.max(initial=0):
            return None
        residuals, freedom = scores - group_means(scores, self._cell), len(scores) - self._cell.max() - 1
        between, tested = (group_means(residuals, groups) ** 2).sum(axis=0), groups.max() - 1
        ratios = between * max(freedom, 1) / ((residuals**2).sum(axis=0) + 1e-9)
        is_evident = self.setting.any() and chdtrc(max(tested, 1), ratios.max()) * scores.shape[1] < REUSED_NOISE
        # A seed that comes again at one setting repeats its run, or has parameters that were not named.
        is_cheap = self.runs.has_seeds and seeds.max() + 1 >= SURE_SEEDS and 2 * (seeds.max() + 1) <= len(seeds)
        return seeds if is_evident or is_cheap else None

    def within_pairs(self, seeds: Numbers | None, level: float) -> Relabellings:
        units = np.arange(self.pairs.shape[1]) if seeds is None else seeds
        if (count := units.max() + 1) < (needed := runs_needed(level)):
            raise SwatheError(
                f"{count} {'pairs of runs' if seeds is None else 'seeds'} are too few for the level {level:g}: no "
                f"outcome could fail. Give each side at least {needed}"
                + ("." if seeds is None else " seeds, or each run its own; those of one seed share their luck.")
            )
        units = self.random.permutation(count)[units] % MAX_PAIRED_ROWS
        signs = np.repeat([-1.0, 1.0], len(units))
        rows = sparse.csr_array((signs, (np.tile(units, 2), self.pairs.ravel())), (units.max() + 1, len(self.setting)))
        weights = self.random.choice(np.array([-1, 1], np.float32), (relabellings_for(level), rows.shape[0]))
        weights[0] = 1
        return Relabellings(rows, weights)

    def within_settings(self, level: float) -> Relabellings | None:
        """Many runs go in equal groups, which change sides whole. None if there are too many settings for that."""
        sizes = np.bincount(self._cell).reshape(-1, 2)
        if len(sizes) > MAX_ROWS / 2:
            return None
        ways = (gammaln(sizes.sum(axis=1) + 1) - gammaln(sizes + 1).sum(axis=1)).sum()
        if ways - math.log(2) * (sizes[:, 0] == sizes[:, 1]).all() < math.log(1.25 / level):
            raise SwatheError(
                f"{sizes[:, 0].sum()} and {sizes[:, 1].sum()} runs are too few for the level {level:g}: no outcome "
                f"could fail. Give each side at least {runs_needed(level)}."
            )
        fewest = max(1, FEWEST_GROUPS // len(sizes))
        each = np.minimum(-(-sizes.sum() // MAX_ROWS), np.maximum(sizes.min(axis=1) // fewest, 1))
        # The size nearest below that which leaves next to no run over.
        each = [
            next(n for n in range(most, 0, -1) if (pair % n <= pair / 50).all())
            for most, pair in zip(each, sizes, strict=True)
        ]
        counts = sizes // np.array(each)[:, None]
        turn = pd.Series(self.random.random(len(self._cell))).groupby(self._cell).rank(method="first").to_numpy(int) - 1
        group = turn // np.array(each)[self.setting]
        used = np.flatnonzero(group < counts.ravel()[self._cell])
        group = (counts.cumsum() - counts.ravel())[self._cell] + group
        rows = sparse.csr_array((np.ones(len(used)), (group[used], used)), (counts.sum(), len(self._cell)))
        parts = []
        for old, new in counts.tolist():
            true = np.repeat(np.array([-new, old], np.float32) * 2 / (old + new), [old, new])
            parts.append(np.tile(true, (relabellings_for(level), 1)))
            self.random.permuted(parts[-1][1:], axis=1, out=parts[-1][1:])
        return Relabellings(rows, np.hstack(parts))


def at_shared_settings(runs: Runs) -> tuple[Runs, list[str]]:
    setting = setting_numbers(runs.settings)
    sizes = np.bincount(2 * setting + runs.candidate, minlength=2 * setting.max() + 2).reshape(-1, 2)
    shared: Mask = sizes.min(axis=1) > 0
    if not shared.any():
        raise SwatheError(
            "the tables have no setting in common. Run both models at the same settings; or, if each table is a "
            "random sample of the same space, name no parameters."
        )
    notes = []
    if not shared.all():
        lone = ", ".join(setting_of(runs.settings, int(shared[setting].argmin())))
        notes.append(
            f"Only one table has {counted((~shared).sum(), 'setting')}, such as "
            f"{lone}; {counted(sizes[~shared].sum(), 'run')} "
            "could not be compared."
        )
    if (sizes[shared, 0] != sizes[shared, 1]).any():
        notes.append(
            "The sides have unequal numbers of runs. If some are missing because they failed, that is a difference too."
        )
    return runs if shared.all() else runs.take(np.flatnonzero(shared[setting])), notes

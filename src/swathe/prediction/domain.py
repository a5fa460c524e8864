"""The settings for which a fit speaks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.prediction.options import digits_to_tell_apart
from swathe.prediction.targets import Target
from swathe.space.expressions import Columns, evaluate, parse
from swathe.space.parameters import DISTRIBUTIONS, Continuous
from swathe.space.region import Space
from swathe.surrogates.features import is_named, row_count, with_last_shares
from swathe.surrogates.gaps import as_condition, in_boxes
from swathe.surrogates.rules import find_rules
from swathe.surrogates.samples import Samples
from swathe.surrogates.support import Support, find_support


@dataclass(frozen=True)
class Domain:
    space: Space
    ranges: Mapping[str, Sequence[Any]]
    lacking: Sequence[tuple[str, str]]  # Conditions under which most runs gave no value, and that value's expression.
    supports: Sequence[tuple[Mapping[str, str], Support]]  # Each with its outcomes' names and expressions.

    @classmethod
    def of(cls, space: Space, training: Samples, targets: Sequence[Target], *, generated: bool) -> "Domain":
        """`generated` says that swathe drew the training design from the declared space."""
        sharing: dict[bytes, dict[str, str]] = {}
        for target in targets:
            sharing.setdefault(target.truth(training)[0].tobytes(), {})[target.name] = target.outcome.value
        supports = [
            (outcomes, find_support(space, training.columns, np.frombuffer(usable, bool), generated=generated))
            for usable, outcomes in sharing.items()
        ]
        return cls(space, _studied_ranges(space, training), _mostly_lacking(space, training, targets), supports)

    def outside(self, columns: Columns) -> NDArray[np.object_]:
        """For each setting, why the fit does not speak for it; empty if it does."""
        reasons = self._outside_space(columns := self.space.with_remainders(columns))
        within = reasons == ""
        flagged = {value: np.zeros(len(reasons), bool) for _, value in self.lacking}
        for condition, value in self.lacking:
            holds = evaluate(parse(condition), columns)
            reasons[holds] += f"most runs with {condition} gave no {value}; "
            flagged[value] |= holds
        for outcomes, support in self.supports:
            causes = support.reasons(columns)
            unflagged = np.any(
                [~flagged.get(value, np.zeros(len(reasons), bool)) for value in outcomes.values()], axis=0
            )
            rows = within & unflagged & (causes != "")
            subject = f"for {', '.join(dict.fromkeys(outcomes.values()))}, " * (len(self.supports) > 1)
            reasons[rows] += subject + causes[rows] + "; "
        return np.array([reason.removesuffix("; ") for reason in reasons], object)

    def _outside_space(self, columns: Columns) -> NDArray[np.object_]:
        reasons, axes = np.full(row_count(columns), "", object), with_last_shares(self.space).parameters
        for name, known in self.ranges.items():
            values, parameter = columns[name], axes[name]
            if is_named(parameter) or parameter.kind == "flag":
                reasons[~pd.Series(values).isin(known).to_numpy()] += f"{name} has a level never run; "
                continue
            beyond = (values < known[0]) | (values > known[1])
            digits = digits_to_tell_apart([*known, known[0] + (known[1] - known[0]) / 100], 6)
            reasons[beyond] += f"{name} is not within {known[0]:.{digits}g} to {known[1]:.{digits}g}; "
            if not isinstance(parameter, Continuous):
                reasons[~beyond & (parameter.codes(values) < 0)] += f"{name} lies between its levels; "
        for constraint in self.space.constraints:
            broken = ~np.broadcast_to(evaluate(constraint.expression, columns), len(reasons))
            reasons[broken] += f"breaks {constraint.text}; "
        return reasons


def _mostly_lacking(space: Space, training: Samples, targets: Sequence[Target]) -> list[tuple[str, str]]:
    """The few runs that do have a value there are no fair sample, though they fill the gap."""
    conditions, replicates = [], np.bincount(training.setting)
    axes, columns = with_last_shares(space), space.with_remainders(training.columns)
    for value, target in {t.outcome.value: t for t in sorted(targets, key=lambda t: t.is_number)}.items():
        missing_rates = np.where(target.truth(training)[0], 1 - training.counts(value) / replicates, 1)
        for rule in find_rules(axes, columns, missing_rates > 0.5, depth=3, count=4):
            if missing_rates[in_boxes([rule], columns)].mean() > 0.5:
                conditions.append((as_condition(axes, rule), value))
    return conditions


def _studied_ranges(space: Space, training: Samples) -> dict[str, list[Any]]:
    """The levels seen of each named parameter, and the ends of each other's range as far as the training rows reach."""
    ranges, columns = {}, space.with_remainders(training.columns)
    for name, parameter in with_last_shares(space).parameters.items():
        values = columns[name]
        if is_named(parameter) or parameter.kind == "flag":
            ranges[name] = list(dict.fromkeys(values.tolist()))
            continue
        # A sample stops a little short of its range's ends, by a share that shrinks as it grows.
        ends, run = (np.array([min(part), max(part)], float) for part in (parameter.extremes(), np.unique(values)))
        short = min(0.1, 10 / len(values))
        inner = np.array([short, 1 - short])
        near = parameter.quantile(inner) if isinstance(parameter, Continuous) else ends[0] + inner * np.ptp(ends)
        reached = (run - near) * [-1, 1] >= 0
        if getattr(parameter, "shape", "") in DISTRIBUTIONS:  # A long tail goes on far beyond the runs.
            reached &= np.abs(ends - run) <= 0.1 * np.ptp(run)
        ranges[name] = np.where(reached, ends, run).tolist()
    return ranges

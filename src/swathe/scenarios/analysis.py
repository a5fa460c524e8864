"""The whole comparison of a policy's levels: a table of runs in, tables of results out."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from swathe.errors import SwatheError
from swathe.scenarios.differences import Sampling
from swathe.scenarios.flips import flips, moderated_variances
from swathe.scenarios.options import ScenarioOptions
from swathe.scenarios.pairs import Pairs, match
from swathe.schema import at
from swathe.space.expressions import Name
from swathe.space.parameters import as_text
from swathe.space.region import Space
from swathe.surrogates import regimes
from swathe.surrogates.gaps import as_condition, in_boxes
from swathe.surrogates.results import Row, result_table
from swathe.surrogates.runs import RunReader, RunTable, Value

POWER_Z = 2.8  # A difference of this many standard errors is found four times in five.
COLUMNS = {
    "contrasts": "output level mean difference low high p_best regret worst_regret share_best",
    "winners": "output policy better baseline best p_best settled runner_up lead lead_low lead_high settings runs "
    "more_runs pairing_saves varies caveat",
    "flips": "output level instead_of rule share gain",
    "regimes": f"output {regimes.COLUMNS}",
}
TEXTS = "output policy level better baseline best runner_up varies caveat instead_of rule example"


def analyse(
    space: Space, design: str, table: RunTable, options: ScenarioOptions, *, max_failed_share: float, exhaustive: bool
) -> dict[str, pd.DataFrame]:
    """`exhaustive` says that the design's settings are all that matter, and no sample of the space."""
    table.require_fair("contrasts")
    reader = RunReader(
        space, {name: Value(Name(name), "outputs", finite=True) for name in options.outputs}, max_failed_share
    )
    samples = reader.read(design, table)
    rows: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    for output in dict.fromkeys(options.outputs):
        with at(f"{table.source}: {output}"):
            if samples.labels(output):
                raise SwatheError(
                    "it is text, which has no mean; have the model return 1 for a good run and 0 for a bad."
                )
            pairs = match(space, options.by, samples, output)
            if pairs.lost > max_failed_share:
                raise SwatheError(
                    f"{pairs.lost:.0%} of the sets of runs lack a value, which is more than max_failed_share."
                )
            if len(pairs.values) < 2:
                raise SwatheError("one run at each level shows nothing of seed noise; raise 'replicates'.")
        whole = exhaustive or space.part(pairs.columns).box_size <= pairs.setting[-1] + 1
        comparison = _Comparison(space, options, output, pairs, exhaustive=whole)
        parts = {
            "contrasts": comparison.contrasts(),
            "winners": [comparison.winner() | {"policy": options.by}],
            "flips": comparison.flips(),
        }
        parts["regimes"] = filter(None, [regimes.two_regimes(space, samples, output)])
        for name, part in parts.items():
            rows[name] += [row | {"output": output} for row in part]
    return {name: result_table(rows[name], COLUMNS[name], TEXTS) for name in COLUMNS} | {"left_out": reader.left_out()}


class _Comparison:
    def __init__(self, space: Space, options: ScenarioOptions, output: str, pairs: Pairs, *, exhaustive: bool) -> None:
        self._space, self._pairs, self._better = space, pairs, options.direction(output)
        self._levels = list(map(as_text, space.policy(options.by).values.tolist()))
        self._baseline, self._sign = options.baseline_code(space), 1 if self._better == "higher" else -1
        self._sampling = Sampling(pairs, exhaustive=exhaustive)
        self._chances = self._sampling.chances_of_highest(self._sign)
        self._leader = int(np.argmax(self._sign * self._sampling.means))
        self._merits = self._sign * pairs.by_setting(pairs.values)
        self._only_seeds = self._sampling.cases > len(self._merits)

    def contrasts(self) -> Iterator[Row]:
        units, regrets = self._pairs.units, self._merits.max(axis=1, keepdims=True) - self._merits
        wins = (regrets == 0) / (regrets == 0).sum(axis=1, keepdims=True)
        for level, name in enumerate(self._levels):
            difference = self._sampling.difference(level, self._baseline)[:3] if level != self._baseline else [0] * 3
            sizes = *difference, regrets[:, level].mean(), np.quantile(regrets[:, level], 0.95)
            row = dict(
                zip(
                    ("difference", "low", "high", "regret", "worst_regret"), np.multiply(sizes, units.size), strict=True
                )
            )
            yield row | {
                "level": name,
                "mean": units.restored(self._sampling.means[level]),
                "p_best": self._chances[level],
                "share_best": wins[:, level].mean(),
            }

    def winner(self) -> Row:
        pairs, leader, chance = self._pairs, self._leader, self._chances[self._leader]
        gaps = {n: self._sampling.difference(leader, n) for n in range(len(self._levels)) if n != leader}
        rival = min(gaps, key=lambda n: min(self._sign * gaps[n].low, self._sign * gaps[n].high))
        lead, ends = abs(gaps[rival].mean), np.sort(self._sign * np.array(gaps[rival][1:3]))
        row: Row = {"better": self._better, "baseline": self._levels[self._baseline], "best": self._levels[leader]}
        row |= {"p_best": chance, "settled": bool(ends[0] > 0 and chance > 0.95), "runner_up": self._levels[rival]}
        row |= dict(zip(("lead", "lead_low", "lead_high"), pairs.units.size * np.append(lead, ends), strict=True))
        row |= {"settings": len(self._merits), "runs": pairs.values.size, "caveat": ". ".join(pairs.remarks)}
        row["varies"] = "replicates" if self._only_seeds else "settings"
        if not row["settled"] and lead > 0 and not pairs.lost_unevenly:
            error = max(gaps[rival].error, (lead - ends[0]) / 1.96)
            row["more_runs"] = float(f"{pairs.values.size * max((POWER_Z * error / lead) ** 2 - 1, 0.5):.2g}")
        return row | {"pairing_saves": self._saving(leader, self._baseline if self._baseline != leader else rival)}

    def _saving(self, one: int, other: int) -> float:
        """How many times as many replicates it would take to know the difference at a setting with separate seeds."""
        pairs = self._pairs
        noise = (pairs.values - pairs.by_setting(pairs.values)[pairs.setting])[:, [one, other]]
        paired = (np.diff(noise) ** 2).sum()
        return float((noise**2).sum() / paired) if paired > 1e-12 * (noise**2).sum() else np.nan

    def flips(self) -> Iterator[Row]:
        pairs, leader, counts = self._pairs, self._leader, np.bincount(self._pairs.setting)
        for level, name in enumerate(self._levels):
            gains = self._merits[:, level] - self._merits[:, leader]
            each = self._sign * (pairs.values[:, level] - pairs.values[:, leader])
            squares = np.bincount(pairs.setting, (each - gains[pairs.setting]) ** 2)
            noise = moderated_variances(squares, counts) if self._only_seeds else None
            for box in (
                flips(self._space, pairs.columns, gains, noise, len(self._levels) - 1) if gains.max() > 0 else ()
            ):
                inside = in_boxes([box], pairs.columns)
                row: Row = {"level": name, "instead_of": self._levels[leader], "rule": as_condition(self._space, box)}
                yield row | {"share": inside.mean(), "gain": pairs.units.size * gains[inside].mean()}

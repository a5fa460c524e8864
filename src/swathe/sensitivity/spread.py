"""The distribution of each output over the runs of each design."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from swathe.sensitivity.evidence import Evidence
from swathe.space.parameters import Levels
from swathe.space.region import Space
from swathe.surrogates.features import Floats
from swathe.surrogates.gaps import quoted
from swathe.surrogates.magnitudes import mean_and_deviation
from swathe.surrogates.results import Row
from swathe.surrogates.samples import Samples
from swathe.surrogates.support import reference_sample

MIN_DISTANCE = 0.06  # Between two cumulative distributions. A grid of 21 values is nearer to its range.


def output_spread(designs: Mapping[str, Evidence], outputs: Sequence[str]) -> list[Row]:
    """The `note` says where a row holds for its runs alone, and not for the declared distribution."""
    mismatches = {design: _mismatch(evidence) for design, evidence in designs.items()}
    rows = []
    for output, (design, evidence) in product(outputs, designs.items()):
        for name, label in evidence.classes(output).items():
            values = evidence.values(output, label)
            usable = values[~np.isnan(values)]
            missing = f"{len(values) - len(usable):,} of the runs have no value" * (len(usable) < len(values))
            row = {"output": name, "design": design, "runs": len(usable)}
            if note := evidence.too_many_classes(output):
                rows.append(row | {"note": note})
            else:
                rows.append(row | _moments(usable) | {"note": "; ".join(filter(None, [mismatches[design], missing]))})
    return rows


def _mismatch(evidence: Evidence) -> str:
    """A single setting claims to be no sample of the space."""
    if len(samples := evidence.samples) < 2 or evidence.generated:
        return ""
    linked = [name for gap in evidence.support().gaps for name in gap.names]
    names = list(dict.fromkeys([*_unevenly_run(evidence.space, samples), *linked]))
    return f"the runs do not follow the declared distribution of {quoted(names[:5])}" if names else ""


def _moments(values: Floats) -> Row:
    if not len(values):
        return {}
    figures = *mean_and_deviation(values, ddof=1), *2 * np.quantile(values / 2, [0.05, 0.5, 0.95])  # Cannot overflow.
    return dict(zip(("mean", "sd", "q05", "median", "q95"), figures, strict=True))


def _unevenly_run(space: Space, samples: Samples) -> list[str]:
    """The parameters whose distribution over the runs is not the declared one."""
    reference, weights = reference_sample(space, samples.columns), np.bincount(samples.setting) / len(samples.setting)
    # Kolmogorov's bound, for a false alarm in one design of a thousand.
    by_chance = np.sqrt(np.log(2000 * len(space.names)) / 2 / len(samples))
    names = []
    for name, parameter in space.parameters.items():
        run, declared = samples.columns[name], reference[name]
        if isinstance(parameter, Levels) and parameter.kind != "number":
            codes = pd.factorize(np.concatenate([run, declared]))[0]
            run, declared = codes[: len(run)], codes[len(run) :]
        values, place = np.unique(run, return_inverse=True)
        below = np.append(0, np.cumsum(np.bincount(place, weights)))
        left, right = (np.searchsorted(np.sort(declared), values, side) / len(declared) for side in ("left", "right"))
        distance = max(np.abs(below[:-1] - left).max(), np.abs(below[1:] - right).max())
        # A few values of a range, each run many times, are a grid and no matter of chance.
        is_grid = len(values) < min(16, len(run) / 2) and (right - left).sum() < 0.1
        if distance > max(MIN_DISTANCE, 0 if is_grid else by_chance):
            names.append(name)
    return names

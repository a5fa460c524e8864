"""The distribution of each output over the runs of each design."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from swathe.sensitivity.grounds import Grounds
from swathe.sensitivity.magnitudes import unit_of
from swathe.space.parameters import Levels
from swathe.space.region import Space
from swathe.surrogates.features import Floats
from swathe.surrogates.gaps import quoted
from swathe.surrogates.samples import Samples
from swathe.surrogates.support import reference_sample

COLUMNS = ["output", "design", "runs", "mean", "sd", "q05", "median", "q95", "note"]
MIN_DISTANCE = 0.06  # Between two cumulative distributions. A grid of 21 values is nearer to its range.


def output_spread(designs: Mapping[str, Grounds], outputs: Sequence[str]) -> pd.DataFrame:
    """The `note` says where a row holds for its runs alone, and not for the declared distribution."""
    mismatches = {design: _mismatch(grounds) for design, grounds in designs.items()}
    rows = []
    for output, (design, grounds) in product(outputs, designs.items()):
        for name, label in grounds.gathered.analysed(output).items():
            values = grounds.gathered.values(output, label)
            usable = values[~np.isnan(values)]
            missing = f"{len(values) - len(usable):,} of the runs have no value" * (len(usable) < len(values))
            row = {"output": name, "design": design, "runs": len(usable)}
            if note := grounds.gathered.too_many_classes(output):
                rows.append(row | {"note": note})
            else:
                rows.append(row | _moments(usable) | {"note": "; ".join(filter(None, [mismatches[design], missing]))})
    return pd.DataFrame(rows, columns=COLUMNS)


def _mismatch(grounds: Grounds) -> str:
    """A single setting claims to be no sample of the space."""
    if len(samples := grounds.gathered.samples) < 2 or grounds.generated:
        return ""
    linked = [name for gap in grounds.support().gaps for name in gap.names]
    names = list(dict.fromkeys([*_unevenly_run(grounds.space, samples), *linked]))
    return f"the runs do not follow the declared distribution of {quoted(names[:5])}" if names else ""


def _moments(values: Floats) -> dict[str, Any]:
    unit = unit_of(values)
    scaled = pd.Series(values / unit)
    figures = [scaled.mean(), scaled.std(), *scaled.quantile([0.05, 0.5, 0.95])]
    return {name: float(figure) * unit for name, figure in zip(COLUMNS[3:8], figures, strict=True)}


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

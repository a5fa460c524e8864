"""An output's runs, matched across the levels of a policy by their other parameters and their replicate."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from swathe.design.sampled import take
from swathe.errors import SwatheError, counted
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.space.region import Space
from swathe.surrogates.features import Floats, Mask
from swathe.surrogates.magnitudes import Units
from swathe.surrogates.samples import Samples


class Pairs(NamedTuple):
    """A set is one run at each level. Values are in the `units`."""

    values: Floats  # By complete set and level.
    setting: np.ndarray  # For each set, in rising order.
    columns: Columns  # The other parameters at each of those settings.
    units: Units
    lost: float  # The fraction of the sets in which a run has no value.
    lost_unevenly: bool  # Whether that befalls some levels more than others.
    remarks: list[str]

    def by_setting(self, values: Floats) -> Floats:
        """From a row for each set to the mean of each setting's."""
        counts = np.bincount(self.setting)
        return np.add.reduceat(values, counts.cumsum() - counts) / counts[:, None]


def match(space: Space, policy: str, samples: Samples, output: str) -> Pairs:
    parameter, others = space.policy(policy), [n for n in space.names if n != policy]
    keys = setting_keys({name: samples.columns[name] for name in others}) if others else np.zeros(len(samples))
    units, setting = Units.of(samples.values[output]), samples.setting
    runs = pd.DataFrame(
        {
            "key": keys[setting],
            "replicate": np.arange(len(setting)) - np.searchsorted(setting, setting),
            "level": parameter.codes(samples.columns[policy])[setting],
            "value": units.standard(samples.values[output]),
            "setting": setting,
        }
    )
    sets = runs.pivot(index=["key", "replicate"], columns="level")
    settings, values = (
        sets[part].reindex(columns=range(parameter.count)).to_numpy(float) for part in ("setting", "value")
    )
    matched = ~np.isnan(settings).any(axis=1)
    if not matched.any():
        raise SwatheError(
            f"no setting of the other parameters was run at every level of '{policy}', so the levels cannot be paired. "
            "Run them at the same settings, or declare only the levels that were run."
        )
    missing = np.isnan(values) & matched[:, None]
    complete = matched & ~missing.any(axis=1)
    lost, remarks = (~complete)[matched].mean(), []
    if unmatched := len(runs) - matched.sum() * parameter.count:
        remarks.append(f"It leaves out {counted(unmatched, 'run')} of {len(runs):,} for want of a match at every level")
    if lost:
        remarks.append(f"In {lost:.1%} of the sets of runs one has no value. The intervals allow for those")
    _, firsts, number = np.unique(sets.index.get_level_values("key")[complete], return_index=True, return_inverse=True)
    columns = take({name: samples.columns[name] for name in others}, settings[complete, 0][firsts].astype(int))
    return Pairs(values[complete], number, columns, units, lost, _differ_by_level(missing), remarks)


def _differ_by_level(missing: Mask) -> bool:
    """By Cochran's Q, in which a set that fails at every level hides nothing of how the levels differ."""
    levels, spread = missing.shape[1], missing.var(axis=1).sum()
    return bool(spread and chdtrc(levels - 1, (levels - 1) * missing.sum(axis=0).var() / spread) < 0.01)

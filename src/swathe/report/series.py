"""The section on the series that a study keeps."""

import math
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from swathe.models.series import values_at
from swathe.report.drawing import COLOURS, colour_key, finish, measured, panels, short
from swathe.report.page import Picture, Section
from swathe.surrogates.features import Floats

MAX_POINTS, MAX_PANELS = 250, 12
QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
Courses = Sequence[tuple[Floats, Floats]]  # Each run's values and steps.
Runs = Mapping[tuple[str, str], Courses]


def series_section(samples: Runs, maps: Mapping[str, tuple[str, str]]) -> Section:
    """`samples` has some runs' values by design and series. `maps` names the axes of the series that are pictures."""
    section = Section("Series")
    if lines := [key for key in samples if key[1] not in maps][:MAX_PANELS]:
        section.blocks.append(_fans({key: samples[key] for key in lines}))
    if pictures := [key for key in samples if key[1] in maps][:MAX_PANELS]:
        axes = panels(len(pictures), 3.3, across=2, width=8.4)
        means = {
            key: np.ma.masked_invalid([run for run, _ in samples[key]]).mean(axis=0).filled(np.nan) for key in pictures
        }
        for panel, (key, mean) in zip(axes, means.items(), strict=True):
            image = panel.imshow(mean.reshape(math.isqrt(len(mean)), -1), origin="lower", extent=(0, 1, 0, 1))
            panel.set(title=f"{short(key[0])}: {short(key[1])}", xlabel=maps[key[1]][0], ylabel=maps[key[1]][1])
            colour_key(panel, image)
        data = pd.concat({key: pd.Series(mean) for key, mean in means.items()}, names=["design", "series", "bin"])
        caption = "Means over the citizens in each bin, and over a sample of the runs."
        section.blocks.append(finish(axes, "series_maps", caption, data.reset_index(name="mean")))
    return section


def _fans(samples: Runs) -> Picture:
    axes, fans = panels(len(samples), 2.4, across=2, width=min(10.4, 7 * len(samples))), {}
    for panel, (key, runs) in zip(axes, samples.items(), strict=True):
        fans[key] = fan = _quantiles(runs)
        for low, high, label, alpha in (("q05", "q95", "90% of runs", 0.2), ("q25", "q75", "50% of runs", 0.4)):
            panel.fill_between(fan.index, fan[low], fan[high], color=COLOURS[0], alpha=alpha, linewidth=0, label=label)
        panel.plot(fan["median"], color=COLOURS[0], label="median")
        panel.plot(fan["mean"], "--", color=COLOURS[5], linewidth=1, label="mean")
        panel.set(title=short(key[0]), xlabel="step", ylabel=measured(key[1]))
    caption = f"Fan charts over a sample of up to {max(map(len, samples.values())):,} runs of each design."
    if any(fan["runs"].nunique() > 1 for fan in fans.values()):
        caption += " Some runs end early or lack values, and each step shows only those that have one."
    return finish(axes, "series", caption, pd.concat(fans, names=["design", "series", "step"]).reset_index())


def _quantiles(runs: Courses) -> pd.DataFrame:
    steps = np.unique(max((steps for _, steps in runs), key=lambda steps: steps[-1]))
    steps = steps[:: len(steps) // MAX_POINTS + 1]
    values = np.array([values_at(*run, steps) for run in runs])
    values[np.isinf(values)] = np.nan
    with warnings.catch_warnings(action="ignore"):  # A step at which no run has a value is blank.
        fan = dict(zip(QUANTILES, np.nanquantile(values, list(QUANTILES.values()), axis=0), strict=True))
        return pd.DataFrame(fan | {"mean": np.nanmean(values, axis=0), "runs": np.isfinite(values).sum(axis=0)}, steps)

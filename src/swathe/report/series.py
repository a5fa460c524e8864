"""The section on the series that a study keeps."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from swathe.report.drawing import COLOURS, colour_key, finish, panels, short
from swathe.report.page import Section
from swathe.surrogates.features import Floats

LINES, MAX_POINTS, MAX_PANELS = 3, 5000, 12


def series_section(samples: Mapping[tuple[str, str], Sequence[Floats]], maps: Mapping[str, tuple[str, str]]) -> Section:
    """`samples` has some runs' values by design and series. `maps` names the axes of the series that are pictures."""
    section, lines = Section("Series"), [key for key in samples if key[1] not in maps][:MAX_PANELS]
    if lines:
        axes = panels(len(lines), 2.2, across=2, width=10.4)
        for panel, key in zip(axes, lines, strict=True):
            for values, colour in zip(samples[key][:LINES], COLOURS, strict=False):
                steps = np.arange(len(values))[:: len(values) // MAX_POINTS + 1]
                panel.plot(steps, values[steps], color=colour, linewidth=0.8)
            panel.set(title=short(key[0]), xlabel="step", ylabel=short(key[1]))
        section.blocks.append(finish(axes, f"The series of up to {LINES} runs."))
    if pictures := [key for key in samples if key[1] in maps][:MAX_PANELS]:
        axes = panels(len(pictures), 3.3, across=2, width=8.4)
        for panel, key in zip(axes, pictures, strict=True):
            mean = np.ma.masked_invalid(samples[key]).mean(axis=0)
            image = panel.imshow(mean.reshape(math.isqrt(len(mean)), -1), origin="lower", extent=(0, 1, 0, 1))
            panel.set(title=f"{short(key[0])}: {short(key[1])}", xlabel=maps[key[1]][0], ylabel=maps[key[1]][1])
            colour_key(panel, image)
        section.blocks.append(finish(axes, "Means over the citizens in each bin, and over a sample of the runs."))
    return section

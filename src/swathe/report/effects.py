"""The figures of how parameters act: curves, maps, phases and indices over time."""

from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd

from swathe.report.drawing import COLOURS, GREY, WIDTH, colour_key, finish, measured, panels, series_style, short
from swathe.report.page import Picture
from swathe.space.parameters import as_text
from swathe.space.region import Space
from swathe.surrogates.features import on_log_scale, with_last_shares

MAX_CURVES, MAX_MAPS, MAX_LINES = 8, 6, 6
FEW_OUTPUTS, OPEN_OUTPUTS = 6, 3  # With more, each shows fewer curves; and all but the first few are folded.
MAX_OUTPUTS = 24


def curves(space: Space, effects: pd.DataFrame, tipping: pd.DataFrame) -> Iterator[Picture]:
    groups = list(effects.groupby("output", sort=False))[:MAX_OUTPUTS]
    for number, (output, rows) in enumerate(groups):
        ranges = rows.groupby("parameter", sort=False)["mean"].agg(np.ptp).sort_values(ascending=False, kind="stable")
        names = list(ranges.index[: MAX_CURVES if len(groups) <= FEW_OUTPUTS else MAX_CURVES // 2])
        axes = panels(len(names), 2.2, sharey=True)
        for panel, name in zip(axes, names, strict=True):
            curve = rows[rows["parameter"] == name]
            places = _lay_along(panel.xaxis, space, name, curve["value"])
            if with_last_shares(space).parameters[name].kind == "number" and len(curve) > 4:
                panel.fill_between(places, curve["low"], curve["high"], color=COLOURS[0], alpha=0.25, linewidth=0)
                panel.plot(places, curve["mean"], color=COLOURS[0])
            else:
                panel.vlines(places, curve["low"], curve["high"], color=COLOURS[0])
                panel.plot(places, curve["mean"], "o", color=COLOURS[0])
            _mark_tipping(panel, tipping[(tipping["condition"] == output) & (tipping["parameter"] == name)])
        for panel in axes[::4]:
            panel.set_ylabel(measured(output, 26))
        rest = f" These are the {len(names)} of {len(ranges)} that move it most." * (len(names) < len(ranges))
        caption = (
            f"How the mean of {short(output, 200)} moves with each parameter, while the others vary over their valid "
            f"values. The 95% bands allow for seed noise and for the fit's error.{rest}"
        )
        yield finish(axes, f"effects-{output}", caption, rows, folded=number >= OPEN_OUTPUTS)


def _mark_tipping(panel: Any, points: pd.DataFrame) -> None:
    for point in points.itertuples():
        panel.axvspan(point.low, point.high, color=GREY, alpha=0.3, linewidth=0)
        panel.axvline(point.point, color="black", linewidth=0.8, label="tipping point")


def _lay_along(axis: Any, space: Space, name: str, values: pd.Series) -> np.ndarray:
    """Sets up the axis for a parameter, and gives the places of its written values."""
    axis.set_label_text(measured(name))
    if (parameter := with_last_shares(space).parameters[name]).kind != "number":
        places, levels = pd.factorize(values)
        axis.set_ticks(range(len(levels)), [short(level, 12) for level in levels])
        axis.axes.set(**{f"{axis.axis_name}lim": (-0.5, len(levels) - 0.5)})
        axis.set_tick_params(labelrotation=90 * (axis.axis_name == "x" and sum(map(len, levels)) > 22))
        return places
    numbers = values.to_numpy(float)
    if on_log_scale(parameter):
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
        marks = [float(f"{mark:.1g}") for mark in np.geomspace(numbers.min(), numbers.max(), 4)]
        marks = [mark for mark in dict.fromkeys(marks) if numbers.min() <= mark <= numbers.max()] or [numbers.min()]
        axis.set_ticks(marks, [f"{mark:g}" for mark in marks])
        axis.set_ticks([], minor=True)
    return numbers


def _cells(panel: Any, space: Space, rows: pd.DataFrame, shades: Any, **style: Any) -> Any:
    across = _lay_along(panel.xaxis, space, rows["parameter"].iloc[0], rows["value"])
    up = _lay_along(panel.yaxis, space, rows["other"].iloc[0], rows["other_value"])
    grid = pd.DataFrame({"across": across, "up": up, "shade": np.asarray(shades, float)})
    grid = grid.pivot(index="up", columns="across", values="shade")
    edges = [
        _edges(side.to_numpy(float), axis.get_scale())
        for side, axis in ((grid.columns, panel.xaxis), (grid.index, panel.yaxis))
    ]
    return panel.pcolormesh(*edges, grid.to_numpy(), rasterized=True, **style)


def _edges(centres: np.ndarray, scale: str) -> np.ndarray:
    places = np.log(centres) if scale == "log" else centres
    halves = np.diff(places) / 2 if len(places) > 1 else np.array([0.5])
    edges = np.concatenate([places[:1] - halves[0], places[:-1] + halves[: len(places) - 1], places[-1:] + halves[-1]])
    return np.exp(edges) if scale == "log" else edges


def maps(space: Space, table: pd.DataFrame) -> Picture:
    groups = list(table.groupby(["output", "parameter", "other"], sort=False))
    first = pd.Series([output for (output, *_), _ in groups]).duplicated()
    groups = [groups[number] for number in first.sort_values(kind="stable").index[:MAX_MAPS]]
    axes = panels(len(groups), 2.8, across=3, width=min(WIDTH, 4.2 * len(groups)))
    for panel, ((output, *_), rows) in zip(axes, groups, strict=True):
        colour_key(panel, _cells(panel, space, rows, rows["mean"], cmap="viridis"))
        panel.set_title(measured(output))
    caption = (
        "The mean over the pairs of parameters that interact most. A blank is invalid, or has no runs to show for it."
    )
    return finish(axes, "maps", caption, pd.concat(rows for _, rows in groups))


def phases(space: Space, table: pd.DataFrame, tipping: pd.DataFrame, classes: Mapping[str, list[str]]) -> Picture:
    groups = list(table.groupby("outcome", sort=False))[:MAX_MAPS]
    axes = panels(len(groups), 2.8, across=3, width=min(WIDTH, 4.4 * len(groups)))
    for panel, (outcome, rows) in zip(axes, groups, strict=True):
        names = classes[outcome]
        numbers = rows["class"].map({name: number for number, name in enumerate(names)})
        panel.set_title(short(outcome))
        if rows["other"].iloc[0]:
            shades = mpl.colormaps["cividis"].resampled(len(names))
            key = colour_key(panel, _cells(panel, space, rows, numbers, cmap=shades, vmin=-0.5, vmax=len(names) - 0.5))
            shown = range(0, len(names), len(names) // 12 + 1)
            key.set_ticks(shown, labels=[short(names[number], 14) for number in shown])
        else:
            panel.plot(
                _lay_along(panel.xaxis, space, rows["parameter"].iloc[0], rows["value"]), numbers, "s", color=COLOURS[0]
            )
            panel.set_yticks(range(len(names)), [short(as_text(name), 14) for name in names])
            _mark_tipping(panel, tipping[tipping["outcome"] == outcome])
    caption = (
        "Phase maps: the likeliest class over the parameters that matter most, while the others vary. They are as good "
        "as the scores above. A blank is invalid, or has no runs to show for it."
    )
    return finish(axes, "phases", caption, pd.concat(rows for _, rows in groups))


def over_time(table: pd.DataFrame) -> Picture:
    groups = list(table.groupby("series", sort=False))[:MAX_MAPS]
    leaders = list(table.groupby("parameter")["total"].mean().nlargest(MAX_LINES).index)
    axes = panels(len(groups), 2.6, across=2, width=min(WIDTH, 7 * len(groups)), sharey=True)
    for panel, (series, rows) in zip(axes, groups, strict=True):
        for number, name in enumerate(leaders):
            line = rows[rows["parameter"] == name]
            line, style = line[:: len(line) // 250 + 1], series_style(number)
            panel.fill_between(
                line["step"], line["total_low"], line["total_high"], color=style["color"], alpha=0.15, linewidth=0
            )
            panel.plot(line["step"], line["total"], label=short(name), markevery=0.15, **style)
        panel.set(title=short(series), xlabel="step", ylabel="total index", ylim=(-0.03, 1.03))
    return finish(axes, "over_time", "The leading total indices at each step, with 95% intervals.", table)

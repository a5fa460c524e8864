"""What all figures share: their look, their layout, and a few kinds of plot."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator

from swathe.report.layout import POINTS, lay_out
from swathe.report.page import Picture
from swathe.study.labels import Label

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ as well.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
MARKERS = "os^Dv<>"
GREY = "#6b7480"
WIDTH = 10.4
MAX_LABELS = 10
MAX_MARKS = 2000  # More are drawn as pixels, which keeps the page small.
STYLE: Any = {
    "text.parse_math": False,  # A name with dollar signs is text.
    "svg.fonttype": "none",
    "svg.hashsalt": "swathe",
    "image.interpolation": "none",
    "axes.unicode_minus": False,  # The fonts that every PDF reader has lack that sign.
    "font.size": 9,
    "axes.titley": 1.0,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e3e7eb",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "lines.linewidth": 1.4,
}


_labels = ContextVar[Mapping[str, Label]]("labels")


@contextmanager
def styled(labels: Mapping[str, Label]) -> Iterator[None]:
    """Figures are to be made and saved within this."""
    token = _labels.set(labels)
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        try:
            yield
        finally:
            _labels.reset(token)


def panels(count: int, height: float, across: int = 4, width: float | None = None, **shared: Any) -> list[Any]:
    """The axes of a new figure, in rows of this height."""
    across = min(count, across)
    down = math.ceil(count / across)
    figure = Figure((width or min(WIDTH, 2.5 + 3.2 * across), down * height + 0.4), POINTS)
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def finish(axes: Sequence[Any], name: str, caption: str, data: pd.DataFrame, *, folded: bool = False) -> Picture:
    """Also gathers the panels' labelled marks into one legend."""
    figure = axes[0].figure
    marks = {label: mark for panel in axes for mark, label in zip(*panel.get_legend_handles_labels(), strict=True)}
    if marks:
        fitting = int(figure.get_figwidth() / (0.6 + 0.07 * max(map(len, marks))))
        figure.legend(marks.values(), marks, loc="upper center", ncols=max(1, fitting))
    for line in (line for panel in axes for line in panel.lines):
        line.set_rasterized(len(line.get_xdata()) > MAX_MARKS)
    lay_out(axes)
    return Picture(name, caption, figure, data, folded)


def colour_key(axes: Any, image: Any) -> Any:
    return axes.figure.colorbar(image, cax=axes.inset_axes([1, 0, 0.05, 1]))


def measured(name: str, most: int = 32) -> str:
    """For an axis that shows the values of a parameter or an output."""
    unit = _labels.get().get(name, Label()).unit
    return short(name, most) + f" ({_fitted(unit, 20)})" * bool(unit)


def short(text: object, most: int = 32) -> str:
    """Fit for a figure, with the study's label in place of a name that has one."""
    labels = _labels.get()
    parts = [(name in labels and labels[name].label) or name for name in str(text).split(" + ")]
    return _fitted(" + ".join(parts), most if " + ".join(parts) == str(text) else max(most, 48))


def _fitted(text: str, most: int) -> str:
    """matplotlib leaves a label that starts with an underscore out of a legend."""
    words = "".join(filter(str.isprintable, " ".join(text.split())))
    if len(words) > most:  # Long names often differ only at their ends.
        words = f"{words[: most // 2]}\u2026{words[most // 2 + 1 - most :]}"
    return "\u200b" * words.startswith("_") + words


def series_style(number: int) -> dict[str, str]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def label_rows(axes: Any, names: Sequence[object]) -> None:
    axes.set_yticks(range(len(names)), list(map(short, names)))
    axes.set_ylim(len(names) - 0.5, -0.5)


def rows_height(count: int) -> float:
    return 0.9 + 0.22 * count


def dots(axes: Any, values: Any, label: str, number: int, of: int, ends: Any = None) -> None:
    """One of several series of a plot with a row for each name; `ends` are the low and high ends of intervals."""
    rows, style = np.arange(len(values)) + 0.3 * (number - (of - 1) / 2), series_style(number)
    if ends is not None:
        axes.hlines(rows, *ends, color=style["color"], linewidth=1)
    axes.plot(values, rows, linestyle="", label=short(label), **style)
    axes.grid(True)


def heat_map(axes: Any, table: pd.DataFrame, top: float | None = None, digits: int = 2) -> None:
    """Values are written in where there is room, and else there is a key."""
    values = table.to_numpy(float)
    top = top or max(np.nan_to_num(values).max(initial=0), 1e-12)
    image = axes.imshow(values, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    is_crowded = max(len(str(name)) for name in table.columns) > min(4, 80 / table.shape[1])
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(table.shape[1]), [short(name, 24) for name in table.columns], **slanted)
    label_rows(axes, list(table.index))
    if table.shape[1] <= 12 and values.size <= 400:
        for (row, column), value in np.ndenumerate(values):
            text = "" if np.isnan(value) else f"{round(value, digits) + 0:.{digits}f}"
            colour = "white" if value > 0.6 * top else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, size=7.5, in_layout=False)
    else:
        colour_key(axes, image)


def draw_distribution(axes: Any, values: Any, edges: Any = None, **style: Any) -> None:
    values = values[np.isfinite(values)]
    if len(values):
        edges = bin_edges(values) if edges is None else edges
        percents = 100 * np.histogram(values, edges)[0] / len(values)
        # matplotlib's axes overflow, or collapse, towards the ends of the floating-point range.
        if abs(power := int(np.log10(np.abs(edges).max()))) > 100:
            edges = edges / 10.0**power
            axes.xaxis.set_major_formatter(lambda value, _: f"{value:.15g}e{power}" if value else "0")
            axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.stairs(percents, edges, **({"fill": True, "color": COLOURS[0]} | style))


def bars_of(axes: Sequence[Any], names: Sequence[str]) -> pd.DataFrame:
    """The data of panels of histograms."""
    rows = []
    for panel, name in zip(axes, names, strict=True):
        ticks = [tick.get_text() for tick in panel.get_xticklabels()] if _has_levels(panel) else []
        for steps in panel.patches:
            percents, edges, _ = steps.get_data()
            for number, percent in enumerate(percents):
                where = {"level": ticks[number]} if ticks else {"from": edges[number], "to": edges[number + 1]}
                rows.append(
                    {"name": name, "runs_of": steps.get_label().partition("_child")[0], "percent": percent} | where
                )
    return pd.DataFrame(rows, columns=["name", "runs_of", "level", "from", "to", "percent"])


def _has_levels(panel: Any) -> bool:
    return isinstance(panel.xaxis.get_major_locator(), FixedLocator)


def bin_edges(values: Any, count: int = 30) -> Any:
    low, high = float(values.min()), float(values.max())
    margin = (abs(high) or 1) * 0.05 if high / 2 - low / 2 <= 1e-14 * abs(high) else 0
    largest, places = np.finfo(float).max, np.linspace(0, 1, count + 1)
    return max(low - margin, -largest) * (1 - places) + min(high + margin, largest) * places


def draw_counts(axes: Any, labels: pd.Series) -> None:
    """The share of each of the commonest labels."""
    percents = 100 * labels.dropna().astype(str).value_counts(normalize=True)
    names, heights = list(percents.index[:MAX_LABELS]), list(percents.iloc[:MAX_LABELS])
    if len(percents) > MAX_LABELS:
        rest = percents.iloc[MAX_LABELS - 1 :]
        names[-1], heights[-1] = f"{len(rest):,} others", rest.sum()
    axes.stairs(heights, np.arange(len(names) + 1) - 0.5, fill=True, color=COLOURS[0])
    axes.vlines(np.arange(1, len(names)) - 0.5, 0, max(heights, default=0), color="white", linewidth=4)
    axes.set_xticks(range(len(names)), [short(name, 12) for name in names], rotation=90 * (sum(map(len, names)) > 22))

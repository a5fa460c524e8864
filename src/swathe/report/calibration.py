"""The section on which values fit the data."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from swathe.report.calibration_words import answers
from swathe.report.campaign import draw_histograms
from swathe.report.drawing import COLOURS, WIDTH, bars_of, finish, label_rows, measured, panels, rows_height
from swathe.report.page import Picture, Section, Table
from swathe.space.expressions import Columns
from swathe.space.region import Space
from swathe.space.sampling import random_quantiles
from swathe.space.stored import to_columns
from swathe.surrogates.features import is_named, on_log_scale, with_last_shares

MAX_PAIRS, MAX_POINTS, MAX_PANELS, MAX_ROWS = 12, 1500, 12, 40
BANDS = ("q025", "q975", "95% of runs", 0.2), ("q25", "q75", "50% of runs", 0.4)


def calibration_section(space: Space, tables: Mapping[str, pd.DataFrame]) -> Section:
    prior = space.with_remainders(space.at_quantiles(random_quantiles(space, 10_000, 0)))
    space, names = with_last_shares(space), list(tables["summary"]["parameter"])
    draws = to_columns(space, tables["posterior"])
    section = Section("Calibration", answers(tables), [*_series(tables["fitted"]), *_outputs(tables["fitted"])])
    section.blocks += [_marginals(space, names, draws, prior), *_pairs(space, names, draws)]
    summary = tables["summary"].drop(columns="earlier_width").replace("", np.nan).dropna(axis=1, how="all")
    rounds = (
        "The runs of each round; round 0 holds those of other designs. Those compared share the data's labels, exact "
        "values and regime."
    )
    section.blocks += [
        Table("The posterior's medians and 95% intervals.", summary, ["chance"]),
        Table("The checks. One fails if its p-value is below 0.01.", tables["checks"]),
        Table(rounds, tables["rounds"], folded=True),
    ]
    return section


def _marginals(space: Space, names: list[str], draws: Columns, prior: Columns) -> Picture:
    axes = panels(len(names), 2.0)
    for panel, name in zip(axes, names, strict=True):
        draw_histograms(panel, space.parameters[name], {"posterior": draws[name], "prior": prior[name]}, bins=40)
        panel.set_xlabel(measured(name))
    for panel in axes[::4]:
        panel.set_ylabel("% of draws")
    return finish(axes, "posterior", "Each parameter before and after seeing the data.", bars_of(axes, names))


def _pairs(space: Space, names: list[str], draws: Columns) -> Iterator[Picture]:
    table = pd.DataFrame({n: draws[n][:MAX_POINTS] for n in names if not is_named(space.parameters[n])}).astype(float)
    strengths = table.corr("spearman").abs().fillna(0)
    if pairs := sorted(combinations(table, 2), key=lambda pair: -strengths.loc[pair])[:MAX_PAIRS]:
        axes = panels(len(pairs), 2.3)
        for panel, pair in zip(axes, pairs, strict=True):
            panel.scatter(*(table[name] for name in pair), s=4, color=COLOURS[0], alpha=0.3, lw=0, rasterized=True)
            for axis, name in zip((panel.xaxis, panel.yaxis), pair, strict=True):
                axis.set_label_text(measured(name))
                if on_log_scale(space.parameters[name]) and table[name].max() > 30 * table[name].min():
                    panel.set(**{f"{axis.axis_name}scale": "log"})
                    axis.set_major_formatter("{x:g}")
        yield finish(axes, "posterior_pairs", "Draws from the posterior in pairs, the most correlated first.", table)


def _series(fitted: pd.DataFrame) -> Iterator[Picture]:
    if groups := list(fitted.dropna(subset="step").groupby("name", sort=False))[:MAX_PANELS]:
        axes = panels(len(groups), 2.6, across=2, width=min(WIDTH, 7 * len(groups)))
        for panel, (name, rows) in zip(axes, groups, strict=True):
            fan = rows[:: len(rows) // 250 + 1]
            for low, high, label, alpha in BANDS:
                panel.fill_between(fan["step"], fan[low], fan[high], color=COLOURS[0], alpha=alpha, lw=0, label=label)
            panel.plot(rows["step"], rows["observed"], ".", color="black", label="data")
            panel.set(xlabel="step", ylabel=measured(name))
        yield finish(axes, "fitted_series", "The data over a fan of fitted runs.", fitted.dropna(subset="step"))


def _outputs(fitted: pd.DataFrame) -> Iterator[Picture]:
    """Each on a scale of its own."""
    if len(rows := fitted[fitted["step"].isna()][:MAX_ROWS]):
        [axes], places = panels(1, rows_height(len(rows)), width=7), np.arange(len(rows))
        values = rows[["observed", "q025", "q25", "q75", "q975"]].sub(rows["median"], axis=0)
        values = values.div(values.abs().max(axis=1).replace(0, 1), axis=0)
        for low, high, label, alpha in BANDS:
            axes.hlines(places, values[low], values[high], color=COLOURS[0], alpha=alpha, linewidth=8, label=label)
        axes.plot(values["observed"], places, "o", color="black", label="data")
        label_rows(axes, list(rows["name"]))
        axes.set_xticks([0], ["the runs' median"])
        yield finish([axes], "fitted_outputs", "The data among fitted runs, each output on a scale of its own.", rows)

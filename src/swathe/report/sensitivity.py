"""The section on sensitivity: its figures and tables."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from swathe.report import drawing, effects
from swathe.report.drawing import (
    COLOURS,
    WIDTH,
    dots,
    finish,
    heat_map,
    label_rows,
    measured,
    panels,
    rows_height,
    short,
)
from swathe.report.page import Picture, Section, Table
from swathe.report.sensitivity_words import answers
from swathe.space.expressions import evaluate, parse
from swathe.space.region import Space

MAX_PANELS, MAX_ROWS = 12, 15
MEANINGS = {
    "total": "Total Sobol indices: the share of the mean response's variance in which a parameter takes any part.",
    "dgsm_l2": "Derivative indices in the L2 norm, which bound the total indices from above.",
    "dgsm_l1": "Derivative indices in the L1 norm, which also show small, steady effects.",
}


def sensitivity_section(space: Space, tables: Mapping[str, pd.DataFrame], runs: Mapping[str, pd.DataFrame]) -> Section:
    """`runs` has a sample of the outputs of the analysed design, and then of the baseline."""
    indices = tables["indices"].dropna(subset="total")
    section = Section("Sensitivity", answers(tables))
    if len(indices):
        section.answers.insert(0, "In brackets are total Sobol indices with their 95% intervals.")
        section.blocks += [_intervals(indices), *_heat_maps(indices), Table("The indices.", indices, folded=True)]
    section.blocks += effects.curves(space, tables["effects"], tables["tipping"])
    if tables["maps"]["mean"].notna().any():
        section.blocks.append(effects.maps(space, tables["maps"]))
    if len(pairs := tables["interactions"]):
        caption = "Second-order Sobol indices with their 95% intervals, the largest first."
        section.blocks.append(Table(caption, pairs.sort_values("second", ascending=False), folded=True))
    if tables["over_time"]["total"].notna().any():
        section.blocks.append(effects.over_time(tables["over_time"]))
    caption = (
        "The fits. Q\u00b2 is the share of the mean response's variance that a metamodel explains at settings "
        "that it did not see. Without replicates, noise cannot be told from misfit: both lower Q\u00b2, and both count "
        "as noise."
    )
    fits = tables["fits"].rename(columns=lambda name: name.replace("_", " ").replace("q2", "Q\u00b2"))
    section.blocks.append(Table(caption, _filled(fits), ["noise share"], folded=True))
    if len(tables["candidates"]):
        caption = "Every metamodel tried; the clearly worse drop out early."
        section.blocks.append(Table(caption, tables["candidates"], folded=True))
    spread = tables["uncertainty"]
    numbers = [name for table in list(runs.values())[:1] for name in table.select_dtypes(["number", "bool"])]
    if len(runs) > 1 and len(plotted := spread[spread["output"].isin(numbers)].dropna(subset="mean")):
        section.blocks.append(_uncertainty(runs, spread[spread["output"].isin(plotted["output"])]))
    section.blocks.append(Table("The outputs' distributions over the runs.", _filled(spread), folded=True))
    if len(tables["reduction"]):
        caption = "Model reduction. A cost is that of fixing this parameter and those above, as a share of variance."
        section.blocks.append(Table(caption, tables["reduction"], ["cost"], folded=True))
    if len(boundaries := tables["boundaries"][tables["boundaries"]["note"] == ""]):
        section.blocks.append(_boundaries(boundaries, tables["boundary_points"]))
    if len(left_out := tables["left_out"].query("failed + no_value > 0")):
        section.blocks.append(Table("Runs left out of the analysis.", left_out.rename(columns={"no_value": "NaN"})))
    return section


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    return table.replace("", np.nan).dropna(axis=1, how="all")


def _intervals(indices: pd.DataFrame) -> Picture:
    outputs = list(indices["output"].unique())[:MAX_PANELS]
    largest = indices[indices["output"].isin(outputs)].groupby("parameter")["total"].max()
    count = len(largest) if (whole := len(largest) <= MAX_ROWS) else MAX_ROWS * 2 // 3
    axes = panels(len(outputs), rows_height(count), across=3, sharey=whole, sharex=True)
    for panel, output in zip(axes, outputs, strict=True):
        rows = indices[indices["output"] == output].set_index("parameter")
        rows = rows.reindex(names := list((largest if whole else rows["total"]).nlargest(count).index))
        dots(panel, rows["total"], "total", 0, 2, (rows["total_low"], rows["total_high"]))
        dots(panel, rows["first"], "first-order", 1, 2)
        panel.set(title=short(output), xlim=(-0.03, 1.03))
        panel.tick_params(labelbottom=True)
        label_rows(panel, names)
    for panel in axes[-3:]:
        panel.set_xlabel("Sobol index")
    caption = "Sobol indices. The intervals (95%) include any metamodel's error."
    caption += f" These are each output's {count} largest of {len(largest)}." * (not whole)
    return finish(axes, "indices", f"{caption} A total above the first-order index shows interactions.", indices)


def _heat_maps(indices: pd.DataFrame) -> Iterator[Picture]:
    outputs, names = indices["output"].unique(), indices["parameter"].unique()
    for column, caption in MEANINGS.items():
        if len(outputs) > 1 and indices[column].notna().any():
            grid = indices.pivot(index="output", columns="parameter", values=column).loc[outputs, names]
            [axes] = panels(1, rows_height(len(outputs)) + 1, width=min(WIDTH, 3.5 + 0.6 * len(names)))
            heat_map(axes, grid)
            axes.set_title(column)
            blanks = " A blank has no meaning for that parameter." * int(grid.isna().any(axis=None))
            yield finish(
                [axes],
                f"{column}_by_output",
                caption + blanks,
                indices[["output", "parameter", column]],
                folded=column != "total",
            )


def _uncertainty(runs: Mapping[str, pd.DataFrame], spread: pd.DataFrame) -> Picture:
    (design, varied), (baseline, fixed) = runs.items()
    outputs = list(spread["output"].unique())[:MAX_PANELS]
    axes, moments = panels(len(outputs), 2.2, across=4), spread.set_index(["output", "design"])
    for panel, output in zip(axes, outputs, strict=True):
        both = [table[output].to_numpy(float, na_value=np.nan) for table in (varied, fixed)]
        if len(finite := np.concatenate([values[np.isfinite(values)] for values in both])):
            edges = drawing.bin_edges(finite)
            drawing.draw_distribution(panel, both[0], edges, label=f"uncertain ({short(design)})", color=COLOURS[4])
            line = {"fill": False, "color": COLOURS[5], "linewidth": 1.5}
            drawing.draw_distribution(panel, both[1], edges, label=f"fixed ({short(baseline)})", **line)
        texts = ["{mean:.3g} \u00b1 {sd:.2g}".format(**moments.loc[output, name]) for name in runs]
        panel.set_title(f"uncertain {texts[0]}\nfixed {texts[1]}", size=8)
        panel.set_xlabel(measured(output))
    for panel in axes[::4]:
        panel.set_ylabel("% of runs")
    caption = "The outputs with uncertain and with fixed parameters, with their means and deviations."
    for output, note in spread[spread["note"] != ""][["output", "note"]].to_numpy()[:1]:
        caption += f" They describe these runs alone: for {output}, {note}."
    return finish(axes, "uncertainty", caption, drawing.bars_of(axes, outputs))


def _boundaries(boundaries: pd.DataFrame, points: pd.DataFrame) -> Picture:
    axes = panels(len(boundaries), 3.6, across=2, width=min(WIDTH, 5.4 * len(boundaries)))
    for panel, (_, row) in zip(axes, boundaries.iterrows(), strict=True):
        runs = points[points["boundary"] == row["boundary"]]
        for holds, label, marker, colour in (
            (True, "holds", "x", COLOURS[5]),
            (False, "does not hold", "o", COLOURS[0]),
        ):
            side = runs[runs["holds"] == holds]
            panel.plot(side["across"], side["up"], marker, ms=3, alpha=0.7, label=label, color=colour)
        low, high = runs["across"].min(), runs["across"].max()
        logarithmic = low > 0 and high > 30 * low and runs["across"].median() < high / 5
        across = (np.geomspace if logarithmic else np.linspace)(low, high, 200)
        panel.set(xscale="log" if logarithmic else "linear", ylim=panel.get_ylim())
        panel.set(xlabel=measured(row["x"]), ylabel=measured(row["y"]))
        panel.plot(across, evaluate(parse(row["curve"]), {row["x"]: across}), color="black", label="fitted boundary")
        panel.set_title(f"{short(row['condition'], 60)}\n{short(row['formula'], 64)}")
    caption = "For each condition, the pair of parameters that separates it best. Each mark is a run."
    return finish(axes, "boundaries", caption, points)

"""The section on the paper's detector of faults."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd
import scipy  # Its parts load on first use.
from matplotlib.colors import to_rgb

from swathe.report.drawing import COLOURS, GREY, dots, finish, label_rows, panels, rows_height, series_style, short
from swathe.report.page import Block, Picture, Section, Table
from swathe.report.words import listed
from swathe.verification.options import MEASURES

PAINTS = {"green": "#0072B2", "yellow": "#F0E442", "red": "#D55E00"}  # Blue stands in for the paper's green.


def detector_section(tables: Mapping[str, pd.DataFrame]) -> Section:
    every, ranked = tables["scores"], tables["hardest"]
    scores, temporal = every[every["learner"] != "temporal"], every[every["learner"] == "temporal"].set_index("test")
    kept = ranked.dropna(subset="slot").sort_values("slot")
    withheld = kept["withheld"].sum()
    answers = [
        f"Of {len(ranked):,} faulty configurations, {(ranked['changed_runs'] == 0).sum():,} change no trace. The "
        f"detector learnt from the {len(kept) - withheld} whose mean curves are nearest the correct ones, and "
        f"{withheld} with a resolution fault were withheld."
    ]
    for test, accuracy in scores.groupby("test", sort=False)["accuracy"]:
        where = "the withheld kind of fault" if test == "withheld" else "unseen configurations"
        answers.append(
            f"On {where}, it tells a faulty picture from a correct one with an accuracy of {accuracy.min():.1%} to "
            f"{accuracy.max():.1%}, by order and learner. From a whole run, the learner 'temporal' reaches "
            f"{temporal.loc[test, 'accuracy']:.1%}. Guessing gives 50%."
        )
    if len(others := scores[(scores["order"] != "original") & (scores["test"] == "in sample")].dropna(subset="gain")):
        margin = scipy.special.stdtrit(others["folds"] - 1, 1 - 0.025 / len(others)) * others["gain_error"]
        clear = others[others["gain"].abs() > margin]
        named = [f"{row.order} with the {row.learner} ({100 * row.gain:+.1f} points)" for row in clear.itertuples()]
        answers += [f"Reordering mattered for {listed(named)}." if named else "No reordering made a clear difference."]
    caption = "Means over the outer folds, with standard errors. Gain is the accuracy less that of the original order."
    blocks: list[Block] = [
        _scores(scores),
        _temporal(tables["slots"], tables["pooled"]),
        Table(caption, every, [*MEASURES, "gain", "accuracy_error", "gain_error"], folded=True),
        _distances(ranked),
        _curves(tables["curves"], kept.set_index("slot")),
        Table("The configurations kept.", kept[["slot", "values", "fault", "distance", "changed_runs"]], folded=True),
        _pictures(tables["pictures"]),
    ]
    return Section("Fault detector", answers, blocks)


def _scores(scores: pd.DataFrame) -> Picture:
    orders, tests = list(scores["order"].unique()), list(scores["test"].unique())
    axes = panels(4 * len(tests), rows_height(len(orders)) + 0.2, sharex=True, sharey=True)
    for panel, (test, measure) in zip(axes, product(tests, MEASURES), strict=True):
        panel.axvline(0.5, color=GREY, linewidth=0.8)
        for number, (learner, rows) in enumerate(scores[scores["test"] == test].groupby("learner")):
            dots(panel, rows.set_index("order")[measure].reindex(orders), learner, number, 2)
        panel.set(title=f"{test}: {measure}", xlim=(-0.03, 1.03))
        label_rows(panel, orders)
    return finish(
        axes,
        "detector_scores",
        "Scores on single pictures, with faulty as the positive class, in nested cross-validation.",
        scores,
    )


def _temporal(slots: pd.DataFrame, pooled: pd.DataFrame) -> Picture:
    axes = panels(2, 2.8, width=10.4, sharey=True)
    for number, (test, rows) in enumerate(pooled.groupby("test", sort=False)):
        tested = slots[slots["withheld"] == (test == "withheld")]
        axes[0].plot(tested["distance"], tested["accuracy"], ls="", label=test, **series_style(number))
        axes[1].plot(rows["runs"], rows["accuracy"], **series_style(number))
    axes[0].set(xlabel="strength: distance between mean curves", ylabel="accuracy")
    axes[1].set(xlabel="runs judged together", xticks=pooled["runs"].unique())
    caption = "The learner 'temporal', by the strength of each configuration's fault and by the number of runs pooled."
    return finish(axes, "temporal", caption, pd.concat([slots, pooled], ignore_index=True))


def _distances(ranked: pd.DataFrame) -> Picture:
    [axes], ranked = panels(1, 2.8, width=7), ranked[ranked["changed_runs"] > 0].reset_index()
    kept = ranked["slot"].notna()
    groups = {"kept": kept & ~ranked["withheld"], "withheld": kept & ranked["withheld"], "others": ~kept}
    for number, (label, rows) in enumerate(groups.items()):
        if rows.any():
            axes.plot(1 + ranked.index[rows], ranked["distance"][rows], ls="", label=label, **series_style(number))
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="configuration, by rank", ylabel="distance between mean curves")
    return finish(
        [axes],
        "fault_distances",
        "How far each fault moves the mean shares of nodes in each state (root mean square).",
        ranked.drop(columns="index"),
    )


def _curves(curves: pd.DataFrame, kept: pd.DataFrame) -> Picture:
    axes = panels(curves["slot"].nunique(), 2.8, width=10.4, sharey=True)
    for panel, (slot, rows) in zip(axes, curves.groupby("slot"), strict=True):
        for side, colour, line in (("correct", COLOURS[0], "-"), ("faulty", COLOURS[5], "--")):
            mean, deviation = rows[f"{side}_mean"], rows[f"{side}_sd"]
            panel.plot(rows["step"], mean, line, color=colour, label=side)
            panel.fill_between(rows["step"], mean - deviation, mean + deviation, color=colour, alpha=0.15, linewidth=0)
        panel.set(title=f"{short(kept['values'][slot], 70)}\n{short(kept['fault'][slot], 70)}", xlabel="step")
    axes[0].set_ylabel("share of nodes in state 1")
    return finish(
        axes,
        "fault_curves",
        "The hardest and the easiest fault kept: means and deviations of runs with the same seeds.",
        curves,
    )


def _pictures(pictures: pd.DataFrame) -> Picture:
    groups = list(pictures.groupby("order", sort=False))
    axes = panels(len(groups), 2.2, across=5, width=0.4 + 2 * len(groups))
    for panel, (order, rows) in zip(axes, groups, strict=True):
        size, counts = int(rows["size"].iloc[0]), rows[list(PAINTS)].to_numpy(float)
        image, (down, across) = np.zeros((size, size, 3)), np.divmod(rows["pixel"].to_numpy(), size)
        mixed = counts / counts.sum(axis=1)[:, None] @ list(map(to_rgb, PAINTS.values()))
        image[down, across] = image[across, down] = mixed
        panel.imshow(image.clip(0, 1))
        panel.set(title=f"{order}, ME {rows['effectiveness'].iloc[0]:,}", xticks=[], yticks=[])
    return finish(
        axes,
        "adjacency",
        "One step's adjacency matrix in each order. Blue: both ends untouched. Red: an end is spreading, or both have "
        "failed. Yellow: the other edges. ME is the measure of effectiveness.",
        pictures,
    )

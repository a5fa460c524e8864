"""The figures of the section on prediction."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import matplotlib as mpl
import numpy as np
import pandas as pd

from swathe.prediction.options import Outcome
from swathe.report.drawing import (
    COLOURS,
    GREY,
    WIDTH,
    dots,
    finish,
    heat_map,
    label_rows,
    panels,
    rows_height,
    series_style,
    short,
)
from swathe.report.page import Picture

MEASURES = ("recall", "precision")
LOWEST_SHOWN = -1
CUT_OFF = " Anything below -1 is drawn at -1."


def scores(table: pd.DataFrame) -> Picture:
    data, cut_off = table.drop(columns="score"), table["low"].min() < LOWEST_SHOWN
    caption = "Scores on settings that the fit never saw, with 95% intervals." + CUT_OFF * bool(cut_off)
    table = table.assign(**{name: table[name].clip(lower=LOWEST_SHOWN) for name in ("score", "low", "high")})
    outcomes, tests, learners = (list(table[column].unique()) for column in ("outcome", "test", "learner"))
    axes = panels(len(tests), rows_height(len(outcomes)) + 0.3, across=3, sharex=True, sharey=True)
    names = {"balanced_accuracy": "balanced accuracy", "r_squared": "R\u00b2"}
    measures = [name for column, name in names.items() if table[column].notna().any()]
    for panel, test in zip(axes, tests, strict=True):
        for number, learner in enumerate(sorted(learners)):
            rows = table[(table["test"] == test) & (table["learner"] == learner)].set_index("outcome").reindex(outcomes)
            dots(panel, rows["score"], learner, number, len(learners), (rows["low"], rows["high"]))
        if rows["ceiling"].notna().any():
            panel.plot(rows["ceiling"], range(len(rows)), "k|", markersize=11, label="seed noise's ceiling")
        panel.set(title=short(test), xlabel=", or ".join(measures))
        label_rows(panel, outcomes)
    return finish(axes, "scores", caption, data)


def balance(table: pd.DataFrame, design: str) -> Picture:
    groups = dict(iter(table.groupby("outcome", sort=False)))
    [axes] = panels(1, rows_height(len(groups)), width=8)
    for row, classes in enumerate(groups.values()):
        shares, shades = 100 * classes["share"], np.linspace(0.15, 0.9, len(classes))
        colours = mpl.colormaps["Blues"](shades)
        axes.barh(row, shares, left=shares.cumsum() - shares, color=colours, edgecolor="white")
        for name, share, end, shade in zip(classes["class"], shares, shares.cumsum(), shades, strict=True):
            if share > 1 + len(name):
                colour = "white" if shade > 0.55 else "black"
                axes.text(end - share / 2, row, short(name), ha="center", va="center", size=7.5, color=colour)
    axes.set(xlabel=f"% of {design} settings", xlim=(0, 100))
    label_rows(axes, list(groups))
    return finish([axes], "balance", f"The balance of classes in the {design} design.", table, folded=True)


def precision_and_recall(
    table: pd.DataFrame, families: Mapping[str, Sequence[Outcome]], test: str
) -> Iterator[Picture]:
    learners = sorted(table["learner"].unique())
    for name, family in families.items():
        members = table["outcome"].isin([outcome.name for outcome in family])
        if len({outcome.cuts for outcome in family}) > 2 and members.any():
            yield _by_threshold(table[members], name, family, learners, test)
            table = table[~members]
    if len(table):
        table = table.assign(row=table["outcome"] + ": " + table["class"])
        names = list(table["row"].unique())[:100]
        axes = panels(2, rows_height(len(names)), sharex=True, sharey=True)
        for panel, measure in zip(axes, MEASURES, strict=True):
            for number, learner in enumerate(learners):
                values = table[table["learner"] == learner].set_index("row")[measure].reindex(names)
                dots(panel, values, learner, number, len(learners))
            panel.set_xlabel(measure)
            label_rows(panel, names)
        caption = "the share that was found (recall) and the share of calls that were right (precision)"
        yield finish(axes, "classes", f"For each class on {test}, {caption}.", table.drop(columns="row"), folded=True)


def _by_threshold(table: pd.DataFrame, name: str, family: Sequence[Outcome], learners: list[str], test: str) -> Picture:
    cuts, shares = sorted({outcome.cuts[0] for outcome in family}), list(dict.fromkeys(o.share for o in family))
    axes = panels(2 * len(learners), 2.8, sharey=True)
    indexed = table.set_index(["learner", "class", "outcome"]).sort_index()
    for panel, (learner, measure) in zip(axes, product(learners, MEASURES), strict=True):
        for number, share in enumerate(shares):
            names = [o.name for o in sorted(family, key=lambda o: o.cuts) if o.share == share]
            for label, line in (("true", "-"), ("false", ":")):
                text = f"{label}, {share:.0%} of replicates" if share else label
                values = indexed.loc[learner, label][measure].reindex(names).to_numpy()
                panel.plot(values, linestyle=line, label=text, **series_style(number))
        panel.set_xticks(range(len(cuts)), [f"{cut:g}" for cut in cuts], rotation=45)
        panel.set(title=f"{learner}: {measure}", xlabel="threshold")
        panel.grid(True)
    caption = f"Recall and precision of {name} on {test}, by the threshold on {family[0].value}."
    return finish(axes, f"thresholds-{name}", caption, table)


def confusion(table: pd.DataFrame, outcomes: Sequence[str], learner: str, test: str) -> Picture:
    axes = panels(len(outcomes), 3.1, across=3, width=min(WIDTH, 3.6 * len(outcomes)))
    for panel, outcome in zip(axes, outcomes, strict=True):
        rows = table[(table["outcome"] == outcome) & (table["learner"] == learner)]
        counts = rows.pivot_table("settings", "class", "predicted_class", sort=False)
        heat_map(panel, 100 * counts.div(counts.sum(axis=1), axis=0), top=100, digits=0)
        panel.set(title=short(outcome), xlabel="predicted class", ylabel="true class")
    caption = f"Confusion of '{learner}' on {test}, in % of each true class."
    return finish(
        axes, "confusion", caption, table[table["outcome"].isin(outcomes) & (table["learner"] == learner)], folded=True
    )


def calibration(table: pd.DataFrame, test: str) -> Picture:
    [axes] = panels(1, 3.2, width=4.2)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    for number, (learner, rows) in enumerate(table.groupby("learner")):
        sums = rows[["stated", "observed"]].mul(rows["cases"], axis=0).assign(cases=rows["cases"])
        sums = sums.groupby((rows["stated"] * 10).clip(upper=9).astype(int)).sum().query("cases >= 10")
        means = sums.div(sums["cases"], axis=0)
        axes.plot(means["stated"], means["observed"], label=learner, **series_style(number))
    axes.set(xlabel="stated probability", ylabel="share that came true")
    caption = f"Calibration on {test}, over all classes. On the diagonal, probabilities mean what they say."
    return finish([axes], "calibration", caption, table, folded=True)


def importance(table: pd.DataFrame) -> Picture:
    groups = list(table.groupby(["method", "learner"]))
    outcomes, parameters = table["outcome"].nunique(), table["parameter"].nunique()
    across = 3 if parameters <= 8 else 1
    axes = panels(len(groups), rows_height(outcomes) + 1, across=across, width=WIDTH, sharey=True)
    for panel, ((method, learner), rows) in zip(axes, groups, strict=True):
        grid = rows.pivot(index="outcome", columns="parameter", values="importance")
        heat_map(panel, grid.reindex(index=table["outcome"].unique(), columns=table["parameter"].unique()))
        panel.set_title(f"{learner}: {method} importance")
    return finish(
        axes,
        "importance",
        "Which parameters the learners use. Impurity importance is a parameter's share of the forest's splitting gain. "
        "Permutation importance is the score lost on test settings when its values are shuffled within the "
        "constraints. A cell is empty where the runs do not vary a parameter, or not apart from others.",
        table,
    )


def combinations(table: pd.DataFrame) -> Picture:
    groups = list(table.groupby(["outcome", "class"], sort=False))
    axes = panels(len(groups), 2.6, across=3)
    for panel, ((outcome, label), rows) in zip(axes, groups, strict=True):
        panel.axhline(0, color=GREY, linewidth=0.8)
        for t, part in rows.groupby("t"):
            style = {"ls": "", "alpha": 0.7, "ms": 3.5} | series_style(t - 1)
            panel.plot(part["support"], part["difference"], label=f"{t}-way", **style)
        panel.set(title=short(f"{outcome}: {label}"), xlabel="support (training settings)", ylabel="difference")
    return finish(
        axes,
        "combinations",
        "The strongest combination frequency differences: a combination's share among the settings of the class, less "
        "its share among the others. Parameters with many levels are in five bins.",
        table,
        folded=True,
    )


def learning(table: pd.DataFrame, outcomes: Sequence[str]) -> Picture:
    axes = panels(len(outcomes), 2.3, across=3)
    for panel, outcome in zip(axes, outcomes, strict=True):
        rows = table[table["outcome"] == outcome]
        margins = 1.96 * rows["standard_error"]
        low, high = ((rows["score"] + side * margins).clip(LOWEST_SHOWN, 1) for side in (-1, 1))
        panel.vlines(range(len(rows)), low, high, color=COLOURS[0])
        panel.plot(range(len(rows)), rows["score"].clip(lower=LOWEST_SHOWN), color=COLOURS[0], marker="o")
        panel.set_xticks(range(len(rows)), [f"{count:,}" for count in rows["settings"]])
        panel.set(title=short(outcome), xlabel="training settings", ylabel="score")
        panel.grid(True)
    caption = "Learning curves of 'best', cross-validated, with 95% intervals. While one rises, more runs may help."
    caption += CUT_OFF * bool(table["score"].min() < LOWEST_SHOWN)
    return finish(axes, "learning", caption, table[table["outcome"].isin(outcomes)], folded=True)

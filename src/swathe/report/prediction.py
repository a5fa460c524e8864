"""The section on prediction: its sentences and tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from swathe.prediction.settings import Outcome
from swathe.report import prediction_figures as figures
from swathe.report.page import Section, Table
from swathe.report.words import listed

Tables = Mapping[str, pd.DataFrame]
MAX_SHOWN = 6
SHARES = ["balanced accuracy", "ceiling", "low", "high", "interval coverage", "calibration error"]


def prediction_section(tables: Tables, families: Mapping[str, Sequence[Outcome]]) -> Section:
    """A family is the outcomes that one entry of the study makes."""
    scores = tables["scores"].assign(score=lambda t: t["balanced_accuracy"].fillna(t["r_squared"]))
    scored = scores.dropna(subset="score")
    learner, test = scores["learner"].min(), (scored if len(scored) else scores)["test"].iloc[0]
    main = scores[(scores["learner"] == learner) & (scores["test"] == test)].set_index("outcome")
    section = Section("Prediction", [_answer(name, family, main, tables) for name, family in families.items()])
    section.answers.append(
        f"These are the scores of the learner '{learner}' on "
        + ("a fifth of the training design, held out" if test == "holdout" else f"the design '{test}'")
        + (
            f": {main['settings'].fillna(0).max():,.0f} settings that the fit never saw. "
            f"{_learning_advice(tables['learning'])}"
        )
    )
    section.blocks += [figures.scores(scored)] if len(scored) else []
    section.blocks += _score_tables(scores)
    if not len(scored):
        return section

    balance = tables["balance"][tables["balance"]["outcome"].isin(scored["outcome"])]
    evenness = balance.groupby("outcome")["share"].min()
    # Of a family of thresholds, the one with the most even classes stands for the rest.
    members = ([o.name for o in family if o.name in evenness.index] for family in families.values())
    shown = [evenness[names].idxmax() for names in members if names][:MAX_SHOWN]
    on_test = {
        name: tables[name][tables[name]["test"] == test] for name in ("classes", "confusion", "calibration", "rules")
    }
    if shown:
        section.blocks += [
            figures.balance(balance),
            Table("The classes, and their sizes in the training design.", tables["balance"], ["share"], folded=True),
            *figures.precision_and_recall(on_test["classes"], families, test),
            figures.confusion(on_test["confusion"], shown, learner, test),
            figures.calibration(on_test["calibration"], test),
        ]
    if tables["importance"]["importance"].notna().any():
        section.blocks.append(figures.importance(tables["importance"]))
    combinations = tables["combinations"][tables["combinations"]["outcome"].isin(shown)]
    if len(combinations):
        last = combinations[combinations["class"] == combinations.groupby("outcome")["class"].transform("last")]
        caption = "The strongest combinations. Support is the number of training settings that hold one."
        section.blocks += [
            figures.combinations(last),
            Table(caption, last.groupby(["outcome", "t"]).head(3), folded=True),
        ]
    if len(rules := on_test["rules"][on_test["rules"]["outcome"].isin(shown)].drop(columns="test")):
        caption = (
            f"Where outcomes occur. The rules come from the training design and are measured on {test}: "
            "precision, with "
            "its 95% interval, is the share of the settings inside a rule that are in the class."
        )
        rules = rules.rename(columns={"usual_share": "precision by chance"})
        section.blocks.append(Table(caption, rules, ["precision", "low", "high", "recall", "precision by chance"]))
    if len(tables["selection"]):
        numbers = list(main.dropna(subset="r_squared").index)
        caption = "The candidates for 'best', with their cross-validated errors on a standard scale."
        section.blocks += [figures.learning(tables["learning"], [*shown, *numbers][:MAX_SHOWN] or list(main.index)[:1])]
        section.blocks += [Table(caption, tables["selection"], folded=True)]
    left_out = tables["left_out"][tables["left_out"]["failed"] + tables["left_out"]["no_value"] > 0]
    if len(left_out):
        section.blocks.append(Table("Runs left out of the prediction.", left_out.rename(columns={"no_value": "NaN"})))
    return section


def _answer(name: str, family: Sequence[Outcome], main: pd.DataFrame, tables: Tables) -> str:
    rows = main.loc[[outcome.name for outcome in family]]
    scored = rows.dropna(subset="score")
    if not len(scored):
        return f"{name} has no score ({rows['note'].iloc[0]})."
    first, number = scored.iloc[0], family[0].kind == "number"
    classes = tables["classes"].groupby(["outcome", "learner", "test"])["settings"].agg(np.count_nonzero)
    classes = classes.get((first.name, first["learner"], first["test"]), 0)
    written = "{:.3f}".format if number else "{:.1%}".format
    if len(family) > 1:
        text = (
            f"{name} ({len(family)} ways to cut {family[0].value}) is predicted with a mean balanced accuracy of "
            f"{written(scored['score'].mean())}, from {written(scored['score'].min())} to "
            f"{written(scored['score'].max())}"
        )
    else:
        what = (
            f"({family[0].value}) " * (family[0].value != name) + "is predicted with an R\u00b2"
            if number
            else (f"({classes} classes of {family[0].value}) is predicted with a balanced accuracy")
        )
        text = (
            f"{name} {what} of {written(first['score'])} (95% interval {written(first['low'])} to "
            f"{written(first['high'])})"
        )
    if scored["ceiling"].notna().all():
        text += f"; seed noise allows about {written(scored['ceiling'].mean())}"
    if len(scored) < len(rows):
        text += f". {len(rows) - len(scored)} of the cuts have no score ({rows.drop(scored.index)['note'].iloc[0]})"
    lacking = tables["left_out"][tables["left_out"]["output"] == family[0].value][["no_value", "runs"]].sum()
    if lacking["no_value"]:
        text += f". This leaves out {lacking['no_value'] / lacking['runs']:.1%} of the runs, whose value is NaN"
    chance = 0 if number else 1 / classes
    if (scored["low"] <= chance).all():
        return f"{text}. That is no better than guessing."
    importance = tables["importance"]
    importance = importance[importance["outcome"].isin(scored.index) & (importance["method"] == "permutation")]
    losses = importance[importance["learner"] == first["learner"]].groupby("parameter")["importance"].mean().nlargest(3)
    leading = list(losses.index[losses > max(0, losses.max() / 3)])
    return f"{text}. It turns most on {listed(leading)}." if leading else f"{text}."


def _learning_advice(learning: pd.DataFrame) -> str:
    curves = [curve.iloc[-2:] for _, curve in learning.dropna().groupby("outcome", sort=False) if len(curve) > 1]
    gains = {
        curve["outcome"].iloc[0]: gain
        for curve in curves
        if (gain := np.diff(curve["score"])[0]) > max(0.005, curve["standard_error"].iloc[-1])
    }
    if not gains:
        return "The last doubling of the training design brought no clear gain, so more runs may not help." * bool(
            curves
        )
    best = max(gains, key=gains.__getitem__)
    return (
        f"More runs would help {len(gains)} of {len(curves)} outcome(s): the last doubling of the training design "
        f"raised the score of {best} by {100 * gains[best]:.1f} points."
    )


def _score_tables(scores: pd.DataFrame) -> list[Table]:
    table = scores.drop(columns="score").rename(columns=lambda name: name.replace("_", " "))
    numbers = table["outcome"].isin(table.dropna(subset="rmse")["outcome"])
    caption = (
        "Scores of {}, with their 95% intervals. Interval coverage is the measured share of test values inside the 90% "
        "intervals. Test settings that are also in the training design are dropped."
    )
    parts = [("classes", table[~numbers], SHARES), ("numbers", table[numbers], SHARES[-2:])]
    return [
        Table(caption.format(kind), part.replace("", np.nan).dropna(axis=1, how="all"), shares, folded=len(part) > 12)
        for kind, part, shares in parts
        if len(part)
    ]

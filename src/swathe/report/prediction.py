"""The section on prediction: its sentences and tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from swathe.prediction.options import Outcome
from swathe.report import effects, effects_words
from swathe.report import prediction_figures as figures
from swathe.report.page import Section, Table
from swathe.report.prediction_words import Tables, answer, learning_advice
from swathe.space.region import Space

MAX_SHOWN = 6
PERCENTAGES = ["balanced accuracy", "ceiling", "low", "high", "interval coverage", "calibration error"]


def prediction_section(
    space: Space, tables: Tables, families: Mapping[str, Sequence[Outcome]], *, adaptive: bool
) -> Section:
    """A family is the outcomes that one entry of the study makes. `adaptive` is said of the training design."""
    counted_in = "first test" if adaptive else "training"
    scores = tables["scores"].assign(score=lambda t: t["balanced_accuracy"].fillna(t["r_squared"]))
    scored = scores.dropna(subset="score")
    learner, tests = scores["learner"].min(), scores["test"].unique()
    test = next((name for name in tests if (scored["test"] == name).any()), tests[0])
    main = scores[(scores["learner"] == learner) & (scores["test"] == test)].set_index("outcome")
    section = Section("Prediction", [answer(name, family, main, tables) for name, family in families.items()])
    place = "a fifth of the training design, held out" if test == "holdout" else f"the design '{test}'"
    if len(sizes := main.dropna(subset="score")["settings"]):
        section.answers.append(
            f"These are the scores of the learner '{learner}' on {place}: {'up to ' * (sizes.nunique() > 1)}"
            f"{sizes.max():,.0f} settings that the fit never saw. {learning_advice(tables['learning'])}".strip()
        )
    section.blocks += [figures.scores(scored)] if len(scored) else []
    section.blocks += _score_tables(scores, tables["balance"]["outcome"])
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
    for outcome in shown:
        for label, rows in tables["tipping"][tables["tipping"]["outcome"] == outcome].groupby("class"):
            section.answers += effects_words.tipping(outcome if label == "true" else f"{outcome} = {label}", rows)
    if len(phases := tables["phases"][tables["phases"]["outcome"].isin(shown)]):
        classes = balance.groupby("outcome")["class"].agg(list).to_dict()
        section.blocks.append(effects.phases(space, phases, tables["tipping"], classes))
    if shown:
        section.blocks += [
            figures.balance(balance, counted_in),
            Table(
                f"The classes, and their sizes in the {counted_in} design.", tables["balance"], ["share"], folded=True
            ),
            *figures.precision_and_recall(on_test["classes"], families, test),
            figures.confusion(on_test["confusion"], shown, learner, test),
            figures.calibration(on_test["calibration"], test),
        ]
    if tables["importance"]["importance"].notna().any():
        section.blocks.append(figures.importance(tables["importance"]))
    combinations = tables["combinations"][tables["combinations"]["outcome"].isin(shown)]
    if len(combinations):
        last = combinations[combinations["class"] == combinations.groupby("outcome")["class"].transform("last")]
        caption = f"The strongest combinations. Support is the number of {counted_in} settings that hold one."
        section.blocks += [
            figures.combinations(last),
            Table(caption, last.groupby(["outcome", "t"]).head(3), folded=True),
        ]
    if len(rules := on_test["rules"][on_test["rules"]["outcome"].isin(shown)].drop(columns="test")):
        caption = (
            f"Where outcomes occur. The rules come from the training design and are measured on {test}: "
            "precision, with its 95% interval, is the share of the settings inside a rule that are in the class. A "
            "rule says nothing of settings that the runs do not support."
        )
        rules = rules.rename(columns={"usual_share": "precision by chance"})
        section.blocks.append(Table(caption, rules, ["precision", "low", "high", "recall", "precision by chance"]))
    if len(tables["selection"]):
        numbers = list(main.dropna(subset="r_squared").index)
        caption = "The candidates for 'best', with their cross-validated errors on a standard scale."
        section.blocks += (
            [figures.learning(tables["learning"], [*shown, *numbers][:MAX_SHOWN] or list(main.index)[:1])]
            if not adaptive
            else []
        )
        section.blocks += [Table(caption, tables["selection"], folded=True)]
    if len(left_out := tables["left_out"].query("failed + no_value > 0")):
        caption = "Runs left out of the prediction."
        section.blocks.append(Table(caption, left_out.rename(columns={"no_value": "no value"})))
    return section


def _score_tables(scores: pd.DataFrame, classified: pd.Series) -> list[Table]:
    scores = scores.assign(outside=scores["outside"].replace(0, np.nan))
    table = scores.drop(columns="score").rename(columns=lambda name: name.replace("_", " "))
    numbers = ~table["outcome"].isin(classified)
    caption = (
        "Scores of {}, with their 95% intervals. Interval coverage is the measured share of test values inside the 90% "
        "intervals. Test settings that are also in the training design are dropped."
    )
    if scores["outside"].notna().any():
        caption += " Those outside what the training runs support are scored apart."
    parts = [
        ("classes", table[~numbers], [*PERCENTAGES, "score outside"]),
        ("numbers", table[numbers], PERCENTAGES[-2:]),
    ]
    return [
        Table(
            caption.format(kind), part.replace("", np.nan).dropna(axis=1, how="all"), percentages, folded=len(part) > 12
        )
        for kind, part, percentages in parts
        if len(part)
    ]

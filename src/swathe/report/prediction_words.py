"""The sentences on prediction. None claims more than its interval allows, for better or for worse."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from swathe.errors import counted
from swathe.prediction.options import Outcome
from swathe.report.words import listed, percent
from swathe.surrogates.intervals import Z_95

Tables = Mapping[str, pd.DataFrame]
SLIGHT = 0.15  # Of the way from guessing to a perfect score.
SMALL_GAIN = 0.02


def answer(name: str, family: Sequence[Outcome], main: pd.DataFrame, tables: Tables) -> str:
    """`main` has the scores of one learner on one test, by outcome."""
    rows = main.loc[[outcome.name for outcome in family]]
    scored = rows.dropna(subset="score")
    if not len(scored):
        return _sentences(f"{name} has no score ({rows['note'].iloc[0]})", *_outside(rows))
    first = scored.iloc[0]
    number = pd.notna(first["r_squared"])
    classes = tables["classes"].query("learner == @first.learner and test == @first.test")
    classes = classes.groupby("outcome")["settings"].agg(np.count_nonzero).reindex(scored.index)
    chance = 0 if number else 1 / classes
    if len(family) > 1:
        text = (
            f"{name} ({len(family)} ways to cut {family[0].value}) is predicted with a mean balanced accuracy of "
            f"{_written(scored['score'].mean(), number)}, from {_written(scored['score'].min(), number)} to "
            f"{_written(scored['score'].max(), number)} (the 95% intervals span {_span(scored, number)})"
        )
    else:
        source = f" of {family[0].value}" * (family[0].value != name)
        what = (
            f"({family[0].value}) " * (family[0].value != name) + "is predicted with an R\u00b2"
            if number
            else f"({classes.iloc[0]} classes{source}) is predicted with a balanced accuracy"
        )
        text = f"{name} {what} of {_written(first['score'], number)} (95% interval {_span(scored, number)})"
    # The ceiling is an estimate, which a score's interval can refute.
    if scored["ceiling"].notna().all() and scored["ceiling"].mean() >= scored["low"].mean():
        ceiling = _written(scored["ceiling"].mean(), number)
        reached = ceiling == _written(scored["score"].mean(), number)
        text += ", which is about all that seed noise allows" if reached else f"; seed noise allows about {ceiling}"
    parts = [text, _against_guessing(scored, chance)]
    if len(scored) < len(rows):
        parts.append(f"{len(rows) - len(scored)} of the cuts have no score ({rows.drop(scored.index)['note'].iloc[0]})")
    parts += [f"Note: {note}" for note in scored["note"].unique() if note][:2]
    parts += [*_outside(scored), _left_out(family[0].value, tables["left_out"])]
    if len(skilful := scored[scored["low"] > chance]):
        parts.append(_leading(skilful, tables["importance"]))
    return _sentences(*parts)


def _sentences(*parts: str) -> str:
    return " ".join(part if part.endswith("?") else f"{part}." for part in parts if part)


def _written(score: float, number: bool) -> str:
    if not number:
        return percent(score)
    return f"{score:.2g}" if score < -100 else f"{score:.3f}"


def _span(scored: pd.DataFrame, number: bool) -> str:
    """Rounded outwards."""
    low, high = np.floor(1000 * scored["low"].min() + 1e-9), np.ceil(1000 * scored["high"].max() - 1e-9)
    return f"{_written(low / 1000, number)} to {_written(high / 1000 + 0, number)}"


def _against_guessing(scored: pd.DataFrame, chance: pd.Series | float) -> str:
    doubtful = scored["low"] <= chance
    if not doubtful.any():
        return ""
    if not doubtful.all():
        return f"For {doubtful.sum()} of the cuts, the test cannot tell whether that beats guessing"
    if (scored["high"] < chance).all():
        return "That is worse than guessing"
    if (scored["high"] <= chance + SLIGHT * (1 - chance)).all():
        return "That is at most a little better than guessing"
    return "The test is too small to tell whether that beats guessing"


def _outside(rows: pd.DataFrame) -> list[str]:
    parts = []
    if unsupported := next(filter(None, rows["unsupported"]), ""):
        parts.append(f"The fit does not speak for all of the space: in training, {unsupported}")
    if count := rows["outside"].fillna(0).max():
        parts.append(
            f"The table has a score of its own for {counted(count, 'test setting')} outside what the runs support"
        )
    return parts


def _left_out(value: str, left_out: pd.DataFrame) -> str:
    counts = left_out[left_out["output"] == value][["failed", "no_value", "runs"]].sum()
    if not (lacking := counts["failed"] + counts["no_value"]):
        return ""
    why = " or ".join(["failed"] * bool(counts["failed"]) + ["gave no value"] * bool(counts["no_value"]))
    return f"{percent(lacking / counts['runs'])} of the runs {why}, and predictions and scores are of the others only"


def _leading(scored: pd.DataFrame, importance: pd.DataFrame) -> str:
    is_relevant = importance["outcome"].isin(scored.index) & (importance["learner"] == scored["learner"].iloc[0])
    importance = importance[is_relevant & (importance["method"] == "permutation")]
    losses = importance.groupby("parameter", sort=False)[["importance", "deviation"]].mean()
    if len(unknown := losses.index[losses["importance"].isna()]):
        return f"The runs cannot show how much it turns on {listed(list(unknown), most=3)}"
    losses = losses.sort_values("importance", ascending=False, kind="stable")
    if not len(losses) or (losses["importance"] <= 2 * losses["deviation"]).all():
        return ""
    leading = losses["importance"] + losses["deviation"] > losses["importance"].max() / 3
    return f"It turns most on {listed(list(losses.index[leading & (losses['importance'] > 0)]), most=3)}"


def learning_advice(learning: pd.DataFrame) -> str:
    """From the last step of each learning curve."""
    curves = learning.replace([np.inf, -np.inf], np.nan).dropna().groupby("outcome", sort=False)
    gains = curves["score"].agg(lambda scores: scores.diff().iloc[-1]).dropna()
    if not len(gains):
        return ""
    margins = Z_95 * curves["standard_error"].last()[gains.index]
    if len(clear := gains[gains > margins.clip(lower=0.005)]):
        return (
            f"More runs would probably help {len(clear)} of {counted(len(gains), 'outcome')}: the last doubling of the "
            f"training design raised the score of {clear.idxmax()} by about {100 * clear.max():.1f} points."
        )
    if (gains + margins < SMALL_GAIN).all():
        return "The last doubling of the training design gained little, so more runs may not help much."
    return "The learning curves are too uncertain to tell whether more runs would help."

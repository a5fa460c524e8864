"""What a sensitivity analysis found, in sentences."""

import math
from collections.abc import Mapping

import pandas as pd

from swathe.report import effects_words
from swathe.report.words import listed, unlinked

NOTABLE = 0.05
MAX_NAMED = 3


def answers(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    sentences = [_of_output(fit, tables) + _caveat(fit) for _, fit in tables["fits"].iterrows()]
    sentences += effects_words.regimes(tables["regimes"])
    tips = {
        name: list(effects_words.tipping(name, rows))
        for name, rows in tables["tipping"].groupby("condition", sort=False)
    }
    sentences += [sentence for phrases in tips.values() for sentence in phrases]
    # In one dimension, a tipping point is the boundary.
    boundaries = tables["boundaries"]
    boundaries = boundaries[(boundaries["note"] == "") | ~boundaries["boundary"].isin(filter(tips.get, tips))]
    sentences += [_of_boundary(row) + _caveat(row) for _, row in boundaries.iterrows()]
    return sentences + [
        effects_words.over_time(fit, tables["over_time"]) for _, fit in tables["series_fits"].iterrows()
    ]


def _caveat(row: pd.Series) -> str:
    return f" {row['caveat']}." if row["caveat"] else ""


def _of_boundary(row: pd.Series) -> str:
    if row["note"]:
        return f"{row['boundary']} ({row['condition']}) has no boundary: {row['note']}."
    subject = f"{row['boundary']} ({row['condition']}, {row['share']:.0%} of runs)"
    low, high = _outwards(row["low"], row["high"])
    score = f"a balanced accuracy of {row['balanced_accuracy']:.0%} ({low:.0%} to {high:.0%}) on held-out settings"
    if row["low"] <= 0.5:
        return f"{subject} has no clear boundary: the best formula has {score}, which guessing could match."
    return f"{subject} is best told by {row['formula']}, with {score}."


def _of_output(fit: pd.Series, tables: Mapping[str, pd.DataFrame]) -> str:
    output = fit["output"]
    indices, effects, pairs = (tables[n][tables[n]["output"] == output] for n in ("indices", "effects", "interactions"))
    if fit["note"]:
        return f"{output} has no ranking: {fit['note']}. {effects_words.shapes(effects)}".strip()
    text = " ".join(
        filter(None, [_ranking(output, indices), effects_words.shapes(effects), effects_words.interaction(pairs)])
    )
    noise = f"{fit['noise_share']:.1%} of its variance"
    text += (
        f" Seed noise is {noise}" if fit["noise_from"] == "replicates" else f" Noise and misfit together are {noise}"
    )
    text += "." if pd.isna(fit["q2"]) else f"; the metamodel's Q\u00b2 is {fit['q2']:.2f}."
    steps = tables["reduction"]
    if len(fixable := steps[(steps["output"] == output) & steps["fixable"].astype(bool)]):
        names = listed(list(fixable["parameter"])) if len(fixable) <= MAX_NAMED else f"{len(fixable)} parameters"
        _, high = _outwards(0, indices[indices["parameter"].isin(fixable["parameter"])]["total_high"].max())
        text += (
            f" Fixing {names} costs {fixable['cost'].iloc[-1]:.1%} of the metamodel's variance; "
            f"{'its total index' if len(fixable) == 1 else 'each total index'} may be up to {high:.2f}."
        )
    return text


def _ranking(output: str, indices: pd.DataFrame) -> str:
    """A parameter matters most only if its interval lies above all others."""
    ranked = indices[indices["parameter"].isin(unlinked(list(indices["parameter"])))]
    ranked = ranked.sort_values("total", ascending=False, kind="stable")
    may_lead = ranked["total_high"] >= ranked["total_low"].max()
    if may_lead.sum() == 1:
        text = f"{output} depends most on {_with_intervals(ranked[may_lead])}."
    else:
        text = f"The runs cannot tell whether {output} depends most on {_with_intervals(ranked[may_lead], 'or')}."
    others = ranked[~may_lead & (ranked["total"] >= NOTABLE) & (ranked["total_low"] > 0)]
    return text + f" It also depends on {_with_intervals(others)}." if len(others) else text


def _with_intervals(indices: pd.DataFrame, word: str = "and") -> str:
    named = [
        "{} ({:.2f}, from {:.2f} to {:.2f})".format(row.parameter, row.total, *_outwards(row.total_low, row.total_high))
        for row in indices.itertuples()
    ]
    return listed(named, word, MAX_NAMED)


def _outwards(low: float, high: float) -> tuple[float, float]:
    """To two decimals, so that rounding never narrows an interval."""
    return math.floor(100 * low + 1e-9) / 100, math.ceil(100 * high - 1e-9) / 100

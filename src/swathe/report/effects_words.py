"""How parameters act, in sentences. None claims a shape that the bands leave open."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from swathe.report.words import listed, number, percent, unlinked

MAX_DESCRIBED = 3
NOTABLE = 0.02
SHARP = 0.3  # A share that changes by less merely drifts past a half.


def shapes(effects: pd.DataFrame) -> str:
    """Of one output, along the parameters that move it most."""
    curves = sorted(effects.groupby("parameter", sort=False), key=lambda pair: -np.ptp(pair[1]["mean"]))
    largest = max((np.ptp(curve["mean"]) for _, curve in curves), default=0)
    phrases = [_shape(name, curve) for name, curve in curves[:MAX_DESCRIBED] if np.ptp(curve["mean"]) > 0.1 * largest]
    return f"Its mean {listed(phrases)}." if (phrases := list(filter(None, phrases))) else ""


def _shape(name: str, curve: pd.DataFrame) -> str:
    if curve["low"].max() <= curve["high"].min():
        return ""
    curve, span = curve.reset_index(drop=True), np.ptp(curve["mean"])
    top, bottom = curve.loc[curve["mean"].idxmax()], curve.loc[curve["mean"].idxmin()]
    places = pd.to_numeric(curve["value"], errors="coerce")
    if places.isna().any():
        return (
            f"is highest with {name} = {top['value']} ({number(top['mean'], span)}) and lowest with {bottom['value']} "
            f"({number(bottom['mean'], span)})"
        )
    rises, falls = ((curve["low"] - curve["high"].cummin()).max(), (curve["low"].cummax() - curve["high"]).max())
    if min(rises, falls) > 0:
        ends = curve.iloc[[0, -1]]
        peaks = top["low"] > ends["high"].max()
        if not peaks and bottom["high"] >= ends["low"].min():  # Its extremes may be at the ends.
            least, most = number(bottom["mean"], span), number(top["mean"], span)
            return f"both rises and falls with {name} (between {least} and {most})"
        turn = top if peaks else bottom
        where = number(float(turn["value"]), np.ptp(places))
        return f"{'peaks' if peaks else 'dips'} near {name} = {where} (at {number(turn['mean'], span)})"
    start, end = (bottom, top) if rises > 0 else (top, bottom)
    first, last = number(start["mean"], span), number(end["mean"], span)
    return f"{'rises' if rises > 0 else 'falls'} with {name} (from {first} to {last})"


def interaction(rows: pd.DataFrame) -> str:
    if not len(clear := rows[(rows["low"] > 0) & (rows["second"] >= NOTABLE)]):
        return ""
    row = clear.loc[clear["second"].idxmax()]
    return (
        f"The strongest interaction is of {row['parameter']} with {row['other']} (second-order index "
        f"{row['second']:.2f}, from {np.floor(100 * row['low']) / 100:.2f} to {np.ceil(100 * row['high']) / 100:.2f})."
    )


def regimes(table: pd.DataFrame) -> Iterator[str]:
    for row in table.itertuples():
        span = row.upper - row.lower
        yield (
            f"{row.output} has two regimes at {percent(row.share)} of the settings or more, so its mean there "
            f"describes no single run. Around {row.example}, runs give either about {number(row.lower, span)} or about "
            f"{number(row.upper, span)}. A threshold between the two says more than the mean."
        )


def tipping(subject: str, rows: pd.DataFrame) -> Iterator[str]:
    """The sharpest points first."""
    rows = rows.assign(step=(rows["share_after"] - rows["share_before"]).abs()).nlargest(2, "step")
    for row in rows[rows["step"] >= SHARP].itertuples():
        point, low, high = (number(value, row.high - row.low) for value in (row.point, row.low, row.high))
        yield (
            f"{subject} has a tipping point at {row.parameter} = {point} (95% interval {low} to {high}): its share is "
            f"{row.share_before:.0%} below that and {row.share_after:.0%} above."
        )


def over_time(fit: pd.Series, table: pd.DataFrame) -> str:
    if fit["note"] or not len(rows := table[table["series"] == fit["series"]].dropna(subset="total")):
        return (
            f"The series {fit['series']} has no indices: {fit['note'] or fit['caveat'][0].lower() + fit['caveat'][1:]}."
        )
    single = rows[rows["parameter"].isin(unlinked(list(rows["parameter"].unique())))]
    leaders = single.loc[single.groupby("step")["total"].idxmax()]
    first, last = leaders["parameter"].iloc[0], leaders["parameter"].iloc[-1]
    text = f"{first} has the largest total index at {(leaders['parameter'] == first).mean():.0%} of the steps"
    if first != last:
        start, end = leaders["step"].iloc[[0, -1]]
        text = f"{first} has the largest total index at step {start}, and {last} at step {end}"
    caveat = f" {fit['caveat']}." * bool(fit["caveat"])
    return f"In the series {fit['series']}, {text}. The fit's median Q\u00b2 over the steps is {fit['q2']:.2f}.{caveat}"

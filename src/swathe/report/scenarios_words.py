"""Which level of a policy wins, in sentences."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from swathe.errors import counted
from swathe.report import effects_words
from swathe.report.words import listed, number, percent

MAX_FACTOR = 100  # Past so many times the runs made, their number is mere noise.


def answers(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    sentences = []
    for _, winner in tables["winners"].iterrows():
        contrasts, flips = (tables[name][tables[name]["output"] == winner["output"]] for name in ("contrasts", "flips"))
        parts = [*_ranking(winner, contrasts.set_index("level")), *_flips(winner["policy"], flips), winner["caveat"]]
        sentences.append(" ".join(f"{part}." for part in parts if part))
    if len(leaders := tables["winners"].query("settled").groupby("best", sort=False)["output"].agg(list)) > 1:
        policy = tables["winners"]["policy"].iloc[0]
        sides = [f"{_level(policy, level)} is best for {listed(outputs, most=3)}" for level, outputs in leaders.items()]
        sentences.append(f"The outputs call for a trade-off: {listed(sides)}.")
    return [*sentences, *effects_words.regimes(tables["regimes"])]


def _ranking(winner: pd.Series, contrasts: pd.DataFrame) -> Iterator[str]:
    policy, output = winner["policy"], winner["output"]
    best, rival, baseline = (_level(policy, winner[role]) for role in ("best", "runner_up", "baseline"))
    if winner["lead"] == winner["lead_low"] == winner["lead_high"] == 0:
        yield f"{policy} = {winner['best']} ties with {rival} as the best for {output}; no pair of runs differed"
        return
    lead = _with_interval(winner["lead"], winner["lead_low"], winner["lead_high"])
    if winner["settled"]:
        extreme = "lowest" if winner["better"] == "lower" else "highest"
        chance = "over 99.9%" if winner["p_best"] == 1 else percent(winner["p_best"])
        yield (
            f"{policy} = {winner['best']} gives the {extreme} mean {output}, with a chance of {chance}. "
            f"It leads {rival} by {lead}"
        )
    else:
        yield (
            f"The runs cannot settle which {policy} is best for {output}. {best} has a chance of "
            f"{percent(winner['p_best'])}, and leads {rival} by {lead}"
        )
        if winner["more_runs"] <= MAX_FACTOR * winner["runs"]:
            yield (
                f"If that lead is real, about {counted(winner['more_runs'], 'more run')} would show it, as more "
                f"{winner['varies']}"
            )
        elif not winner["caveat"]:
            yield f"It would take over {MAX_FACTOR} times as many runs to show so small a lead"
    if baseline not in (best, rival):
        row = contrasts.loc[winner["best"]]
        yield (
            f"It differs from the baseline, {baseline}, by {_with_interval(row['difference'], row['low'], row['high'])}"
        )


def _flips(policy: str, flips: pd.DataFrame) -> Iterator[str]:
    for row in flips.assign(worth=flips["share"] * flips["gain"]).nlargest(3, "worth").itertuples():
        yield (
            f"The ranking flips where {row.rule} ({row.share:.0%} of the settings): there "
            f"{_level(policy, row.level)} beats {_level(policy, row.instead_of)}, "
            f"by {number(row.gain, row.gain)} on average"
        )


def _level(policy: str, level: str) -> str:
    """A bare number or truth value would not read as a name."""
    return level if level[:1].isalpha() and level.lower() not in ("true", "false") else f"{policy} = {level}"


def _with_interval(value: float, low: float, high: float) -> str:
    scale = np.clip(high - low, 1e-3 * abs(value), None)
    return f"{number(value, scale)} (95% interval {number(low, scale)} to {number(high, scale)})"

"""Which values fit the data, in sentences."""

from collections.abc import Iterator, Mapping

import pandas as pd

from swathe.errors import counted
from swathe.report.words import listed, number, percent

STILL_NARROWING = 1.3
MOVES = {
    "together": "rise together",
    "against each other": "trade off, one rising as the other falls",
    "jointly": "move jointly",
}


def answers(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Whether the model can produce the data comes first."""
    checks, summary = tables["checks"].set_index("check"), tables["summary"]
    fit, has_rounds = checks.loc["fit"], tables["rounds"]["round"].any()
    runs = counted(fit["runs"], "run") if has_rounds else f"the table's {fit['runs']:,.0f} likeliest runs"
    if not fit["passed"]:
        first = (
            f"The model cannot produce the data, as far as {runs} show: {fit['about']} (p = {fit['p_value']:.1g}). Do "
            "not rely on the values below. Check the data's units, the prior's ranges and the model, and whether the "
            "data have an error of measurement, which goes under 'noise'."
        )
    elif fit["about"]:
        first = f"Whether the model can produce the data is not known: {fit['about']}."
    else:
        first = f"The model can produce the data, as far as {runs} show (p = {fit['p_value']:.2f})."
    untouched = tables["undetermined"].query("how == 'untouched'")["parameters"]
    estimates = list(_estimates(summary[~summary["parameter"].isin(untouched)]))
    sentences = [first, *[f"The values that fit best are {listed(estimates, most=10)}."] * bool(estimates)]
    if not checks.loc["prior", "passed"]:
        sentences.append(
            f"{checks.loc['prior', 'about']}, so the data may call for a value beyond it; widen that range."
        )
    return [*sentences, *_undetermined(tables["undetermined"]), " ".join(_trust(summary, tables["rounds"]))]


def _estimates(summary: pd.DataFrame) -> Iterator[str]:
    for row in summary.itertuples():
        if row.likeliest:
            yield f"{row.parameter} = {row.likeliest} (with a chance of {percent(min(row.chance, 0.9999))})"
        else:
            whole = not (row.median % 1 or row.low % 1 or row.high % 1) and abs(row.median) < 1e9
            median, low, high = (
                f"{x:,.0f}" if whole else number(x, row.high - row.low) for x in (row.median, row.low, row.high)
            )
            yield f"{row.parameter} = {median} (95% interval {low} to {high})"


def _undetermined(table: pd.DataFrame) -> Iterator[str]:
    if untouched := list(table.loc[table["how"] == "untouched", "parameters"]):
        alone = " taken alone" * bool((table["how"] != "untouched").any())
        yield (
            f"These data and runs cannot determine {listed(untouched, most=10)}{alone}: the posterior is much like the "
            "prior."
        )
    for row in table[table["how"] != "untouched"].itertuples():
        yield (
            f"The data determine only a combination of {row.parameters}. These can {MOVES[row.how]}, and fit about as "
            "well; fix one, or observe something that tells them apart."
        )


def _trust(summary: pd.DataFrame, rounds: pd.DataFrame) -> Iterator[str]:
    runs, failed, incomplete = (rounds[name].sum() for name in ("runs", "failed", "incomplete"))
    yield f"This rests on {counted(runs, 'run')}."
    if failed:
        yield f"Of those, {failed:,} failed, which counts against their settings."
    if incomplete:
        yield (
            f"{counted(incomplete, 'run')} ended early or lacked an observed value, which counts against their "
            "settings. If a run that ends early could match the data, have the model pad its series."
        )
    if narrowing := list(summary.loc[summary["earlier_width"] > STILL_NARROWING, "parameter"]):
        yield (
            f"The last rounds still narrowed {listed(narrowing, most=5)}, so more runs would probably narrow it "
            "further."
        )
    elif summary["earlier_width"].notna().any() and runs >= 250:
        yield "The last rounds hardly narrowed the posterior."
